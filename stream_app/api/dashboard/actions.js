// Send a moderator's actions in order, and say truly what has become of each.
// One that Kafka has not confirmed may yet arrive, so it is shown as pending and is sent again.

/** @typedef {Record<string, unknown>} CatalogEvent */
/** @typedef {{ words: string, events: CatalogEvent[], undo?: CatalogEvent[] }} Action */
/** @import { Content } from "./view.js" */

import { post, Refusal } from "./client.js";
import { button } from "./elements.js";
import { draw, element, h } from "./view.js";
import { reread } from "./visit.js";

const RETRY_MILLISECONDS = 2000;
const APPLY_MILLISECONDS = 500;
/** @type {Action[]} They outlast a reload. */
const pending = JSON.parse(sessionStorage.getItem("pending") ?? "[]");
/** Why the first of them is waiting. */
let delay = "";

/** @type {WeakMap<Action, (refusal: string) => void>} */
const waiters = new WeakMap();

/** After the first try, return why it was refused, if it was. @type {(action: Action) => Promise<string>} */
export function act(action) {
  const { promise, resolve } = Promise.withResolvers();
  waiters.set(action, resolve);
  pending.push(action);
  tell(null);
  if (pending.length === 1) resume();
  return promise;
}

/** @type {(event: CatalogEvent) => CatalogEvent} */
export const retraction = (event) => ({ ...event, retracted: true });

/** Send what is pending. */
export async function resume() {
  while (pending.length) {
    const outcome = await attempt(pending[0]);
    for (const action of outcome ? [pending[0]] : pending) waiters.get(action)?.("");
    if (outcome) {
      pending.shift();
      delay = "";
      setTimeout(reread, APPLY_MILLISECONDS);
    }
    tell(outcome);
    if (!outcome) await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

/** Return what to tell, or null if the outcome is unknown. @type {(action: Action) => Promise<Content>} */
async function attempt(action) {
  const { words, events, undo } = action;
  try {
    await post("catalog", events);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.isPassing) {
      delay = error.message;
      return null;
    }
    waiters.get(action)?.(error.message);
    const state = delay ? "Not confirmed, though an earlier try may have arrived" : "Failed";
    return h("span", { class: "bad" }, `${state}: ${words}. ${error.message}`);
  }
  const reverse = () => act({ words: `undo (${words})`, events: undo ?? [] });
  return [h("span", {}, `Sent: ${words}.`), undo && button("Undo", reverse)];
}

/** Show a message under any pending actions. @type {(notice: Content) => void} */
export function tell(notice) {
  sessionStorage.setItem("pending", JSON.stringify(pending));
  const waiting = pending.map(({ words }) => words).join("; ");
  draw(element("#notices"), [
    waiting &&
      h(
        "p",
        { key: "pending", class: "notice" },
        `Pending: ${waiting}.`,
        delay && ` ${delay} Keep this tab open, and it will be sent again.`,
      ),
    notice &&
      h(
        "p",
        { key: "done", class: "notice" },
        notice,
        button("Dismiss", () => tell(null)),
      ),
  ]);
}

addEventListener("beforeunload", (event) => pending.length && event.preventDefault());
