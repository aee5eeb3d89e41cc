import pytest

from reputed import Grade, InvalidEventError, MergeService
from reputed.merges import refuse_cycles
from reputed.overall import sum_up
from reputed.reads import follow


def grade(number, ratings, **fields):
    blank = dict.fromkeys(("score", "low", "high", "as_of"))
    usual = {"discounted": 0, "provisional": ratings < 5, "source": "consensus"}
    return Grade(grade=number, ratings=ratings, **blank | usual | fields)


@pytest.mark.parametrize(
    ("grades", "expected"),
    [
        ([grade(4, 9)], (4, False, None)),
        ([grade(5, 90), grade(1, 10)], (5, False, None)),
        ([grade(5, 10), grade(4, 10)], (4, False, None)),
        ([grade(5, 100, discounted=95), grade(1, 45)], (1, False, None)),
        ([grade(5, 900), grade(2, 0, at_most=2)], (3, False, "1")),
        ([grade(5, 900), grade(1, 9, at_most=2)], (3, False, "1")),
        ([grade(4, 4), grade(4, 4), grade(2, 6)], (3, True, None)),
        ([grade(3, 0), grade(2, 0)], (2, True, None)),
    ],
)
def test_the_overall_grade_follows_the_believed_ratings(grades, expected):
    overall = sum_up({str(number): own for number, own in enumerate(grades)})
    assert (overall.grade, overall.provisional, overall.capped_in) == expected


@pytest.mark.parametrize(
    ("merges", "is_cycle"),
    [
        ({"c": "a"}, True),
        ({"x": "y", "y": "x"}, True),
        ({"c": "x", "x": "a"}, True),
        ({"x": "a", "y": "a"}, False),
        ({"c": "a", "b": None}, False),
    ],
)
def test_a_cycle_through_published_merges_is_refused(merges, is_cycle):
    published = {"a": "b", "b": "c"}
    events = [
        MergeService(service_id=s, into=into, retracted=not into) for s, into in merges.items()
    ]

    def check():
        follow(refuse_cycles(events), lambda reads: [published.get(r.arguments[0]) for r in reads])

    if is_cycle:
        with pytest.raises(InvalidEventError, match="cycle"):
            check()
    else:
        assert check() is None
