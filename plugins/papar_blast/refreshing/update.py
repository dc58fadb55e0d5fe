"""One run of the workflow that writes what a store lacks, and what becomes of its output."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import papar_flows
from papar_blast.refreshing import doubts, forecast, generation
from papar_blast.refreshing.settings import ARGUMENTS, Settings
from papar_blast.refreshing.sources import Source
from papar_flows.api import InputError
from papar_flows.api.internal import CURRENT, Draft, Generation, Store, require_most

Json = dict[str, Any]

_WORKFLOW = Path(__file__).parent.parent / "workflows/blast_refresh.xml"


@dataclass(frozen=True, kw_only=True)
class Update:
    """A store, the source that it is to follow, and how."""

    store: Store
    source: Source
    release: Json | None
    """If the source is a mirror: what its release says of itself."""
    settings: Settings
    current: Generation | None
    base: Generation | None
    """The generation whose volumes may be kept."""
    damage: list[str]
    max_imbalance: float
    max_loss: float
    records_before: int
    """Without a ``base``: how many sequences the store had, if ``max_loss`` is to hold for that."""
    options: Json
    """Those of ``papar_flows.run``."""

    @property
    def _old(self) -> Json:
        return self.base.manifest.content if self.base else {}

    @cached_property
    def _release(self) -> Json:
        return self.release or self.source.describe()

    def forecast(self) -> Json | None:
        """What ``publish`` would do, or None if it would do nothing."""
        written = self._run(self.store.new_draft(), self._room(), self.options)
        if not self._is_needed(written):
            return None
        figures = written["stages"][0]["refresh"]
        self._check_source(written, figures["records"])
        return {
            "dry_run": True,
            "records": figures["records"],
            **generation.changes_of(written),
            "num_partitions": len(written["partitions"]),
            "records_written": figures["to_write"][0],
            "bytes_written": forecast.bytes_to_write(written),
        }

    def publish(self) -> Json | None:
        """Make the next generation current and return its manifest, unless it would be the same."""
        draft, room = self.store.new_draft(), self._room()
        manifest: Json | None = None

        def adopt(written: Json) -> tuple[Path, Json] | None:
            nonlocal manifest
            if not self._is_needed(written):
                return None
            kept = written["stages"][0]["refresh"]["kept_volumes"].values()
            self._check_source(written, written["records"] + sum(records for records, *_ in kept))
            is_parsed = "parse_seqids" in self.settings
            content, changes = generation.complete(
                draft, written, self.base, self._taxonomy, self.damage, is_parsed
            )
            partitions = content["partitions"]
            for warning in () if self.options.get("quiet", True) else written.get("warnings", ()):
                self.store.warn(warning)
            for doubt in doubts.about_size(
                partitions, written["format"], self.settings.get("shard_size")
            ):
                self.store.warn(doubt)
            content["arguments"] = self._arguments(len(partitions))
            if release := self._release:
                content["release"] = release
            manifest = self.store.publish(draft, content, changes, parent=self.current).content
            return self.store.folder / CURRENT, manifest

        self._run(draft, room, self.options, adopt)
        return manifest

    def _run(
        self, draft: Draft, room: int, options: Json, adopt: Callable[[Json], Any] | None = None
    ) -> Json:
        """Without ``adopt``, a dry run."""
        format, dbtype = self.settings["format"], self.settings["dbtype"]
        return papar_flows.run(
            _WORKFLOW,
            source=[os.fspath(each.readable) for each in (self.source, *self.source.others)],
            volumes=draft.folder,
            previous=self.base.folder if self.base else "",
            damaged=" ".join(self.damage),
            num_partitions=self.settings["num_partitions"],
            max_imbalance=self.max_imbalance,
            max_loss=self.max_loss,
            keep_empty=format != "blastdb",
            can_mask=format == "blastdb",
            room=room,
            dry_run=not adopt,
            output_format=f"{format}:tag=g{draft.number},dbtype={dbtype}",
            adopt=adopt or (lambda _: None),
            **{k: v for k, v in self.settings.items() if k in ("parse_seqids", "taxid_map")},
            **options,
        )

    def _room(self) -> int:
        """How many residues fit into a partition, if its size is limited."""
        if "shard_size" not in self.settings:
            return 0
        ratio = forecast.bytes_per_residue(self._old)
        if not ratio:
            anew = replace(self, base=None, damage=[])
            probe = anew._run(self.store.new_draft(), 0, {**self.options, "direct": True})
            ratio = forecast.bytes_to_write(probe) / max(probe["stages"][0]["refresh"]["weight"], 1)
        return max(1, int(self.settings["shard_size"] / max(ratio, 1e-3)))

    @property
    def _taxonomy(self) -> list[Path]:
        return self.source.taxonomy if self.settings["format"] == "blastdb" else []

    def _arguments(self, partitions: int) -> Json:
        return {
            "source": self.release["source"] if self.release else self.source.name,
            "num_partitions": partitions,
            "max_imbalance": self.max_imbalance,
            **{key: self.settings[key] for key in ARGUMENTS if key in self.settings},
        }

    def _is_needed(self, written: Json) -> bool:
        """Whether a generation would differ from ``base`` in anything that a user could want."""
        if not self.base or self.damage or any(generation.changes_of(written).values()):
            return True
        old = self._old
        return (
            len(old["partitions"]) != len(written["partitions"])
            or old.get("statistics") != written.get("statistics")
            or any(old["arguments"].get(key) != self.settings.get(key) for key in ARGUMENTS)
            or (self.release or old.get("release", {})).get("updated")
            != old.get("release", {}).get("updated")
            or doubts.taxonomy_of(old) != {file.name for file in self._taxonomy}
            or not all(map(self.base.has_copy_of, self._taxonomy))
        )

    def _check_source(self, written: Json, records: int) -> None:
        """Raise, or warn, if the source is not what the store should follow."""
        require_most(self.records_before - records, self.records_before, self.max_loss, "sequences")
        version = written.get("blastdb_version")
        if (
            written["stages"][0]["refresh"]["kept_volumes"]
            and self._old.get("blastdb_version") != version
        ):
            raise InputError(
                f"the source has become a version {version} database, which cannot be mixed with "
                "the store's volumes; give --rebuild"
            )
        if self.current:
            new = {**written, "records": records, "release": self._release}
            names = [file.name for file in self.source.taxonomy]
            for doubt in doubts.about_source(self.current.manifest.content, new, names):
                self.store.warn(doubt)
