"""Generates the benchmarks' inputs, once."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from papar_blast.synthetic import write_proteins
from papar_flows.api import columns

SEQUENCES = 6_000_000
EDGES = 30_622_564
DIMENSIONS = 8
_VOCABULARY = 1_000_000
_VERTEX_BITS = 21
_BATCH = 1 << 20


def proteins(folder, count=SEQUENCES):
    """The name of a FASTA file the size of env_nr."""
    return _once(folder, f"proteins-{count}.fasta", lambda path: write_proteins(path, count))


def edges(folder, count=EDGES):
    """The name of an R-MAT edge list the size of Pokec, with its vertices shuffled."""
    return _once(folder, f"edges-{count}.txt", lambda path: write_edges(path, _rmat(count)))


def changed_edges(folder, added, removed):
    """The same after a share of the edges has gone, and one has come from the same process."""

    def changed():
        random = np.random.default_rng(1)
        for sources, targets in _rmat(EDGES):
            is_kept = random.random(len(sources)) >= removed
            yield sources[is_kept], targets[is_kept]
        yield from _rmat(int(added * EDGES), random)

    return _once(folder, f"edges-{added}-{removed}.txt", lambda path: write_edges(path, changed()))


def features(folder, width):
    """The name of a ``.npy`` with a row of floats for each id that those graphs may have."""

    def write(path):
        with path.open("wb") as file:
            np.save(file, np.random.default_rng(0).random((1 << _VERTEX_BITS, width), np.float32))

    return _once(folder, f"features-{width}.npy", write)


def public_graphs():
    """Two from Stanford's SNAP collection, by name."""
    if not (data := os.environ.get("PAPAR_TEST_DATA")):
        print("Without PAPAR_TEST_DATA the public graphs are left out", file=sys.stderr)
    names = ("wiki-Vote", "email-Enron") if data else ()
    return {name: os.path.abspath(f"{data}/graphs/{name}.txt.gz") for name in names}


