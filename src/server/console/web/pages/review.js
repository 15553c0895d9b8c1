// What waits for a person: held writes, agents' proposals, and edits that sites made at once.

/** @import { Conflict, Output, PendingRequest } from "api" @import { Page } from "../lib/router.js" */
import { call, unlessMissing } from "../lib/api.js";
import { memoryLink } from "../lib/cards.js";
import { ask } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { capital, when, words } from "../lib/format.js";
import { button, field, input } from "../lib/forms.js";
import { notify } from "../lib/notices.js";
import { compare } from "../lib/prose.js";
import { go, href, refresh } from "../lib/router.js";
import { isAdmin, mayWrite, me } from "../lib/session.js";
import { differences } from "../lib/versions.js";
import { badge, byline, empty, facts, heading, panel, sideBySide, tabs, verbatim } from "../lib/widgets.js";
import { write } from "../lib/writes.js";
import { provenance } from "./history.js";

const KINDS = /** @type {const} */ (["approvals", "proposals", "conflicts"]);
const COUNTED = 200;
/** Each costs a few requests. Deciding one brings up the next. */
const SHOWN = 20;
const ORIGINS = {
  approvals: "A write waits here when its namespace's policy asks for approval.",
  proposals: "After a session, a model may propose a page for the project's wiki.",
  conflicts: "When two sites change a memory at once, both versions are kept for you to choose from.",
};

/** @param {AbortSignal} signal */
export async function waiting(signal) {
  const ofProjects = async () => {
    const { projects } = await call("project_activity", {}, signal);
    const asked = projects
      .filter((known) => known.pending_proposals > 0)
      .map(({ project }) => call("proposal_list", { project, state: "pending", limit: COUNTED }, signal));
    return (await Promise.all(asked)).flatMap(({ proposals }) => proposals);
  };
  const [{ pending }, proposals, { conflicts }] = await Promise.all([
    call("pending_list", { status: "pending", limit: COUNTED }, signal),
    ofProjects(),
    call("conflicts", { limit: COUNTED }, signal),
  ]);
  return { approvals: pending, proposals, conflicts };
}

/** @type {Page} */
export async function review({ query, signal }) {
  const inbox = await waiting(signal);
  if (query.id) inbox.approvals = [await call("pending_get", { id: query.id }, signal)];
  const current =
    KINDS.find((kind) => kind === query.tab) ?? KINDS.find((kind) => inbox[kind].length > 0) ?? KINDS[0];
  const sites = current === "conflicts" ? await siteNames(signal) : new Map();
  const items = await Promise.all(
    {
      approvals: () => inbox.approvals.slice(0, SHOWN).map((request) => approval(request, signal)),
      proposals: () => inbox.proposals.slice(0, SHOWN).map(({ id }) => proposal(id, signal)),
      conflicts: () => inbox.conflicts.slice(0, SHOWN).map((each) => conflict(each, sites, signal)),
    }[current](),
  );
  const openById = () =>
    ask(
      "Open a request",
      field("Its id", input("id", "", { required: true }), "Whoever asked for your approval can tell you."),
      "Open",
      ({ id }) => go(href("/review", { id: id.trim() })),
    );
  return [
    heading(
      "Review",
      "Nothing here takes effect until someone decides.",
      mayWrite() && !isAdmin() && button("Open by id", openById),
    ),
    tabs(
      KINDS.map((kind) => [
        [capital(kind), " ", badge(inbox[kind].length)],
        href("/review", { tab: kind }),
        kind === current,
      ]),
    ),
    items.length > 0 ? items : empty("inbox", `No ${current} are waiting`, ORIGINS[current]),
    current === "approvals" &&
      mayWrite() &&
      !isAdmin() &&
      h("p.muted", "Only admins see others' requests listed. To decide one, open it by its id."),
    inbox[current].length > SHOWN && h("p.muted", "More follow as you decide these."),
  ];
}

/** @param {string} label @param {() => Promise<string>} decide Resolves to what happened. */
const verdict = (label, decide, attributes = {}) =>
  button(
    label,
    async () => {
      notify(await decide());
      refresh();
    },
    attributes,
  );

/** @param {Output<"pending_approve">} answer */
function outcomeOf({ status, votes, quorum, failure, next_pending_id }) {
  if (status === "failed") {
    refresh();
    throw new Error(`Approved, but it could no longer be carried out: ${failure}`);
  }
  if (next_pending_id) return "Approved. Another policy holds it too, so it waits again.";
  return status === "pending" ? `Your vote is counted: ${votes} of ${quorum}.` : "Approved, and carried out.";
}

