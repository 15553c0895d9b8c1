//! Reads a tenant's export, one page at a time.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Attachment, MemoryView, Time, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_federation::replication::walk::{Position, Walk};
use ai_memory_store::auth::{Access, Viewer};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{Entry, RecordKind};
use ai_memory_store::tables::{links, memories, revisions};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::document::{ExportPart, Section};

const ROWS_PER_PAGE: usize = 500;
const BYTES_PER_PAGE: i64 = 4 << 20;

pub const EXPORT_PAGE: OpId<ExportPageRequest, ExportPart> = OpId::new("export_page");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            EXPORT_PAGE,
            Access::Admin,
            "Read a page of what `GET /export` streams as one document",
            export_page,
        )
        .route(Method::Get, "/export/pages"),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ExportPageRequest {
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Export only this namespace and those below it, without history.
    pub namespace: Option<String>,
    /// Omit the `records` section, which holds history, signatures and permissions.
    #[serde(default)]
    pub no_history: bool,
}

/// A position in an export: a section, and the key of the last item that was read from it.
#[derive(Serialize, Deserialize)]
enum ExportCursor {
    Links([String; 3]),
    Memories(String),
    Archived(String),
    Records(Option<Position>),
}

impl ExportCursor {
    fn decode(text: &str) -> Option<Self> {
        let cursor = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
        let key = match &cursor {
            Self::Links(key) => key.concat(),
            Self::Memories(id) | Self::Archived(id) => id.clone(),
            Self::Records(_) => String::new(),
        };
        (!key.contains('\0')).then_some(cursor)
    }
}

async fn load_page(
    ctx: &RequestContext,
    ExportPageRequest { cursor, namespace, no_history }: ExportPageRequest,
) -> Result<ExportPart> {
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let cursor = match cursor.filter(|cursor| !cursor.is_empty()) {
        Some(text) => {
            ExportCursor::decode(&text).ok_or_else(|| Error::invalid("cursor", "is not that of any page"))?
        }
        None => ExportCursor::Links(Default::default()),
    };
    let conn = &mut ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let namespace = namespace.as_deref();
    let (section, items, next) = match cursor {
        ExportCursor::Links(after) => {
            let (items, last) = load_links(conn, after, namespace).await?;
            (
                Section::Links,
                items,
                Some(last.map_or(ExportCursor::Memories(String::new()), ExportCursor::Links)),
            )
        }
        ExportCursor::Memories(after) => {
            let (items, last) = load_memories(conn, memories::live, after, namespace).await?;
            (
                Section::Memories,
                items,
                Some(last.map_or(ExportCursor::Archived(String::new()), ExportCursor::Memories)),
            )
        }
        ExportCursor::Archived(after) => {
            let (items, last) = load_memories(conn, memories::archived, after, namespace).await?;
            let records = (!no_history && namespace.is_none()).then_some(ExportCursor::Records(None));
            (Section::Archived, items, last.map(ExportCursor::Archived).or(records))
        }
        ExportCursor::Records(after) => {
            let (records, last) = Walk::Export.next(conn, after.as_ref()).await?.unzip();
            let items = records.iter().flatten().map(|record| json!(record)).collect();
            (Section::Records, items, last.map(|last| ExportCursor::Records(Some(last))))
        }
    };
    Ok(ExportPart {
        tenant_id: ctx.caller.tenant,
        tenant_name: ctx.caller.acl.tenant.name.clone(),
        section,
        items,
        next_cursor: next.map(|next| URL_SAFE_NO_PAD.encode(json!(next).to_string())),
    })
}

/// Reads a page, and journals it as a disclosure. Every page is journalled, because a caller could forge a
/// cursor and skip the first.
async fn export_page(ctx: RequestContext, request: ExportPageRequest) -> Result<ExportPart> {
    let page = load_page(&ctx, request).await?;
    if !page.items.is_empty() {
        let subjects = vec![page.section.to_string()];
        ctx.commit(Entry::new(&ctx.caller.principal, RecordKind::Disclosure, "export", subjects)).await?;
    }
    Ok(page)
}

async fn load_links(
    conn: &mut Conn,
    after: [String; 3],
    namespace: Option<&str>,
) -> Result<(Vec<Value>, Option<[String; 3]>)> {
    let query = Sql::new(links::SELECT).push(" AND (source_id, target_id, relation) > (?, ?, ?)");
    let mut query = after.into_iter().fold(query, Sql::bind);
    for end in ["source_id", "target_id"] {
        query =
            query.push(" AND EXISTS (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = ").push(end);
        query = Viewer::restrict_to_prefix(query, namespace.unwrap_or_default()).push(")");
    }
    let query = query.push(" ORDER BY source_id, target_id, relation LIMIT ?").bind(ROWS_PER_PAGE);
    let links = conn.map(query, links::decode).await?;
    let last = links.last().map(|it| [it.source_id.clone(), it.target_id.clone(), it.relation.to_string()]);
    let with_signature = |link: &links::Link| {
        let mut item = json!(link);
        link.seal.inspect(|seal| item["signature"] = seal.signature.to_vec().into());
        item
    };
    Ok((links.iter().map(with_signature).collect(), last))
}

async fn load_memories(
    conn: &mut Conn,
    which: fn(Sql, Time) -> Sql,
    after: String,
    namespace: Option<&str>,
) -> Result<(Vec<Value>, Option<String>)> {
    let query =
        Viewer::restrict_to_prefix(which(memories::select(), Time::now()), namespace.unwrap_or_default());
    let query = query.push(" AND id > ? ORDER BY id LIMIT ?").bind(after).bind(ROWS_PER_PAGE);
    let mut items = Vec::new();
    let mut last = None;
    let mut bytes = 0;
    for memory in conn.map(query, memories::decode).await? {
        (last, bytes) = (Some(memory.id.clone()), bytes + memory.fields().quota_bytes()?);
        let files = revisions::files_of(conn, &memory).await?;
        let birthplace = memory.fields().birthplace();
        let mut item = json!(MemoryView::as_stored(memory));
        item["namespace"] = birthplace.into();
        if !files.is_empty() {
            item["files"] = json!(files);
            bytes += Attachment::total_packed_bytes(&files);
        }
        items.push(item);
        if bytes >= BYTES_PER_PAGE {
            break;
        }
    }
    Ok((items, last))
}
