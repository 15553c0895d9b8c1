//! The `quality` operation, which finds duplicate, contradicting, vague and stale memories without using a
//! model.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, MINED_FAMILY, Memory, Relation, Scope, Time, truncate_bytes};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_knowledge::curator::similarity::{self, TextSketch, hash_of};
use ai_memory_knowledge::is_plain_note;
use ai_memory_search::content_terms;
use ai_memory_store::auth::Access;
use ai_memory_store::db::IDS_PER_QUERY;
use ai_memory_store::tables::{links, memories};
use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::neighbourhood::select_visible_links;
use crate::{MemoryCard, NamespaceFilter, list_newest};

const MEMORIES_PER_PAGE: usize = 2000;
/// Only this many bytes from the start of each text are used to find candidate pairs.
const COMPARED_BYTES: usize = 4000;
const MAX_FINDINGS: usize = 50;
const DUPLICATE_THRESHOLD: f32 = 0.7;
const CONTRADICTION_THRESHOLD: f32 = 0.5;
const MIN_TERMS: usize = 3;
/// A text with at most this many terms is reported as vague if it has a hedging word, such as "maybe". A
/// longer text is not.
const MAX_TERMS_FOR_HEDGE_CHECK: usize = 12;
const STALE_DAYS: u32 = 90;

