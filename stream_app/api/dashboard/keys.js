// Ask for an API key, and say what it allows.

/** @import { Sheet } from "./visit.js" */

import { get, Refusal, storedKey, useKey } from "./client.js";
import { ask } from "./dialog.js";
import { button, field, heading, note } from "./elements.js";
import { h } from "./view.js";
import { reread } from "./visit.js";

const ABOUT = "A read key shows everything. Rulings, labels and rules need an admin key.";

/** Return whether a key was accepted. @type {(why?: unknown) => Promise<boolean>} */
export async function changeKey(why) {
  const fields = [note(ABOUT), field("Key", "key", "", { type: "password", required: true })];
  const title = typeof why === "string" ? why : "Change the API key";
  const given = await ask(title, fields, "Use key", ({ key }) =>
    useKey(key.trim()).catch((error) => {
      throw error.status === 401 ? new Refusal("Not accepted. Check the key.", 401) : error;
    }),
  );
  reread();
  return Boolean(given);
}

/** @type {string | undefined} The key that is known to be an admin's. */
let adminKey;

/** During an outage this says yes, since the action itself waits, and is refused later if need be. */
export async function isAdmin() {
  const key = storedKey();
  if (key === adminKey) return true;
  try {
    if ((await get("key")).includes("admin")) adminKey = key;
    return key === adminKey;
  } catch (error) {
    return error instanceof Refusal && error.isPassing;
  }
}

/** Return whether the reader has an admin key, asking for one if need be. */
export async function hasAdminKey() {
  while (!(await isAdmin())) {
    if (!(await changeKey("This needs an admin key"))) return false;
  }
  return true;
}

/** @type {(error: Refusal, hasKey: boolean) => Sheet} */
export function keySheet(error, hasKey) {
  const title = "An API key is needed";
  const why = error.status === 401 ? "Not accepted: the key has been changed." : error.message;
  return {
    title,
    body: [
      heading(title),
      (hasKey || error.status === 403) && h("p", { class: "bad" }, why),
      note(ABOUT),
      button("Enter a key", changeKey),
    ],
  };
}
