//! The `revisions` table, which is the truth about a memory, and `tombstones`, which end one.

use std::collections::{BTreeSet, HashMap};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Attachment, Memory, Outline, Revision, SealedRevision, Time, is_vouched_for};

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

/// Erases the text of some of a memory's revisions. Their ids stay, and their tombstones keep another
/// site from bringing them back.
pub fn blank((memory_id, born_in): (&str, &str), ids: &[String], stamp: Time) -> Vec<Sql> {
    let blank = |ids: &[String]| {
        Sql::new("UPDATE revisions SET salt = NULL, body = NULL WHERE tenant_id = @tenant AND memory_id = ? AND id")
            .bind(memory_id)
            .within(ids)
    };
    let tombstones = ids.iter().map(|id| args![RecordKind::Revision.to_string(), id, born_in, stamp]);
    let answers = super::receipts::blank(&[memory_id.to_owned()]);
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
        // A damaged salt must fail the revision's check, not the query.
        salt: row.get::<Option<&[u8]>>("salt")?.and_then(|salt| salt.try_into().ok()).unwrap_or_default(),
        body: row.get("body")?,
    })
}

/// The revisions that have their text after this one, by memory and id.
pub async fn scan(conn: &mut Conn, after: Option<&SealedRevision>) -> Result<Vec<SealedRevision>> {
    let (memory_id, id) = after.map_or(("", ""), |last| (&last.memory_id, &last.id));
    let query = select().push(" AND (memory_id, id) > (?, ?) ORDER BY memory_id, id LIMIT ?");
    conn.map(query.bind(memory_id).bind(id).bind(ROWS_PER_SCAN), decode).await
}

/// Oldest first.
pub async fn sealed(conn: &mut Conn, memory_id: &str) -> Result<Vec<SealedRevision>> {
    conn.map(select().push(" AND memory_id = ? ORDER BY stamp, id").bind(memory_id), decode).await
}

fn decode_shown(row: &Row) -> Result<Shown> {
    Ok(Shown { memory_id: row.get("memory_id")?, id: row.get("id")?, revision: row.json("body")? })
}

/// A page of a memory's revisions, newest first.
pub async fn page(conn: &mut Conn, memory_id: &str, limit: usize, offset: usize) -> Result<Vec<Shown>> {
    let query = select().push(" AND memory_id = ? ORDER BY stamp DESC, id DESC LIMIT ? OFFSET ?");
    let page = conn.map(query.bind(memory_id).bind(limit).bind(offset), decode_shown).await?;
    without_empty_claims(conn, page).await
}

/// Where a memory was born, and whether it has been deleted since.
pub struct Origin {
    pub born_in: String,
    pub is_deleted: bool,
}

/// For those of these memories that this site has ever heard of.
pub async fn origins(conn: &mut Conn, ids: &[String]) -> Result<HashMap<String, Origin>> {
    let mut origins = HashMap::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let query = Sql::new(
            "SELECT DISTINCT memory_id AS id, born_in, FALSE AS is_deleted FROM revisions \
             WHERE tenant_id = @tenant AND memory_id",
        );
        let deleted = " UNION ALL SELECT id, born_in, TRUE FROM tombstones \
                       WHERE tenant_id = @tenant AND kind = 'memory' AND id";
        let decode = |row: &Row| {
            Ok((row.get("id")?, Origin { born_in: row.get("born_in")?, is_deleted: row.get("is_deleted")? }))
        };
        origins
            .extend(conn.map(query.within(ids).push(deleted).within(ids).push(" ORDER BY 3"), decode).await?);
    }
    Ok(origins)
}

/// The ids in a `parents` column.
pub fn parents_in(column: &str) -> Vec<String> {
    column.split_whitespace().map(Into::into).collect()
}

/// By memory.
pub async fn outlines(conn: &mut Conn, memory_ids: &[String]) -> Result<HashMap<String, Vec<Outline>>> {
    outlines_until(conn, memory_ids, Time::from_micros(i64::MAX)).await
}

