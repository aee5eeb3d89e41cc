"""This module unpacks the bytes of a Kafka fetch into arrays, with no object for each record.

The format is version 2, as in the section "Message Format" of Kafka's documentation.
"""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cramjam
import google_crc32c
import numpy as np

from reputed.errors import ReputedError
from stream_app.codec.messages import NULL, UNREADABLE, Messages
from workers.arrays import Bytes, Flags, Ints, bare_kernel

COPY_HEADER = "reputed-copy"
"""Marks the copies of an event that concerns every category, which are not copied again."""

# However well it was compressed, a fetch ends once it has unpacked to this, or has so many records.
_FETCH_BYTES = 30 << 20
_FETCH_RECORDS = 200_000
_BATCH_BYTES = 256 << 20
# Base offset, length, version, checksum, attributes, last offset delta, first and last timestamp,
# producer, count of records.
_HEADER = struct.Struct(">qi4xbIhiqqq6xi")
_LENGTH_END = 12
_CHECKSUM_END = 21
_SMALLEST_RECORD = 7
# These are masks for a batch's attributes.
_CODEC = 7
_APPEND_TIME = 8
_TRANSACTIONAL = 16
_CONTROL = 32
_GZIP = 1
_SNAPPY = 2
_LZ4 = 3
_ZSTD = 4
_STREAMS = {_GZIP: cramjam.gzip, _LZ4: cramjam.lz4, _ZSTD: cramjam.zstd}
_XERIAL = b"\x82SNAPPY\x00"
_XERIAL_HEADER = 16
_COPY = np.frombuffer(COPY_HEADER.encode(), np.uint8)


@dataclass(frozen=True)
class RecordBatches:
    """This holds one partition's committed records below `end`. Their offsets may have gaps."""

    end: int
    offsets: Ints
    created: Ints
    appended: Ints
    """Both as in `Stamps`."""
    is_copy: Flags
    messages: Messages


def has_batch(fetched: bytes) -> bool:
    return next(_batches(memoryview(fetched)), None) is not None


