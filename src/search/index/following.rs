//! Brings a view up to date from the database.

use std::collections::BTreeSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::Memory;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{self, RecordKind};
use ai_memory_store::tables::{self, links, memories};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::task::{JoinError, spawn_blocking};

use crate::{Indexable, View};

const ROWS_PER_STEP: usize = 2048;

/// Applies the journal's entries after the view's cursor.
pub async fn follow(conn: &mut Conn, mut view: View) -> Result<View> {
    let kinds = [RecordKind::Memory, RecordKind::Usage, RecordKind::Vector, RecordKind::Link];
    let changes = journal::changes_since(conn, view.cursor, &kinds).await?;
    let changed: BTreeSet<&str> =
        changes.iter().flat_map(|(_, subject)| links::memories_in(subject)).collect();
    let changed: Vec<String> = changed.into_iter().map(Into::into).collect();
    changes.iter().filter(|(action, _)| action == tables::PURGE).for_each(|(_, id)| view.forget_past_of(id));
    let mut growing = Growing::from(view);
    for ids in changed.chunks(ROWS_PER_STEP) {
        let (_, current) = memories::readable(conn, memories::select().push(" AND id").within(ids)).await?;
        growing = growing.by(conn, ids.to_vec(), current).await?;
    }
    Ok(growing.0.await?)
}

pub async fn rebuild(conn: &mut Conn) -> Result<View> {
    let (mut growing, mut after) = (Growing::from(View::default()), String::new());
    loop {
        let query =
            memories::select().push(" AND id > ? ORDER BY id LIMIT ?").bind(after).bind(ROWS_PER_STEP);
        let (Some(last_id), page) = memories::readable(conn, query).await? else {
            return Ok(growing.0.await?);
        };
        after = last_id;
        growing = growing.by(conn, Vec::new(), page).await?;
    }
}

/// A view that takes in one step's rows on another thread, while the next step's are read.
struct Growing(BoxFuture<'static, Result<View, JoinError>>);

impl Growing {
    fn from(view: View) -> Self {
        Self(std::future::ready(Ok(view)).boxed())
    }

    async fn by(self, conn: &mut Conn, changed: Vec<String>, current: Vec<Memory>) -> Result<Self> {
        let current = Indexable::complete(conn, current).await?;
        let mut view = self.0.await?;
        let applying = spawn_blocking(move || {
            view.apply(&changed, &current);
            view
        });
        Ok(Self(applying.boxed()))
    }
}
