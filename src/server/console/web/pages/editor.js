// Editing a memory. A draft outlives a reload, a detour and an expired session.

/** @import { Input, Memory } from "api" @import { Page } from "../lib/router.js" */
import { Refusal, call } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { throttled } from "../lib/events.js";
import { button, field, form, input, select, valuesOf } from "../lib/forms.js";
import { Interruption, notify, report } from "../lib/notices.js";
import { markdown } from "../lib/prose.js";
import { go, memoryHref, refresh } from "../lib/router.js";
import { me } from "../lib/session.js";
import { differences } from "../lib/versions.js";
import { heading, sideBySide } from "../lib/widgets.js";
import { write } from "../lib/writes.js";

/** Only what was changed, so that saving rewrites nothing else. @typedef {{ version: number, scope: string, changes: Record<string, string> }} Draft */

const SCOPES = ["private", "project", "team", "unit", "org", "collective"];

/** @type {Page} */
export async function editor({ id, signal }) {
  const { card, memory } = await call("inspect", { id }, signal);
  if (!card.may_change || card.archived) throw new Error("This memory is archived, or not yours to edit.");
  const slot = `ai-memory:draft:${me.tenant}:${me.principal}:${card.id}`;
  /** @type {Draft} */
  const draft = JSON.parse(sessionStorage.getItem(slot) ?? "null") ?? {
    version: memory.version,
    scope: card.scope,
    changes: {},
  };
  const stored = {
    title: memory.title,
    // As a text area has it.
    content: memory.content.replaceAll(/\r\n?/g, "\n"),
    tags: memory.tags.join(", "),
    namespace: memory.namespace,
    scope: card.scope,
    priority: String(memory.priority),
  };
  const shown = { ...stored, ...draft.changes };
  const leave = () => {
    sessionStorage.removeItem(slot);
    go(memoryHref(card.id));
  };
  const content = h(
    "textarea",
    { name: "content", required: true, rows: 16, "data-focus": true },
    shown.content,
  );
  const preview = h("div.preview", await markdown([content.value], signal));
  const showPreview = throttled(300, signal, () =>
    markdown([content.value], signal).then((text) => fill(preview, text), report),
  );
  const element = form(
    async () => {
      if (Object.keys(draft.changes).length > 0) await save(memory, draft, signal);
      leave();
    },
    field("Title", input("title", shown.title, { required: true })),
    h("div.sides", field("Text, in Markdown", content), h("div.field", h("span", "Preview"), preview)),
    h(
      "div.filters",
      field("Tags, with commas between", input("tags", shown.tags)),
      field("Namespace", input("namespace", shown.namespace, { required: true })),
      field("Scope", select("scope", SCOPES, shown.scope)),
      field(
        "Priority",
        input("priority", shown.priority, { type: "number", min: 1, max: 10, required: true }),
      ),
    ),
    h("div.row", h("button.primary", "Save"), button("Cancel", leave)),
  );
  element.addEventListener("input", () => {
    const changed = Object.entries(valuesOf(element)).filter(
      ([name, value]) => value !== stored[/** @type {keyof typeof stored} */ (name)],
    );
    draft.changes = Object.fromEntries(changed);
    if (changed.length > 0) sessionStorage.setItem(slot, JSON.stringify(draft));
    else sessionStorage.removeItem(slot);
    showPreview();
  });
  element.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && element.requestSubmit(),
  );
  const discard = () => {
    sessionStorage.removeItem(slot);
    refresh();
  };
  return [
    heading("Edit memory", "Saving adds a version. The earlier ones stay in its history."),
    Object.keys(draft.changes).length > 0 &&
      h("p.banner.warn.row", "This is a draft that you have not saved.", button("Discard it", discard)),
    h("div.panel", element),
  ];
}

/** @param {Memory} memory @param {Draft} draft @param {AbortSignal} signal */
async function save({ id }, { version, scope: seenScope, changes: { tags, priority, ...texts } }, signal) {
  const patch = /** @type {Partial<Input<"update">>} */ ({
    ...texts,
    ...(tags !== undefined && {
      tags: tags
        .split(",")
        .map((tag) => tag.trim())
        .filter(Boolean),
    }),
    ...(priority !== undefined && { priority: Number(priority) }),
  });
  for (let expected_version = version; ;) {
    try {
      await write("update", { ...patch, id, expected_version });
      return notify("Saved.");
    } catch (failure) {
      if (failure instanceof Interruption && failure.message) return report(failure);
      if (!(failure instanceof Refusal && failure.code === "VERSION_CONFLICT")) throw failure;
    }
    const { memory: theirs, card } = await call("inspect", { id }, signal);
    const readersNow = { scope: card.scope, namespace: theirs.namespace };
    // A choice of readers that was made before theirs must not undo it unseen.
    const warnings = /** @type {const} */ (["scope", "namespace"])
      .filter((name) => (patch[name] ?? readersNow[name]) !== readersNow[name])
      .map((name) =>
        h(
          "p.banner.warn",
          `Its ${name} is now “${readersNow[name]}”, and you had chosen “${patch[name]}”. Saving keeps “${readersNow[name]}”; edit it again to change who reads it.`,
        ),
      );
    if (card.scope !== seenScope && warnings.length === 0) {
      warnings.push(
        h(
          "p.banner.warn",
          `Its scope has changed from “${seenScope}” to “${card.scope}”. Saving keeps that.`,
        ),
      );
    }
    delete patch.scope;
    delete patch.namespace;
    const [left, right] = await differences(theirs, { ...theirs, ...patch }, signal);
    await ask(
      "Someone else has changed this memory",
      [warnings, sideBySide([`Version ${theirs.version}`, left], ["With your changes", right])],
      "Save mine anyway",
      () => {},
    );
    expected_version = theirs.version;
  }
}