/** @param {PendingRequest} request @param {AbortSignal} signal */
async function approval(request, signal) {
  const { id, memory_id, operation, requested_by, approvals, quorum, status } = request;
  const now = memory_id
    ? (await call("inspect", { id: memory_id }, signal).catch(unlessMissing))?.memory
    : undefined;
  // Every member is shown, since the approver answers for all that the request does.
  const { content, ...others } = request.payload ?? {};
  const asked = Object.entries(others).filter(([, value]) => value != null && value !== memory_id);
  const [before, after] = await compare(
    now?.content ?? "",
    typeof content === "string" ? content : (now?.content ?? ""),
    signal,
  );
  const [isMine, hasVoted] = [
    requested_by === me.principal,
    approvals.some(({ agent_id }) => agent_id === me.principal),
  ];
  const isRemoval = ["delete", "archive"].includes(request.action_type);
  return panel(
    [
      `${requested_by} asks to ${words(operation)} in ${request.namespace} `,
      status !== "pending" && badge(status),
    ],
    [
      byline(
        when(request.requested_at),
        request.reason,
        quorum > 1 && `${approvals.length} of ${quorum} approvals`,
        status === "pending" && ["expires ", when(request.expires_at)],
      ),
      sideBySide(
        [
          "Now",
          now
            ? [h("h3", memoryLink(now)), before]
            : h("p.muted", memory_id ? "The memory is not yours to read." : "Nothing yet."),
        ],
        [
          "If approved",
          [
            isRemoval ? h("p", h("del", `It is ${request.action_type}d.`)) : after,
            facts(asked.map(([name, value]) => [capital(words(name)), verbatim(value)])),
          ],
        ],
      ),
    ],
    status === "pending" &&
      mayWrite() && [
        verdict(isMine ? "Withdraw" : "Reject", () =>
          write("pending_reject", { id }).then(() => (isMine ? "Withdrawn." : "Rejected.")),
        ),
        !isMine &&
          !hasVoted &&
          verdict("Approve", () => write("pending_approve", { id }).then(outcomeOf), { class: "primary" }),
      ],
  );
}

/** @param {string} id @param {AbortSignal} signal */
async function proposal(id, signal) {
  const found = await call("proposal_get", { id }, signal);
  const [before, after] = await compare(found.current_body ?? "", found.body, signal);
  return panel(
    found.title,
    [
      byline(
        found.project,
        found.path,
        found.proposed_by,
        when(found.created_at),
        `${Math.round(found.confidence * 100)}% confident`,
      ),
      h("p", found.rationale),
      found.evidence.map((quote) => h("blockquote", quote)),
      found.conflict && h("p.banner.warn", capital(found.conflict)),
      sideBySide(
        ["Now", found.current_body == null ? h("p.muted", "There is no such page yet.") : before],
        ["Proposed", after],
      ),
    ],
    mayWrite() && [
      verdict("Reject", () => write("proposal_reject", { id }).then(() => "Rejected.")),
      !found.conflict &&
        verdict("Approve", () => write("proposal_approve", { id }).then(() => "Approved, and written."), {
          class: "primary",
        }),
    ],
  );
}

/** By id. Only the operator is told the peers' names. @param {AbortSignal} signal */
async function siteNames(signal) {
  if (!me.is_operator) return new Map();
  const { site, peers } = await call("federation_status", {}, signal);
  return new Map(peers.map((peer) => [peer.site, peer.name])).set(site, "this site");
}

/** @param {Conflict} found @param {Map<unknown, string>} sites @param {AbortSignal} signal */
async function conflict({ versions }, sites, signal) {
  const [first, ...rivals] = versions;
  const compared = await Promise.all(rivals.map((rival) => differences(first, rival, signal)));
  const bodies = [compared[0]?.[0] ?? h("div.diff", first.content), ...compared.map(([, rival]) => rival)];
  const keep = (/** @type {Conflict["versions"][number]} */ { id, revision }) =>
    verdict("Keep this one", () => write("conflict_resolve", { id, revision }).then(() => "Settled."));
  return panel(memoryLink(first), [
    byline(first.namespace, "Edited at two sites at once. The other version stays in its history."),
    sideBySide(
      ...versions.map(
        (version, at) =>
          /** @type {Parameters<typeof sideBySide>[0]} */ ([
            [`At ${sites.get(version.site) ?? `site ${version.site.slice(0, 8)}`}`, provenance(version)],
            [bodies[at], mayWrite() && h("div.row", keep(version))],
          ]),
      ),
    ),
  ]);
}
