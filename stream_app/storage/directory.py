"""Keep files in a directory, which must support hard links."""

import contextlib
import os
import uuid
from pathlib import Path

_UNFINISHED = ".unfinished"


class Directory:
    """This store is a directory. It is made when first written to, and again if it has gone."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def __str__(self) -> str:
        return str(self.directory)

    def listing(self) -> dict[str, object]:
        versions: dict[str, object] = {}
        for path in sorted(self.directory.iterdir()) if self.directory.exists() else ():
            # Another worker may delete it meanwhile.
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                versions[path.name] = status.st_size, status.st_mtime_ns
        return versions

    def read(self, name: str) -> bytes:
        return (self.directory / name).read_bytes()

    def create(self, name: str, content: bytes) -> bool:
        # Ratings are personal data, so only the owner and their group may read them.
        self.directory.mkdir(mode=0o770, parents=True, exist_ok=True)
        draft = self.directory / f"{name}.{uuid.uuid4().hex}{_UNFINISHED}"
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            (self.directory / name).hardlink_to(draft)
        except FileExistsError:
            return False
        except FileNotFoundError:
            # A writer that is ahead of us sweeps our drafts away.
            if self.directory.is_dir():
                return False
            raise
        finally:
            draft.unlink(missing_ok=True)
        directory = os.open(self.directory, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
        return True

    def delete(self, name: str) -> None:
        (self.directory / name).unlink(missing_ok=True)
