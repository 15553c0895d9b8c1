import { svg } from "./dom.js";

/** @param {number} x @param {number} y @param {number} r */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const STROKES = {
  overview: "M3 3h6v8H3zM12 3h5v4h-5zM12 10h5v7h-5zM3 14h6v3H3z",
  search: `${ring(9, 9, 5.5)}M13 13l4 4`,
  graph: `${ring(10, 4.5, 2)}${ring(4.5, 15, 2)}${ring(15.5, 15, 2)}M9 6.5l-3.5 6.5M11 6.5l3.5 6.5M6.5 15h7`,
  chat: "M3 4h14v10H9l-4 3v-3H3zM7 8h6M7 10.5h4",
  spark: "M10 2.5l2 5.5 5.5 2-5.5 2-2 5.5-2-5.5-5.5-2 5.5-2z",
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  flow: "M2.5 8h5v4h-5zM12.5 3h5v4h-5zM12.5 13h5v4h-5zM7.5 10H10M12.5 5H10v10h2.5",
  key: `${ring(6.5, 13.5, 3.5)}M9 11l8-8M14.5 5.5l2 2`,
  gauge: "M4.5 16a7.5 7.5 0 1 1 11 0M10 11.5l3-4",
  globe: `${ring(10, 10, 7.5)}M2.5 10h15M10 2.5c-4 4-4 11 0 15c4-4 4-11 0-15`,
  shield: "M10 2.5l6 2V10c0 3.5-2.5 6-6 7.5C6.5 16 4 13.5 4 10V4.5zM7.5 10l2 2 3-4",
  download: "M10 3v10M6 9l4 4 4-4M4 17h12",
  copy: "M7 7h10v10H7zM13 7V3H3v10h4",
  menu: "M3 5h14M3 10h14M3 15h14",
  theme: `${ring(10, 10, 7)}M10 3v14M10 7l4.5-2M10 11l6.5-3M10 15l7-3.5`,
  keyboard: "M2 5h16v10H2zM5.5 8.5h.01M8.5 8.5h.01M11.5 8.5h.01M14.5 8.5h.01M7 12h6",
  leave: "M8 3H4v14h4M8 10h9M14 7l3 3-3 3",
};

/** @typedef {keyof typeof STROKES} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: STROKES[name] }));
