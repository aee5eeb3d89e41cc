from stream_app.service.clock import NEVER
from stream_app.service.pace import Pace
from tests.stepped import Clock


def test_a_worker_stays_behind_until_it_has_nearly_caught_up():
    pace, seen = Pace(clock := Clock()), []
    for events in (200_000, 400_000, 200_000, 10_000, 200_000):
        pace.observe(events, claims=0)
        seen.append((pace.is_behind, pace.calm_at - clock.now))
    assert seen == [(False, -NEVER), (True, NEVER), (True, NEVER), (False, 5), (False, 5)]


def test_many_claims_hold_back_the_jobs_but_not_the_grades():
    pace = Pace(Clock())
    pace.observe(events=0, claims=1_000)
    assert (pace.is_overloaded, pace.is_behind) == (True, False)
