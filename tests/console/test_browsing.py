"""What must hold while the figures change, and while parts of the stack are away."""

import contextlib
import os
import re
import signal
from urllib.parse import parse_qs

import pytest
from selenium.webdriver import Keys

from reputed.questions import Rulings
from tests.console.conftest import FILMS, KEYS
from tests.deployment import eventually

READ, ADMIN = KEYS["read"], KEYS["admin"]
_PLACE = "return [document.activeElement.innerText, String(getSelection()), Math.round(scrollY)]"


@contextlib.contextmanager
def frozen(child):
    os.kill(child.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(child.pid, signal.SIGCONT)


def wait_for_new_figures(reader, selector):
    before = reader.text(selector)
    eventually(lambda: reader.text(selector) != before)


def labels(live):
    entries = live.console.every(Rulings(type=["label"]))
    return {entry.service_id: entry.event["grade"] for entry in entries if not entry.retracted}


def test_focus_selection_typing_and_scroll_stay_while_the_figures_change(reader):
    reader.open("#services?category=films&order=-ratings", READ)
    reader.fill("Name or id", "half typed")
    names = reader.texts("tbody a")
    reader.tab_to(reader.find(names[30]))
    reader.run("getSelection().selectAllChildren(document.activeElement)")
    place = reader.run(_PLACE)
    assert place[0] == place[1] == names[30]
    assert place[2] > 0
    wait_for_new_figures(reader, "tbody")
    assert (reader.run(_PLACE), reader.texts("tbody a")) == (place, names)
    assert reader.find("Name or id").get_property("value") == "half typed"
    reader.keys(Keys.TAB)
    assert reader.run(_PLACE)[0] == names[31]


@pytest.mark.long
def test_every_service_is_on_exactly_one_page_while_ratings_arrive(reader):
    reader.open("#services?category=films", READ)
    reader.sees("Page 1 of 34, 1,682 services")
    reader.check_page()
    turn = reader.find("Next")
    across, seen = turn.rect["x"], reader.texts("tbody a")
    for page in range(2, 35):
        reader.activate(turn)
        reader.sees(f"Page {page} of 34", within=".pager")
        seen += reader.texts("tbody a")
    assert len(seen) == len(set(seen)) == FILMS
    assert (turn.text, turn.rect["x"], turn.get_attribute("aria-disabled")) == (
        "Next",
        across,
        "true",
    )
    assert "no ratings" in reader.texts("tbody tr")[-1]
    reader.fill("Order", "Name, Z to A")
    reader.press("Search")
    reader.sees("Page 1 of 34")
    assert reader.texts("tbody a") == sorted(seen, reverse=True)[:50]


def test_search_finds_all_matches_in_every_category(reader):
    reader.open("#services", READ)
    reader.fill("Name or id", "  ELA ")
    reader.press("Search")
    reader.sees("Page 1 of 34, 1,683 services")
    reader.fill("Name or id", "elan   cafe")
    reader.press("Search")
    reader.sees("1 service", "<script>Café</script> Élan")
    reader.check_page()


@pytest.mark.long
def test_a_new_page_opens_at_its_top_and_back_keeps_the_place(reader):
    reader.open("#services?category=films", READ)
    reader.press("Next")
    reader.sees("Page 2 of")
    names = reader.texts("tbody a")
    grade = reader.run("return document.querySelector('tbody .grade').getBoundingClientRect()")
    assert 0 <= grade["left"] < grade["right"] <= reader.run("return innerWidth")
    reader.tab_to(reader.find(names[40]))
    _, _, scroll = reader.run(_PLACE)
    reader.press(names[40])
    reader.sees("Why it has this grade")
    assert (reader.run("return scrollY"), reader.browser.title) == (0, f"{names[40]} · reputed")
    reader.browser.back()
    reader.sees("Page 2 of")
    assert (reader.run(_PLACE), reader.texts("tbody a")) == ([names[40], "", scroll], names)


@pytest.mark.long
def test_each_click_labels_the_row_that_it_was_on_and_can_be_undone(live, reader):
    eventually(lambda: len(live.console.to_label("shops")) >= 6)
    reader.open("#labels?category=shops", ADMIN)
    reader.sees("Worth labelling")
    rows = reader.browser.find_elements("css selector", "[role=group]")[:6]
    links = [row.find_element("xpath", "ancestor::li//a").get_attribute("href") for row in rows]
    suggested = live.console.to_label("shops")
    before = reader.texts("li:has([role=group]) a")
    for place, row in enumerate(rows):
        reader.activate(row.find_elements("css selector", "button")[place % 5])
        eventually(lambda: len(labels(live)), place + 1)
        if place == 2:
            eventually(lambda: live.console.to_label("shops") != suggested)
    services = [parse_qs(link.partition("?")[2])["service"][0] for link in links]
    assert labels(live) == {service: place % 5 + 1 for place, service in enumerate(services)}
    assert reader.texts("li:has([role=group]) a") == before
    reader.sees("6 labels", "not in use")
    reader.check_page()

    reader.open(f"#{links[0].partition('#')[2]}", ADMIN)
    reader.press("4", within="Your label")
    eventually(lambda: reader.texts("[aria-pressed=true]"), ["4"])
    reader.press("Undo")
    eventually(lambda: reader.texts("[aria-pressed=true]"), ["1"])
    reader.press("Remove")
    eventually(lambda: reader.texts("[aria-pressed=true]"), [])
    live.send(
        "catalog", [entry.retraction() for entry in live.console.every(Rulings(type=["label"]))]
    )
    eventually(lambda: labels(live), {})


@pytest.mark.long
def test_old_figures_say_so_but_a_cursor_in_a_field_does_not_make_them_old(live, reader):
    reader.open("#services?text=shop-10", READ)
    reader.fill("Category", "sh")
    wait_for_new_figures(reader, "tbody")
    reader.press("Health")
    reader.sees("reported no problem", "Live")
    with frozen(live.deployment.api):
        reader.sees("Out of date", "These figures are from")
        reader.check_page()
    eventually(lambda: (reader.text("#pulse"), reader.text("#trouble")), ("Live", ""))


def test_a_label_is_pending_while_kafka_is_away(live, reader, stoppable_servers):
    reader.open("#service?category=shops&service=shop-3", ADMIN)
    reader.find("2", within="Your label")
    with frozen(stoppable_servers.kafka):
        reader.press("2", within="Your label")
        reader.sees("Pending: label shop-3 with 2.", "it will be sent again")
        assert not re.search("Failed|Sent", reader.text("#notices"))
    reader.sees("Sent: label shop-3 with 2.")
    eventually(lambda: labels(live), {"shop-3": 2})
    reader.press("Undo")
    eventually(lambda: labels(live), {})


def test_keys_are_asked_for_refused_and_changed(live, reader):
    reader.open("#service?category=shops&service=shop-3", "")
    reader.press("Enter a key")
    reader.fill("Key", "wrong é")
    reader.press("Use key")
    reader.sees("Not accepted")
    reader.check_page()
    reader.fill("Key", KEYS["public"])
    reader.press("Use key")
    reader.sees("This needs a read or admin key")
    reader.press("Change key")
    reader.fill("Key", READ)
    reader.press("Use key")
    reader.press("5", within="Your label")
    reader.sees("needs an admin key", within="dialog")
    assert labels(live) == {}
    reader.fill("Key", ADMIN)
    reader.press("Use key")
    eventually(lambda: labels(live), {"shop-3": 5})
    reader.press("Undo")
    eventually(lambda: labels(live), {})


@pytest.mark.long
def test_choosing_again_gives_a_new_answer_with_a_sign_of_work(live, reader):
    member = f"newcomer {os.urandom(3).hex()}"
    reader.open("#group", READ)
    reader.fill("Members, with commas between", f"u1, {member}")
    reader.fill("Category", "shosp")
    reader.press("Choose")
    reader.sees("There is no category 'shosp'")
    reader.fill("Category", "shops")
    reader.press("Choose")
    reader.sees("Unknown member")
    live.send(
        "catalog",
        {"type": "preference", "category": "shops", "user_id": member, "ranking": ["shop-7"]},
    )
    eventually(lambda: "members" in live.console.user_data(member).derived.get("shops", {}))
    with frozen(live.deployment.api):
        reader.press("Choose")
        reader.sees("Working…")
    reader.sees("of the majorities", "Their own ranking", "<script>Café</script> Élan")
    reader.check_page()
    reader.fill("Members, with commas between", "x" * 300)
    reader.press("Choose")
    reader.sees("members, entry 1:")


@pytest.mark.long
def test_every_page_has_its_own_title_and_plain_words(reader):
    reader.open("#service?category=films&service=1681", READ)
    titles = {reader.browser.title}
    assert not re.search(r"\b(prior|borders|consensus)\b", reader.text())
    for entry in reader.texts("header nav a"):
        reader.press(entry)
        eventually(lambda: reader.browser.title not in titles)
        titles.add(reader.browser.title)
        assert not re.search(r"undefined|null|NaN|\[object", reader.text())
