// One memory: its text, who vouches for it, what it is tied to, and what can be done with it.

/** @import { Card, Memory, Output } from "api" @import { Page } from "../lib/router.js" */
import { call } from "../lib/api.js";
import { about, lastEditor, memoryLink } from "../lib/cards.js";
import { ask, confirm, copy } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { capital, counted, when, words } from "../lib/format.js";
import { button, field, select } from "../lib/forms.js";
import { icon } from "../lib/icons.js";
import { notify } from "../lib/notices.js";
import { markdown } from "../lib/prose.js";
import { go, href, memoryHref, refresh } from "../lib/router.js";
import { badge, facts, heading, panel, tabs, verbatim } from "../lib/widgets.js";
import { archive, write } from "../lib/writes.js";

/** The server's own entries, which other parts of the page show. */
const SHOWN_ELSEWHERE = ["agent_id", "attest_level", "kind_provenance", "scope"];

/** @type {Page} */
export async function memory({ id: wanted, signal }) {
  const { card, memory } = await call("inspect", { id: wanted }, signal);
  const { id } = card;
  const [[text], near, ancestors, descendants, editor] = await Promise.all([
    markdown([memory.content], signal),
    call("neighbourhood", { id, limit: 50 }, signal),
    call("lineage", { id, direction: "ancestors" }, signal),
    call("lineage", { id, direction: "descendants" }, signal),
    lastEditor(card, signal),
  ]);
  return [
    memoryHeader(card, memory, "text"),
    h(
      "div.split",
      h("div.stack", h("article.panel", text), links(id, near), lineage(ancestors, descendants)),
      h("div.stack", signature(card, editor), details(card, memory, editor)),
    ),
  ];
}

/** @param {Card} card @param {Memory} memory @param {"text" | "history"} tab */
export function memoryHeader(card, memory, tab) {
  return [
    heading(card.title, about(card), actions(card)),
    card.archived &&
      h(
        "p.banner.warn",
        memory.archived_at ? ["Archived ", when(memory.archived_at)] : "Expired",
        ". Agents no longer recall it.",
      ),
    Boolean(memory.rival_revisions?.length) &&
      h(
        "p.banner.warn",
        "Two sites edited this at once. ",
        h("a", { href: href("/review", { tab: "conflicts" }) }, "Choose a version"),
      ),
    tabs([
      ["Memory", memoryHref(card.id), tab === "text"],
      [["History ", badge(memory.version)], memoryHref(card.id, "/history"), tab === "history"],
      ["Graph", href("/graph", { id: card.id }), false],
    ]),
  ];
}

/** @param {Card} card */
function actions(card) {
  const { id } = card;
  const act = (
    /** @type {string} */ label,
    /** @type {string} */ done,
    /** @type {() => Promise<unknown>} */ action,
  ) =>
    button(label, async () => {
      await action();
      notify(done);
      refresh();
    });
  const erase = async () => {
    await confirm(
      "Delete this memory?",
      "Its text and its whole history are erased for good. Archiving keeps them.",
      "Delete",
      { isDestructive: true },
    );
    await write("delete", { id });
    notify("Deleted.");
    go(href("/memories"));
  };
  return [
    card.may_change &&
      !card.archived && [
        h("a.button.primary", { id: "edit", href: memoryHref(id, "/edit") }, "Edit"),
        act("Promote", "Promoted.", () => promote(card)),
      ],
    card.may_delete && [
      card.archived
        ? act("Restore", "Restored.", () => write("archive_restore", { id }))
        : act("Archive", "Archived.", () => archive(id)),
      button("Delete", erase, { class: "wary" }),
    ],
  ];
}

/** @param {Card} card */
async function promote({ id, tier, namespace, may_delete }) {
  const parents = namespace
    .split("/")
    .slice(0, -1)
    .map((_, at, parts) => parts.slice(0, at + 1).join("/"));
  /** @type {[string, string][]} */
  const ways = may_delete ? parents.map((parent) => [`/${parent}`, `Copy it up to ${parent}`]) : [];
  if (tier === "short") ways.unshift(["mid", "To the mid tier, which lasts longer"]);
  if (tier !== "long") ways.unshift(["long", "To the long tier, which never expires"]);
  if (ways.length === 0)
    throw new Error(
      "It is in the long tier already, and there is no namespace above that you may copy it to.",
    );
  const way = await ask(
    "Promote this memory",
    field("Where to", select("way", ways)),
    "Promote",
    ({ way }) => way,
  );
  await write(
    "promote",
    way === "mid" || way === "long" ? { id, target_tier: way } : { id, to_namespace: way.slice(1) },
  );
}

