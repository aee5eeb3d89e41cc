import json

import pytest
from pydantic import SecretStr

from tests.browser import chromium, resize
from tests.deployment import eventually
from tests.market import MARKUP


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium"), program("chromedriver")) as browser:
        yield browser


def shows(browser, text):
    eventually(lambda: text in browser.execute_script("return document.body.innerText"), seconds=30)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert not browser.find_elements("css selector", "main img, main script, main b")


def click(browser, text):
    """In one step, since the page may be drawn again at any moment."""
    script = """const found = [...document.querySelectorAll("a, button")]
        .find((node) => node.textContent === arguments[0]); found?.click(); return !!found"""
    eventually(lambda: browser.execute_script(script, text), seconds=30)


def enter(browser, name, text):
    browser.execute_script(f"document.querySelector('[name={name}]').focus()")
    browser.switch_to.active_element.send_keys(text + "\n")


@pytest.mark.parametrize("width", [1280, 375])
def test_every_page_works_and_shows_markup_as_text(site, browser, width):
    resize(browser, width, 800)
    browser.get(str(site.base_url))
    shows(browser, "20 services")
    click(browser, "shops")
    shows(browser, "<script>Café</script> Élan")
    enter(browser, "text", "IMG")
    eventually(lambda: len(browser.find_elements("css selector", "tr")), 2)
    click(browser, MARKUP)
    for text in (MARKUP, "our score", "Too many high scores", "Topics of", "Profile"):
        shows(browser, text)
    click(browser, "1")
    shows(browser, "Labelled 1.")
    for page, text in (("Alerts", MARKUP), ("Labelling", "Your grade"), ("Health", "Worker on")):
        click(browser, page)
        shows(browser, text)
    click(browser, "Group")
    shows(browser, "Choose for a group")
    enter(browser, "members", "u1, u2, u3")
    shows(browser, "of the majorities")
    assert (browser.title, json.dumps(browser.get_log("browser"))) == ("reputed", "[]")


def test_it_asks_for_a_key(deployment, browser):
    browser.get(deployment.start_api(read_keys=(SecretStr("k" * 16),)))
    shows(browser, "An API key is needed")
    enter(browser, "key", "k" * 16)
    shows(browser, "Nothing is graded yet")
    browser.get("about:blank")
    browser.get_log("browser")
