//! The spool, an on-disk queue in which agent hooks leave events so that they need not wait for the store.
//! Each store has its own spool.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ai_memory_agents::sessions::observation::Observation;
use ai_memory_agents::sessions::session::AgentSessionId;
use ai_memory_core::config::Config;
use ai_memory_core::files;
use ai_memory_core::model::digest;
use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The file that hooks append events to. Delivery renames it to [`SENDING_FILE`], and moves events that the
/// store refuses to [`REFUSED_FILE`].
const WAITING_FILE: &str = "waiting.jsonl";
const SENDING_FILE: &str = "sending.jsonl";
const REFUSED_FILE: &str = "refused.jsonl";
const LAST_ERROR_FILE: &str = "last-error";
/// The file with a line for each event that a hook failed to spool. Those events are lost for good, so a
/// successful delivery does not clear this file.
const DROPPED_FILE: &str = "dropped.jsonl";
const MARKERS_DIR: &str = "marks";
/// The folders with a file for each session: what it has been told, and what has yet to be learnt from it.
pub const TOLD_DIR: &str = "told";
pub const CONVERSATIONS_DIR: &str = "conversations";
const MAX_BYTES: u64 = 64 << 20;
/// A delivery is due each time that this many more bytes are spooled, so that a long turn is sent in parts.
const FLUSH_BYTES: u64 = 64 << 10;
/// How long to wait for the write lock. Its holder only appends a line or renames a file, and a suspended
/// holder must not block the agent.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
const MARKER_TTL: Duration = Duration::from_secs(7 * 86_400);

/// The fields of an `observe` request other than its observations.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EventOrigin {
    pub project: Option<String>,
    pub agent: String,
    pub session_id: String,
    pub cwd: String,
    pub folder: String,
    #[serde(default)]
    pub shared: bool,
    #[serde(default)]
    pub is_scripted: bool,
}

impl EventOrigin {
    pub fn session(&self) -> AgentSessionId {
        AgentSessionId { agent: self.agent.clone(), session_id: self.session_id.clone() }
    }
}

/// One line of the spool: an observation and the session that it came from.
#[derive(Serialize, Deserialize)]
pub struct SpooledEvent {
    pub origin: EventOrigin,
    pub observation: Observation,
    #[serde(default)]
    pub aside: Aside,
}

/// What an event says of its conversation besides the observation. The store is never given it to keep.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Aside {
    /// The agent's own record of the session, if it is in a format that can be read.
    pub transcript: Option<PathBuf>,
    /// The reply that ended a turn, for an agent without such a transcript.
    pub reply: Option<String>,
    /// Whether the observation's text holds answers to the agent's questions.
    pub is_answer: bool,
}

/// The spool's counts and last error, as `ai-memory spool` shows them.
#[derive(Serialize)]
pub struct SpoolStatus {
    folder: PathBuf,
    waiting: usize,
    refused: usize,
    /// How many events hooks failed to spool. The count restarts at the first loss after a week without any.
    dropped: usize,
    last_error: Option<String>,
}

/// The spool folder of one store and identity.
pub struct Spool {
    pub folder: PathBuf,
}

impl Spool {
    /// Opens the spool for the configured store and identity. Each combination has its own folder, so that
    /// events never go to another store or are sent as another principal.
    pub fn open(config: &Config) -> Result<Self> {
        let store = match &config.url {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None => config.store_location()?.identity()?,
        };
        let login = config.login()?.map(|login| format!("{}/{}", login.tenant, login.principal));
        let key =
            config.key_to_present().filter(|_| config.url.is_some() && login.is_none()).map(String::from);
        let names = [
            Some(&store),
            config.tenant.as_ref(),
            key.as_ref(),
            login.as_ref().or(config.identity.agent_id.as_ref()),
        ];
        let name =
            digest("ai-memory/spool/v1", &names.map(|name| name.map_or(&[][..], String::as_bytes))).to_hex();
        let folder = dirs::data_dir()
            .context("no home folder to keep the spool in")?
            .join("ai-memory/spool")
            .join(&name[..16]);
        files::create_private_dir(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Self { folder })
    }

