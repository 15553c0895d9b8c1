//! Searches and lists a project's notes.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::sessions::record::restrict_to_visible;
use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::LEARNT_FAMILY;
use ai_memory_core::model::{
    Audience, Classification, Family, Kind, MINED_FAMILY, Memory, Note, NoteText, NoteType, Page, PageKind,
    Provenance, RESOLVED, Scope, Time, metadata, rules,
};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::ops::recall::count_accesses;
use ai_memory_engine::recall::hits::{Assessment, LoadedHit};
use ai_memory_engine::recall::query_hooks::HookQuery;
use ai_memory_engine::recall::retrieval::{RetrievalRequest, retrieve};
use ai_memory_engine::recall::supersession;
use ai_memory_engine::write::same_title;
use ai_memory_search::{Filter, content_terms};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories::{self, Pager};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantArray;
use utoipa::ToSchema;

use super::select_in_project;
use crate::sessions::{EXAMPLE_PROJECT, Project, ProjectRef, is_own_or_shared, with_project_options};

pub const MAX_LISTED: usize = 10_000;
/// How many search results are fetched before the other filters apply. The second limit is tried if too few
/// results pass the first time.
const CANDIDATE_LIMITS: [usize; 2] = [300, MAX_LISTED];

/// The metadata key under which a note lists the commits that carried it out.
pub const COMMITS_KEY: &str = "implementations";

pub const NOTE_SEARCH_MEMORIES: OpId<With<ProjectRef, NoteSearchRequest>, NoteListResponse> =
    OpId::new("note_search_memories");
pub const NOTE_RECALL: OpId<With<ProjectRef, NoteRecallRequest>, NoteListResponse> = OpId::new("note_recall");

