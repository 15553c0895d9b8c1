// Memory for an application's end users, in the shapes that mem0's clients know.

import type { Client } from "./client.js";
import { ApiError, QuorumMissed } from "./errors.js";
import type { Fields, Input, Output } from "./routes.js";
import type { Memory } from "./types.js";
import { filtersOf, limitOf, positive, scopeOf, type Scope } from "./user-options.js";
import type {
  AddOptions,
  ContextOptions,
  DeleteAllOptions,
  GetAllOptions,
  SearchOptions,
} from "./user-options.js";

const LIMITS = ["limit", "topK", "top_k"];
/** The daemon's limits on a page of a list, on a page of a recall, and on how far a recall can page. */
const [LIST_PAGE, RECALL_PAGE, RECALL_DEPTH] = [1000, 50, 500];
const REQUESTS_AT_ONCE = 8;

export interface Message {
  /** The daemon skips `system`, `developer` and `tool` messages. */
  role: string;
  /** Text, or a list of parts, of which the text parts are kept. */
  content?: string | readonly object[] | null;
  name?: string;
  created_at?: string;
  metadata?: Record<string, unknown>;
}

export interface UserMemory {
  id: string;
  memory: string;
  /** The caller's own keys, and none of the daemon's. */
  metadata: Record<string, unknown>;
  /** A `turn` is a message as it was sent. Anything else, such as a fact or a passage, is a `memory`. */
  kind: "turn" | "memory";
  /** Who spoke a turn. */
  role?: string;
  /** Absent if the memory is shared by all users. */
  userId?: string;
  runId?: string;
  agentId?: string;
  appId?: string;
  createdAt: string;
  updatedAt: string;
  /** Orders the results of one search. */
  score?: number;
  /** How likely it is to answer the query, from 0 to 1. Unlike `score`, it can be compared across queries. */
  relevance?: number;
  /** Present on a turn if a fact that it stated has been superseded. */
  outdated?: true;
}

export interface UserMemories {
  results: UserMemory[];
}

export interface Added extends Omit<Output<"user_messages">, "facts"> {
  /** The facts, or with `infer: false` the turns. `UPDATE` replaces others, and `NONE` was known already. */
  results: {
    id: string;
    memory: string;
    metadata: Fields;
    event: "ADD" | "UPDATE" | "NONE";
    supersedes: string[];
  }[];
}

export interface Deleted {
  message: string;
  /** How many memories were erased. */
  deleted: number;
  /** Present if the whole user was erased. */
  receipt?: Output<"user_erase">;
}

type Row = Memory & { score?: number; relevance?: number | null };

const isTurn = (row: Row) => row.memory_kind === "conversation";
const isSuperseded = (row: Row) => !!row.superseded_by?.length;
const textOf = (row: Row) => row.content.toLowerCase().replace(/\s+/g, " ").trim().replace(/[.!]$/, "");
/** A filter on `agent_id` also matches the daemon's own key of that name, so the caller's is checked here. */
const hasLabels = (row: Row, { labels }: Scope) =>
  Object.entries(labels).every(([key, id]) => row.own_metadata?.[key] === id);

async function inBatches<Item, Value>(items: Item[], work: (item: Item) => Promise<Value>): Promise<Value[]> {
  const values: Value[] = [];
  for (let start = 0; start < items.length; start += REQUESTS_AT_ONCE) {
    values.push(...(await Promise.all(items.slice(start, start + REQUESTS_AT_ONCE).map(work))));
  }
  return values;
}

function present(row: Row, isOutdated: boolean): UserMemory {
  const metadata = row.own_metadata ?? {};
  const text = (value: unknown) => (typeof value === "string" ? value : undefined);
  const optional = {
    // The caller's own `role` hides the speaker's.
    role: isTurn(row) && !("role" in metadata) ? text(row.metadata.role) : undefined,
    userId: row.user_id,
    runId: text(metadata.run_id),
    agentId: text(metadata.agent_id),
    appId: text(metadata.app_id),
    score: row.score,
    relevance: row.relevance,
    outdated: isOutdated || undefined,
  };
  return {
    id: row.id,
    memory: row.content,
    metadata,
    kind: isTurn(row) ? "turn" : "memory",
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    ...Object.fromEntries(Object.entries(optional).filter(([, value]) => value != null)),
  };
}

