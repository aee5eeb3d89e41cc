"""Pass objects between processes in files that exist only in memory.

A message is a list of open files. The first holds a pickle. Each of the others holds one large
array, which the receiver maps and does not copy. Only the files' descriptors cross the socket, so
sending never blocks, and the memory is freed when the last process drops it, even by being killed.
"""

import mmap
import os
import pickle
import socket
import sys
import tempfile
import traceback
from typing import IO, Any

from stream_app.processes.errors import JobError
from workers.grading.model import TooLargeError

Message = list[IO[bytes]]

_LEAST_SHARED_BYTES = 8 << 20
# Linux passes at most 253 descriptors at once.
_MOST_FILES = 200


class _Pickler(pickle.Pickler):
    """This writes an error as a `JobError` with its traceback, which pickling would lose."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Exception) and not isinstance(value, TooLargeError | JobError):
            return JobError, (type(value).__name__, "".join(traceback.format_exception(value)))
        return NotImplemented


def pack(value: object) -> Message:
    files = [_new_file()]

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LEAST_SHARED_BYTES or len(files) == _MOST_FILES:
            return True
        files.append(_new_file())
        files[-1].write(buffer.raw())
        return False

    _Pickler(files[0], protocol=5, buffer_callback=stays_in_pickle).dump(value)
    for file in files:
        file.seek(0)  # This also flushes it.
    return files


def unpack(message: Message) -> Any:
    try:
        return pickle.load(message[0], buffers=[mmap.mmap(f.fileno(), 0) for f in message[1:]])
    finally:
        _close(message)


def send(channel: socket.socket, message: Message) -> None:
    try:
        socket.send_fds(channel, [b"."], [file.fileno() for file in message])
    finally:
        _close(message)


def receive(channel: socket.socket) -> Message:
    """Raise `EOFError` once the other process has gone."""
    mark, descriptors, *_ = socket.recv_fds(channel, 1, _MOST_FILES)
    if not mark:
        raise EOFError
    return [os.fdopen(descriptor, "r+b") for descriptor in descriptors]


def _new_file() -> IO[bytes]:
    if sys.platform == "linux":
        return os.fdopen(os.memfd_create("reputed"), "r+b")
    return tempfile.TemporaryFile()


def _close(message: Message) -> None:
    for file in message:
        file.close()
