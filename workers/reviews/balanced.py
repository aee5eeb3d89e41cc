"""Fit the default classifier for one yes-or-no label. Labels are 1, 0, and -1 for unlabelled.

Yes and no count equally at every step, however rare one is. A source is taken only if it fits, and
then the target's unlabelled texts teach the target's own words in one round of self-training.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from workers.arrays import Floats, Ints
from workers.reviews.svm import (
    Linear,
    balancing,
    fit_balanced,
    fit_centred,
    fit_scaled,
    stack,
    unseen_margins,
)
from workers.reviews.transfer import Transfer

# A target's text counts as this many of the source's.
_TARGET_WEIGHT = 2.5
_LEAST_POOL = 20
_FOLDS = 3
# The pool's balance is judged from the target's labels, plus this many of the model's own guesses
# and as many again that are even.
_BALANCE_PRIOR = 3
# The labels may be picked rather than drawn at random, so they have only this much say in how many
# texts are called yes. They assume a classifier of the accuracy below.
_LABELS_SAY = 0.3
_USUAL_ACCURACY = 0.8
# A few labels cannot calibrate the margins, so they are scaled to this mean size.
_USUAL_LOG_ODDS = 3.0
# A useful source puts the target's two classes this many standard deviations apart, and a useless
# one none. It is dropped once the target's labels favour useless by these log odds.
_USEFUL_GAP = 1.0
_DROP_ODDS = 3.0
# A source that cannot predict its own labels this well has nothing to teach.
_LEAST_OWN_ACCURACY = 0.58


def fit_default(target: Any, label: Ints, source: Any, source_label: Ints) -> Transfer:
    known = label >= 0
    rows = target[known]
    labels = label[known]
    if known.any() and not _fits(target, label, source, source_label):
        # With only a handful of labels to start from, guesses would teach it its own mistakes.
        return Transfer(fit_centred(rows, labels), used_source=False, rounds=0)

    def fit_with(guessed: Any, guesses: Ints) -> Linear:
        answers = np.append(labels, guesses)
        weight = np.append(_TARGET_WEIGHT * _thinning(answers), balancing(source_label))
        return fit_scaled(stack(rows, guessed, source), np.append(answers, source_label), weight)

    model = fit_with(rows[:0], labels[:0])
    has_pool = np.sum(~known) >= _LEAST_POOL
    if has_pool:
        model = _self_trained(model, target[~known], labels, fit_with)
    unit = np.abs(model.margin(target)).mean() / _USUAL_LOG_ODDS if len(label) else 1.0
    return Transfer(model.rescaled(0.0, unit), used_source=True, rounds=int(has_pool))


def _fits(target: Any, label: Ints, source: Any, source_label: Ints) -> bool:
    if np.bincount(source_label, minlength=2).min() < 2:
        return False
    # Only the order of the margins counts. Another domain's border is often off to one side.
    counts = np.bincount(label[label >= 0], minlength=2)
    if counts.all():
        margin = fit_balanced(source, source_label).margin(target)
        gap = (margin[label == 1].mean() - margin[label == 0].mean()) / (margin.std() or 1.0)
        if ((gap - _USEFUL_GAP) ** 2 - gap**2) / 2 / np.sum(1 / counts) > _DROP_ODDS:
            return False
    # A few target labels cannot unmask a source whose labels are noise, but its own can.
    yes, no = unseen_margins(source, source_label)
    border = (yes.mean() + no.mean()) / 2
    return bool((np.mean(yes > border) + np.mean(no <= border)) / 2 >= _LEAST_OWN_ACCURACY)


def _self_trained(
    first: Linear, pool: Any, labels: Ints, fit_with: Callable[[Any, Ints], Linear]
) -> Linear:
    """Refit with guesses for the pool, and place the border on texts that a fit did not see."""
    margin = first.margin(pool)
    called_yes = np.mean(margin > 0)
    yes = (labels.sum() + _BALANCE_PRIOR * (called_yes + 0.5)) / (len(labels) + 2 * _BALANCE_PRIOR)
    guesses = (margin > np.quantile(margin, 1 - yes)).astype(np.int64)

    fold = np.arange(len(margin)) % _FOLDS
    models = [fit_with(pool[fold != each], guesses[fold != each]) for each in range(_FOLDS)]
    unseen = np.concatenate([model.margin(pool[fold == each]) for each, model in enumerate(models)])
    expected = yes * _USUAL_ACCURACY + (1 - yes) * (1 - _USUAL_ACCURACY)
    share = (1 - _LABELS_SAY) * called_yes + _LABELS_SAY * expected
    return Linear.mean(models).rescaled(_border(unseen, share), 1.0)


def _border(margin: Floats, share: float) -> float:
    """Return a border with about `share` of the margins above it, halfway between two of them.

    Many reviews are the same few words, and a border on their margin would decide them by chance.
    """
    values, counts = np.unique(margin.round(9), return_counts=True)
    if len(values) == 1:
        return 0.0
    above = 1 - np.cumsum(counts[:-1]) / len(margin)
    nearest = np.abs(above - share).argmin()
    return float(values[nearest : nearest + 2].mean())


def _thinning(label: Ints) -> Floats:
    """Return weights under which the commoner class counts only as much as the rarer.

    Otherwise every word that is particular to the target would stand for its commoner class.
    """
    counts = np.bincount(label, minlength=2)
    weight: Floats = max(int(counts.min()), 1) / counts[label]
    return weight
