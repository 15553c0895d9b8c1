//! The `purge` operation, which erases a text, such as a leaked secret, from all of a tenant's memories and
//! revisions.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{MAX_LISTED, Memory, rules};
use ai_memory_store::acl::{
    action_rules, api_keys, grants, precedents, principals, projects, quotas, standards,
};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Table;
use ai_memory_store::tables::{coordination, departures, links, memories, pending, recalls, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Method, Op, OpId, RequestContext};
use crate::governance;
use crate::write::change::{Alteration, MemoryChange};
use crate::write::redaction::Redaction;

/// The minimum length of the text. A shorter one would match unrelated words throughout the tenant.
const MIN_CHARS: usize = 4;
const MAX_BYTES: usize = 4096;
const ROWS_PER_COMMIT: usize = 200;
/// The tables, other than `revisions`, that hold names chosen by callers. The first one lists every namespace
/// that was ever written to.
const TABLES_WITH_NAMES: [&Table; 14] = [
    &quotas::USAGE,
    &principals::AUDITED.table,
    &api_keys::AUDITED.table,
    &grants::AUDITED.table,
    &projects::AUDITED.table,
    &projects::MEMBERS.table,
    &links::AUDITED.table,
    &recalls::CITATIONS,
    &departures::TABLE,
    &coordination::AUDITED.table,
    &pending::AUDITED.table,
    &standards::AUDITED.table,
    &precedents::AUDITED.table,
    &action_rules::AUDITED.table,
];

pub const PURGE: OpId<PurgeRequest, PurgeResponse> = OpId::new("purge");

/// `purge` is not an MCP tool, because a model would have to be shown the secret to call it.
pub fn ops() -> Vec<Op> {
    vec![
        Op::new(PURGE, Access::Admin, "Erase a text from every memory, old revision and archived row", purge)
            .route(Method::Post, "/purge")
            .command("purge", &[])
            .scans()
            .example(json!({ "text": "integer cents", "dry_run": true })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct PurgeRequest {
    /// The text to purge. Matching ignores case, line wrapping and percent-encoding.
    text: String,
    /// Delete every memory that ever contained the text, instead of replacing the text with `[purged]`.
    #[serde(default)]
    delete: bool,
    /// Report where the text occurs, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PurgeResponse {
    /// The number of memories that contain the text, or once did.
    pub matched: usize,
    /// The number of revisions that contain the text.
    pub revisions: usize,
    pub purged: usize,
    /// The number of held requests that contain the text. The purge rejects them.
    pub requests: usize,
    pub dry_run: bool,
    /// The first 100 matching memories.
    pub matches: Vec<PurgeMatch>,
    /// The tables in which the text remains as part of a name, such as a namespace. Names are not rewritten.
    pub remains_in: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = PurgeMatch)]
pub struct PurgeMatch {
    pub id: String,
    pub owner: String,
    pub revisions: usize,
}

async fn purge(
    ctx: RequestContext,
    PurgeRequest { text, delete, dry_run }: PurgeRequest,
) -> Result<PurgeResponse> {
    rules::text("text", &text, MAX_BYTES)?;
    let is_specific = text.trim().chars().count() >= MIN_CHARS;
    rules::require(is_specific, "text", format_args!("must have at least {MIN_CHARS} characters"))?;
    // Even a dry run with no match reveals something about others' private memories, so always journal the
    // search.
    super::private_access::journal_disclosure(&ctx, "search_for_purge").await?;
    let ctx = ctx.with_admin_view().with_all_users();
    let redaction = Redaction::new(&text)?;
    let (found, is_in_a_name) = scan_revisions(&ctx, &redaction).await?;
    let ids: Vec<String> = found.keys().cloned().collect();

    let mut listed = memories::load(&mut ctx.read().await?, &ids[..ids.len().min(MAX_LISTED)]).await?;
    listed.sort_by(|one, other| one.id.cmp(&other.id));
    let describe = |memory: Memory| PurgeMatch {
        revisions: found[&memory.id],
        id: memory.id,
        owner: memory.state.owner,
    };
    let mut purged = 0;
    for ids in ids.chunks(ROWS_PER_COMMIT).filter(|_| !dry_run) {
        let alteration = || if delete { Alteration::Expunge } else { Alteration::Redact(redaction.clone()) };
        let changes = ids.iter().map(|id| MemoryChange::alter(&ctx.caller, id, alteration()));
        purged += crate::write::commit_skipping_deleted(&ctx, changes.collect()).await?;
    }
    let requests =
        governance::pending::reject_matching(&ctx, |text| redaction.matches(text), dry_run).await?;
    Ok(PurgeResponse {
        requests,
        matched: ids.len(),
        revisions: found.values().sum(),
        purged,
        dry_run,
        matches: listed.into_iter().map(describe).collect(),
        remains_in: is_in_a_name
            .then_some(revisions::TABLE.name)
            .into_iter()
            .chain(tables_containing(&ctx, &redaction).await?)
            .map(str::to_owned)
            .collect(),
    })
}

/// Counts the revisions that contain the text, by memory id, and reports whether any has it in a name.
/// Matching happens in this process, so that the text never reaches a database log.
async fn scan_revisions(
    ctx: &RequestContext,
    redaction: &Redaction,
) -> Result<(BTreeMap<String, usize>, bool)> {
    let mut found = BTreeMap::new();
    let mut remains = false;
    let mut last = None;
    loop {
        let mut page = revisions::scan(&mut ctx.read().await?, last.as_ref()).await?;
        for sealed in &page {
            let Some(revision) = redaction.parse_if_candidate(sealed)? else { continue };
            remains |= redaction.matches_name(&revision);
            if redaction.matches_revision(revision) {
                *found.entry(sealed.memory_id.clone()).or_default() += 1;
            }
        }
        last = page.pop();
        if last.is_none() {
            return Ok((found, remains));
        }
    }
}

async fn tables_containing(ctx: &RequestContext, redaction: &Redaction) -> Result<Vec<&'static str>> {
    let mut conn = ctx.read().await?;
    let mut holding = Vec::new();
    for table in TABLES_WITH_NAMES {
        let mut scan = table.scan();
        while let Some(rows) = scan.next(&mut conn).await? {
            if rows.iter().flatten().filter_map(|value| value.as_str()).any(|text| redaction.matches(text)) {
                holding.push(table.name);
                break;
            }
        }
    }
    Ok(holding)
}
