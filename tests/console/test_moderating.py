"""Each thing that a moderator can do, from start to end."""

import json
import random
import time
import uuid

import polars as pl
import pytest

from reputed.questions import Rulings
from tests.console.conftest import FILMS, KEYS
from tests.deployment import eventually
from tests.events import rating
from tests.market import MARKUP

ADMIN = KEYS["admin"]
_CHANCE = random.Random(0)


def new_shop(live, scores):
    """It has a name in markup, and ratings from regular raters."""
    shop = f"shop-{uuid.uuid4().hex[:6]}"
    described = {"type": "service", "category": "shops", "service_id": shop}
    live.send("catalog", described | {"name": f"{shop} {MARKUP}"})
    bought = {"category": "shops", "verified": True, "text": MARKUP}
    # The same raters agreeing on shop after shop would rightly be taken for a ring.
    users = _CHANCE.sample(range(400), len(scores))
    ratings = [
        rating(f"u{user}", shop, score, time=time.time() - 86_400 * (n + 20), **bought)
        for n, (user, score) in enumerate(zip(users, scores, strict=True))
    ]
    live.send("ratings", ratings)
    eventually(lambda: getattr(live.console.grade(shop, "shops"), "ratings", 0), len(scores))
    return shop


def test_a_case_is_read_whole_resolved_and_reopened(live, reader):
    shop = new_shop(live, [1, 2, 2, 3] * 15)
    live.send("ratings", [rating(f"{shop}-fan-{n}", shop, 5, category="shops") for n in range(122)])
    eventually(lambda: [a.ratings for a in live.console.alerts() if a.service_id == shop], [122])
    reader.open("", ADMIN)
    reader.fill("Direction", "Raising the score")
    reader.press("Filter")
    reader.sees(" open, ", "suspected attack")
    reader.check_page()
    reader.press(f"Suspect praise: {shop} {MARKUP}")
    reader.sees(
        "Page 1 of 3, 122 ratings", "From accounts with no other rating", "Trusts 122 ratings"
    )
    reader.check_page()
    raters = set()
    for page in (1, 2, 3):
        reader.sees(f"Page {page} of 3")
        raters.update(text for text in reader.texts(".paged li a") if "fan" in text)
        reader.press("Next")
    assert len(raters) == 122

    foretold = int(reader.text("[data-verdict=genuine] .grade"))
    assert foretold > live.console.grade(shop, "shops").grade
    reader.press("Mark genuine")
    reader.find("Reason")
    reader.check_page()
    reader.give_reason("Mark genuine", "A real promotion <b>!")
    reader.sees("Sent: mark genuine", "A real promotion <b>!", "by Maria")
    eventually(lambda: live.console.grade(shop, "shops").discounted, 0)
    assert abs(live.console.grade(shop, "shops").grade - foretold) <= 1
    reader.press("Rulings")
    reader.sees("marked genuine")
    reader.check_page()
    reader.press("Undo", within=shop)
    eventually(lambda: live.console.grade(shop, "shops").discounted, 122)
    reader.sees("Sent: remove the verdict")
    reader.press("Undo", within="Sent:")
    eventually(lambda: live.console.grade(shop, "shops").discounted, 0)


def test_an_appeal_is_explained_tried_and_upheld(live, reader):
    shop = new_shop(live, [4, 4, 5, 4, 4, 1])
    before = live.console.grade(shop, "shops")
    reader.open(f"#service?category=shops&service={shop}", ADMIN)
    assert reader.texts("h2")[0] == "Why it has this grade"
    reader.sees("Its 6 ratings average 3.67", "Rank", "under ", within="section")
    reader.check_page()
    reader.press("All ratings")
    reader.sees("Counts for", MARKUP)
    reader.check_page()
    reader.press("Grade without it", within="Rated 1")
    reader.sees("Without it:", within="dialog")
    reader.press("Close")
    assert live.console.grade(shop, "shops").discounted == 0
    reader.press("Block", within="Rated 1")
    reader.give_reason("Block", "A competitor")
    reader.sees("Blocked by a moderator")
    # The list shows a ruling at once, and the grade follows with the next rescoring.
    eventually(lambda: live.console.grade(shop, "shops").discounted, 1)
    assert live.console.grade(shop, "shops").score > before.score
    reader.press("Trust", within="Rated 1")
    reader.give_reason("Trust", "On second thoughts")
    reader.sees("Trusted by a moderator")
    reader.press("Undo")
    reader.sees("Blocked by a moderator")

    rule = {"type": "rule", "category": "shops", "name": shop, "measure": "stars", "above": 4.19}
    live.send("catalog", rule | {"at_most": 1})
    eventually(lambda: live.console.grade(shop, "shops").grade, 1)
    reader.press(f"{shop} {MARKUP}")
    reader.sees(f'The rule "{shop}" holds it at grade 1.')
    reader.press("See what was behind it")
    reader.sees("With stars above 4.19")
    reader.check_page()
    reader.press("Remove", within=shop)
    eventually(lambda: live.console.grade(shop, "shops").capped_by, None)


