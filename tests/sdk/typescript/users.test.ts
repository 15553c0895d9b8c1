import assert from "node:assert/strict";
import { test } from "node:test";

import { Client, type DeleteAllOptions, type UserOptions } from "ai-memory-client";

import { application, texts, unique, world } from "./world.js";

const [ana, bo] = [{ userId: "ana" }, { userId: "bo" }];
const sorted = async (found: Promise<Parameters<typeof texts>[0]>) => texts(await found).sort();

test("two users are remembered apart, and one is erased", async () => {
  const { memory } = await application();
  const chat = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "I live in Lisbon." },
    { role: "assistant", content: [{ type: "text", text: "Lisbon is lovely." }] },
  ];
  const added = await memory.add(chat, ana);
  assert.deepEqual(
    added.results.map(({ memory, event }) => [memory, event]),
    [["I live in Lisbon.", "ADD"]],
  );
  assert.deepEqual([added.turns.length, added.skipped], [2, 1]);
  await memory.add("I live in Oslo.", bo);

  const {
    results: [first],
  } = await memory.search("where do I live", ana);
  assert.deepEqual(
    [first?.id, first?.memory, first?.kind, first?.userId, typeof first?.score],
    [added.results[0]?.id, "I live in Lisbon.", "memory", "ana", "number"],
  );
  assert.deepEqual(texts(await memory.search("where do I live", bo)), ["I live in Oslo."]);
  const all = (await memory.getAll(ana)).results.map(({ memory, role }) => [memory, role]);
  assert.deepEqual(all.sort(), [
    ["I live in Lisbon.", undefined],
    ["Lisbon is lovely.", "assistant"],
  ]);
  const context = await memory.context("where do I live", ana);
  assert.match(context, /Lisbon/);
  assert.doesNotMatch(context, /Oslo/);
  assert.match(await memory.context(bo), /Oslo/);

  const { deleted, receipt } = await memory.deleteAll(ana);
  assert.deepEqual([deleted, typeof receipt?.receipt_id], [3, "string"]);
  assert.deepEqual(await memory.getAll(ana), { results: [] });
  assert.equal(await memory.context("where do I live", ana), "");
  assert.deepEqual(texts(await memory.getAll(bo)), ["I live in Oslo."]);
});

test("the user is found in each of mem0's spellings", async () => {
  const { memory } = await application();
  await memory.add("I like wasps.", bo);
  const spellings: ((id: string) => UserOptions)[] = [
    (userId) => ({ userId }),
    (user_id) => ({ user_id }),
    (user_id) => ({ filters: { user_id } }),
    (user_id) => ({ filters: { AND: [{ user_id }] } }),
    (user_id) => ({ filters: { OR: [{ user_id }] }, userId: user_id }),
  ];
  for (const spell of spellings) {
    const user = spell(unique());
    await memory.add({ role: "user", content: "I like bees." }, user);
    assert.deepEqual(texts(await memory.search("like", user)), ["I like bees."]);
    assert.deepEqual(texts(await memory.getAll(user)), ["I like bees."]);
    assert.equal((await memory.deleteAll(user)).deleted, 2);
  }
});

