// Buttons and forms, which are busy while their action runs and say why it failed.

/** @import { Attributes, Child, Part } from "./dom.js" */
import { h, set } from "./dom.js";
import { messageOf, report } from "./notices.js";

/**
 * A busy element is not disabled, which would lose the keyboard's place.
 * @param {HTMLElement} element @param {() => unknown} action @param {(failure: unknown) => void} onFailure
 */
async function once(element, action, onFailure) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } catch (failure) {
    onFailure(failure);
  } finally {
    element.ariaBusy = null;
  }
}

/** @param {Child} label @param {() => unknown} action @param {Attributes} attributes */
export function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  set(element, { onclick: () => once(element, action, report) });
  return element;
}

/** @param {HTMLFormElement} element */
export const valuesOf = (element) =>
  /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(element)));

/** @param {(values: Record<string, string>) => unknown} submit @param {...Part} parts */
export function form(submit, ...parts) {
  const problem = h("p.banner.bad", { role: "alert" });
  const element = h("form.stack", problem, ...parts);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    problem.textContent = "";
    void once(
      element,
      () => submit(valuesOf(element)),
      (failure) => {
        problem.textContent = messageOf(failure);
        problem.scrollIntoView({ block: "nearest" });
      },
    );
  });
  return element;
}

/** @param {string} label @param {Child} control @param {string} [hint] */
export const field = (label, control, hint) =>
  h("div.field", h("label", h("span", label), control), hint && h("small", hint));

/** @param {string} name @param {string | number | null} [value] @param {Attributes} attributes */
export const input = (name, value, attributes = {}) =>
  h("input", { name, value, autocomplete: "off", ...attributes });

/**
 * @param {string} name @param {ReadonlyArray<string | readonly [string, string]>} choices Values, or values and labels.
 * @param {string} [chosen] @param {Attributes} attributes
 */
export function select(name, choices, chosen, attributes = {}) {
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  if (chosen && !pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);
  const options = pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", { name, ...attributes }, options);
}
