"""Random workflows over random records, with what a plain interpreter makes of them.

Run as a program, this carries out the cases in some folders on the ranks that it is started with.
"""

import operator as op
import random
import sys
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import reference
from support import input_data, operator, run_on, workflow, write

TYPES = {"i": "long", "u": "uint64", "f": "double", "s": "String", "d": "String", "w": "integer"}
SIGNS = {"<": op.lt, "<=": op.le, "==": op.eq, "!=": op.ne, ">=": op.ge, ">": op.gt}
TOTALS = {"count": len, "max": max, "min": min, "sum": sum, "mean": lambda v: sum(v) / len(v)}


@dataclass
class Data:
    """Entries are lists of records. ``shared`` is None unless they are packed."""

    entries: list
    shared: set | None = None

    def records(self):
        return [record for entry in self.entries for record in entry]

    def flat(self):
        return Data([[record] for record in self.records()])

    def by(self, fields):
        return self if self.shared is None or set(fields) <= self.shared else self.flat()


@dataclass
class Case:
    draw: random.Random
    operators: list = field(default_factory=list)
    numbers: list = field(default_factory=lambda: ["i", "f", "w"])

    def keys(self, most=2):
        recent = self.numbers[3:][-1:] * 4
        return list(
            dict.fromkeys(self.draw.choices([*TYPES, *recent], k=self.draw.randint(1, most)))
        )

    def step(self, datasets, last):
        """Add an operator; return its outputs by name."""
        kind = self.draw.choice(["Distribute"] * 6 * last + ["Sort", "Group", "Group", "Split"])
        inputs = list(datasets.values())
        if len(inputs) > 1 and kind != "Distribute":
            inputs = [Data([[record] for data in inputs for record in data.records()])]
        outputs, params, keys = getattr(self, kind.lower())(inputs)
        shapes = [self.draw.choice(["orig", "unpack"] + ["pack"] * 2 * bool(keys)) for _ in outputs]
        outputs = [_shaped(data, shape, keys) for data, shape in zip(outputs, shapes, strict=True)]
        addons = "".join(self.addon(outputs, keys) for _ in range(self.draw.randint(0, 2)))
        id = f"job{len(self.operators)}"
        names = [f"{'$output_path' if last else id}/{i}" for i in range(len(outputs))]
        target, shape = ",".join(names), ",".join(shapes)
        if kind == "Distribute":
            target, shape = "$output_path", None
        self.operators.append(
            operator(id, kind, ",".join(datasets), target, shape, addons, **params)
        )
        return dict(zip(names, outputs, strict=True))

    def sort(self, inputs):
        keys = self.keys()
        ascending = [self.draw.random() < 0.5 for _ in keys]
        data = inputs[0].by(keys)
        entries = list(data.entries)
        for key, up in reversed(list(zip(keys, ascending, strict=True))):
            entries.sort(key=lambda entry: entry[0][key], reverse=not up)
        params = {"key": ",".join(keys), "ascending": ",".join(map(str, ascending))}
        return [Data(entries, data.shared)], params, keys

    def group(self, inputs):
        keys = self.keys()
        entries = sorted(inputs[0].flat().entries, key=lambda e: [_natural(e[0][k]) for k in keys])
        return [Data(entries)], {"key": ",".join(keys)}, keys

    def split(self, inputs):
        (key,) = self.keys(1)
        data = inputs[0].by([key])
        bounds = [record[key] for record in self.draw.choices(data.records(), k=2)]
        tests = [(self.draw.choice([*SIGNS]), bound) for bound in bounds]

        def meets(value, sign, bound):
            decimal = (
                isinstance(bound, bytes) and bound.isdigit() and str(int(bound)).encode() == bound
            )
            return (
                SIGNS[sign](*map(_natural, (value, bound)))
                if decimal
                else SIGNS[sign](value, bound)
            )

        places = [
            next((n for n, t in enumerate(tests) if meets(e[0][key], *t)), 2) for e in data.entries
        ]
        policy = "".join(f"{{{sign}, {_text(bound)}}}," for sign, bound in tests) + "{else}"
        outputs = [
            Data(entries, data.shared) for entries in reference.gathered(data.entries, places, 3)
        ]
        return outputs, {"key": key, "policy": policy}, [key]

    def distribute(self, inputs):
        policy = self.draw.choice(["cyclic", "block", "graphVertexCut", "hash", "balanced"])
        count, key = self.draw.choice([1, 2, 3, 7, 40]), self.draw.choice("iusdw")
        params = {"policy": policy, "numPartitions": count}
        if policy == "hash":
            inputs, params["key"] = [data.by([key]) for data in inputs], key
        entries = [entry for data in inputs for entry in data.entries]
        if policy == "hash":
            places = [reference.mix(entry[0][key]) % count for entry in entries]
        elif policy == "balanced":
            params["weight"] = "w"
            places = reference.balanced([sum(r["w"] for r in entry) for entry in entries], count)
        elif policy == "graphVertexCut":
            places = [place for data in inputs for place in reference.cyclic(data.entries, count)]
        else:
            places = getattr(reference, policy)(entries, count)
        return [Data(group) for group in reference.gathered(entries, places, count)], params, []

    def addon(self, outputs, job_keys):
        name, value = self.draw.choice([*TOTALS]), self.draw.choice(["i", "f", "w"])
        keys, attr = (
            self.draw.choice([job_keys, job_keys, self.keys(), []]),
            f"a{len(self.numbers)}",
        )
        groups = {}
        for data in outputs:
            for record in data.records():
                groups.setdefault(tuple(record[key] for key in keys), []).append(record)
            if data.shared is not None and set(keys) <= data.shared:
                data.shared = data.shared | {attr}
        for records in groups.values():
            total = TOTALS[name]([record[value] for record in records])
            for record in records:
                record[attr] = total
        self.numbers.append(attr)
        attributes = f' key="{",".join(keys)}"' * bool(keys) + f' value="{value}"' * (
            name != "count"
        )
        return f'<addon operator="{name}" attr="{attr}"{attributes}/>'


