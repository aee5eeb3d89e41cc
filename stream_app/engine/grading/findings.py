"""Put into words why some of a service's ratings lost weight, or why it seems to have changed."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np

from reputed.results import Finding
from stream_app.engine.catalog.alert_ids import Kind
from stream_app.engine.state.views import View
from workers.arrays import Ints
from workers.manipulation import cohorts, stories
from workers.manipulation.detection import NO_STORY
from workers.manipulation.weights import BELIEVED, RING, Weights
from workers.ratings import BLOCKED, Ratings

_EPOCH = date(1970, 1, 1)
# A change raises an alert once the oldest ratings count for less than this.
_CLEAR_CHANGE = 0.75
# A burst that is an alert of its own follows more quiet days than this, and has so many a day.
_QUIET_DAYS, _BURST_PER_DAY = 2, 5
BLOCKED_REASON = "Blocked by a moderator"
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
    mark: tuple[int, int]
    """The `day` and the `serial` of its id. They hardly change as ratings arrive."""
    raters: Ints
    """The ledger's codes."""
    age: int
    """Days from its last rating to the newest that was graded with it. 0 when undated."""
    stake: float
    """How far its ratings move the service's average, as a share of the scale."""


class _Story(NamedTuple):
    """A story is some ratings of one service, and what is said of them."""

    kind: Kind
    upward: bool
    reason: str
    rows: Ints
    is_clear: bool


class Episode(NamedTuple):
    """An episode is what one alert is about: stories of one kind, with no long pause in them."""

    kind: Kind
    upward: bool
    rows: Ints
    """The ratings that a verdict is on. Those of a change are the ones that go its way."""
    story: _Story


def describe(
    view: View, weights: Weights, slot: int, is_contested: bool, today: int
) -> tuple[list[Finding], list[AlertCandidate]]:
    """Return all of a service's findings, and those that deserve an alert."""
    stories = _stories(view, weights, slot)
    service = int(view.services[slot])
    found = []
    for episode in _episodes(view, weights, slot, stories, is_contested):
        rows = episode.rows
        if service in view.covered:
            given = view.rows[view.repeats.latest[rows] if view.repeats else rows]
            # Once resolved, it is raised again only when it has doubled.
            if 2 * np.isin(given, view.covered[service]).sum() > len(rows):
                continue
        last = int(view.ratings.day[episode.story.rows[-1]])
        candidate = AlertCandidate(
            service=service,
            finding=_finding(episode.story, view.ratings.day),
            mark=_mark(episode.story, view.ratings, slot),
            raters=view.users[rows],
            age=today - last if last else 0,
            stake=_stake(view.ratings, weights, slot, rows),
        )
        found.append(candidate)
    return [_finding(story, view.ratings.day) for story in stories], found


def episodes(view: View, weights: Weights, slot: int, is_contested: bool) -> list[Episode]:
    return _episodes(view, weights, slot, _stories(view, weights, slot), is_contested)


def _episodes(
    view: View, weights: Weights, slot: int, stories: list[_Story], is_contested: bool
) -> list[Episode]:
    clear = [
        story
        for story in stories
        if story.is_clear or (is_contested and story.kind == "attack" and not story.upward)
    ]
    found = []
    for story in _joined(clear, view.ratings.day):
        rows = story.rows
        if story.kind == "change":
            usual, _ = _average_without(view.ratings, weights, slot, rows)
            unit = view.ratings.unit[rows]
            goes_its_way = unit > usual if story.upward else unit < usual
            rows = rows[goes_its_way] if goes_its_way.any() else rows
        found.append(Episode(story.kind, bool(story.upward), rows, story))
    return found


def _average_without(
    ratings: Ratings, weights: Weights, slot: int, rows: Ints
) -> tuple[float, float]:
    """Return the average of the service's other believed ratings, and how many there are."""
    own = slice(*ratings.starts[slot : slot + 2])
    honest = weights.honest
    # One more at the middle of the scale, since there may be no others.
    count = honest[own].sum() - honest[rows].sum() + 1
    total = honest[own] @ ratings.unit[own] - honest[rows] @ ratings.unit[rows] + 0.5
    return float(total / count), float(count)


def _stake(ratings: Ratings, weights: Weights, slot: int, rows: Ints) -> float:
    average, count = _average_without(ratings, weights, slot, rows)
    return abs(float(np.sum(ratings.unit[rows] - average))) / (count + len(rows))


def _finding(story: _Story, day: Ints) -> Finding:
    days = day[story.rows]
    dated = days[days > 0] if days.any() else days
    return Finding(
        kind=story.kind,
        direction="up" if story.upward else "down",
        reason=story.reason,
        ratings=len(days),
        first_day=date_of(dated[0]),
        last_day=date_of(dated[-1]),
    )


def _joined(stories: list[_Story], day: Ints) -> Iterator[_Story]:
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


def _mark(story: _Story, ratings: Ratings, slot: int) -> tuple[int, int]:
    """Return the month in which a change began, or an attack's busiest day."""
    days = ratings.day[story.rows]
    if story.kind == "change":
        first = int(days[days > 0][0]) if days.any() else 0
        return first - (_EPOCH + timedelta(first)).day + 1, 0
    distinct, counts = np.unique(days, return_counts=True)
    busiest = distinct[counts.argmax()]
    own = slice(*ratings.starts[slot : slot + 2])
    # An attack that follows a blocked one on the same day is another.
    blocked = np.count_nonzero((ratings.ruling[own] == BLOCKED) & (ratings.day[own] == busiest))
    return int(busiest), int(blocked)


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
            told.append(_Story("change", up, reason_in_words(reason, up), own, True))
        else:
            suspects = own[weights.suspect[own]]
            is_clear = len(suspects) > 0
            told.append(
                _Story(
                    "attack",
                    up,
                    reason_in_words(reason, up),
                    suspects if is_clear else own,
                    is_clear,
                )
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


@cache
def reason_in_words(reason: int, upward: bool) -> str:
    if reason == NO_STORY:
        return BLOCKED_REASON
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


def date_of(day: int) -> date | None:
    return _EPOCH + timedelta(days=int(day)) if day else None
