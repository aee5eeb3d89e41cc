"""Run a planned refresh in job processes, and hand its results to the publisher."""

import asyncio
import contextlib
import logging
from dataclasses import replace

from stream_app.engine.grading.completion import Completed, Draft, complete
from stream_app.engine.grading.refresh import Refresh, fit_categories, refresh, request_refresh
from stream_app.engine.grading.rescoring import CurrentModels
from stream_app.engine.profiles.profiler import ProfileRequest, Training
from stream_app.processes.errors import JobError
from stream_app.service.context import Context
from stream_app.service.failures import Failures
from stream_app.service.jobs.executor import Executor
from stream_app.service.jobs.schedule import Plan, Schedule
from stream_app.service.partition import Partition

log = logging.getLogger(__name__)

_SLOW_SECONDS = 2


class Refreshes:
    """This runs one partition's refreshes. A run that fails leaves the last results standing."""

    def __init__(
        self,
        context: Context,
        executor: Executor,
        partition: Partition,
        schedule: Schedule,
        models: CurrentModels,
        failures: Failures,
    ) -> None:
        self._context = context
        self._executor = executor
        self._partition = partition
        self._ledger = partition.ledger
        self._schedule = schedule
        self._models = models
        self._failures = failures
        self.results: dict[Plan, Refresh] = {}
        """The refreshes that wait to be published."""

    async def run(self, plan: Plan) -> None:
        try:
            result = await self._compute(plan)
            for category, models in result.training.models.items():
                name = self._ledger.category_names[category]
                self._partition.review_examples.put(name, models.reviews.examples)
        except Exception as error:
            self._schedule.ran(plan, plan.categories, ())
            self._schedule.abandon(plan)
            self._failures.note("refresh", dict.fromkeys(plan.categories, error))
            # A claim that failed must be checked again before it is retried.
            self._context.wakeups.announce_events()
            return
        self._schedule.ran(plan, result.grades.failures, result.training.failures)
        self._failures.note("refresh", result.grades.failures)
        self._failures.note("retrain", result.training.failures)
        seconds = self._context.clock() - plan.started_at
        if seconds > _SLOW_SECONDS:
            log.info("Refreshed %d categories in %.1f s", len(plan.categories), seconds)
        self.results[plan] = result
        self._context.wakeups.grades[plan.lane.size].announce_results()
        if result.training.models:
            await asyncio.to_thread(self._share_examples)

    async def _compute(self, plan: Plan) -> Refresh:
        request, profiles = request_refresh(
            self._ledger, plan.categories, self._models.profiles, plan.retrain, plan.refit
        )
        request = await asyncio.to_thread(request.trimmed)
        # No variable here may keep the snapshot, once the executor has packed it.
        if not profiles:
            whole = self._executor.run(plan.lane, refresh, request)
            del request
            return await whole
        first_step = self._executor.run(plan.lane, fit_categories, request)
        del request
        draft, parameters = await first_step
        profiles = await asyncio.to_thread(self._prepare_profiles, profiles, draft)
        return Refresh.of(draft, parameters, await self._complete(plan, draft, profiles))

    def _prepare_profiles(self, profiles: ProfileRequest, draft: Draft) -> ProfileRequest:
        profiles = profiles.trimmed(draft.rated)
        borrowers = profiles.retrain.intersection(draft.rated)
        if not any(draft.rated[code].reviews for code in borrowers):
            return profiles
        names = [self._ledger.category_names[code] for code in profiles.retrain]
        return replace(profiles, lenders=self._partition.review_examples.lenders(names))

    async def _complete(self, plan: Plan, draft: Draft, profiles: ProfileRequest) -> Completed:
        """A retraining that loses its process need not cost the grades."""
        try:
            return await self._executor.run(plan.lane, complete, draft, profiles)
        except JobError as error:
            # A claim has no last models to fall back on, so it is worth a second try.
            if not profiles.retrain or (plan.lane.kind == "claim" and not plan.is_retry):
                raise
            training = Training(failures=dict.fromkeys(profiles.retrain, error))
        untrained = replace(profiles, retrain=frozenset())
        done = await self._executor.run(plan.lane, complete, draft, untrained)
        return done._replace(training=training)

    def _share_examples(self) -> None:
        examples = self._partition.review_examples
        # The next checkpoint does this too, and reports any failure.
        with contextlib.suppress(Exception):
            if not examples.is_synced and self._partition.checkpoints.is_ours():
                examples.sync(self._ledger.category_names[1:])
