"""The properties of a MapReduce job."""

from pathlib import Path

from papar_flows.engine_parts import hadoop_site

TASK_MEMORY = 1 << 30
"""The budget of a task's Python, unless ``--memory`` gives another."""

_MB = 1 << 20
_MOST_BUFFER_MB, _HEAP_MB, _OVERHEAD_MB = 400, 200, 400
# Java only copies blocks here, and a task is over before a slower compiler would pay.
_JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def users_properties(conf: str) -> dict[str, str]:
    """Those in the file ``hadoop:conf``, which overrule the usual ones."""
    return hadoop_site.properties(Path(conf)) if conf else {}


def usual_properties(memory: int, split_bytes: int, shuffled: int, queue: str) -> dict[str, object]:
    """For tasks with a budget of ``memory``, which together send about ``shuffled`` bytes."""
    # What a mapper sends should fit its buffer, or it is written twice.
    buffer = min(min(shuffled, split_bytes) * 3 // 2 // _MB + 16, _MOST_BUFFER_MB)
    heap = _HEAP_MB + buffer * 3 // 2
    properties: dict[str, object] = {
        "mapreduce.input.fileinputformat.split.maxsize": split_bytes,
        "mapreduce.task.io.sort.mb": buffer,
        "mapreduce.map.sort.spill.percent": 0.99,
        "mapreduce.job.reduce.slowstart.completedmaps": 0.9,
        **({"mapreduce.job.queuename": queue} if queue else {}),
    }
    for kind in ("map", "reduce"):
        properties[f"mapreduce.{kind}.java.opts"] = f"-Xmx{heap}m {_JAVA_OPTIONS}"
        properties[f"mapreduce.{kind}.memory.mb"] = heap + memory // _MB + _OVERHEAD_MB
    return properties
