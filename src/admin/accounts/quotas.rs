//! Operations that report quota usage, and set the limits of a principal or a tenant.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Quota, Time, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext, With};
use ai_memory_store::acl::quotas::{self, ALL, UsageCounts};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub const QUOTA_STATUS: OpId<QuotaStatusRequest, QuotaStatusResponse> = OpId::new("quota_status");
pub const QUOTA_SET: OpId<With<QuotaSetRequest, Quota>, QuotaSetResponse> = OpId::new("quota_set");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(QUOTA_STATUS, Access::Read, "Say how much of its quotas an agent, or each, has used", status)
            .route(Method::Post, "/quota/status")
            .aliases(&[("principal", "agent_id")])
            .tool(Family::Power)
            .command("quota-status", &[]),
        Op::new(QUOTA_SET, Access::Admin, "Set a principal's limits, or as the operator, a tenant's", set)
            .route(Method::Put, "/quota")
            .aliases(&[("agent_id", "principal")])
            .command("quotas set", &[])
            .example(json!({ "principal": "scribe", "max_memories_per_day": 1000 })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct QuotaStatusRequest {
    /// The principal to report on. The default is the caller, or every principal for an admin.
    agent_id: Option<String>,
    /// Count only usage in this namespace. Limits apply to the total across namespaces.
    namespace: Option<String>,
}

/// The quota limits and current usage of a principal or tenant. A limit of 0 means unlimited.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct QuotaUsage {
    /// The principal, or an empty string for the tenant as a whole.
    pub agent_id: String,
    #[serde(flatten)]
    pub limits: Quota,
    pub current_memories_today: i64,
    pub current_links_today: i64,
    pub current_storage_bytes: i64,
    pub day_started_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum QuotaStatusResponse {
    /// One principal's usage, given twice: at the top level for ai-memory 0.10's REST clients, and under
    /// `quota` for its MCP clients.
    One {
        #[serde(flatten)]
        usage: QuotaUsage,
        namespace: Option<String>,
        quota: QuotaUsage,
    },
    All {
        tenant: QuotaUsage,
        quotas: Vec<QuotaUsage>,
        count: usize,
    },
}

fn quota_usage(caller: &Caller, principal: &str, used: UsageCounts) -> QuotaUsage {
    QuotaUsage {
        agent_id: principal.to_owned(),
        limits: caller.quota_of(principal).or(Quota::UNLIMITED),
        current_memories_today: used.memories,
        current_links_today: used.links,
        current_storage_bytes: used.bytes,
        day_started_at: quotas::start_of_today(),
    }
}

async fn status(
    ctx: RequestContext,
    QuotaStatusRequest { agent_id, namespace }: QuotaStatusRequest,
) -> Result<QuotaStatusResponse> {
    let [agent_id, namespace] = [agent_id, namespace].map(|text| text.filter(|text| !text.is_empty()));
    agent_id.iter().try_for_each(|id| rules::agent_id("agent_id", id))?;
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let caller = &ctx.caller;
    let within = namespace.as_deref().unwrap_or(ALL);
    let principal = match (agent_id, caller.require(Access::Admin)) {
        (Some(id), Ok(())) => id,
        (Some(id), Err(refusal)) if id != caller.principal && id != caller.agent => return Err(refusal),
        (_, Err(_)) => caller.principal.clone(),
        (None, Ok(())) => {
            let mut used: BTreeMap<String, UsageCounts> =
                caller.acl.quotas.keys().map(|id| (id.clone(), UsageCounts::default())).collect();
            used.extend(quotas::usage(&mut ctx.read().await?, within, None).await?);
            used.remove(ALL);
            let whole = quotas::usage_of(&mut ctx.read().await?, ALL, ALL).await?;
            let quotas: Vec<_> = used.iter().map(|(id, used)| quota_usage(caller, id, *used)).collect();
            return Ok(QuotaStatusResponse::All {
                tenant: quota_usage(caller, ALL, whole),
                count: quotas.len(),
                quotas,
            });
        }
    };
    let used = quotas::usage_of(&mut ctx.read().await?, &principal, within).await?;
    let usage = quota_usage(caller, &principal, used);
    Ok(QuotaStatusResponse::One { quota: usage.clone(), usage, namespace })
}

#[derive(Deserialize, ToSchema)]
pub struct QuotaSetRequest {
    /// The principal to limit. If omitted, the limits apply to the whole tenant.
    principal: Option<String>,
    /// Restore the default limits before applying the given ones.
    #[serde(default)]
    reset: bool,
}

#[derive(Serialize, ToSchema)]
pub struct QuotaSetResponse {
    tenant: String,
    principal: Option<String>,
    /// The limits that are set. Null means that the default applies.
    #[serde(flatten)]
    limits: Quota,
}

async fn set(
    ctx: RequestContext,
    With(request, quota): With<QuotaSetRequest, Quota>,
) -> Result<QuotaSetResponse> {
    match &request.principal {
        Some(principal) => rules::agent_id("principal", principal)?,
        None => ctx.caller.require(Access::Operator)?,
    }
    rules::require(request.reset || quota != Quota::default(), "reset", "give this, or at least one limit")?;
    ctx.execute(SetQuota(request, quota)).await
}

struct SetQuota(QuotaSetRequest, Quota);

impl Command for SetQuota {
    type Outcome = QuotaSetResponse;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<QuotaSetResponse> {
        let Self(QuotaSetRequest { principal, reset }, new) = self;
        let owner = principal.as_deref().unwrap_or(ALL);
        let limits = new.or(caller.acl.quotas.get(owner).copied().filter(|_| !reset).unwrap_or_default());
        quotas::put(txn, &caller.principal, owner, limits)?;
        Ok(QuotaSetResponse { tenant: caller.acl.tenant.name.clone(), principal: principal.clone(), limits })
    }
}
