//! A memory that is a session's record: its label says what it is, and its family finds it.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Audience, Carrier, Fields, Memory, RECORD_FAMILIES, Scope, TenantId, Tier, Time, digest, rules, uuid_from,
};
use ai_memory_engine::app::Call;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::auth::Caller;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::place::Project;

/// Callers cannot give this source, so none can pass a memory off as a record.
const SOURCE: &str = "sessions";

pub trait Label: Clone + Serialize + DeserializeOwned {
    /// Begins its family.
    const SORT: &'static str;
    /// Each sort has its own, so that the index on namespace, priority and time lists it.
    const PRIORITY: u8;

    /// Ends its family.
    fn shelf(&self) -> &str;
}

#[derive(Clone)]
pub struct Record<L> {
    pub memory: Memory,
    pub label: L,
}

pub struct NewRecord<'a, L> {
    pub id: String,
    pub project: &'a Project,
    pub scope: Scope,
    pub title: &'a str,
    pub content: &'a str,
    pub label: L,
    pub expires_at: Option<Time>,
}

impl<L: Label> NewRecord<'_, L> {
    pub fn draft(self, call: &Call, authorship: &Authorship) -> Result<Draft> {
        let write = json!({
            "title": self.title, "content": self.content, "namespace": self.project.backstage(), "scope": self.scope,
            "tier": Tier::Long, "priority": L::PRIORITY, "metadata": { Carrier::LABEL: self.label },
        });
        let mut draft = Draft {
            id: Some(self.id),
            shares_title: true,
            ..Draft::composed(call, write, authorship.clone())?
        };
        (draft.fields.source, draft.fields.expires_at) = (SOURCE.to_owned(), self.expires_at);
        shelve(&mut draft.fields, &self.label);
        draft.fields.set_scope(self.scope);
        Ok(draft)
    }
}

fn family<L: Label>(shelf: &str) -> String {
    format!("{RECORD_FAMILIES}{}:{shelf}", L::SORT)
}

fn shelve<L: Label>(fields: &mut Fields, label: &L) {
    fields.metadata.insert("family".to_owned(), family::<L>(label.shelf()).into());
}

/// The same at every site, so that what is sent twice is stored once.
pub fn id_from(TenantId(tenant): TenantId, sort: &str, parts: &[&str]) -> String {
    let parts = [sort].into_iter().chain(parts.iter().copied()).map(str::as_bytes);
    uuid_from(digest("ai-memory/session-record/v1", &Vec::from_iter(parts.chain([&tenant.as_bytes()[..]]))))
}

/// When a record that is made now has served its purpose.
pub fn expiry(call: &Call) -> Option<Time> {
    let days = call.app.config.sessions.keep_days;
    (days > 0).then(|| Time::now().plus_seconds(86_400 * i64::from(days)))
}

/// Anyone can address a private memory to anyone, so only what is one's own or shared may reach one unasked.
pub fn concerns(caller: &Caller, memory: &Memory) -> bool {
    caller.counts_as_own(memory)
        || (Audience::of(memory).scope != Scope::Private && caller.viewer().sees(memory))
}

/// The live memories that the caller sees, to be continued with ` AND …`.
pub fn visible(call: &Call, query: Sql) -> Sql {
    call.caller.viewer().restrict(memories::live(query, Time::now()))
}

impl<L: Label> Record<L> {
    /// `None` if it is no such record.
    pub fn of(memory: Memory) -> Option<Self> {
        let fields = memory.fields();
        let is_one = fields.source == SOURCE && fields.metadata_text("family")?.starts_with(&family::<L>(""));
        let label = L::deserialize(fields.metadata.get(Carrier::LABEL).filter(|_| is_one)?).ok()?;
        Some(Self { memory, label })
    }

    pub fn project(&self) -> Project {
        Project::behind(&self.memory.fields().namespace)
    }

    pub fn scope(&self) -> Scope {
        Audience::of(&self.memory).scope
    }

    /// A query for those on one shelf, in any project.
    pub fn on_shelf(query: Sql, shelf: &str) -> Sql {
        memories::of_family(query, &family::<L>(shelf))
    }

    /// A query for a project's, on one shelf or on all.
    pub fn in_project(query: Sql, project: &Project, shelf: Option<&str>) -> Sql {
        let query =
            query.push(" AND namespace = ? AND priority = ?").bind(project.backstage()).bind(L::PRIORITY);
        query.and_if("family = ?", shelf.map(family::<L>))
    }

    /// Those of a query's rows that concern the caller.
    pub async fn all(call: &Call, query: Sql) -> Result<Vec<Self>> {
        let found = call.read().await?.map(query, memories::decode).await?;
        Ok(found.into_iter().filter(|memory| concerns(&call.caller, memory)).filter_map(Self::of).collect())
    }

    /// The last changed first.
    pub async fn newest(
        call: &Call,
        project: &Project,
        shelf: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Self>> {
        let query = Self::in_project(visible(call, memories::select()), project, shelf);
        Self::all(call, query.push(" ORDER BY updated_at DESC LIMIT ?").bind(limit)).await
    }

    /// The last `limit` on a shelf, oldest first.
    pub async fn last_on(call: &Call, shelf: &str, limit: usize) -> Result<Vec<Self>> {
        let query = Self::on_shelf(visible(call, memories::select()), shelf);
        let mut last = Self::all(call, query.push(" ORDER BY created_at DESC LIMIT ?").bind(limit)).await?;
        last.reverse();
        Ok(last)
    }

    /// Those that are live, and that the caller sees.
    pub async fn load(call: &Call, ids: &[String]) -> Result<Vec<Self>> {
        let (found, viewer) = (memories::load(&mut call.read().await?, ids).await?, call.caller.viewer());
        Ok(found
            .into_iter()
            .filter(|it| viewer.sees(it) && it.is_live(Time::now()))
            .filter_map(Self::of)
            .collect())
    }

    /// By the id that a field of the input gives.
    pub async fn get(call: &Call, field: &str, id: &str) -> Result<Self> {
        rules::memory_id(field, id)?;
        let found = Self::load(call, &[id.to_owned()]).await?.pop();
        found.ok_or_else(|| Error::not_found(format_args!("a {} with the id `{id}`", L::SORT)))
    }

    /// It is refused if the record has changed since it was read.
    pub fn relabelled(&self, caller: &Caller, action: &'static str, label: &L) -> MemoryChange {
        MemoryChange::amend(caller, &self.memory, (action, Authorship::of_copy()), |fields| {
            fields.metadata.insert(Carrier::LABEL.to_owned(), json!(label));
            shelve(fields, label);
        })
    }
}

pub fn count_query() -> Sql {
    Sql::new("SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant")
}

/// Of the live memories that the caller sees. `query` is from [`count_query`].
pub async fn count(call: &Call, query: Sql) -> Result<i64> {
    call.read().await?.one(visible(call, query)).await?.get("count")
}
