//! Restores a backup into a store, one tenant at a time, while other processes may be using the store.
//!
//! With the tenant locked, its current data is saved, and the records that must survive (permissions,
//! deletions, purges and spent signatures) are merged from there into a copy of the backup. That copy then
//! replaces the tenant, so a revoked key never works again, even briefly.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ai_memory_core::config::{Limits, StoreLocation};
use ai_memory_core::files;
use ai_memory_core::model::{MAX_LISTED, SYSTEM, TenantStatus, Time};
use ai_memory_engine::app::App;
use ai_memory_federation::replication::walk::Walk;
use ai_memory_federation::replication::{self, Sender, Store};
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::auth::signing::trust;
use ai_memory_store::db::{Db, Sql};
use ai_memory_store::journal::{self, Entry, RecordKind, SingleChange, WriteTxn, Writer};
use anyhow::{Context, Result};
use serde::Serialize;

use super::backup;
use super::tables::{self, TenantSummary};

/// The options of a restore.
pub struct RestoreOptions {
    /// Whether to also undo the deletions, revocations and erasures made since the backup.
    pub is_exact: bool,
    pub discards_replaced: bool,
}

#[derive(Default, Serialize)]
pub struct RestoreReport {
    from: PathBuf,
    tenants: Vec<TenantSummary>,
    /// The tenants that were not restored, because they were created or erased after the backup.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_alone: Vec<String>,
    /// The later records that should have survived the restore, but conflict with the backup.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_kept: Vec<String>,
    /// The path of a backup of the store as it was before the restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    replaced: Option<PathBuf>,
}

pub async fn restore(app: &App, file: &Path, options: RestoreOptions) -> Result<RestoreReport> {
    app.db.schema().await?.require_current()?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    let staged = stage_backup(app, file, scratch.path()).await?;
    let incoming = tenants::all_including_erased(&staged.db).await?;
    let present = tenants::all_including_erased(&app.db).await?;
    let is_gone =
        |it: &Tenant| present.iter().any(|own| own.id == it.id && own.status == TenantStatus::Erased);
    let incoming: Vec<Tenant> = incoming.into_iter().filter(|it| options.is_exact || !is_gone(it)).collect();
    tables::require_free_names(&incoming, &present)?;

    let is_empty = present.len() == 1 && journal::head(&app.db, present[0].id).await?.position == 0;
    let kept = (!options.discards_replaced && !is_empty)
        .then(|| file.with_file_name(backup::backup_file_name("replaced", &app.db, Time::now())));
    let previous_file = kept.clone().unwrap_or_else(|| scratch.path().join("replaced.db"));
    let previous = backup::create_empty_copy(&previous_file, &app.db).await;
    let previous = previous.context("cannot keep what would be replaced; --discard-replaced does without")?;
    let mut report = RestoreReport { from: file.to_owned(), replaced: kept, ..RestoreReport::default() };
    for tenant in present.iter().filter(|own| incoming.iter().all(|it| it.id != own.id)) {
        tables::copy_tenant_into(&mut app.db.read_consistently(tenant.id).await?, &previous, tenant.id)
            .await?;
        report.left_alone.push(tenant.name.clone());
    }
    journal::set_site_id(&app.db, &staged.db.site()).await?;
    let mut restorer = Restorer { live: &app.db, staged: &staged, previous: &previous, options, report };
    for tenant in &incoming {
        let existed = present.iter().any(|own| own.id == tenant.id);
        let name = &tenant.name;
        restorer
            .replace_tenant(tenant, existed)
            .await
            .with_context(|| format!("the tenant `{name}` and those after it are as they were"))?;
    }
    let report = restorer.report;
    staged.db.close().await;
    backup::close_and_checksum(previous, &previous_file, &previous_file).await?;
    Ok(report)
}

/// Moves a damaged SQLite store into a new folder next to it, and returns the folder. The write-ahead log
/// moves too, because it may hold the newest writes.
pub fn move_damaged_store(store: &Path) -> Result<PathBuf> {
    let store = store.canonicalize().unwrap_or_else(|_| store.to_owned());
    let folder = files::with_suffix(
        &store,
        &Time::now().as_timestamp().strftime(".damaged-%Y%m%dT%H%M%S%.3fZ").to_string(),
    );
    files::create_private_dir(&folder)?;
    for file in ["", "-wal", "-shm"]
        .map(|ending| files::with_suffix(&store, ending))
        .iter()
        .filter(|file| file.exists())
    {
        let moved = std::fs::rename(file, folder.join(file.file_name().unwrap_or_default()));
        moved.with_context(|| format!("cannot move {} aside", file.display()))?;
    }
    // An empty file is left in the store's place, so that a symlink to the store still resolves.
    files::create_private(&store, b"")?;
    Ok(folder)
}

/// Describes any damage that prevents restoring into a SQLite store. A write-ahead log without its database
/// counts, because creating a new database would discard the log.
pub async fn find_damage(store: &Path) -> Result<Option<String>> {
    if store.exists() {
        ai_memory_store::db::check_integrity(store).await
    } else {
        Ok(files::with_suffix(store, "-wal").exists().then(|| "only its log is there".to_owned()))
    }
}

