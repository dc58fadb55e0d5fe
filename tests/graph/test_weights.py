"""The quick parser of weights gives the very doubles that Python does, or leaves the line alone."""

import random

import numpy as np
import pytest

from papar_graph.formats import weight_scan


def parsed(cells, end="\n"):
    lines = [f"12 345 {cell}{end}".encode() for cell in cells]
    data = np.frombuffer(b"".join(lines) + bytes(4096), np.uint8)
    return weight_scan.last_values(data, np.cumsum([0, *map(len, lines)])[:-1])


@pytest.mark.parametrize("spec", ["", ".16e", ".18E", ".3e"])
def test_random_doubles_come_back_bit_for_bit(spec):
    draw = random.Random(spec)
    exponents = [*range(-240, 10), *range(40, 240)]  # between them lie exact ties
    values = [draw.uniform(-9, 9) * 10.0 ** draw.choice(exponents) for _ in range(20_000)]
    cells = [format(value, spec) for value in (*values, 0.0, -0.0, 0.5, 1.0)]
    assert parsed(cells, "\r\n").tobytes() == np.array([*map(float, cells)]).tobytes()


def test_any_number_of_digits_on_either_side_of_the_point_is_read_rightly_or_left():
    draw = random.Random(0)
    for before in range(70):
        for after in range(not before, 70):
            digits = "".join(draw.choices("0123456789", k=min(before + after, 12)))
            digits = digits.zfill(before + after)
            cell = f"{digits[:before]}.{digits[before:]}"
            weights = parsed([cell])
            assert weights.tolist() == [float(cell)] if len(cell) < 64 else weights is None, cell


def test_digits_beside_a_tie_are_rounded_rightly_or_left():
    draw = random.Random(0)
    ties = [(2 * draw.getrandbits(52) + (1 << 53) + 1) << draw.randrange(9) for _ in range(300)]
    for cell in (str(tie + step) for tie in ties for step in (-1, 1)):
        assert parsed([cell]).tolist() == [float(cell)]
    assert all(parsed([str(tie)]) is None for tie in ties)


@pytest.mark.parametrize(
    "cell", ["", "-", ".", "1e", "1e999", "nan", "1,5", "1.2.3", "1 ", "1" * 20, "0" * 70 + "1"]
)
def test_anything_unusual_is_left_to_the_general_parser(cell):
    assert parsed(["1", cell]) is None


def test_the_next_line_is_no_weight():
    data = np.frombuffer(b"1 2\n3\n" + bytes(4096), np.uint8)
    assert weight_scan.last_values(data, np.zeros(1, np.int64)) is None
