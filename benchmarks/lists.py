"""Make lists of recommendations for numbered data, the way that `reputed recommend` does."""

import numpy as np
import polars as pl

from stream_app.codec.decode import decode
from stream_app.codec.layouts import CATALOG, OFFSET, RATINGS, SENT
from stream_app.codec.stamps import Stamps
from stream_app.engine.recommendations.offline import fit_all, recommend
from stream_app.engine.state.ledger import Ledger
from stream_app.settings import Settings
from workers.recommendations.histories import Histories


def frame_of(histories: Histories) -> pl.DataFrame:
    columns = {
        "category": "default",
        "user_id": histories.user,
        "service_id": histories.service,
        "score": 1 + 4 * histories.unit,
        "time": histories.time,
        "updated_at": histories.time,
        "retracted": False,
        SENT: 0,
        OFFSET: 0,
    }
    absent = dict.fromkeys(RATINGS.schema.keys() - columns.keys())
    return pl.DataFrame(columns | absent).cast(RATINGS.schema).select(RATINGS.schema.names())


def product_lists(histories: Histories, catalog: list[bytes], **settings) -> np.ndarray:
    """Return a row of ten recommended services for each user, padded with -1."""
    chosen = Settings(**settings)
    ledger = Ledger(chosen)
    ledger.apply(RATINGS, frame_of(histories))
    if catalog:
        ledger.apply(
            CATALOG, decode(CATALOG, catalog, Stamps.in_turn([1] * len(catalog)), chosen).events
        )
    rows = recommend(ledger, fit_all(ledger), np.arange(len(ledger.users)))
    lists = np.full((histories.users, 10), -1)
    users = ledger.users.names(rows["owner"].to_numpy()).cast(pl.Int64)
    lists[users, rows["rank"] - 1] = rows["service_id"].cast(pl.Int64)
    return lists


def pushed(own: Histories, target: int, burst: bool, random) -> Histories:
    """Add 100 accounts that give the target five stars.

    As camouflage, each also rates twenty popular services as their real raters do. A burst falls
    in the last two days. Otherwise the accounts are spread over the whole time.
    """
    popular = np.argsort(-own.raters)[:50]
    day = 86_400_000_000
    first = own.time.max() - 2 * day if burst else own.time.min()
    columns = [(own.user, own.service, own.unit, own.time)]
    for account in range(own.users, own.users + 100):
        services = random.choice(popular[popular != target], 20, replace=False)
        scores = [random.choice(own.unit[own.service == service]) for service in services]
        times = random.integers(first, own.time.max()) + random.integers(0, day // 24, 21)
        columns.append((np.full(21, account), [*services, target], [*scores, 1], times))
    user, service, unit, time = map(np.concatenate, zip(*columns, strict=True))
    return Histories.of(user, own.users + 100, service, own.services, unit, time)
