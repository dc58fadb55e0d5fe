"""Completes a draft whose partitions are written: the format's shared files, and the manifest."""

from datetime import UTC, datetime

from papar_flows.api import component_name
from papar_flows.api.plan import Plan
from papar_flows.base.failures import as_papar_error, calling
from papar_flows.outputs import manifest
from papar_flows.outputs.manifest import Json, Manifest
from papar_flows.storage.location import Location
from papar_flows.version import __version__


def write_manifest(plan: Plan, written: Json, jobs: list[Json], draft: Location) -> Manifest:
    """From what the last job wrote, and each job's figures."""
    format, partitions = plan.target.format, written["partitions"]
    for partition, recorded in zip(partitions, jobs[-1].get("partitions", ()), strict=False):
        partition.update(recorded)
    with as_papar_error(), calling(component_name(format)):
        shared, format_keys = format.finish(partitions)
    warnings = [
        *dict.fromkeys(w for keys in (*jobs, format_keys) for w in keys.get("warnings", ()))
    ]
    files = [manifest.add_file(draft, n, data, format.file_role(n)) for n, data in shared.items()]
    content = {
        "format_version": manifest.FORMAT_VERSION,
        "papar_version": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "workflow": plan.workflow,
        "arguments": dict(plan.arguments),
        "plugins": list(plan.plugins),
        "input_format": plan.formats[0],
        "format": plan.formats[1],
        "input_bytes": sum(file.size for file in plan.files()),
        "fields": dict(plan.target.fields),
        "key_field": plan.target.key,
        "weight_field": plan.target.weight,
        **manifest.totals(partitions),
        **written,
        "stages": [
            {k: v for k, v in j.items() if k not in ("partitions", "warnings")} for j in jobs
        ],
        **format_keys,
        **({"files": files} if files else {}),
        **({"warnings": warnings} if warnings else {}),
    }
    return manifest.write(content, draft)
