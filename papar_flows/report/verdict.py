"""What is said of an output that has been verified."""

from papar_flows.outputs import shares
from papar_flows.outputs.manifest import Manifest
from papar_flows.report.figures import count
from papar_flows.storage.location import Location


def said_of_whole(folder: Location, made: Manifest) -> str:
    """``parts: whole; 4 files, 100 records``."""
    records, share = made.records, ""
    if made.is_share:
        records = sum(made.partitions[number].records for number in made.present)
        share = f", in partitions {shares.spelled(made.present)} of {len(made.partitions):,}"
    return f"{folder}: whole; {count(len(made.files()), 'file')}, {count(records, 'record')}{share}"
