"""A column whose type was guessed: every value is held against the guess."""

import math
from collections.abc import Sequence

import numpy as np

from papar_flows.api import Column, InputFile, Payload, columns, text
from papar_flows.api.internal import Spelling, frozen, parse_numbers
from papar_operators.sniffing import grammar

DTYPES = {"string": "S", "integer": "i8", "unsigned": "u8", "float": "f8"}
"""For the types that a user may state."""

_SHORT_INTEGER = 10**15
_FLOAT = np.dtype(np.float64)


@frozen
class NumberColumn:
    """How to read one field."""

    name: str
    dtype: str
    is_guessed: bool
    decimal: str = "."
    """The decimal mark. If it is not stated, ``;`` as the separator allows both."""
    allows_both: bool = False
    fewest_decimals: float | None = math.inf
    """In the file's beginning. More of them in a key may be meant to tell keys apart."""
    label: str = "csv"

    def read(self, file: InputFile, values: Payload) -> Column:
        """The numbers, or an error at the first value that would change."""
        dtype, strings = np.dtype(self.dtype), text.strings(values)
        if isinstance(strings, np.ndarray):
            most = _SHORT_INTEGER if self.is_guessed or dtype.kind == "f" else np.iinfo(dtype).max
            if strings.max() <= most:
                return np.asarray(strings).astype(dtype)
        spelling = Spelling.of(values)
        if self.is_guessed and spelling.code is not None:
            raise self._error(file, values, spelling.code, "a code rather than a number")
        if self.decimal == "," and not self.allows_both:
            self._refuse_points(file, values, strings)
        dtypes = [dtype, _FLOAT] if self.is_guessed and dtype != _FLOAT else [dtype]
        comma = self.decimal == "," or self.allows_both
        column = parse_numbers(strings, dtypes, grammar.MISSING, comma, spelling.untidy is None)
        if isinstance(column, int):
            kind = "a number" if dtypes[-1].kind == "f" else f"an integer that fits {dtype.name}"
            raise self._error(file, values, column, f"not {kind}")
        if self.is_guessed:
            self._check_guess(file, values, spelling, columns.type_of(column) == "float")
        if self.allows_both:
            self._warn_of_thousands(file, values, spelling)
        return column

    def _check_guess(
        self, file: InputFile, values: Payload, spelling: Spelling, is_float: bool
    ) -> None:
        if spelling.inexact_integer is not None:
            at, cell = text.cell_at(values, spelling.inexact_integer)
            cause = (
                f"{self.name} is {cell}, which would change, since the column is not all 64-bit "
                f"integers; give {self._as_text}, unsigned or float"
            )
            if is_float:
                raise file.line_error(at, cause)
            file.log.if_widened.setdefault(self.name, (at, cause))
        if spelling.inexact_decimal is not None:
            advice = f"{self._as_text} keeps them"
            cause = f"which has more digits than a float holds; {advice}"
            self._warn(file, values, spelling.inexact_decimal, "digits", cause)
        if spelling.padded is not None and self.name in file.log.keys:
            cell = text.cell_at(values, spelling.padded)[1].strip('" ')
            fewest = self.fewest_decimals or 1
            if self.name not in file.log.sort_keys and grammar.decimals(cell) > fewest:
                advice = f"{self._as_text} keeps such keys apart"
                cause = f"which as a number is {cell.rstrip('0').rstrip('.,')}; {advice}"
                self._warn(file, values, spelling.padded, "zeros", cause)

    def _warn_of_thousands(self, file: InputFile, values: Payload, spelling: Spelling) -> None:
        index = spelling.thousands_point if self.decimal == "," else spelling.thousands_comma
        if index is not None:
            cause = "whose mark is taken to be decimal, but may stand between thousands"
            mark = "point" if self.decimal == "," else "comma"
            advice = f"if so, save the numbers without it, or else give csv:decimal={mark}"
            self._warn(file, values, index, "mark", f"{cause}; {advice}")

    def _refuse_points(self, file: InputFile, values: Payload, strings: Column) -> None:
        import pyarrow.compute as pc

        if not isinstance(strings, np.ndarray):
            index = pc.index(pc.match_substring(strings, "."), True).as_py()
            if index >= 0:
                raise self._error(file, values, index, "not a number with a decimal comma")

    def _error(self, file: InputFile, values: Payload, index: int, what: str) -> Exception:
        at, cell = text.cell_at(values, index)
        advice = f"; {self._as_text} reads the column as text" if self.is_guessed else ""
        return file.line_error(at, f"{self.name} is {cell}, which is {what}{advice}")

    def _warn(self, file: InputFile, values: Payload, index: int, topic: str, cause: str) -> None:
        at, cell = text.cell_at(values, index)
        file.log.warn(f"{topic} {self.name}", at, f"{self.name} is {cell}, {cause}")

    @property
    def _as_text(self) -> str:
        return f"{self.label}:types={self.name}:string"


def sorts_unlike_numbers(cells: Sequence[str]) -> bool:
    """Whether these are mostly amounts, such as ``$7.5``, whose order as text is not their size's."""
    values = [value for cell in cells if (value := cell.strip()) not in grammar.MISSING]
    amounts = [value for value in values if grammar.is_number(value) or grammar.is_amount(value)]
    sizes = [grammar.rough_size(amount) for amount in sorted(amounts)]
    # One word for a missing value may fill most of a column.
    are_most = 2 * len(amounts) > len(values) or 2 * len({*amounts}) > len({*values})
    return are_most and sizes != sorted(sizes)
