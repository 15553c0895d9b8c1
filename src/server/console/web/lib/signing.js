// A signing key for this browser, for daemons that require signed edits. No script can read it out.

import { call, inTenant } from "./api.js";
import { me } from "./session.js";

/** @typedef {{ key: CryptoKey, keyId: string }} Held */

const slot = () => [location.pathname, me.tenant, me.principal];

/** @template T @param {IDBRequest<T>} asked @returns {Promise<T>} */
const answerTo = (asked) =>
  new Promise((resolve, reject) => {
    asked.onsuccess = () => resolve(asked.result);
    asked.onerror = () => reject(asked.error);
  });

/** @template T @param {(keys: IDBObjectStore) => IDBRequest<T>} use */
async function withKeys(use) {
  const opening = indexedDB.open("ai-memory");
  opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
  const database = await answerTo(opening);
  return answerTo(use(database.transaction("keys", "readwrite").objectStore("keys"))).finally(() =>
    database.close(),
  );
}

/** @returns {Promise<Held | undefined>} */
const held = () => withKeys((keys) => keys.get(slot())).catch(() => undefined);

/** @param {ArrayBuffer} bytes */
const base64 = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));

/** @param {CryptoKey} key @param {string} text */
const sign = async (key, text) =>
  base64(await crypto.subtle.sign("Ed25519", key, new TextEncoder().encode(text)));

/** RFC 8785, which is JavaScript's JSON with sorted members. @param {unknown} value @returns {string} */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  members.sort(([one], [other]) => (one < other ? -1 : 1));
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${canonical(member)}`)}}`;
}

/** Undefined if this browser has no key. @param {string} operation @param {object} input */
export async function attest(operation, input) {
  const mine = await held();
  if (!mine) return undefined;
  const stamp = { signed_at: new Date().toISOString(), nonce: crypto.randomUUID() };
  const who = { tenant: me.tenant, agent_id: me.principal };
  const envelope = {
    _dst: "ai-memory/request/v1",
    operation,
    input: inTenant(input),
    parent: null,
    ...who,
    ...stamp,
  };
  return { signature: await sign(mine.key, canonical(envelope)), ...stamp };
}

/** Makes a key, and binds it to the principal in the place of any that this browser had. */
export async function enrol() {
  if (!isSecureContext) throw new Error("A browser signs only on HTTPS or localhost.");
  const pair = /** @type {CryptoKeyPair} */ (await crypto.subtle.generateKey("Ed25519", false, ["sign"]));
  const agent_id = me.principal;
  await retire();
  if (!(await call("whoami", {})).is_registered)
    await call("agent_register", { agent_id, agent_type: "human" });
  const { key_id } = await call("bind_key", {
    agent_id,
    pubkey: base64(await crypto.subtle.exportKey("raw", pair.publicKey)),
    proof: await sign(pair.privateKey, ["ai-memory/bind/v1", me.tenant, agent_id].join("\n")),
  });
  await withKeys((keys) => keys.put({ key: pair.privateKey, keyId: key_id }, slot()));
}

export async function retire() {
  const mine = await held();
  if (!mine) return;
  await withKeys((keys) => keys.delete(slot()));
  // The key is destroyed, so a binding that outlives it signs nothing.
  await call("revoke_key", { agent_id: me.principal, key_id: mine.keyId }).catch(() => {});
}