/// Fails unless `file` is an undamaged store that this build can open.
pub async fn require_usable(file: &Path, limits: &Limits) -> Result<()> {
    if let Some(damage) = ai_memory_store::db::check_integrity(file).await? {
        anyhow::bail!("{} cannot be restored: {damage}", file.display());
    }
    open_copy(file, tempfile::tempdir()?.path(), limits).await?.close().await;
    Ok(())
}

async fn open_copy(file: &Path, scratch: &Path, limits: &Limits) -> Result<Db> {
    let copy = scratch.join("staged.db");
    let unusable = || format!("{} cannot be restored", file.display());
    for ending in ["", "-wal"].into_iter().filter(|ending| files::with_suffix(file, ending).exists()) {
        let mut original = std::fs::File::open(files::with_suffix(file, ending)).with_context(unusable)?;
        std::io::copy(&mut original, &mut std::fs::File::create(files::with_suffix(&copy, ending))?)?;
    }
    anyhow::ensure!(copy.metadata()?.len() > 0, "{}: it is empty", unusable());
    let db = Db::open(&StoreLocation::Sqlite(copy), limits)
        .await
        .map_err(|cause| anyhow::anyhow!("{}", cause.root_cause()));
    let db = db.with_context(unusable)?;
    db.schema().await?.require_current().with_context(unusable)?;
    Ok(db)
}

/// Opens a scratch copy of the backup, migrated to the current schema, with a writer that signs with this
/// site's key.
async fn stage_backup(app: &App, file: &Path, scratch: &Path) -> Result<Store> {
    let db = open_copy(file, scratch, &app.config.limits).await?;
    let writer = Arc::new(Writer::new(db.clone(), trust::signers(&app.config)?));
    let store = Store::new(&db, &writer, &app.config.storage);
    replication::rebuild_stale_heads(&store).await?;
    Ok(store)
}

struct Restorer<'a> {
    live: &'a Db,
    staged: &'a Store,
    previous: &'a Db,
    options: RestoreOptions,
    report: RestoreReport,
}

impl Restorer<'_> {
    async fn replace_tenant(&mut self, tenant: &Tenant, existed: bool) -> Result<()> {
        let mut live = journal::lock_for_replacement(self.live, tenant.id).await?;
        let status = Tenant::load(&mut live).await?.status;
        let row = live.one(Sql::new("SELECT clock, access_epoch FROM tenants WHERE id = @tenant")).await?;
        let clocks = [row.time("clock")?, row.time("access_epoch")?];
        if existed {
            tables::copy_tenant_into(&mut live, self.previous, tenant.id).await?;
        }
        if tenant.status != TenantStatus::Erased {
            let is_exact = self.options.is_exact;
            if existed && !is_exact {
                self.merge_lasting_records(tenant).await?;
            }
            let status = if is_exact || status == TenantStatus::Active { tenant.status } else { status };
            self.staged.writer.commit(tenant.id, RecordRestore { status, clocks }).await?;
        }
        let summary = tables::copy_tenant(&mut self.staged.db.read(tenant.id).await?, &mut live).await?;
        live.commit().await?;
        self.report.tenants.push(summary);
        Ok(())
    }

    /// Merges the records that must survive a restore, such as deletions and revocations, from the replaced
    /// data into the staged backup.
    async fn merge_lasting_records(&mut self, tenant: &Tenant) -> Result<()> {
        let mut conn = self.previous.read(tenant.id).await?;
        let mut after = None;
        while let Some((mut records, position)) = Walk::KeptOnRestore.next(&mut conn, after.as_ref()).await? {
            replication::erasures::add_texts(&mut conn, &self.staged.writer, &mut records).await?;
            let receipt =
                replication::apply(self.staged, tenant.id, &Sender::trusted(SYSTEM), records).await?;
            let not_kept = &mut self.report.not_kept;
            not_kept
                .extend(receipt.refused.iter().map(|refusal| format!("{}: {}", refusal.key, refusal.reason)));
            not_kept.truncate(MAX_LISTED);
            after = Some(position);
        }
        Ok(())
    }
}

/// Records the restore in the journal. This also makes every process reload the tenant's ACL.
struct RecordRestore {
    status: TenantStatus,
    /// The clock and access epoch of the replaced tenant. New stamps must be later than these, because peers
    /// may hold the old ones.
    clocks: [Time; 2],
}

impl SingleChange for RecordRestore {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> ai_memory_core::error::Result<()> {
        for clock in self.clocks {
            txn.observe(clock);
        }
        txn.stage([tenants::set_status(self.status)]);
        txn.stage(ai_memory_store::tables::erase_traces_of_users());
        txn.record(Entry::new(SYSTEM, RecordKind::Tenant, "restore", vec![txn.tenant().to_string()]));
        Ok(())
    }
}
