//! The `query` operation: one search over a project's pages, its other memories and its sessions'
//! observations.

use std::collections::{HashMap, HashSet};

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Family, Memory, PAGE_FAMILY_PREFIX, PageKind, Time, is_session_namespace, rules,
};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::ops::recall::count_accesses;
use ai_memory_engine::recall::hits::{Assessment, LoadedHit, round_score};
use ai_memory_engine::recall::query_hooks::HookQuery;
use ai_memory_engine::recall::retrieval::{RecallMode, RetrievalRequest, Retrieved, retrieve};
use ai_memory_search::{Explanation, Filter, Indexable, Lifetime, Query, View};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::store::PageHead;
use crate::sessions::deletion::drop_hidden;
use crate::sessions::observation::ObservationLabel;
use crate::sessions::project_ref::{Project, ProjectRef};
use crate::sessions::record::{self, Record};
use crate::sessions::{EXAMPLE_PROJECT, session, with_project_options};

const MAX_RESULTS: usize = 100;
const MAX_SCOPES: usize = 25;
/// How many hits are fetched beyond the limit, since many of them may collapse into one session.
const EXTRA_HITS: usize = 100;
/// How many pages have their old revisions searched. The most recently changed pages are chosen.
const MAX_PAGES_IN_HISTORY_SEARCH: usize = 200;
const MAX_TEXTS_PER_PAGE: usize = 20;
const OLD_REVISION_WEIGHT: f32 = 0.65;

pub const QUERY: OpId<With<ProjectRef, PageQueryRequest>, PageQueryResponse> = OpId::new("query");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            QUERY,
            Access::Read,
            "Search this project's pages, memories and past sessions",
            query,
        ))
        .excluding(&[("global", &["scopes"])])
        .route(Method::Post, "/query")
        .tool(Family::Sessions)
        .command("query", &["query"])
        .example(json!({ "project": EXAMPLE_PROJECT, "query": "why are prices integers?" })),
    ]
}

