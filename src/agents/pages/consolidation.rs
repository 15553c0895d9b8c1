//! The `consolidate` operation, which has the LLM turn a session into pages of decisions, gotchas, concepts
//! and procedures.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Audience, Family, Object, Page, PageKind, Relation, Time, one_line, rules, secrets, slug, title_for,
    truncate_with_ellipsis,
};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Input, Op, OpId, Reply, RequestContext, TypeSchema, With};
use ai_memory_engine::assistant::{Assistant, Prompt};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::ChangeKind;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_knowledge::graph::consolidate::{self, ConsolidateRequest, ConsolidatedMemory};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::store::{self, PageWrite};
use crate::sessions::observation::{ObservationKind, ObservationLabel, truncate_middle};
use crate::sessions::project_ref::ProjectRef;
use crate::sessions::record::Record;
use crate::sessions::session::{ENDED, Session, SessionRef};
use crate::sessions::summary::Summary;
use crate::sessions::{finalization, retry_on_conflict};

const MAX_PAGES: usize = 8;
const MAX_BODY_BYTES: usize = 8000;
const MAX_INSTRUCTION_BYTES: usize = 2000;
const EVENT_BYTES: usize = 1500;
const LOG_BYTES: usize = 24_000;

pub const CONSOLIDATE: OpId<ConsolidateTarget, ConsolidateResponse> = OpId::new("consolidate");

pub fn ops() -> Vec<Op> {
    let summary = "Replace the memories in `ids` with one, or else turn a session into pages";
    vec![
        consolidate::configure_op(Op::new(CONSOLIDATE, Access::Write, summary, consolidate_target))
            .or_status(200)
            .also_listed_in(Family::Sessions)
            .in_a_checkout()
            .excluding(&[
                ("ids", &["project", "workspace", "session_id", "instructions", "multi_page"]),
                ("session_id", &["title", "summary", "tier", "agent_id"]),
            ]),
    ]
}

/// The input of `consolidate`. Two of the tools that ai-memory replaces use this name, one to merge memories
/// and one to summarise a session, so the given fields decide which is meant.
pub enum ConsolidateTarget {
    Memories(ConsolidateRequest),
    Session(ConsolidateSessionRequest),
}

type ConsolidateSessionRequest = With<ProjectRef, With<SessionRef, ConsolidateSessionOptions>>;

impl Input for ConsolidateTarget {
    fn decode(input: &Object) -> Result<Self> {
        let is_given = |field: &str| input.get(field).is_some_and(|value| !value.is_null());
        if is_given("ids") || (!is_given("session_id") && (is_given("title") || is_given("summary"))) {
            rules::require(
                input.get("dry_run").is_none_or(|it| it != true),
                "dry_run",
                "is for a session, and not for `ids`",
            )?;
            return ConsolidateRequest::decode(input).map(Self::Memories);
        }
        let mut input = input.clone();
        let namespace = input.remove("namespace");
        ai_memory_core::model::apply_defaults(&mut input, namespace.map(|name| ("project".to_owned(), name)));
        ConsolidateSessionRequest::decode(&input).map(Self::Session)
    }

