//! One search over a project's pages, its other memories, and what was said and done in its sessions.

use std::collections::{HashMap, HashSet};

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Memory, PAGE_FAMILIES, PageKind, Time, is_backstage, rules};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::ops::recall::count_accesses;
use ai_memory_engine::recall::asking::Asking;
use ai_memory_engine::recall::hits::{Found, rounded};
use ai_memory_engine::recall::retrieval::{Question, RecallMode, Retrieved, retrieve};
use ai_memory_search::{Explanation, Filter, Indexable, Lifetime, Query, View};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::store::PageHead;
use crate::sessions::observation::Seen;
use crate::sessions::place::{Place, Project};
use crate::sessions::record::{self, Record};
use crate::sessions::withdrawal::drop_withdrawn;
use crate::sessions::{EXAMPLE_PROJECT, placed, session};

const MAX_RESULTS: usize = 100;
const MAX_SCOPES: usize = 25;
/// Many hits may be of one session.
const MORE_HITS: usize = 100;
/// The earlier texts of so many pages are searched: those that changed last.
const MAX_PAGES_WITH_A_PAST: usize = 200;
const MAX_TEXTS_PER_PAGE: usize = 20;
const WEIGHT_OF_THE_PAST: f32 = 0.65;

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "query",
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
struct Asked {
    /// A question, or some words.
    query: String,
    /// 10 by default, and at most 100.
    limit: Option<usize>,
    /// Search these projects instead.
    #[serde(default)]
    scopes: Vec<String>,
    /// Search every project.
    #[serde(default)]
    global: bool,
    kind: Option<PageKind>,
    tag: Option<String>,
    /// Search what was known then.
    as_of: Option<Time>,
    /// Also pages' earlier texts, and the archive.
    #[serde(default)]
    include_superseded: bool,
    /// Add each score by part.
    #[serde(default)]
    explain: bool,
}

#[derive(Serialize, ToSchema)]
struct PageHit {
    #[serde(flatten)]
    head: PageHead,
    score: f64,
    /// Its signer, or else its owner.
    author: String,
    signed: bool,
    /// The part that matches best. For a session's page it may be of an observation.
    snippet: String,
    /// Whether this is an earlier text, is in the archive, or has a successor.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    superseded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    explain: Option<Explanation>,
}

#[derive(Serialize, ToSchema)]
struct PageHits {
    hits: Vec<PageHit>,
    count: usize,
    mode: RecallMode,
}

struct Candidate {
    found: Found,
    snippet: String,
    is_superseded: bool,
    /// For an observation, the id of its session's record.
    session: Option<String>,
}

impl Candidate {
    fn new(found: Found, query: &Query) -> Self {
        let fields = found.memory.fields();
        let mut snippet = ai_memory_search::best_passage(&fields.content, query, &found.hit.sentences)
            .unwrap_or_else(|| fields.content.clone());
        if is_backstage(&fields.namespace) && snippet != fields.title {
            snippet = format!("{}\n{snippet}", fields.title);
        }
        let session = Record::<Seen>::of(found.memory.clone()).map(|seen| seen.label.session);
        Self { is_superseded: !found.memory.is_live(Time::now()), found, snippet, session }
    }
}

async fn query(call: Call, With(place, asked): With<Place, Asked>) -> Result<PageHits> {
    let (candidates, mode) = search_in(&call, place.resolve(&call)?, &asked).await?;
    if asked.as_of.is_none() {
        let read = candidates.iter().filter(|it| !it.is_superseded).map(|it| &it.found.memory);
        count_accesses(&call, read.filter(|it| !is_backstage(&it.fields().namespace)), Time::now()).await?;
    }
    let show = |Candidate { found: Found { memory, hit }, snippet, is_superseded, .. }| PageHit {
        head: (&memory).into(),
        author: memory.state.signed_by.clone().unwrap_or_else(|| memory.state.owner.clone()),
        signed: memory.state.signed_by.is_some(),
        score: rounded(hit.parts.total()),
        snippet,
        superseded: is_superseded || !hit.superseded_by.is_empty(),
        explain: asked.explain.then(|| hit.parts.map(|part| rounded(part) as f32)),
    };
    Ok(PageHits { count: candidates.len(), hits: candidates.into_iter().map(show).collect(), mode })
}

pub(crate) async fn best(call: &Call, project: Project, query: String) -> Result<Option<Memory>> {
    let (mut candidates, _) =
        search_in(call, project, &Asked { query, limit: Some(1), ..Asked::default() }).await?;
    Ok(candidates.pop().map(|best| best.found.memory))
}

