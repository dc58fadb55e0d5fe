import os
import subprocess
from pathlib import Path

import pytest

import samples
from support import ROOT, manifest, papar, parts, write

DAGS = """
import os, sys
import papar_flows
from airflow.sdk import DAG
from papar_blast.dags import RefreshOperator

here = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
cut = papar_flows.as_dag(
    "hybrid_cut", input_path=here + "/in.txt", output_path=here + "/{{ dag.dag_id }}",
    num_partitions=3, threshold=9, ranks=2
)
with DAG("weekly") as weekly:
    RefreshOperator(task_id="refresh", source=here + "/in.fa", store=here + "/store", num_partitions=2)

if __name__ == "__main__":
    edges = {task.task_id: sorted(task.upstream_task_ids) for task in cut.tasks}
    assert edges == {"group": [], "split": ["group"], "distr": ["split"]}, edges
    with_plugin = papar_flows.as_dag("edge_cut", input_path="a", output_path="b", num_partitions=1, plugins="dags")
    assert with_plugin.tasks[0].arguments["plugins"] == [here + "/dags"]
    os.rename("later.txt", "in.txt")  # the DAG was made without it
    assert [dag.test().state for dag in (cut, weekly)] == ["success", "success"]
    assert "prefect" not in sys.modules
"""


@pytest.mark.slow
@pytest.mark.xdist_group("server")
def test_a_dag_makes_the_same_bytes_as_a_flow(server, need):
    airflow = Path(need(str(ROOT / ".venv/airflow/bin/airflow")))
    write("later.txt", b"".join(b"%s %s\n" % edge for edge in samples.edges(1, 2000)))
    write("in.fa", samples.fasta(1, 50))
    environment = {
        **os.environ,
        "AIRFLOW_HOME": str(Path.cwd()),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "False",
        "SCARF_ANALYTICS": "false",
    }
    for command in (
        [airflow, "db", "migrate"],
        [airflow.with_name("python"), write("dags/mine.py", DAGS)],
    ):
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    papar(
        "run",
        "hybrid_cut",
        "in.txt",
        "out",
        "--num-partitions",
        3,
        "--threshold",
        9,
        env=server.env,
    )
    assert parts("hybrid_cut") == parts()
    assert manifest("store/current")["added"] == 50
