"""Hold a category's training pool, and choose which of its services to label next."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin

from workers.arrays import Flags, Floats, Ints, spread
from workers.profiles.scaling import Scaling

# Fewer labels than this say too little to validate on.
LEAST_LABELS = 8
_SEEDS_PER_GRADE = 60
_MOST_LABELLED = 1_000
_MOST_UNLABELLED = 2_000
_SUGGESTIONS = 20


@dataclass(frozen=True)
class Pool:
    """A pool holds a category's services, one to a row, with their measures and any labels."""

    measures: Floats
    from_sales: Flags
    """Which columns come from transactions rather than from ratings."""
    direction: Ints
    """For each column, 1 if more of it must not lower a grade, -1 if it must not raise one."""
    label: Ints
    """An operator's grade, or -1."""
    consensus: Ints
    """The grade from ratings, or the typical grade where there are none."""
    doubt: Floats
    """The width of the consensus interval, and infinity while it is provisional."""
    has_sales: Flags
    lowest: Ints
    """This and `highest` are the grades between which a model may move the service."""
    highest: Ints
    lot: Ints
    """A number drawn from its id, so that a new label or service moves no other to another fold."""

    @property
    def is_labelled(self) -> bool:
        labels = self.label[self.label > 0]
        return len(labels) >= LEAST_LABELS and len(np.unique(labels)) > 1

    def training_set(self, from_labels: bool) -> tuple[Ints, Ints, Flags]:
        """The rows to learn from, their grades, and the columns to use.

        Without labels, the surest consensus grades stand in, and the model may use only sales: it
        is there for the services that have nothing else.
        """
        grade = self.label
        columns = np.ones_like(self.from_sales)
        usable = np.ones(len(grade), np.bool_)
        if not from_labels:
            grade = np.full(len(grade), -1)
            columns = self.from_sales
            usable = self.has_sales
            surest = np.argsort(self.doubt, kind="stable")
            surest = surest[(np.isfinite(self.doubt) & usable)[surest]]
            for seed in np.unique(self.consensus[surest]):
                grade[surest[self.consensus[surest] == seed][:_SEEDS_PER_GRADE]] = seed
        rows = np.append(
            spread(np.flatnonzero(usable & (grade > 0)), _MOST_LABELLED),
            spread(np.flatnonzero(usable & (grade < 0)), _MOST_UNLABELLED),
        )
        return rows, grade[rows], columns


def suggest(pool: Pool) -> Ints:
    """The services to label next: a typical one from each part of the pool with no label yet."""
    labelled = pool.label > 0
    rows = np.flatnonzero(~labelled & (pool.has_sales | np.isfinite(pool.doubt)))
    if not len(rows):
        return rows
    rows = spread(rows, _MOST_UNLABELLED)
    scaling = Scaling.fit(pool.measures, robust=True)
    x = scaling.transform(pool.measures[rows])
    parts = min(len(rows), _SUGGESTIONS + min(int(labelled.sum()), 4 * _SUGGESTIONS))
    centres, _ = kmeans_plusplus(x, parts, random_state=0)
    part = pairwise_distances_argmin(x, centres)
    sizes = np.bincount(part, minlength=parts).astype(np.float64)
    if labelled.any():
        covered = pairwise_distances_argmin(scaling.transform(pool.measures[labelled]), centres)
        sizes /= 1 + 10 * np.bincount(covered, minlength=parts)
    chosen = []
    for number in np.argsort(-sizes, kind="stable")[:_SUGGESTIONS]:
        members = np.flatnonzero(part == number)
        if len(members):
            distances = ((x[members] - x[members].mean(axis=0)) ** 2).sum(axis=1)
            chosen.append(members[distances.argmin()])
    return rows[chosen]
