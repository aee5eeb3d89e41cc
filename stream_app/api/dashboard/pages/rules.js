// The rules that cap grades, and the services that break each one.

/** @import { RuleStatus } from "#api" */
/** @import { Content } from "../view.js" */
/** @import { Page, Visit } from "../visit.js" */

import { editRule, saveRule } from "../editors.js";
import { badge, button, card, form, heading, note, row, serviceLink, table } from "../elements.js";
import { entryList } from "../entries.js";
import { categoryField, orWhyNot, paged, readPage } from "../lists.js";
import { go } from "../visit.js";
import { capital, measureName, whole } from "../words.js";

const SHOWN = 20;

/** @type {(visit: Visit, category: string, status: RuleStatus) => Promise<Content>} */
async function breaches(visit, category, { rule, services, broken_by }) {
  const shown = services.slice(0, SHOWN);
  const names = shown.length
    ? await visit.read("names", { category, service: shown.map((one) => one.service_id) })
    : {};
  const rows = shown.map(({ service_id, value, grade }) => [
    serviceLink({ category, service_id, name: names[service_id] }),
    +value.toPrecision(3),
    badge(grade),
  ]);
  return card(
    `Who ${rule.preview ? "would break" : "breaks"} “${rule.name}”`,
    rule.preview &&
      button("Put it in force", () => saveRule({ ...rule, category, preview: false })),
    table(
      ["Service", capital(measureName(rule.measure ?? "")), "Grade without it"],
      rows,
      "No service.",
    ),
    broken_by > SHOWN && note(`These are the first ${SHOWN} of ${whole(broken_by)}.`),
  );
}

/** @type {Page} */
export async function rulesPage(visit) {
  const { category } = visit.query;
  const stated = readPage(visit, "rulings", { category, type: "rule" }).then(async (page) => {
    const rules = paged(page, ["rule"], entryList(page.items), "There are no rules.");
    if (!category) return rules;
    const status = await visit.read("category-status", { category });
    return [rules, await Promise.all(status.rules.map((rule) => breaches(visit, category, rule)))];
  });
  const [content, categories] = await Promise.all([
    orWhyNot(visit, stated),
    categoryField(visit, category),
  ]);
  return {
    title: "Rules",
    body: [
      heading("Rules"),
      note(
        "A rule caps the grade of each service that breaks it. Choose a category to see which do.",
      ),
      form("Show", (values) => go("rules", values), categories),
      row(
        button(category ? "Add a rule here" : "Add a rule for every category", () =>
          editRule(undefined, category),
        ),
      ),
      content,
    ],
  };
}
