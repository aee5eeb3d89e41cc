import random
import struct
import tracemalloc

import cramjam
import pytest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c, encode_varint

from reputed.errors import ReputedError
from stream_app.codec.messages import UNREADABLE
from stream_app.kafka.record_batches import COPY_HEADER, unpack


def batch(base, records, codec=0):
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, 0, 1 << 30)
    for offset, stamp, is_copy, value in records:
        headers = [(COPY_HEADER if is_copy else "reputed-cope", b"")] * (is_copy or stamp % 2)
        builder.append(offset - base, stamp, b"key" if stamp % 3 else None, value, headers)
    return struct.pack(">q", base) + bytes(builder.build()[8:])


def listed(records):
    values = [records.messages.value(i, 1 << 30) for i in range(len(records.messages))]
    return list(zip(records.offsets, records.created, records.is_copy, values, strict=True))


@pytest.mark.parametrize("codec", range(5))
def test_records_come_back_as_they_were_packed(codec):
    chance = random.Random(codec)
    sizes = [None, 0, 1, 63, 64, 9_000, 70_000]
    records = [
        (offset, chance.randrange(2**41), chance.random() < 0.3, None if n is None else b"ab" * n)
        for offset in sorted(chance.sample(range(100), 60))
        for n in [chance.choice(sizes)]
    ]
    fetched = b"".join(batch(records[i][0], records[i : i + 6], codec) for i in range(0, 60, 6))
    unpacked = unpack(fetched[:-1], records[3][0], ())
    assert listed(unpacked) == records[3:54]
    assert unpacked.end == records[53][0] + 1


def test_damage_stays_within_its_batch():
    chance, good = random.Random(0), [(i, 7, False, b"x" * i) for i in range(9)]
    for _ in range(3000):
        bad = bytearray(batch(3, good[3:6]))
        bad[chance.randrange(61, len(bad))] = chance.randrange(256)
        bad[17:21] = struct.pack(">I", calc_crc32c(bytes(bad[21:])))
        found = listed(unpack(batch(0, good[:3]) + bad + batch(6, good[6:]), 0, ()))
        assert found[:3] + found[-3:] == good[:3] + good[6:]
    with pytest.raises(ReputedError, match="checksum"):
        unpack(batch(0, good)[:-1] + b"?", 0, ())


def batch_of_zeros(offset, mebibytes):
    """Build a zstd batch of one valid record, without ever holding its value in memory."""
    # The record's attributes, timestamp delta, offset delta and null key come before its value.
    fields = bytearray([0, 0, 0, 1])
    encode_varint(mebibytes << 20, fields.append)
    length = bytearray()
    encode_varint(len(fields) + (mebibytes << 20) + 1, length.append)
    compressor = cramjam.zstd.Compressor()
    for part in (bytes(length + fields), *[bytes(1 << 20)] * mebibytes, b"\0"):
        compressor.compress(part)
    header = batch(offset, [(offset, 7, False, bytes(999))], codec=4)[:61]
    whole = bytearray(header + bytes(compressor.finish()))
    whole[8:12] = struct.pack(">i", len(whole) - 12)
    whole[17:21] = struct.pack(">I", calc_crc32c(bytes(whole[21:])))
    return bytes(whole)


def test_a_compression_bomb_is_refused_in_bounded_memory():
    assert listed(unpack(batch_of_zeros(1, 2), 0, ())) == [(1, 7, False, bytes(2 << 20))]
    bomb = batch_of_zeros(1, 600)
    after = (2, 7, False, b"b")
    fetched = batch(0, [(0, 7, False, b"a")]) + bomb + batch(2, [after])
    assert unpack(fetched, 0, ()).end == 1
    tracemalloc.start()
    records = unpack(fetched[fetched.index(bomb) :], 1, ())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 << 20
    assert (records.offsets[0], records.messages.lengths[0]) == (1, UNREADABLE)
    assert listed(records)[1:] == [after]
