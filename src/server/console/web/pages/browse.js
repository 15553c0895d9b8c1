// The list of memories, searched as one types.

/** @import { Hit, Input } from "api" @import { Page } from "../lib/router.js" */
import { call } from "../lib/api.js";
import { summary } from "../lib/cards.js";
import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { button, field, input, select, valuesOf } from "../lib/forms.js";
import { icon } from "../lib/icons.js";
import { moveBy } from "../lib/keyboard.js";
import { isAbort, messageOf } from "../lib/notices.js";
import { remember } from "../lib/router.js";
import { empty, heading } from "../lib/widgets.js";
import { assessment, score } from "./score.js";

const TYPING_PAUSE_MS = 120;
const KINDS =
  "observation decision concept claim event goal plan step entity relation reflection persona conversation told instruction intervention".split(
    " ",
  );
const MODES = {
  keyword: "by words",
  hybrid: "by words and meaning",
  "hybrid+rerank": "by words and meaning, reranked",
};

/** @type {Page} */
export async function browse({ query, signal }) {
  const [status, results] = [h("p.muted", { role: "status" }), h("div.results")];
  const controls = searchForm(query, signal);
  let [latest, timer] = [new AbortController(), 0];
  const search = async () => {
    latest.abort();
    const mine = AbortSignal.any([signal, (latest = new AbortController()).signal]);
    const values = valuesOf(controls);
    try {
      const { note, content } = await found(values, mine);
      if (mine.aborted) return;
      status.textContent = note;
      fill(results, content);
    } catch (failure) {
      if (isAbort(failure)) return;
      status.textContent = "";
      fill(results, h("p.banner.bad", { role: "alert" }, messageOf(failure)));
    }
  };
  controls.addEventListener("input", () => {
    remember(valuesOf(controls));
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE_MS);
  });
  await search();
  return [heading("Memories"), controls, status, results];
}

/** @param {Record<string, string | undefined>} query @param {AbortSignal} signal */
function searchForm(query, signal) {
  const lists = { namespace: h("datalist"), agent: h("datalist"), owner: h("datalist") };
  let suggesting;
  const suggest = async () => {
    const { namespaces, agents, owners } = await call("overview", { days: 1 }, signal);
    for (const [list, names] of /** @type {const} */ ([
      [lists.namespace, namespaces],
      [lists.agent, agents],
      [lists.owner, owners],
    ])) {
      fill(
        list,
        names.map(({ name }) => h("option", { value: name })),
      );
    }
  };
  const named = (/** @type {string} */ label, /** @type {keyof typeof lists} */ name) => {
    lists[name].id = `${name}s`;
    // Without suggestions, the field still takes what is typed.
    const onfocus = () => (suggesting ??= suggest().catch(() => {}));
    return field(label, input(name, query[name], { list: lists[name].id, placeholder: "Any", onfocus }));
  };
  const choice = (
    /** @type {string} */ label,
    /** @type {string} */ name,
    /** @type {Parameters<typeof select>[1]} */ choices,
  ) => field(label, select(name, choices, query[name]));
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.isComposing || !["ArrowDown", "Enter"].includes(event.key)) return;
    event.preventDefault();
    moveBy(1);
  };
  const isNarrowed = Object.keys(query).some((name) => name !== "query");
  return h(
    "form.search",
    { role: "search", onsubmit: (/** @type {Event} */ event) => event.preventDefault() },
    h(
      "div.query",
      icon("search"),
      input("query", query.query, {
        id: "query",
        type: "search",
        placeholder: "Ask a question, or type a few words",
        "aria-label": "Search",
        "data-focus": true,
        onkeydown,
      }),
    ),
    h(
      "details",
      { open: isNarrowed || matchMedia("(width > 50rem)").matches },
      h("summary", "Filters"),
      h(
        "div.filters",
        named("Namespace", "namespace"),
        choice("Kind", "kind", [["", "Any"], ...KINDS]),
        choice("Tier", "tier", [["", "Any"], "short", "mid", "long"]),
        field("Tag", input("tag", query.tag, { placeholder: "Any" })),
        named("Author", "owner"),
        named("Agent", "agent"),
        choice("Created", "days", [
          ["", "Ever"],
          ["1", "Past day"],
          ["7", "Past week"],
          ["30", "Past month"],
          ["365", "Past year"],
        ]),
        choice("State", "archived", [
          ["", "Live"],
          ["true", "Archived"],
        ]),
      ),
    ),
    Object.values(lists),
  );
}

/** @param {Record<string, string>} values @param {AbortSignal} signal */
async function found({ days, ...filters }, signal) {
  const since = Number(days) ? new Date(Date.now() - Number(days) * 86_400_000).toISOString() : undefined;
  const asked = /** @type {Input<"browse">} */ ({ ...filters, since });
  let { memories, mode, next_cursor } = await call("browse", asked, signal);
  if (memories.length === 0)
    return { note: "", content: nothing(Boolean(days) || Object.values(filters).some(Boolean)) };
  const highlight = highlighter(filters.query);
  const row = (/** @type {Hit} */ hit) =>
    h("li.hit", summary(hit, highlight, assessment(hit)), hit.explain && score(hit.score ?? 0, hit.explain));
  const list = h("ul.list.panel", memories.map(row));
  const more = button(
    "Show more",
    async () => {
      ({ memories, next_cursor } = await call(
        "browse",
        { ...asked, cursor: next_cursor ?? undefined },
        signal,
      ));
      list.append(...memories.map(row));
      more.hidden = !next_cursor;
    },
    { hidden: !next_cursor },
  );
  const note = mode
    ? `${counted(memories.length, "best match", "best matches")}, ${MODES[mode]}`
    : "Last changed first";
  return { note, content: [list, more] };
}

/** @param {boolean} isNarrowed */
const nothing = (isNarrowed) =>
  isNarrowed
    ? empty("search", "Nothing matches", "Try other words, remove a filter, or set State to Archived.")
    : empty(
        "spark",
        "No memories yet",
        "Your agents store them, and so can you.",
        'ai-memory store -T "Deploy day" -c "We deploy on Tuesdays."',
      );

/** Marks words that begin as one of the query's does, which is close to what its stems match. @param {string} query */
function highlighter(query) {
  const terms = query
    .match(/[\p{L}\p{N}]{3,}/gu)
    ?.filter((term) => !/^(the|and|not|for|how|wh(y|o|at|en|ich|ere)|did|does|are|was|our)$/i.test(term));
  if (!terms?.length) return undefined;
  const stems = terms.map((term) => term.replace(/(?<=...)(ing|ed|es|s)$/i, ""));
  const matching = new RegExp(`((?<![\\p{L}\\p{N}])(?:${stems.join("|")})[\\p{L}\\p{N}]*)`, "giu");
  return (/** @type {string} */ text) =>
    text.split(matching).map((part, at) => (at % 2 ? h("mark", part) : part));
}
