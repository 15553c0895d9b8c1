import { pauseAfter, result } from "./answers.js";
import { AutoSigner, bindKey, isSigned, signed, type Signer } from "./binding.js";
import { ProfileNotLoaded } from "./errors.js";
import { ROUTES } from "./operations.js";
import { asJson, following } from "./routes.js";
import type { Fields, Input, Operation, Output, PagedOperation, Route } from "./routes.js";
import { settle, type Options, type Settings } from "./settings.js";
import type { Event, Overview } from "./types.js";
import type {
  AddOptions,
  ContextOptions,
  DeleteAllOptions,
  GetAllOptions,
  SearchOptions,
} from "./user-options.js";
import * as users from "./users.js";
import { messages, pause, send } from "./wire.js";

const STREAM: Route = { method: "GET", path: "/events" };

export interface CallOptions {
  signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  /** A write that is repeated with one key is done once. By default, each call has a new one. */
  idempotencyKey?: string;
}

/** `ready`: the stream has caught up. `reset`: events may be lost, so read again what you depend on. */
export interface StreamMark {
  event: "ready" | "reset";
  id: string;
}

/** The input may be left out if none of its fields is required. */
type Arguments<Name extends Operation> =
  object extends Input<Name>
    ? [input?: Input<Name>, options?: WriteOptions]
    : [input: Input<Name>, options?: WriteOptions];

interface Search {
  /** The memories of an end user, and the shared ones, that best answer a question. */
  (query: string, options: SearchOptions): Promise<users.UserMemories>;
  /** The operation `search`, which finds the memories that have all of some words. */
  (...rest: Arguments<"search">): Promise<Output<"search">>;
}

/** Calls a daemon, and signs its writes. */
export class Client {
  readonly #settings: Settings;
  readonly #autoSigner: AutoSigner;
  #identity: Output<"whoami"> | undefined;

  readonly store = this.#shortcut("store");
  readonly bulkStore = this.#shortcut("bulk_store");
  readonly recall = this.#shortcut("recall");
  readonly search = ((input?: string | Input<"search">, options?: SearchOptions) =>
    typeof input === "string"
      ? users.search(this, input, options)
      : this.call("search", input, options)) as Search;
  readonly list = this.#shortcut("list");
  readonly get = this.#shortcut("get");
  readonly update = this.#shortcut("update");
  readonly promote = this.#shortcut("promote");
  readonly delete = this.#shortcut("delete");
  readonly link = this.#shortcut("link");
  readonly whoami = this.#shortcut("whoami");

  constructor(options: Options = {}) {
    this.#settings = settle(options);
    this.#autoSigner = new AutoSigner(this.#settings);
  }

  /** Keeps an end user's turns, and the facts in them. A string is one turn of the user's. */
  add(
    messages: string | users.Message | readonly users.Message[],
    options: AddOptions,
  ): Promise<users.Added> {
    return users.add(this, messages, options);
  }

  /** What is known of an end user and bears on the query, as text for a prompt. It is empty if nothing is. */
  context(query: string, options: ContextOptions): Promise<string>;
  context(options: ContextOptions): Promise<string>;
  context(query: string | ContextOptions, options?: ContextOptions): Promise<string> {
    return typeof query === "object"
      ? users.context(this, undefined, query)
      : users.context(this, query, options);
  }

  /** An end user's own memories. */
  getAll(options: GetAllOptions): Promise<users.UserMemories> {
    return users.getAll(this, options);
  }

  /** Erases an end user for good, or only what one run, agent, app or namespace holds of them. */
  deleteAll(options: DeleteAllOptions): Promise<users.Deleted> {
    return users.deleteAll(this, options);
  }

  /** Runs any operation, by its id in the OpenAPI document. */
  call<Name extends Operation>(name: Name, ...[input, options]: Arguments<Name>): Promise<Output<Name>> {
    return this.#call(name, input ?? {}, options);
  }

  /** This page and each later one. The last may be empty. */
  async *pages<Name extends PagedOperation>(
    name: Name,
    ...[input, options]: Arguments<Name>
  ): AsyncGenerator<Output<Name>, void> {
    for (let fields: Fields | undefined = { ...input }; fields;) {
      const page: Output<Name> = await this.#call(name, fields, options);
      fields = following(ROUTES[name], fields, { ...page });
      yield page;
    }
  }

  /** Each event once and in order, from now or from `after` an event's id, across lost connections. */
  async *events(
    input: Input<"events"> = {},
    { signal }: CallOptions = {},
  ): AsyncGenerator<Event | StreamMark, void> {
    const fields = this.#inTenant(input);
    // Once the address has proved right, an outage is waited out.
    for (let retries = this.#settings.retries; ; retries = Infinity) {
      const reply = await send(this.#settings, STREAM, () => fields, { signal, retries });
      for await (const { event, id, data } of messages(reply, signal)) {
        fields.after = id;
        yield { ...(JSON.parse(data) as object), event, id } as Event | StreamMark;
      }
      await pause(pauseAfter(0), signal);
    }
  }

  /** Binds the signing key to the credential's principal. Doing so again changes nothing. */
  async bindKey(options: CallOptions = {}): Promise<Output<"bind_key">> {
    const key = this.#settings.signingKey;
    if (!key) throw new TypeError("the client has no signingKey");
    return bindKey(this.#settings, key, await this.whoami({}, { signal: options.signal }), options);
  }

  /** Throws `ProfileNotLoaded` unless the daemon lists every MCP tool of this profile. */
  async requireProfile(profile: string, options: CallOptions = {}): Promise<void> {
    const listed = async (question: Input<"capabilities">) => {
      const { families } = (await this.call("capabilities", question, options)) as Overview;
      return families.families.filter(({ loaded }) => loaded).map(({ name }) => name);
    };
    const [wanted, loaded] = await Promise.all([listed({ profile }), listed({})]);
    const missing = wanted.filter((family) => !loaded.includes(family));
    if (missing.length > 0) throw new ProfileNotLoaded(profile, missing.sort());
  }

  #shortcut<Name extends Operation>(name: Name): (...rest: Arguments<Name>) => Promise<Output<Name>> {
    return (...rest) => this.call(name, ...rest);
  }

  /** A copy, so that no retry sends what the caller has changed meanwhile. */
  #inTenant(input: object): Fields {
    return { tenant: this.#settings.tenant, ...asJson(input) };
  }

  async #call<Name extends Operation>(
    name: Name,
    input: object,
    options: WriteOptions = {},
  ): Promise<Output<Name>> {
    if (!Object.hasOwn(ROUTES, name)) throw new TypeError(`there is no operation ${name}`);
    // The daemon would ignore it there, and a repeat would be done twice.
    if ("idempotencyKey" in input)
      throw new TypeError("idempotencyKey belongs in the options, after the input");
    const [route, fields]: [Route, Fields] = [ROUTES[name], this.#inTenant(input)];
    const { signal } = options;
    const idempotencyKey = route.writes ? (options.idempotencyKey ?? crypto.randomUUID()) : undefined;
    const request = async (signer?: Signer) => {
      const attempt = () => (signer ? signed(signer, name, route, fields) : fields);
      return result(await send(this.#settings, route, attempt, { signal, idempotencyKey }), route.writes);
    };

    const { signingKey: key, autoSign } = this.#settings;
    if (!route.writes) return request();
    if (key) {
      const { tenant, principal } = (this.#identity ??= await this.whoami({}, { signal }));
      return request({ key, tenant, principal });
    }
    if (!autoSign || isSigned(route, fields)) return request();
    return this.#autoSigner.write(name, fields.tenant as string | undefined, request, signal);
  }
}
