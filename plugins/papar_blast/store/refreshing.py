"""Brings a store up to its source."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import papar_flows
from papar_blast.store import assembly
from papar_blast.store import source as sources
from papar_blast.store.generations import CURRENT, Store
from papar_flows.api import ConfigError, InputError

FORMATS = ("blastdb", "fasta", "mublastp")

_WORKFLOW = Path(__file__).parent.parent / "workflows/blast_refresh.xml"


def refresh(
    source: str | os.PathLike[str],
    store: str | os.PathLike[str],
    num_partitions: int | None = None,
    *,
    max_imbalance: float = 1.02,
    keep: int = 3,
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
    if keep < 1:
        raise ConfigError(f"--keep is {keep}, but the current generation must be kept")
    stamps = sources.stamps(Path(source))
    with Store(Path(store)) as opened:
        current = opened.current()
        old = (
            papar_flows.read_manifest(current)
            if current and (current.is_dir() or not rebuild)
            else {}
        )
        settings = _settings(old, num_partitions, output_format, dbtype, rebuild)
        seen = {
            "generation": old.get("generation"),
            "files": stamps,
            "max_imbalance": max_imbalance,
            **settings,
        }
        manifest: dict[str, Any] | None = None
        if rebuild or force or not _seen_before(opened, seen):
            if not force:
                sources.require_at_rest(Path(source), stamps)
            base = None if rebuild else current
            number, draft = opened.next_number(), opened.new_draft()
            if base:
                assembly.require_whole(base, old)

            def adopt(written: dict[str, Any]) -> tuple[Path, dict[str, Any]] | None:
                nonlocal manifest
                if manifest := assembly.complete(draft, written, base, old, number):
                    opened.add(draft, number)
                    seen.update(generation=number, dbtype=manifest.get("dbtype", ""))
                return (opened.folder / CURRENT, manifest) if manifest else None

            papar_flows.run(
                _WORKFLOW,
                source=os.fspath(source),
                volumes=draft,
                previous=base or "",
                num_partitions=settings["num_partitions"],
                max_imbalance=max_imbalance,
                allow_loss=force,
                keep_empty=settings["format"] != "blastdb",
                output_format=f"{settings['format']}:tag=g{number},dbtype={settings['dbtype']}",
                adopt=adopt,
                **options,
            )
            (opened.folder / ".seen").write_text(json.dumps(seen))
        opened.prune(keep)
    return manifest


def _settings(
    old: dict[str, Any],
    partitions: int | None,
    format: str | None,
    dbtype: str | None,
    rebuild: bool,
) -> dict[str, Any]:
    if partitions is None and not old:
        raise ConfigError("a new store needs --num-partitions")
    if partitions is not None and not 1 <= partitions <= 100_000:
        raise ConfigError(f"--num-partitions is {partitions}, but must be 1 to 100,000")
    if format not in (None, *FORMATS):
        raise ConfigError(f'--output-format is "{format}"; choose from {", ".join(FORMATS)}')
    for key, given in (("format", format), ("dbtype", dbtype)):
        if given and old.get(key, given) != given and not rebuild:
            raise InputError(f"the store is {old[key]}; to make it {given}, give --rebuild")
    return {
        "num_partitions": partitions or len(old["partitions"]),
        "format": format or old.get("format", FORMATS[0]),
        "dbtype": dbtype or ("" if rebuild else old.get("dbtype", "")),
    }


def _seen_before(store: Store, seen: dict[str, Any]) -> bool:
    with suppress(OSError, ValueError):
        return bool(json.loads((store.folder / ".seen").read_text()) == seen)
    return False
