//! The public keys that are bound to principals.

use std::collections::{BTreeSet, HashMap};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time, rules};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::pkcs8::DecodePublicKey;
use ed25519_dalek::{Signature, VerifyingKey};
use sha2::{Digest, Sha256};

use crate::args;
use crate::db::{Conn, Row, Sql, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::SigningKey,
    Table {
        name: "signing_keys",
        key: &["principal", "key_id"],
        columns: &["public_key", "bound_at", "revoked_at"],
    },
);
/// The most unrevoked keys per principal. Each process of a service may bind one of its own.
const MAX_LIVE_KEYS: usize = 100_000;
/// A signature that does not name its key is tried with this many of the signer's oldest keys, and as many of the
/// newest.
const MAX_TRIED_KEYS: usize = 64;

#[derive(Clone, Debug)]
pub struct BoundKey {
    pub principal: String,
    pub id: String,
    pub key: VerifyingKey,
    pub bound_at: Time,
    pub revoked_at: Option<Time>,
}

impl BoundKey {
    fn put(&self, txn: &mut WriteTxn, actor: &str, action: &'static str) {
        let row = args![&self.principal, &self.id, &self.key.as_bytes()[..], self.bound_at, self.revoked_at];
        AUDITED.put(txn, actor, action, row);
    }
}

/// One principal's keys, loaded for changing within a write transaction.
pub struct Keyring {
    principal: String,
    pub keys: Vec<BoundKey>,
    /// The number of live keys that were not loaded into `keys`.
    others_live: usize,
}

impl Keyring {
    pub async fn load(txn: &mut WriteTxn, principal: &str) -> Result<Self> {
        Ok(Self {
            principal: principal.to_owned(),
            keys: bound_to(txn.conn(), vec![principal.to_owned()]).await?,
            others_live: 0,
        })
    }

    /// Loads only as much as binding this key needs, since a service may have thousands of others.
    pub async fn load_to_bind(txn: &mut WriteTxn, principal: &str, key: &VerifyingKey) -> Result<Self> {
        let count = Sql::new(
            "SELECT COUNT(*) AS count FROM signing_keys WHERE tenant_id = @tenant AND principal = ? AND revoked_at IS NULL",
        );
        let live: i64 = txn.conn().one(count.bind(principal)).await?.get("count")?;
        let keys = with_ids(txn.conn(), [(principal.to_owned(), key_id(key))].into()).await?;
        Ok(Self { principal: principal.to_owned(), keys, others_live: live as usize })
    }

    pub fn is_live(&self, key: &VerifyingKey) -> bool {
        self.keys.iter().any(|bound| bound.key == *key && bound.revoked_at.is_none())
    }

    pub fn bind(&mut self, txn: &mut WriteTxn, actor: &str, key: VerifyingKey) -> Result<()> {
        if self.is_live(&key) {
            return Ok(());
        }
        if self.keys.iter().any(|bound| bound.key == key) {
            return Err(Error::conflict("this key was revoked, and a revocation is final; make a new key"));
        }
        let live = self.others_live + self.keys.iter().filter(|bound| bound.revoked_at.is_none()).count();
        rules::require(
            live < MAX_LIVE_KEYS,
            "pubkey",
            format_args!("an agent may have {MAX_LIVE_KEYS} keys; revoke one"),
        )?;
        let principal = self.principal.clone();
        let bound_at = txn.stamp();
        let bound = BoundKey { principal, id: key_id(&key), key, bound_at, revoked_at: None };
        bound.put(txn, actor, "bind_key");
        self.keys.push(bound);
        Ok(())
    }

    /// Revokes the live keys for which `should_revoke` holds, and returns how many there were.
    pub fn revoke(
        &mut self,
        txn: &mut WriteTxn,
        actor: &str,
        should_revoke: impl Fn(&BoundKey) -> bool,
    ) -> usize {
        let mut count = 0;
        for bound in self.keys.iter_mut().filter(|bound| bound.revoked_at.is_none() && should_revoke(bound)) {
            bound.revoked_at = Some(txn.stamp());
            bound.put(txn, actor, "revoke_key");
            count += 1;
        }
        count
    }
}

/// Returns the message that a principal signs to prove possession of a key that it is binding.
pub fn possession_message(tenant: TenantId, principal: &str) -> String {
    format!("ai-memory/bind/v1\n{tenant}\n{principal}")
}

