"""All that a plugin may import from the framework."""

from typing import TYPE_CHECKING

from papar_flows.api.exports import lazily

if TYPE_CHECKING:
    from papar_flows.api import atomics, columns, files, simd, text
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
    )
    from papar_flows.api.dataset import Dataset, Engine, Placed, SortKey
    from papar_flows.api.devices import Device, open_device
    from papar_flows.api.errors import ConfigError, InputError, PaparError, suggest
    from papar_flows.api.formats import FileSplit, Format, InputFile, OutputFile, Partition, Sample
    from papar_flows.api.hooks import hookimpl
    from papar_flows.api.inputdata import InputData, Value
    from papar_flows.api.kernels import Kernel, bundle, kernel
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
else:
    __getattr__ = lazily(
        __name__,
        {
            "": "atomics columns files simd text",
            "columns": "Array Column",
            "components": "AddOn Aggregate Component Entries Fields FormatOperator "
            "Measure Observer Operator Policy SplitPolicy checked_choices",
            "dataset": "Dataset Engine Placed SortKey",
            "devices": "Device open_device",
            "errors": "ConfigError InputError PaparError suggest",
            "formats": "FileSplit Format InputFile OutputFile Partition Sample",
            "hooks": "hookimpl",
            "inputdata": "InputData Value",
            "kernels": "Kernel bundle kernel",
            "payload": "Payload",
            "records": "HEAD MEMBERS ORDINAL POSITION SIZE SIZE_2 START START_2 Records",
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
    "InputData",
    "InputError",
    "InputFile",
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
    "Sample",
    "SortKey",
    "SplitPolicy",
    "Value",
    "atomics",
    "bundle",
    "checked_choices",
    "columns",
    "files",
    "hookimpl",
    "kernel",
    "open_device",
    "simd",
    "suggest",
    "text",
]