def unpack(fetched: bytes, start: int, aborted: Iterable[tuple[int, int]]) -> RecordBatches:
    """Unpack from the offset `start` on.

    `aborted` has the producer and the first offset of each aborted transaction.
    """
    waiting = sorted(aborted, key=lambda pair: -pair[1])
    aborting = set()
    buffer = np.empty(_FETCH_BYTES, np.uint8)
    room = buffer.data
    rows: list[tuple[int, ...]] = []
    size = 0
    total = 0
    end = start
    for batch, header in _batches(memoryview(fetched)):
        base, _, _, checksum, flags, last, first_time, last_time, producer, count = header
        if google_crc32c.value(batch[_CHECKSUM_END:].tobytes()) != checksum:
            raise ReputedError(f"Kafka sent a batch with a wrong checksum, at offset {base}.")
        while waiting and waiting[-1][1] <= base:
            aborting.add(waiting.pop()[0])
        if flags & _CONTROL:
            aborting.discard(producer)
        elif count > 0 and not (flags & _TRANSACTIONAL and producer in aborting):
            length = _decompress(flags & _CODEC, batch[_HEADER.size :], room[size:])
            if rows and (length is None or total > _FETCH_RECORDS):
                break
            if length is None:
                buffer = np.empty(_BATCH_BYTES, np.uint8)
                room = buffer.data
                length = _decompress(flags & _CODEC, batch[_HEADER.size :], room) or 0
            count = max(1, min(count, length // _SMALLEST_RECORD))
            # A broker that stamps a batch writes its last timestamp, and leaves the producer's.
            appended = last_time if flags & _APPEND_TIME else -1
            rows.append((size, size + length, count, base, first_time, appended))
            size += length
            total += count
        end = max(end, base + last + 1)
    columns = np.empty((6, total), np.int64)
    found = _read_records(buffer, np.array(rows, np.int64).reshape(-1, 6), start, columns)
    offsets, created, appended, is_copy, starts, lengths = columns[:, :found]
    return RecordBatches(
        end, offsets, created, appended, is_copy > 0, Messages(buffer, starts, lengths)
    )


def _batches(fetched: memoryview) -> Iterator[tuple[memoryview, tuple[int, ...]]]:
    """Yield each complete batch with its header. A fetch may end partway through one."""
    at = 0
    while at + _HEADER.size <= len(fetched):
        header = _HEADER.unpack_from(fetched, at)
        if header[2] != 2:
            raise ReputedError("A topic has records in a format from before Kafka 0.11.")
        end = at + _LENGTH_END + header[1]
        if end > len(fetched):
            return
        yield fetched[at:end], header
        at = end


def _decompress(codec: int, payload: memoryview, room: memoryview) -> int | None:
    """Unpack into `room`, and return the size, or None if it does not fit or is damaged."""
    try:
        if codec == _SNAPPY:
            return _snappy(payload, room)
        if codec:
            return int(_STREAMS[codec].decompress_into(payload, room))
        room[: len(payload)] = payload
        return len(payload)
    except cramjam.DecompressionError, KeyError, ValueError:
        return None


def _snappy(payload: memoryview, room: memoryview) -> int:
    """Java writes a stream of blocks, and librdkafka one bare block."""
    if payload[: len(_XERIAL)] != _XERIAL:
        return int(cramjam.snappy.decompress_raw_into(payload, room))
    at = _XERIAL_HEADER
    size = 0
    while at < len(payload):
        end = at + 4 + int.from_bytes(payload[at : at + 4])
        size += cramjam.snappy.decompress_raw_into(payload[at + 4 : end], room[size:])
        at = end
    return size


@bare_kernel
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return a varint's value and the position after it, which is past `end` if it is cut off."""
    value = np.uint64(0)
    shift = np.uint64(0)
    while 0 <= at < end and shift < 64:
        value |= np.uint64(data[at] & 0x7F) << shift
        if data[at] < 0x80:
            return int(np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1))), at + 1
        at += 1
        shift += np.uint64(7)
    return 0, end + 1


@bare_kernel
def _sized(data: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """Return a length-prefixed value's start, its length, and the position after it."""
    length, start = _varint(data, at, end)
    return start, max(length, NULL), start + min(max(length, 0), end + 1)


@bare_kernel
def _has_copy_header(data: Bytes, at: int, end: int) -> bool:
    _, at = _varint(data, at, end)
    start, length, at = _sized(data, at, end)
    same = length == len(_COPY) and at <= end
    for i in range(len(_COPY) if same else 0):
        same &= data[start + i] == _COPY[i]
    return same


@bare_kernel
def _read_records(data: Bytes, batches: Ints, first: int, out: Ints) -> int:
    """Fill a column of `out` for each record from the offset `first` on, and return how many."""
    found = 0
    for batch in range(len(batches)):
        at = batches[batch, 0]
        batch_end = batches[batch, 1]
        base = batches[batch, 3]
        offset = base - 1
        for _ in range(batches[batch, 2]):
            record, _, at = _sized(data, at, batch_end)
            end = min(at, batch_end)
            delay, next_at = _varint(data, record + 1, end)
            delta, next_at = _varint(data, next_at, end)
            after_key = _sized(data, next_at, end)[2]
            start, length, next_at = _sized(data, after_key, end)
            is_damaged = next_at > end or at > batch_end
            offset = max(offset + 1, first) if is_damaged else base + delta
            if offset >= first:
                created = batches[batch, 4] + delay
                out[0, found] = offset
                out[1, found] = created
                out[2, found] = created if batches[batch, 5] < 0 else batches[batch, 5]
                out[3, found] = _has_copy_header(data, next_at, end)
                out[4, found] = start
                out[5, found] = UNREADABLE if is_damaged else length
                found += 1
            if is_damaged:
                break
    return found
