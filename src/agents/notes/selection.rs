//! Finding a project's notes.

use std::cmp::Reverse;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Audience, Classification, Family, Kind, MINED_FAMILY, Memory, Note, NoteText, NoteType, Page, PageKind,
    Provenance, RESOLVED, Scope, Time, rules,
};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::ops::recall::count_accesses;
use ai_memory_engine::recall::asking::Asking;
use ai_memory_engine::recall::retrieval::{Question, retrieve};
use ai_memory_engine::recall::succession;
use ai_memory_engine::write::namesakes;
use ai_memory_search::{Filter, substance};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories::Pages;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantArray;
use utoipa::ToSchema;

use super::in_project;
use crate::sessions::{EXAMPLE_PROJECT, Place, Project, concerns, placed};

pub const MAX_LISTED: usize = 10_000;
/// The other filters are applied to so many of a query's best, and then to more if too few pass.
const CANDIDATES: [usize; 2] = [300, MAX_LISTED];

pub fn ops() -> Vec<Op> {
    let example = json!({ "project": EXAMPLE_PROJECT, "query": "integer cents" });
    vec![
        placed(Op::new(
            "note_search_memories",
            Access::Read,
            "Find the project's notes, also by author or resolved",
            list,
        ))
        .excluding(&[("all_authors", &["author"])])
        .route(Method::Get, "/notes")
        .tool(Family::Project)
        .aliases(&[
            ("namespace", "project"),
            ("includeResolved", "include_resolved"),
            ("convo", "conversation"),
        ])
        .command("notes list", &["query"])
        .example(example.clone()),
        placed(Op::new(
            "note_recall",
            Access::Read,
            "Recall the project's decisions, conventions and other notes",
            recall,
        ))
        .route(Method::Get, "/notes/recall")
        .tool(Family::Project)
        .example(example),
    ]
}

