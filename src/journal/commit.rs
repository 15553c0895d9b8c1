use ed25519_dalek::{Signer, SigningKey};

use super::{Cursor, Entry};
use crate::db::{Conn, Db, Sql, Table, args};
use crate::error::{Error, Result};
use crate::model::{TenantId, Time, digest};

const JOURNAL: Table = Table {
    name: "journal",
    key: &["position"],
    columns: &["stamp", "actor", "kind", "action", "subjects", "digest", "hash", "signer", "signature"],
};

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
    staged: Vec<Sql>,
    staged_entries: Vec<Entry>,
    entries: Vec<Entry>,
    has_written: bool,
}

impl Commit {
    pub(super) async fn begin(db: &Db, tenant: TenantId) -> Result<Self> {
        let mut conn = db.begin_write(tenant).await?;
        let lock = "UPDATE tenants SET clock = clock WHERE id = @tenant RETURNING journal_position, journal_hash, clock";
        let row = conn.optional(Sql::new(lock)).await?.ok_or_else(|| Error::not_found("tenant"))?;
        Ok(Self {
            conn,
            tenant,
            site: db.site().to_owned(),
            head: Cursor::from_tenant_row(&row)?,
            clock: row.time("clock")?,
            staged: Vec::new(),
            staged_entries: Vec::new(),
            entries: Vec::new(),
            has_written: false,
        })
    }

    /// For reading. It sees the earlier changes of this commit, but not what is still staged.
    pub fn conn(&mut self) -> &mut Conn {
        &mut self.conn
    }

    pub fn site(&self) -> &str {
        &self.site
    }

    /// A time later than every earlier stamp of this tenant.
    pub fn stamp(&mut self) -> Time {
        self.clock = self.clock.tick();
        self.clock
    }

    pub fn stage(&mut self, statements: impl IntoIterator<Item = Sql>) {
        self.staged.extend(statements);
    }

    pub fn record(&mut self, entry: Entry) {
        self.staged_entries.push(entry);
    }

    pub(super) fn discard_staged(&mut self) {
        self.staged.clear();
        self.staged_entries.clear();
    }

    pub(super) async fn write_staged(&mut self) -> Result<()> {
        for statement in std::mem::take(&mut self.staged) {
            self.has_written = true;
            self.conn.all(statement).await?;
        }
        self.entries.append(&mut self.staged_entries);
        Ok(())
    }

    /// Chains the entries and signs the last, which vouches for all before it.
    pub(super) async fn append_entries(&mut self, key: Option<&SigningKey>) -> Result<()> {
        let entries = std::mem::take(&mut self.entries);
        if entries.is_empty() {
            return Ok(());
        }
        let stamp = self.stamp();
        let last = self.head.position + entries.len() as i64;
        let mut rows = Vec::with_capacity(entries.len());
        for Entry { actor, kind, action, subjects, digest: record_digest } in entries {
            let (position, kind, subjects) = (self.head.position + 1, kind.to_string(), subjects.join(" "));
            let hash = digest(
                "ai-memory/journal/v1",
                &[
                    &self.head.hash,
                    self.tenant.0.as_bytes(),
                    &position.to_be_bytes(),
                    &stamp.micros().to_be_bytes(),
                    actor.as_bytes(),
                    kind.as_bytes(),
                    action.as_bytes(),
                    subjects.as_bytes(),
                    record_digest.as_bytes(),
                ],
            );
            self.head = Cursor { position, hash: hash.into() };
            let key = key.filter(|_| position == last);
            let signer = key.map(|key| key.verifying_key().to_bytes().to_vec());
            let signature = key.map(|key| key.sign(&self.head.hash).to_bytes().to_vec());
            let hash = &self.head.hash[..];
            rows.push(args![
                position,
                stamp,
                actor,
                kind,
                action,
                subjects,
                record_digest,
                hash,
                signer,
                signature
            ]);
        }
        self.stage(JOURNAL.insert(rows));
        let advance = Sql::new(
            "UPDATE tenants SET journal_position = ?, journal_hash = ?, clock = ? WHERE id = @tenant",
        );
        self.stage([advance.bind(self.head.position).bind(&self.head.hash[..]).bind(self.clock)]);
        self.write_staged().await
    }

    /// A commit that wrote nothing is rolled back, which costs no flush to disk.
    pub(super) async fn finish(self) -> Result<()> {
        if self.has_written { self.conn.commit().await } else { Ok(()) }
    }
}
