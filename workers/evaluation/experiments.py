"""Run every grading method on one sample: accuracy, attacks and the consensus paper's tests."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from workers.arrays import Floats, Ints
from workers.evaluation import attacks
from workers.evaluation.accuracy import held_out
from workers.evaluation.agreement import ari_star
from workers.evaluation.attacks import Attack, Targets
from workers.evaluation.sample import Sample
from workers.grading.methods import METHODS, grade
from workers.grading.model import TooLargeError
from workers.method_names import GradingMethod

BACKTEST = "Prediction of later ratings, with 95% intervals"
BY_GRADE = "What later ratings said, by the grade before them"
LATER_ORDERS = "What later orders showed, by the grade before them"
ACCURACY = "Accuracy on honest ratings"
SCORE_SHIFT = "Shift of the score under attack, over the plain average's"
GRADE_SHIFT = "Grades gained or lost under attack"
BY_RATERS = "ARI* by number of raters"
BY_SERVICES = "ARI* by number of services"
SECONDS = "Seconds by number of raters"
BY_BRIBES = "Grades gained or lost by share of raters bribed, in percent"
PROFILES = "Grades from profiles"
REVIEWS = "Sentiment of reviews: balanced accuracy by number of labelled texts"
LISTS = "Recommendations: nDCG@10"
PREDICTIONS = "Recommendations: RMSE of predicted scores"
PAPER_PARTS = "Recommendations: nDCG@10 added by each of the paper's parts"
GROUPS = "Group choice: share of majorities respected, by number of members"

SIZES = (0.5, 1.0)
_PAPER_RATERS = (100, 200, 300, 400, 500)
_PAPER_SERVICES = (10, 20, 30, 40, 50)
_PAPER_BRIBES = (20, 40, 60, 80, 100)
_PAPER_TRIALS = 5


class Measure(NamedTuple):
    """A measure is one method's figure for one case of an experiment."""

    experiment: str
    case: str
    method: str
    value: float
    """NaN where the method refuses the size, or the sample cannot say."""


Step = Callable[[], Iterable[Measure]]


def plan(sample: Sample, seed: int) -> list[Step]:
    """Steps to run in turn, so that the caller can show progress."""
    steps: list[Step] = [
        partial(under_attack, sample, method, attacks.STANDARD, SIZES, seed) for method in METHODS
    ]
    if not sample.has_histories:
        return steps
    on_honest: list[Step] = [partial(accuracy, sample, method, seed) for method in METHODS]
    return [*on_honest, *steps, partial(paper_experiments, sample, seed)]


def accuracy(sample: Sample, method: GradingMethod, seed: int) -> Iterator[Measure]:
    try:
        fitted = ari_star(sample.ratings, grade(sample.ratings, method).grade)
        unseen = held_out(sample, partial(grade, method=method), seed)
        values = [fitted, unseen.ari_star, unseen.pair_accuracy]
    except TooLargeError:
        values = [np.nan] * 3
    cases = ("ARI*", "ARI*, held out", "pairs in order, held out")
    for case, value in zip(cases, values, strict=True):
        yield Measure(ACCURACY, case, method, value)


def under_attack(
    sample: Sample,
    method: GradingMethod,
    kinds: Mapping[str, Attack],
    sizes: Iterable[float],
    seed: int,
) -> Iterator[Measure]:
    # Where few services are as well rated as a target should be, the best rated stand in.
    least = min(attacks.LEAST_RATINGS, int(np.sort(sample.ratings.counts)[-10:][0]))
    targets = attacks.pick_targets(sample, np.random.default_rng(seed), least)
    before, average = (_outcome(sample, targets.services, m) for m in (method, "average"))
    # A sum is put in the units of an average of the honest ratings.
    units = np.bincount(sample.service)[targets.services] if method == "sum" else 1
    for name, attack in kinds.items():
        for size in sizes:
            hit = attacks.attacked(sample, targets, attack, size, np.random.default_rng(seed))
            score, grades = _outcome(hit, targets.services, method) - before
            moved, _ = _outcome(hit, targets.services, "average") - average
            case = f"{name}, {size:.0%}"
            yield Measure(SCORE_SHIFT, case, method, attacks.shift_ratio(score / units, moved))
            yield Measure(GRADE_SHIFT, case, method, float(np.abs(grades).mean()))


def paper_experiments(sample: Sample, seed: int) -> Iterator[Measure]:
    """Run the paper's experiments on random raters of the most-rated services, up to its sizes."""
    random = np.random.default_rng(seed)
    most_raters = _PAPER_RATERS[-1]
    most_services = _PAPER_SERVICES[-1]
    shapes = [(BY_RATERS, raters, most_services) for raters in _PAPER_RATERS]
    shapes += [(BY_SERVICES, most_raters, services) for services in _PAPER_SERVICES]
    done = set()
    for experiment, raters, services in shapes:
        cuts = [_cut(sample, raters, services, random) for _ in range(_PAPER_TRIALS)]
        if experiment == BY_RATERS:
            case = str(cuts[0].ratings.users)
        else:
            case = str(min(services, len(sample.services)))
        if (experiment, case) in done:
            continue
        done.add((experiment, case))
        for method in METHODS:
            started = time.perf_counter()
            grades = [_outcome(cut, cut.services, method)[1] for cut in cuts]
            seconds = (time.perf_counter() - started) / len(cuts)
            scores = [
                np.nan if np.isnan(given).any() else ari_star(cut.ratings, given.astype(np.int64))
                for cut, given in zip(cuts, grades, strict=True)
            ]
            yield Measure(experiment, case, method, float(np.mean(scores)))
            if experiment == BY_RATERS:
                yield Measure(SECONDS, case, method, seconds)
    yield from _bribery(_cut(sample, most_raters, most_services, random), random)


def _bribery(cut: Sample, random: np.random.Generator) -> Iterator[Measure]:
    """Bribe a growing share of the raters of one target at a time, as in the paper."""
    chosen = attacks.pick_targets(cut, random, least=1)
    picks = np.unique(np.linspace(0, len(chosen.services) - 1, 2 * _PAPER_TRIALS).astype(int))
    targets = [Targets(chosen.services[[i]], chosen.upward[[i]]) for i in picks]
    before = {method: _outcome(cut, chosen.services[picks], method)[1] for method in METHODS}
    for percent in _PAPER_BRIBES:
        hits = [attacks.attacked(cut, t, Attack("bribed"), percent / 100, random) for t in targets]
        for method in METHODS:
            after = [
                _outcome(hit, t.services, method)[1, 0]
                for hit, t in zip(hits, targets, strict=True)
            ]
            moved = float(np.abs(after - before[method]).mean())
            yield Measure(BY_BRIBES, str(percent), method, moved)


def _cut(sample: Sample, raters: int, services: int, random: np.random.Generator) -> Sample:
    popular = sample.services[np.argsort(-sample.ratings.counts, kind="stable")[:services]]
    cut = sample[np.isin(sample.service, popular)]
    # Raters with one rating say nothing about clusters, so they are taken last.
    users, counts = np.unique(cut.user, return_counts=True)
    order = np.lexsort((random.random(len(users)), counts < 2))
    return cut[np.isin(cut.user, users[order[:raters]])]


def _outcome(sample: Sample, services: Ints, method: GradingMethod) -> Floats:
    """Two rows: the services' scores and their grades."""
    try:
        scores = grade(sample.ratings, method)
    except TooLargeError:
        return np.full((2, len(services)), np.nan)
    return np.array([scores.score, scores.grade])[:, np.searchsorted(sample.services, services)]
