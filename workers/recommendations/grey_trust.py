"""Recommend as the Mean Shift paper does, by grey fill-in, segments and trust clouds.

A user's interest in a trait is their mean score of the services that have it. Where services have
no traits, the most-rated services stand in for them. Users are compared with an even sample of
everyone, which is all of a small category.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from workers.arrays import Floats, Ints, kernel, spread
from workers.recommendations.clouds import clouds, likeness
from workers.recommendations.ease import fit_ease
from workers.recommendations.histories import Histories, Sparse, Users, common_traits, unit_rows
from workers.recommendations.method import Assessment
from workers.recommendations.neighbours import RHO, Neighbours, greatest
from workers.recommendations.top_n import Ranking, Voters
from workers.segments import modes

_TRAITS = 32
_SAMPLE = 1_000
_NEIGHBOURS = 30
_QUANTILE = 0.3
_BANDS = 5


@dataclass(frozen=True)
class _Interests:
    """This turns users' histories and declarations into a table of their interest in each trait."""

    traits: Sparse
    common: Ints | None

    def table(self, users: Users) -> Floats:
        """Return scores from 1 to 5, or NaN for a gap. A declared interest fills its gap."""
        own = users.histories
        counts = (own.matrix() @ self.traits).toarray()
        table = (own.matrix(1 + 4 * own.unit) @ self.traits).toarray() / np.maximum(counts, 1)
        table = np.where(counts > 0, table, np.nan).astype(np.float64)
        if self.common is not None:
            declared = users.interests[:, self.common].toarray()
            declared /= np.maximum(np.abs(declared).max(axis=1, keepdims=True), 1e-9)
            table = np.where(np.isnan(table) & (declared != 0), 3 + 2 * declared, table)
        return table


@dataclass(frozen=True)
class GreyTrust:
    """This method finds a user's neighbours within their segment, by interests and by trust."""

    voters: Voters
    ranking: Ranking
    segment: Ints
    modes: Floats
    interests: _Interests
    sample: Ints
    table: Floats
    """The table of interests. It and the fields below have a row for each user in `sample`."""
    centred: Floats
    cloud: Floats
    trust: Floats

    @classmethod
    def fit(cls, users: Users, traits: Sparse) -> Self:
        own = users.histories
        common = common_traits(traits, _TRAITS)
        interests = _Interests(traits[:, common], common)
        if not len(common):
            popular = np.argsort(-own.raters, kind="stable")[:_TRAITS]
            itself = sparse.eye_array(own.services, dtype=np.float32, format="csr")
            interests = _Interests(itself[:, popular], None)
        sample = spread(np.flatnonzero(own.counts), _SAMPLE)
        table = interests.table(users[sample])
        all_clouds = clouds(own)
        filled = _fill_in(table, table)
        cloud = all_clouds[sample]
        bandwidth = max(modes.estimate_bandwidth(filled, _QUANTILE), 1e-6)
        found, labels = modes.label_by_visits(filled, bandwidth)
        # The others are placed when they ask.
        segment = np.full(own.users, -1)
        segment[sample] = labels
        fellows = labels[:, None] == labels
        trust = (likeness(cloud[:, None], cloud) * fellows).sum(axis=1) / fellows.sum(axis=1)
        voters = Voters(own.starts, own.service, own.liking, own.unit - all_clouds[own.user, 0])
        ranking = Ranking(fit_ease(own, 0), np.zeros(own.services, np.float32), True)
        return cls(
            voters,
            ranking,
            segment,
            found,
            interests,
            sample,
            table,
            _centred(filled),
            cloud,
            trust,
        )

    @property
    def segments(self) -> int:
        return len(self.modes)

    def assess(self, users: Users) -> Assessment:
        table = self.interests.table(users)
        filled = _fill_in(table, self.table)
        segment = np.where(users.slot >= 0, self.segment[users.slot], -1)
        segment = np.where(segment >= 0, segment, modes.nearest(filled, self.modes))
        segment[np.isnan(table).all(axis=1) & (users.histories.counts == 0)] = -1
        cosine = np.maximum(np.einsum("ut,vt->uv", _centred(filled), self.centred), 0)
        similarity = _band(cosine) * cosine + _band(self.trust) * self.trust
        similarity *= segment[:, None] == self.segment[self.sample]
        similarity *= users.slot[:, None] != self.sample
        best = np.argsort(-similarity, axis=1, kind="stable")[:, :_NEIGHBOURS]
        weight = np.take_along_axis(similarity, best, axis=1).astype(np.float32)
        neighbours = Neighbours(self.sample[best].astype(np.int32), weight)
        return Assessment(neighbours, segment, users.histories.liking)

    def expect(self, histories: Histories, user: Ints, service: Ints) -> Floats:
        means = np.where(histories.counts > 0, clouds(histories)[:, 0], self.cloud[:, 0].mean())
        return means[user]


def _centred(table: Floats) -> Floats:
    return unit_rows(table - table.mean(axis=1, keepdims=True))


def _band(values: Floats) -> Floats:
    """The middle of each value's band, of five equal ones."""
    middles: Floats = (np.minimum(np.floor(values * _BANDS), _BANDS - 1) + 0.5) / _BANDS
    return middles


@kernel
def _means(table: Floats) -> Floats:
    means = np.full(len(table), 3.0)
    for user in range(len(table)):
        if not np.isnan(table[user]).all():
            means[user] = np.nanmean(table[user])
    return means


@kernel
def _fill_in(table: Floats, others: Floats) -> Floats:
    """Fill each gap from the raters of the highest grey degree who have a score there."""
    filled = table.copy()
    own_means = _means(table)
    means = _means(others)
    relative = others / means.reshape(-1, 1)
    for user in range(len(table)):
        known = np.flatnonzero(~np.isnan(table[user]))
        gaps = np.abs(relative[:, known] - table[user][known] / own_means[user])
        degree = np.zeros(len(others))
        if not np.isnan(gaps).all():
            least = np.nanmin(gaps)
            most = max(np.nanmax(gaps), 1e-9)
            for other in range(len(others)):
                total = shared = 0.0
                for gap in gaps[other]:
                    if not np.isnan(gap):
                        total += (least + RHO * most) / (gap + RHO * most)
                        shared += 1
                degree[other] = total / max(shared, 1)
        closest = greatest(degree, _NEIGHBOURS)
        for trait in np.flatnonzero(np.isnan(table[user])):
            total = 0.0
            weight = 1e-9
            for other in closest:
                if not np.isnan(others[other, trait]):
                    total += degree[other] * (others[other, trait] - means[other])
                    weight += degree[other]
            filled[user, trait] = own_means[user] + total / weight
    return filled
