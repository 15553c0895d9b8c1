//! The process behind one hook.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::config::{Hook, HookMode};
use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, timeout};

const MAX_ANSWER_BYTES: u64 = 1 << 20;
const MAX_PROCESSES: usize = 32;
/// A daemon that is late for one event, perhaps because it is starting, is kept if it answers by then.
const GRACE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Program {
    pub hook: Hook,
    processes: Semaphore,
    daemon: Arc<Mutex<Daemon>>,
}

#[derive(Default)]
struct Daemon {
    process: Option<Process>,
    /// After failures in a row: the last pause, and when it ends.
    backoff: Option<(Duration, Instant)>,
}

/// It is killed when dropped.
struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Program {
    pub fn new(hook: Hook) -> Self {
        Self { hook, processes: Semaphore::new(MAX_PROCESSES), daemon: Arc::default() }
    }

    /// The same on every replica, and unlike that of a hook which runs something else.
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
            let _turn = self.processes.acquire().await;
            return run_once(&self.hook.command, &self.hook.args, &line).await;
        }
        let (mut daemon, program) = (self.daemon.clone().lock_owned().await, self.clone());
        if let Some((_, end)) = daemon.backoff {
            tokio::time::sleep_until(end).await;
        }
        // In a task of its own, so that a late answer is read, and not taken for the next event's.
        tokio::spawn(async move { daemon.converse(&program, &line).await }).await?
    }
}

/// What a program prints, given this on its stdin.
pub async fn run_once(program: &Path, args: &[String], line: &str) -> Result<Vec<u8>> {
    Process::start(program, args)?.run_to_its_end(line).await
}

impl Daemon {
    async fn converse(&mut self, program: &Program, line: &str) -> Result<Vec<u8>> {
        let conversing = async {
            self.process.take_if(|process| !process.is_waiting());
            let mut process = self
                .process
                .take()
                .map_or_else(|| Process::start(&program.hook.command, &program.hook.args), Ok)?;
            let answer = timeout(GRACE, process.answer(line)).await.context("it does not answer")??;
            // A second line would be taken for the next event's answer.
            ensure!(process.output.buffer().is_empty(), "it answered with more than one line");
            self.process = Some(process);
            Ok(answer)
        };
        let answer = conversing.await;
        let pause = self.backoff.map_or(FIRST_PAUSE, |(last, _)| LONGEST_PAUSE.min(last * 2));
        self.backoff = answer.is_err().then(|| (pause, Instant::now() + pause));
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

    /// One that has spoken unasked would answer each event with the verdict on the last.
    fn is_waiting(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None)) && self.output.fill_buf().now_or_never().is_none()
    }

    async fn answer(&mut self, line: &str) -> Result<Vec<u8>> {
        self.input.write_all(line.as_bytes()).await.context("it has ended")?;
        let mut answer = Vec::new();
        (&mut self.output).take(MAX_ANSWER_BYTES).read_until(b'\n', &mut answer).await?;
        ensure!(answer.ends_with(b"\n"), "it ended, or its answer is over {MAX_ANSWER_BYTES} bytes");
        Ok(answer)
    }

    async fn run_to_its_end(self, line: &str) -> Result<Vec<u8>> {
        let (Self { mut child, mut input, output }, mut answer) = (self, Vec::new());
        // A hook need not read its input.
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
