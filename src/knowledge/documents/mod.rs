//! Documents: texts of any length, stored as one memory for each part. A document has no row of its own. It is the
//! memories of one family, so recall, permissions, replication and erasure need not know of it.

mod outline;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    DOCUMENT_FAMILY_PREFIX, Memory, Object, Scope, Span, Time, digest, into_object, metadata, rules,
    truncate_with_ellipsis, uuid_from,
};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::redaction;

const MAX_BYTES: usize = 32 << 20;
const MAX_PARTS: usize = 50_000;
/// The key of a part's [`Place`] in its metadata.
const PLACE_KEY: &str = "document";
const SEPARATOR: &str = " › ";

pub const DOCUMENT_STORE: OpId<DocumentStoreRequest, DocumentStored> = OpId::new("document_store");
pub const DOCUMENT_LIST: OpId<DocumentListRequest, DocumentListResponse> = OpId::new("document_list");
pub const DOCUMENT_GET: OpId<DocumentIdParams, Document> = OpId::new("document_get");
pub const DOCUMENT_DELETE: OpId<DocumentIdParams, DocumentDeleted> = OpId::new("document_delete");

pub fn ops() -> Vec<Op> {
    let content = "# Prices\n\nPrices are integer cents.\n\n# Refunds\n\nRefunds take five days.\n";
    vec![
        Op::new(
            DOCUMENT_STORE,
            Access::Write,
            "Store a long text in parts, in place of any with its title",
            store,
        )
        .route(Method::Post, "/documents")
        .created()
        .for_users()
        .authoring(Authoring::Creates)
        .large_body()
        .redacting("content")
        .command("documents add", &["content"])
        .prints("stored {id} in {parts} parts")
        .example(json!({ "title": "Billing manual", "content": content })),
        Op::new(DOCUMENT_LIST, Access::Read, "List documents", list)
            .route(Method::Get, "/documents")
            .for_users()
            .command("documents list", &[]),
        Op::new(DOCUMENT_GET, Access::Read, "Read a whole document", get)
            .route(Method::Get, "/documents/{id}")
            .for_users()
            .command("documents get", &["id"])
            .prints("{content}")
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(DOCUMENT_DELETE, Access::Write, "Erase every part of a document for good", delete)
            .route(Method::Delete, "/documents/{id}")
            .for_users()
            .command("documents delete", &["id"])
            .prints("deleted the {parts} parts of {id}")
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

/// Where in its document a part is.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Place {
    id: String,
    title: String,
    section: String,
    part: usize,
    parts: usize,
    line: usize,
}

impl Place {
    fn of(part: &Memory) -> Self {
        part.fields()
            .metadata
            .get(PLACE_KEY)
            .and_then(|place| Self::deserialize(place).ok())
            .unwrap_or_default()
    }
}

/// Restricts a query to the parts of the document with this id that this user has, or with `None`, that are shared.
fn parts_query(ctx: &RequestContext, query: Sql, user_id: Option<&str>, id: &str) -> Sql {
    ctx.caller.viewer().restrict(memories::of_user_and_family(
        query,
        user_id,
        &format!("{DOCUMENT_FAMILY_PREFIX}{id}"),
    ))
}

async fn load_parts(ctx: &RequestContext, user_id: Option<&str>, id: &str) -> Result<Vec<Memory>> {
    ctx.read().await?.map(parts_query(ctx, memories::select(), user_id, id), memories::decode).await
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct DocumentStoreRequest {
    /// With the namespace and the user, the title identifies the document.
    pub title: String,
    /// Up to 32 MiB of Markdown or plain text.
    pub content: String,
    pub namespace: Option<String>,
    /// `private` by default, or in a project, the project's.
    pub scope: Option<Scope>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// Your own keys, for every part.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Object,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DocumentStored {
    pub id: String,
    pub title: String,
    pub namespace: String,
    pub parts: usize,
    /// Whether it took the place of a document with the same title.
    pub replaced: bool,
    /// Whether secrets or control characters were removed.
    pub redacted: bool,
}

async fn store(ctx: RequestContext, request: DocumentStoreRequest) -> Result<DocumentStored> {
    let length = request.content.len();
    rules::require(
        length <= MAX_BYTES,
        "content",
        format_args!("has {length} bytes; the limit is {MAX_BYTES}"),
    )?;
    rules::title(&request.title)?;
    let title = request.title.trim().to_owned();
    let namespace =
        request.namespace.clone().unwrap_or_else(|| ctx.app.config.storage.namespace().to_owned());
    let id = uuid_from(digest("ai-memory/document-id/v1", &[namespace.as_bytes(), title.as_bytes()]));
    let authorship = Authorship::verify_before_redaction(&ctx).await?;
    let mut stored = DocumentStored { id, title, namespace, parts: 0, replaced: false, redacted: false };
    let drafting = ctx.clone();
    let drafts;
    (drafts, stored) = tokio::task::spawn_blocking(move || {
        (draft_parts(&drafting, request, &mut stored, &authorship), stored)
    })
    .await?;

    let user_id = ctx.caller.user_id();
    let drafts = drafts?;
    let mut change_set = ChangeSet::default();
    let visible = load_parts(&ctx, user_id, &stored.id).await?;
    // If another request has stored the document meanwhile, both versions would stay.
    let newer =
        parts_query(&ctx, Sql::new("SELECT 1 FROM memories WHERE tenant_id = @tenant"), user_id, &stored.id);
    let newest = visible.iter().map(|part| part.updated_at).max().unwrap_or_default();
    change_set.conflict_checks.push(newer.push(" AND updated_at > ? LIMIT 1").bind(newest));
    let replaced = visible.iter().filter(|old| ctx.caller.may_merge_into(old, &drafts[0].fields));
    change_set
        .changes
        .extend(replaced.map(|old| MemoryChange::alter(&ctx.caller, &old.id, Alteration::Delete)));
    stored.replaced = !change_set.changes.is_empty();
    change_set.changes.extend(drafts.into_iter().map(|draft| MemoryChange::create(&ctx.caller, draft)));
    change_set.commit(&ctx).await?;
    Ok(stored)
}

/// Drafts a memory for each part, and records in `stored` how many there are.
fn draft_parts(
    ctx: &RequestContext,
    request: DocumentStoreRequest,
    stored: &mut DocumentStored,
    authorship: &Authorship,
) -> Result<Vec<Draft>> {
    // A form feed is how text that came from a PDF ends a page.
    let plain = request
        .content
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{c}', " ");
    let plain = outline::without_long_blanks(&plain);
    let text = redaction::clean_document(ctx, &plain);
    rules::require(!text.trim().is_empty(), "content", "must not be blank")?;
    let parts = outline::split(&text);
    let count = parts.len();
    rules::require(
        count <= MAX_PARTS,
        "content",
        format_args!("has {count} sections; the limit is {MAX_PARTS}"),
    )?;
    (stored.parts, stored.redacted) = (count, text != plain);
    let DocumentStored { id, title, namespace, .. } = &*stored;
    // The parts have one time, so that none is taken for a correction of another.
    let now = Time::now();
    let draft = |(outline::Part { range, headings, line }, part)| {
        let section = headings.join(SEPARATOR);
        let path = Vec::from_iter(
            [title].into_iter().chain(headings.iter().filter(|it| *it != title)).map(String::as_str),
        );
        let place = Place { id: id.clone(), title: title.clone(), section, part, parts: count, line };
        let part = StoreRequest {
            title: Some(truncate_with_ellipsis(&path.join(SEPARATOR), rules::MAX_TITLE_CHARS - 3)),
            namespace: Some(namespace.clone()),
            scope: request.scope,
            tags: request.tags.clone(),
            source_uri: Some(format!("doc:{id}")),
            source_span: Some(Span { start: range.start as u64, end: range.end as u64 }),
            content: text[range].to_owned(),
            metadata: into_object(
                json!({ metadata::FAMILY.name: format!("{DOCUMENT_FAMILY_PREFIX}{id}"), PLACE_KEY: place }),
            ),
            own_metadata: Some(request.metadata.clone()),
            ..StoreRequest::default()
        };
        Ok(Draft {
            allows_duplicate_title: true,
            backdated_to: Some(now),
            ..Draft::from_request(ctx, part, authorship.clone())?
        })
    };
    parts.into_iter().zip(1..).map(draft).collect()
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DocumentSummary {
    pub id: String,
    pub title: String,
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    pub parts: usize,
    pub created_at: Time,
    #[schema(value_type = Object)]
    pub metadata: Object,
}

impl From<&Memory> for DocumentSummary {
    fn from(part: &Memory) -> Self {
        let Place { id, title, parts, .. } = Place::of(part);
        let fields = part.fields();
        Self {
            id,
            title,
            namespace: fields.namespace.clone(),
            user_id: fields.user_id.clone(),
            parts,
            created_at: fields.created_at.instant,
            metadata: metadata::OWN.get(&fields.metadata).unwrap_or_default(),
        }
    }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct DocumentListRequest {
    /// Only this namespace.
    pub namespace: Option<String>,
    /// 100 by default.
    pub limit: Option<usize>,
    /// How many to skip.
    pub offset: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DocumentListResponse {
    /// The newest first.
    pub documents: Vec<DocumentSummary>,
    pub count: usize,
}

async fn list(ctx: RequestContext, request: DocumentListRequest) -> Result<DocumentListResponse> {
    let query =
        memories::live(Sql::new("SELECT MIN(id) AS id FROM memories WHERE tenant_id = @tenant"), Time::now());
    let query = ctx.caller.viewer().restrict(memories::of_families(query, DOCUMENT_FAMILY_PREFIX));
    let query = query.and_if("namespace = ?", request.namespace);
    let query =
        query.push(" GROUP BY family, user_id, owner ORDER BY MAX(created_at) DESC, 1 LIMIT ? OFFSET ?");
    let query = query.bind(ctx.page_size(request.limit, 100)).bind(request.offset.unwrap_or(0));
    let conn = &mut ctx.read().await?;
    let ids: Vec<String> = conn.map(query, |row| row.get("id")).await?;
    let mut documents = Vec::from_iter(memories::load(conn, &ids).await?.iter().map(DocumentSummary::from));
    documents.sort_by_key(|document| std::cmp::Reverse(document.created_at));
    Ok(DocumentListResponse { count: documents.len(), documents })
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct DocumentIdParams {
    /// The document's id, which each part has in `metadata.document.id`.
    pub id: String,
}

impl DocumentIdParams {
    /// Expands the start of an id, among the documents that the caller can see.
    async fn whole_id(&self, ctx: &RequestContext) -> Result<String> {
        let query = Sql::new("SELECT DISTINCT family FROM memories WHERE tenant_id = @tenant");
        let query = memories::of_families(query, &format!("{DOCUMENT_FAMILY_PREFIX}{}", self.id));
        let query = ctx.caller.viewer().restrict(query).push(" LIMIT 2");
        let found: Vec<String> = ctx.read().await?.map(query, |row| row.get("family")).await?;
        rules::require(found.len() < 2, "id", "is ambiguous; give more of the id")?;
        let whole = found.first().and_then(|family| family.strip_prefix(DOCUMENT_FAMILY_PREFIX));
        Ok(whole.unwrap_or(&self.id).to_owned())
    }

    /// Loads the parts of the user's document with this id, or else of the shared one. Principals may each have a
    /// document of one title, in which case the caller's own is taken.
    async fn find_parts(&self, ctx: &RequestContext) -> Result<Vec<Memory>> {
        rules::memory_id("id", &self.id)?;
        let id = self.whole_id(ctx).await?;
        let mut parts = load_parts(ctx, ctx.caller.user_id(), &id).await?;
        if parts.is_empty() && ctx.caller.user_id().is_some() {
            parts = load_parts(ctx, None, &id).await?;
        }
        let chosen = parts
            .iter()
            .max_by_key(|part| (ctx.caller.counts_as_own(part), part.fields().created_at.instant));
        let owner = chosen
            .ok_or_else(|| Error::not_found(format_args!("document `{}`", self.id)))?
            .state
            .owner
            .clone();
        parts.retain(|part| part.state.owner == owner);
        Ok(parts)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Document {
    #[serde(flatten)]
    pub summary: DocumentSummary,
    pub content: String,
    /// How many parts `content` lacks, because they were deleted singly or have not yet come from another site.
    pub missing_parts: usize,
}

async fn get(ctx: RequestContext, target: DocumentIdParams) -> Result<Document> {
    let mut parts = target.find_parts(&ctx).await?;
    // Two sites may each have replaced the document while they were apart. The later version is the one that is read.
    let newest = parts.iter().map(|part| part.fields().created_at.instant).max();
    parts.retain(|part| Some(part.fields().created_at.instant) == newest);
    parts.sort_by_cached_key(|part| Place::of(part).part);
    let content = parts.iter().map(|part| &*part.fields().content).collect();
    let summary = DocumentSummary::from(&parts[0]);
    Ok(Document { missing_parts: summary.parts.saturating_sub(parts.len()), summary, content })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DocumentDeleted {
    pub deleted: bool,
    pub id: String,
    pub parts: usize,
}

async fn delete(ctx: RequestContext, target: DocumentIdParams) -> Result<DocumentDeleted> {
    let parts = target.find_parts(&ctx).await?;
    let mut change_set = ChangeSet::default();
    change_set
        .changes
        .extend(parts.iter().map(|part| MemoryChange::alter(&ctx.caller, &part.id, Alteration::Delete)));
    change_set.commit(&ctx).await?;
    Ok(DocumentDeleted { deleted: true, id: Place::of(&parts[0]).id, parts: parts.len() })
}
