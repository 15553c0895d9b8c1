//! A backup is a SQLite store, whichever database it was taken from, with its SHA-256 beside it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use ai_memory_core::config::{Limits, StoreLocation};
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::{Object, Time, rules};
use ai_memory_store::acl::tenants;
use ai_memory_store::db::{Db, Foreign};
use ai_memory_store::journal;
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::tables::{self, Extent};

const PREFIX: &str = "ai-memory";
const TIME: &str = "%Y%m%dT%H%M%S%.3fZ";

#[derive(Serialize)]
pub struct Backup {
    file: PathBuf,
    bytes: u64,
    sha256: String,
    tenants: Vec<Extent>,
    /// The old backups that were removed.
    pruned: usize,
}

/// Each tenant is taken as it is at one moment, and no write waits.
pub async fn take(db: &Db, folder: &Path, keep: NonZeroUsize) -> Result<Backup> {
    let cannot = || format!("cannot write a backup to {}", folder.display());
    files::create_private_dir(folder).with_context(cannot)?;
    let unfinished =
        tempfile::Builder::new().prefix(".unfinished-").tempdir_in(folder).with_context(cannot)?;
    // Whatever the clock has done, the newest is the last by name.
    let latest = all_in(folder)?
        .iter()
        .filter(|old| site_in(old) == Some(&short_site(db)))
        .filter_map(|old| time_in(old))
        .max();
    let time = Time::now()
        .max(latest.map_or_else(Time::default, |latest| Time::from_micros(latest.micros() + 1000)));
    let (draft, file) =
        (unfinished.path().join("backup.db"), std::path::absolute(folder)?.join(name_for(PREFIX, db, time)));
    let (copy, mut extents) = (begin(&draft, db).await?, Vec::new());
    for tenant in tenants::ever(db).await? {
        extents.push(tables::copy_into(&mut db.read_consistently(tenant.id).await?, &copy, tenant.id).await?);
    }
    // The checksum comes first, so that no backup is ever without one.
    let sha256 = seal(copy, &draft, &file).await?;
    fs::rename(draft, &file).with_context(cannot)?;
    files::sync_folder(folder).with_context(cannot)?;

    let (mut own, bytes) = (all_in(folder)?, fs::metadata(&file)?.len());
    // A store that was lost and started empty is a new site, and must not push out the backups of the old.
    own.retain(|old| site_in(old) == site_in(&file));

    let outdated: Vec<_> =
        own.iter().rev().filter(|old| old.file_name() != file.file_name()).skip(keep.get() - 1).collect();
    for old in &outdated {
        fs::remove_file(old).with_context(|| format!("cannot remove {}", old.display()))?;
        fs::remove_file(checksum_file(old)).ok();
    }
    Ok(Backup { file, bytes, sha256, tenants: extents, pruned: outdated.len() })
}

/// Such names sort by time, and end with the start of the site's id.
pub(super) fn name_for(prefix: &str, db: &Db, time: Time) -> String {
    format!("{prefix}-{}-{}.db", time.as_timestamp().strftime(TIME), short_site(db))
}

fn short_site(db: &Db) -> String {
    db.site().chars().filter(char::is_ascii_alphanumeric).take(8).collect()
}

/// `None` for a file that [`take`] has not named.
fn parts_of(file: &Path) -> Option<(Time, &str)> {
    let (start, site) = file.file_name()?.to_str()?.strip_suffix(".db")?.rsplit_once('-')?;
    let time = jiff::civil::DateTime::strptime(format!("{PREFIX}-{TIME}"), start).ok()?;
    Some((Time::from_micros(jiff::tz::Offset::UTC.to_timestamp(time).ok()?.as_microsecond()), site))
}

fn site_in(file: &Path) -> Option<&str> {
    parts_of(file).map(|(_, site)| site)
}

fn time_in(file: &Path) -> Option<Time> {
    parts_of(file).map(|(time, _)| time)
}

/// How many entries its journals have.
async fn entries_in(file: &Path) -> Result<i64> {
    let (mut backup, mut entries) = (Foreign::open(file).await?, 0);
    let add = |row: Object| {
        entries += row["journal_position"].as_i64().unwrap_or(0);
        Ok(())
    };
    backup.each_row("SELECT journal_position FROM tenants", add).await?;
    Ok(entries)
}

/// An empty store that is to become a copy of `original`.
pub(super) async fn begin(file: &Path, original: &Db) -> Result<Db> {
    let copy = Db::open(&StoreLocation::Sqlite(file.to_owned()), &Limits::default()).await?;
    journal::name_site(&copy, &original.site()).await?;
    Ok(copy)
}

/// Closes the copy in `file`, and writes its checksum for the name that it will be `kept_as`.
pub(super) async fn seal(copy: Db, file: &Path, kept_as: &Path) -> Result<String> {
    copy.drop_erased_pages().await?;
    copy.close().await;
    let log = fs::metadata(files::beside(file, "-wal"));
    ensure!(!log.is_ok_and(|log| log.len() > 0), "{} could not be completed", file.display());
    let (sha256, name) = (sha256_of(file)?, kept_as.file_name().unwrap_or_default().display());
    files::replace_private(&checksum_file(kept_as), format!("{sha256}  {name}\n").as_bytes())?;
    Ok(sha256)
}

/// The file itself, or a folder's newest backup.
pub async fn find(path: &Path) -> Result<PathBuf> {
    let all =
        if path.is_dir() { all_in(path)? } else { Vec::from_iter(path.exists().then(|| path.to_owned())) };
    let newest: BTreeMap<_, _> = all.iter().map(|file| (site_in(file), file.display().to_string())).collect();
    let choices = Vec::from_iter(newest.into_values());
    let problem =
        format_args!("has backups of several sites; name one of their newest: {}", choices.join(", "));
    rules::require(choices.len() < 2, "from", problem)?;
    let mut file =
        all.last().ok_or_else(|| Error::not_found(format_args!("a backup at {}", path.display())))?;
    // Earlier builds named a backup by the clock alone, so one that is dated in the future may be the older.
    if let Some(due) = all.iter().rfind(|it| time_in(it) <= Some(Time::horizon())).filter(|due| *due != file)
        && entries_in(due).await? > entries_in(file).await?
    {
        file = due;
    }
    Ok(std::path::absolute(file)?)
}

pub fn verify(file: &Path) -> Result<()> {
    let stated = files::read_text(&checksum_file(file))
        .context("the backup cannot be checked; --skip-verify restores it even so")?;
    let (stated, found) = (stated.split_whitespace().next().unwrap_or_default(), sha256_of(file)?);
    ensure!(
        stated.eq_ignore_ascii_case(&found),
        "{} differs from its checksum, so it was damaged or opened as a store. Nothing was changed",
        file.display()
    );
    Ok(())
}

/// Oldest first. No other file is ever taken for one, since the old ones are removed.
fn all_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let mut backups: Vec<PathBuf> = files.into_iter().filter(|file| site_in(file).is_some()).collect();
    backups.sort();
    Ok(backups)
}

/// In the format of `sha256sum`.
fn checksum_file(backup: &Path) -> PathBuf {
    files::beside(backup, ".sha256")
}

fn sha256_of(file: &Path) -> Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(file)?, Sha256::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}
