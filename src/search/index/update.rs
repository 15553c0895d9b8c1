//! Brings a view of the index up to date from the database, either incrementally or by a full rebuild.

use std::collections::BTreeSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::Memory;
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{self, RecordKind};
use ai_memory_store::tables::{self, links, memories};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::task::{JoinError, spawn_blocking};

use crate::{Indexable, View};

const ROWS_PER_BATCH: usize = 2048;

/// Updates a view with the changes that were journalled after its cursor. The view holds the memories of this end
/// user, or with `None`, the shared ones.
pub async fn apply_journal(conn: &mut Conn, mut view: View, user_id: Option<&str>) -> Result<View> {
    let kinds = [RecordKind::Memory, RecordKind::Usage, RecordKind::Vector, RecordKind::Link];
    let changes = journal::changes_since(conn, view.cursor, &kinds).await?;
    let changed: BTreeSet<&str> =
        changes.iter().flat_map(|(_, subject)| links::memory_ids_in_subject(subject)).collect();
    let changed: Vec<String> = changed.into_iter().map(Into::into).collect();
    for (_, id) in changes.iter().filter(|(action, _)| action == tables::PURGE) {
        view.mark_purged(id);
    }
    reload(conn, view, user_id, &changed).await
}

/// Replaces these memories in the view with their present state.
async fn reload(conn: &mut Conn, view: View, user_id: Option<&str>, ids: &[String]) -> Result<View> {
    let mut pending = PendingView::from(view);
    for ids in ids.chunks(ROWS_PER_BATCH) {
        // The `COALESCE` keeps the index of users out of the plan.
        let query = memories::select()
            .push(" AND COALESCE(user_id, '') = ? AND id")
            .bind(user_id.unwrap_or_default());
        let (_, current) = memories::load_skipping_corrupt(conn, query.in_list(ids)).await?;
        pending = pending.apply_batch(conn, ids.to_vec(), current).await?;
    }
    Ok(pending.0.await?)
}

/// Builds a view from all of an end user's memories, or with `None`, from all the shared ones.
pub async fn rebuild(conn: &mut Conn, user_id: Option<&str>) -> Result<View> {
    if user_id.is_some() {
        let query = memories::of_user(Sql::new("SELECT id FROM memories WHERE tenant_id = @tenant"), user_id);
        let ids: Vec<String> = conn.map(query, |row| row.get("id")).await?;
        return reload(conn, View::default(), user_id, &ids).await;
    }
    let next_page = " AND id > ? ORDER BY id LIMIT ?";
    let mut pending = PendingView::from(View::default());
    let mut after = String::new();
    loop {
        let query =
            memories::of_user(memories::select(), user_id).push(next_page).bind(after).bind(ROWS_PER_BATCH);
        let (Some(last_id), page) = memories::load_skipping_corrupt(conn, query).await? else {
            return Ok(pending.0.await?);
        };
        after = last_id;
        pending = pending.apply_batch(conn, Vec::new(), page).await?;
    }
}

/// A view that indexes one batch of rows on a blocking thread while the next batch is read from the database.
struct PendingView(BoxFuture<'static, Result<View, JoinError>>);

impl PendingView {
    fn from(view: View) -> Self {
        Self(std::future::ready(Ok(view)).boxed())
    }

    async fn apply_batch(self, conn: &mut Conn, changed: Vec<String>, current: Vec<Memory>) -> Result<Self> {
        let current = Indexable::load_all(conn, current).await?;
        let mut view = self.0.await?;
        let applying = spawn_blocking(move || {
            view.apply(&changed, &current);
            view
        });
        Ok(Self(applying.boxed()))
    }
}
