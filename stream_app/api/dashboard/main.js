// Show the page that the address names, and keep it fresh.

import { get, useKey } from "./client.js";
import { card, field, form, html, note } from "./elements.js";
import * as pages from "./pages.js";
import { servicePage } from "./service.js";

const REFRESH_MILLISECONDS = 2000;
const MENU = ["categories", "services", "alerts", "labelling", "group", "health"];
const [main, nav, pulse, trouble] = ["main", "nav", "#pulse", "#trouble"].map((s) => document.querySelector(s));
let turn = 0;
let timer;

const keyForm = () => card("An API key is needed",
  note("A read key shows everything. Labelling needs an admin key."),
  form("Use key", ({ key }) => { useKey(key); show(true); }, field("Key", "key", "", { type: "password" })));

// A refresh must not take away what someone is typing or selecting.
const isInUse = () => document.activeElement.matches("input, select") || !getSelection().isCollapsed ||
  [...main.querySelectorAll("input")].some((input) => input.value !== input.defaultValue);

function place(content, isNew) {
  const fresh = html("div", {}, content);
  if (isNew || !(isInUse() || fresh.isEqualNode(main.firstChild))) main.replaceChildren(fresh);
}

async function show(isNew) {
  clearTimeout(timer);
  const ours = ++turn;
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const page = name === "service" ? servicePage : pages[name] ?? pages.categories;
  if (isNew) {
    nav.replaceChildren(...MENU.map((entry) => html("a",
      { href: `#${entry}`, "aria-current": pages[entry] === page && "page" },
      entry[0].toUpperCase() + entry.slice(1))));
  }
  let [content, problem, isStale] = [null, "", true];
  try {
    isStale = (await get("status")).problems.length > 0;
    if (isNew || page !== pages.group) content = await page(Object.fromEntries(new URLSearchParams(query)));
  } catch (error) {
    if (error.status === 401 || error.status === 403) content = keyForm();
    else [content, problem] = [isNew && [], error.status ? error.message : "The API is not answering."];
  }
  if (ours !== turn) return;
  if (content) place(content, isNew);
  Object.assign(trouble, { textContent: problem, hidden: !problem });
  Object.assign(pulse, { textContent: isStale ? "● stale" : "● live", className: isStale ? "bad" : "" });
  timer = setTimeout(() => show(isNew && Boolean(problem)), REFRESH_MILLISECONDS);
}

addEventListener("hashchange", () => show(true));
show(true);
