// Binds keys to a principal, and signs for a client that was given no key.

import { result } from "./answers.js";
import { ApiError, PendingApproval, QuorumMissed } from "./errors.js";
import { ROUTES } from "./operations.js";
import type { Fields, Input, Operation, Output, Route } from "./routes.js";
import type { Settings } from "./settings.js";
import { SigningKey } from "./signing.js";
import { send } from "./wire.js";

/** The writes whose signatures are kept with a memory. */
const AUTHORING: Operation[] = ["store", "bulk_store", "update", "user_messages", "document_store"];
/** These come with a signature of their own, which is what a refusal is about. */
const SELF_SIGNED: Operation[] = ["bind_key", "key_lineage_add", "import"];

export interface Signer {
  key: SigningKey;
  tenant: string;
  principal: string;
}

/** It has a signer, or the daemon's reason for refusing the key, or neither if the credential binds none. */
interface Binding {
  signer?: Signer;
  refusal?: Error;
}

interface Sending {
  signal?: AbortSignal;
}

export async function signed(signer: Signer, name: string, { rows }: Route, fields: Fields): Promise<Fields> {
  const attested = async (operation: string, input: Fields): Promise<Fields> => ({
    ...input,
    attestation: await signer.key.attest(operation, input, signer),
  });
  if (!rows) return attested(name, fields);
  const each = (fields[rows] as Fields[]).map((row) => attested("store", row));
  return { ...fields, [rows]: await Promise.all(each) };
}

/** Whether the caller has signed the input itself, in either envelope. */
export function isSigned({ rows }: Route, fields: Fields): boolean {
  const inputs = rows && Array.isArray(fields[rows]) ? (fields[rows] as Fields[]) : [fields];
  return inputs.some(({ attestation, signature }) => attestation ?? signature);
}

async function unsigned<Name extends Operation>(
  settings: Settings,
  name: Name,
  input: Input<Name>,
  sending: Sending = {},
): Promise<Output<Name>> {
  const route: Route = ROUTES[name];
  const reply = await send(settings, route, () => ({ tenant: settings.tenant, ...input }), sending);
  return result(reply, route.writes);
}

/** A write that missed its quorum is stored at this site all the same. */
export function ignoreMissedQuorum(error: unknown): void {
  if (!(error instanceof QuorumMissed)) throw error;
}

/** Both steps can be repeated safely, so they need no idempotency key. */
export async function bindKey(
  settings: Settings,
  key: SigningKey,
  { tenant, principal, is_registered }: Output<"whoami">,
  { signal }: Sending = {},
): Promise<Output<"bind_key">> {
  if (!is_registered) {
    const agent = { agent_id: principal, agent_type: "ai:agent" };
    await unsigned(settings, "agent_register", agent, { signal }).catch(ignoreMissedQuorum);
  }
  const proof = await key.sign(new TextEncoder().encode(`ai-memory/bind/v1\n${tenant}\n${principal}`));
  return unsigned(settings, "bind_key", { agent_id: principal, pubkey: key.publicKey, proof }, { signal });
}

function mayBind({ credential, role }: Output<"whoami">): boolean {
  if (credential === "user_token" || role === "reader") return false;
  return credential !== "fleet_key" || role === "admin";
}

function isSignatureRefused(error: unknown): error is ApiError {
  return error instanceof ApiError && error.code === "ATTESTATION_FAILED";
}

/** Ends one caller's wait, and leaves the work running for the others. */
async function unlessAborted<Value>(work: Promise<Value>, signal?: AbortSignal): Promise<Value> {
  if (!signal) return work;
  const waiting = new AbortController();
  const aborted = new Promise<never>((_, reject) => {
    const abort = () => {
      reject(signal.reason as Error);
    };
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { signal: waiting.signal });
  });
  try {
    return await Promise.race([work, aborted]);
  } finally {
    waiting.abort();
  }
}

/** Signs with a key that exists only in this process, and binds it when a write first needs it. */
export class AutoSigner {
  readonly #settings: Settings;
  /** It grows by each operation that the daemon refuses to take unsigned. */
  readonly #signedOperations = new Set(AUTHORING);
  /** By tenant, since the operator may name another in each call. Concurrent writes share the promise. */
  readonly #bindings = new Map<string | undefined, Promise<Binding>>();
  #key: Promise<SigningKey> | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /**
   * Sends a write. If the daemon refuses it for its signature, binds afresh and sends it once more, because
   * the key may have been revoked, or the credential may now be another principal's.
   */
  async write(
    name: Operation,
    tenant: string | undefined,
    request: (signer?: Signer) => Promise<Fields>,
    signal?: AbortSignal,
  ): Promise<Fields> {
    signal?.throwIfAborted();
    const used = this.#signedOperations.has(name) ? this.#binding(tenant) : undefined;
    const binding = used && (await unlessAborted(used, signal));
    try {
      const answer = await request(binding?.signer);
      // A bulk store reports a bad signature in its row, so only the next write can do better.
      const errors = Array.isArray(answer.errors) ? (answer.errors as Fields[]) : [];
      if (errors.some(({ code }) => code === "ATTESTATION_FAILED")) this.#forget(tenant, used);
      return answer;
    } catch (error) {
      if (!isSignatureRefused(error) || SELF_SIGNED.includes(name)) throw error;
      this.#signedOperations.add(name);
      this.#forget(tenant, used);
      const { signer, refusal } = await unlessAborted(this.#binding(tenant), signal);
      if (signer) return request(signer);
      throw refusal ? Object.assign(error, { cause: refusal }) : error;
    }
  }

  #binding(tenant: string | undefined): Promise<Binding> {
    const known = this.#bindings.get(tenant);
    if (known) return known;
    const binding = this.#bind({ ...this.#settings, tenant });
    this.#bindings.set(tenant, binding);
    binding.catch(() => {
      this.#forget(tenant, binding);
    });
    return binding;
  }

  /** Keeps a newer binding, so that writes which were refused together bind only once. */
  #forget(tenant: string | undefined, binding: Promise<Binding> | undefined): void {
    if (this.#bindings.get(tenant) === binding) this.#bindings.delete(tenant);
  }

  async #bind(settings: Settings): Promise<Binding> {
    const identity = await unsigned(settings, "whoami", {});
    if (!mayBind(identity)) return {};
    // A keyless daemon lets no named agent bind a key. That is for its operator, the caller with no name.
    const binder = identity.credential === "keyless" ? { ...settings, agentId: undefined } : settings;
    const bind = async (): Promise<Binding> => {
      const key = await (this.#key ??= SigningKey.generate());
      await bindKey(binder, key, identity).catch(ignoreMissedQuorum);
      return { signer: { key, tenant: identity.tenant, principal: identity.principal } };
    };
    try {
      return await bind().catch((error: unknown) => {
        // The daemon never takes a revoked key again.
        if (!(error instanceof ApiError && error.code === "CONFLICT")) throw error;
        this.#key = undefined;
        return bind();
      });
    } catch (error) {
      const isFinal = error instanceof ApiError && [400, 403].includes(error.status);
      if (isFinal || error instanceof PendingApproval) return { refusal: error };
      throw error;
    }
  }
}
