"""Lets Airflow kill a task. Its signal handler calls ``on_kill`` and returns, so that must raise."""

from collections.abc import Iterator
from contextlib import contextmanager


class TaskKilled(BaseException):
    """Ends a run as Ctrl-C does. Unlike ``AirflowTaskTerminated``, it leaves the task its retries."""


class Killable:
    """A mixin for an operator, which does its work within ``running``."""

    _is_running = _is_killed = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Inside, a kill raises ``TaskKilled``."""
        try:
            self._is_running = True
            self.require_alive()
            yield
        finally:
            self._is_running = False

    def on_kill(self) -> None:
        """Airflow calls this on SIGTERM."""
        self._is_killed = True
        if self._is_running:
            self._is_running = False  # a second signal must not interrupt the tidying
            self.require_alive()

    def require_alive(self) -> None:
        """Raise if the task has been killed."""
        if self._is_killed:
            raise TaskKilled("Airflow has killed the task")
