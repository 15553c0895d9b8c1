//! Issued API keys. A key has the form `aim_<id>_<secret>`, and only its hash is stored.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Role, TenantId, Time, digest};

use crate::args;
use crate::db::{Conn, Db, Row, Sql, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

const PREFIX: &str = "aim_";
const ID_CHARS: usize = 16;

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::ApiKey,
    Table {
        name: "api_keys",
        key: &["id"],
        columns: &["principal", "role", "name", "hash", "created_at", "expires_at", "revoked_at"],
    },
);

#[derive(Clone, Debug)]
pub struct ApiKey {
    pub id: String,
    pub principal: String,
    pub role: Role,
    pub name: Option<String>,
    hash: blake3::Hash,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

/// Hashes a key. A fast hash is safe here, because a secret has 256 random bits.
fn hash(key: &str) -> blake3::Hash {
    digest("ai-memory/api-key/v1", &[key.as_bytes()])
}

impl ApiKey {
    /// Generates a key, and returns its record and its plain text. The text cannot be recovered from the
    /// record.
    pub fn generate(
        principal: &str,
        role: Role,
        name: Option<String>,
        expires_at: Option<Time>,
    ) -> (Self, String) {
        let id = hex::encode(rand::random::<[u8; ID_CHARS / 2]>());
        let key = format!("{PREFIX}{id}_{}", hex::encode(rand::random::<[u8; 32]>()));
        let principal = principal.to_owned();
        let created_at = Time::now();
        (Self { id, principal, role, name, hash: hash(&key), created_at, expires_at, revoked_at: None }, key)
    }

    /// Whether `key` is this key. The comparison takes constant time.
    pub fn matches(&self, key: &str) -> bool {
        self.hash == hash(key)
    }

    /// Returns "revoked" or "expired" if the key no longer works.
    pub fn inactive_reason(&self) -> Option<&'static str> {
        match self {
            Self { revoked_at: Some(_), .. } => Some("revoked"),
            Self { expires_at: Some(expiry), .. } if *expiry <= Time::now() => Some("expired"),
            _ => None,
        }
    }

    pub fn put(&self, txn: &mut WriteTxn, actor: &str, action: &'static str) {
        let Self { id, principal, role, name, hash, created_at, expires_at, revoked_at } = self.clone();
        let row = args![
            id,
            principal,
            role.to_string(),
            name,
            &hash.as_bytes()[..],
            created_at,
            expires_at,
            revoked_at
        ];
        AUDITED.put(txn, actor, action, row);
    }

    pub fn revoke(&mut self, txn: &mut WriteTxn, actor: &str) {
        if self.revoked_at.is_none() {
            self.revoked_at = Some(txn.stamp());
            self.put(txn, actor, "revoke_key");
        }
    }
}

/// Extracts the id from a text that has the form of an issued key.
pub fn parse_id(key: &str) -> Option<&str> {
    Some(key.strip_prefix(PREFIX)?.split_once('_')?.0).filter(|id| is_id(id))
}

pub fn is_id(text: &str) -> bool {
    text.len() == ID_CHARS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn decode(row: &Row) -> Result<ApiKey> {
    Ok(ApiKey {
        id: row.get("id")?,
        principal: row.get("principal")?,
        role: row.parse("role")?,
        name: row.get("name")?,
        hash: row.bytes("hash")?.into(),
        created_at: row.time("created_at")?,
        expires_at: row.optional_time("expires_at")?,
        revoked_at: row.optional_time("revoked_at")?,
    })
}

/// Loads all of the tenant's keys, oldest first, including revoked and expired ones.
pub async fn all(conn: &mut Conn) -> Result<Vec<ApiKey>> {
    conn.map(AUDITED.table.select().push(" ORDER BY created_at, id"), decode).await
}

pub async fn tenant_of(db: &Db, id: &str) -> Result<Option<TenantId>> {
    let query = Sql::new("SELECT tenant_id FROM api_keys WHERE id = ?").bind(id);
    Ok(db.global().await?.map(query, |row| row.parse("tenant_id").map(TenantId)).await?.pop())
}

/// Revokes all of the tenant's keys and clears their principals and names. The rows stay, because a daemon
/// with no keys would accept any request on loopback.
pub fn anonymize_all(txn: &mut WriteTxn) {
    let disown =
        Sql::new("UPDATE api_keys SET principal = '', name = NULL, revoked_at = ? WHERE tenant_id = @tenant");
    let disown = disown.bind(txn.stamp());
    txn.stage([disown]);
}
