"""Simulate what happens to services besides attacks: rings, real change and honest rushes."""

from dataclasses import replace

import numpy as np

from workers.arrays import Ints
from workers.evaluation.attacks import established_users
from workers.evaluation.sample import Sample

RING_SERVICES = 20
_CHANGE_DAYS = 120


def with_ring(
    sample: Sample, accounts: int, random: np.random.Generator, coverage: float = 1.0
) -> tuple[Sample, Ints]:
    """Add a ring and drop all dates. Return the new sample and the ring's services.

    Users with ordinary histories give top marks to the same obscure services, each to a share
    `coverage` of them.
    """
    counts = sample.ratings.counts
    obscure = sample.services[counts <= max(5, np.sort(counts)[:RING_SERVICES].max())]
    services = random.choice(obscure, RING_SERVICES, replace=False)
    users = established_users(sample, -1, accounts, random)
    user, service = (grid.ravel() for grid in np.meshgrid(users, services))
    blank = np.zeros(len(user), np.int64)
    marks = Sample(user, service, blank + float(sample.scale[1]), blank, blank > 0, sample.scale)
    ringed = (sample + marks[random.random(len(marks)) < coverage]).latest()
    return replace(ringed, day=0 * ringed.day), services


def with_change(
    sample: Sample, services: Ints, score: float, random: np.random.Generator
) -> Sample:
    """Each service gets one score for months, in half as many ratings again. They come from
    established raters, or from new customers where nearly everyone rates once."""
    changed = sample
    for service in services:
        own = sample[sample.service == service]
        count = len(own) // 2
        if sample.has_histories:
            users = established_users(sample, service, count, random)
        else:
            users = changed.user.max() + 1 + np.arange(count)
        changed += replace(
            own[np.arange(count)],
            user=users,
            score=np.full(count, float(score)),
            day=own.day.max() + random.integers(1, _CHANGE_DAYS, count),
        )
    return changed.latest()


def with_rush(sample: Sample, services: Ints, random: np.random.Generator) -> Sample:
    """In two days, new customers double each service's ratings, rating as earlier ones did."""
    rushed = sample
    for service in services:
        own = sample[sample.service == service]
        rushed += replace(
            own[random.integers(0, len(own), len(own))],
            user=rushed.user.max() + 1 + np.arange(len(own)),
            day=own.day.max() + random.integers(1, 3, len(own)),
        )
    return rushed
