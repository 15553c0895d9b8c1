//! Memories that repeat or contradict each other, say little, or have gone unused. It needs no model.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, MINED_FAMILY, Memory, Relation, Scope, Time, cut};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_knowledge::curator::likeness::{self, Sketch, hash_of};
use ai_memory_knowledge::is_a_plain_note;
use ai_memory_search::substance;
use ai_memory_store::auth::Access;
use ai_memory_store::db::IDS_PER_QUERY;
use ai_memory_store::tables::{links, memories};
use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::neighbourhood::between_live;
use crate::{Below, Card, newest};

const CHECKED_AT_ONCE: usize = 2000;
/// So much of a text finds its candidates.
const COMPARED_BYTES: usize = 4000;
const MAX_FINDINGS: usize = 50;
const REPEATING: f32 = 0.7;
const DISAGREEING: f32 = 0.5;
const MIN_TERMS: usize = 3;
/// A longer text can afford a hedge.
const MAX_TERMS_OF_A_HEDGE: usize = 12;
const STALE_DAYS: u32 = 90;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("quality", Access::Read, "Find duplicate, contradicting, vague and stale memories", quality)
            .route(Method::Get, "/quality"),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Onward {
    /// The `next_cursor` of an answer, to check the 2,000 memories that changed before its own.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = QualityFinding)]
struct Finding {
    reason: String,
    /// One, or two with the later changed first.
    memories: Vec<Card>,
}

/// Each list has at most 50.
#[derive(Default, Serialize, ToSchema)]
struct Quality {
    /// How many of the last changed memories were read for duplicates, disagreement and vagueness.
    checked: usize,
    next_cursor: Option<String>,
    duplicates: Vec<Finding>,
    contradictions: Vec<Finding>,
    vague: Vec<Finding>,
    /// Those that have gone longest with no change and no recall, of all.
    stale: Vec<Finding>,
}

async fn quality(call: Call, With(below, Onward { cursor }): With<Below, Onward>) -> Result<Quality> {
    let (mut notes, next_cursor) =
        newest(&call, |query| below.live(&call, query), cursor.as_deref(), CHECKED_AT_ONCE).await?;
    let mut found = Quality { checked: notes.len(), next_cursor, ..Quality::default() };
    notes.retain(|memory| is_a_plain_note(&call.caller, memory));
    let (mut pairs, vague, notes) =
        tokio::task::spawn_blocking(move || (alike(&notes), vague(&notes), notes)).await?;
    let (marked, rivals) = marked_contradictions(&call, &below).await?;
    let by_id = HashMap::<_, _>::from_iter(notes.iter().chain(&rivals).map(|memory| (&memory.id, memory)));
    pairs.splice(..0, marked);
    for pair in unsettled(&call, pairs).await? {
        let mut both = Vec::from_iter(pair.ids.iter().filter_map(|id| by_id.get(id)));
        both.sort_by_key(|memory| std::cmp::Reverse(memory.updated_at));
        let list = if pair.disagree { &mut found.contradictions } else { &mut found.duplicates };
        if both.len() == 2 && list.len() < MAX_FINDINGS {
            list.push(Finding {
                reason: pair.reason,
                memories: both.iter().map(|it| Card::of(&call, it)).collect(),
            });
        }
    }
    let alone = |memory: &Memory, reason| Finding { reason, memories: vec![Card::of(&call, memory)] };
    found.vague = vague.into_iter().map(|(place, reason)| alone(&notes[place], reason)).collect();
    found.stale =
        stale(&call, &below).await?.into_iter().map(|(memory, reason)| alone(&memory, reason)).collect();
    Ok(found)
}

struct Pair {
    /// Sorted.
    ids: [String; 2],
    disagree: bool,
    reason: String,
}

fn sorted(one: &str, other: &str) -> [String; 2] {
    [one.min(other), one.max(other)].map(str::to_owned)
}

/// Only memories with the same readers are compared, so that keeping one takes nothing from anybody.
fn readers_of(note: &Memory) -> u64 {
    let mut audience = Audience::of(note);
    if matches!(audience.scope, Scope::Project | Scope::Collective) {
        audience.owner.clear();
    }
    hash_of(audience)
}

/// The most alike first.
fn alike(notes: &[Memory]) -> Vec<Pair> {
    let sketch = |note: &Memory, bytes| Sketch::of(readers_of(note), cut(&note.fields().content, bytes));
    let (starts, mut pairs) = (Vec::from_iter(notes.iter().map(|it| sketch(it, COMPARED_BYTES))), Vec::new());
    let long_ones = Vec::from_iter(notes.iter().map(|_| OnceCell::new()));
    let whole = |place: usize| match notes[place].fields().content.len() {
        ..=COMPARED_BYTES => &starts[place],
        _ => long_ones[place].get_or_init(|| sketch(&notes[place], usize::MAX)),
    };
    for (one, near) in likeness::neighbours(&Vec::from_iter(&starts)).into_iter().enumerate() {
        for (other, _) in near.into_iter().filter(|(other, overlap)| *other > one && *overlap >= DISAGREEING)
        {
            let (overlap, disagree) =
                (whole(one).overlap(whole(other)), whole(one).disagrees_with(whole(other)));
            if overlap >= if disagree { DISAGREEING } else { REPEATING } {
                let but = if disagree { ", but differ in a number, a name or a negation" } else { "" };
                let reason = format!("Their texts share {:.0}% of their words{but}", overlap * 100.0);
                pairs.push((
                    overlap,
                    Pair { ids: sorted(&notes[one].id, &notes[other].id), disagree, reason },
                ));
            }
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

async fn marked_contradictions(call: &Call, below: &Below) -> Result<(Vec<Pair>, Vec<Memory>)> {
    let query =
        between_live(call, below)?.push(" AND relation = 'contradicts' ORDER BY created_at DESC LIMIT ?");
    let mut conn = call.read().await?;
    let pair = |link: links::Link| Pair {
        ids: sorted(&link.source_id, &link.target_id),
        disagree: true,
        reason: format!("Marked as contradicting by {}", link.observed_by),
    };
    let pairs = conn.map(query.bind(CHECKED_AT_ONCE / 4), |row| links::decode(row).map(pair)).await?;
    let mut ends =
        memories::load(&mut conn, &Vec::from_iter(pairs.iter().flat_map(|it| it.ids.clone()))).await?;
    ends.retain(|memory| call.caller.viewer().sees(memory));
    Ok((pairs, ends))
}

/// Any other link between two memories says that someone has looked at both. Each pair is kept once.
async fn unsettled(call: &Call, mut pairs: Vec<Pair>) -> Result<Vec<Pair>> {
    let ids = Vec::from_iter(HashSet::<String>::from_iter(pairs.iter().flat_map(|pair| pair.ids.clone())));
    let (mut conn, mut settled) = (call.read().await?, HashSet::new());
    for ids in ids.chunks(IDS_PER_QUERY) {
        let mut links = links::touching(&mut conn, ids).await?;
        links.retain(|(_, link)| link.relation != Relation::Contradicts && link.valid_until.is_none());
        settled.extend(links.iter().map(|(_, link)| sorted(&link.source_id, &link.target_id)));
    }
    pairs.retain(|pair| settled.insert(pair.ids.clone()));
    Ok(pairs)
}

fn vague(notes: &[Memory]) -> Vec<(usize, String)> {
    static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
        let hedges = "maybe|perhaps|probably|somehow|something|stuff|some things|various things|tbd|not sure|as needed|or whatever";
        Regex::new(&format!(r"(?i)\b({hedges})\b")).expect("it is valid")
    });
    let reason = |text: &str| match substance(cut(text, COMPARED_BYTES)).len() {
        ..MIN_TERMS => Some("Too short to act on".to_owned()),
        MIN_TERMS..=MAX_TERMS_OF_A_HEDGE => {
            HEDGE.find(text).map(|hedge| format!("Short, and says “{}”", hedge.as_str()))
        }
        _ => None,
    };
    let found =
        notes.iter().enumerate().filter_map(|(place, note)| Some((place, reason(&note.fields().content)?)));
    found.take(MAX_FINDINGS).collect()
}

async fn stale(call: &Call, below: &Below) -> Result<Vec<(Memory, String)>> {
    let (now, then) = (Time::now(), Time::now().minus_days(STALE_DAYS));
    let query = below.live(call, memories::select())?.push(
        " AND updated_at < ? AND COALESCE(last_accessed_at, 0) < ? AND COALESCE(family, '') <> ? \
         ORDER BY updated_at, id LIMIT ?",
    );
    let query = query.bind(then).bind(then).bind(MINED_FAMILY).bind(4 * MAX_FINDINGS);
    let mut found = call.read().await?.map(query, memories::decode).await?;
    found.retain(|memory| is_a_plain_note(&call.caller, memory));
    let with_reason = |memory: Memory| {
        let touched = memory.updated_at.max(memory.usage.last_accessed_at.unwrap_or_default());
        (memory, format!("Neither changed nor recalled for {:.0} days", now.days_since(touched).floor()))
    };
    Ok(found.into_iter().take(MAX_FINDINGS).map(with_reason).collect())
}
