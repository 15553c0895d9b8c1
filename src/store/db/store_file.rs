//! The SQLite file as it was opened. A process goes on writing into a file that has been moved or removed, with
//! no error, and those writes are lost. So each commit checks that the path still leads to that file.

use std::path::{Path, PathBuf};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::files;
use parking_lot::Mutex;

/// Below this, a commit's log and a checkpoint may not fit.
const LEAST_FREE_BYTES: u64 = 8 << 20;

type Identity = Option<(u64, u64)>;

pub struct StoreFile {
    pub path: PathBuf,
    log: PathBuf,
    identity: Identity,
    /// SQLite removes the log with its last connection, so each new writer notes the one that it has open.
    log_identity: Mutex<Identity>,
}

/// It opens nothing, since closing any descriptor of a file drops SQLite's locks on it.
#[cfg(unix)]
fn identity_of(path: &Path) -> Identity {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|it| (it.dev(), it.ino()))
}

/// Windows lets nobody move or remove a file that SQLite has open.
#[cfg(not(unix))]
fn identity_of(_: &Path) -> Identity {
    None
}

impl StoreFile {
    pub fn at(path: &Path) -> Self {
        // SQLite keeps the log beside the file that a link leads to.
        let log = files::beside(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), "-wal");
        Self { path: path.to_owned(), log, identity: identity_of(path), log_identity: Mutex::default() }
    }

    pub fn note_log(&self) {
        *self.log_identity.lock() = identity_of(&self.log);
    }

    pub fn require_in_place(&self) -> Result<()> {
        if identity_of(&self.path) == self.identity { Ok(()) } else { Err(gone("file")) }
    }

    /// For the writer, which holds the log open.
    pub fn require_in_place_with_log(&self) -> Result<()> {
        self.require_in_place()?;
        if identity_of(&self.log) == *self.log_identity.lock() { Ok(()) } else { Err(gone("-wal file")) }
    }

    pub fn require_room(&self) -> Result<()> {
        match fs4::available_space(&self.path) {
            Ok(free) if free < LEAST_FREE_BYTES => Err(Error::new(
                Code::Unavailable,
                format!("the store's disk is full: {} KiB are free", free >> 10),
            )),
            _ => Ok(()),
        }
    }
}

fn gone(what: &str) -> Error {
    let advice = "put it back, or stop this process and run `ai-memory restore`";
    Error::new(
        Code::Unavailable,
        format!("the store's {what} was moved, removed or replaced while in use; {advice}"),
    )
}
