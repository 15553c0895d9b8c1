//! The write transaction, which locks a tenant and writes its rows together with their journal entries.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time};

use super::{Cursor, Entry, RecordKind, Signers, StoredEntry, TABLE};
use crate::db::{Conn, Db, SITE_COLUMNS, Sql};

fn insert_tenant(name: &str) -> Sql {
    let insert = Sql::new(
        "INSERT INTO tenants (id, name, journal_position, journal_hash, clock, created_at) \
         VALUES (@tenant, ?, 0, ?, 0, ?) ON CONFLICT DO NOTHING RETURNING id",
    );
    insert.bind(name).bind(&Cursor::default().hash[..]).bind(Time::now())
}

/// Creates a tenant with an empty journal. Returns `None` if its name or id is taken.
pub async fn create_empty_tenant(db: &Db, tenant: TenantId, name: &str) -> Result<Option<TenantId>> {
    let mut conn = db.begin_write(tenant).await?;
    let inserted = conn.optional(insert_tenant(name)).await?;
    conn.commit().await?;
    Ok(inserted.map(|_| tenant))
}

/// Locks a tenant, creating it if needed, so that its rows and its journal can be replaced in one
/// transaction.
pub async fn lock_for_replacement(db: &Db, tenant: TenantId) -> Result<Conn> {
    let mut conn = db.begin_long_write(tenant).await?;
    conn.all(insert_tenant(&tenant.to_string())).await?;
    conn.all(Sql::new("UPDATE tenants SET clock = clock WHERE id = @tenant")).await?;
    Ok(conn)
}

/// Changes the site's id. Processes that have the database open notice within a second.
pub async fn set_site_id(db: &Db, id: &str) -> Result<()> {
    db.global().await?.all(Sql::new("UPDATE site SET id = ?").bind(id)).await?;
    Ok(())
}

/// A write transaction. It holds its tenant's lock, so nothing that it has read can change.
///
/// Changes read through [`WriteTxn::conn`] and only *stage* their writes. A rejected change thus leaves
/// nothing behind, and the rest of its batch continues.
pub struct WriteTxn {
    conn: Conn,
    tenant: TenantId,
    site: String,
    head: Cursor,
    clock: Time,
    access_epoch: Time,
    /// The clock for ACL changes, which sites merge by stamp alone. Unlike `clock`, it is never rewound.
    acl_clock: Time,
    staged: Vec<Sql>,
    staged_entries: Vec<Entry>,
    entries: Vec<Entry>,
    /// For each change that has been processed, the number of entries up to and including its own.
    pub(super) change_ends: Vec<usize>,
    has_written: bool,
}

impl WriteTxn {
    pub(super) async fn begin(db: &Db, tenant: TenantId) -> Result<Self> {
        let mut conn = db.begin_write(tenant).await?;
        let lock = Sql::new(
            "UPDATE tenants SET clock = clock WHERE id = @tenant AND status <> 'erased' \
             RETURNING journal_position, journal_hash, clock, access_epoch, ",
        );
        let row = conn.optional(lock.push(SITE_COLUMNS)).await?.ok_or_else(|| Error::not_found("tenant"))?;
        db.refresh_site(&row)?;
        let clock = row.time("clock")?;
        let must_rewind =
            clock > Time::max_plausible() && super::clock::once_ran_fast(&mut conn, clock).await?;
        let mut txn = Self {
            conn,
            tenant,
            site: db.site(),
            head: Cursor::from_tenant_row(&row)?,
            clock,
            access_epoch: row.time("access_epoch")?,
            acl_clock: row.time("access_epoch")?,
            staged: Vec::new(),
            staged_entries: Vec::new(),
            entries: Vec::new(),
            change_ends: Vec::new(),
            has_written: false,
        };
        if must_rewind {
            txn.rewind_clock();
            txn.write_staged().await?;
        }
        Ok(txn)
    }

    /// Resets the hybrid clock to now if it is implausibly far ahead, so that later writes get their true
    /// dates.
    pub(super) fn rewind_clock(&mut self) {
        if self.clock > Time::max_plausible() {
            tracing::warn!(
                "the clock once ran fast, up to {}; `ai-memory redate` mends what it dated",
                self.clock
            );
            self.clock = Time::now();
            self.stage([Sql::new("UPDATE tenants SET clock = ? WHERE id = @tenant").bind(self.clock)]);
        }
    }

