"""Searches an output or a store, and publishes one file of hits."""

import json
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import papar_flows
from papar_blast.searching.blast_options import PROGRAMS, Request, find_program
from papar_flows.api import ConfigError, InputError
from papar_flows.api.files import MANIFEST
from papar_flows.api.internal import Manifest, current_outcome, held_for_reading, read_lines, typed


def search(
    parts: str | os.PathLike[str],
    query: str | os.PathLike[str],
    out: str | os.PathLike[str],
    program: str | None = None,
    blast_options: Sequence[str] = (),
    **options: Any,
) -> list[dict[str, Any]]:
    """Write the merged hits of ``query`` to ``out``; return each shard's time.

    ``options`` are those of ``papar_flows.run``.
    """
    return papar_flows.record_run(
        "blast_search",
        lambda: _search(parts, query, out, program, blast_options, options),
        {"parts": parts, "out": out, "query": query, "blast_options": blast_options},
        direct=options.get("direct"),
        quiet=typed("quiet", options.get("quiet"), bool, True),
    )


def _search(
    parts: str | os.PathLike[str],
    query: str | os.PathLike[str],
    out: str | os.PathLike[str],
    program: str | None,
    blast_options: Sequence[str],
    options: dict[str, Any],
) -> list[dict[str, Any]]:
    Request.parse(blast_options)
    said = current_outcome()
    said.target, said.sources = os.path.realpath(out), [os.fspath(parts), os.fspath(query)]
    hits = Path(os.path.realpath(out))
    if not _is_replaceable(hits, Path(parts), [query, *blast_options]):
        raise ConfigError(f"{out}: the hits cannot replace this; name a file of their own")
    if not hits.parent.is_dir():
        raise ConfigError(f"{hits.parent}: there is no such folder")
    with held_for_reading(Path(parts)) as folder:
        manifest = Manifest.parse(papar_flows.read_manifest(folder), folder / MANIFEST)
        if manifest.format != "blastdb":
            raise InputError(
                f"{parts}: these are {manifest.format} partitions; make them with --output-format blastdb"
            )
        shards = [f"part-{n:05d}\n" for n in manifest.present if manifest.partitions[n].weight]
        if manifest.is_share:
            _warn_of_share(parts, manifest, is_empty=not shards)
        with tempfile.TemporaryDirectory(dir=hits.parent, prefix=".papar-search-") as scratch:
            Path(scratch, "shards").write_text("".join(shards))
            result = papar_flows.run(
                Path(__file__).parent.parent / "workflows/blast_search.xml",
                shards=Path(scratch, "shards"),
                hits=Path(scratch, hits.name + ".parts"),
                folder=folder,
                program=_program(program, manifest.content["dbtype"]),
                query=_plain_query(Path(query), Path(scratch)),
                options=json.dumps(list(blast_options)),
                num_shards=len(shards),
                **options,
            )
            merged = Path(scratch, hits.name + ".parts", "part-00000.txt")
            if hits.exists():
                _copy_permissions(hits, merged)
            merged.replace(hits)
    timings: list[dict[str, Any]] = result["stages"][0]["shards"]
    said.line = f"Published {hits}: bytes {hits.stat().st_size:,}, shards {len(timings):,}"
    return timings


def _warn_of_share(parts: object, manifest: Manifest, is_empty: bool) -> None:
    """Even with ``--quiet``: the hits look just like those of the whole."""
    share = (
        f"{parts}: this is only a share, with {len(manifest.present):,} of the database's "
        f"{len(manifest.partitions):,} partitions"
    )
    if is_empty:
        raise InputError(f"{share}, and no sequence to search")
    logging.getLogger("papar_flows").warning("%s; hits in the others will be missing", share)


def _is_replaceable(hits: Path, parts: Path, words: Iterable[str | os.PathLike[str]]) -> bool:
    """Unless ``hits`` is one of the files that ``words`` may name, or belongs to an output or a store."""
    if not hits.exists():
        return True
    if not hits.is_file() or any(os.path.isfile(word) and hits.samefile(word) for word in words):
        return False
    if hits.parent == parts.resolve() and hits.name.startswith("."):
        return False
    with suppress(InputError):
        listed = Manifest.parse(papar_flows.read_manifest(hits.parent)).files()
        return hits.name not in (MANIFEST, *listed)
    return True


def _copy_permissions(model: Path, file: Path) -> None:
    with suppress(OSError):
        os.chown(file, -1, model.stat().st_gid)
    with suppress(OSError):
        shutil.copymode(model, file)


def _program(name: str | None, dbtype: str) -> str:
    name = name or next(program for program, kind in PROGRAMS.items() if kind == dbtype)
    if PROGRAMS.get(name) != dbtype:
        choices = ", ".join(program for program, kind in PROGRAMS.items() if kind == dbtype)
        raise ConfigError(
            f"--program {name} cannot search a {dbtype} database; choose from {choices}"
        )
    return find_program(name)


def _plain_query(query: Path, scratch: Path) -> Path:
    """A copy that every shard reads alike, even if the query is a pipe, compressed or in UTF-16."""
    content = read_lines(query)
    if not content.strip():
        raise InputError(f"{query}: the file is empty")
    (scratch / "query").write_bytes(content)
    return scratch / "query"
