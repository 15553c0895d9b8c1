//! Detects a SQLite file that was moved or removed while open. A process would keep writing to it without an
//! error, and those writes would be lost. So each commit checks that the path still leads to the same file.

use std::path::{Path, PathBuf};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::files;
use parking_lot::Mutex;

/// With less free disk space than this, a commit's write-ahead log and a checkpoint may not fit.
const MIN_FREE_BYTES: u64 = 8 << 20;

type FileId = Option<(u64, u64)>;

pub struct StoreFile {
    pub path: PathBuf,
    wal: PathBuf,
    file_id: FileId,
    /// The id of the write-ahead log that the writer has open. SQLite removes the log when the last
    /// connection closes, so each new write connection records it again.
    wal_id: Mutex<FileId>,
}

/// Returns the file's device and inode. It must not open the file, because closing any descriptor of a file
/// releases SQLite's locks on it.
#[cfg(unix)]
fn file_id(path: &Path) -> FileId {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|it| (it.dev(), it.ino()))
}

/// Windows needs no check, because it does not let a file be moved or removed while SQLite has it open.
#[cfg(not(unix))]
fn file_id(_: &Path) -> FileId {
    None
}

impl StoreFile {
    pub fn new(path: &Path) -> Self {
        // SQLite puts the write-ahead log next to the target of a symbolic link.
        let wal = files::with_suffix(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), "-wal");
        Self { path: path.to_owned(), wal, file_id: file_id(path), wal_id: Mutex::default() }
    }

    pub fn record_wal_id(&self) {
        *self.wal_id.lock() = file_id(&self.wal);
    }

    pub fn require_in_place(&self) -> Result<()> {
        if file_id(&self.path) == self.file_id { Ok(()) } else { Err(moved_error("file")) }
    }

    /// Checks that both the file and its write-ahead log are still in place. Use it only on the write
    /// connection, which holds the log open.
    pub fn require_in_place_with_wal(&self) -> Result<()> {
        self.require_in_place()?;
        if file_id(&self.wal) == *self.wal_id.lock() { Ok(()) } else { Err(moved_error("-wal file")) }
    }

    pub fn require_disk_space(&self) -> Result<()> {
        match fs4::available_space(&self.path) {
            Ok(free) if free < MIN_FREE_BYTES => Err(Error::new(
                Code::Unavailable,
                format!("the store's disk is full: {} KiB are free", free >> 10),
            )),
            _ => Ok(()),
        }
    }
}

fn moved_error(what: &str) -> Error {
    let advice = "put it back, or stop this process and run `ai-memory restore`";
    Error::new(
        Code::Unavailable,
        format!("the store's {what} was moved, removed or replaced while in use; {advice}"),
    )
}
