import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { SigningKey, verifyWebhook, type Attestation, type Input } from "ai-memory-client";

import { enrol, world } from "./world.js";

const read = (path: string): unknown => JSON.parse(readFileSync(`${world.root}/tests/${path}`, "utf8"));
const keyOf = (hex: string) => SigningKey.fromSeed(Buffer.from(hex, "hex"));

const shared = read("fixtures/signing-vectors.json") as {
  write: Record<"name" | "seed_hex" | "public_key_b64url" | "canonical_hex" | "signature_b64", string>[];
  webhook: [Record<"secret" | "timestamp" | "body" | "signature_header", string>];
};
const envelopes = read("sdk/envelope-vectors.json") as Record<"seed_hex" | "tenant" | "principal", string> & {
  stores: { name: string; input: Input<"store">; attestation: Attestation }[];
};

for (const vector of shared.write) {
  test(`a seed gives the same key and signature: ${vector.name}`, async () => {
    const key = await keyOf(vector.seed_hex);
    assert.equal(key.publicKey, vector.public_key_b64url);
    assert.equal(await key.sign(Buffer.from(vector.canonical_hex, "hex")), vector.signature_b64);
  });
}

test("the webhook verifies only near its time", async (t) => {
  const [{ secret, timestamp, body, signature_header }] = shared.webhook;
  const headers = new Headers({
    "X-AI-Memory-Timestamp": timestamp,
    "X-AI-Memory-Signature": signature_header,
  });
  const verifyAt = (age: number) => {
    t.mock.method(Date, "now", () => (Number(timestamp) + age) * 1000);
    return verifyWebhook(secret, headers, body).finally(() => {
      t.mock.reset();
    });
  };
  for (const age of [-300, 300]) assert.deepEqual(await verifyAt(age), JSON.parse(body));
  for (const age of [-301, 301]) await assert.rejects(verifyAt(age), /within 300 s/);
});

for (const { name, input, attestation } of envelopes.stores) {
  test(`the envelope is signed as the vector says, and the daemon takes its input: ${name}`, async () => {
    const stamp = { signedAt: attestation.signed_at, nonce: attestation.nonce };
    const key = await keyOf(envelopes.seed_hex);
    const made = await key.attest("store", input, { ...envelopes, ...stamp });
    assert.deepEqual(made, { ...attestation, key_id: key.keyId });

    const { memory, name: namespace } = await enrol();
    const stored = await memory.get({ id: (await memory.store({ ...input, namespace })).id });
    assert.deepEqual([stored.content, stored.signed_by], [input.content, namespace]);
  });
}

test("any double is read as it was signed", async () => {
  const { memory, name } = await enrol();
  const bytes = createHash("shake128", { outputLength: 8000 }).update("doubles").digest();
  const numbers = [...new Float64Array(Uint8Array.from(bytes).buffer)].filter(Number.isFinite);
  const { id } = await memory.store({ title: name, content: "Numbers.", metadata: { numbers } });
  assert.deepEqual((await memory.get({ id })).metadata.numbers, numbers);
});

test("what has no canonical form is refused", async () => {
  const { memory, name } = await enrol();
  for (const value of [NaN, Infinity, "\ud800"]) {
    await assert.rejects(memory.store({ title: name, content: "No.", metadata: { value } }), /not allowed/);
  }
});
