//! Settings for capturing coding agents' sessions, and for processing them afterwards.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::Glob;

/// The `[sessions]` table, which is read by the process that has the store.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Sessions {
    /// The days after which observations and automatic handoffs expire and are erased; 0 keeps them for good.
    /// Like all of `[sessions]`, it is read by the process that has the store.
    pub keep_days: u32,
    /// A session with no event for this many seconds is ended at its owner's next start in that folder or
    /// below.
    pub idle_secs: u32,
    /// Whether each session that ends is sent to the LLM, if there is one, to be summed up and turned into
    /// pages.
    pub consolidate: bool,
    /// Whether the LLM, if there is one, reviews each session that ends and proposes changes to pages.
    pub auto_improve: bool,
    /// Whether a proposal waits for approval. If it is off, a proposal that passes its checks is written at
    /// once.
    pub require_approval: bool,
    /// A program that scores each proposal; there is none by default. It runs without the `AI_MEMORY_`
    /// variables, gets one line of JSON on stdin, and must print a number or `{"score": 0.8}` within 10
    /// seconds.
    #[schema(value_type = Option<String>)]
    pub score_command: Option<PathBuf>,
    /// The arguments for `sessions.score_command`.
    pub score_args: Vec<String>,
    /// A proposal that `sessions.score_command` scores under this is refused.
    pub min_score: f64,
    /// Whether garbage collection runs the sweep that archives faded episodic pages.
    pub sweep: bool,
    /// The days after which a page that was archived as faded is erased.
    pub purge_after_days: u32,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            keep_days: 30,
            idle_secs: 1800,
            consolidate: true,
            auto_improve: false,
            require_approval: true,
            score_command: None,
            score_args: Vec::new(),
            min_score: 0.5,
            sweep: true,
            purge_after_days: 180,
        }
    }
}

/// The `[capture]` table, which is read on the machine where the agents run.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Capture {
    /// Whether the agent hook captures events and briefs a starting session. If it is off, the hook does
    /// neither. A repository's `.ai-memory.toml` can turn it off, but not on.
    pub enabled: bool,
    /// Whether the hook keeps the text of the agent's replies and of its summaries at a compaction. A session
    /// in a workstream keeps them regardless.
    pub assistant: bool,
    /// Whether the sessions and workstreams captured on this machine from now on, with their prompts and tool
    /// output, are shown to the project's other members.
    pub share: bool,
    /// Whether to overrule `capture.share`, and also keep extracted notes (as `extract --private` does) and
    /// handoffs that are left by hand private. A repository's `.ai-memory.toml` can turn it on, but not off.
    pub private: bool,
    /// Globs for files whose tool calls are not captured. A glob matches a file or a folder above it, by its
    /// name or by its path from the repository's root.
    #[schema(value_type = Vec<String>)]
    pub exclude_paths: Vec<Glob>,
    /// Globs for the names of tools whose calls are not captured.
    #[schema(value_type = Vec<String>)]
    pub exclude_tools: Vec<Glob>,
    /// The size in tokens of the briefing that the hook gives a starting session. It must be at least 300.
    pub budget_tokens: usize,
    /// How many milliseconds the hook waits for the store at a session's start. After that, the session
    /// starts without its briefing.
    pub start_timeout_ms: u64,
    /// For how many seconds the delivery of spooled events is retried in the background. The next event
    /// starts the retries again.
    pub retry_secs: u64,
    /// Whether a handoff keeps the last 900 bytes of the agent's last reply.
    pub last_reply: bool,
    /// Whether notes are taken from each session, without an LLM.
    pub learn: bool,
    /// Whether the hook adds relevant memories to a prompt, to the first edit of a file and to a failed command.
    pub remind: bool,
    /// How many milliseconds the hook may take to find such memories, before it adds none. The default is 80 for a
    /// local store, and 400 for a daemon.
    pub remind_timeout_ms: Option<u64>,
    /// Whether to treat a scripted run, such as `claude -p`, as a session that you attend. It then takes and leaves a
    /// handoff, and its prompts count as typed by you.
    pub attend_scripts: bool,
    /// For how many idle seconds the process that hooks and MCP servers share stays alive. With 0, none is started.
    pub resident_secs: u64,
}

impl Default for Capture {
    fn default() -> Self {
        Self {
            enabled: true,
            assistant: false,
            share: false,
            private: false,
            exclude_paths: Vec::new(),
            exclude_tools: Vec::new(),
            budget_tokens: 2500,
            start_timeout_ms: 2000,
            retry_secs: 600,
            last_reply: true,
            learn: true,
            remind: true,
            remind_timeout_ms: None,
            attend_scripts: false,
            resident_secs: 1800,
        }
    }
}

/// A repository's `[capture]` table. A repository is untrusted, so the table can only restrict capture
/// further.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Narrowing {
    enabled: Option<bool>,
    private: bool,
    #[schema(value_type = Vec<String>)]
    exclude_paths: Vec<Glob>,
    #[schema(value_type = Vec<String>)]
    exclude_tools: Vec<Glob>,
}

impl Capture {
    pub fn shares(&self) -> bool {
        self.share && !self.private
    }
    pub fn narrow(&mut self, by: Narrowing) {
        self.enabled &= by.enabled != Some(false);
        self.private |= by.private;
        self.exclude_paths.extend(by.exclude_paths);
        self.exclude_tools.extend(by.exclude_tools);
    }
}