    /// Tries to take the named file lock, and returns `None` if another process holds it. The operating
    /// system releases the lock when its holder exits.
    pub fn try_lock(&self, name: &str) -> io::Result<Option<File>> {
        let file = open_to_append(&self.folder.join(name).with_extension("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn lock_for_writing(&self) -> io::Result<Option<File>> {
        let started = Instant::now();
        loop {
            match self.try_lock("writing")? {
                None if started.elapsed() < LOCK_TIMEOUT => std::thread::sleep(Duration::from_micros(200)),
                lock => return Ok(lock),
            }
        }
    }

    /// Appends events to the spool. Returns whether its size has passed another multiple of [`FLUSH_BYTES`],
    /// which means that a delivery is due.
    pub fn add(&self, events: &[SpooledEvent]) -> Result<bool> {
        let _lock = self.lock_for_writing()?;
        let (before, after) = append(&self.folder.join(WAITING_FILE), events)?;
        Ok(after / FLUSH_BYTES > before / FLUSH_BYTES)
    }

    /// Returns the events left by an interrupted delivery, or else the waiting events, or `None` if there are
    /// neither. The caller must hold the delivery lock.
    pub fn next_batch(&self) -> Result<Option<Vec<SpooledEvent>>> {
        let waiting = self.folder.join(WAITING_FILE);
        let sending = self.folder.join(SENDING_FILE);
        if !sending.exists() {
            let _lock = self.lock_for_writing()?.context("a hook is holding the spool")?;
            if !waiting.exists() {
                return Ok(None);
            }
            fs::rename(waiting, &sending)?;
        }
        Ok(Some(read_lines(&sending)?))
    }

    /// Ends the current batch. `rest` holds its unsent events, which are kept for the next delivery.
    pub fn finish_batch(&self, rest: &[SpooledEvent]) -> Result<()> {
        let file = self.folder.join(SENDING_FILE);
        Ok(if rest.is_empty() {
            fs::remove_file(file)
        } else {
            files::replace_private(&file, &to_json_lines(rest)?)
        }?)
    }

    pub fn record_refused(&self, events: &[SpooledEvent]) -> Result<()> {
        append(&self.folder.join(REFUSED_FILE), events)?;
        Ok(())
    }

    /// Queues the refused events for delivery again. The caller must hold the delivery lock.
    pub fn requeue_refused(&self) -> Result<()> {
        let file = self.folder.join(REFUSED_FILE);
        if file.exists() {
            append(&self.folder.join(SENDING_FILE), &read_lines::<SpooledEvent>(&file)?)?;
            fs::remove_file(file)?;
        }
        Ok(())
    }

    /// Records the last error for `ai-memory spool` to show, since nobody reads a hook's stderr. `None`
    /// clears it, unless refused events remain.
    pub fn set_last_error(&self, problem: Option<String>) {
        let file = self.folder.join(LAST_ERROR_FILE);
        match problem {
            Some(problem) => fs::write(file, problem).ok(),
            None if self.folder.join(REFUSED_FILE).exists() => None,
            None => fs::remove_file(file).ok(),
        };
    }

    pub fn record_dropped(&self, cause: &str) {
        let file = self.folder.join(DROPPED_FILE);
        if age_of(&file).is_some_and(|age| age > MARKER_TTL) {
            fs::remove_file(&file).ok();
        }
        append(&file, &[format!("an event was dropped at {}: {cause}", ai_memory_core::model::Time::now())])
            .ok();
    }

    pub fn status(&self) -> Result<SpoolStatus> {
        let mut dropped = read_lines::<String>(&self.folder.join(DROPPED_FILE))?;
        let count = |name| read_lines::<SpooledEvent>(&self.folder.join(name)).map(|events| events.len());
        Ok(SpoolStatus {
            folder: self.folder.clone(),
            // The files are counted in the order in which events move through them, so that a concurrent
            // delivery cannot hide an event from the count.
            waiting: count(WAITING_FILE)? + count(SENDING_FILE)?,
            refused: count(REFUSED_FILE)?,
            dropped: dropped.len(),
            last_error: fs::read_to_string(self.folder.join(LAST_ERROR_FILE)).ok().or(dropped.pop()),
        })
    }

    /// Returns the path of a marker, a small file through which processes share short-lived state.
    pub fn marker_path(&self, names: &[&str]) -> io::Result<PathBuf> {
        self.path_in(MARKERS_DIR, names)
    }

    /// Returns the path of a session's file in one of the spool's folders.
    pub fn session_path(&self, folder: &str, origin: &EventOrigin) -> io::Result<PathBuf> {
        self.path_in(folder, &[&origin.agent, &origin.session_id])
    }

    fn path_in(&self, folder: &str, names: &[&str]) -> io::Result<PathBuf> {
        files::create_private_dir(&self.folder.join(folder))?;
        let name =
            digest("ai-memory/spool-mark/v1", &Vec::from_iter(names.iter().map(|name| name.as_bytes())))
                .to_hex();
        Ok(self.folder.join(folder).join(&name[..32]))
    }

    pub fn files_in(&self, folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    pub fn remove_old_markers(&self) {
        let marks =
            [MARKERS_DIR, TOLD_DIR, CONVERSATIONS_DIR].into_iter().flat_map(|folder| self.files_in(folder));
        for mark in marks.filter(|mark| age_of(mark).is_some_and(|age| age > MARKER_TTL)) {
            fs::remove_file(mark).ok();
        }
    }
}

pub fn age_of(file: &Path) -> Option<Duration> {
    file.metadata().ok()?.modified().ok()?.elapsed().ok()
}

fn open_to_append(file: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).append(true).open(file)
}

/// Serializes rows as JSON Lines. The newline goes before each row, so that an interrupted write cannot
/// corrupt the next row.
fn to_json_lines(rows: &[impl Serialize]) -> Result<Vec<u8>> {
    Ok(rows
        .iter()
        .map(|row| Ok(format!("\n{}", serde_json::to_string(row)?)))
        .collect::<Result<String>>()?
        .into_bytes())
}

/// Appends rows to a file, unless it has reached the size limit. Returns the file's length before and after.
pub fn append(path: &Path, rows: &[impl Serialize]) -> Result<(u64, u64)> {
    let mut file = open_to_append(path)?;
    let lines = to_json_lines(rows)?;
    let before = file.metadata()?.len();
    ensure!(
        before < MAX_BYTES,
        "{} has reached {} MiB, so no more is added",
        path.display(),
        MAX_BYTES >> 20
    );
    file.write_all(&lines)?;
    Ok((before, before + lines.len() as u64))
}

/// Reads a JSON Lines file, and skips damaged lines. A missing file counts as empty.
pub fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    match fs::read(path) {
        Ok(bytes) => Ok(bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}