#[derive(Default, Deserialize, ToSchema)]
#[schema(as = PageQuery)]
pub struct PageQueryRequest {
    /// A question or keywords to search for.
    query: String,
    /// The most results to return. The default is 10, and the maximum 100.
    limit: Option<usize>,
    /// Projects to search instead of the current project.
    #[serde(default)]
    scopes: Vec<String>,
    /// Search every project.
    #[serde(default)]
    global: bool,
    kind: Option<PageKind>,
    /// Only pages with this tag.
    tag: Option<String>,
    /// Search the pages as they were at this time.
    as_of: Option<Time>,
    /// Also search earlier versions of pages, and the archive.
    #[serde(default)]
    include_superseded: bool,
    /// Include a breakdown of each score.
    #[serde(default)]
    explain: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PageHit {
    #[serde(flatten)]
    pub head: PageHead,
    pub score: f64,
    #[serde(flatten)]
    pub assessment: Assessment,
    /// The page's signer, or its owner if the page is unsigned.
    pub author: String,
    pub signed: bool,
    /// The passage that matches best. For a session's page, the passage may come from an observation.
    pub snippet: String,
    /// Whether the result is an earlier version, is archived, or has a successor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub superseded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<Explanation>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PageQueryResponse {
    pub hits: Vec<PageHit>,
    pub count: usize,
    pub mode: RecallMode,
}

struct Candidate {
    found: LoadedHit,
    snippet: String,
    is_superseded: bool,
    /// If the hit is an observation, the record id of its session.
    session: Option<String>,
}

impl Candidate {
    fn new(found: LoadedHit, query: &Query) -> Self {
        let fields = found.memory.fields();
        let mut snippet =
            ai_memory_search::best_passage(&fields.content, query, &found.hit.sentence_similarities)
                .unwrap_or_else(|| fields.content.clone());
        if is_session_namespace(&fields.namespace) && snippet != fields.title {
            snippet = format!("{}\n{snippet}", fields.title);
        }
        let session = Record::<ObservationLabel>::from_memory(found.memory.clone())
            .map(|observation| observation.label.session);
        Self { is_superseded: !found.memory.is_live(Time::now()), found, snippet, session }
    }
}

async fn query(
    ctx: RequestContext,
    With(project_ref, request): With<ProjectRef, PageQueryRequest>,
) -> Result<PageQueryResponse> {
    let (candidates, mode) = search_project(&ctx, project_ref.resolve(&ctx)?, &request).await?;
    if request.as_of.is_none() {
        let read = candidates
            .iter()
            .filter(|it| !it.is_superseded && !it.found.hit.is_weak())
            .map(|it| &it.found.memory);
        count_accesses(&ctx, read.filter(|it| !is_session_namespace(&it.fields().namespace)), Time::now())
            .await?;
    }
    let show = |Candidate { found: LoadedHit { memory, hit }, snippet, is_superseded, .. }| PageHit {
        head: (&memory).into(),
        author: memory.state.signed_by.clone().unwrap_or_else(|| memory.state.owner.clone()),
        signed: memory.state.signed_by.is_some(),
        score: round_score(hit.parts.total()),
        assessment: Assessment::from(&hit),
        snippet,
        superseded: is_superseded || !hit.superseded_by.is_empty(),
        explain: request.explain.then(|| hit.parts.map(|part| round_score(part) as f32)),
    };
    Ok(PageQueryResponse { count: candidates.len(), hits: candidates.into_iter().map(show).collect(), mode })
}

pub(crate) async fn best_match(
    ctx: &RequestContext,
    project: Project,
    query: String,
) -> Result<Option<Memory>> {
    let (mut candidates, _) = search_project(
        ctx,
        project,
        &PageQueryRequest { query, limit: Some(1), ..PageQueryRequest::default() },
    )
    .await?;
    Ok(candidates.pop().map(|best| best.found.memory))
}

async fn search_project(
    ctx: &RequestContext,
    project: Project,
    request: &PageQueryRequest,
) -> Result<(Vec<Candidate>, RecallMode)> {
    rules::query("query", &request.query)?;
    rules::at_most("scopes", request.scopes.len(), MAX_SCOPES)?;
    request.scopes.iter().try_for_each(|scope| rules::namespace("scopes", scope))?;
    let namespace = (!request.global).then(|| request.scopes.first().cloned().unwrap_or(project.0));
    let asking =
        HookQuery { query: request.query.clone(), namespace: namespace.clone(), limit: request.limit };
    let asking = asking.run_pre_hooks(ctx, HookEvent::PreRecall).await?;
    let as_of = request.as_of.filter(|time| *time < Time::now());
    let limit = asking.limit.unwrap_or(10).min(MAX_RESULTS);
    let is_of_the_project = request.scopes.is_empty() && asking.namespace == namespace;
    let filter = Filter {
        project: namespace.clone().filter(|_| is_of_the_project),
        now: as_of.unwrap_or_else(Time::now),
        as_of,
        // If an operator's hook redirected the query to another namespace, that overrides the request's
        // `scopes`.
        other_namespaces: if asking.namespace == namespace { request.scopes.clone() } else { Vec::new() },
        namespace: asking.namespace.clone().filter(|_| !is_of_the_project),
        with_ancestors: true,
        with_session_logs: request.kind.is_none(),
        lifetime: Lifetime::including_archived(request.include_superseded),
        page_kind: request.kind,
        tags: Vec::from_iter(request.tag.clone().filter(|tag| !tag.is_empty())),
        ..Filter::new(ctx.caller.viewer())
    };
    let text = rules::query("query", &asking.query)?;
    let question = RetrievalRequest::new(text, limit + EXTRA_HITS);
    let Retrieved { found, query, mode, .. } = retrieve(ctx, question, &filter).await?;
    asking.run_post_hooks(ctx, HookEvent::PostRecall, &found).await;
    let mut candidates = collapse_sessions(
        ctx,
        &filter,
        found.into_iter().map(|found| Candidate::new(found, &query)).collect(),
    )
    .await?;
    if request.include_superseded {
        candidates.extend(search_old_revisions(ctx, &query, &filter, limit).await?);
        candidates.sort_by(|a, b| b.found.hit.parts.total().total_cmp(&a.found.hit.parts.total()));
    }
    candidates.truncate(limit);
    Ok((candidates, mode))
}

/// Collapses the hits of each session into its best one, which is shown as the session's page. If the session
/// has no page yet, the best observation is shown instead.
async fn collapse_sessions(
    ctx: &RequestContext,
    filter: &Filter,
    mut candidates: Vec<Candidate>,
) -> Result<Vec<Candidate>> {
    drop_hidden(ctx, &mut candidates, |it| it.session.as_ref()).await?;
    let page_of = |it: &Candidate| it.session.as_ref().map(|id| session::page_id(ctx.caller.tenant, id));
    let group_ids =
        Vec::from_iter(candidates.iter().map(|it| page_of(it).unwrap_or_else(|| it.found.memory.id.clone())));
    let wanted = candidates
        .iter()
        .zip(&group_ids)
        .filter(|(it, id)| it.found.memory.id != **id)
        .map(|(_, id)| id.clone());
    let pages = memories::load(&mut ctx.read().await?, &Vec::from_iter(wanted)).await?.into_iter();
    let is_shown =
        |page: &Memory| filter.viewer.sees(page) && filter.as_of.is_none_or(|time| page.updated_at <= time);
    let mut pages: HashMap<String, Memory> =
        pages.filter(is_shown).map(|page| (page.id.clone(), page)).collect();
    let mut ids = group_ids.into_iter();
    let mut seen_ids = HashSet::new();
    candidates.retain_mut(|candidate| {
        let id = ids.next().unwrap_or_default();
        if let Some(page) = pages.remove(&id) {
            candidate.found.memory = page;
        }
        seen_ids.insert(id)
    });
    Ok(candidates)
}

async fn search_old_revisions(
    ctx: &RequestContext,
    query: &Query,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Candidate>> {
    let pages =
        memories::of_families(record::restrict_to_visible(ctx, memories::select()), PAGE_FAMILY_PREFIX)
            .push(" AND updated_at > created_at");
    let request =
        Vec::from_iter(filter.namespace.iter().chain(&filter.project).chain(&filter.other_namespaces));
    let pages = if request.is_empty() { pages } else { pages.and_in_unindexed("namespace", request) };
    let mut conn = ctx.read().await?;
    let mut rows = Vec::new();
    for page in conn
        .map(
            pages.push(" ORDER BY updated_at DESC LIMIT ?").bind(MAX_PAGES_IN_HISTORY_SEARCH),
            memories::decode,
        )
        .await?
    {
        let mut texts = HashSet::from([page.fields().content.clone()]);
        for past in revisions::page(&mut conn, &page.id, MAX_TEXTS_PER_PAGE, 0).await? {
            let state = past.revision.state;
            let updated_at = past.revision.stamp;
            if filter.as_of.is_none_or(|time| updated_at <= time)
                && texts.insert(state.fields.content.clone())
            {
                // Each old revision keeps its own scope and grants, which the filter checks.
                rows.push(Indexable::from_memory(Memory {
                    id: rows.len().to_string(),
                    revision: page.id.clone(),
                    state,
                    updated_at,
                    ..page.clone()
                }));
            }
        }
    }
    let candidate = |mut hit: ai_memory_search::Hit| {
        let past = &rows.get(hit.id.parse::<usize>().ok()?)?.memory;
        hit.parts = hit.parts.map(|part| part * OLD_REVISION_WEIGHT);
        let found = LoadedHit { memory: Memory { id: past.revision.clone(), ..past.clone() }, hit };
        Some(Candidate { is_superseded: true, ..Candidate::new(found, query) })
    };
    Ok(ai_memory_search::rank(&View::from_rows(&rows), query, filter, limit)
        .hits
        .into_iter()
        .filter_map(candidate)
        .collect())
}
