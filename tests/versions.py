"""Edits and retractions as producers send them, each with the score that must stand."""

from tests.events import rating

T = 1_700_000_000


def cases(now):
    """By name, which is also the service's id: the events in the order sent, and that score."""
    five, gone = {"score": 5, "time": T}, {"retracted": True, "time": T}
    ahead, edit = five | {"time": now + 8 * 3600}, {"score": 4, "time": T, "updated_at": T + 60}
    table = {
        "an edit": ([five, five | {"score": 2}], 2),
        "rated again": ([five, gone, five | {"score": 4}], 4),
        "an edit after a wrong clock": ([ahead, {"score": 1}], 1),
        "a retraction after a wrong clock": ([ahead, {"retracted": True}], None),
        "an edit that says when": ([five, edit], 4),
        "a retraction of that": ([five, edit, gone], None),
        "an undated retraction": ([five, {"retracted": True}], None),
        "a backfilled rating": ([five, {"score": 1, "time": T - 60}], 5),
        "a backfilled original": ([edit, five], 4),
        "a backfilled edit": ([edit, edit | {"score": 1, "updated_at": T + 30}], 4),
        "a backfilled retraction": ([edit, gone | {"time": T + 30}], 4),
    }
    return {
        name: ([rating("u", name) | fields for fields in events], score)
        for name, (events, score) in table.items()
    }
