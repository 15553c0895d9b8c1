//! Chooses the memories that a briefing mentions.

use crate::notes::learning::repeats::Claims;
use std::cmp::Reverse;
use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, DEFAULT_PRIORITY, Kind, Memory, Page, PageKind, inherited_namespaces};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::ops::list::load_in_list_order;
use ai_memory_engine::recall::supersession;
use ai_memory_engine::write::same_title;
use ai_memory_store::tables::memories;

use super::project_ref::Project;
use super::record;
use crate::notes::selection;

/// How many of a namespace's memories of highest priority are searched for rules and decisions.
const MAX_SCANNED: usize = 2000;
/// How many of the newest learnt notes are searched for the user's own words.
const MAX_LEARNT_SCANNED: usize = 200;
const MAX_USER_RULES: usize = 12;
const MAX_USER_DECISIONS: usize = 4;

/// Whether the caller typed or confirmed this memory's text, so that their agents may follow it.
pub fn is_users_word(ctx: &RequestContext, memory: &Memory) -> bool {
    memory.fields().is_endorsed_by(&ctx.caller.principal)
        && ctx.caller.counts_as_own(memory)
        && memory.rivals.is_none()
}

/// Chooses the rules and decisions that the user typed or confirmed, and that still hold. Rules come first, and
/// what is confirmed comes before what is inferred. `chosen` is the result of [`select_memories`].
pub async fn select_users_words(
    ctx: &RequestContext,
    project: &Project,
    chosen: &[(Memory, Page)],
) -> Result<Vec<Memory>> {
    let mut found = selection::newest_learnt(ctx, project, MAX_LEARNT_SCANNED).await?;
    let others = chosen.iter().map(|(memory, _)| memory);
    found.extend(Vec::from_iter(others.filter(|it| found.iter().all(|known| known.id != it.id)).cloned()));
    found.retain(|it| is_users_word(ctx, it) && !Page::from_fields(it.fields()).is_stale_or_wrong());
    let successors = supersession::successors_of(ctx, &found).await?;
    let outdated = same_title::outdated_ids(found.iter());
    found.retain(|it| !successors.contains_key(&it.id) && !outdated.contains(&it.id));
    let reversed = reversed_ids(&found);
    found.retain(|it| !reversed.contains(&it.id));
    found.sort_by_key(|it| (it.fields().is_inferred(), Reverse(it.fields().stated_at())));
    let of_kind = |kind| found.iter().filter(move |it| it.fields().memory_kind == kind);
    let rules = of_kind(Kind::Instruction).take(MAX_USER_RULES);
    Ok(rules.chain(of_kind(Kind::Decision).take(MAX_USER_DECISIONS)).cloned().collect())
}

/// Returns the ids of the memories that a later one among them reverses.
pub fn reversed_ids<'a>(memories: impl IntoIterator<Item = &'a Memory>) -> HashSet<String> {
    let all = Vec::from_iter(
        memories.into_iter().map(|it| (it, it.fields().stated_at(), Claims::of(&it.fields().content))),
    );
    let reversed = all
        .iter()
        .filter(|(_, time, old)| all.iter().any(|(_, later, new)| later > time && new.reverses(old)));
    reversed.map(|(memory, ..)| memory.id.clone()).collect()
}

/// Returns a test for whether a memory's author is outside the project. Anyone may write in `global`, so an
/// outsider's rule or pinned page must count only as an ordinary memory.
pub fn outsider_check(ctx: &RequestContext, project: &Project) -> impl Fn(&Memory) -> bool + use<> {
    let has_members = ctx.caller.acl.projects_containing(&project.0).next().is_some();
    let project = project.0.clone();
    let authority = ctx.caller.viewer().authority.filter(|_| has_members);
    move |it| {
        authority.as_ref().is_some_and(|rule| !rule.is_trusted(&Audience::from_memory(it), Some(&project)))
    }
}

