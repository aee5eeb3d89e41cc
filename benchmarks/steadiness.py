"""Search for the rating that moves a score furthest, and count the grades that skip a tier.

python -m benchmarks.steadiness
"""

import numpy as np

from benchmarks import datasets
from workers.evaluation import scenarios
from workers.evaluation.attacks import FURTHER, STANDARD, Targets, attacked
from workers.evaluation.sample import Sample
from workers.grading.methods import grade

LEAST_RATINGS, MOST_MOVE = 15, 0.1
_ATTACKS = list((STANDARD | FURTHER).values())
_SEARCHES, _TRIES = 2_000, 10


def small_category(sample: Sample, random: np.random.Generator) -> tuple[Sample, int]:
    """A few real services with few ratings, where one rating matters most, and one of them."""
    counts = sample.ratings.counts
    small = sample.services[(counts >= LEAST_RATINGS) & (counts <= random.choice([20, 40, 120]))]
    services = random.permutation(small)[: random.choice([3, 10, 40])]
    return sample[np.isin(sample.service, services)], services[0]


def disturbed(sample: Sample, target: int, random: np.random.Generator) -> Sample:
    """With some attack on the target, or a real change in it."""
    if random.random() < 0.25:
        return scenarios.with_change(sample, [target], random.choice(sample.scale), random)
    targets = Targets(np.array([target]), random.random(1) < 0.5)
    attack, size = _ATTACKS[random.integers(len(_ATTACKS))], random.choice([0.2, 0.35, 0.5, 1, 2])
    return attacked(sample, targets, attack, size, random)


def furthest_move(sample: Sample, target: int, random: np.random.Generator) -> float:
    """As a share of the scale, over all services with 15 ratings and some hostile new ratings."""
    before, furthest = grade(sample.ratings).score, 0.0
    for _ in range(_TRIES):
        service = target if random.random() < 0.8 else random.choice(sample.services)
        own = sample[sample.service == service]
        user, known = sample.user.max() + 1, np.setdiff1d(sample.user, own.user)
        if len(known) and random.random() < 0.6:
            user = random.choice(known)
        day = random.choice([*(own.day.max() + np.array([0, 1, 30, 900])), random.choice(own.day)])
        score = random.choice([*sample.scale, *sample.scale, random.choice(sample.score)])
        fields = user, service, float(score), day, random.random() < 0.3
        after = grade((sample + Sample(*(np.array([field]) for field in fields))).ratings).score
        moves = np.abs(after - before)[sample.ratings.counts >= LEAST_RATINGS]
        furthest = np.maximum(furthest, moves.max() / np.ptp(sample.scale))
    return furthest


def skipped(sample: Sample, batch: int) -> tuple[int, int]:
    """Replay by time. Count the changes that end in a firm grade, and those that skip a tier."""
    sample = sample[np.argsort(sample.day, kind="stable")]
    shown, changes, skips = np.zeros(sample.service.max() + 1, np.int64), 0, 0
    for end in range(batch, len(sample) + batch, batch):
        so_far = sample[np.arange(min(end, len(sample)))]
        scores, before = grade(so_far.ratings), shown[so_far.services]
        steps = np.abs(scores.grade - before)[(before > 0) & ~scores.provisional]
        changes, skips = changes + np.sum(steps > 0), skips + np.sum(steps > 1)
        shown[so_far.services] = scores.grade
    return changes, skips


def main() -> None:
    real = [load() for load in datasets.RATINGS.values()]
    random = np.random.default_rng(2024)
    searches = {"Whole sets": [], "Small categories": [], "The same, disturbed": []}
    for number in range(_SEARCHES):
        whole = real[number % len(real)]
        small, target = small_category(whole, random)
        worlds = [whole, small, disturbed(small, target, random)]
        for moves, world in zip(searches.values(), worlds, strict=True):
            if world is not whole or number < _SEARCHES // 10:
                moves.append(furthest_move(world, target, random))
    for name, moves in searches.items():
        beyond = np.sum(np.array(moves) > MOST_MOVE)
        print(f"| {name} | {len(moves):,} | {beyond} | {np.max(moves):.3f} |")
    changes, skips = skipped(datasets.olist(), 100)
    print(f"Olist, refreshed every 100 ratings: {skips} of {changes:,} changes skip a tier")


if __name__ == "__main__":
    main()
