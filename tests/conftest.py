import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

STARTED_IN = Path.cwd()
DEAF = socket.socket()
"""A port of our own that refuses every connection."""
DEAF.bind(("127.0.0.1", 0))

os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    BLAST_USAGE_REPORT="false",
    CONN_DISPD_DISABLE="1",
    UCX_TLS="self,sm",
    UCX_MEM_EVENTS="no",
    MPIR_CVAR_CH4_PROGRESS_THROTTLE="1",
    MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT="256",
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_btl="^tcp",
    no_proxy="127.0.0.1,localhost",
    # No S3 client may look for a server or for keys elsewhere; the fixture s3 names its own.
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{DEAF.getsockname()[1]}",
    AWS_ACCESS_KEY_ID="none",
    AWS_SECRET_ACCESS_KEY="none",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)
for name in ("AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_NO_SIGN_REQUEST"):
    os.environ.pop(name, None)
# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
for name in [*os.environ]:
    if name.startswith(("PAPAR_", "PREFECT_API_")) and name != "PAPAR_TEST_DATA":
        del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def prefect_home(tmp_path_factory):
    """No test touches the user's own Prefect database or profile."""
    home = tmp_path_factory.mktemp("prefect")
    os.environ["PREFECT_HOME"] = str(home)
    return home


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unavailable(reason):
    """Skips the test; in CI, where nothing may be missing, fails it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of public data."""
    folder = os.environ.get("PAPAR_TEST_DATA")
    if not folder:
        unavailable("PAPAR_TEST_DATA is not set")
    if not (STARTED_IN / folder).is_dir():
        unavailable(f"PAPAR_TEST_DATA names no folder: {folder}")
    return STARTED_IN / folder


@pytest.fixture(scope="session")
def need():
    """Skips a test for want of a program or a privilege; in CI, fails it."""

    def need(program, probe=None):
        executable = shutil.which(
            program, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        )
        if not executable or (probe and subprocess.run(probe, capture_output=True).returncode):
            unavailable(f"{program} cannot be used here")
        return executable

    return need


@pytest.fixture(scope="session")
def package():
    """Imports a package that a light install lacks, or is as ``need``."""
    return lambda name: (
        import_module(name) if find_spec(name) else unavailable(f"there is no {name}")
    )


@pytest.fixture(scope="session")
def blast(need):
    """For tests that run BLAST+."""
    need("blastp")


@pytest.fixture(scope="session")
def ui(tmp_path_factory):
    """`papar ui`, and the environment in which runs find it. Its tests are in the xdist group "server"."""
    from support import Api, start

    home = tmp_path_factory.mktemp("ui")
    environment = {"PREFECT_HOME": str(home)}
    settings = {**environment, "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "1"}
    with start("ui", "--port", 0, env=settings) as process:
        try:
            url = process.stdout.readline().split()[-1]
            yield Api(f"{url}/api", (home / "papar/password").read_text().strip()), environment
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(30)
    assert process.returncode == 0


@pytest.fixture(scope="session")
def server(ui):
    """The same real Prefect server, for runs that are given its URL by ``server.env``."""
    return ui[0]


@pytest.fixture(scope="session")
def minio(need, tmp_path_factory):
    """A real S3 server on loopback."""
    from s3_server import serving

    with serving(need("minio"), tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def s3(minio, monkeypatch):
    """A new bucket there, which this process and those that it starts are set up for."""
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    return minio.bucket()


@pytest.fixture(scope="session")
def cuda():
    """The environment in which ``--device cuda`` works: a GPU's if there is one, else the simulator's."""
    from papar_flows.api import open_device

    return {"NUMBA_ENABLE_CUDASIM": "1"} if open_device("auto").name == "cpu" else {}


@pytest.fixture
def ptx(monkeypatch):
    """Whatever runs on the CPU in this process is also compiled for a GPU, with the same types."""
    from numba import cuda, typeof, types

    from papar_flows.kernels import devices, gpu

    # numba asks the GPU which one to compile device functions for.
    ampere = SimpleNamespace(compute_capability=(8, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: ampere)
    each, compiled = devices.Cpu.each, {}

    def both(self, body, first, stop, *args):
        if body not in compiled and stop > first:
            signature = (types.int64, types.int64, *map(typeof, args))
            function = gpu.grid_kernel(body, len(args)).py_func
            compiled[body] = cuda.compile_ptx(function, signature, cc=(8, 0))[0]
        each(self, body, first, stop, *args)

    monkeypatch.setattr(devices.Cpu, "each", both)
    return compiled


@pytest.fixture
def network(need):
    """``network(pods, ...)`` makes hosts in network namespaces, which are gone after the test."""
    from namespaces import Network

    need(str(Path(sys.executable).with_name("mpiexec.hydra")))
    need("ip", ["unshare", "-n", "true"])
    with ExitStack() as stack:
        yield lambda *args, **more: stack.enter_context(Network(Path.cwd(), *args, **more))
