// Ed25519 keys, and the envelope that they sign.

import { createHash, type webcrypto } from "node:crypto";
import { existsSync } from "node:fs";

import canonicalize from "canonicalize";

import * as keyFiles from "./key-files.js";

// WebCrypto takes no bare seed. This DER makes one a PKCS#8 key.
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

export interface Attestation {
  signature: string;
  signed_at: string;
  nonce: string;
  /** Tells the daemon which of the principal's keys to check. It is not signed. */
  key_id: string;
}

export class SigningKey {
  readonly #key: webcrypto.CryptoKey;
  /** The id by which the daemon knows the key, and by which it is revoked. */
  readonly keyId: string;

  private constructor(
    key: unknown,
    /** As `ai-memory agents bind-key` takes it. */
    readonly publicKey: string,
  ) {
    this.#key = key as webcrypto.CryptoKey;
    this.keyId = createHash("sha256").update(publicKey, "base64url").digest("hex").slice(0, 32);
  }

  /** A new key, which is kept only in memory. */
  static generate(): Promise<SigningKey> {
    return SigningKey.fromSeed(crypto.getRandomValues(new Uint8Array(32)));
  }

  /** From 32 secret bytes. */
  static async fromSeed(seed: Uint8Array): Promise<SigningKey> {
    if (seed.length !== 32) throw new TypeError("an Ed25519 seed has 32 bytes");
    const der = Uint8Array.of(...PKCS8_PREFIX, ...seed);
    const key = await crypto.subtle.importKey("pkcs8", der, "Ed25519", true, ["sign"]);
    return new SigningKey(key, String((await crypto.subtle.exportKey("jwk", key)).x));
  }

  /** The key that `ai-memory identity generate` keeps under this name. `create` makes a missing one. */
  static async load(name: string, options: { folder?: string; create?: boolean } = {}): Promise<SigningKey> {
    const path = keyFiles.privatePath(name, options.folder);
    if (options.create && !existsSync(path)) {
      const seed = crypto.getRandomValues(new Uint8Array(32));
      const { publicKey } = await SigningKey.fromSeed(seed);
      await keyFiles.create(path, seed, Buffer.from(publicKey, "base64url"));
    }
    return SigningKey.fromSeed(await keyFiles.read(path));
  }

  /** The signature, in base64. */
  async sign(message: Uint8Array): Promise<string> {
    return Buffer.from(await crypto.subtle.sign("Ed25519", this.#key, message)).toString("base64");
  }

  /** The `attestation` for an input. A client adds it by itself; this is for other ways in, such as MCP. */
  async attest(
    operation: string,
    input: object,
    as: { tenant: string; principal: string; signedAt?: string; nonce?: string },
  ): Promise<Attestation> {
    const stamp = {
      signed_at: as.signedAt ?? new Date().toISOString(),
      nonce: as.nonce ?? crypto.randomUUID(),
    };
    const envelope = canonicalize({
      _dst: "ai-memory/request/v1",
      operation,
      tenant: as.tenant,
      agent_id: as.principal,
      input: { ...input, attestation: undefined, capability: undefined },
      parent: null,
      ...stamp,
    });
    return { signature: await this.sign(new TextEncoder().encode(envelope)), ...stamp, key_id: this.keyId };
  }
}
