"""A store in an S3-compatible bucket, which must support conditional writes."""

import contextlib
import re
from collections.abc import Iterator
from datetime import timedelta

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

_PATIENCE = timedelta(seconds=20)
_REASON = re.compile(r"(?<=<Code>)\w+|status code: [\w ]+|error sending request|builder error")


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        with self._as_os_errors():
            self._store = S3Store.from_url(url, retry_config={"retry_timeout": _PATIENCE})

    def __str__(self) -> str:
        return self._url

    def names(self) -> list[str]:
        with self._as_os_errors():
            listed = self._store.list_with_delimiter()
        paths = [*listed["common_prefixes"], *(entry["path"] for entry in listed["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    def read(self, name: str) -> bytes:
        with self._as_os_errors():
            return bytes(self._store.get(name).bytes())

    def create(self, name: str, content: bytes) -> bool:
        with self._as_os_errors(), contextlib.suppress(AlreadyExistsError):
            self._store.put(name, content, mode="create")
            return True
        return False

    def delete(self, name: str) -> None:
        with self._as_os_errors(), contextlib.suppress(FileNotFoundError):
            self._store.delete(name)

    @contextlib.contextmanager
    def _as_os_errors(self) -> Iterator[None]:
        try:
            yield
        except BaseError as error:
            # The server's whole answer may quote keys and tokens.
            cause = ", ".join(dict.fromkeys(_REASON.findall(str(error)))) or type(error).__name__
            raise OSError(f"Cannot use {self}: {cause}. Check the AWS_* variables.") from None
