// A client's options, and the variables that stand in for them.

import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { rootCertificates } from "node:tls";

import type { SigningKey } from "./signing.js";

const API = "/api/v1";

export interface Options {
  url?: string;
  /** An API key or a token, or a function that is asked for one before each request. */
  credential?: string | (() => string | Promise<string>);
  /** Signs every write. Without one, the client makes a key in memory and binds it when a write needs it. */
  signingKey?: SigningKey;
  /** With `false`, a client that has no `signingKey` makes none, and its writes are unsigned. */
  autoSign?: boolean;
  agentId?: string;
  tenant?: string;
  capability?: string;
  /** The path of a private CA's certificate, in PEM. */
  caCert?: string;
  clientCert?: string;
  clientKey?: string;
  /** For each attempt. */
  timeoutMs?: number;
  retries?: number;
}

export type Settings = ReturnType<typeof settle>;

export function variable(name: string): string | undefined {
  return process.env[`AI_MEMORY_${name}`] || undefined;
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[\\/])/, homedir);
}

function read(path: string | undefined): string | undefined {
  return path && readFileSync(expandHome(path), "utf8").trim();
}

function secret(name: string): string | undefined {
  return read(variable(`${name}_FILE`)) ?? variable(name);
}

export function settle(options: Options) {
  const url = options.url ?? variable("URL") ?? "http://127.0.0.1:9077";
  if (!/^https?:\/\//.test(url)) throw new TypeError("url must look like http://127.0.0.1:9077");
  // Read for each request, since a workload's token file is rotated.
  const { credential = () => secret("API_KEY") ?? secret("OPERATOR_TOKEN") } = options;
  return {
    base: url.replace(/(\/api\/v1)?\/*$/, API),
    credential: typeof credential === "string" ? () => credential : credential,
    signingKey: options.signingKey,
    autoSign: options.autoSign ?? true,
    agentId: options.agentId ?? variable("AGENT_ID"),
    tenant: options.tenant ?? variable("TENANT"),
    capability: options.capability ?? secret("CAPABILITY"),
    // Longer than the daemon's own limit, so that its answer arrives first.
    timeoutMs: options.timeoutMs ?? 70_000,
    retries: options.retries ?? 4,
    fetch: fetcher(options),
  };
}

/** The built-in fetch takes no certificates, so undici's stands in where there are some. */
function fetcher(options: Options): Promise<typeof fetch> {
  const authority = read(options.caCert ?? variable("CA_CERT"));
  const cert = read(options.clientCert ?? variable("CLIENT_CERT"));
  if (!authority && !cert) return Promise.resolve((url, request) => fetch(url, request));
  const key = read(options.clientKey ?? variable("CLIENT_KEY")) ?? cert;
  const connect = { cert, key, ca: authority && [...rootCertificates, authority] };
  return import("undici").then((undici) => {
    const dispatcher = new undici.Agent({ connect });
    const send = (url: string, request: object) => undici.fetch(url, { ...request, dispatcher });
    return send as unknown as typeof fetch;
  });
}
