"""Train a category's profile model from its pool, and measure how much say it has earned.

The SVM grades the pool, and the model is the straight line nearest to those grades on which bad
outcomes can only cost. So a grade is a sum that can be shown to the service's owner. The say rises
smoothly with the evidence, so that no one label turns the model on or off.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.optimize import lsq_linear

from workers.arrays import Flags, Floats, Ints, ramp
from workers.grading.model import GRADES, TYPICAL_GRADE
from workers.profiles.grader import ProfileGrader
from workers.profiles.pool import LEAST_LABELS, Pool
from workers.profiles.scaling import Scaling

Group = Literal["firm", "provisional", "unrated"]

_FOLDS = 5
_RIDGE = 0.05
# A fitted line is flatter than what it follows, and would give hardly any service grade 1 or 5.
_MOST_STRETCH = 1.5
_STRAY_GRADES = 2
# The say rises from 0 to 1 over these standard errors of the model's lead. The least number of
# labels, all in its favour, just reaches the first.
_LEAD = (2.0, 3.25)


@dataclass(frozen=True)
class Line:
    """A line gives a service a usual grade, plus a slope for each of its standardised measures."""

    scaling: Scaling
    columns: Flags
    usual: float
    slopes: Floats

    @classmethod
    def fit(cls, pool: Pool, rows: Ints, grade: Ints, columns: Flags, method: str) -> Self:
        x = pool.measures[rows][:, columns]
        scaling = Scaling.fit(x, robust=True)
        z = scaling.transform(x)
        direction = pool.direction[columns]
        # The SVM would bend around a label that all the others contradict.
        known = grade > 0
        usual, slopes = _nearest_line(z[known], grade[known], direction)
        agrees = np.abs(usual + z @ slopes - grade) < _STRAY_GRADES
        taught = np.where(agrees, grade, -1) if agrees[known].any() else grade
        # Its kernel widens with the number of columns, so those that never vary are left out.
        varied = x[:, z.any(axis=0)] if z.any() else x
        graded = ProfileGrader(method).fit(varied, taught).predict(varied)
        return cls(scaling, columns, *_nearest_line(z, graded, direction))

    def effects(self, measures: Floats) -> Floats:
        """How many grades each measure adds to each service."""
        effects = np.zeros(measures.shape)
        effects[:, self.columns] = self.scaling.transform(measures[:, self.columns]) * self.slopes
        return effects

    def position(self, measures: Floats) -> Floats:
        """Each service's grade, before it is rounded."""
        position: Floats = np.clip(self.usual + self.effects(measures).sum(axis=1), 1, GRADES)
        return position


def _nearest_line(z: Floats, grade: Ints, direction: Ints) -> tuple[float, Floats]:
    """Return the intercept and the slopes, with no slope against its column's direction."""
    centred = z - z.mean(axis=0)
    bounds = np.where(direction > 0, 0, -np.inf), np.where(direction < 0, 0, np.inf)
    design = np.vstack([centred, np.sqrt(_RIDGE * len(z)) * np.eye(z.shape[1])])
    target = np.append(grade - grade.mean(), np.zeros(z.shape[1]))
    slopes = lsq_linear(design, target, bounds, "bvls").x
    slopes *= min(grade.std() / ((centred @ slopes).std() or 1), _MOST_STRETCH)
    return float(grade.mean() - z.mean(axis=0) @ slopes), slopes


@dataclass(frozen=True)
class Trial:
    """A trial compares held-out guesses with a rival's, and with giving everyone one grade."""

    examples: int
    error: float
    rival_error: float
    say: float

    @classmethod
    def of(cls, truth: Ints, guess: Ints, rival: Ints, constant: Ints) -> Self:
        error, *others = (np.abs(grades - truth) for grades in (guess, rival, constant))
        # No example counts for more than one grade, however far off it is.
        gains = np.clip(np.array(others) - error, -1, 1)
        leads = gains.sum(axis=1) / np.sqrt((gains**2).sum(axis=1) + LEAST_LABELS)
        say = float(ramp(leads.min(), *_LEAD))
        return cls(len(truth), float(error.mean()), float(others[0].mean()), round(say, 2))


@dataclass(frozen=True)
class ProfileModel:
    """This model grades services from their measures, as far as its trials allow."""

    line: Line
    from_labels: bool
    trials: dict[Group, Trial]

    @classmethod
    def train(cls, pool: Pool, method: str, from_labels: bool) -> Self | None:
        """Return None with too few examples, or with no measures."""
        rows, grade, columns = pool.training_set(from_labels)
        known = rows[grade > 0]
        truth = grade[grade > 0]
        if len(truth) < LEAST_LABELS or len(np.unique(truth)) < 2 or not columns.any():
            return None
        position = np.full(len(known), float(TYPICAL_GRADE))
        for hidden, seen in folds(pool.lot[rows], grade):
            line = Line.fit(pool, rows, seen, columns, method)
            position[hidden] = line.position(pool.measures[known[hidden]])
        trials = dict(_trials(pool, known, truth, position.round(), from_labels))
        return cls(Line.fit(pool, rows, grade, columns, method), from_labels, trials)

    def position(self, measures: Floats) -> Floats:
        position = self.line.position(measures)
        return position if self.from_labels else _near_typical(position)

    def say(self, group: Group) -> float:
        return self.trials[group].say if group in self.trials else 0.0


def folds(lot: Ints, grade: Ints) -> Iterator[tuple[Flags, Ints]]:
    """Yield which labelled rows each fold hides, and all rows' grades with those as unlabelled."""
    known = np.flatnonzero(grade > 0)
    fold = lot[known] % _FOLDS
    for number in np.unique(fold):
        seen = grade.copy()
        seen[known[fold == number]] = -1
        if (seen > 0).any():
            yield fold == number, seen


def _trials(
    pool: Pool, rows: Ints, truth: Ints, guess: Floats, from_labels: bool
) -> Iterator[tuple[Group, Trial]]:
    constant = np.full(len(rows), np.median(truth).round())
    if not from_labels:
        # Firm services stand in for the unrated ones, which would otherwise be typical.
        typical = np.full(len(rows), TYPICAL_GRADE)
        yield "unrated", Trial.of(truth, _near_typical(guess), typical, _near_typical(constant))
        return
    guess, constant = (np.clip(g, pool.lowest[rows], pool.highest[rows]) for g in (guess, constant))
    is_firm = np.isfinite(pool.doubt[rows])
    groups: dict[Group, Flags] = {"firm": is_firm, "provisional": ~is_firm}
    for name, group in groups.items():
        if group.any():
            grades = (column[group] for column in (truth, guess, pool.consensus[rows], constant))
            yield name, Trial.of(*grades)


def _near_typical(position: Floats) -> Floats:
    """With no label to say what orders are worth, they never give the best or worst grade."""
    near: Floats = np.clip(position, TYPICAL_GRADE - 1, TYPICAL_GRADE + 1)
    return near
