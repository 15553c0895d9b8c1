//! Records: sessions, observations, handoffs and the like, stored as memories. A typed label in the metadata
//! holds a record's data, and the memory's family indexes it.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    AttachmentKind, Audience, Fields, Memory, RECORD_FAMILY_PREFIX, Scope, TenantId, Tier, Time, digest,
    into_object, metadata, rules, uuid_from,
};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_store::auth::Caller;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::project_ref::Project;

/// The `source` of every record. Callers cannot set this source, so they cannot forge a record from an
/// ordinary memory.
const SOURCE: &str = "sessions";

/// The typed data of a record, stored as JSON in its memory's metadata.
pub trait RecordLabel: Clone + Serialize + DeserializeOwned {
    /// The name of the record type, which is the first variable part of a record's family.
    const KIND: &'static str;
    /// The priority of records of this type. Each type has a different one, so that the index on namespace,
    /// priority and time can list its records.
    const PRIORITY: u8;

    /// The group that this record is listed in, such as its state or its session. It is the last part of the
    /// record's family.
    fn bucket(&self) -> &str;
}

/// A stored record: its memory and its parsed label.
#[derive(Clone)]
pub struct Record<L> {
    pub memory: Memory,
    pub label: L,
}

/// A record to be created in a project's session namespace.
pub struct NewRecord<'a, L> {
    pub id: String,
    pub project: &'a Project,
    pub scope: Scope,
    pub title: &'a str,
    pub content: &'a str,
    pub label: L,
    pub expires_at: Option<Time>,
}

impl<L: RecordLabel> NewRecord<'_, L> {
    pub fn draft(self, ctx: &RequestContext, authorship: &Authorship) -> Result<Draft> {
        let request = StoreRequest {
            title: Some(self.title.to_string()),
            content: self.content.to_string(),
            namespace: Some(self.project.session_namespace()),
            scope: Some(self.scope),
            tier: Some(Tier::Long),
            priority: Some(L::PRIORITY.into()),
            metadata: into_object(json!({ AttachmentKind::LABEL: self.label })),
            ..StoreRequest::default()
        };
        let mut draft = Draft {
            id: Some(self.id),
            allows_duplicate_title: true,
            ..Draft::from_request(ctx, request, authorship.clone())?
        };
        draft.fields.source = SOURCE.to_owned();
        draft.fields.expires_at = self.expires_at;
        set_family(&mut draft.fields, &self.label);
        draft.fields.set_scope(self.scope);
        Ok(draft)
    }
}

fn family<L: RecordLabel>(bucket: &str) -> String {
    format!("{RECORD_FAMILY_PREFIX}{}:{bucket}", L::KIND)
}

fn set_family<L: RecordLabel>(fields: &mut Fields, label: &L) {
    metadata::FAMILY.set(&mut fields.metadata, family::<L>(label.bucket()));
}

/// Derives a record's id from the tenant, a kind and some key parts. Every site derives the same id, so a
/// record that is sent twice is stored once.
pub fn derive_id(TenantId(tenant): TenantId, kind: &str, parts: &[&str]) -> String {
    let parts = [kind].into_iter().chain(parts.iter().copied()).map(str::as_bytes);
    uuid_from(digest("ai-memory/session-record/v1", &Vec::from_iter(parts.chain([&tenant.as_bytes()[..]]))))
}

/// Returns when a record created now should expire, or `None` if `sessions.keep_days` is 0.
pub fn retention_expiry(ctx: &RequestContext) -> Option<Time> {
    let days = ctx.app.config.sessions.keep_days;
    (days > 0).then(|| Time::now().plus_seconds(86_400 * i64::from(days)))
}

/// Whether a memory may be shown to a caller who did not ask for it. Anyone can grant anyone access to a
/// private memory, so only the caller's own and shared memories qualify.
pub fn is_own_or_shared(caller: &Caller, memory: &Memory) -> bool {
    caller.counts_as_own(memory)
        || (Audience::from_memory(memory).scope != Scope::Private && caller.viewer().sees(memory))
}

/// Restricts a query to the live memories that the caller can see. Further ` AND …` conditions may be
/// appended.
pub fn restrict_to_visible(ctx: &RequestContext, query: Sql) -> Sql {
    ctx.caller.viewer().restrict(memories::live(query, Time::now()))
}

