// A service's page, which opens with why it has its grade.

/** @import { Details, Profile, Reviews } from "#api" */
/** @import { Content, View } from "../view.js" */
/** @import { Page } from "../visit.js" */

import { bars, ranges, steps, trendChart } from "../charts.js";
import {
  accountLink,
  badge,
  card,
  figures,
  grid,
  heading,
  link,
  note,
  row,
  serviceLink,
  table,
  theirs,
} from "../elements.js";
import { entryList } from "../entries.js";
import { item, list, orWhyNot } from "../lists.js";
import { h } from "../view.js";
import {
  basisOf,
  caveats,
  counted,
  fixed,
  kindOf,
  measureName,
  moment,
  nameOf,
  percent,
  period,
  whole,
} from "../words.js";
import { caseList } from "./cases.js";
import { labelButtons } from "./labels.js";

const SHOWN = 5;
const CAUSES = {
  ratings: "Its own ratings or orders changed.",
  borders: "The rest of the category changed.",
  moderation: "A ruling, a rule or a merge came in.",
  settings: "The settings changed.",
};

/** @type {(details: Details) => View} */
function whyCard({ grade, explanation: why, rank, ranked }) {
  return card(
    "Why it has this grade",
    h("p", {}, why.summary),
    why.borders && ranges(why.borders, why.tier),
    figures({
      Rank: rank ? `${whole(rank)} of ${whole(ranked)}` : "–",
      Score: fixed(grade.score),
      "Likely between": grade.ratings ? `${fixed(grade.low)} and ${fixed(grade.high)}` : "–",
      "Plain average": fixed(why.average),
      "Stars shown": fixed(grade.stars),
      Ratings: whole(grade.ratings),
      Discounted: whole(grade.discounted),
    }),
    note("Services rank by the lower end of their likely score, so more ratings can lift a rank."),
    why.findings.map((found) =>
      note(
        `${kindOf(found)}: ${found.reason} (${counted(found.ratings, "rating")}, ${period(found)}).`,
      ),
    ),
  );
}

/** @type {(details: Details) => View} */
function distribution({
  explanation: { distribution: counts, discounted_distribution: suspect },
  scale,
}) {
  return bars(
    steps(scale)
      .map((label, i) => ({
        label,
        parts: /** @type {[number, string?][]} */ ([
          [counts[i] - suspect[i]],
          [suspect[i], "discounted"],
        ]),
        caption: whole(counts[i]) + (suspect[i] ? `, ${whole(suspect[i])} discounted` : ""),
      }))
      .reverse(),
  );
}

/** @type {(details: Details) => Content} */
const changes = ({ history }) =>
  !history.length
    ? note("None yet.")
    : list(
        history.map((change) => {
          const { category, service_id: service, id } = change;
          return item(id, [
            h(
              "p",
              {},
              badge(change.previous),
              " to ",
              badge(change.grade),
              ` on ${moment(change.time)}`,
            ),
            note(change.reason ?? CAUSES[change.cause]),
            change.until &&
              link("change", { category, service, change: id }, "See what was behind it"),
          ]);
        }),
      );

/** @type {(profile: Profile) => View} */
const profileCard = ({ grade, say, learned_from, drivers, measures }) =>
  card(
    "Orders and measures",
    grade &&
      h(
        "p",
        {},
        "These suggest grade ",
        badge(grade),
        `, with ${percent(say)} of the say. That was learned from `,
        learned_from === "labels" ? "your labels." : "well-rated services.",
      ),
    drivers.map(({ effect, measure, value, usual }) =>
      h(
        "p",
        {},
        `${effect > 0 ? "+" : ""}${effect} grades: ${measureName(measure)} is ${value}, usually ${usual}`,
      ),
    ),
    table(
      ["Measure", "Value"],
      Object.entries(measures).map(([name, value]) => [measureName(name), value]),
    ),
  );

/** @type {(reviews: Reviews) => View} */
const reviewsCard = ({ texts, shares, borrowed, contradictions, contradicting }) =>
  card(
    "What its reviews say",
    note(`From ${counted(texts, "text")}.`),
    bars(
      Object.entries(shares).map(([label, share]) => ({
        label: borrowed.includes(label) ? `${label} (learned elsewhere)` : label,
        parts: [[share]],
        caption: percent(share),
      })),
      1,
    ),
    contradictions > 0 && [
      note(`${counted(contradictions, "text contradicts its", "texts contradict their")} score.`),
      table(
        ["Account", "Score", "Text"],
        contradicting.map((one) => [accountLink(one.user_id), one.score, theirs(one.text)]),
      ),
    ],
  );

/** @type {Page} */
export async function servicePage(visit) {
  const { category = "default", service = "" } = visit.query;
  const where = { category, service };
  const into = await visit.read("merged-into", where);
  if (into) {
    const target = serviceLink({ category, service_id: into, name: null });
    return {
      title: service,
      body: [heading(theirs(service)), h("p", {}, "It has been merged into ", target, ".")],
    };
  }
  const details = await visit.read("service", where);
  const { name, grade, explanation: why, alike } = details;
  const named = { category, service_id: service, name };
  const [cases, rulings, labels, names] = await Promise.all([
    orWhyNot(
      visit,
      visit
        .read("cases", { ...where, count: SHOWN })
        .then(({ items, counts }) => [
          caseList(items),
          row(
            link("cases", where, `${whole(counts.open)} open`),
            link("cases", { ...where, state: "resolved" }, `${whole(counts.resolved)} resolved`),
          ),
        ]),
    ),
    orWhyNot(
      visit,
      visit
        .read("rulings", { ...where, count: SHOWN })
        .then(({ items, total }) => [
          entryList(items),
          total > SHOWN ? link("rulings", where, `All ${whole(total)}`) : !total && note("None."),
        ]),
    ),
    orWhyNot(
      visit,
      visit.read("rulings", { ...where, type: "label" }).then(({ items }) =>
        labelButtons(
          named,
          items.find((entry) => entry.service_id === service),
        ),
      ),
    ),
    visit.read("names", {
      category,
      service: [service, ...alike.map((other) => other.service_id)],
    }),
  ]);
  return {
    title: nameOf(named),
    body: [
      heading(badge(grade.grade), " ", theirs(nameOf(named))),
      note(
        "In ",
        link("services", { category }, category),
        name && [", with the id ", theirs(service)],
        `. Graded by ${basisOf(grade)}`,
        caveats(grade).map((words) => `, ${words}`),
        ".",
      ),
      whyCard(details),
      grid(
        card(
          "Ratings",
          distribution(details),
          row(
            link("ratings", where, "All ratings"),
            link("ratings", { ...where, only: "discounted" }, "Discounted ratings"),
          ),
        ),
        card("Over time", trendChart(details.trend, details.scale)),
        card(
          "Your label",
          note("Which grade does it deserve? Labels teach the model that grades by orders."),
          labels,
        ),
        card("Cases", cases),
      ),
      card("Rulings and labels", rulings),
      card("Changes of grade", changes(details)),
      grid(
        why.profile && profileCard(why.profile),
        why.reviews && reviewsCard(why.reviews),
        card(
          "Rated alike",
          table(
            ["Service", "Equal scores"],
            alike.map(({ service_id, votes }) => [
              serviceLink({ category, service_id, name: names[service_id] }),
              whole(votes),
            ]),
            "None yet.",
          ),
        ),
      ),
    ],
  };
}
