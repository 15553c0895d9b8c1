import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtemp, readdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { ApiError, QuorumMissed, SigningKey, Unreachable, type Client } from "ai-memory-client";

import { application, operator, texts, thrown, unique, world } from "./world.js";

const note = () => ({ title: unique(), content: `Note ${unique()}.` });
const levelOf = async (memory: Client) => (await memory.store(note())).attest_level;

async function keysOf(admin: Client, principal = "app") {
  const { agents } = await admin.call("agent_list");
  return agents.find(({ agent_id }) => agent_id === principal)?.keys ?? [];
}

test("concurrent first writes bind one key, and reads bind none", async () => {
  const { memory, admin } = await application();
  await memory.list();
  assert.deepEqual(await keysOf(admin), []);
  const levels = await Promise.all(Array.from({ length: 12 }, () => levelOf(memory)));
  assert.deepEqual(new Set(levels), new Set(["agent_attested"]));
  assert.equal((await memory.bulkStore({ memories: [note(), note()] })).created, 2);
  assert.equal((await keysOf(admin)).length, 1);
});

test("200 pods share an API key, and the first can still write", async () => {
  const { connect, admin } = await application();
  const first = connect();
  await levelOf(first);
  const levels = await Promise.all(Array.from({ length: 199 }, () => levelOf(connect())));
  assert.deepEqual(new Set([...levels, await levelOf(first)]), new Set(["agent_attested"]));
  assert.equal((await keysOf(admin)).length, 200);
});

test("a fresh process writes no file", async () => {
  const { admin } = await application();
  const home = await mkdtemp(join(tmpdir(), "home"));
  const env = {
    HOME: home,
    AI_MEMORY_URL: world.site.url,
    AI_MEMORY_CA_CERT: world.tls.authority,
    AI_MEMORY_API_KEY: (await admin.call("api_key_create", { principal: "pod" })).key,
  };
  const script = `import { Client } from "ai-memory-client";
    console.log((await new Client().add("I keep bees.", { userId: "ana" })).turns.length);`;
  assert.equal(
    String(execFileSync(process.execPath, ["--input-type=module", "--eval", script], { env })),
    "1\n",
  );
  assert.deepEqual(await readdir(home), []);
});

test("a keyless daemon, a JWT and the operator's token all sign", async () => {
  const callers = [
    operator(world.keyless, { credential: "" }),
    operator(world.keyless, { credential: "", agentId: "named" }),
    operator(world.mixed, { credential: world.jwt }),
    operator(world.mixed),
  ];
  const signers = [];
  for (const memory of callers) {
    const { credential, principal } = await memory.whoami();
    const { id } = await memory.store(note());
    signers.push([credential, (await memory.get({ id })).signed_by === principal]);
  }
  assert.deepEqual(
    signers,
    ["keyless", "keyless", "jwt", "operator_token"].map((kind) => [kind, true]),
  );
});

test("the operator signs in each tenant that a call names", async () => {
  const memory = operator();
  for (const { tenant } of [await application(), await application()]) {
    assert.equal((await memory.store({ ...note(), tenant })).attest_level, "agent_attested");
  }
});

test("a fleet key goes on unsigned, and the daemon decides", async () => {
  const agentId = unique();
  const memory = operator(world.mixed, { credential: world.fleetKey, agentId });
  await assert.rejects(memory.store(note()), { code: "ATTESTATION_FAILED", message: /must be signed/ });
  assert.equal((await memory.whoami()).is_registered, false);

  const trusting = operator(world.trusting, { credential: world.fleetKey, agentId });
  assert.equal(await levelOf(trusting), "claimed");
});

test("a user's token writes unsigned, and only for its user", async () => {
  const { memory, connect, admin } = await application(world.mixed);
  const { token } = await memory.call("user_token", { user_id: "ana" });
  const hers = connect({ credential: token });
  await hers.add("I keep bees.", { userId: "ana" });
  assert.deepEqual(texts(await memory.getAll({ userId: "ana" })), ["I keep bees."]);
  await assert.rejects(hers.add("I keep wasps.", { userId: "bo" }), { status: 403 });
  assert.deepEqual(await keysOf(admin), []);
});