def test_an_account_is_read_blocked_followed_and_exported(live, reader):
    ring = [f"{uuid.uuid4().hex[:6]} {MARKUP}" for _ in range(3)]
    own = [rating(user, f"{ring[0]} {n}", 5, category="rare") for user in ring for n in range(2)]
    live.send("ratings", [*own, rating(ring[0], 7, 2, category="films", text="=cmd()")])
    eventually(lambda: len(live.console.user_data(ring[0]).entries), 3)
    reader.open("#accounts", ADMIN)
    reader.fill("The account's id", f" {ring[0]} ")
    reader.press("Open")
    reader.sees("3 events", "in films", "in rare", "neither blocked nor trusted")
    reader.check_page()
    held = json.loads(reader.download("Export its data", "account.json").read_text())
    assert "=cmd()" in [entry["event"].get("text") for entry in held["entries"]]
    reader.press("Block account")
    reader.give_reason("Block", "Sells reviews")
    reader.sees("Blocked the account", "Sells reviews")
    reader.press("Accounts")
    reader.sees(ring[1], ring[2], "2 of its 2 ratings agree")
    reader.check_page()
    assert live.console.page(Rulings(user=ring[1])).total == 0
    reader.press("Trust account", within=ring[1])
    reader.give_reason("Trust", "A relative")
    reader.sees("trusted", within="main")


@pytest.mark.long
def test_a_rule_is_previewed_enforced_changed_and_removed(live, reader):
    name = uuid.uuid4().hex[:6]
    reader.open("#rules?category=shops", ADMIN)
    reader.press("Add a rule here")
    for label, text in (
        ("Name of the rule for shops", "defects"),
        ("Measure", "refunded_rate"),
        ("Limit", "0.15"),
    ):
        reader.fill(label, text)
    reader.press("Save")
    reader.sees("is taken by a built-in cap", within="dialog")
    reader.check_page()
    reader.fill("Name of the rule for shops", name)
    reader.press("Save")
    reader.sees("(a preview)", "not in use", "would lower", f"Who would break “{name}”", "shop-1")
    reader.check_page()
    reader.press("Put it in force")
    reader.sees("It lowers", f"Who breaks “{name}”")
    reader.press("Remove", within="(a preview)")
    reader.press("Change", within="It lowers")
    reader.fill("Measure", "metrics.nothing")
    reader.press("Save")
    reader.sees("No service has the measure")
    reader.press("Remove", within="No service has the measure")
    eventually(lambda: live.console.page(Rulings(type=["rule"])).total, 0)


@pytest.mark.long
def test_a_text_is_labelled_changed_and_removed(live, reader):
    reader.open("#labels?category=shops", ADMIN)
    reader.press("Label a text")
    reader.fill("A review's text", text := f"late {uuid.uuid4().hex[:6]} {MARKUP}")
    reader.fill("Its topics, with commas between", "late, broken")
    reader.press("Save")
    reader.sees("is about late, broken")
    reader.press("Change", within=text[:11])
    reader.fill("Its topics, with commas between", "slow")
    reader.press("Save")
    reader.sees("is about slow")
    reader.press("Remove", within=text[:11])
    eventually(lambda: live.console.page(Rulings(type=["text_label"])).total, 0)


def test_all_grades_are_exported(reader):
    reader.open("#categories", KEYS["read"])
    reader.sees("1,682 services")
    reader.check_page()
    for kind, read in (("CSV", pl.read_csv), ("Parquet", pl.read_parquet)):
        path = reader.download(f"Export all grades as {kind}", f"grades.{kind.lower()}")
        options = {"infer_schema": False} if kind == "CSV" else {}
        assert len(read(path, **options).filter(category="films")) == FILMS
