//! The tools of the MCP profile `agent`. A model reads this list in every request, so it is short, each tool says
//! when to use it, and only the arguments that an agent needs are listed. The others still work.

use ai_memory_agents::pages::ops::READ_PAGE;
use ai_memory_agents::pages::query::QUERY;
use ai_memory_agents::sessions::briefing::BRIEFING;
use ai_memory_agents::sessions::handoffs::HANDOFF_BEGIN;
use ai_memory_engine::ops::delete::DELETE;
use ai_memory_engine::ops::list::GET;
use ai_memory_engine::ops::recall::RECALL;
use ai_memory_engine::ops::store::STORE;
use ai_memory_engine::ops::update::UPDATE;

pub struct AgentTool {
    pub operation: &'static str,
    pub description: &'static str,
    /// The arguments to list, each with its description.
    pub arguments: &'static [(&'static str, &'static str)],
}

const ID: (&str, &str) = ("id", "The memory's id, or its first 8 characters.");
const LIMIT: (&str, &str) = ("limit", "How many to return, 10 by default.");

pub static AGENT_TOOLS: [AgentTool; 9] = [
    AgentTool {
        operation: RECALL.name,
        description: "Search what you and your team's agents have learnt: rules, decisions, causes of bugs and how to \
                      run things. Use it before you choose a tool, library or design, when something fails \
                      unexpectedly, and when the user refers to earlier work. A weak hit is probably no answer.",
        arguments: &[
            ("context", "A question or a topic, in plain words."),
            LIMIT,
            ("all_projects", "Search other repositories too."),
        ],
    },
    AgentTool {
        operation: STORE.name,
        description: "Save something that a later session will need, and that the code and git history do not show. \
                      Use it when the user states a rule or corrects you, when a design is decided, and when you \
                      find a non-obvious cause. Save one fact per call, worded to stand alone. Do not save progress \
                      or secrets.",
        arguments: &[
            ("content", "The fact, with its reason."),
            ("title", "A few words that name its subject."),
            (
                "kind",
                "`instruction` for a rule and `decision` for a choice. Both lead the next session's briefing.",
            ),
            ("supersedes", "The ids of memories that this replaces, because the fact has changed."),
            ("tags", "Words to filter by later."),
        ],
    },
    AgentTool {
        operation: GET.name,
        description: "Read one memory in full. Use it when a recall, briefing or reminder showed only a part.",
        arguments: &[ID],
    },
    AgentTool {
        operation: UPDATE.name,
        description: "Correct a memory. Use it when one is wrong or incomplete. If it was right and the fact has \
                      since changed, use memory_store with `supersedes` instead.",
        arguments: &[ID, ("content", "The whole new text."), ("title", "The new title.")],
    },
    AgentTool {
        operation: DELETE.name,
        description: "Forget a memory for good. Use it when the user asks you to forget something, or says that a \
                      remembered rule was never meant as one.",
        arguments: &[ID],
    },
    AgentTool {
        operation: QUERY.name,
        description: "Search past sessions for what was asked, run and changed. Use it when memory_recall has \
                      nothing on earlier work.",
        arguments: &[("query", "Words that were used then."), LIMIT],
    },
    AgentTool {
        operation: READ_PAGE.name,
        description: "Read a page, such as the summary of a session. Use it when a briefing or a search names a path.",
        arguments: &[("path", "The page's path, such as sessions/ID.md.")],
    },
    AgentTool {
        operation: BRIEFING.name,
        description: "Read this repository's rules, decisions and unfinished work. Use it at the start of a task, \
                      unless the session began with a briefing from ai-memory.",
        arguments: &[],
    },
    AgentTool {
        operation: HANDOFF_BEGIN.name,
        description: "Leave a note for the next session in this repository. Use it when the user stops or switches \
                      agents in the middle of a task.",
        arguments: &[
            ("summary", "The task, what is done, and what was tried without success."),
            ("next_steps", "What to do next, in order."),
            ("open_questions", "What is still undecided."),
        ],
    },
];
