//! The `homes` table, which names each record's home site: the only site that may make exclusive decisions
//! about it.

use std::collections::HashMap;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::Time;

use crate::args;
use crate::db::{Conn, Row, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Home,
    Table { name: "homes", key: &["subject"], columns: &["site", "epoch", "stamp"] },
);

#[derive(Clone)]
pub struct Home {
    /// The record that this row is about, such as `lineage:ana`.
    pub subject: String,
    pub site: String,
    /// A counter that increases each time the home moves.
    pub epoch: i64,
}

impl Home {
    pub fn put(&self, txn: &mut WriteTxn, actor: &str, action: &'static str) {
        let row = args![&self.subject, &self.site, self.epoch, txn.stamp()];
        AUDITED.put(txn, actor, action, row);
    }

    pub fn unreachable(&self) -> Error {
        let Self { subject, site, .. } = self;
        let subject =
            if subject.starts_with(OriginHomes::PREFIX) { "this".to_owned() } else { format!("`{subject}`") };
        let message = format!(
            "{subject} is decided at the site {site}, which cannot be reached; \
             if that site is lost, run `ai-memory federation adopt {site}`"
        );
        Error::new(Code::Unavailable, message).with("home", site.as_str())
    }
}

fn decode(row: &Row) -> Result<Home> {
    Ok(Home { subject: row.get("subject")?, site: row.get("site")?, epoch: row.get("epoch")? })
}

pub async fn find(conn: &mut Conn, subject: &str) -> Result<Option<Home>> {
    Ok(conn.map(AUDITED.table.select().push(" AND subject = ?").bind(subject), decode).await?.pop())
}

pub async fn homed_at(conn: &mut Conn, site: &str) -> Result<Vec<Home>> {
    conn.map(AUDITED.table.select().push(" AND site = ?").bind(site), decode).await
}

/// Finds the home of records that name the site which created them (their origin). The origin is their home,
/// until a single `homes` row moves them all.
pub struct OriginHomes {
    here: String,
    /// The homes that have moved, with the time of the move, by origin.
    moved: HashMap<String, (Home, Time)>,
}

impl OriginHomes {
    const PREFIX: &str = "records-of:";

    pub async fn load(conn: &mut Conn, here: &str) -> Result<Self> {
        let query = AUDITED
            .table
            .select()
            .push(" AND subject > ? AND subject < ?")
            .bind(Self::PREFIX)
            .bind(format!("{}~", Self::PREFIX));
        let rows = conn.map(query, |row| Ok((decode(row)?, row.time("stamp")?))).await?;
        let moved = rows
            .into_iter()
            .map(|(home, since)| (home.subject[Self::PREFIX.len()..].to_owned(), (home, since)));
        Ok(Self { here: here.to_owned(), moved: moved.collect() })
    }

    pub fn home_of(&self, origin: &str) -> Home {
        let first =
            || Home { subject: format!("{}{origin}", Self::PREFIX), site: origin.to_owned(), epoch: 1 };
        self.moved.get(origin).map_or_else(first, |(home, _)| home.clone())
    }

    pub fn moved_at(&self, origin: &str) -> Option<Time> {
        self.moved.get(origin).map(|(_, since)| *since)
    }

    /// Returns the origins whose records have this site as their home.
    pub fn origins_homed_here(&self) -> Vec<&String> {
        self.moved
            .keys()
            .chain([&self.here])
            .filter(|origin| self.home_of(origin).site == self.here)
            .collect()
    }

    /// Returns the epoch of the home of this origin's records, and fails unless that home is this site.
    pub fn epoch_here(&self, origin: &str) -> Result<i64> {
        let home = self.home_of(origin);
        if home.site == self.here { Ok(home.epoch) } else { Err(home.unreachable()) }
    }
}

/// Fails unless this site is the subject's home. If the subject has no home yet, this site becomes it.
pub async fn claim(txn: &mut WriteTxn, actor: &str, subject: String) -> Result<()> {
    let site = txn.site().to_owned();
    match find(txn.conn(), &subject).await? {
        Some(home) if home.site != site => return Err(home.unreachable()),
        Some(_) => {}
        None => Home { subject, site, epoch: 1 }.put(txn, actor, "claim"),
    }
    Ok(())
}
