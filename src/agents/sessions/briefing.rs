//! Builds the briefing, the text that is put into an agent's context when its session starts.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Marks;
use ai_memory_core::model::{
    Audience, DEFAULT_NAMESPACE, DEFAULT_PRIORITY, Family, Kind, Memory, Page, PageKind, estimate_tokens,
    fence, inherited_namespaces, one_line, rules,
};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::ops::list::load_in_list_order;
use ai_memory_engine::recall::supersession;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::same_title;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::deletion::drop_hidden;
use super::handoffs::{HandoffAcceptRequest, HandoffView};
use super::project_ref::{Project, ProjectRef, WorkingDir};
use super::record::{self, Record};
use super::session::{AgentSessionId, ENDED, Session};
use super::summary::{bullet_list, format_minute};
use super::text_budget::BudgetedText;
use super::{EXAMPLE_PROJECT, finalization, with_project_options, work_context, workstreams};
use crate::pages::store;

const DEFAULT_TOKENS: usize = 2500;
/// The smallest token budget that `session_begin` accepts. With less, it could accept a handoff and have no
/// room to show it.
pub const MIN_TOKENS: usize = 300;
const MAX_TOKENS: usize = 100_000;
/// Keeps the briefing under Claude Code's limit of 10,000 characters for a hook's output.
const MAX_HOOK_OUTPUT_BYTES: usize = 9500;
const MAX_MEMORIES: usize = 50;
const RECENT_SESSIONS: usize = 3;
const EXCERPT_BYTES: usize = 240;

pub const BRIEFING: OpId<BriefingRequest, BriefingResponse> = OpId::new("briefing");
pub const SESSION_BEGIN: OpId<
    With<BriefingRequest, With<AgentSessionId, SessionBeginRequest>>,
    BriefingResponse,
