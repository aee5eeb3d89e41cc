"""The ratings that the speed benchmarks use, and a librdkafka producer for them."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from confluent_kafka import Producer
from redis import Redis

from stream_app.codec.layouts import RATINGS
from stream_app.local.stack import Stack, local_stack
from stream_app.settings import Settings

CATEGORY = "shops"


def ratings(count: int, users: int, services: int, seed: int = 0) -> pl.DataFrame:
    """Distinct (user, service) pairs over the last year. Popularity follows Zipf's law."""
    random = np.random.default_rng(seed)
    popularity = 1 / (np.arange(services) + 10)
    drawn = int(count * 1.2)
    service = random.choice(services, drawn, p=popularity / popularity.sum())
    user = random.integers(0, users, drawn)
    expected = random.normal(3.6, 0.5, services)[service] + random.normal(0, 0.4, users)[user]
    frame = pl.DataFrame(
        {
            "user_id": user,
            "service_id": service,
            "score": np.clip(np.rint(random.normal(expected, 0.9)), 1, 5).astype(np.int64),
        }
    )
    frame = frame.unique(["user_id", "service_id"], maintain_order=True).head(count)
    return frame.select(
        category=pl.lit(CATEGORY),
        user_id=pl.format("user-{}", "user_id"),
        service_id=pl.format("service-{}", "service_id"),
        score="score",
        time=int(time.time()) - np.sort(random.integers(0, 365 * 86_400, len(frame)))[::-1],
    )


def as_events(frame: pl.DataFrame) -> pl.DataFrame:
    micros = pl.col("time") * 1_000_000
    frame = frame.with_columns(
        pl.col("score").cast(pl.Float64), time=micros, updated_at=micros, retracted=False
    )
    return frame.match_to_schema(RATINGS.schema, missing_columns="insert")


def messages(frame: pl.DataFrame) -> list[str]:
    return frame.select(pl.struct(pl.all()).struct.json_encode()).to_series().to_list()


def producer(settings: Settings) -> Producer:
    return Producer(
        {
            "bootstrap.servers": settings.kafka,
            "compression.type": "lz4",
            "partitioner": "murmur2_random",
            "linger.ms": 5,
        }
    )


def redis(settings: Settings) -> Redis:
    return Redis.from_url(settings.redis.get_secret_value(), decode_responses=True)


def produce(settings: Settings, frame: pl.DataFrame, key: str = "category") -> None:
    client, topic = producer(settings), settings.names.topic("ratings")
    for part in frame.iter_slices(50_000):
        for message, message_key in zip(messages(part), part[key], strict=True):
            client.produce(topic, message, message_key)
        client.flush()


@contextlib.contextmanager
def servers() -> Iterator[tuple[Stack, Path]]:
    with (
        tempfile.TemporaryDirectory(prefix="reputed-benchmark-") as directory,
        local_stack(Settings(), Path(directory), 0, 0, with_worker=False) as stack,
    ):
        yield stack, Path(directory)
