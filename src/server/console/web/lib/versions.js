// Two versions of a memory, side by side.

/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { capital, words } from "./format.js";
import { compare } from "./prose.js";
import { facts, verbatim } from "./widgets.js";

/** @typedef {{ content: string } & Record<string, any>} Version */

const COMPARED = [
  "title",
  "namespace",
  "memory_kind",
  "tier",
  "priority",
  "confidence",
  "tags",
  "lifecycle_state",
  "classification",
  "source_uri",
  "expires_at",
];

/** @param {Version} version @returns {Record<string, unknown>} */
const fieldsOf = (version) => ({
  ...Object.fromEntries(
    Object.entries(version.metadata ?? {}).map(([name, value]) => [`metadata.${name}`, value]),
  ),
  ...Object.fromEntries(COMPARED.map((name) => [name, version[name]])),
});

/** What to show on each side: the texts, and any other fields that differ. @param {Version} old @param {Version} later @param {AbortSignal} signal @returns {Promise<Child[]>} */
export async function differences(old, later, signal) {
  const [texts, both] = [await compare(old.content, later.content, signal), [old, later].map(fieldsOf)];
  const differs = (/** @type {string} */ name) =>
    JSON.stringify(both[0][name] ?? null) !== JSON.stringify(both[1][name] ?? null);
  const changed = Object.keys({ ...both[0], ...both[1] }).filter(differs);
  return both.map((fields, side) => [
    texts[side],
    facts(
      changed.map((name) => [
        capital(words(name)),
        fields[name] == null ? "none" : h(side ? "ins" : "del", verbatim(fields[name])),
      ]),
    ),
  ]);
}
