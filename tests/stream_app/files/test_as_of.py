import json

import pytest

from tests.attacks import DAY, NOW, WORST, honest
from tests.events import rating

NOON = NOW - NOW % DAY - 100 * DAY + DAY // 2
"""On 7 March 2025."""


def saved(path, events):
    path.write_text("".join(f"{json.dumps(event)}\n" for event in events))
    return path


@pytest.mark.parametrize(
    ("as_of", "until"),
    [
        ("2025-03-07", NOON + DAY // 2 - 1),
        ("20250307", NOON + DAY // 2 - 1),
        ("2025-03-07T14:00:00+02:00", NOON),
        (NOON, NOON),
    ],
)
def test_it_equals_the_files_as_they_were_then(cli, tmp_path, as_of, until):
    ratings = [
        *honest(),
        rating("evening", WORST, 1, time=NOON + 3600),
        rating("editor", WORST, 1, time=NOON - DAY),
        rating("editor", WORST, 5, time=NOON - DAY, updated_at=NOW),
        rating("sorry", WORST, 1, time=NOON - DAY),
        rating("sorry", WORST, retracted=True, time=NOW),
        rating("undated", WORST, 1),
    ]
    block = {"type": "moderation", "status": "blocked"}
    catalog = [block | {"user_id": "u1", "time": NOW}, block | {"user_id": "u2"}]
    erasure = {"type": "erase_user", "user_id": "u3", "time": NOW}

    def grade(ratings, catalog, *flags):
        files = (
            saved(tmp_path / "r.jsonl", ratings),
            "--catalog",
            saved(tmp_path / "c.jsonl", catalog),
        )
        return cli("grade", *files, "--format=json", *flags)

    then = [event for event in ratings if event.get("updated_at", event.get("time", 0)) <= until]
    expected = grade(then, [catalog[1], erasure])
    assert expected[0] == 0
    assert grade(ratings, [*catalog, erasure], "--as-of", as_of) == expected


def test_it_says_when_there_is_no_such_past(cli, tmp_path):
    undated = saved(tmp_path / "undated.jsonl", [rating(1, 2, 3)])
    assert "none has one" in cli("grade", undated, "--as-of=2025-01-01")[0]
    dated = saved(tmp_path / "dated.jsonl", [rating(1, 2, 3, time=NOW)])
    assert "dated up to 2001-01-01" in cli("grade", dated, "--as-of=2001-01-01")[0]
    for unclear in ("01/02/2025", "2025"):
        assert cli("grade", dated, "--as-of", unclear)[0] == 2
