//! Builds the briefing, the text that is put into an agent's context when its session starts.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Marks;
use ai_memory_core::model::{
    DEFAULT_NAMESPACE, Family, Memory, Page, PageKind, estimate_tokens, fence, one_line, rules,
};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::recall::supersession;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::same_title;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::briefing_selection::{outsider_check, select_memories, select_users_words};
use super::deletion::drop_hidden;
use super::handoffs::{HandoffAcceptRequest, HandoffView};
use super::project_ref::{Project, ProjectRef, WorkingDir};
use super::record::Record;
use super::reminders::quote;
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
/// The most of the budget that the user's own words may take.
const USER_WORDS_SHARE: f64 = 0.3;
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
    /// Whether a script runs the session, which then takes no handoff.
    #[serde(default)]
    pub scripted: bool,
    /// The id of the workstream that the session runs in.
    pub workstream_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BriefingResponse {
    pub project: String,
    /// The briefing: the user's own words, and then the rest, fenced as untrusted history. Empty if there is nothing to report.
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

impl From<&Memory> for Mention {
    fn from(memory: &Memory) -> Self {
        let fields = memory.fields();
        Self { id: memory.id.clone(), title: fields.title.clone(), path: Page::from_fields(fields).path }
    }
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
    if !start.compacted && !start.scripted {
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

/// Renders the briefing within its token and byte budgets: the user's own words, slots, recent work, pinned pages and
/// rules, other memories and earlier sessions.
async fn compose(
    ctx: &RequestContext,
    project: Project,
    limits: &BriefingLimits,
    max_bytes: usize,
    RecentActivity { handoff, work_context, ledger, starting_session }: RecentActivity,
) -> Result<BriefingResponse> {
    let tokens = limits.budget_tokens.unwrap_or(DEFAULT_TOKENS).min(MAX_TOKENS);
    let mut chosen = select_memories(ctx, &project, limits.limit.unwrap_or(10).min(MAX_MEMORIES)).await?;
    let mut users_words = select_users_words(ctx, &project, &chosen).await?;
    let mut quotes = Vec::from_iter(users_words.iter().map(quote));
    let fitting = BudgetedText::new(tokens, max_bytes).count_fitting(quotes.iter(), USER_WORDS_SHARE);
    users_words.truncate(fitting);
    quotes.truncate(fitting);
    chosen.retain(|(memory, _)| users_words.iter().all(|quoted| quoted.id != memory.id));
    let quotes = bullet_list("## Rules and decisions", &quotes);
    let frame = fence::wrap_both(&quotes, " ");
    let mut output = BudgetedText::new(
        tokens.saturating_sub(estimate_tokens(&frame)),
        max_bytes.min(8 * tokens).saturating_sub(frame.len()),
    );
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
            is_inferred: memory.fields().is_inferred(),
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
            && !memory.fields().is_inferred()
            && !successors.contains_key(&memory.id)
            && !outdated.contains(&memory.id)
    });
    for (memory, page) in always_shown {
        output.add(&full_entry(if page.pinned { "Pinned" } else { "Rule" }, memory), 0.4);
    }
    let excerpt = |(memory, page): &(Memory, Page)| {
        let fields = memory.fields();
        let name = page.path.as_deref().unwrap_or(&memory.id);
        if fields.title == fields.content.trim().trim_end_matches('.')
            || fields.title == fields.content.trim()
        {
            format!("{} ({name})", title(memory))
        } else {
            format!("{} ({name}): {}", title(memory), one_line(gist(&fields.content), EXCERPT_BYTES))
        }
    };
    let mut sessions = Record::<Session>::newest(ctx, &project, Some(ENDED), 4 * RECENT_SESSIONS).await?;
    drop_hidden(ctx, &mut sessions, |it| Some(&it.memory.id)).await?;

    let recent = sessions
        .iter()
        .filter(|it| {
            !it.label.is_scripted
                && !work_context.contains(&it.page_path())
                && Some(&it.memory.id) != starting_session.as_ref()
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

    let text = fence::wrap_both(&quotes, &output.text);
    let mentioned = users_words.iter().chain(chosen.iter().map(|(memory, _)| memory));
    Ok(BriefingResponse {
        project: project.0,
        tokens: estimate_tokens(&text),
        text,
        handoff,
        memories: mentioned.map(Mention::from).collect(),
    })
}

/// Returns a text from its section on the decision onwards, if it has one, as a decision record does.
fn gist(content: &str) -> &str {
    let section =
        ["## Decision Outcome\n", "## Decision\n"].iter().find_map(|heading| content.split_once(heading));
    section.map_or(content, |(_, decision)| decision)
}
