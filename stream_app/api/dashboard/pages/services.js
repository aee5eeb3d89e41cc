// The list of services, with search and sorting.

/** @import { ServiceRow } from "#api" */
/** @import { View } from "../view.js" */
/** @import { Page } from "../visit.js" */

import { badge, choice, field, form, heading, serviceLink, theirs } from "../elements.js";
import { categoryField, orWhyNot, paged, readPage } from "../lists.js";
import { h } from "../view.js";
import { go } from "../visit.js";
import { caveats, fixed, whole } from "../words.js";

const ORDERS = {
  best: "Best first",
  "-best": "Worst first",
  name: "Name, A to Z",
  "-name": "Name, Z to A",
  score: "Highest score",
  "-score": "Lowest score",
  ratings: "Most ratings",
  "-ratings": "Fewest ratings",
  discounted: "Most discounted",
};
const HEADINGS = ["Grade", "Service", "Score", "Ratings"];

/** @type {(service: ServiceRow) => View} */
function serviceRow(service) {
  const { record } = service;
  const notes = record ? caveats(record) : ["no longer graded"];
  if (record?.discounted) notes.push(`${whole(record.discounted)} discounted`);
  const cells = [
    badge(record?.grade),
    [
      serviceLink(service),
      h(
        "div",
        { class: "faint brief" },
        theirs(service.category),
        notes.map((words) => ` · ${words}`),
      ),
    ],
    fixed(record?.score),
    whole(record?.ratings ?? 0),
  ];
  return h(
    "tr",
    { key: JSON.stringify([service.category, service.service_id]) },
    cells.map((cell) => h("td", {}, cell)),
  );
}

/** @type {Page} */
export async function servicesPage(visit) {
  const { category, text, grade, order = "best" } = visit.query;
  const asked = {
    category,
    text,
    grade,
    sort: order.replace("-", ""),
    reverse: order.startsWith("-"),
  };
  const found = readPage(visit, "services", asked).then((page) =>
    paged(
      page,
      ["service"],
      h(
        "table",
        { class: "services" },
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            HEADINGS.map((words) => h("th", {}, words)),
          ),
        ),
        h("tbody", {}, page.items.map(serviceRow)),
      ),
      text || grade ? "No service matches." : "Nothing is graded yet.",
    ),
  );
  const [rows, categories] = await Promise.all([
    orWhyNot(visit, found),
    categoryField(visit, category),
  ]);
  return {
    title: text ? `Services matching “${text}”` : "Services",
    body: [
      heading("Services"),
      form(
        "Search",
        (values) => go("services", values),
        field("Name or id", "text", text, { type: "search", maxlength: 256 }),
        categories,
        field("Grade", "grade", grade, { type: "number", min: 1, max: 5, placeholder: "Any" }),
        choice("Order", "order", ORDERS, order),
      ),
      rows,
    ],
  };
}
