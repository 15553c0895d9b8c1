//! Operations that read, write, delete and list pages by their paths.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Memory, Page, PageTier, Time, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::ops::recall::count_accesses;
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::query;
use super::store::{self, PageHead, PageWrite, normalize_path, version_of};
use crate::sessions::listing::ListLimit;
use crate::sessions::project_ref::ProjectRef;
use crate::sessions::record::{self, Record};
use crate::sessions::session::{self, Session};
use crate::sessions::{EXAMPLE_PATH, EXAMPLE_PROJECT, deletion, retry_on_conflict, with_project_options};

pub const READ_PAGE: OpId<With<ProjectRef, ReadPageRequest>, ReadPageResponse> = OpId::new("read_page");
pub const WRITE_PAGE: OpId<With<ProjectRef, WritePageRequest>, PageView> = OpId::new("write_page");
pub const DELETE_PAGE: OpId<With<ProjectRef, PageRef>, DeletePageResponse> = OpId::new("delete_page");
pub const RECENT: OpId<With<ProjectRef, ListLimit>, RecentPagesResponse> = OpId::new("recent");

pub fn ops() -> Vec<Op> {
    let of_page = |op: Op| {
        with_project_options(op)
            .tool(Family::Sessions)
            .example(json!({ "project": EXAMPLE_PROJECT, "path": EXAMPLE_PATH }))
    };
    vec![
        of_page(Op::new(READ_PAGE, Access::Read, "Read a page, by its path or as the best for a query", read))
            .route(Method::Get, "/page")
            .command("pages read", &["path"]),
        of_page(Op::new(WRITE_PAGE, Access::Write, "Write a Markdown page. Its old text stays in its history", write))
            .route(Method::Put, "/page")
            .authoring(Authoring::Edits)
            .holdable()
            .command("pages write", &["path"])
            .prints("wrote {path} in {project}")
            .example(json!({ "project": EXAMPLE_PROJECT, "path": EXAMPLE_PATH, "body": "# Integer cents\nFloats drifted." })),
        of_page(Op::new(DELETE_PAGE, Access::Write, "Erase a page for good. A session's takes what was captured along", delete))
            .route(Method::Delete, "/page")
            .holdable()
            .command("pages delete", &["path"])
            .prints("deleted {id}"),
        with_project_options(Op::new(RECENT, Access::Read, "List the pages and memories that changed last", recent))
            .route(Method::Get, "/pages")
            .tool(Family::Sessions)
            .command("pages list", &[])
            .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = WikiPage)]
pub struct PageView {
    #[serde(flatten)]
    pub head: PageHead,
    /// The id of this version of the page, to pass as `expected_page_id`.
    pub page_id: String,
    pub tier: Option<PageTier>,
    pub tags: Vec<String>,
    pub entities: Vec<String>,
    pub salience: f64,
    pub owner: String,
    pub expires_at: Option<Time>,
}

