"""MinIO on loopback, and a plain client of it that shares no code with ours."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

KEY, SECRET = "tester", "not/for+anyones-eyes"


@dataclass
class Server:
    port: int
    folder: Path

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @cached_property
    def client(self):
        from botocore.session import Session

        return Session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
        )

    def bucket(self):
        self.client.create_bucket(Bucket=(name := f"b{os.urandom(6).hex()}"))
        return Bucket(self, name)

    def unfinished_uploads(self):
        """As they lie on its disk."""
        return list(self.folder.glob(".minio.sys/multipart/*/*"))


@dataclass
class Bucket:
    server: Server
    name: str

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        self.server.client.put_object(Bucket=self.name, Key=key, Body=content)
        return self / key

    def get(self, key):
        return self.server.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self, prefix=""):
        pages = self.server.client.get_paginator("list_objects_v2")
        listed = pages.paginate(Bucket=self.name, Prefix=prefix)
        return [entry["Key"] for page in listed for entry in page.get("Contents", ())]

    def contents(self, prefix):
        return {key: self.get(key) for key in self.keys(prefix)}

    def parts(self, output="out"):
        return list(self.contents(f"{output}/part-").values())


@contextmanager
def serving(program, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = Server(probe.getsockname()[1], Path(folder, "data"))
    settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET}
    settings |= dict.fromkeys(("UPDATE", "BROWSER", "CALLHOME_ENABLE"), "off")
    environment = {f"MINIO_{name}": value for name, value in settings.items()}
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{server.port}", server.folder]
    with (
        Path(folder, "log").open("w") as log,
        subprocess.Popen(
            command, env={**environment, "HOME": str(folder)}, stdout=log, stderr=log
        ) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while not _answers(server.port):
                is_starting = process.poll() is None and time.monotonic() < deadline
                assert is_starting, Path(folder, "log").read_text()
                time.sleep(0.05)
            yield server
        finally:
            process.kill()


def _answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET /minio/health/cluster HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        return b" 200 " in connection.recv(64)
    return False
