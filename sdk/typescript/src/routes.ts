// An operation's input, and where HTTP carries it.

import type { Operations, ROUTES } from "./operations.js";

export type Operation = keyof Operations;
export type Input<Name extends Operation> = Operations[Name]["input"];
export type Output<Name extends Operation> = Operations[Name]["output"];
export type PagedOperation = {
  [Name in Operation]: (typeof ROUTES)[Name] extends { paging: string } ? Name : never;
}[Operation];

export type Fields = Record<string, unknown>;

export interface Route {
  method: string;
  path: string;
  writes?: boolean;
  /** The field whose rows are signed one by one. */
  rows?: string;
  paging?: "cursor" | "after" | "offset";
}

/** The input as the daemon will read it, which is what must be signed. */
export function asJson(input: object): Fields {
  const text = JSON.stringify(input, (_, value: unknown) => {
    // It would become null in silence.
    if (typeof value === "number" && !Number.isFinite(value))
      throw new TypeError(`${value} is not allowed in JSON`);
    return value;
  });
  return JSON.parse(text) as Fields;
}

export function place(route: Route, fields: Fields): { target: string; body?: string } {
  const rest = new Map(Object.entries(fields));
  const path = route.path.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = rest.get(name);
    rest.delete(name);
    if (typeof value !== "string" || !value) throw new TypeError(`${name} is not a valid id`);
    // A URL would swallow these even if they were escaped, and the call would land on another route.
    if (value === "." || value === "..") {
      throw new TypeError(`${name} is not a valid id: a URL's path cannot hold "${value}"`);
    }
    return encodeURIComponent(value);
  });
  if (route.method !== "GET") return { target: path, body: JSON.stringify(Object.fromEntries(rest)) };
  const query = new URLSearchParams();
  for (const [name, value] of rest) {
    if (value != null) query.set(name, typeof value === "string" ? value : JSON.stringify(value));
  }
  return { target: `${path}?${query.toString()}` };
}

/** The input for the page after this one, if there may be one. */
export function following({ paging }: Route, fields: Fields, page: Fields): Fields | undefined {
  const start =
    paging === "offset"
      ? page.count && Number(fields.offset ?? 0) + Number(page.count)
      : page.has_more !== false && page.next_cursor;
  // A cursor has counted the first page's offset already.
  return paging && start ? { ...fields, offset: undefined, [paging]: start } : undefined;
}
