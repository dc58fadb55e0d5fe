"""Prefect's server on a socket that the parent has opened: ``python -m ...server_main DESCRIPTOR``.

It ends when its standard input does, so it cannot outlive the parent.
"""

import gc
import os
import signal
import socket
import sys
import threading
import time

_GRACE_SECONDS = 5


def main(descriptor: int) -> None:
    """Serve until told to stop."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.disable()  # the import makes millions of objects, none of them garbage
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(final=True)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])
    os._exit(0)


def _end_with_parent() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
