"""Trace each service's plain average and its score over a few days of its history.

The score on a day comes from the ratings up to then, weighed with what is known now.
"""

import numpy as np

from workers.arrays import Floats, Ints, kernel
from workers.grading.model import Scores
from workers.ratings import Ratings

POINTS = 12


def trends(ratings: Ratings, scores: Scores) -> tuple[Ints, Ints, Floats, Floats]:
    """Return each point's service, day, average and score. The score is NaN without `running`."""
    ends = _ends(ratings.starts, ratings.day)
    day = ratings.day[ends - 1]
    kept = (np.diff(day, prepend=np.int32(0)) > 0) & (day[:, :1] < day[:, -1:])
    services = np.nonzero(kept)[0]
    counts = ends[kept] - ratings.starts[services]
    average = ratings.sums_before(ratings.score, ends)[kept] / counts
    score = scores.running(ends)[kept] if scores.running else np.full(len(services), np.nan)
    return services, day[kept], average, score


@kernel
def _ends(starts: Ints, day: Ints) -> Ints:
    """Find the row after each point's day. The points lie closer together towards the present."""
    ends = np.empty((len(starts) - 1, POINTS), np.int64)
    for service in range(len(ends)):
        days = day[starts[service] : starts[service + 1]]
        first = days[np.searchsorted(days[:-1], 1)]
        for point in range(POINTS):
            back = (days[-1] - first) * (POINTS - 1 - point) ** 2 // (POINTS - 1) ** 2
            ends[service, point] = starts[service] + np.searchsorted(days, days[-1] - back + 1)
    return ends
