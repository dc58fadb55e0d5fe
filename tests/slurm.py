"""A real Slurm on this machine, with the nodes n1 and n2.

All of it lives in a network namespace of its own, since srun listens on every interface. Each node has
its own host name and shared memory, and its own disk at ``local``. Commands are given on n1.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from support import BIN, wait_for

NODES = ("n1", "n2")

_CONFIGURATION = """
ClusterName=test
SlurmctldHost=n1(127.0.0.1)
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ScronParameters=enable
MailProg=/bin/true
NodeName=n1 NodeAddr=127.0.0.1 Port=6821 CPUs=8 RealMemory=65536
NodeName=n2 NodeAddr=127.0.0.1 Port=6822 CPUs=8 RealMemory=65536
PartitionName=all Nodes=ALL Default=YES
"""
# getaddrinfo finds no IPv4 address at all on a host that has only loopback.
_NETWORK = (
    "ip link set lo up && ip link add link0 type veth peer link1 && "
    "ip address add 10.78.0.1/24 dev link0 && ip link set link0 up && ip link set link1 up"
)


class Cluster:
    def __init__(self, folder):
        self.folder, self.local = folder, folder / "local"
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "SBATCH"))},
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{BIN}:{os.environ['PATH']}",
            # Without these the nodes would find each other's shared memory.
            "UCX_TLS": "tcp,self",
            "UCX_NET_DEVICES": "link0",
        }
        self._holders = {}

    @contextmanager
    def start(self, *words, env=None):
        """Start a command. If it outlasts the block, it is killed."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = {**self.environment, **(env or {})}
        with subprocess.Popen(self._on("n1", *words), env=environment, text=True, **pipes) as child:
            try:
                yield child
            finally:
                child.kill()

    def run(self, *words, status=0, env=None):
        """Run a command, and check its exit status."""
        with self.start(*words, env=env) as child:
            stdout, stderr = child.communicate(timeout=120)
        assert child.returncode == status and "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def wait_for_end(self, job):
        wait_for(lambda: job not in self.run("squeue", "--format=%i").stdout.split())

    def boot(self, stack):
        folder = self.folder
        for name in ("local", "state"):
            (folder / name).mkdir()
        (folder / "slurm.conf").write_text(_CONFIGURATION.format(folder=folder))
        # The nodes see no cgroups, and only this plugin does without them.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "hosts").write_text("127.0.0.1 localhost n1 n2\n")
        self._add_node(stack, "n1", ["unshare", "--net"], _NETWORK)
        self._add_node(stack, "n2", ["nsenter", f"--target={self._holders['n1']}", "--net"], "true")
        network = os.readlink(f"/proc/{self._holders['n1']}/ns/net")
        assert network != os.readlink("/proc/self/ns/net")
        stack.callback(_kill_all_within, network)

        self.run("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        socket = folder / "munge.socket"
        self._serve(stack, "n1", "munged", "--foreground", "--force", f"--socket={socket}", *files)
        wait_for(socket.exists, 30)
        self._serve(stack, "n1", "slurmctld", "-D")
        for node in NODES:
            self._serve(stack, node, "slurmd", "-D", "-N", node)
        states = self._on("n1", "sinfo", "--noheader", "--Node", "--format=%t")
        settings = {"env": self.environment, "capture_output": True}
        wait_for(lambda: subprocess.run(states, **settings).stdout.split() == [b"idle"] * 2, 30)

    def _add_node(self, stack, node, network, setup):
        """A process that holds the node's namespaces until its input closes."""
        local, hosts = shlex.quote(str(self.local)), shlex.quote(str(self.folder / "hosts"))
        script = (
            f"{setup} && hostname {node} && mount -t tmpfs none {local} && "
            "mount -t tmpfs none /dev/shm && mount -t sysfs none /sys && "
            f"mount --bind {hosts} /etc/hosts && echo ready && exec cat"
        )
        words = [*network, "unshare", "--uts", "--mount", "sh", "-c", script]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = stack.enter_context(subprocess.Popen(words, **pipes))
        assert holder.stdout.readline() == b"ready\n"
        self._holders[node] = holder.pid

    def _serve(self, stack, node, *words):
        log = stack.enter_context((self.folder / f"{words[0]}-{node}.log").open("wb"))
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        daemon = subprocess.Popen(self._on(node, *words), env=self.environment, **streams)
        stack.enter_context(daemon)
        stack.callback(daemon.kill)

    def _on(self, node, *words):
        enter = ["nsenter", f"--target={self._holders[node]}", "--net", "--uts", "--mount"]
        return [*enter, "env", f"--chdir={Path.cwd()}", *map(str, words)]


def _kill_all_within(network):
    """slurmstepd leaves its parent, so only the namespace says what the cluster has started."""
    for process in psutil.process_iter():
        with suppress(OSError, psutil.NoSuchProcess):
            if os.readlink(f"/proc/{process.pid}/ns/net") == network:
                process.kill()


@pytest.fixture(scope="module")
def cluster(need):
    """Its tests are in the xdist group "slurm"."""
    for program in ("slurmctld", "slurmd", "srun", "munged", "nsenter", BIN / "mpiexec.hydra"):
        need(str(program))
    need("ip", ["unshare", "--net", "--uts", "--mount", "true"])
    with ExitStack() as stack:
        # Not among pytest's folders, whose paths can be too long for a socket.
        folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        stack.callback(shutil.rmtree, folder)
        slurm = Cluster(folder)
        try:
            slurm.boot(stack)
        except AssertionError as error:
            error.add_note("".join(log.read_text() for log in folder.glob("*.log")))
            raise
        yield slurm
