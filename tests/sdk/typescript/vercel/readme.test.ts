import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";

import { application, world } from "../world.js";
import { scriptedModel } from "./model.js";

test("the README's examples remember a user from one process to the next", async (t) => {
  const readme = readFileSync("node_modules/ai-memory-client/README.md", "utf8");
  const [, users, vercel] = [...readme.matchAll(/```ts\n(.*?)```/gs)].map(([, snippet]) => snippet);
  const { admin } = await application();
  const env = {
    AI_MEMORY_URL: world.site.url,
    AI_MEMORY_CA_CERT: world.tls.authority,
    AI_MEMORY_API_KEY: (await admin.call("api_key_create", { principal: "app" })).key,
  };
  const run = async (script: string) =>
    (await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script], { env })).stdout;
  assert.equal(await run(String(users)), "I live in Lisbon.\n");

  const { baseURL, requests } = await scriptedModel(t, "In Lisbon.");
  const provider = `import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
    const model = createOpenAICompatible({ name: "scripted", baseURL: "${baseURL}" })("scripted");`;
  assert.equal(await run(provider + String(vercel)), "In Lisbon.\n");
  assert.match(String(requests[0]?.messages[0]?.content), /I live in Lisbon/);
});
