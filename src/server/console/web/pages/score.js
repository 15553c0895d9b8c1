// Why a hit ranks where it does.

/** @import { Explanation } from "api" */
import { h } from "../lib/dom.js";
import { meter } from "../lib/widgets.js";

/** @type {Record<keyof Explanation, string>} */
const REASONS = {
  words: "Has the query's words",
  meaning: "Is close in meaning",
  title: "Matches in its title",
  date: "Is from the time asked for",
  session: "Its session matches",
  links: "Is linked to a match",
  entities: "Shares an entity with a match",
  context: "Matches the context",
  authority: "Kind, pins and feedback",
  standing: "Priority, use and recency",
  rerank: "The reranker's judgement",
  successor: "Supersedes a match",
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
