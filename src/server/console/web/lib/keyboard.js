// Shortcuts. None fires while someone types.

import { inform } from "./dialogs.js";
import { h } from "./dom.js";
import { go } from "./router.js";
import { facts } from "./widgets.js";

/** @param {string} selector @returns {HTMLElement[]} */
const all = (selector) => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector))];

/** Moves the focus through the page's list. @param {number} step */
export function moveBy(step) {
  const items = all("[data-item]");
  items[items.findIndex((item) => item === document.activeElement) + step]?.focus();
}

export function showShortcuts() {
  const keys = (/** @type {string[]} */ ...names) => names.map((name) => h("kbd", name));
  inform(
    "Keyboard",
    facts([
      ["Search", keys("/")],
      ["Next, previous", keys("j", "k")],
      ["Edit a memory", keys("e")],
      ["Save", keys("Ctrl", "Enter")],
      ...all("[data-goto]").map(
        (link) =>
          /** @type {[string, HTMLElement[]]} */ ([link.textContent, keys("g", link.dataset.goto ?? "")]),
      ),
      ["This list", keys("?")],
    ]),
  );
}

/** @type {Record<string, (() => unknown) | undefined>} */
const SHORTCUTS = {
  "/": () =>
    document.getElementById("query") ? document.getElementById("query")?.focus() : go("#/memories"),
  "?": showShortcuts,
  j: () => moveBy(1),
  k: () => moveBy(-1),
  e: () => document.getElementById("edit")?.click(),
};

export function listenForShortcuts() {
  let previous = "";
  addEventListener("keydown", (event) => {
    const isTyping =
      event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const link = previous === "g" && all("[data-goto]").find(({ dataset }) => dataset.goto === event.key);
    const action = link ? () => link.click() : SHORTCUTS[event.key];
    previous = link ? "" : event.key;
    if (action) event.preventDefault();
    action?.();
  });
}
