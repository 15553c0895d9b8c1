//! Backups. A backup is always a SQLite store, whichever database it was taken from, and has a SHA-256
//! checksum file next to it.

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
use ai_memory_store::db::{Db, ForeignDb};
use ai_memory_store::journal;
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::tables::{self, TenantSummary};

const PREFIX: &str = "ai-memory";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";

#[derive(Serialize)]
pub struct BackupReport {
    file: PathBuf,
    bytes: u64,
    sha256: String,
    tenants: Vec<TenantSummary>,
    /// The number of old backups that were removed.
    pruned: usize,
}

/// Writes a backup into `folder`, and removes all but this site's newest `keep`. Each tenant is copied from a
/// consistent snapshot, without blocking writes.
pub async fn create(db: &Db, folder: &Path, keep: NonZeroUsize) -> Result<BackupReport> {
    let cannot = || format!("cannot write a backup to {}", folder.display());
    files::create_private_dir(folder).with_context(cannot)?;
    let unfinished =
        tempfile::Builder::new().prefix(".unfinished-").tempdir_in(folder).with_context(cannot)?;
    // The new backup is dated after the site's latest one, so that it sorts last by name even if the clock
    // went back.
    let latest = list_backups(folder)?
        .iter()
        .filter(|old| site_from_name(old) == Some(&short_site_id(db)))
        .filter_map(|old| time_from_name(old))
        .max();
    let time = Time::now()
        .max(latest.map_or_else(Time::default, |latest| Time::from_micros(latest.micros() + 1000)));
    let draft = unfinished.path().join("backup.db");
    let file = std::path::absolute(folder)?.join(backup_file_name(PREFIX, db, time));
    let copy = create_empty_copy(&draft, db).await?;
    let mut summaries = Vec::new();
    for tenant in tenants::all_including_erased(db).await? {
        summaries.push(
            tables::copy_tenant_into(&mut db.read_consistently(tenant.id).await?, &copy, tenant.id).await?,
        );
    }
    // The checksum is written before the rename, so that a backup never exists without one.
    let sha256 = close_and_checksum(copy, &draft, &file).await?;
    fs::rename(draft, &file).with_context(cannot)?;
    files::sync_folder(folder).with_context(cannot)?;

    let mut own = list_backups(folder)?;
    let bytes = fs::metadata(&file)?.len();
    // Only this site's backups are pruned. A store that was lost and started again empty is a new site, and
    // must not remove the old site's backups.
    own.retain(|old| site_from_name(old) == site_from_name(&file));

    let outdated: Vec<_> =
        own.iter().rev().filter(|old| old.file_name() != file.file_name()).skip(keep.get() - 1).collect();
    for old in &outdated {
        fs::remove_file(old).with_context(|| format!("cannot remove {}", old.display()))?;
        fs::remove_file(checksum_file(old)).ok();
    }
    Ok(BackupReport { file, bytes, sha256, tenants: summaries, pruned: outdated.len() })
}

/// Returns a backup's file name. The names sort by time, and end with the start of the site's id.
pub(super) fn backup_file_name(prefix: &str, db: &Db, time: Time) -> String {
    format!("{prefix}-{}-{}.db", time.as_timestamp().strftime(TIME_FORMAT), short_site_id(db))
}

fn short_site_id(db: &Db) -> String {
    db.site().chars().filter(char::is_ascii_alphanumeric).take(8).collect()
}

/// Parses the time and the site from a backup's file name. Returns `None` for a name that [`create`] did not
/// produce.
fn parse_file_name(file: &Path) -> Option<(Time, &str)> {
    let (start, site) = file.file_name()?.to_str()?.strip_suffix(".db")?.rsplit_once('-')?;
    let time = jiff::civil::DateTime::strptime(format!("{PREFIX}-{TIME_FORMAT}"), start).ok()?;
    Some((Time::from_micros(jiff::tz::Offset::UTC.to_timestamp(time).ok()?.as_microsecond()), site))
}

