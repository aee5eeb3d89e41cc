"""A category's recommender: fitted now and then, and asked about any users at any time."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from workers.arrays import Flags, Floats, Ints
from workers.recommendations.fallbacks import Fallbacks
from workers.recommendations.grey_trust import GreyTrust
from workers.recommendations.histories import Histories, Sparse, Users
from workers.recommendations.hybrid import Hybrid
from workers.recommendations.method import Method
from workers.recommendations.top_n import Picks, lifts, no_picks, pick
from workers.recommendations.validation import tuned

Name = Literal["default", "paper"]

# With fewer ratings than this, half of a user's list goes by the interests that they declared.
_SHORT_HISTORY = 5


class Lists(NamedTuple):
    picks: Picks
    predicted: Floats
    """The score that the user would give each, from 0 to 1."""
    segment: Ints


@dataclass(frozen=True)
class Recommender:
    method: Method
    fallbacks: Fallbacks

    @classmethod
    def fit(cls, users: Users, traits: Sparse, name: Name = "default") -> Self:
        """`users` has only the ratings that are believed. `traits` is services by traits."""
        method: Method
        if name == "paper" and len(users.histories):
            method = GreyTrust.fit(users, traits)
        else:
            method = tuned(Hybrid.fit(users, traits), users, traits)
        return cls(method, Fallbacks.fit(users.histories, method.segment, method.segments, traits))

    def lists(self, users: Users, barred: Flags, top: int) -> Lists:
        own, method, picks = users.histories, self.method, no_picks(len(users), top)
        neighbours, segment, emphasis = method.assess(users)
        newcomer = (own.counts < _SHORT_HISTORY) & (np.diff(users.interests.indptr) > 0)
        room = np.where(newcomer, top // 2, top)
        rated = own.starts, own.service, emphasis
        pick(picks, room, *rated, neighbours, method.voters, method.ranking, barred)
        self.fallbacks.fill(picks, users, segment, barred)
        predicted, listed = picks.lift.astype(np.float64), picks.service >= 0
        predicted[listed] += method.expect(own, listed.nonzero()[0], picks.service[listed])
        return Lists(picks, np.clip(predicted, 0, 1), segment)

    def fallback_lists(self, barred: Flags, top: int) -> Lists:
        """The category's, as that of segment -1, and then each segment's."""
        segment, nothing = np.arange(-1, self.method.segments), np.empty(0, np.int32)
        nobody = Histories.of(nothing, len(segment), nothing, len(barred), nothing, nothing)
        picks = no_picks(len(segment), top)
        self.fallbacks.fill(picks, Users.of(nobody), segment, barred)
        return Lists(picks, picks.lift, segment)

    def predict(self, users: Users, asked: Histories) -> Floats:
        """The score of each row of `asked`, which has the same users."""
        method = self.method
        neighbours, by_lift = method.assess(users).neighbours, method.ranking.by_lift
        lift = lifts(
            neighbours, method.voters, by_lift, asked.starts, asked.service, asked.services
        )
        expected = method.expect(users.histories, asked.user, asked.service)
        predicted: Floats = np.clip(expected + lift, 0, 1)
        return predicted