pub fn key_id(key: &VerifyingKey) -> String {
    hex::encode(&Sha256::digest(key.as_bytes())[..16])
}

pub fn encode(key: &VerifyingKey) -> String {
    URL_SAFE_NO_PAD.encode(key.as_bytes())
}

/// Decodes exactly `N` bytes of standard or URL-safe base64, with or without padding.
pub fn decode_base64<const N: usize>(text: &str) -> Option<[u8; N]> {
    let url_safe = text.trim().trim_end_matches('=').replace('+', "-").replace('/', "_");
    URL_SAFE_NO_PAD.decode(url_safe).ok()?.try_into().ok()
}

/// Decodes a public key from base64, hex or PEM. Weak keys are rejected, because anyone can forge their
/// signatures.
pub fn decode(text: &str) -> Option<VerifyingKey> {
    let raw = decode_base64(text).or_else(|| hex::FromHex::from_hex(text.trim()).ok());
    let key = match raw {
        Some(raw) => VerifyingKey::from_bytes(&raw).ok(),
        None => VerifyingKey::from_public_key_pem(text.trim()).ok(),
    };
    key.filter(|key| !key.is_weak())
}

/// Like [`decode`], but returns a validation error that names the input field.
pub fn from_field(field: &str, text: &str) -> Result<VerifyingKey> {
    decode(text)
        .ok_or_else(|| Error::invalid(field, "is no usable Ed25519 public key; it takes 32 bytes in base64"))
}

pub fn signature_from_field(field: &str, text: &str) -> Result<Signature> {
    let bytes = decode_base64(text).ok_or_else(|| Error::invalid(field, "must be 64 bytes in base64"))?;
    Ok(Signature::from_bytes(&bytes))
}

/// Loads the keys of these principals, oldest first, including revoked ones.
pub async fn bound_to(conn: &mut Conn, principals: Vec<String>) -> Result<Vec<BoundKey>> {
    let query = AUDITED.table.select().push(" AND principal").in_list(principals);
    conn.map(query.push(" ORDER BY bound_at"), decode_row).await
}

/// Loads those of these (principal, key id) pairs that are bound, including revoked ones.
pub async fn with_ids(conn: &mut Conn, wanted: BTreeSet<(String, String)>) -> Result<Vec<BoundKey>> {
    let mut found = Vec::new();
    for (principal, id) in wanted {
        let query = AUDITED.table.select().push(" AND principal = ? AND key_id = ?").bind(principal).bind(id);
        found.extend(conn.map(query, decode_row).await?);
    }
    Ok(found)
}

/// Loads the keys to try on a signature that does not name its key: revoked ones first, and then from old to new.
pub async fn candidates(conn: &mut Conn, principal: &str) -> Result<Vec<BoundKey>> {
    let query = AUDITED.table.select().push(" AND principal = ? ORDER BY bound_at").bind(principal);
    let rows = conn.all(query).await?;
    let (mut live, revoked): (Vec<&Row>, Vec<&Row>) =
        rows.iter().partition(|row| matches!(row.optional_time("revoked_at"), Ok(None)));
    if live.len() > 2 * MAX_TRIED_KEYS {
        live.drain(MAX_TRIED_KEYS..live.len() - MAX_TRIED_KEYS);
    }
    revoked.into_iter().rev().take(MAX_TRIED_KEYS).chain(live).map(decode_row).collect()
}

/// Public keys by principal and key id.
pub type AgentKeys = HashMap<(String, String), VerifyingKey>;

/// Loads every key that the tenant's principals have ever had.
pub async fn all(conn: &mut Conn) -> Result<AgentKeys> {
    let rows = conn.all(AUDITED.table.select()).await?;
    // Rows that cannot be decoded are skipped, and left for the audit to report.
    Ok(rows.iter().flat_map(decode_row).map(|bound| ((bound.principal, bound.id), bound.key)).collect())
}

fn decode_row(row: &Row) -> Result<BoundKey> {
    Ok(BoundKey {
        principal: row.get("principal")?,
        id: row.get("key_id")?,
        key: VerifyingKey::from_bytes(&row.bytes("public_key")?).map_err(Error::internal)?,
        bound_at: row.time("bound_at")?,
        revoked_at: row.optional_time("revoked_at")?,
    })
}
