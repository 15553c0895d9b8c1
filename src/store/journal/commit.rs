use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time};

use super::{Chained, Cursor, Entry, RecordKind, Signers, TABLE};
use crate::db::{Conn, Db, OF_THE_SITE, Sql};

fn founding(name: &str) -> Sql {
    let insert = Sql::new(
        "INSERT INTO tenants (id, name, journal_position, journal_hash, clock, created_at) \
         VALUES (@tenant, ?, 0, ?, 0, ?) ON CONFLICT DO NOTHING RETURNING id",
    );
    insert.bind(name).bind(&Cursor::default().hash[..]).bind(Time::now())
}

/// Makes a tenant with an empty journal, unless its name or id is taken.
pub async fn found_tenant(db: &Db, tenant: TenantId, name: &str) -> Result<Option<TenantId>> {
    let mut conn = db.begin_write(tenant).await?;
    let inserted = conn.optional(founding(name)).await?;
    conn.commit().await?;
    Ok(inserted.map(|_| tenant))
}

/// Locks a tenant, which is made if need be, so that its rows and its journal can be replaced together.
pub async fn lock_for_replacement(db: &Db, tenant: TenantId) -> Result<Conn> {
    let mut conn = db.begin_long_write(tenant).await?;
    conn.all(founding(&tenant.to_string())).await?;
    conn.all(Sql::new("UPDATE tenants SET clock = clock WHERE id = @tenant")).await?;
    Ok(conn)
}

/// Processes that have the database open notice within a second.
pub async fn name_site(db: &Db, id: &str) -> Result<()> {
    db.global().await?.all(Sql::new("UPDATE site SET id = ?").bind(id)).await.map(drop)
}

/// A write transaction that holds its tenant's journal head, so nothing it has read can change.
///
/// Changes read through [`Commit::conn`] and only *stage* what they write, which is why a
/// refused change leaves nothing behind and the rest of its batch goes on.
pub struct Commit {
    conn: Conn,
    tenant: TenantId,
    site: String,
    head: Cursor,
    clock: Time,
    access_epoch: Time,
    /// Of rights, which merge by their stamps alone. Unlike `clock`, it never goes back.
    rights_clock: Time,
    staged: Vec<Sql>,
    staged_entries: Vec<Entry>,
    entries: Vec<Entry>,
    /// For each change that has been decided, the number of entries up to its last.
    pub(super) change_ends: Vec<usize>,
    has_written: bool,
}

impl Commit {
    pub(super) async fn begin(db: &Db, tenant: TenantId) -> Result<Self> {
        let mut conn = db.begin_write(tenant).await?;
        let lock = Sql::new(
            "UPDATE tenants SET clock = clock WHERE id = @tenant AND status <> 'erased' \
             RETURNING journal_position, journal_hash, clock, access_epoch, ",
        );
        let row = conn.optional(lock.push(OF_THE_SITE)).await?.ok_or_else(|| Error::not_found("tenant"))?;
        db.note_site(&row)?;
        let clock = row.time("clock")?;
        let must_rewind = clock > Time::horizon() && super::clock::once_ran_fast(&mut conn, clock).await?;
        let mut commit = Self {
            conn,
            tenant,
            site: db.site(),
            head: Cursor::from_tenant_row(&row)?,
            clock,
            access_epoch: row.time("access_epoch")?,
            rights_clock: row.time("access_epoch")?,
            staged: Vec::new(),
            staged_entries: Vec::new(),
            entries: Vec::new(),
            change_ends: Vec::new(),
            has_written: false,
        };
        if must_rewind {
            commit.rewind();
            commit.write_staged().await?;
        }
        Ok(commit)
    }

    /// Takes a clock that is ahead back to now, so that what is written from here on has its true date.
    pub(super) fn rewind(&mut self) {
        if self.clock > Time::horizon() {
            tracing::warn!(
                "the clock once ran fast, up to {}; `ai-memory redate` mends what it dated",
                self.clock
            );
            self.clock = Time::now();
            self.stage([Sql::new("UPDATE tenants SET clock = ? WHERE id = @tenant").bind(self.clock)]);
        }
    }

    /// For reading. It sees the earlier changes of this commit, but not what is still staged.
    pub fn conn(&mut self) -> &mut Conn {
        &mut self.conn
    }

    pub fn tenant(&self) -> TenantId {
        self.tenant
    }

    pub fn site(&self) -> &str {
        &self.site
    }

    /// When rights last changed, this commit's earlier changes included.
    pub fn access_epoch(&self) -> Time {
        self.access_epoch
    }

    /// A time later than every earlier stamp of this tenant, but for those of a clock that ran fast.
    pub fn stamp(&mut self) -> Time {
        self.clock = self.clock.tick();
        self.clock
    }

    /// As [`Self::stamp`], for a change of rights. It is later than every earlier one, whatever the clocks have done.
    pub fn stamp_right(&mut self) -> Time {
        self.rights_clock = self.stamp().max(self.rights_clock.just_after());
        self.rights_clock
    }

    /// Sees to it that whatever is stamped from now on is later than this stamp from another site. One from a fast
    /// clock must not date all that follows here, so only rights heed it.
    pub fn observe(&mut self, stamp: Time) {
        self.rights_clock = self.rights_clock.max(stamp);
        if stamp <= Time::horizon() {
            self.clock = self.clock.max(stamp);
        }
    }

    pub fn stage(&mut self, statements: impl IntoIterator<Item = Sql>) {
        self.staged.extend(statements);
    }

    pub fn record(&mut self, entry: Entry) {
        self.staged_entries.push(entry);
    }

    /// Parts one change's entries from the next one's, so that each request learns of its own.
    pub fn end_change(&mut self) {
        self.change_ends.push(self.entry_count());
    }

    /// Among this commit's entries after the first `skipped`.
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

    /// A change that calls this itself can no longer be refused.
    pub async fn write_staged(&mut self) -> Result<()> {
        self.accept_entries();
        self.has_written |= !self.staged.is_empty();
        self.conn.write(std::mem::take(&mut self.staged)).await
    }

    fn accept_entries(&mut self) {
        if self.staged_entries.iter().any(Entry::changes_rights) {
            self.access_epoch = self.stamp_right();
            let renew = Sql::new("UPDATE tenants SET access_epoch = ? WHERE id = @tenant");
            self.stage([renew.bind(self.access_epoch)]);
        }
        self.entries.append(&mut self.staged_entries);
    }

    /// Writes what is still staged, with the entries, chained. The last is signed, which vouches for all before it.
    pub(super) async fn write_with_entries(&mut self, signers: &Signers) -> Result<()> {
        self.accept_entries();
        let entries = std::mem::take(&mut self.entries);
        if entries.is_empty() {
            return self.write_staged().await;
        }
        let (place, own) =
            ((self.tenant, self.stamp()), self.head.position + 1..=self.head.position + entries.len() as i64);
        let rows = entries
            .into_iter()
            .map(|entry| Chained::append(entry, &mut self.head, place, signers, &own))
            .collect();
        self.stage(TABLE.insert(rows));
        let advance = Sql::new(
            "UPDATE tenants SET journal_position = ?, journal_hash = ?, clock = ? WHERE id = @tenant",
        );
        let advance = advance.bind(self.head.position).bind(&self.head.hash[..]).bind(self.clock);
        self.stage([advance.only_in("tenants")]);
        self.write_staged().await
    }

    /// A commit that wrote nothing is rolled back, which costs no flush to disk.
    pub(super) async fn finish(self) -> Result<()> {
        if self.has_written { self.conn.commit().await } else { Ok(()) }
    }
}
