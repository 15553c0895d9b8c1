//! Merges a part of an export into the caller's tenant.

use std::collections::HashSet;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{OnConflict, rules};
use ai_memory_engine::app::{Input, Method, Op, OpId, RequestContext};
use ai_memory_engine::import::ImportReport;
use ai_memory_engine::import::rows::{ExportedLink, ExportedMemory};
use ai_memory_federation::replication::{self, Record, Sender, read, walk};
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::signing::attestation;
use ai_memory_store::auth::{Access, QuotaMeter};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{Entry, RecordKind};
use ai_memory_store::tables::DELETE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::document::{Fingerprint, Section};

pub const MAX_MEMORIES: usize = 1000;
/// The maximum number of links, and of records, in one request.
const MAX_LINKS_OR_RECORDS: usize = 20_000;

pub const IMPORT: OpId<ImportRequest, ImportReport> = OpId::new("import");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(IMPORT, Access::Admin, "Merge an export of up to 1000 memories into the store", import)
            .route(Method::Post, "/import")
            .large_body()
            .lenient_in(&["memories", "archived", "links"])
            .ignoring(&["count", "exported_at", "format", "tenant_name", "next", "previous", "relations"])
            .example(json!({ "memories": [{
                "id": "5d1c7a0e-3b94-4f62-8e17-c2a9b6d40f38",
                "title": "Deploy day",
                "content": "We deploy on Tuesdays.",
                "tier": "long",
                "created_at": "2024-03-05T09:30:00Z",
            }]})),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct ImportRequest {
    #[serde(default)]
    #[schema(value_type = Vec<ExportedMemory>)]
    pub memories: Vec<Value>,
    #[serde(default)]
    #[schema(value_type = Vec<ExportedMemory>)]
    pub archived: Vec<Value>,
    #[serde(default)]
    #[schema(value_type = Vec<ExportedLink>)]
    pub links: Vec<Value>,
    /// The rows that mem0's `get_all` returns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub results: Vec<Value>,
    /// The export's records. They are imported instead of the other sections if the caller is the operator
    /// and the export is this tenant's and unedited.
    #[serde(default)]
    #[schema(value_type = Vec<Object>)]
    pub records: Vec<Record>,
    /// The id of the tenant that was exported.
    pub tenant_id: Option<String>,
    /// The export's fingerprint, which shows whether the export was edited.
    pub fingerprint: Option<String>,
    /// What to do when a memory's title is already taken. The default is `keep`.
    pub on_conflict: Option<OnConflict>,
    /// Keep the memories' owners instead of making the importer their owner. Records always keep theirs, and
    /// need this to change keys or permissions in a tenant that has had memories.
    #[serde(default)]
    pub trust_source: bool,
}

async fn import(ctx: RequestContext, mut request: ImportRequest) -> Result<ImportReport> {
    request
        .memories
        .extend(request.results.drain(..).map(|row| super::mem0::to_exported(&row).unwrap_or(row)));
    let ImportRequest { memories, archived, links, records, .. } = &request;
    for (field, count, max) in [
        ("memories", memories.len() + archived.len(), MAX_MEMORIES),
        ("links", links.len(), MAX_LINKS_OR_RECORDS),
        ("records", records.len(), MAX_LINKS_OR_RECORDS),
    ] {
        let advice = "`ai-memory import` takes any number";
        rules::require(
            count <= max,
            field,
            format_args!("has {count} rows, and the limit is {max}; {advice}"),
        )?;
    }
    if ctx.app.config.attestation.require == Some(true) && !ctx.caller.is_operator() {
        return Err(attestation::failed("every write here must be signed, so only the operator may import"));
    }
    let ctx = ctx.with_admin_view();
    if request.should_use_records(&ctx)? {
        return merge_records(&ctx, request.records, request.trust_source).await;
    }

    let mut report = ImportReport::default();
    let mut import_rows = Vec::new();
    let mut foreign_links = Vec::new();
    for row in memories.iter().chain(archived) {
        let checked =
            decode::<ExportedMemory>(row).and_then(|memory| memory.validate(&ctx, request.trust_source));
        let name = row["id"].as_str().filter(|id| rules::memory_id("id", id).is_ok()).unwrap_or("a memory");
        import_rows.extend(report.record_refusal(name, checked)?);
        tokio::task::coop::consume_budget().await;
    }
    for row in links {
        foreign_links.extend(report.record_refusal("a link", decode(row))?);
    }
    let on_conflict = request.on_conflict.unwrap_or(OnConflict::Keep);
    ai_memory_engine::import::import(&ctx, import_rows, foreign_links, on_conflict, &mut report).await?;
    Ok(report)
}

