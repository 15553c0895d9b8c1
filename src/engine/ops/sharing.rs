//! The operations that share one memory with a principal, or transfer many to another owner.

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

use super::private_access::IncludePrivate;
use crate::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use crate::lookup::MemoryIdParams;
use crate::write;
use crate::write::change::{Alteration, MemoryChange};

const ROWS_PER_COMMIT: usize = 500;

pub const GRANT: OpId<With<With<MemoryIdParams, GranteeParams>, PermissionParams>, GrantResponse> =
    OpId::new("grant");
pub const REVOKE: OpId<With<MemoryIdParams, GranteeParams>, GrantResponse> = OpId::new("revoke");
pub const REOWN: OpId<With<ReownRequest, IncludePrivate>, ReownResponse> = OpId::new("reown");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(GRANT, Access::Write, "Let another principal read, or also correct, one memory", grant)
            .route(Method::Post, "/memories/{id}/grant")
            .tool(Family::Other)
            .command("grant", &["id", "agent_id"])
            .example(json!({ "id": EXAMPLE_ID, "agent_id": "scribe", "permission": "read" })),
        Op::new(REVOKE, Access::Write, "Take back what `grant` gave", revoke)
            .route(Method::Post, "/memories/{id}/revoke")
            .tool(Family::Other)
            .command("revoke", &["id", "agent_id"])
            .example(json!({ "id": EXAMPLE_ID, "agent_id": "scribe" })),
        Op::new(REOWN, Access::Admin, "Hand memories to another owner. Authors and signatures stay", reown)
            .route(Method::Post, "/reown")
            .command("reown", &[])
            .prints("handed {reowned} memories to {to}, and left {left_private} private ones")
            .example(json!({ "from": "scribe", "to": "ana" })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct GranteeParams {
    /// The id of the principal that the grant is for.
    agent_id: String,
}

#[derive(Deserialize, ToSchema)]
pub struct PermissionParams {
    #[serde(default)]
    pub permission: Permission,
}

#[derive(Serialize, ToSchema)]
pub struct GrantResponse {
    id: String,
    /// Each principal that the memory is now shared with, and that principal's permission.
    #[schema(value_type = Object)]
    grants: BTreeMap<String, Permission>,
}

async fn grant(
    ctx: RequestContext,
    With(params, PermissionParams { permission }): With<
        With<MemoryIdParams, GranteeParams>,
        PermissionParams,
    >,
) -> Result<GrantResponse> {
    share(ctx, params, Some(permission)).await
}

async fn revoke(ctx: RequestContext, params: With<MemoryIdParams, GranteeParams>) -> Result<GrantResponse> {
    share(ctx, params, None).await
}

async fn share(
    ctx: RequestContext,
    With(target, grantee): With<MemoryIdParams, GranteeParams>,
    permission: Option<Permission>,
) -> Result<GrantResponse> {
    rules::agent_id("agent_id", &grantee.agent_id)?;
    let id = target.find(&ctx).await?.id;
    let alteration = Alteration::Share { principal: grantee.agent_id, permission };
    let grants =
        write::commit(&ctx, MemoryChange::alter(&ctx.caller, &id, alteration)).await?.memory.state.grants;
    Ok(GrantResponse { id, grants })
}

#[derive(Deserialize, ToSchema)]
pub struct ReownRequest {
    /// Transfer only memories that this principal owns.
    from: Option<String>,
    /// Transfer only memories in or below this namespace.
    namespace: Option<String>,
    /// The new owner.
    to: String,
    /// Count the matching memories, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct ReownResponse {
    /// How many memories matched, including archived ones.
    matched: usize,
    reowned: usize,
    /// How many memories keep their owner because they are private or hidden from the caller, and
    /// `include_private` was not given.
    left_private: i64,
    to: String,
    dry_run: bool,
}

async fn reown(
    ctx: RequestContext,
    With(ReownRequest { from, namespace, to, dry_run }, include_private): With<ReownRequest, IncludePrivate>,
) -> Result<ReownResponse> {
    rules::require(from.is_some() || namespace.is_some(), "from", "give at least one of from and namespace")?;
    from.iter().try_for_each(|from| rules::identity("from", from))?;
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    rules::agent_id("to", &to)?;

    let is_enabled = ctx.caller.acl.rights_of(&to).standing.disabled_at.is_none();
    rules::require(is_enabled, "to", format_args!("`{to}` is disabled"))?;

    // If the server requires no credentials, principals need no registration, so any name is valid.
    let is_known = !ctx.app.authenticator.requires_credentials()
        || principals::is_known(&mut ctx.read().await?, &to).await?;
    rules::require(
        is_known,
        "to",
        format_args!("there is no principal `{to}`; issue it a key, or register it"),
    )?;

    let ctx = ctx.with_all_users();
    let restrict = |query: Sql| {
        let query = query.and_if("owner = ?", from.as_ref()).push(" AND owner <> ?").bind(&to);
        Viewer::restrict_to_prefix(query, namespace.as_deref().unwrap_or_default())
    };
    let count = restrict(Sql::new("SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant"));
    let all: i64 = ctx.read().await?.one(count).await?.get("count")?;
    // An admin may transfer a project's shared memories without being a member of the project.
    let due = if include_private.include_private {
        include_private.viewer(&ctx, "reown").await?.restrict(restrict(memories::select()))
    } else {
        restrict(memories::select())
            .push(" AND scope <> 'private' AND classification <= ?")
            .bind(ctx.caller.viewer().clearance() as u8)
    };
    let ctx = ctx.with_admin_view();
    let mut pages = memories::Pager::new(due, ROWS_PER_COMMIT);
    let mut matched = 0;
    let mut reowned = 0;
    while let Some(page) = pages.next(ctx.read().await?).await? {
        matched += page.len();
        let changes = page
            .iter()
            .filter(|_| !dry_run)
            .map(|memory| MemoryChange::alter(&ctx.caller, &memory.id, Alteration::Reown { to: to.clone() }));
        reowned += crate::write::commit_skipping_deleted(&ctx, changes.collect()).await?;
    }
    Ok(ReownResponse { matched, reowned, left_private: (all - matched as i64).max(0), to, dry_run })
}
