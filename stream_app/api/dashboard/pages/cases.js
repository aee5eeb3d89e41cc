// The queue of cases.

/** @import { Case } from "#api" */
/** @import { View } from "../view.js" */
/** @import { Page } from "../visit.js" */

import { badge, choice, form, heading, link, note, tag, theirs } from "../elements.js";
import { categoryField, item, list, orWhyNot, paged, readPage } from "../lists.js";
import { h } from "../view.js";
import { go } from "../visit.js";
import { counted, fixed, kindOf, moment, nameOf, period, VERDICTS, whole } from "../words.js";

const STATES = { open: "Open", resolved: "Resolved" };
const KINDS = { "": "Any", attack: "Suspected attacks", change: "Real changes" };
const DIRECTIONS = { "": "Any", up: "Raising the score", down: "Lowering the score" };

/** @type {(shown: Case) => string} */
export function outcomeOf({ state, resolution }) {
  if (!resolution) return state === "gone" ? "no longer found" : "open";
  return VERDICTS[/** @type {keyof typeof VERDICTS} */ (resolution.event.verdict)].done;
}

/** @type {(cases: Case[]) => View} */
export const caseList = (cases) =>
  list(
    cases.map((shown) => {
      const { finding, resolution } = shown;
      return item(shown.id, [
        h(
          "p",
          {},
          badge(shown.record?.grade),
          " ",
          link("case", { case: shown.id }, `${kindOf(shown)}: ${nameOf(shown)}`),
          " in ",
          theirs(shown.category),
          " ",
          shown.holds_grade && tag("grade held down", true),
          shown.state !== "open" && tag(outcomeOf(shown)),
        ),
        note(
          finding &&
            `${finding.reason}. ${counted(finding.ratings, "rating")}, ${period(finding)}. About ${fixed(shown.stake)} of its average is at stake.`,
          resolution && [
            moment(resolution.time),
            " · by ",
            theirs(resolution.event.by ?? "nobody named"),
            " · ",
            theirs(resolution.event.reason),
          ],
        ),
      ]);
    }),
  );

/** @type {Page} */
export async function casesPage(visit) {
  const { state = "open", kind, direction, category, service } = visit.query;
  const queue = readPage(visit, "cases", { state, kind, direction, category, service }).then(
    (page) => {
      const { open, resolved, attack, change } = page.counts;
      const ifEmpty = state === "open" ? "No case is waiting." : "No case has been resolved.";
      return [
        h(
          "p",
          { id: "counts" },
          `${whole(open)} open, ${whole(resolved)} resolved. `,
          `The ${state} ones are ${counted(attack, "suspected attack")} and ${counted(change, "real change")}.`,
        ),
        paged(
          page,
          ["case"],
          caseList(page.items),
          ifEmpty,
          !direction && page.counts[kind || state] !== page.total,
        ),
      ];
    },
  );
  const [rows, categories] = await Promise.all([
    orWhyNot(visit, queue),
    categoryField(visit, category),
  ]);
  return {
    title: "Cases",
    body: [
      heading("Cases", service && [" of ", theirs(service)]),
      form(
        "Filter",
        (values) => go("cases", { ...values, service }),
        choice("State", "state", STATES, state),
        choice("Kind", "kind", KINDS, kind),
        choice("Direction", "direction", DIRECTIONS, direction),
        categories,
      ),
      rows,
    ],
  };
}