pub fn ops() -> Vec<Op> {
    let example = json!({ "project": EXAMPLE_PROJECT, "query": "integer cents" });
    vec![
        with_project_options(Op::new(
            NOTE_SEARCH_MEMORIES,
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
        with_project_options(Op::new(
            NOTE_RECALL,
            Access::Read,
            "Recall the project's decisions, conventions and other notes",
            recall,
        ))
        .route(Method::Get, "/notes/recall")
        .reads_local_dates()
        .tool(Family::Project)
        .example(example),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
#[schema(as = NoteSelection)]
pub struct NoteSearchRequest {
    /// The text to search for. Without a query, the newest notes come first.
    pub query: Option<String>,
    /// Only notes of these types.
    #[serde(default)]
    pub r#type: Vec<NoteType>,
    /// Only notes by this author.
    pub author: Option<String>,
    /// Include every author's notes, which is the same as omitting `author`.
    #[serde(default)]
    pub all_authors: bool,
    /// Include resolved notes.
    #[serde(default)]
    pub include_resolved: bool,
    pub since: Option<Time>,
    /// Only notes from a conversation whose id starts with this text.
    pub source_id: Option<String>,
    /// Only notes from a conversation whose title contains this text.
    pub conversation: Option<String>,
    /// The most notes to return, up to 10,000. The default is 20.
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
    /// The commits that `link-commits` has linked to the note.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub implementations: Vec<Value>,
    /// With a query, how far the note can be relied on as an answer.
    #[serde(flatten)]
    pub assessment: Assessment,
}

impl From<&Memory> for NoteView {
    fn from(memory: &Memory) -> Self {
        let fields = memory.fields();
        let note = Note {
            r#type: NoteType::from_fields(fields),
            title: fields.title.clone(),
            text: NoteText::split(&fields.content),
            author: metadata::NOTE_AUTHOR.text(&fields.metadata).unwrap_or(&memory.state.owner).to_owned(),
            date: fields.created_at.instant,
            provenance: Provenance::from_fields(fields),
            resolved: is_resolved(memory),
            inferred: fields.is_inferred(),
            superseded_by: Vec::new(),
            in_conflict: memory.rivals.is_some(),
            has_newer_namesake: false,
            feedback: Page::from_fields(fields).complaint(),
        };
        let implementations = fields.metadata.get(COMMITS_KEY).and_then(Value::as_array).cloned();
        let scope = Audience::from_memory(memory).scope;
        Self {
            id: memory.id.clone(),
            version: fields.version,
            note,
            scope,
            classification: fields.classification,
            implementations: implementations.unwrap_or_default(),
            assessment: Assessment::default(),
        }
    }
}

/// Converts memories to note views, marking those that are superseded or have a newer note with the same
/// title.
pub(super) async fn load_views(ctx: &RequestContext, found: &FoundNotes) -> Result<Vec<NoteView>> {
    let FoundNotes { memories: found, assessments, .. } = found;
    let mut successors = supersession::successors_of(ctx, found).await?;
    let mut views = Vec::new();
    let outdated = same_title::outdated_ids(found.iter());
    for mut view in found.iter().map(NoteView::from) {
        view.note.has_newer_namesake = outdated.contains(&view.id);
        view.note.superseded_by = successors.remove(&view.id).unwrap_or_default();
        view.assessment = assessments.get(&view.id).cloned().unwrap_or_default();
        views.push(view);
    }
    Ok(views)
}

/// The kinds of memory that can be notes. Turns of chats and summaries of sessions are not.
pub(crate) fn note_kinds() -> Vec<Kind> {
    Kind::VARIANTS.iter().copied().filter(|kind| *kind != Kind::Conversation).collect()
}

/// Lists the caller's own learnt notes in a project, the last changed first.
pub(crate) async fn newest_learnt(
    ctx: &RequestContext,
    project: &Project,
    limit: usize,
) -> Result<Vec<Memory>> {
    let query = memories::of_family(restrict_to_visible(ctx, memories::select()), LEARNT_FAMILY)
        .and_in_unindexed("namespace", [&project.0]);
    let query = query.push(" ORDER BY updated_at DESC LIMIT ?").bind(limit);
    let mut found = ctx.read().await?.map(query, memories::decode).await?;
    found.retain(|memory| ctx.caller.counts_as_own(memory));
    Ok(found)
}

fn is_resolved(memory: &Memory) -> bool {
    memory.state.archived.as_ref().is_some_and(|it| it.reason == RESOLVED)
}

pub struct FoundNotes {
    pub memories: Vec<Memory>,
    /// The assessment of each memory that a query found, by id.
    assessments: HashMap<String, Assessment>,
    /// The number of matching notes, including those beyond the limit.
    pub total: usize,
}

impl NoteSearchRequest {
    fn matches(&self, ctx: &RequestContext, memory: &Memory) -> bool {
        let fields = memory.fields();
        let is_a_note = fields.memory_kind != Kind::Conversation
            && fields.attachment_kind().is_none()
            && !matches!(Page::from_fields(fields).kind(fields), PageKind::Slot | PageKind::Report);
        let is_wanted = memory.is_live(Time::now()) || (self.include_resolved && is_resolved(memory));
        if !(is_a_note && is_wanted && is_own_or_shared(&ctx.caller, memory)) {
            return false;
        }
        let Note { r#type, author, date, provenance, .. } = NoteView::from(memory).note;
        let [id, title] =
            [provenance.conversation_id, provenance.conversation].map(Option::unwrap_or_default);
        // Authors are compared by letters and digits only, because imported note folders name them by slugs.
        let letters = |name: &str| name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        // Imported note folders keep only the first 8 characters of a conversation's id.
        let is_of = |start: &String| {
            !id.is_empty() && (id.starts_with(start) || (id.len() == 8 && start.starts_with(&id)))
        };
        (self.r#type.is_empty() || r#type.is_some_and(|it| self.r#type.contains(&it)))
            && (self.all_authors || self.author.iter().all(|name| letters(name) == letters(&author)))
            && self.since.is_none_or(|since| date >= since)
            && self.source_id.iter().all(is_of)
            && self.conversation.iter().all(|part| title.to_lowercase().contains(&part.to_lowercase()))
    }

    /// Returns the matching notes up to the limit. They are ordered by relevance if
    /// there is a query, and otherwise newest first.
    pub async fn find(&self, ctx: &RequestContext, project: &Project) -> Result<FoundNotes> {
        let limit = self.limit.unwrap_or(20).min(MAX_LISTED);
        let Some(query) = self.query.as_deref().filter(|it| !it.trim().is_empty()) else {
            let (memories, total) = self.scan(ctx, project, limit, |_| true).await?;
            return Ok(FoundNotes { memories, assessments: HashMap::new(), total });
        };
        let hits = self.search_ranked(ctx, project, query).await?;
        let assessments = hits.iter().map(|it| (it.memory.id.clone(), Assessment::from(&it.hit))).collect();
        let mut found = Vec::from_iter(hits.into_iter().map(|it| it.memory));
        if self.include_resolved {
            let words = content_terms(query);
            let has_a_word = |it: &Memory| {
                !words.is_disjoint(&content_terms(&format!("{} {}", it.fields().title, it.fields().content)))
            };
            found.extend(self.scan(ctx, project, limit, |it| is_resolved(it) && has_a_word(it)).await?.0);
        }
        let total = found.len();
        found.truncate(limit);
        Ok(FoundNotes { memories: found, assessments, total })
    }

    async fn search_ranked(
        &self,
        ctx: &RequestContext,
        project: &Project,
        query: &str,
    ) -> Result<Vec<LoadedHit>> {
        let asking =
            HookQuery { query: query.to_owned(), namespace: Some(project.0.clone()), limit: self.limit };
        let asking = asking.run_pre_hooks(ctx, HookEvent::PreRecall).await?;
        let filter = Filter {
            // If an operator's hook redirected the query to another namespace, that namespace applies.
            namespace: asking.namespace.clone().filter(|namespace| *namespace != project.0),
            project: Some(project.0.clone()),
            kinds: note_kinds(),
            ..Filter::new(ctx.caller.viewer())
        };
        let text = rules::query("query", &asking.query)?;
        let mut found = Vec::new();
        for candidates in CANDIDATE_LIMITS {
            found = retrieve(ctx, RetrievalRequest::new(text, candidates), &filter).await?.found;
            let has_all = found.len() < candidates;
            found.retain(|it| self.matches(ctx, &it.memory));
            if has_all || found.len() >= self.limit.unwrap_or(20).min(CANDIDATE_LIMITS[0]) {
                break;
            }
        }
        asking.run_post_hooks(ctx, HookEvent::PostRecall, &found).await;
        Ok(found)
    }

    /// Reads all of the project's notes, and returns the newest `limit` that match, with the total number of
    /// matches.
    pub async fn scan(
        &self,
        ctx: &RequestContext,
        project: &Project,
        limit: usize,
        is_wanted: impl Fn(&Memory) -> bool,
    ) -> Result<(Vec<Memory>, usize)> {
        let all = select_in_project(ctx, project).push(" AND COALESCE(family, '') <> ?").bind(MINED_FAMILY);
        let mut pages = Pager::new(all, 1000);
        let mut found = Vec::new();
        let mut total = 0;
        while let Some(mut page) = pages.next(ctx.read().await?).await? {
            page.retain(|memory| self.matches(ctx, memory) && is_wanted(memory));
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
pub struct NoteListResponse {
    pub project: String,
    pub notes: Vec<NoteView>,
    /// The number of matching notes, including those beyond the limit.
    pub total: usize,
}

async fn list(
    ctx: RequestContext,
    With(project_ref, selection): With<ProjectRef, NoteSearchRequest>,
) -> Result<NoteListResponse> {
    let project = project_ref.resolve(&ctx)?;
    let found = selection.find(&ctx, &project).await?;
    let is_recalled = |it: &&Memory| found.assessments.get(&it.id).is_some_and(|assessment| !assessment.weak);
    count_accesses(&ctx, found.memories.iter().filter(is_recalled), Time::now()).await?;
    Ok(NoteListResponse { project: project.0, notes: load_views(&ctx, &found).await?, total: found.total })
}

#[derive(Deserialize, ToSchema)]
pub struct NoteRecallRequest {
    query: Option<String>,
    r#type: Option<NoteType>,
    limit: Option<usize>,
}

async fn recall(
    ctx: RequestContext,
    With(project_ref, request): With<ProjectRef, NoteRecallRequest>,
) -> Result<NoteListResponse> {
    let query = request.query;
    let r#type = Vec::from_iter(request.r#type);
    let limit = request.limit.or(Some(10));
    list(ctx, With(project_ref, NoteSearchRequest { query, r#type, limit, ..NoteSearchRequest::default() }))
        .await
}
