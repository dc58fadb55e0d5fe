"""Updates a store from the graph as it is now."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import papar_flows
from papar_flows.api.internal import (
    CURRENT,
    KEEP,
    Stamps,
    Store,
    conclude,
    current_outcome,
    damage_to_mend,
    files_below,
    is_glob,
    is_held,
    locate,
    matching_files,
    reading,
    require_at_rest,
    require_most,
    stamps,
    typed,
    without_secrets,
)
from papar_graph.refreshing import generation, index
from papar_graph.refreshing.request import WORKFLOW, Request

Place = str | os.PathLike[str]
Json = dict[str, Any]


def refresh(
    edges: Place | Sequence[Place],
    store: Place,
    num_partitions: int | None = None,
    *,
    max_moved: float = 0.0,
    balance: float | None = None,
    max_loss: float | None = None,
    keep: int = KEEP,
    input_format: str | None = None,
    output_format: str | None = None,
    compress: str | None = None,
    force: bool = False,
    rebuild: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Json | None:
    """Make a new generation and return its manifest; or None, if there is no need or the store is held.

    The number of partitions, the balance, the formats and the compression stay as they are unless given.
    A ``dry_run`` returns what would be ``added``, ``removed``, ``changed`` and ``moved``.
    ``options`` are those of ``papar_flows.run``.
    """
    named = [edges] if isinstance(edges, str | os.PathLike) else edges
    keywords: dict[str, Any] = {
        "edges": [os.fspath(each) for each in named], "store": os.fspath(store),
        "num_partitions": num_partitions, "max_moved": max_moved, "balance": balance,
        "max_loss": max_loss, "keep": keep, "input_format": input_format,
        "output_format": output_format, "compress": compress, "force": force, "rebuild": rebuild,
        "dry_run": dry_run,
    }  # fmt: skip
    return papar_flows.record_run(
        WORKFLOW,
        lambda: _refresh(Request.of(**keywords), options),
        keywords | {name: value for name, value in options.items() if name != "quiet"},
        direct=options.get("direct"),
        quiet=typed("quiet", options.get("quiet"), bool, True),
    )


def check(request: Request) -> None:
    """Raise if a refresh could not succeed as things are. It reads no edge."""
    _local_files(request.edges)
    store = Store(request.store)
    store.require_ours()
    request.settings(store.in_use() or store.newest())


def _refresh(request: Request, options: Json) -> Json | None:
    files, said = _local_files(request.edges), current_outcome()
    with Store(request.store, files) as store:
        said.target, said.sources = str(store.folder), request.edges
        if is_held(store, request.store):
            return None
        settings = request.settings(current := store.current())
        if not request.force:
            require_at_rest(Path(request.edges[0]), files, lambda: _local_files(request.edges))
        # Even a new cut reads the index, and shares the files that come out as before.
        damage = damage_to_mend(store, current, rebuild=False)
        base = None if {index.ENTRIES, index.ATTRIBUTES} & {*damage} else current
        if current and not base:
            store.warn("the graph is cut anew, since it is no longer known where its edges were")
        draft, made = store.new_draft(), None
        arguments = {"edges": ", ".join(map(without_secrets, request.edges)), **settings}

        def adopt(written: Json) -> tuple[Path, Json] | None:
            nonlocal made
            for warning in () if options.get("quiet", True) else written["warnings"]:
                store.warn(warning)
            content = {**written, "arguments": arguments}
            if base and not damage and generation.is_like(content, base):
                return None
            if current and not base:
                before = current.manifest.records
                require_most(before - written["records"], before, request.max_loss, "edges")
            for doubt in generation.doubts(content, settings["balance"]):
                store.warn(doubt)
            if request.dry_run:
                made = {"dry_run": True, **generation.forecast(written)}
                return None
            content, changes = generation.complete(draft, content, current, damage)
            made = store.publish(draft, content, changes, parent=current).content
            return store.folder / CURRENT, made

        papar_flows.run(
            Path(__file__).with_name(f"{WORKFLOW}.xml"),
            edges=request.edges, draft=draft.folder, previous=base.folder if base else "",
            previous_partitions=len(base.manifest.partitions) if base else 1,
            anew=request.rebuild or not base, max_moved=request.max_moved, max_loss=request.max_loss,
            seed=base.manifest.generation if base and not request.rebuild else 0, adopt=adopt, **settings, **options,
        )  # fmt: skip
        conclude(store, None if made else current, request.keep, request.dry_run)
    if made and request.dry_run:
        said.line = f"A dry run; {store.folder} would have {generation.in_words(made)}"
    return made


def _local_files(names: Sequence[str]) -> Stamps:
    """Streams and what is remote aside."""
    files = []
    with reading():
        for location in (locate(name) for name in names if name != "-"):
            if not location.local_path:
                continue
            if is_glob(location):
                files += matching_files(location, [])
            elif (kind := location.status().kind) == "folder":
                files += files_below(location, [])
            elif kind == "file":
                files.append(location)
        return stamps(Path(str(file)) for file in files)
