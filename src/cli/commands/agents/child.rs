//! Runs an agent as a foreground child process that shares this process's terminal.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use ai_memory_client::workstation::skill_folders::is_executable;
use ai_memory_core::error::Error;
use anyhow::{Context, Result};
use tokio::process::{Child, Command};

/// A child process's exit code. Returned as an error, it makes this process exit with the same code and print
/// no message.
#[derive(Debug)]
pub struct Exit(pub u8);

impl std::fmt::Display for Exit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the agent ended with {}", self.0)
    }
}

impl std::error::Error for Exit {}

impl Exit {
    fn from_status(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self(128 + signal as u8);
        }
        Self(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
    }

    pub fn into_result(self) -> Result<()> {
        if self.0 == 0 { Ok(()) } else { Err(self.into()) }
    }
}

/// Finds a program on `PATH`, as a shell would. Callers do this first, so that no handoff is accepted and no
/// lease is taken for a missing program.
pub fn find_program(program: &str) -> Result<PathBuf, Error> {
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd", ".bat", ""] } else { &[""] };
    let folders = match Path::new(program).components().count() {
        1 => std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(),
        _ => vec![PathBuf::new()],
    };
    let mut files = folders
        .iter()
        .flat_map(|folder| endings.iter().map(move |ending| folder.join(format!("{program}{ending}"))));
    files
        .find(|file| is_a_program(file))
        .ok_or_else(|| Error::not_found(format_args!("the program `{program}`")))
}

/// Spawns the command and waits for it to exit, forwarding termination signals to it.
pub async fn run(command: &mut Command) -> Result<Exit> {
    let signals = Signals::listen()?;
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {}", command.as_std().get_program().display()))?;
    Ok(Exit::from_status(signals.forward_until_exit(&mut child).await?))
}

/// The signal handlers that are active while the child runs. SIGTERM and SIGHUP are forwarded. SIGINT and
/// SIGQUIT are ignored, because the terminal sends them to the child too, and the child decides what they
/// mean.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 4]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind as Kind, signal};
        Ok(Self([
            signal(Kind::terminate())?,
            signal(Kind::hangup())?,
            signal(Kind::interrupt())?,
            signal(Kind::quit())?,
        ]))
    }

    async fn forward_until_exit(self, child: &mut Child) -> std::io::Result<ExitStatus> {
        use rustix::process::{Pid, Signal, kill_process};
        let Self([mut terminate, mut hangup, _interrupt, _quit]) = self;
        loop {
            let signal = tokio::select! {
                status = child.wait() => return status,
                _ = terminate.recv() => Signal::TERM,
                _ = hangup.recv() => Signal::HUP,
            };
            child.id().and_then(|id| Pid::from_raw(id as i32)).map(|id| kill_process(id, signal));
        }
    }
}

#[cfg(windows)]
struct Signals(#[expect(dead_code, reason = "held only to be dropped")] tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn forward_until_exit(self, child: &mut Child) -> std::io::Result<ExitStatus> {
        child.wait().await
    }
}

/// A file that cannot be run must not hide a program of the same name later on the `PATH`.
fn is_a_program(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && (cfg!(windows) || is_executable(&metadata)))
}