test("a write binds a key only if the daemon wants it signed", async () => {
  const { memory, admin } = await application();
  await memory.call("action_create", { kind: "task", title: "Plan", namespace: "shop" });
  assert.deepEqual(await keysOf(admin), []);
  assert.ok((await memory.call("notify", { target_agent_id: "app", title: "Hello", payload: "There." })).id);
  assert.equal((await keysOf(admin)).length, 1);
});

test("a document larger than a signed memory may be is signed too", async () => {
  const { memory } = await application();
  const sections = Array.from(
    { length: 300 },
    (_, n) => `# Part ${n}\n\n${`Step ${n} of the manual. `.repeat(160)}`,
  );
  const content = sections.join("\n\n");
  assert.ok(content.length > 2 ** 20);
  assert.ok((await memory.call("document_store", { title: "Manual", content })).parts >= 300);
});

test("a revoked key is replaced, once", async () => {
  const { memory, admin } = await application();
  await levelOf(memory);
  await admin.call("revoke_key", { agent_id: "app" });
  const levels = await Promise.all([1, 2, 3, 4].map(() => levelOf(memory)));
  assert.deepEqual(new Set(levels), new Set(["agent_attested"]));
  assert.equal((await keysOf(admin)).filter(({ revoked_at }) => !revoked_at).length, 1);

  await admin.call("revoke_key", { agent_id: "app" });
  const refused = await memory.bulkStore({ memories: [note()] });
  assert.deepEqual(
    refused.errors.map(({ code }) => code),
    ["ATTESTATION_FAILED"],
  );
  assert.equal((await memory.bulkStore({ memories: [note()] })).created, 1);
});

test("the key follows a credential that becomes another principal's", async () => {
  const { connect, admin } = await application();
  let key = "";
  const memory = connect({ credential: () => key });
  for (const principal of ["ana", "bo"]) {
    ({ key } = await admin.call("api_key_create", { principal }));
    const { id } = await memory.store(note());
    assert.equal((await memory.get({ id })).signed_by, principal);
  }
});

test("a binding that failed, or that one caller gave up on, harms no other write", async () => {
  const { connect, admin } = await application();
  const { key } = await admin.call("api_key_create", { principal: "app" });
  let credential = "aim_wrong";
  const memory = connect({ credential: () => credential });
  assert.equal((await thrown(ApiError, memory.store(note()))).status, 401);

  credential = key;
  const impatient = new AbortController();
  const [abandoned, patient] = [memory.store(note(), { signal: impatient.signal }), levelOf(memory)];
  impatient.abort();
  await assert.rejects(abandoned, { name: "AbortError" });
  assert.equal(await patient, "agent_attested");
});

test("a write whose answer is lost is repeated with its own key, and not the binding's", async () => {
  const { connect, memory } = await application();
  const lossy = connect({ url: `${world.proxy}/${unique()}/lose`, retries: 0 });
  const { idempotencyKey } = await thrown(Unreachable, lossy.add("I keep bees.", { userId: "ana" }));
  await lossy.add("I keep bees.", { userId: "ana", idempotencyKey });
  const { memories } = await memory.list({ user_id: "ana" });
  assert.equal(memories.filter(({ memory_kind }) => memory_kind === "conversation").length, 1);
});

test("a binding that misses its quorum still signs", async () => {
  const name = unique();
  const issued = await thrown(
    QuorumMissed,
    operator(world.lonely).call("api_key_create", { principal: name }),
  );
  const memory = operator(world.lonely, { credential: String(issued.result.key) });
  const { id } = await thrown(QuorumMissed, memory.store(note()));
  assert.equal((await memory.get({ id: String(id) })).signed_by, name);
});

test("a caller's own signature is sent as it is", async () => {
  const { memory, connect, admin } = await application();
  const signingKey = await SigningKey.generate();
  assert.equal((await connect({ signingKey }).bindKey()).key_id, signingKey.keyId);
  const input = note();
  const attestation = await signingKey.attest("store", input, await memory.whoami());
  const signed = { ...input, attestation };
  assert.equal((await memory.store(signed)).attest_level, "agent_attested");
  assert.equal((await keysOf(admin)).length, 1);
});
