"""A task's Python: ``python -m papar_hadoop.task VERSION STAGE ATTEMPT FOLDER``, from ``Task.java``."""

import os
import pickle
import sys
import tempfile
from pathlib import Path

import papar_flows
from papar_flows.api import ConfigError, PaparError
from papar_flows.api.events import Failed, format_event
from papar_flows.api.internal import own_temporary_folder
from papar_flows.engine_parts import SoloEngine, as_papar_error
from papar_hadoop.bridge import Bridge
from papar_hadoop.context import REPORT, Report, Stage, Task
from papar_hadoop.shipping import PLUGINS


def main(version: str, stage: str, attempt: str, folder: str) -> int:
    """Do the task. Java takes the last line on standard error for the cause of a failure."""
    bridge = Bridge(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a plugin prints goes to the task's log
    try:
        with as_papar_error(), tempfile.TemporaryDirectory(dir=".") as scratch:
            _prepare(version)
            name = "_".join(attempt.split("_")[-3:-1])
            _carry_out(pickle.loads(b"".join(bridge.read(stage))), bridge, name, folder, scratch)
    except PaparError as error:
        sys.stdout.flush()
        print(f"\n{format_event(Failed(error))}", file=sys.stderr)
        return 1
    return 0


def _prepare(version: str) -> None:
    if version != papar_flows.__version__:
        raise ConfigError(
            f"{sys.executable} on {os.uname().nodename} has PaPar Flows {papar_flows.__version__}, "
            f"but the job is from {version}; install that, or send it with hadoop:archive=FILE"
        )
    os.environ.setdefault("PAPAR_CACHE_DIR", str(own_temporary_folder()))  # YARN's HOME is no one's
    sys.path += [str(folder.absolute()) for folder in sorted(Path(PLUGINS).glob("[0-9]*"))]


def _carry_out(stage: Stage, bridge: Bridge, name: str, folder: str, scratch: str) -> None:
    engine = SoloEngine(stage.memory, Path(scratch).absolute())
    engine.meter.on_progress = lambda doing, done: bridge.call("status", f"{doing}, {done:.0%}")
    task = Task(stage, bridge, engine, name, folder)
    with engine.running(stage.job, task.inputs):
        results = (stage.reduce if stage.reduce and name[0] == "r" else stage.map)(task)
        report = Report(results, engine.meter.take(), engine.job.figures, engine.all_warnings())
    file, _ = task.create(REPORT + name)
    file.write(pickle.dumps(report))
    file.close()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
