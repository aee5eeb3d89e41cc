// All that moderators and operators have decided.

/** @import { Page } from "../visit.js" */

import { choice, field, form, heading, theirs } from "../elements.js";
import { entryList } from "../entries.js";
import { categoryField, orWhyNot, paged, readPage } from "../lists.js";
import { go } from "../visit.js";

const TYPES = {
  "": "Any",
  resolution: "Verdicts on cases",
  moderation: "Blocked and trusted",
  label: "Labels of services",
  text_label: "Labels of texts",
  rule: "Rules",
  merge_service: "Merges",
  remove_service: "Hidden services",
};

/** @type {Page} */
export async function rulingsPage(visit) {
  const { type, by, category, service } = visit.query;
  const found = readPage(visit, "rulings", { type, by: by?.trim(), category, service }).then(
    (page) => paged(page, ["entry", "entries"], entryList(page.items), "There are none."),
  );
  const [rows, categories] = await Promise.all([
    orWhyNot(visit, found),
    categoryField(visit, category),
  ]);
  return {
    title: "Rulings",
    body: [
      heading("Rulings", service && [" on ", theirs(service)]),
      form(
        "Filter",
        (values) => go("rulings", { ...values, service }),
        choice("Kind", "type", TYPES, type),
        field("By", "by", by, { placeholder: "Anyone" }),
        categories,
      ),
      rows,
    ],
  };
}
