//! Key succession: a chain of records in which each of a principal's keys signs the next.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{SYSTEM, TenantId, Time, digest};
use ai_memory_core::string_enum;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use crate::args;
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{AuditedTable, Entry, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Lineage,
    Table {
        name: "key_lineage",
        key: &["principal", "position"],
        columns: &["step", "public_key", "signature", "stamp"],
    },
);

string_enum! {
    /// A key lineage step. The new key signs a `genesis`, the current key a `succession` or the first
    /// `recovery_key`, and the recovery key a `recovery` or a later `recovery_key`.
    Step { Genesis, Succession, RecoveryKey, Recovery }
}

/// The journal action for a record that [`truncate`] has removed.
pub const CUT: &str = "cut";

#[derive(Clone)]
pub struct Record {
    pub step: Step,
    pub key: VerifyingKey,
    pub signature: Signature,
    pub stamp: Time,
}

/// The state of a succession chain after the records that have been added to it.
pub struct Lineage {
    pub length: i64,
    /// The hash of the chain so far, which the next record's signature must cover.
    pub head: blake3::Hash,
    pub current: Option<VerifyingKey>,
    pub recovery: Option<VerifyingKey>,
}

fn next_head(head: blake3::Hash, step: Step, key: &VerifyingKey) -> blake3::Hash {
    digest("ai-memory/lineage/v1", &[head.as_bytes(), <&str>::from(step).as_bytes(), key.as_bytes()])
}

pub fn sign(signer: &SigningKey, head: blake3::Hash, step: Step, key: &VerifyingKey) -> Signature {
    signer.sign(next_head(head, step, key).as_bytes())
}

impl Lineage {
    pub fn empty(tenant: TenantId, principal: &str) -> Self {
        let head = digest("ai-memory/lineage/v1", &[tenant.0.as_bytes(), principal.as_bytes()]);
        Self { length: 0, head, current: None, recovery: None }
    }

    /// Replays the records in order, verifying each one.
    pub fn from_records(tenant: TenantId, principal: &str, records: &[Record]) -> Result<Self> {
        let mut lineage = Self::empty(tenant, principal);
        records.iter().try_for_each(|record| lineage.add(record))?;
        Ok(lineage)
    }

    pub fn add(&mut self, Record { step, key, signature, .. }: &Record) -> Result<()> {
        let signer = match (step, self.current, self.recovery) {
            (Step::Genesis, None, _) => *key,
            (Step::Genesis, Some(_), _) => return Err(Error::conflict("this lineage has begun already")),
            (_, None, _) => {
                return Err(Error::conflict("there is no lineage yet; run `identity enroll-lineage`"));
            }
            (Step::Recovery, _, None) => return Err(Error::conflict("no recovery key is registered")),
            (Step::Recovery | Step::RecoveryKey, _, Some(recovery)) => recovery,
            (Step::Succession | Step::RecoveryKey, Some(present), _) => present,
        };
        let head = next_head(self.head, *step, key);
        if signer.verify_strict(head.as_bytes(), signature).is_err() {
            let position = self.length + 1;
            let id = super::keys::key_id(&signer);
            return Err(super::attestation::failed(format!(
                "record {position} of the lineage must be signed by the key {id}; if that is lost, use the recovery key"
            )));
        }
        self.length += 1;
        self.head = head;
        *(if *step == Step::RecoveryKey { &mut self.recovery } else { &mut self.current }) = Some(*key);
        Ok(())
    }
}

pub fn put(txn: &mut WriteTxn, actor: &str, principal: &str, position: i64, record: &Record) {
    let Record { step, key, signature, stamp } = record;
    let row = args![principal, position, step.to_string(), &key.as_bytes()[..], signature.to_vec(), *stamp];
    AUDITED.put(txn, actor, step.into(), row);
}

/// Deletes the records at the end of a principal's chain that no longer continue it, and journals each
/// deletion.
pub fn truncate(txn: &mut WriteTxn, principal: &str, positions: std::ops::RangeInclusive<i64>) {
    let tail =
        Sql::new("DELETE FROM key_lineage WHERE tenant_id = @tenant AND principal = ? AND position >= ?");
    txn.stage([tail.bind(principal).bind(*positions.start())]);
    for position in positions {
        let subject = (AUDITED.subject)(&[principal.to_owned(), position.to_string()]);
        txn.record(Entry::new(SYSTEM, AUDITED.kind, CUT, vec![subject]));
    }
}

/// Loads a principal's succession records, oldest first.
pub async fn records(conn: &mut Conn, principal: &str) -> Result<Vec<Record>> {
    let decode = |row: &Row| {
        Ok(Record {
            step: row.parse("step")?,
            key: VerifyingKey::from_bytes(&row.bytes("public_key")?).map_err(Error::internal)?,
            signature: Signature::from_bytes(&row.bytes("signature")?),
            stamp: row.time("stamp")?,
        })
    };
    conn.map(AUDITED.table.select().push(" AND principal = ? ORDER BY position").bind(principal), decode)
        .await
}
