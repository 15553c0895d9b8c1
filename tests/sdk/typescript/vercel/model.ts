// A scripted model on loopback, which the AI SDK reaches through its real provider for OpenAI's protocol.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { TestContext } from "node:test";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";

/** Text, a call of a tool, or a status with which the request fails. */
type Reply = string | { tool: string; input: object } | number;

interface Request {
  messages: { role: string; content: string | null }[];
  tools?: { function: { parameters: { properties: object } } }[];
  stream?: boolean;
}

function messageOf(reply: Exclude<Reply, number>) {
  if (typeof reply === "string") return { content: reply };
  const call = { name: reply.tool, arguments: JSON.stringify(reply.input) };
  return { tool_calls: [{ index: 0, id: crypto.randomUUID(), type: "function", function: call }] };
}

export async function scriptedModel(t: TestContext, ...replies: Reply[]) {
  const requests: Request[] = [];
  const server = createServer((incoming, response) => {
    void json(incoming).then((body) => {
      const request = body as Request;
      requests.push(request);
      const reply = replies.shift() ?? 400;
      if (typeof reply === "number") return response.writeHead(reply, { "retry-after-ms": "1" }).end("{}");
      const finish_reason = typeof reply === "string" ? "stop" : "tool_calls";
      if (!request.stream) {
        return response.end(JSON.stringify({ choices: [{ message: messageOf(reply), finish_reason }] }));
      }
      const pieces = typeof reply === "string" ? reply.split(/(?= )/) : [reply];
      const choices = [...pieces.map((piece) => ({ delta: messageOf(piece) })), { delta: {}, finish_reason }];
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (const choice of choices) response.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
      return response.end("data: [DONE]\n\n");
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close().closeAllConnections();
  });
  const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { model: createOpenAICompatible({ name: "scripted", baseURL })("scripted"), baseURL, requests };
}
