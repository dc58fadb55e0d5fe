"""Completes a draft whose partitions are written: the format's shared files, and the manifest."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from papar_flows.api import component_name
from papar_flows.api.plan import Plan
from papar_flows.base.failures import as_papar_error, calling
from papar_flows.outputs import manifest, members
from papar_flows.outputs.manifest import Json, Manifest
from papar_flows.storage.location import Location
from papar_flows.storage.schemes import locate
from papar_flows.version import __version__

_MOVED_UP = ("partitions", "warnings", "input_lines")


def write_manifest(
    plan: Plan, written: Json, jobs: list[Json], draft: Location, logged: Sequence[str] = ()
) -> Manifest:
    """From what the last job wrote, each job's figures, and the warnings that the ranks logged."""
    format, partitions = plan.target.format, written["partitions"]
    for partition, recorded in zip(partitions, jobs[-1].get("partitions", ()), strict=False):
        partition.update(recorded)
    with as_papar_error(), calling(component_name(format)):
        shared, format_keys = format.finish(partitions)
        version = format.format_version(plan.target.verbatim, partitions)
        optional = {
            "input_dialect": dict(plan.format.input_dialect()),
            "input_lines": _input_lines(jobs),
            "dialect": dict(format.output_dialect(plan.target.verbatim)),
            "folder_fields": dict(plan.target.folder_fields),
            "made_from": members.made_from(locate(plan.output), next(plan.files()).path),
        }
    warned = (w for keys in (*jobs, format_keys) for w in keys.get("warnings", ()))
    files = [manifest.add_file(draft, n, data, format.file_role(n)) for n, data in shared.items()]
    files += written.get("files", ())
    content = {
        "format_version": 2 if plan.target.folder_fields else version,
        "papar_version": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "workflow": plan.workflow,
        "arguments": dict(plan.arguments),
        "plugins": list(plan.plugins),
        "input_format": plan.formats[0],
        "format": plan.formats[1],
        "input_bytes": sum(file.size for file in plan.files()),
        **{key: value for key, value in optional.items() if value},
        "fields": dict(plan.target.fields),
        "key_field": plan.target.key,
        "weight_field": plan.target.weight,
        **manifest.totals(partitions),
        **written,
        "stages": [{k: v for k, v in j.items() if k not in _MOVED_UP} for j in jobs],
        **format_keys,
        **({"files": files} if files else {}),
        "warnings": list(dict.fromkeys([*plan.warnings, *warned, *logged])),
    }
    return manifest.write(content, draft, plan.manifest)


def _input_lines(jobs: list[Json]) -> dict[str, int]:
    """Over all inputs, each once however many jobs read it."""
    totals: Counter[str] = Counter()
    for lines in {k: v for job in jobs for k, v in job.get("input_lines", {}).items()}.values():
        totals.update(lines)
    return dict(totals)
