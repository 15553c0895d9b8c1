// Modal dialogs. The browser traps the focus in them, and closes them on Escape.

/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { Interruption, notify } from "./notices.js";
import { form } from "./forms.js";

/** @param {string} title @param {(close: () => void) => Child} content */
export function dialog(title, content) {
  const element = h("dialog", { "aria-label": title }, h("h2", title));
  element.addEventListener("close", () => element.remove());
  element.append(
    h(
      "div.stack",
      content(() => element.close()),
    ),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * Stays open, with the cause, while `submit` fails. Cancelling it interrupts the action that asked.
 * @template T
 * @param {string} title @param {Child} fields @param {string} verb
 * @param {(values: Record<string, string>) => Promise<T> | T} submit
 * @returns {Promise<T>}
 */
export function ask(title, fields, verb, submit, { isDestructive = false } = {}) {
  return new Promise((resolve, reject) => {
    const element = dialog(title, (close) =>
      form(
        async (values) => {
          resolve(await submit(values));
          close();
        },
        fields,
        h(
          "div.row.end",
          h("button", { type: "button", onclick: close }, "Cancel"),
          h(isDestructive ? "button.danger" : "button.primary", verb),
        ),
      ),
    );
    element.addEventListener("close", () => reject(new Interruption()));
  });
}

/** @param {string} title @param {string} text @param {string} verb @param {{ isDestructive?: boolean }} [options] */
export const confirm = (title, text, verb, options) => ask(title, h("p", text), verb, () => {}, options);

/** @param {string} title @param {...Child} content */
export const inform = (title, ...content) =>
  dialog(title, (close) => [content, h("div.row.end", h("button.primary", { onclick: close }, "Done"))]);

/** Where the browser keeps the clipboard from us, shows the text ready to be copied. @param {string} text */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    notify("Copied.");
  } catch {
    const area = h("textarea", { readonly: true, rows: 12, "aria-label": "Text to copy" }, text);
    inform("Copy this", area);
    area.select();
  }
}
