"""Answer "should I switch?" from a backtest, in words and as the first tables of an evaluation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workers.evaluation.backtest import LEAST_SERVICES, OURS, Backtest
from workers.evaluation.experiments import BACKTEST, BY_GRADE, Measure

QUESTION = "Should I switch?"
YES, UNCLEAR, NO = 1, 0, -1
_MANY_DISCOUNTED = 0.03


class Verdict(NamedTuple):
    """A verdict says whether our score predicts better than every rival, as a code and in words."""

    answer: int
    words: str


def verdict(test: Backtest | None) -> Verdict:
    if test is None or test.services < LEAST_SERVICES:
        return Verdict(
            UNCLEAR,
            f"This file cannot say. It takes {LEAST_SERVICES} services that have both earlier "
            "and later ratings, with scores that vary.",
        )
    beaten = [name for name, lead in test.lead.items() if lead.low > 0]
    better = [name for name, lead in test.lead.items() if lead.high < 0]
    level = [name for name in test.lead if name not in beaten + better]
    ours = test.r_squared[OURS]
    what = "later ratings" if test.by_time else "held-out ratings"
    if better:
        answer, opening = NO, "No, not for accuracy."
    elif ours.low <= 0 or not beaten:
        answer, opening = UNCLEAR, "Not for accuracy."
    elif level:
        answer, opening = UNCLEAR, f"Only if you now use {_listed(beaten, 'or')}."
    else:
        answer, opening = YES, "Yes."
    comparisons = [
        f"{how} {_listed(names, 'and')}"
        for how, names in (
            ("worse than", better),
            ("better than", beaten),
            ("about as well as", level),
        )
        if names
    ]
    sentences = [opening]
    if ours.low <= 0:
        sentences.append("Giving every service the category's mean does about as well as we do.")
    sentences.append(f"The {OURS} score predicts your {what} {', and '.join(comparisons)}.")
    sentences.append(f"That rests on {test.predicted:,} ratings of {test.services:,} services.")
    if not test.by_time:
        sentences.append("The file has too few dates, so random ratings stood in for later ones.")
    if answer != YES and test.discounted >= _MANY_DISCOUNTED:
        sentences.append(
            f"But {test.discounted:.0%} of the ratings look bought, and a score that believes "
            "those is better at predicting more of them."
        )
    if answer != YES:
        sentences.append("Resistance to bought ratings is a separate question, measured below.")
    return Verdict(answer, " ".join(sentences))


def _listed(names: list[str], conjunction: str) -> str:
    *others, last = (f"the {name}" for name in names)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def measures(test: Backtest, scale: tuple[float, float]) -> Iterator[Measure]:
    for what, intervals in (("R²", test.r_squared), (f"lead of {OURS}", test.lead)):
        for method, interval in intervals.items():
            for suffix, value in zip(("", ", low", ", high"), interval, strict=True):
                yield Measure(BACKTEST, what + suffix, method, value)
    for grade in np.unique(test.grades):
        scores = test.scores[test.grades == grade]
        figures = {
            "share of the ratings": len(scores) / len(test.scores),
            "their average": scores.mean(),
            "share in the lower half": np.mean(scores < sum(scale) / 2),
        }
        for name, value in figures.items():
            yield Measure(BY_GRADE, f"grade {grade}", name, float(value))
