import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import faults
import reference
import samples
from support import (
    ROOT,
    alive,
    manifest,
    operator,
    papar,
    parts,
    plugin,
    problems,
    run_here,
    wait_for,
    workflow,
    write,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("server")]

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

KILLED = """
import os, pathlib, signal, sys
from datetime import timedelta
import papar_flows
from airflow.sdk import DAG
from papar_blast.dags import RefreshOperator

def failed(context):
    print(context["dag"].dag_id, type(context["exception"]).__name__, file=open("failures", "a"))

def terminate(_):
    os.kill(os.getpid(), signal.SIGTERM)

def both(name, **settings):
    settings["on_failure_callback"] = failed
    options = {"ranks": 2, "plugins": "plugin"}
    job = papar_flows.as_dag(
        "flow.xml", input_path="in.fa", output_path=f"job_{name}", **options,
        dag={"dag_id": f"job_{name}", "default_args": settings},
    )
    with DAG(f"refresh_{name}", default_args=settings) as refresh:
        RefreshOperator(task_id="t", source="in.fa", store=refresh.dag_id, num_partitions=2, options=options)
    return job, refresh

job_killed, refresh_killed = both("killed")
job_retried, refresh_retried = both("retried", retries=1, retry_delay=timedelta(0))
job_early, refresh_early = both("early", pre_execute=terminate)

if __name__ == "__main__":
    for name in map(str.strip, sys.stdin):
        state = globals()[name].test().state
        pathlib.Path("state.new").write_text(state.value)
        os.rename("state.new", "state")
"""

HANGING = """
def measure(self, engine, data):
    import os, time
    open(f"pid-{os.getpid()}", "w").close()
    while os.path.exists("fault"):
        time.sleep(0.05)
    return {}
"""

TEMPLATED = """
import json, pathlib
import papar_flows
from airflow.sdk import DAG
from papar_blast.dags import RefreshOperator

given = json.loads(pathlib.Path("given.json").read_text())

def templates(way, kind):
    def template(name, value):
        filter = " | tojson" if way == "json" and isinstance(value, list) else ""
        return "{{ %s['%s']%s }}" % (kind, name, filter)
    return {name: template(name, value) for name, value in given[kind].items()}

def both(way, number):
    settings = {"user_defined_macros": given, "render_template_as_native_obj": way == "native"}
    job = papar_flows.as_dag(
        "flow.xml", output_path=pathlib.Path("{%% if true %%}%d{%% endif %%}" % number),
        literal="None", **templates(way, "arguments"), **templates(way, "options"),
        dag={"dag_id": f"job_{way}", **settings},
    )
    with DAG(f"refresh_{way}", **settings) as refresh:
        RefreshOperator(
            task_id="t", source="{{ arguments.input_path }}", store="{{ %d }}" % (number + 1),
            num_partitions="{{ 1 + 2 }}", options=templates(way, "refresh"),
        )
    return job, refresh

job_text, refresh_text = both("text", 10)
job_native, refresh_native = both("native", 20)
job_json, refresh_json = both("json", 30)
mixed = papar_flows.as_dag(
    "flow.xml", input_path="in.fa", output_path="mixed", numPartitions="{{ 2 }}", policy="mine",
    keys=["{{ 'seq_size' }}"], plugins=["policy", pathlib.Path("{{ 'measure' }}"), "{{ None }}"],
    dag={"dag_id": "mixed"},
)
with DAG("nowhere") as nowhere:
    RefreshOperator(task_id="t", source="in.fa", store="{{ None }}", num_partitions=1)

if __name__ == "__main__":
    dags = job_text, refresh_text, job_native, refresh_native, job_json, refresh_json, mixed
    assert [dag.dag_id for dag in dags if dag.test().state != "success"] == []
    assert nowhere.test().state == "failed"
    try:
        papar_flows.as_dag("blast_block", input_path="a", output_path="b", num_partition="{{ 1 }}")
    except papar_flows.ConfigError as error:
        pathlib.Path("misspelt").write_text(str(error))
"""

