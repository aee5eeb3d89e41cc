// The services that are worth labelling, and the labels that have been given.

/** @import { Entry, Listing, ServiceRow } from "#api" */
/** @import { View } from "../view.js" */
/** @import { Page, Visit } from "../visit.js" */

import { editTopics } from "../editors.js";
import { badge, button, card, form, heading, note, serviceLink } from "../elements.js";
import { entryList } from "../entries.js";
import { categoryField, expectNewRows, item, list, orWhyNot, paged, readPage } from "../lists.js";
import { label } from "../moderation.js";
import { h } from "../view.js";
import { go } from "../visit.js";
import { counted, nameOf } from "../words.js";

/** @type {(service: Omit<ServiceRow, "record">, given?: Entry, then?: () => void) => View} */
export const labelButtons = (service, given, then) =>
  h(
    "div",
    { class: "row", role: "group", "aria-label": `Label for ${nameOf(service)}` },
    [1, 2, 3, 4, 5].map((grade) =>
      button(String(grade), () => label(service, grade, given).then(then), {
        "aria-pressed": String(given?.event.grade === grade),
      }),
    ),
  );

/** The category that was asked for, or else the largest. @type {(visit: Visit) => Promise<string>} */
export const chosenCategory = async (visit) =>
  (visit.query.category ??= (await visit.read("categories"))[0]?.category ?? "default");

/** @type {WeakMap<Visit, Listing[]>} */
const suggested = new WeakMap();

/** @type {(visit: Visit, category: string) => Promise<View[]>} */
async function cards(visit, category) {
  const [{ profile }, page, latest] = await Promise.all([
    visit.read("category-status", { category }),
    readPage(visit, "rulings", { category, type: ["label", "text_label"] }),
    visit.read("rulings", { category, type: "label", count: 100 }),
  ]);
  // Each label changes the suggestions, which must not move while they are being worked through.
  const services = suggested.get(visit) ?? (await visit.read("to-label", { category }));
  if (services.length) suggested.set(visit, services);
  const rows = services.map(({ service_id, name, grade }) => {
    const service = { category, service_id, name };
    const given = latest.items.find((entry) => entry.service_id === service_id);
    return item(
      service_id,
      h("p", {}, badge(grade), " ", serviceLink(service)),
      labelButtons(service, given, expectNewRows),
    );
  });
  return [
    card(
      "Worth labelling",
      note(
        "Give each the grade that it deserves. These would teach the model that grades by orders most.",
      ),
      rows.length
        ? list(rows)
        : note("Suggestions need orders. You can label any service on its own page."),
      button("New suggestions", () => go("labels", { category })),
    ),
    card(
      "Your labels",
      h(
        "p",
        {},
        `The model is ${profile.in_use ? "in use" : "not in use"}, with ${counted(profile.labels, "label")}. ${profile.needs}`,
      ),
      button("Label a text", () => editTopics(undefined, category)),
      paged(page, ["label"], entryList(page.items), "There are none yet."),
    ),
  ];
}

/** @type {Page} */
export async function labelsPage(visit) {
  const category = await chosenCategory(visit);
  const [content, categories] = await Promise.all([
    orWhyNot(visit, cards(visit, category)),
    categoryField(visit, category, "The largest"),
  ]);
  return {
    title: "Labels",
    body: [heading("Labels"), form("Show", (values) => go("labels", values), categories), content],
  };
}
