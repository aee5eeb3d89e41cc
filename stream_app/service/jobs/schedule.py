"""Decide which categories are refreshed next, and which of them also get new models."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from stream_app.engine.profiles.rated import MOST_TEXTS
from stream_app.engine.state.ledger import Ledger
from stream_app.service.backfill import Backfill
from stream_app.service.clock import NEVER, Clock
from stream_app.service.jobs.lanes import Kind, Lane, Lanes, rank_of
from stream_app.service.jobs.timers import Timer
from stream_app.service.lifecycle import Event, Lifecycle, State
from stream_app.service.pace import Pace
from workers.arrays import Flags, Floats, Ints

# After an erasure, a category with fewer changes than this is refitted without waiting.
_QUICK_TO_FIT = 200_000
# A category, a service and a text to learn from each cost as much as so many ratings.
_CATEGORY_SIZE = 2_000
_SERVICE_SIZE = 50
_TEXT_SIZE = 100


@dataclass(frozen=True, eq=False)
class Plan:
    """A plan says what one run of the refresh job is to do."""

    lane: Lane
    categories: list[int]
    retrain: list[int]
    refit: list[int]
    loaded: list[int]
    """Those whose load of history this refresh ends."""
    is_retry: bool
    started_at: float


@dataclass(frozen=True)
class _Due:
    """This says when each category is due for a refresh, and what a refresh now would include."""

    at: Floats
    retrain: Flags
    refit: Flags
    loaded: Flags


class Schedule:
    """This plans one partition's refreshes, and is told how each of them ends."""

    def __init__(
        self, ledger: Ledger, lifecycle: Lifecycle, backfill: Backfill, clock: Clock
    ) -> None:
        settings = ledger.settings
        self._ledger = ledger
        self._lifecycle = lifecycle
        self._backfill = backfill
        self._clock = clock
        self._recommends = settings.top > 0
        self.refreshes = Timer(settings.refresh, ledger.dirty, clock)
        self.trainings = Timer(settings.retrain_seconds, ledger.dirty, clock)
        self.fits = Timer(settings.resegment_seconds, ledger.dirty, clock)
        self._rested_at: dict[Lane, float] = {}

    @property
    def waiting_claims(self) -> int:
        waiting = self._lifecycle.in_state(State.CLAIMABLE) & ~self.refreshes.has_failed
        return int(np.count_nonzero(waiting))

    def start_due(
        self, lanes: Lanes, pace: Pace, unfitted: Flags, fitting: Collection[int]
    ) -> tuple[list[Plan], float]:
        """Return a plan for each open lane that has work, and when to ask again at the latest.

        `unfitted` have had their first ratings since their last refresh. `fitting` are still busy
        with their last fit. The plans count as started.
        """
        now = self._clock()
        due = self._due(pace, unfitted, fitting, now)
        ask_at = float(due.at[due.at > now].min(initial=NEVER))
        plans = []
        sizes = self._sizes(due.retrain)
        for lane, categories in self._by_lane(np.flatnonzero(due.at <= now), sizes).items():
            opens_at = max(lanes.opens_at(lane), self._rested_at.get(lane, -NEVER))
            if opens_at > now:
                ask_at = min(ask_at, opens_at)
                continue
            plans.append(self._start(lane, self._batch(categories, sizes, lane), due))
            if len(plans[-1].categories) < len(categories):
                ask_at = now
        return plans, ask_at

    def ran(self, plan: Plan, failed: Collection[int], untrained: Collection[int]) -> None:
        """The job has ended. `failed` have no results, and `untrained` keep their last models."""
        if plan.lane.kind == "refresh":
            # Refreshes take at most half of a lane's time, however short their interval.
            now = self._clock()
            self._rested_at[plan.lane] = now + (now - plan.started_at)
        self._fail(plan, failed)
        self.trainings.fail(untrained)

    def finish(self, plan: Plan) -> tuple[list[int], list[int]]:
        """All of its results are published. Return the refreshed and the retrained categories."""
        self._backfill.end([code for code in plan.loaded if not self.refreshes.has_failed[code]])
        self._lifecycle.apply(Event.REFRESH_ENDED, plan.categories)
        return self.refreshes.finish(plan.categories), self.trainings.finish(plan.retrain)

    def abandon(self, plan: Plan) -> None:
        """Nothing of it can be relied on."""
        self._fail(plan, plan.categories)
        self._lifecycle.apply(Event.REFRESH_ENDED, plan.categories)

    def has_shown(self, category: int, changes: int) -> bool:
        """Say whether every job's published results take in so many changes."""
        needed = {
            self.refreshes: True,
            self.trainings: self._ledger.totals.profiled[category],
            self.fits: self._recommends,
        }
        return all(timer.has_shown(category, changes) for timer in needed if needed[timer])

    def ages(self) -> dict[str, float]:
        return {
            "refresh": self.refreshes.age(True),
            "retrain": self.trainings.age(self._ledger.totals.profiled),
            "resegment": self.fits.age(self._recommends),
        }

    def _due(self, pace: Pace, unfitted: Flags, fitting: Collection[int], now: float) -> _Due:
        dirty = self._ledger.dirty
        profiled = self._ledger.totals.profiled
        stops_at = self._backfill.stops_at

        def hurry_at(at_once: Flags) -> Floats:
            return np.where(at_once, -NEVER, stops_at)

        refit_at = self.fits.due_at(hurry_at(self._small_with_erasures()), pace.calm_at)
        refit_at[list(fitting) if self._recommends else slice(None)] = NEVER
        retrain_at = self.trainings.due_at(hurry_at(dirty.needs_training), pace.calm_at)
        retrain_at[~profiled] = NEVER
        is_urgent = dirty.needs_refresh | (unfitted & self.refreshes.has_changed)
        at = self.refreshes.due_at(hurry_at(is_urgent), NEVER if pace.is_overloaded else -NEVER)
        at = np.minimum.reduce([at, retrain_at, refit_at])
        refit = refit_at <= now
        # The recommender leaves out the worst grades, so it needs current ones.
        retrain = (retrain_at <= now) | (refit & profiled & self.trainings.has_changed)

        claimable = self._lifecycle.in_state(State.CLAIMABLE)
        at[claimable] = -NEVER
        at[~claimable & ~self._lifecycle.in_state(State.LIVE)] = NEVER
        at = np.maximum(at, self.refreshes.retry_at)
        # First grades from ratings need not wait for the models, but they must replace no others.
        is_first = unfitted & ~self._lifecycle.was_in_redis & pace.is_overloaded
        retrain[claimable] = ~is_first[claimable]
        return _Due(at, retrain, refit, (stops_at <= now) & (not pace.is_overloaded))

    def _small_with_erasures(self) -> Flags:
        found = np.zeros(len(self._ledger.category_names), np.bool_)
        for erasure in self._ledger.erasures.unfinished:
            for code, changes in erasure.changes.items():
                found[code] |= changes < _QUICK_TO_FIT and not self.fits.has_shown(code, changes)
        return found

    def _sizes(self, retrain: Flags) -> Ints:
        totals = self._ledger.totals
        sizes: Ints = _CATEGORY_SIZE + totals.category_ratings
        sizes += _SERVICE_SIZE * totals.category_services
        sizes += _TEXT_SIZE * np.minimum(totals.category_texts, MOST_TEXTS) * retrain
        return sizes

    def _by_lane(self, categories: Ints, sizes: Ints) -> dict[Lane, Ints]:
        is_claim = self._lifecycle.in_state(State.CLAIMABLE)[categories]
        ranks = rank_of(sizes[categories])
        kinds: dict[Kind, Flags] = {"claim": is_claim, "refresh": ~is_claim}
        return {
            Lane(kind, rank): categories[of_kind & (ranks == rank)]
            for kind, of_kind in kinds.items()
            for rank in np.unique(ranks[of_kind]).tolist()
        }

    def _batch(self, categories: Ints, sizes: Ints, lane: Lane) -> Ints:
        """The busiest go first, so a flood of mistyped categories holds up no real one for long."""
        queue = categories[np.argsort(-self._ledger.dirty.changes[categories], kind="stable")]
        has_failed = self.refreshes.has_failed[queue]
        # One that has failed runs alone, in case it is what brought its job's process down.
        if has_failed[0]:
            return queue[:1]
        queue = queue[~has_failed]
        return np.sort(queue[np.cumsum(sizes[queue]) <= max(lane.capacity, sizes[queue[0]])])

    def _start(self, lane: Lane, categories: Ints, due: _Due) -> Plan:
        plan = Plan(
            lane=lane,
            categories=categories.tolist(),
            retrain=categories[due.retrain[categories]].tolist(),
            refit=categories[due.refit[categories]].tolist(),
            loaded=categories[due.loaded[categories]].tolist(),
            is_retry=bool(self.refreshes.has_failed[categories].any()),
            started_at=self._clock(),
        )
        self.refreshes.start(plan.categories)
        self.trainings.start(plan.retrain)
        self.fits.start(plan.refit)
        self._ledger.dirty.clear_categories(plan.categories, plan.retrain)
        self._lifecycle.apply(Event.REFRESH_STARTED, plan.categories)
        return plan

    def _fail(self, plan: Plan, categories: Collection[int]) -> None:
        self.refreshes.fail(categories)
        self.trainings.fail(set(plan.retrain).intersection(categories))
        self.fits.fail(set(plan.refit).intersection(categories))