# Each argument's type, its default, and the value of its template.
ARGUMENTS = {
    "input_path": ("path", None, "in.fa"),
    "num_partitions": ("integer", None, 3),
    "policy": ("DistrPolicy", "block", "cyclic"),
    "keys": ("KeyIdList", None, ["seq_size", "seq_start"]),
    "key": ("KeyId", "seq_start", "seq_size"),
    "weight": ("ValueId", "seq_start", "seq_size"),
    "split": ("SplitPolicy", "a", "b"),
    "layout": ("InputData", "a", "fasta"),
    "word": ("String", "a", "[not a list]"),
    "empty": ("String", "a", ""),
    "words": ("StringList", "a", ["it's", "b c"]),
    "no_words": ("StringList", "a", []),
    "commas": ("StringList", "a", "b, c"),
    "numbers": ("IntegerList", "0", [1, -2]),
    "share": ("float", "1", 1e-05),
    "flag": ("boolean", "true", False),
    "flags": ("BooleanList", "true", [False, True]),
    "none_word": ("String", "usual", None),
    "none_number": ("integer", "7", None),
    "blank_number": ("integer", "7", ""),
    "none_flag": ("boolean", "true", None),
    "none_list": ("IntegerList", "1,2", None),
    "none_path": ("path", "usual", None),
}
UNSET = dict.fromkeys(("input_format", "output_format", "engine", "launcher", "work_dir"))
OPTIONS = {
    "ranks": 2,
    "memory": 300_000_000,
    "time_limit": "10m",
    "device": "cpu",
    "alert_imbalance": 1.5,
    "plugins": ["measure", "policy"],
    "compress": "gzip",
    **dict.fromkeys(("direct", "keep_work", "resume", "force"), False),
    **UNSET,
}
REFRESH = {
    "ranks": 2,
    "plugins": ["measure", "policy"],
    "max_imbalance": 1.25,
    "max_loss": 0.25,
    "keep": 2,
    "parse_seqids": False,
    **dict.fromkeys(("force", "rebuild", "dry_run"), False),
    **dict.fromkeys(("shard_size", "mirror", "taxid_map", "output_format", "dbtype", "memory")),
}


