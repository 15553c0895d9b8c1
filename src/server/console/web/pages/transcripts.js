// One session, or one conversation, from start to end.

/** @import { Output } from "api" @import { Child } from "../lib/dom.js" @import { Page } from "../lib/router.js" */
import { call, unlessMissing } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, when, words } from "../lib/format.js";
import { markdown } from "../lib/prose.js";
import { href } from "../lib/router.js";
import { badge, byline, heading, panel } from "../lib/widgets.js";
import { copyContext } from "./sessions.js";

/** @typedef {Output<"session_get">["observations"][number]} Observation */

/** @type {Record<string, string | undefined>} */
const SPEAKERS = { "user-prompt": "Prompt", stop: "Answer" };

/** @param {string | undefined} project @param {string} tab */
const back = (project, tab) => h("a", { href: href("/sessions", { project, tab }) }, project);

/** @param {Child} who @param {string} time @param {Child} content @param {boolean} isPerson */
const turn = (who, time, content, isPerson) =>
  h(isPerson ? "li.person" : "li", byline(h("strong", who), when(time)), content);

/** @param {Observation} observation */
const speakerOf = ({ kind, tool }) => tool?.name ?? SPEAKERS[kind] ?? capital(words(kind));

/** @type {Page} */
export async function session({ id, query: { project }, signal }) {
  const found = await call("session_get", { project, session_id: id }, signal);
  const page = found.path
    ? await call("read_page", { project, path: found.path }, signal).catch(unlessMissing)
    : undefined;
  const step = (/** @type {Observation} */ observation) => {
    const { kind, at, text, tool } = observation;
    const content = tool
      ? h(
          "details",
          h(
            "summary",
            h("code", tool.input ?? tool.files?.join(" ") ?? tool.name),
            tool.failed && badge("failed", "bad"),
          ),
          h("pre", text),
        )
      : h("p.said", text);
    return turn(speakerOf(observation), at, content, kind === "user-prompt");
  };
  const transcript = () =>
    found.observations.map((each) => `${speakerOf(each)}: ${each.tool?.input ?? each.text}`).join("\n\n");
  return [
    heading(
      found.goal ?? "Session",
      byline(
        back(project, "sessions"),
        found.agent,
        found.owner,
        when(found.started_at),
        !found.ended_at && badge("open", "good"),
      ),
      copyContext(() => page?.body ?? transcript(), { class: "primary" }),
    ),
    page && panel("Summary", await markdown([page.body], signal)),
    panel(
      "What happened",
      found.observations.length > 0
        ? h("ol.turns", found.observations.map(step))
        : h("p.muted", "Its events have expired, or are not yours to see."),
    ),
  ];
}

/** @type {Page} */
export async function conversation({ id, query: { project }, signal }) {
  const [{ turns }, { conversations }, notes] = await Promise.all([
    call("conversation_get", { project, conversation_id: id }, signal),
    call("conversation_list", { project }, signal),
    call("note_digest", { project, source_id: id, all_authors: true }, signal).catch(unlessMissing),
  ]);
  const known = conversations.find(({ conversation_id }) => conversation_id === id);
  const digest = notes?.count ? notes.text : "";
  const [summary, ...texts] = await markdown([digest, ...turns.map(({ text }) => text)], signal);
  const transcript = () => turns.map(({ speaker, text }) => `${capital(speaker)}: ${text}`).join("\n\n");
  return [
    heading(
      known?.title ?? "Conversation",
      byline(back(project, "conversations"), known?.source, known && when(known.started_at)),
      copyContext(() => digest || transcript(), { class: "primary" }),
    ),
    digest && panel("What was learnt", summary),
    panel(
      "Turns",
      turns.length > 0
        ? h(
            "ol.turns",
            turns.map(({ speaker, said_at }, at) =>
              turn(capital(speaker), said_at, texts[at], speaker !== "assistant"),
            ),
          )
        : h("p.muted", "Its turns are not stored. ", h("code", "ai-memory mine"), " brings them in."),
    ),
  ];
}
