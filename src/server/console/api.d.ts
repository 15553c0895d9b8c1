// The API's types for the console's JSDoc. They are generated from the OpenAPI document, for the SDK.

import type { Operations, ROUTES } from "../../../sdk/typescript/src/operations.js";

export type * from "../../../sdk/typescript/src/types.js";

export type Input<Name extends keyof Operations> = Operations[Name]["input"];
export type Output<Name extends keyof Operations> = Operations[Name]["output"];
export type Routes = {
  [Name in keyof Operations]?: `${(typeof ROUTES)[Name]["method"]} ${(typeof ROUTES)[Name]["path"]}`;
};

export type Card = Output<"inspect">["card"];
export type Hit = Output<"browse">["memories"][number];
export type Link = Output<"neighbourhood">["links"][number];
export type Activity = Output<"events">["events"][number] & { title?: string };