/**
 * Lets a fact stand for a turn that has the same text, and leaves out both if the fact is superseded.
 * `sources` are the facts drawn from the turns, which need not be among the rows.
 */
function current(rows: Row[], sources: Row[]): UserMemory[] {
  const facts = [...rows, ...sources].filter((row) => !isTurn(row) && row.user_id);
  const superseded = facts.filter(isSuperseded);
  const live = new Map(facts.filter((fact) => !isSuperseded(fact)).map((fact) => [textOf(fact), fact]));
  const staleTexts = new Set(superseded.map(textOf));
  const staleTurns = new Set(superseded.map((fact) => fact.metadata.atom_source_id));

  const results = new Map<string, UserMemory>();
  for (const row of rows.filter((row) => !isSuperseded(row))) {
    const fact = isTurn(row) ? live.get(textOf(row)) : undefined;
    if (isTurn(row) && !fact && staleTexts.has(textOf(row))) continue;

    const shown = fact ? { ...fact, score: row.score, relevance: row.relevance } : row;
    if (!results.has(shown.id)) results.set(shown.id, present(shown, staleTurns.has(shown.id)));
  }
  return [...results.values()];
}

async function* listed(client: Client, scope: Scope, filters: Fields | undefined, limit: number) {
  const { user_id, namespace, signal } = scope;
  const input = { user_id, namespace, filters, limit, user_only: true };
  for await (const page of client.pages("list", input, { signal })) yield page.memories;
}

async function listAll(client: Client, scope: Scope, filters: Fields | undefined): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const page of listed(client, scope, filters, LIST_PAGE)) rows.push(...page);
  return rows;
}

/** Reads pages until `limit` results remain after `current`. */
async function firstCurrent(client: Client, scope: Scope, pages: AsyncIterable<Row[]>, limit: number) {
  const [rows, sources]: [Row[], Row[]] = [[], []];
  let results: UserMemory[] = [];
  for await (const page of pages) {
    rows.push(...page.filter((row) => hasLabels(row, scope)));
    const turns = page.filter((row) => isTurn(row) && row.user_id).map(({ id }) => id);
    if (turns.length > 0) sources.push(...(await listAll(client, scope, { atom_source_id: { in: turns } })));
    results = current(rows, sources);
    if (results.length >= limit) break;
  }
  return results.slice(0, limit);
}

function timeOf(timestamp: AddOptions["timestamp"]): string | undefined {
  if (timestamp === undefined || typeof timestamp === "string") return timestamp;
  return (typeof timestamp === "number" ? new Date(timestamp * 1000) : timestamp).toISOString();
}

export async function add(
  client: Client,
  said: string | Message | readonly Message[],
  options: AddOptions,
): Promise<Added> {
  const scope = scopeOf(options, ["metadata", "infer", "customInstructions", "timestamp", "idempotencyKey"]);
  const { user_id, namespace, labels, signal } = scope;
  if (scope.conditions.length > 0) throw new TypeError("the filters of add can hold only ids; use metadata");
  const turns: Message[] = typeof said === "string" ? [{ role: "user", content: said }] : [said].flat();
  for (const own of [options.metadata, ...turns.map((turn) => turn.metadata)]) {
    const clash = Object.entries(labels).find(([key, id]) => (own?.[key] ?? id) !== id);
    if (clash)
      throw new TypeError(`metadata.${clash[0]} differs from the option that is kept under that key`);
  }
  const metadata = { ...options.metadata, ...labels };
  const time = timeOf(options.timestamp);
  // Only these members are sent, since a framework's messages may hold whole files.
  const messages = turns.map(({ role, content, name, created_at = time, metadata }) => ({
    role,
    content:
      typeof content === "object" && content ? [content].flat().filter((part) => "text" in part) : content,
    name,
    created_at,
    metadata,
  })) as Input<"user_messages">["messages"];
  const { infer, customInstructions: instructions, idempotencyKey } = options;
  const input = {
    user_id,
    namespace,
    messages,
    metadata,
    infer,
    instructions,
    conversation_id: labels.run_id,
  };
  const { facts, ...rest } = await client.call("user_messages", input, { signal, idempotencyKey });

  if (infer === false) {
    // The daemon may have skipped or redacted some, so only it knows their texts.
    const stored = await inBatches(rest.turns, (id) => client.get({ id, user_id }, { signal }));
    const results = stored.map(({ id, content, own_metadata }) => ({
      id,
      memory: content,
      metadata: own_metadata ?? {},
      event: "ADD" as const,
      supersedes: [],
    }));
    return { results, ...rest };
  }
  const results: Added["results"] = facts.map(({ id, content, action, supersedes }) => ({
    id,
    memory: content,
    metadata,
    event: supersedes.length > 0 ? "UPDATE" : action === "known" ? "NONE" : "ADD",
    supersedes,
  }));
  return { results, ...rest };
}