def make(seed):
    """Write a case's files into the current folder; return the partitions to expect."""
    draw = random.Random(seed)
    case, spread = Case(draw), draw.choice([1, 3, 30, 1000])
    odd = draw.choice([[], [], ["007", "x"]])
    records = [
        {
            "i": draw.randint(-spread, spread),
            "u": draw.randrange(spread) * 18_000_000_000_000_001,
            "f": draw.randint(-spread, spread) / 4,
            "s": "".join(draw.choices("abé9", k=draw.randint(1, 3))).encode(),
            "d": str(draw.choice([*odd, *[draw.randrange(spread)] * 200])).encode(),
            "w": draw.randint(0, 50),
            "n": n,
        }
        for n in range(draw.choice([1, 2, 9, 300, 1500]))
    ]
    write("in.txt", _lines(records, [*TYPES, "n"]))
    datasets = {"$input_path": Data([[record] for record in records])}
    for remaining in reversed(range(draw.randint(1, 4))):
        datasets = case.step(datasets, last=not remaining)
    written = [*TYPES, "n"]
    _layout("row", written)
    if draw.random() < 0.5:  # write the attributes too, those that are integers
        written = ["n", "s", *(a for a in case.numbers[3:] if isinstance(records[0][a], int))]
    _layout("result", written)
    path = workflow(*case.operators, format="row")
    if written != [*TYPES, "n"]:
        text = path.read_text()
        path.write_text(
            text.replace('"output_path" type="path"', '"output_path" type="path" format="result"')
        )
    return [_lines(data.records(), written) for data in datasets.values()]


def _layout(id, names):
    ends = ["\\t"] * (len(names) - 1) + ["\\n"]
    input_data(id, "text", [(n, TYPES.get(n, "long"), e) for n, e in zip(names, ends, strict=True)])


def _lines(records, names):
    return "".join("\t".join(_text(r[name]) for name in names) + "\n" for r in records).encode()


def _text(value):
    return value.decode() if isinstance(value, bytes) else str(value)


def _natural(value):
    return (len(value), value) if isinstance(value, bytes) else value


def _shaped(data, shape, keys):
    if shape == "pack" and data.shared is None:
        runs = groupby(data.records(), lambda record: [record[key] for key in keys])
        return Data([list(run) for _, run in runs], set(keys))
    return data.flat() if shape == "unpack" else data


if __name__ == "__main__":
    from mpi4py import MPI

    output, memory, *folders = sys.argv[1:]
    for case in map(Path, folders):
        run_on(MPI.COMM_WORLD, case / "flow.xml", case / "in.txt", case / output, memory=memory)
