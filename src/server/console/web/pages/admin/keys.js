// API keys, which let a principal in, and signing keys, which prove who wrote.

/** @import { Input, Output } from "api" @import { Page } from "../../lib/router.js" */
import { call } from "../../lib/api.js";
import { ask, confirm, copy, inform } from "../../lib/dialogs.js";
import { h } from "../../lib/dom.js";
import { when } from "../../lib/format.js";
import { button, field, input, select } from "../../lib/forms.js";
import { icon } from "../../lib/icons.js";
import { notify } from "../../lib/notices.js";
import { refresh } from "../../lib/router.js";
import { me, state } from "../../lib/session.js";
import { badge, empty, heading, panel, table } from "../../lib/widgets.js";
import { write } from "../../lib/writes.js";

/** @typedef {Output<"api_key_list">["keys"][number]} Key */

const DAY_SECS = 86_400;

/** @type {Page} */
export async function keys({ signal }) {
  const [{ keys }, { agents }] = await Promise.all([
    // With no tenant named, the operator would get every tenant's keys.
    call("api_key_list", { tenant: me.tenant }, signal),
    call("agent_list", {}, signal),
  ]);
  keys.sort((one, other) => Number(other.status === "active") - Number(one.status === "active"));
  const signing = agents.flatMap(({ agent_id, keys }) =>
    keys.map(({ key_id, bound_at, revoked_at }) => [
      h("strong", agent_id),
      h("code", key_id),
      when(bound_at),
      status(revoked_at ? "revoked" : "active"),
      !revoked_at && revoke(`${agent_id}'s signing key`, () => write("revoke_key", { agent_id, key_id })),
    ]),
  );
  return [
    heading(
      "Keys",
      "A key's secret is shown once, when it is made.",
      button("New key", () => create(keys.length === 0), { class: "primary" }),
    ),
    panel(
      "API keys",
      keys.length > 0
        ? table(["Principal", "Name", "Role", "Made", "Expires", "Status", ""], keys.map(row))
        : empty(
            "key",
            "No keys yet",
            "Make one for each person and each service, so that each can be revoked alone.",
          ),
    ),
    panel(
      "Signing keys",
      signing.length > 0
        ? table(["Principal", "Key", "Bound", "Status", ""], signing)
        : h("p.muted", "None. ", h("code", "ai-memory login"), " makes one and binds it."),
    ),
  ];
}

/** @param {string} name */
const status = (name) => badge(name, name === "active" ? "good" : "plain");

/** @param {Key} key */
const row = (key) => [
  h("strong", key.principal),
  key.name,
  key.role,
  when(key.created_at),
  key.expires_at ? when(key.expires_at) : "never",
  status(key.status),
  key.status === "active" && [
    button("Rotate", () => rotate(key), { class: "quiet" }),
    revoke(`${key.principal}'s API key`, () => write("api_key_revoke", { id: key.id })),
  ],
];

/** @param {string} what @param {() => Promise<unknown>} action */
const revoke = (what, action) =>
  button(
    "Revoke",
    async () => {
      await confirm(`Revoke ${what}?`, "It stops working at once, and for good.", "Revoke", {
        isDestructive: true,
      });
      await action();
      notify("Revoked.");
      refresh();
    },
    { class: "quiet wary" },
  );

/** @param {boolean} isFirst */
async function create(isFirst) {
  const mayCloseIt = isFirst && (me.credential === "keyless" || (await state()).is_launched);
  const fields = [
    mayCloseIt &&
      h(
        "p.banner.warn",
        "Once a key exists, a daemon on this store refuses every caller without one, for good. Make this one an admin's, and keep it.",
      ),
    field(
      "Principal",
      input("principal", "", { required: true }),
      "The person or service that will hold it.",
    ),
    field("Name", input("name"), "Such as “laptop”, to tell their keys apart."),
    field("Role", select("role", ["reader", "writer", "admin"], mayCloseIt ? "admin" : "writer")),
    field(
      "Expires",
      select("days", [
        ["", "Never"],
        ["30", "In 30 days"],
        ["90", "In 90 days"],
        ["365", "In a year"],
      ]),
    ),
  ];
  reveal(
    await ask("New API key", fields, "Make the key", ({ principal, name, role, days }) =>
      write("api_key_create", {
        principal: principal.trim(),
        name: name || undefined,
        role: /** @type {Input<"api_key_create">["role"]} */ (role),
        ttl_secs: Number(days) * DAY_SECS || undefined,
      }),
    ),
  );
}

/** @param {Key} key */
async function rotate({ id, principal }) {
  const grace = field(
    "The old key works",
    select("grace", [
      [String(DAY_SECS), "For a day"],
      ["3600", "For an hour"],
      ["0", "No longer"],
    ]),
  );
  reveal(
    await ask(`Rotate ${principal}'s key`, grace, "Rotate", ({ grace }) =>
      write("api_key_rotate", { id, grace_secs: Number(grace) }),
    ),
  );
}

/** @param {{ principal: string, key: string }} made */
function reveal({ principal, key }) {
  inform(
    `The key for ${principal}`,
    h("p", "Copy it now. It cannot be shown again."),
    h("code.secret", key),
    h(
      "div.row",
      button([icon("copy"), "Copy"], () => copy(key)),
    ),
  ).addEventListener("close", refresh);
}
