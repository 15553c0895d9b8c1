//! The `memories` table, which caches each memory's head revision and usage.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Audience, BACKSTAGE, EXPORT_NAMESPACES, Memory, Time, Usage, digest, inherited_namespaces, rules,
};

use crate::args;
use crate::auth::{Viewer, framed};
use crate::db::{Arg, Conn, IDS_PER_QUERY, Row, Sql, Table};

pub const TABLE: Table = Table {
    name: "memories",
    key: &["id"],
    columns: &[
        "revision",
        "namespace",
        "title_key",
        "owner",
        "agent",
        "target",
        "scope",
        "tier",
        "priority",
        "tags",
        "family",
        "created_at",
        "updated_at",
        "expires_at",
        "archived_at",
        "access_count",
        "last_accessed_at",
        "kept_until",
        "classification",
        "grantees",
        "rivals",
        "state",
        "names",
        "merged_revisions",
    ],
};

pub fn encode(memory: &Memory) -> Result<Vec<Arg>> {
    let (fields, audience) = (memory.fields(), Audience::of(memory));
    Ok(args![
        &memory.id,
        &memory.revision,
        audience.namespace,
        title_key(&fields.namespace, &fields.title),
        audience.owner,
        fields.agent_id(),
        audience.target,
        audience.scope.to_string(),
        fields.tier.to_string(),
        fields.priority,
        framed(&fields.tags),
        fields.family(),
        fields.created_at.instant,
        memory.updated_at,
        fields.expires_at,
        memory.state.archived.as_ref().map(|archival| archival.at),
        memory.usage.access_count,
        memory.usage.last_accessed_at,
        memory.usage.kept_until,
        audience.classification as u8,
        (!audience.grantees.is_empty()).then(|| framed(&audience.grantees)),
        memory.rivals.as_ref().map(serde_json::to_string).transpose()?,
        serde_json::to_string(&memory.state)?,
        fields
            .is_an_entity()
            .then(|| framed(&Vec::from_iter(fields.aliases().chain([&*fields.title]).map(name_key)))),
        (!memory.merged.is_empty()).then(|| memory.merged.join(" ")),
    ])
}

pub fn decode(row: &Row) -> Result<Memory> {
    let mut memory = Memory {
        id: row.get("id")?,
        revision: row.get("revision")?,
        updated_at: row.time("updated_at")?,
        state: row.json("state")?,
        usage: Usage::default(),
        rivals: row.optional_json("rivals")?,
        merged: row
            .get::<Option<&str>>("merged_revisions")?
            .map_or_else(Vec::new, super::revisions::parents_in),
    };
    memory.absorb(decode_usage(row)?);
    Ok(memory)
}

pub fn decode_usage(row: &Row) -> Result<Usage> {
    Ok(Usage {
        access_count: row.get("access_count")?,
        last_accessed_at: row.optional_time("last_accessed_at")?,
        kept_until: row.optional_time("kept_until")?,
    })
}

/// A title and namespace can be too long for a Postgres index, so their hash is indexed.
pub fn title_key(namespace: &str, title: &str) -> i64 {
    let hash = digest("ai-memory/title/v1", &[namespace.as_bytes(), title.as_bytes()]);
    i64::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}

/// An entity's name as it is looked up.
pub fn name_key(name: &str) -> String {
    name.trim().to_lowercase().replace(char::is_control, " ")
}

/// Starts a query for whole memories, to be continued with ` AND …` and read with [`decode`].
pub fn select() -> Sql {
    Sql::new(
        "SELECT id, revision, updated_at, state, rivals, merged_revisions, access_count, last_accessed_at, kept_until \
         FROM memories WHERE tenant_id = @tenant",
    )
}

pub fn live(query: Sql, now: Time) -> Sql {
    // GC marks what has expired with `archived_at = expires_at`, and its clock may have been fast.
    query.push(" AND (archived_at IS NULL OR archived_at = expires_at) AND (expires_at IS NULL OR expires_at > ?)").bind(now)
}

/// Archived by hand or expired, whether or not GC has come by.
pub fn archived(query: Sql, now: Time) -> Sql {
    query.push(" AND (archived_at <> COALESCE(expires_at, -1) OR expires_at <= ?)").bind(now)
}

pub fn of_family(query: Sql, family: &str) -> Sql {
    query.push(" AND family = ?").bind(family)
}

/// Those whose family starts so.
pub fn of_families(query: Sql, start: &str) -> Sql {
    query.push(" AND family >= ? AND family < ?").bind(start).bind(format!("{start}{}", char::MAX))
}

