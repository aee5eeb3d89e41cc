"""Recommend by the default method, which combines the votes of a user's neighbours with EASE."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from workers.arrays import Floats, Ints, vector_kernel
from workers.recommendations.baseline import Baseline
from workers.recommendations.clouds import clouds, likeness
from workers.recommendations.ease import Ease, fit_ease
from workers.recommendations.histories import Histories, Sparse, Users, common_traits, unit_rows
from workers.recommendations.method import PARTS, Assessment, Parts
from workers.recommendations.neighbours import Raters, find_neighbours, index_raters
from workers.recommendations.segments import Segments
from workers.recommendations.top_n import Ranking, Voters

_TRAITS = 32
# The recent part of a history fades over about so many ratings.
_FADING_RATINGS = 10
_SEGMENT_BOOST = 1.2
# Having chosen a service says this much of a user's taste even when they disliked it.
_CHOICE = 0.3


@dataclass(frozen=True)
class Hybrid:
    """This method ranks services by the votes of similar users, and by EASE for popular ones.

    A neighbour's weight comes from the overlap of the two histories, adjusted by each of the
    paper's `parts`: grey relation, trust clouds, interests and segments.
    """

    population: Histories
    voters: Voters
    raters: Raters
    ease: Ease
    baseline: Baseline
    segmentation: Segments
    segment: Ints
    common: Ints
    """The traits that interests are compared on."""
    usual_shares: Floats
    interest: Floats
    cloud: Floats
    recency: float = 0.15
    """The share of a history's weight that goes to its latest ratings."""
    damping: float = 0.15
    """A service's votes are divided by its number of raters to this power."""
    parts: Parts = PARTS

    @classmethod
    def fit(cls, users: Users, traits: Sparse) -> Self:
        own = users.histories
        common = common_traits(traits, _TRAITS)
        baseline = Baseline.fit(own, traits[:, common])
        segmentation = Segments.fit(own)
        residuals = baseline.residuals(own)
        shares = _shares(users, baseline.traits, common)
        usual = shares.sum(axis=0) / max(shares.any(axis=1).sum(), 1)
        return cls(
            population=own,
            voters=Voters(own.starts, own.service, own.liking, residuals),
            raters=index_raters(own, residuals),
            ease=fit_ease(own),
            baseline=baseline,
            segmentation=segmentation,
            segment=segmentation.segment_of(own),
            common=common,
            usual_shares=usual,
            interest=_interest(shares, usual),
            cloud=clouds(own),
        )

    @property
    def segments(self) -> int:
        return len(self.segmentation.modes)

    @cached_property
    def ranking(self) -> Ranking:
        damping = (self.population.raters + 1.0) ** -self.damping
        return Ranking(self.ease, damping.astype(np.float32), False)

    def assess(self, users: Users) -> Assessment:
        own = users.histories
        segment = self.segmentation.segment_of(users.histories)
        # Undated ratings all share one age, which must not fade to nothing.
        fading = np.exp((own.ago[own.starts[own.user]] - own.ago) / _FADING_RATINGS)
        fading *= own.counts[own.user] / own.sum_by_user(fading)[own.user]
        emphasis = (1 - self.recency + self.recency * fading).astype(np.float32)
        residuals = self.baseline.residuals(own)
        grey = "grey relation" in self.parts
        neighbours = find_neighbours(self.raters, own, users.slot, emphasis, residuals, grey)
        other, weight = neighbours
        if weight.any():
            if "trust clouds" in self.parts:
                weight *= likeness(clouds(own)[:, None], self.cloud[other])
            if "interests" in self.parts and len(self.common):
                shares = _shares(users, self.baseline.traits, self.common)
                cosine = _cosines(_interest(shares, self.usual_shares), self.interest, other)
                weight *= np.sqrt(np.maximum(1 + cosine, 0) / 2)
            if "segments" in self.parts:
                weight[self.segment[other] == segment[:, None]] *= _SEGMENT_BOOST
        return Assessment(neighbours, segment, emphasis * (_CHOICE + (1 - _CHOICE) * own.liking))

    def expect(self, histories: Histories, user: Ints, service: Ints) -> Floats:
        return self.baseline.predict(histories, user, service)


def _shares(users: Users, traits: Sparse, common: Ints) -> Floats:
    """Each trait's share of a user's history. What they declare counts as much again."""
    shares = np.zeros((len(users), len(common)), np.float32)
    for weights in (users.histories.matrix() @ traits, users.interests[:, common]):
        shares += unit_rows(weights.toarray())
    return unit_rows(shares)


def _interest(shares: Floats, usual: Floats) -> Floats:
    return unit_rows((shares - usual) * shares.any(axis=1, keepdims=True)).astype(np.float32)


@vector_kernel
def _cosines(own: Floats, others: Floats, other: Ints) -> Floats:
    cosines = np.zeros(other.shape, np.float32)
    for user in range(len(own)):
        for i in range(other.shape[1]):
            for trait in range(own.shape[1]):
                cosines[user, i] += own[user, trait] * others[other[user, i], trait]
    return cosines
