// Show the page that the address names, and keep it fresh.

/** @import { Page, Sheet, Visit } from "./visit.js" */

import { resume } from "./actions.js";
import { get, Refusal, storedKey } from "./client.js";
import { button, heading } from "./elements.js";
import { drawFreshness } from "./freshness.js";
import { changeKey, isAdmin, keySheet } from "./keys.js";
import { accountPage, accountsPage } from "./pages/accounts.js";
import { casePage } from "./pages/case.js";
import { casesPage } from "./pages/cases.js";
import { categoriesPage } from "./pages/categories.js";
import { groupPage } from "./pages/group.js";
import { healthPage } from "./pages/health.js";
import { labelsPage } from "./pages/labels.js";
import { changePage, ratingsPage } from "./pages/ratings.js";
import { rulesPage } from "./pages/rules.js";
import { rulingsPage } from "./pages/rulings.js";
import { servicePage } from "./pages/service.js";
import { servicesPage } from "./pages/services.js";
import { draw, element, h } from "./view.js";
import { currentVisit } from "./visit.js";
import { capital } from "./words.js";

const REREAD_MILLISECONDS = 2000;
/** @type {Record<string, Record<string, Page>>} The menu, with the pages under each entry. */
const MENU = {
  cases: { cases: casesPage, case: casePage },
  services: {
    services: servicesPage,
    service: servicePage,
    ratings: ratingsPage,
    change: changePage,
  },
  categories: { categories: categoriesPage },
  accounts: { accounts: accountsPage, account: accountPage },
  rulings: { rulings: rulingsPage },
  labels: { labels: labelsPage },
  rules: { rules: rulesPage },
  group: { group: groupPage },
  health: { health: healthPage },
};
const main = element("main");
let visit = currentVisit();
/** @type {Visit | undefined} The visit whose sheet is on the screen. */
let shown;
let turn = 0;
let timer = 0;
let startedAt = Date.now();
/** @type {string[]} */
let problems = [];

const menuEntry = () => Object.keys(MENU).find((entry) => Object.hasOwn(MENU[entry], visit.name));

function arrive() {
  const next = currentVisit();
  if (next === visit && turn) return;
  if (shown === visit) {
    visit.scroll = scrollY;
    visit.leftBy = document.activeElement?.getAttribute("href") ?? "";
  }
  visit = next;
  startedAt = Date.now();
  const current = menuEntry() ?? "cases";
  draw(
    element("header nav"),
    Object.keys(MENU).map((entry) =>
      h("a", { href: `#${entry}`, "aria-current": entry === current && "page" }, capital(entry)),
    ),
  );
  if (visit.sheet) show(visit.sheet, true);
  main.ariaBusy = String(!visit.sheet);
  drawStatus();
  read();
}

/** @type {(sheet: Sheet, isReturn: boolean) => void} */
function show(sheet, isReturn) {
  const isAnother = !shown || shown.name !== visit.name || subject(shown) !== subject(visit);
  const isNew = shown !== visit;
  shown = visit;
  document.title = `${sheet.title} · reputed`;
  draw(main, h("div", { key: `${visit.name} ${subject(visit)}` }, sheet.body));
  main.ariaBusy = "false";
  if (isReturn) {
    scrollTo(0, visit.scroll);
    const links = [...main.querySelectorAll("a")];
    links
      .find((link) => link.getAttribute("href") === visit.leftBy)
      ?.focus({ preventScroll: true });
  } else if (isAnother) {
    scrollTo(0, 0);
    main.querySelector("h1")?.focus({ preventScroll: true });
  } else if (isNew) {
    // Another page of the same list starts at its first row, under the pager, which stays put.
    const top = main.querySelector(".paged")?.getBoundingClientRect().top ?? 0;
    scrollBy(0, Math.min(top, 0));
  }
}

/** @type {(visit: Visit) => string} */
const subject = ({ query }) =>
  [query.service && query.category, query.service, query.case, query.user].join();

async function read() {
  clearTimeout(timer);
  const ours = ++turn;
  const [asked, askedAt] = [visit, Date.now()];
  const page = MENU[menuEntry() ?? "cases"][asked.name] ?? casesPage;
  asked.problem = "";
  const [sheet, status] = await Promise.all([
    asked.sheet?.isStill ? asked.sheet : page(asked).catch((error) => failure(asked, error)),
    get("status").catch((error) => ({ problems: [error.message] })),
  ]);
  if (ours !== turn) return;
  problems = status.problems;
  if (!asked.problem) asked.readAt = askedAt;
  asked.sheet = sheet;
  show(sheet, false);
  drawStatus();
  timer = setTimeout(() => document.hidden || read(), REREAD_MILLISECONDS);
}

/** @type {(asked: Visit, error: Error) => Sheet} */
function failure(asked, error) {
  if (!(error instanceof Refusal)) reportError(error);
  else if (error.status === 401 || error.status === 403)
    return keySheet(error, Boolean(storedKey()));
  else if (error.isPassing) asked.problem = error.message;
  if (asked.problem && asked.sheet) return asked.sheet;
  const title = "This page cannot be shown";
  return { title, body: [heading(title), h("p", { class: "bad", role: "alert" }, error.message)] };
}

function drawStatus() {
  drawFreshness(visit, startedAt, problems);
}

history.scrollRestoration = "manual";
for (const name of ["popstate", "hashchange", "visit"]) addEventListener(name, arrive);
addEventListener("reread", read);
document.addEventListener("visibilitychange", () => document.hidden || read());
// A link to the page that is open shows it afresh.
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.hash === location.hash) {
    visit.relist();
    read();
  }
});
draw(element("#key"), button("Change key", changeKey));
setInterval(drawStatus, 1000);
// Asked now, so that the first action need not wait for it.
isAdmin();
resume();
arrive();
