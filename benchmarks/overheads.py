"""What starting costs: the command, and Prefect."""

import shlex
import shutil

import inputs
from papar_flows.orchestration.prefect.server import Server
from sequences import partition
from timing import PAPAR, PYTHON

_EMPTY_FLOW = "from prefect import flow; flow(lambda: None, name='empty')()"


def run(bench):
    big, tiny = inputs.proteins(bench.folder), inputs.proteins(bench.folder, 100)
    small = partition(inputs.proteins(bench.folder, 20_000), "--direct")
    home = bench.folder / "prefect"
    private = f"env -u PREFECT_API_URL PREFECT_HOME={shlex.quote(str(home))} "
    private += "PAPAR_SERVER=temporary "
    direct, embedded, empty = (
        "`blast_partition --direct`",
        "The same, embedded Prefect server",
        "An empty flow, embedded server",
    )
    quick = bench.compare(
        {
            "`papar --help`": f"{PAPAR} --help >/dev/null",
            "100 sequences": partition(tiny, "--direct"),
            "20,000 sequences": small,
            "The same, first on a machine": f"PAPAR_CACHE_DIR=cache {small}",
            "20,000 sequences, 2 ranks": f"{small} --ranks 2",
            "The same on 2 ranks, first on a machine": f"PAPAR_CACHE_DIR=cache {small} --ranks 2",
        },
        before=lambda: shutil.rmtree(bench.folder / "cache", ignore_errors=True),
    )
    seconds = bench.compare(
        {
            direct: partition(big, "--direct"),
            embedded: private + partition(big),
            empty: f"{private} PREFECT_SERVER_EPHEMERAL_ENABLED=true "
            f"{PYTHON} -c {shlex.quote(_EMPTY_FLOW)} 2>/dev/null",
        }
    )
    with Server(home, {"PREFECT_HOME": str(home)}) as server:
        server.wait_until_ready()
        address = (
            f"PREFECT_API_URL={server.address.url} PREFECT_API_AUTH_STRING={server.address.secret} "
        )
        (served,) = bench.compare(
            {"The same, running Prefect server": private + address + partition(big)}
        ).values()
    bench.at_most("`papar --help`", quick["`papar --help`"], 0.3, " s")
    bench.at_most("`--direct` on a tiny file", quick["100 sequences"], 1.5, " s")
    compiling = quick["The same, first on a machine"] - quick["20,000 sequences"]
    bench.at_most("The first run on a machine, over the second", compiling, 2, " s")
    compiling = (
        quick["The same on 2 ranks, first on a machine"] - quick["20,000 sequences, 2 ranks"]
    )
    bench.at_most("The same on 2 ranks", compiling, 2, " s")
    bench.at_most("Prefect on a running server, over `--direct`", served - seconds[direct], 4, " s")
    over = seconds[embedded] - seconds[direct]
    bench.at_most(
        "Prefect's embedded server, over `--direct` (empty flow + 1 s)",
        over,
        seconds[empty] + 1,
        " s",
    )
