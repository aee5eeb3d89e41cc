"""Train a category's profile model from its pool, and judge whether its grades should lead."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin

from workers.arrays import Flags, Floats, Ints, spread
from workers.profiles.grader import ProfileGrader
from workers.profiles.scaling import Scaling

# Fewer labels than this say too little to validate on, and only join the seeds.
LEAST_LABELS = 8
_SEEDS_PER_GRADE = 60
_FOLDS = 5
_MOST_LABELLED = 1_000
_MOST_UNLABELLED = 2_000
_SUGGESTIONS = 20


@dataclass(frozen=True)
class Pool:
    """A pool holds a category's services, one to a row, with their measures and any labels."""

    measures: Floats
    from_sales: Flags
    """Which columns come from transactions rather than from ratings."""
    label: Ints
    """An operator's grade, or -1."""
    consensus: Ints
    """The grade from ratings, or the typical grade where there are none."""
    doubt: Floats
    """The width of the consensus interval, and infinity while it is provisional."""
    has_sales: Flags

    @property
    def is_labelled(self) -> bool:
        labels = self.label[self.label > 0]
        return len(labels) >= LEAST_LABELS and len(np.unique(labels)) > 1

    def training_set(self) -> tuple[Ints, Ints, Flags]:
        """The rows to learn from, their grades, and the columns to use.

        Without enough labels, the surest consensus grades stand in, and the model may use only
        sales: it is there for the services that have nothing else.
        """
        grade = self.label.copy()
        columns = np.ones_like(self.from_sales)
        usable = np.ones(len(grade), np.bool_)
        if not self.is_labelled:
            columns = self.from_sales
            usable = self.has_sales
            surest = np.argsort(self.doubt, kind="stable")
            surest = surest[(np.isfinite(self.doubt) & usable & (grade < 0))[surest]]
            for seed in np.unique(self.consensus[surest]):
                grade[surest[self.consensus[surest] == seed][:_SEEDS_PER_GRADE]] = seed
        rows = np.append(
            spread(np.flatnonzero(usable & (grade > 0)), _MOST_LABELLED),
            spread(np.flatnonzero(usable & (grade < 0)), _MOST_UNLABELLED),
        )
        return rows, grade[rows], columns


@dataclass(frozen=True)
class ProfileModel:
    """This model grades a category's services from their measures, and says which ones matter."""

    grader: ProfileGrader
    columns: Flags
    slopes: Floats
    """Grades per standard deviation of each measure: the straight line nearest to the model."""
    leads: bool
    """Whether it matches the operator's labels better than consensus does."""
    from_labels: bool

    @classmethod
    def train(cls, pool: Pool, method: str) -> Self | None:
        """Train a model. Return None with too few labels, or if the measures predict nothing."""
        rows, grade, columns = pool.training_set()
        x = pool.measures[rows][:, columns]
        known = grade > 0
        if known.sum() < LEAST_LABELS or len(np.unique(grade[known])) < 2 or not columns.any():
            return None
        error = np.abs(cross_validate(x, grade, method) - grade[known])
        if not _is_smaller(error, np.abs(np.median(grade[known]).round() - grade[known])):
            return None
        rival = np.abs(pool.consensus[rows][known] - grade[known])
        grader = ProfileGrader(method).fit(x, grade)
        z = grader.standardise(x)
        predicted = grader.predict(x)
        ridge = 0.05 * len(z) * np.eye(z.shape[1])
        slopes = np.linalg.solve(z.T @ z + ridge, z.T @ (predicted - predicted.mean()))
        leads = pool.is_labelled and _is_smaller(error, rival)
        return cls(grader, columns, slopes, leads, pool.is_labelled)

    def grade(self, measures: Floats) -> tuple[Ints, Floats]:
        """Each service's grade, and about how many grades each of its measures adds."""
        x = measures[:, self.columns]
        effects = np.zeros(measures.shape)
        effects[:, self.columns] = self.grader.standardise(x) * self.slopes
        return self.grader.predict(x), effects


def cross_validate(x: Floats, grade: Ints, method: str) -> Ints:
    """The grade that each labelled row gets from a model that saw it only as unlabelled."""
    known = np.flatnonzero(grade > 0)
    fold = np.argsort(np.argsort(grade[known], kind="stable")) % _FOLDS
    predicted = np.empty(len(known), np.int64)
    for number in np.unique(fold):
        hidden = known[fold == number]
        seen = grade.copy()
        seen[hidden] = -1
        predicted[fold == number] = ProfileGrader(method).fit(x, seen).predict(x[hidden])
    return predicted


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


def _is_smaller(error: Ints, rival: Ints) -> bool:
    """Say whether the mean error is below the rival's by more than one standard error."""
    gain = rival - error
    return bool(gain.mean() > gain.std() / np.sqrt(len(gain)))