/** @param {Card} card @param {string} [editor] */
const signature = ({ signed_by, agent }, editor) =>
  panel(
    "Signature",
    signed_by
      ? h(
          "p",
          h("strong.signed", icon("shield"), `Signed by ${signed_by}`),
          h("br"),
          h("small", "Its Ed25519 signature was checked when it was written."),
        )
      : h(
          "p",
          h("strong", "Not signed"),
          h("br"),
          h("small", `Its last write came in the name of ${editor ?? agent}.`),
        ),
  );

/** @param {Card} card @param {Memory} memory @param {string} [editor] */
function details(card, memory, editor) {
  const extra = Object.entries(memory.metadata).filter(([name]) => !SHOWN_ELSEWHERE.includes(name));
  const filter = (/** @type {string} */ name, /** @type {string} */ value) =>
    h("a", { href: href("/memories", { [name]: value }) }, value);
  return panel(
    "Details",
    [
      facts([
        ["Namespace", filter("namespace", card.namespace)],
        ["Author", filter("owner", card.owner)],
        ["Agent", filter("agent", card.agent)],
        ["Last changed by", editor],
        ["Scope", card.scope],
        ["Classification", memory.classification],
        [
          "Tags",
          card.tags.length > 0 &&
            h(
              "span.row",
              card.tags.map((tag) => filter("tag", tag)),
            ),
        ],
        ["Priority", `${memory.priority} of 10`],
        ["Confidence", `${Math.round(memory.confidence * 100)}%`],
        [
          "Recalled",
          memory.last_accessed_at
            ? [counted(memory.access_count, "time"), ", last ", when(memory.last_accessed_at)]
            : "never",
        ],
        ["Created", when(memory.created_at)],
        ["Expires", memory.expires_at ? when(memory.expires_at) : "never"],
        ["Source", memory.source_uri ?? memory.source],
        ["Cites", memory.citations.map(({ uri }) => uri).join("\n")],
      ]),
      extra.length > 0 &&
        h("details", h("summary", "Metadata"), facts(extra.map(([name, value]) => [name, verbatim(value)]))),
    ],
    button([icon("copy"), "Id"], () => copy(card.id), { class: "quiet", "aria-label": "Copy the id" }),
  );
}

/** @param {string} id @param {Output<"neighbourhood">} near */
function links(id, { links, memories, truncated }) {
  const end = (/** @type {string} */ other) => {
    const card = memories.find((known) => known.id === other);
    return card && [memoryLink(card), card.archived && badge("archived", "warn")];
  };
  const rows = links
    .filter((link) => [link.source_id, link.target_id].includes(id))
    .map(({ source_id, target_id, relation }) => {
      const verb = badge(words(relation), relation === "contradicts" ? "bad" : "plain");
      return h(
        "li.row",
        source_id === id
          ? [h("small", "This"), verb, end(target_id)]
          : [end(source_id), verb, h("small", "this")],
      );
    });
  return panel(
    "Links",
    rows.length > 0 ? h("ul.list", rows) : h("p.muted", "None. Agents add them with memory_link."),
    truncated && h("small", "The newest are shown"),
  );
}

/** @param {...Output<"lineage">} ways */
function lineage(...ways) {
  const branch = (/** @type {Output<"lineage">} */ { direction, nodes, truncated }) =>
    nodes.length > 0 && [
      h("h3", capital(direction), truncated && h("small", " (the nearest)")),
      h(
        "ul.lineage",
        nodes.map((node) =>
          h(
            "li.row",
            { "--depth": node.depth - 1 },
            memoryLink(node),
            badge(words(node.relation)),
            node.archived && badge("archived", "warn"),
          ),
        ),
      ),
    ];
  return panel(
    "Lineage",
    ways.some(({ count }) => count > 0)
      ? ways.map(branch)
      : h("p.muted", "It derives from no other memory, and none derives from it."),
  );
}
