import random
import re
import textwrap
from collections import defaultdict
from itertools import count

import numpy as np
import pytest

import samples
from papar_flows import ConfigError, PaparError
from papar_flows.api import columns
from papar_operators import Dictionary
from support import manifest, mpi, operator, papar, parts, rows, run_all, run_here, workflow, write
from variants import slow

# On two workers, one would wait while the other compiles the same kernels.
pytestmark = pytest.mark.xdist_group("mars")

_NUMBERS = count()


def program(body, *more, format="csv"):
    """Write a plugin whose class's body begins on line 6. Returns a workflow and its options."""
    name = f"program{next(_NUMBERS)}"
    top = "import numpy as np\nfrom papar_mars import MapReduce, Vector, append\n"
    top += "def twice(x): return 2 * x\nclass Own(MapReduce):\n"
    write(f"plugin/{name}.py", top + textwrap.indent(textwrap.dedent(body), "    "))
    write(
        "plugin/own.xml",
        f'<prog id="Own" type="operator"><import classpath="." package="{name}" class="Own"/></prog>',
    )
    flow = workflow(*more or [operator("own", "Own")], format=format)
    return flow, {"plugins": "plugin", "output_format": "rows"}


def table(seed=0, size=3000):
    draw = random.Random(seed)
    records = [
        (draw.choice([0, 0, 0, draw.randrange(40)]), f"n{draw.randrange(9)}", draw.randrange(99))
        for _ in range(size)
    ]
    write("in.csv", "key,name,size\n" + "".join(f"{k},{n},{s}\n" for k, n, s in records))
    return records


