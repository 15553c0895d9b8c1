//! Reads records from this site's tables.

use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, Revision, rules};
use ai_memory_store::db::{Conn, IDS_PER_QUERY};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::revisions::{self, MemoryOrigin};
use serde_json::Value;

use super::kinds::{self, KINDS, Kind, PlacementRule, REVISION, TEXT_BYTES, TOMBSTONE};
use super::record::{Text, text_in};
use super::{Bounds, Key, Placement, Record, Summary};

const MAX_FETCHED_BYTES: usize = 12 << 20;

pub(super) type Origins = HashMap<String, MemoryOrigin>;

/// A record as stored at this site, without its text.
#[derive(Clone)]
pub(super) struct LocalRecord {
    pub kind: &'static Kind,
    pub row: Object,
    pub text_bytes: usize,
}

impl LocalRecord {
    pub fn decode(kind: &'static Kind, values: Vec<Value>) -> Self {
        let text_bytes = kind.table.column_names().zip(&values).find(|(name, _)| *name == TEXT_BYTES);
        let text_bytes = text_bytes.and_then(|(_, bytes)| bytes.as_u64()).unwrap_or(0) as usize;
        Self { kind, row: kind.row_from(values), text_bytes }
    }

    pub fn key(&self) -> Key {
        self.kind.key_of(&self.row)
    }

    pub fn summary(&self, placement: Placement) -> Summary {
        Summary {
            key: self.key(),
            fingerprint: self.kind.fingerprint(&self.row),
            text_bytes: self.text_bytes,
            placement,
        }
    }
}

/// Returns a record's placement, or `None` if that depends on a memory that is not in `origins`.
pub(super) fn placement_of(kind: &Kind, row: &Object, origins: &Origins) -> Option<Placement> {
    let born_in = match kind.placement_rule {
        PlacementRule::Identity => return Some(Placement::Identity),
        PlacementRule::Users => return Some(Placement::Users),
        PlacementRule::IdentityAndNamespace => {
            return Some(Placement::IdentityIn(text_in(row, "born_in").to_owned()));
        }
        PlacementRule::Namespace | PlacementRule::PartOfMemory => {
            row["born_in"].as_str().map(Into::into).into_iter().collect()
        }
        PlacementRule::ReferencedMemories(_) => {
            kind.memories_of(row).map(|id| Some(origins.get(id)?.born_in.clone())).collect::<Option<_>>()?
        }
    };
    Some(Placement::Namespaces(born_in))
}

pub(super) async fn origins_of(conn: &mut Conn, ids: Vec<&str>) -> Result<Origins> {
    let ids: Vec<String> = BTreeSet::from_iter(ids).into_iter().map(Into::into).collect();
    revisions::origins(conn, &ids).await
}

/// Keeps the records that `bounds` allows, and pairs each with its placement.
pub(super) async fn filter_by_bounds(
    conn: &mut Conn,
    local: Vec<LocalRecord>,
    bounds: &Bounds,
) -> Result<Vec<(LocalRecord, Placement)>> {
    let dependent = local
        .iter()
        .filter(|local| matches!(local.kind.placement_rule, PlacementRule::ReferencedMemories(_)));
    let origins =
        origins_of(conn, dependent.flat_map(|local| local.kind.memories_of(&local.row)).collect()).await?;
    let admitted = |local: LocalRecord| {
        let placement =
            placement_of(local.kind, &local.row, &origins).filter(|placement| bounds.allows(placement))?;
        Some((local, placement))
    };
    Ok(local.into_iter().filter_map(admitted).collect())
}

/// Loads the records with these keys, regardless of any bounds, in the order in which they can be applied.
pub(super) async fn load_local(conn: &mut Conn, keys: &[Key]) -> Result<Vec<LocalRecord>> {
    keys.iter().try_for_each(Key::check)?;
    let wanted: HashSet<&Key> = keys.iter().collect();
    let mut found = HashMap::new();
    for kind in KINDS {
        let mut own: Vec<&Key> = keys.iter().filter(|key| key.kind == kind.name).collect();
        own.sort_unstable();
        own.dedup();
        for keys in own.chunks(IDS_PER_QUERY) {
            let mut query = kind.table.select().push(" AND ").push(kind.table.key[0]);
            query = query.in_list(keys.iter().map(|key| key.subject()));
            let seconds: Option<Vec<&String>> = keys.iter().map(|key| key.parts.get(1)).collect();
            if let Some((column, seconds)) = kind.table.key.get(1).zip(seconds) {
                query = query.and_in_unindexed(column, seconds);
            }
            for row in conn.all(query).await? {
                let local = LocalRecord::decode(kind, row.values()?);
                let key = local.key();
                if wanted.contains(&key) || wanted.contains(&kind.key([key.subject()])) {
                    found.insert(key, local);
                }
            }
        }
    }
    let mut found: Vec<LocalRecord> = found.into_values().collect();
    found.sort_by_cached_key(|local| local.kind.sort_key(&local.row));
    Ok(found)
}

