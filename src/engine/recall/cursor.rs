//! Cursor pagination for `list`. Pages keep the order that the memories had at the first page, so an edit in
//! between neither skips a memory nor repeats it.

use std::cmp::Reverse;
use std::fmt::{self, Display};

use ai_memory_core::error::Result;
use ai_memory_core::model::{MAX_PRIORITY, Memory, Time};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::tables::{histories, memories};

const LIST_ORDER: &str = " ORDER BY priority DESC, updated_at DESC, id DESC LIMIT ? OFFSET ?";
/// Past this offset, the rows to skip are left to the database, and not loaded to be merged.
const MAX_MERGED_OFFSET: usize = 1000;

/// A query on `memories`, and the end user for whom it is made.
#[derive(Clone)]
pub struct Listing<'a> {
    pub query: Sql,
    pub user_id: Option<&'a str>,
}

impl Listing<'_> {
    /// Splits the query into one for the shared memories and one for the user's. Each has an index, whereas
    /// asking for both at once reads every user's memories.
    fn parts(self) -> Vec<Sql> {
        match self.user_id {
            Some(id) => [None, Some(id)].map(|of| memories::of_user(self.query.clone(), of)).into(),
            None => vec![self.query],
        }
    }

    pub async fn load(self, conn: &mut Conn, limit: usize, offset: usize) -> Result<Vec<Memory>> {
        if self.user_id.is_none() || offset > MAX_MERGED_OFFSET {
            return conn.map(self.query.push(LIST_ORDER).bind(limit).bind(offset), memories::decode).await;
        }
        let mut found = Vec::new();
        for query in self.parts() {
            let query = query.push(LIST_ORDER).bind(limit + offset).bind(0_usize);
            found.extend(conn.map(query, memories::decode).await?);
        }
        found.sort_by_cached_key(|memory| Reverse(SortKey::of(memory)));
        Ok(found.into_iter().skip(offset).take(limit).collect())
    }
}

/// A memory's sort key in `list`. Greater keys come first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey {
    priority: u8,
    pub updated_at: Time,
    pub id: String,
}

impl SortKey {
    pub fn of(memory: &Memory) -> Self {
        Self { priority: memory.fields().priority, updated_at: memory.updated_at, id: memory.id.clone() }
    }
}

/// The position between two pages of `list`, which clients get as `next_cursor`.
#[derive(Clone)]
pub struct ListCursor {
    /// The tenant's clock when the first page was read. Every later edit has a later stamp.
    pub began_at: Time,
    pub last: SortKey,
}

impl Display for ListCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SortKey { priority, updated_at, id } = &self.last;
        write!(formatter, "{}_{priority}_{}_{id}", self.began_at.micros(), updated_at.micros())
    }
}

impl ListCursor {
    pub fn parse(text: &str) -> Option<Self> {
        let [began_at, priority, updated_at, id] = Vec::from_iter(text.splitn(4, '_')).try_into().ok()?;
        let time = |micros: &str| micros.parse().ok().map(Time::from_micros);
        let last =
            SortKey { priority: priority.parse().ok()?, updated_at: time(updated_at)?, id: id.to_owned() };
        Some(Self { began_at: time(began_at)?, last })
    }

    /// The position before every memory.
    pub async fn at_start(conn: &mut Conn) -> Result<Self> {
        let last = SortKey { priority: MAX_PRIORITY + 1, updated_at: Time::default(), id: String::new() };
        Ok(Self { began_at: tenant_clock(conn).await?, last })
    }

    /// Like [`Self::next_page`], for a condition that SQL cannot test. It reads on until it has passed `skipped`
    /// wanted memories and found `count` more.
    pub async fn next_wanted(
        mut self,
        conn: &mut Conn,
        listing: Listing<'_>,
        is_wanted: impl Fn(&Memory) -> bool,
        mut skipped: usize,
        count: usize,
    ) -> Result<Vec<(SortKey, Memory)>> {
        const MAX_ROWS_PER_READ: usize = 4096;
        let mut found = Vec::new();
        let mut rows_per_read = count.max(64);
        while found.len() < count {
            let mut rows = self.next_page(conn, listing.clone(), rows_per_read).await?;
            let Some((last, _)) = rows.last() else { break };
            self.last = last.clone();
            rows.retain(|(_, memory)| is_wanted(memory));
            skipped -= rows.drain(..skipped.min(rows.len())).count();
            found.extend(rows);
            rows_per_read = (4 * rows_per_read).min(MAX_ROWS_PER_READ);
        }
        found.truncate(count);
        Ok(found)
    }

    /// Loads the next `count` memories of `listing` in their current state, each with the sort key that it had
    /// at `began_at`.
    pub async fn next_page(
        &self,
        conn: &mut Conn,
        listing: Listing<'_>,
        count: usize,
    ) -> Result<Vec<(SortKey, Memory)>> {
        let SortKey { priority, updated_at, id } = &self.last;
        let unchanged = (listing.query.clone())
            .push(" AND (updated_at <= ? OR updated_at > ?) AND (priority, updated_at, id) < (?, ?, ?)");
        let unchanged = unchanged
            .bind(self.began_at)
            .bind(max_plausible_edit_time(self.began_at))
            .bind(*priority)
            .bind(*updated_at)
            .bind(id);
        let unchanged = Listing { query: unchanged, ..listing }.load(conn, count, 0).await?;
        let mut page = Vec::from_iter(unchanged.into_iter().map(|memory| (SortKey::of(&memory), memory)));

        for query in listing.parts() {
            let edited = edited_since(conn, query, self.began_at).await?;
            page.extend(edited.into_iter().filter(|(sort_key, _)| *sort_key < self.last));
        }
        page.sort_by_cached_key(|(sort_key, _)| Reverse(sort_key.clone()));
        page.truncate(count);
        Ok(page)
    }
}

/// The latest `updated_at` that can be a real edit since `time`. Anything later was written by a clock that
/// ran fast.
fn max_plausible_edit_time(time: Time) -> Time {
    Time::max_plausible().max(time.plus_seconds(300))
}

/// Reads the tenant's clock, to use as `began_at` in a new cursor.
pub async fn tenant_clock(conn: &mut Conn) -> Result<Time> {
    conn.one(Sql::new("SELECT clock FROM tenants WHERE id = @tenant")).await?.time("clock")
}

/// Loads the memories of `query` that existed at `time` and have been edited since, each with the sort key
/// that it had at `time`.
pub async fn edited_since(conn: &mut Conn, query: Sql, time: Time) -> Result<Vec<(SortKey, Memory)>> {
    // Listing every priority lets the database use the index on priority and update time.
    let edited = query.push(" AND priority").in_list(1..=MAX_PRIORITY).push(
        " AND updated_at > ? AND updated_at <= ? AND EXISTS (SELECT 1 FROM revisions \
         WHERE tenant_id = @tenant AND memory_id = memories.id AND stamp <= ?)",
    );
    let edited =
        conn.map(edited.bind(time).bind(max_plausible_edit_time(time)).bind(time), memories::decode).await?;
    let ids = Vec::from_iter(edited.iter().map(|memory| memory.id.clone()));
    let then = histories::resolve_at(conn, &ids, time).await?;
    Ok(edited.into_iter().filter_map(|memory| Some((SortKey::of(then.get(&memory.id)?), memory))).collect())
}
