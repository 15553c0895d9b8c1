//! Finds commands that failed because of how they were run, and what then worked. A test that fails and passes
//! after an edit teaches nothing, so only errors of usage and of the environment count.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ai_memory_core::model::{NoteText, NoteType, Time, one_line};
use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::prose::pattern;
use super::{Finding, title_from};

/// How many commands after a failure may hold its fix.
const WINDOW: usize = 3;
const MAX_COMMAND_BYTES: usize = 160;
const MAX_ERROR_BYTES: usize = 160;
/// The share of a failed command's words that its replacement must have.
const MIN_SHARED_WORDS: f32 = 0.5;

static USAGE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"command not found|: not found|not recognized|executable file not found|no matches found: \S*\[|not trusted",
        r"|(?:unknown|unrecognized|invalid|illegal|unsupported|unexpected|no such) (?:sub)?(?:command|option|flag|argument|json field|shorthand)",
        r"|missing script|script not found|no rule to make target|no task .* found|unsupported engine|unsupported url type",
        r"|permission denied|externally.managed|no module named|not installed|(?:is not|must be) set\b|not configured|\brequires \S+ to\b",
        r"|no .*config\S* (?:file )?(?:was )?found|could not find `|\buse .* instead|node_modules missing|\bblocked\b",
    ))
});
/// Matches ways of getting past a safeguard, which must not become advice.
static BYPASS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"--no-verify|--force|\bsudo\b|\brm\b|--insecure|--break-system|\bchmod 777|\|\s*(?:ba|z)?sh\b")
});
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^cd [^&;]+(?:&&|;)\s*|\s*2>&1|\s*2>/dev/null|\s*\|\s*(?:head|tail)\b.*$"));

/// A shell command that an agent ran.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub struct CommandRun {
    pub command: String,
    /// What the command printed, if it failed.
    pub error: Option<String>,
    pub at: Option<Time>,
    /// The number of the turn during which it ran.
    pub turn: Option<u64>,
}

/// Returns a command without what does not change its meaning: a leading `cd`, redirections and pagers.
pub fn bare_command(command: &str) -> String {
    DECORATION.replace_all(&one_line(command, usize::MAX), "").trim().to_owned()
}

/// Drops the commands that cannot be part of a fix.
pub fn retain_near_usage_errors(commands: &mut Vec<CommandRun>) {
    let mut remaining = 0;
    commands.retain(|run| {
        remaining = if usage_error(run).is_some() { WINDOW + 1 } else { usize::saturating_sub(remaining, 1) };
        remaining > 0
    });
}

/// Returns the line that says how a command was misused.
fn usage_error(run: &CommandRun) -> Option<&str> {
    run.error.as_ref()?.lines().find(|line| USAGE_ERROR.is_match(line))
}

pub(super) fn find(commands: &[CommandRun]) -> Vec<Finding> {
    let fix = |(index, run): (usize, &CommandRun)| {
        let error = one_line(usage_error(run)?, MAX_ERROR_BYTES);
        let failed = bare_command(&run.command);
        let later = commands[index + 1..].iter().take(WINDOW).filter(|it| it.error.is_none());
        let remedy = remedy(&failed, &Vec::from_iter(later.map(|it| bare_command(&it.command))))?;
        let content = format!("`{}` failed here: {error}\n{remedy}", one_line(&failed, MAX_COMMAND_BYTES));
        Some(Finding {
            r#type: NoteType::Issue,
            title: title_from(&format!("How to get past: {error}")),
            text: NoteText::from(content),
            at: run.at,
            turn: run.turn,
            is_inferred: true,
            is_typed: false,
        })
    };
    commands.iter().enumerate().filter_map(fix).collect()
}

fn words(command: &str) -> BTreeSet<&str> {
    command.split_whitespace().collect()
}

fn are_alike(left: &str, right: &str) -> bool {
    let [left, right] = [left, right].map(words);
    left.intersection(&right).count() as f32 >= MIN_SHARED_WORDS * left.len().max(right.len()) as f32
}

/// Whether a command that succeeded did the job of one that failed with `error`. It is the same command, a broader
/// one (`cargo test` for `cargo test parser`), a chain that has it as a step, or the right spelling of a misused one.
pub fn mends(failed: &str, error: &str, succeeded: &str) -> bool {
    let [failed, succeeded] = [failed, succeeded].map(bare_command);
    let covers =
        |step: &str| step == failed || (step.contains(' ') && failed.starts_with(&format!("{step} ")));
    covers(&succeeded)
        || succeeded.ends_with(&format!(" {failed}"))
        || succeeded.split("&&").any(|step| covers(step.trim()))
        || (USAGE_ERROR.is_match(error) && are_alike(&failed, &succeeded))
}

/// Says what made a command work, given the commands that succeeded just after it.
fn remedy(failed: &str, succeeded: &[String]) -> Option<String> {
    let again = succeeded.iter().position(|command| command == failed);
    let position = again.or_else(|| succeeded.iter().position(|command| are_alike(failed, command)))?;
    let (advice, command) = if succeeded[position] == failed {
        ("It worked after", succeeded[..position].last()?)
    } else {
        ("What worked:", &succeeded[position])
    };
    (command.len() <= MAX_COMMAND_BYTES && !BYPASS.is_match(command)).then(|| format!("{advice} `{command}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixes(runs: &[(&str, &str)]) -> Vec<String> {
        let run = |(command, error): &(&str, &str)| CommandRun {
            command: (*command).to_owned(),
            error: Some((*error).to_owned()).filter(|error| !error.is_empty()),
            at: None,
            turn: None,
        };
        let mut commands = Vec::from_iter(runs.iter().map(run));
        retain_near_usage_errors(&mut commands);
        find(&commands).into_iter().map(|finding| finding.text.content).collect()
    }

    #[test]
    fn a_misused_command_is_paired_with_what_worked() {
        assert_eq!(
            fixes(&[
                ("ls", ""),
                ("cd app && python x.py 2>&1", "sh: python: not found"),
                ("python3 x.py", "")
            ]),
            ["`python x.py` failed here: sh: python: not found\nWhat worked: `python3 x.py`"]
        );
        assert_eq!(
            fixes(&[("mise run fmt", "mise.toml is not trusted"), ("mise trust", ""), ("mise run fmt", "")]),
            ["`mise run fmt` failed here: mise.toml is not trusted\nIt worked after `mise trust`"]
        );
    }

    #[test]
    fn a_failing_test_and_a_bypassed_check_teach_nothing() {
        assert!(fixes(&[("cargo test", "2 tests failed"), ("cargo test parser", "")]).is_empty());
        assert!(
            fixes(&[("git commit -m x", "hook: not configured"), ("git commit -m x --no-verify", "")])
                .is_empty()
        );
    }
}
