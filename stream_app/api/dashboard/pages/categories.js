// The categories with their grades, and the exports of those.

/** @import { Category } from "#api" */
/** @import { View } from "../view.js" */
/** @import { Page, Visit } from "../visit.js" */

import { bars } from "../charts.js";
import { badge, button, grid, heading, link, note, row } from "../elements.js";
import { saveFile } from "../moderation.js";
import { h } from "../view.js";
import { counted, whole } from "../words.js";

const COUNT = 100;
/** @type {WeakMap<Visit, Map<string, Category>>} In the order first seen, so that no card moves. */
const seen = new WeakMap();

/** @type {(category?: string) => View[]} */
const exports = (category) =>
  Object.entries({ csv: "CSV", parquet: "Parquet" }).map(([format, name]) =>
    button(`Export ${category ? "" : "all grades "}as ${name}`, () =>
      saveFile("export/grades", { category, format }, `grades.${format}`),
    ),
  );

/** @type {(category: Category) => View} */
const categoryCard = ({ category, grades, ratings, discounted }) =>
  h(
    "section",
    { key: category },
    h("h2", {}, link("services", { category }, category)),
    note(
      `${counted(
        grades.reduce((a, b) => a + b),
        "service",
      )}, ${counted(ratings, "rating")}, ${whole(discounted)} discounted`,
    ),
    bars(
      grades
        .map((count, i) => ({
          label: badge(i + 1),
          parts: /** @type {[number, string][]} */ ([[count, `g${i + 1}`]]),
          caption: whole(count),
        }))
        .reverse(),
    ),
    row(
      link("cases", { category }, "Cases"),
      link("rules", { category }, "Rules"),
      exports(category),
    ),
  );

/** @type {Page} */
export async function categoriesPage(visit) {
  const offset = Number(visit.query.offset) || 0;
  const found = await visit.read("categories", { count: COUNT + 1, offset });
  const known = seen.get(visit) ?? new Map();
  seen.set(visit, known);
  for (const one of found.slice(0, COUNT)) known.set(one.category, one);
  return {
    title: "Categories",
    body: [
      heading("Categories"),
      note(
        known.size
          ? "A grade compares a service with its category: 3 is typical, and 5 is best."
          : "Nothing is graded yet. Try: reputed send ratings.csv",
      ),
      row(exports()),
      grid([...known.values()].map(categoryCard)),
      found.length > COUNT &&
        row(link("categories", { offset: offset + COUNT }, "Smaller categories")),
    ],
  };
}
