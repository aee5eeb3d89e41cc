// Show a stored event as a row of a list, with what can be done about it.

/** @import { Entry } from "#api" */
/** @import { Content, View } from "./view.js" */

import { get } from "./client.js";
import { ask } from "./dialog.js";
import { editLabel, editRule, editTopics } from "./editors.js";
import { accountLink, badge, button, link, note, serviceLink, tag, theirs } from "./elements.js";
import { item, list } from "./lists.js";
import { remove, ruleOnRating, save } from "./moderation.js";
import { h } from "./view.js";
import { capital, counted, fixed, moment, ruleInWords, VERDICTS } from "./words.js";

/** @type {Record<string, string>} */
const NOUNS = {
  moderation: "ruling",
  resolution: "verdict",
  label: "label",
  text_label: "text label",
  rule: "rule",
  merge_service: "merge",
  remove_service: "removal",
  preference: "preference",
};
/** @type {Partial<Record<string, (entry: Entry) => unknown>>} */
const EDITORS = { label: editLabel, text_label: editTopics, rule: editRule };
/** @type {Map<string, Entry>} What each removed row said, since the workers keep only its key. */
const lastSeen = new Map();

/** @type {(entries: Entry[]) => View} */
export const entryList = (entries) =>
  list(
    entries.map((entry) => {
      if (entry.type === "rating") return ratingItem(entry);
      return entry.type === "transaction" ? orderItem(entry) : catalogItem(entry);
    }),
  );

/** @type {(entry: Entry) => Content} */
const place = (entry) => [serviceLink(entry), " in ", theirs(entry.category)];

/** @type {(measures?: Record<string, number>) => Content} */
const measures = (measures) =>
  measures &&
  note(
    theirs(
      Object.entries(measures)
        .map(([name, value]) => `${name} ${value}`)
        .join(", "),
    ),
  );

/** @type {(entry: Entry) => View} */
function ratingItem(entry) {
  const { event, weight } = entry;
  const content = [
    h(
      "p",
      {},
      h("strong", {}, entry.retracted ? "Withdrawn" : `Rated ${event.score}`),
      " by ",
      accountLink(event.user_id),
      " for ",
      place(entry),
      " ",
      weight?.discounted && tag(weight.ruling === "blocked" ? "blocked" : "discounted", true),
      weight?.ruling === "trusted" && tag("trusted"),
    ),
    event.text && h("blockquote", { dir: "auto" }, event.text),
    measures(event.aspects),
    note(
      moment(entry.time),
      event.verified && " · verified purchase",
      weight &&
        event.user_id &&
        ` · ${counted(weight.rater_ratings, "rating")} by this account here`,
    ),
    weight && note(`Counts for ${fixed(weight.weight)} of a vote. ${weight.reason}.`),
  ];
  return item(
    entry.key,
    content,
    !entry.retracted && [
      button("Trust", () => ruleOnRating(entry, "trusted")),
      button("Block", () => ruleOnRating(entry, "blocked")),
      button("Grade without it", () => showWithout(entry)),
    ],
  );
}

/** @type {(entry: Entry) => Promise<unknown>} */
async function showWithout({ event, category, service_id: service }) {
  const asked = { category, service, user: event.user_id, rating_id: event.rating_id };
  const content = await get("without", asked).then(
    ({ now, without }) => [
      h("p", {}, "Now: ", badge(now.grade.grade), ` with a score of ${fixed(now.grade.score)}.`),
      h(
        "p",
        {},
        "Without it: ",
        badge(without.grade.grade),
        ` with a score of ${fixed(without.grade.score)}.`,
      ),
      note(without.summary),
      note("Nothing has been changed. Blocking the rating would have this effect."),
    ],
    (error) => h("p", { class: "bad" }, error.message),
  );
  return ask("The grade without this rating", content);
}

/** @type {(entry: Entry) => View} */
function orderItem(entry) {
  const { transaction_id, outcome, user_id, amount, fault, metrics } = entry.event;
  return item(entry.key, [
    h(
      "p",
      {},
      h("strong", {}, `Order ${outcome}`),
      " by ",
      accountLink(user_id),
      " from ",
      place(entry),
    ),
    measures(metrics),
    note(
      moment(entry.time),
      " · order ",
      theirs(transaction_id),
      amount !== undefined && ` · amount ${amount}`,
      fault && ` · the ${fault}'s fault`,
    ),
  ]);
}

/** @type {(entry: Entry) => View} */
export function catalogItem(entry) {
  const noun = NOUNS[entry.type];
  const before = lastSeen.get(entry.key);
  if (!entry.retracted) lastSeen.set(entry.key, entry);
  const shown = entry.retracted ? before : entry;
  const { reason, by } = shown?.event ?? {};
  const content = [
    h(
      "p",
      {},
      shown ? inWords(shown) : [`A ${noun}`, entry.service_id && [" of ", place(entry)]],
      " ",
      entry.retracted && tag("removed", true),
      entry.in_use !== null && tag(entry.in_use ? "in use" : "not in use"),
    ),
    reason && h("blockquote", { dir: "auto" }, reason),
    note(moment(entry.time), by && [" · by ", theirs(by)], entry.effect && ` · ${entry.effect}`),
  ];
  const edit = EDITORS[entry.type];
  const toggle = entry.retracted
    ? before &&
      entry.type !== "resolution" &&
      button("Restore", () => save(`restore the ${noun}`, before.event))
    : button(edit ? "Remove" : "Undo", () => remove(entry, `the ${noun}`));
  const change =
    edit &&
    shown &&
    button("Change", () => edit({ ...shown, retracted: entry.retracted }), { key: "change" });
  return item(entry.key, content, entry.type !== "preference" && [change, toggle]);
}

/** @type {(entry: Entry) => Content} */
function inWords(entry) {
  const { event } = entry;
  switch (entry.type) {
    case "moderation": {
      const status = h("strong", {}, capital(event.status));
      if (!entry.category)
        return [status, " the account ", accountLink(event.user_id), " everywhere"];
      const what = event.rating_id
        ? [" the rating ", theirs(event.rating_id)]
        : [" the rating by ", accountLink(event.user_id)];
      return [status, what, entry.service_id && [" for ", place(entry)]];
    }
    case "resolution": {
      if (!entry.service_id) return ["A verdict on ", theirs(event.alert_id)];
      const { done } = VERDICTS[/** @type {keyof typeof VERDICTS} */ (event.verdict)];
      return [
        link("case", { case: event.alert_id }, "A case"),
        " of ",
        place(entry),
        " was ",
        h("strong", {}, done),
      ];
    }
    case "label":
      return [place(entry), " is labelled ", badge(event.grade)];
    case "text_label":
      return [
        h("q", { dir: "auto" }, event.text),
        " in ",
        theirs(entry.category),
        " is about ",
        theirs(event.labels.join(", ") || "no topic"),
      ];
    case "rule":
      return [
        h("strong", {}, theirs(event.name)),
        event.preview && " (a preview)",
        " in ",
        theirs(entry.category ?? "every category"),
        ". ",
        ruleInWords(event),
      ];
    case "merge_service":
      return [
        place(entry),
        " counts for ",
        serviceLink({ category: entry.category, service_id: event.into, name: null }),
      ];
    case "remove_service":
      return [place(entry), " is hidden"];
    default:
      return ["Stated what they prefer in ", theirs(entry.category)];
  }
}
