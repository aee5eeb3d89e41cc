import json

import pytest

from tests import hotels


@pytest.fixture
def run(cli, tmp_path):
    def run(command, *arguments, more=()):
        ratings, catalog = hotels.events()
        files = hotels.files(tmp_path, ratings, [*catalog, *more])
        status, output = cli(command, *files, *arguments)
        return status or json.loads(output)

    return run


def numbers(rows):
    return [int(row["service_id"][1:]) for row in rows]


@pytest.mark.parametrize("recommender", ["default", "paper"])
def test_a_list_has_no_rated_and_no_worst_graded_service(run, recommender):
    rows = run("recommend", "--all", "--top=5", "--recommender", recommender)
    rated = {(r["user_id"], r["service_id"]) for r in hotels.events()[0]}
    assert len(rows) == 5 * 63
    assert not rated & {(row["user_id"], row["service_id"]) for row in rows}
    assert min(numbers(rows)) > 1
    assert all(row["reason"] for row in rows)


def test_lists_follow_taste_then_interests_then_the_category(run):
    assert {n % 2 for n in numbers(run("recommend", "--user=u2", "--top=5"))} == {0}
    declared = run("recommend", "--user=cat")
    assert {row["reason"] for row in declared} == {"Matches the interest area: beach"}
    assert {n % 2 for n in numbers(declared)} == {1}
    assert len(run("recommend", "--user=stranger")) == 10


def test_a_members_order_comes_from_what_they_declared_first(run):
    slate = "--candidates=h4,h5,h6,h7"
    assert run("choose", "--members=ann", slate)["order"] == ["h7", "h5", "h4", "h6"]
    choice = run("choose", "--members=ann,bob,u1", slate)
    assert choice["members"] == {"ann": "cp_net", "bob": "ranking", "u1": "scores"}
    assert choice["tallies"][0][-1] >= 2


def test_the_weakest_majority_of_a_cycle_yields(run):
    ballots = [["h2", "h3", "h4"]] * 4 + [["h3", "h4", "h2"]] * 3 + [["h4", "h2", "h3"]] * 2
    more = [{"type": "preference", "user_id": i, "ranking": b} for i, b in enumerate(ballots)]
    choice = run("choose", "--members=0,1,2,3,4,5,6,7,8", "--candidates=h4,h3,h2", more=more)
    assert choice["order"] == ["h2", "h3", "h4"]
    assert choice["yielded"] == [
        {"winner": "h4", "loser": "h2", "votes_for": 5, "votes_against": 4}
    ]


@pytest.mark.parametrize(
    ("members", "net", "cause"),
    [
        ("", None, "group is empty"),
        ("ann,zed", None, "Unknown member 'zed'"),
        ("x", hotels.NET[:2], "incomplete: 'price' has no row for area = 'centre'"),
        ("x", [{**hotels.NET[0], "if": {"price": "low"}}, *hotels.NET[1:]], "cycle"),
        ("x", [{"attribute": "area", "prefer": ["moon", "beach"]}], "unknown value 'moon'"),
        ("x", [{"attribute": "view", "prefer": ["sea"]}], "unknown attribute 'view'"),
    ],
)
def test_a_mistake_is_named(run, members, net, cause):
    more = [{"type": "preference", "user_id": "x", "cp_net": net}]
    assert cause in run("choose", f"--members={members}", more=more)
