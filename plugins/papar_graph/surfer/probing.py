"""Measures the machine graph."""

import tempfile
import time
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

import papar_flows
from papar_flows.api import Dataset, Engine, Operator

_MESSAGE_BYTES = 1 << 20
_SECONDS = 0.3


class Probe(Operator):
    """One pair of hosts at a time, so that no measurement disturbs another."""

    def run(self, engine: Engine, *inputs: Dataset) -> Dataset:
        hosts = engine.allgather(engine.host)
        representatives = sorted({hosts.index(host) for host in hosts})
        pairs, links = list(combinations(representatives, 2)), []
        for done, pair in enumerate(pairs):
            engine.advance("probing", done, len(pairs))
            speed = 0.0
            if engine.rank in pair:
                speed = _bandwidth(engine, sum(pair) - engine.rank)
            links.append([*(hosts[rank] for rank in pair), engine.allgather(speed)[pair[0]]])
        engine.record(hosts=[hosts[rank] for rank in representatives], links=links)
        return inputs[0]


def probe(work_dir: str, options: dict[str, Any]) -> str:
    """The machine graph of the launcher's hosts, as text."""
    with tempfile.TemporaryDirectory(prefix=".papar-probe-", dir=work_dir) as folder:
        (dummy_input := Path(folder, "nothing")).write_text("0 0\n")
        workflow = Path(__file__).with_name("probe.xml")
        paths: dict[str, Any] = {"input_path": dummy_input, "output_path": Path(folder, "out")}
        job = papar_flows.run(workflow, direct=True, **paths | options)["stages"][0]
    lines = [f"{one}\t{other}\t{speed / 1e6:.6g}" for one, other, speed in job["links"]]
    return "\n".join(["# host\thost\tMB/s", *(lines or job["hosts"]), ""])


def _bandwidth(engine: Engine, other: int) -> float:
    """Bytes a second, by ping-pong of one message. Its first byte says whether to go on."""
    message, leads = np.ones(_MESSAGE_BYTES, np.uint8), engine.rank < other
    trips: list[float] = []
    while message[0]:
        started = time.perf_counter()
        if leads:
            message[0] = len(trips) < 2 or sum(trips[1:]) < _SECONDS
            engine.isendrecv({other: message}, {}).wait()
        engine.isendrecv({}, {other: message}).wait()
        if not leads:
            engine.isendrecv({other: message}, {}).wait()
        trips.append(time.perf_counter() - started)
    return 2 * _MESSAGE_BYTES / float(np.median(trips[1:]))  # the first trip makes the connection
