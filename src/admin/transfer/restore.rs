//! Puts a backup in the place of a store, a tenant at a time, while other processes may be using it.
//!
//! With the tenant locked, what it holds is set aside, what must last is merged from there into a
//! copy of the backup, and that copy replaces the tenant. So no revoked key works even for a moment.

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
use ai_memory_store::journal::{self, Commit, Entry, RecordKind, SingleChange, Writer};
use anyhow::{Context, Result};
use serde::Serialize;

use super::backup;
use super::tables::{self, Extent};

pub struct Manner {
    /// Whether deletes, revocations and erasures since the backup are taken back too.
    pub is_exact: bool,
    pub discards_replaced: bool,
}

#[derive(Default, Serialize)]
pub struct Restored {
    from: PathBuf,
    tenants: Vec<Extent>,
    /// Tenants that are newer than the backup, or were erased since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_alone: Vec<String>,
    /// What should have lasted, and contradicts the backup.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_kept: Vec<String>,
    /// A backup of the store as it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    replaced: Option<PathBuf>,
}

pub async fn restore(app: &App, file: &Path, manner: Manner) -> Result<Restored> {
    app.db.schema().await?.require_current()?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    let staged = stage(app, file, scratch.path()).await?;
    let (coming, present) = (tenants::ever(&staged.db).await?, tenants::ever(&app.db).await?);
    let is_gone =
        |it: &Tenant| present.iter().any(|own| own.id == it.id && own.status == TenantStatus::Erased);
    let coming: Vec<Tenant> = coming.into_iter().filter(|it| manner.is_exact || !is_gone(it)).collect();
    tables::require_free_names(&coming, &present)?;

    let is_empty = present.len() == 1 && journal::head(&app.db, present[0].id).await?.position == 0;
    let kept = (!manner.discards_replaced && !is_empty)
        .then(|| file.with_file_name(backup::name_for("replaced", &app.db, Time::now())));
    let aside_file = kept.clone().unwrap_or_else(|| scratch.path().join("replaced.db"));
    let aside = backup::begin(&aside_file, &app.db).await;
    let aside = aside.context("cannot keep what would be replaced; --discard-replaced does without")?;
    let mut restored = Restored { from: file.to_owned(), replaced: kept, ..Restored::default() };
    for tenant in present.iter().filter(|own| coming.iter().all(|it| it.id != own.id)) {
        tables::copy_into(&mut app.db.read_consistently(tenant.id).await?, &aside, tenant.id).await?;
        restored.left_alone.push(tenant.name.clone());
    }
    journal::name_site(&app.db, &staged.db.site()).await?;
    let mut work = Work { live: &app.db, staged: &staged, aside: &aside, manner, restored };
    for tenant in &coming {
        let existed = present.iter().any(|own| own.id == tenant.id);
        let name = &tenant.name;
        work.replace(tenant, existed)
            .await
            .with_context(|| format!("the tenant `{name}` and those after it are as they were"))?;
    }
    let restored = work.restored;
    staged.db.close().await;
    backup::seal(aside, &aside_file, &aside_file).await?;
    Ok(restored)
}

/// Moves a damaged SQLite store into a new folder beside it, with its log, which may hold its newest writes.
pub fn set_aside(store: &Path) -> Result<PathBuf> {
    let store = store.canonicalize().unwrap_or_else(|_| store.to_owned());
    let folder = files::beside(
        &store,
        &Time::now().as_timestamp().strftime(".damaged-%Y%m%dT%H%M%S%.3fZ").to_string(),
    );
    files::create_private_dir(&folder)?;
    for file in
        ["", "-wal", "-shm"].map(|ending| files::beside(&store, ending)).iter().filter(|file| file.exists())
    {
        let moved = std::fs::rename(file, folder.join(file.file_name().unwrap_or_default()));
        moved.with_context(|| format!("cannot move {} aside", file.display()))?;
    }
    // A link to the store must still lead to a file.
    files::create_private(&store, b"")?;
    Ok(folder)
}

/// What keeps a SQLite store from being restored into, if anything. A new file would discard a log that is left over.
pub async fn damage_at(store: &Path) -> Result<Option<String>> {
    match store.exists() {
        true => ai_memory_store::db::damage_in(store).await,
        false => Ok(files::beside(store, "-wal").exists().then(|| "only its log is there".to_owned())),
    }
}