    /// Returns the connection, for reading. It sees this transaction's earlier changes, but not statements
    /// that are still staged.
    pub fn conn(&mut self) -> &mut Conn {
        &mut self.conn
    }

    pub fn tenant(&self) -> TenantId {
        self.tenant
    }

    pub fn site(&self) -> &str {
        &self.site
    }

    /// Returns when the tenant's ACL last changed, including earlier changes in this transaction.
    pub fn access_epoch(&self) -> Time {
        self.access_epoch
    }

    /// Returns a stamp that is later than all earlier stamps of this tenant, except those from a clock that
    /// ran fast.
    pub fn stamp(&mut self) -> Time {
        self.clock = self.clock.tick();
        self.clock
    }

    /// Like [`Self::stamp`], but for an ACL change. The result is later than every earlier ACL stamp, even if
    /// the clock was rewound.
    pub fn acl_stamp(&mut self) -> Time {
        self.acl_clock = self.stamp().max(self.acl_clock.just_after());
        self.acl_clock
    }

    /// Advances the clocks to a stamp from another site, so that later stamps follow it. An implausibly late
    /// stamp advances only the ACL clock, so that a peer's fast clock cannot misdate all later writes here.
    pub fn observe(&mut self, stamp: Time) {
        self.acl_clock = self.acl_clock.max(stamp);
        if stamp <= Time::max_plausible() {
            self.clock = self.clock.max(stamp);
        }
    }

    pub fn stage(&mut self, statements: impl IntoIterator<Item = Sql>) {
        self.staged.extend(statements);
    }

    pub fn record(&mut self, entry: Entry) {
        self.staged_entries.push(entry);
    }

    /// Marks the end of one change's entries, so that each request is told only its own.
    pub fn end_change(&mut self) {
        self.change_ends.push(self.entry_count());
    }

    /// Returns the last subject of the last entry of this kind, ignoring the transaction's first `skipped`
    /// entries.
    pub fn last_subject_of(&self, kind: RecordKind, skipped: usize) -> Option<&String> {
        let entries = self.entries.iter().chain(&self.staged_entries).skip(skipped);
        entries.filter(|entry| entry.kind == kind).last()?.subjects.last()
    }

    pub fn entry_count(&self) -> usize {
        self.entries.len() + self.staged_entries.len()
    }

    pub(super) fn entries(&self, range: std::ops::Range<usize>) -> Vec<Entry> {
        self.entries.iter().chain(&self.staged_entries).take(range.end).skip(range.start).cloned().collect()
    }

    pub(super) fn discard_staged(&mut self) {
        self.staged.clear();
        self.staged_entries.clear();
    }

    /// Executes the staged statements. A change that calls this itself can no longer be rejected.
    pub async fn write_staged(&mut self) -> Result<()> {
        self.accept_entries();
        self.has_written |= !self.staged.is_empty();
        self.conn.write(std::mem::take(&mut self.staged)).await
    }

    fn accept_entries(&mut self) {
        if self.staged_entries.iter().any(Entry::changes_rights) {
            self.access_epoch = self.acl_stamp();
            let renew = Sql::new("UPDATE tenants SET access_epoch = ? WHERE id = @tenant");
            self.stage([renew.bind(self.access_epoch)]);
        }
        self.entries.append(&mut self.staged_entries);
    }

    /// Executes the staged statements and appends the entries to the journal. The last entry is signed, which
    /// through the hash chain covers the transaction's other entries.
    pub(super) async fn write_with_entries(&mut self, signers: &Signers) -> Result<()> {
        self.accept_entries();
        let entries = std::mem::take(&mut self.entries);
        if entries.is_empty() {
            return self.write_staged().await;
        }
        let place = (self.tenant, self.stamp());
        let own = self.head.position + 1..=self.head.position + entries.len() as i64;
        let rows = entries
            .into_iter()
            .map(|entry| StoredEntry::append(entry, &mut self.head, place, signers, &own))
            .collect();
        self.stage(TABLE.insert(rows));
        let advance = Sql::new(
            "UPDATE tenants SET journal_position = ?, journal_hash = ?, clock = ? WHERE id = @tenant",
        );
        let advance = advance.bind(self.head.position).bind(&self.head.hash[..]).bind(self.clock);
        self.stage([advance.writes_only("tenants")]);
        self.write_staged().await
    }

    /// Commits the transaction. If it wrote nothing it is rolled back instead, which avoids a flush to disk.
    pub(super) async fn finish(self) -> Result<()> {
        if self.has_written { self.conn.commit().await } else { Ok(()) }
    }
}
