//! The `revisions` table, which is the source of truth for memories, and `tombstones`, which records their
//! deletion.

use std::collections::{BTreeSet, HashMap};

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Attachment, Memory, Revision, RevisionNode, SealedRevision, Time, has_signature_for,
};

use crate::args;
use crate::db::{Arg, Conn, IDS_PER_QUERY, Row, Sql, Table};
use crate::journal::RecordKind;

pub const TABLE: Table = Table {
    name: "revisions",
    key: &["memory_id", "id"],
    columns: &["stamp", "parents", "born_in", "salt", "body"],
};
pub const TOMBSTONES: Table =
    Table { name: "tombstones", key: &["kind", "id"], columns: &["born_in", "stamp"] };

const ROWS_PER_SCAN: usize = 512;

pub fn encode(sealed: &SealedRevision, revision: &Revision) -> Vec<Arg> {
    let SealedRevision { memory_id, id, stamp, salt, body } = sealed;
    args![memory_id, id, *stamp, revision.parents.join(" "), &revision.state.born_in, &salt[..], body]
}

pub fn tombstone(id: &str, born_in: &str, stamp: Time) -> Vec<Arg> {
    args![RecordKind::Memory.to_string(), id, born_in, stamp]
}

/// Returns statements that erase the text of some of a memory's revisions. Their ids stay, and tombstones
/// keep another site from restoring the text.
pub fn erase_text(memory_id: &str, born_in: &str, ids: &[String], stamp: Time) -> Vec<Sql> {
    let blank = |ids: &[String]| {
        Sql::new("UPDATE revisions SET salt = NULL, body = NULL WHERE tenant_id = @tenant AND memory_id = ? AND id")
            .bind(memory_id)
            .in_list(ids)
    };
    let tombstones = ids.iter().map(|id| args![RecordKind::Revision.to_string(), id, born_in, stamp]);
    let answers = super::receipts::erase_responses(&[memory_id.to_owned()]);
    ids.chunks(IDS_PER_QUERY)
        .map(blank)
        .chain([answers])
        .chain(TOMBSTONES.upsert(tombstones.collect()))
        .collect()
}

/// Starts a query for the revisions that have their text, to be read with [`decode`].
pub fn select() -> Sql {
    TABLE.select().push(" AND body IS NOT NULL")
}

pub fn decode(row: &Row) -> Result<SealedRevision> {
    Ok(SealedRevision {
        memory_id: row.get("memory_id")?,
        id: row.get("id")?,
        stamp: row.time("stamp")?,
        // A corrupt salt must fail the revision's integrity check, not the whole query.
        salt: row.get::<Option<&[u8]>>("salt")?.and_then(|salt| salt.try_into().ok()).unwrap_or_default(),
        body: row.get("body")?,
    })
}

/// Returns the next page of revisions that have their text, in order of memory and id, starting after
/// `after`.
pub async fn scan(conn: &mut Conn, after: Option<&SealedRevision>) -> Result<Vec<SealedRevision>> {
    let (memory_id, id) = after.map_or(("", ""), |last| (&last.memory_id, &last.id));
    let query = select().push(" AND (memory_id, id) > (?, ?) ORDER BY memory_id, id LIMIT ?");
    conn.map(query.bind(memory_id).bind(id).bind(ROWS_PER_SCAN), decode).await
}

/// Loads a memory's revisions that have their text, in stored form, oldest first.
pub async fn load_sealed_history(conn: &mut Conn, memory_id: &str) -> Result<Vec<SealedRevision>> {
    conn.map(select().push(" AND memory_id = ? ORDER BY stamp, id").bind(memory_id), decode).await
}

fn decode_revision(row: &Row) -> Result<DecodedRevision> {
    Ok(DecodedRevision { memory_id: row.get("memory_id")?, id: row.get("id")?, revision: row.json("body")? })
}

/// A page of a memory's revisions, newest first.
pub async fn page(
    conn: &mut Conn,
    memory_id: &str,
    limit: usize,
    offset: usize,
) -> Result<Vec<DecodedRevision>> {
    let query = select().push(" AND memory_id = ? ORDER BY stamp DESC, id DESC LIMIT ? OFFSET ?");
    let page = conn.map(query.bind(memory_id).bind(limit).bind(offset), decode_revision).await?;
    clear_unproven_signers(conn, page).await
}

/// A memory's first namespace, and whether the memory has been deleted.
pub struct MemoryOrigin {
    pub born_in: String,
    pub is_deleted: bool,
}

/// Loads the origin of each of these memories that has a revision or a tombstone at this site.
pub async fn origins(conn: &mut Conn, ids: &[String]) -> Result<HashMap<String, MemoryOrigin>> {
    let mut origins = HashMap::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let query = Sql::new(
            "SELECT DISTINCT memory_id AS id, born_in, FALSE AS is_deleted FROM revisions \
             WHERE tenant_id = @tenant AND memory_id",
        );
        let deleted = " UNION ALL SELECT id, born_in, TRUE FROM tombstones \
                       WHERE tenant_id = @tenant AND kind = 'memory' AND id";
        let decode = |row: &Row| {
            Ok((
                row.get("id")?,
                MemoryOrigin { born_in: row.get("born_in")?, is_deleted: row.get("is_deleted")? },
            ))
        };
        origins.extend(
            conn.map(query.in_list(ids).push(deleted).in_list(ids).push(" ORDER BY 3"), decode).await?,
        );
    }
    Ok(origins)
}

