//! Runs the process behind one of the operator's hooks, either once per event or as a long-lived daemon.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::backoff::Backoff;
use ai_memory_core::config::{Hook, HookMode};
use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, timeout};

const MAX_ANSWER_BYTES: u64 = 1 << 20;
const MAX_PROCESSES: usize = 32;
/// How long a hook daemon has to answer before it is killed. One that misses an event's deadline, perhaps
/// while starting, is kept if it answers within this time.
const GRACE: Duration = Duration::from_secs(5);
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(100), max: Duration::from_secs(5) };

pub struct Program {
    pub hook: Hook,
    processes: Semaphore,
    daemon: Arc<Mutex<Daemon>>,
}

#[derive(Default)]
struct Daemon {
    process: Option<Process>,
    /// After consecutive failures, how many there were and when the backoff ends.
    backoff: Option<(u32, Instant)>,
}

/// A hook's child process, which is killed when this is dropped.
struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Program {
    pub fn new(hook: Hook) -> Self {
        Self { hook, processes: Semaphore::new(MAX_PROCESSES), daemon: Arc::default() }
    }

    /// Returns a name for the hook that is derived from its event, command and arguments, and so is the same
    /// on every replica.
    pub fn name(&self) -> String {
        let Hook { event, command, args, .. } = &self.hook;
        let parts = [command.as_os_str().as_encoded_bytes(), args.join("\0").as_bytes()].map(Vec::from);
        format!(
            "{event}:{}",
            &ai_memory_core::model::digest("ai-memory/hook/v1", &[&parts[0], &parts[1]]).to_hex()[..16]
        )
    }

    pub async fn exchange(self: &Arc<Self>, line: String) -> Result<Vec<u8>> {
        if self.hook.mode() == HookMode::Exec {
            let _permit = self.processes.acquire().await;
            return run_once(&self.hook.command, &self.hook.args, &line).await;
        }
        let mut daemon = self.daemon.clone().lock_owned().await;
        let program = self.clone();
        if let Some((_, end)) = daemon.backoff {
            tokio::time::sleep_until(end).await;
        }
        // Use a separate task, so that a late answer is still read after a timeout and is not mistaken for
        // the next event's.
        tokio::spawn(async move { daemon.exchange(&program, &line).await }).await?
    }
}

/// Runs a program with `line` on its stdin, and returns its stdout.
pub async fn run_once(program: &Path, args: &[String], line: &str) -> Result<Vec<u8>> {
    Process::start(program, args)?.run_to_completion(line).await
}

impl Daemon {
    async fn exchange(&mut self, program: &Program, line: &str) -> Result<Vec<u8>> {
        let conversing = async {
            self.process.take_if(|process| !process.is_idle());
            let mut process = self
                .process
                .take()
                .map_or_else(|| Process::start(&program.hook.command, &program.hook.args), Ok)?;
            let answer = timeout(GRACE, process.request(line)).await.context("it does not answer")??;
            // A second line would be mistaken for the next event's answer.
            ensure!(process.output.buffer().is_empty(), "it answered with more than one line");
            self.process = Some(process);
            Ok(answer)
        };
        let answer = conversing.await;
        let earlier = self.backoff.map_or(0, |(failures, _)| failures);
        self.backoff =
            answer.is_err().then(|| (earlier.saturating_add(1), Instant::now() + BACKOFF.delay(earlier)));
        answer
    }
}

impl Process {
    fn start(program: &Path, args: &[String]) -> Result<Self> {
        let mut command = Command::new(program);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AI_MEMORY_"))
        {
            command.env_remove(name);
        }
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().context("it cannot be started")?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        Ok(Self { child, input, output: BufReader::new(output) })
    }

    /// Whether the process is running and has no unread output. After unrequested output, each event would
    /// get the previous event's answer.
    fn is_idle(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None)) && self.output.fill_buf().now_or_never().is_none()
    }

    async fn request(&mut self, line: &str) -> Result<Vec<u8>> {
        self.input.write_all(line.as_bytes()).await.context("it has ended")?;
        let mut answer = Vec::new();
        (&mut self.output).take(MAX_ANSWER_BYTES).read_until(b'\n', &mut answer).await?;
        ensure!(answer.ends_with(b"\n"), "it ended, or its answer is over {MAX_ANSWER_BYTES} bytes");
        Ok(answer)
    }

    async fn run_to_completion(self, line: &str) -> Result<Vec<u8>> {
        let Self { mut child, mut input, output } = self;
        let mut answer = Vec::new();
        // Write errors are ignored, because a hook need not read its input.
        let writing = async move { input.write_all(line.as_bytes()).await.or(Ok(())) };
        let reading = async {
            let length = output.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await?;
            ensure!((length as u64) < MAX_ANSWER_BYTES, "its answer is over {MAX_ANSWER_BYTES} bytes");
            Ok(())
        };
        tokio::try_join!(writing, reading)?;
        let status = child.wait().await?;
        ensure!(status.success(), "it ended with {status}");
        Ok(answer)
    }
}