/// Chooses up to `limit` memories for a briefing: the project's own, then those of inherited namespaces.
/// Inherited memories fill the remaining room, and a third of `limit` is reserved for them.
pub async fn select_memories(
    ctx: &RequestContext,
    project: &Project,
    limit: usize,
) -> Result<Vec<(Memory, Page)>> {
    let is_by_outsider = &outsider_check(ctx, project);
    let mut own = select_memories_in(ctx, &project.0, limit, is_by_outsider).await?;
    let mut inherited = Vec::new();
    for namespace in inherited_namespaces(&project.0) {
        inherited.extend(select_memories_in(ctx, namespace, limit, is_by_outsider).await?);
    }
    for (memory, page) in inherited.iter_mut().filter(|(memory, _)| is_by_outsider(memory)) {
        let fields = &mut memory.state.fields;
        fields.priority = fields.priority.min(DEFAULT_PRIORITY);
        fields.memory_kind = Kind::Observation;
        *page = Page::default();
    }
    inherited.sort_by_key(|(memory, _)| Reverse(memory.fields().priority));
    inherited.truncate((limit - own.len()).max(limit / 3));
    own.truncate(limit - inherited.len());
    Ok(own.into_iter().chain(inherited).collect())
}

/// Chooses up to `limit` memories of one namespace: pinned pages, rules and decisions, and then the others by
/// priority. Inferred notes, and memories that match `comes_last`, go to the end.
async fn select_memories_in(
    ctx: &RequestContext,
    namespace: &str,
    limit: usize,
    comes_last: impl Fn(&Memory) -> bool,
) -> Result<Vec<(Memory, Page)>> {
    const EXTRA_CANDIDATES: usize = 50;
    let query =
        record::restrict_to_visible(ctx, memories::select()).push(" AND namespace = ?").bind(namespace);
    let mut found = load_in_list_order(ctx, query, limit + EXTRA_CANDIDATES, 0).await?;
    if found.len() == limit + EXTRA_CANDIDATES {
        let visible = record::restrict_to_visible(ctx, memories::select());
        let leading = memories::rules_and_decisions_in(visible, namespace, MAX_SCANNED);
        let leading = load_in_list_order(ctx, leading, limit + EXTRA_CANDIDATES, 0).await?;
        found.extend(Vec::from_iter(
            leading.into_iter().filter(|it| found.iter().all(|known| known.id != it.id)),
        ));
    }
    let successors = supersession::successors_of(ctx, &found).await?;
    let reversed = reversed_ids(found.iter().filter(|it| is_users_word(ctx, it)));
    found.retain(|it| !reversed.contains(&it.id));
    let mut decisions = 0;
    let mut rank = |memory: &Memory| {
        let fields = memory.fields();
        let demotion = (comes_last(memory), successors.contains_key(&memory.id), fields.is_inferred());
        let place = match fields.memory_kind {
            _ if Page::from_fields(fields).pinned => 0,
            Kind::Instruction => 1,
            // Decisions take at most half of the places ahead of other memories, since a project may have hundreds.
            Kind::Decision if demotion == (false, false, false) => {
                decisions += 1;
                if decisions <= limit.div_ceil(2) { 2 } else { 4 }
            }
            _ => 3,
        };
        (demotion, place)
    };
    let mut ranked = Vec::from_iter(found.into_iter().map(|memory| (rank(&memory), memory)));
    ranked.sort_by_key(|(rank, _)| *rank);
    let found = Vec::from_iter(ranked.into_iter().map(|(_, memory)| memory));
    let is_notable = |memory: &Memory| {
        let fields = memory.fields();
        let page = Page::from_fields(memory.fields());
        let is_of_interest = match page.kind(fields) {
            PageKind::Slot => false,
            _ => page.pinned || page.authority(fields) >= 0.9,
        };
        is_of_interest
            && !fields.is_a_turn()
            && !fields.is_part_of_a_document()
            && !page.is_stale_or_wrong()
            && fields.attachment_kind().is_none()
            && record::is_own_or_shared(&ctx.caller, memory)
    };
    let chosen =
        same_title::newest_first(ctx, found.into_iter().filter(is_notable).take(limit).collect(), is_notable)
            .await?;
    let with_page = |memory: Memory| {
        let page = Page::from_fields(memory.fields());
        (memory, page)
    };
    Ok(chosen.into_iter().take(limit).map(with_page).collect())
}
