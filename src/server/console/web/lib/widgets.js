// The pieces that pages are made of.

/** @import { Child } from "./dom.js" @import { IconName } from "./icons.js" */
import { h } from "./dom.js";
import { select } from "./forms.js";
import { icon } from "./icons.js";
import { narrow } from "./router.js";

/** @typedef {"plain" | "good" | "warn" | "bad" | "accent"} Tone */

/** @param {string} title @param {Child} [about] @param {...Child} tools */
export const heading = (title, about, ...tools) =>
  h(
    "header.heading",
    h("div", h("h1", { tabindex: -1 }, title), about && h("div.about", about)),
    h("div.row", tools),
  );

/** @param {Child} title @param {Child} content @param {...Child} tools */
export const panel = (title, content, ...tools) =>
  h("section.panel", h("header", h("h2", title), h("div.row", tools)), content);

/** @param {IconName} name @param {string} title @param {Child} advice @param {string} [command] */
export const empty = (name, title, advice, command) =>
  h("div.empty", icon(name), h("h2", title), h("p", advice), command && h("code", command));

/** @param {Child} text @param {Tone} tone */
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

/** A line of small facts. @param {...Child} parts */
export const byline = (...parts) =>
  h(
    "div.byline",
    parts.filter(Boolean).map((part) => h("span", part)),
  );

/** Leaves out what has no value. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => (value || value === 0) && [h("dt", name), h("dd", value)]),
  );

/** Any JSON value, as text. @param {unknown} value */
export const verbatim = (value) => (typeof value === "string" ? value : h("code", JSON.stringify(value)));

/** On a phone each row becomes a card, with the columns' names as labels. @param {string[]} columns @param {Child[][]} rows */
export function table(columns, rows) {
  const row = (/** @type {Child[]} */ cells) =>
    h(
      "tr",
      cells.map((cell, at) => h("td", { "data-label": columns[at] }, cell)),
    );
  return h(
    "div.scroll",
    h(
      "table.records",
      h(
        "thead",
        h(
          "tr",
          columns.map((name) => h("th", name)),
        ),
      ),
      h("tbody", rows.map(row)),
    ),
  );
}

/** @param {[label: Child, address: string, isCurrent: boolean][]} choices */
export const tabs = (choices) =>
  h(
    "nav.tabs",
    choices.map(([label, href, isCurrent]) => h("a", { href, "aria-current": isCurrent && "page" }, label)),
  );

/** @param {number} share From 0 to 1. @param {Tone} tone */
export const meter = (share, tone = "accent") =>
  h(`span.meter.${tone}`, { "--share": Math.min(1, Math.max(0, share)) });

/**
 * A choice that lives in the address.
 * @param {string} label @param {string} name @param {Parameters<typeof select>[1]} choices @param {string} [chosen]
 */
export function picker(label, name, choices, chosen) {
  const element = select(name, choices, chosen, { "aria-label": label });
  element.addEventListener("change", () => narrow({ [name]: element.value, cursor: "" }));
  return element;
}

/** @param {...[title: Child, content: Child]} sides */
export const sideBySide = (...sides) =>
  h(
    "div.sides",
    sides.map(([title, content]) => h("div.side", h("div.side-title", title), content)),
  );
