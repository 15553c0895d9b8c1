// The options of the calls for an end user, in the spellings that mem0's clients take.

import type { Fields } from "./routes.js";

/** The ids that are kept as metadata under these keys, and that narrow a call within one user. */
const LABELS = ["run_id", "agent_id", "app_id"] as const;
const IDS = ["user_id", ...LABELS] as const;
const COMMON = [...IDS, "filters", "namespace", "signal"];

type Id = (typeof IDS)[number];
export type Labels = Partial<Record<(typeof LABELS)[number], string>>;

export interface UserOptions {
  /** Any text. It is required: here, as `user_id`, or in `filters`. */
  userId?: string;
  user_id?: string;
  /** A conversation. */
  runId?: string;
  run_id?: string;
  /** One of the application's agents. It has nothing to do with the client's own `agentId`. */
  agentId?: string;
  agent_id?: string;
  appId?: string;
  app_id?: string;
  /** May hold the ids too. A read also takes conditions on metadata, such as `{ team: { in: ["web"] } }`. */
  filters?: Record<string, unknown>;
  namespace?: string;
  signal?: AbortSignal;
}

export interface AddOptions extends UserOptions {
  /** No key means anything to the daemon. */
  metadata?: Record<string, unknown>;
  /** With `false`, the turns are kept and no facts are drawn from them. */
  infer?: boolean;
  /** Tells the daemon's LLM which facts to keep. */
  customInstructions?: string;
  /** When the turns were said: a date, RFC 3339 text, or seconds since 1970. */
  timestamp?: Date | string | number;
  idempotencyKey?: string;
}

interface ReadOptions extends UserOptions {
  /** More conditions on metadata, as in `filters`. */
  metadata?: Record<string, unknown>;
}

interface Limit {
  /** The most results. `topK` and `top_k` mean the same. */
  limit?: number;
  topK?: number;
  top_k?: number;
}

export interface SearchOptions extends ReadOptions, Limit {
  /** Leaves out results whose `relevance`, from 0 to 1, is lower. */
  threshold?: number;
  /** Leaves out the application's shared memories. */
  userOnly?: boolean;
  /** Has no effect, since the daemon's tier decides whether it reranks. */
  rerank?: boolean;
}

export interface GetAllOptions extends ReadOptions, Limit {
  /** From 1. A page has `pageSize` results, which is 100 by default. */
  page?: number;
  pageSize?: number;
}

export interface ContextOptions extends ReadOptions {
  /** 1000 by default. */
  budgetTokens?: number;
}

export type DeleteAllOptions = UserOptions;

export interface Scope {
  user_id: string;
  namespace: string | undefined;
  labels: Labels;
  /** The rest of the caller's filters, all of which must hold. */
  conditions: Fields[];
  signal: AbortSignal | undefined;
}

function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function namesUser(filter: unknown): boolean {
  if (Array.isArray(filter)) return filter.some(namesUser);
  if (!isObject(filter)) return false;
  return Object.entries(filter).some(
    ([key, value]) => snakeCase(key) === "user_id" || (/^(and|or|not)$/i.test(key) && namesUser(value)),
  );
}

/** The members of a filter that must all hold. */
function conjuncts(filter: unknown): [string, unknown][] {
  if (!isObject(filter)) throw new TypeError("a filter must be an object");
  return Object.entries(filter).flatMap(([key, value]) =>
    Array.isArray(value) && (/^and$/i.test(key) || (/^or$/i.test(key) && value.length === 1))
      ? value.flatMap(conjuncts)
      : [[key, value]],
  );
}

/**
 * Finds whose memories a call is about. `known` names the call's other options. Whatever could make the call
 * reach further than its caller meant is refused: an empty id, two ids that differ, or a misspelt option.
 * With `isStrict`, so is an id, a namespace or a filter that is present but undefined.
 */
export function scopeOf(options: UserOptions | undefined, known: string[], isStrict = false): Scope {
  const { filters, namespace, signal } = (options = isObject(options) ? options : {}) as UserOptions;
  const ids: Partial<Record<Id, string>> = {};
  const isId = (name: string): name is Id => (IDS as readonly string[]).includes(name);
  const take = (id: Id, name: string, value: unknown) => {
    if (value === undefined && !isStrict) return;
    // A lone surrogate would reach the daemon as U+FFFD, which is another id.
    if (typeof value !== "string" || !value || /\p{Surrogate}/u.test(value)) {
      throw new TypeError(`${name} must be a non-empty, well-formed string`);
    }
    if ((ids[id] ??= value) !== value) throw new TypeError(`${name} is given twice, with different values`);
  };

  for (const [name, value] of Object.entries(options)) {
    const id = snakeCase(name);
    if (isId(id)) take(id, name, value);
    else if (![...COMMON, ...known].includes(name)) throw new TypeError(`there is no option ${name}`);
  }
  for (const name of ["namespace", "filters"] as const) {
    if (isStrict && name in options && !options[name]) throw new TypeError(`${name} must not be empty`);
  }
  const conditions: Fields[] = [];
  for (const [key, value] of conjuncts(filters ?? {})) {
    const id = snakeCase(key);
    if (id === "user_id" && value === "*")
      throw new TypeError("a call is for one user, so user_id has no wildcard; user_list names them all");
    if (isId(id) && (id === "user_id" || !isObject(value))) take(id, `filters.${key}`, value);
    else if (namesUser({ [key]: value }))
      throw new TypeError(`a call is for one user, so ${key} cannot hold user_id`);
    else conditions.push({ [key]: value });
  }
  const { user_id, ...labels } = ids;
  if (!user_id) throw new TypeError("userId is required");
  return { user_id, namespace, labels, conditions, signal };
}

/** The `filters` that the daemon takes. */
export function filtersOf({ labels, conditions }: Scope, metadata: Fields = {}): Fields | undefined {
  // JSON drops a condition on an undefined value, and the daemon takes no empty one.
  const all = [labels, ...conditions, metadata].filter((one) => JSON.stringify(one) !== "{}");
  return all.length > 1 ? { and: all } : all[0];
}

export function positive(name: string, value: number | undefined): number | undefined {
  if (value === undefined || (Number.isInteger(value) && value > 0)) return value;
  throw new TypeError(`${name} must be a whole number above 0`);
}

export function limitOf({ limit, topK, top_k }: Limit): number | undefined {
  return positive("limit", limit ?? topK ?? top_k);
}
