//! The `auto_consolidate` operation, which consolidates memories that share a namespace and a tag, without an
//! LLM.

use std::collections::{BTreeMap, HashSet};

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::rules::{self, MAX_CONTENT_BYTES};
use ai_memory_core::model::{Audience, Family, Kind, Memory, OnConflict, Tier, Time};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_engine::governance::hooks;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::consolidate::{ConsolidatedMemory, ConsolidationPlan, MAX_SOURCES, join_sections, section};

const MAX_CANDIDATES: usize = 5000;

pub const AUTO_CONSOLIDATE: OpId<AutoConsolidateRequest, AutoConsolidateResponse> =
    OpId::new("auto_consolidate");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            AUTO_CONSOLIDATE,
            Access::Write,
            "Consolidate your short- and mid-term memories that share a tag",
            auto_consolidate,
        )
        .route(Method::Post, "/auto_consolidate")
        .scans()
        .tool(Family::Other)
        .command("auto-consolidate", &[])
        .example(json!({ "namespace": "shop/billing", "dry_run": true })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct AutoConsolidateRequest {
    /// Consolidate only memories in this namespace.
    namespace: Option<String>,
    /// Consolidate only short-term memories.
    #[serde(default)]
    short_only: bool,
    /// The fewest memories that make a group. The default is 3.
    min_count: Option<usize>,
    /// List the groups, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct AutoConsolidateResponse {
    dry_run: bool,
    /// How many memories were replaced.
    consolidated: usize,
    groups: Vec<TagGroup>,
    /// Whether the candidates were cut off at the limit of 5000 memories.
    truncated: bool,
}

#[derive(Serialize, ToSchema)]
struct TagGroup {
    namespace: String,
    tag: String,
    count: usize,
    /// The id of the memory that replaces the group.
    id: Option<String>,
    /// Why the group was not consolidated.
    error: Option<String>,
}

async fn auto_consolidate(
    ctx: RequestContext,
    AutoConsolidateRequest { namespace, short_only, min_count, dry_run }: AutoConsolidateRequest,
) -> Result<AutoConsolidateResponse> {
    let min_count = min_count.unwrap_or(3);
    rules::require(
        (2..=MAX_SOURCES).contains(&min_count),
        "min_count",
        format_args!("must be from 2 to {MAX_SOURCES}"),
    )?;
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let query = ctx.caller.owned_viewer().restrict(memories::live(memories::select(), Time::now()));
    let query = query
        .and_if("namespace = ?", namespace)
        .and_if("tier = ?", short_only.then(|| Tier::Short.to_string()))
        .push(" AND tier <> 'long' AND length(tags) > 2 AND target IS NULL AND grantees IS NULL ORDER BY created_at, id LIMIT ?");
    let candidates = ctx.read().await?.map(query.bind(MAX_CANDIDATES), memories::decode).await?;
    let mut report = AutoConsolidateResponse {
        dry_run,
        consolidated: 0,
        groups: Vec::new(),
        truncated: candidates.len() == MAX_CANDIDATES,
    };
    for (tag, sources) in group_by_tag(&ctx.caller, &candidates, min_count) {
        let mut group = TagGroup {
            namespace: sources[0].fields().namespace.clone(),
            tag,
            count: sources.len(),
            id: None,
            error: None,
        };
        if !dry_run {
            match consolidate_group(&ctx, &group, sources).await {
                Ok(merged) => {
                    (group.id, report.consolidated) =
                        (Some(merged.id), report.consolidated + merged.consolidated)
                }
                Err(error) if error.is_server_error() => return Err(error),
                Err(refusal) => group.error = Some(refusal.message),
            }
        }
        report.groups.push(group);
    }
    Ok(report)
}

/// Groups the candidates by tag, with each memory in at most one group. A group's members have the same
/// readers, so that consolidating them takes access away from nobody.
fn group_by_tag(caller: &Caller, candidates: &[Memory], min_count: usize) -> Vec<(String, Vec<Memory>)> {
    let standards: HashSet<&String> =
        caller.acl.standards.0.values().map(|standard| &standard.memory_id).collect();
    let mut by_tag: BTreeMap<_, Vec<&Memory>> = BTreeMap::new();
    // Exclude memories that other records refer to by id, and those with a caller's deadline, which the
    // consolidated memory would outlive.
    let is_excluded = |memory: &Memory| {
        standards.contains(&memory.id)
            || memory.fields().deadline().is_some()
            || matches!(memory.fields().memory_kind, Kind::Goal | Kind::Plan | Kind::Step | Kind::Entity)
    };
    for memory in candidates.iter().filter(|it| caller.may_merge_into(it, it.fields()) && !is_excluded(it)) {
        let Audience { namespace, scope, classification, .. } = Audience::from_memory(memory);
        for tag in memory.fields().tags.iter() {
            by_tag.entry((namespace.clone(), tag, scope, classification)).or_default().push(memory);
        }
    }
    let mut used = HashSet::new();
    let mut groups = Vec::new();
    for ((_, tag, ..), mut members) in by_tag {
        members.dedup_by_key(|memory| &memory.id);
        members.retain(|memory| !used.contains(&memory.id));
        let mut room = MAX_CONTENT_BYTES;
        members.retain(|memory| room.checked_sub(section(memory).len()).map(|left| room = left).is_some());
        members.truncate(MAX_SOURCES);
        if members.len() >= min_count {
            used.extend(members.iter().map(|memory| &memory.id));
            groups.push((tag.clone(), members.into_iter().cloned().collect()));
        }
    }
    groups
}

async fn consolidate_group(
    ctx: &RequestContext,
    TagGroup { namespace, tag, .. }: &TagGroup,
    sources: Vec<Memory>,
) -> Result<ConsolidatedMemory> {
    let mut payload = json!({ "namespace": namespace, "tag": tag, "source_ids": Vec::from_iter(sources.iter().map(|it| &it.id)) });
    hooks::run_pre_hooks(&ctx.app, &ctx.caller, HookEvent::PreCompaction, &[], || payload.clone()).await?;
    let title = format!("Consolidated: {tag}");
    let content = join_sections(&sources)?;
    let plan = ConsolidationPlan {
        sources,
        title,
        content,
        namespace: namespace.clone(),
        tier: Tier::Long,
        on_conflict: OnConflict::Version,
    };
    let merged = plan.run(ctx, Authorship::unsigned()).await;
    if let Err(error) = &merged {
        payload["reason"] = error.message.clone().into();
        hooks::run_post_hooks(&ctx.app, &ctx.caller, HookEvent::OnCompactionRollback, || payload).await;
    }
    merged
}
