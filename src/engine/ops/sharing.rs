//! Changing who has a memory: granting one, and handing over many.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Permission, rules};
use ai_memory_store::acl::principals;
use ai_memory_store::auth::{Access, Viewer};
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::oversight::Oversight;
use crate::app::{Call, EXAMPLE_ID, Method, Op, With};
use crate::lookup::ById;
use crate::write;
use crate::write::change::{Alteration, MemoryChange};

const ROWS_PER_COMMIT: usize = 500;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("grant", Access::Write, "Let another principal read, or also correct, one memory", grant)
            .route(Method::Post, "/memories/{id}/grant")
            .tool(Family::Other)
            .command("grant", &["id", "agent_id"])
            .example(json!({ "id": EXAMPLE_ID, "agent_id": "scribe", "permission": "read" })),
        Op::new("revoke", Access::Write, "Take back what `grant` gave", revoke)
            .route(Method::Post, "/memories/{id}/revoke")
            .tool(Family::Other)
            .command("revoke", &["id", "agent_id"])
            .example(json!({ "id": EXAMPLE_ID, "agent_id": "scribe" })),
        Op::new("reown", Access::Admin, "Hand memories to another owner. Authors and signatures stay", reown)
            .route(Method::Post, "/reown")
            .command("reown", &[])
            .says("handed {reowned} memories to {to}, and left {left_private} private ones")
            .example(json!({ "from": "scribe", "to": "ana" })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Grantee {
    /// The principal.
    agent_id: String,
}

#[derive(Deserialize, ToSchema)]
pub struct Permitting {
    #[serde(default)]
    pub permission: Permission,
}

#[derive(Serialize, ToSchema)]
struct Shared {
    id: String,
    /// Everyone with whom it is now shared, and their permission.
    #[schema(value_type = Object)]
    grants: BTreeMap<String, Permission>,
}

async fn grant(
    call: Call,
    With(whom, Permitting { permission }): With<With<ById, Grantee>, Permitting>,
) -> Result<Shared> {
    share(call, whom, Some(permission)).await
}

async fn revoke(call: Call, whom: With<ById, Grantee>) -> Result<Shared> {
    share(call, whom, None).await
}

async fn share(
    call: Call,
    With(target, grantee): With<ById, Grantee>,
    permission: Option<Permission>,
) -> Result<Shared> {
    rules::agent_id("agent_id", &grantee.agent_id)?;
    let (id, how) =
        (target.find(&call).await?.id, Alteration::Share { principal: grantee.agent_id, permission });
    let grants = write::commit(&call, MemoryChange::alter(&call.caller, &id, how)).await?.memory.state.grants;
    Ok(Shared { id, grants })
}

#[derive(Deserialize, ToSchema)]
struct Reown {
    /// Only this principal's.
    from: Option<String>,
    /// Only those in or below this namespace.
    namespace: Option<String>,
    /// The new owner.
    to: String,
    /// Count them, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
struct Reowned {
    /// Archived memories count too.
    matched: usize,
    reowned: usize,
    /// How many stay with their owner, since they are private or kept from you, and `include_private` was not given.
    left_private: i64,
    to: String,
    dry_run: bool,
}

async fn reown(
    call: Call,
    With(Reown { from, namespace, to, dry_run }, oversight): With<Reown, Oversight>,
) -> Result<Reowned> {
    rules::require(from.is_some() || namespace.is_some(), "from", "give at least one of from and namespace")?;
    from.iter().try_for_each(|from| rules::identity("from", from))?;
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    rules::agent_id("to", &to)?;

    let is_able = call.caller.roster.rights_of(&to).standing.disabled_at.is_none();
    rules::require(is_able, "to", format_args!("`{to}` is disabled"))?;

    // Without credentials, an agent exists as soon as it is named.
    let is_known = !call.app.gate.is_guarded() || principals::is_known(&mut call.read().await?, &to).await?;
    rules::require(
        is_known,
        "to",
        format_args!("there is no principal `{to}`; issue it a key, or register it"),
    )?;

    let meant = |query: Sql| {
        let query = query.and_if("owner = ?", from.as_ref()).push(" AND owner <> ?").bind(&to);
        Viewer::under(query, namespace.as_deref().unwrap_or_default())
    };
    let count = meant(Sql::new("SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant"));
    let all: i64 = call.read().await?.one(count).await?.get("count")?;
    // An admin need be no member of a project to hand over what its members share.
    let due = match oversight.include_private {
        true => oversight.viewer(&call, "reown").await?.restrict(meant(memories::select())),
        false => meant(memories::select())
            .push(" AND scope <> 'private' AND classification <= ?")
            .bind(call.caller.viewer().clearance() as u8),
    };
    let call = call.overseeing();
    let (mut pages, mut matched, mut reowned) = (memories::Pages::of(due, ROWS_PER_COMMIT), 0, 0);
    while let Some(page) = pages.next(call.read().await?).await? {
        matched += page.len();
        let changes = page.iter().filter(|_| !dry_run).map(|memory| {
            MemoryChange::alter(&call.caller, &memory.id, Alteration::Reown { to: to.clone() })
        });
        reowned += crate::write::commit_to_those_left(&call, changes.collect()).await?;
    }
    Ok(Reowned { matched, reowned, left_private: (all - matched as i64).max(0), to, dry_run })
}
