"""What the speed benchmarks share: events, a librdkafka producer, servers and a worker."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from confluent_kafka import Producer
from redis import Redis

from stream_app.codec.layouts import OFFSET, RATINGS, SENT
from stream_app.local.children import Child
from stream_app.local.stack import Stack, local_stack, worker_process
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
    frame = frame.with_columns(**{SENT: pl.lit(0, pl.Int64), OFFSET: pl.lit(0.0)})
    return frame.match_to_schema(RATINGS.schema, missing_columns="insert")


def messages(frame: pl.DataFrame) -> list[str]:
    return frame.select(pl.struct(pl.all()).struct.json_encode()).to_series().to_list()


def rich(frame: pl.DataFrame) -> pl.DataFrame:
    """With ISO times, integer ids, three aspects and 300 characters of text."""
    random = np.random.default_rng(1)
    words = ["".join(random.choice([*"etaoinshrdlucmfw"], n)) for n in random.integers(2, 9, 3000)]
    zipf = 1 / np.arange(1, 3001)
    phrases = pl.Series(
        " ".join(row)[:60] for row in random.choice(words, (50_000, 30), p=zipf / zipf.sum())
    )
    aspects = {name: random.integers(1, 6, len(frame)) for name in ("speed", "care", "value")}
    return frame.with_columns(
        pl.col("user_id", "service_id").str.extract(r"(\d+)").cast(pl.Int64),
        time=pl.from_epoch("time").dt.strftime("%FT%TZ"),
        aspects=pl.DataFrame(aspects).to_struct(),
        text=pl.concat_str(
            phrases.gather(random.integers(0, 50_000, len(frame))) for _ in range(5)
        ),
    )


def spread(frame: pl.DataFrame, categories: int) -> pl.DataFrame:
    return frame.with_columns(
        category=pl.format("kind-{}", pl.col("service_id").hash() % categories)
    )


def transactions(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        transaction_id=pl.format("order-{}", pl.int_range(pl.len())),
        outcome=pl.when(pl.col("score") > 1)
        .then(pl.lit("completed"))
        .otherwise(pl.lit("refunded")),
        amount=(pl.col("user_id").hash() % 10_000) / 100,
    ).drop("score")


def producer(settings: Settings, **options) -> Producer:
    usual = {"compression.type": "lz4", "partitioner": "murmur2_random", "linger.ms": 5}
    return Producer({"bootstrap.servers": settings.kafka, **usual, **options})


def redis(settings: Settings) -> Redis:
    return Redis.from_url(settings.redis.get_secret_value(), decode_responses=True)


def produce(settings: Settings, frame: pl.DataFrame, key="category", client=None) -> None:
    client = producer(settings) if client is None else client
    topic = settings.names.topic("transactions" if "outcome" in frame else "ratings")
    for part in frame.iter_slices(50_000):
        for message, message_key in zip(messages(part), part[key].to_list(), strict=True):
            client.produce(topic, message, message_key)
        client.flush()


@contextlib.contextmanager
def servers() -> Iterator[tuple[Stack, Path]]:
    with (
        tempfile.TemporaryDirectory(prefix="reputed-benchmark-") as directory,
        local_stack(Settings(), Path(directory), 0, 0, with_worker=False) as stack,
    ):
        yield stack, Path(directory)


@contextlib.contextmanager
def worker(settings: Settings, directory: Path, name="worker", prefix=()) -> Iterator[Child]:
    child = worker_process(settings, directory / f"{name}.log")
    child.command = [*prefix, *child.command]
    child.start()
    try:
        child.wait_until_ready()
        yield child
    finally:
        child.stop(kill=True)


def wait_for(condition, every=0.02, patience=600) -> float:
    """The seconds that it took."""
    started = time.perf_counter()
    while not condition():
        if time.perf_counter() - started > patience:
            raise TimeoutError
        time.sleep(every)
    return time.perf_counter() - started
