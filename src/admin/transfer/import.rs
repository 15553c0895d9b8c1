//! Merges a part of an export into the caller's tenant.

use std::collections::HashSet;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{OnConflict, rules};
use ai_memory_engine::app::{Call, Input, Method, Op};
use ai_memory_engine::import::adoption::Imported;
use ai_memory_engine::import::foreign::{ForeignLink, ForeignMemory};
use ai_memory_engine::import::intake::take_in;
use ai_memory_federation::replication::{self, Record, Sender, read, walk};
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::auth::signing::attestation;
use ai_memory_store::auth::{Access, Meter};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{Entry, RecordKind};
use ai_memory_store::tables::DELETE;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::document::{Fingerprint, Section};

pub const MAX_MEMORIES: usize = 1000;
/// Of links, and of records.
const MAX_OTHERS: usize = 20_000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("import", Access::Admin, "Merge an export of up to 1000 memories into the store", import)
            .route(Method::Post, "/import")
            .bulky()
            .lenient_in(&["memories", "archived", "links"])
            .ignoring(&["count", "exported_at", "format", "tenant_name"])
            .example(json!({ "memories": [{
                "id": "5d1c7a0e-3b94-4f62-8e17-c2a9b6d40f38",
                "title": "Deploy day",
                "content": "We deploy on Tuesdays.",
                "tier": "long",
                "created_at": "2024-03-05T09:30:00Z",
            }]})),
    ]
}

#[derive(Deserialize, ToSchema)]
struct ImportRequest {
    #[serde(default)]
    #[schema(value_type = Vec<ForeignMemory>)]
    memories: Vec<Value>,
    #[serde(default)]
    #[schema(value_type = Vec<ForeignMemory>)]
    archived: Vec<Value>,
    #[serde(default)]
    #[schema(value_type = Vec<ForeignLink>)]
    links: Vec<Value>,
    /// From the operator, they are taken instead of the rest, if they are this tenant's and nothing was edited.
    #[serde(default)]
    #[schema(value_type = Vec<Object>)]
    records: Vec<Record>,
    /// Of the tenant that was exported.
    tenant_id: Option<String>,
    /// As in the export.
    fingerprint: Option<String>,
    /// For a memory whose title is another's. `keep` by default.
    on_conflict: Option<OnConflict>,
    /// Keep the memories' owners, rather than make them the importer's. Records always keep theirs, and
    /// need this to change keys or rights in a tenant that has had memories.
    #[serde(default)]
    trust_source: bool,
}

async fn import(call: Call, request: ImportRequest) -> Result<Imported> {
    let ImportRequest { memories, archived, links, records, .. } = &request;
    for (field, count, max) in [
        ("memories", memories.len() + archived.len(), MAX_MEMORIES),
        ("links", links.len(), MAX_OTHERS),
        ("records", records.len(), MAX_OTHERS),
    ] {
        let advice = "`ai-memory import` takes any number";
        rules::require(
            count <= max,
            field,
            format_args!("has {count} rows, and the limit is {max}; {advice}"),
        )?;
    }
    if call.app.config.attestation.require == Some(true) && !call.caller.is_operator() {
        return Err(attestation::failed("every write here must be signed, so only the operator may import"));
    }
    let call = call.overseeing();
    if request.is_best_told_by_its_records(&call)? {
        return merge_records(&call, request.records, request.trust_source).await;
    }

    let (mut refused, mut newcomers, mut foreign_links) = (Imported::default(), Vec::new(), Vec::new());
    for row in memories.iter().chain(archived) {
        let checked =
            decode::<ForeignMemory>(row).and_then(|memory| memory.check(&call, request.trust_source));
        let name = row["id"].as_str().filter(|id| rules::memory_id("id", id).is_ok()).unwrap_or("a memory");
        newcomers.extend(refused.unless_refused(name, checked)?);
        tokio::task::coop::consume_budget().await;
    }
    for row in links {
        foreign_links.extend(refused.unless_refused("a link", decode(row))?);
    }
    take_in(&call, (newcomers, foreign_links), request.on_conflict.unwrap_or(OnConflict::Keep), refused).await
}

fn decode<T: Input>(row: &Value) -> Result<T> {
    T::decode(row.as_object().ok_or_else(|| Error::invalid("row", "must be an object"))?)
}

impl ImportRequest {
    fn is_best_told_by_its_records(&self, call: &Call) -> Result<bool> {
        let is_ours = self.tenant_id == Some(call.caller.tenant.to_string());
        let sections = [
            (Section::Memories, &self.memories),
            (Section::Archived, &self.archived),
            (Section::Links, &self.links),
        ];
        if self.records.is_empty() {
            return Ok(false);
        }
        // Records name their own authors and sizes, and so would get past the rules for an admin.
        let may_vouch = call.caller.is_operator();
        if self.fingerprint.is_none() && sections.iter().all(|(_, items)| items.is_empty()) {
            let why =
                "must be this tenant's, since signatures cover it; import the memories without the records";
            rules::require(is_ours, "tenant_id", why)?;
            return may_vouch
                .then_some(true)
                .ok_or_else(|| Error::forbidden("only the operator may import records"));
        }
        let mut fingerprint = Fingerprint::default();
        for (section, items) in sections {
            items.iter().try_for_each(|item| fingerprint.add(section, item))?;
        }
        self.records.iter().try_for_each(|_| fingerprint.add(Section::Records, &Value::Null))?;
        Ok(is_ours && may_vouch && self.fingerprint == Some(fingerprint.text()))
    }
}

/// As a peer's, they are checked one by one, signatures included.
async fn merge_records(call: &Call, mut records: Vec<Record>, is_trusted: bool) -> Result<Imported> {
    let caller = &call.caller;
    // How much is new shows only afterwards, so a tenant can end one request beyond its quota.
    let a_byte = Tally { bytes: 1, ..Tally::default() };
    Meter::default().admit(&mut call.read().await?, caller, &caller.principal, a_byte).await?;
    let strange: Vec<Record> =
        records.extract_if(.., |record| walk::rank_in_import(&record.kind).is_none()).collect();
    if !is_trusted {
        require_no_new_rights(&mut call.read().await?, &records).await?;
    }
    let sender = Sender::trusted(&caller.principal);
    let receipt = replication::apply(call.app.mesh.store(), caller.tenant, &sender, records).await?;

    let of_kind = |kind| receipt.entries.iter().filter(move |entry: &&Entry| entry.kind == kind);
    let revised = of_kind(RecordKind::Memory).filter(|entry| !entry.digest.is_empty());
    let errors =
        strange.iter().map(|record| format!("a record: this build imports no `{:.64}`", record.kind));
    let imported = Imported {
        imported: revised.map(|entry| &entry.subjects).collect::<HashSet<_>>().len(),
        links: of_kind(RecordKind::Link).count(),
        deleted: of_kind(RecordKind::Memory)
            .filter(|entry| entry.action == DELETE)
            .map(|entry| entry.subjects.len())
            .sum(),
        errors: errors.chain(receipt.refused.iter().map(|it| format!("{}: {}", it.key, it.reason))).collect(),
        ..Imported::default()
    };
    call.owe_peers(receipt.entries);
    Ok(imported)
}

/// Every store's `default` tenant has the same id, so this tenant's export may be a stranger's.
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
