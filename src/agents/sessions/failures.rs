//! Tracks a session's failed tool calls, and which of them were mended later.

use ai_memory_core::model::one_line;

use super::observation::{ToolUse, truncate_middle};
use crate::notes::learning::fixes;

const ERROR_BYTES: usize = 300;
/// After this many more tool calls, the agent has moved on from a failure.
const MAX_AGE_IN_CALLS: usize = 30;

struct Failure {
    tool: ToolUse,
    /// The call as it is shown: the tool's name and input.
    title: String,
    error: String,
    /// How many tool calls the session had made by then.
    position: usize,
    is_mended: bool,
}

#[derive(Default)]
pub struct Failures {
    failures: Vec<Failure>,
    calls: usize,
}

impl Failure {
    /// Whether a successful call did what this one failed to do. A file tool is mended by any success on that file.
    fn is_mended_by(&self, tool: &ToolUse) -> bool {
        if self.tool.is_shell() {
            tool.is_shell() && fixes::mends(&self.tool.input, &self.error, &tool.input)
        } else {
            self.tool.input == tool.input && (self.tool.name == tool.name || !tool.files.is_empty())
        }
    }

    fn describe(&self) -> String {
        let error = truncate_middle(&one_line(&self.error, usize::MAX), ERROR_BYTES).replace('\n', " ");
        let error = if error.is_empty() { String::new() } else { format!(" → {error}") };
        format!("{}{error}{}", self.title, if self.is_mended { " (it worked later)" } else { "" })
    }
}

impl Failures {
    pub fn record(&mut self, tool: &ToolUse, title: &str, output: &str) {
        self.calls += 1;
        if tool.failed {
            self.failures.retain(|earlier| earlier.title != title);
            let (title, error) = (title.to_owned(), output.to_owned());
            self.failures.push(Failure {
                tool: tool.clone(),
                title,
                error,
                position: self.calls,
                is_mended: false,
            });
        } else {
            for earlier in self.failures.iter_mut().filter(|earlier| !earlier.is_mended) {
                earlier.is_mended = earlier.is_mended_by(tool);
            }
        }
    }

    pub fn all(&self) -> Vec<String> {
        self.failures.iter().map(Failure::describe).collect()
    }

    /// Describes the recent failures that nothing has mended.
    pub fn unmended(&self) -> Vec<String> {
        let is_open = |it: &&Failure| !it.is_mended && self.calls - it.position < MAX_AGE_IN_CALLS;
        self.failures.iter().filter(is_open).map(Failure::describe).collect()
    }
}
