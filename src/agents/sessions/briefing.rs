//! What an agent is told as it starts.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Audience, DEFAULT_NAMESPACE, DEFAULT_PRIORITY, Family, Kind, Memory, Page, PageKind, fence,
    inherited_namespaces, one_line, rules,
};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::ops::list::in_list_order;
use ai_memory_engine::recall::succession;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::namesakes;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::handoffs::{HandoffView, Taker};
use super::place::{Place, Project, Whereabouts};
use super::record::{self, Record};
use super::session::{ENDED, Session, SessionName};
use super::summary::{list, minute};
use super::text_budget::{Budgeted, estimated_tokens};
use super::withdrawal::drop_withdrawn;
use super::{EXAMPLE_PROJECT, ending, placed, thread, workstreams};
use crate::pages::store;

const DEFAULT_TOKENS: usize = 2500;
/// With fewer, a start would take a handoff that it has no room to show.
pub const LEAST_TOKENS: usize = 300;
const MOST_TOKENS: usize = 100_000;
/// Claude Code takes 10,000 characters from a hook.
const MAX_BYTES_OF_A_START: usize = 9500;
const MAX_MEMORIES: usize = 50;
const RECENT_SESSIONS: usize = 3;
const GIST_BYTES: usize = 240;

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "briefing",
            Access::Read,
            "Read what a new session here is told, and accept nothing",
            briefing,
        ))
        .route(Method::Get, "/briefing")
        .tool(Family::Sessions)
        .tool_answer(|answer, _| json!({ "project": answer["project"], "text": answer["text"] }))
        .command("briefing", &[])
        .example(json!({ "project": EXAMPLE_PROJECT })),
        placed(Op::new(
            "session_begin",
            Access::Write,
            "Brief a session that starts, and give it the handoff that waits",
            begin,
        ))
        .route(Method::Post, "/sessions/begin")
        .authoring(Authoring::Edits)
        .example(json!({ "project": EXAMPLE_PROJECT, "agent": "codex", "session_id": "b52e" })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Extent {
    /// 2500 by default.
    budget_tokens: Option<usize>,
    /// How many memories to mention: 10 by default.
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
struct Start {
    /// Whether the session goes on after a compaction, and so takes no handoff.
    #[serde(default)]
    compacted: bool,
    /// The id of the workstream that it runs in.
    workstream_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Briefing {
    project: String,
    /// Fenced as untrusted history. It is empty if there is nothing to tell.
    text: String,
    /// An estimate, which errs on the high side.
    tokens: usize,
    handoff: Option<HandoffView>,
    /// Those that were chosen for it. The budget may have cut the last.
    memories: Vec<Mention>,
}

#[derive(Serialize, ToSchema)]
struct Mention {
    id: String,
    title: String,
    path: Option<String>,
}

type Asked = With<With<Place, Whereabouts>, Extent>;

async fn briefing(call: Call, With(With(place, here), extent): Asked) -> Result<Briefing> {
    let (project, here) = (place.resolve(&call)?, here.checked()?);
    let waiting = Taker::default().waiting(&call, &project, &here).await?;
    let handoff = waiting.into_iter().next().map(Into::into);
    let news = News::with(&call, (&project, &here), handoff, None).await?;
    compose(&call, project, (&extent, usize::MAX), news).await
}

async fn begin(
    call: Call,
    With(With(With(place, here), extent), With(name, start)): With<Asked, With<SessionName, Start>>,
) -> Result<Briefing> {
    let (project, here, id) = (place.resolve(&call)?, here.checked()?, name.record_id(&call.caller)?);
    let has_room = extent.budget_tokens.is_none_or(|tokens| tokens >= LEAST_TOKENS);
    rules::require(has_room, "budget_tokens", format_args!("must be at least {LEAST_TOKENS}"))?;
    start.workstream_id.iter().try_for_each(|id| rules::memory_id("workstream_id", id))?;
    let authorship = Authorship::of_whole_request(&call, "session_begin").await?;
    let mut news = News { starting: Some(id.clone()), ..News::default() };
    if !start.compacted {
        // Neither a refusal nor another site's outage is a reason to start with nothing.
        let warn = |error: Error| tracing::warn!("a session starts without its handoff: {error}");
        ending::end_the_idle(&call, &project, (&here, &id), &authorship).await.unwrap_or_else(warn);
        let handoff = Taker::from(&name).take(&call, &project, &here).await.map_err(warn).unwrap_or_default();
        news = News::with(&call, (&project, &here), handoff, Some(id)).await?;
        if let Some(workstream) = &start.workstream_id {
            news.ledger = workstreams::unseen(&call, workstream, &name).await?;
        }
    }
    compose(&call, project, (&extent, MAX_BYTES_OF_A_START), news).await
}

/// What has happened, as against what is known.
#[derive(Default)]
struct News {
    handoff: Option<HandoffView>,
    thread: String,
    ledger: Vec<String>,
    /// The id of the record of the session that is told.
    starting: Option<String>,
}

impl News {
    async fn with(
        call: &Call,
        (project, here): (&Project, &Whereabouts),
        handoff: Option<HandoffView>,
        starting: Option<String>,
    ) -> Result<Self> {
        let thread = match &handoff {
            Some(handoff) => thread::of_handoff(call, "Handoff from", handoff).await?,
            None => thread::without_handoff(call, project, here, starting.as_ref()).await?,
        };
        Ok(Self { handoff, thread, ledger: Vec::new(), starting })
    }
}

async fn compose(
    call: &Call,
    project: Project,
    (extent, max_bytes): (&Extent, usize),
    News { handoff, thread, ledger, starting }: News,
) -> Result<Briefing> {
    let (tokens, frame) =
        (extent.budget_tokens.unwrap_or(DEFAULT_TOKENS).min(MOST_TOKENS), fence::around(""));
    let mut told = Budgeted::new(
        tokens.saturating_sub(estimated_tokens(&frame)),
        max_bytes.min(8 * tokens).saturating_sub(frame.len()),
    );
    let mut chosen = notable(call, &project, extent.limit.unwrap_or(10).min(MAX_MEMORIES)).await?;
    let successors = succession::successors_of(call, chosen.iter().map(|(memory, _)| memory)).await?;
    chosen.sort_by_key(|(memory, _)| successors.contains_key(&memory.id));
    let outdated = namesakes::outdated(chosen.iter().map(|(memory, _)| memory));
    let is_an_outsiders = outsiders_in(call, &project);
    let title = |memory: &Memory| {
        let source = is_an_outsiders(memory)
            .then(|| format!(" [by {}, who is not in this project]", memory.state.owner));
        let superseded_by = successors.get(&memory.id).map_or(&[][..], Vec::as_slice);
        one_line(&memory.fields().title, GIST_BYTES)
            + &source.unwrap_or_default()
            + &ai_memory_core::model::caution(
                superseded_by,
                outdated.contains(&memory.id),
                memory.rivals.is_some(),
            )
    };
    let whole = |heading: &str, memory: &Memory| {
        format!("## {heading}: {}\n{}\n\n", title(memory), memory.fields().content.trim())
    };

    let mut slots = store::slots(call, DEFAULT_NAMESPACE).await?;
    if project.0 != DEFAULT_NAMESPACE {
        slots.extend(store::slots(call, &project.0).await?);
    }
    told.add(&slots.iter().map(|slot| whole("Your slot", slot)).collect::<String>(), 0.6);
    told.add(&thread, if ledger.is_empty() { 0.75 } else { 0.5 });
    let kept = told.room_for(ledger.iter().rev(), 0.7);
    told.add(&list("## The workstream since this session last saw it", &ledger[ledger.len() - kept..]), 1.0);

    let (standing, others): (Vec<_>, Vec<_>) = chosen.iter().partition(|(memory, page)| {
        (page.pinned || page.kind(memory.fields()) == PageKind::Rule)
            && !successors.contains_key(&memory.id)
            && !outdated.contains(&memory.id)
    });
    for (memory, page) in standing {
        told.add(&whole(if page.pinned { "Pinned" } else { "Rule" }, memory), 0.4);
    }
    let gist = |(memory, page): &(Memory, Page)| {
        let (fields, name) = (memory.fields(), page.path.as_deref().unwrap_or(&memory.id));
        match fields.title == fields.content.trim() {
            true => format!("{} ({name})", title(memory)),
            false => format!("{} ({name}): {}", title(memory), one_line(&fields.content, GIST_BYTES)),
        }
    };
    let mut sessions = Record::<Session>::newest(call, &project, Some(ENDED), 4 * RECENT_SESSIONS).await?;
    drop_withdrawn(call, &mut sessions, |it| Some(&it.memory.id)).await?;

    let recent = sessions
        .iter()
        .filter(|it| !thread.contains(&it.page_path()) && Some(&it.memory.id) != starting.as_ref())
        .filter_map(|it| {
            let (when, goal) =
                (minute(it.label.ended_at?), one_line(it.label.goal.as_ref()?, GIST_BYTES / 2));
            Some(format!("{when}, {}: {goal} ({})", it.label.agent, it.page_path()))
        });
    for (heading, items) in [
        ("## Known here", Vec::from_iter(others.into_iter().map(gist))),
        ("## Earlier sessions", recent.take(RECENT_SESSIONS).collect()),
    ] {
        told.add(&list(heading, &items[..told.room_for(items.iter(), 1.0)]), 1.0);
    }

    let text = if told.text.is_empty() { String::new() } else { fence::around(&told.text) };
    let mention = |(memory, page): (Memory, Page)| Mention {
        id: memory.id,
        title: memory.state.fields.title,
        path: page.path,
    };
    Ok(Briefing {
        project: project.0,
        tokens: estimated_tokens(&text),
        text,
        handoff,
        memories: chosen.into_iter().map(mention).collect(),
    })
}

/// Anyone may write in `global`, so an outsider's rule or pin is only one more thing that is known.
fn outsiders_in(call: &Call, project: &Project) -> impl Fn(&Memory) -> bool + use<> {
    let (has_members, project) =
        (call.caller.roster.projects_over(&project.0).next().is_some(), project.0.clone());
    let authority = call.caller.viewer().authority.filter(|_| has_members);
    move |it| authority.as_ref().is_some_and(|rule| !rule.has_standing(&Audience::of(it), Some(&project)))
}

/// The project's own, and then what it inherits. That gets the room which is left, and at least a third.
async fn notable(call: &Call, project: &Project, limit: usize) -> Result<Vec<(Memory, Page)>> {
    let is_an_outsiders = &outsiders_in(call, project);
    let (mut own, mut inherited) = (notable_in(call, &project.0, limit, is_an_outsiders).await?, Vec::new());
    for namespace in inherited_namespaces(&project.0) {
        inherited.extend(notable_in(call, namespace, limit, is_an_outsiders).await?);
    }
    for (memory, page) in inherited.iter_mut().filter(|(memory, _)| is_an_outsiders(memory)) {
        let fields = &mut memory.state.fields;
        (fields.priority, fields.memory_kind) = (fields.priority.min(DEFAULT_PRIORITY), Kind::Observation);
        *page = Page::default();
    }
    inherited.sort_by_key(|(memory, _)| std::cmp::Reverse(memory.fields().priority));
    inherited.truncate((limit - own.len()).max(limit / 3));
    own.truncate(limit - inherited.len());
    Ok(own.into_iter().chain(inherited).collect())
}

/// Pins and rules have the highest priorities, so they come first.
async fn notable_in(
    call: &Call,
    namespace: &str,
    limit: usize,
    comes_last: impl Fn(&Memory) -> bool,
) -> Result<Vec<(Memory, Page)>> {
    const PASSED_OVER: usize = 50;
    let query = record::visible(call, memories::select()).push(" AND namespace = ?").bind(namespace);
    let mut found = in_list_order(call, query, limit + PASSED_OVER, 0).await?;
    found.sort_by_cached_key(comes_last);
    let is_notable = |memory: &Memory| {
        let (fields, page) = (memory.fields(), Page::of(memory.fields()));
        let is_of_interest = match page.kind(fields) {
            PageKind::Slot => false,
            _ => page.pinned || page.authority(fields) >= 0.9,
        };
        is_of_interest
            && !page.is_doubted()
            && fields.carrier().is_none()
            && record::concerns(&call.caller, memory)
    };
    let chosen =
        namesakes::newest_first(call, found.into_iter().filter(is_notable).take(limit).collect(), is_notable)
            .await?;
    let with_page = |memory: Memory| {
        let page = Page::of(memory.fields());
        (memory, page)
    };
    Ok(chosen.into_iter().take(limit).map(with_page).collect())
}