pub const QUALITY: OpId<With<NamespaceFilter, QualityRequest>, QualityResponse> = OpId::new("quality");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(QUALITY, Access::Read, "Find duplicate, contradicting, vague and stale memories", quality)
            .route(Method::Get, "/quality"),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct QualityRequest {
    /// A previous response's `next_cursor`, to check the next 2,000 memories, which changed earlier.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = QualityFinding)]
struct QualityFinding {
    reason: String,
    /// The memory concerned, or a pair with the more recently changed one first.
    memories: Vec<MemoryCard>,
}

/// The findings of a quality check. Each list has at most 50 findings.
#[derive(Default, Serialize, ToSchema)]
pub struct QualityResponse {
    /// The number of most recently changed memories that were checked for duplicates, contradictions and
    /// vagueness.
    checked: usize,
    next_cursor: Option<String>,
    duplicates: Vec<QualityFinding>,
    contradictions: Vec<QualityFinding>,
    vague: Vec<QualityFinding>,
    /// The memories that have gone longest without a change or a recall, including those outside the checked
    /// batch.
    stale: Vec<QualityFinding>,
}

async fn quality(
    ctx: RequestContext,
    With(subtree, QualityRequest { cursor }): With<NamespaceFilter, QualityRequest>,
) -> Result<QualityResponse> {
    let (mut notes, next_cursor) = list_newest(
        &ctx,
        |query| subtree.restrict_to_live(&ctx, query),
        cursor.as_deref(),
        MEMORIES_PER_PAGE,
    )
    .await?;
    let mut found = QualityResponse { checked: notes.len(), next_cursor, ..QualityResponse::default() };
    notes.retain(|memory| is_plain_note(&ctx.caller, memory));
    let (mut pairs, vague, notes) =
        tokio::task::spawn_blocking(move || (find_similar_pairs(&notes), find_vague(&notes), notes)).await?;
    let (marked, contradicting) = marked_contradictions(&ctx, &subtree).await?;
    let by_id =
        HashMap::<_, _>::from_iter(notes.iter().chain(&contradicting).map(|memory| (&memory.id, memory)));
    pairs.splice(..0, marked);
    for pair in drop_linked_pairs(&ctx, pairs).await? {
        let mut both = Vec::from_iter(pair.ids.iter().filter_map(|id| by_id.get(id)));
        both.sort_by_key(|memory| std::cmp::Reverse(memory.updated_at));
        let list = if pair.disagree { &mut found.contradictions } else { &mut found.duplicates };
        if both.len() == 2 && list.len() < MAX_FINDINGS {
            list.push(QualityFinding {
                reason: pair.reason,
                memories: both.iter().map(|it| MemoryCard::new(&ctx, it)).collect(),
            });
        }
    }
    let alone =
        |memory: &Memory, reason| QualityFinding { reason, memories: vec![MemoryCard::new(&ctx, memory)] };
    found.vague = vague.into_iter().map(|(index, reason)| alone(&notes[index], reason)).collect();
    found.stale = find_stale(&ctx, &subtree)
        .await?
        .into_iter()
        .map(|(memory, reason)| alone(&memory, reason))
        .collect();
    Ok(found)
}

struct Pair {
    /// The ids of the two memories, in sorted order.
    ids: [String; 2],
    disagree: bool,
    reason: String,
}

fn sorted_ids(one: &str, other: &str) -> [String; 2] {
    [one.min(other), one.max(other)].map(str::to_owned)
}

/// A hash of who can read a memory. Only memories with the same readers are compared, so that keeping one of
/// a pair takes access away from nobody.
fn audience_hash(note: &Memory) -> u64 {
    let mut audience = Audience::from_memory(note);
    if matches!(audience.scope, Scope::Project | Scope::Collective) {
        audience.owner.clear();
    }
    hash_of(audience)
}

/// Finds the pairs of notes that duplicate or contradict each other, most similar first.
fn find_similar_pairs(notes: &[Memory]) -> Vec<Pair> {
    let sketch = |note: &Memory, bytes| {
        TextSketch::new(audience_hash(note), truncate_bytes(&note.fields().content, bytes))
    };
    let starts = Vec::from_iter(notes.iter().map(|it| sketch(it, COMPARED_BYTES)));
    let mut pairs = Vec::new();
    let long_ones = Vec::from_iter(notes.iter().map(|_| OnceCell::new()));
    let whole = |index: usize| match notes[index].fields().content.len() {
        ..=COMPARED_BYTES => &starts[index],
        _ => long_ones[index].get_or_init(|| sketch(&notes[index], usize::MAX)),
    };
    for (one, near) in similarity::find_neighbours(&Vec::from_iter(&starts)).into_iter().enumerate() {
        for (other, _) in
            near.into_iter().filter(|(other, overlap)| *other > one && *overlap >= CONTRADICTION_THRESHOLD)
        {
            let overlap = whole(one).overlap(whole(other));
            let disagree = whole(one).disagrees_with(whole(other));
            if overlap >= if disagree { CONTRADICTION_THRESHOLD } else { DUPLICATE_THRESHOLD } {
                let but = if disagree { ", but differ in a number, a name or a negation" } else { "" };
                let reason = format!("Their texts share {:.0}% of their words{but}", overlap * 100.0);
                pairs.push((
                    overlap,
                    Pair { ids: sorted_ids(&notes[one].id, &notes[other].id), disagree, reason },
                ));
            }
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

async fn marked_contradictions(
    ctx: &RequestContext,
    subtree: &NamespaceFilter,
) -> Result<(Vec<Pair>, Vec<Memory>)> {
    let query = select_visible_links(ctx, subtree)?
        .push(" AND relation = 'contradicts' ORDER BY created_at DESC LIMIT ?");
    let mut conn = ctx.read().await?;
    let pair = |link: links::Link| Pair {
        ids: sorted_ids(&link.source_id, &link.target_id),
        disagree: true,
        reason: format!("Marked as contradicting by {}", link.observed_by),
    };
    let pairs = conn.map(query.bind(MEMORIES_PER_PAGE / 4), |row| links::decode(row).map(pair)).await?;
    let mut ends =
        memories::load(&mut conn, &Vec::from_iter(pairs.iter().flat_map(|it| it.ids.clone()))).await?;
    ends.retain(|memory| ctx.caller.viewer().sees(memory));
    Ok((pairs, ends))
}

/// Drops repeated pairs, and pairs that have a link other than `contradicts`, since such a link shows that
/// someone has already looked at both memories.
async fn drop_linked_pairs(ctx: &RequestContext, mut pairs: Vec<Pair>) -> Result<Vec<Pair>> {
    let ids = Vec::from_iter(HashSet::<String>::from_iter(pairs.iter().flat_map(|pair| pair.ids.clone())));
    let mut conn = ctx.read().await?;
    let mut settled = HashSet::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let mut links = links::incident_to(&mut conn, ids).await?;
        links.retain(|(_, link)| link.relation != Relation::Contradicts && link.valid_until.is_none());
        settled.extend(links.iter().map(|(_, link)| sorted_ids(&link.source_id, &link.target_id)));
    }
    pairs.retain(|pair| settled.insert(pair.ids.clone()));
    Ok(pairs)
}

fn find_vague(notes: &[Memory]) -> Vec<(usize, String)> {
    static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
        let hedges = "maybe|perhaps|probably|somehow|something|stuff|some things|various things|tbd|not sure|as needed|or whatever";
        Regex::new(&format!(r"(?i)\b({hedges})\b")).expect("it is valid")
    });
    let reason = |text: &str| match content_terms(truncate_bytes(text, COMPARED_BYTES)).len() {
        ..MIN_TERMS => Some("Too short to act on".to_owned()),
        MIN_TERMS..=MAX_TERMS_FOR_HEDGE_CHECK => {
            HEDGE.find(text).map(|hedge| format!("Short, and says “{}”", hedge.as_str()))
        }
        _ => None,
    };
    let found =
        notes.iter().enumerate().filter_map(|(index, note)| Some((index, reason(&note.fields().content)?)));
    found.take(MAX_FINDINGS).collect()
}

async fn find_stale(ctx: &RequestContext, subtree: &NamespaceFilter) -> Result<Vec<(Memory, String)>> {
    let (now, then) = (Time::now(), Time::now().minus_days(STALE_DAYS));
    let query = subtree.restrict_to_live(ctx, memories::select())?.push(
        " AND updated_at < ? AND COALESCE(last_accessed_at, 0) < ? AND COALESCE(family, '') <> ? \
         ORDER BY updated_at, id LIMIT ?",
    );
    let query = query.bind(then).bind(then).bind(MINED_FAMILY).bind(4 * MAX_FINDINGS);
    let mut found = ctx.read().await?.map(query, memories::decode).await?;
    found.retain(|memory| is_plain_note(&ctx.caller, memory));
    let with_reason = |memory: Memory| {
        let touched = memory.updated_at.max(memory.usage.last_accessed_at.unwrap_or_default());
        (memory, format!("Neither changed nor recalled for {:.0} days", now.days_since(touched).floor()))
    };
    Ok(found.into_iter().take(MAX_FINDINGS).map(with_reason).collect())
}
