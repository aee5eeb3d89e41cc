// Each page is a function from its query to its nodes.

import { bars } from "./charts.js";
import { get, post } from "./client.js";
import {
  address, badge, card, field, figures, fixed, form, grid, html, link, note, percent, serviceLink,
  table, title, whole,
} from "./elements.js";
import { finding, labeller, period } from "./service.js";

const PAGE = 50;
const RULES = ["ranked-pairs", "average", "least-misery", "most-pleasure"];
const go = (page) => (query) => { location.hash = address(page, query); };
const largestCategory = async () => (await get("categories", { count: 1 }))[0]?.category ?? "default";

const pager = (page, query, offset, shown) => html("p", { class: "row" },
  offset > 0 && link(page, { ...query, offset: Math.max(offset - PAGE, 0) }, "← Previous"),
  shown === PAGE && link(page, { ...query, offset: offset + PAGE }, "Next →"));

export async function categories({ offset = 0 }) {
  const found = await get("categories", { count: PAGE, offset });
  const cards = found.map(({ category, grades, ratings, discounted }) => card(
    link("services", { category }, category),
    note(`${whole(grades.reduce((a, b) => a + b))} services, ${whole(ratings)} ratings, `,
      `${whole(discounted)} discounted`),
    bars(grades.map((count, i) =>
      ({ label: badge(i + 1), parts: [[count, `g${i + 1}`]], caption: whole(count) })).reverse())));
  return [
    title("Categories"),
    note(found.length
      ? "A grade is a tier within its category: 3 is typical, and 5 is best."
      : "Nothing is graded yet. Try: reputed send ratings.csv"),
    grid(cards),
    pager("categories", {}, +offset, found.length),
  ];
}

export async function services({ category, text, offset = 0 }) {
  category ||= await largestCategory();
  const found = await get(text ? "search" : "top", { category, text, offset, count: PAGE });
  const rows = found.map((s) => [
    serviceLink(category, s.service_id, s.name), badge(s.grade), fixed(s.score),
    `${fixed(s.low)}–${fixed(s.high)}`, whole(s.ratings),
    s.discounted > 0 && html("span", { class: "bad" }, whole(s.discounted)),
  ]);
  return [
    title("Services"),
    form("Search", go("services"), field("Id or name", "text", text), field("Category", "category", category)),
    card(null, table(["Service", "Grade", "Score", "Interval", "Ratings", "Discounted"], rows, "None found.")),
    !text && pager("services", { category }, +offset, found.length),
  ];
}

export async function alerts() {
  const rows = (await get("alerts")).map((alert) => [
    serviceLink(alert.category, alert.service_id), alert.category, finding(alert), alert.reason,
    whole(alert.ratings), period(alert),
  ]);
  const headings = ["Service", "Category", "Kind", "Why", "Ratings", "When"];
  return [title("Alerts"), card(null, table(headings, rows, "No attack or change has been found."))];
}

export async function labelling({ category }) {
  category ||= await largestCategory();
  const rows = (await get("to-label", { category })).map((s) =>
    [serviceLink(category, s.service_id, s.name), badge(s.grade), labeller(category, s.service_id)]);
  return [
    title("Labelling"),
    note("Your grades for these services would teach the profile model most."),
    form("Show", go("labelling"), field("Category", "category", category)),
    card(null, table(["Service", "Now", "Your grade"], rows,
      "Suggestions need transactions. You can label any service on its own page.")),
  ];
}

function choiceCards(category, { order, tallies, yielded, respected, members }) {
  const rows = order.map((service, i) => [
    i + 1, serviceLink(category, service),
    i + 1 < order.length && `${tallies[i][i + 1]} to ${tallies[i + 1][i]}`,
  ]);
  const overruled = yielded.slice(0, 10).map((m) => [m.winner, m.loser, `${m.votes_for} to ${m.votes_against}`]);
  return grid(
    card("The group's order", table(["Rank", "Service", "Against the next"], rows)),
    html("div", {},
      card("Members", table(["User", "Ordered by"], Object.entries(members))),
      card(`It keeps to ${percent(respected)} of the majorities`,
        table(["Preferred", "To", "Votes"], overruled, "None had to yield."))));
}

export async function group({ category, members = "", candidates = "", rule = RULES[0] }) {
  category ||= await largestCategory();
  const ids = (text) => text.split(",").map((id) => id.trim()).filter(Boolean);
  const asked = { category, rule, members: ids(members), candidates: candidates ? ids(candidates) : null };
  const option = (name) => html("option", name === rule ? { selected: "" } : {}, name);
  const outcome = members && await post("choice", asked)
    .then((choice) => choiceCards(category, choice), (error) => html("p", { class: "bad" }, error.message));
  return [
    title("Choose for a group"),
    form("Choose", go("group"),
      field("Members, with commas between", "members", members, { required: "" }),
      field("Candidates", "candidates", candidates, { placeholder: "The hundred best" }),
      field("Category", "category", category),
      html("label", {}, "Rule", html("select", { name: "rule" }, RULES.map(option)))),
    outcome,
  ];
}

export async function health() {
  const { workers, problems } = await get("status");
  return [
    title("Health"),
    problems.length ? problems.map((why) => html("p", { class: "bad" }, why)) : note("Results are fresh."),
    workers.map((worker) => card(`Worker on ${worker.host}`,
      figures({
        "Events waiting": whole(worker.lag),
        "Events applied": whole(worker.events),
        "Dead letters": whole(worker.dead_letters),
        "Checkpoint behind": `${Math.round(worker.checkpoint_age)} s`,
        Memory: `${whole(Math.round(worker.memory / 1e6))} MB`,
      }),
      note(`Partitions ${worker.partitions.join(", ") || "none"}. `,
        `Started ${new Date(1000 * worker.started).toLocaleString()}.`))),
  ];
}
