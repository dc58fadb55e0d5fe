"""The options of a refresh: their types, and those that a store remembers."""

import os
from collections.abc import Mapping
from typing import Any

from papar_blast.formats.seqids import TAXIDS_IN_TITLES
from papar_flows.api import ConfigError, InputError
from papar_flows.api.internal import MOST_PARTITIONS, local_path, parse_size, typed

FORMATS = ("blastdb", "fasta", "mublastp")
MAX_IMBALANCE, MAX_LOSS = 1.02, 0.5
ARGUMENTS = ("shard_size", "parse_seqids", "taxid_map", "mirror")
"""The settings that a manifest has among its arguments, if they are in use."""

Settings = dict[str, Any]

_MIN_SHARD_BYTES = 1 << 17  # even an empty volume has some size


def requested(
    num_partitions: Any, shard_size: Any, output_format: Any,
    dbtype: Any, parse_seqids: Any, taxid_map: Any, mirror: Any,
) -> Settings:  # fmt: skip
    """Those of the settings that were given."""
    count = typed("num-partitions", num_partitions, int)
    size = typed("shard-size", shard_size, str)
    taxids = typed("taxid-map", taxid_map, str)
    folder = typed("mirror", mirror, str)
    if count is not None and not 1 <= count <= MOST_PARTITIONS:
        raise ConfigError(f"--num-partitions is {count}, but must be 1 to {MOST_PARTITIONS:,}")
    if count and size:
        raise ConfigError("--shard-size picks the number of partitions; leave out --num-partitions")
    if size and parse_size("--shard-size", size) < _MIN_SHARD_BYTES:
        raise ConfigError(f'--shard-size is "{size}", but must be at least 128K')
    if output_format not in (None, *FORMATS):
        raise ConfigError(f'--output-format is "{output_format}"; choose from {", ".join(FORMATS)}')
    settings = {
        "num_partitions": count,
        "shard_size": size and parse_size("--shard-size", size),
        "format": output_format,
        "dbtype": dbtype or None,
        "parse_seqids": typed("parse-seqids", parse_seqids, bool),
        "taxid_map": taxids if taxids in (None, TAXIDS_IN_TITLES) else os.path.abspath(taxids),
        "mirror": folder and os.path.abspath(local_path(folder, "--mirror")),
    }
    return {key: value for key, value in settings.items() if value is not None}


def remembered(manifest: Mapping[str, Any]) -> Settings:
    """The settings with which a generation was made."""
    return {
        "num_partitions": len(manifest["partitions"]),
        **{key: manifest[key] for key in ("format", "dbtype") if key in manifest},
        **{key: value for key, value in manifest["arguments"].items() if key in ARGUMENTS},
    }


def settle(old: Mapping[str, Any], given: Settings, rebuild: bool, is_fasta: bool) -> Settings:
    """What was given, and else what was before."""
    if "num_partitions" not in old and not given.keys() & {"num_partitions", "shard_size"}:
        raise ConfigError("a new store needs --num-partitions or --shard-size")
    for key in ("format", "dbtype"):
        if key in given and (old.get(key) or given[key]) != given[key] and not rebuild:
            raise InputError(f"the store is {old[key]}; to make it {given[key]}, give --rebuild")
    is_parsed = bool(old.get("parse_seqids"))
    if old and given.get("parse_seqids", is_parsed) != is_parsed and not rebuild:
        how = "with" if is_parsed else "without"
        raise InputError(f"the store was made {how} --parse-seqids; to change that, give --rebuild")
    usual = {key: old[key] for key in ("num_partitions", "format", *ARGUMENTS) if key in old}
    if "num_partitions" in given:
        usual.pop("shard_size", None)
    if given.get("parse_seqids") is False or not is_fasta:
        usual = {k: v for k, v in usual.items() if k not in ("parse_seqids", "taxid_map")}
    settings = {"num_partitions": 1, "format": FORMATS[0], **usual, **given}
    if rebuild and "shard_size" in settings:
        settings["num_partitions"] = 1
    dbtype = given.get("dbtype") or ("" if rebuild else old.get("dbtype", ""))
    return {**{key: value for key, value in settings.items() if value}, "dbtype": dbtype}
