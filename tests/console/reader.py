"""Use a page as a person does, with real clicks or with nothing but keys."""

from pathlib import Path

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from tests.deployment import eventually

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
_SCOPE = "(document.querySelector('dialog[open]') ?? document)"
_FIND = f"""
    const [text, within] = arguments;
    const named = (node) => (node.labels?.[0]?.firstChild ?? node).textContent === text;
    const around = (node) => node.closest("li, tr, section, p")?.innerText;
    const isInside = (node) => !within || around(node)?.includes(within);
    return [...{_SCOPE}.querySelectorAll("a, button, input, select")]
        .find((node) => named(node) && isInside(node));"""
_TABS_TO = f"""
    const stops = [...{_SCOPE}.querySelectorAll("a, button, input, select")];
    const active = document.activeElement;
    if (active === arguments[0]) return 0;
    const passed = stops.filter((stop) => stop === active
        || stop.compareDocumentPosition(active) & Node.DOCUMENT_POSITION_FOLLOWING).length;
    const place = stops.indexOf(arguments[0]) + 1;
    return place > passed ? place - passed : place - passed - !stops.includes(active);"""


class Reader:
    def __init__(self, browser, url, by_keyboard, downloads):
        self.browser, self.url, self.by_keyboard = browser, url, by_keyboard
        self.downloads = downloads
        self.run = browser.execute_script

    def open(self, page, key):
        self.browser.get(f"{self.url}dashboard/icon.svg")
        self.run("sessionStorage.clear(); sessionStorage.setItem('key', arguments[0])", key)
        self.browser.get(self.url + page)
        self.run("""window.errors = [];
            for (const name of ["error", "unhandledrejection", "securitypolicyviolation"])
                addEventListener(name, (e) => errors.push(`${e.message ?? e.reason ?? name}`))""")
        eventually(lambda: self.run("return !!document.querySelector('h1')"))

    def text(self, selector="body"):
        return self.run("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((n) => n.innerText)", selector
        )

    def sees(self, *texts, within="body"):
        for text in texts:
            eventually(lambda text=text: text in (shown := self.text(within)) or shown, True, 30)

    def find(self, text, within=None):
        eventually(lambda: bool(self.run(_FIND, text, within)) or self.text(), True, 30)
        return self.run(_FIND, text, within)

    def press(self, text, within=None):
        self.activate(self.find(text, within))

    def activate(self, control):
        if self.by_keyboard:
            self.tab_to(control)
            self.keys(Keys.ENTER)
        else:
            self.run("arguments[0].scrollIntoView({block: 'nearest'})", control)
            control.click()

    def fill(self, label, text):
        field = self.find(label)
        if self.by_keyboard:
            self.tab_to(field)
        elif field.tag_name == "select":
            return Select(field).select_by_visible_text(text)
        else:
            self.activate(field)
        if field.tag_name != "select":
            ActionChains(self.browser).key_down(Keys.CONTROL).send_keys("a").key_up(
                Keys.CONTROL
            ).perform()
            self.keys(Keys.BACKSPACE)
        return self.keys(text)

    def keys(self, keys):
        ActionChains(self.browser).send_keys(keys).perform()

    def tab_to(self, control):
        # The browser starts from where the focus last was, which a script cannot always tell.
        for _ in range(4):
            if not (count := self.run(_TABS_TO, control)):
                return
            if count > 0:
                self.keys(
                    Keys.TAB
                    * (1 if self.run("return document.activeElement === document.body") else count)
                )
            else:
                ActionChains(self.browser).key_down(Keys.SHIFT).send_keys(Keys.TAB * -count).key_up(
                    Keys.SHIFT
                ).perform()
        assert self.browser.switch_to.active_element == control

    def give_reason(self, action, reason):
        self.fill("Reason", reason)
        self.fill("Your name", "Maria")
        self.press(action)

    def download(self, text, name):
        path = self.downloads / name
        path.unlink(missing_ok=True)
        self.press(text)
        eventually(lambda: path.exists() and path.stat().st_size > 0, True, 30)
        return path

    def check_page(self):
        """It fits the window, has only text from users, raised no error, and passes axe."""
        assert self.run("return document.documentElement.scrollWidth <= innerWidth")
        assert not self.run("return document.querySelector('main :is(img, script, b), dialog img')")
        assert self.run("return errors") == []
        if not self.run("return 'axe' in window"):
            self.run(AXE.read_text())
        violations = self.browser.execute_async_script("""axe.run({resultTypes: ["violations"]})
            .then((found) => arguments[0](found.violations.map((v) => [v.id, v.nodes[0].html])))""")
        assert violations == []
