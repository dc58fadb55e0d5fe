"""Updates a store from its source."""

import os
from pathlib import Path
from typing import Any

import papar_flows
from papar_blast.formats.blastdb import BlastDb
from papar_blast.formats.mublastp import MuBlastp
from papar_blast.refreshing.generation import complete
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import CURRENT, Stamps, Store, require_at_rest, stamps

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
    files = _stamps(Path(source))
    with Store(store) as opened:
        current = opened.current(may_be_gone=rebuild)
        old = current.manifest.content if current else {}
        settings = _settings(old, num_partitions, output_format, dbtype, rebuild)
        seen = {
            "generation": old.get("generation"),
            "files": files,
            "max_imbalance": max_imbalance,
            **settings,
        }
        manifest: dict[str, Any] | None = None
        if rebuild or force or not opened.has_seen(seen):
            if not force:
                require_at_rest(Path(source), files, lambda: _stamps(Path(source)))
            base = None if rebuild else current
            draft = opened.new_draft()
            if base:
                base.require_whole()

            def adopt(written: dict[str, Any]) -> tuple[Path, dict[str, Any]] | None:
                nonlocal manifest
                if not (completed := complete(draft, written, base)):
                    return None
                manifest = opened.publish(draft, *completed, parent=current).content
                seen.update(generation=draft.number, dbtype=manifest.get("dbtype", ""))
                return opened.folder / CURRENT, manifest

            papar_flows.run(
                _WORKFLOW,
                source=os.fspath(source),
                volumes=draft.folder,
                previous=base.folder if base else "",
                num_partitions=settings["num_partitions"],
                max_imbalance=max_imbalance,
                allow_loss=force,
                keep_empty=settings["format"] != "blastdb",
                output_format=f"{settings['format']}:tag=g{draft.number},dbtype={settings['dbtype']}",
                adopt=adopt,
                **options,
            )
            opened.mark_seen(seen)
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
    for key, requested in (("format", format), ("dbtype", dbtype)):
        if requested and old.get(key, requested) != requested and not rebuild:
            raise InputError(f"the store is {old[key]}; to make it {requested}, give --rebuild")
    return {
        "num_partitions": partitions or len(old["partitions"]),
        "format": format or old.get("format", FORMATS[0]),
        "dbtype": dbtype or ("" if rebuild else old.get("dbtype", "")),
    }


def _stamps(source: Path) -> Stamps:
    try:
        volumes = BlastDb().locate(source, False) or MuBlastp().locate(source, False)
        paths = [path for volume in volumes or [] for path in volume]
        return stamps(paths or (sorted(source.glob("[!._]*")) if source.is_dir() else [source]))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
