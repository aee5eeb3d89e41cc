"""Fill the lists of users with little history, by declared interest, segment and category."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from workers.arrays import Flags, Floats, Ints, kernel
from workers.recommendations.histories import Histories, Sparse, Users
from workers.recommendations.neighbours import greatest
from workers.recommendations.top_n import CATEGORY, INTEREST, SEGMENT, TopN

_SEGMENT_DEPTH = 200
# A trait offers so many of its best services.
_TRAIT_DEPTH = 2_000
# The share of an interest's score that a service gets for being liked at all.
_LIKED_SHARE = 0.25


class _ServicesByTrait(NamedTuple):
    """This index lists the services that have each trait, best liked first."""

    starts: Ints
    service: Ints


@dataclass(frozen=True)
class Fallbacks:
    """The fallbacks rank the best-liked services of the category, each segment and each trait."""

    appeal: Floats
    """How well liked each service is, up to 1."""
    raters: Ints
    best: Ints
    by_segment: Ints
    """Each segment's services, best first and padded with -1. The last row is for no segment."""
    segment_appeal: Floats
    by_trait: _ServicesByTrait

    @classmethod
    def fit(cls, histories: Histories, segment: Ints, segments: int, traits: Sparse) -> Self:
        appeal = _appeal(histories.service, histories.liking, histories.services)
        best = np.argsort(-appeal, kind="stable").astype(np.int32)
        by_segment = np.full((segments + 1, _SEGMENT_DEPTH), -1, np.int32)
        segment_appeal = np.zeros(by_segment.shape, np.float32)
        theirs = segment[histories.user]
        for number in range(segments):
            rows = np.flatnonzero(theirs == number)
            liked = _appeal(histories.service[rows], histories.liking[rows], histories.services)
            top = greatest(liked, _SEGMENT_DEPTH)
            by_segment[number, : len(top)] = top
            segment_appeal[number, : len(top)] = liked[top]
        ranked = traits[best].tocsc()
        by_trait = _ServicesByTrait(ranked.indptr.astype(np.int64), best[ranked.indices])
        return cls(appeal, histories.raters, best, by_segment, segment_appeal, by_trait)

    def fill(self, top_n: TopN, users: Users, segment: Ints, barred: Flags) -> None:
        """Fill the places that are left. Scores never rise down a list."""
        own = users.histories
        interests = users.interests
        declared = (
            interests.indptr.astype(np.int64),
            interests.indices.astype(np.int64),
            interests.data,
        )
        lists = self.appeal, self.best, self.by_segment, self.segment_appeal
        _fill(top_n, own.starts, own.service, declared, self.by_trait, segment, lists, barred)


def _appeal(service: Ints, liking: Floats, services: int) -> Floats:
    """Score each service up to 1 by its likes, marked down by the share of raters who gave none."""
    likes = np.bincount(service, liking, services)
    appeal = likes**2 / (np.bincount(service, minlength=services) + 1)
    scaled: Floats = appeal / max(appeal.max(initial=0), 1e-9)
    return scaled.astype(np.float32)


@kernel
def _fill(
    top_n: TopN,
    starts: Ints,
    rated: Ints,
    declared: tuple[Ints, Ints, Floats],
    by_trait: _ServicesByTrait,
    segment: Ints,
    lists: tuple[Floats, Ints, Ints, Floats],
    barred: Flags,
) -> None:
    appeal, best, by_segment, segment_appeal = lists
    excluded = barred.copy()
    top = top_n.service.shape[1]
    match = np.zeros(len(barred), np.float32)
    trait_of = np.zeros(len(barred), np.int32)
    for user in range(len(segment)):
        if top_n.service[user, top - 1] >= 0:
            continue
        at = int((top_n.service[user] >= 0).sum())
        own = rated[starts[user] : starts[user + 1]]
        excluded[own] = True
        excluded[top_n.service[user, :at]] = True
        interests = slice(declared[0][user], declared[0][user + 1])
        if interests.stop > interests.start:
            traits = declared[1][interests]
            weights = declared[2][interests]
            for i in np.argsort(weights, kind="mergesort"):
                first, end = by_trait.starts[traits[i]], by_trait.starts[traits[i] + 1]
                having = by_trait.service[first:end]
                for service in having[:_TRAIT_DEPTH]:
                    liked = 1 - _LIKED_SHARE * (1 - np.sqrt(appeal[service]))
                    match[service] += weights[i] * liked * (not excluded[service])
                    trait_of[service] = traits[i]
            whole = np.abs(weights).sum()
            for service in greatest(match, top - at):
                at = _add(top_n, user, at, service, match[service] / whole, INTEREST, excluded)
                top_n.because[user, at - 1] = trait_of[service]
            match[:] = 0
        for i, service in enumerate(by_segment[segment[user]]):
            if at < top and service >= 0 and not excluded[service]:
                score = segment_appeal[segment[user], i]
                at = _add(top_n, user, at, service, score, SEGMENT, excluded)
        for service in best:
            if at == top:
                break
            if not excluded[service]:
                at = _add(top_n, user, at, service, appeal[service], CATEGORY, excluded)
        excluded[own] = barred[own]
        excluded[top_n.service[user, :at]] = False


@kernel
def _add(
    top_n: TopN, user: int, at: int, service: int, score: float, reason: int, excluded: Flags
) -> int:
    top_n.service[user, at] = service
    top_n.reason[user, at] = reason
    excluded[service] = True
    top_n.score[user, at] = min(score, top_n.score[user, at - 1]) if at else score
    return at + 1
