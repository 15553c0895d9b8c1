//! What is captured of coding agents' sessions, and what becomes of it.

use serde::Serialize;
use std::path::PathBuf;
use utoipa::ToSchema;

use serde::Deserialize;

use crate::model::Glob;

/// For the process that has the store.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Sessions {
    /// How long observations and handoffs are kept. 0 keeps them for good.
    pub keep_days: u32,
    /// After this long without an event, its owner's next start there takes a session to have ended.
    pub idle_secs: u32,
    /// Whether the LLM, if there is one, does these two for each session that ends.
    pub consolidate: bool,
    pub auto_improve: bool,
    pub require_approval: bool,
    /// A program that scores each proposal.
    #[schema(value_type = Option<String>)]
    pub score_command: Option<PathBuf>,
    pub score_args: Vec<String>,
    pub min_score: f64,
    /// Whether GC runs the forget sweep.
    pub sweep: bool,
    /// How long a page that has faded stays in the archive.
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

/// For the machine on which the agents run.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Capture {
    pub enabled: bool,
    /// Whether the agent's own replies are captured.
    pub assistant: bool,
    /// Whether sessions and workstreams, with their prompts and tool output, are shown to the project's other members.
    pub share: bool,
    /// Overrules `share`, and keeps handoffs that are left by hand from those members too.
    pub private: bool,
    #[schema(value_type = Vec<String>)]
    pub exclude_paths: Vec<Glob>,
    #[schema(value_type = Vec<String>)]
    pub exclude_tools: Vec<Glob>,
    /// For what a session starts with.
    pub budget_tokens: usize,
    /// How long a start waits for the store.
    pub start_timeout_ms: u64,
    /// How long delivery is tried again in the background. The next event starts it anew.
    pub retry_secs: u64,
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
        }
    }
}

/// A repository's `[capture]`. Anyone can write one, so it can only keep more out.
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
