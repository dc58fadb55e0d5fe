"""Kills a process at each of its steps on the file system in turn."""

import itertools
import os
import signal
import sys

_CHANGES = {"os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink"}


def at_every_step(prepare, work):
    """Yields after each ``kill -9`` of ``work``, until it gets to its end. It forks: use no threads."""
    for step in itertools.count():
        prepare()
        if not (child := os.fork()):
            try:
                _die_at(step)
                work()
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == 0:
            assert step, "the work changed nothing"
            return
        assert status == -signal.SIGKILL
        yield step


def _die_at(step):
    steps = itertools.count()

    def count(event, arguments):
        is_change = event in _CHANGES or (event == "open" and arguments[2] & os.O_CREAT)
        if is_change and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
