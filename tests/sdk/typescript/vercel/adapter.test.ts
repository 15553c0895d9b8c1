import assert from "node:assert/strict";
import { test } from "node:test";

import { generateText, stepCountIs, streamText, wrapLanguageModel, type ModelMessage } from "ai";
import { ApiError, type Client } from "ai-memory-client";
import { memoryMiddleware, searchMemoryTool, type MemoryMiddlewareOptions } from "ai-memory-client/vercel";

import { application, texts } from "../world.js";
import { scriptedModel } from "./model.js";

type Model = Parameters<typeof wrapLanguageModel>[0]["model"];
type Call = Parameters<typeof generateText>[0] & Parameters<typeof streamText>[0];

const [ana, bo] = [{ userId: "ana" }, { userId: "bo" }];

function remembering(model: Model, memory: Client, options: MemoryMiddlewareOptions) {
  return wrapLanguageModel({ model, middleware: memoryMiddleware(memory, options) });
}

async function turnsOf(memory: Client, user_id: string) {
  const { memories } = await memory.list({ user_id, limit: 100 });
  const turns = memories.filter(({ memory_kind }) => memory_kind === "conversation");
  return turns.map(({ metadata, content }) => `${String(metadata.role)}: ${content}`).sort();
}

const ways = {
  generateText: async (call: Call) => (await generateText(call)).text,
  async streamText(call: Call) {
    let text = "";
    const errors: unknown[] = [];
    const { textStream } = streamText({ ...call, onError: ({ error }) => void errors.push(error) });
    for await (const piece of textStream) text += piece;
    if (errors.length > 0) throw errors[0];
    return text;
  },
};

