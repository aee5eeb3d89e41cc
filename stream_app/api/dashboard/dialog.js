// Ask or tell the reader something in a dialog, which the page's updates never touch.

/** @import { Content } from "./view.js" */
/** @typedef {Record<string, string>} Values */

import { button, valuesOf } from "./elements.js";
import { draw, h } from "./view.js";

/**
 * Return the form's values, or null if the reader gives up. With no `action` it can only be closed.
 * An error from `check` is shown, and the dialog stays open.
 * @type {(title: string, content: Content, action?: string, check?: (values: Values) => unknown) => Promise<Values | null>}
 */
export function ask(title, content, action, check) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  /** @type {Values | null} */
  let answer = null;
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    const values = valuesOf(event);
    show("Working…");
    try {
      await check?.(values);
      answer = values;
      dialog.close();
    } catch (error) {
      show(h("span", { class: "bad" }, /** @type {Error} */ (error).message));
    }
  }
  /** @param {Content} status */
  const show = (status) =>
    draw(
      dialog,
      h(
        "form",
        { onsubmit },
        h("h2", {}, title),
        content,
        h("p", { role: "status" }, status),
        h(
          "div",
          { class: "row" },
          action && h("button", { class: "main" }, action),
          button(action ? "Cancel" : "Close", () => dialog.close()),
        ),
      ),
    );
  show("");
  dialog.ariaLabel = title;
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(answer);
    };
  });
}
