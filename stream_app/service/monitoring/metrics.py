"""Report a worker's figures to Prometheus."""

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
    """This reads the figures afresh whenever Prometheus asks."""

    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        health = self._health
        counters = health.context.counters
        for name, text, label, counts in (
            ("events", "Events applied at home.", "topic", counters.applied),
            ("forwarded_events", "Events sent on to their home.", "topic", counters.forwarded),
            ("dead_letters", "Messages refused.", "topic", counters.dead_letters),
            (
                "outdated_events",
                "Events that lost to a stored version.",
                "topic",
                counters.outdated,
            ),
            ("job_failures", "Runs of a periodic job that failed.", "task", counters.failures),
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
        oldest = {"checkpoint": health.checkpoint_age()}
        for pipeline in health.manager.pipelines:
            lag.add_metric([str(pipeline.partition.number)], pipeline.partition.lag.total)
            for job, age in pipeline.schedule.ages().items():
                oldest[job] = max(age, oldest.get(job, 0))
        for job, age in oldest.items():
            ages.add_metric([job], age)
        yield from (lag, ages)
        yield GaugeMetricFamily("reputed_problems", "As /ready lists.", len(health.problems()))
        memory = health.executor.memory
        yield GaugeMetricFamily("reputed_job_memory_bytes", "Used by running jobs.", memory)
        yield HistogramMetricFamily(
            "reputed_event_delay_seconds",
            "From an event's Kafka timestamp until the publication that follows it.",
            list(zip([*map(str, DELAY_BOUNDS), "+Inf"], accumulate(counters.delays), strict=True)),
            counters.total_delay,
        )
