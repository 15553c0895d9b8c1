// A project's past: its handoffs, its agents' sessions, and the chats that were brought in.

/** @import { Handoff } from "api" @import { Child } from "../lib/dom.js" @import { Page } from "../lib/router.js" */
import { call } from "../lib/api.js";
import { confirm, copy } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted, when } from "../lib/format.js";
import { button } from "../lib/forms.js";
import { icon } from "../lib/icons.js";
import { markdown } from "../lib/prose.js";
import { href, refresh } from "../lib/router.js";
import { isAdmin, mayWrite, me } from "../lib/session.js";
import { badge, byline, empty, heading, panel, picker, tabs } from "../lib/widgets.js";
import { write } from "../lib/writes.js";

/** @typedef {(project: string, signal: AbortSignal) => Promise<Child>} Tab */

const ABOUT = "What agents did, and what they left for the next one.";
const SHOWN = 100;

/** @param {() => Promise<string> | string} text */
export const copyContext = (text, attributes = {}) =>
  button([icon("copy"), "Copy context"], async () => copy(await text()), attributes);

/** @type {Page} */
export async function sessions({ query, signal }) {
  const { projects } = await call("project_activity", {}, signal);
  const project = query.project ?? projects[0]?.project;
  if (!project) {
    return [
      heading("Sessions", ABOUT),
      empty(
        "chat",
        "No sessions yet",
        "With its hooks installed, an agent's sessions and handoffs appear here.",
        "ai-memory install claude-code",
      ),
    ];
  }
  /** @type {Record<string, Tab>} */
  const contents = { Handoffs: handoffs, Sessions: sessionList, Conversations: conversations };
  const current = Object.keys(contents).find((name) => name.toLowerCase() === query.tab) ?? "Handoffs";
  return [
    heading(
      "Sessions",
      ABOUT,
      picker(
        "Project",
        "project",
        projects.map((known) => known.project),
        project,
      ),
      copyContext(async () => (await call("briefing", { project })).text, {
        class: "primary",
        title: "What an agent is told when it starts in this project",
      }),
    ),
    tabs(
      Object.keys(contents).map((name) => [
        name,
        href("/sessions", { project, tab: name.toLowerCase() }),
        name === current,
      ]),
    ),
    await contents[current](project, signal),
  ];
}

/** @type {Tab} */
async function handoffs(project, signal) {
  const { handoffs } = await call("handoff_list", { project, limit: SHOWN }, signal);
  if (handoffs.length === 0)
    return empty(
      "chat",
      "No handoffs",
      "An agent leaves one when its session ends, and the next one starts with it.",
    );
  const texts = await markdown(handoffs.map(asMarkdown), signal);
  return handoffs.map((handoff, at) => {
    const { id, state, accepted, from_agent, to_agent, owner } = handoff;
    const cancel = async () => {
      await confirm("Cancel this handoff?", "The next agent will start without it.", "Cancel the handoff", {
        isDestructive: true,
      });
      await write("handoff_cancel", { handoff_id: id });
      refresh();
    };
    return panel(
      [
        `From ${from_agent} to ${accepted?.agent ?? to_agent ?? "the next agent"} `,
        badge(state, state === "open" ? "good" : "plain"),
      ],
      [
        byline(
          owner,
          when(handoff.written_at),
          accepted && [`accepted by ${accepted.by} `, when(accepted.at)],
        ),
        texts[at],
      ],
      state === "open" &&
        mayWrite() &&
        (owner === me.principal || isAdmin()) &&
        button("Cancel", cancel, { class: "quiet" }),
      copyContext(() => asMarkdown(handoff)),
    );
  });
}

/** @param {Handoff} handoff */
function asMarkdown({ summary, next_steps, open_questions, files_touched }) {
  const lists = {
    "Next steps": next_steps,
    "Open questions": open_questions,
    "Files touched": files_touched.map((file) => `\`${file}\``),
  };
  const parts = Object.entries(lists).filter(([, items]) => items.length > 0);
  // Markdown would join a line that follows a list to its last item.
  const spaced = summary.replaceAll(/^(- .*\n)(?=[^-\s])/gm, "$1\n");
  return [
    spaced,
    ...parts.map(([title, items]) => `## ${title}\n\n${items.map((item) => `- ${item}`).join("\n")}`),
  ].join("\n\n");
}

/** @param {string} path @param {string} id @param {string} project @param {string} title @param {Child} about */
const entry = (path, id, project, title, about) =>
  h(
    "li",
    h(
      "h3",
      h("a", { href: href(`${path}/${encodeURIComponent(id)}`, { project }), "data-item": true }, title),
    ),
    about,
  );

/** @type {Tab} */
async function sessionList(project, signal) {
  const { sessions } = await call("session_list", { project, limit: SHOWN }, signal);
  if (sessions.length === 0)
    return empty(
      "chat",
      "No sessions",
      "Install an agent's hooks, and work in this project.",
      "ai-memory install codex",
    );
  return h(
    "ul.list.panel",
    sessions.map(({ session_id, goal, agent, owner, started_at, ended_at }) =>
      entry(
        "/sessions",
        session_id,
        project,
        goal ?? "A session with no prompt",
        byline(agent, owner, when(started_at), !ended_at && badge("open", "good")),
      ),
    ),
  );
}

/** @type {Tab} */
async function conversations(project, signal) {
  const { conversations } = await call("conversation_list", { project }, signal);
  if (conversations.length === 0)
    return empty(
      "chat",
      "No conversations",
      "Bring in the chats that your editors have kept.",
      "ai-memory mine",
    );
  return h(
    "ul.list.panel",
    conversations.map(({ conversation_id, title, source, started_at, notes }) =>
      entry(
        "/conversations",
        conversation_id,
        project,
        title ?? conversation_id,
        byline(source, when(started_at), notes > 0 && counted(notes, "note")),
      ),
    ),
  );
}
