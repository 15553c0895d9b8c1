// The daemons and the faulty proxy that test_typescript.py has started.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";

import { Client, SigningKey, type Options } from "ai-memory-client";

interface Site {
  url: string;
  operator: string;
}

interface World extends Record<
  "site" | "lonely" | "guarded" | "spare" | "keyless" | "mixed" | "trusting",
  Site
> {
  /** Credentials for `mixed`, which has the default rules for signatures, and `trusting`, which wants none. */
  fleetKey: string;
  jwt: string;
  proxy: string;
  binary: string;
  root: string;
  tls: Record<"authority" | "cert" | "key", string>;
  /** As in examples.py. */
  examples: { inputs: Record<string, object>; refused: Record<string, string>; beyond: string };
}

export const world = JSON.parse(String(process.env.WORLD)) as World;

/** For a principal, a namespace or a title that no other test has. */
export function unique(): string {
  return `t${randomBytes(6).toString("hex")}`;
}

export function operator(site = world.site, options: Options = {}): Client {
  return new Client({ url: site.url, credential: site.operator, caCert: world.tls.authority, ...options });
}

/** A new principal with a bound key. */
export async function enrol(role: "writer" | "admin" = "writer", site = world.site, name = unique()) {
  const { key, id } = await operator(site).call("api_key_create", { principal: name, role });
  const signingKey = await SigningKey.fromSeed(randomBytes(32));
  const connect = (options: Options = {}) => operator(site, { credential: key, signingKey, ...options });
  const memory = connect();
  await memory.bindKey();
  const through = (fault: string, options: Options = {}) =>
    connect({ url: `${world.proxy}/${name}/${fault}`, ...options });
  return { name, keyId: id, memory, connect, through };
}

/** An application with a tenant of its own, and nothing but an API key. */
export async function application(site = world.site) {
  const tenant = unique();
  await operator(site).call("tenant_create", { name: tenant });
  const admin = operator(site, { tenant });
  const { key } = await admin.call("api_key_create", { principal: "app" });
  const connect = (options: Options = {}) => operator(site, { credential: key, ...options });
  return { tenant, admin, connect, memory: connect() };
}

export const texts = ({ results }: { results: { memory: string }[] }) => results.map(({ memory }) => memory);

export async function thrown<Kind>(kind: new (...rest: never[]) => Kind, work: Promise<unknown>) {
  const error: unknown = await work.catch((error: unknown) => error);
  assert.ok(error instanceof kind, `expected ${kind.name}, but got ${String(error)}`);
  return error;
}

export async function take<Item>(count: number, items: AsyncIterable<Item>): Promise<Item[]> {
  const taken: Item[] = [];
  for await (const item of items) if (taken.push(item) === count) break;
  return taken;
}
