"""Hold ratings out, measure lists against them, and so choose recency and damping."""

from dataclasses import replace

import numpy as np

from workers.arrays import Flags, Ints, spread
from workers.recommendations.histories import LIKED, Histories, Sparse, Users
from workers.recommendations.hybrid import Hybrid
from workers.recommendations.method import Assessment
from workers.recommendations.top_n import empty_top_n, fill_top_n

TOP = 10
_HELD_OUT = 0.2
_RECENCIES = (0.05, 0.15, 0.35)
_DAMPINGS = (0.0, 0.15, 0.4)
_MOST_RATINGS = 200_000
# With fewer users to test on, the choice would be noise, and the middle values stand.
_LEAST_ASKED = 100
_MOST_ASKED = 500


def latest_fifth(histories: Histories, random: np.random.Generator) -> Flags:
    """Flag the latest fifth of each user's ratings. Among those of equal time, chance decides."""
    order = np.lexsort((random.random(len(histories)), histories.ago, histories.user))
    held = np.empty(len(histories), np.bool_)
    place = np.arange(len(histories)) - histories.starts[histories.user]
    counts = histories.counts[histories.user]
    held[order] = (place < _HELD_OUT * counts) & (counts > 1)
    return held


def random_fifth(histories: Histories, random: np.random.Generator) -> Flags:
    return random.random(len(histories)) < _HELD_OUT


def ndcg(lists: Ints, held_out: Histories) -> float:
    """Return the mean nDCG over the users who liked something held out, or NaN if nobody did."""
    liked = held_out.only(held_out.unit >= LIKED)
    asked = np.flatnonzero(liked.counts)
    if not len(asked):
        return np.nan
    wanted = liked.user.astype(np.int64) << 32 | liked.service
    hits = np.isin(asked[:, None] << 32 | lists[asked], wanted)
    gains = 1 / np.log2(np.arange(2, 2 + lists.shape[1]))
    ideal = np.cumsum(gains)[np.minimum(liked.counts[asked], len(gains)) - 1]
    return float(np.mean(hits @ gains / ideal))


def tuned(hybrid: Hybrid, users: Users, traits: Sparse) -> Hybrid:
    """Return the method with the recency and damping that do best on held-out ratings.

    A list should hold both what a user wants next and what suits their whole taste. So half of the
    users hold out their latest fifth, and the others a random fifth.
    """
    raters = np.flatnonzero(users.histories.counts > 1)
    if len(raters) < _LEAST_ASKED:
        return hybrid
    share = min(1, _MOST_RATINGS / len(users.histories))
    some = users[spread(raters, max(int(share * len(raters)), _LEAST_ASKED))]
    own = some.histories
    random = np.random.default_rng(0)
    asked = spread(np.arange(len(some)), _MOST_ASKED)
    kind = np.full(len(some), -1)
    kind[asked] = np.arange(len(asked)) % 2
    held = (kind[own.user] == 0) & latest_fifth(own, random)
    held |= (kind[own.user] == 1) & random_fifth(own, random)
    rest = Users.of(own.only(~held), interests=some.interests)
    trial = Hybrid.fit(rest, traits)
    askers = rest[asked]
    answers = own.only(held).of_users(asked)

    def quality(candidate: Hybrid, assessment: Assessment) -> float:
        top_n = empty_top_n(len(askers), TOP)
        rated = askers.histories
        neighbours, _, emphasis = assessment
        asking = np.full(len(askers), TOP), rated.starts, rated.service, emphasis, neighbours
        fill_top_n(
            top_n, *asking, trial.voters, candidate.ranking, np.zeros(own.services, np.bool_)
        )
        return float(np.nan_to_num(ndcg(top_n.service, answers)))

    # The current value goes first, so that it wins a tie.
    recencies = dict.fromkeys((hybrid.recency, *_RECENCIES))
    assessments = {r: replace(trial, recency=r).assess(askers) for r in recencies}
    recency = max(assessments, key=lambda r: quality(trial, assessments[r]))
    dampings = dict.fromkeys((hybrid.damping, *_DAMPINGS))
    damping = max(dampings, key=lambda d: quality(replace(trial, damping=d), assessments[recency]))
    return replace(hybrid, recency=recency, damping=damping)
