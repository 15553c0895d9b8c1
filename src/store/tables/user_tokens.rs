//! Tokens with which an application lets a browser or a model act for one end user. They are local to the site.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time, digest};

use crate::args;
use crate::auth::Identity;
use crate::db::{Db, Table};
use crate::journal::WriteTxn;

pub const TABLE: Table =
    Table { name: "user_tokens", key: &["id"], columns: &["user_id", "principal", "identity", "expires_at"] };
pub const PREFIX: &str = "aimu_";

fn id_of(token: &str) -> String {
    digest("ai-memory/user-token/v1", &[token.as_bytes()]).to_string()
}

/// Stores a new token for an identity from `Caller::identity_for_user`, and returns it. The token names its tenant,
/// so that it can be looked up behind row-level security.
pub fn issue(txn: &mut WriteTxn, principal: &str, identity: &Identity) -> Result<String> {
    let pin = identity.user.as_ref().ok_or_else(|| Error::internal("a user's token needs a user"))?;
    let token = format!("{PREFIX}{}_{}", identity.tenant.0.simple(), hex::encode(rand::random::<[u8; 32]>()));
    let row = args![id_of(&token), &pin.user_id, principal, serde_json::to_string(identity)?, pin.expires_at];
    txn.stage([TABLE.clear().push(" AND expires_at <= ?").bind(Time::now())]);
    txn.stage(TABLE.insert(vec![row]));
    Ok(token)
}

pub async fn find(db: &Db, token: &str) -> Result<Option<Identity>> {
    let tenant = token.split('_').nth(1).and_then(|id| id.parse().ok());
    let Some(tenant) = tenant.map(TenantId) else { return Ok(None) };
    let query = TABLE.select().push(" AND id = ?").bind(id_of(token));
    Ok(db.read(tenant).await?.map(query, |row| row.json("identity")).await?.pop())
}
