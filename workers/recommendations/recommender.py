"""Fit a category's recommender now and then, and ask it about any users at any time."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from workers.arrays import Flags, Floats, Ints
from workers.method_names import RecommenderMethod
from workers.recommendations.fallbacks import Fallbacks
from workers.recommendations.grey_trust import GreyTrust
from workers.recommendations.histories import Histories, Sparse, Users
from workers.recommendations.hybrid import Hybrid
from workers.recommendations.method import Method
from workers.recommendations.top_n import TopN, empty_top_n, fill_top_n, lifts
from workers.recommendations.validation import tuned

# With fewer ratings than this, half of a user's list goes by the interests that they declared.
_SHORT_HISTORY = 5


class Lists(NamedTuple):
    """These are the finished lists for a batch of users, with each user's segment."""

    picks: TopN
    predicted: Floats
    """The score that the user would give each listed service, from 0 to 1."""
    segment: Ints


@dataclass(frozen=True)
class Recommender:
    """A recommender makes users' lists by its method, and fills what is left from the fallbacks."""

    method: Method
    fallbacks: Fallbacks

    @classmethod
    def fit(cls, users: Users, traits: Sparse, name: RecommenderMethod = "default") -> Self:
        """Fit on `users`, who have only their believed ratings. `traits` is services by traits."""
        method: Method
        if name == "paper" and len(users.histories):
            method = GreyTrust.fit(users, traits)
        else:
            method = tuned(Hybrid.fit(users, traits), users, traits)
        return cls(method, Fallbacks.fit(users.histories, method.segment, method.segments, traits))

    def lists(self, users: Users, barred: Flags, top: int) -> Lists:
        own = users.histories
        method = self.method
        top_n = empty_top_n(len(users), top)
        neighbours, segment, emphasis = method.assess(users)
        newcomer = (own.counts < _SHORT_HISTORY) & (np.diff(users.interests.indptr) > 0)
        room = np.where(newcomer, top // 2, top)
        rated = own.starts, own.service, emphasis
        fill_top_n(top_n, room, *rated, neighbours, method.voters, method.ranking, barred)
        self.fallbacks.fill(top_n, users, segment, barred)
        predicted = top_n.lift.astype(np.float64)
        listed = top_n.service >= 0
        predicted[listed] += method.expect(own, listed.nonzero()[0], top_n.service[listed])
        return Lists(top_n, np.clip(predicted, 0, 1), segment)

    def fallback_lists(self, barred: Flags, top: int) -> Lists:
        """Return the category's list, as that of segment -1, and then each segment's list."""
        segment = np.arange(-1, self.method.segments)
        nothing = np.empty(0, np.int32)
        nobody = Histories.of(nothing, len(segment), nothing, len(barred), nothing, nothing)
        top_n = empty_top_n(len(segment), top)
        self.fallbacks.fill(top_n, Users.of(nobody), segment, barred)
        return Lists(top_n, top_n.lift, segment)

    def predict(self, users: Users, asked: Histories) -> Floats:
        """The score of each row of `asked`, which has the same users."""
        method = self.method
        neighbours = method.assess(users).neighbours
        by_lift = method.ranking.by_lift
        lift = lifts(
            neighbours, method.voters, by_lift, asked.starts, asked.service, asked.services
        )
        expected = method.expect(users.histories, asked.user, asked.service)
        predicted: Floats = np.clip(expected + lift, 0, 1)
        return predicted