export async function search(
  client: Client,
  query: string,
  options: SearchOptions = {},
): Promise<UserMemories> {
  const scope = scopeOf(options, [...LIMITS, "metadata", "threshold", "userOnly", "rerank"]);
  const { user_id, namespace, signal } = scope;
  const wanted = limitOf(options) ?? 10;
  // Some hits will be dropped, so a page has room to spare.
  const limit = Math.min(wanted * 2, RECALL_PAGE);
  const filters = filtersOf(scope, options.metadata);
  const { threshold: min_relevance, userOnly: user_only } = options;
  const input = { context: query, user_id, namespace, filters, limit, min_relevance, user_only };
  async function* pages() {
    for (let offset = 0; offset + limit <= RECALL_DEPTH; offset += limit) {
      const { memories } = await client.recall({ ...input, offset }, { signal });
      yield memories;
      if (memories.length < limit) return;
    }
  }
  return { results: await firstCurrent(client, scope, pages(), wanted) };
}

export async function getAll(client: Client, options: GetAllOptions): Promise<UserMemories> {
  const scope = scopeOf(options, [...LIMITS, "metadata", "page", "pageSize"]);
  const filters = filtersOf(scope, options.metadata);
  const page = positive("page", options.page);
  const size = positive("pageSize", options.pageSize) ?? limitOf(options) ?? (page && 100);
  if (!size) {
    const rows = await listAll(client, scope, filters);
    return {
      results: current(
        rows.filter((row) => hasLabels(row, scope)),
        [],
      ),
    };
  }
  const end = size * (page ?? 1);
  // The ids of a page's turns must fit in a URL.
  const results = await firstCurrent(client, scope, listed(client, scope, filters, RECALL_PAGE), end);
  return { results: results.slice(end - size) };
}

export async function context(client: Client, query?: string, options: ContextOptions = {}): Promise<string> {
  const scope = scopeOf(options, ["metadata", "budgetTokens"]);
  const { user_id, namespace, signal } = scope;
  const filters = filtersOf(scope, options.metadata);
  const input = {
    user_id,
    namespace,
    filters,
    query: query?.trim() || undefined,
    budget_tokens: options.budgetTokens,
  };
  return (await client.call("user_context", input, { signal })).context;
}

export async function deleteAll(client: Client, options: DeleteAllOptions): Promise<Deleted> {
  const scope = scopeOf(options, [], true);
  const { user_id, namespace, labels, conditions, signal } = scope;
  if (conditions.length > 0) throw new TypeError("the filters of deleteAll can hold only ids");
  if (Object.keys(labels).length === 0 && !namespace) {
    const receipt = await client.call("user_erase", { user_id }, { signal });
    const message = receipt.memories ? "The user was erased." : "This principal had no memories of the user.";
    return { message, deleted: receipt.memories, receipt };
  }

  // An export has the archived memories too, which a list leaves out.
  const { memories } = await client.call("user_export", { user_id }, { signal });
  const doomed = memories.filter(
    (row) => (!namespace || row.namespace === namespace) && hasLabels(row, scope),
  );
  let missed = undefined as QuorumMissed | undefined;
  const erase = ({ id }: Row) =>
    client.delete({ id, user_id }, { signal }).catch((error: unknown) => {
      // That deletion is done here and will spread, so it must not hold up the others.
      if (error instanceof QuorumMissed) missed = error;
      else if (!(error instanceof ApiError && error.code === "NOT_FOUND")) throw error;
    });
  // Facts go first, because deleting a turn would move its facts to the archive.
  await inBatches(
    doomed.filter((row) => !isTurn(row)),
    erase,
  );
  await inBatches(doomed.filter(isTurn), erase);
  if (missed) throw missed;
  return { message: "The matching memories were erased.", deleted: doomed.length };
}
