"""Keep files in an S3-compatible bucket, which must support conditional writes."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

_PATIENCE = timedelta(seconds=20)
# A download may take any time while it moves. An upload shows no progress, so a large one gets as
# long as a part of a checkpoint takes at about 30 kB a second.
_SILENCE, _DOWNLOAD, _UPLOAD = timedelta(seconds=30), timedelta(days=1), timedelta(minutes=10)
_LARGE_BYTES = 256 * 1024
# The library does not repeat a conditional write that timed out.
_TRIES = 3
# Given any options for its HTTP client, the library stops reading these from AWS_* variables.
_CLIENT_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "connect_timeout", "timeout", "user_agent"),
    *("proxy_url", "proxy_ca_certificate", "proxy_excludes"),
)
_REASON = re.compile(r"(?<=<Code>)\w+|status code: [\w ]+|error sending request|builder error")


class Bucket:
    """This store is one prefix of a bucket. Its errors never quote a key."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._store = self._connect({"read_timeout": _SILENCE, "timeout": _DOWNLOAD})
        self._for_uploads = self._connect({"timeout": _UPLOAD})

    def __str__(self) -> str:
        return self._url

    def listing(self) -> dict[str, object]:
        with self._as_os_errors():
            listed = self._store.list_with_delimiter()
        paths: dict[str, object] = dict.fromkeys(listed["common_prefixes"])
        paths |= {entry["path"]: (entry["size"], entry["e_tag"]) for entry in listed["objects"]}
        return {path.rpartition("/")[2]: paths[path] for path in sorted(paths)}

    def read(self, name: str) -> bytes:
        with self._as_os_errors():
            return bytes(self._store.get(name).bytes())

    def create(self, name: str, content: bytes) -> bool:
        for _ in range(_TRIES - 1):
            with contextlib.suppress(OSError):
                return self._put(name, content)
        return self._put(name, content)

    def delete(self, name: str) -> None:
        with self._as_os_errors(), contextlib.suppress(FileNotFoundError):
            self._store.delete(name)

    def _put(self, name: str, content: bytes) -> bool:
        store = self._for_uploads if len(content) > _LARGE_BYTES else self._store
        with self._as_os_errors(), contextlib.suppress(AlreadyExistsError):
            store.put(name, content, mode="create")
            return True
        return False

    def _connect(self, timeouts: Any) -> S3Store:
        given = {name: os.environ.get(f"AWS_{name.upper()}") for name in _CLIENT_OPTIONS}
        options = timeouts | {name: value for name, value in given.items() if value}
        with self._as_os_errors():
            retries: Any = {"retry_timeout": _PATIENCE}
            return S3Store.from_url(self._url, client_options=options, retry_config=retries)

    @contextlib.contextmanager
    def _as_os_errors(self) -> Iterator[None]:
        try:
            yield
        except BaseError as error:
            # The server's whole answer may quote keys and tokens.
            cause = ", ".join(dict.fromkeys(_REASON.findall(str(error)))) or type(error).__name__
            raise OSError(f"Cannot use {self}: {cause}. Check the AWS_* variables.") from None
