// Builds elements. A string always becomes a text node, and nothing here or elsewhere parses HTML.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {ReadonlyArray<Node | string | number | false | null | undefined | Children>} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */
/** @typedef {Child | Attributes} Part */
/**
 * @template {string} Selector
 * @typedef {(Selector extends `${infer Tag}.${string}` ? Tag : Selector) extends infer Tag
 *   ? Tag extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Tag] : HTMLElement
 *   : never} ElementOf
 */

/**
 * @template {string} Selector
 * @param {Selector} selector A tag and its classes, as in `p.note.wide`.
 * @param {...Part} parts Children, and objects of attributes, `on…` listeners and `--custom` properties.
 */
export function h(selector, ...parts) {
  return /** @type {ElementOf<Selector>} */ (build(selector, (tag) => document.createElement(tag), parts));
}

/** @param {string} selector @param {...Part} parts */
export function svg(selector, ...parts) {
  const make = (/** @type {string} */ tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  return /** @type {SVGElement} */ (build(selector, make, parts));
}

/** Replaces an element's children. @param {HTMLElement | SVGElement} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren();
  add(element, children);
}

/** @param {HTMLElement | SVGElement} element @param {Attributes} attributes */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @param {string} selector @param {(tag: string) => HTMLElement | SVGElement} make @param {Part[]} parts */
function build(selector, make, parts) {
  const [tag, ...classes] = selector.split(".");
  const element = make(tag);
  element.classList.add(...classes);
  for (const part of parts) {
    if (part && Object.getPrototypeOf(part) === Object.prototype)
      set(element, /** @type {Attributes} */ (part));
    else add(element, /** @type {Child} */ (part));
  }
  return element;
}

/** @param {Element} element @param {Child} child */
function add(element, child) {
  if (Array.isArray(child)) child.forEach((each) => add(element, each));
  else if (child instanceof Node) element.append(child);
  else if (child || child === 0) element.append(String(child));
}
