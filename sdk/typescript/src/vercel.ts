// An end user's memory for Vercel's AI SDK. Only this module needs the package `ai`.

import { jsonSchema, tool, type LanguageModelMiddleware, type Tool } from "ai";

import { ignoreMissedQuorum } from "./binding.js";
import type { Client } from "./client.js";
import { scopeOf } from "./user-options.js";

type Params = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"];
type Prompt = Params["prompt"];

interface UserScope {
  /** Your code names the user. Nothing that the model or the user says can change it. */
  userId: string;
  /** Reads and writes only the memories of this agent. */
  agentId?: string;
  namespace?: string;
  /** Conditions on the metadata of what is read. */
  filters?: Record<string, unknown>;
}

export interface MemoryMiddlewareOptions extends UserScope {
  /** The conversation that the turns are saved in. The context draws on all of the user's conversations. */
  runId?: string;
  /** Saved with each turn. */
  metadata?: Record<string, unknown>;
  /** The most tokens that the context may take, 1000 by default. */
  budgetTokens?: number;
  /** With `false`, the context is added and nothing is saved. */
  save?: boolean;
  /** If given, it gets each failure to read or save, and the call goes on. Otherwise the call fails. */
  onError?: (error: unknown) => void;
}

export interface SearchMemoryToolOptions extends UserScope {
  /** 10 by default. */
  limit?: number;
  /** Leaves out the application's shared memories. */
  userOnly?: boolean;
}

export interface FoundMemory {
  memory: string;
  createdAt: string;
  role?: string;
  outdated?: true;
}

function textOf(parts: readonly { type: string; text?: string }[], separator: string): string {
  return parts.flatMap(({ type, text }) => (type === "text" && text ? [text] : [])).join(separator);
}

function userTexts(prompt: Prompt): string[] {
  return prompt.flatMap((message) => (message.role === "user" ? [textOf(message.content, "\n")] : []));
}

/** What the user has said since the model last answered. A later step of a tool loop has nothing new. */
function newTurns(prompt: Prompt): string[] {
  const last = prompt.at(-1);
  const isPrefill = last?.role === "assistant" && last.content.every(({ type }) => type === "text");
  const said = isPrefill ? prompt.slice(0, -1) : prompt;
  return userTexts(said.slice(said.findLastIndex(({ role }) => role === "assistant" || role === "tool") + 1));
}

/**
 * Middleware for `wrapLanguageModel`. It adds what is known of the user to the prompt as a system message,
 * and saves the user's new turns and the model's text once the model has answered.
 */
export function memoryMiddleware(client: Client, options: MemoryMiddlewareOptions): LanguageModelMiddleware {
  // A missing user or a misspelt option fails here, where `onError` cannot hide it.
  const { user_id: userId, labels } = scopeOf(options, ["metadata", "budgetTokens", "save", "onError"]);
  const { namespace, filters, metadata, budgetTokens, onError } = options;
  const scope = { userId, agentId: labels.agent_id, appId: labels.app_id, namespace };
  let latest: { query: string | undefined; context: string } | undefined;

  function report(error: unknown, signal: AbortSignal | undefined): void {
    if (!onError || signal?.aborted) throw error;
    onError(error);
  }

  async function contextFor({ prompt, abortSignal: signal }: Params): Promise<string> {
    const turns = newTurns(prompt);
    const query = turns.length > 0 ? turns.join("\n") : userTexts(prompt).at(-1);
    // The steps of a tool loop share one context, so the provider's prompt cache stays valid.
    if (turns.length === 0 && latest && latest.query === userTexts(prompt).at(-1)) return latest.context;
    try {
      const context = await client.context(query ?? "", { ...scope, filters, budgetTokens, signal });
      latest = { query: userTexts(prompt).at(-1), context };
      return context;
    } catch (error) {
      report(error, signal);
      return "";
    }
  }

  async function save({ prompt, abortSignal: signal }: Params, answer: string): Promise<void> {
    const turns = newTurns(prompt).map((content) => ({ role: "user", content }));
    const messages = [...turns, { role: "assistant", content: answer }].filter(({ content }) =>
      content.trim(),
    );
    if (options.save === false || messages.length === 0) return;
    try {
      await client
        .add(messages, { ...scope, runId: labels.run_id, metadata, signal })
        .catch(ignoreMissedQuorum);
    } catch (error) {
      report(error, signal);
    }
  }

  return {
    specificationVersion: "v4",

    async transformParams({ params }) {
      const content = await contextFor(params);
      if (!content) return params;
      // Some providers take system messages only at the start.
      const found = params.prompt.findIndex(({ role }) => role !== "system");
      const at = found < 0 ? params.prompt.length : found;
      return { ...params, prompt: params.prompt.toSpliced(at, 0, { role: "system", content }) };
    },

    async wrapGenerate({ doGenerate, params }) {
      const result = await doGenerate();
      if (result.finishReason.unified !== "error") await save(params, textOf(result.content, ""));
      return result;
    },

    async wrapStream({ doStream, params }) {
      const result = await doStream();
      type Part = typeof result.stream extends ReadableStream<infer Item> ? Item : never;
      let answer = "";
      let hasFailed = false;
      const saving = new TransformStream<Part, Part>({
        async transform(part, controller) {
          if (part.type === "text-delta") answer += part.delta;
          if (part.type === "error") hasFailed = true;
          // The stream ends only after the save, since a serverless host may stop the process then.
          if (part.type === "finish" && !hasFailed && part.finishReason.unified !== "error") {
            await save(params, answer).catch((error: unknown) => {
              controller.enqueue({ type: "error", error });
            });
          }
          controller.enqueue(part);
        },
      });
      return { ...result, stream: result.stream.pipeThrough(saving) };
    },
  };
}

/** A tool with which the model looks up what the context left out. Its only input is the query. */
export function searchMemoryTool(
  client: Client,
  options: SearchMemoryToolOptions,
): Tool<{ query: string }, FoundMemory[]> {
  scopeOf(options, ["limit", "userOnly"]);
  const fixed = { ...options };
  return tool({
    description: "Search what is remembered about the user, including earlier conversations.",
    inputSchema: jsonSchema<{ query: string }>(
      {
        type: "object",
        properties: { query: { type: "string", description: "A question or a topic." } },
        required: ["query"],
        additionalProperties: false,
      },
      {
        validate(input) {
          const query = (input as { query?: unknown } | null)?.query;
          return typeof query === "string"
            ? { success: true, value: { query } }
            : { success: false, error: new TypeError("query must be a string") };
        },
      },
    ),
    async execute({ query }, { abortSignal: signal }): Promise<FoundMemory[]> {
      const { results } = await client.search(query, { ...fixed, signal });
      return results.map(({ memory, createdAt, role, outdated }) => ({
        memory,
        createdAt,
        role,
        outdated,
      }));
    },
  });
}
