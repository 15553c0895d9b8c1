import assert from "node:assert/strict";
import { test } from "node:test";

import { ApiError, ProfileNotLoaded, type Operation } from "ai-memory-client";

import { enrol, take, thrown, world } from "./world.js";

const ids = (rows: { id: string }[]) => rows.map(({ id }) => id);

test("a memory is signed through its whole life", async () => {
  const { memory, name } = await enrol();
  const stored = await memory.store({ title: name, content: "We deploy on Tuesdays.", tier: undefined });
  const { id } = stored;
  assert.equal(stored.attest_level, "agent_attested");
  assert.deepEqual(ids((await memory.recall({ context: "when do we deploy" })).memories), [id]);
  assert.deepEqual(ids((await memory.search({ query: "tuesdays" })).results), [id]);

  const edited = await memory.update({ id, content: "On Fridays.", metadata: { at: new Date(0) } });
  assert.deepEqual([edited.signed_by, edited.metadata.at], [name, "1970-01-01T00:00:00.000Z"]);
  assert.equal((await memory.promote({ id })).tier, "long");
  const other = await memory.store({ title: `${name} 2`, content: "Never before a holiday." });
  assert.ok((await memory.link({ source_id: id, target_id: other.id })).linked);
  assert.equal((await memory.call("kg_query", { source_id: id })).count, 1);
  assert.ok((await memory.delete({ id })).deleted);
  await assert.rejects(memory.get({ id }), { name: "ApiError", status: 404, code: "NOT_FOUND" });
});

test("every operation reaches the daemon as it was signed", async () => {
  const memory = (await enrol("admin", world.spare, "ana")).connect({ retries: 0 });
  const refused: Record<string, unknown> = {};
  for (const [name, input] of Object.entries(world.examples.inputs)) {
    await memory.call(name as Operation, input).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
      if (!new RegExp(world.examples.beyond).test(error.message)) refused[name] = error.code;
    });
  }
  assert.deepEqual(refused, world.examples.refused);
});

test("each row of a bulk store is signed", async () => {
  const { memory, name } = await enrol();
  const memories = ["one", "", "three"].map((content, n) => ({ title: `${name} ${n}`, content }));
  const { results } = await memory.bulkStore({ memories });
  assert.deepEqual(
    results.map((row) => ("attest_level" in row ? row.attest_level : "code" in row && row.code)),
    ["agent_attested", "VALIDATION_FAILED", "agent_attested"],
  );
});

test("a refusal keeps its code and details", async () => {
  const { memory, connect, name } = await enrol();
  const note = { title: name, content: "First." };
  await assert.rejects(connect({ signingKey: undefined, autoSign: false }).store(note), {
    code: "ATTESTATION_FAILED",
  });
  const { id } = await memory.store(note);
  const refused = await thrown(ApiError, memory.store({ ...note, content: "Second." }));
  assert.equal(refused.body.existing_id, id);
});

test("text stays text in paths and queries", async () => {
  const { memory, name } = await enrol();
  const namespace = `${name}/büro?a=1&b#c%2F+$&`;
  const { id } = await memory.store({ title: name, content: "Rules.", namespace });
  await memory.call("namespace_set_standard", { namespace, id });
  assert.equal((await memory.call("namespace_get_standard", { namespace })).standard_id, id);
  assert.deepEqual(ids((await memory.list({ namespace })).memories), [id]);
  await assert.rejects(memory.get({ id: `${id}/history` }), { code: "VALIDATION_FAILED" });
  for (const id of ["", ".", ".."]) await assert.rejects(memory.delete({ id }), /id is not a valid id/);
});

test("pages follow cursors, offsets and events", async () => {
  const { memory, name: namespace } = await enrol();
  const memories = [0, 1, 2, 3, 4].map((n) => ({ title: `${n}`, content: `Row ${n}.`, namespace }));
  const stored = (await memory.bulkStore({ memories })).ids;

  const listed = ids((await memory.list({ namespace })).memories);
  const lists = await take(9, memory.pages("list", { namespace, limit: 3, offset: 1 }));
  assert.deepEqual(
    lists.map((page) => ids(page.memories)),
    [listed.slice(1, 4), listed.slice(4)],
  );
  const events = await take(9, memory.pages("events", { namespace, limit: 3, since: "2000-01-01" }));
  assert.deepEqual(
    events.map((page) => page.events.map((event) => event.memory_id)),
    [stored.slice(0, 3), stored.slice(3)],
  );
  const id = String(stored[0]);
  for (const content of ["Second.", "Third."]) await memory.update({ id, content });
  const history = await take(9, memory.pages("history", { id, limit: 2 }));
  assert.deepEqual(
    history.map((page) => page.revisions.map(({ version }) => version)),
    [[3, 2], [1], []],
  );
});

test("a profile is required", async () => {
  const { memory } = await enrol();
  await memory.requireProfile("graph");
  const { missing } = await thrown(ProfileNotLoaded, memory.requireProfile("admin"));
  assert.deepEqual(missing, ["governance", "lifecycle"]);
  await assert.rejects(memory.requireProfile("grahp"), /unknown profile/);
});

test("what does not compile would not work", async () => {
  const { memory } = await enrol();
  // @ts-expect-error The content is missing.
  await assert.rejects(memory.store({ title: "a" }), { status: 400 });
  // @ts-expect-error There is no such tier.
  await assert.rejects(memory.store({ title: "a", content: "b", tier: "eternal" }), { status: 400 });
  // @ts-expect-error The input is required.
  await assert.rejects(memory.call("recall"), { status: 400 });
  // @ts-expect-error There is no such operation.
  await assert.rejects(memory.call("toString"), /no operation/);
  // @ts-expect-error It has no pages.
  assert.equal((await take(9, memory.pages("whoami"))).length, 1);
});
