//! Keeps each tenant's index up to date with its journal, and saves snapshots of it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_core::telemetry::metrics::{FOLLOWER_LAG, ScrapeGauges};
use ai_memory_core::{config, files};
use ai_memory_store::acl::tenants;
use ai_memory_store::auth::Viewer;
use ai_memory_store::db::Db;
use ai_memory_store::journal::{self, Cursor};
use ai_memory_store::tables;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::snapshot::Snapshot;
use super::update::{apply_journal, rebuild};
use super::user_views::UserViews;
use super::view::View;

/// End users' views may take a quarter as much memory again as the tenants' indexes.
const BUDGET_PER_USERS_BYTE: usize = 4;

/// The search indexes that this process has loaded, by tenant.
pub struct Indexes {
    db: Db,
    folder: Option<PathBuf>,
    settings: config::Index,
    loaded: Mutex<HashMap<TenantId, (Arc<Index>, Instant)>>,
    users: UserViews,
}

impl Indexes {
    pub fn new(db: Db, folder: Option<PathBuf>, settings: config::Index) -> Self {
        Self { db, folder, settings, loaded: Mutex::default(), users: UserViews::default() }
    }

    /// Like [`Self::current`], with the memories of the end user whom `viewer` reads for, if any.
    pub async fn current_for(&self, tenant: TenantId, viewer: &Viewer) -> Result<Arc<View>> {
        let shared = self.current(tenant).await?;
        let Some(user_id) = viewer.users.user_id() else { return Ok(shared) };
        let own = self.users.at_least(&self.db, tenant, user_id, shared.cursor).await?;
        Ok(Arc::new(View {
            parts: [&shared.parts[..], &own.parts].concat(),
            cursor: shared.cursor,
            ..View::default()
        }))
    }

    /// Drops what this process holds of an erased user.
    pub fn forget_user(&self, tenant: TenantId, user_id: &str) {
        self.users.forget(tenant, user_id);
    }

    /// Returns a view of the shared memories that includes every write that any process acknowledged before this call.
    pub async fn current(&self, tenant: TenantId) -> Result<Arc<View>> {
        let index = self.touch(tenant);
        let before = index.view();
        let head = journal::head(&self.db, tenant).await?;
        match before {
            Some(view) if view.cursor == head => Ok(view),
            // The update runs in its own task, so that a long rebuild continues if the request is cancelled.
            _ => tokio::spawn(async move { index.view_at_least(head, before).await }).await?,
        }
    }

    /// Marks a tenant's index as in use, so that [`Self::catch_up_and_save`] loads it before the first query.
    pub fn preload(&self, tenant: TenantId) {
        self.touch(tenant);
    }

    fn touch(&self, tenant: TenantId) -> Arc<Index> {
        let mut loaded = self.loaded.lock();
        let (index, last_used) =
            loaded.entry(tenant).or_insert_with(|| (self.new_index(tenant), Instant::now()));
        *last_used = Instant::now();
        index.clone()
    }

    fn new_index(&self, tenant: TenantId) -> Arc<Index> {
        Arc::new(Index {
            db: self.db.clone(),
            tenant,
            snapshot: self.folder.as_ref().map(|folder| Snapshot { folder: folder.join(tenant.to_string()) }),
            view: Mutex::default(),
            updating: tokio::sync::Mutex::default(),
        })
    }

    /// Updates the loaded indexes in the background, so that queries seldom have to. Saves a snapshot of each
    /// index whose tail has grown long.
    pub async fn catch_up_and_save(&self) -> Result<()> {
        if self.loaded.lock().is_empty() {
            return Ok(());
        }
        let mut saved = Ok(());
        for (tenant, head) in journal::heads(&self.db).await? {
            let Some((index, _)) = self.loaded.lock().get(&tenant).cloned() else { continue };
            let view = match index.view() {
                Some(view) if view.cursor == head => view,
                stale => index.view_at_least(head, stale).await?,
            };
            if view.tail_length >= self.settings.max_tail.max(1) {
                saved = saved.and(index.save(false).await);
            }
        }
        saved
    }

