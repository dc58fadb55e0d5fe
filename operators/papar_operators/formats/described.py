"""What the formats that an InputData file describes have in common."""

from dataclasses import replace
from typing import Self

from papar_flows.api import Fields, Format, InputData, Sample


class Described(Format):
    """Its name, fields and weight are the layout's, and its partitions keep the input's extension."""

    layout: InputData
    suffix: str = ""

    def __str__(self) -> str:
        return self.layout.id

    def extension(self) -> str:
        return self.suffix

    def weight(self) -> str | None:
        return self.layout.weight

    def inspect(self, sample: Sample) -> Self:
        return replace(self, suffix=sample.suffix or self.suffix)

    def fields(self) -> Fields:
        return {value.name: value.type for value in self.layout.values}
