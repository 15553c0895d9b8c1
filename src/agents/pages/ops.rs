//! Reading and writing pages by their paths.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Memory, Page, PageTier, Time, rules};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::ops::recall::count_accesses;
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::query;
use super::store::{self, PageHead, PageWrite, checked_path, version_of};
use crate::sessions::listing::Limit;
use crate::sessions::place::Place;
use crate::sessions::record::{self, Record};
use crate::sessions::session::{self, Session};
use crate::sessions::{EXAMPLE_PATH, EXAMPLE_PROJECT, placed, until_it_lands, withdrawal};

pub fn ops() -> Vec<Op> {
    let of_page = |op: Op| {
        placed(op).tool(Family::Sessions).example(json!({ "project": EXAMPLE_PROJECT, "path": EXAMPLE_PATH }))
    };
    vec![
        of_page(Op::new("read_page", Access::Read, "Read a page, by its path or as the best for a query", read))
            .route(Method::Get, "/page")
            .command("pages read", &["path"]),
        of_page(Op::new("write_page", Access::Write, "Write a Markdown page. Its old text stays in its history", write))
            .route(Method::Put, "/page")
            .authoring(Authoring::Edits)
            .holdable()
            .command("pages write", &["path"])
            .says("wrote {path} in {project}")
            .example(json!({ "project": EXAMPLE_PROJECT, "path": EXAMPLE_PATH, "body": "# Integer cents\nFloats drifted." })),
        of_page(Op::new("delete_page", Access::Write, "Erase a page for good. A session's takes what was captured along", delete))
            .route(Method::Delete, "/page")
            .holdable()
            .command("pages delete", &["path"])
            .says("deleted {id}"),
        placed(Op::new("recent", Access::Read, "List the pages and memories that changed last", recent))
            .route(Method::Get, "/pages")
            .tool(Family::Sessions)
            .command("pages list", &[])
            .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = WikiPage)]
pub(crate) struct PageView {
    #[serde(flatten)]
    head: PageHead,
    /// Stands for this text, in `expected_page_id`.
    page_id: String,
    tier: Option<PageTier>,
    tags: Vec<String>,
    entities: Vec<String>,
    salience: f64,
    owner: String,
    expires_at: Option<Time>,
}

impl From<&Memory> for PageView {
    fn from(memory: &Memory) -> Self {
        let (fields, page) = (memory.fields(), Page::of(memory.fields()));
        Self {
            head: memory.into(),
            page_id: version_of(memory),
            tier: page.tier,
            tags: fields.tags.clone(),
            salience: page.salience(),
            entities: page.entities,
            owner: memory.state.owner.clone(),
            expires_at: fields.expires_at,
        }
    }
}

