"""``make with-hadoop``: runs a command while HDFS and YARN are up, and ends with its status.

    python tests/hadoop/cluster.py JARS COMMAND...

MapReduce listens on every interface, whatever it is told. So the cluster and the command get a
network namespace that has loopback alone, and a namespace of processes, none of which outlives it.
"""

import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from installation import install

_INSIDE = "--inside"
_DAEMONS = (
    "hdfs namenode",
    "hdfs datanode",
    "yarn resourcemanager",
    "yarn nodemanager",
    "mapred historyserver",
)
_READY = {
    "9870/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState": (
        lambda answer: answer["beans"][0]["NumLiveDataNodes"]
    ),
    "8088/ws/v1/cluster/metrics": lambda answer: answer["clusterMetrics"]["activeNodes"],
    "19888/ws/v1/history/info": bool,
}
_PATIENCE_SECONDS = 180
_SET_FLAGS, _UP_LOOPBACK_RUNNING = 0x8914, 0x49


def isolate(jars, command):
    unshare = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    unshare += ["--map-root-user"] * (os.geteuid() != 0)
    if subprocess.run([*unshare, "true"]).returncode:
        sys.exit("with-hadoop: this needs root, or a kernel that gives users namespaces")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with tempfile.TemporaryDirectory(prefix="hadoop-", ignore_cleanup_errors=True) as home:
        inner = [sys.executable, __file__, _INSIDE, home, os.path.abspath(jars), *command]
        return subprocess.run([*unshare, *inner]).returncode


def serve(home, jars, command):
    socket.sethostname("localhost")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP_LOOPBACK_RUNNING))
    os.environ.update(install(home, jars), WITH_HADOOP="1", no_proxy="localhost,127.0.0.1")
    (home / "logs").mkdir()
    if _start(home, "hdfs namenode -format").wait():
        sys.exit(f"with-hadoop: HDFS cannot be formatted\n{_last_lines(home, 'hdfs namenode')}")
    _wait_until_ready(home, {daemon: _start(home, daemon) for daemon in _DAEMONS})
    # As the namespace's first process, this one must collect the orphans too.
    child = subprocess.Popen(command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while (ended := os.wait())[0] != child.pid:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def _start(home, command):
    with (home / "logs" / command.split()[1]).open("w") as log:
        return subprocess.Popen(
            command.split(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _wait_until_ready(home, daemons):
    deadline, waiting = time.monotonic() + _PATIENCE_SECONDS, dict(_READY)
    while waiting:
        for name, daemon in daemons.items():
            if daemon.poll() is not None:
                sys.exit(f"with-hadoop: {name} has ended\n{_last_lines(home, name)}")
        if time.monotonic() > deadline:
            sys.exit(f"with-hadoop: localhost:{next(iter(waiting))} is still not ready")
        time.sleep(0.5)
        waiting = {page: test for page, test in waiting.items() if not _says(page, test)}


def _says(page, test):
    with (
        suppress(OSError, ValueError, LookupError),
        build_opener(ProxyHandler({})).open(f"http://localhost:{page}", timeout=10) as answer,
    ):
        return test(json.load(answer))
    return False


def _last_lines(home, command):
    return "\n".join((home / "logs" / command.split()[1]).read_text().splitlines()[-40:])


if __name__ == "__main__":
    if sys.argv[1] == _INSIDE:
        sys.exit(serve(Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:]))
    if not shutil.which("java"):
        sys.exit("with-hadoop: there is no java; install a JDK, 11 or 17")
    with suppress(KeyboardInterrupt):
        sys.exit(isolate(sys.argv[1], sys.argv[2:]))
    sys.exit(128 + signal.SIGINT)