/// Fails unless the file opens as a whole store.
pub async fn require_usable(file: &Path, limits: &Limits) -> Result<()> {
    if let Some(damage) = ai_memory_store::db::damage_in(file).await? {
        anyhow::bail!("{} cannot be restored: {damage}", file.display());
    }
    open_a_copy(file, tempfile::tempdir()?.path(), limits).await?.close().await;
    Ok(())
}

async fn open_a_copy(file: &Path, scratch: &Path, limits: &Limits) -> Result<Db> {
    let (copy, unusable) = (scratch.join("staged.db"), || format!("{} cannot be restored", file.display()));
    for ending in ["", "-wal"].into_iter().filter(|ending| files::beside(file, ending).exists()) {
        let mut original = std::fs::File::open(files::beside(file, ending)).with_context(unusable)?;
        std::io::copy(&mut original, &mut std::fs::File::create(files::beside(&copy, ending))?)?;
    }
    anyhow::ensure!(copy.metadata()?.len() > 0, "{}: it is empty", unusable());
    let db = Db::open(&StoreLocation::Sqlite(copy), limits)
        .await
        .map_err(|cause| anyhow::anyhow!("{}", cause.root_cause()));
    let db = db.with_context(unusable)?;
    db.schema().await?.require_current().with_context(unusable)?;
    Ok(db)
}

/// A copy of the backup, migrated, that this site's key can write to.
async fn stage(app: &App, file: &Path, scratch: &Path) -> Result<Store> {
    let db = open_a_copy(file, scratch, &app.config.limits).await?;
    let writer = Arc::new(Writer::new(db.clone(), trust::signers(&app.config)?));
    let store = Store::new(&db, &writer, &app.config.storage);
    replication::rebuild_stale_heads(&store).await?;
    Ok(store)
}

struct Work<'a> {
    live: &'a Db,
    staged: &'a Store,
    aside: &'a Db,
    manner: Manner,
    restored: Restored,
}

impl Work<'_> {
    async fn replace(&mut self, tenant: &Tenant, existed: bool) -> Result<()> {
        let mut live = journal::lock_for_replacement(self.live, tenant.id).await?;
        let status = Tenant::load(&mut live).await?.status;
        let row = live.one(Sql::new("SELECT clock, access_epoch FROM tenants WHERE id = @tenant")).await?;
        let clocks = [row.time("clock")?, row.time("access_epoch")?];
        if existed {
            tables::copy_into(&mut live, self.aside, tenant.id).await?;
        }
        if tenant.status != TenantStatus::Erased {
            let is_exact = self.manner.is_exact;
            if existed && !is_exact {
                self.keep_what_lasts(tenant).await?;
            }
            let status = if is_exact || status == TenantStatus::Active { tenant.status } else { status };
            self.staged.writer.commit(tenant.id, Restoration { status, clocks }).await?;
        }
        let extent = tables::copy(&mut self.staged.db.read(tenant.id).await?, &mut live).await?;
        live.commit().await?;
        self.restored.tenants.push(extent);
        Ok(())
    }

    async fn keep_what_lasts(&mut self, tenant: &Tenant) -> Result<()> {
        let (mut conn, mut after) = (self.aside.read(tenant.id).await?, None);
        while let Some((records, position)) = Walk::Lasting.next(&mut conn, after.as_ref()).await? {
            let receipt =
                replication::apply(self.staged, tenant.id, &Sender::trusted(SYSTEM), records).await?;
            let not_kept = &mut self.restored.not_kept;
            not_kept
                .extend(receipt.refused.iter().map(|refusal| format!("{}: {}", refusal.key, refusal.reason)));
            not_kept.truncate(MAX_LISTED);
            after = Some(position);
        }
        Ok(())
    }
}

/// The journal's word of the restore. It also makes every process read the tenant's rights again.
struct Restoration {
    status: TenantStatus,
    /// Of the replaced tenant, whose stamps its peers may hold.
    clocks: [Time; 2],
}

impl SingleChange for Restoration {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> ai_memory_core::error::Result<()> {
        self.clocks.into_iter().for_each(|clock| commit.observe(clock));
        commit.stage([tenants::set_status(self.status)]);
        commit.record(Entry::new(SYSTEM, RecordKind::Tenant, "restore", vec![commit.tenant().to_string()]));
        Ok(())
    }
}
