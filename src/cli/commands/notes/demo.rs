//! The `try` command, which runs the real commands on a made-up chat in a temporary home folder.

use std::process::Command;

use ai_memory_core::files;
use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::render;

const CHAT: [&str; 6] = [
    "Invoice totals are off by a cent now and then. Why?",
    "They are sums of floats, which drift. Integer cents or a decimal type would both cure it.",
    "Decision: store prices as integer cents. Floats drifted on long invoices, and SQLite has no decimal type.",
    "Done. I also found amounts named `price`, `total` and `sum`, with no unit.",
    "From now on, every amount's name ends in `_cents`.\n\nTODO: convert the refunds table before the March close.",
    "Renamed. The refunds table is still in floats.",
];
const STEPS: [&[&str]; 4] = [
    &["extract", "--path", "chat.jsonl"],
    &["recall", "why not floats for prices?"],
    &["rules", "--target", "agents-md"],
    &["wiki", "sync", "wiki"],
];

#[derive(Args)]
pub struct Try {
    /// Keep the demo's folder afterwards, so that you can explore it
    #[arg(long)]
    keep: bool,
}

pub fn run(flags: Try) -> Result<()> {
    let home = tempfile::Builder::new().prefix("ai-memory-try-").disable_cleanup(flags.keep).tempdir()?;
    let project = home.path().join("billing");
    let line = |(text, role): (&&str, &&str)| {
        format!("{}\n", json!({ "type": role, "sessionId": "demo", "message": { "content": text } }))
    };
    let chat = String::from_iter(CHAT.iter().zip(["user", "assistant"].iter().cycle()).map(line));
    files::replace(&project.join("chat.jsonl"), chat.as_bytes(), false)?;
    files::replace(&project.join(ai_memory_core::config::project::FILE), b"project = \"billing\"\n", false)?;
    render::print(
        "A made-up chat about billing, in a temporary folder. No key, network or file of yours is used.\n",
    )?;
    for step in STEPS {
        render::print(&format!("\n$ ai-memory {}\n", shlex::try_join(step.iter().copied())?))?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(step).current_dir(&project).env_clear();
        command.envs(
            std::env::vars_os()
                .filter(|(name, _)| ["TERM", "NO_COLOR", "SYSTEMROOT"].iter().any(|it| name == it)),
        );
        command.envs(
            [("HOME", ""), ("AI_MEMORY_DB", "memory.db"), ("AI_MEMORY_KEY_DIR", "keys")]
                .map(|(name, it)| (name, home.path().join(it))),
        );
        ensure!(
            command.envs([("AI_MEMORY_NO_CONFIG", "1"), ("AI_MEMORY_TIER", "keyword")]).status()?.success(),
            "that step failed"
        );
    }
    render::print(&format!("\n$ cat AGENTS.md\n{}\n", files::read_text(&project.join("AGENTS.md"))?))?;
    let fate = if flags.keep {
        format!("It is all in {}.", project.display())
    } else {
        "The folder is removed; --keep leaves it.".to_owned()
    };
    render::print(&format!("{fate} For your own chats, run `ai-memory init` in a repository.\n"))
}
