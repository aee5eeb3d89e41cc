// The small parts from which every page is built.

/** @import { Query } from "./client.js" */
/** @import { Attributes, Content, Handler, View } from "./view.js" */

import { h } from "./view.js";
import { address } from "./visit.js";
import { nameOf } from "./words.js";

/** @type {(...text: Content[]) => View} */
export const heading = (...text) => h("h1", { tabindex: -1 }, text);
/** @type {(...text: Content[]) => View} */
export const note = (...text) => h("p", { class: "faint" }, text);
/** @type {(...parts: Content[]) => View} */
export const row = (...parts) => h("div", { class: "row" }, parts);
/** @type {(...cards: Content[]) => View} */
export const grid = (...cards) => h("div", { class: "grid" }, cards);
/** @type {(title: string, ...content: Content[]) => View} */
export const card = (title, ...content) =>
  h("section", { key: title }, h("h2", {}, title), content);
/** Users' text, whose direction of writing must not spill into ours. @type {(text: Content) => View} */
export const theirs = (text) => h("bdi", {}, text);
/** @type {(grade?: number) => View} */
export const badge = (grade) => h("span", { class: `grade g${grade ?? 3}` }, grade ?? "–");
/** @type {(text: Content, isBad?: boolean) => View} */
export const tag = (text, isBad) => h("span", { class: isBad ? "tag bad" : "tag" }, text);
/** @type {(text: string, onclick: Handler, more?: Attributes) => View} */
export const button = (text, onclick, more = {}) =>
  h("button", { type: "button", onclick, ...more }, text);

/** @type {(page: string, query: Query, text: Content) => View} */
export const link = (page, query, text) =>
  h("a", { href: address(page, query), dir: "auto" }, text);
/** @type {(service: { category: string | null, service_id: string | null, name: string | null }) => View} */
export const serviceLink = (service) =>
  link("service", { category: service.category, service: service.service_id }, nameOf(service));
/** @type {(user?: string) => Content} */
export const accountLink = (user) => (user ? link("account", { user }, user) : "a guest");

/** @type {(figures: Record<string, Content>) => View} */
export const figures = (figures) =>
  h(
    "dl",
    {},
    Object.entries(figures).map(([name, value]) =>
      h("div", { key: name }, h("dt", {}, name), h("dd", {}, value)),
    ),
  );

/** @type {(headings: string[], rows: Content[][], ifEmpty?: string) => View} */
export function table(headings, rows, ifEmpty) {
  if (!rows.length) return note(ifEmpty);
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        headings.map((text) => h("th", {}, text)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((cells) =>
        h(
          "tr",
          {},
          cells.map((cell) => h("td", {}, cell)),
        ),
      ),
    ),
  );
}

/** @type {(text: string, name: string, value?: string | number, more?: Attributes) => View} */
export const field = (text, name, value = "", more = {}) =>
  h("label", { key: name }, text, h("input", { name, value, autocomplete: "off", ...more }));

/** `options` has the words for each value. @type {(text: string, name: string, options: Record<string, string>, value?: string) => View} */
export const choice = (text, name, options, value = Object.keys(options)[0]) =>
  h(
    "label",
    { key: name },
    text,
    h(
      "select",
      { name, value },
      Object.entries(options).map(([value, words]) => h("option", { key: value, value }, words)),
    ),
  );

/** @type {(event: SubmitEvent) => Record<string, string>} */
export function valuesOf(event) {
  event.preventDefault();
  const data = new FormData(/** @type {HTMLFormElement} */ (event.target));
  return Object.fromEntries([...data].map(([name, value]) => [name, String(value)]));
}

/** @type {(action: string, submit: (values: Record<string, string>) => void, ...fields: Content[]) => View} */
export const form = (action, submit, ...fields) =>
  h(
    "form",
    { class: "row", onsubmit: (event) => submit(valuesOf(event)) },
    fields,
    h("button", {}, action),
  );
