// Show one page of a list whose order stays fixed until the reader asks for a new one.

/** @import { Routes } from "#api" */
/** @import { Query } from "./client.js" */
/** @import { Content, View } from "./view.js" */
/** @import { Visit } from "./visit.js" */
/** @typedef {"services" | "cases" | "ratings" | "account" | "rulings" | "behind"} ListPath */

import { button, field, note } from "./elements.js";
import { h } from "./view.js";
import { currentVisit, go, reread } from "./visit.js";
import { clock, counted, whole } from "./words.js";

const COUNT = 50;
const RELIST_MILLISECONDS = 3000;

/** @type {(visit: Visit) => number} */
const pageOf = ({ query }) => Math.max(Math.trunc(Number(query.page)) || 1, 1);

/** @type {<Path extends ListPath>(visit: Visit, path: Path, query: Query) => Promise<Routes[Path]>} */
export async function readPage(visit, path, query) {
  if (Date.now() < visit.relistUntil) visit.relist();
  const place = { count: COUNT, listing: visit.listing };
  const page = await visit.read(path, { ...query, ...place, offset: COUNT * (pageOf(visit) - 1) });
  // An empty list has nothing that could move under the pointer.
  if (!page.total) visit.relist();
  if (page.offset < page.total || !page.offset) return page;
  visit.query.page = String(Math.ceil(page.total / COUNT));
  return readPage(visit, path, query);
}

/** Let what the reader has just added come into the list. */
export function expectNewRows() {
  currentVisit().relistUntil = Date.now() + RELIST_MILLISECONDS;
}

/** @type {(page: Routes[ListPath], nouns: [string, string?], rows: Content, ifEmpty: string, isBehind?: boolean) => View} */
export function paged({ total, offset, listed_at }, nouns, rows, ifEmpty, isBehind) {
  if (!total) return note(ifEmpty);
  const [number, last] = [offset / COUNT + 1, Math.ceil(total / COUNT)];
  /** The buttons never move or go, so that the pointer and the focus stay on them. @type {(text: string, to: (from: number) => number) => View} */
  const step = (text, to) => {
    /** @param {number} from */
    const within = (from) => Math.min(Math.max(to(from), 1), last);
    const turn = () => {
      const visit = currentVisit();
      const page = within(pageOf(visit));
      if (page !== pageOf(visit)) go(visit.name, { ...visit.query, page }, visit.listing);
    };
    return button(text, turn, { "aria-disabled": String(within(number) === number) });
  };
  const update = () => {
    currentVisit().relist();
    reread();
  };
  return h(
    "div",
    { class: "paged" },
    h(
      "nav",
      { class: "row pager", "aria-label": "Pages" },
      last > 1 && [
        step("First", () => 1),
        step("Previous", (n) => n - 1),
        step("Next", (n) => n + 1),
        step("Last", () => last),
      ],
      h(
        "span",
        { class: "row" },
        h(
          "span",
          { role: "status" },
          `Page ${whole(number)} of ${whole(last)}, ${counted(total, ...nouns)}`,
        ),
        h("span", { class: "faint" }, `listed at ${clock(listed_at)}`),
        button("Update list", update, { key: "update", class: isBehind && "main" }),
      ),
    ),
    rows,
  );
}

/** @type {(rows: Content) => View} */
export const list = (rows) => h("ul", { class: "rows" }, rows);

/** @type {(key: string, content: Content, actions?: Content) => View} */
export const item = (key, content, actions) =>
  h("li", { key }, h("div", {}, content), h("div", { class: "row" }, actions));

/** A field that suggests the largest categories. @type {(visit: Visit, value: string | undefined, ifBlank?: string) => Promise<Content>} */
export async function categoryField(visit, value, ifBlank = "All") {
  const names = (await visit.read("categories")).map(({ category }) => category).sort();
  return [
    field("Category", "category", value, { list: "categories", placeholder: ifBlank }),
    h(
      "datalist",
      { id: "categories" },
      names.map((name) => h("option", { key: name, value: name })),
    ),
  ];
}

/** Show a refusal in place of one part of a page, so that the rest stays usable. @type {(visit: Visit, part: Promise<Content>) => Promise<Content>} */
export const orWhyNot = (visit, part) =>
  part.catch((error) => {
    if ((!error.status && !error.isPassing) || [401, 403].includes(error.status)) throw error;
    if (error.isPassing) visit.problem = error.message;
    return h("p", { class: "bad", role: "alert" }, error.message);
  });
