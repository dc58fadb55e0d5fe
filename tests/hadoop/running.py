"""Ways to use the cluster."""

import subprocess

import httpx

import papar_flows
from support import run_here, write

LOCAL = {"mapreduce.framework.name": "local"}
"""Hadoop's own runner within the client: the same splits, sort and shuffle, without YARN's waits."""


def engine(properties=LOCAL, **parameters):
    """A value for ``--engine``."""
    entries = (
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in properties.items()
    )
    conf = write("hadoop-conf", f"<configuration>{''.join(entries)}</configuration>").absolute()
    return "hadoop:" + ",".join(f"{k}={v}" for k, v in {"conf": conf, **parameters}.items())


def on_hadoop(workflow, source, output="out", *, engine, **keywords):
    first = "input_file" if "figure10" in str(workflow) else "input_path"
    paths = {first: source, "output_path": output}
    return papar_flows.run(workflow, **paths, engine=engine, direct=True, **keywords)


def essence(manifest):
    """All but what tells how and when it was made."""
    others = ("created", "arguments", "stages", "fingerprint", "checksum")
    return {key: value for key, value in manifest.items() if key not in others}


def same_as_mpi(workflow, source, *, engine, ranks=None, **keywords):
    """Returns Hadoop's manifest, which has the files' checksums."""
    expected = run_here(workflow, source, "by-mpi", force=True, **keywords)
    made = on_hadoop(workflow, source, engine=engine, ranks=ranks, force=True, **keywords)
    assert essence(made) == essence(expected)
    return made


def applications(manifest):
    return [each for job in manifest["stages"] for each in job["applications"]]


def command(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return done


def state_of(application, key="finalStatus"):
    """As YARN has it."""
    answer = httpx.get(f"http://localhost:8088/ws/v1/cluster/apps/{application}", timeout=30)
    return answer.json()["app"][key]
