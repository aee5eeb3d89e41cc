"""Say what some ratings count for in the published grades, and why."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from reputed.answers import Weight
from stream_app.codec.layouts import RATINGS
from stream_app.engine.grading.doubts import Doubts
from stream_app.engine.grading.findings import BLOCKED_REASON, reason_in_words
from stream_app.engine.grading.rescoring import CurrentModels
from stream_app.engine.state.copying import copy_rows
from stream_app.engine.state.ledger import Ledger
from stream_app.engine.state.views import View
from stream_app.engine.tables.columns import Columns
from workers.arrays import Floats, Ints
from workers.grading.consensus import Consensus
from workers.grading.model import Model
from workers.manipulation.detection import NO_STORY
from workers.ratings import BLOCKED, TRUSTED

_RULINGS: dict[int, Literal["blocked", "trusted"]] = {BLOCKED: "blocked", TRUSTED: "trusted"}
# From here on, a weight is shown as a full vote.
_NEARLY_FULL = 0.995


class Weigher:
    """This weighs ratings with their category's last model and their service's last doubts."""

    def __init__(self, ledger: Ledger, models: CurrentModels, doubts: Mapping[int, Doubts]) -> None:
        self._ledger = ledger
        self._models = models
        self._doubts = doubts

    def weights(self, rows: Ints) -> dict[int, Weight]:
        """Return the weights of a few standing ratings, by row."""
        table = self._ledger.tables[RATINGS]
        users = table["user_id"][rows]
        related = self._ledger.ratings_of(users)
        raters, histories = np.unique(table["user_id"][related], return_counts=True)
        if table.has("transaction_id") and self._ledger.guests.flags[users].any():
            # The guests who rate one order are one rater.
            orders = table["transaction_id"][rows]
            same_order = np.isin(table["transaction_id"], orders[orders >= 0])
            related = np.union1d(related, np.flatnonzero(same_order))
        services = self._ledger.merges.target(table["service_id"][related])
        related = related[np.isin(services, self._ledger.merges.target(table["service_id"][rows]))]
        found = self.columns(related)
        places = np.searchsorted(related, rows).tolist()
        counts = histories[np.searchsorted(raters, users)].tolist()
        return {
            row: Weight(
                weight=round(float(found["weight"][place]), 3),
                discounted=bool(found["discounted"][place]),
                reason=_reason(found, place),
                ruling=_RULINGS.get(found["ruling"][place]),
                rater_ratings=count,
            )
            for row, place, count in zip(rows.tolist(), places, counts, strict=True)
        }

    def columns(self, rows: Ints) -> Columns:
        """Weigh any number of rows. They must include all of each user's ratings of a service."""
        found = Columns(
            weight=(np.float64, 0),
            discounted=(np.bool_, False),
            ruling=(np.int8, 0),
            story=(np.int8, NO_STORY),
            upward=(np.bool_, False),
            verified=(np.bool_, False),
            bought=(np.bool_, False),
            repeats=(np.int32, 1),
        )
        found.grow_to(len(rows))
        if len(rows):
            for view, model in self._models.views_of(copy_rows(self._ledger, rows)):
                for name, values in self._weigh(view, model).items():
                    found[name][view.rows] = values
        return found

    def _weigh(self, view: View, model: Model | None) -> dict[str, Floats]:
        ratings = view.ratings
        weight = np.ones(len(ratings))
        if isinstance(model, Consensus):
            weight = model.weight_model.raters.weight(ratings)
        is_suspect = np.zeros(len(ratings), np.bool_)
        story = np.full(len(ratings), NO_STORY)
        ruling = ratings.ruling.copy()
        for slot, service in enumerate(view.services.tolist()):
            if doubts := self._doubts.get(service):
                own = np.arange(*ratings.starts[slot : slot + 2])
                own = own[np.isin(view.users[own], doubts.raters)]
                theirs = np.searchsorted(doubts.raters, view.users[own])
                weight[own] = doubts.weight[theirs]
                is_suspect[own] = doubts.is_suspect[theirs]
                story[own] = doubts.reason[theirs]
                ruling[own] = doubts.ruling[theirs]
        place = view.repeats.place if view.repeats else np.arange(len(ratings))
        ruling = np.where(view.given.ruling != 0, view.given.ruling, ruling[place])
        return {
            "weight": view.repeats.weights(weight) if view.repeats else weight * ratings.allowed,
            "discounted": is_suspect[place] | (ruling == BLOCKED),
            "ruling": ruling,
            "story": story[place],
            "upward": ratings.unit[place] > 0.5,
            "verified": view.given.verified,
            "bought": (ratings.verified | ratings.bad_order)[place],
            "repeats": np.bincount(place, view.given.allowed)[place],
        }


def _reason(found: Columns, place: int) -> str:
    ruling, story, repeats = (int(found[name][place]) for name in ("ruling", "story", "repeats"))
    if ruling == BLOCKED:
        return BLOCKED_REASON
    if ruling == TRUSTED:
        reason = "Trusted by a moderator"
    elif story != NO_STORY:
        reason = reason_in_words(story, bool(found["upward"][place]))
    elif found["weight"][place] * repeats >= _NEARLY_FULL:
        reason = "Counts in full"
    elif found["bought"][place]:
        reason = "From a buyer with a short history"
    else:
        reason = "From a rater with a short history, or no verified purchase"
    return f"{reason}. This user's {repeats:,} ratings share one vote" if repeats > 1 else reason
