"""Several ranks find the splits of one CSV file together."""

import csv
import io
import random
from pathlib import Path

import numpy as np
import pytest

from papar_flows.api import InputFile
from papar_operators.formats import csv_scan
from support import mpi, operator, parts, run_all, workflow, write

CELLS = {
    "plain": lambda draw: "x" * draw.randrange(9),
    "lines": lambda draw: "".join(
        draw.choices(['"', ",", "\n", "\r\n", "ab"], k=draw.randrange(30))
    ),
    "tables": lambda draw: "1,b,c\n" * draw.choice([0, 0, 3, 900]),
}


def table(seed, kind, rows=400):
    draw, text = random.Random(seed), io.StringIO()
    writer = csv.writer(text, lineterminator=draw.choice(["\n", "\r\n"]))
    writer.writerow(["id", "first", "last"])
    writer.writerows([i, CELLS[kind](draw), CELLS[kind](draw)] for i in range(rows))
    return text.getvalue()


def records(text):
    return list(csv.reader(io.StringIO(text, newline="")))[1:]


@pytest.fixture(autouse=True)
def flow(in_tmp_path):
    workflow(operator("d", "Distribute", policy="cyclic"), format="csv")


def test_records_stay_whole_whatever_their_quotes_hold():
    texts = {f"{kind}-{seed}": table(seed, kind) for kind in CELLS for seed in range(4)}
    run_all(3, [("flow.xml", write(f"{name}.csv", text), name, {}) for name, text in texts.items()])
    for name, text in texts.items():
        assert [records(part.decode()) for part in parts(name)] == [
            records(text)[i::2] for i in (0, 1)
        ]


COUNTING = """
import sys
from mpi4py import MPI
from papar_flows import InputError
from papar_operators.formats.csv import Csv
from support import run_on
scanned, scan = [], Csv.split_by_scanning
Csv.split_by_scanning = lambda *args: (scanned.append(split := scan(*args)), split)[1]
try:
    run_on(MPI.COMM_WORLD, "flow.xml", "in.csv", "out")
    sys.stdout.write(f"{sum(split.bytes for split in scanned)}\\n")
except InputError as error:
    sys.stdout.write(f"{error}\\n")
"""


def test_each_rank_scans_only_its_share():
    size = write("in.csv", table(0, "lines", 20_000)).stat().st_size
    shares = [*map(int, mpi(3, write("program.py", COUNTING)).stdout.split())]
    assert len(shares) == 3 and 0.3 * size < min(shares) and max(shares) < 0.36 * size


def test_a_bad_record_in_a_later_share_is_named_by_its_own_line():
    good = table(0, "lines", 40_000)
    write("in.csv", good + '7,"a"b,c\n' + good.partition("\n")[2])
    said = mpi(3, write("program.py", COUNTING)).stdout
    assert f"in.csv:{good.count(chr(10)) + 1}: " in said and "after a closing quote" in said


def test_a_guess_does_not_search_the_rest_of_the_file_for_a_closing_quote():
    """From within the first cell, its end seems to open a quote that the last record closes."""
    content = b'1,"a\n1,b\n2,"\n' + b"3,c\n" * (1 << 20) + b'4,x"\n'
    file = InputFile(
        "in.csv", Path(), np.frombuffer(content + bytes(4096), np.uint8)[: len(content)]
    )
    marks = csv_scan.Marks(ord(","), ord('"'), np.zeros(0, np.uint8), 0)
    start = csv_scan.likely_start(file, 0, 1 << 10, marks, 2)
    assert start < 1 << 11 and content[start - 4 : start + 4] == b"3,c\n3,c\n"
