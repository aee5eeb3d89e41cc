"""Work out each group member's own order of the candidates.

A declared ranking or CP-net comes first, and otherwise the member's own scores. A net learned from
those scores orders the candidates that the member has not rated.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from workers.arrays import Floats, Ints
from workers.groups.nets import Offer, Table, learned_keys, net_keys

LEARNED_FROM = 40
"""A net is learned from so many of a member's newest ratings."""
_LEARNED_ATTRIBUTES = 12
# A member's mean score is shrunk as if by this many more ratings at the candidates' mean.
_SHRINKAGE = 2
# A guess stays this far inside the scale, so it never equals what the member loved or hated.
_UNTRIED = 0.01

Basis = Literal["ranking", "cp_net", "scores", "learned"]


class Member(NamedTuple):
    """A member brings their ratings and any declared preferences to a group's choice."""

    scores: Mapping[str, float]
    """The member's score of each service, from 0 to 1, newest first."""
    ranking: Sequence[Sequence[str]] = ()
    """Services, best first, in groups that tie."""
    net: Sequence[Table] = ()


class Ballot(NamedTuple):
    """A ballot holds one member's rank of each candidate, and their satisfaction from 0 to 1."""

    ranks: Ints
    satisfaction: Floats
    basis: Basis


@dataclass(frozen=True)
class Slate:
    """A slate holds the candidates of one choice, and makes each member's ballot over them."""

    candidates: Sequence[str]
    reputation: Sequence[float | None]
    """Each candidate's published score, from 0 to 1."""
    offers: Mapping[str, Offer]
    """The attributes of the candidates, and of the rated services that a net is learned from."""

    def ballot(self, member: Member) -> Ballot:
        scores = np.array([member.scores.get(name, np.nan) for name in self.candidates])
        unrated = np.isnan(scores)
        given = member.scores.values()
        level = (sum(given) + _SHRINKAGE * self._usual_score) / (len(given) + _SHRINKAGE)
        scores[unrated] = level
        place = {name: i for i, tied in enumerate(member.ranking) for name in tied}
        ranked = [place.get(name, len(place)) for name in self.candidates]
        has_ranked = min(ranked) < len(place)
        if has_ranked or member.net:
            # Services that tie in a ranking stay tied. Otherwise each key settles the last's ties.
            further = np.vstack([net_keys(member.net, self._offered), -scores])
            ranks = _ranks(np.vstack([ranked, further * np.equal(ranked, len(place))]))
            basis: Basis = "ranking" if has_ranked else "cp_net"
            return Ballot(ranks, 1 - ranks / max(ranks.max(), 1), basis)
        # The unrated take the scores that their reputations suggest, in the order of the net.
        guessed = _ranks(np.vstack([self._learn(member), -self._reputation])[:, unrated])
        suggested = np.sort(self._reputation[unrated])[::-1] + level - self._usual_score
        scores[unrated] = suggested[np.searchsorted(np.sort(guessed), guessed)]
        scores[unrated] = np.clip(scores[unrated], _UNTRIED, 1 - _UNTRIED) - 1e-9 * guessed
        return Ballot(_ranks(-scores[None]), scores, "learned" if unrated.all() else "scores")

    def _learn(self, member: Member) -> Floats:
        recent = [name for name in list(member.scores)[:LEARNED_FROM] if name in self.offers]
        if not recent or not self._attributes:
            return np.empty((0, len(self.candidates)))
        scores = np.array([member.scores[name] for name in recent])
        rated = self._encode([self.offers[name] for name in recent])
        return learned_keys(rated, scores - scores.mean(), self._encoded, self._usual)

    def _encode(self, offers: Sequence[Offer]) -> Ints:
        """Number the offers' values. Those that no candidate has get their attribute's number."""
        columns = [
            [self._codes.get((name, offer.get(name)), other) for offer in offers]
            for other, name in enumerate(self._attributes)
        ]
        return np.array(columns, np.int64).T.copy()

    @cached_property
    def _offered(self) -> list[Offer]:
        return [self.offers.get(name, {}) for name in self.candidates]

    @cached_property
    def _attributes(self) -> list[str]:
        """The attributes worth learning: those whose values some candidates share, but not all."""
        values = Counter(pair for offer in self._offered for pair in offer.items())
        grouped: Counter[str] = Counter()
        for (name, _), count in sorted(values.items()):
            grouped[name] += count if 1 < count < len(self.candidates) else 0
        return [name for name, count in grouped.most_common(_LEARNED_ATTRIBUTES) if count]

    @cached_property
    def _codes(self) -> dict[tuple[str, Sequence[str] | None], int]:
        pairs = [(name, offer.get(name)) for name in self._attributes for offer in self._offered]
        return {pair: i for i, pair in enumerate(dict.fromkeys(pairs), len(self._attributes))}

    @cached_property
    def _encoded(self) -> Ints:
        return self._encode(self._offered)

    @cached_property
    def _usual_score(self) -> float:
        known = [score for score in self.reputation if score is not None]
        return sum(known) / len(known) if known else 0.5

    @cached_property
    def _reputation(self) -> Floats:
        return np.array([self._usual_score if s is None else s for s in self.reputation])

    @cached_property
    def _usual(self) -> Floats:
        codes = self._encoded.ravel()
        size = len(self._attributes) + len(self._codes)
        centred = np.repeat(self._reputation - self._usual_score, len(self._attributes))
        usual: Floats = np.bincount(codes, centred, size) / (np.bincount(codes, None, size) + 1)
        return usual


def _ranks(keys: Floats) -> Ints:
    """Rank the columns from 0, by the first row and then by the next. Equal columns tie."""
    order = np.lexsort(keys[::-1])
    ranks = np.zeros(len(order), np.int64)
    ranks[order[1:]] = np.cumsum((keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0))
    return ranks
