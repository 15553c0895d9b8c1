// Markdown and differences. The daemon parses the text, and answers with a tree of harmless elements.

/** @import { Child } from "./dom.js" */
import { request } from "./api.js";
import { h } from "./dom.js";
import { href } from "./router.js";

/** @typedef {string | { tag: string, href?: string, wiki?: string, start?: number, children: Tree[] }} Tree */
/** @typedef {{ fate: "kept" | "removed" | "added", text: string }} Stretch */

/** Well within the daemon's limit on a body, even if each character needs an escape. */
const CHARACTERS_PER_REQUEST = 200_000;

/** @param {Tree} tree @returns {Child} */
function grow(tree) {
  if (typeof tree === "string") return tree;
  const outward = tree.href && { href: tree.href, target: "_blank", rel: "noopener noreferrer" };
  const inward = tree.wiki && { href: href("/memories", { query: tree.wiki }) };
  return h(tree.tag, outward || inward || { start: tree.start }, tree.children.map(grow));
}

/** One element for each text. @param {string[]} texts @param {AbortSignal} [signal] */
export async function markdown(texts, signal) {
  let length = 0;
  const batches = Map.groupBy(texts, (text) => Math.floor((length += text.length) / CHARACTERS_PER_REQUEST));
  /** @type {Tree[][]} */
  const trees = [];
  for (const body of batches.values())
    trees.push(...(await (await request("markdown", { body, signal })).json()));
  return trees.map((tree) => h("div.prose", tree.map(grow)));
}

/** The old text with what was removed marked, and the new with what was added. @param {string} old @param {string} text @param {AbortSignal} [signal] */
export async function compare(old, text, signal) {
  /** @type {Stretch[]} */
  const stretches = await (await request("diff", { body: { old, new: text }, signal })).json();
  return [side(stretches, "added", "del"), side(stretches, "removed", "ins")];
}

/** Changed words with only spaces between them are marked as one. @param {Stretch[]} stretches @param {string} absent @param {string} tag */
function side(stretches, absent, tag) {
  const own = stretches.filter(({ fate }) => fate !== absent);
  const isChange = (/** @type {number} */ at) => own[at] !== undefined && own[at].fate !== "kept";
  const element = h("div.diff");
  own.forEach(({ text }, at) => {
    const isMarked = isChange(at) || (/^ +$/.test(text) && isChange(at - 1) && isChange(at + 1));
    if (isMarked && element.lastChild instanceof Element) element.lastChild.append(text);
    else element.append(isMarked ? h(tag, text) : text);
  });
  return element;
}
