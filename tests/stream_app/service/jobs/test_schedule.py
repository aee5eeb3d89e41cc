"""Which jobs start when, by a clock that the test sets."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.codec.layouts import CATALOG, RATINGS
from stream_app.engine.state.ledger import Ledger
from stream_app.service.backfill import Backfill
from stream_app.service.clock import NEVER
from stream_app.service.jobs.lanes import Lane, Lanes
from stream_app.service.jobs.schedule import Schedule
from stream_app.service.lifecycle import Event, Lifecycle, State
from stream_app.service.pace import Pace
from stream_app.settings import Settings
from tests.events import frame, rating
from tests.stepped import Clock

START = Clock().now


class Planner:
    """A schedule whose jobs take no time, unless the test says so."""

    def __init__(self, **options):
        self.clock = Clock()
        self.ledger = Ledger(Settings(refresh=30, retrain=120, resegment=300, **options))
        self.lifecycle = Lifecycle(self.ledger)
        self.backfill = Backfill(self.ledger, self.clock)
        self.schedule = Schedule(self.ledger, self.lifecycle, self.backfill, self.clock)
        self.lanes, self.pace, self.fitting = Lanes(self.clock), Pace(self.clock), set()
        self._users = count()

    def rate(self, ratings, category="a", services=1, **fields):
        events = [
            rating(next(self._users), n % services, 3, category=category, **fields)
            for n in range(ratings)
        ]
        self.ledger.apply(RATINGS, frame(events))

    def start(self):
        self.lifecycle.apply(Event.CAUGHT_UP, self.ledger.categories)
        unfitted = ~self.lifecycle.ours
        plans, self.ask_at = self.schedule.start_due(self.lanes, self.pace, unfitted, self.fitting)
        return plans

    def finish(self, plan):
        self.schedule.ran(plan, (), ())
        self.lifecycle.apply(Event.CLAIMED, plan.categories)
        self.schedule.finish(plan)
        self.schedule.fits.finish(plan.refit)

    def fail(self, plan):
        self.schedule.ran(plan, plan.categories, ())
        self.schedule.abandon(plan)

    def next_plan(self, end=None):
        """Sleep as a worker would. Return the time from the start, and the plan."""
        while not (plans := self.start()):
            assert self.clock.now < self.ask_at
            if self.ask_at == NEVER:
                return NEVER, None
            self.clock.now = self.ask_at
        [plan] = plans
        (end or self.finish)(plan)
        return self.clock.now - START, plan


@pytest.fixture
def planner():
    """It has one live category, with texts."""
    planner = Planner()
    planner.rate(100, text="fine")
    when, plan = planner.next_plan()
    assert (when, plan.lane, plan.retrain, plan.refit) == (0, Lane("claim", 0), [1], [1])
    return planner


def test_nothing_is_due_while_nothing_changes(planner):
    assert planner.next_plan() == (NEVER, None)


def test_each_job_waits_for_its_own_interval(planner):
    planner.rate(1)
    plans = [planner.next_plan() for _ in range(3)]
    assert [(when, plan.retrain, plan.refit) for when, plan in plans] == [
        (30, [], []),
        (120, [1], []),
        (300, [], [1]),
    ]
    assert planner.next_plan() == (NEVER, None)


def test_a_category_that_has_outgrown_its_results_does_not_wait(planner):
    planner.rate(11)
    when, plan = planner.next_plan()
    assert (when, plan.retrain, plan.refit) == (1, [1], [1])


def test_but_it_does_while_the_worker_is_behind(planner):
    planner.pace.observe(events=1_000_000, claims=0)
    planner.rate(11)
    when, plan = planner.next_plan()
    assert (when, plan.retrain, plan.refit) == (30, [], [])
    planner.pace.observe(events=0, claims=0)
    when, plan = planner.next_plan()
    assert (when, plan.retrain, plan.refit) == (35, [1], [1])


def test_a_label_hurries_the_retraining(planner):
    label = {"type": "label", "category": "a", "service_id": 0, "grade": 2}
    planner.ledger.apply(CATALOG, frame([label], CATALOG))
    when, plan = planner.next_plan()
    assert (when, plan.retrain, plan.refit) == (1, [1], [])


def test_an_erasure_hurries_every_job_and_shows_only_once_all_have_finished(planner):
    planner.ledger.apply(CATALOG, frame([{"type": "erase_user", "user_id": 0}], CATALOG))
    [(category, changes)] = planner.ledger.erasures.unfinished[0].changes.items()
    when, plan = planner.next_plan(end=lambda plan: planner.schedule.ran(plan, (), ()))
    assert (when, plan.retrain, plan.refit) == (1, [1], [1])
    planner.schedule.finish(plan)
    assert not planner.schedule.has_shown(category, changes)
    planner.schedule.fits.finish([category])
    assert planner.schedule.has_shown(category, changes)


def test_no_fit_starts_before_the_last_is_in_every_list(planner):
    planner.fitting = {1}
    planner.rate(11)
    assert planner.next_plan()[1].refit == []
    assert planner.next_plan() == (NEVER, None)
    planner.fitting = set()
    assert planner.next_plan()[1].refit == [1]


def test_a_load_of_history_ends_with_a_refresh_a_second_after_it_stops(planner):
    planner.clock.now += 10
    planner.backfill.observe(np.ones(1_000, int), np.zeros(1_000, int))
    assert planner.backfill.is_loading[1]
    when, plan = planner.next_plan()
    assert (when, plan.loaded, planner.backfill.is_loading[1]) == (11, [1], False)


def test_a_failed_refresh_is_repeated_less_and_less_often(planner):
    planner.rate(1)
    times = [planner.next_plan(end=planner.fail)[0] for _ in range(8)]
    assert np.diff(times).tolist() == [1, 2, 4, 8, 16, 30, 30]


def test_after_a_failure_each_category_runs_alone():
    planner = Planner()
    for category in "abc":
        planner.rate(1, category)
    assert planner.next_plan(end=planner.fail)[1].categories == [1, 2, 3]
    plans = [planner.next_plan()[1] for _ in range(3)]
    assert [(plan.categories, plan.is_retry) for plan in plans] == [([c], True) for c in (1, 2, 3)]


def test_a_lane_rests_as_long_as_its_last_refresh_took(planner):
    planner.rate(50)
    planner.clock.now += 1
    [plan] = planner.start()
    planner.clock.now += 4
    planner.finish(plan)
    planner.rate(50)
    assert planner.next_plan()[0] == 9


def test_large_and_small_categories_start_side_by_side():
    planner = Planner()
    planner.rate(6_000, "large", services=6_000)
    planner.rate(1, "small")
    plans = {plan.lane.rank: plan.categories for plan in planner.start()}
    assert plans == {1: [1], 0: [2]}


def test_a_lane_takes_a_second_job_only_once_the_first_is_overdue(planner):
    lane = Lane("claim", 0)
    entered_at = planner.lanes.enter(lane)
    planner.rate(1, "b")
    assert planner.next_plan()[0] == 1
    planner.lanes.enter(lane)
    planner.rate(1, "c")
    assert planner.next_plan() == (NEVER, None)
    planner.lanes.leave(lane, entered_at)
    assert planner.next_plan()[0] == 2


def test_of_a_flood_of_categories_the_busiest_is_in_the_first_run():
    planner = Planner()
    flood = [rating(1, 1, 3, category=f"typo {number}") for number in range(1_000)]
    planner.ledger.apply(RATINGS, frame(flood))
    planner.rate(2, "real")
    [plan] = planner.start()
    assert planner.ledger.category_names.index("real") in plan.categories
    assert 100 < len(plan.categories) < 200
    assert planner.ask_at == planner.clock.now


steps = st.tuples(st.sampled_from(["rate", "wait", "finish", "fail", "lose"]), st.integers(1, 40))


@settings(max_examples=40)
@given(st.lists(steps, max_size=30))
def test_a_category_is_in_one_run_at_a_time_and_no_change_is_forgotten(script):
    planner, running = Planner(), []
    for step, number in script:
        if step == "rate":
            planner.rate(number, "abc"[number % 3], text="fine")
        elif step == "wait":
            planner.clock.now += number
        elif step == "lose":
            planner.lifecycle.apply(Event.CLAIM_LOST, planner.ledger.categories[number % 3 :])
        elif running:
            getattr(planner, step)(running.pop(number % len(running)))
        running += planner.start()
        in_runs = [category for plan in running for category in plan.categories]
        assert len(in_runs) == len(set(in_runs))
    for _ in range(50):
        while running:
            planner.finish(running.pop())
        if not (running := planner.start()) and planner.ask_at < NEVER:
            planner.clock.now = planner.ask_at
    assert planner.ask_at == NEVER
    for category in planner.ledger.categories:
        assert planner.lifecycle.in_state(State.LIVE)[category]
        assert planner.schedule.has_shown(category, planner.ledger.dirty.changes[category])
