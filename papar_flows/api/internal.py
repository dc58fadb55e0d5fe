"""What only the bundled plugins need. It promises nothing, and may change in any release."""

from typing import TYPE_CHECKING

from papar_flows.base.lazy import lazily

if TYPE_CHECKING:
    from papar_flows.api.accounting import count_lines, lines_between
    from papar_flows.api.formats import head_as_file
    from papar_flows.api.numerals import Spelling, parse_numbers
    from papar_flows.api.records import slices
    from papar_flows.base.durations import parse_duration
    from papar_flows.base.errors import transient
    from papar_flows.base.frozen import frozen
    from papar_flows.base.host import DEVICES, cache_folder, cores
    from papar_flows.base.killable import Killable
    from papar_flows.base.limits import KEEP, MOST_PARTITIONS
    from papar_flows.base.log import warn
    from papar_flows.base.outcome import current_outcome
    from papar_flows.base.printing import first_of, printable, without_secrets
    from papar_flows.base.run_options import (
        Launching,
        check_run_options,
        refresh_options,
        run_options,
    )
    from papar_flows.base.scheduling import Schedulable
    from papar_flows.base.sizes import parse_size
    from papar_flows.base.templated import renderable, rendered_paths, typed
    from papar_flows.kernels.callgraph import reachable, rewired
    from papar_flows.outputs.generations import MIRROR, is_store, numbered_folders
    from papar_flows.outputs.manifest import (
        MANIFEST_NAMES,
        Manifest,
        Role,
        checksum,
        digest,
        manifest_in,
        require_not_a_share,
    )
    from papar_flows.outputs.members import files_below, matching_files, require_settled
    from papar_flows.outputs.refreshing import (
        conclude,
        damage_to_mend,
        is_held,
        require_limits,
        require_made_by,
        require_most,
    )
    from papar_flows.outputs.rollback import rollback
    from papar_flows.outputs.store import (
        CURRENT,
        Changes,
        Draft,
        Generation,
        Store,
        held_for_reading,
    )
    from papar_flows.storage.addresses import require_valid
    from papar_flows.storage.commit import replace_file, sync
    from papar_flows.storage.compression import decompressed, detect_compression
    from papar_flows.storage.decoding import decode, line_pieces, read_lines, unpacked_lines
    from papar_flows.storage.disk import own_temporary_folder, reading, writing
    from papar_flows.storage.globs import is_glob
    from papar_flows.storage.location import Location, in_parallel, kinds_of
    from papar_flows.storage.locks import Lock
    from papar_flows.storage.remote.client import may_pass
    from papar_flows.storage.schemes import local_path, locate
    from papar_flows.storage.spooling import Spool, Spooled
    from papar_flows.storage.writers import Stamps, require_at_rest, stamps
else:
    __getattr__ = lazily(
        __name__,
        {
            "papar_flows.api.accounting": "count_lines lines_between",
            "papar_flows.api.formats": "head_as_file",
            "papar_flows.api.numerals": "Spelling parse_numbers",
            "papar_flows.api.records": "slices",
            "papar_flows.base.durations": "parse_duration",
            "papar_flows.base.errors": "transient",
            "papar_flows.base.limits": "KEEP MOST_PARTITIONS",
            "papar_flows.base.log": "warn",
            "papar_flows.base.outcome": "current_outcome",
            "papar_flows.base.run_options": "Launching check_run_options refresh_options "
            "run_options",
            "papar_flows.base.scheduling": "Schedulable",
            "papar_flows.base.frozen": "frozen",
            "papar_flows.base.host": "DEVICES cache_folder cores",
            "papar_flows.base.printing": "first_of printable without_secrets",
            "papar_flows.base.sizes": "parse_size",
            "papar_flows.base.templated": "renderable rendered_paths typed",
            "papar_flows.base.killable": "Killable",
            "papar_flows.kernels.callgraph": "reachable rewired",
            "papar_flows.outputs.generations": "MIRROR is_store numbered_folders",
            "papar_flows.outputs.manifest": "MANIFEST_NAMES Manifest Role checksum digest "
            "manifest_in require_not_a_share",
            "papar_flows.outputs.members": "files_below matching_files require_settled",
            "papar_flows.outputs.refreshing": "conclude damage_to_mend is_held require_limits "
            "require_made_by require_most",
            "papar_flows.outputs.rollback": "rollback",
            "papar_flows.outputs.store": "CURRENT Changes Draft Generation Store held_for_reading",
            "papar_flows.storage.addresses": "require_valid",
            "papar_flows.storage.remote.client": "may_pass",
            "papar_flows.storage.commit": "replace_file sync",
            "papar_flows.storage.compression": "decompressed detect_compression",
            "papar_flows.storage.decoding": "decode line_pieces read_lines unpacked_lines",
            "papar_flows.storage.disk": "own_temporary_folder reading writing",
            "papar_flows.storage.globs": "is_glob",
            "papar_flows.storage.location": "Location in_parallel kinds_of",
            "papar_flows.storage.locks": "Lock",
            "papar_flows.storage.schemes": "local_path locate",
            "papar_flows.storage.spooling": "Spool Spooled",
            "papar_flows.storage.writers": "Stamps require_at_rest stamps",
        },
    )

__all__ = [
    "CURRENT",
    "DEVICES",
    "KEEP",
    "MANIFEST_NAMES",
    "MIRROR",
    "MOST_PARTITIONS",
    "Changes",
    "Draft",
    "Generation",
    "Killable",
    "Launching",
    "Location",
    "Lock",
    "Manifest",
    "Role",
    "Schedulable",
    "Spelling",
    "Spool",
    "Spooled",
    "Stamps",
    "Store",
    "cache_folder",
    "check_run_options",
    "checksum",
    "conclude",
    "cores",
    "count_lines",
    "current_outcome",
    "damage_to_mend",
    "decode",
    "decompressed",
    "detect_compression",
    "digest",
    "files_below",
    "first_of",
    "frozen",
    "head_as_file",
    "held_for_reading",
    "in_parallel",
    "is_glob",
    "is_held",
    "is_store",
    "kinds_of",
    "lazily",
    "line_pieces",
    "lines_between",
    "local_path",
    "locate",
    "manifest_in",
    "matching_files",
    "may_pass",
    "numbered_folders",
    "own_temporary_folder",
    "parse_duration",
    "parse_numbers",
    "parse_size",
    "printable",
    "reachable",
    "read_lines",
    "reading",
    "refresh_options",
    "renderable",
    "rendered_paths",
    "replace_file",
    "require_at_rest",
    "require_limits",
    "require_made_by",
    "require_most",
    "require_not_a_share",
    "require_settled",
    "require_valid",
    "rewired",
    "rollback",
    "run_options",
    "slices",
    "stamps",
    "sync",
    "transient",
    "typed",
    "unpacked_lines",
    "warn",
    "without_secrets",
    "writing",
]
