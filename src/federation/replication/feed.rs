//! The change feed for peers: maps journal entries to the records that they changed.

use ai_memory_core::error::Result;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{self, Cursor, Entry, RecordKind};
use ai_memory_store::tables;
use serde::{Deserialize, Serialize};

use super::kinds::{ERASURE, KINDS, LINK, REVISION, SIGNATURE, TOMBSTONE, USAGE, WriteStrategy};
use super::{Bounds, Key, Summary, read};

const MAX_ENTRIES: usize = 2000;
/// The most purge entries in one page. Each expands to every revision of a memory, and the page must still
/// fit in a response.
const MAX_HISTORIES: usize = 16;

/// A position in a site's journal, with the bounds for which the journal was read up to there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    #[serde(flatten)]
    pub cursor: Cursor,
    bounds: Bounds,
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    pub summaries: Vec<Summary>,
    pub bookmark: Bookmark,
    /// The position of the journal's newest entry.
    pub head: i64,
    /// Whether the request's bookmark was missing or unusable, so that this page starts from the beginning.
    pub restarted: bool,
}

/// Returns the keys of the records that a journal entry changed.
pub fn keys_of(entry: &Entry) -> Vec<Key> {
    keys(entry.kind, entry.action, entry.subjects.iter().map(String::as_str), &entry.digest)
}

fn keys<'a>(
    kind: RecordKind,
    action: &str,
    subjects: impl Iterator<Item = &'a str>,
    digest: &str,
) -> Vec<Key> {
    let registered =
        KINDS.into_iter().find(|own| matches!(own.write, WriteStrategy::Audited(it, _) if it.kind == kind));
    let key = |subject: &str| match (kind, action) {
        (RecordKind::Memory, tables::DELETE) => Some(TOMBSTONE.key([subject])),
        (RecordKind::Memory, tables::PURGE) => Some(REVISION.key([subject])),
        (RecordKind::Memory, _) => (!digest.is_empty()).then(|| REVISION.key([subject, digest])),
        (RecordKind::Usage, _) => Some(USAGE.key([subject])),
        (RecordKind::Erasure, _) => Some(ERASURE.key([subject])),
        (RecordKind::Signature, _) => Some(SIGNATURE.key([subject])),
        (RecordKind::Link, _) => match subject.split('>').collect::<Vec<_>>()[..] {
            [source, relation, target] => Some(LINK.key([source, target, relation])),
            _ => None,
        },
        _ => registered.map(|own| own.key(subject.splitn(own.table.key.len(), '#'))),
    };
    subjects.filter_map(key).collect()
}

/// Returns summaries of the current state of the records that changed after the bookmark `after`. `conn` must
/// read from one consistent snapshot.
pub async fn page(conn: &mut Conn, after: Option<Bookmark>, bounds: Bounds, limit: usize) -> Result<Page> {
    let head = journal::read_head(conn).await?;
    let limit = limit.clamp(1, MAX_ENTRIES);
    let start = match after {
        Some(after) if after.bounds.includes(&bounds) && after.cursor.is_valid(conn).await? => {
            Some(after.cursor)
        }
        _ => None,
    };
    let mut cursor = if bounds.is_empty() { head } else { start.unwrap_or_default() };
    let mut changed = Vec::new();
    let mut whole_histories = 0;
    for (place, entry) in journal::page(conn, cursor, limit).await? {
        let of_kind = |kind| keys(kind, &entry.action, entry.subjects.split(' '), &entry.digest);
        changed.extend(entry.kind.parse().map(of_kind).unwrap_or_default());
        cursor = place;
        whole_histories += usize::from(entry.action == tables::PURGE);
        if changed.len() >= limit || whole_histories >= MAX_HISTORIES {
            break;
        }
    }
    let summaries = read::describe(conn, &changed, &bounds).await?;
    Ok(Page {
        summaries,
        bookmark: Bookmark { cursor, bounds },
        head: head.position,
        restarted: start.is_none(),
    })
}