/// Parses the ids in a `parents` column.
pub fn parents_in(column: &str) -> Vec<String> {
    column.split_whitespace().map(Into::into).collect()
}

/// Loads the revision graph of each memory, by memory id.
pub async fn load_nodes(
    conn: &mut Conn,
    memory_ids: &[String],
) -> Result<HashMap<String, Vec<RevisionNode>>> {
    load_nodes_until(conn, memory_ids, Time::from_micros(i64::MAX)).await
}

/// Like [`load_nodes`], but only with the revisions that were stamped by `time`.
pub async fn load_nodes_until(
    conn: &mut Conn,
    memory_ids: &[String],
    time: Time,
) -> Result<HashMap<String, Vec<RevisionNode>>> {
    let mut histories: HashMap<String, Vec<RevisionNode>> = HashMap::new();
    for ids in memory_ids.chunks(IDS_PER_QUERY) {
        let query = Sql::new(
            "SELECT memory_id, id, parents, body IS NOT NULL AS has_text FROM revisions \
             WHERE tenant_id = @tenant AND stamp <= ? AND memory_id",
        );
        for row in conn.all(query.bind(time).in_list(ids)).await? {
            let id = row.get("id")?;
            let parents = parents_in(row.get("parents")?);
            let outline = RevisionNode { id, parents, has_text: row.get("has_text")? };
            histories.entry(row.get("memory_id")?).or_default().push(outline);
        }
    }
    Ok(histories)
}

/// Loads the revisions with these (memory id, revision id) pairs, keyed by revision id. Those without their
/// text are omitted.
pub async fn load(conn: &mut Conn, wanted: &[(&String, &String)]) -> Result<HashMap<String, SealedRevision>> {
    let mut found = HashMap::new();
    for wanted in wanted.chunks(IDS_PER_QUERY) {
        let query = select().push(" AND memory_id").in_list(wanted.iter().map(|(memory_id, _)| *memory_id));
        let query = query.and_in_unindexed("id", wanted.iter().map(|(_, id)| *id));
        found.extend(conn.map(query, decode).await?.into_iter().map(|sealed| (sealed.id.clone(), sealed)));
    }
    Ok(found)
}

/// A decoded revision with its ids, as it is shown to readers.
pub struct DecodedRevision {
    pub memory_id: String,
    pub id: String,
    pub revision: Revision,
}

/// Like [`load`], but decodes the revisions and returns them in the order requested.
pub async fn load_decoded(conn: &mut Conn, wanted: &[(&String, &String)]) -> Result<Vec<DecodedRevision>> {
    let mut found = load(conn, wanted).await?;
    let open = |SealedRevision { memory_id, id, body, .. }| {
        Ok(DecodedRevision { memory_id, id, revision: serde_json::from_str(&body)? })
    };
    let shown = wanted.iter().filter_map(|(_, id)| found.remove(*id)).map(open).collect::<Result<_>>()?;
    clear_unproven_signers(conn, shown).await
}

/// Clears `signed_by` on revisions that inherited it from a signature which was erased with an earlier
/// revision's text.
async fn clear_unproven_signers(
    conn: &mut Conn,
    mut shown: Vec<DecodedRevision>,
) -> Result<Vec<DecodedRevision>> {
    let inherits =
        |shown: &DecodedRevision| !has_signature_for(&shown.revision.state, [&shown.revision].into_iter());
    let heirs: BTreeSet<String> =
        shown.iter().filter(|it| inherits(it)).map(|it| it.memory_id.clone()).collect();
    let mut histories = load_nodes(conn, &Vec::from_iter(heirs)).await?;
    histories.retain(|_, history| history.iter().any(|outline| !outline.has_text));
    for memory_id in histories.keys() {
        let history = load_history(conn, memory_id).await?;
        for DecodedRevision { revision, .. } in shown.iter_mut().filter(|it| it.memory_id == *memory_id) {
            if !has_signature_for(&revision.state, history.iter()) {
                revision.state.signed_by = None;
            }
        }
    }
    Ok(shown)
}

/// Loads and decodes all of a memory's revisions that have their text.
pub async fn load_history(conn: &mut Conn, memory_id: &str) -> Result<Vec<Revision>> {
    conn.map(select().push(" AND memory_id = ?").bind(memory_id), |row| row.json("body")).await
}

/// Loads a memory's files, which are those of its latest revision that has any.
pub async fn files_of(conn: &mut Conn, memory: &Memory) -> Result<Vec<Attachment>> {
    if memory.fields().attachment_kind().is_none() {
        return Ok(Vec::new());
    }
    latest_files(&load_sealed_history(conn, &memory.id).await?)
}

/// Returns the files of the latest revision that has any. `history` must be sorted oldest first.
pub fn latest_files(history: &[SealedRevision]) -> Result<Vec<Attachment>> {
    for sealed in history.iter().rev().filter(|sealed| sealed.may_have_files()) {
        let Revision { files, .. } = serde_json::from_str(&sealed.body)?;
        if !files.is_empty() {
            return Ok(files);
        }
    }
    Ok(Vec::new())
}
