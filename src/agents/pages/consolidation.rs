//! The LLM turns a session into decisions, gotchas, concepts and procedures.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Audience, Family, Object, Page, PageKind, Relation, Time, one_line, rules, secrets, shortened, slug,
    title_for,
};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Described, Input, Op, With};
use ai_memory_engine::assistant::{Assistant, Prompt};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::Action;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_knowledge::graph::consolidate::{self, Consolidate, Consolidated};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::store::{self, PageWrite};
use crate::sessions::observation::{ObservationKind, Seen, both_ends};
use crate::sessions::place::Place;
use crate::sessions::record::Record;
use crate::sessions::session::{ENDED, Session, WhichSession};
use crate::sessions::summary::Summary;
use crate::sessions::{ending, until_it_lands};

const MAX_PAGES: usize = 8;
const MAX_BODY_BYTES: usize = 8000;
const MAX_INSTRUCTION_BYTES: usize = 2000;
const EVENT_BYTES: usize = 1500;
const LOG_BYTES: usize = 24_000;

pub fn ops() -> Vec<Op> {
    let summary = "Replace the memories in `ids` with one, or else turn a session into pages";
    vec![
        consolidate::declared(Op::new("consolidate", Access::Write, summary, either))
            .or_status(200, |answer| answer.get("session_id").is_some())
            .also_listed_in(Family::Sessions)
            .in_a_checkout()
            .excluding(&[
                ("ids", &["project", "workspace", "session_id", "instructions", "multi_page"]),
                ("session_id", &["title", "summary", "tier", "agent_id"]),
            ]),
    ]
}

/// Two of the tools that we replace have this one name.
enum Subject {
    Memories(Consolidate),
    Session(OfSession),
}

type OfSession = With<Place, With<WhichSession, Wishes>>;

impl Input for Subject {
    fn decode(input: &Object) -> Result<Self> {
        let is_given = |field: &str| input.get(field).is_some_and(|value| !value.is_null());
        if is_given("ids") || (!is_given("session_id") && (is_given("title") || is_given("summary"))) {
            rules::require(
                input.get("dry_run").is_none_or(|it| it != true),
                "dry_run",
                "is for a session, and not for `ids`",
            )?;
            return Consolidate::decode(input).map(Self::Memories);
        }
        let mut input = input.clone();
        let namespace = input.remove("namespace");
        ai_memory_core::model::fill_in(&mut input, namespace.map(|name| ("project".to_owned(), name)));
        OfSession::decode(&input).map(Self::Session)
    }