impl<L: RecordLabel> Record<L> {
    /// Parses a memory as a record of this type. Returns `None` if it is not one.
    pub fn from_memory(memory: Memory) -> Option<Self> {
        let fields = memory.fields();
        let is_one =
            fields.source == SOURCE && metadata::FAMILY.text(&fields.metadata)?.starts_with(&family::<L>(""));
        let label = L::deserialize(fields.metadata.get(AttachmentKind::LABEL).filter(|_| is_one)?).ok()?;
        Some(Self { memory, label })
    }

    pub fn project(&self) -> Project {
        Project::from_namespace(&self.memory.fields().namespace)
    }

    pub fn scope(&self) -> Scope {
        Audience::from_memory(&self.memory).scope
    }

    /// Restricts a query to the records in one bucket, in any project.
    pub fn bucket_query(query: Sql, bucket: &str) -> Sql {
        memories::of_family(query, &family::<L>(bucket))
    }

    /// Restricts a query to a project's records of this type, and to one bucket if that is given.
    pub fn project_query(query: Sql, project: &Project, bucket: Option<&str>) -> Sql {
        let query = query
            .push(" AND namespace = ? AND priority = ?")
            .bind(project.session_namespace())
            .bind(L::PRIORITY);
        query.and_if("family = ?", bucket.map(family::<L>))
    }

    /// Runs a query, and returns the records among its rows that are the caller's own or shared.
    pub async fn fetch_all(ctx: &RequestContext, query: Sql) -> Result<Vec<Self>> {
        let found = ctx.read().await?.map(query, memories::decode).await?;
        Ok(found
            .into_iter()
            .filter(|memory| is_own_or_shared(&ctx.caller, memory))
            .filter_map(Self::from_memory)
            .collect())
    }

    /// Lists a project's records of this type, most recently changed first.
    pub async fn newest(
        ctx: &RequestContext,
        project: &Project,
        bucket: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Self>> {
        let query = Self::project_query(restrict_to_visible(ctx, memories::select()), project, bucket);
        Self::fetch_all(ctx, query.push(" ORDER BY updated_at DESC LIMIT ?").bind(limit)).await
    }

    /// Lists the last `limit` records that were created in a bucket, oldest first.
    pub async fn last_in_bucket(ctx: &RequestContext, bucket: &str, limit: usize) -> Result<Vec<Self>> {
        let query = Self::bucket_query(restrict_to_visible(ctx, memories::select()), bucket);
        let mut last =
            Self::fetch_all(ctx, query.push(" ORDER BY created_at DESC LIMIT ?").bind(limit)).await?;
        last.reverse();
        Ok(last)
    }

    /// Loads records by id, and omits those that are not live or that the caller cannot see.
    pub async fn load(ctx: &RequestContext, ids: &[String]) -> Result<Vec<Self>> {
        let found = memories::load(&mut ctx.read().await?, ids).await?;
        let viewer = ctx.caller.viewer();
        Ok(found
            .into_iter()
            .filter(|it| viewer.sees(it) && it.is_live(Time::now()))
            .filter_map(Self::from_memory)
            .collect())
    }

    /// Loads one record by id, or fails with "not found". `field` names the input field that gave the id, for
    /// a validation error.
    pub async fn get(ctx: &RequestContext, field: &str, id: &str) -> Result<Self> {
        rules::memory_id(field, id)?;
        let found = Self::load(ctx, &[id.to_owned()]).await?.pop();
        found.ok_or_else(|| Error::not_found(format_args!("a {} with the id `{id}`", L::KIND)))
    }

    /// Builds a change that replaces the record's label. The change is rejected if the record has been
    /// modified since it was read.
    pub fn label_change(&self, caller: &Caller, action: &'static str, label: &L) -> MemoryChange {
        MemoryChange::amend(caller, &self.memory, action, Authorship::unsigned(), |fields| {
            fields.metadata.insert(AttachmentKind::LABEL.to_owned(), json!(label));
            set_family(fields, label);
        })
    }
}

pub fn count_query() -> Sql {
    Sql::new("SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant")
}

/// Counts the live memories that match `query` and that the caller can see. `query` must start from
/// [`count_query`].
pub async fn count(ctx: &RequestContext, query: Sql) -> Result<i64> {
    ctx.read().await?.one(restrict_to_visible(ctx, query)).await?.get("count")
}
