// Requests to the daemon. Paths are relative, so that the console works under a proxy's prefix.

/** @import { Input, Output } from "api" */
import { ROUTES } from "./routes.js";

/** @typedef {keyof typeof ROUTES} Operation */
/** @typedef {{ token?: string, name?: string, tenant?: string }} Standing */

export const API = "../api/v1";
const STANDING = `ai-memory:${location.pathname}`;

export class Refusal extends Error {
  /** @param {number} status @param {{ error?: string, code?: string }} answer */
  constructor(status, answer) {
    super(answer.error ?? `The daemon answered with status ${status}.`);
    this.status = status;
    this.code = answer.code;
  }
}

/** What goes with the cookie. The token alone is worth nothing, and so is the cookie. @returns {Standing} */
export const standing = () => JSON.parse(localStorage.getItem(STANDING) ?? "{}");

/** @param {Standing} value */
export const keepStanding = (value) => localStorage.setItem(STANDING, JSON.stringify(value));

/** Calls back when another tab signs in or out, or changes the tenant. @param {() => void} changed */
export const watchStanding = (changed) =>
  addEventListener("storage", ({ key }) => key === STANDING && changed());

/** Leaves out what is empty. @param {object} fields */
export function queryOf(fields) {
  const given = Object.entries(fields).filter(([, value]) => value != null && value !== "");
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

/** The fields with the tenant that the operator has chosen. @template {object} T @param {T} fields */
export function inTenant(fields) {
  const { tenant } = standing();
  return tenant ? { tenant, ...fields } : fields;
}

/** @param {string} path @param {{ method?: string, body?: unknown, signal?: AbortSignal }} options */
export async function request(path, { body, method = body ? "POST" : "GET", signal } = {}) {
  const { token, name } = standing();
  const headers = {
    ...(token && { "x-csrf-token": token }),
    ...(name && { "x-agent-id": name }),
    ...(body !== undefined && { "content-type": "application/json" }),
  };
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) }).catch(
    (cause) => {
      throw signal?.aborted ? cause : new Refusal(0, { error: "The daemon cannot be reached." });
    },
  );
  if (response.ok) return response;
  if (response.status === 401 && !path.startsWith("session")) dispatchEvent(new Event("unauthorized"));
  throw new Refusal(response.status, await response.json().catch(() => ({})));
}

/**
 * @template {Operation} Name
 * @param {Name} name @param {Input<Name>} input @param {AbortSignal} [signal]
 * @returns {Promise<Output<Name>>}
 */
export async function call(name, input, signal) {
  const [method, template] = ROUTES[name].split(" ");
  /** @type {Map<string, unknown>} */
  const rest = new Map(Object.entries(inTenant(input)));
  const path = template.replaceAll(/\{(\w+)\}/g, (_, field) => {
    const value = String(rest.get(field));
    rest.delete(field);
    // A URL would swallow these, and the call would land on another route.
    if (/^\.{0,2}$/.test(value)) throw new Refusal(404, { error: `“${value}” is no id.` });
    return encodeURIComponent(value);
  });
  const fields = Object.fromEntries(rest);
  const response = await (method === "GET"
    ? request(API + path + queryOf(fields), { signal })
    : request(API + path, { method, body: fields, signal }));
  return response.json();
}

/** For `catch`: what is gone, or not the caller's to see, is undefined. @param {unknown} failure */
export function unlessMissing(failure) {
  if (failure instanceof Refusal && failure.status === 404) return undefined;
  throw failure;
}
