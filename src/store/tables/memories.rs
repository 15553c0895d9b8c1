//! The `memories` table, which caches each memory's head revision and usage.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Audience, EXPORT_NAMESPACES, Fields, Memory, SESSION_NAMESPACE_SUFFIX, Time, Usage, digest,
    inherited_namespaces, rules,
};

use crate::args;
use crate::auth::{Viewer, delimited};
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
        "user_id",
    ],
};

pub fn encode(memory: &Memory) -> Result<Vec<Arg>> {
    let fields = memory.fields();
    let audience = Audience::from_memory(memory);
    Ok(args![
        &memory.id,
        &memory.revision,
        audience.namespace,
        title_key_of(fields),
        audience.owner,
        fields.agent_id(),
        audience.target,
        audience.scope.to_string(),
        fields.tier.to_string(),
        fields.priority,
        delimited(&fields.tags),
        fields.family(),
        fields.created_at.instant,
        memory.updated_at,
        fields.expires_at,
        memory.state.archived.as_ref().map(|archival| archival.at),
        memory.usage.access_count,
        memory.usage.last_accessed_at,
        memory.usage.kept_until,
        audience.classification as u8,
        (!audience.grantees.is_empty()).then(|| delimited(&audience.grantees)),
        memory.rivals.as_ref().map(serde_json::to_string).transpose()?,
        serde_json::to_string(&memory.state)?,
        fields
            .is_an_entity()
            .then(|| delimited(&Vec::from_iter(fields.aliases().chain([&*fields.title]).map(name_key)))),
        (!memory.merged.is_empty()).then(|| memory.merged.join(" ")),
        audience.user_id,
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
    memory.apply_usage(decode_usage(row)?);
    Ok(memory)
}

pub fn decode_usage(row: &Row) -> Result<Usage> {
    Ok(Usage {
        access_count: row.get("access_count")?,
        last_accessed_at: row.optional_time("last_accessed_at")?,
        kept_until: row.optional_time("kept_until")?,
    })
}

/// Hashes a namespace and title for indexing, since together they can be too long for a Postgres index.
/// Each end user has titles of their own.
pub fn title_key(user_id: Option<&str>, namespace: &str, title: &str) -> i64 {
    let parts = Vec::from_iter([namespace, title].into_iter().chain(user_id).map(str::as_bytes));
    let hash = digest("ai-memory/title/v1", &parts);
    i64::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}

pub fn title_key_of(fields: &Fields) -> i64 {
    title_key(fields.user_id.as_deref(), &fields.namespace, &fields.title)
}

/// Normalizes an entity's name for lookup.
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
    // GC marks an expired row with `archived_at = expires_at`. Its clock may have been fast, so that mark is
    // ignored and the expiry decides.
    query.push(" AND (archived_at IS NULL OR archived_at = expires_at) AND (expires_at IS NULL OR expires_at > ?)").bind(now)
}

/// Restricts a query to memories that were archived or have expired, whether or not GC has processed them.
pub fn archived(query: Sql, now: Time) -> Sql {
    query.push(" AND (archived_at <> COALESCE(expires_at, -1) OR expires_at <= ?)").bind(now)
}

/// Restricts a query to this end user's memories, or with `None`, to the shared ones.
pub fn of_user(query: Sql, user_id: Option<&str>) -> Sql {
    match user_id {
        Some(id) => query.push(" AND user_id = ?").bind(id),
        None => query.push(" AND user_id IS NULL"),
    }
}

pub fn of_user_and_family(query: Sql, user_id: Option<&str>, family: &str) -> Sql {
    of_family(of_user(query, user_id), family)
}

pub fn of_family(query: Sql, family: &str) -> Sql {
    query.push(" AND family = ?").bind(family)
}

/// Restricts a query to memories whose family starts with `start`.
pub fn of_families(query: Sql, start: &str) -> Sql {
    query.push(" AND family >= ? AND family < ?").bind(start).bind(format!("{start}{}", char::MAX))
}

/// Excludes session records from a query. No namespace contains a space, so appending one makes `replace`
/// match only the suffix.
pub fn exclude_session_namespaces(query: Sql) -> Sql {
    query
        .push(" AND replace(namespace || ' ', ?, '') = namespace || ' '")
        .bind(format!("{SESSION_NAMESPACE_SUFFIX} "))
}

/// Restricts a query to the namespaces that a read from inside a project covers. See `model::distance_from`.
pub fn in_project_view(query: Sql, project: &str) -> Sql {
    let query = query
        .push(" AND (substr(namespace || '/', 1, CAST(? AS INTEGER)) = ? OR substr(namespace, 1, 1) = '_'");
    let others = inherited_namespaces(project).into_iter().chain(EXPORT_NAMESPACES);
    query
        .bind(project.chars().count() + 1)
        .bind(format!("{project}/"))
        .push(" OR namespace")
        .in_list(others)
        .push(")")
}

/// Restricts a query to rows whose state contains this JSON text, as a rough filter for fields that have no
/// column. It scans every row, and the caller must check the matches.
pub fn state_contains(query: Sql, json: &str) -> Sql {
    query.push(" AND replace(state, ?, '') <> state").bind(json)
}

/// Restricts a query to the rules and decisions among a namespace's first `scanned` memories in list order. A
/// memory's kind has no index, so the scan is bounded.
pub fn rules_and_decisions_in(query: Sql, namespace: &str, scanned: usize) -> Sql {
    query
        .push(
            " AND id IN (SELECT id FROM memories WHERE tenant_id = @tenant AND user_id IS NULL AND namespace = ? \
             ORDER BY priority DESC, updated_at DESC LIMIT ?) AND replace(replace(state, ?, ''), ?, '') <> state",
        )
        .bind(namespace)
        .bind(scanned)
        .bind(r#""memory_kind":"instruction""#)
        .bind(r#""memory_kind":"decision""#)
}

pub fn tagged(query: Sql, tag: Option<&str>) -> Sql {
    query.and_if("replace(tags, ?, '') <> tags", tag.map(|tag| delimited(&[tag])))
}

/// Loads the memories with these ids that exist, in no particular order. Visibility is not checked.
pub async fn load(conn: &mut Conn, ids: &[String]) -> Result<Vec<Memory>> {
    let mut memories = Vec::with_capacity(ids.len());
    for ids in ids.chunks(IDS_PER_QUERY) {
        memories.extend(conn.map(select().push(" AND id").in_list(ids), decode).await?);
    }
    Ok(memories)
}

/// Pages through a query's rows in order of id, so that the rows can safely be changed along the way.
pub struct Pager {
    query: Sql,
    size: usize,
    last_id: String,
    after_last: &'static str,
}

impl Pager {
    pub fn new(query: Sql, size: usize) -> Self {
        Self { query, size, last_id: String::new(), after_last: " AND id > ? ORDER BY id LIMIT ?" }
    }

    /// Like [`Self::new`], for a query whose few rows another index finds. Given the bare `id` column, SQLite
    /// would scan the whole tenant in id order.
    pub fn for_selective_query(query: Sql, size: usize) -> Self {
        Self { after_last: " AND (id || '') > ? ORDER BY (id || '') LIMIT ?", ..Self::new(query, size) }
    }

    /// Returns the next page, or `None` at the end. It consumes the connection, so that it is back in the
    /// pool while the page is processed.
    pub async fn next(&mut self, mut conn: Conn) -> Result<Option<Vec<Memory>>> {
        let query = self.query.clone().push(self.after_last).bind(&self.last_id).bind(self.size);
        let page = conn.map(query, decode).await?;
        let Some(last) = page.last() else { return Ok(None) };
        self.last_id.clone_from(&last.id);
        Ok(Some(page))
    }
}

/// Runs a query, and returns the last row's id and the memories that could be decoded. Corrupt rows are
/// logged and skipped, so that one cannot break a tenant's recall.
pub async fn load_skipping_corrupt(conn: &mut Conn, query: Sql) -> Result<(Option<String>, Vec<Memory>)> {
    let mut last_id = None;
    let mut found = Vec::new();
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
    // `~` sorts after every character that an id can contain, so it ends the prefix's range.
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

/// The error for a memory that is missing or hidden from the caller. The two cases must look the same.
pub fn not_found(id: &str) -> Error {
    Error::not_found(format_args!("memory `{id}`"))
}