async fn search_in(call: &Call, project: Project, asked: &Asked) -> Result<(Vec<Candidate>, RecallMode)> {
    rules::query("query", &asked.query)?;
    rules::at_most("scopes", asked.scopes.len(), MAX_SCOPES)?;
    asked.scopes.iter().try_for_each(|scope| rules::namespace("scopes", scope))?;
    let namespace = (!asked.global).then(|| asked.scopes.first().cloned().unwrap_or(project.0));
    let asking = Asking { query: asked.query.clone(), namespace: namespace.clone(), limit: asked.limit };
    let asking = asking.amended_by(call, HookEvent::PreRecall).await?;
    let (as_of, limit) =
        (asked.as_of.filter(|time| *time < Time::now()), asking.limit.unwrap_or(10).min(MAX_RESULTS));
    let is_of_the_project = asked.scopes.is_empty() && asking.namespace == namespace;
    let filter = Filter {
        project: namespace.clone().filter(|_| is_of_the_project),
        now: as_of.unwrap_or_else(Time::now),
        as_of,
        // A hook that sends the query elsewhere has the last word.
        other_namespaces: if asking.namespace == namespace { asked.scopes.clone() } else { Vec::new() },
        namespace: asking.namespace.clone().filter(|_| !is_of_the_project),
        with_ancestors: true,
        with_logs: asked.kind.is_none(),
        lifetime: Lifetime::including_archived(asked.include_superseded),
        page_kind: asked.kind,
        tags: Vec::from_iter(asked.tag.clone().filter(|tag| !tag.is_empty())),
        ..Filter::new(call.caller.viewer())
    };
    let text = rules::query("query", &asking.query)?;
    let question = Question::plain(text, limit + MORE_HITS);
    let Retrieved { found, query, mode, .. } = retrieve(call, question, &filter).await?;
    asking.announce(call, HookEvent::PostRecall, &found).await;
    let mut candidates =
        by_page(call, &filter, found.into_iter().map(|found| Candidate::new(found, &query)).collect())
            .await?;
    if asked.include_superseded {
        candidates.extend(earlier_texts(call, &query, &filter, limit).await?);
        candidates.sort_by(|a, b| b.found.hit.parts.total().total_cmp(&a.found.hit.parts.total()));
    }
    candidates.truncate(limit);
    Ok((candidates, mode))
}

/// A session counts once, for its page, with the best of its matches. One that has no page yet stands for itself.
async fn by_page(call: &Call, filter: &Filter, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
    drop_withdrawn(call, &mut candidates, |it| it.session.as_ref()).await?;
    let page_of = |it: &Candidate| it.session.as_ref().map(|id| session::page_id(call.caller.tenant, id));
    let stands_for =
        Vec::from_iter(candidates.iter().map(|it| page_of(it).unwrap_or_else(|| it.found.memory.id.clone())));
    let wanted = candidates
        .iter()
        .zip(&stands_for)
        .filter(|(it, id)| it.found.memory.id != **id)
        .map(|(_, id)| id.clone());
    let pages = memories::load(&mut call.read().await?, &Vec::from_iter(wanted)).await?.into_iter();
    let is_shown =
        |page: &Memory| filter.viewer.sees(page) && filter.as_of.is_none_or(|time| page.updated_at <= time);
    let mut pages: HashMap<String, Memory> =
        pages.filter(is_shown).map(|page| (page.id.clone(), page)).collect();
    let (mut ids, mut met) = (stands_for.into_iter(), HashSet::new());
    candidates.retain_mut(|candidate| {
        let id = ids.next().unwrap_or_default();
        if let Some(page) = pages.remove(&id) {
            candidate.found.memory = page;
        }
        met.insert(id)
    });
    Ok(candidates)
}

async fn earlier_texts(call: &Call, query: &Query, filter: &Filter, limit: usize) -> Result<Vec<Candidate>> {
    let pages = memories::of_families(record::visible(call, memories::select()), PAGE_FAMILIES)
        .push(" AND updated_at > created_at");
    let asked =
        Vec::from_iter(filter.namespace.iter().chain(&filter.project).chain(&filter.other_namespaces));
    let pages = if asked.is_empty() { pages } else { pages.and_among("namespace", asked) };
    let (mut conn, mut rows) = (call.read().await?, Vec::new());
    for page in conn
        .map(pages.push(" ORDER BY updated_at DESC LIMIT ?").bind(MAX_PAGES_WITH_A_PAST), memories::decode)
        .await?
    {
        let mut texts = HashSet::from([page.fields().content.clone()]);
        for past in revisions::page(&mut conn, &page.id, MAX_TEXTS_PER_PAGE, 0).await? {
            let (state, updated_at) = (past.revision.state, past.revision.stamp);
            if filter.as_of.is_none_or(|time| updated_at <= time)
                && texts.insert(state.fields.content.clone())
            {
                // Each has its own readers, whom the filter checks.
                rows.push(Indexable::bare(Memory {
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
        hit.parts = hit.parts.map(|part| part * WEIGHT_OF_THE_PAST);
        let found = Found { memory: Memory { id: past.revision.clone(), ..past.clone() }, hit };
        Some(Candidate { is_superseded: true, ..Candidate::new(found, query) })
    };
    Ok(ai_memory_search::rank(&View::of(&rows), query, filter, limit)
        .into_iter()
        .filter_map(candidate)
        .collect())
}
