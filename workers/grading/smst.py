"""Grade by the consensus paper's method: cut a spanning tree over the raters' own clusters.

A rater's scores split the services they rated into clusters, one per score, and B is the 0/1
matrix of clusters by services. With votes = BᵀB, ECS(a, b) is the mean of the votes between two
sets of services and ICS(a) the mean within one. The maximum spanning tree under ECS is cut edge by
edge; after each cut a service joins the component that holds it most often; and the partition with
the best ICS - ECS wins. Dividing the votes by the number of raters changes none of these choices.

Ties, which the paper leaves open: clusters are numbered by rater and then by score, the edge with
the lower numbers counts as heavier, a service joins the component with the lowest-numbered cluster,
and the partition with fewer cuts wins.

Time is O(clusters² · services) and memory O(clusters²), hence the limits.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# It is slow to import, and only this method needs it.
lazy from scipy import sparse

from workers.arrays import Flags, Floats, Ints, kernel
from workers.grading.baselines import Baseline
from workers.grading.model import GRADES, Scores, TooLargeError
from workers.ratings import Ratings

MAX_SERVICES = 2_000
MAX_CLUSTERS = 6_000
_UNPLACED = -1
# Differences in ICS - ECS below this are rounding, not preference.
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Smst:
    """This model groups the services that raters score alike, and grades each group by its mean."""

    average: Baseline
    cluster: Ints
    """Each service's cluster, from 0 for the worst, and one more entry for unseen services."""
    cluster_means: Floats

    @classmethod
    def fit(cls, ratings: Ratings, counts: Ints | None = None) -> Self:
        """Cluster the services. Co-association `counts` of all the ratings save recounting."""
        if ratings.services > MAX_SERVICES:
            raise TooLargeError(
                f"smst takes at most {MAX_SERVICES:,} services, not {ratings.services:,}"
            )
        kept = _kept_rows(ratings)
        members = _clusters(ratings, kept)
        if counts is None:
            votes = members.T @ members
        else:
            # Only the raters with a row left out need recounting.
            affected = np.isin(ratings.user, ratings.user[~kept])
            votes = counts - _votes(ratings, affected) + _votes(ratings, affected & kept)
        np.fill_diagonal(votes, 0)
        labels = _best_partition(members, votes)

        average = Baseline.fit(ratings, "average")
        means, _ = average.estimate(ratings)
        placed = labels != _UNPLACED
        if not placed.any():
            placed[:] = True
            labels[:] = 0
        _, group = np.unique(labels[placed], return_inverse=True)
        cluster_means = (np.bincount(group, means[placed]) / np.bincount(group)).round(9)
        order = np.argsort(cluster_means, kind="stable")
        cluster = np.full(ratings.services + 1, _UNPLACED)
        cluster[:-1][placed] = np.argsort(order)[group]
        return cls(average, cluster, cluster_means[order])

    def score(self, ratings: Ratings, slots: Ints) -> Scores:
        """A service in no rater's cluster joins the cluster whose mean is nearest its own."""
        scores = self.average.score(ratings, slots)
        nearest = np.abs(scores.score[:, None] - self.cluster_means).argmin(axis=1)
        cluster = np.where(self.cluster[slots] == _UNPLACED, nearest, self.cluster[slots])
        # The paper may find any number of clusters; past five, neighbours share a grade.
        clusters = max(len(self.cluster_means), GRADES)
        return replace(
            scores, grade=1 + cluster * GRADES // clusters, next_grade_at=scores.score * np.nan
        )


def _kept_rows(ratings: Ratings) -> Flags:
    """Flag the ratings to use: those not blocked, from raters who gave two or more scores."""
    lowest = np.full(ratings.users, np.inf)
    highest = np.full(ratings.users, -np.inf)
    user = ratings.user[ratings.allowed]
    score = ratings.score[ratings.allowed]
    np.minimum.at(lowest, user, score)
    np.maximum.at(highest, user, score)
    kept: Flags = ratings.allowed & (lowest < highest)[ratings.user]
    return kept


def _cluster_numbers(ratings: Ratings, rows: Flags) -> Ints:
    distinct, level = np.unique(ratings.score[rows], return_inverse=True)
    user = ratings.user[rows].astype(np.int64)
    numbers: Ints = np.unique(user * len(distinct) + level, return_inverse=True)[1]
    return numbers


def _clusters(ratings: Ratings, rows: Flags) -> Floats:
    cluster = _cluster_numbers(ratings, rows)
    clusters = int(cluster.max(initial=-1)) + 1
    if clusters > MAX_CLUSTERS:
        raise TooLargeError(
            f"smst takes at most {MAX_CLUSTERS:,} clusters (one for each score that each rater "
            f"gave), not {clusters:,}"
        )
    members = np.zeros((clusters, ratings.services))
    members[cluster, ratings.service[rows]] = 1
    return members


