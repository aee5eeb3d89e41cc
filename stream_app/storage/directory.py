"""A store in a directory, which must support hard links."""

import os
import uuid
from pathlib import Path

_UNFINISHED = ".unfinished"


class Directory:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        # Ratings are personal data, so only the owner and their group may read them.
        directory.mkdir(mode=0o770, parents=True, exist_ok=True)

    def __str__(self) -> str:
        return str(self.directory)

    def names(self) -> list[str]:
        return sorted(path.name for path in self.directory.iterdir())

    def read(self, name: str) -> bytes:
        return (self.directory / name).read_bytes()

    def create(self, name: str, content: bytes) -> bool:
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