#[derive(Deserialize, ToSchema)]
struct Reading {
    /// Or a memory's id.
    path: Option<String>,
    query: Option<String>,
    max_chars: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct PageText {
    #[serde(flatten)]
    page: PageView,
    body: String,
    truncated: bool,
}

async fn read(call: Call, With(place, reading): With<Place, Reading>) -> Result<PageText> {
    let project = place.resolve(&call)?;
    let memory = match [reading.path, reading.query].map(|text| text.filter(|text| !text.is_empty())) {
        [Some(path), _] => store::named(&call, &project, &path).await?,
        [None, Some(text)] => query::best(&call, project, text)
            .await?
            .ok_or_else(|| Error::not_found("a page for that query"))?,
        [None, None] => return Err(Error::invalid("path", "is required, unless there is a query")),
    };
    count_accesses(&call, [&memory].into_iter(), Time::now()).await?;
    let whole = &memory.fields().content;
    let body: String = whole.chars().take(reading.max_chars.unwrap_or(usize::MAX)).collect();
    Ok(PageText { page: (&memory).into(), truncated: body.len() < whole.len(), body })
}

#[derive(Deserialize, ToSchema)]
struct PageInput {
    /// Such as `decisions/cents.md`. Other folders: gotchas, procedures, concepts, notes, _rules, and _slots, which are yours alone and start every session.
    path: String,
    /// Markdown. `[[path]]` links to a page.
    body: String,
    /// By default, its heading.
    title: Option<String>,
    tier: Option<PageTier>,
    tags: Option<Vec<String>>,
    /// Names that it is found by.
    entities: Option<Vec<String>>,
    /// It starts every session, and does not fade.
    pinned: Option<bool>,
    expires_at: Option<Time>,
    /// Refuse unless it still has the `page_id` that you read.
    expected_page_id: Option<String>,
    #[serde(default)]
    create_only: bool,
}

async fn write(call: Call, With(place, input): With<Place, PageInput>) -> Result<PageView> {
    let (project, path) = (place.resolve(&call)?, checked_path("path", &input.path)?);
    let authorship = Authorship::of_composition(&call, "write_page").await?;
    let refusal = |field, problem: &str| Ok(Err(Error::in_field(Code::Conflict, field, problem)));
    // The inner error is the caller's to mend, and the outer may be a lost race.
    until_it_lands(|| async {
        let present = store::at(&call, &project, &path).await?;
        if input.create_only && present.is_some() {
            return refusal("path", "there is a page there already");
        }
        let expected = input.expected_page_id.as_ref().filter(|id| !id.is_empty());
        if expected.is_some() && expected != present.as_ref().map(version_of).as_ref() {
            return refusal("expected_page_id", "the page has changed; read it again");
        }
        let write = PageWrite {
            title: input.title.clone().filter(|title| !title.is_empty()),
            tier: input.tier,
            tags: input.tags.clone(),
            entities: input.entities.clone(),
            pinned: input.pinned,
            expires_at: input.expires_at,
            ..PageWrite::new(path.clone(), input.body.clone(), project.scope(&call, false))
        };
        let mut bundle = Bundle::default();
        let place = write.stage(&call, &project, present.as_ref(), &authorship, &mut bundle).await?;
        Ok(Ok((&bundle.commit(&call).await?[place]).into()))
    })
    .await?
}

#[derive(Deserialize, ToSchema)]
pub(crate) struct OfPage {
    /// Or a memory's id.
    path: String,
}

impl OfPage {
    pub async fn find(&self, call: &Call, place: &Place) -> Result<Memory> {
        rules::require(!self.path.trim().is_empty(), "path", "must not be blank")?;
        store::named(call, &place.resolve(call)?, &self.path).await
    }
}

#[derive(Serialize, ToSchema)]
struct PageDeleted {
    id: String,
    deleted: bool,
    /// How many observations and handoffs went with it.
    records_deleted: usize,
}

async fn delete(call: Call, With(place, of): With<Place, OfPage>) -> Result<PageDeleted> {
    let page = of.find(&call, &place).await?;
    write::commit(&call, MemoryChange::alter(&call.caller, &page.id, Alteration::Delete)).await?;
    let of_session =
        Page::of(page.fields()).session.filter(|id| session::page_id(call.caller.tenant, id) == page.id);
    let records_deleted = match Record::<Session>::load(&call, of_session.as_slice()).await?.pop() {
        Some(session) => withdrawal::erase(&call, &session).await?,
        None => 0,
    };
    Ok(PageDeleted { id: page.id, deleted: true, records_deleted })
}

#[derive(Serialize, ToSchema)]
struct RecentPages {
    pages: Vec<PageHead>,
    count: usize,
}

async fn recent(call: Call, With(place, limit): With<Place, Limit>) -> Result<RecentPages> {
    let query = record::visible(&call, memories::select())
        .push(" AND namespace = ? ORDER BY updated_at DESC LIMIT ?");
    let query = query.bind(place.resolve(&call)?.0).bind(limit.within(&call));
    let found = call.read().await?.map(query, memories::decode).await?;
    Ok(RecentPages { count: found.len(), pages: found.iter().map(Into::into).collect() })
}
