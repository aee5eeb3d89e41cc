"""List the newest discounted ratings of each service, for its explanation."""

from collections import defaultdict

import numpy as np

from reputed.results import DiscountedRating
from stream_app.engine.grading.findings import date_of, reason_in_words
from stream_app.engine.state.views import View
from stream_app.engine.tables.interning import IdTable
from workers.arrays import Flags
from workers.manipulation.detection import NO_STORY
from workers.manipulation.weights import Weights

_LISTED_RATINGS = 20


def list_discounted(
    view: View, weights: Weights | None, suspect: Flags, users: IdTable
) -> dict[int, list[DiscountedRating]]:
    """Return the newest discounted ratings of each service, by its slot.

    `suspect` says which of the view's given ratings are discounted.
    """
    ratings = view.given
    rows = np.flatnonzero(suspect)
    if not len(rows):
        return {}
    places = rows
    if view.repeats:
        # A user's ratings of one day come in no particular order.
        places = view.repeats.place[rows]
        keys = ratings.allowed[rows], ratings.score[rows], places, ratings.day[rows]
        order = np.lexsort((*keys, ratings.service[rows]))
        rows = rows[order]
        places = places[order]
    service = ratings.service[rows]
    is_listed = np.searchsorted(service, service, "right") - np.arange(len(rows)) <= _LISTED_RATINGS
    rows = rows[is_listed][::-1]
    places = places[is_listed][::-1]
    weight = np.zeros(len(rows))
    reasons = np.full(len(rows), NO_STORY)
    if weights:
        every = view.repeats.weights(weights.weight) if view.repeats else weights.weight
        weight = every[rows].round(3)
        reasons = np.where(ratings.allowed[rows], weights.reason[places], NO_STORY)
    is_upward = view.ratings.unit[places] > 0.5
    columns = {
        "user_id": users.names(view.users[places]).to_list(),
        "score": ratings.score[rows].tolist(),
        "day": map(date_of, ratings.day[rows].tolist()),
        "weight": weight.tolist(),
        "reason": map(reason_in_words, reasons.tolist(), is_upward.tolist(), strict=True),
    }
    listed = defaultdict(list)
    for slot, *fields in zip(ratings.service[rows].tolist(), *columns.values(), strict=True):
        listed[slot].append(DiscountedRating(**dict(zip(columns, fields, strict=True))))
    return listed
