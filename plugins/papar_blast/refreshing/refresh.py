"""Updates a store from its source."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

import papar_flows
from papar_blast.formats.blastdb import BlastDb
from papar_blast.formats.mublastp import MuBlastp
from papar_blast.refreshing.generation import complete
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import CURRENT, Generation, Stamps, Store, require_at_rest, stamps

FORMATS = ("blastdb", "fasta", "mublastp")

_WORKFLOW = Path(__file__).parent.parent / "workflows/blast_refresh.xml"
_MAX_IMBALANCE, _KEEP = 1.02, 3


def refresh(
    source: str | os.PathLike[str],
    store: str | os.PathLike[str],
    num_partitions: int | None = None,
    *,
    max_imbalance: float = _MAX_IMBALANCE,
    keep: int = _KEEP,
    output_format: str | None = None,
    dbtype: str | None = None,
    force: bool = False,
    rebuild: bool = False,
    **options: Any,
) -> dict[str, Any] | None:
    """Make a new generation and return its manifest; or None, if the source has not changed.

    The number of partitions, the format and the sequence type stay as they are unless given.
    ``options`` are those of ``papar_flows.run``.
    """
    num_partitions = _typed("num-partitions", num_partitions, click.INT, None)
    max_imbalance = _typed("max-imbalance", max_imbalance, click.FLOAT, _MAX_IMBALANCE)
    force = _typed("force", force, click.BOOL, False)
    rebuild = _typed("rebuild", rebuild, click.BOOL, False)
    if (keep := _typed("keep", keep, click.INT, _KEEP)) < 1:
        raise ConfigError(f"--keep is {keep}, but the current generation must be kept")
    source_format, files = _look_at(Path(source))
    with Store(store, reads=files) as opened:
        current = opened.current()
        old = current.manifest.content if current else {}
        usual = _settings_of(old) if current else opened.last_seen
        settings = _settings(usual, num_partitions, output_format, dbtype, rebuild)
        base = None if rebuild else current
        damage = _damage(opened, current, rebuild)
        seen = {
            "generation": old.get("generation"),
            "files": files,
            "max_imbalance": max_imbalance,
            **settings,
        }
        manifest: dict[str, Any] | None = None
        last_seen = dict(opened.last_seen)
        last_records = last_seen.pop("records", 0)
        if not base or damage or force or last_seen != seen:
            if not force:
                _require_comparable(source, source_format, base)
                require_at_rest(Path(source), files, lambda: _look_at(Path(source))[1])
            draft = opened.new_draft()

            def adopt(written: dict[str, Any]) -> tuple[Path, dict[str, Any]] | None:
                nonlocal manifest
                if not (current or rebuild or force):
                    _require_most(written["records"], last_records)
                if not (completed := complete(draft, written, base, is_damaged=bool(damage))):
                    return None
                for warning in () if options.get("quiet", True) else written.get("warnings", ()):
                    opened.warn(warning)
                manifest = opened.publish(draft, *completed, parent=current).content
                seen.update(generation=draft.number, dbtype=manifest.get("dbtype", ""))
                return opened.folder / CURRENT, manifest

            papar_flows.run(
                _WORKFLOW,
                source=os.fspath(source),
                volumes=draft.folder,
                previous=base.folder if base else "",
                damaged=" ".join(damage),
                num_partitions=settings["num_partitions"],
                max_imbalance=max_imbalance,
                allow_loss=force,
                keep_empty=settings["format"] != "blastdb",
                output_format=f"{settings['format']}:tag=g{draft.number},dbtype={settings['dbtype']}",
                adopt=adopt,
                **options,
            )
            opened.mark_seen({**seen, "records": (manifest or old)["records"]})
        if base and not manifest:
            opened.use(base)
        opened.prune(keep)
    return manifest


def _typed(flag: str, value: Any, kind: Any, default: Any) -> Any:
    """A template renders every value as text, and None as "None" or ""."""
    if value is None or str(value).strip() in ("", "None"):
        return default
    try:
        return kind.convert(str(value).strip(), None, None)
    except click.BadParameter as error:
        raise ConfigError(f"--{flag}: {error.message}") from None


def _damage(store: Store, current: Generation | None, rebuild: bool) -> list[str]:
    """The names of the damaged files that the next generation would otherwise share."""
    if not current or (rebuild and not store.is_read(current.folder)):
        return []
    problems = store.damage(current)
    if problems:
        first, *others = problems.values()
        if store.is_read(current.folder):
            raise InputError(f"{first}; refresh the store from a source outside it")
        more = f" (and {len(others):,} more)" if others else ""
        store.warn(f"{first}{more}; writing it again from the source")
    return list(problems)


def _require_comparable(source: object, format: str, base: Generation | None) -> None:
    """A sequence's identity is a hash of it as its source stores it."""
    if base and base.manifest.records and base.manifest.input_format != format:
        raise InputError(
            f"{source}: this is {format}, but the store was made from {base.manifest.input_format}, "
            "so its sequences cannot be matched; name the store's source, or give --rebuild"
        )


def _require_most(records: int, earlier: int) -> None:
    """Where no manifest is left to say which sequences the store had, their number must do."""
    if 2 * records < earlier:
        raise InputError(
            f"the source has lost {earlier - records:,} of the store's {earlier:,} sequences; "
            "if that is right, give --force"
        )


def _settings_of(manifest: dict[str, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {key: manifest[key] for key in ("format", "dbtype") if key in manifest}
    return {"num_partitions": len(manifest["partitions"]), **named}


def _settings(
    old: Mapping[str, Any],
    partitions: int | None,
    format: str | None,
    dbtype: str | None,
    rebuild: bool,
) -> dict[str, Any]:
    if partitions is None and "num_partitions" not in old:
        raise ConfigError("a new store needs --num-partitions")
    if partitions is not None and not 1 <= partitions <= 100_000:
        raise ConfigError(f"--num-partitions is {partitions}, but must be 1 to 100,000")
    if format not in (None, *FORMATS):
        raise ConfigError(f'--output-format is "{format}"; choose from {", ".join(FORMATS)}')
    for key, requested in (("format", format), ("dbtype", dbtype)):
        if requested and (old.get(key) or requested) != requested and not rebuild:
            raise InputError(f"the store is {old[key]}; to make it {requested}, give --rebuild")
    return {
        "num_partitions": partitions or old["num_partitions"],
        "format": format or old.get("format", FORMATS[0]),
        "dbtype": dbtype or ("" if rebuild else old.get("dbtype", "")),
    }


def _look_at(source: Path) -> tuple[str, Stamps]:
    """The source's format and its files."""
    try:
        for format in (BlastDb(), MuBlastp()):
            if volumes := format.locate(source, False):
                return format.label, stamps(path for volume in volumes for path in volume)
        if not source.is_dir():
            return "fasta", stamps([source])
        return "fasta", stamps(path for path in sorted(source.glob("[!._]*")) if not path.is_dir())
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
