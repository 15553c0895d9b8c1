//! The `homes` table: the one site at which a record's exclusive decisions are made.

use std::collections::HashMap;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::Time;

use crate::args;
use crate::db::{Conn, Row, Table};
use crate::journal::{Commit, RecordKind, Register};

pub const REGISTER: Register = Register::new(
    RecordKind::Home,
    Table { name: "homes", key: &["subject"], columns: &["site", "epoch", "stamp"] },
);

#[derive(Clone)]
pub struct Home {
    /// Such as `lineage:ana`.
    pub subject: String,
    pub site: String,
    /// Rises with each move.
    pub epoch: i64,
}

impl Home {
    pub fn put(&self, commit: &mut Commit, actor: &str, action: &'static str) {
        let row = args![&self.subject, &self.site, self.epoch, commit.stamp()];
        REGISTER.put(commit, actor, action, row);
    }

    pub fn unreachable(&self) -> Error {
        let Self { subject, site, .. } = self;
        let subject =
            if subject.starts_with(Origins::PREFIX) { "this".to_owned() } else { format!("`{subject}`") };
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
    Ok(conn.map(REGISTER.table.select().push(" AND subject = ?").bind(subject), decode).await?.pop())
}

pub async fn at(conn: &mut Conn, site: &str) -> Result<Vec<Home>> {
    conn.map(REGISTER.table.select().push(" AND site = ?").bind(site), decode).await
}

/// The homes of records that name the site which made them. That is their home, until one row moves them all.
pub struct Origins {
    here: String,
    /// By the site that made them, with the time of the move.
    moved: HashMap<String, (Home, Time)>,
}

impl Origins {
    const PREFIX: &str = "records-of:";

    pub async fn load(conn: &mut Conn, here: &str) -> Result<Self> {
        let query = REGISTER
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

    /// The sites whose records are at home here.
    pub fn at_home(&self) -> Vec<&String> {
        self.moved
            .keys()
            .chain([&self.here])
            .filter(|origin| self.home_of(origin).site == self.here)
            .collect()
    }

    /// Fails unless this is their home.
    pub fn epoch_here(&self, origin: &str) -> Result<i64> {
        let home = self.home_of(origin);
        if home.site == self.here { Ok(home.epoch) } else { Err(home.unreachable()) }
    }
}

/// Fails unless this site is the subject's home, which it becomes if there is none.
pub async fn claim(commit: &mut Commit, actor: &str, subject: String) -> Result<()> {
    let site = commit.site().to_owned();
    match find(commit.conn(), &subject).await? {
        Some(home) if home.site != site => return Err(home.unreachable()),
        Some(_) => {}
        None => Home { subject, site, epoch: 1 }.put(commit, actor, "claim"),
    }
    Ok(())
}
