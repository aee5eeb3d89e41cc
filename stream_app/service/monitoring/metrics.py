"""A worker's figures for Prometheus."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from reputed.names import INPUTS
from stream_app.service.counters import DELAY_BOUNDS
from stream_app.service.monitoring.health import Health

_JOBS = ("refresh", "rescore", "publish", "retrain", "resegment", "lists", "checkpoint")


class Metrics(Collector):
    def __init__(self, vitals: Health) -> None:
        self._vitals = vitals

    def collect(self) -> Iterator[Metric]:
        vitals, meter = self._vitals, self._vitals.meter
        for name, text, label, counts in (
            ("events", "Events applied at home.", "topic", meter.applied),
            ("forwarded_events", "Events sent on to their home.", "topic", meter.forwarded),
            ("dead_letters", "Messages refused.", "topic", meter.dead_letters),
            ("outdated_events", "Events that lost to a stored version.", "topic", meter.outdated),
            ("job_failures", "Runs of a periodic job that failed.", "task", meter.failures),
        ):
            counter = CounterMetricFamily(f"reputed_{name}", text, labels=[label])
            for value in INPUTS if label == "topic" else _JOBS:
                counter.add_metric([value], counts[value])
            yield counter

        lag = GaugeMetricFamily("reputed_lag_events", "Events waiting.", labels=["partition"])
        ages = GaugeMetricFamily(
            "reputed_job_age_seconds",
            "Time since a job last ran, at most, among what has changed since.",
            labels=["task"],
        )
        oldest = {"checkpoint": vitals.checkpoint_age()}
        for number, partition in vitals.holdings.by_number.items():
            lag.add_metric([str(number)], partition.lag.total)
            oldest |= {k: max(v, oldest.get(k, 0)) for k, v in partition.schedule.ages().items()}
        for job, age in oldest.items():
            ages.add_metric([job], age)
        yield from (lag, ages)
        yield GaugeMetricFamily("reputed_problems", "As /ready lists.", len(vitals.problems()))
        yield HistogramMetricFamily(
            "reputed_event_delay_seconds",
            "From an event's Kafka timestamp until the publication that follows it.",
            list(zip([*map(str, DELAY_BOUNDS), "+Inf"], accumulate(meter.delays), strict=True)),
            meter.total_delay,
        )