#[derive(Default, Deserialize, ToSchema)]
#[schema(as = NoteSelection)]
pub(super) struct Selection {
    /// Without one, the newest come first.
    pub query: Option<String>,
    #[serde(default)]
    pub r#type: Vec<NoteType>,
    /// Only this author's.
    pub author: Option<String>,
    /// Everyone's, as without `author`.
    #[serde(default)]
    pub all_authors: bool,
    #[serde(default)]
    pub include_resolved: bool,
    pub since: Option<Time>,
    /// The start of the id of the conversation that they are from.
    pub source_id: Option<String>,
    /// A part of its title.
    pub conversation: Option<String>,
    /// 20 by default, and at most 10,000.
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NoteView {
    pub id: String,
    pub version: i64,
    #[serde(flatten)]
    pub note: Note,
    pub scope: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classification: Option<Classification>,
    /// The commits that `link-commits` has linked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub implementations: Vec<Value>,
}

impl From<&Memory> for NoteView {
    fn from(memory: &Memory) -> Self {
        let fields = memory.fields();
        let note = Note {
            r#type: NoteType::of(fields),
            title: fields.title.clone(),
            text: NoteText::split(&fields.content),
            author: fields.metadata_text("author").unwrap_or(&memory.state.owner).to_owned(),
            date: fields.created_at.instant,
            provenance: Provenance::of(fields),
            resolved: is_resolved(memory),
            superseded_by: Vec::new(),
            in_conflict: memory.rivals.is_some(),
            has_newer_namesake: false,
        };
        let implementations = fields.metadata.get("implementations").and_then(Value::as_array).cloned();
        let scope = Audience::of(memory).scope;
        Self {
            id: memory.id.clone(),
            version: fields.version,
            note,
            scope,
            classification: fields.classification,
            implementations: implementations.unwrap_or_default(),
        }
    }
}

/// The memories as notes, each with its successors.
pub(super) async fn marked(call: &Call, found: &[Memory]) -> Result<Vec<NoteView>> {
    let (mut successors, mut views) = (succession::successors_of(call, found).await?, Vec::new());
    let outdated = namesakes::outdated(found.iter());
    for mut view in found.iter().map(NoteView::from) {
        view.note.has_newer_namesake = outdated.contains(&view.id);
        view.note.superseded_by = successors.remove(&view.id).unwrap_or_default();
        views.push(view);
    }
    Ok(views)
}

fn is_resolved(memory: &Memory) -> bool {
    memory.state.archived.as_ref().is_some_and(|it| it.reason == RESOLVED)
}

impl Selection {
    fn admits(&self, call: &Call, memory: &Memory) -> bool {
        let fields = memory.fields();
        let is_a_note = fields.memory_kind != Kind::Conversation
            && fields.carrier().is_none()
            && !matches!(Page::of(fields).kind(fields), PageKind::Slot | PageKind::Report);
        let is_wanted = memory.is_live(Time::now()) || (self.include_resolved && is_resolved(memory));
        if !(is_a_note && is_wanted && concerns(&call.caller, memory)) {
            return false;
        }
        let Note { r#type, author, date, provenance, .. } = NoteView::from(memory).note;
        let [id, title] =
            [provenance.conversation_id, provenance.conversation].map(Option::unwrap_or_default);
        // Folders of notes name their authors by slugs.
        let letters = |name: &str| name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        // Such folders also keep only the start of an id.
        let is_of = |start: &String| {
            !id.is_empty() && (id.starts_with(start) || (id.len() == 8 && start.starts_with(&id)))
        };
        (self.r#type.is_empty() || r#type.is_some_and(|it| self.r#type.contains(&it)))
            && (self.all_authors || self.author.iter().all(|name| letters(name) == letters(&author)))
            && self.since.is_none_or(|since| date >= since)
            && self.source_id.iter().all(is_of)
            && self.conversation.iter().all(|part| title.to_lowercase().contains(&part.to_lowercase()))
    }

    /// The best or the newest first, and how many there are.
    pub async fn find(&self, call: &Call, project: &Project) -> Result<(Vec<Memory>, usize)> {
        let limit = self.limit.unwrap_or(20).min(MAX_LISTED);
        let Some(query) = self.query.as_deref().filter(|it| !it.trim().is_empty()) else {
            return self.scan(call, project, limit, |_| true).await;
        };
        let mut found = self.ranked(call, project, query).await?;
        if self.include_resolved {
            let words = substance(query);
            let has_a_word = |it: &Memory| {
                !words.is_disjoint(&substance(&format!("{} {}", it.fields().title, it.fields().content)))
            };
            found.extend(self.scan(call, project, limit, |it| is_resolved(it) && has_a_word(it)).await?.0);
        }
        let total = found.len();
        found.truncate(limit);
        Ok((found, total))
    }

    async fn ranked(&self, call: &Call, project: &Project, query: &str) -> Result<Vec<Memory>> {
        let asking =
            Asking { query: query.to_owned(), namespace: Some(project.0.clone()), limit: self.limit };
        let asking = asking.amended_by(call, HookEvent::PreRecall).await?;
        let filter = Filter {
            // A hook that sends the query elsewhere has the last word.
            namespace: asking.namespace.clone().filter(|namespace| *namespace != project.0),
            project: Some(project.0.clone()),
            kinds: Kind::VARIANTS.iter().copied().filter(|kind| *kind != Kind::Conversation).collect(),
            ..Filter::new(call.caller.viewer())
        };
        let (text, mut found) = (rules::query("query", &asking.query)?, Vec::new());
        for candidates in CANDIDATES {
            found = retrieve(call, Question::plain(text, candidates), &filter).await?.found;
            let has_all = found.len() < candidates;
            found.retain(|it| self.admits(call, &it.memory));
            if has_all || found.len() >= self.limit.unwrap_or(20).min(CANDIDATES[0]) {
                break;
            }
        }
        asking.announce(call, HookEvent::PostRecall, &found).await;
        Ok(found.into_iter().map(|it| it.memory).collect())
    }

    pub async fn scan(
        &self,
        call: &Call,
        project: &Project,
        limit: usize,
        is_wanted: impl Fn(&Memory) -> bool,
    ) -> Result<(Vec<Memory>, usize)> {
        let all = in_project(call, project).push(" AND COALESCE(family, '') <> ?").bind(MINED_FAMILY);
        let (mut pages, mut found, mut total) = (Pages::of(all, 1000), Vec::new(), 0);
        while let Some(mut page) = pages.next(call.read().await?).await? {
            page.retain(|memory| self.admits(call, memory) && is_wanted(memory));
            total += page.len();
            found.append(&mut page);
            found.sort_by_cached_key(|it: &Memory| {
                (Reverse(it.fields().stated_at()), it.fields().title.clone())
            });
            found.truncate(limit);
        }
        Ok((found, total))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Notes {
    pub project: String,
    pub notes: Vec<NoteView>,
    /// Also of those past the limit.
    pub total: usize,
}

async fn list(call: Call, With(place, selection): With<Place, Selection>) -> Result<Notes> {
    let project = place.resolve(&call)?;
    let (found, total) = selection.find(&call, &project).await?;
    let is_recalled = |it: &&Memory| selection.query.is_some() && it.is_live(Time::now());
    count_accesses(&call, found.iter().filter(is_recalled), Time::now()).await?;
    Ok(Notes { project: project.0, notes: marked(&call, &found).await?, total })
}

#[derive(Deserialize, ToSchema)]
struct NoteQuestion {
    query: Option<String>,
    r#type: Option<NoteType>,
    limit: Option<usize>,
}

async fn recall(call: Call, With(place, asked): With<Place, NoteQuestion>) -> Result<Notes> {
    let (query, r#type, limit) = (asked.query, Vec::from_iter(asked.r#type), asked.limit.or(Some(10)));
    list(call, With(place, Selection { query, r#type, limit, ..Selection::default() })).await
}
