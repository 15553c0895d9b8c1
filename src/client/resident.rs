//! The resident process, which keeps a local store's index and model loaded for the hooks and stdio MCP servers of
//! one user. They reach it through a Unix socket in a private folder, with one line of JSON each way for a call.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::config::Config;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::files;
use ai_memory_core::model::{Object, digest};
use ai_memory_engine::app::{App, Reply};
use ai_memory_store::auth::{Credential, Identity, Surface};
use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

/// The subcommand that runs the resident process.
const COMMAND: &str = "resident";
const START_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A call of an operation on a local store.
#[derive(Serialize, Deserialize)]
pub(crate) struct LocalCall {
    pub operation: String,
    pub input: Object,
    pub surface: Surface,
    pub agent_id: Option<String>,
    pub user_id: Option<String>,
    pub capability: Option<String>,
    pub mcp_client: Option<String>,
}

impl LocalCall {
    pub async fn run(self, app: &Arc<App>) -> Result<Reply> {
        let op =
            ai_memory_catalog::op_named(&self.operation).ok_or_else(|| Error::not_found("the operation"))?;
        let mut caller = app
            .authorize(Identity::shared(Credential::Local), self.surface, self.agent_id.as_deref())
            .await?
            .for_user("AI_MEMORY_USER_ID", self.user_id.as_deref())?;
        caller.capability = self.capability.map(Into::into);
        let caller =
            self.mcp_client.iter().fold(caller, |caller, name| caller.with_mcp_client(&app.config, name));
        ai_memory_catalog::dispatch(app, caller, op, self.input).await
    }
}

/// Reads one call from a connection, runs it and writes the outcome.
pub async fn answer(app: &Arc<App>, connection: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<()> {
    let mut connection = BufReader::new(connection);
    let mut line = String::new();
    if connection.read_line(&mut line).await? > 0 {
        let outcome = serde_json::from_str::<LocalCall>(&line)?.run(app).await.map(|reply| reply.body);
        connection.write_all(&to_line(&outcome)?).await?;
    }
    Ok(())
}

fn to_line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    Ok([serde_json::to_vec(message)?, b"\n".into()].concat())
}

/// How to reach, and start, the resident process for one configuration.
#[derive(Clone)]
pub struct Resident {
    program: PathBuf,
    /// The settings and the store, as text. Processes that differ in either do not share a resident.
    identity: String,
    /// The variables that stand for this process's flags.
    variables: Vec<(String, String)>,
}

impl Resident {
    /// Returns `None` if the configuration uses a daemon or wants no resident, or the platform has no Unix sockets.
    pub fn for_config(config: &Config, variables: Vec<(String, String)>) -> anyhow::Result<Option<Self>> {
        if config.url.is_some() || config.capture.resident_secs == 0 || !cfg!(unix) {
            return Ok(None);
        }
        let store = config.store_location()?.identity()?;
        let identity = serde_json_canonicalizer::to_string(&(store, serde_json::to_value(config)?))?;
        Ok(Some(Self { program: std::env::current_exe()?, identity, variables }))
    }

    /// The socket's path. It changes when the program is replaced, so that an upgrade starts a new resident.
    pub fn socket(&self) -> anyhow::Result<PathBuf> {
        let build = format!("{:?} {:?}", self.program, self.program.metadata()?.modified()?);
        let name = digest("ai-memory/resident/v1", &[build.as_bytes(), self.identity.as_bytes()]).to_hex();
        let folder = dirs::data_dir().context("no home folder to keep the socket in")?.join("ai-memory/run");
        files::create_private_dir(&folder)?;
        Ok(folder.join(&name[..16]))
    }

    #[cfg(unix)]
    async fn connect(&self) -> anyhow::Result<tokio::net::UnixStream> {
        Ok(tokio::net::UnixStream::connect(self.socket()?).await?)
    }

    #[cfg(not(unix))]
    async fn connect(&self) -> anyhow::Result<tokio::io::DuplexStream> {
        anyhow::bail!("this platform has no Unix sockets")
    }

    pub async fn is_running(&self) -> bool {
        self.connect().await.is_ok()
    }

    /// Starts the process without waiting for it. If another one is running or starting, the new one exits with 0.
    pub fn spawn(&self) -> std::io::Result<Child> {
        spawn_detached(Command::new(&self.program).arg(COMMAND).envs(self.variables.iter().cloned()))
    }

    /// Connects to the process, and starts it if need be.
    async fn connect_or_start(&self) -> anyhow::Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        let deadline = Instant::now() + START_TIMEOUT;
        let mut child: Option<Child> = None;
        loop {
            let cause = match self.connect().await {
                Ok(connection) => {
                    // The child is waited for, so that it does not stay a zombie when it exits.
                    if let Some(mut child) = child {
                        std::thread::spawn(move || child.wait());
                    }
                    return Ok(connection);
                }
                Err(cause) => cause,
            };
            match child.as_mut().map(Child::try_wait).transpose()? {
                Some(Some(status)) if !status.success() => return Err(cause.context("it failed to start")),
                _ if Instant::now() > deadline => return Err(cause),
                Some(None) => {}
                _ => child = Some(self.spawn()?),
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Returns whether the process is running, after starting it if need be.
    pub async fn ensure_running(&self) -> bool {
        self.connect_or_start().await.is_ok()
    }

    pub(crate) async fn call(&self, call: &LocalCall) -> Result<Reply> {
        let exchange = async {
            let mut connection = BufReader::new(self.connect_or_start().await?);
            connection.write_all(&to_line(call)?).await?;
            let mut line = String::new();
            connection.read_line(&mut line).await?;
            serde_json::from_str::<Result<Value>>(&line).context("it ended before it answered")
        };
        let unreachable =
            |cause| Error::new(Code::Unavailable, format!("cannot use `ai-memory {COMMAND}`: {cause:#}"));
        exchange.await.map_err(unreachable)?.map(Reply::from_json)
    }
}

/// Starts a process that outlives this one. Its stdio and process group are its own, because an agent waits for its
/// hook's pipes to close and may kill the hook's group.
pub fn spawn_detached(command: &mut Command) -> std::io::Result<Child> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(command, 0x0800_0200);
    command.spawn()
}
