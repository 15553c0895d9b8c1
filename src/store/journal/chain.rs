//! The stored form of journal entries, with their positions, chained hashes and signatures.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Duty, TenantId, Time, digest};
use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cursor, Entry, countersigning_duty};
use crate::args;
use crate::db::{Arg, Row, Table};

pub const TABLE: Table = Table {
    name: "journal",
    key: &["position"],
    columns: &[
        "stamp",
        "actor",
        "kind",
        "action",
        "subjects",
        "digest",
        "hash",
        "signer",
        "signature",
        "countersignature",
    ],
};

/// The keys with which this process signs the journal. Without a site key, entries are appended unsigned.
pub struct Signers {
    pub site: Option<SigningKey>,
    pub duties: HashMap<Duty, SigningKey>,
}

/// One entry of the journal. Hashes, keys and signatures are in hex.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = JournalEntry)]
pub struct StoredEntry {
    pub position: i64,
    /// The commit's timestamp, which all entries of one commit share.
    pub stamp: Time,
    pub actor: String,
    pub kind: String,
    pub action: String,
    /// The ids of the records that the entry concerns, separated by spaces.
    pub subjects: String,
    pub digest: String,
    pub hash: String,
    /// The site's public key. Only the last entry of each commit has `signer` and `signature`.
    pub signer: Option<String>,
    pub signature: Option<String>,
    /// A second signature on the entry, by the recorder, judge or stopper key.
    pub countersignature: Option<String>,
}

impl StoredEntry {
    /// Encodes `entry` as the row after `head`, and advances `head` to it. The last entry in the range
    /// `commit` also gets the site's signature.
    pub(super) fn append(
        entry: Entry,
        head: &mut Cursor,
        (tenant, stamp): (TenantId, Time),
        signers: &Signers,
        txn: &RangeInclusive<i64>,
    ) -> Vec<Arg> {
        let countersigner =
            countersigning_duty(entry.kind, entry.action).and_then(|duty| signers.duties.get(&duty));
        let Entry { actor, kind, action, subjects, digest } = entry;
        let position = head.position + 1;
        let kind = kind.to_string();
        let subjects = subjects.join(" ");
        let hash =
            entry_hash(&head.hash, tenant, position, stamp, [&actor, &kind, action, &subjects, &digest]);
        *head = Cursor { position, hash };
        let site = signers.site.as_ref().filter(|_| position == *txn.end());
        let signer = site.map(|key| key.verifying_key().to_bytes().to_vec());
        let signature = site.map(|key| key.sign(&commit_message(*txn.start(), &hash)).to_vec());
        let countersignature = countersigner.map(|key| key.sign(&hash).to_vec());
        args![
            position,
            stamp,
            actor,
            kind,
            action,
            subjects,
            digest,
            &hash[..],
            signer,
            signature,
            countersignature
        ]
    }

    /// Decodes a row without validating it, so that an audit can report what is wrong with a tampered one.
    pub fn decode(row: &Row) -> Result<Self> {
        let in_hex = |column| row.get::<Option<&[u8]>>(column).map(|bytes| bytes.map(hex::encode));
        Ok(Self {
            position: row.get("position")?,
            stamp: row.time("stamp")?,
            actor: row.get("actor")?,
            kind: row.get("kind")?,
            action: row.get("action")?,
            subjects: row.get("subjects")?,
            digest: row.get("digest")?,
            hash: in_hex("hash")?.unwrap_or_default(),
            signer: in_hex("signer")?,
            signature: in_hex("signature")?,
            countersignature: in_hex("countersignature")?,
        })
    }

    /// Whether this entry's hash matches its fields and the previous entry's hash.
    pub fn follows(&self, tenant: TenantId, previous_hash: &str) -> bool {
        let Self { actor, kind, action, subjects, digest, .. } = self;
        let previous = hex::decode(previous_hash).unwrap_or_default();
        let hash =
            entry_hash(&previous, tenant, self.position, self.stamp, [actor, kind, action, subjects, digest]);
        hex::encode(hash) == self.hash
    }

    pub fn duty(&self) -> Option<Duty> {
        countersigning_duty(self.kind.parse().ok()?, &self.action)
    }
}

/// Returns the message that the site's key signs for a commit. A process extends whatever head it finds, so
/// the message includes the commit's first position. Otherwise the signature would also cover forged entries
/// before it.
pub fn commit_message(first_position: i64, last_hash: &[u8]) -> [u8; 32] {
    digest("ai-memory/commit/v1", &[&first_position.to_be_bytes(), last_hash]).into()
}

fn entry_hash(previous: &[u8], tenant: TenantId, position: i64, stamp: Time, texts: [&str; 5]) -> [u8; 32] {
    let position = position.to_be_bytes();
    let stamp = stamp.micros().to_be_bytes();
    let place: [&[u8]; 4] = [previous, tenant.0.as_bytes(), &position, &stamp];
    digest("ai-memory/journal/v1", &[&place[..], &texts.map(str::as_bytes)].concat()).into()
}
