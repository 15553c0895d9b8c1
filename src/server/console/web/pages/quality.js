// Memories that make recall worse, each with its fix.

/** @import { Card, Output } from "api" @import { Child } from "../lib/dom.js" @import { Page } from "../lib/router.js" */
import { call } from "../lib/api.js";
import { lateNamespacePicker, summary } from "../lib/cards.js";
import { h } from "../lib/dom.js";
import { capital, counted } from "../lib/format.js";
import { button } from "../lib/forms.js";
import { notify } from "../lib/notices.js";
import { href, memoryHref, narrow, refresh } from "../lib/router.js";
import { badge, empty, heading, panel, tabs } from "../lib/widgets.js";
import { archive, write } from "../lib/writes.js";

/** @typedef {Output<"quality">["vague"][number]} Finding */

const KINDS = /** @type {const} */ (["duplicates", "contradictions", "vague", "stale"]);
const TIERS = ["short", "mid", "long"];
const WORD = /([\p{L}\p{N}]+)/u;

/** @param {string} label @param {string} done @param {() => Promise<unknown>} action */
const fix = (label, done, action, attributes = {}) =>
  button(
    label,
    async () => {
      await action();
      notify(done);
      refresh();
    },
    attributes,
  );

/** @type {Page} */
export async function quality({ query: { namespace, cursor, tab }, signal }) {
  const found = await call("quality", { namespace, cursor }, signal);
  const current =
    KINDS.find((kind) => kind === tab) ?? KINDS.find((kind) => found[kind].length > 0) ?? KINDS[0];
  const show = { duplicates: duplicate, contradictions: contradiction, vague, stale }[current];
  const range = cursor ? "older" : found.next_cursor ? "last changed" : "live";
  return [
    heading(
      "Quality",
      `Checked ${counted(found.checked, `${range} memory`, `${range} memories`)}. No fix erases anything.`,
      cursor && button("Check the newest", () => narrow({ cursor: "" })),
      found.next_cursor && button("Check older ones", () => narrow({ cursor: found.next_cursor })),
      lateNamespacePicker(namespace, signal),
    ),
    tabs(
      KINDS.map((kind) => [
        [capital(kind), " ", badge(found[kind].length)],
        href("/quality", { namespace, cursor, tab: kind }),
        kind === current,
      ]),
    ),
    found[current].length > 0
      ? found[current].map(show)
      : empty("spark", "Nothing to fix here", "Look again when your agents have written more."),
  ];
}

/** Shared words alone cannot tell "enabled" from "disabled", so the reader is shown what differs. @param {Card} card */
function markingWhatIsNotIn({ title, excerpt }) {
  const known = new Set(`${title} ${excerpt}`.toLowerCase().split(WORD));
  return (/** @type {string} */ text) =>
    text.split(WORD).map((part, at) => (at % 2 && !known.has(part.toLowerCase()) ? h("mark", part) : part));
}

/** The one that stays lasts as long as either would have. @param {Card} kept @param {Card} other */
async function keepOnly(kept, other) {
  if (other.tier !== "short" && TIERS.indexOf(other.tier) > TIERS.indexOf(kept.tier))
    await write("promote", { id: kept.id, target_tier: other.tier });
  await archive(other.id, "duplicate");
}

/** @param {Finding} finding @param {string} bothStay @param {(kept: Card, other: Card) => Child} keep */
function pair({ reason, memories: [one, other] }, bothStay, keep) {
  const side = (/** @type {Card} */ kept, /** @type {Card} */ rival) =>
    h("div.side", summary(kept, markingWhatIsNotIn(rival)), h("div.row", keep(kept, rival)));
  const settle = () =>
    write(
      "link",
      one.may_change
        ? { source_id: one.id, target_id: other.id }
        : { source_id: other.id, target_id: one.id },
    );
  return panel(
    reason,
    h("div.sides", side(one, other), side(other, one)),
    (one.may_change || other.may_change) &&
      fix(bothStay, "Both stay, linked as related.", settle, { class: "quiet" }),
  );
}

/** @param {Finding} finding */
const duplicate = (finding) =>
  pair(
    finding,
    "Keep both",
    (kept, other) =>
      other.may_delete && fix("Keep only this", "The other is archived.", () => keepOnly(kept, other)),
  );

/** @param {Finding} finding */
const contradiction = (finding) =>
  pair(
    finding,
    "Both are right",
    (kept, other) =>
      kept.may_change &&
      other.may_change &&
      fix("This is right", "It now supersedes the other.", () =>
        write("resolve", { winner_id: kept.id, loser_id: other.id }),
      ),
  );

/** @param {Finding} finding @param {string} reasonToArchive @param {(card: Card) => Child} mend */
const single = ({ reason, memories: [card] }, reasonToArchive, mend) =>
  panel(
    reason,
    summary(card),
    card.may_change && mend(card),
    card.may_delete && fix("Archive", "Archived.", () => archive(card.id, reasonToArchive)),
  );

/** @param {Finding} finding */
const vague = (finding) =>
  single(finding, "vague", ({ id }) => h("a.button", { href: memoryHref(id, "/edit") }, "Rewrite"));

/** @param {Finding} finding */
const stale = (finding) =>
  single(finding, "stale", ({ id }) =>
    fix("Still true", "Marked as checked today.", async () => {
      const { metadata, version } = (await call("inspect", { id })).memory;
      await write("update", {
        id,
        expected_version: version,
        metadata: { ...metadata, checked_at: new Date().toISOString() },
      });
    }),
  );
