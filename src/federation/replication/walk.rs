//! Goes through a tenant's records, a page at a time. Within a kind, they come in the order in which they apply.

use ai_memory_core::error::{Error, Result};
use ai_memory_store::db::{Conn, Sql};
use serde::{Deserialize, Serialize};

use super::kinds::{self, API_KEY, HOME, KINDS, Kind, LINK, PENDING, REVISION, USAGE};
use super::read::{self, Held};
use super::{Bounds, Key, Record};

const SUBJECTS_PER_PAGE: usize = 500;
const RECORDS_PER_PAGE: usize = 2000;
const TEXT_BYTES_PER_PAGE: usize = 4 << 20;

#[derive(Clone, Copy)]
pub enum Walk {
    /// The kinds come last to first. So whatever is written meanwhile, a record's page precedes those
    /// of the records that it needs, and none of them is missed.
    Export,
    /// What a restore must not take back: rights, deletes, spent signatures and purges.
    Lasting,
}

/// The last record of a page.
#[derive(Serialize, Deserialize)]
pub struct Position {
    turn: Option<i64>,
    key: Key,
}

/// Where records of this kind stand in an import. `None` if no export has them: a key's hash is nobody's
/// to take away, a home is a fact about sites, and a pending request has one.
pub fn rank_in_import(kind: &str) -> Option<usize> {
    kinds::find(kind)
        .filter(|kind| ![&API_KEY, &HOME, &PENDING].iter().any(|kept| kind.is(kept)))
        .map(Kind::rank)
}

impl Walk {
    fn kinds(self) -> Vec<&'static Kind> {
        match self {
            Self::Export => {
                KINDS.into_iter().rev().filter(|kind| rank_in_import(kind.name).is_some()).collect()
            }
            Self::Lasting => KINDS.into_iter().filter(|kind| !kind.is(&USAGE) && !kind.is(&LINK)).collect(),
        }
    }

    /// Every statement on `conn` must see the same moment.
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
                let (_, _, turn, key) = kind.order_of(&last.row);
                let keys: Vec<Key> = page.iter().map(Held::key).collect();
                let records = read::fetch(conn, &keys, &Bounds::every_namespace(true)).await?;
                return Ok(Some((records, Position { turn, key })));
            }
        }
        Ok(None)
    }

    async fn page_of(self, kind: &Kind, conn: &mut Conn, after: Option<&Position>) -> Result<Vec<Held>> {
        after.map(|after| after.key.check()).transpose()?;
        let (subject, start) = (kind.table.key[0], after.map_or("", |after| after.key.subject()));
        let is_for_purges = matches!(self, Self::Lasting) && kind.is(&REVISION);
        let query = Sql::new("SELECT DISTINCT ").push(subject).push(" FROM ").push(kind.table.name);
        let query = query.push(" WHERE tenant_id = @tenant AND ").push(subject).push(" >= ?").bind(start);
        let query = query.push(if is_for_purges { " AND purged_at IS NOT NULL" } else { "" });
        let query = query.push(" ORDER BY 1 LIMIT ?").bind(SUBJECTS_PER_PAGE);
        let subjects = conn.map(query, |row| Ok(kind.key([row.get::<&str>(subject)?]))).await?;

        let passed = after.map(|after| (kind.rank(), start.to_owned(), after.turn, after.key.clone()));
        let held = read::held(conn, &subjects).await?.into_iter();
        let (unread, mut bytes) = (held.filter(|held| Some(kind.order_of(&held.row)) > passed), 0);
        let has_room = |held: &Held| {
            let before = bytes;
            bytes += held.text_bytes;
            before < TEXT_BYTES_PER_PAGE
        };
        Ok(unread.take(RECORDS_PER_PAGE).take_while(has_room).collect())
    }
}
