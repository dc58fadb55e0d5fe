"""What a number is. Each stricter test is the one grammar with some of its parts ruled out."""

import re
from collections.abc import Sequence

MISSING = ("", "NA", "N/A", "n/a", "NULL", "null", "#N/A", "\\N")

_NUMBER = re.compile(
    r"[-+]?(((?P<whole>\d+)(?P<fraction>\.\d*)?|\.\d+)(e[-+]?\d+)?|(?P<word>inf|nan))",
    re.IGNORECASE,
)
# Cells are bytes as Latin-1, so each sign is there as UTF-8 has it, and as Windows-1252 does.
_SIGNS = [*(sign.encode().decode("latin-1") for sign in "€£¥¢₹₩₽"), "[$%£¥¢\x80]"]
_SIGN = f"(?:{'|'.join(_SIGNS)})?"
_SPACE = "(?: |\xc2?\xa0|\xe2\x80[\x89\xaf])"  # also one that does not break, or is thin
_MINUS = "\xe2\x88\x92"
_AMOUNT = re.compile(
    rf"(?P<minus>[-(]|{_MINUS})?\+?{_SIGN}{_SPACE}?-?"
    rf"(?P<figure>\d(?:[\d.,']|{_SPACE}(?=\d{{3}}(?!\d)))*){_SPACE}?{_SIGN}\)?"
)
_GROUPED = re.compile(r"-?(\d{1,3}|[1-9]\d{0,2}\.\d{3})")
_SHORT_INTEGERS = re.compile(r"(?:-?(?:0|[1-9][0-9]{0,17})(?:\x00|\Z))++")
_TELEPHONE = re.compile(r"\+\d{7,15}")
_DATE = re.compile(r"\d{1,4}([-/:])\d\d?(\1\d{1,4})?([T ][\d:.]+ ?(Z|UTC|[AP]M|[-+][\d:]+)?)?")


def is_number(cell: str) -> bool:
    """A sign, digits, a fraction and an exponent, or ``inf`` or ``nan``."""
    return bool(_NUMBER.fullmatch(cell))


def is_quantity(cell: str) -> bool:
    """A number without leading zeros. With them it is a code, such as ``007``."""
    number = _NUMBER.fullmatch(cell)
    return number is not None and not (number["whole"] or "")[:-1].startswith("0")


def is_integer(cell: str) -> bool:
    """A quantity with neither a fraction nor an exponent."""
    return is_digits(cell.lstrip("-+")) and is_quantity(cell)


def is_weight(cell: str) -> bool:
    """A number in digits, with some after its point if it has one."""
    number = _NUMBER.fullmatch(cell)
    return number is not None and not number["word"] and number["fraction"] != "."


def is_digits(cell: str) -> bool:
    """Digits alone, as in an id."""
    return cell.isascii() and cell.isdigit()


def is_word(cell: str) -> bool:
    """Whether it has more than digits, signs and points: no number, date or address."""
    return bool(cell.strip("-+.0123456789"))


def is_amount(cell: str) -> bool:
    """Digits with the marks that people add: of thousands, a currency or per cent."""
    return bool(_AMOUNT.fullmatch(cell))


def may_be_grouped(cell: str) -> bool:
    """Whether it fits a column whose points stand between thousands, as ``1.200`` and ``950`` do."""
    return cell in MISSING or bool(_GROUPED.fullmatch(cell))


def is_date(cell: str) -> bool:
    """A date, a time or both, in digits."""
    return bool(_DATE.fullmatch(cell))


def rough_size(cell: str) -> float:
    """The value of a number, or the whole part of an amount."""
    if not (amount := _AMOUNT.fullmatch(cell)):
        return float(cell)
    whole = re.sub(r"[.,](\d\d?|\d{4,})$", "", amount["figure"])
    size = int(re.sub(r"\D", "", whole)[:99] or 0)
    return -size if amount["minus"] or "-" in cell else size


def decimals(cell: str) -> int:
    """How many digits follow a number's point or comma."""
    fraction = re.search(r"[.,](\d+)$", cell)
    return len(fraction[1]) if fraction else 0


def has_digit(cell: str) -> bool:
    """Whether it may be meant as a number, as ``10GB/s`` is."""
    return any(map(str.isdecimal, cell))


def with_decimal_points(line: str) -> str:
    """A line whose separator is its own, with points for its decimal commas."""
    return line.replace(",", ".") if ";" in line else line


def column_dtype(cells: Sequence[str], decimal_comma: bool) -> str:
    """``i8``, ``f8`` or ``S``, for a column with these cells."""
    if _SHORT_INTEGERS.fullmatch("\0".join(cells)):  # the commonest column, in one call
        return "i8"
    values = [value for cell in cells if (value := cell.strip()) not in MISSING]
    if _SHORT_INTEGERS.fullmatch("\0".join(values)):  # the same, with gaps or padding
        return "i8"
    if values and all(map(_TELEPHONE.fullmatch, values)):
        return "S"
    if all(map(is_integer, values)):
        return "i8" if values and all(abs(int(value[:30])) < 1 << 63 for value in values) else "S"
    if decimal_comma:
        values = [value.replace(",", ".") for value in values]
    others = [value for value in values if not is_quantity(value)]
    # A few stray cells must be an error where the column is used, not make numbers sort as words.
    are_strays = 4 * len(others) < len(values) and not any(map(is_number, others))
    return "f8" if not others or are_strays else "S"