/// Without the records of sessions. No namespace holds a space.
pub fn on_stage(query: Sql) -> Sql {
    query.push(" AND replace(namespace || ' ', ?, '') = namespace || ' '").bind(format!("{BACKSTAGE} "))
}

/// The namespaces that a read from inside a project covers. See `model::distance_from`.
pub fn seen_from(query: Sql, project: &str) -> Sql {
    let query = query
        .push(" AND (substr(namespace || '/', 1, CAST(? AS INTEGER)) = ? OR substr(namespace, 1, 1) = '_'");
    let others = inherited_namespaces(project).into_iter().chain(EXPORT_NAMESPACES);
    query
        .bind(project.chars().count() + 1)
        .bind(format!("{project}/"))
        .push(" OR namespace")
        .within(others)
        .push(")")
}

/// A coarse test for what has no column. It reads every row, and the rows that pass must be checked.
pub fn mentioning(query: Sql, json: &str) -> Sql {
    query.push(" AND replace(state, ?, '') <> state").bind(json)
}

pub fn tagged(query: Sql, tag: Option<&str>) -> Sql {
    query.and_if("replace(tags, ?, '') <> tags", tag.map(|tag| framed(&[tag])))
}

/// Those that exist, in no order, whoever may see them.
pub async fn load(conn: &mut Conn, ids: &[String]) -> Result<Vec<Memory>> {
    let mut memories = Vec::with_capacity(ids.len());
    for ids in ids.chunks(IDS_PER_QUERY) {
        memories.extend(conn.map(select().push(" AND id").within(ids), decode).await?);
    }
    Ok(memories)
}

/// Goes through the rows of a query by id, so that changing them on the way does no harm.
pub struct Pages {
    query: Sql,
    size: usize,
    last_id: String,
    after_last: &'static str,
}

impl Pages {
    pub fn of(query: Sql, size: usize) -> Self {
        Self { query, size, last_id: String::new(), after_last: " AND id > ? ORDER BY id LIMIT ?" }
    }

    /// For the few rows that another index finds. Given the bare id, SQLite would walk the tenant in its order.
    pub fn of_few(query: Sql, size: usize) -> Self {
        Self { after_last: " AND (id || '') > ? ORDER BY (id || '') LIMIT ?", ..Self::of(query, size) }
    }

    /// The connection is given back to the pool before the page is worked on.
    pub async fn next(&mut self, mut conn: Conn) -> Result<Option<Vec<Memory>>> {
        let query = self.query.clone().push(self.after_last).bind(&self.last_id).bind(self.size);
        let page = conn.map(query, decode).await?;
        let Some(last) = page.last() else { return Ok(None) };
        self.last_id.clone_from(&last.id);
        Ok(Some(page))
    }
}

/// The last row's id, and the rows' memories. One damaged row must not stop a tenant's recall.
pub async fn readable(conn: &mut Conn, query: Sql) -> Result<(Option<String>, Vec<Memory>)> {
    let (mut last_id, mut found) = (None, Vec::new());
    for row in conn.all(query).await? {
        let id: &String = last_id.insert(row.get("id")?);
        let warn = |_: &_| tracing::warn!("memory {id} cannot be read, and is passed over");
        found.extend(decode(&row).inspect_err(warn));
    }
    Ok((last_id, found))
}

/// The one visible memory whose id is or starts with `prefix`.
pub async fn find(conn: &mut Conn, viewer: &Viewer, field: &str, prefix: &str) -> Result<Memory> {
    rules::memory_id(field, prefix)?;
    // No id holds `~`, which sorts after every character that one can.
    let query = select().push(" AND id >= ? AND id < ?").bind(prefix).bind(format!("{prefix}~"));
    let mut found = conn.map(viewer.restrict(query).push(" ORDER BY id LIMIT 2"), decode).await?;
    match found.as_slice() {
        [] => Err(not_found(prefix)),
        [first, _] if first.id != prefix => {
            Err(Error::invalid(field, format_args!("`{prefix}` is ambiguous; give more of the id")))
        }
        _ => Ok(found.swap_remove(0)),
    }
}

/// As [`find`], but an archived or expired memory is not found.
pub async fn find_live(conn: &mut Conn, viewer: &Viewer, field: &str, prefix: &str) -> Result<Memory> {
    let memory = find(conn, viewer, field, prefix).await?;
    if memory.is_live(Time::now()) { Ok(memory) } else { Err(not_found(prefix)) }
}

/// Hidden memories answer like missing ones.
pub fn not_found(id: &str) -> Error {
    Error::not_found(format_args!("memory `{id}`"))
}
