//! For when a secret was stored: erases a text wherever a tenant's memories hold it.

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

use crate::app::{Call, Method, Op};
use crate::governance;
use crate::write::change::{Alteration, MemoryChange};
use crate::write::redaction::Redaction;

/// Anything shorter would hit innocent words all over the tenant.
const MIN_CHARS: usize = 4;
const MAX_BYTES: usize = 4096;
const ROWS_PER_COMMIT: usize = 200;
/// Where callers' words stand as names, besides revisions. The first has every namespace ever written to.
const NAMING_TABLES: [&Table; 14] = [
    &quotas::USAGE,
    &principals::REGISTER.table,
    &api_keys::REGISTER.table,
    &grants::REGISTER.table,
    &projects::REGISTER.table,
    &projects::MEMBERS.table,
    &links::REGISTER.table,
    &recalls::CITATIONS,
    &departures::TABLE,
    &coordination::REGISTER.table,
    &pending::REGISTER.table,
    &standards::REGISTER.table,
    &precedents::REGISTER.table,
    &action_rules::REGISTER.table,
];

/// It is no MCP tool, because a model would have to be shown the secret.
pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "purge",
            Access::Admin,
            "Erase a text from every memory, old revision and archived row",
            purge,
        )
        .route(Method::Post, "/purge")
        .command("purge", &[])
        .scans()
        .example(json!({ "text": "integer cents", "dry_run": true })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct PurgeText {
    /// The text, which is matched in any case, also where it is wrapped over lines or percent-encoded.
    text: String,
    /// Delete the memories that ever held it, rather than put `[purged]` in its place.
    #[serde(default)]
    delete: bool,
    /// Say where it is, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
struct TextPurged {
    /// How many memories hold or held it.
    matched: usize,
    /// In how many revisions.
    revisions: usize,
    purged: usize,
    /// How many requests that wait for approval hold it. They are rejected.
    requests: usize,
    dry_run: bool,
    /// The first 100.
    matches: Vec<Match>,
    /// The tables in which it is part of a name, such as a namespace. Names are not rewritten.
    remains_in: Vec<&'static str>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = PurgeMatch)]
struct Match {
    id: String,
    owner: String,
    revisions: usize,
}

async fn purge(call: Call, PurgeText { text, delete, dry_run }: PurgeText) -> Result<TextPurged> {
    rules::text("text", &text, MAX_BYTES)?;
    let is_specific = text.trim().chars().count() >= MIN_CHARS;
    rules::require(is_specific, "text", format_args!("must have at least {MIN_CHARS} characters"))?;
    // Even a dry run that finds nothing tells what colleagues' private memories say.
    super::oversight::disclose(&call, "search_for_purge").await?;
    let (call, redaction) = (call.overseeing(), Redaction::of(&text)?);
    let (found, is_in_a_name) = find(&call, &redaction).await?;
    let ids: Vec<String> = found.keys().cloned().collect();

    let mut listed = memories::load(&mut call.read().await?, &ids[..ids.len().min(MAX_LISTED)]).await?;
    listed.sort_by(|one, other| one.id.cmp(&other.id));
    let describe =
        |memory: Memory| Match { revisions: found[&memory.id], id: memory.id, owner: memory.state.owner };
    let mut purged = 0;
    for ids in ids.chunks(ROWS_PER_COMMIT).filter(|_| !dry_run) {
        let how = || if delete { Alteration::Expunge } else { Alteration::Redact(redaction.clone()) };
        let changes = ids.iter().map(|id| MemoryChange::alter(&call.caller, id, how()));
        purged += crate::write::commit_to_those_left(&call, changes.collect()).await?;
    }
    let requests =
        governance::pending::drop_those_that_say(&call, |text| redaction.is_in(text), dry_run).await?;
    Ok(TextPurged {
        requests,
        matched: ids.len(),
        revisions: found.values().sum(),
        purged,
        dry_run,
        matches: listed.into_iter().map(describe).collect(),
        remains_in: is_in_a_name
            .then_some(revisions::TABLE.name)
            .into_iter()
            .chain(names_holding(&call, &redaction).await?)
            .collect(),
    })
}

/// By memory, how many revisions hold the text, and whether any has it in a name. It is
/// matched here, so that no database log sees it.
async fn find(call: &Call, redaction: &Redaction) -> Result<(BTreeMap<String, usize>, bool)> {
    let (mut found, mut remains, mut last) = (BTreeMap::new(), false, None);
    loop {
        let mut page = revisions::scan(&mut call.read().await?, last.as_ref()).await?;
        for sealed in &page {
            let Some(revision) = redaction.suspect(sealed)? else { continue };
            remains |= redaction.is_in_a_name(&revision);
            if redaction.is_in_revision(revision) {
                *found.entry(sealed.memory_id.clone()).or_default() += 1;
            }
        }
        last = page.pop();
        if last.is_none() {
            return Ok((found, remains));
        }
    }
}

async fn names_holding(call: &Call, redaction: &Redaction) -> Result<Vec<&'static str>> {
    let (mut conn, mut holding) = (call.read().await?, Vec::new());
    for table in NAMING_TABLES {
        let mut scan = table.scan();
        while let Some(rows) = scan.next(&mut conn).await? {
            if rows.iter().flatten().filter_map(|value| value.as_str()).any(|text| redaction.is_in(text)) {
                holding.push(table.name);
                break;
            }
        }
    }
    Ok(holding)
}