def skewed_edges(folder, count=EDGES // 10):
    """The same, with every second edge's target one vertex."""

    def skewed():
        for sources, targets in _rmat(count):
            targets[::2] = 1 << (_VERTEX_BITS - 1)
            yield sources, targets

    return _once(folder, f"skewed-{count}.txt", lambda path: write_edges(path, skewed()))


def words(folder, size=10**9):
    """The name of a text of a million words by Zipf's law, twelve to a line. Rare words are longer."""

    def write(path):
        random = np.random.default_rng(0)
        lengths = 2 + np.log10(np.arange(1, _VOCABULARY + 1)) + random.poisson(1.5, _VOCABULARY)
        vocabulary = _letters(random, lengths.astype(int))
        with path.open("wb") as file:
            while file.tell() < size:
                ends = pa.array([b" ", b"\n"]).take(np.arange(12 << 16) % 12 // 11)
                file.write(_joined(vocabulary.take(_zipf(random, len(ends))), ends))

    return _once(folder, f"words-{size}.txt", write)


def pages(folder, size):
    """The name of a folder of HTML files of a megabyte, with a link in every 130 bytes."""

    def write(path):
        random, written = np.random.default_rng(0), 0
        names = _letters(random, random.integers(8, 30, _VOCABULARY))
        path.mkdir()
        while written < size:
            text = _letters(random, random.integers(0, 150, 8000))
            links = names.take(_zipf(random, len(text)))
            page = _joined(text, b'<a href="https://example.org/', links, b'">here</a>\n')
            written += (path / f"{written:012}.html").write_bytes(page)

    return _once(folder, f"pages-{size}", write)


def points(folder, count=10_000_000):
    """The name of a Parquet file of points around 64 centres that overlap."""

    def write(path):
        random = np.random.default_rng(0)
        centres, chosen = random.normal(size=(DIMENSIONS, 64)), random.integers(64, size=count)
        table = pa.table(
            {f"x{i}": axis[chosen] + random.normal(size=count) for i, axis in enumerate(centres)}
        )
        pyarrow.parquet.write_table(
            table, path, _BATCH // 4, use_dictionary=False, compression="none"
        )

    return _once(folder, f"points-{count}.parquet", write)


def table(folder, format, count=10_000_000):
    """The name of a ``csv`` or ``parquet`` file of sales: an id, a customer, an amount and a note."""

    def write(path):
        random = np.random.default_rng(0)
        sales = {
            "id": np.arange(count),
            "customer": _zipf(random, count),
            "amount": random.integers(100_000, size=count) / 100,
            "note": _letters(random, random.integers(5, 30, count)).cast(pa.string()),
        }
        _write_table(pa.table(sales), path, format, _BATCH // 4)

    return _once(folder, f"sales-{count}.{format}", write)


def events(folder, format, count=10_000_000, users=_VOCABULARY, first_rank=1):
    """The name of a ``csv``, ``jsonl`` or ``parquet`` file: a skewed user, a time, a value, a country, a URL.

    The ``users`` follow Zipf's law from ``first_rank`` on.
    """

    def write(path):
        random = np.random.default_rng(0)
        countries = _letters(random, np.full(50, 2)).cast(pa.string())
        pages = _letters(random, random.integers(4, 14, _VOCABULARY)).cast(pa.string())
        urls = pc.binary_join_element_wise("https://example.org/", pages, "")
        times = 1_700_000_000_000 + np.cumsum(random.integers(0, 200, count))
        fields = {
            "user_id": random.permutation(users)[_zipf(random, count, users, first_rank)],
            "time": pa.array(times, pa.timestamp("ms")),
            "value": random.integers(1_000_000, size=count) / 100,
            "country": countries.take(_zipf(random, count) % len(countries)),
            "url": urls.take(_zipf(random, count)),
        }
        _write_table(pa.table(fields), path, format, count // 20)

    variant = "" if (users, first_rank) == (_VOCABULARY, 1) else f"-{users}-{first_rank}"
    return _once(folder, f"events-{count}{variant}.{format}", write)


def packed(folder, name, command):
    """The name of a file that has been through a compressor."""

    def write(path):
        with (folder / name).open("rb") as source, path.open("wb") as target:
            subprocess.run(command.split(), stdin=source, stdout=target, check=True)

    suffix = "zst" if "zstd" in command else "gz"
    return _once(folder, f"{command.split()[0]}-{name}.{suffix}", write)


def _write_table(table, path, format, group_rows):
    if format == "csv":
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    elif format == "jsonl":
        import duckdb

        duckdb.execute("SET enable_progress_bar = false").register("rows", table)
        duckdb.execute("COPY rows TO ? (FORMAT json)", [str(path)])
    else:
        pyarrow.parquet.write_table(table, path, group_rows)


def _zipf(random, count, values=_VOCABULARY, first_rank=1):
    shares = np.cumsum(1 / np.arange(first_rank, values + first_rank))
    return np.searchsorted(shares, random.random(count) * shares[-1])


def _letters(random, lengths):
    letters = random.integers(ord("a"), ord("z") + 1, lengths.sum(), np.uint8)
    return columns.text_column(columns.offsets_of(lengths), letters).cast(pa.binary())


def _joined(*parts):
    offsets, data = columns.text_buffers(pc.binary_join_element_wise(*parts, b""))
    return data[: offsets[-1]]


def _once(folder, name, write):
    if not (folder / name).exists():
        print(f"Generating {name}", file=sys.stderr)
        write(folder / "draft")
        (folder / "draft").rename(folder / name)
    return name


def _rmat(count, draws=None):
    """Quadrant probabilities 0.57, 0.19, 0.19 and 0.05, as in Graph500."""
    random = np.random.default_rng(0)
    names = random.permutation(1 << _VERTEX_BITS)
    random = draws or random
    for start in range(0, count, _BATCH):
        sources, targets = np.zeros((2, min(_BATCH, count - start)), np.int32)
        for _ in range(_VERTEX_BITS):
            draw = random.random(len(sources), np.float32)
            sources = 2 * sources + (draw >= 0.76)
            targets = 2 * targets + ((draw >= 0.57) & (draw < 0.76) | (draw >= 0.95))
        yield names[sources], names[targets]


def write_edges(path, batches):
    """From pairs of sources and targets."""
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t")
    with path.open("wb") as file:
        for sources, targets in batches:
            pyarrow.csv.write_csv(pa.table({"a": sources, "b": targets}), file, options)
