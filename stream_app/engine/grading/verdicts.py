"""Apply the resolutions that list no ratings, and so rule on whatever their finding has."""

from collections import defaultdict

import numpy as np

from stream_app.engine.catalog.alert_ids import AlertId
from stream_app.engine.grading.findings import Episode, episodes
from stream_app.engine.state.snapshot import Snapshot
from stream_app.engine.state.views import View, view_with
from workers.arrays import Ints
from workers.grading.model import Scores

# The day in an attack's id had some of its ratings. A change's start may move by some weeks.
_NEAR_DAYS = {"attack": (0, 0), "change": (-31, 62)}


def with_found_verdicts(view: View, snapshot: Snapshot, scores: Scores) -> View | None:
    """Find each one's ratings from the `scores` without it. None means that there are none."""
    unlisted = defaultdict(list)
    for verdict in view.verdicts:
        if verdict.rows is None:
            unlisted[verdict.service].append(verdict)
    if not unlisted or not scores.weighed:
        return None
    verdicts = [verdict for verdict in view.verdicts if verdict.rows is not None]
    for slot in np.flatnonzero(np.isin(view.services, list(unlisted))).tolist():
        found = episodes(view, scores.weighed, slot, scores.contested[slot])
        given = view.rows[slice(*view.given.starts[slot : slot + 2])]
        for verdict in unlisted[view.services[slot]]:
            raters = view.users[_rows_of(verdict.alert, found, view.ratings.day)]
            is_covered = np.isin(snapshot.user[given], raters)
            is_covered &= snapshot.time[given] <= verdict.time
            verdicts.append(verdict._replace(rows=given[is_covered]))
            # What one verdict has covered, a later one was not about.
            given = given[~is_covered]
    return view_with(view, snapshot, verdicts)


def _rows_of(alert: AlertId, found: list[Episode], day: Ints) -> Ints:
    first, last = (alert.day + days for days in _NEAR_DAYS[alert.kind])
    for episode in found:
        days = day[episode.rows]
        is_alike = (episode.kind, episode.upward) == (alert.kind, alert.upward)
        if is_alike and np.any((first <= days) & (days <= last)):
            return episode.rows
    return np.empty(0, np.int64)
