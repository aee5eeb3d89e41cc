"""What the inquiry found about one service, in words."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from reputed.results import DiscountedRating, Finding
from stream_app.engine.frozen import View
from stream_app.engine.interning import Ids
from workers.arrays import Flags, Ints
from workers.manipulation import cohorts, inquiry
from workers.manipulation.defence import Weighed

_LISTED_RATINGS = 20
_BLOCKED = "Blocked by a moderator"
_WHO = {
    cohorts.EVERYONE: "",
    cohorts.UNVERIFIED: " from users with no verified purchase",
    cohorts.RING: " from a ring of accounts that rate in lockstep",
    cohorts.NEWCOMERS: " from users with no other rating",
}
_WHEN = {
    inquiry.EVER: "",
    inquiry.BURST: ", in a burst of three days",
    inquiry.CAMPAIGN: ", within three weeks",
    inquiry.LATELY: ", lately",
}


class Found(NamedTuple):
    service: int
    """The ledger's code."""
    finding: Finding
    month: str
    """When it mostly happened. Unlike the other details, this hardly moves as ratings arrive."""
    age: int
    """Days from its last rating to the newest that was graded with it. 0 when undated."""


def describe(
    view: View, weighed: Weighed | None, suspect: Flags, slot: int, users: Ids, today: int
) -> tuple[list[Found], list[DiscountedRating]]:
    ratings = view.ratings
    first, end = ratings.starts[slot : slot + 2]
    rows = first + np.flatnonzero(suspect[first:end])
    found, reasons = [], {-1: _BLOCKED}
    for number, story in enumerate(weighed.verdicts.findings[slot] if weighed else ()):
        if weighed is None or story["cohort"] == inquiry.NOTHING:
            break
        is_change = story["cohort"] == inquiry.CHANGE
        if is_change:
            days = ratings.day[story["first"] : story["end"]]
        else:
            days = ratings.day[rows[weighed.verdicts.finding[rows] == number]]
        reasons[number] = _reason(int(story["cohort"]), int(story["period"]), story["upward"])
        dated = days[days > 0] if days.any() else days
        finding = Finding(
            kind="change" if is_change else "attack",
            direction="up" if story["upward"] else "down",
            reason=reasons[number],
            ratings=len(days),
            first_day=_date(dated[0]),
            last_day=_date(dated[-1]),
        )
        month = str(_date(dated[0 if is_change else len(dated) // 2]))[:7]
        age = today - int(dated[-1]) if dated[-1] else 0
        found.append(Found(int(view.services[slot]), finding, month, age))

    newest: Ints = rows[::-1][:_LISTED_RATINGS]
    listed = [
        DiscountedRating(
            user_id=user,
            score=ratings.score[row],
            day=_date(ratings.day[row]),
            weight=round(weighed.weight[row], 3) if weighed else 0,
            reason=reasons[weighed.verdicts.finding[row] if weighed else -1],
        )
        for row, user in zip(newest, users.names(view.users[newest]), strict=True)
    ]
    return found, listed


def _reason(cohort: int, period: int, upward: bool) -> str:
    if cohort == inquiry.CHANGE:
        scores = "higher" if upward else "lower"
        return f"The usual raters have scored it {scores} for weeks, so older ratings count less"
    who = _WHO.get(cohort)
    if who is None:
        fewest, most = cohorts.history_of(cohort)
        who = f" from users with {fewest} {f'to {most}' if most else 'or more'} ratings"
    return f"Too many {'high' if upward else 'low'} scores{who}{_WHEN[period]}"


def _date(day: int) -> date | None:
    return date(1970, 1, 1) + timedelta(days=int(day)) if day else None
