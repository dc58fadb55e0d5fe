import os
import threading

import pytest

from papar_flows.storage.watching import WriteWatch
from support import write


def test_an_interrupted_close_is_not_repeated_on_another_files_descriptor(monkeypatch):
    def start_and_be_interrupted(thread):
        thread.run()
        raise KeyboardInterrupt

    watch = WriteWatch([str(write("in.txt", "a"))])
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", start_and_be_interrupted)
        with pytest.raises(KeyboardInterrupt):
            watch.close()
        patch.setattr(threading.Thread, "start", threading.Thread.run)
        with open("in.txt") as file:  # it gets the number that has just been freed
            watch.close()
            assert os.read(file.fileno(), 1) == b"a"
