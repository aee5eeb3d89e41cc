"""Lists for users whose history says too little: by declared interest, segment and category."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from workers.arrays import Flags, Floats, Ints, kernel
from workers.recommendations.histories import Histories, Sparse, Users
from workers.recommendations.neighbours import greatest
from workers.recommendations.top_n import CATEGORY, INTEREST, SEGMENT, Picks

_SEGMENT_DEPTH = 200
# A trait offers so many of its best services.
_TRAIT_DEPTH = 2_000
# The share of an interest's score that a service gets for being liked at all.
_LIKED_SHARE = 0.25


class _Shelves(NamedTuple):
    """Each trait's services, best first."""

    starts: Ints
    service: Ints


@dataclass(frozen=True)
class Fallbacks:
    appeal: Floats
    """How well liked each service is, up to 1."""
    raters: Ints
    best: Ints
    by_segment: Ints
    """A row a segment, best first and then -1. The last row is for users in none."""
    segment_appeal: Floats
    shelves: _Shelves

    @classmethod
    def fit(cls, histories: Histories, segment: Ints, segments: int, traits: Sparse) -> Self:
        appeal = _appeal(histories.service, histories.liking, histories.services)
        best = np.argsort(-appeal, kind="stable").astype(np.int32)
        by_segment = np.full((segments + 1, _SEGMENT_DEPTH), -1, np.int32)
        segment_appeal, theirs = np.zeros(by_segment.shape, np.float32), segment[histories.user]
        for number in range(segments):
            rows = np.flatnonzero(theirs == number)
            liked = _appeal(histories.service[rows], histories.liking[rows], histories.services)
            top = greatest(liked, _SEGMENT_DEPTH)
            by_segment[number, : len(top)], segment_appeal[number, : len(top)] = top, liked[top]
        ranked = traits[best].tocsc()
        shelves = _Shelves(ranked.indptr.astype(np.int64), best[ranked.indices])
        return cls(appeal, histories.raters, best, by_segment, segment_appeal, shelves)

    def fill(self, picks: Picks, users: Users, segment: Ints, barred: Flags) -> None:
        """Fill the places that are left. Scores never rise down a list."""
        own, wishes = users.histories, users.interests
        declared = wishes.indptr.astype(np.int64), wishes.indices.astype(np.int64), wishes.data
        lists = self.appeal, self.best, self.by_segment, self.segment_appeal
        _fill(picks, own.starts, own.service, declared, self.shelves, segment, lists, barred)


def _appeal(service: Ints, liking: Floats, services: int) -> Floats:
    """Likes, marked down by the share of raters who gave none."""
    likes = np.bincount(service, liking, services)
    appeal = likes**2 / (np.bincount(service, minlength=services) + 1)
    scaled: Floats = appeal / max(appeal.max(initial=0), 1e-9)
    return scaled.astype(np.float32)


@kernel
def _fill(
    picks: Picks,
    starts: Ints,
    rated: Ints,
    declared: tuple[Ints, Ints, Floats],
    shelves: _Shelves,
    segment: Ints,
    lists: tuple[Floats, Ints, Ints, Floats],
    barred: Flags,
) -> None:
    appeal, best, by_segment, segment_appeal = lists
    shut, top = barred.copy(), picks.service.shape[1]
    match, trait_of = np.zeros(len(barred), np.float32), np.zeros(len(barred), np.int32)
    for user in range(len(segment)):
        if picks.service[user, top - 1] >= 0:
            continue
        at = int((picks.service[user] >= 0).sum())
        own = rated[starts[user] : starts[user + 1]]
        shut[own] = True
        shut[picks.service[user, :at]] = True
        wishes = slice(declared[0][user], declared[0][user + 1])
        if wishes.stop > wishes.start:
            traits, weights = declared[1][wishes], declared[2][wishes]
            for i in np.argsort(weights, kind="mergesort"):
                shelf = shelves.service[shelves.starts[traits[i]] : shelves.starts[traits[i] + 1]]
                for service in shelf[:_TRAIT_DEPTH]:
                    liked = 1 - _LIKED_SHARE * (1 - np.sqrt(appeal[service]))
                    match[service] += weights[i] * liked * (not shut[service])
                    trait_of[service] = traits[i]
            whole = np.abs(weights).sum()
            for service in greatest(match, top - at):
                at = _add(picks, user, at, service, match[service] / whole, INTEREST, shut)
                picks.because[user, at - 1] = trait_of[service]
            match[:] = 0
        for i, service in enumerate(by_segment[segment[user]]):
            if at < top and service >= 0 and not shut[service]:
                at = _add(picks, user, at, service, segment_appeal[segment[user], i], SEGMENT, shut)
        for service in best:
            if at == top:
                break
            if not shut[service]:
                at = _add(picks, user, at, service, appeal[service], CATEGORY, shut)
        shut[own] = barred[own]
        shut[picks.service[user, :at]] = False


@kernel
def _add(
    picks: Picks, user: int, at: int, service: int, score: float, reason: int, shut: Flags
) -> int:
    picks.service[user, at], picks.reason[user, at], shut[service] = service, reason, True
    picks.score[user, at] = min(score, picks.score[user, at - 1]) if at else score
    return at + 1
