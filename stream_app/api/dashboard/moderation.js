// The things that a moderator can do. Each one can be undone.

/** @import { Entry, Evidence, ServiceRow } from "#api" */
/** @import { CatalogEvent } from "./actions.js" */
/** @import { Content } from "./view.js" */

import { act, retraction, tell } from "./actions.js";
import { download, get } from "./client.js";
import { ask } from "./dialog.js";
import { field, note } from "./elements.js";
import { hasAdminKey } from "./keys.js";
import { h } from "./view.js";
import { counted, nameOf, VERDICTS } from "./words.js";

const KEY_FIELDS = ["user_id", "service_id", "rating_id"];
const author = () => localStorage.getItem("author") ?? undefined;

/** @type {(title: string, about: Content, action: string) => Promise<{ reason: string, by: string } | null>} */
async function askWhy(title, about, action) {
  const needed = { required: true, pattern: ".*\\S.*" };
  const fields = [
    note(about),
    field("Reason", "reason", "", { ...needed, maxlength: 2000 }),
    field("Your name", "by", author(), { ...needed, maxlength: 256 }),
  ];
  const given = (await hasAdminKey()) && (await ask(title, fields, action));
  if (!given) return null;
  localStorage.setItem("author", given.by.trim());
  return { reason: given.reason.trim(), by: given.by.trim() };
}

/**
 * Trusted ratings are evidence too, so others like them may cease to stand out.
 * @type {(evidence: Evidence, verdict: keyof typeof VERDICTS) => string}
 */
export function sideEffect({ these, outcomes: { dismissed, genuine } }, verdict) {
  if (verdict !== "genuine" || !dismissed || !genuine) return "";
  const others = dismissed.grade.discounted - genuine.grade.discounted - these.ratings;
  return others > 0
    ? `It also clears ${counted(others, "other suspect rating")}, which would then look usual.`
    : "";
}

/** @type {(evidence: Evidence, verdict: keyof typeof VERDICTS) => Promise<void>} */
export async function resolve(evidence, verdict) {
  const { case: shown, these, rating_keys } = evidence;
  const { action, effect } = VERDICTS[verdict];
  const about = `This ${effect} ${counted(these.ratings, "rating")} of ${nameOf(shown)}. ${sideEffect(evidence, verdict)}`;
  const why = await askWhy(action, about, action);
  if (!why) return;
  const key = { type: "resolution", alert_id: shown.id };
  act({
    words: `${action.toLowerCase()}, for ${nameOf(shown)}`,
    events: [{ ...key, verdict, rating_keys, ...why }],
    undo: [shown.resolution ? { ...shown.resolution.event, rating_keys } : retraction(key)],
  });
}

/** @type {(entry: Entry, status: "blocked" | "trusted") => Promise<void>} */
export function ruleOnRating({ event, category }, status) {
  const { user_id, service_id, rating_id } = event;
  const key = rating_id ? { category, rating_id } : { category, user_id, service_id };
  const scope = user_id
    ? { category, service: service_id, user: user_id }
    : { category, service: service_id };
  const what = rating_id
    ? `this rating by ${user_id ?? "a guest"}`
    : `what ${user_id} says of this service`;
  return rule(what, key, scope, status);
}

/** @type {(user: string, status: "blocked" | "trusted") => Promise<void>} */
export const ruleOnAccount = (user, status) =>
  rule(`the account ${user}`, { user_id: user }, { user }, status);

/** @type {(what: string, key: CatalogEvent, scope: Record<string, any>, status: string) => Promise<void>} */
async function rule(what, key, scope, status) {
  const verb = status === "blocked" ? "Block" : "Trust";
  const about =
    status === "blocked"
      ? "What is blocked counts for nothing."
      : "What is trusted is never suspected.";
  const earlier = get("rulings", { ...scope, type: "moderation", count: 100 }).catch(() => null);
  const why = await askWhy(`${verb} ${what}`, about, verb);
  if (!why) return;
  const replaced = (await earlier)?.items.find(({ event }) =>
    KEY_FIELDS.every((name) => event[name] === key[name]),
  );
  const event = { type: "moderation", ...key, status, ...why };
  act({
    words: `${verb.toLowerCase()} ${what}`,
    events: [event],
    undo: [replaced?.event ?? retraction(event)],
  });
}

/** @type {(service: Omit<ServiceRow, "record">, grade: number, replaced?: Entry) => Promise<void>} */
export async function label(service, grade, replaced) {
  const { category, service_id } = service;
  const event = { type: "label", category, service_id, grade, by: author() };
  await save(`label ${nameOf(service)} with ${grade}`, event, replaced);
}

/** @type {(words: string, event: CatalogEvent, replaced?: Entry) => Promise<string>} */
export async function save(words, event, replaced) {
  const undo = [replaced && !replaced.retracted ? replaced.event : retraction(event)];
  return (await hasAdminKey()) ? act({ words, events: [event], undo }) : "This needs an admin key.";
}

/** @type {(entry: Entry, what: string) => Promise<void>} */
export async function remove({ event }, what) {
  if (!(await hasAdminKey())) return;
  // A list leaves out which ratings a verdict is on, and it cannot be given again without them.
  const whole = event.alert_id
    ? await get("case", { case: event.alert_id }).then(
        ({ rating_keys }) => ({ ...event, rating_keys }),
        () => null,
      )
    : event;
  act({
    words: `remove ${what}`,
    events: [retraction(event)],
    undo: whole ? [whole] : undefined,
  });
}

/** @type {typeof download} */
export async function saveFile(path, query, name) {
  tell(`Preparing ${name}…`);
  await download(path, query, name).then(
    () => tell(`${name} is in your downloads.`),
    (error) => tell(h("span", { class: "bad" }, `${name} could not be made. ${error.message}`)),
  );
}
