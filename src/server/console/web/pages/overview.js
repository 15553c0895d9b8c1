// How much there is, who wrote it when, and what is happening now.

/** @import { Output } from "api" @import { Page } from "../lib/router.js" */
import { call } from "../lib/api.js";
import { namespacePicker } from "../lib/cards.js";
import { fill, h } from "../lib/dom.js";
import { throttled } from "../lib/events.js";
import { counted, number } from "../lib/format.js";
import { href } from "../lib/router.js";
import { empty, heading, meter, panel, picker } from "../lib/widgets.js";
import { activity } from "./activity.js";
import { waiting } from "./review.js";

/** @typedef {Output<"overview">} Counts */

const SHARES_SHOWN = 6;
const RECOUNT_MS = 3000;
/** @type {[string, string][]} */
const SPANS = [
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "A year"],
];

/** @type {Page} */
export async function overview({ query: { namespace, days = "30" }, signal }) {
  const count = () =>
    Promise.all([call("overview", { namespace, days: Number(days) }, signal), waiting(signal)]);
  const [top, chart, lists] = [h("div"), h("div"), h("div.stack")];
  const show = (/** @type {Awaited<ReturnType<typeof count>>} */ [counts, inbox]) => {
    fill(top, tiles(counts, Object.values(inbox).flat().length, namespace));
    fill(chart, counts.live + counts.archived > 0 ? timeline(counts.timeline) : firstSteps());
    fill(
      lists,
      shares("Authors", "owner", counts.owners, namespace),
      shares("Agents", "agent", counts.agents, namespace),
      shares("Namespaces", "namespace", counts.namespaces, namespace),
    );
    return counts;
  };
  // A failed recount leaves the last figures, and the feed says that it is not live.
  const recount = throttled(RECOUNT_MS, signal, () => count().then(show, () => {}));
  const [counts, feed] = await Promise.all([count().then(show), activity(namespace, signal, recount)]);
  return [
    heading(
      "Overview",
      "Everything here is what you may see.",
      namespacePicker(counts.namespaces, namespace),
    ),
    top,
    panel("New memories", chart, picker("Period", "days", SPANS, days)),
    h("div.split", feed, lists),
  ];
}

const firstSteps = () =>
  empty(
    "spark",
    "No memories yet",
    "Connect an agent, and what it learns will appear here.",
    "ai-memory install claude-code",
  );

/** @param {Counts} counts @param {number} toReview @param {string} [namespace] */
function tiles(counts, toReview, namespace) {
  const tile = (
    /** @type {string} */ label,
    /** @type {number} */ value,
    /** @type {string} */ note,
    /** @type {string} */ address,
  ) => h("a.tile", { href: address }, h("span", label), h("strong", number(value)), h("small", note));
  const week = counts.timeline.slice(-7).reduce((sum, day) => sum + day.count, 0);
  const tiers = counts.tiers.map(({ name, count }) => `${number(count)} ${name}`).join(" · ");
  return h(
    "div.tiles",
    tile("Memories", counts.live, tiers || "None yet", href("/memories", { namespace })),
    tile("New this week", week, "In the last 7 days", href("/memories", { namespace, days: 7 })),
    tile(
      "Archived",
      counts.archived,
      "Kept, but not recalled",
      href("/memories", { namespace, archived: true }),
    ),
    tile("To review", toReview, toReview ? "Waiting for a decision" : "Nothing waits", href("/review")),
  );
}

/** @param {Counts["timeline"]} days */
function timeline(days) {
  const most = Math.max(1, ...days.map(({ count }) => count));
  const date = (/** @type {{ start: string }} */ { start }) =>
    new Date(start).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
  const total = days.reduce((sum, { count }) => sum + count, 0);
  return h(
    "div.timeline",
    { role: "img", "aria-label": `${counted(total, "memory", "memories")} in ${days.length} days` },
    h("small", `${number(most)} a day`),
    h(
      "div.bars",
      days.map((day) =>
        h("span", { "--share": day.count / most, title: `${date(day)}: ${number(day.count)}` }),
      ),
    ),
    h(
      "div.axis",
      [0, days.length >> 1, days.length - 1].map((at) => h("small", date(days[at]))),
    ),
  );
}

/** @param {string} title @param {string} filter @param {Counts["owners"]} all @param {string} [namespace] */
function shares(title, filter, all, namespace) {
  const row = (/** @type {Counts["owners"][number]} */ { name, count }) =>
    h(
      "a.share",
      { href: href("/memories", { namespace, [filter]: name }) },
      h("span", name),
      h("small", number(count)),
      meter(count / all[0].count),
    );
  const more = all.length - SHARES_SHOWN;
  return (
    all.length > 0 &&
    panel(title, all.slice(0, SHARES_SHOWN).map(row), more > 0 && h("small", `and ${more} more`))
  );
}
