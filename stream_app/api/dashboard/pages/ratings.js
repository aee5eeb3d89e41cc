// All of a service's ratings, and the events behind one change of its grade.

/** @import { Page } from "../visit.js" */

import { Refusal } from "../client.js";
import { badge, choice, form, heading, note, serviceLink, theirs } from "../elements.js";
import { entryList } from "../entries.js";
import { paged, readPage } from "../lists.js";
import { h } from "../view.js";
import { go } from "../visit.js";
import { moment, nameOf } from "../words.js";

const FILTERS = {
  "": "All ratings",
  discounted: "Only discounted ones",
  with_text: "Only those with a text",
};

/** @type {Page} */
export async function ratingsPage(visit) {
  const { category = "default", service = "", only } = visit.query;
  const [page, names] = await Promise.all([
    readPage(visit, "ratings", { category, service, only }),
    visit.read("names", { category, service }),
  ]);
  const named = { category, service_id: service, name: names[service] };
  return {
    title: `Ratings of ${nameOf(named)}`,
    body: [
      heading("Ratings of ", serviceLink(named)),
      form(
        "Filter",
        (values) => go("ratings", { category, service, ...values }),
        choice("Show", "only", FILTERS, only),
      ),
      paged(page, ["rating"], entryList(page.items), "There are none."),
    ],
  };
}

/** @type {Page} */
export async function changePage(visit) {
  const { category = "default", service = "" } = visit.query;
  const { name, history } = await visit.read("service", { category, service });
  const change = history.find(({ id }) => id === visit.query.change);
  if (!change) throw new Refusal("Only a service's last 20 changes of grade are kept.", 404);
  const page = await readPage(visit, "behind", {
    category,
    service,
    since: change.since,
    until: change.until,
  });
  const named = { category, service_id: service, name };
  return {
    title: `A change of grade of ${nameOf(named)}`,
    body: [
      heading(
        serviceLink(named),
        " went from ",
        badge(change.previous),
        " to ",
        badge(change.grade),
      ),
      h("p", {}, `${moment(change.time)}. `, theirs(change.reason)),
      note(
        "These came in between its previous grade and this one, the latest first. Those edited since are left out.",
      ),
      paged(page, ["event"], entryList(page.items), "Nothing of its own came in."),
    ],
  };
}
