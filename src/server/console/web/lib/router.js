// The address after `#` names the page, so that the daemon serves one file and sees no query.

/** @import { Child } from "./dom.js" */
import { queryOf } from "./api.js";

/**
 * @typedef {object} View
 * @property {string} id The part of the path that the page's `*` stands for.
 * @property {Record<string, string | undefined>} query
 * @property {AbortSignal} signal Aborted when the page is left.
 */
/** @typedef {(view: View) => Promise<Child>} Page */

/** @param {string} path @param {object} query */
export const href = (path, query = {}) => `#${path}${queryOf(query)}`;

/** @param {string} id */
export const memoryHref = (id, below = "") => `#/memories/${encodeURIComponent(id)}${below}`;

export function here() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {string} address */
export const go = (address) => location.assign(address);

/** Draws this page again, in place. */
export const refresh = () => void dispatchEvent(new Event("refresh"));

/** Changes the address without drawing, so that it can be shared and returned to. @param {object} changes */
export function remember(changes) {
  const { path, query } = here();
  history.replaceState(null, "", href(path, { ...query, ...changes }));
}

/** @param {object} changes */
export function narrow(changes) {
  remember(changes);
  refresh();
}

/** What the pattern's `*` stands for in the path, or undefined if it does not fit. @param {string} pattern @param {string} path */
export function fit(pattern, path) {
  const found = new RegExp(`^${pattern.replace("*", "([^/]+)")}/?$`).exec(path);
  try {
    return found ? decodeURIComponent(found[1] ?? "") : undefined;
  } catch {
    return undefined;
  }
}
