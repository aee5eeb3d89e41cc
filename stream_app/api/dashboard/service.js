// A service's page.

import { bars, steps, trendChart } from "./charts.js";
import { get, post } from "./client.js";
import {
  badge, card, figures, fixed, grid, html, link, note, percent, serviceLink, table, title, whole,
} from "./elements.js";

const labelled = new Map();

export function labeller(category, service) {
  const key = JSON.stringify([category, service]);
  const outcome = html("span", { role: "status" }, labelled.get(key));
  const label = async (grade) => {
    const said = await post("catalog", { type: "label", category, service_id: service, grade })
      .then(() => `Labelled ${grade}.`, (error) => error.message);
    labelled.set(key, (outcome.textContent = said));
  };
  const button = (grade) => html("button", { onclick: () => label(grade) }, grade);
  return html("div", { class: "row" }, [1, 2, 3, 4, 5].map(button), outcome);
}

export const period = ({ first_day: first, last_day: last }) =>
  first === last ? first ?? "undated" : `${first} to ${last}`;

export const finding = ({ kind, direction }) =>
  html("span", { class: kind === "attack" ? "bad" : "" }, `${kind} ${direction === "up" ? "↑" : "↓"}`);

function distribution({ distribution: counts, discounted_distribution: suspect }, scale) {
  return bars(steps(scale).map((label, i) => ({
    label,
    parts: [[counts[i] - suspect[i]], [suspect[i], "discounted"]],
    caption: whole(counts[i]) + (suspect[i] ? `, ${whole(suspect[i])} discounted` : ""),
  })).reverse());
}

const profileCard = (profile) => card("Profile",
  profile.grade && html("p", {}, badge(profile.grade), ` learned from ${profile.learned_from}`),
  profile.drivers.map((driver) => html("p", {},
    `${driver.effect > 0 ? "+" : ""}${driver.effect} grades: `,
    `${driver.measure} is ${driver.value}, usually ${driver.usual}`)),
  table(["Measure", "Value"], Object.entries(profile.measures)));

const reviewsCard = (reviews) => card(`Topics of ${whole(reviews.texts)} reviews`,
  bars(Object.entries(reviews.shares).map(([label, share]) => ({
    label: reviews.borrowed.includes(label) ? `${label} (borrowed)` : label,
    parts: [[share]],
    caption: percent(share),
  })), 1),
  reviews.contradictions > 0 && [
    note(`${whole(reviews.contradictions)} contradict their stars.`),
    table(["User", "Score", "Text"], reviews.contradicting.map((r) => [r.user_id, r.score, r.text])),
  ]);

export async function servicePage({ category, service }) {
  const { name, scale, grade, explanation: why, trend, history, alike } =
    await get("service", { category, service });
  const discounted = why.discounted_ratings.map((rating) =>
    [rating.user_id, rating.score, fixed(rating.weight), rating.day ?? "undated", rating.reason]);
  const changes = history.map((change) => [
    new Date(change.time).toLocaleString(),
    [badge(change.previous), " → ", badge(change.grade)],
    change.cause,
  ]);
  return [
    title(badge(grade.grade), " ", name || service),
    note(name && `${service} `, "in ", link("services", { category }, category),
      `, graded by ${grade.source}`, grade.provisional && ", provisional",
      grade.contested && ", contested", grade.capped_by && `, capped by ${grade.capped_by}`),
    card(null, why.summary && html("p", {}, why.summary), figures({
      "Our score": fixed(grade.score),
      "Likely between": `${fixed(grade.low)} and ${fixed(grade.high)}`,
      "Plain average": fixed(why.average),
      Stars: fixed(grade.stars),
      Ratings: whole(grade.ratings),
      Discounted: whole(grade.discounted),
    }), why.findings.map((found) => html("p", {},
      finding(found), ` ${found.reason} (${whole(found.ratings)} ratings, ${period(found)})`))),
    grid(
      card("Over time", trendChart(trend, scale)),
      card("Ratings", distribution(why, scale),
        note("Which grade does it deserve? Your label teaches the profile model."),
        labeller(category, service))),
    discounted.length > 0 &&
      card("The newest discounted ratings", table(["User", "Score", "Weight", "Day", "Why"], discounted)),
    grid(
      why.profile && profileCard(why.profile),
      why.reviews && reviewsCard(why.reviews),
      card("Changes of grade", table(["When", "Grade", "Cause"], changes, "None yet.")),
      card("Rated alike", table(["Service", "Equal scores"],
        alike.map((other) => [serviceLink(category, other.service_id), whole(other.votes)]), "None yet."))),
  ];
}
