"""What the supersteps need of an algorithm: its functions, constants and types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from papar_flows.api import Array, Kernel, bundle
from papar_flows.api.internal import reachable, rewired
from papar_medusa import vectors
from papar_medusa.layouts import Layout


@dataclass(frozen=True, eq=False)
class Functions:
    """They are bound into the kernels of ``superstep_kernels``."""

    functions: Mapping[str, Any]
    numbers: Mapping[str, float]
    tables: Mapping[str, Array]
    value: Layout
    message: Layout
    total: Layout
    nothing: Any
    queued: bool
    weighted: bool
    changes_messages: bool
    has_total: bool

    @cached_property
    def sees_ids(self) -> bool:
        """Whether any asks for ``vertex.id``. Other algorithms' vertices stay pairs."""
        called = (each for function in self.functions.values() for each in reachable(function))
        fields = (
            name
            for layout in (self.value, self.message)
            for name in getattr(layout.record, "_fields", ())
        )
        is_named = any("id" in each.__code__.co_names for each in called)
        return is_named and "id" not in {*self.numbers, *self.tables, *fields}

    def context(
        self, tables: Mapping[str, Any], superstep: int = 0, total: Sequence[float] = ()
    ) -> Any:
        """The ``self`` of the algorithm's functions, with its ``tables`` as the device has them."""
        sums = total or [0.0] * self.total.width
        whole = (
            bundle(**{f"item{i}": x for i, x in enumerate(sums)}) if self.total.is_wide else sums[0]
        )
        return bundle(**self.numbers, **tables, superstep=superstep, total=whole)

    def bound(self, step: Kernel[..., Any]) -> Kernel[..., Any]:
        """One of the kernels, with this algorithm in it."""
        value, message, total = self.value, self.message, self.total
        return step.bind(
            **{f"_{name}": function for name, function in self._compilable.items()},
            _Context=type(self.context(self.tables)),
            _Value=value.cast, _value_in=value.load, _put_value=value.store, _has_changed=value.has_changed,
            _Message=message.cast, _message_in=message.load, _put_message=message.store, _differs=message.differs,
            _Total=total.cast, _put_total=total.store, _plus=total.arithmetic[vectors.plus],
            _NO_TOTAL=total.constant(0),
            _NOTHING=self.nothing,
            _IS_WIDE=message.is_wide,
            _SEES_IDS=self.sees_ids,
            _QUEUED=self.queued,
            _WEIGHTED=self.weighted,
            _CHANGES_MESSAGES=self.changes_messages,
        )  # fmt: skip

    @cached_property
    def _compilable(self) -> Mapping[str, Any]:
        for layout in (each for each in (self.value, self.message, self.total) if each.is_vector):
            return {name: rewired(f, layout.arithmetic) for name, f in self.functions.items()}
        return self.functions
