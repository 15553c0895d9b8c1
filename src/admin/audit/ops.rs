//! Operations that list the journal, sign its head and verify it.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Time};
use ai_memory_engine::app::{Method, NoInput, Op, OpId, RequestContext, With};
use ai_memory_store::auth::Access;
use ai_memory_store::journal::{self, RecordKind, StoredEntry};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::head::SignedHead;
use super::report::{AuditVerifyParams, AuditVerifyResponse};

pub const AUDIT: OpId<AuditListRequest, AuditListResponse> = OpId::new("audit");
pub const AUDIT_HEAD: OpId<NoInput, SignedHead> = OpId::new("audit_head");
pub const VERIFY_SIGNED_EVENTS_CHAIN: OpId<With<AuditVerifyParams, VerifyChainRequest>, AuditVerifyResponse> =
    OpId::new("verify_signed_events_chain");
pub const VERIFY_AUDIT_TRAIL: OpId<With<AuditVerifyParams, VerifyTrailRequest>, AuditVerifyResponse> =
    OpId::new("verify_audit_trail");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(AUDIT, Access::Admin, "List the journal's entries, newest first", list)
            .route(Method::Get, "/audit")
            .tool(Family::Other)
            .command("audit list", &[])
            .scans()
            .example(json!({ "kind": "memory", "limit": 10 })),
        Op::new(AUDIT_HEAD, Access::Admin, "Sign where the journal ends, to keep elsewhere", head)
            .route(Method::Get, "/audit/head")
            .tool(Family::Other)
            .command("audit head", &[]),
        Op::new(
            VERIFY_SIGNED_EVENTS_CHAIN,
            Access::Admin,
            "Check the journal's hashes and signatures",
            verify_chain,
        )
        .route(Method::Get, "/audit/verify-chain")
        .tool(Family::Other)
        .command("verify-signed-events-chain", &[])
        .scans(),
        Op::new(
            VERIFY_AUDIT_TRAIL,
            Access::Admin,
            "Check the journal, and every row against it",
            verify_trail,
        )
        .route(Method::Get, "/audit/verify")
        .tool(Family::Other)
        .command("verify-audit-trail", &[])
        .scans(),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct AuditListRequest {
    /// Only entries for changes that this principal made.
    actor: Option<String>,
    kind: Option<RecordKind>,
    /// Only entries with this action, such as `store`, `delete` or `issue_key`.
    action: Option<String>,
    /// Only entries whose subjects contain this text, such as a memory's id.
    subject: Option<String>,
    /// Only entries at or after this time.
    since: Option<Time>,
    /// Only entries at or before this time.
    until: Option<Time>,
    /// Only entries before this journal position. Use it to get the next page.
    before: Option<i64>,
    /// Only entries after this journal position, listed oldest first.
    after: Option<i64>,
    /// The most entries to return. The default is 50.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct AuditListResponse {
    entries: Vec<StoredEntry>,
    count: usize,
}

async fn list(ctx: RequestContext, request: AuditListRequest) -> Result<AuditListResponse> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let query = journal::TABLE
        .select()
        .and_if("actor = ?", given(request.actor))
        .and_if("kind = ?", request.kind.map(|kind| kind.to_string()))
        .and_if("action = ?", given(request.action))
        .and_if("replace(subjects, ?, '') <> subjects", given(request.subject))
        .and_if("stamp >= ?", request.since)
        .and_if("stamp <= ?", request.until)
        .and_if("position < ?", request.before)
        .and_if("position > ?", request.after)
        .push(if request.after.is_some() {
            " ORDER BY position LIMIT ?"
        } else {
            " ORDER BY position DESC LIMIT ?"
        });
    let entries =
        ctx.read().await?.map(query.bind(ctx.page_size(request.limit, 50)), StoredEntry::decode).await?;
    Ok(AuditListResponse { count: entries.len(), entries })
}

async fn head(ctx: RequestContext, _: NoInput) -> Result<SignedHead> {
    let head = journal::head(&ctx.app.db, ctx.caller.tenant).await?;
    Ok(SignedHead::new(ctx.caller.tenant, head, super::forensic::site_key(&ctx)?))
}

#[derive(Deserialize, ToSchema)]
pub struct VerifyChainRequest {
    /// Check only the entries after this position.
    since: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
pub struct VerifyTrailRequest {
    /// Check only the entries from this time on. Rows are checked whatever their age.
    since: Option<Time>,
}

async fn verify_chain(
    ctx: RequestContext,
    With(params, VerifyChainRequest { since }): With<AuditVerifyParams, VerifyChainRequest>,
) -> Result<AuditVerifyResponse> {
    let mut report = AuditVerifyResponse::default();
    for ctx in params.tenant_contexts(ctx, since.is_some()).await? {
        report.check_chain(&ctx, &params, since.map_or(0, i64::from)).await?;
    }
    Ok(report)
}

async fn verify_trail(
    ctx: RequestContext,
    With(params, VerifyTrailRequest { since }): With<AuditVerifyParams, VerifyTrailRequest>,
) -> Result<AuditVerifyResponse> {
    let mut report = AuditVerifyResponse::default();
    for ctx in params.tenant_contexts(ctx, false).await? {
        report.check_trail(&ctx, &params, since).await?;
    }
    Ok(report)
}
