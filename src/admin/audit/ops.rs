use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Time};
use ai_memory_engine::app::{Call, Method, Nothing, Op, With};
use ai_memory_store::auth::Access;
use ai_memory_store::journal::{self, Chained, RecordKind};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::head::SignedHead;
use super::verdict::{Anchors, Verdict};

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("audit", Access::Admin, "List the journal's entries, newest first", list)
            .route(Method::Get, "/audit")
            .tool(Family::Other)
            .command("audit list", &[])
            .scans()
            .example(json!({ "kind": "memory", "limit": 10 })),
        Op::new("audit_head", Access::Admin, "Sign where the journal ends, to keep elsewhere", head)
            .route(Method::Get, "/audit/head")
            .tool(Family::Other)
            .command("audit head", &[]),
        Op::new(
            "verify_signed_events_chain",
            Access::Admin,
            "Check the journal's hashes and signatures",
            verify_chain,
        )
        .route(Method::Get, "/audit/verify-chain")
        .tool(Family::Other)
        .command("verify-signed-events-chain", &[])
        .scans(),
        Op::new(
            "verify_audit_trail",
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
struct AuditQuery {
    /// Only what this principal did.
    actor: Option<String>,
    kind: Option<RecordKind>,
    /// Such as `store`, `delete` or `issue_key`.
    action: Option<String>,
    /// Only entries whose subjects hold this text, such as a memory's id.
    subject: Option<String>,
    /// Only entries at or after this time.
    since: Option<Time>,
    /// Only entries at or before this time.
    until: Option<Time>,
    /// Only entries before this position, for the next page.
    before: Option<i64>,
    /// Only entries after this position, and oldest first.
    after: Option<i64>,
    /// 50 by default.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct AuditEntries {
    entries: Vec<Chained>,
    count: usize,
}

async fn list(call: Call, asked: AuditQuery) -> Result<AuditEntries> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let query = journal::TABLE
        .select()
        .and_if("actor = ?", given(asked.actor))
        .and_if("kind = ?", asked.kind.map(|kind| kind.to_string()))
        .and_if("action = ?", given(asked.action))
        .and_if("replace(subjects, ?, '') <> subjects", given(asked.subject))
        .and_if("stamp >= ?", asked.since)
        .and_if("stamp <= ?", asked.until)
        .and_if("position < ?", asked.before)
        .and_if("position > ?", asked.after)
        .push(if asked.after.is_some() {
            " ORDER BY position LIMIT ?"
        } else {
            " ORDER BY position DESC LIMIT ?"
        });
    let entries =
        call.read().await?.map(query.bind(call.page_size(asked.limit, 50)), Chained::decode).await?;
    Ok(AuditEntries { count: entries.len(), entries })
}

async fn head(call: Call, _: Nothing) -> Result<SignedHead> {
    let head = journal::head(&call.app.db, call.caller.tenant).await?;
    Ok(SignedHead::new(call.caller.tenant, head, super::forensic::site_key(&call)?))
}

#[derive(Deserialize, ToSchema)]
struct SincePosition {
    /// Check only the entries after this position.
    since: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
struct SinceTime {
    /// Check only the entries from this time on. Rows are checked whatever their age.
    since: Option<Time>,
}

async fn verify_chain(
    call: Call,
    With(anchors, SincePosition { since }): With<Anchors, SincePosition>,
) -> Result<Verdict> {
    let mut verdict = Verdict::default();
    for call in anchors.calls(call, since.is_some()).await? {
        verdict.check_chain(&call, &anchors, since.map_or(0, i64::from)).await?;
    }
    Ok(verdict)
}

async fn verify_trail(
    call: Call,
    With(anchors, SinceTime { since }): With<Anchors, SinceTime>,
) -> Result<Verdict> {
    let mut verdict = Verdict::default();
    for call in anchors.calls(call, false).await? {
        verdict.check_trail(&call, &anchors, since).await?;
    }
    Ok(verdict)
}