fn decode<T: Input>(row: &Value) -> Result<T> {
    T::decode(row.as_object().ok_or_else(|| Error::invalid("row", "must be an object"))?)
}

impl ImportRequest {
    /// Whether to import the export's records instead of its memories and links. That requires the operator,
    /// and an unedited export of this tenant.
    fn should_use_records(&self, ctx: &RequestContext) -> Result<bool> {
        let is_same_tenant = self.tenant_id == Some(ctx.caller.tenant.to_string());
        let sections = [
            (Section::Memories, &self.memories),
            (Section::Archived, &self.archived),
            (Section::Links, &self.links),
        ];
        if self.records.is_empty() {
            return Ok(false);
        }
        // Only the operator may import records. They state their own authors and sizes, so they would bypass
        // the rules that bind an admin.
        let is_operator = ctx.caller.is_operator();
        if self.fingerprint.is_none() && sections.iter().all(|(_, items)| items.is_empty()) {
            let why =
                "must be this tenant's, since signatures cover it; import the memories without the records";
            rules::require(is_same_tenant, "tenant_id", why)?;
            return is_operator
                .then_some(true)
                .ok_or_else(|| Error::forbidden("only the operator may import records"));
        }
        let mut fingerprint = Fingerprint::default();
        for (section, items) in sections {
            items.iter().try_for_each(|item| fingerprint.add(section, item))?;
        }
        self.records.iter().try_for_each(|_| fingerprint.add(Section::Records, &Value::Null))?;
        Ok(is_same_tenant && is_operator && self.fingerprint == Some(fingerprint.to_hex()))
    }
}

/// Merges exported records as if a peer had sent them: each is validated, including its signatures.
async fn merge_records(
    ctx: &RequestContext,
    mut records: Vec<Record>,
    is_trusted: bool,
) -> Result<ImportReport> {
    let caller = &ctx.caller;
    // The amount of new data is known only after the merge, so this checks only that some quota is left. A
    // tenant can exceed its quota by one request.
    let a_byte = UsageCounts { bytes: 1, ..UsageCounts::default() };
    QuotaMeter::default().check(&mut ctx.read().await?, caller, &caller.principal, a_byte).await?;
    let unsupported: Vec<Record> =
        records.extract_if(.., |record| walk::import_order(&record.kind).is_none()).collect();
    if !is_trusted {
        require_no_new_rights(&mut ctx.read().await?, &records).await?;
    }
    let sender = Sender::trusted(&caller.principal);
    let receipt = replication::apply(ctx.app.mesh.store(), caller.tenant, &sender, records).await?;

    let of_kind = |kind| receipt.entries.iter().filter(move |entry: &&Entry| entry.kind == kind);
    let revised = of_kind(RecordKind::Memory).filter(|entry| !entry.digest.is_empty());
    let errors =
        unsupported.iter().map(|record| format!("a record: this build imports no `{:.64}`", record.kind));
    let imported = ImportReport {
        imported: revised.map(|entry| &entry.subjects).collect::<HashSet<_>>().len(),
        links: of_kind(RecordKind::Link).count(),
        deleted: of_kind(RecordKind::Memory)
            .filter(|entry| entry.action == DELETE)
            .map(|entry| entry.subjects.len())
            .sum(),
        errors: errors.chain(receipt.refused.iter().map(|it| format!("{}: {}", it.key, it.reason))).collect(),
        ..ImportReport::default()
    };
    ctx.queue_for_replication(receipt.entries);
    Ok(imported)
}

/// Fails if the records would change keys or permissions in a tenant that has had memories. Every store's
/// `default` tenant has the same id, so a matching id does not prove that the export is this store's.
async fn require_no_new_rights(conn: &mut Conn, records: &[Record]) -> Result<()> {
    let Some(key) = read::first_new_identity(conn, records).await? else { return Ok(()) };
    let is_in_use = Sql::new("SELECT 1 FROM revisions WHERE tenant_id = @tenant LIMIT 1");
    rules::require(
        conn.optional(is_in_use).await?.is_none(),
        "trust_source",
        format_args!(
            "the export would change keys or rights here, starting with {key}. --trust-source allows that, and \
             --no-history takes only the memories"
        ),
    )
}
