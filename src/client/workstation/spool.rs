//! Where a hook leaves its events, so that it need not wait for the store. Each store has its own.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ai_memory_agents::sessions::observation::Observation;
use ai_memory_core::config::{Config, StoreLocation};
use ai_memory_core::files;
use ai_memory_core::model::digest;
use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Hooks add to the first. Delivery renames it to the second, and sets what the store refuses aside in the third.
const WAITING: &str = "waiting.jsonl";
const SENDING: &str = "sending.jsonl";
const REFUSED: &str = "refused.jsonl";
const LAST_ERROR: &str = "last-error";
/// A line for each event that a hook could not keep. A later delivery does not bring it back, and so leaves this alone.
const DROPPED: &str = "dropped.jsonl";
const MARKS: &str = "marks";
const MAX_BYTES: u64 = 64 << 20;
/// A long turn is delivered in pieces of about this size.
const PIECE_BYTES: u64 = 64 << 10;
/// Its holder only writes a line or renames a file. One that has been stopped must not stop the agent.
const PATIENCE: Duration = Duration::from_millis(250);
const MARKS_LAST: Duration = Duration::from_secs(7 * 86_400);

/// All of an `observe` request but its observations.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub project: Option<String>,
    pub agent: String,
    pub session_id: String,
    pub cwd: String,
    pub folder: String,
    #[serde(default)]
    pub shared: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Spooled {
    pub origin: Origin,
    pub observation: Observation,
}

#[derive(Serialize)]
pub struct Standing {
    folder: PathBuf,
    waiting: usize,
    refused: usize,
    /// Events that a hook could not keep, in the last week that it dropped any.
    dropped: usize,
    last_error: Option<String>,
}

pub struct Spool {
    pub folder: PathBuf,
}

impl Spool {
    /// What was captured for one store, or as one principal, never goes to another.
    pub fn of(config: &Config) -> Result<Self> {
        let store = match &config.url {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None => match config.store_location()? {
                StoreLocation::Sqlite(file) => std::path::absolute(file)?.display().to_string(),
                StoreLocation::Postgres(url) => url,
            },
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

    /// `None` if another process holds it. The system releases it when its holder ends.
    pub fn try_lock(&self, name: &str) -> io::Result<Option<File>> {
        let file = open_to_append(&self.folder.join(name).with_extension("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn turn_to_write(&self) -> io::Result<Option<File>> {
        let started = Instant::now();
        loop {
            match self.try_lock("writing")? {
                None if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_micros(200)),
                lock => return Ok(lock),
            }
        }
    }

    /// Says whether that has filled another piece.
    pub fn add(&self, events: &[Spooled]) -> Result<bool> {
        let _turn = self.turn_to_write()?;
        let (before, after) = append(&self.folder.join(WAITING), events)?;
        Ok(after / PIECE_BYTES > before / PIECE_BYTES)
    }

    /// What an earlier delivery left, or else what waits. `None` if there is neither. It takes the turn to deliver.
    pub fn next_batch(&self) -> Result<Option<Vec<Spooled>>> {
        let (waiting, sending) = (self.folder.join(WAITING), self.folder.join(SENDING));
        if !sending.exists() {
            let _turn = self.turn_to_write()?.context("a hook is holding the spool")?;
            if !waiting.exists() {
                return Ok(None);
            }
            fs::rename(waiting, &sending)?;
        }
        Ok(Some(read_lines(&sending)?))
    }

    /// Ends the batch, of which these are still to be sent.
    pub fn leave(&self, rest: &[Spooled]) -> Result<()> {
        let file = self.folder.join(SENDING);
        Ok(if rest.is_empty() {
            fs::remove_file(file)
        } else {
            files::replace_private(&file, &as_lines(rest)?)
        }?)
    }

    pub fn set_aside(&self, events: &[Spooled]) -> Result<()> {
        append(&self.folder.join(REFUSED), events).map(drop)
    }

    /// Has what was refused wait again. It takes the turn to deliver.
    pub fn take_back_the_refused(&self) -> Result<()> {
        let file = self.folder.join(REFUSED);
        if file.exists() {
            append(&self.folder.join(SENDING), &read_lines::<Spooled>(&file)?)?;
            fs::remove_file(file)?;
        }
        Ok(())
    }

    /// Nobody reads a hook's stderr, so `ai-memory spool` shows this.
    pub fn note(&self, problem: Option<String>) {
        let file = self.folder.join(LAST_ERROR);
        match problem {
            Some(problem) => fs::write(file, problem).ok(),
            None if self.folder.join(REFUSED).exists() => None,
            None => fs::remove_file(file).ok(),
        };
    }

    pub fn note_dropped(&self, cause: &str) {
        let file = self.folder.join(DROPPED);
        if age_of(&file).is_some_and(|age| age > MARKS_LAST) {
            fs::remove_file(&file).ok();
        }
        append(&file, &[format!("an event was dropped at {}: {cause}", ai_memory_core::model::Time::now())])
            .ok();
    }

    pub fn standing(&self) -> Result<Standing> {
        let mut dropped = read_lines::<String>(&self.folder.join(DROPPED))?;
        let count = |name| read_lines::<Spooled>(&self.folder.join(name)).map(|events| events.len());
        Ok(Standing {
            folder: self.folder.clone(),
            // In the order in which events move, so that none is missed.
            waiting: count(WAITING)? + count(SENDING)?,
            refused: count(REFUSED)?,
            dropped: dropped.len(),
            last_error: fs::read_to_string(self.folder.join(LAST_ERROR)).ok().or(dropped.pop()),
        })
    }

    /// A small file by which processes tell each other something for a while.
    pub fn mark(&self, names: &[&str]) -> io::Result<PathBuf> {
        files::create_private_dir(&self.folder.join(MARKS))?;
        let name =
            digest("ai-memory/spool-mark/v1", &Vec::from_iter(names.iter().map(|name| name.as_bytes())))
                .to_hex();
        Ok(self.folder.join(MARKS).join(&name[..32]))
    }

    pub fn drop_old_marks(&self) {
        let marks =
            fs::read_dir(self.folder.join(MARKS)).into_iter().flatten().flatten().map(|entry| entry.path());
        marks
            .filter(|mark| age_of(mark).is_some_and(|age| age > MARKS_LAST))
            .for_each(|mark| drop(fs::remove_file(mark)));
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

/// Each starts with a line end, so that a write which was cut off spoils no other.
fn as_lines(rows: &[impl Serialize]) -> Result<Vec<u8>> {
    Ok(rows
        .iter()
        .map(|row| Ok(format!("\n{}", serde_json::to_string(row)?)))
        .collect::<Result<String>>()?
        .into_bytes())
}

/// Returns the file's length before and after.
pub fn append(path: &Path, rows: &[impl Serialize]) -> Result<(u64, u64)> {
    let (mut file, lines) = (open_to_append(path)?, as_lines(rows)?);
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

/// Passes over a line that is damaged.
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
