"""Hosts in network namespaces: two pods, each around a bridge, with one link between the bridges."""

import json
import os
import shlex
import subprocess

_NAMED = """unshare --uts sh -c 'hostname "$0" && exec "$@"'"""


class Network:
    """``pods`` has each pod's number of hosts. The rates, such as ``100mbit``, limit the links."""

    def __init__(self, folder, pods, within=None, across=None):
        self._prefix, self._folder, self._rates = f"papar{os.getpid()}-", folder, (within, across)
        self._pods = [pod for pod, count in enumerate(pods) for _ in range(count)]
        self.hosts = [f"host{i + 1}" for i in range(len(self._pods))]

    def __enter__(self):
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in ("switch", *self.hosts):
            subprocess.run(["ip", "netns", "delete", self._prefix + name], capture_output=True)

    def command(self, *words):
        """The words that run a command of ours on the first host, with a rank on each."""
        enter, hosts = (shlex.quote(str(self._folder / name)) for name in ("enter", "hosts"))
        launcher = f"mpiexec -launcher ssh -launcher-exec {enter} -iface link0 -f {hosts}"
        # Without these the ranks would find each other's shared memory.
        settings = ["UCX_TLS=tcp,self", "UCX_NET_DEVICES=link0", f"PAPAR_LAUNCHER={launcher}"]
        inside = ["ip", "netns", "exec", self._prefix + self.hosts[0]]
        return [*inside, "env", *settings, *shlex.split(_NAMED), "host1", *map(str, words)]

    def run(self, *words):
        subprocess.run(self.command(*words), cwd=self._folder, check=True, timeout=600)

    def bytes_across(self):
        """The kernel's count for the link between the pods, in both directions."""
        (link,) = json.loads(self._on("switch", "ip -json -statistics link show trunk0"))
        return link["stats64"]["rx"]["bytes"] + link["stats64"]["tx"]["bytes"]

    def _on(self, name, command):
        words = ["ip", "netns", "exec", self._prefix + name, *command.split()]
        return subprocess.check_output(words, text=True)

    def _limit(self, name, device, rate):
        if rate:
            self._on(
                name, f"tc qdisc add dev {device} root tbf rate {rate} burst 128kb latency 400ms"
            )

    def _build(self):
        for name in ("switch", *self.hosts):
            subprocess.run(["ip", "netns", "add", self._prefix + name], check=True)
        self._on("switch", "ip link add trunk0 type veth peer trunk1")
        for pod in (0, 1):
            self._on("switch", f"ip link add pod{pod} up type bridge")
            self._on("switch", f"ip link set trunk{pod} master pod{pod} up")
            self._limit("switch", f"trunk{pod}", self._rates[1])
        for i, (host, pod) in enumerate(zip(self.hosts, self._pods, strict=True), 1):
            self._on("switch", f"ip link add to{i} type veth peer link0 netns {self._prefix}{host}")
            self._on("switch", f"ip link set to{i} master pod{pod} up")
            self._on(host, f"ip address add 10.77.0.{i}/24 dev link0")
            self._on(host, "ip link set link0 up")
            self._on(host, "ip link set lo up")
            self._limit(host, "link0", self._rates[0])
        (self._folder / "enter").write_text(
            '#!/bin/sh\n[ "$1" = -x ] && shift\nhost=host${1##*.}; shift\n'
            f'exec ip netns exec {self._prefix}$host {_NAMED} $host sh -c "$*"\n'
        )
        (self._folder / "enter").chmod(0o755)
        (self._folder / "hosts").write_text(
            "".join(f"10.77.0.{i + 1}:1\n" for i in range(len(self.hosts)))
        )
