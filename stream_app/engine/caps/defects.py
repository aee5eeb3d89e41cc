"""Cap the services of a category that have too many bad orders, and say why."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from reputed.events import DEFECTS
from reputed.results import Cap
from stream_app.engine.caps.norms import Norm, Present
from stream_app.engine.state.profile_counts import COMPLETED
from workers.arrays import Ints
from workers.grading.defects import AT_MOST, Judgement, Orders, buyer_weight, limit, pairs_of

_EPOCH = date(1970, 1, 1)


def fit_norm(
    orders: pl.DataFrame, present: Present, ring_users: Ints
) -> tuple[Norm, dict[int, Cap]]:
    """Judge all of a category's orders. Return its norm, and the caps by service."""
    services, weighed = _weighed(orders, present, ring_users)
    judgement = Judgement.of(weighed, len(services))
    return Norm(present, ring_users, services, judgement.usual), _caps(judgement, services, present)


def defect_caps(orders: pl.DataFrame, present: Present, norm: Norm) -> dict[int, Cap]:
    """Judge some services by all of their orders, and return the caps by service."""
    services, weighed = _weighed(orders, present, norm.ring_users)
    return _caps(Judgement.of(weighed, len(services), norm.usual_for(services)), services, present)


def _weighed(orders: pl.DataFrame, present: Present, ring_users: Ints) -> tuple[Ints, Orders]:
    column = {name: orders[name].to_numpy() for name in orders.columns if name != "metrics"}
    has_orders = np.bincount(column["service"]) > 0
    services = np.flatnonzero(has_orders)
    is_bad = column["outcome"] != COMPLETED
    pair = pairs_of(column["service"], column["user"])
    weight = buyer_weight(pair, is_bad, column["good"], column["bad"])
    weight[np.isin(column["user"], ring_users)] = 0
    return services, Orders(
        service=(np.cumsum(has_orders) - 1)[column["service"]],
        pair=pair,
        age=present.ages(column["day"], of_orders=True),
        is_bad=is_bad,
        weight=np.where(column["trusted"], 1, weight),
    )


def _caps(judgement: Judgement, services: Ints, present: Present) -> dict[int, Cap]:
    failed_days = judgement.failed_days()
    if not failed_days.any():
        return {}
    needed = judgement.buyers_to_pass()
    return {
        int(services[slot]): _cap(
            judgement, slot, int(failed_days[slot]), int(needed[slot]), present
        )
        for slot in np.flatnonzero(failed_days).tolist()
    }


def _cap(judgement: Judgement, slot: int, days: int, needed: int, present: Present) -> Cap:
    tally = judgement.tallies[days]
    usual = judgement.usual[days][slot]
    rate = tally.bad[slot] / tally.buyers[slot]
    when = f"in the last {days} days" if present.order_day else "in all"
    sentences = [
        f"Of its {tally.orders[slot]:,} orders {when}, {tally.bad_orders[slot]:,} were refunded, "
        "disputed, failed or cancelled, so its grade is at most "
        f"{AT_MOST}. With each buyer counted once that is {rate:.1%}, where {usual:.1%} is "
        f"expected in this category and the limit is {limit(usual):.1%}.",
        "One more buyer whose order goes well would lift this cap."
        if needed == 1
        else f"{needed:,} more buyers whose orders go well would lift this cap.",
    ]
    if present.order_day:
        last = _EPOCH + timedelta(present.day - int(tally.youngest[slot]))
        sentences.append(
            f"So does time: its last bad order was on {last}, and each counts for 90 days, or for "
            "a year while sales are few."
        )
    return Cap(
        by=DEFECTS,
        at_most=AT_MOST,
        measure="defect_rate",
        value=round(rate, 4),
        limit=round(float(limit(usual)), 4),
        count=int(tally.orders[slot]),
        days=days,
        reason=" ".join(sentences),
        usual=round(usual, 4),
        orders_to_lift=needed,
    )
