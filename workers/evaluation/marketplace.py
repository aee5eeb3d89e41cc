"""Simulate a marketplace in which each service's true quality is known.

It looks like real ones: most ratings are top marks and the next most are the worst, a few services
get most of the ratings, and most raters rate once.
"""

import numpy as np

from workers.arrays import Floats, Ints
from workers.evaluation.sample import Sample

FIRST_DAY = 19_000
# A deal goes well or badly, and its score follows from that.
_HAPPY = np.array([0.01, 0.02, 0.07, 0.22, 0.68])
_UNHAPPY = np.array([0.55, 0.22, 0.15, 0.06, 0.02])
_STARS = np.arange(1, 6)
# The log odds of a bad deal: typically one in eight, and more so for some raters.
_TROUBLE_MEAN = -1.9
_TROUBLE_SD = 1.0
_GRUMPINESS_SD = 0.5
# Ratings per user follow this Zipf law, under which two in three rate once.
_ACTIVITY_EXPONENT = 2.2
_MOST_RATINGS_PER_USER = 200


class Marketplace:
    """A marketplace draws honest ratings of its services, the same ones for the same seed."""

    def __init__(
        self, services: int, seed: int = 0, verified_share: float = 0.0, popularity_sd: float = 1.3
    ) -> None:
        self._random = np.random.default_rng(seed)
        self._verified_share = verified_share
        self.trouble = self._random.normal(_TROUBLE_MEAN, _TROUBLE_SD, services)
        """Each service's log odds of a bad deal. Change it to change the service."""
        popularity = self._random.lognormal(0, popularity_sd, services)
        self._popularity = popularity / popularity.sum()
        self._users = 0

    @property
    def quality(self) -> Floats:
        """The score that each service would get on average from endless raters."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        bad = _chance(self.trouble[:, None] + _GRUMPINESS_SD * nodes) @ (weights / weights.sum())
        quality: Floats = bad * (_UNHAPPY @ _STARS) + (1 - bad) * (_HAPPY @ _STARS)
        return quality

    def ratings(self, count: int, first_day: int = FIRST_DAY, days: int = 730) -> Sample:
        """About `count` honest ratings, from users who have not rated before."""
        random = self._random
        activity = np.minimum(random.zipf(_ACTIVITY_EXPONENT, count), _MOST_RATINGS_PER_USER)
        user: Ints = random.permutation(np.repeat(np.arange(count), activity)[:count])
        service = random.choice(len(self.trouble), count, p=self._popularity)
        grumpiness = random.normal(0, _GRUMPINESS_SD, count)
        bad = random.random(count) < _chance(self.trouble[service] + grumpiness[user])
        unhappy, happy = (random.choice(_STARS, count, p=p) for p in (_UNHAPPY, _HAPPY))
        first_user = self._users
        self._users = self._users + int(user.max()) + 1
        return Sample(
            user=first_user + user,
            service=service,
            score=np.where(bad, unhappy, happy).astype(np.float64),
            day=first_day + random.integers(0, days, count),
            verified=random.random(count) < self._verified_share,
        ).latest()


def _chance(log_odds: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-log_odds))
    return chance
