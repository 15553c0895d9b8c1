//! An entry as it is stored: in its place in the chain, with its hash and signatures.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Duty, TenantId, Time, digest};
use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cursor, Entry, duty};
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

/// The keys that this process signs with. Without the site's, the chain continues unsigned.
pub struct Signers {
    pub site: Option<SigningKey>,
    pub duties: HashMap<Duty, SigningKey>,
}

/// One entry of the journal. Hashes, keys and signatures are in hex.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = JournalEntry)]
pub struct Chained {
    pub position: i64,
    /// The entries of one commit share it.
    pub stamp: Time,
    pub actor: String,
    pub kind: String,
    pub action: String,
    /// Ids, with spaces between them.
    pub subjects: String,
    pub digest: String,
    pub hash: String,
    /// The site's key and signature are on the last entry of each commit.
    pub signer: Option<String>,
    pub signature: Option<String>,
    /// By the recorder, judge or stopper key.
    pub countersignature: Option<String>,
}

impl Chained {
    /// The row that follows `head`, which becomes that row's cursor.
    pub(super) fn append(
        entry: Entry,
        head: &mut Cursor,
        (tenant, stamp): (TenantId, Time),
        signers: &Signers,
        commit: &RangeInclusive<i64>,
    ) -> Vec<Arg> {
        let countersigner = duty(entry.kind, entry.action).and_then(|duty| signers.duties.get(&duty));
        let Entry { actor, kind, action, subjects, digest } = entry;
        let (position, kind, subjects) = (head.position + 1, kind.to_string(), subjects.join(" "));
        let hash = link(&head.hash, tenant, position, stamp, [&actor, &kind, action, &subjects, &digest]);
        *head = Cursor { position, hash };
        let site = signers.site.as_ref().filter(|_| position == *commit.end());
        let signer = site.map(|key| key.verifying_key().to_bytes().to_vec());
        let signature = site.map(|key| key.sign(&commit_message(*commit.start(), &hash)).to_vec());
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

    /// Takes the row as it is, however it was tampered with, so that a check can say what is wrong.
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

    /// Whether its hash is that of its own fields after the entry that had `previous_hash`.
    pub fn follows(&self, tenant: TenantId, previous_hash: &str) -> bool {
        let Self { actor, kind, action, subjects, digest, .. } = self;
        let previous = hex::decode(previous_hash).unwrap_or_default();
        let hash =
            link(&previous, tenant, self.position, self.stamp, [actor, kind, action, subjects, digest]);
        hex::encode(hash) == self.hash
    }

    pub fn duty(&self) -> Option<Duty> {
        duty(self.kind.parse().ok()?, &self.action)
    }
}

/// What the site's key signs. A process extends whatever head it finds, so it must say where its own
/// entries begin, or it would vouch for any that were slipped in before them.
pub fn commit_message(first_position: i64, last_hash: &[u8]) -> [u8; 32] {
    digest("ai-memory/commit/v1", &[&first_position.to_be_bytes(), last_hash]).into()
}

fn link(previous: &[u8], tenant: TenantId, position: i64, stamp: Time, texts: [&str; 5]) -> [u8; 32] {
    let (position, stamp) = (position.to_be_bytes(), stamp.micros().to_be_bytes());
    let place: [&[u8]; 4] = [previous, tenant.0.as_bytes(), &position, &stamp];
    digest("ai-memory/journal/v1", &[&place[..], &texts.map(str::as_bytes)].concat()).into()
}
