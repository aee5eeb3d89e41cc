"""Watch Redis for events to show."""

import json
import threading
import time

import polars as pl
from redis import Redis

from benchmarks import workload
from stream_app.settings import Settings

_TICK = 0.01
_PATIENCE_SECONDS = 600


def count_in(record: str | None) -> int:
    return json.loads(record)["ratings"] if record else 0


def _deals_in(explanation: str | None) -> float:
    profile = json.loads(explanation or "{}").get("profile")
    return profile["measures"].get("transactions", 0) if profile else 0


class Drain:
    """Made beforehand, so that counting the backlog is not timed."""

    def __init__(self, settings: Settings, backlog: pl.DataFrame) -> None:
        self._redis, self._names = workload.redis(settings), settings.names
        self._is_deals = "outcome" in backlog
        places = backlog.select("category", pl.col("service_id").cast(pl.String))
        counts = places.group_by(pl.all(), maintain_order=True).len()
        # Explanations give four digits.
        self._wanted = {
            (category, service): float(f"{count:.4g}") if self._is_deals else count
            for category, service, count in counts.iter_rows()
        }
        self._last = places.tail(20).rows()

    def seconds(self) -> float:
        """A few services are watched cheaply, and all are checked once those are right."""
        started, wrong = time.perf_counter(), list(self._wanted)
        workload.wait_for(lambda: not self._wrong(self._last))
        while True:
            wrong = self._wrong(wrong)
            if not wrong:
                return time.perf_counter() - started
            workload.wait_for(lambda some=wrong[-20:]: not self._wrong(some))

    def _wrong(self, places):
        part, count = ("explanations", _deals_in) if self._is_deals else ("grades", count_in)
        pipeline, by_category = self._redis.pipeline(transaction=False), {}
        for category, service in places:
            by_category.setdefault(category, []).append(service)
        for category, services in by_category.items():
            pipeline.hmget(self._names.key(category, part), services)
        return [
            (category, service)
            for (category, services), records in zip(
                by_category.items(), pipeline.execute(), strict=True
            )
            for service, record in zip(services, records, strict=True)
            if count(record) != self._wanted[category, service]
        ]


def live_delays(
    redis: Redis, settings: Settings, backlog: pl.DataFrame, live: pl.DataFrame, rate: int
) -> list[float]:
    """A hundred times a second, one rating is watched until its service's count includes it."""
    counts = pl.concat([backlog, live]).select(pl.int_range(1, pl.len() + 1).over("service_id"))
    counts, services = counts.to_series()[len(backlog) :], live["service_id"]
    messages, step = workload.messages(live), int(rate * _TICK)
    client, topic = workload.producer(settings), settings.names.topic("ratings")
    sent: list[tuple[str, int, float]] = []

    def send() -> None:
        started = time.perf_counter()
        for first in range(0, len(messages), step):
            due = started + first / rate
            time.sleep(max(0, due - time.perf_counter()))
            for message in messages[first : first + step]:
                client.produce(topic, message, workload.CATEGORY)
            client.poll(0)
            sent.append((services[first], counts[first], due))
        client.flush()

    sender = threading.Thread(target=send)
    sender.start()
    key, delays, waiting = settings.names.key(workload.CATEGORY, "grades"), [], []
    while sender.is_alive() or sent or waiting:
        waiting += [sent.pop(0) for _ in range(len(sent))]
        records = redis.hmget(key, [service for service, _, _ in waiting]) if waiting else []
        now, still = time.perf_counter(), []
        for (service, count, due), record in zip(waiting, records, strict=True):
            if count_in(record) >= count:
                delays.append(now - due)
            elif now - due > _PATIENCE_SECONDS:
                raise TimeoutError(f"a rating of {service} never showed")
            else:
                still.append((service, count, due))
        waiting = still
        time.sleep(0.02)
    return delays
