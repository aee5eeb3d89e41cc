"""This module generates the demo's orders, and states its rule."""

import time

import msgspec
import numpy as np
import polars as pl

from reputed.events import Rule
from stream_app.codec.decode import decode
from stream_app.codec.layouts import CATALOG, TRANSACTIONS, Layout
from stream_app.codec.stamps import Stamps
from stream_app.demo.story import NAMES, Story
from stream_app.settings import Settings
from workers.arrays import Ints

RULE = Rule(name="late", measure="metrics.late", above=0.25, days=90, at_most=3)
REFUNDS_SECOND = 3

_HISTORY_EACH = 80
_HISTORY_SECONDS = 80 * 86_400
_USUAL_REFUNDS = 0.02
_USUAL_LATE = 0.05
_OFTEN_LATE = 0.5
_REFUNDS_PER_SECOND = 4
_REFUND_SECONDS = 10


class Orders:
    """Every service sells alike, but the best one starts to refund, and the next is often late."""

    def __init__(self, story: Story, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self.refunder, self._latecomer = np.argsort(-story.quality)[:2].tolist()
        self.refunds = 0
        self._count = 0

    def rule(self) -> pl.DataFrame:
        return _events(CATALOG, [RULE.model_dump(exclude_none=True)])

    def history(self) -> pl.DataFrame:
        services = np.repeat(np.arange(len(NAMES)), _HISTORY_EACH)
        return _events(TRANSACTIONS, self._orders(services, _USUAL_REFUNDS, _HISTORY_SECONDS))

    def at(self, second: int) -> pl.DataFrame:
        orders = self._orders(np.arange(len(NAMES)), _USUAL_REFUNDS)
        if REFUNDS_SECOND <= second < REFUNDS_SECOND + _REFUND_SECONDS:
            orders += self._orders(np.full(_REFUNDS_PER_SECOND, self.refunder), refunded=1)
            self.refunds += _REFUNDS_PER_SECOND
        return _events(TRANSACTIONS, orders)

    def _orders(self, services: Ints, refunded: float, spread: int = 0) -> list[dict[str, object]]:
        orders: list[dict[str, object]] = []
        for service in services.tolist():
            self._count += 1
            late = _OFTEN_LATE if service == self._latecomer else _USUAL_LATE
            order = {
                "transaction_id": self._count,
                "user_id": f"customer-{self._count}",
                "service_id": NAMES[service],
                "outcome": "refunded" if self._random.random() < refunded else "completed",
                "metrics": {"late": int(self._random.random() < late)},
                "time": time.time() - spread * self._random.random(),
            }
            orders.append(order)
        return orders


def _events(layout: Layout, events: list[dict[str, object]]) -> pl.DataFrame:
    stamps = Stamps.in_turn(np.full(len(events), time.time() * 1000))
    return decode(layout, list(map(msgspec.json.encode, events)), stamps, Settings()).events
