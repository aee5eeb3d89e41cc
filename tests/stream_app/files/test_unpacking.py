"""Small files that unpack to a lot are refused by a process whose memory is capped."""

import gzip
import os
import random
import resource
import subprocess

import polars as pl
import pytest

from tests.deployment import REPUTED

MOST_BYTES = 1 << 30


def gzipped(path):
    path.write_bytes(gzip.compress(b"user,item,score\n") + gzip.compress(b"u,s,3\n" * 10**7) * 50)


def short_rows_within_the_ratio(path):
    chance = random.Random(0)
    rows = (f"{chance.random()},s,3\n" + "u,s,3\n" * 200 for _ in range(100_000))
    path.write_bytes(gzip.compress(f"user,item,score\n{''.join(rows)}".encode(), 1))


def empty_objects(path):
    path.write_bytes(gzip.compress(b'{"user": 1}\n' + b"{}\n" * 8_000_000))


def many_rows(path):
    rows = pl.LazyFrame({"user": ["u"], "item": "s", "score": 3}).select(
        pl.all().gather(pl.repeat(0, 2 * 10**7, dtype=pl.UInt32))
    )
    rows.sink_parquet(path)


def one_long_text_in_every_row(path, kind=pl.String):
    columns = {"user": range(50_000), "item": "s", "score": 3}
    pl.DataFrame(columns).with_columns(text=pl.lit("x" * 49_000).cast(kind)).write_parquet(path)


def one_long_category(path):
    one_long_text_in_every_row(path, pl.Categorical)


GZIPPED = [gzipped, short_rows_within_the_ratio, empty_objects]
PARQUET = [many_rows, one_long_text_in_every_row, one_long_category]


@pytest.mark.parametrize("write", [*GZIPPED, *PARQUET])
def test_it_is_refused_within_the_cap(tmp_path, write):
    write(path := tmp_path / "ratings")
    assert path.stat().st_size < 6 << 20
    result = subprocess.run(
        [*REPUTED, "grade", path],
        capture_output=True,
        text=True,
        # Each thread's stack counts against the cap.
        env=os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES)),
    )
    assert (result.returncode, "over 100 times its size" in result.stderr) == (1, True)