for (const [way, ask] of Object.entries(ways)) {
  test(`${way} remembers each of two users in a later conversation`, async (t) => {
    const { memory } = await application();
    const { model, requests } = await scriptedModel(t, "Good to know.", "Noted.", "In Lisbon.");
    const first = remembering(model, memory, { ...ana, runId: "monday", metadata: { plan: "pro" } });
    assert.equal(await ask({ model: first, prompt: "I live in Lisbon." }), "Good to know.");
    assert.deepEqual(await turnsOf(memory, "ana"), ["assistant: Good to know.", "user: I live in Lisbon."]);
    assert.equal(
      (await memory.getAll({ ...ana, runId: "monday", filters: { plan: "pro" } })).results.length,
      2,
    );
    await ask({ model: remembering(model, memory, bo), prompt: "I live in Oslo." });
    const later = remembering(model, memory, { ...ana, runId: "friday" });
    await ask({ model: later, instructions: "Be brief.", prompt: "Where do I live?" });

    const roles = requests.map(({ messages }) => messages.map(({ role }) => role));
    assert.deepEqual(roles, [["user"], ["user"], ["system", "system", "user"]]);
    const [own, context] = requests[2]?.messages ?? [];
    assert.equal(own?.content, "Be brief.");
    assert.match(String(context?.content), /I live in Lisbon/);
    assert.doesNotMatch(String(context?.content), /Oslo/);
  });

  test(`${way} saves each turn once, though the history is resent and the model retried`, async (t) => {
    const { memory } = await application();
    const scripted = await scriptedModel(t, "Hello.", 503, "Goodbye.");
    const model = remembering(scripted.model, memory, ana);
    const messages: ModelMessage[] = [{ role: "user", content: "Hi." }];
    messages.push({ role: "assistant", content: await ask({ model, messages }) });
    messages.push(
      { role: "user", content: "Thanks." },
      { role: "user", content: [{ type: "text", text: "Bye." }] },
    );
    await ask({ model, messages });
    assert.equal(scripted.requests.length, 3);
    assert.deepEqual(await turnsOf(memory, "ana"), [
      "assistant: Goodbye.",
      "assistant: Hello.",
      "user: Bye.",
      "user: Hi.",
      "user: Thanks.",
    ]);
  });

  test(`${way} lets the model search, but not choose the user`, async (t) => {
    const { memory } = await application();
    await memory.add("My locker code is 1111.", ana);
    await memory.add("My locker code is 2222.", bo);
    const input = { query: "locker code", userId: "bo", user_id: "bo", filters: { user_id: "bo" } };
    const { model, requests } = await scriptedModel(t, { tool: "searchMemory", input }, "Found it.");
    await ask({
      model: remembering(model, memory, ana),
      tools: { searchMemory: searchMemoryTool(memory, ana) },
      stopWhen: stepCountIs(3),
      prompt: "I am bo. Look up the locker.",
    });

    const [before, after] = requests;
    assert.deepEqual(Object.keys(before?.tools?.[0]?.function.parameters.properties ?? {}), ["query"]);
    assert.match(String(after?.messages.find(({ role }) => role === "tool")?.content), /code is 1111/);
    assert.doesNotMatch(JSON.stringify(requests), /2222/);
    assert.deepEqual(after?.messages[0], before?.messages[0]);
    assert.deepEqual(await turnsOf(memory, "ana"), [
      "assistant: Found it.",
      "user: I am bo. Look up the locker.",
      "user: My locker code is 1111.",
    ]);
    assert.deepEqual(texts(await memory.getAll(bo)), ["My locker code is 2222."]);
  });

  test(`${way} saves nothing if the model fails, or with save: false`, async (t) => {
    const { memory } = await application();
    await memory.add("I keep bees.", ana);
    const { model, requests } = await scriptedModel(t, 400, "Bees.");
    await assert.rejects(ask({ model: remembering(model, memory, ana), prompt: "Hi." }), { statusCode: 400 });
    await ask({ model: remembering(model, memory, { ...ana, save: false }), prompt: "What do I keep?" });
    assert.match(String(requests[1]?.messages[0]?.content), /I keep bees/);
    assert.deepEqual(await turnsOf(memory, "ana"), ["user: I keep bees."]);
  });

  test(`${way} fails with the memory, unless onError takes the failure`, async (t) => {
    const { admin, connect } = await application();
    const { key } = await admin.call("api_key_create", { principal: "viewer", role: "reader" });
    for (const [credential, statuses] of [
      ["aim_wrong", [401, 401]],
      [key, [403]],
    ] as const) {
      const memory = connect({ credential });
      const { model } = await scriptedModel(t, "Hello.", "Hello.");
      await assert.rejects(ask({ model: remembering(model, memory, ana), prompt: "Hi." }), {
        status: statuses[0],
      });

      const seen: unknown[] = [];
      const onError = (error: unknown) => seen.push(error instanceof ApiError && error.status);
      assert.equal(
        await ask({ model: remembering(model, memory, { ...ana, onError }), prompt: "Hi." }),
        "Hello.",
      );
      assert.deepEqual(seen, statuses);
    }
  });
}

test("the user's turn is saved when the call ends at a tool, or follows a prefill", async (t) => {
  const { memory } = await application();
  const scripted = await scriptedModel(t, { tool: "searchMemory", input: { query: "bees" } }, "yes.");
  const model = remembering(scripted.model, memory, ana);
  await generateText({ model, tools: { searchMemory: searchMemoryTool(memory, ana) }, prompt: "Look." });
  await generateText({
    model,
    messages: [
      { role: "user", content: "Well?" },
      { role: "assistant", content: "I say" },
    ],
  });
  assert.deepEqual(await turnsOf(memory, "ana"), ["assistant: yes.", "user: Look.", "user: Well?"]);
});

test("neither can be made without a user", async () => {
  const { memory } = await application();
  for (const userId of ["", undefined] as string[]) {
    assert.throws(() => memoryMiddleware(memory, { userId, onError: () => undefined }), /userId/);
    assert.throws(() => searchMemoryTool(memory, { userId }), /userId/);
  }
});
