"""Fit the recommenders of refreshed categories in job processes."""

from collections import defaultdict, deque

import numpy as np

from stream_app.engine.grading.refresh import Refresh
from stream_app.engine.recommendations.fitting import (
    CategoryRecommender,
    FitRequest,
    fit_recommender,
)
from stream_app.engine.state.ledger import Ledger
from stream_app.service.clock import NEVER
from stream_app.service.context import Context
from stream_app.service.failures import Failures
from stream_app.service.jobs.executor import Executor
from stream_app.service.jobs.lanes import Lane, Runs, rank_of
from stream_app.service.jobs.timers import Timer

# Fitting to a rating, or to a service, costs as much as refreshing so many ratings.
_RATING_SIZE = 5
_SERVICE_SIZE = 50


class Fits:
    """This queues and runs one partition's fits. One that fails leaves the last recommender."""

    def __init__(
        self, context: Context, executor: Executor, ledger: Ledger, timer: Timer, failures: Failures
    ) -> None:
        self._context = context
        self._executor = executor
        self._ledger = ledger
        self._timer = timer
        self._failures = failures
        self._queues: dict[Lane, deque[tuple[int, FitRequest]]] = defaultdict(deque)
        self._results: dict[int, CategoryRecommender | None] = {}
        self.unfinished: set[int] = set()
        """The categories whose fit is queued, running, or waiting to be taken."""

    def add(self, categories: list[int], refresh: Refresh) -> None:
        """Queue fits to a refresh that has been published."""
        for category in set(categories).difference(refresh.grades.failures):
            request = FitRequest.of(self._ledger, category, refresh.believed.pop(category, None))
            self.unfinished.add(category)
            if not request.has_choice:
                self._results[category] = None
                continue
            size = _RATING_SIZE * len(request.ratings.user) + _SERVICE_SIZE * len(request.services)
            self._queues[Lane("fit", int(rank_of(np.array(size))))].append((category, request))

    def start_due(self, runs: Runs) -> float:
        """Start a fit in each open lane, and return when to ask again at the latest."""
        ask_at = NEVER
        for lane, queue in self._queues.items():
            if queue and runs.lanes.opens_at(lane) <= self._context.clock():
                runs.start(lane, self._run(lane, *queue.popleft()))
            if queue:
                ask_at = min(ask_at, runs.lanes.opens_at(lane))
        return ask_at

    def take_results(self) -> dict[int, CategoryRecommender | None]:
        """Return the new recommenders, which the caller must use from now on."""
        results, self._results = self._results, {}
        self.unfinished.difference_update(results)
        self._failures.clear("resegment", self._timer.finish(results))
        return results

    async def _run(self, lane: Lane, category: int, request: FitRequest) -> None:
        fitting = self._executor.run(lane, fit_recommender, request)
        del request
        try:
            self._results[category] = await fitting
            self._context.wakeups.lists.set()
        except Exception as error:
            self.unfinished.remove(category)
            self._timer.fail([category])
            self._failures.note("resegment", {category: error})
