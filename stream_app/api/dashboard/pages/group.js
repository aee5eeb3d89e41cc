// An order of services that suits a group of users.

/** @import { Choice } from "#api" */
/** @import { Content } from "../view.js" */
/** @import { Page } from "../visit.js" */

import { get, post } from "../client.js";
import {
  accountLink,
  card,
  choice,
  field,
  form,
  grid,
  heading,
  serviceLink,
  table,
} from "../elements.js";
import { categoryField, orWhyNot } from "../lists.js";
import { go } from "../visit.js";
import { percent } from "../words.js";
import { chosenCategory } from "./labels.js";

const RULES = {
  "ranked-pairs": "Follow the majorities",
  average: "Best on average",
  "least-misery": "Nobody minds it",
  "most-pleasure": "Somebody loves it",
};
const BASES = {
  ranking: "Their own ranking",
  cp_net: "Their stated preferences",
  scores: "Their ratings",
  learned: "What they seem to like",
};
const MOST_NAMED = 100;

/** @type {(text?: string) => string[]} */
const ids = (text = "") =>
  text
    .split(",")
    .map((id) => id.trim())
    .filter(Boolean);

/** @type {(category: string, choice: Choice) => Promise<Content>} */
async function choiceCards(category, { order, tallies, yielded, respected, members }) {
  const names = await get("names", { category, service: order.slice(0, MOST_NAMED) });
  /** @param {string} service_id */
  const named = (service_id) => serviceLink({ category, service_id, name: names[service_id] });
  const rows = order.map((service, i) => [
    i + 1,
    named(service),
    i + 1 < order.length && `${tallies[i][i + 1]} to ${tallies[i + 1][i]}`,
  ]);
  const overruled = yielded
    .slice(0, 10)
    .map((m) => [named(m.winner), named(m.loser), `${m.votes_for} to ${m.votes_against}`]);
  return grid(
    card(
      "Members",
      table(
        ["Account", "Ordered by"],
        Object.entries(members).map(([user, basis]) => [accountLink(user), BASES[basis]]),
      ),
    ),
    card(
      `It keeps to ${percent(respected)} of the majorities`,
      table(["Preferred", "To", "Votes"], overruled, "None had to yield."),
    ),
    card("The group's order", table(["Rank", "Service", "Votes against the next"], rows)),
  );
}

/** @type {Page} */
export async function groupPage(visit) {
  const { members, candidates, rule } = visit.query;
  const category = await chosenCategory(visit);
  const asked = {
    category,
    rule,
    members: ids(members),
    candidates: candidates ? ids(candidates) : null,
  };
  const outcome =
    members &&
    (await orWhyNot(
      visit,
      post("choice", asked).then((found) => choiceCards(category, found)),
    ));
  return {
    title: "Choose for a group",
    isStill: !visit.problem,
    body: [
      heading("Choose for a group"),
      form(
        "Choose",
        (values) => go("group", values),
        field("Members, with commas between", "members", members, { required: true }),
        field("Candidates", "candidates", candidates, { placeholder: "The hundred best" }),
        await categoryField(visit, category, "The largest"),
        choice("How to decide", "rule", RULES, rule),
      ),
      outcome,
    ],
  };
}
