"""A run's folder on HDFS, and what its work folder here remembers of it."""

import os
import pickle
import socket
from pathlib import Path
from typing import Any

from papar_flows.api.internal import digest, replace_file, writing
from papar_hadoop.client import Client, Work
from papar_hadoop.shipping import Shipment

_PREFIX = "hadoop-"
_FOLDER = "folder"


class Workspace:
    """The folder's name follows from the work folder's, so a later run clears what a dead one left."""

    def __init__(self, work: Path, parent: str) -> None:
        self._work = work
        name = digest(os.fsencode(f"{socket.gethostname()}:{work}"))
        self._wanted = f"{parent.rstrip('/')}/run-{name}"
        self._client: Client | None = None
        self.folder = ""
        """Its full address, once it is ``opened``."""
        self.shipment: Shipment | None = None

    @property
    def client(self) -> Client:
        """It is started when it is first needed."""
        self._client = self._client or Client(self._work / "hadoop.log")
        return self._client

    def opened(self) -> Work[None]:
        """Make the folder, unless a run that this one resumes has left it."""
        if self.folder:
            return
        (folder,) = yield from self.client.call_patiently("qualify", self._wanted)
        (size,) = yield from self.client.call_patiently("size", folder)
        if self.recall(_FOLDER) != folder or int(size) < 0:
            for note in self._work.glob(f"{_PREFIX}*"):
                note.unlink()
            self.client.call("delete", folder)
            self.client.call("mkdir", folder)
            self.remember(_FOLDER, folder)
        self.folder = folder

    def new_path(self, name: str) -> str:
        """One within it that no task of a dead run knows of."""
        return f"{self.folder}/{name}-{os.urandom(4).hex()}"

    def remember(self, topic: str, value: object) -> str:
        """Returns the name of the file in the work folder."""
        with writing(self._work):
            replace_file(self._note(topic), pickle.dumps(value))
        return self._note(topic).name

    def recall(self, topic: str) -> Any:
        """What was remembered, or None."""
        note = self._note(topic)
        return pickle.loads(note.read_bytes()) if note.exists() else None

    def remove(self) -> None:
        """Remove the folder, if there is one."""
        if folder := self.recall(_FOLDER):
            self.client.call("delete", folder)

    def disconnect(self) -> None:
        """End the client, and any job of its."""
        client, self._client = self._client, None
        if client:
            client.close()

    def _note(self, topic: str) -> Path:
        return self._work / (_PREFIX + digest(topic.encode()))