    fn describe() -> TypeSchema {
        let mut of_memories = ConsolidateRequest::describe();
        of_memories.schema.as_object_mut().map(|schema| schema.remove("required"));
        of_memories.and(ConsolidateSessionRequest::describe())
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum ConsolidateResponse {
    Memories(Box<ConsolidatedMemory>),
    Session(SessionConsolidated),
}

async fn consolidate_target(
    ctx: RequestContext,
    target: ConsolidateTarget,
) -> Result<Reply<ConsolidateResponse>> {
    let With(project_ref, With(session_ref, options)) = match target {
        ConsolidateTarget::Memories(input) => {
            return Ok(
                ConsolidateResponse::Memories(consolidate::consolidate(ctx, input).await?.into()).into()
            );
        }
        ConsolidateTarget::Session(input) => input,
    };
    let session = session_ref.find(&ctx, &project_ref.resolve(&ctx)?, ENDED, |_| true).await?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let pages = consolidate_session(&ctx, &session, &options, &authorship).await?;
    Ok(Reply::with_other_status_if(true, ConsolidateResponse::Session(pages)))
}

#[derive(Default, Deserialize, ToSchema)]
#[schema(as = ConsolidationWishes)]
pub struct ConsolidateSessionOptions {
    /// If `false`, write only the session's summary page.
    multi_page: Option<bool>,
    /// For a session, return the pages without writing them.
    #[serde(default)]
    dry_run: bool,
    /// What to look for in the session.
    instructions: Option<String>,
}

string_enum! {
    LessonKind { Decision, Gotcha, Concept, Procedure }
}

#[derive(Deserialize, ToSchema)]
struct LlmReply {
    summary: String,
    pages: Vec<Lesson>,
}

#[derive(Deserialize, ToSchema)]
struct Lesson {
    kind: LessonKind,
    title: String,
    body: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct LessonPage {
    pub path: String,
    pub title: String,
    pub body: String,
    /// Why the page is not written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

impl From<Lesson> for LessonPage {
    fn from(Lesson { kind, title, body }: Lesson) -> Self {
        let [title, body] = [title, body].map(|text| secrets::sanitize(text.trim()));
        let folder = <&str>::from(kind).parse().map_or("", PageKind::folder);
        let slug = slug(&title);
        let skipped = (slug.is_empty() || body.is_empty()).then_some("it has no title or no text");
        let path = format!("{folder}{slug}.md");
        Self {
            path,
            title: one_line(&title, 200),
            body: truncate_with_ellipsis(&body, MAX_BODY_BYTES),
            skipped: skipped.map(str::to_owned),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SessionConsolidated {
    pub session_id: String,
    pub summary: String,
    pub pages: Vec<LessonPage>,
    pub dry_run: bool,
}

/// Asks the LLM for a session's summary and lessons, and commits them as pages in one bundle, unless this is
/// a dry run.
pub(crate) async fn consolidate_session(
    ctx: &RequestContext,
    session: &Record<Session>,
    options: &ConsolidateSessionOptions,
    authorship: &Authorship,
) -> Result<SessionConsolidated> {
    let focus = options.instructions.as_deref().filter(|text| !text.is_empty());
    focus.iter().try_for_each(|text| rules::text("instructions", text, MAX_INSTRUCTION_BYTES))?;
    let assistant = Assistant::required(ctx)?;
    let observations = session.observations(ctx).await?;
    let nothing = || {
        Error::not_found("a prompt or a use of a tool in that session")
            .with_context_note("observations are kept for sessions.keep_days")
    };
    let plain = Summary::from_observations(&session.label, &observations).ok_or_else(nothing)?;
    let prompt = Prompt {
        task: "consolidate_session",
        role: "You read the log of a coding agent's session, and keep what a later session will need.",
        data: json!({ "log": session_log(&observations), "focus": focus }),
        request: r#"Reply as {"summary": "...", "pages": [{"kind": "decision", "title": "...", "body": "..."}]}. The summary says in a few sentences what was done, what failed and what is next. A page is one lasting decision with its reason, gotcha, concept or procedure that the log shows, above all about the focus if there is one. Give no page for routine work, and at most 8."#,
    };
    let LlmReply { summary, pages } = assistant.ask(prompt).await?;
    let summary = truncate_with_ellipsis(&secrets::sanitize(summary.trim()), MAX_BODY_BYTES);
    let mut pages = Vec::from_iter(
        pages
            .into_iter()
            .take(if options.multi_page == Some(false) { 0 } else { MAX_PAGES })
            .map(LessonPage::from),
    );
    let mut paths = std::collections::HashSet::new();
    pages.retain(|page| paths.insert(page.path.clone()));
    let title = &plain.goal.as_deref().map_or(session.memory.fields().title.clone(), title_for);
    let body = format!(
        "{summary}\n\n{}",
        plain.render_page(&session.label, session.label.ended_at.unwrap_or_else(Time::now))
    );
    let pages = retry_on_conflict(|| async {
        let mut pages = pages.clone();
        let mut change_set = ChangeSet::default();
        for page in pages.iter_mut().filter(|page| page.skipped.is_none()) {
            page.skipped =
                stage_lesson(ctx, session, page, authorship, &mut change_set).await?.map(str::to_owned);
        }
        finalization::stage_session_page(
            ctx,
            session,
            title,
            body.trim_start().to_owned(),
            authorship,
            &mut change_set,
        )
        .await?;
        if !options.dry_run {
            change_set.commit(ctx).await?;
        }
        Ok(pages)
    })
    .await?;
    Ok(SessionConsolidated {
        session_id: session.label.session_id.clone(),
        summary,
        pages,
        dry_run: options.dry_run,
    })
}

/// Adds a lesson's page to the bundle, or returns the reason for skipping it. The LLM has not read existing
/// pages, so a lesson is appended to one and never replaces its text.
async fn stage_lesson(
    ctx: &RequestContext,
    session: &Record<Session>,
    lesson: &LessonPage,
    authorship: &Authorship,
    change_set: &mut ChangeSet,
) -> Result<Option<&'static str>> {
    let project = session.project();
    let id = Some(session.memory.id.clone());
    let existing = store::find_by_path(ctx, &project, &lesson.path).await?;
    let mut write = PageWrite {
        title: Some(lesson.title.clone()),
        session: id.clone(),
        ..PageWrite::new(lesson.path.clone(), lesson.body.clone(), session.scope())
    };
    if let Some(existing) = &existing {
        let page = Page::from_fields(existing.fields());
        let text = &existing.fields().content;
        write.title = None;
        write.body = format!("{}\n\n{}", text.trim_end(), lesson.body);
        let skip_reasons = [
            (page.pinned, "the page there is pinned"),
            (
                Audience::from_memory(existing).scope != session.scope() || !existing.state.grants.is_empty(),
                "the page there has other readers than the session",
            ),
            (!ctx.caller.may_change(existing), "the page there is another's"),
            (page.session == id || text.contains(&lesson.body), "the page there has this already"),
            (write.body.len() > rules::MAX_CONTENT_BYTES, "the page there is full"),
        ];
        if let Some((_, why)) = skip_reasons.into_iter().find(|(holds, _)| *holds) {
            return Ok(Some(why));
        }
    }
    write.stage(ctx, &project, existing.as_ref(), authorship, change_set).await?;
    // A new page comes entirely from this session. Linking it as derived from the session's page makes later
    // changes to that page, such as deletion, carry over to it.
    if existing.is_none()
        && let Some(ChangeKind::Create(draft)) = change_set.changes.last().map(|change| &change.kind)
        && let Some(lesson_id) = draft.id.clone()
    {
        change_set.link(
            &lesson_id,
            Relation::DerivedFrom,
            &crate::sessions::session::page_id(ctx.caller.tenant, &session.memory.id),
        );
    }
    Ok(None)
}

/// Formats a session's observations as a log for the LLM. If the log is too long, successful tool calls are
/// dropped first, and then lines from the middle.
pub(crate) fn session_log(observations: &[Record<ObservationLabel>]) -> Value {
    let line = |observation: &Record<ObservationLabel>| {
        let who = match (&observation.label.tool, observation.label.kind) {
            (Some(tool), _) => {
                format!("{}{}", if tool.failed { "FAILED " } else { "" }, observation.memory.fields().title)
            }
            (None, ObservationKind::UserPrompt) => "user".to_owned(),
            (None, _) => "agent".to_owned(),
        };
        let is_routine = observation.label.tool.as_ref().is_some_and(|tool| !tool.failed);
        (
            format!(
                "{who}: {}",
                truncate_middle(observation.text(), if is_routine { EVENT_BYTES / 8 } else { EVENT_BYTES })
            ),
            is_routine,
        )
    };
    let mut lines = Vec::from_iter(observations.iter().filter(|it| it.has_content()).map(line));
    let bytes = |lines: &[(String, bool)]| lines.iter().map(|(line, _)| line.len()).sum::<usize>();
    if bytes(&lines) > LOG_BYTES {
        lines.retain(|(_, is_routine)| !is_routine);
    }
    let mut excess = bytes(&lines).saturating_sub(LOG_BYTES);
    while excess > 0 {
        excess = excess.saturating_sub(lines.remove(lines.len() / 3).0.len());
    }
    lines.into_iter().map(|(line, _)| line).collect()
}
