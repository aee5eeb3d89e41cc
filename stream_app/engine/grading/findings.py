"""Put into words why some of a service's ratings lost weight, or why it seems to have changed."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from reputed.results import DiscountedRating, Finding
from stream_app.engine.state.views import View
from stream_app.engine.tables.interning import IdTable
from workers.arrays import Flags, Ints
from workers.manipulation import cohorts, stories
from workers.manipulation.detection import NO_STORY
from workers.manipulation.weights import BELIEVED, RING, Weights
from workers.ratings import BLOCKED, Ratings

_LISTED_RATINGS = 20
# A change raises an alert once the oldest ratings count for less than this.
_CLEAR_CHANGE = 0.75
# A burst that is an alert of its own follows more quiet days than this, and has so many a day.
_QUIET_DAYS, _BURST_PER_DAY = 2, 5
_BLOCKED = "Blocked by a moderator"
_WHO = {
    cohorts.EVERYONE: "",
    cohorts.UNVERIFIED: " from users with no verified purchase",
    cohorts.NEWCOMERS: " from users with no other rating",
}
_WHEN = {
    stories.EVER: "",
    stories.BURST: ", in a burst of three days",
    stories.CAMPAIGN: ", within three weeks",
    stories.LATELY: ", lately",
}


class AlertCandidate(NamedTuple):
    """This is a finding that is clear enough for an alert."""

    service: int
    """The ledger's code."""
    finding: Finding
    mark: str
    """Tells it from others of its kind, and hardly changes as ratings arrive."""
    raters: Ints
    """The ledger's codes."""
    age: int
    """Days from its last rating to the newest that was graded with it. 0 when undated."""


class _Story(NamedTuple):
    """A story is some ratings of one service, and what is said of them."""

    kind: Literal["attack", "change"]
    upward: bool
    reason: str
    rows: Ints
    is_clear: bool


def describe(
    view: View, weights: Weights, slot: int, is_contested: bool, today: int
) -> tuple[list[Finding], list[AlertCandidate]]:
    """Return all of a service's findings, and those that deserve an alert."""
    stories = _stories(view, weights, slot)
    clear = [
        story
        for story in stories
        if story.is_clear or (is_contested and story.kind == "attack" and not story.upward)
    ]
    found = []
    for story in _episodes(clear, view.ratings.day):
        last = int(view.ratings.day[story.rows[-1]])
        candidate = AlertCandidate(
            service=int(view.services[slot]),
            finding=_finding(story, view.ratings.day),
            mark=_mark(story, view.ratings, slot),
            raters=view.users[story.rows],
            age=today - last if last else 0,
        )
        found.append(candidate)
    return [_finding(story, view.ratings.day) for story in stories], found


def _finding(story: _Story, day: Ints) -> Finding:
    days = day[story.rows]
    dated = days[days > 0] if days.any() else days
    return Finding(
        kind=story.kind,
        direction="up" if story.upward else "down",
        reason=story.reason,
        ratings=len(days),
        first_day=_date(dated[0]),
        last_day=_date(dated[-1]),
    )


def _episodes(stories: list[_Story], day: Ints) -> Iterator[_Story]:
    """Join the stories of one kind and direction, and part them where a later burst begins."""
    for kind in dict.fromkeys((story.kind, story.upward) for story in stories):
        alike = [story for story in stories if (story.kind, story.upward) == kind]
        main = max(alike, key=lambda story: len(story.rows))
        rows = np.unique(np.concatenate([story.rows for story in alike]))
        days = day[rows]
        firsts = np.flatnonzero(np.diff(days, prepend=-_QUIET_DAYS - 1) > _QUIET_DAYS)
        ends = np.append(firsts[1:], len(rows))
        is_burst = ends - firsts >= _BURST_PER_DAY * (days[ends - 1] - days[firsts] + 1)
        for part in np.split(rows, firsts[is_burst][1:] if main.kind == "attack" else []):
            yield main._replace(rows=part)


def _mark(story: _Story, ratings: Ratings, slot: int) -> str:
    """Return the month in which a change began, or an attack's busiest day."""
    days = ratings.day[story.rows]
    if story.kind == "change":
        return str(_date(days[days > 0][0] if days.any() else 0))[:7]
    distinct, counts = np.unique(days, return_counts=True)
    busiest = distinct[counts.argmax()]
    own = slice(*ratings.starts[slot : slot + 2])
    # An attack that follows a blocked one on the same day is another.
    blocked = np.count_nonzero((ratings.ruling[own] == BLOCKED) & (ratings.day[own] == busiest))
    return f"{_date(busiest)} {blocked}"


def _stories(view: View, weights: Weights, slot: int) -> list[_Story]:
    ratings = view.ratings
    first, end = ratings.starts[slot : slot + 2]
    rows = first + np.flatnonzero(weights.reason[first:end] != NO_STORY)
    reasons = weights.reason[rows]
    upward = (ratings.unit[rows] > 0.5) & (reasons != BELIEVED)
    told = []
    for reason, up in sorted(set(zip(reasons.tolist(), upward.tolist(), strict=True))):
        own = rows[(reasons == reason) & (upward == up)]
        if reason == BELIEVED:
            told.append(_Story("change", up, _reason(reason, up), own, True))
        else:
            suspects = own[weights.suspect[own]]
            is_clear = len(suspects) > 0
            told.append(
                _Story("attack", up, _reason(reason, up), suspects if is_clear else own, is_clear)
            )
    if (turn := weights.turn[slot]) >= 0:
        before, since = (
            weights.honest[part] @ ratings.unit[part] / max(weights.honest[part].sum(), 1e-9)
            for part in (slice(first, turn), slice(turn, end))
        )
        scores = "higher" if since > before else "lower"
        said = f"The usual raters have scored it {scores} for weeks, so older ratings count less"
        is_clear = weights.current[first] < _CLEAR_CHANGE
        told.append(_Story("change", since > before, said, np.arange(turn, end), is_clear))
    return told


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
        "day": map(_date, ratings.day[rows].tolist()),
        "weight": weight.tolist(),
        "reason": map(_reason, reasons.tolist(), is_upward.tolist(), strict=True),
    }
    listed = defaultdict(list)
    for slot, *fields in zip(ratings.service[rows].tolist(), *columns.values(), strict=True):
        listed[slot].append(DiscountedRating(**dict(zip(columns, fields, strict=True))))
    return listed


@cache
def _reason(reason: int, upward: bool) -> str:
    if reason == NO_STORY:
        return _BLOCKED
    if reason == BELIEVED:
        return "Unusually many buyers have complained, and they are believed"
    excess = f"Too many {'high' if upward else 'low'} scores"
    if reason == RING:
        return f"{excess} from a ring of accounts that rate in lockstep"
    period, cohort = divmod(int(reason), cohorts.COHORTS)
    who = _WHO.get(cohort)
    if who is None:
        fewest, most = cohorts.history_of(cohort)
        who = f" from users with {fewest} {f'to {most}' if most else 'or more'} ratings"
    return f"{excess}{who}{_WHEN[period]}"


def _date(day: int) -> date | None:
    return date(1970, 1, 1) + timedelta(days=int(day)) if day else None