@pytest.mark.parametrize(("ranks", "memory"), [(1, "1G"), *slow((3, "96K"))])
@pytest.mark.slow
def test_reduce_gets_a_giant_groups_values_in_input_order(ranks, memory):
    flow, options = program("""
        def pairs(self): return {"key": Vector(int, 2), "name": bytes, "at": Vector(float, 2)}
        def results(self): return {"key": Vector(int, 2), "last": float, "names": bytes}
        def map(self, row, name):
            if row[1] % 2:
                yield self.keys_of[row[0]], name, row
        def tables(self): return {"keys_of": np.array([[k % 5, k // 5] for k in range(40)])}
        def reduce(self, key, names, places):
            yield key, twice(places[-1, 1]), b"="
            for name in names:
                append(name)
    """)
    groups = defaultdict(list)
    for key, name, size in table():
        if size % 2:
            groups[key % 5, key // 5].append((name, size))
    run_all(ranks, [(flow, "in.csv", "out", {**options, "memory": memory})])
    lines = (
        f"{a}\t{b}\t{2 * members[-1][1]}\t={''.join(n for n, _ in members)}\n"
        for (a, b), members in sorted(groups.items())
    )
    assert parts() == ["".join(lines).encode()]


@pytest.mark.slow
@pytest.mark.parametrize("is_skewed", [False, True])
def test_cuda_reduces_even_groups_and_leaves_skewed_ones_to_the_host(is_skewed, cuda):
    flow, options = program("""
        def pairs(self): return {"key": int, "name": bytes, "size": int}
        def results(self): return {"key": int, "total": int, "names": bytes}
        def tables(self): return {"squares": np.arange(99) ** 2}
        def map(self, key, name, size): yield key, name, size
        def reduce(self, key, names, sizes):
            total = 0
            for size in sizes: total += self.squares[size]
            yield key, total, b"="
            for name in names: append(name)
    """)
    draw, groups = random.Random(0), defaultdict(list)
    count = 300 if "NUMBA_ENABLE_CUDASIM" in cuda else 200_000
    keys = [0 if is_skewed and i % 2 else draw.randrange(count // 5) for i in range(count)]
    records = [(key, f"n{draw.randrange(9)}", draw.randrange(99)) for key in keys]
    write("in.csv", "key,name,size\n" + "".join(f"{k},{n},{s}\n" for k, n, s in records))
    run_all(1, [(flow, "in.csv", "out", {**options, "device": "cuda"})], cuda)
    for key, name, size in records:
        groups[key].append((name, size))
    lines = (
        f"{key}\t{sum(s * s for _, s in members)}\t={''.join(n for n, _ in members)}\n"
        for key, members in sorted(groups.items())
    )
    assert parts() == ["".join(lines).encode()]
    assert bool(manifest()["stages"][0]["groups_on_host"]) == is_skewed


@pytest.mark.slow
def test_map_and_group_packs_its_groups_for_the_operators_after_it():
    flow, options = program(
        """
        groups = True
        def pairs(self): return {"name": bytes, "size": int}
        def map(self, name, size):
            yield name, size
        """,
        operator("sort", "Sort", target="sorted", key="size"),
        operator("own", "Own", "sorted", "groups"),
        operator("split", "Split", "groups", "a,b", key="name", policy="{&gt;=, n5},{else}"),
        operator("deal", "Distribute", "a,b", policy="cyclic"),
    )
    records = sorted(table(), key=lambda record: record[2])
    groups = [
        b"".join(b"%s\t%d\n" % (n.encode(), s) for _, n, s in records if n == f"n{i}")
        for i in (5, 6, 7, 8, 0, 1, 2, 3, 4)
    ]
    run_all(3, [(flow, "in.csv", "out", {**options, "memory": "200K"})])
    assert parts() == [b"".join(groups[::2]), b"".join(groups[1::2])]


@pytest.mark.slow
@pytest.mark.xdist_group("server")
def test_a_program_reads_any_formats_records_under_prefect_and_when_generated(server):
    flow, _ = program(
        """
        def pairs(self): return {"letter": bytes, "count": int}
        def results(self): return {"letter": bytes, "twice": int}
        def map(self, record, desc_size):
            for at in range(desc_size + 2, len(record)):
                if record[at] > 32:
                    yield record[at : at + 1], 1
        def combine(self, one, other): return one + other
        def reduce(self, letter, counts):
            yield letter, twice(counts[0])
        """,
        operator("sort", "Sort", target="sorted", key="seq_size"),
        operator("own", "Own", "sorted"),
        format="fasta",
    )
    content = write("in.fa", samples.fasta(0, 200, letters="ACGT")).read_bytes()
    options = ["--plugin", "plugin", "--output-format", "rows"]
    papar("run", flow, "in.fa", "out", "--ranks", 2, *options, env=server.env)
    papar("generate", flow, "-o", "generated.py", *options)
    mpi(2, "generated.py", "in.fa", "again")
    assert (
        rows() == rows("again") == [[bytes([c]), b"%d" % (2 * content.count(c))] for c in b"ACGT"]
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("yield open(name), 1", "numba cannot compile this: Untyped global name 'open'"),
        ("yield name, size / 2", "numba cannot compile this: .*float64"),
        ("yield size, size", "numba cannot compile this"),
        ("yield name, len([size, size])", "allocates"),
        ("yield name, np.zeros(3)[0] > 0", "numba cannot compile this"),
        ("raise ValueError", "may raise"),
        ("yield name", "this yields 1 values, but a pair has name, size"),
        ("x = yield name, 1", "a statement of its own"),
        ("return name, 1", "rather than returning"),
    ],
)
def test_a_function_that_cannot_be_compiled_is_refused_at_its_line_before_any_data_is_read(
    line, cause
):
    flow, options = program(f"""
        def pairs(self): return {{"name": bytes, "size": int}}
        def map(self, name, size):
            if size:
                {line}
            yield name, 0
    """)
    write("in.csv", "name,size\na,1\n" + "b,2\n" * 300_000 + "this line is no record\n")
    with pytest.raises(ConfigError) as raised:
        run_here(flow, "in.csv", **options)
    assert re.fullmatch(rf"flow.xml:4: \S+/program\d+.py:9: [^\n]*{cause}[^\n]*", str(raised.value))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("for _ in range(self.calls[0]): yield name, row", "yielded something else"),
        ("if self.calls[0] < 70: yield name, row", "yielded something else"),
        ("yield self.long[: self.calls[0] * 9], row", "yielded something else"),
        ("yield name, row; append(self.long[: self.calls[0]])", "yielded something else"),
        ("yield name, row[:1]", "another width"),
        ("append(name); yield name, row", "calls append before"),
    ],
)
def test_passes_that_differ_are_an_error_and_never_write_out_of_bounds(lines, cause, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    flow, options = program(f"""
        def pairs(self): return {{"name": bytes, "row": Vector(int, 2)}}
        def tables(self): return {{"calls": np.zeros(1, int), "long": np.zeros(9999, np.uint8)}}
        def map(self, name, row):
            self.calls[0] += 1
            {lines}
    """)
    table(size=90)
    with pytest.raises(PaparError, match=rf"program\d+.py:8: map .*{cause}"):
        run_here(flow, "in.csv", **options)


def test_a_parameter_that_is_no_field_gets_a_suggestion():
    flow, options = program('def pairs(self): return {"k": int}\ndef map(self, sise): yield sise')
    table()
    with pytest.raises(ConfigError, match=r'py:6: there is no field "sise"; did you mean "size"'):
        run_here(flow, "in.csv", **options)


@pytest.mark.slow
def test_a_changed_helper_is_compiled_again():
    table(size=1)
    flow, _ = program(
        'def pairs(self): return {"k": int}\ndef map(self, position): yield twice(position + 1)'
    )
    words = [
        "run",
        flow,
        "in.csv",
        "out",
        "--direct",
        "--force",
        "--plugin",
        "plugin",
        "--output-format",
        "rows",
    ]
    papar(*words)
    (source,) = flow.parent.glob("plugin/*.py")
    source.write_text(source.read_text().replace("2 * x", "21 * x"))
    papar(*words)
    assert parts() == [b"21\n"]


@pytest.mark.parametrize("width", [0, 8, 24])
def test_a_dictionary_numbers_keys_as_they_first_appear(width):
    draw, dictionary, known = random.Random(width), Dictionary(width), {}
    for size in (0, 1, 50, 9000):
        keys = [
            bytes(draw.choices(b"\0\xff", [9, 1], k=width or draw.randrange(40)))
            for _ in range(size)
        ]
        offsets = None if width else columns.offsets_of(np.array([*map(len, keys)], int))
        numbers = dictionary.number(np.frombuffer(b"".join(keys), np.uint8), offsets)
        assert numbers.tolist() == [known.setdefault(key, len(known)) for key in keys]
    assert dictionary.keys()[1].tobytes() == b"".join(known)