def _votes(ratings: Ratings, rows: Flags) -> Floats:
    cluster = _cluster_numbers(ratings, rows)
    shape = (len(cluster) + 1, ratings.services)
    members = sparse.csr_array((np.ones(len(cluster)), (cluster, ratings.service[rows])), shape)
    votes: Floats = (members.T @ members).toarray()
    return votes


def _best_partition(members: Floats, votes: Floats) -> Ints:
    if not len(members):
        return np.full(len(votes), _UNPLACED)
    # Whole numbers, so the products are exact and equal means compare equal.
    totals = members @ votes @ members.T
    weight, ends = _spanning_tree(totals, members.sum(axis=1))
    heaviest_first = ends[np.lexsort((ends[:, 1], ends[:, 0], -weight))]
    # Undoing the cuts, last first, meets every partition. The heaviest edge is cut last.
    partitions, ics, ecs = _merge(members.astype(np.int32), votes, heaviest_first[:-1].copy())
    # One cluster has no pairs, and so no ECS. It is the answer only when no cut gives more.
    several = ~np.isnan(ecs)
    if several.any():
        partitions = partitions[several]
        ics = ics[several]
        ecs = ecs[several]
    else:
        ecs[:] = 0
    quality = _rescaled(ics) - _rescaled(ecs)
    best: Ints = partitions[np.flatnonzero(quality >= quality.max() - _TOLERANCE)[-1]]
    return best


def _rescaled(values: Floats) -> Floats:
    extent = np.ptp(values)
    return (values - values.min()) / extent if extent > _TOLERANCE else np.zeros_like(values)


@kernel
def _spanning_tree(totals: Floats, sizes: Floats) -> tuple[Floats, Ints]:
    """Run Prim's algorithm. Entry v of the results is the edge that joined cluster v + 1."""
    count = len(sizes)
    joined = np.zeros(count, np.bool_)
    weight = np.full(count, -1.0)
    code = np.zeros(count, np.int64)
    newest = 0
    for _ in range(count - 1):
        joined[newest] = True
        best = -1
        for v in range(count):
            if joined[v]:
                continue
            ecs = totals[newest, v] / (sizes[newest] * sizes[v])
            edge = min(newest, v) * count + max(newest, v)
            if ecs > weight[v] or (ecs == weight[v] and edge < code[v]):
                weight[v] = ecs
                code[v] = edge
            if (
                best < 0
                or weight[v] > weight[best]
                or (weight[v] == weight[best] and code[v] < code[best])
            ):
                best = v
        newest = best
    return weight[1:], np.column_stack((code[1:] // count, code[1:] % count))


@kernel
def _merge(held: Ints, votes: Floats, edges: Ints) -> tuple[Ints, Floats, Floats]:
    """The partition before the first merge and after each, with its mean ICS and ECS.

    `held[c, x]` counts the clusters of component c that hold service x. A component goes by its
    lowest cluster.
    """
    clusters, services = held.shape
    parent = np.arange(clusters)
    label = np.full(services, _UNPLACED, np.int32)
    for c in range(clusters - 1, -1, -1):
        for x in range(services):
            if held[c, x]:
                label[x] = c
    partitions = np.empty((len(edges) + 1, services), np.int32)
    ics = np.empty(len(edges) + 1)
    ecs = np.empty(len(edges) + 1)
    changed = True
    for step in range(len(edges) + 1):
        if step:
            a, b = edges[step - 1]
            while parent[a] != a:
                a = parent[a]
            while parent[b] != b:
                b = parent[b]
            a, b = min(a, b), max(a, b)
            parent[b] = a
            changed = False
            for x in range(services):
                held[a, x] += held[b, x]
                now = label[x]
                if now in (_UNPLACED, a):
                    continue
                if held[a, x] > held[now, x] or (held[a, x] == held[now, x] and a < now):
                    label[x] = a
                    changed = True
        partitions[step] = label
        if changed:
            ics[step], ecs[step] = _similarities(label, votes, clusters)
        else:
            ics[step] = ics[step - 1]
            ecs[step] = ecs[step - 1]
    return partitions, ics, ecs


@kernel
def _similarities(label: Ints, votes: Floats, clusters: int) -> tuple[float, float]:
    # The extra last entry gathers the unplaced services, which have no votes.
    size = np.zeros(clusters + 1)
    for group in label:
        size[group] += 1
    share = 1 / size[label]
    within = between = 0.0
    for x in range(len(label)):
        same = other = 0.0
        for y in range(x):
            if label[y] == label[x]:
                same += votes[x, y]
            else:
                other += votes[x, y] * share[y]
        if same:
            within += 2 * same * share[x] / (size[label[x]] - 1)
        between += other * share[x]
    groups = np.count_nonzero(size[:-1])
    return within / groups, between / (groups * (groups - 1) / 2)