    fn describe() -> Described {
        let mut of_memories = Consolidate::describe();
        of_memories.schema.as_object_mut().map(|schema| schema.remove("required"));
        of_memories.and(OfSession::describe())
    }
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Consolidation {
    Memories(Box<Consolidated>),
    Session(SessionConsolidated),
}

async fn either(call: Call, subject: Subject) -> Result<Consolidation> {
    let With(place, With(which, wishes)) = match subject {
        Subject::Memories(input) => {
            return Ok(Consolidation::Memories(consolidate::consolidate(call, input).await?.into()));
        }
        Subject::Session(input) => input,
    };
    let session = which.find(&call, &place.resolve(&call)?, ENDED, |_| true).await?;
    let authorship = Authorship::of_whole_request(&call, "consolidate").await?;
    run(&call, &session, &wishes, &authorship).await.map(Consolidation::Session)
}

#[derive(Default, Deserialize, ToSchema)]
#[schema(as = ConsolidationWishes)]
pub(crate) struct Wishes {
    /// `false` only sums the session up on its own page.
    multi_page: Option<bool>,
    /// For a session: show the pages, and write none.
    #[serde(default)]
    dry_run: bool,
    /// What to look for in the session.
    instructions: Option<String>,
}

words! {
    LessonKind { Decision, Gotcha, Concept, Procedure }
}

#[derive(Deserialize, ToSchema)]
struct Reply {
    summary: String,
    pages: Vec<Lesson>,
}

#[derive(Deserialize, ToSchema)]
struct Lesson {
    kind: LessonKind,
    title: String,
    body: String,
}

#[derive(Clone, Serialize, ToSchema)]
struct LessonPage {
    path: String,
    title: String,
    body: String,
    /// Why it is not written.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<&'static str>,
}

impl From<Lesson> for LessonPage {
    fn from(Lesson { kind, title, body }: Lesson) -> Self {
        let [title, body] = [title, body].map(|text| secrets::cleaned(text.trim()));
        let folder = <&str>::from(kind).parse().map_or("", PageKind::folder);
        let slug = slug(&title);
        let skipped = (slug.is_empty() || body.is_empty()).then_some("it has no title or no text");
        let path = format!("{folder}{slug}.md");
        Self { path, title: one_line(&title, 200), body: shortened(&body, MAX_BODY_BYTES), skipped }
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct SessionConsolidated {
    session_id: String,
    summary: String,
    pages: Vec<LessonPage>,
    dry_run: bool,
}

pub(crate) async fn run(
    call: &Call,
    session: &Record<Session>,
    wishes: &Wishes,
    authorship: &Authorship,
) -> Result<SessionConsolidated> {
    let focus = wishes.instructions.as_deref().filter(|text| !text.is_empty());
    focus.iter().try_for_each(|text| rules::text("instructions", text, MAX_INSTRUCTION_BYTES))?;
    let (assistant, observations) = (Assistant::required(call)?, session.observations(call).await?);
    let nothing = || {
        Error::not_found("a prompt or a use of a tool in that session")
            .amid("observations are kept for sessions.keep_days")
    };
    let plain = Summary::of(&session.label, &observations).ok_or_else(nothing)?;
    let prompt = Prompt {
        task: "consolidate_session",
        role: "You read the log of a coding agent's session, and keep what a later session will need.",
        data: json!({ "log": log(&observations), "focus": focus }),
        request: r#"Reply as {"summary": "...", "pages": [{"kind": "decision", "title": "...", "body": "..."}]}. The summary says in a few sentences what was done, what failed and what is next. A page is one lasting decision with its reason, gotcha, concept or procedure that the log shows, above all about the focus if there is one. Give no page for routine work, and at most 8."#,
    };
    let Reply { summary, pages } = assistant.ask(prompt).await?;
    let summary = shortened(&secrets::cleaned(summary.trim()), MAX_BODY_BYTES);
    let mut pages = Vec::from_iter(
        pages
            .into_iter()
            .take(if wishes.multi_page == Some(false) { 0 } else { MAX_PAGES })
            .map(LessonPage::from),
    );
    let mut paths = std::collections::HashSet::new();
    pages.retain(|page| paths.insert(page.path.clone()));
    let title = &plain.goal.as_deref().map_or(session.memory.fields().title.clone(), title_for);
    let body = format!(
        "{summary}\n\n{}",
        plain.page(&session.label, session.label.ended_at.unwrap_or_else(Time::now))
    );
    let pages = until_it_lands(|| async {
        let (mut pages, mut bundle) = (pages.clone(), Bundle::default());
        for page in pages.iter_mut().filter(|page| page.skipped.is_none()) {
            page.skipped = stage(call, session, page, authorship, &mut bundle).await?;
        }
        ending::stage_page(call, session, (title, body.trim_start().to_owned()), authorship, &mut bundle)
            .await?;
        if !wishes.dry_run {
            bundle.commit(call).await?;
        }
        Ok(pages)
    })
    .await?;
    Ok(SessionConsolidated {
        session_id: session.label.session_id.clone(),
        summary,
        pages,
        dry_run: wishes.dry_run,
    })
}

/// The model has not read a page that is there already, so it may add to one, and replaces no word of it.
async fn stage(
    call: &Call,
    session: &Record<Session>,
    lesson: &LessonPage,
    authorship: &Authorship,
    bundle: &mut Bundle,
) -> Result<Option<&'static str>> {
    let (project, id) = (session.project(), Some(session.memory.id.clone()));
    let present = store::at(call, &project, &lesson.path).await?;
    let mut write = PageWrite {
        title: Some(lesson.title.clone()),
        session: id.clone(),
        ..PageWrite::new(lesson.path.clone(), lesson.body.clone(), session.scope())
    };
    if let Some(present) = &present {
        let (page, text) = (Page::of(present.fields()), &present.fields().content);
        (write.title, write.body) = (None, format!("{}\n\n{}", text.trim_end(), lesson.body));
        let obstacles = [
            (page.pinned, "the page there is pinned"),
            (
                Audience::of(present).scope != session.scope() || !present.state.grants.is_empty(),
                "the page there has other readers than the session",
            ),
            (!call.caller.may_change(present), "the page there is another's"),
            (page.session == id || text.contains(&lesson.body), "the page there has this already"),
            (write.body.len() > rules::MAX_CONTENT_BYTES, "the page there is full"),
        ];
        if let Some((_, why)) = obstacles.into_iter().find(|(holds, _)| *holds) {
            return Ok(Some(why));
        }
    }
    write.stage(call, &project, present.as_ref(), authorship, bundle).await?;
    // A page that is all this session's goes where the session's own page goes.
    if present.is_none()
        && let Some(Action::Create(draft)) = bundle.changes.last().map(|change| &change.action)
        && let Some(lesson_id) = draft.id.clone()
    {
        bundle.link(
            &lesson_id,
            Relation::DerivedFrom,
            &crate::sessions::session::page_id(call.caller.tenant, &session.memory.id),
        );
    }
    Ok(None)
}

/// For a model. If it is too long, the tools that worked go first, and then the middle.
pub(crate) fn log(observations: &[Record<Seen>]) -> Value {
    let line = |seen: &Record<Seen>| {
        let who = match (&seen.label.tool, seen.label.kind) {
            (Some(tool), _) => {
                format!("{}{}", if tool.failed { "FAILED " } else { "" }, seen.memory.fields().title)
            }
            (None, ObservationKind::UserPrompt) => "user".to_owned(),
            (None, _) => "agent".to_owned(),
        };
        let is_routine = seen.label.tool.as_ref().is_some_and(|tool| !tool.failed);
        (
            format!(
                "{who}: {}",
                both_ends(seen.text(), if is_routine { EVENT_BYTES / 8 } else { EVENT_BYTES })
            ),
            is_routine,
        )
    };
    let mut lines = Vec::from_iter(observations.iter().filter(|it| it.is_of_substance()).map(line));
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
