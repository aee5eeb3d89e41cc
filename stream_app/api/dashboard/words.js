// Put figures, and the API's own terms, into plain words.

/** @import { Case, Finding, Grade, Rule } from "#api" */

export const VERDICTS = {
  attack: { action: "Confirm attack", done: "confirmed as an attack", effect: "blocks" },
  genuine: { action: "Mark genuine", done: "marked genuine", effect: "trusts" },
  dismissed: {
    action: "Dismiss",
    done: "dismissed",
    effect: "closes the case, and changes nothing for",
  },
};
const KINDS = {
  attack: { up: "Suspect praise", down: "Suspect complaints" },
  change: { up: "Getting better", down: "Getting worse" },
};
/** @type {Record<string, string>} */
const SOURCES = {
  profile: "its orders and measures",
  prior: "the usual grade, for lack of evidence",
};

/** @type {(number: number) => string} */
export const whole = (number) => number.toLocaleString("en");
/** @type {(number: number | null | undefined) => string} */
export const fixed = (number) => number?.toFixed(2) ?? "–";
/** @type {(share: number) => string} */
export const percent = (share) => `${Math.round(100 * share)}%`;
/** @type {(count: number, one: string, many?: string) => string} */
export const counted = (count, one, many = `${one}s`) =>
  `${whole(count)} ${count === 1 ? one : many}`;
/** @type {(text: string) => string} */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/** @type {(time: number | string) => string} */
export const clock = (time) => new Date(time).toLocaleTimeString();
/** @type {(time: string | number | null) => string} */
export const moment = (time) =>
  time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "undated";
/** @type {(service: { name: string | null, service_id: string | null }) => string} */
export const nameOf = ({ name, service_id }) => name?.trim() || (service_id ?? "");
/** @type {(finding: Finding) => string} */
export const period = ({ first_day: first, last_day: last }) =>
  first === last ? (first ?? "undated") : `${first} to ${last}`;
/** @type {(finding: Pick<Case, "kind" | "direction">) => string} */
export const kindOf = ({ kind, direction }) => KINDS[kind][direction];
/** @type {(measure: string) => string} */
export const measureName = (measure) =>
  measure.replace(/^(metrics|aspects|reviews)\.(.*)/s, "$2 ($1)").replaceAll("_", " ");
/** @type {(record: Grade) => string} */
export const basisOf = ({ source }) => SOURCES[source] ?? "its ratings";

/** What qualifies a grade. @type {(record: Grade) => string[]} */
export function caveats({ ratings, provisional, contested, capped_by: cap }) {
  const words = [];
  if (provisional || !ratings) words.push(ratings ? "provisional" : "no ratings");
  if (cap === "contested") words.push("held down by contested complaints");
  else if (contested) words.push("has contested complaints");
  if (cap === "defects") words.push("held down by bad orders");
  else if (cap && cap !== "contested") words.push(`held down by the rule “${cap}”`);
  return words;
}

/** @type {(rule: Partial<Rule>) => string} */
export function ruleInWords({ measure, above, below, days, at_most }) {
  const limit = above === undefined ? `below ${below}` : `above ${above}`;
  const when = days ? ` over the last ${counted(days, "day")}` : "";
  return `With ${measureName(measure ?? "")} ${limit}${when}, the grade is at most ${at_most}.`;
}
