"""Apply the resolutions that list no ratings, and so rule on whatever their finding has."""

from collections import defaultdict

import numpy as np

from stream_app.engine.catalog.alert_ids import AlertId
from stream_app.engine.grading.findings import Episode, episodes
from stream_app.engine.state.snapshot import Snapshot
from stream_app.engine.state.views import View, view_with
from workers.arrays import Ints
from workers.grading.model import Model, Scores

# An attack's busiest day can move as it grows, but one this far away is another attack.
_SAME_ATTACK_DAYS = 21


def with_verdicts(
    view: View, snapshot: Snapshot, model: Model, slots: Ints, scores: Scores
) -> tuple[View, Scores]:
    """Find each one's ratings from the `scores` without it, and then score again with it."""
    unlisted = defaultdict(list)
    for verdict in view.verdicts:
        if verdict.rows is None:
            unlisted[verdict.service].append(verdict)
    if not unlisted or not scores.weighed:
        return view, scores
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
    view = view_with(view, snapshot, verdicts)
    return view, model.score(view.ratings, slots)


def _rows_of(alert: AlertId, found: list[Episode], day: Ints) -> Ints:
    def days_away(episode: Episode) -> int:
        return int(np.abs(day[episode.rows] - alert.day).min())

    alike = [
        episode
        for episode in found
        if (episode.kind, episode.upward) == (alert.kind, alert.upward)
        and len(episode.rows)
        and (alert.kind == "change" or days_away(episode) <= _SAME_ATTACK_DAYS)
    ]
    return min(alike, key=days_away).rows if alike else np.empty(0, np.int64)
