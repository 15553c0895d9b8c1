use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::Findings;
use super::chain::ChainCheck;
use super::head::SignedHead;
use super::memories::MemoryCheck;
use super::registers::RegisterCheck;
use crate::access::trust::Trust;
use crate::access::{Access, keys};
use crate::app::{Call, Method, Nothing, Op, With};
use crate::db::{Conn, Sql};
use crate::error::Result;
use crate::journal::{self, Chained, Cursor, RecordKind};
use crate::model::{Family, Time};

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
struct Anchors {
    /// What `audit head` gave earlier. The journal must still hold that entry.
    #[schema(value_type = Option<Object>)]
    head: Option<SignedHead>,
    /// More public keys that may have signed the journal.
    #[serde(default)]
    trusted_keys: Vec<String>,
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

#[derive(Serialize, ToSchema)]
struct Verdict {
    /// Whether nothing was found.
    ok: bool,
    entries_checked: usize,
    /// The commits that a trusted key has signed.
    signatures_checked: usize,
    /// The last entry's position.
    position: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    memories_checked: Option<usize>,
    /// Keys, rights and links.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows_checked: Option<usize>,
    #[serde(flatten)]
    findings: Findings,
}

async fn verify_chain(
    call: Call,
    With(anchors, SincePosition { since }): With<Anchors, SincePosition>,
) -> Result<Verdict> {
    let mut conn = call.app.db.read_consistently(call.caller.tenant).await?;
    let after = since.map_or(0, i64::from);
    walk(&call, &mut conn, anchors, (after, after), |_| ()).await
}

async fn verify_trail(
    call: Call,
    With(anchors, SinceTime { since }): With<Anchors, SinceTime>,
) -> Result<Verdict> {
    let mut conn = call.app.db.read_consistently(call.caller.tenant).await?;
    let earlier = Sql::new(
        "SELECT position FROM journal WHERE tenant_id = @tenant AND stamp < ? ORDER BY position DESC LIMIT 1",
    );
    let after = match since {
        Some(since) => conn.map(earlier.bind(since), |row| row.get("position")).await?.pop().unwrap_or(0),
        None => 0,
    };
    let (mut memories, mut registers) = (MemoryCheck::default(), RegisterCheck::default());
    let expect = |entry: &Chained| {
        memories.add(entry);
        registers.add(entry);
    };
    let mut verdict = walk(&call, &mut conn, anchors, (0, after), expect).await?;
    verdict.rows_checked = Some(registers.check(&mut conn, &memories, &mut verdict.findings).await?);
    verdict.memories_checked =
        Some(memories.check(&mut conn, call.caller.tenant, &mut verdict.findings).await?);
    Ok(Verdict { ok: verdict.findings.is_clean(), ..verdict })
}

/// Shows `visit` the entries after the position `read_after`, and checks those after `check_after`.
async fn walk(
    call: &Call,
    conn: &mut Conn,
    anchors: Anchors,
    (read_after, check_after): (i64, i64),
    mut visit: impl FnMut(&Chained),
) -> Result<Verdict> {
    let (tenant, mut findings) = (call.caller.tenant, Findings::default());
    let mut trust = Trust::of(&call.app.config)?;
    for key in &anchors.trusted_keys {
        trust.sites.insert(keys::from_field("trusted_keys", key)?);
    }
    let commit_start = journal::start_of_commit(conn, check_after + 1).await?;
    let mut chain = ChainCheck::after((0, hex::encode(Cursor::default().hash)), commit_start, tenant, &trust);
    let (recorded, mut scan) = (journal::head_seen_by(conn).await?, journal::TABLE.scan());
    // The first entry to check needs the hash of the one before it.
    scan.after.extend((read_after > 0).then(|| (read_after.min(recorded.position) - 1).into()));
    while let Some(rows) = scan.next_rows(conn).await? {
        for entry in rows.iter().map(Chained::decode) {
            let entry = entry?;
            visit(&entry);
            match check_after > 0 && entry.position <= check_after {
                true => chain.end = (entry.position, entry.hash),
                false => chain.add(&entry, &mut findings),
            }
            tokio::task::coop::consume_budget().await;
        }
    }
    chain.close_commit(&mut findings);
    if chain.end != (recorded.position, hex::encode(recorded.hash)) {
        let (found, due) = (chain.end.0, recorded.position);
        findings.in_entry(
            (found + 1).min(due),
            "tail_cut",
            format!("the journal ends at {found}, and not as its head, {due}, does"),
        );
    }
    if let Some(head) = anchors.head {
        head.check(conn, (tenant, &trust), &mut findings).await?;
    }
    Ok(Verdict {
        ok: findings.is_clean(),
        entries_checked: chain.entries,
        signatures_checked: chain.signatures,
        position: chain.end.0,
        memories_checked: None,
        rows_checked: None,
        findings,
    })
}
