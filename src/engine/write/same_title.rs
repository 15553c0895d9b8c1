//! Handles memories that share a namespace and a title. The newer one is probably a correction of the older,
//! so results never show the older one without it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Time};
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories::{self, title_key, title_key_of};

use crate::app::RequestContext;

/// How many of a title's most recently updated memories are searched for the newest.
const MAX_CANDIDATES: usize = 20;

/// The namespace and title under which a memory can be corrected by a newer one. `None` for turns, pages and
/// session records, whose titles name no subject.
fn title_identity(memory: &Memory) -> Option<(&str, &str)> {
    let fields = memory.fields();
    (fields.is_identified_by_title() && !fields.is_a_turn()).then_some((&fields.namespace, &fields.title))
}

/// The ids of the memories in `all` whose text differs from that of the newest one in `all` with the same
/// title.
pub fn outdated_ids<'a>(all: impl Iterator<Item = &'a Memory> + Clone) -> HashSet<String> {
    let mut newest = HashMap::<_, &Memory>::new();
    for (subject, memory) in all.clone().filter_map(|memory| Some((title_identity(memory)?, memory))) {
        let known = newest.entry(subject).or_insert(memory);
        *known = std::cmp::max_by_key(*known, memory, |it| it.recency());
    }
    let is_outdated = |memory: &&Memory| {
        title_identity(memory).is_some_and(|it| !newest[&it].fields().has_same_text(memory.fields()))
    };
    all.filter(is_outdated).map(|memory| memory.id.clone()).collect()
}

/// Loads the live memories with this title that the caller can see, newest first.
pub async fn find_by_title(ctx: &RequestContext, namespace: &str, title: &str) -> Result<Vec<Memory>> {
    let query = restrict_to_visible(ctx, memories::select())
        .push(" AND title_key = ? ORDER BY updated_at DESC LIMIT ?");
    let query = query.bind(title_key(ctx.caller.user_id(), namespace, title)).bind(MAX_CANDIDATES);
    let mut found = ctx.read().await?.map(query, memories::decode).await?;
    found.retain(|memory| title_identity(memory) == Some((namespace, title)));
    found.sort_by_key(|memory| Reverse(memory.recency()));
    Ok(found)
}

/// Returns `chosen` in the same order, except that the newest eligible memory of each title is moved or added
/// in front of the older ones.
pub async fn newest_first(
    ctx: &RequestContext,
    chosen: Vec<Memory>,
    is_eligible: impl Fn(&Memory) -> bool,
) -> Result<Vec<Memory>> {
    let keys = BTreeSet::from_iter(
        chosen.iter().filter(|it| title_identity(it).is_some()).map(|it| title_key_of(it.fields())),
    );
    if keys.is_empty() {
        return Ok(chosen);
    }
    let query =
        restrict_to_visible(ctx, Sql::new("SELECT title_key FROM memories WHERE tenant_id = @tenant"));
    let query = query.push(" AND title_key").in_list(keys).push(" GROUP BY title_key HAVING COUNT(*) > 1");
    let mut shared =
        HashSet::<i64>::from_iter(ctx.read().await?.map(query, |row| row.get("title_key")).await?);

    let mut ordered = Vec::new();
    for memory in chosen {
        if let Some((namespace, title)) =
            title_identity(&memory).filter(|_| shared.remove(&title_key_of(memory.fields())))
        {
            let newest = find_by_title(ctx, namespace, title).await?.into_iter().find(&is_eligible);
            ordered.extend(newest.filter(|newest| newest.recency() > memory.recency()));
        }
        ordered.push(memory);
    }
    let mut seen = HashSet::new();
    ordered.retain(|memory| seen.insert(memory.id.clone()));
    Ok(ordered)
}

fn restrict_to_visible(ctx: &RequestContext, query: Sql) -> Sql {
    ctx.caller.viewer().restrict(memories::live(query, Time::now()))
}
