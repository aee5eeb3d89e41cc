"""Suggest the accounts that act with some known ones, across a ledger's categories."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from reputed.answers import Associate
from stream_app.codec.layouts import RATINGS
from stream_app.engine.inspection.selections import users_named
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.tables.interning import IdTable
from workers.arrays import Flags, Floats, Ints
from workers.manipulation.associates import SIDES, closeness, opinions


@dataclass(frozen=True)
class AssociatesRequest:
    """This is a copy of what the search needs, so that it can run beside the worker's ingest."""

    user: Ints
    """This and the next two have an entry for each rating."""
    service: Ints
    score: Floats
    scales: Floats
    """Each service's lowest and highest score."""
    names: IdTable
    spelling: Ints
    """This and the rest have an entry for each user's code."""
    is_known: Flags
    is_left_out: Flags

    @classmethod
    def of(cls, ledger: Ledger, users: list[str], category: int | None) -> AssociatesRequest | None:
        """Start from these users or else from the blocked ones. None means that there are none."""
        codes = np.arange(len(ledger.users))
        spelling = ledger.users.spelling(codes)
        if users:
            is_known = np.isin(codes, users_named(ledger, users))
        else:
            is_known = np.isin(spelling, list(ledger.moderation.blocked_users))
        if not is_known.any():
            return None
        table = ledger.tables[RATINGS]
        categories = ledger.services.category
        rows = ledger.rows_for(
            RATINGS, categories > 0 if category is None else categories == category
        )
        scales = np.array([ledger.settings.scale_of(name) for name in ledger.category_names])
        is_left_out = is_known | ledger.guests.flags | (ledger.moderation.on_users(codes) != 0)
        return cls(
            table["user_id"][rows],
            ledger.merges.target(table["service_id"][rows]),
            table["score"][rows],
            scales[categories],
            ledger.users.table(),
            spelling,
            is_known,
            is_left_out,
        )


def associates(request: AssociatesRequest, count: int) -> list[Associate]:
    # One account has a code in each of its categories.
    _, code, account = np.unique(request.spelling, return_index=True, return_inverse=True)
    rater = account.astype(np.int32)[request.user]
    opinion = opinions(request.service, request.score, request.scales)
    is_known = request.is_known[code]
    close = closeness(rater, opinion, is_known) * ~request.is_left_out[code]
    near = np.flatnonzero(close > 0)
    found = pl.DataFrame({"account": near, "closeness": close[near].astype(np.float32)})
    found = found.with_columns(user_id=request.names.names(code[near]))
    best = found.top_k(count, by=["closeness", "user_id"], reverse=[False, True])

    is_held = np.zeros(SIDES * len(request.scales), np.bool_)
    is_held[opinion[is_known[rater]]] = True
    ratings = np.bincount(rater, minlength=len(code))
    shared = np.bincount(rater[is_held[opinion]], minlength=len(code))
    return [
        Associate(user_id=user, closeness=value, ratings=ratings[place], shared=shared[place])
        for place, value, user in best.iter_rows()
    ]
