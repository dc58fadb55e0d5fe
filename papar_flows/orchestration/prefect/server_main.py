"""Prefect's server on a socket that the parent has opened: ``python -m ...server_main FD IDLE``.

It ends when its standard input does, so it cannot outlive the parent; and, unless IDLE is 0,
after that many seconds without a request.
"""

import gc
import os
import signal
import socket
import sys
import threading
import time
from typing import Any

IDLE_STATUS = 3
_GRACE_SECONDS = 5


def main(descriptor: int, idle: float) -> None:
    """Serve until told to stop."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.disable()  # the import makes millions of objects, none of them garbage
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(final=True)
    gc.freeze()
    gc.enable()
    asked, status = time.monotonic(), 0

    async def noting(scope: Any, receive: Any, send: Any) -> None:
        nonlocal asked
        asked = time.monotonic()
        await app(scope, receive, send)

    def end_when_idle() -> None:
        nonlocal status
        while not server.started or time.monotonic() < asked + idle:
            time.sleep(0.5)
        status, server.should_exit = IDLE_STATUS, True

    config = uvicorn.Config(noting, log_level="error", lifespan="on", timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    if idle:
        threading.Thread(target=end_when_idle, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])
    os._exit(status)


def _end_with_parent() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
