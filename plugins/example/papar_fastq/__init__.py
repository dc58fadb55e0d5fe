"""FASTQ for PaPar Flows."""

from collections.abc import Callable
from pathlib import Path

from papar_flows.api import hookimpl

_XML = Path(__file__).with_name("xml")


@hookimpl
def register_descriptors(register: Callable[[Path], None]) -> None:
    register(_XML / "descriptors.xml")


@hookimpl
def register_workflows(register: Callable[[Path], None]) -> None:
    register(_XML / "fastq_partition.xml")
    register(_XML / "fastq_by_quality.xml")
