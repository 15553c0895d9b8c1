// A memory's revisions, and what changed between any two.

/** @import { PastRevision } from "api" @import { Page } from "../lib/router.js" */
import { call, queryOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { when, words } from "../lib/format.js";
import { button } from "../lib/forms.js";
import { notify } from "../lib/notices.js";
import { memoryHref, narrow } from "../lib/router.js";
import { differences } from "../lib/versions.js";
import { badge, byline, panel, picker, sideBySide } from "../lib/widgets.js";
import { write } from "../lib/writes.js";
import { memoryHeader } from "./memory.js";

const PAGE = 100;

/** @param {PastRevision} revision */
export const provenance = (revision) =>
  byline(
    words(revision.action),
    revision.author,
    when(revision.updated_at),
    revision.proof && badge("signed", "good"),
  );

/** @type {Page} */
export async function history({ id, query, signal }) {
  const offset = Number(query.offset) || 0;
  // One more than a page, so that the last on it has something to be compared with.
  const [{ card, memory }, { revisions }] = await Promise.all([
    call("inspect", { id }, signal),
    call("history", { id, offset, limit: PAGE + 1 }, signal),
  ]);
  const header = memoryHeader(card, memory, "history");
  if (revisions.length === 0) return [header, h("p.muted", "No revision of it is yours to see.")];
  const find = (/** @type {string | undefined} */ wanted) =>
    revisions.find(({ revision }) => revision === wanted);
  const later = find(query.to) ?? revisions[0];
  const earlier = find(query.from) ?? revisions[revisions.indexOf(later) + 1];
  const [left, right] = await differences(earlier ?? { ...later, content: "" }, later, signal);
  const choices = revisions.map(
    ({ revision, version }) => /** @type {const} */ ([revision, `Version ${version}`]),
  );
  const side = (
    /** @type {string} */ label,
    /** @type {string} */ name,
    /** @type {PastRevision} */ revision,
  ) => [picker(label, name, choices, revision.revision), provenance(revision)];
  const bringBack = async (/** @type {PastRevision} */ { title, content, version }) => {
    await write("update", { id: card.id, title, content, expected_version: memory.version });
    notify(`The text of version ${version} is back.`);
    narrow({ from: "", to: "", offset: "" });
  };
  const row = (/** @type {PastRevision} */ revision) =>
    h(
      "li",
      { "aria-current": revision === later && "true" },
      h(
        "a",
        {
          href: memoryHref(card.id, `/history${queryOf({ to: revision.revision, offset: offset || "" })}`),
          "data-item": true,
        },
        `Version ${revision.version}`,
      ),
      provenance(revision),
    );
  const mayBringBack = earlier && card.may_change && !card.archived && earlier.content !== memory.content;
  return [
    header,
    h(
      "div.split",
      panel(
        "Changes",
        sideBySide(
          [earlier ? side("Earlier version", "from", earlier) : "Before it was written", left],
          [side("Later version", "to", later), right],
        ),
        mayBringBack && button(`Bring back the text of version ${earlier.version}`, () => bringBack(earlier)),
      ),
      panel(
        "Versions",
        h("ul.list", revisions.slice(0, PAGE).map(row)),
        offset > 0 && button("Newer", () => narrow({ offset: offset - PAGE, from: "", to: "" })),
        revisions.length > PAGE && button("Older", () => narrow({ offset: offset + PAGE, from: "", to: "" })),
      ),
    ),
  ];
}
