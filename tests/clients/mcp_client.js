// Stores and recalls with the official TypeScript clients: mcp_client.js BINARY DAEMON_URL.

import assert from "node:assert/strict";
import process from "node:process";
import { URL } from "node:url";

import * as current from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import * as v1 from "@modelcontextprotocol/sdk/client/index.js";
import * as v1Sse from "@modelcontextprotocol/sdk/client/sse.js";
import * as v1Stdio from "@modelcontextprotocol/sdk/client/stdio.js";
import * as v1Http from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [binary, url] = process.argv.slice(2);

const CURRENT = { ...current, StdioClientTransport };
const MODES = {
  auto: { sdk: CURRENT, options: { versionNegotiation: { mode: "auto" } }, revision: "2026-07-28" },
  legacy: { sdk: CURRENT, revision: "2025-11-25" },
  // Most hosts still embed version 1, which has only the handshake and does not tell the revision.
  v1: { sdk: { ...v1, ...v1Sse, ...v1Stdio, ...v1Http } },
};
const TRANSPORTS = {
  stdio: (sdk) => new sdk.StdioClientTransport({ command: binary, args: ["mcp"], env: process.env }),
  http: (sdk) => new sdk.StreamableHTTPClientTransport(new URL(`${url}/mcp`)),
  sse: (sdk) => new sdk.SSEClientTransport(new URL(`${url}/sse`)),
};

async function storeAndRecall(client, title) {
  const call = (name, input) => client.callTool({ name, arguments: input });
  const { tools } = await client.listTools();
  assert(tools.some((tool) => tool.name === "memory_recall"));

  const stored = await call("memory_store", { title, content: "The lighthouse keeper retires in May." });
  assert(!stored.isError, stored.content[0].text);

  const recalled = await call("memory_recall", { context: `lighthouse ${title}` });
  const firstRow = recalled.content[0].text.split("]:\n")[1];
  assert(firstRow.startsWith(JSON.parse(stored.content[0].text).id), firstRow);

  assert((await call("memory_get", { id: "missing" })).isError);

  const prompt = await client.getPrompt({ name: "recall-first", arguments: { namespace: "harbour" } });
  assert.match(prompt.messages[0].content.text, /harbour/);

  const { resources } = await client.listResources();
  const { contents } = await client.readResource({ uri: `${resources[0].uri}?project=harbour` });
  assert.equal(contents[0].mimeType, "text/markdown");
}

for (const [mode, { sdk, options, revision }] of Object.entries(MODES)) {
  for (const [transport, open] of Object.entries(TRANSPORTS)) {
    const title = `${transport} ${mode}`;
    const client = new sdk.Client({ name: "harbour-master", version: "1" }, options);
    await client.connect(open(sdk));
    try {
      assert.equal(client.getNegotiatedProtocolVersion?.(), revision, title);
      await storeAndRecall(client, title);
    } finally {
      await client.close();
    }
  }
}
