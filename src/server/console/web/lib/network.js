// A drawing of nodes and links that can be dragged, panned and zoomed. Zooming spreads it, and keeps type legible.

/** @import { Point } from "./force.js" */
import { h, set, svg } from "./dom.js";
import { arrange } from "./force.js";
import { shortened } from "./format.js";
import { button } from "./forms.js";

/** @typedef {{ label: string, hue: number, isFaded: boolean }} Vertex */
/** @typedef {{ ends: [number, number], label: string, isAlarming: boolean }} Edge */

const LABEL_LETTERS = 30;
const LETTER_WIDTH = 6.4;
const LINE_HEIGHT = 16;
const LONGEST_LINK = 170;
/** A pointer that moves less than this has clicked. */
const SLACK = 4;

export class Network {
  #points = /** @type {Point[]} */ ([]);
  #view = { x: 0, y: 0, scale: 1 };
  #chosen = -1;
  #canvas;
  #nodes;
  #links;

  /** @param {Vertex[]} vertices @param {Edge[]} edges @param {(at: number) => void} onChoice @param {AbortSignal} signal */
  constructor(vertices, edges, onChoice, signal) {
    this.onChoice = onChoice;
    this.#links = edges.map((edge) => ({
      ...edge,
      element: svg(
        edge.isAlarming ? "line.alarming" : "line",
        { "marker-end": "url(#arrow)" },
        svg("title", edge.label),
      ),
    }));
    this.#nodes = vertices.map(({ label, hue, isFaded }, at) => {
      const near = new Set(edges.filter(({ ends }) => ends.includes(at)).flatMap(({ ends }) => ends));
      const [radius, text] = [
        Math.min(14, 3 + 2 * Math.sqrt(near.size + 1)),
        shortened(label, LABEL_LETTERS),
      ];
      const onkeydown = (/** @type {KeyboardEvent} */ { key }) =>
        ["Enter", " "].includes(key) && this.choose(at);
      const element = svg(
        isFaded ? "g.node.faded" : "g.node",
        { "--hue": hue, tabindex: 0, role: "button", "aria-label": label, "data-item": at, onkeydown },
        svg("circle", { r: radius }),
        svg("text", { y: radius + 13 }, text),
      );
      return { at, near, radius, width: text.length * LETTER_WIDTH, element };
    });
    this.#canvas = svg(
      "svg",
      arrowhead(),
      [...this.#links, ...this.#nodes].map(({ element }) => element),
    );
    this.#listen();
    const zoom = (/** @type {number} */ factor) => () =>
      this.#zoom(factor, { x: this.#canvas.clientWidth / 2, y: this.#canvas.clientHeight / 2 });
    this.element = h(
      "div.network",
      this.#canvas,
      h(
        "div.row",
        button("+", zoom(1.4), { "aria-label": "Zoom in" }),
        button("−", zoom(1 / 1.4), { "aria-label": "Zoom out" }),
        button("Fit", () => this.#fit()),
      ),
    );
    const observer = new ResizeObserver(() => this.#fit());
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** @param {number} at -1 for none. */
  choose(at) {
    this.#chosen = at;
    const near = this.#nodes[at]?.near;
    for (const node of this.#nodes) {
      node.element.classList.toggle("chosen", node.at === at);
      node.element.classList.toggle("far", Boolean(near) && node.at !== at && !near.has(node.at));
    }
    for (const { element, ends } of this.#links)
      element.classList.toggle("far", at >= 0 && !ends.includes(at));
    this.#draw();
    this.onChoice(at);
  }

  #fit() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (!width || !height) return;
    if (this.#points.length === 0)
      this.#points = arrange(
        this.#nodes.length,
        this.#links.map(({ ends }) => ends),
        width / height,
      );
    const [xs, ys] = [this.#points.map(({ x }) => x), this.#points.map(({ y }) => y)];
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const scale = Math.min(
      LONGEST_LINK,
      (width - Math.min(200, width / 4)) / (right - left),
      (height - 100) / (bottom - top),
    );
    this.#view = { scale, x: (width - (left + right) * scale) / 2, y: (height - (top + bottom) * scale) / 2 };
    this.#draw();
  }

  /** @param {number} factor @param {Point} fixed */
  #zoom(factor, fixed) {
    const { x, y, scale } = this.#view;
    if (scale * factor < 2 || scale * factor > 2000) return;
    this.#view = {
      scale: scale * factor,
      x: fixed.x + (x - fixed.x) * factor,
      y: fixed.y + (y - fixed.y) * factor,
    };
    this.#draw();
  }

  #listen() {
    const canvas = this.#canvas;
    /** @type {{ at: number, last: Point, travel: number } | undefined} */
    let drag;
    canvas.addEventListener("pointerdown", ({ target, pointerId, x, y }) => {
      drag = {
        at: this.#nodes.findIndex(({ element }) => element.contains(/** @type {Node} */ (target))),
        last: { x, y },
        travel: 0,
      };
      canvas.setPointerCapture(pointerId);
    });
    canvas.addEventListener("pointermove", ({ x, y }) => {
      if (!drag) return;
      const [moved, unit] = drag.at < 0 ? [this.#view, 1] : [this.#points[drag.at], this.#view.scale];
      moved.x += (x - drag.last.x) / unit;
      moved.y += (y - drag.last.y) / unit;
      drag = { ...drag, last: { x, y }, travel: drag.travel + Math.hypot(x - drag.last.x, y - drag.last.y) };
      this.#draw();
    });
    canvas.addEventListener("pointerup", () => drag && drag.travel < SLACK && this.choose(drag.at));
    canvas.addEventListener("lostpointercapture", () => (drag = undefined));
    canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const { left, top } = canvas.getBoundingClientRect();
        this.#zoom(Math.exp(-event.deltaY / 500), { x: event.x - left, y: event.y - top });
      },
      { passive: false },
    );
  }

  #draw() {
    if (this.#points.length === 0) return;
    const { x: left, y: top, scale } = this.#view;
    const places = this.#points.map(({ x, y }) => ({ x: left + x * scale, y: top + y * scale }));
    for (const { element, ends } of this.#links) {
      const [from, to] = ends.map((at) => places[at]);
      // The arrow's tip stops at the node's rim.
      const reach =
        1 - (this.#nodes[ends[1]].radius + 2) / (Math.hypot(to.x - from.x, to.y - from.y) || Infinity);
      set(element, {
        x1: from.x,
        y1: from.y,
        x2: from.x + (to.x - from.x) * reach,
        y2: from.y + (to.y - from.y) * reach,
      });
    }
    for (const { element, at } of this.#nodes)
      set(element, { transform: `translate(${places[at].x} ${places[at].y})` });
    this.#label(places);
  }

  /** Shows each label that has room: those around the choice first, then those of the best connected. @param {Point[]} places */
  #label(places) {
    const rank = (/** @type {{ at: number, near: Set<number> }} */ { at, near }) =>
      near.size + (at === this.#chosen ? 2000 : near.has(this.#chosen) ? 1000 : 0);
    /** @type {(Point & { width: number })[]} */
    const taken = [];
    for (const { at, radius, width, element } of this.#nodes.toSorted(
      (one, other) => rank(other) - rank(one),
    )) {
      const box = { x: places[at].x, y: places[at].y + radius, width };
      const isCrowded = taken.some(
        ({ x, y, width }) =>
          Math.abs(y - box.y) < LINE_HEIGHT && Math.abs(x - box.x) < (width + box.width) / 2,
      );
      element.classList.toggle("unlabelled", isCrowded);
      if (!isCrowded) taken.push(box);
    }
  }
}

export const arrowhead = () =>
  svg(
    "marker",
    {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 8,
      refY: 4,
      markerWidth: 7,
      markerHeight: 7,
      markerUnits: "userSpaceOnUse",
      orient: "auto",
    },
    svg("path", { d: "M0 0l8 4-8 4z" }),
  );
