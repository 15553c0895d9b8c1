//! Schedules a daily command in the user's crontab.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use ai_memory_core::model::{digest, rules};
use anyhow::{Context, Result, ensure};

/// Sets the crontab line for the repository at `root`, or removes it if `command` is `None`. A trailing
/// comment identifies each repository's line. Returns whether the crontab changed.
pub fn schedule(root: &Path, command: Option<&[String]>) -> Result<bool> {
    let no_cron = "cannot run crontab; without cron, use `watch` or your system's scheduler";
    let listed = Command::new("crontab").arg("-l").env("LC_ALL", "C").output().context(no_cron)?;
    let complaint = String::from_utf8_lossy(&listed.stderr);
    ensure!(
        listed.status.success() || complaint.contains("no crontab"),
        "crontab failed: {}",
        complaint.trim()
    );
    let mark = format!(
        "# ai-memory:{}",
        &digest("ai-memory/cron/v1", &[root.as_os_str().as_encoded_bytes()]).to_hex()[..12]
    );
    let others = listed
        .stdout
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| !line.trim_ascii_end().ends_with(mark.as_bytes()));
    let mut table = Vec::from_iter(others.flatten().copied());
    if let Some(command) = command {
        let line = format!(
            "cd {} && {}",
            shlex::try_quote(&root.to_string_lossy())?,
            shlex::try_join(command.iter().map(String::as_str))?
        );
        // Cron treats both `%` and a newline as the end of the command.
        rules::require(
            !line.contains(['%', '\n']),
            "schedule",
            "cron cannot take a path with `%` or a line break",
        )?;
        table.extend(table.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        table.extend(format!("0 9 * * * {line} >/dev/null {mark}\n").bytes());
    }
    if table == listed.stdout {
        return Ok(false);
    }
    let mut crontab = Command::new("crontab").arg("-").stdin(Stdio::piped()).spawn().context(no_cron)?;
    crontab.stdin.take().context(no_cron)?.write_all(&table)?;
    ensure!(crontab.wait()?.success(), "crontab refused the new table");
    Ok(true)
}
