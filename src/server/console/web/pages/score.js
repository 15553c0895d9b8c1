// Why a hit ranks where it does, and how far it can be relied on.

/** @import { Explanation, Hit } from "api" */
import { h } from "../lib/dom.js";
import { memoryHref } from "../lib/router.js";
import { badge, meter } from "../lib/widgets.js";

/** @type {Record<keyof Explanation, string>} */
const REASONS = {
  words: "Has the query's words",
  meaning: "Is close in meaning",
  title: "Matches in its title",
  date: "Is from the time asked for",
  answer_type: "Gives the time or amount asked for",
  session: "Its session matches",
  speaker: "Who is speaking",
  links: "Is linked to a match",
  entities: "Is named by a match, or shares its entity",
  context: "Matches the context",
  authority: "Kind, pins and feedback",
  standing: "Priority, use and recency",
  repeats: "Repeats a better hit",
  rerank: "The reranker's judgement",
  successor: "Replaces a match",
};

/** @param {number} total @param {Explanation} parts */
export function score(total, parts) {
  const given = Object.entries(parts).filter(([, value]) => Math.abs(value) >= 0.0005);
  given.sort(([, one], [, other]) => other - one);
  const row = (/** @type {[string, number]} */ [name, value]) => [
    h("span", REASONS[/** @type {keyof Explanation} */ (name)]),
    meter(Math.abs(value) / (total || 1), value < 0 ? "bad" : "accent"),
    h("span.figure", value.toLocaleString("en", { signDisplay: "always", minimumFractionDigits: 3 })),
  ];
  return h(
    "details.score",
    h("summary", { title: "Why this score?" }, meter(total), `Score ${total.toFixed(2)}`),
    h("div.parts", given.map(row)),
  );
}

/** @param {string} text @param {string[] | undefined} ids */
const pointer = (text, ids) => ids?.[0] && h("a", { href: memoryHref(ids[0]) }, badge(text, "warn"));

/** @param {Hit} hit */
export const assessment = (hit) =>
  typeof hit.relevance === "number" &&
  h(
    "p.assessment",
    badge(`Relevance ${Math.round(100 * hit.relevance)}%`, hit.weak ? "plain" : "good"),
    hit.weak && badge("Weak match", "warn"),
    pointer("Superseded", hit.superseded_by),
    pointer("Possibly outdated", hit.possibly_outdated_by),
    pointer("Has copies", hit.copies),
  );
