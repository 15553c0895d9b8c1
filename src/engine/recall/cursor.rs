//! Pages of `list` in the order that the memories had when the walk began, so that an edit neither hides a
//! memory from the walk nor shows it twice.

use std::cmp::Reverse;
use std::fmt::{self, Display};

use ai_memory_core::error::Result;
use ai_memory_core::model::{MAX_PRIORITY, Memory, Time};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::tables::{histories, memories};

pub const ORDER: &str = " ORDER BY priority DESC, updated_at DESC, id DESC LIMIT ? OFFSET ?";

/// A memory's place in the list. Higher ones come first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    priority: u8,
    pub updated_at: Time,
    pub id: String,
}

impl Place {
    pub fn of(memory: &Memory) -> Self {
        Self { priority: memory.fields().priority, updated_at: memory.updated_at, id: memory.id.clone() }
    }
}

pub struct Cursor {
    /// The tenant's clock at the first page. Every later edit has a later stamp.
    pub began_at: Time,
    pub last: Place,
}

impl Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { priority, updated_at, id } = &self.last;
        write!(formatter, "{}_{priority}_{}_{id}", self.began_at.micros(), updated_at.micros())
    }
}

impl Cursor {
    pub fn parse(text: &str) -> Option<Self> {
        let [began_at, priority, updated_at, id] = Vec::from_iter(text.splitn(4, '_')).try_into().ok()?;
        let time = |micros: &str| micros.parse().ok().map(Time::from_micros);
        let last =
            Place { priority: priority.parse().ok()?, updated_at: time(updated_at)?, id: id.to_owned() };
        Some(Self { began_at: time(began_at)?, last })
    }

    /// The next `count` of a query's memories as they are now, each with the place that it had then.
    pub async fn next(&self, conn: &mut Conn, query: Sql, count: usize) -> Result<Vec<(Place, Memory)>> {
        let Place { priority, updated_at, id } = &self.last;
        let unchanged = query
            .clone()
            .push(" AND (updated_at <= ? OR updated_at > ?) AND (priority, updated_at, id) < (?, ?, ?)");
        let unchanged = unchanged
            .bind(self.began_at)
            .bind(last_edit_since(self.began_at))
            .bind(*priority)
            .bind(*updated_at)
            .bind(id)
            .push(ORDER);
        let unchanged = conn.map(unchanged.bind(count).bind(0_usize), memories::decode).await?;
        let mut page = Vec::from_iter(unchanged.into_iter().map(|memory| (Place::of(&memory), memory)));

        let edited = edited_since(conn, query, self.began_at).await?;
        page.extend(edited.into_iter().filter(|(place, _)| *place < self.last));
        page.sort_by_cached_key(|(place, _)| Reverse(place.clone()));
        page.truncate(count);
        Ok(page)
    }
}

/// A later date than this is a fast clock's, and no sign of an edit since `time`.
fn last_edit_since(time: Time) -> Time {
    Time::horizon().max(time.plus_seconds(300))
}

/// The tenant's clock, for a walk that begins now.
pub async fn beginning(conn: &mut Conn) -> Result<Time> {
    conn.one(Sql::new("SELECT clock FROM tenants WHERE id = @tenant")).await?.time("clock")
}

/// A query's memories that were there at `time` and have been edited since, each with the place that it had then.
pub async fn edited_since(conn: &mut Conn, query: Sql, time: Time) -> Result<Vec<(Place, Memory)>> {
    // Naming every priority lets the index on priority and time find them.
    let edited = query.push(" AND priority").within(1..=MAX_PRIORITY).push(
        " AND updated_at > ? AND updated_at <= ? AND EXISTS (SELECT 1 FROM revisions \
         WHERE tenant_id = @tenant AND memory_id = memories.id AND stamp <= ?)",
    );
    let edited = conn.map(edited.bind(time).bind(last_edit_since(time)).bind(time), memories::decode).await?;
    let ids = Vec::from_iter(edited.iter().map(|memory| memory.id.clone()));
    let then = histories::settled_at(conn, &ids, time).await?;
    Ok(edited.into_iter().filter_map(|memory| Some((Place::of(then.get(&memory.id)?), memory))).collect())
}
