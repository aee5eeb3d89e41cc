"""Compile or load the kernels ahead of their first use, so that no event waits for them."""

import msgspec
import numpy as np

from stream_app.codec.decode import decode
from stream_app.codec.layouts import RATINGS, TRANSACTIONS
from stream_app.codec.stamps import Stamps
from stream_app.engine.grading.offline import grade_all
from stream_app.engine.recommendations.offline import fitted_advisor
from stream_app.engine.recommendations.queue import Queue
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings


def warm_up(settings: Settings) -> None:
    grade_all(small_ledger(settings), settings, explain=True)


def warm_up_advice(settings: Settings) -> None:
    """Grades need not wait for this."""
    ledger = small_ledger(settings)
    queue, advisor = Queue(ledger, settings.top), fitted_advisor(ledger, settings)
    queue.take_off(np.arange(1))
    everywhere = np.ones(2, np.bool_)
    queue.record(advisor.turn(queue.next_users(everywhere, False)).advice())
    queue.next_users(everywhere, False)


def small_ledger(settings: Settings) -> Ledger:
    scale = settings.scale_of("warm-up")
    messages = [
        msgspec.json.encode(
            {
                "category": "warm-up",
                "user_id": u,
                "service_id": s,
                "score": scale[u * s % 3 == 0],
                "text": f"review {u}",
            }
        )
        for u in range(30)
        for s in range(6)
    ]
    ledger = Ledger(settings)
    deal = {
        "category": "warm-up",
        "transaction_id": 0,
        "user_id": 0,
        "service_id": 0,
        "outcome": "completed",
    }
    deals = [msgspec.json.encode(deal | {"retracted": True, "time": 0}), msgspec.json.encode(deal)]
    for layout, some in ((RATINGS, messages), (TRANSACTIONS, deals)):
        ledger.apply(layout, decode(layout, some, Stamps.in_turn([1] * len(some)), settings).events)
    return ledger


if __name__ == "__main__":
    warm_up(Settings())
    warm_up_advice(Settings())
