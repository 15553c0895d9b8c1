// How much of its limits the tenant, and each principal, has used.

/** @import { QuotaUsage } from "api" @import { Page } from "../../lib/router.js" */
import { call } from "../../lib/api.js";
import { ask } from "../../lib/dialogs.js";
import { h } from "../../lib/dom.js";
import { bytes, number } from "../../lib/format.js";
import { button, field, input } from "../../lib/forms.js";
import { notify } from "../../lib/notices.js";
import { refresh } from "../../lib/router.js";
import { me } from "../../lib/session.js";
import { heading, meter, panel, table } from "../../lib/widgets.js";
import { write } from "../../lib/writes.js";

const COLUMNS = ["Memories today", "Links today", "Storage", "Requests a second", ""];
const LIMITS = /** @type {const} */ ([
  ["max_memories_per_day", "Memories a day"],
  ["max_links_per_day", "Links a day"],
  ["max_storage_bytes", "Storage, in bytes"],
  ["max_requests_per_second", "Requests a second"],
]);

/** @type {Page} */
export async function quotas({ signal }) {
  const found = await call("quota_status", {}, signal);
  const { tenant, quotas } = "quotas" in found ? found : { tenant: undefined, quotas: [found] };
  return [
    heading("Quotas", "Days are UTC days. A write beyond a limit is refused."),
    tenant &&
      panel("The whole tenant", table(["Tenant", ...COLUMNS], [row(me.tenant_name, tenant, me.is_operator)])),
    panel(
      "Principals",
      quotas.length > 0
        ? table(
            ["Principal", ...COLUMNS],
            quotas.map((usage) => row(usage.agent_id, usage, true)),
          )
        : h("p.muted", "Each appears with its first write."),
    ),
  ];
}

/** @param {number} used @param {number | null | undefined} limit */
const gauge = (used, limit, format = number) =>
  h(
    "div.gauge",
    h("span", format(used), h("small", limit ? ` of ${format(limit)}` : ", no limit")),
    meter(limit ? used / limit : 0, limit && used >= 0.9 * limit ? "bad" : "accent"),
  );

/** @param {string} name @param {QuotaUsage} usage @param {boolean} mayChange */
const row = (name, usage, mayChange) => [
  h("strong", name),
  gauge(usage.current_memories_today, usage.max_memories_per_day),
  gauge(usage.current_links_today, usage.max_links_per_day),
  gauge(usage.current_storage_bytes, usage.max_storage_bytes, bytes),
  usage.max_requests_per_second ? number(usage.max_requests_per_second) : "no limit",
  mayChange && button("Change", () => change(name, usage), { class: "quiet" }),
];

/** @param {string} name @param {QuotaUsage} usage */
async function change(name, usage) {
  const fields = [
    h("p.muted", "0 lifts a limit."),
    LIMITS.map(([limit, label]) =>
      field(label, input(limit, usage[limit] ?? 0, { type: "number", min: 0, required: true })),
    ),
    h("label.row", input("reset", "yes", { type: "checkbox" }), "Go back to the configured limits"),
  ];
  await ask(`Limits for ${name}`, fields, "Save", (values) => {
    const changed = LIMITS.map(([limit]) => /** @type {const} */ ([limit, Number(values[limit])])).filter(
      ([limit, value]) => value !== (usage[limit] ?? 0),
    );
    return write("quota_set", {
      principal: usage.agent_id || undefined,
      ...(values.reset ? { reset: true } : Object.fromEntries(changed)),
    });
  });
  notify("Saved.");
  refresh();
}
