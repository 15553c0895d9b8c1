// The plan that agents work through: actions and checkpoints, each after what it waits for.

/** @import { Action, Checkpoint, Output } from "api" @import { Point } from "../lib/force.js" @import { Page } from "../lib/router.js" @import { Tone } from "../lib/widgets.js" */
import { call } from "../lib/api.js";
import { fill, h, svg } from "../lib/dom.js";
import { follow, throttled } from "../lib/events.js";
import { when, words } from "../lib/format.js";
import { layers } from "../lib/layers.js";
import { arrowhead } from "../lib/network.js";
import { badge, empty, facts, heading, panel, picker, verbatim } from "../lib/widgets.js";

/** @typedef {Action | Checkpoint} Step */

const [WIDTH, HEIGHT, ACROSS, DOWN] = [184, 76, 232, 92];
const [GAP, TIP] = [ACROSS - WIDTH, 8];
const MOST = 300;
/** @type {Record<string, Tone | undefined>} */
const TONES = {
  done: "good",
  resolved: "good",
  claimed: "accent",
  in_progress: "accent",
  ready: "warn",
  failed: "bad",
  rejected: "bad",
  expired: "bad",
};

/** @type {Page} */
export async function actions({ query, signal }) {
  let plan = await call("action_graph", { namespace: query.namespace, limit: MOST }, signal);
  const about = "Each step comes after those that it waits for.";
  const namespace = plan.namespace ?? undefined;
  if (plan.actions.length === 0) {
    return [
      heading("Actions", about),
      empty(
        "flow",
        "No actions yet",
        "Agents split work into actions, and claim them one at a time.",
        "ai-memory actions create --help",
      ),
    ];
  }
  const [drawing, detail] = [h("div.panel.scroll"), h("div")];
  let chosen = "";
  const choose = (/** @type {string} */ id) => {
    chosen = id;
    const step = [...plan.actions, ...plan.checkpoints].find((known) => known.id === id);
    fill(detail, step ? describe(step) : h("p.muted", "Choose a step for its details."));
    for (const node of drawing.querySelectorAll("button")) node.ariaPressed = String(node.name === id);
  };
  const show = () => {
    const focused = drawing.querySelector(":focus")?.getAttribute("name");
    fill(drawing, diagram(plan, choose));
    choose(chosen);
    [...drawing.querySelectorAll("button")].find(({ name }) => name === focused)?.focus();
  };
  const reload = async () => {
    // The drawing stays as it was until a later event brings an answer.
    plan = await call("action_graph", { namespace, limit: MOST }, signal).catch(() => plan);
    show();
  };
  const changed = throttled(500, signal, reload);
  void follow(
    { namespace },
    signal,
    ({ event }) => /^(action|checkpoint|lease_expire)/.test(event) && changed(),
    (isLive) => isLive && changed(),
  );
  show();
  return [
    heading(
      "Actions",
      plan.actions.length < MOST ? about : `${about} These are the newest ${MOST}.`,
      picker("Namespace", "namespace", plan.namespaces, namespace),
    ),
    drawing,
    detail,
  ];
}

/** @param {Output<"action_graph">} plan @param {(id: string) => void} choose */
function diagram({ actions, checkpoints, edges }, choose) {
  /** @type {Map<string, Step>} */
  const steps = new Map([...actions.toReversed(), ...checkpoints].map((step) => [step.id, step]));
  const arrows = edges
    .filter(
      ({ edge_type, from_action, to_action }) =>
        edge_type !== "sibling" && steps.has(from_action) && steps.has(to_action),
    )
    .map(
      ({ edge_type, from_action, to_action }) =>
        /** @type {[string, string]} */ (
          ["blocks", "unlocks"].includes(edge_type) ? [from_action, to_action] : [to_action, from_action]
        ),
    );
  const places = layers([...steps.keys()], arrows);
  const at = (/** @type {string} */ id) => ({
    x: (places.get(id)?.column ?? 0) * ACROSS,
    y: (places.get(id)?.row ?? 0) * DOWN,
  });
  const isOver = (/** @type {string} */ id) => ["done", "resolved"].includes(steps.get(id)?.state ?? "");
  const curve = (/** @type {[string, string]} */ [before, after]) =>
    svg(isOver(before) ? "path.met" : "path", {
      d: route(at(before), at(after)),
      "marker-end": "url(#arrow)",
    });
  const node = (/** @type {Step} */ step) => {
    const isAction = "kind" in step;
    const waits = arrows.some(([before, after]) => after === step.id && !isOver(before));
    const state = isAction && step.state === "pending" ? (waits ? "waiting" : "ready") : step.state;
    const { x, y } = at(step.id);
    return h(
      isAction ? "button.step" : "button.step.gate",
      { name: step.id, "--x": x, "--y": y, "data-item": true, onclick: () => choose(step.id) },
      h("strong", step.title),
      h("span", badge(words(state), TONES[state]), h("small", isAction ? step.claimed_by : "checkpoint")),
    );
  };
  const corners = [...steps.keys()].map(at);
  const size = {
    "--width": Math.max(...corners.map(({ x }) => x)) + WIDTH,
    "--height": Math.max(...corners.map(({ y }) => y)) + HEIGHT,
    "--step-width": WIDTH,
    "--step-height": HEIGHT,
  };
  return h(
    "div.plan",
    size,
    svg("svg", { "aria-hidden": "true" }, arrowhead(), arrows.map(curve)),
    [...places.keys()].map((id) => node(/** @type {Step} */ (steps.get(id)))),
  );
}

/** An arrow that skips a column runs between two rows, so that it passes behind no step. @param {Point} from @param {Point} to */
function route(from, to) {
  const bend = (/** @type {number} */ down) => `c${GAP / 2} 0 ${GAP / 2 - TIP} ${down} ${GAP - TIP} ${down}`;
  const aside = to.x - from.x > ACROSS ? DOWN / 2 : 0;
  const detour = aside ? `${bend(aside)}H${to.x - GAP}` : "";
  return `M${from.x + WIDTH} ${from.y + HEIGHT / 2}${detour}${bend(to.y - from.y - aside)}h${TIP}`;
}

/** @param {Step} step */
function describe(step) {
  const json = (/** @type {unknown} */ value) =>
    value != null && JSON.stringify(value) !== "{}" && verbatim(value);
  /** @type {Parameters<typeof facts>[0]} */
  const own =
    "kind" in step
      ? [
          ["Kind", step.kind],
          ["Priority", step.priority],
          ["Meant for", step.assignee],
          ["Claimed by", step.claimed_by],
          ["Attempts", step.attempts],
          ["Changed", when(step.updated_at)],
          ["Payload", json(step.payload)],
          ["Result", json(step.result)],
        ]
      : [
          ["Waits for", words(step.condition_type ?? "approval")],
          ["Deadline", step.deadline_at && when(step.deadline_at)],
          ["Decided by", step.resolved_by],
          ["Note", step.resolution_note],
        ];
  return panel(
    step.title,
    facts([
      ["State", words(step.state)],
      ["Created", [when(step.created_at), ` by ${step.created_by}`]],
      ...own,
      ["Id", h("code", step.id)],
    ]),
  );
}
