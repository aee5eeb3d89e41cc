// The workers' health.

/** @import { Page } from "../visit.js" */

import { figures, heading, note } from "../elements.js";
import { h } from "../view.js";
import { clock, moment, whole } from "../words.js";

/** @type {Page} */
export async function healthPage(visit) {
  const { workers, problems } = await visit.read("status");
  const checkedAt = clock(visit.problem ? visit.readAt : Date.now());
  return {
    title: "Health",
    body: [
      heading("Health"),
      problems.length
        ? problems.map((why) => h("p", { class: "bad" }, why))
        : note(`At ${checkedAt} the workers reported no problem.`),
      workers.map((worker) =>
        h(
          "section",
          { key: `${worker.host} ${worker.started}` },
          h("h2", {}, `Worker on ${worker.host}`),
          figures({
            "Events waiting": whole(worker.lag),
            "Events applied": whole(worker.events),
            "Messages refused": whole(worker.dead_letters),
            "Unsaved for": `${Math.round(worker.checkpoint_age)} s`,
            Memory: `${whole(Math.round(worker.memory / 1e6))} MB`,
          }),
          note(
            `Partitions ${worker.partitions.join(", ") || "none"}. Started ${moment(1000 * worker.started)}.`,
          ),
        ),
      ),
    ],
  };
}