fn site_from_name(file: &Path) -> Option<&str> {
    parse_file_name(file).map(|(_, site)| site)
}

fn time_from_name(file: &Path) -> Option<Time> {
    parse_file_name(file).map(|(time, _)| time)
}

/// Counts the journal entries of all tenants in a backup.
async fn count_journal_entries(file: &Path) -> Result<i64> {
    let mut backup = ForeignDb::open(file).await?;
    let mut entries = 0;
    let add = |row: Object| {
        entries += row["journal_position"].as_i64().unwrap_or(0);
        Ok(())
    };
    backup.each_row("SELECT journal_position FROM tenants", add).await?;
    Ok(entries)
}

/// Creates an empty SQLite store with the site id of `original`, ready to receive a copy of it.
pub(super) async fn create_empty_copy(file: &Path, original: &Db) -> Result<Db> {
    let copy = Db::open(&StoreLocation::Sqlite(file.to_owned()), &Limits::default()).await?;
    journal::set_site_id(&copy, &original.site()).await?;
    Ok(copy)
}

/// Closes the copy in `file`, and writes the checksum file for its final path `kept_as`. Returns the
/// checksum.
pub(super) async fn close_and_checksum(copy: Db, file: &Path, kept_as: &Path) -> Result<String> {
    copy.truncate_wal().await?;
    copy.close().await;
    let log = fs::metadata(files::with_suffix(file, "-wal"));
    ensure!(!log.is_ok_and(|log| log.len() > 0), "{} could not be completed", file.display());
    let sha256 = sha256_of(file)?;
    let name = kept_as.file_name().unwrap_or_default().display();
    files::replace_private(&checksum_file(kept_as), format!("{sha256}  {name}\n").as_bytes())?;
    Ok(sha256)
}

/// Resolves `path` to a backup: the file itself, or the newest backup in a folder.
pub async fn find(path: &Path) -> Result<PathBuf> {
    let all = if path.is_dir() {
        list_backups(path)?
    } else {
        Vec::from_iter(path.exists().then(|| path.to_owned()))
    };
    let newest: BTreeMap<_, _> =
        all.iter().map(|file| (site_from_name(file), file.display().to_string())).collect();
    let choices = Vec::from_iter(newest.into_values());
    let problem =
        format_args!("has backups of several sites; name one of their newest: {}", choices.join(", "));
    rules::require(choices.len() < 2, "from", problem)?;
    let mut file =
        all.last().ok_or_else(|| Error::not_found(format_args!("a backup at {}", path.display())))?;
    // Earlier builds named backups by the clock alone, so a backup dated in the future may really be older.
    // The one with more journal entries is chosen.
    if let Some(due) =
        all.iter().rfind(|it| time_from_name(it) <= Some(Time::max_plausible())).filter(|due| *due != file)
        && count_journal_entries(due).await? > count_journal_entries(file).await?
    {
        file = due;
    }
    Ok(std::path::absolute(file)?)
}

/// Checks a backup against its checksum file.
pub fn verify(file: &Path) -> Result<()> {
    let stated = files::read_text(&checksum_file(file))
        .context("the backup cannot be checked; --skip-verify restores it even so")?;
    let stated = stated.split_whitespace().next().unwrap_or_default();
    let found = sha256_of(file)?;
    ensure!(
        stated.eq_ignore_ascii_case(&found),
        "{} differs from its checksum, so it was damaged or opened as a store. Nothing was changed",
        file.display()
    );
    Ok(())
}

/// Lists the backups in a folder, oldest first. Only exact backup names match, because old files in this list
/// get deleted.
fn list_backups(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let mut backups: Vec<PathBuf> = files.into_iter().filter(|file| site_from_name(file).is_some()).collect();
    backups.sort();
    Ok(backups)
}

/// The path of a backup's checksum file, which is in the format of `sha256sum`.
fn checksum_file(backup: &Path) -> PathBuf {
    files::with_suffix(backup, ".sha256")
}

fn sha256_of(file: &Path) -> Result<String> {
    let mut file = File::open(file)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}
