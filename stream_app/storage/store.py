"""Define a store, which is a folder of immutable files that several workers share."""

from pathlib import Path
from typing import Protocol

from stream_app.settings import Settings
from stream_app.storage.directory import Directory

# Only a state on S3 needs its client.
lazy from stream_app.storage.bucket import Bucket


class Store(Protocol):
    """A store holds files by name. Any failure is an `OSError`, and `str` says where it is."""

    def listing(self) -> dict[str, object]:
        """Its files and folders in order, each with a version that changes when it is written."""

    def read(self, name: str) -> bytes: ...

    def create(self, name: str, content: bytes) -> bool:
        """Store a whole file durably, or return False if the name is taken."""

    def delete(self, name: str) -> None: ...


def open_store(settings: Settings, *folders: str) -> Store:
    if settings.state.startswith("s3://"):
        return Bucket("/".join([settings.state.rstrip("/"), settings.namespace, *folders]))
    return Directory(Path(settings.state, settings.namespace, *folders).expanduser())
