//! Reads records from this site's tables.

use std::collections::{BTreeSet, HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, Revision, rules};
use ai_memory_store::db::{Conn, IDS_PER_QUERY};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::revisions::{self, Origin};
use serde_json::Value;

use super::kinds::{self, Belongs, KINDS, Kind, REVISION, TEXT_BYTES, TOMBSTONE};
use super::record::{Text, text_in};
use super::{Bounds, Key, Place, Record, Summary};

const MAX_FETCHED_BYTES: usize = 12 << 20;

pub(super) type Origins = HashMap<String, Origin>;

/// A record as this site has it, but for its text.
#[derive(Clone)]
pub(super) struct Held {
    pub kind: &'static Kind,
    pub row: Object,
    pub text_bytes: usize,
}

impl Held {
    pub fn decode(kind: &'static Kind, values: Vec<Value>) -> Self {
        let text_bytes = kind.table.names().zip(&values).find(|(name, _)| *name == TEXT_BYTES);
        let text_bytes = text_bytes.and_then(|(_, bytes)| bytes.as_u64()).unwrap_or(0) as usize;
        Self { kind, row: kind.row_from(values), text_bytes }
    }

    pub fn key(&self) -> Key {
        self.kind.key_of(&self.row)
    }

    pub fn summary(&self, place: Place) -> Summary {
        Summary {
            key: self.key(),
            fingerprint: self.kind.fingerprint(&self.row),
            text_bytes: self.text_bytes,
            place,
        }
    }
}

/// `None` if it belongs to a memory that is not among `origins`.
pub(super) fn place_of(kind: &Kind, row: &Object, origins: &Origins) -> Option<Place> {
    let born_in = match kind.belongs {
        Belongs::ToIdentity => return Some(Place::Identity),
        Belongs::ToIdentityAndNamespace => {
            return Some(Place::IdentityIn(text_in(row, "born_in").to_owned()));
        }
        Belongs::ToNamespace | Belongs::InMemory => {
            row["born_in"].as_str().map(Into::into).into_iter().collect()
        }
        Belongs::ToMemories(_) => {
            kind.memories_of(row).map(|id| Some(origins.get(id)?.born_in.clone())).collect::<Option<_>>()?
        }
    };
    Some(Place::Namespaces(born_in))
}

pub(super) async fn origins_of(conn: &mut Conn, ids: Vec<&str>) -> Result<Origins> {
    let ids: Vec<String> = BTreeSet::from_iter(ids).into_iter().map(Into::into).collect();
    revisions::origins(conn, &ids).await
}

/// Those that lie within `bounds`, each with its place.
pub(super) async fn within(conn: &mut Conn, held: Vec<Held>, bounds: &Bounds) -> Result<Vec<(Held, Place)>> {
    let dependent = held.iter().filter(|held| matches!(held.kind.belongs, Belongs::ToMemories(_)));
    let origins =
        origins_of(conn, dependent.flat_map(|held| held.kind.memories_of(&held.row)).collect()).await?;
    let admitted = |held: Held| {
        let place = place_of(held.kind, &held.row, &origins).filter(|place| bounds.admits(place))?;
        Some((held, place))
    };
    Ok(held.into_iter().filter_map(admitted).collect())
}

/// What these keys name, wherever it belongs, in the order in which it can be applied.
pub(super) async fn held(conn: &mut Conn, keys: &[Key]) -> Result<Vec<Held>> {
    keys.iter().try_for_each(Key::check)?;
    let (wanted, mut found): (HashSet<&Key>, _) = (keys.iter().collect(), HashMap::new());
    for kind in KINDS {
        let mut own: Vec<&Key> = keys.iter().filter(|key| key.kind == kind.name).collect();
        own.sort_unstable();
        own.dedup();
        for keys in own.chunks(IDS_PER_QUERY) {
            let mut query = kind.table.select().push(" AND ").push(kind.table.key[0]);
            query = query.within(keys.iter().map(|key| key.subject()));
            let seconds: Option<Vec<&String>> = keys.iter().map(|key| key.parts.get(1)).collect();
            if let Some((column, seconds)) = kind.table.key.get(1).zip(seconds) {
                query = query.and_among(column, seconds);
            }
            for row in conn.all(query).await? {
                let held = Held::decode(kind, row.values()?);
                let key = held.key();
                if wanted.contains(&key) || wanted.contains(&kind.key([key.subject()])) {
                    found.insert(key, held);
                }
            }
        }
    }
    let mut found: Vec<Held> = found.into_values().collect();
    found.sort_by_cached_key(|held| held.kind.order_of(&held.row));
    Ok(found)
}