impl From<&Memory> for PageView {
    fn from(memory: &Memory) -> Self {
        let fields = memory.fields();
        let page = Page::from_fields(memory.fields());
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

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ReadPageRequest {
    /// The page's path, or a memory's id.
    pub path: Option<String>,
    /// Without a path, read the page that best matches this text.
    pub query: Option<String>,
    /// The most characters of the body to return.
    pub max_chars: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReadPageResponse {
    #[serde(flatten)]
    pub page: PageView,
    pub body: String,
    pub truncated: bool,
}

async fn read(
    ctx: RequestContext,
    With(place, request): With<ProjectRef, ReadPageRequest>,
) -> Result<ReadPageResponse> {
    let project = place.resolve(&ctx)?;
    let memory = match [request.path, request.query].map(|text| text.filter(|text| !text.is_empty())) {
        [Some(path), _] => store::get_by_path_or_id(&ctx, &project, &path).await?,
        [None, Some(text)] => query::best_match(&ctx, project, text)
            .await?
            .ok_or_else(|| Error::not_found("a page for that query"))?,
        [None, None] => return Err(Error::invalid("path", "is required, unless there is a query")),
    };
    count_accesses(&ctx, [&memory].into_iter(), Time::now()).await?;
    let whole = &memory.fields().content;
    let body: String = whole.chars().take(request.max_chars.unwrap_or(usize::MAX)).collect();
    Ok(ReadPageResponse { page: (&memory).into(), truncated: body.len() < whole.len(), body })
}

#[derive(Deserialize, ToSchema)]
pub struct WritePageRequest {
    /// The page's path, such as `decisions/cents.md`. Other folders: gotchas, procedures, concepts, notes,
    /// _rules and _slots. Slots are private and start every session.
    path: String,
    /// The page's text in Markdown. `[[path]]` links to another page.
    body: String,
    /// The page's title. The default is its heading.
    title: Option<String>,
    tier: Option<PageTier>,
    /// Words to filter by later.
    tags: Option<Vec<String>>,
    /// Entity names by which the page can be found.
    entities: Option<Vec<String>>,
    /// Pin the page, so that it starts every session and does not fade.
    pinned: Option<bool>,
    expires_at: Option<Time>,
    /// Refuse the write unless the page still has this `page_id`.
    expected_page_id: Option<String>,
    /// Refuse the write if the page exists.
    #[serde(default)]
    create_only: bool,
}

async fn write(
    ctx: RequestContext,
    With(place, input): With<ProjectRef, WritePageRequest>,
) -> Result<PageView> {
    let project = place.resolve(&ctx)?;
    let path = normalize_path("path", &input.path)?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let refusal = |field, problem: &str| Ok(Err(Error::in_field(Code::Conflict, field, problem)));
    // A failed precondition is returned as the inner error, so that it is not retried. The outer error may be
    // a write conflict, which is retried.
    retry_on_conflict(|| async {
        let existing = store::find_by_path(&ctx, &project, &path).await?;
        if input.create_only && existing.is_some() {
            return refusal("path", "there is a page there already");
        }
        let expected = input.expected_page_id.as_ref().filter(|id| !id.is_empty());
        if expected.is_some() && expected != existing.as_ref().map(version_of).as_ref() {
            return refusal("expected_page_id", "the page has changed; read it again");
        }
        let write = PageWrite {
            title: input.title.clone().filter(|title| !title.is_empty()),
            tier: input.tier,
            tags: input.tags.clone(),
            entities: input.entities.clone(),
            pinned: input.pinned,
            expires_at: input.expires_at,
            lifetime: project.default_tier(&ctx),
            ..PageWrite::new(path.clone(), input.body.clone(), project.scope(&ctx, false))
        };
        let mut change_set = ChangeSet::default();
        let place = write.stage(&ctx, &project, existing.as_ref(), &authorship, &mut change_set).await?;
        Ok(Ok((&change_set.commit(&ctx).await?[place]).into()))
    })
    .await?
}

#[derive(Deserialize, ToSchema)]
pub struct PageRef {
    /// The page's path, or a memory's id.
    path: String,
}

impl PageRef {
    pub async fn find(&self, ctx: &RequestContext, place: &ProjectRef) -> Result<Memory> {
        rules::require(!self.path.trim().is_empty(), "path", "must not be blank")?;
        store::get_by_path_or_id(ctx, &place.resolve(ctx)?, &self.path).await
    }
}

#[derive(Serialize, ToSchema)]
pub struct DeletePageResponse {
    id: String,
    deleted: bool,
    /// How many observations and handoffs were deleted with the page.
    records_deleted: usize,
}

async fn delete(
    ctx: RequestContext,
    With(place, page_ref): With<ProjectRef, PageRef>,
) -> Result<DeletePageResponse> {
    let page = page_ref.find(&ctx, &place).await?;
    write::commit(&ctx, MemoryChange::alter(&ctx.caller, &page.id, Alteration::Delete)).await?;
    let of_session = Page::from_fields(page.fields())
        .session
        .filter(|id| session::page_id(ctx.caller.tenant, id) == page.id);
    let records_deleted = match Record::<Session>::load(&ctx, of_session.as_slice()).await?.pop() {
        Some(session) => deletion::erase(&ctx, &session).await?,
        None => 0,
    };
    Ok(DeletePageResponse { id: page.id, deleted: true, records_deleted })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RecentPagesResponse {
    pub pages: Vec<PageHead>,
    pub count: usize,
}

async fn recent(
    ctx: RequestContext,
    With(place, limit): With<ProjectRef, ListLimit>,
) -> Result<RecentPagesResponse> {
    let project = place.resolve(&ctx)?;
    let query = record::restrict_to_visible(&ctx, memories::select())
        .push(" AND namespace")
        .in_list(project.listed_namespaces(&ctx));
    let query = query.push(" ORDER BY updated_at DESC LIMIT ?").bind(limit.page_size(&ctx));
    let found = ctx.read().await?.map(query, memories::decode).await?;
    Ok(RecentPagesResponse { count: found.len(), pages: found.iter().map(Into::into).collect() })
}
