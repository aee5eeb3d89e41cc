"""Looking a service up by its id alone."""

import pytest

from reputed import Lookup
from tests.events import rating
from tests.sellers import merge

# Each is the start of another, or of an entry in the index.
NAMES = ["s", "s1", "1:s", "é\0}", "s" * 256]


@pytest.fixture
def lookup(stepped):
    with Lookup(stepped.redis_url, namespace=stepped.names.namespace) as lookup:
        yield lookup


def categories(lookup, services):
    found = lookup.overall(services)
    return {service: overall and sorted(overall.categories) for service, overall in found.items()}


def test_a_page_takes_one_round_trip_whatever_its_ids(stepped, lookup, monkeypatch):
    expected = {name: sorted(NAMES[: 1 + place]) for place, name in enumerate(NAMES)}
    stepped.produce([rating(1, s, 3, category=c) for s, some in expected.items() for c in some])
    stepped.start_worker(top=0).work()
    trips, ask = [], lookup._ask
    monkeypatch.setattr(lookup, "_ask", lambda commands: trips.append(commands) or ask(commands))
    assert categories(lookup, [*NAMES, "none"]) == expected | {"none": None}
    page = lookup.mixed_grades([("s", "s1"), ("s1", "s1"), ("s", "s"), ("s1", "s1")])
    assert (list(map(bool, page)), len(trips)) == ([False, True, True, True], 2)
    assert (lookup.overall([]), lookup.mixed_grades([])) == ({}, [])


def test_it_follows_merges_and_is_written_again_when_lost(stepped, lookup):
    stepped.produce([rating(1, s, 3, category=c) for s in "st" for c in "ab"])
    worker = stepped.start_worker(top=0)
    worker.work(seconds=5)
    stepped.produce([merge("s", "t", category="a")], "catalog")
    stepped.redis.delete(stepped.names.services)
    worker.work(seconds=5)
    assert categories(lookup, ["s", "t"]) == {"s": ["b"], "t": ["a", "b"]}
    assert (lookup.merged_into("s", "a"), lookup.merged_into("s", "b")) == ("t", None)
    stepped.empty_redis()
    worker.work(seconds=10)
    assert (lookup.overall(["t"])["t"].ratings, lookup.merged_into("s", "a")) == (3, "t")
