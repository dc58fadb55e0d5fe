"""All that a plugin may import from the framework."""

from typing import TYPE_CHECKING

from papar_flows.base.lazy import lazily

if TYPE_CHECKING:
    from papar_flows.api import atomics, columns, events, files, simd, text
    from papar_flows.api.backends import Backend, Submission
    from papar_flows.api.columns import Array, Column
    from papar_flows.api.components import (
        AddOn,
        Aggregate,
        Component,
        Entries,
        Fields,
        FormatOperator,
        Measure,
        Observer,
        Operator,
        Policy,
        SplitPolicy,
        checked_choices,
        component_name,
    )
    from papar_flows.api.dataset import Dataset, Placed, SortKey
    from papar_flows.api.engine import Engine, JobContext, Request
    from papar_flows.api.formats import FileSplit, Format, InputFile, OutputFile, Partition, Sample
    from papar_flows.api.hooks import hookimpl
    from papar_flows.api.inputdata import InputData, Value
    from papar_flows.api.payload import Payload
    from papar_flows.api.records import (
        HEAD,
        MEMBERS,
        ORDINAL,
        POSITION,
        SIZE,
        SIZE_2,
        START,
        START_2,
        Records,
    )
    from papar_flows.api.search import Hits, SearchOptions, SearchProgram, SearchTask
    from papar_flows.base.errors import ConfigError, InputError, PaparError, suggest
    from papar_flows.kernels.devices import Device, open_device
    from papar_flows.kernels.kernel import Kernel, bundle, kernel
else:
    __getattr__ = lazily(
        __name__,
        {
            "": "atomics columns events files simd text",
            "backends": "Backend Submission",
            "columns": "Array Column",
            "components": "AddOn Aggregate Component Entries Fields FormatOperator "
            "Measure Observer Operator Policy SplitPolicy checked_choices component_name",
            "dataset": "Dataset Placed SortKey",
            "engine": "Engine JobContext Request",
            "papar_flows.kernels.devices": "Device open_device",
            "papar_flows.base.errors": "ConfigError InputError PaparError suggest",
            "formats": "FileSplit Format InputFile OutputFile Partition Sample",
            "hooks": "hookimpl",
            "inputdata": "InputData Value",
            "papar_flows.kernels.kernel": "Kernel bundle kernel",
            "payload": "Payload",
            "records": "HEAD MEMBERS ORDINAL POSITION SIZE SIZE_2 START START_2 Records",
            "search": "Hits SearchOptions SearchProgram SearchTask",
        },
    )

__all__ = [
    "HEAD",
    "MEMBERS",
    "ORDINAL",
    "POSITION",
    "SIZE",
    "SIZE_2",
    "START",
    "START_2",
    "AddOn",
    "Aggregate",
    "Array",
    "Backend",
    "Column",
    "Component",
    "ConfigError",
    "Dataset",
    "Device",
    "Engine",
    "Entries",
    "Fields",
    "FileSplit",
    "Format",
    "FormatOperator",
    "Hits",
    "InputData",
    "InputError",
    "InputFile",
    "JobContext",
    "Kernel",
    "Measure",
    "Observer",
    "Operator",
    "OutputFile",
    "PaparError",
    "Partition",
    "Payload",
    "Placed",
    "Policy",
    "Records",
    "Request",
    "Sample",
    "SearchOptions",
    "SearchProgram",
    "SearchTask",
    "SortKey",
    "SplitPolicy",
    "Submission",
    "Value",
    "atomics",
    "bundle",
    "checked_choices",
    "columns",
    "component_name",
    "events",
    "files",
    "hookimpl",
    "kernel",
    "open_device",
    "simd",
    "suggest",
    "text",
]
