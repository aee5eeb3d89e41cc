// One account with all that it did, and the accounts that act with blocked ones.

/** @import { Routes } from "#api" */
/** @import { Page } from "../visit.js" */

import {
  accountLink,
  button,
  card,
  field,
  form,
  heading,
  link,
  note,
  row,
  tag,
  theirs,
} from "../elements.js";
import { catalogItem, entryList } from "../entries.js";
import { hasAdminKey } from "../keys.js";
import { item, list, orWhyNot, paged, readPage } from "../lists.js";
import { ruleOnAccount, saveFile } from "../moderation.js";
import { h } from "../view.js";
import { go } from "../visit.js";
import { counted, whole } from "../words.js";

/** @type {(user: string) => import("../view.js").Content} */
const rulingButtons = (user) => [
  button("Trust account", () => ruleOnAccount(user, "trusted")),
  button("Block account", () => ruleOnAccount(user, "blocked")),
];

/** @type {(rulings: Routes["rulings"], user: string) => Routes["rulings"]["items"][0] | undefined} */
const rulingOn = ({ items }, user) =>
  items.find(({ category, event }) => !category && event.user_id === user);

/** @type {Page} */
export async function accountsPage(visit) {
  const { like } = visit.query;
  const suggestions = Promise.all([
    visit.once("associates", { user: like }),
    visit.read("rulings", { type: "moderation", count: 100 }),
  ]);
  const rows = await orWhyNot(
    visit,
    suggestions.then(([found, rulings]) =>
      !found.length
        ? note(
            like
              ? "No other account rates as this one does."
              : "There are none. Block an account, and look again.",
          )
        : list(
            found.map(({ user_id: user, ratings, shared }) => {
              const status = rulingOn(rulings, user)?.event.status;
              return item(
                user,
                [
                  h("p", {}, accountLink(user), " ", status && tag(status, status === "blocked")),
                  note(
                    `${whole(shared)} of its ${counted(ratings, "rating")} agree with ${like ? "that account" : "a blocked account"}.`,
                  ),
                ],
                rulingButtons(user),
              );
            }),
          ),
    ),
  );
  return {
    title: "Accounts",
    body: [
      heading("Accounts"),
      form(
        "Open",
        ({ user }) => go("account", { user: user.trim() }),
        field("The account's id", "user", "", { required: true }),
      ),
      card(
        like ? `Accounts that act with ${like}` : "Accounts that act with the blocked ones",
        note(
          "The closest come first. These are only suggestions, and nothing is held against them.",
        ),
        row(
          button("Look again", () => go("accounts", { like })),
          link("rulings", { type: "moderation" }, "Who is blocked"),
        ),
        rows,
      ),
    ],
  };
}

/** @type {Page} */
export async function accountPage(visit) {
  const { user = "" } = visit.query;
  const [page, rulings] = await Promise.all([
    readPage(visit, "account", { user }),
    visit.read("rulings", { user, type: "moderation", count: 100 }),
  ]);
  const ruling = rulingOn(rulings, user);
  const exportAll = async () =>
    (await hasAdminKey()) && saveFile("export/user", { user }, "account.json");
  return {
    title: `Account ${user}`,
    body: [
      heading("Account ", theirs(user)),
      row(
        rulingButtons(user),
        button("Export its data", exportAll),
        link("accounts", { like: user }, "Who acts with it"),
      ),
      card(
        "Ruling",
        ruling ? list(catalogItem(ruling)) : note("This account is neither blocked nor trusted."),
      ),
      card(
        "All that it did",
        paged(page, ["event"], entryList(page.items), "Nothing is held under this id."),
      ),
    ],
  };
}
