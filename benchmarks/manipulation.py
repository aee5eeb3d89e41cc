"""Every attack, ring and real change, on the real sets of ratings that have times.

python -m benchmarks.manipulation

The seeds are not those with which the constants were set.
"""

from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import datasets
from workers.evaluation import scenarios
from workers.evaluation.attacks import FURTHER, STANDARD, pick_targets
from workers.evaluation.experiments import SCORE_SHIFT, SIZES, under_attack
from workers.evaluation.sample import Sample
from workers.grading.methods import grade

DATED = ("MovieLens", "Magazines", "Olist", "Bitcoin OTC")
SEEDS = (11, 12, 13)
_LEAST_RATINGS, _FLAGGED_SHARE = 10, 0.3
_ALL_SIZES = (0.1, 0.25, *SIZES, 2.0)


def of(sample: Sample, services: np.ndarray, field: str = "score", method: str = "consensus"):
    return getattr(grade(sample.ratings, method), field)[np.searchsorted(sample.services, services)]


def attack_table(samples: dict[str, Sample]) -> None:
    """Each cell is the mean over the seeds: at 50%, at 100%, and at the worst of all sizes."""
    print("| Attack |", " | ".join(samples), "|")
    for name, attack in (STANDARD | FURTHER).items():
        cells = []
        for sample in samples.values():
            runs = [
                under_attack(sample, "consensus", {name: attack}, _ALL_SIZES, seed)
                for seed in SEEDS
            ]
            shift = np.mean([[m.value for m in r if m.experiment == SCORE_SHIFT] for r in runs], 0)
            cells.append(f"{shift[2]:.2f} / {shift[3]:.2f} / {shift.max():.2f}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def other_figures(sample: Sample, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    targets = pick_targets(sample, random)
    figures = {}
    for name, upward in (("decline", False), ("improvement", True)):
        services = targets.services[targets.upward == upward]
        changed = scenarios.with_change(sample, services, sample.scale[upward], random)
        ours, plain = (
            np.mean(of(changed, services, method=m) - of(sample, services, method=m))
            for m in ("consensus", "average")
        )
        figures[name] = ours / plain
    rushed = scenarios.with_rush(sample, targets.services, random)
    figures["rush flagged"] = np.mean(of(rushed, targets.services, "discounted") > 0)
    for accounts, coverage in ((5, 1.0), (20, 1.0), (20, 0.5)):
        ringed, services = scenarios.with_ring(sample, accounts, random, coverage)
        flagged = np.mean(of(ringed, services, "discounted") > 0)
        figures[f"ring of {accounts}, each on {coverage:.0%}"] = flagged
    return figures


def flagged(sample: Sample) -> np.ndarray:
    """For each service with ten ratings, whether over 30% of them are discounted."""
    counts = sample.ratings.counts
    return (grade(sample.ratings).discounted > _FLAGGED_SHARE * counts)[counts >= _LEAST_RATINGS]


def contested(sample: Sample) -> float:
    scores = grade(sample.ratings)
    return scores.contested[~scores.provisional].mean()


def spam_flagged() -> tuple[float, float]:
    """Of the bought services, where most labelled raters are spammers, and of the others."""
    sample, label = datasets.amazon_spammers()
    ratings = sample.ratings
    spammers, honest = (ratings.sum_by_service(label[ratings.user] == kind) for kind in (1, 0))
    bought, is_flagged = (spammers > honest)[ratings.counts >= _LEAST_RATINGS], flagged(sample)
    return is_flagged[bought].mean(), is_flagged[~bought].mean()


def fraudsters_grades() -> np.ndarray:
    """Of those on Bitcoin OTC who have five ratings and a negative average."""
    traders, labelled, honest = datasets.bitcoin_otc()
    frauds = labelled[~honest]
    counts = traders.ratings.counts[np.searchsorted(traders.services, frauds)]
    return of(traders, frauds[(counts >= 5) & (of(traders, frauds, method="average") < 0)], "grade")


def grades_after_complaints(sample: Sample) -> np.ndarray:
    """The twelve most-rated sellers of grade 5, each after verified buyers have added a third as
    many of the lowest score in five days."""
    scores, grades = grade(sample.ratings), []
    for slot in np.argsort(-sample.ratings.counts * (scores.grade == 5), kind="stable")[:12]:
        own = sample[sample.service == sample.services[slot]]
        number = np.arange(len(own) // 3)
        complaints = replace(
            own[number],
            user=sample.user.max() + 1 + number,
            score=np.full(len(number), float(sample.scale[0])),
            day=own.day.max() + 1 + number % 5,
            verified=number >= 0,
        )
        grades.append(grade((sample + complaints).ratings).grade[slot])
    return np.array(grades)


def main() -> None:
    real = {name: load() for name, load in datasets.RATINGS.items()}
    for name, sample in real.items():
        found = np.mean(grade(sample.ratings).discounted > 0)
        print(f"| {name} | {found:.1%} | {flagged(sample).mean():.1%} | {contested(sample):.1%} |")
    print("Spammers: bought flagged {:.1%}, others {:.1%}".format(*spam_flagged()))
    print("Bitcoin OTC, fraudsters by grade:", np.bincount(fraudsters_grades(), minlength=6)[1:])
    traders, labelled, honest = datasets.bitcoin_otc()
    for method in ("consensus", "average"):
        auc = roc_auc_score(honest, of(traders, labelled, method=method))
        print(f"Bitcoin OTC, {method}: AUC {auc:.4f}")
    for name in DATED:
        print(name, "after verified complaints:", grades_after_complaints(real[name]))
        runs = [other_figures(real[name], seed) for seed in SEEDS]
        print(name, {key: round(float(np.mean([r[key] for r in runs])), 2) for key in runs[0]})
    attack_table({name: real[name] for name in DATED})


if __name__ == "__main__":
    main()