test("any text is an id", async () => {
  const { memory } = await application();
  const ids = ["ana+x@example.com", "a/b", "a%2Fb", "a/../b", "Łukasz", "a b?c#d&e", " a", "*", "...", "😀"];
  for (const [n, userId] of ids.entries()) await memory.add(`I own ${n} bees.`, { userId });
  for (const [n, userId] of ids.entries()) {
    const { results } = await memory.getAll({ userId });
    assert.deepEqual(
      results.map((one) => [one.userId, one.memory]),
      [[userId, `I own ${n} bees.`]],
    );
    assert.match(await memory.context("bees", { userId }), new RegExp(`own ${n} bees`));
    assert.equal((await memory.deleteAll({ userId })).deleted, 2);
  }
  for (const userId of [".", ".."]) {
    await assert.rejects(memory.add("Hello.", { userId }), /a URL's path cannot hold/);
    await assert.rejects(memory.deleteAll({ userId }), /a URL's path cannot hold/);
  }
});

test("a call that does not name one user is never sent", async () => {
  // A request would end as `Unreachable`.
  const memory = new Client({ url: `${world.proxy}/${unique()}/stall`, timeoutMs: 100, retries: 0 });
  const unfit = [
    undefined,
    null,
    "ana",
    {},
    { userId: undefined },
    { userId: null },
    { userId: "" },
    { userId: 7 },
    { userId: "\ud800" },
    { runId: "r" },
    { filters: { agent_id: "a" } },
    { userId: "ana", user_id: "bo" },
    { userId: "ana", filters: { user_id: "bo" } },
    { filters: { user_id: { in: ["ana", "bo"] } } },
    { filters: { user_id: "*" } },
    { userId: "ana", filters: { OR: [{ user_id: "ana" }, { user_id: "bo" }] } },
    { userId: "ana", filters: { NOT: { user_id: "ana" } } },
    { userId: "ana", runId: "" },
    { userId: "ana", runID: "r" },
  ] as UserOptions[];
  for (const options of unfit) {
    const calls = [
      memory.add("Hello.", options),
      memory.search("hello", options),
      memory.context("hello", options),
      memory.getAll(options),
      memory.deleteAll(options),
    ];
    await Promise.all(calls.map((call) => assert.rejects(call, TypeError, JSON.stringify(options))));
  }
  const wider: DeleteAllOptions[] = [
    { runId: undefined },
    { namespace: undefined },
    { filters: undefined },
    { filters: { run_id: undefined } },
    { filters: { team: "web" } },
  ];
  for (const options of wider) await assert.rejects(memory.deleteAll({ ...ana, ...options }), TypeError);
  await assert.rejects(memory.add("Hi.", { ...ana, runId: "a", metadata: { run_id: "b" } }), /differs/);
  await assert.rejects(memory.search("hello", { ...ana, topK: 0 }), /above 0/);
});

test("a caller's metadata keys are its own, and can be filtered", async () => {
  const { memory } = await application();
  const metadata = { scope: "billing", agent_id: "clerk", role: "vip", family: "Ng", team: "web", seats: 3 };
  await memory.add("I like tea.", { ...ana, metadata });
  await memory.add("I like coffee.", { ...ana, metadata: { team: "ops", seats: 9 } });

  const { results } = await memory.search("like", { ...ana, filters: { scope: "billing" } });
  assert.deepEqual(
    results.map((one) => [one.memory, one.metadata]),
    [["I like tea.", metadata]],
  );
  const many = { filters: { AND: [{ user_id: "ana" }, { seats: { gt: 5 } }] } };
  assert.deepEqual(texts(await memory.getAll(many)), ["I like coffee."]);
  assert.deepEqual(texts(await memory.getAll({ ...ana, metadata: { team: "web" } })), ["I like tea."]);
  const either = { OR: [{ team: "web" }, { team: "ops" }] };
  assert.equal((await memory.getAll({ ...ana, filters: either })).results.length, 2);
  assert.doesNotMatch(await memory.context("like", { ...ana, filters: { team: "web" } }), /coffee/);
});

test("a run, an agent or a namespace narrows a read and an erasure", async () => {
  const { memory } = await application();
  await memory.add("I like tea.", { ...ana, runId: "monday", agentId: "cook" });
  await memory.add("I like jazz.", { ...ana, runId: "monday", agentId: "dj" });
  await memory.add("I like rain.", { ...ana, runId: "friday" });
  await memory.add("I like snow.", { ...ana, namespace: "weather" });
  await memory.add("I like figs.", { ...bo, runId: "monday" });
  assert.deepEqual(await sorted(memory.search("like", { ...ana, run_id: "monday" })), [
    "I like jazz.",
    "I like tea.",
  ]);
  const [cooked] = (await memory.getAll({ filters: { user_id: "ana", agent_id: "cook" } })).results;
  assert.deepEqual([cooked?.memory, cooked?.runId, cooked?.agentId], ["I like tea.", "monday", "cook"]);

  // The daemon's own `agent_id` of each of these memories is the principal's name.
  assert.deepEqual(await memory.getAll({ ...ana, agentId: "app" }), { results: [] });
  assert.equal((await memory.deleteAll({ ...ana, agentId: "app" })).deleted, 0);
  assert.equal((await memory.deleteAll({ ...ana, runId: "monday", agentId: "dj" })).deleted, 2);
  assert.equal((await memory.deleteAll({ ...ana, namespace: "weather" })).deleted, 2);
  assert.deepEqual(await sorted(memory.getAll(ana)), ["I like rain.", "I like tea."]);

  await memory.call("archive", { ...{ user_id: "ana" }, ids: [String(cooked?.id)] });
  const { deleted, receipt } = await memory.deleteAll({ ...ana, runId: "monday" });
  assert.deepEqual([deleted, receipt], [2, undefined]);
  assert.doesNotMatch(
    JSON.stringify(await memory.call("user_export", { user_id: "ana" })),
    /tea\.|jazz|snow/,
  );
  assert.deepEqual(texts(await memory.getAll(ana)), ["I like rain."]);
  assert.deepEqual(texts(await memory.getAll(bo)), ["I like figs."]);
});

test("a superseded fact is not returned, even as its turn", async () => {
  const { memory } = await application();
  const mixed = "I drive a Fiat. Where can it be serviced?";
  const old = [await memory.add("I live in Berlin.", ana), await memory.add(mixed, ana)];
  const now = ["I live in Paris.", "I drive a Volvo."];
  for (const [n, { results }] of old.entries()) {
    await memory.store({ user_id: "ana", content: String(now[n]), supersedes: results.map(({ id }) => id) });
  }
  for (const limit of [1, 10]) {
    const { results } = await memory.search("live in Berlin", { ...ana, limit });
    assert.deepEqual(texts({ results: results.filter(({ outdated }) => !outdated) }), ["I live in Paris."]);
    assert.doesNotMatch(JSON.stringify(results), /Berlin/);
  }
  for (const options of [ana, { ...ana, limit: 10 }]) {
    const { results } = await memory.getAll(options);
    assert.deepEqual(results.map(({ memory, outdated }) => [memory, outdated]).sort(), [
      [mixed, true],
      ["I drive a Volvo.", undefined],
      ["I live in Paris.", undefined],
    ]);
  }
});

test("a repeated fact is known, and is returned once", async () => {
  const { memory } = await application();
  const [first, second] = [await memory.add("I like bees.", ana), await memory.add("I like bees.", ana)];
  assert.deepEqual(
    second.results.map(({ id, event }) => [id, event]),
    [[first.results[0]?.id, "NONE"]],
  );
  assert.deepEqual(texts(await memory.search("bees", ana)), ["I like bees."]);
  assert.deepEqual(texts(await memory.getAll(ana)), ["I like bees."]);
});

test("without inference, the results are the turns as they were stored", async () => {
  const { memory } = await application();
  const secret = `ghp_${"a1B2".repeat(9)}`;
  const chat = [
    { role: "tool", content: "42" },
    { role: "user", content: `My token is ${secret}` },
    { role: "assistant", content: "Noted.", metadata: { model: "small" } },
  ];
  const added = await memory.add(chat, { ...ana, infer: false, timestamp: 1_700_000_000 });
  assert.deepEqual(
    added.results.map(({ id }) => id),
    added.turns,
  );
  assert.match(texts(added).join("|"), /^My token is .*\|Noted\.$/);
  assert.ok(!JSON.stringify(added).includes(secret));
  assert.deepEqual(added.results[1]?.metadata, { model: "small" });
  const { results } = await memory.getAll(ana);
  assert.deepEqual(
    results.map(({ kind, createdAt }) => [kind, createdAt.slice(0, 10)]),
    [1, 2].map(() => ["turn", "2023-11-14"]),
  );
});

test("limits and pages count the results, and not the rows behind them", async () => {
  const { memory } = await application();
  const said = Array.from({ length: 70 }, (_, n) => `I own a hive named ${unique()} in field ${n}.`);
  await memory.add(
    said.map((content) => ({ role: "user", content })),
    ana,
  );
  const all = texts(await memory.getAll(ana));
  assert.deepEqual(all.toSorted(), said.toSorted());
  assert.deepEqual(texts(await memory.getAll({ ...ana, topK: 3 })), all.slice(0, 3));
  assert.deepEqual(texts(await memory.getAll({ ...ana, page: 2, pageSize: 40 })), all.slice(40));
  for (const [limit, count] of [
    [undefined, 10],
    [3, 3],
    [60, 60],
    [200, 70],
  ]) {
    const found = texts(await memory.search("hive", { ...ana, limit }));
    assert.deepEqual([found.length, new Set(found).size], [count, count]);
  }
  assert.deepEqual(texts(await memory.search("hive insurance premiums", { ...ana, threshold: 0.99 })), []);
  const contextOf = (budgetTokens: number) => memory.context("hive", { ...ana, budgetTokens });
  assert.ok((await contextOf(100)).length * 3 < (await contextOf(1000)).length);
});

test("a search sees the shared memories, which are no user's to list or erase", async () => {
  const { memory } = await application();
  await memory.store({ title: "Refunds", content: "Refunds take five days." });
  await memory.add("I want refunds in cash.", ana);
  const { results } = await memory.search("refunds", ana);
  assert.deepEqual(results.map(({ userId }) => userId ?? "shared").sort(), ["ana", "shared"]);
  for (const own of [memory.search("refunds", { ...ana, userOnly: true }), memory.getAll(ana)]) {
    assert.deepEqual(texts(await own), ["I want refunds in cash."]);
  }
  const byWords = async () => (await memory.search({ query: "refunds" })).results.map(({ title }) => title);
  assert.deepEqual(await byWords(), ["Refunds"]);
  await memory.deleteAll(ana);
  assert.deepEqual(await byWords(), ["Refunds"]);
});
