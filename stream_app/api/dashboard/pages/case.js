// One case: its evidence, what each verdict would do, and all of its ratings.

/** @import { Evidence, Group } from "#api" */
/** @import { Content } from "../view.js" */
/** @import { Page } from "../visit.js" */

import {
  badge,
  button,
  card,
  heading,
  link,
  note,
  serviceLink,
  table,
  tag,
  theirs,
} from "../elements.js";
import { catalogItem, entryList } from "../entries.js";
import { list, orWhyNot, paged, readPage } from "../lists.js";
import { resolve, sideEffect } from "../moderation.js";
import { h } from "../view.js";
import {
  capital,
  caveats,
  counted,
  fixed,
  kindOf,
  nameOf,
  percent,
  period,
  VERDICTS,
  whole,
} from "../words.js";
import { outcomeOf } from "./cases.js";

/** @type {Record<string, (group: Group) => string>} */
const COMPARED = {
  Ratings: (group) => whole(group.ratings),
  Raters: (group) => whole(group.raters),
  "Average score": (group) => fixed(group.average),
  "With a purchase": (group) => percent(group.verified / (group.ratings || 1)),
  "From accounts with no other rating": (group) =>
    percent(group.by_one_time_raters / (group.ratings || 1)),
  "On the busiest day": (group) =>
    group.busiest_day ? `${whole(group.on_busiest_day)} on ${group.busiest_day}` : "–",
};

/** @type {(evidence: Evidence) => Content} */
const verdicts = (evidence) =>
  h(
    "div",
    { class: "verdicts" },
    Object.entries(VERDICTS).map(([name, { action, effect }]) => {
      const verdict = /** @type {keyof typeof VERDICTS} */ (name);
      const record = evidence.outcomes[verdict]?.grade;
      return h(
        "div",
        { key: name, "data-verdict": name },
        button(action, () => resolve(evidence, verdict), { class: "main" }),
        note(`${capital(effect)} ${counted(evidence.these.ratings, "rating")}.`),
        h("p", { class: "bad" }, sideEffect(evidence, verdict)),
        record &&
          h(
            "p",
            {},
            "Grade ",
            badge(record.grade),
            ` with a score of ${fixed(record.score)}`,
            caveats(record).map((words) => `, ${words}`),
          ),
      );
    }),
  );

/** @type {Page} */
export async function casePage(visit) {
  const evidence = await visit.read("case", { case: visit.query.case });
  const { case: shown, these, others } = evidence;
  const { category, finding, record } = shown;
  const ratings = readPage(visit, "ratings", {
    category,
    service: shown.service_id,
    case: shown.id,
  });
  const rows = await orWhyNot(
    visit,
    ratings.then((page) => [
      paged(page, ["rating"], entryList(page.items), "None of them stands any longer."),
      page.total !== these.ratings &&
        note(`The case now has ${counted(these.ratings, "rating")}. Update the list to see them.`),
    ]),
  );
  const title = `${kindOf(shown)}: ${nameOf(shown)}`;
  return {
    title,
    body: [
      heading(title),
      h(
        "p",
        {},
        tag(outcomeOf(shown)),
        " ",
        serviceLink(shown),
        " in ",
        theirs(category),
        record && [
          " has grade ",
          badge(record.grade),
          ` with a score of ${fixed(record.score)}`,
          caveats(record).map((words) => `, ${words}`),
        ],
        ".",
      ),
      finding && note(`${finding.reason}, ${period(finding)}.`),
      shown.resolution &&
        card(
          "Verdict",
          list(catalogItem(shown.resolution)),
          link("cases", {}, "To the open cases"),
        ),
      card(
        shown.resolution ? "Change the verdict" : "What each verdict would do",
        verdicts(evidence),
      ),
      card(
        "Evidence",
        table(
          ["Figure", "In this case", "Its other ratings"],
          Object.entries(COMPARED).map(([name, of]) => [name, of(these), of(others)]),
        ),
      ),
      card("Its ratings and raters", rows),
    ],
  };
}
