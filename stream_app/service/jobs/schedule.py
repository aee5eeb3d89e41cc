"""Which categories of a partition are refreshed next, and which are also retrained and refitted."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from stream_app.engine.grading.grader import Refresh
from stream_app.engine.state.ledger import Ledger
from stream_app.service.jobs.timers import Timer
from stream_app.settings import Settings
from workers.arrays import Flags

# The largest go first, so a flood of mistyped categories holds no real one up for long.
_CATEGORIES_PER_ROUND = 250
# After an erasure, a category with fewer changes than this is refitted without waiting.
_QUICK_TO_FIT = 200_000


@dataclass(frozen=True)
class Round:
    categories: list[int]
    trained: list[int]
    refitted: list[int]
    loaded: list[int]
    """Those whose load of history this refresh ends."""


class Schedule:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._recommends = ledger, settings.top > 0
        self.refreshes, self.trainings = Timer(settings.refresh), Timer(settings.retrain_seconds)
        self.fits = Timer(settings.resegment_seconds)
        self._rested_at = 0.0

    def next_round(
        self,
        ours: Flags,
        to_claim: Mapping[int, bool],
        stopped: Flags,
        unfitted: Flags,
        fitting: Collection[int],
        behind: bool,
        busy: bool,
    ) -> Round | None:
        """`stopped` have had a load of history, `unfitted` their first ratings, and `fitting` are
        still busy with their last fit. `to_claim` says whether Redis has results of each. While
        the worker is `busy`, the heavier jobs keep to their intervals."""
        ledger, changes = self._ledger, self._ledger.changes
        hurry = stopped.copy()
        for erasure in ledger.erasures.unfinished:
            for code, count in erasure.changes.items():
                hurry[code] |= count < _QUICK_TO_FIT and not self.fits.has_shown(code, count)
        refit = self.fits.is_due(changes, hurry, busy) & self._recommends
        refit[list(fitting)] = False
        retrain = self.trainings.is_due(changes, stopped | ledger.needs_training, busy)
        retrain = ledger.profiled & (retrain | refit & self.trainings.has_changed(changes))
        hurry = stopped | ledger.needs_refresh | unfitted & self.refreshes.has_changed(changes)
        wanted = ours & (refit | retrain | self.refreshes.is_due(changes, hurry, behind))
        wanted &= time.monotonic() >= self._rested_at
        for code, is_shown in to_claim.items():
            # First grades from ratings need not wait for the models, but they replace no others.
            wanted[code], retrain[code] = True, is_shown or not (behind and unfitted[code])
        if not len(due := np.flatnonzero(wanted)):
            return None
        due = np.sort(due[np.argsort(-changes[due], kind="stable")[:_CATEGORIES_PER_ROUND]])
        kinds = retrain, refit, stopped & (not behind)
        plan = Round(due.tolist(), *(due[flags[due]].tolist() for flags in kinds))
        self.refreshes.restart(plan.categories, changes)
        self.trainings.restart(plan.trained, changes)
        self.fits.restart(plan.refitted, changes)
        ledger.needs_refresh[due] = ledger.needs_training[plan.trained] = False
        return plan

    def ran(self, plan: Round, refresh: Refresh, seconds: float) -> None:
        # Refreshes take at most half the time, however short their interval.
        self._rested_at = time.monotonic() + seconds
        self.refreshes.fail(refresh.failures)
        self._fail_models(plan, {*refresh.failures, *refresh.training.failures})

    def fail(self, plan: Round) -> None:
        """Nothing of the round can be relied on."""
        self.refreshes.fail(plan.categories)
        self._fail_models(plan, set(plan.categories))

    def _fail_models(self, plan: Round, failed: set[int]) -> None:
        self.trainings.fail(failed.intersection(plan.trained))
        self.fits.fail(failed.intersection(plan.refitted))

    def finish(self, plan: Round) -> None:
        self.refreshes.finish(plan.categories)
        self.trainings.finish(plan.trained)

    def has_shown(self, category: int, changes: int) -> bool:
        """Whether every job's published results take in so many changes."""
        needed = {
            self.refreshes: True,
            self.trainings: self._ledger.profiled[category],
            self.fits: self._recommends,
        }
        return all(timer.has_shown(category, changes) for timer in needed if needed[timer])

    def ages(self) -> dict[str, float]:
        changes = self._ledger.changes
        return {
            "refresh": self.refreshes.staleness(changes),
            "retrain": self.trainings.staleness(changes * self._ledger.profiled),
            "resegment": self.fits.staleness(changes * self._recommends),
        }
