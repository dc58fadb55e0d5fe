"""``s3://BUCKET/KEY``, on Amazon's S3 or any server of its protocol."""

import errno
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http import HTTPStatus
from typing import Any, TypeVar

from isal.isal_zlib import crc32

from papar_flows.base.errors import ConfigError, InputError
from papar_flows.base.frozen import frozen
from papar_flows.storage.location import AT_ONCE, Status
from papar_flows.storage.remote import client
from papar_flows.storage.remote.files import Pieces, WritableFile

T = TypeVar("T")

_ADVICE = "check the credentials (AWS_ACCESS_KEY_ID, AWS_PROFILE) and what they may do"
_PASSING = ("RequestTimeout", "ConditionalRequestConflict", "IncompleteBody", "BadDigest")


@frozen
class S3Object(WritableFile):
    """An object, or the folder of those whose keys begin with its own and a slash."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # Neither is shown: a secret key may have slashes, so there is no telling where it ends.
        if re.match(r"s3://([^/]*@|[^/]*:.*@|.*\?.*Signature=)", self.text):
            raise ConfigError("an s3:// address takes no keys; set AWS_ACCESS_KEY_ID, or a profile")
        if not re.fullmatch(r"[\w.-]+", self.server):
            raise ConfigError(f"{self}: write s3://BUCKET/KEY; a server goes in AWS_ENDPOINT_URL")

    def status(self) -> Status:
        with suppress(FileNotFoundError):
            if self.path:
                head = self.call("head_object")
                size, modified = head["ContentLength"], head["LastModified"].timestamp()
                return Status("file", size, modified, f"{size}:{head['ETag']}")
        if self.path and not self._page(MaxKeys=1).get("Contents"):
            raise client.absent(self)
        return Status("folder", 0, 0, "")

    def names(self) -> list[str]:
        # A console marks a folder with an empty object.
        return sorted({key.rstrip("/") for key in self._keys(Delimiter="/")} - {""})

    def walk(self) -> list[str]:
        return sorted(key for key in self._keys() if key and not key.endswith("/"))

    def pieces(self, start: int, stop: int) -> Pieces:
        with self._translating() as files:
            content = files.cat_file(f"{self.server}/{self.path}", start=start, end=stop)
        yield content

    def put(self, content: bytes, replace: bool = True) -> None:
        self.send("put_object", content, **({} if replace else {"IfNoneMatch": "*"}))

    def send(self, operation: str, content: bytes | bytearray, **parameters: Any) -> Any:
        """An operation with a body. Its checksum is signed in its stead, which is much quicker."""
        if os.environ.get("AWS_REQUEST_CHECKSUM_CALCULATION", "").lower() != "when_required":
            parameters["ChecksumCRC32"] = b64encode(crc32(content).to_bytes(4)).decode()
        return self.call(operation, Body=content, **parameters)

    def remove(self) -> None:
        self.call("delete_object")

    def copy_to(self, target: "S3Object") -> None:
        """The server does it."""
        paths = [f"{each.server}/{each.path}" for each in (self, target)]
        self._retrying(lambda files: files.cp_file(*paths))

    def call(self, operation: str, **parameters: Any) -> Any:
        """An operation of the S3 API on this key."""
        return self.call_bucket(operation, Key=self.path, **parameters)

    def call_bucket(self, operation: str, **parameters: Any) -> Any:
        """One on its bucket."""
        return self._retrying(
            lambda files: files.call_s3(operation, Bucket=self.server, **parameters)
        )

    @property
    def _prefix(self) -> str:
        return f"{self.path}/" if self.path else ""

    def _keys(self, **parameters: str) -> list[str]:
        keys = []
        while True:
            page = self._page(**parameters)
            keys += [entry["Key"] for entry in page.get("Contents", ())]
            keys += [entry["Prefix"] for entry in page.get("CommonPrefixes", ())]
            if not page["IsTruncated"]:
                break
            parameters["ContinuationToken"] = page["NextContinuationToken"]
        if not keys and self.status().kind == "file":
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), self.text)
        return [key.removeprefix(self._prefix) for key in keys]

    def _page(self, **parameters: Any) -> Any:
        return self.call_bucket("list_objects_v2", Prefix=self._prefix, **parameters)

    def _retrying(self, action: Callable[[Any], T]) -> T:
        def attempt() -> T:
            with self._translating() as files:
                return action(files)

        return client.retrying(self, attempt)

    @contextmanager
    def _translating(self) -> Iterator[Any]:
        s3fs = client.library("s3fs", "s3", self)
        try:
            yield _file_system(s3fs, tuple(v for v in os.environ.items() if v[0][:4] == "AWS_"))
        except Exception as error:
            raise self._meaning(error) from None

    def _meaning(self, error: BaseException) -> Exception:
        from botocore import exceptions

        error = (
            error.__cause__ if hasattr(error.__cause__, "response") and error.__cause__ else error
        )
        if isinstance(error, exceptions.ClientError):
            code, message = (error.response["Error"].get(key, "") for key in ("Code", "Message"))
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code == "NoSuchBucket":
                return InputError(f'{self}: there is no bucket "{self.server}"')
            if status == HTTPStatus.PRECONDITION_FAILED:
                return FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), self.text)
            if code in _PASSING or status == HTTPStatus.OK:
                return client.Interrupted(f"the server answers {code}")
            return client.refusal(self, status, message, _ADVICE)
        if isinstance(error, FileNotFoundError):
            return client.absent(self)
        if isinstance(error, exceptions.NoCredentialsError):
            return ConfigError(
                f"{self}: there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "or AWS_PROFILE, or for a public bucket AWS_NO_SIGN_REQUEST=true"
            )
        passing = (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
        )
        is_setting = isinstance(error, exceptions.BotoCoreError | ValueError)
        if isinstance(error, exceptions.SSLError) or (
            is_setting and not isinstance(error, passing)
        ):
            hint = "; it begins with http:// or https://" * ("Invalid endpoint" in str(error))
            return ConfigError(f"{self}: {' '.join(str(error).split())}{hint}")
        return client.broken(error)


@cache
def _file_system(s3fs: Any, variables: tuple[tuple[str, str], ...]) -> Any:
    """One for each setting of the variables, which botocore reads only once."""
    files = s3fs.S3FileSystem(
        anon=dict(variables).get("AWS_NO_SIGN_REQUEST", "").lower() in ("1", "true", "yes"),
        skip_instance_cache=True,
        use_listings_cache=False,
        config_kwargs={
            "s3": {"payload_signing_enabled": False},
            "retries": {"total_max_attempts": 1},
            "read_timeout": client.TIMEOUT_SECONDS,
            "max_pool_connections": 2 * AT_ONCE,
        },
    )
    files.retries = 1
    return files