    /// Rewrites each snapshot that may still contain the terms of an erased memory, whether or not its index
    /// is loaded. Deletes the snapshots of erased tenants.
    pub async fn scrub_snapshots(&self) -> Result<()> {
        let mut scrubbed = Ok(());
        for tenant in tenants::erased(&self.db).await? {
            self.loaded.lock().remove(&tenant);
            let folder = self.folder.as_ref().map(|folder| folder.join(tenant.to_string()));
            if let Some(folder) = folder.filter(|folder| folder.exists()) {
                scrubbed = scrubbed.and(std::fs::remove_dir_all(folder).map_err(save_error));
            }
        }
        for (tenant, head) in journal::heads(&self.db).await? {
            let index = self
                .loaded
                .lock()
                .get(&tenant)
                .map_or_else(|| self.new_index(tenant), |(index, _)| index.clone());
            let Some(snapshot) = index.snapshot.as_ref().filter(|snapshot| snapshot.folder.exists()) else {
                continue;
            };
            let is_clean = match snapshot.cursor() {
                Some(cursor) if cursor == head => true,
                Some(cursor) => {
                    let mut conn = self.db.read(tenant).await?;
                    cursor.is_valid(&mut conn).await?
                        && !journal::has_action_since(&mut conn, cursor, &tables::ERASING_ACTIONS).await?
                }
                None => false,
            };
            if !is_clean {
                scrubbed = scrubbed.and(index.save(true).await);
            }
        }
        scrubbed
    }

    /// Checks that the snapshot folder is writable. Both variants of the result hold a message for the
    /// operator.
    pub fn check_folder(&self) -> Result<String, String> {
        let advice = "each start builds it anew; set AI_MEMORY_INDEX_DIR to a writable folder";
        let folder = self.folder.as_ref().ok_or_else(|| format!("it has no folder, so {advice}"))?;
        match files::create_private_dir(folder).and_then(|()| tempfile::tempfile_in(folder)) {
            Ok(_) => Ok(format!("it is kept in {}", folder.display())),
            Err(cause) => Err(format!("{} cannot be written ({cause}), so {advice}", folder.display())),
        }
    }

    pub fn read_gauges(&self, heads: &[(TenantId, Cursor)], readings: &mut ScrapeGauges) -> Result<()> {
        let view_of = |(tenant, head): &(_, Cursor)| Some((self.loaded.lock().get(tenant)?.0.view()?, *head));
        let views: Vec<(Arc<View>, Cursor)> = heads.iter().filter_map(view_of).collect();
        let total = |of: fn(&View) -> usize| views.iter().map(|(view, _)| of(view)).sum::<usize>();
        readings.add(("indexes_loaded", "Tenants whose search index is in memory"), None, views.len())?;
        readings.add(("index_bytes", "The size of those indexes"), None, total(View::bytes))?;
        let unsaved = ("index_tail_rows", "Indexed rows that are in no snapshot yet");
        readings.add(unsaved, None, total(|view| view.tail_length))?;
        let lag: i64 = views.iter().map(|(view, head)| (head.position - view.cursor.position).max(0)).sum();
        readings.add(FOLLOWER_LAG, Some(("follower", "index")), lag)
    }

    /// Unloads the least recently used indexes that exceed the memory budget, and returns their tenants. The
    /// most recently used index always stays, whatever its size.
    pub fn evict_over_budget(&self) -> Vec<TenantId> {
        self.users.evict(self.settings.memory_budget_mb.saturating_mul(1 << 20) / BUDGET_PER_USERS_BYTE);
        let mut loaded = self.loaded.lock();
        let mut by_recency: Vec<(Instant, TenantId, usize)> = loaded
            .iter()
            .map(|(tenant, (index, last_used))| {
                (*last_used, *tenant, index.view().map_or(0, |view| view.bytes()))
            })
            .collect();
        by_recency.sort_unstable_by_key(|(last_used, ..)| std::cmp::Reverse(*last_used));
        let mut total = 0;
        let mut unloaded = Vec::new();
        for (rank, (_, tenant, bytes)) in by_recency.into_iter().enumerate() {
            total += bytes;
            if rank > 0 && total >> 20 >= self.settings.memory_budget_mb {
                loaded.remove(&tenant);
                unloaded.push(tenant);
            }
        }
        unloaded
    }
}

