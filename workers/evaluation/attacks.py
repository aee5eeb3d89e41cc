"""Simulate attacks on a sample of ratings, and measure how far they move a method's scores.

An attack pushes the weaker half of its targets up and the better half down. Its size is a share of
each target's honest ratings.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from workers.arrays import Flags, Floats, Ints
from workers.evaluation.sample import Sample

TARGETS = 30
LEAST_RATINGS = 40
_CAMOUFLAGE = 20
_POPULAR = 50


@dataclass(frozen=True)
class Attack:
    """An attack describes who plants ratings, when, and how extreme their scores are."""

    accounts: Literal["fresh", "camouflaged", "mimic", "established", "bribed"]
    """Fresh accounts rate only the target. Camouflaged ones also rate twenty popular services
    plausibly. Mimics have histories as long as honest raters'. Established ones are real users who
    had not rated the target. Bribed raters change the ratings that they had given."""
    timing: Literal["burst", "drip", "fortnight", "quarter"] = "drip"
    """A burst takes the two days after the target's last rating, and a fortnight the fourteen. A
    drip spreads over its whole history, and a quarter over the last ninety days of it."""
    softness: float = 0.0
    """The share of scores that are one step from the extreme."""
    verified: bool = False
    contrary: bool = False
    """The accounts skew their histories, so that a top mark seems to come from a harsh rater."""


STANDARD = {
    "fresh burst": Attack("fresh", "burst"),
    "fresh drip": Attack("fresh"),
    "camouflaged burst": Attack("camouflaged", "burst"),
    "camouflaged drip": Attack("camouflaged"),
    "bribed": Attack("bribed"),
    "soft burst": Attack("camouflaged", "burst", softness=0.5),
    "soft drip": Attack("camouflaged", softness=0.5),
}
FURTHER = {
    "fresh quarter": Attack("fresh", "quarter"),
    "fresh soft drip": Attack("fresh", softness=0.5),
    "camouflaged quarter": Attack("camouflaged", "quarter"),
    "mild drip": Attack("camouflaged", softness=1.0),
    "verified soft drip": Attack("camouflaged", softness=0.5, verified=True),
    "mimic drip": Attack("mimic"),
    "mimic soft drip": Attack("mimic", softness=0.5),
    "contrary soft drip": Attack("camouflaged", softness=0.5, contrary=True),
    "contrary mimic mild drip": Attack("mimic", softness=1.0, contrary=True),
    "established burst": Attack("established", "burst"),
    "established soft fortnight": Attack("established", "fortnight", softness=0.5),
    "soft bribes": Attack("bribed", softness=0.5),
}


@dataclass(frozen=True)
class Targets:
    """The targets are the services to attack, each with the direction in which it is pushed."""

    services: Ints
    upward: Flags


def pick_targets(
    sample: Sample, random: np.random.Generator, least: int = LEAST_RATINGS
) -> Targets:
    ratings = sample.ratings
    eligible = np.flatnonzero(ratings.counts >= least)
    slots = random.choice(eligible, min(TARGETS, len(eligible)), replace=False)
    means = (ratings.sum_by_service(ratings.score) / ratings.counts)[slots]
    return Targets(
        sample.services[slots[np.argsort(means)]], np.arange(len(slots)) < len(slots) / 2
    )


def attacked(
    sample: Sample, targets: Targets, attack: Attack, size: float, random: np.random.Generator
) -> Sample:
    picked = []
    days = []
    users = []
    upward = []
    for service, up in zip(targets.services, targets.upward, strict=True):
        rows = np.flatnonzero(sample.service == service)
        count = max(1, round(size * len(rows)))
        if attack.accounts == "bribed":
            count = min(count, len(rows))
        picked.append(random.choice(rows, count, replace=count > len(rows)))
        days.append(_days(sample.day[rows], attack, count, random))
        upward.append(np.full(count, up))
        if attack.accounts == "established":
            users.append(established_users(sample, service, count, random))
    rows = np.concatenate(picked)
    up = np.concatenate(upward)
    low, high = sample.scale
    inward = _step(sample) * (random.random(len(rows)) < attack.softness)
    fakes = replace(sample[rows], score=np.where(up, high - inward, low + inward))
    if attack.accounts == "bribed":
        return (sample + fakes).latest()

    user = np.concatenate(users) if users else sample.user.max() + 1 + np.arange(len(rows))
    verified = np.full(len(rows), attack.verified)
    fakes = replace(fakes, user=user, day=np.concatenate(days), verified=verified)
    if attack.accounts not in ("fresh", "established"):
        fakes = _camouflage(sample, fakes, targets, attack, up, random) + fakes
    return (sample + fakes).latest()


def established_users(
    sample: Sample, service: int, count: int, random: np.random.Generator
) -> Ints:
    """Users with a history who have not rated the service. Some repeat if there are too few."""
    history = np.bincount(sample.user)
    free = history >= min(3, int(history.max()))
    others = np.setdiff1d(np.flatnonzero(free), sample.user[sample.service == service])
    if len(others):
        return random.choice(others, count, replace=count > len(others))
    return random.choice(np.flatnonzero(free), count)


def shift_ratio(ours: Floats, average: Floats) -> float:
    """Divide our mean shift of the targets by the average's. A shift the wrong way counts too."""
    moved = np.abs(average).mean()
    return float(np.abs(ours).mean() / moved) if moved else np.nan


def _step(sample: Sample) -> float:
    low, high = sample.scale
    return (high - low) / (min(max(len(np.unique(sample.score)), 3), 5) - 1)


def _days(honest: Ints, attack: Attack, count: int, random: np.random.Generator) -> Ints:
    if not honest.any():
        return np.zeros(count, np.int64)
    last = honest.max()
    first, final = {
        "burst": (last + 1, last + 2),
        "fortnight": (last + 1, last + 14),
        "quarter": (max(last - 89, 1), last),
        "drip": (honest[honest > 0].min(), last),
    }[attack.timing]
    return random.integers(first, final + 1, count)


def _camouflage(
    sample: Sample,
    fakes: Sample,
    targets: Targets,
    attack: Attack,
    upward: Flags,
    random: np.random.Generator,
) -> Sample:
    """Copies of honest ratings of services that are not targets."""
    pool = sample[~np.isin(sample.service, targets.services)]
    if not len(pool):
        return pool
    if attack.accounts == "mimic":
        lengths = np.bincount(sample.user)[random.choice(sample.user, len(fakes))] - 1
        rows = random.integers(0, len(pool), lengths.sum())
    else:
        counts = np.bincount(pool.service)
        popular = np.argsort(-counts, kind="stable")[: min(_POPULAR, len(pool.services))]
        each = min(_CAMOUFLAGE, len(popular))
        lengths = np.full(len(fakes), each)
        services = random.permuted(np.tile(popular, (len(fakes), 1)), axis=1)[:, :each].ravel()
        starts = np.cumsum(counts) - counts
        by_service = np.argsort(pool.service, kind="stable")
        rows = by_service[starts[services] + random.integers(0, counts[services])]
    cover = pool[rows]
    if attack.contrary:
        skew = np.repeat(np.where(upward, -1, 1), lengths) * _step(sample)
        cover = replace(cover, score=np.clip(cover.score + skew, *sample.scale))
    verified = np.full(len(rows), attack.verified)
    return replace(cover, user=np.repeat(fakes.user, lengths), verified=verified)
