// Memories and their links: the newest, or those around one memory.

/** @import { Card } from "api" @import { Page } from "../lib/router.js" */
import { call } from "../lib/api.js";
import { lateNamespacePicker, summary } from "../lib/cards.js";
import { fill, h } from "../lib/dom.js";
import { counted, words } from "../lib/format.js";
import { button } from "../lib/forms.js";
import { Network } from "../lib/network.js";
import { href, memoryHref } from "../lib/router.js";
import { badge, empty, heading, panel, picker } from "../lib/widgets.js";

const HUES = [275, 170, 60, 350, 230, 130, 25, 310];
/** @type {[string, string][]} */
const DEPTHS = [
  ["1", "1 step"],
  ["2", "2 steps"],
  ["3", "3 steps"],
];

/** @type {Page} */
export async function graph({ query: { id, namespace, depth = "2" }, signal }) {
  const { memories, links, truncated } = await call(
    "neighbourhood",
    { id, namespace, depth: Number(depth) },
    signal,
  );
  const size = `${counted(memories.length, "memory", "memories")} and ${counted(links.length, "link")}`;
  const header = heading(
    "Graph",
    truncated ? `The newest ${size}. Centre on a memory to see what is around it.` : links.length > 0 && size,
    id
      ? [picker("Depth", "depth", DEPTHS, depth), h("a.button", { href: href("/graph") }, "Whole graph")]
      : lateNamespacePicker(namespace, signal),
  );
  if (links.length === 0) {
    return [
      header,
      empty(
        "graph",
        "No links yet",
        "Agents link memories as they work, and so can you.",
        "ai-memory link SOURCE TARGET",
      ),
    ];
  }
  const namespaces = [...new Set(memories.map(({ namespace }) => namespace))].sort();
  const hueOf = (/** @type {string} */ name) => HUES[namespaces.indexOf(name) % HUES.length];
  const placeOf = (/** @type {string | undefined} */ id) => memories.findIndex((card) => card.id === id);
  const aside = h("div.stack");
  const legend = panel("Namespaces", [
    h(
      "ul.legend",
      namespaces.map((name) => h("li", { "--hue": hueOf(name) }, name)),
    ),
    h("small", "Choose a memory to read it. Drag to move, and scroll to zoom."),
  ]);
  const describe = (/** @type {Card} */ card) => {
    const ties = links
      .filter(({ source_id, target_id }) => [source_id, target_id].includes(card.id))
      .map(({ source_id, target_id, relation }) => {
        const other = placeOf(source_id === card.id ? target_id : source_id);
        return h(
          "li",
          badge(source_id === card.id ? `${words(relation)} →` : `← ${words(relation)}`),
          " ",
          button(memories[other].title, () => network.choose(other), { class: "link" }),
        );
      });
    return h(
      "div.panel.stack",
      summary(card),
      h(
        "div.row",
        h("a.button.primary", { href: memoryHref(card.id) }, "Open"),
        card.id !== id && h("a.button", { href: href("/graph", { id: card.id }) }, "Centre on it"),
      ),
      h("ul.list", ties),
    );
  };
  const network = new Network(
    memories.map((card) => ({ label: card.title, hue: hueOf(card.namespace), isFaded: card.archived })),
    links.map(({ source_id, target_id, relation }) => ({
      ends: [placeOf(source_id), placeOf(target_id)],
      label: words(relation),
      isAlarming: relation === "contradicts",
    })),
    (at) => fill(aside, at >= 0 && describe(memories[at]), legend),
    signal,
  );
  network.choose(placeOf(id));
  return [header, h("div.split", network.element, aside)];
}
