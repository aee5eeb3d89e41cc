"""This module generates the ratings of the demo's marketplace, second by second."""

import time
from itertools import product

import numpy as np
import polars as pl

from reputed.times import DAY, SECOND
from stream_app.codec.layouts import RATINGS
from workers.evaluation.marketplace import Marketplace
from workers.evaluation.sample import Sample

CATEGORY = "default"
ATTACK_SECOND = 6
NAMES = [
    f"{place}-{trade}"
    for place, trade in product(
        ("harbour", "maple", "summit", "willow"), ("books", "cycles", "prints", "tools")
    )
]

_TROUBLE = np.linspace(-4.0, 0.6, len(NAMES))
_HISTORY = 1_600
_RATINGS_PER_SECOND = 24
_FAKES_PER_SECOND = 20
_ATTACK_SECONDS = 6


class Story:
    """The story is a year of honest ratings, then live ones, and an attack with fake top marks."""

    def __init__(self, seed: int) -> None:
        self._market = Marketplace(len(NAMES), seed, verified_share=0.8, popularity_sd=0.4)
        # Sixteen random services may happen to be alike, so these span the range.
        self._market.trouble = np.random.default_rng(seed).permutation(_TROUBLE)
        self.quality = self._market.quality
        self.target = int(self.quality.argmin())
        """The worst service, which buys top marks."""
        self.fakes = 0
        self._totals = np.zeros(len(NAMES))
        self._counts = np.zeros(len(NAMES))

    @property
    def averages(self) -> list[float]:
        averages: list[float] = (self._totals / np.maximum(self._counts, 1)).tolist()
        return averages

    def history(self) -> pl.DataFrame:
        today = int(time.time()) * SECOND // DAY
        sample = self._market.ratings(_HISTORY, today - 365, 364)
        return self._events(sample, "buyer", sample.day * DAY)

    def at(self, second: int) -> pl.DataFrame:
        now = time.time_ns() // 1000
        events = [self._events(self._market.ratings(_RATINGS_PER_SECOND), "buyer", now)]
        if ATTACK_SECOND <= second < ATTACK_SECOND + _ATTACK_SECONDS:
            ones = np.ones(_FAKES_PER_SECOND, np.int64)
            users = self.fakes + np.arange(_FAKES_PER_SECOND)
            fakes = Sample(users, self.target * ones, 5.0 * ones, ones, ones == 0)
            events.append(self._events(fakes, "fake", now))
            self.fakes += _FAKES_PER_SECOND
        return pl.concat(events)

    def _events(self, sample: Sample, who: str, micros: object) -> pl.DataFrame:
        np.add.at(self._totals, sample.service, sample.score)
        np.add.at(self._counts, sample.service, 1)
        times = np.broadcast_to(np.asarray(micros), len(sample))
        return pl.DataFrame(
            {
                "category": [CATEGORY] * len(sample),
                "time": times,
                "updated_at": times,
                "retracted": [False] * len(sample),
                "user_id": [f"{who}-{user}" for user in sample.user],
                "service_id": [NAMES[service] for service in sample.service],
                "score": sample.score,
                "verified": sample.verified,
            }
        ).match_to_schema(RATINGS.schema, missing_columns="insert")
