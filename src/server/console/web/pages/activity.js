// The overview's feed: the last changes, and then each event as it comes.

/** @import { Activity, Card } from "api" @import { Child } from "../lib/dom.js" */
import { call } from "../lib/api.js";
import { lastEditor, memoryLink } from "../lib/cards.js";
import { fill, h } from "../lib/dom.js";
import { follow } from "../lib/events.js";
import { when, words } from "../lib/format.js";
import { href, memoryHref } from "../lib/router.js";
import { badge, byline, panel } from "../lib/widgets.js";

const SHOWN = 12;

/** @type {Partial<Record<Activity["event"], string>>} */
const VERBS = {
  memory_store: "stored",
  memory_update: "edited",
  memory_promote: "promoted",
  memory_archive: "archived",
  memory_restore: "restored",
  memory_expire: "let expire",
  memory_delete: "deleted",
  memory_consolidated: "consolidated",
  memory_link_created: "linked",
  memory_link_invalidated: "ended a link of",
  memory_link_removed: "unlinked",
};

/** @param {string} who @param {Child} deed @param {string} namespace @param {string} time */
const entry = (who, deed, namespace, time) =>
  h("li", h("div", h("strong", who), " ", deed), byline(namespace, when(time)));

/** @param {Card} card @param {AbortSignal} signal */
async function past(card, signal) {
  const editor = await lastEditor(card, signal);
  const deed = [editor ? "changed " : "stored ", memoryLink(card)];
  return entry(editor ?? card.agent, deed, card.namespace, card.updated_at);
}

/** @param {Activity} event */
function deedOf({ event, memory_id, title = "a memory" }) {
  if (!VERBS[event])
    return [
      "· ",
      h("a", { href: href(/^(approval|pending)/.test(event) ? "/review" : "/actions") }, words(event)),
    ];
  return [
    `${VERBS[event]} `,
    memory_id && event !== "memory_delete" ? h("a", { href: memoryHref(memory_id) }, title) : title,
  ];
}

/** @param {string | undefined} namespace @param {AbortSignal} signal @param {() => void} onChange */
export async function activity(namespace, signal, onChange) {
  const { memories } = await call("browse", { namespace, limit: SHOWN }, signal);
  const entries = await Promise.all(memories.map((card) => past(card, signal)));
  const [list, state] = [h("ul.list.feed", entries), h("span", badge("Connecting"))];
  const arrive = (/** @type {Activity} */ event) => {
    const item = entry(event.agent_id, deedOf(event), event.namespace, event.occurred_at);
    item.classList.add("fresh");
    list.prepend(item);
    list.children[SHOWN]?.remove();
    onChange();
  };
  void follow({ namespace }, signal, arrive, (isLive) =>
    fill(state, isLive ? badge("Live", "good") : badge("Reconnecting", "warn")),
  );
  return panel("Recent activity", [list, h("p.muted.if-empty", "Writes appear here as they happen.")], state);
}