/// By memory, the revisions that were made by `time`.
pub async fn outlines_until(
    conn: &mut Conn,
    memory_ids: &[String],
    time: Time,
) -> Result<HashMap<String, Vec<Outline>>> {
    let mut histories: HashMap<String, Vec<Outline>> = HashMap::new();
    for ids in memory_ids.chunks(IDS_PER_QUERY) {
        let query = Sql::new(
            "SELECT memory_id, id, parents, body IS NOT NULL AS has_text FROM revisions \
             WHERE tenant_id = @tenant AND stamp <= ? AND memory_id",
        );
        for row in conn.all(query.bind(time).within(ids)).await? {
            let (id, parents) = (row.get("id")?, parents_in(row.get("parents")?));
            let outline = Outline { id, parents, has_text: row.get("has_text")? };
            histories.entry(row.get("memory_id")?).or_default().push(outline);
        }
    }
    Ok(histories)
}

/// By revision id, those that have their text. Each is named by its memory's id and its own.
pub async fn load(conn: &mut Conn, wanted: &[(&String, &String)]) -> Result<HashMap<String, SealedRevision>> {
    let mut found = HashMap::new();
    for wanted in wanted.chunks(IDS_PER_QUERY) {
        let query = select().push(" AND memory_id").within(wanted.iter().map(|(memory_id, _)| *memory_id));
        let query = query.and_among("id", wanted.iter().map(|(_, id)| *id));
        found.extend(conn.map(query, decode).await?.into_iter().map(|sealed| (sealed.id.clone(), sealed)));
    }
    Ok(found)
}

/// A revision as readers get it.
pub struct Shown {
    pub memory_id: String,
    pub id: String,
    pub revision: Revision,
}

/// As [`load`], in the order asked for.
pub async fn shown(conn: &mut Conn, wanted: &[(&String, &String)]) -> Result<Vec<Shown>> {
    let mut found = load(conn, wanted).await?;
    let open = |SealedRevision { memory_id, id, body, .. }| {
        Ok(Shown { memory_id, id, revision: serde_json::from_str(&body)? })
    };
    let shown = wanted.iter().filter_map(|(_, id)| found.remove(*id)).map(open).collect::<Result<_>>()?;
    without_empty_claims(conn, shown).await
}

/// Where a text is gone, the signature from which a revision has its `signed_by` may have gone with it.
async fn without_empty_claims(conn: &mut Conn, mut shown: Vec<Shown>) -> Result<Vec<Shown>> {
    let inherits = |shown: &Shown| !is_vouched_for(&shown.revision.state, [&shown.revision].into_iter());
    let heirs: BTreeSet<String> =
        shown.iter().filter(|it| inherits(it)).map(|it| it.memory_id.clone()).collect();
    let mut histories = outlines(conn, &Vec::from_iter(heirs)).await?;
    histories.retain(|_, history| history.iter().any(|outline| !outline.has_text));
    for memory_id in histories.keys() {
        let history = opened(conn, memory_id).await?;
        for Shown { revision, .. } in shown.iter_mut().filter(|it| it.memory_id == *memory_id) {
            if !is_vouched_for(&revision.state, history.iter()) {
                revision.state.signed_by = None;
            }
        }
    }
    Ok(shown)
}

/// All of a memory's revisions that have their text.
pub async fn opened(conn: &mut Conn, memory_id: &str) -> Result<Vec<Revision>> {
    conn.map(select().push(" AND memory_id = ?").bind(memory_id), |row| row.json("body")).await
}

/// Those of its latest revision that has any.
pub async fn files_of(conn: &mut Conn, memory: &Memory) -> Result<Vec<Attachment>> {
    if memory.fields().carrier().is_none() {
        return Ok(Vec::new());
    }
    latest_files(&sealed(conn, &memory.id).await?)
}

/// Of a history, oldest first.
pub fn latest_files(history: &[SealedRevision]) -> Result<Vec<Attachment>> {
    for sealed in history.iter().rev().filter(|sealed| sealed.may_have_files()) {
        let Revision { files, .. } = serde_json::from_str(&sealed.body)?;
        if !files.is_empty() {
            return Ok(files);
        }
    }
    Ok(Vec::new())
}
