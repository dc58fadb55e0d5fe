"""Ways to run the product, for tests."""

import json
import os
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import dedent, indent

import httpx
import psutil

from papar_flows.orchestration.request import RunRequest
from papar_flows.outputs import verifying
from papar_flows.outputs.store import output_of
from papar_flows.runner.backends import in_process, launcher
from papar_flows.runner.run import Run
from papar_flows.storage.schemes import locate

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
PAPAR = str(BIN / "papar")
IS_MPICH = (BIN / "mpiexec.hydra").exists()
# Open MPI's launcher listens on every interface: test it in a network namespace.
MPIEXEC = (
    "mpiexec -iface lo" if IS_MPICH else "mpiexec --oversubscribe --bind-to none --mca btl self,sm"
)


def papar(*words, status=0, env=None, **more):
    """Run the real command, and check its exit status."""
    done = subprocess.run(
        [PAPAR, *map(str, words)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=300,
        **more,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def start(*words, env=None):
    """Start the real command. If it outlasts the block, it is killed rather than waited for."""
    with subprocess.Popen(
        [PAPAR, *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **(env or {})},
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def mpi(ranks, *words, status=0, env=None):
    """Run a Python program on real ranks."""
    command = [*launcher.command(MPIEXEC, ranks), sys.executable]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "OPENBLAS_NUM_THREADS": "1"}
    environment.update(env or {})
    done = subprocess.run(
        [*command, *map(str, words)], capture_output=True, text=True, env=environment, timeout=600
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run_here(workflow, source, output="out", /, **keywords):
    """Run a workflow on one rank in this process, which is a hundred times quicker than a launch."""
    from mpi4py import MPI

    return run_on(MPI.COMM_SELF, workflow, source, output, **keywords)


def run_on(comm, workflow, source, output, /, **keywords):
    """Run a workflow on ranks that exist already. Rank 0 returns the manifest."""

    def run(backend):
        request = RunRequest.of(workflow, keywords)
        paths = dict(zip(request.workflow.argument_names, (source, output), strict=False))
        plan = replace(request, arguments={**paths, **request.arguments}).plan()
        with Run(plan, request.options, backend) as opened:
            opened.launch(plan.jobs)
            return opened.publish().content

    return in_process.lead(comm, run)


def run_all(ranks, runs, env=None):
    """Run each ``(workflow, source, output, arguments)`` in one launch of real ranks."""
    write("runs.json", json.dumps(runs, default=str))
    mpi(ranks, "-m", "support", "runs.json", env=env)


def rows(output="out"):
    """The values in each line of a result."""
    return [line.split(b"\t") for line in b"".join(parts(output)).split(b"\n")[:-1]]


def parts(output="out"):
    """The content of each partition's file."""
    return [path.read_bytes() for path in sorted(Path(output).glob("part-*"))]


def manifest(output="out"):
    return json.loads(Path(output, "manifest.json").read_text())


def problems(output="out"):
    """What ``papar verify`` would find in an output or a store."""
    return list(verifying.problems(output_of(locate(output))))


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workflow(*operators, format=None, name="flow.xml"):
    """Write a workflow with the usual arguments."""
    declared = f' format="{format}"' if format else ""
    return write(
        name,
        f'<workflow id="test">\n<arguments><param name="input_path" type="path"{declared}/>'
        '<param name="output_path" type="path"/><param name="num_partitions" type="integer" value="2"/>'
        "</arguments>\n<operators>\n" + "\n".join(operators) + "\n</operators></workflow>",
    )


def operator(id, name, source="$input_path", target="$output_path", shape=None, more="", **params):
    """An <operator> on one line."""
    if name == "Distribute":
        params.setdefault("numPartitions", "$num_partitions")
    shaped = f' format="{shape}"' if shape else ""
    return (
        f'<operator id="{id}" operator="{name}"><param name="inputPath" value="{source}"/>'
        f'<param name="outputPath" value="{target}"{shaped}/>'
        + "".join(f'<param name="{key}" value="{value}"/>' for key, value in params.items())
        + f"{more}</operator>"
    )


def input_data(id, reader, values, settings=""):
    """Write an InputData file; ``values`` are (name, type) or (name, type, delimiter)."""
    body = "".join(
        f'<value name="{name}" type="{kind}"/>' + "".join(f'<delimiter value="{d}"/>' for d in ends)
        for name, kind, *ends in values
    )
    text = f'<input id="{id}"><input_format>{reader}</input_format>{settings}<element>{body}</element></input>'
    return write(f"{id}.xml", text)


def plugin(kind, base, body, arguments="", folder="plugin"):
    """Write a plugin whose component is "mine"; return its folder. Each has a module of its own."""
    module = f"mine_{zlib.crc32((str(Path.cwd()) + folder + body).encode()):x}"
    imports = "import numpy as np\nfrom papar_flows.api import *\n"
    write(f"{folder}/{module}.py", f"{imports}class Mine({base}):\n{indent(dedent(body), ' ')}\n")
    source = f'<import classpath="." package="{module}" class="Mine"/>'
    write(
        f"{folder}/mine.xml",
        f'<prog id="mine" type="{kind}">{source}<arguments>{arguments}</arguments></prog>',
    )
    return folder


def wait_for(condition, seconds=90):
    """The first true result of ``condition``."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def alive(processes):
    """Those of some psutil processes that still run."""
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


@dataclass
class Api:
    """A Prefect server, through plain HTTP."""

    url: str
    secret: str

    @property
    def env(self):
        return {"PREFECT_API_URL": self.url, "PREFECT_API_AUTH_STRING": self.secret}

    def post(self, path, body=None):
        return self.request("POST", path, json=body or {}).json()

    def request(self, method, path, **more):
        auth = tuple(self.secret.split(":"))
        for _ in range(30):  # the server answers 503 while its SQLite file is locked
            response = httpx.request(method, f"{self.url}/{path}", auth=auth, timeout=60, **more)
            if response.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                break
            time.sleep(1)
        return response.raise_for_status()

    def flow_run(self, name):
        return self.post("flow_runs/filter", {"flow_runs": {"name": {"any_": [name]}}})[0]

    def tasks(self, run):
        task_runs = self.post("task_runs/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})
        return {
            task["name"]: task
            for task in task_runs
            if task["state_type"] in ("COMPLETED", "FAILED")
        }

    def logs(self, run):
        return self.post("logs/filter", {"logs": {"flow_run_id": {"any_": [run["id"]]}}})


if __name__ == "__main__":
    from mpi4py import MPI

    for *described, arguments in json.loads(Path(sys.argv[1]).read_text()):
        run_on(MPI.COMM_WORLD, *described, **arguments)
