"""Pass objects between processes, with their large arrays in shared memory.

An object is pickled, but each large array goes into a file that exists only in memory. Just that
file's descriptor crosses the socket, and the receiver maps it and does not copy it. The memory is
freed when the last process drops it, even by being killed.
"""

import ctypes
import io
import mmap
import os
import pickle
import socket
import struct
import sys
import tempfile
import traceback
from dataclasses import dataclass, field
from typing import IO, Any

from stream_app.processes.errors import JobError
from workers.grading.model import TooLargeError

_LEAST_SHARED_BYTES = 8 << 20
# Linux passes at most 253 descriptors at once.
_MOST_SHARED = 200
_LENGTH = struct.Struct("Q")
_C_LIBRARY = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1


@dataclass
class Message:
    """This is an object that is ready to be sent once. It holds no reference to the original."""

    pickled: io.BytesIO = field(default_factory=io.BytesIO)
    shared: list[IO[bytes]] = field(default_factory=list)


class _Pickler(pickle.Pickler):
    """This writes an error as a `JobError` with its traceback, which pickling would lose."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, BaseException) and not isinstance(value, TooLargeError | JobError):
            return JobError, (type(value).__name__, "".join(traceback.format_exception(value)))
        return NotImplemented


def pack(value: object) -> Message:
    message = Message()

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LEAST_SHARED_BYTES or len(message.shared) == _MOST_SHARED:
            return True
        file = _memory_file()
        message.shared.append(file)
        file.write(buffer.raw())
        file.flush()
        return False

    _Pickler(message.pickled, protocol=5, buffer_callback=stays_in_pickle).dump(value)
    return message


def send(channel: socket.socket, message: Message) -> None:
    try:
        length = _LENGTH.pack(message.pickled.tell())
        socket.send_fds(channel, [length], [file.fileno() for file in message.shared])
        channel.sendall(message.pickled.getvalue())
    finally:
        for file in (message.pickled, *message.shared):
            file.close()


def receive(channel: socket.socket) -> Any:
    """Return the next object. Raise `EOFError` if the other process has gone."""
    header, descriptors, *_ = socket.recv_fds(channel, _LENGTH.size, _MOST_SHARED)
    try:
        if not header:
            raise EOFError
        [length] = _LENGTH.unpack(header)
        with channel.makefile("rb") as stream:
            pickled = stream.read(length)
        if len(pickled) < length:
            raise EOFError
        return pickle.loads(pickled, buffers=[mmap.mmap(file, 0) for file in descriptors])
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _memory_file() -> IO[bytes]:
    if sys.platform != "linux":
        return tempfile.TemporaryFile()
    # Portable builds of Python, such as uv's, lack `os.memfd_create`.
    descriptor = _C_LIBRARY.memfd_create(b"reputed", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return os.fdopen(descriptor, "r+b")
