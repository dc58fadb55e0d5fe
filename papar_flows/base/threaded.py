"""Work that releases the GIL, done on threads while the caller goes on."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")


class Pipeline(Generic[T]):
    """Calls a function on ``threads`` threads, or with none at once; results keep their order."""

    def __init__(self, function: Callable[[Any], T], threads: int) -> None:
        self._function, self._threads = function, threads
        self._pending: deque[Future[T]] = deque()
        self._pool: ThreadPoolExecutor | None = None

    def feed(self, item: Any) -> list[T]:
        """Begin with an item; return the results that must make room for it."""
        if not self._threads:
            return [self._function(item)]
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self._threads)
        self._pending.append(self._pool.submit(self._function, item))
        is_full = len(self._pending) > self._threads + 1
        return [self._pending.popleft().result()] if is_full else []

    def drain(self) -> Iterator[T]:
        """The other results."""
        while self._pending:
            yield self._pending.popleft().result()

    def close(self) -> None:
        """End the threads, once what they have begun is done."""
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
