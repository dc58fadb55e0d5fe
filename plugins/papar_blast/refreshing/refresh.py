"""Updates a store from its source."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import papar_flows
from papar_blast.formats.seqids import TAXIDS_IN_TITLES
from papar_blast.mirroring import remote_copy
from papar_blast.mirroring.mirror import Release, is_release, mirrored, remove_others
from papar_blast.refreshing import settings
from papar_blast.refreshing.request import Request
from papar_blast.refreshing.settings import MAX_IMBALANCE, MAX_LOSS
from papar_blast.refreshing.sources import SEVERAL, Source, joined, look_at
from papar_blast.refreshing.update import Update
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import (
    KEEP,
    MIRROR,
    Generation,
    Spool,
    Spooled,
    Stamps,
    Store,
    conclude,
    current_outcome,
    damage_to_mend,
    is_held,
    is_store,
    locate,
    reading,
    require_made_by,
    stamps,
    transient,
    typed,
    without_secrets,
)


class _Unset(float):
    """A default that can be told from the same number when it is given."""


_UNSET_LOSS = _Unset(MAX_LOSS)
_FLOW = "blast_refresh"


def refresh(
    source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    store: str | os.PathLike[str],
    num_partitions: int | None = None,
    *,
    shard_size: str | int | None = None,
    mirror: str | os.PathLike[str] | None = None,
    parse_seqids: bool | None = None,
    taxid_map: str | os.PathLike[str] | None = None,
    max_imbalance: float = MAX_IMBALANCE,
    max_loss: float = _UNSET_LOSS,
    keep: int = KEEP,
    output_format: str | None = None,
    dbtype: str | None = None,
    force: bool = False,
    rebuild: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> dict[str, Any] | None:
    """Make a new generation and return its manifest; or None, if there is no need or the store is held.

    Several sources must all be FASTA.
    The number or size of partitions, the format, the sequence type, the ids and the mirror stay as they
    are unless given. ``max_loss`` holds for a ``rebuild`` only if given.
    A ``dry_run`` returns what would be ``added``, ``removed``, ``moved`` and written.
    ``options`` are those of ``papar_flows.run``.
    """
    sources = [source] if isinstance(source, str | os.PathLike) else source
    named = [os.fspath(each) for each in sources]
    keywords: dict[str, Any] = {
        "source": named[0] if len(named) == 1 else named, "store": os.fspath(store),
        "num_partitions": num_partitions,
        "shard_size": shard_size, "mirror": mirror, "parse_seqids": parse_seqids,
        "taxid_map": taxid_map, "max_imbalance": max_imbalance,
        "max_loss": None if isinstance(max_loss, _Unset) else max_loss, "keep": keep,
        "output_format": output_format, "dbtype": dbtype, "force": force, "rebuild": rebuild,
        "dry_run": dry_run,
    }  # fmt: skip
    return papar_flows.record_run(
        _FLOW,
        lambda: _refresh(Request.of(**keywords), options),
        keywords | {name: value for name, value in options.items() if name != "quiet"},
        direct=options.get("direct"),
        quiet=typed("quiet", options.get("quiet"), bool, True),
    )


def check(request: Request) -> None:
    """Raise if a refresh could not succeed as things are. It reads no sequence, and asks no server."""
    local = _local(request, Spool())
    store = Store(request.store)
    store.require_ours()
    current = store.in_use() or store.newest()
    require_made_by(_FLOW, current, request.store)
    usual = settings.remembered(current.manifest.content) if current else {}
    may_be_fasta = local.format == "fasta" if local else remote_copy.is_copied(request.source)
    settings.settle(usual, request.given, request.rebuild, may_be_fasta)
    _stamp_of_map(request.given.get("taxid_map"))


def _refresh(request: Request, options: dict[str, Any]) -> dict[str, Any] | None:
    with Spool(options.get("work_dir")) as spool:
        return _refresh_from(_local(request, spool), request, options)


def _refresh_from(
    local: Source | None, request: Request, options: dict[str, Any]
) -> dict[str, Any] | None:
    given, rebuild, force, said = request.given, request.rebuild, request.force, current_outcome()
    with Store(request.store, local.files if local else ()) as store, ExitStack() as stack:
        said.target, said.sources = str(store.folder), [*request.sources]
        if is_held(store, request.store):
            return None
        require_made_by(_FLOW, current := store.current(), request.store)
        usual = settings.remembered(current.manifest.content) if current else store.last_seen
        source, copy, shown = request.source, None, without_secrets(request.source)
        if remote_copy.is_copied(source):
            folder = _mirror_folder(store, given.get("mirror") or usual.get("mirror"))
            source = str(copy := stack.enter_context(remote_copy.copied(source, folder)))
            local = None if is_release(source) else replace(look_at(copy), origin=shown)
        base, format = None if rebuild else current, local.format if local else "blastdb"
        settled = settings.settle(usual, given, rebuild, format == "fasta")
        if not force:
            _require_comparable(local.name if local else "the source", format, base)
        release = None
        if not local:
            folder = _mirror_folder(store, settled.get("mirror"))
            release = _mirror(stack, source, folder, options.get("quiet", True))
            if copy:
                release = replace(release, description={**release.description, "source": shown})
            local = look_at(release.database, is_database=True)
            if release.doubt:
                store.warn(release.doubt)
        _require_same_type(local, settled["dbtype"], "dbtype" in given)
        before = current.manifest.records if current else store.last_seen.get("records", 0)
        update = Update(
            store=store,
            source=local,
            release=release.description if release else None,
            settings=settled,
            current=current,
            base=base,
            damage=damage_to_mend(store, current, rebuild),
            max_imbalance=request.max_imbalance,
            max_loss=1 if force else request.max_loss,
            records_before=before if request.is_guarded and not base else 0,
            options=options,
        )
        manifest = _follow(update, force, request.dry_run)
        conclude(store, None if manifest else base, request.keep, request.dry_run)
        if not (request.dry_run or (store.folder / MIRROR).is_symlink()):
            remote_copy.remove_others(store.folder / MIRROR, copy)
            if release:
                remove_others(store.folder / MIRROR, release)
    if manifest and request.dry_run:
        changes = "{added:,} added, {removed:,} removed, {moved:,} moved".format(**manifest)
        said.line = f"A dry run; {store.folder} would have {changes}"
    return manifest


def _mirror(stack: ExitStack, source: str, folder: Path, quiet: bool) -> Release:
    try:
        return stack.enter_context(mirrored(source, folder, quiet=quiet))
    except InputError as error:
        # A server that is half way through an update lacks files, or has those of two releases.
        raise (transient(error) if "://" in source else error) from None


def _local(request: Request, spool: Spool) -> Source | None:
    """The source, unless it must be mirrored first."""
    source, store = request.source, request.store
    if re.match("https?://", store):
        raise ConfigError("the store must be a folder; the source's address comes before it")
    for mirrored_one in (s for s in request.sources if remote_copy.is_copied(s) or is_release(s)):
        if len(request.sources) > 1:
            raise ConfigError(f"{without_secrets(mirrored_one)}: {SEVERAL}")
        return None
    if "mirror" in request.given:
        raise ConfigError(
            f"{source}: this is neither an address nor archives, so it has no --mirror"
        )

    def looked_at(name: str) -> Source:
        if isinstance(copy := spool.locate(name, locate(store)), Spooled):
            return replace(look_at(copy.local_path), origin=copy.name_shown)
        return look_at(Path(name), os.path.realpath(name) == os.path.realpath(store))

    return joined(list(map(looked_at, request.sources)))


def _mirror_folder(store: Store, given: str | None) -> Path:
    """A store's own mirror cannot be shared, as it keeps only that store's database."""
    folder = Path(given or store.folder / MIRROR)
    real = Path(os.path.realpath(folder))
    if real.name == MIRROR and real.parent != store.folder and is_store(locate(real.parent)):
        raise ConfigError(
            f"{folder}: this mirror belongs to the store {real.parent}; "
            "to share one, give both stores a --mirror outside them"
        )
    return folder


def _follow(update: Update, force: bool, dry_run: bool) -> dict[str, Any] | None:
    """Run the update, unless the store knows that nothing has changed since the last."""
    old = update.current.manifest.content if update.current else {}
    seen = {
        "generation": old.get("generation"),
        "files": update.source.files | _stamp_of_map(update.settings.get("taxid_map")),
        "max_imbalance": update.max_imbalance,
        **({"updated": update.release.get("updated")} if update.release else {}),
        **update.settings,
    }
    last_seen = {key: value for key, value in update.store.last_seen.items() if key != "records"}
    if update.base and not (update.damage or force) and last_seen == seen:
        return None
    if not (force or update.release):
        update.source.require_ready()
    if dry_run:
        return update.forecast()
    now = (manifest := update.publish()) or old
    seen |= {"generation": now["generation"], "num_partitions": len(now["partitions"])}
    update.store.mark_seen({**seen, "dbtype": now.get("dbtype", ""), "records": now["records"]})
    return manifest


def _stamp_of_map(taxid_map: str | None) -> Stamps:
    with reading(f"--taxid-map {taxid_map}"):
        return stamps([Path(taxid_map)] if taxid_map and taxid_map != TAXIDS_IN_TITLES else [])


def _require_comparable(source: object, format: str, base: Generation | None) -> None:
    """A sequence's identity is a hash of it as its source stores it."""
    if base and base.manifest.records and base.manifest.input_format != format:
        raise InputError(
            f"{source}: this is {format}, but the store was made from {base.manifest.input_format}, "
            "so its sequences cannot be matched; name the store's source, or give --rebuild"
        )


def _require_same_type(source: Source, dbtype: str, is_given: bool) -> None:
    if source.database and dbtype and not is_given and source.database.kind != dbtype[0]:
        raise InputError(
            f"{source.path}: the store is {dbtype}, but this is not; "
            "name the store's source, or give --rebuild"
        )