struct Index {
    db: Db,
    tenant: TenantId,
    snapshot: Option<Snapshot>,
    view: Mutex<Option<Arc<View>>>,
    /// Locked while the view is being replaced. A query that finds the view up to date never takes this lock.
    updating: tokio::sync::Mutex<()>,
}

impl Index {
    fn view(&self) -> Option<Arc<View>> {
        self.view.lock().clone()
    }

    /// Returns a view at or past the journal position `head`, updating the index if necessary. `stale` is the
    /// view that the caller found to be out of date.
    async fn view_at_least(&self, head: Cursor, stale: Option<Arc<View>>) -> Result<Arc<View>> {
        let _updating = self.updating.lock().await;
        let stale_at = stale.map(|stale| stale.cursor);
        match self.view() {
            // Another query updated the view while this one waited for the lock.
            Some(view) if Some(view.cursor) != stale_at && view.cursor.position >= head.position => Ok(view),
            Some(view) => self.catch_up(Some(View::clone(&view))).await,
            None => self.catch_up(self.load_snapshot().await?).await,
        }
    }

    async fn load_snapshot(&self) -> Result<Option<View>> {
        let snapshot = self.snapshot.clone();
        let known = self.view().unwrap_or_default();
        Ok(spawn_blocking(move || snapshot?.load(&known.parts)).await?)
    }

    /// Updates the view from `start` by applying the journal. Rebuilds the index if there is no `start`, or
    /// its cursor is not in this journal.
    async fn catch_up(&self, start: Option<View>) -> Result<Arc<View>> {
        let mut conn = self.db.read_consistently(self.tenant).await?;
        let head = journal::read_head(&mut conn).await?;
        let view = match start {
            Some(view) if view.cursor == head => view,
            Some(view) if view.cursor.is_valid(&mut conn).await? => {
                apply_journal(&mut conn, view, None).await?
            }
            _ => rebuild(&mut conn, None).await?,
        };
        let view = Arc::new(View { cursor: head, ..view });
        *self.view.lock() = Some(view.clone());
        Ok(view)
    }

    /// Saves a new snapshot. Unless `force` is set, this is skipped when another process is saving one or has
    /// just done so.
    async fn save(&self, force: bool) -> Result<()> {
        let Some(snapshot) = self.snapshot.clone() else { return Ok(()) };
        let locking = snapshot.clone();
        let Some(lock) = spawn_blocking(move || locking.lock(force)).await?.map_err(save_error)? else {
            return Ok(());
        };

        let updating = self.updating.lock().await;
        let own = self.view().map(|view| View::clone(&view));
        let is_own_snapshot = own.as_ref().is_some_and(|own| own.saved_at == snapshot.cursor());
        let reloaded = if is_own_snapshot { None } else { self.load_snapshot().await? };
        let was_reloaded = reloaded.is_some();
        let view = self.catch_up(reloaded.or(own)).await?;
        drop(updating);
        if was_reloaded && view.saved_at.is_some() && !force {
            return Ok(());
        }

        // Queries continue during the save. Afterwards they catch up again from the saved view's cursor.
        let saved =
            spawn_blocking(move || snapshot.save(&lock, View::clone(&view))).await?.map_err(save_error)?;
        let _updating = self.updating.lock().await;
        *self.view.lock() = Some(Arc::new(saved));
        Ok(())
    }
}

/// The error for a snapshot that cannot be written. It fails only a background job, since the index still
/// works from memory.
fn save_error(cause: std::io::Error) -> Error {
    let advice = "set AI_MEMORY_INDEX_DIR to a writable folder";
    Error::new(Code::Unavailable, format!("cannot save the search index ({cause}); {advice}"))
}
