export { Client, type CallOptions, type StreamMark, type WriteOptions } from "./client.js";
export {
  AiMemoryError,
  ApiError,
  InvalidWebhook,
  PendingApproval,
  ProfileNotLoaded,
  QuorumMissed,
  Unreachable,
} from "./errors.js";
export type { Input, Operation, Output, PagedOperation } from "./routes.js";
export type {
  AddOptions,
  ContextOptions,
  DeleteAllOptions,
  GetAllOptions,
  SearchOptions,
  UserOptions,
} from "./user-options.js";
export type { Added, Deleted, Message, UserMemories, UserMemory } from "./users.js";
export type { Options } from "./settings.js";
export { SigningKey, type Attestation } from "./signing.js";
export type * as types from "./types.js";
export { verifyWebhook, type WebhookEvent } from "./webhooks.js";
