"""Compile or load the kernels ahead of their first use, so that no event waits for them."""

import msgspec
import numpy as np

from stream_app.codec.decode import decode
from stream_app.codec.layouts import RATINGS, TRANSACTIONS
from stream_app.codec.stamps import Stamps
from stream_app.engine.grading.offline import grade_all
from stream_app.engine.recommendations.offline import fit_all
from stream_app.engine.recommendations.user_queue import UserQueue
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings
from workers.grading import methods
from workers.ratings import Ratings


def warm_up_method(settings: Settings) -> None:
    """This runs no Polars query, whose pool of threads would make it unsafe to fork afterwards."""
    user, service = np.divmod(np.arange(180), 6)
    score = np.where(user * service % 3, *settings.scale)
    methods.fit(Ratings.of(user, service, score, scale=settings.scale), settings.method)


def warm_up(settings: Settings) -> None:
    grade_all(small_ledger(settings), explain=True)


def warm_up_recommendations(settings: Settings) -> None:
    """Grades need not wait for this."""
    ledger = small_ledger(settings)
    recommenders = fit_all(ledger)
    queue = UserQueue(ledger)
    queue.take_off(np.arange(1))
    everywhere = np.ones(2, np.bool_)
    queue.record(recommenders.batch(queue.next_users(everywhere, False)).lists())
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
    warm_up_recommendations(Settings())
