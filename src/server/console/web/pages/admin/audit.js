// The journal, newest first, and the check that nobody has altered it.

/** @import { JournalEntry, Output } from "api" @import { Page } from "../../lib/router.js" */
import { call } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { counted, number, shortened, when, words } from "../../lib/format.js";
import { button, field, form, input } from "../../lib/forms.js";
import { href, narrow } from "../../lib/router.js";
import { badge, empty, heading, table } from "../../lib/widgets.js";

const PAGE = 50;
const SUBJECTS_SHOWN = 3;

/** @type {Page} */
export async function audit({ query: { actor, action, subject, before }, signal }) {
  const { entries } = await call(
    "audit",
    { actor, action, subject, limit: PAGE, before: Number(before) || undefined },
    signal,
  );

  const result = h("div");
  const verify = async () => fill(result, verdict(await call("verify_audit_trail", {}, signal)));
  const filter = (
    /** @type {string} */ label,
    /** @type {string} */ name,
    /** @type {string | undefined} */ value,
  ) => field(label, input(name, value, { placeholder: "Any" }));
  return [
    heading(
      "Audit trail",
      "Every change is an entry in a signed chain of hashes.",
      button("Verify the chain", verify, { class: "primary" }),
    ),
    result,
    form(
      (values) => narrow({ ...values, before: "" }),
      h(
        "div.filters",
        filter("Who", "actor", actor),
        filter("Action", "action", action),
        filter("Subject's id", "subject", subject),
        h("div.row", h("button", "Filter")),
      ),
    ),
    entries.length > 0
      ? h("div.panel", table(["Entry", "When", "Who", "What", "Subjects", "Hash"], entries.map(row)))
      : empty("shield", "No entries", "Each write adds one. If you have set a filter, try without it."),
    h(
      "div.row",
      before && button("Newest", () => narrow({ before: "" })),
      entries.length === PAGE && button("Older", () => narrow({ before: entries.at(-1)?.position })),
    ),
  ];
}

/** @param {JournalEntry} entry */
function row({ position, stamp, actor, kind, action, subjects, hash, signature }) {
  const ids = subjects.split(" ").filter(Boolean);
  return [
    number(position),
    when(stamp),
    actor,
    h("span", kind !== action && h("small", `${words(kind)} `), words(action)),
    h(
      "span.row",
      ids
        .slice(0, SUBJECTS_SHOWN)
        .map((id) =>
          h("a", { href: href("/audit", { subject: id }), title: id }, h("code", shortened(id, 20))),
        ),
      ids.length > SUBJECTS_SHOWN && `+${ids.length - SUBJECTS_SHOWN}`,
    ),
    h("span", h("code", { title: hash }, hash.slice(0, 10)), " ", signature && badge("signed", "good")),
  ];
}

/** @param {Output<"verify_audit_trail">} found */
const verdict = ({ ok, entries_checked, signatures_checked, problem_count, problems }) =>
  h(
    ok ? "div.banner.good" : "div.banner.bad",
    { role: "status" },
    h("strong", ok ? "The chain is whole. " : `The check found ${counted(problem_count, "problem")}. `),
    `${counted(entries_checked, "entry", "entries")} and ${counted(signatures_checked, "signature")} were checked.`,
    h(
      "ul",
      problems.map(({ position, detail }) => h("li", position != null && `Entry ${position}: `, detail)),
    ),
  );
