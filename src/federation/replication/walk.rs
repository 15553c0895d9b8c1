//! Pages through all of a tenant's records. Within a kind, records come in the order in which they are
//! applied.

use ai_memory_core::error::{Error, Result};
use ai_memory_store::db::{Conn, Sql};
use serde::{Deserialize, Serialize};

use super::kinds::{self, API_KEY, ERASURE, HOME, KINDS, Kind, LINK, PENDING, REVISION, USAGE};
use super::read::{self, LocalRecord};
use super::{Bounds, Key, Record};

const SUBJECTS_PER_PAGE: usize = 500;
const RECORDS_PER_PAGE: usize = 2000;
const TEXT_BYTES_PER_PAGE: usize = 4 << 20;

#[derive(Clone, Copy)]
pub enum Walk {
    /// The records of an export, with the kinds in reverse order. A record is thus read before the records
    /// that it depends on, so concurrent writes cannot cause a dependency to be missed.
    Export,
    /// The records that a restore must not roll back: permissions, deletes, spent signatures and purges.
    KeptOnRestore,
}

/// The cursor of a walk. It identifies the last record of a page.
#[derive(Serialize, Deserialize)]
pub struct Position {
    turn: Option<i64>,
    key: Key,
}

/// Returns the position of a kind in an import's order, or `None` for a kind that is never exported. API key
/// hashes must not leave the store, home sites are specific to a deployment, and a pending request depends on
/// its home site. An erasure names a user, and its tombstones are exported instead.
pub fn import_order(kind: &str) -> Option<usize> {
    kinds::find(kind)
        .filter(|kind| ![&API_KEY, &HOME, &PENDING, &ERASURE].iter().any(|kept| kind.is(kept)))
        .map(Kind::apply_order)
}

impl Walk {
    fn kinds(self) -> Vec<&'static Kind> {
        match self {
            Self::Export => {
                KINDS.into_iter().rev().filter(|kind| import_order(kind.name).is_some()).collect()
            }
            Self::KeptOnRestore => {
                KINDS.into_iter().filter(|kind| !kind.is(&USAGE) && !kind.is(&LINK)).collect()
            }
        }
    }

    /// Returns the next page of records and its cursor, or `None` at the end. `conn` must read from one
    /// consistent snapshot.
    pub async fn next(
        self,
        conn: &mut Conn,
        after: Option<&Position>,
    ) -> Result<Option<(Vec<Record>, Position)>> {
        let kinds = self.kinds();
        let first = after.map_or(Some(0), |after| kinds.iter().position(|kind| kind.name == after.key.kind));
        for kind in &kinds[first.ok_or_else(|| Error::invalid("cursor", "is not that of any page"))?..] {
            let page = self.page_of(kind, conn, after.filter(|after| after.key.kind == kind.name)).await?;
            if let Some(last) = page.last() {
                let (_, _, turn, key) = kind.sort_key(&last.row);
                let keys: Vec<Key> = page.iter().map(LocalRecord::key).collect();
                let records = read::fetch(conn, &keys, &Bounds::every_namespace(true)).await?;
                return Ok(Some((records, Position { turn, key })));
            }
        }
        Ok(None)
    }

    async fn page_of(
        self,
        kind: &Kind,
        conn: &mut Conn,
        after: Option<&Position>,
    ) -> Result<Vec<LocalRecord>> {
        after.map(|after| after.key.check()).transpose()?;
        let subject = kind.table.key[0];
        let start = after.map_or("", |after| after.key.subject());
        let is_for_purges = matches!(self, Self::KeptOnRestore) && kind.is(&REVISION);
        let query = Sql::new("SELECT DISTINCT ").push(subject).push(" FROM ").push(kind.table.name);
        let query = query.push(" WHERE tenant_id = @tenant AND ").push(subject).push(" >= ?").bind(start);
        let query = query.push(if is_for_purges { " AND purged_at IS NOT NULL" } else { "" });
        let query = query.push(" ORDER BY 1 LIMIT ?").bind(SUBJECTS_PER_PAGE);
        let subjects = conn.map(query, |row| Ok(kind.key([row.get::<&str>(subject)?]))).await?;

        let passed = after.map(|after| (kind.apply_order(), start.to_owned(), after.turn, after.key.clone()));
        let local = read::load_local(conn, &subjects).await?.into_iter();
        let unread = local.filter(|local| Some(kind.sort_key(&local.row)) > passed);
        let mut bytes = 0;
        let has_room = |local: &LocalRecord| {
            let before = bytes;
            bytes += local.text_bytes;
            before < TEXT_BYTES_PER_PAGE
        };
        Ok(unread.take(RECORDS_PER_PAGE).take_while(has_room).collect())
    }
}
