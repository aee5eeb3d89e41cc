// Say whether the figures on the screen are current. This runs on a clock, not on answers.

/** @import { Visit } from "./visit.js" */

import { draw, element, h } from "./view.js";
import { clock } from "./words.js";

// Two readings have been missed by then.
const OLD_MILLISECONDS = 6000;

/** @type {(visit: Visit, startedAt: number, problems: string[]) => void} */
export function drawFreshness(visit, startedAt, problems) {
  const isSlow = Date.now() - Math.max(visit.readAt, startedAt) > OLD_MILLISECONDS;
  const cause = visit.problem || (isSlow ? "The API is slow to answer." : problems[0]);
  const isOld = Boolean(visit.readAt && (visit.problem || isSlow));
  const warning = isOld ? `These figures are from ${clock(visit.readAt)}. ${cause}` : cause;
  let word = visit.sheet?.isStill ? "Not updating" : "Live";
  if (warning) word = "Out of date";
  else if (!visit.sheet) word = "Working…";
  document.body.classList.toggle("old", isOld);
  draw(element("#pulse"), h("a", { href: "#health", class: warning ? "bad" : "" }, word));
  draw(element("#trouble"), warning && h("p", { class: "notice bad" }, warning));
}
