//! The `shell` command, which runs operations at a prompt while the store stays open.

use std::io::IsTerminal;

use ai_memory_client::Client;
use anyhow::Result;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::shared_flags::Invocation;
use crate::{command, operation, report_failure};

pub async fn run(client: &Client, wants_json: bool) -> Result<()> {
    let mut editor = DefaultEditor::new()?;
    let prompt = if std::io::stdin().is_terminal() { "memory> " } else { "" };
    if !prompt.is_empty() {
        eprintln!("Try `recall some words`, `list`, `help` or `quit`.");
    }
    loop {
        let line = match tokio::task::block_in_place(|| editor.readline(prompt)) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(&line)?;
        // If the quotes do not balance, split on whitespace: an unpaired quote is probably an apostrophe, as
        // in `recall what's next`.
        let mut words =
            shlex::split(&line).unwrap_or_else(|| line.split_whitespace().map(Into::into).collect());
        match words.first().map(String::as_str) {
            None => continue,
            Some("quit" | "exit") => return Ok(()),
            Some(_) if wants_json && !words.iter().any(|word| word == "--json") => {
                words.insert(0, "--json".to_owned())
            }
            Some(_) => {}
        }
        match command::build_for_shell().try_get_matches_from(words) {
            Ok(matches) => run_line(client, &Invocation::new(&matches)).await,
            Err(help_or_mistake) => help_or_mistake.print()?,
        }
    }
}

async fn run_line(client: &Client, invocation: &Invocation<'_>) {
    let Some(op) = invocation.op() else { return };
    let client = client.reconfigured(|config| invocation.apply_caller_flags(config));
    let running = async {
        crate::unused_flags::reject(invocation)?;
        ai_memory_core::model::rules::require(
            !invocation.has_shared_flag("tier"),
            "tier",
            "give it to `shell` itself",
        )?;
        operation::run(&client, op, invocation).await
    };
    if let Err(failure) = running.await {
        report_failure(&failure, invocation.wants_json());
    }
}
