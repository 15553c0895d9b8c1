//! An agent in the foreground, with our terminal.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use ai_memory_core::error::Error;
use anyhow::{Context, Result};
use tokio::process::{Child, Command};

/// Ends this process with the child's code, and says nothing.
#[derive(Debug)]
pub struct Exit(pub u8);

impl std::fmt::Display for Exit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the agent ended with {}", self.0)
    }
}

impl std::error::Error for Exit {}

impl Exit {
    fn of(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self(128 + signal as u8);
        }
        Self(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
    }

    pub fn pass_on(self) -> Result<()> {
        if self.0 == 0 { Ok(()) } else { Err(self.into()) }
    }
}

/// As a shell would, so that nothing is accepted or leased for a program that is not there.
pub fn find(program: &str) -> Result<PathBuf, Error> {
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd", ".bat", ""] } else { &[""] };
    let folders = match Path::new(program).components().count() {
        1 => std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(),
        _ => vec![PathBuf::new()],
    };
    let mut files = folders
        .iter()
        .flat_map(|folder| endings.iter().map(move |ending| folder.join(format!("{program}{ending}"))));
    files.find(|file| file.is_file()).ok_or_else(|| Error::not_found(format_args!("the program `{program}`")))
}

pub async fn run(command: &mut Command) -> Result<Exit> {
    let signals = Signals::listen()?;
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {}", command.as_std().get_program().display()))?;
    Ok(Exit::of(signals.pass_on_to(&mut child).await?))
}

/// The terminal sends Ctrl-C to the agent too, and what that means is for the agent to say.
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

    async fn pass_on_to(self, child: &mut Child) -> std::io::Result<ExitStatus> {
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

    async fn pass_on_to(self, child: &mut Child) -> std::io::Result<ExitStatus> {
        child.wait().await
    }
}