/// Like [`load_local`], but only within `bounds`. The key of a deleted memory's revision yields the memory's
/// tombstone.
async fn load_in_bounds(
    conn: &mut Conn,
    keys: &[Key],
    bounds: &Bounds,
) -> Result<Vec<(LocalRecord, Placement)>> {
    let of_revisions = keys.iter().filter(|key| key.kind == REVISION.name);
    let tombstones = of_revisions.map(|key| TOMBSTONE.key([key.subject()]));
    let keys: Vec<Key> = keys.iter().cloned().chain(tombstones).collect();
    let local = load_local(conn, &keys).await?;
    filter_by_bounds(conn, local, bounds).await
}

/// Returns summaries of the records with these keys that lie within `bounds`.
pub async fn describe(conn: &mut Conn, keys: &[Key], bounds: &Bounds) -> Result<Vec<Summary>> {
    Ok(load_in_bounds(conn, keys, bounds)
        .await?
        .into_iter()
        .map(|(local, placement)| local.summary(placement))
        .collect())
}

/// Adds each revision's memory's current namespace to the summary's placement. [`fetch`] withholds a text
/// that has moved out of a peer's bounds, so that peer must not count towards the quorum.
pub async fn add_current_namespaces(conn: &mut Conn, summaries: &mut [Summary]) -> Result<()> {
    let revisions: Vec<&mut Summary> =
        summaries.iter_mut().filter(|it| it.key.kind == REVISION.name).collect();
    let ids: Vec<String> = revisions.iter().map(|summary| summary.key.subject().to_owned()).collect();
    let present: HashMap<_, _> =
        memories::load(conn, &ids).await?.into_iter().map(|it| (it.id, it.state.fields.namespace)).collect();
    for Summary { key, placement, .. } in revisions {
        if let Placement::Namespaces(namespaces) = placement {
            namespaces.extend(present.get(key.subject()).cloned());
        }
    }
    Ok(())
}

/// Returns the full records, with texts, for the keys that lie within `bounds`.
pub async fn fetch(conn: &mut Conn, keys: &[Key], bounds: &Bounds) -> Result<Vec<Record>> {
    let found = load_in_bounds(conn, keys, bounds).await?;
    let bytes: usize = found.iter().map(|(local, _)| local.text_bytes).sum();
    rules::require(
        bytes <= MAX_FETCHED_BYTES,
        "keys",
        format_args!("name more than {MAX_FETCHED_BYTES} bytes"),
    )?;
    let with_text: Vec<Key> = found
        .iter()
        .filter(|(local, _)| local.kind.is(&REVISION) && local.text_bytes > 0)
        .map(|(local, _)| local.key())
        .collect();
    let wanted: Vec<_> = with_text.iter().map(|key| (&key.parts[0], &key.parts[1])).collect();
    let mut texts = revisions::load(conn, &wanted).await?;
    // Withhold a text whose namespace is outside the bounds. The memory may have been moved before bounds
    // were configured, or by a process that did not know of them.
    let has_left = |body: &str| {
        !bounds.covers("")
            && !serde_json::from_str::<Revision>(body)
                .is_ok_and(|it| bounds.covers(&it.state.fields.namespace))
    };
    let record = |(local, _): (LocalRecord, _)| {
        let sealed = texts.remove(text_in(&local.row, "id")).filter(|sealed| !has_left(&sealed.body));
        let text = sealed.map(|sealed| Text { salt: sealed.salt, body: sealed.body });
        Record { kind: local.kind.name.to_owned(), parts: local.key().parts, row: local.row, text }
    };
    Ok(found.into_iter().map(record).collect())
}

/// Returns the indices in `offered` of the records that this site lacks or holds in a different state.
pub async fn find_lacking(conn: &mut Conn, offered: &[Summary], bounds: &Bounds) -> Result<Vec<usize>> {
    let keys: Vec<Key> = offered.iter().map(|summary| summary.key.clone()).collect();
    let own: HashMap<Key, Summary> =
        describe(conn, &keys, bounds).await?.into_iter().map(|own| (own.key.clone(), own)).collect();
    let is_lacking = |offer: &Summary| match own.get(&offer.key) {
        Some(own) => own.fingerprint != offer.fingerprint || (own.text_bytes == 0 && offer.text_bytes > 0),
        None if offer.key.kind == REVISION.name => !own.contains_key(&TOMBSTONE.key([offer.key.subject()])),
        None => true,
    };
    Ok((0..offered.len()).filter(|placement| is_lacking(&offered[*placement])).collect())
}

/// Returns the key of the first record that would change a principal, a key or a permission at this site.
pub async fn first_new_identity(conn: &mut Conn, records: &[Record]) -> Result<Option<Key>> {
    let mut offered = Vec::new();
    for Record { kind, row, .. } in records {
        if let Some(kind) =
            kinds::find(kind).filter(|kind| matches!(kind.placement_rule, PlacementRule::Identity))
        {
            kind.check(row)?;
            offered.push((kind.key_of(row), row));
        }
    }
    let keys: Vec<Key> = offered.iter().map(|(key, _)| key.clone()).collect();
    let own: HashMap<Key, LocalRecord> =
        load_local(conn, &keys).await?.into_iter().map(|local| (local.key(), local)).collect();
    let is_new = |(key, row): &(Key, &Object)| {
        own.get(key).is_none_or(|own| (own.kind.merge)(&own.row, row).is_ok_and(|merged| merged != own.row))
    };
    Ok(offered.into_iter().find(is_new).map(|(key, _)| key))
}