/// As [`held`], within `bounds`. A revision that a delete has overtaken gives its tombstone.
async fn shared(conn: &mut Conn, keys: &[Key], bounds: &Bounds) -> Result<Vec<(Held, Place)>> {
    let of_revisions = keys.iter().filter(|key| key.kind == REVISION.name);
    let tombstones = of_revisions.map(|key| TOMBSTONE.key([key.subject()]));
    let keys: Vec<Key> = keys.iter().cloned().chain(tombstones).collect();
    let held = held(conn, &keys).await?;
    within(conn, held, bounds).await
}

pub async fn describe(conn: &mut Conn, keys: &[Key], bounds: &Bounds) -> Result<Vec<Summary>> {
    Ok(shared(conn, keys, bounds).await?.into_iter().map(|(held, place)| held.summary(place)).collect())
}

/// [`fetch`] withholds a text that has left a peer's bounds, so that peer is not one that can keep it.
pub async fn add_present_namespaces(conn: &mut Conn, summaries: &mut [Summary]) -> Result<()> {
    let revisions: Vec<&mut Summary> =
        summaries.iter_mut().filter(|it| it.key.kind == REVISION.name).collect();
    let ids: Vec<String> = revisions.iter().map(|summary| summary.key.subject().to_owned()).collect();
    let present: HashMap<_, _> =
        memories::load(conn, &ids).await?.into_iter().map(|it| (it.id, it.state.fields.namespace)).collect();
    for Summary { key, place, .. } in revisions {
        if let Place::Namespaces(namespaces) = place {
            namespaces.extend(present.get(key.subject()).cloned());
        }
    }
    Ok(())
}

pub async fn fetch(conn: &mut Conn, keys: &[Key], bounds: &Bounds) -> Result<Vec<Record>> {
    let found = shared(conn, keys, bounds).await?;
    let bytes: usize = found.iter().map(|(held, _)| held.text_bytes).sum();
    rules::require(
        bytes <= MAX_FETCHED_BYTES,
        "keys",
        format_args!("name more than {MAX_FETCHED_BYTES} bytes"),
    )?;
    let with_text: Vec<Key> = found
        .iter()
        .filter(|(held, _)| held.kind.is(&REVISION) && held.text_bytes > 0)
        .map(|(held, _)| held.key())
        .collect();
    let wanted: Vec<_> = with_text.iter().map(|key| (&key.parts[0], &key.parts[1])).collect();
    let mut texts = revisions::load(conn, &wanted).await?;
    // It may have been moved before there were bounds, or by a process that knew of none.
    let has_left = |body: &str| {
        !bounds.covers("")
            && !serde_json::from_str::<Revision>(body)
                .is_ok_and(|it| bounds.covers(&it.state.fields.namespace))
    };
    let record = |(held, _): (Held, _)| {
        let sealed = texts.remove(text_in(&held.row, "id")).filter(|sealed| !has_left(&sealed.body));
        let text = sealed.map(|sealed| Text { salt: sealed.salt, body: sealed.body });
        Record { kind: held.kind.name.to_owned(), parts: held.key().parts, row: held.row, text }
    };
    Ok(found.into_iter().map(record).collect())
}

/// The places in `offered` of the records that could add to this site's.
pub async fn lacking(conn: &mut Conn, offered: &[Summary], bounds: &Bounds) -> Result<Vec<usize>> {
    let keys: Vec<Key> = offered.iter().map(|summary| summary.key.clone()).collect();
    let own: HashMap<Key, Summary> =
        describe(conn, &keys, bounds).await?.into_iter().map(|own| (own.key.clone(), own)).collect();
    let is_lacking = |offer: &Summary| match own.get(&offer.key) {
        Some(own) => own.fingerprint != offer.fingerprint || (own.text_bytes == 0 && offer.text_bytes > 0),
        None if offer.key.kind == REVISION.name => !own.contains_key(&TOMBSTONE.key([offer.key.subject()])),
        None => true,
    };
    Ok((0..offered.len()).filter(|place| is_lacking(&offered[*place])).collect())
}

/// The first of these records that would change a principal, a key or a right here.
pub async fn first_new_identity(conn: &mut Conn, records: &[Record]) -> Result<Option<Key>> {
    let mut offered = Vec::new();
    for Record { kind, row, .. } in records {
        if let Some(kind) = kinds::find(kind).filter(|kind| matches!(kind.belongs, Belongs::ToIdentity)) {
            kind.check(row)?;
            offered.push((kind.key_of(row), row));
        }
    }
    let keys: Vec<Key> = offered.iter().map(|(key, _)| key.clone()).collect();
    let own: HashMap<Key, Held> =
        held(conn, &keys).await?.into_iter().map(|held| (held.key(), held)).collect();
    let is_new = |(key, row): &(Key, &Object)| {
        own.get(key).is_none_or(|own| (own.kind.merge)(&own.row, row).is_ok_and(|merged| merged != own.row))
    };
    Ok(offered.into_iter().find(is_new).map(|(key, _)| key))
}
