// A memory as lists show it.

/** @import { Card } from "api" @import { Child } from "./dom.js" */
import { call } from "./api.js";
import { h } from "./dom.js";
import { when } from "./format.js";
import { icon } from "./icons.js";
import { memoryHref } from "./router.js";
import { badge, byline, picker } from "./widgets.js";

/** @param {{ id: string, title: string }} memory */
export const memoryLink = ({ id, title }) => h("a", { href: memoryHref(id) }, title);

/** @param {Card} card */
export const about = (card) =>
  byline(
    card.namespace,
    card.signed_by !== card.agent && card.agent,
    card.signed_by &&
      h("span.signed", { title: `Signed by ${card.signed_by}` }, icon("shield"), card.signed_by),
    when(card.updated_at),
    [
      card.archived && badge("archived", "warn"),
      card.feedback && badge(`reported ${card.feedback}`, "bad"),
      card.kind !== "observation" && badge(card.kind, "accent"),
      badge(card.tier),
      card.scope === "private" && badge("private"),
    ],
  );

/** Undefined while it is as it was stored. @param {Card} card @param {AbortSignal} signal */
export const lastEditor = async ({ id, version }, signal) =>
  version > 1 ? (await call("history", { id, limit: 1 }, signal)).revisions[0]?.author : undefined;

/** An excerpt has no room for layout, so Markdown's marks are only noise in it. @param {string} text */
const unmarked = (text) =>
  text.replaceAll(/^(#{1,6} |```\w*|[-*] |> |\|.*$)|\*\*|`|\[\[|]]/gm, "").trim() || text;

/** @param {Card} card @param {(text: string) => Child} highlight @param {Child} [more] */
export const summary = (card, highlight = (text) => text, more = null) =>
  h(
    "div.summary",
    h("h3", h("a", { href: memoryHref(card.id), "data-item": true }, highlight(card.title))),
    h("p.excerpt", highlight(unmarked(card.excerpt))),
    about(card),
    more,
  );

/** @param {{ name: string }[]} namespaces @param {string} [chosen] */
export const namespacePicker = (namespaces, chosen) =>
  picker(
    "Namespace",
    "namespace",
    [["", "All namespaces"], ...namespaces.map(({ name }) => name).sort()],
    chosen,
  );

/** The choices come later, since counting a large store takes longer than most pages do. @param {string | undefined} chosen @param {AbortSignal} signal */
export function lateNamespacePicker(chosen, signal) {
  const element = namespacePicker([], chosen);
  call("overview", { days: 1 }, signal).then(
    ({ namespaces }) => {
      element.replaceChildren(...namespacePicker(namespaces, chosen).options);
      element.value = chosen ?? "";
    },
    // The page's own request reports what is wrong.
    () => {},
  );
  return element;
}