@pytest.fixture(scope="module")
def airflow(need, tmp_path_factory):
    """``with airflow(text)`` runs a DAG file as a program, on a real Airflow and its database."""
    command = Path(need(str(ROOT / ".venv/airflow/bin/airflow")))
    environment = {
        **os.environ,
        "AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow")),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "False",
        "SCARF_ANALYTICS": "false",
    }
    subprocess.run([command, "db", "migrate"], env=environment, check=True, timeout=400)

    @contextmanager
    def running(text):
        script = write("dags/mine.py", text).resolve()
        with subprocess.Popen(
            [command.with_name("python"), script],
            env={**environment, "AIRFLOW__CORE__DAGS_FOLDER": str(script.parent)},
            stdin=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
                process.stdin.close()
                assert process.wait(400) == 0
            finally:
                process.kill()

    return running


def test_a_dag_makes_the_same_bytes_as_a_flow(server, airflow):
    write("later.txt", b"".join(b"%s %s\n" % edge for edge in samples.edges(1, 2000)))
    write("in.fa", samples.fasta(1, 50))
    with airflow(DAGS) as process:
        process.wait(400)
    words = "run", "hybrid_cut", "in.txt", "out", "--num-partitions", 3, "--threshold", 9
    papar(*words, env=server.env)
    assert parts("hybrid_cut") == parts()
    assert manifest("store/current")["added"] == 50


def test_sigterm_ends_a_tasks_ranks_and_publishes_nothing_until_a_retry(airflow):
    def begin(name):
        for path in Path().glob("pid-*"):
            path.unlink()
        write("fault", "hang")
        print(name, file=process.stdin, flush=True)

    def state():
        wait_for(Path("state").exists)
        return Path("state").replace("state.old").read_text()

    def terminate():
        ranks = faults.hanging_ranks()
        launcher = ranks[0].parent()
        process.send_signal(signal.SIGTERM)
        wait_for(lambda: not alive([*ranks, launcher]))
        os.remove("fault")

    os.utime(write("in.fa", faults.FASTA), (1e9, 1e9))
    workflow(operator("distr", "Distribute", policy="block"))
    plugin("measure", "Measure", HANGING)
    with airflow(KILLED) as process:
        for kind, output in (("job", "{}"), ("refresh", "{}/current")):
            begin(f"{kind}_killed")
            terminate()
            assert state() == "failed"
            assert not os.path.lexists(output.format(f"{kind}_killed"))

            begin(f"{kind}_early")
            assert state() == "failed"
            assert not [*Path().glob("pid-*"), *Path().glob(f"*{kind}_early*")]

            begin(f"{kind}_retried")
            terminate()
            assert state() == "success"
            assert not problems(f"{kind}_retried")
    assert [line.replace(" _", " ") for line in Path("failures").read_text().splitlines()] == [
        f"{kind}_{name} TaskKilled" for kind in ("job", "refresh") for name in ("killed", "early")
    ]
    assert not [*Path().glob(".job_killed*"), *Path("refresh_killed").rglob("part-*")]
    assert parts("job_retried") == reference.blast("blast_block", faults.FASTA, 2)
    assert manifest("refresh_retried/current")["generation"] == 1


def test_a_template_means_what_its_value_means_in_python(airflow):
    os.utime(write("in.fa", faults.FASTA), (1e9, 1e9))
    declared = "".join(
        f'<param name="{name}" type="{kind}"' + (f' value="{default}"/>' if default else "/>")
        for name, (kind, default, _) in ARGUMENTS.items()
    )
    write(
        "flow.xml",
        f'<workflow id="types"><arguments>{declared}<param name="output_path" type="path"/>'
        '<param name="literal" value="a"/></arguments><operators>'
        + operator("sort", "Sort", target="sorted", key="$keys")
        + operator("distr", "Distribute", "sorted", policy="$policy")
        + "</operators></workflow>",
    )
    plugin("measure", "Measure", "def measure(s, e, d): return {'loaded': 1}", folder="measure")
    plugin("policy", "Policy", "def assign(self, e): return e.index * 0", folder="policy")
    arguments = {name: value for name, (_, _, value) in ARGUMENTS.items()}
    write(
        "given.json", json.dumps({"arguments": arguments, "options": OPTIONS, "refresh": REFRESH})
    )
    with airflow(TEMPLATED) as process:
        process.wait(400)

    plain = {**arguments, "blank_number": None, "literal": "None", "compress": "gzip"}
    expected = run_here("flow.xml", "in.fa", **plain, output_path="out")
    for number in (10, 20, 30):
        output, made = str(number), manifest(str(number))
        assert {**made["arguments"], "output_path": 0} == {
            **expected["arguments"],
            "output_path": 0,
        }
        assert parts(output) == parts()
        assert [job["ranks"] for job in made["stages"]] == [2, 2] and made["loaded"] == 1
        assert not [*Path().glob(f".{output}*")]
        stored = manifest(f"{number + 1}/current")
        assert (len(stored["partitions"]), stored["format"]) == (3, "blastdb")
        assert (stored["arguments"]["max_imbalance"], stored["stages"][0]["ranks"]) == (1.25, 2)
        assert any("measure" in str(name) for name in stored["plugins"])
    mixed = manifest("mixed")
    assert ([p["records"] for p in mixed["partitions"]], mixed["loaded"]) == ([200, 0], 1)
    assert not Path("None").exists()
    assert 'there is no argument "num_partition"' in Path("misspelt").read_text()