> = OpId::new("session_begin");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            BRIEFING,
            Access::Read,
            "Read what a new session here is told, and accept nothing",
            briefing,
        ))
        .route(Method::Get, "/briefing")
        .tool(Family::Sessions)
        .tool_response(|answer, _| json!({ "project": answer["project"], "text": answer["text"] }))
        .command("briefing", &[])
        .example(json!({ "project": EXAMPLE_PROJECT })),
        with_project_options(Op::new(
            SESSION_BEGIN,
            Access::Write,
            "Brief a session that starts, and give it the handoff that waits",
            begin_session,
        ))
        .route(Method::Post, "/sessions/begin")
        .authoring(Authoring::Edits)
        .example(json!({ "project": EXAMPLE_PROJECT, "agent": "codex", "session_id": "b52e" })),
    ]
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
pub struct BriefingLimits {
    /// The briefing's token budget. The default is 2500.
    pub budget_tokens: Option<usize>,
    /// The most memories to mention. The default is 10.
    pub limit: Option<usize>,
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct SessionBeginRequest {
    /// Whether the session is resuming after a compaction, and so takes no handoff.
    #[serde(default)]
    pub compacted: bool,
    /// The id of the workstream that the session runs in.
    pub workstream_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BriefingResponse {
    pub project: String,
    /// The briefing, fenced as untrusted history. Empty if there is nothing to report.
    pub text: String,
    /// The briefing's estimated length in tokens. The estimate errs on the high side.
    pub tokens: usize,
    pub handoff: Option<HandoffView>,
    /// The memories chosen for the briefing. The token budget may have cut the last ones from the text.
    pub memories: Vec<Mention>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Mention {
    pub id: String,
    pub title: String,
    pub path: Option<String>,
}

pub type BriefingRequest = With<With<ProjectRef, WorkingDir>, BriefingLimits>;

async fn briefing(
    ctx: RequestContext,
    With(With(project_ref, here), limits): BriefingRequest,
) -> Result<BriefingResponse> {
    let project = project_ref.resolve(&ctx)?;
    let here = here.validated()?;
    let waiting = HandoffAcceptRequest::default().open_handoffs(&ctx, &project, &here).await?;
    let handoff = waiting.into_iter().next().map(Into::into);
    let activity = RecentActivity::load(&ctx, &project, &here, handoff, None).await?;
    compose(&ctx, project, &limits, usize::MAX, activity).await
}

async fn begin_session(
    ctx: RequestContext,
    With(With(With(project_ref, here), limits), With(name, start)): With<
        BriefingRequest,
        With<AgentSessionId, SessionBeginRequest>,
    >,
) -> Result<BriefingResponse> {
    let project = project_ref.resolve(&ctx)?;
    let here = here.validated()?;
    let id = name.record_id(&ctx.caller)?;
    let has_room = limits.budget_tokens.is_none_or(|tokens| tokens >= MIN_TOKENS);
    rules::require(has_room, "budget_tokens", format_args!("must be at least {MIN_TOKENS}"))?;
    start.workstream_id.iter().try_for_each(|id| rules::memory_id("workstream_id", id))?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let mut activity = RecentActivity { starting_session: Some(id.clone()), ..RecentActivity::default() };
    if !start.compacted {
        // A refused write or an unreachable site must not cost the session its whole briefing, so failures to
        // end idle sessions or accept a handoff are only logged.
        let warn = |error: Error| tracing::warn!("a session starts without its handoff: {error}");
        finalization::end_idle_sessions(&ctx, &project, &here, &id, &authorship).await.unwrap_or_else(warn);
        let handoff = HandoffAcceptRequest::from(&name)
            .accept(&ctx, &project, &here)
            .await
            .map_err(warn)
            .unwrap_or_default();
        activity = RecentActivity::load(&ctx, &project, &here, handoff, Some(id)).await?;
        if let Some(workstream) = &start.workstream_id {
            activity.ledger = workstreams::unseen_entries(&ctx, workstream, &name).await?;
        }
    }
    compose(&ctx, project, &limits, MAX_HOOK_OUTPUT_BYTES, activity).await
}

/// The part of a briefing that covers recent work, as opposed to the project's stored knowledge.
#[derive(Default)]
struct RecentActivity {
    handoff: Option<HandoffView>,
    work_context: String,
    ledger: Vec<String>,
    /// The record id of the session that is being briefed.
    starting_session: Option<String>,
}

impl RecentActivity {
    async fn load(
        ctx: &RequestContext,
        project: &Project,
        here: &WorkingDir,
        handoff: Option<HandoffView>,
        starting_session: Option<String>,
    ) -> Result<Self> {
        let work_context = match &handoff {
            Some(handoff) => work_context::render_handoff_chain(ctx, "Handoff from", handoff).await?,
            None => {
                work_context::render_without_handoff(ctx, project, here, starting_session.as_ref()).await?
            }
        };
        Ok(Self { handoff, work_context, ledger: Vec::new(), starting_session })
    }
}

/// Renders the briefing within its token and byte budgets: slots first, then recent work, pinned pages and
/// rules, other memories and earlier sessions.
async fn compose(
    ctx: &RequestContext,
    project: Project,
    limits: &BriefingLimits,
    max_bytes: usize,
    RecentActivity { handoff, work_context, ledger, starting_session }: RecentActivity,
) -> Result<BriefingResponse> {
    let tokens = limits.budget_tokens.unwrap_or(DEFAULT_TOKENS).min(MAX_TOKENS);
    let frame = fence::wrap("");
    let mut output = BudgetedText::new(
        tokens.saturating_sub(estimate_tokens(&frame)),
        max_bytes.min(8 * tokens).saturating_sub(frame.len()),
    );
    let mut chosen = select_memories(ctx, &project, limits.limit.unwrap_or(10).min(MAX_MEMORIES)).await?;
    let successors = supersession::successors_of(ctx, chosen.iter().map(|(memory, _)| memory)).await?;
    chosen.sort_by_key(|(memory, _)| successors.contains_key(&memory.id));
    let outdated = same_title::outdated_ids(chosen.iter().map(|(memory, _)| memory));
    let is_by_outsider = outsider_check(ctx, &project);
    let title = |memory: &Memory| {
        let source = is_by_outsider(memory)
            .then(|| format!(" [by {}, who is not in this project]", memory.state.owner));
        let marks = Marks {
            superseded_by: successors.get(&memory.id).map_or(&[], Vec::as_slice),
            has_newer_namesake: outdated.contains(&memory.id),
            is_in_conflict: memory.rivals.is_some(),
            ..Marks::default()
        };
        one_line(&memory.fields().title, EXCERPT_BYTES) + &source.unwrap_or_default() + &marks.to_string()
    };
    let full_entry = |heading: &str, memory: &Memory| {
        format!("## {heading}: {}\n{}\n\n", title(memory), memory.fields().content.trim())
    };

    let mut slots = store::load_slots(ctx, DEFAULT_NAMESPACE).await?;
    if project.0 != DEFAULT_NAMESPACE {
        slots.extend(store::load_slots(ctx, &project.0).await?);
    }
    output.add(&slots.iter().map(|slot| full_entry("Your slot", slot)).collect::<String>(), 0.6);
    output.add(&work_context, if ledger.is_empty() { 0.75 } else { 0.5 });
    let kept = output.count_fitting(ledger.iter().rev(), 0.7);
    output.add(
        &bullet_list("## The workstream since this session last saw it", &ledger[ledger.len() - kept..]),
        1.0,
    );

    let (always_shown, others): (Vec<_>, Vec<_>) = chosen.iter().partition(|(memory, page)| {
        (page.pinned || page.kind(memory.fields()) == PageKind::Rule)
            && !successors.contains_key(&memory.id)
            && !outdated.contains(&memory.id)
    });
    for (memory, page) in always_shown {
        output.add(&full_entry(if page.pinned { "Pinned" } else { "Rule" }, memory), 0.4);
    }
    let excerpt = |(memory, page): &(Memory, Page)| {
        let fields = memory.fields();
        let name = page.path.as_deref().unwrap_or(&memory.id);
        if fields.title == fields.content.trim() {
            format!("{} ({name})", title(memory))
        } else {
            format!("{} ({name}): {}", title(memory), one_line(&fields.content, EXCERPT_BYTES))
        }
    };
    let mut sessions = Record::<Session>::newest(ctx, &project, Some(ENDED), 4 * RECENT_SESSIONS).await?;
    drop_hidden(ctx, &mut sessions, |it| Some(&it.memory.id)).await?;

    let recent = sessions
        .iter()
        .filter(|it| {
            !work_context.contains(&it.page_path()) && Some(&it.memory.id) != starting_session.as_ref()
        })
        .filter_map(|it| {
            let when = format_minute(it.label.ended_at?);
            let goal = one_line(it.label.goal.as_ref()?, EXCERPT_BYTES / 2);
            Some(format!("{when}, {}: {goal} ({})", it.label.agent, it.page_path()))
        });
    for (heading, items) in [
        ("## Known here", Vec::from_iter(others.into_iter().map(excerpt))),
        ("## Earlier sessions", recent.take(RECENT_SESSIONS).collect()),
    ] {
        output.add(&bullet_list(heading, &items[..output.count_fitting(items.iter(), 1.0)]), 1.0);
    }

    let text = if output.text.is_empty() { String::new() } else { fence::wrap(&output.text) };
    let mention = |(memory, page): (Memory, Page)| Mention {
        id: memory.id,
        title: memory.state.fields.title,
        path: page.path,
    };
    Ok(BriefingResponse {
        project: project.0,
        tokens: estimate_tokens(&text),
        text,
        handoff,
        memories: chosen.into_iter().map(mention).collect(),
    })
}

/// Returns a test for whether a memory's author is outside the project. Anyone may write in `global`, so an
/// outsider's rule or pinned page must count only as an ordinary memory.
fn outsider_check(ctx: &RequestContext, project: &Project) -> impl Fn(&Memory) -> bool + use<> {
    let has_members = ctx.caller.acl.projects_containing(&project.0).next().is_some();
    let project = project.0.clone();
    let authority = ctx.caller.viewer().authority.filter(|_| has_members);
    move |it| {
        authority.as_ref().is_some_and(|rule| !rule.is_trusted(&Audience::from_memory(it), Some(&project)))
    }
}

/// Chooses up to `limit` memories for a briefing: the project's own, then those of inherited namespaces.
/// Inherited memories fill the remaining room, and a third of `limit` is reserved for them.
async fn select_memories(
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
    inherited.sort_by_key(|(memory, _)| std::cmp::Reverse(memory.fields().priority));
    inherited.truncate((limit - own.len()).max(limit / 3));
    own.truncate(limit - inherited.len());
    Ok(own.into_iter().chain(inherited).collect())
}

/// Chooses up to `limit` memories of one namespace. Pinned pages and rules come first because they have the
/// highest priorities, and memories that match `comes_last` go to the end.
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
    found.sort_by_cached_key(comes_last);
    let is_notable = |memory: &Memory| {
        let fields = memory.fields();
        let page = Page::from_fields(memory.fields());
        let is_of_interest = match page.kind(fields) {
            PageKind::Slot => false,
            _ => page.pinned || page.authority(fields) >= 0.9,
        };
        is_of_interest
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
