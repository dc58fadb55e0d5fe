"""Updates a store from its source."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from papar_blast.formats.seqids import TAXIDS_IN_TITLES
from papar_blast.mirroring.mirror import is_release, mirrored
from papar_blast.refreshing import settings
from papar_blast.refreshing.settings import KEEP, MAX_IMBALANCE, MAX_LOSS, typed
from papar_blast.refreshing.sources import Source, look_at
from papar_blast.refreshing.update import Update
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import MIRROR, Generation, Stamps, Store, stamps


def refresh(
    source: str | os.PathLike[str],
    store: str | os.PathLike[str],
    num_partitions: int | None = None,
    *,
    shard_size: str | int | None = None,
    mirror: str | os.PathLike[str] | None = None,
    parse_seqids: bool | None = None,
    taxid_map: str | os.PathLike[str] | None = None,
    max_imbalance: float = MAX_IMBALANCE,
    max_loss: float = MAX_LOSS,
    keep: int = KEEP,
    output_format: str | None = None,
    dbtype: str | None = None,
    force: bool = False,
    rebuild: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> dict[str, Any] | None:
    """Make a new generation and return its manifest; or None, if there is no need or the store is held.

    The number or size of partitions, the format, the sequence type and the ids stay as they are
    unless given. A ``dry_run`` returns what would be ``added``, ``removed``, ``moved`` and written.
    ``options`` are those of ``papar_flows.run``.
    """
    given = settings.requested(
        num_partitions, shard_size, output_format, dbtype, parse_seqids, taxid_map
    )
    max_imbalance = typed("max-imbalance", max_imbalance, click.FLOAT, MAX_IMBALANCE)
    force, rebuild, dry_run = (
        typed(flag, value, click.BOOL, False)
        for flag, value in (("force", force), ("rebuild", rebuild), ("dry-run", dry_run))
    )
    max_loss = typed("max-loss", max_loss, click.FLOAT, MAX_LOSS)
    if not 0 <= max_loss <= 1:
        raise ConfigError(f"--max-loss is {max_loss:g}, but must be a fraction from 0 to 1")
    if (keep := typed("keep", keep, click.INT, KEEP)) < 1:
        raise ConfigError(f"--keep is {keep}, but the current generation must be kept")
    local = None if is_release(os.fspath(source)) else look_at(Path(source))
    if (mirror := typed("mirror", mirror, click.STRING)) and local:
        raise ConfigError(
            f"{source}: this is neither an address nor archives, so it has no --mirror"
        )
    with Store(store, reads=local.files if local else ()) as opened, ExitStack() as stack:
        if opened.hold is not None:
            opened.warn(
                f"{store}: it is held at generation {opened.hold}, so it is not refreshed; "
                "papar store release ends that"
            )
            return None
        current = opened.current()
        usual = settings.remembered(current.manifest.content) if current else opened.last_seen
        settled = settings.settle(usual, given, rebuild)
        release = None
        if not local:
            folder, quiet = Path(mirror or opened.folder / MIRROR), options.get("quiet", True)
            unpacked = stack.enter_context(mirrored(os.fspath(source), folder, quiet=quiet))
            local, release = look_at(unpacked.database), unpacked.description
        update = Update(
            opened, local, release, settled, current, None if rebuild else current,
            _damage(opened, current, rebuild), max_imbalance, 1 if force else max_loss, options,
        )  # fmt: skip
        manifest = _follow(update, force, rebuild, dry_run)
        if not dry_run:
            if update.base and not manifest:
                opened.use(update.base)
            opened.prune(keep)
    return manifest


def _follow(update: Update, force: bool, rebuild: bool, dry_run: bool) -> dict[str, Any] | None:
    """Run the update, unless the store knows that nothing has changed since the last."""
    old = update.current.manifest.content if update.current else {}
    seen = {
        "generation": old.get("generation"),
        "files": update.source.files | _stamp_of_map(update.settings.get("taxid_map")),
        "max_imbalance": update.max_imbalance,
        **update.settings,
    }
    last_seen = dict(update.store.last_seen)
    last_records = last_seen.pop("records", 0)
    if update.base and not (update.damage or force) and last_seen == seen:
        return None
    if not force:
        _require_comparable(update.source, update.base)
        if not update.release:
            update.source.require_ready()
    if dry_run:
        return update.forecast()
    manifest = update.publish(0 if update.current or rebuild else last_records)
    now = manifest or old
    seen |= {"generation": now["generation"], "num_partitions": len(now["partitions"])}
    update.store.mark_seen({**seen, "dbtype": now.get("dbtype", ""), "records": now["records"]})
    return manifest


def _stamp_of_map(taxid_map: str | None) -> Stamps:
    try:
        return stamps([Path(taxid_map)] if taxid_map and taxid_map != TAXIDS_IN_TITLES else [])
    except OSError as error:
        raise InputError(f"--taxid-map {taxid_map}: {error.strerror}") from None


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


def _require_comparable(source: Source, base: Generation | None) -> None:
    """A sequence's identity is a hash of it as its source stores it."""
    if base and base.manifest.records and base.manifest.input_format != source.format:
        raise InputError(
            f"{source.path}: this is {source.format}, but the store was made from "
            f"{base.manifest.input_format}, so its sequences cannot be matched; "
            "name the store's source, or give --rebuild"
        )
