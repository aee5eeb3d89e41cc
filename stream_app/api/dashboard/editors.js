// Dialogs that add or change a label or a rule.

/** @import { Entry } from "#api" */

import { get } from "./client.js";
import { ask } from "./dialog.js";
import { choice, field, note } from "./elements.js";
import { hasAdminKey } from "./keys.js";
import { expectNewRows } from "./lists.js";
import { label, save } from "./moderation.js";
import { nameOf } from "./words.js";

const GRADES = { 1: "1, the worst", 2: "2", 3: "3, typical", 4: "4", 5: "5, the best" };
const NUMBER = { type: "number", step: "any", required: true };
const WHOLE = { type: "number", min: 1 };
const NAME = { required: true, maxlength: 256 };

/** @type {(entry: Entry) => Promise<void>} */
export async function editLabel(entry) {
  const { category, service_id, grade } = entry.event;
  const fields = choice("The grade that it deserves", "grade", GRADES, String(grade));
  const given = await ask(`Label ${nameOf(entry)}`, fields, "Save");
  if (given) await label({ category, service_id, name: entry.name }, Number(given.grade), entry);
}

/** @type {(entry?: Entry, category?: string) => Promise<void>} */
export async function editTopics(entry, category) {
  const fields = [
    !entry && field("A review's text", "text", "", { required: true }),
    field("Its topics, with commas between", "labels", entry?.event.labels.join(", ")),
  ];
  const given = (await hasAdminKey()) && (await ask("Label a text", fields, "Save"));
  if (!given) return;
  const labels = given.labels
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
  await save(
    "label the text",
    { type: "text_label", category, text: given.text, ...entry?.event, labels },
    entry,
  );
  if (!entry) expectNewRows();
}

/** A new rule is for this category or, with none, for all. @type {(entry?: Entry, category?: string) => Promise<void>} */
export async function editRule(entry, category) {
  const old = entry?.event ?? {};
  const side = old.below === undefined ? "above" : "below";
  const fields = [
    !entry && [
      field(`Name of the rule for ${category ?? "every category"}`, "name", "", NAME),
      choice("Effect", "preview", { yes: "Only preview who would break it", no: "Cap grades now" }),
    ],
    field("Measure", "measure", old.measure, NAME),
    note("Such as refunded_rate, metrics.late or stars. A rate runs from 0 to 1."),
    choice(
      "Broken when it is",
      "side",
      { above: "Above the limit", below: "Below the limit" },
      side,
    ),
    field("Limit", "limit", old[side], NUMBER),
    field("Over the last so many days", "days", old.days, { ...WHOLE, placeholder: "All" }),
    field("Judged from so many orders or ratings", "least", old.least, {
      ...WHOLE,
      min: 0,
      placeholder: "5",
    }),
    choice("Then the grade is at most", "at_most", GRADES, String(old.at_most ?? 2)),
  ];
  if (!(await hasAdminKey())) return;
  await ask(
    entry ? `Change the rule “${old.name}”` : "Add a rule",
    fields,
    "Save",
    async (given) => {
      const refusal = await saveRule(ruleOf(given, entry, category));
      if (refusal) throw new Error(refusal);
    },
  );
}

/** @type {(given: Record<string, string>, entry?: Entry, category?: string) => Record<string, any>} */
function ruleOf(given, entry, category) {
  const { name, preview, all_categories } = entry
    ? entry.event
    : { name: given.name, preview: given.preview === "yes", all_categories: !category };
  const numbers = Object.entries({
    [given.side]: given.limit,
    days: given.days,
    least: given.least,
    at_most: given.at_most,
  });
  return {
    name,
    preview,
    all_categories,
    category: entry?.category ?? category,
    measure: given.measure.trim(),
    ...Object.fromEntries(
      numbers.filter(([, text]) => text).map(([name, text]) => [name, Number(text)]),
    ),
  };
}

/** Undoing it brings back any rule that it replaces. @type {(rule: Record<string, any>) => Promise<string>} */
export async function saveRule(rule) {
  const known = await get("rulings", { type: "rule", category: rule.category, count: 100 }).catch(
    () => null,
  );
  const replaced = known?.items.find(
    ({ event }) =>
      event.name === rule.name &&
      !event.preview === !rule.preview &&
      !event.all_categories === !rule.all_categories,
  );
  const refusal = await save(
    `save the ${rule.preview ? "preview" : "rule"} “${rule.name}”`,
    { ...rule, type: "rule" },
    replaced,
  );
  if (!replaced) expectNewRows();
  return refusal;
}
