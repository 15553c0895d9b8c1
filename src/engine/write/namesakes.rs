//! Memories that share a namespace and a title. The newer is most likely a correction of the older, so no
//! selection shows the older without it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Fields, Memory, Time};
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories::{self, title_key};

use crate::app::Call;

/// The newest of a title is looked for among so many that were changed last.
const CANDIDATES: usize = 20;

/// The title of a turn or a page names no subject.
fn subject(memory: &Memory) -> Option<(&str, &str)> {
    let fields = memory.fields();
    (fields.is_known_by_title() && !fields.is_a_turn()).then_some((&fields.namespace, &fields.title))
}

/// The ids of those that have a newer namesake with another text among them.
pub fn outdated<'a>(all: impl Iterator<Item = &'a Memory> + Clone) -> HashSet<String> {
    let mut newest = HashMap::<_, &Memory>::new();
    for (subject, memory) in all.clone().filter_map(|memory| Some((subject(memory)?, memory))) {
        let known = newest.entry(subject).or_insert(memory);
        *known = std::cmp::max_by_key(*known, memory, |it| it.recency());
    }
    let is_outdated = |memory: &&Memory| {
        subject(memory).is_some_and(|it| !newest[&it].fields().has_text_of(memory.fields()))
    };
    all.filter(is_outdated).map(|memory| memory.id.clone()).collect()
}

/// The live memories of this title that the caller sees, newest first.
pub async fn of_title(call: &Call, namespace: &str, title: &str) -> Result<Vec<Memory>> {
    let query = visible(call, memories::select()).push(" AND title_key = ? ORDER BY updated_at DESC LIMIT ?");
    let query = query.bind(title_key(namespace, title)).bind(CANDIDATES);
    let mut found = call.read().await?.map(query, memories::decode).await?;
    found.retain(|memory| subject(memory) == Some((namespace, title)));
    found.sort_by_key(|memory| Reverse(memory.recency()));
    Ok(found)
}

/// `chosen` in its order, with the newest eligible memory of each title moved or added before its older ones.
pub async fn newest_first(
    call: &Call,
    chosen: Vec<Memory>,
    is_eligible: impl Fn(&Memory) -> bool,
) -> Result<Vec<Memory>> {
    let key_of = |fields: &Fields| title_key(&fields.namespace, &fields.title);
    let keys =
        BTreeSet::from_iter(chosen.iter().filter(|it| subject(it).is_some()).map(|it| key_of(it.fields())));
    if keys.is_empty() {
        return Ok(chosen);
    }
    let query = visible(call, Sql::new("SELECT title_key FROM memories WHERE tenant_id = @tenant"));
    let query = query.push(" AND title_key").within(keys).push(" GROUP BY title_key HAVING COUNT(*) > 1");
    let mut shared =
        HashSet::<i64>::from_iter(call.read().await?.map(query, |row| row.get("title_key")).await?);

    let mut ordered = Vec::new();
    for memory in chosen {
        if let Some((namespace, title)) = subject(&memory).filter(|_| shared.remove(&key_of(memory.fields())))
        {
            let newest = of_title(call, namespace, title).await?.into_iter().find(&is_eligible);
            ordered.extend(newest.filter(|newest| newest.recency() > memory.recency()));
        }
        ordered.push(memory);
    }
    let mut met = HashSet::new();
    ordered.retain(|memory| met.insert(memory.id.clone()));
    Ok(ordered)
}

fn visible(call: &Call, query: Sql) -> Sql {
    call.caller.viewer().restrict(memories::live(query, Time::now()))
}
