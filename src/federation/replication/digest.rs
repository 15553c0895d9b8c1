//! Anti-entropy digests, which show that two sites hold the same records, or where they differ, without
//! sending the records.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{TenantId, Time, digest, rules};
use ai_memory_store::db::{Conn, Row, Scan, Table};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::columns::Column;
use super::kinds::{self, KINDS, Kind};
use super::read::{self, LocalRecord};
use super::{Bounds, Key, Store, Summary};

const BUCKETS: usize = 256;
const SUMMARIES_PER_LISTING: usize = 1000;
const PAGES_PER_LISTING: usize = 100;

const HEADS: Table = Table {
    name: "memories",
    key: &["id"],
    columns: &["revision", "namespace", "expires_at", "archived_at", "rivals"],
};

/// A summary of a site's records: for each of 256 buckets, the XOR of the fingerprints of the records in it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    pub records: usize,
    #[serde(with = "hex")]
    buckets: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Listing {
    pub summaries: Vec<Summary>,
    /// The key after which the next listing starts, or `None` at the end.
    pub after: Option<Key>,
}

fn bucket_of(subject: &str) -> u8 {
    blake3::hash(subject.as_bytes()).as_bytes()[0]
}

impl Digest {
    /// Computes the digest of a tenant's records within `bounds`. Both sites must use the same `now`, or a
    /// memory could count as expired at only one of them.
    pub async fn compute(store: &Store, tenant: TenantId, bounds: &Bounds, now: Time) -> Result<Self> {
        let _permit = store.scans.acquire().await;
        let mut conn = store.db.read_consistently(tenant).await?;
        let mut sums = [0u128; BUCKETS];
        let mut records = 0;
        for kind in KINDS {
            let mut scan = kind.table.scan();
            while let Some(summaries) = next_page(&mut conn, kind, &mut scan, bounds).await? {
                records += summaries.len();
                for Summary { key, fingerprint, .. } in summaries {
                    sums[usize::from(bucket_of(key.subject()))] ^= u128::from_be_bytes(fingerprint);
                }
            }
        }
        let mut scan = HEADS.scan();
        while let Some(rows) = scan.next_rows(&mut conn).await? {
            for (id, revision) in heads_in_use(&mut conn, rows, bounds, now).await? {
                let fingerprint = kinds::fingerprint("head", &vec![id.as_str(), &revision].into());
                sums[usize::from(bucket_of(&id))] ^= u128::from_be_bytes(fingerprint);
            }
        }
        Ok(Self { records, buckets: sums.iter().flat_map(|sum| sum.to_be_bytes()).collect() })
    }

    /// Returns a short hash of the whole digest, for people to compare.
    pub fn root(&self) -> String {
        hex::encode(&digest("ai-memory/digest/v1", &[&self.buckets]).as_bytes()[..16])
    }

    pub fn differing_buckets(&self, other: &Self) -> Vec<u8> {
        let differs = |bucket: &u8| {
            let [own, others] =
                [self, other].map(|digest| digest.buckets.chunks(16).nth(usize::from(*bucket)));
            own != others
        };
        (0..=u8::MAX).filter(differs).collect()
    }
}

/// Returns the id and head revision of each live or conflicting memory among `rows`. Fingerprints do not
/// cover texts, so the digest includes these heads to detect a missing text.
async fn heads_in_use(
    conn: &mut Conn,
    rows: Vec<Row>,
    bounds: &Bounds,
    now: Time,
) -> Result<Vec<(String, String)>> {
    let mut heads: Vec<(String, String)> = Vec::new();
    for row in rows {
        let expiry = row.optional_time("expires_at")?;
        let archived_at = row.optional_time("archived_at")?;
        // GC archives an expired row by this site's clock, and sets `archived_at` to the expiry. Such a row
        // is judged by `now` alone.
        let is_live =
            expiry.is_none_or(|expiry| expiry > now) && (archived_at.is_none() || archived_at == expiry);
        if (is_live || row.get::<Option<&str>>("rivals")?.is_some()) && bounds.covers(row.get("namespace")?) {
            heads.push((row.get("id")?, row.get("revision")?));
        }
    }
    if !bounds.covers("") || !bounds.users {
        let origins = read::origins_of(conn, heads.iter().map(|(id, _)| id.as_str()).collect()).await?;
        heads.retain(|(id, _)| origins.get(id).is_some_and(|origin| bounds.covers(&origin.born_in)));
    }
    Ok(heads)
}

async fn next_page(
    conn: &mut Conn,
    kind: &'static Kind,
    scan: &mut Scan<'_>,
    bounds: &Bounds,
) -> Result<Option<Vec<Summary>>> {
    let Some(rows) = scan.next(conn).await? else { return Ok(None) };
    let local = rows.into_iter().map(|values| LocalRecord::decode(kind, values)).collect();
    Ok(Some(
        read::filter_by_bounds(conn, local, bounds)
            .await?
            .into_iter()
            .map(|(local, place)| local.summary(place))
            .collect(),
    ))
}

/// Lists one page of the records in `buckets` that come after the key `after`.
pub async fn list(conn: &mut Conn, buckets: &[u8], after: Option<Key>, bounds: &Bounds) -> Result<Listing> {
    let (first, mut start) = after.as_ref().map(scan_start_after).transpose()?.unwrap_or_default();
    let mut summaries = Vec::new();
    let mut pages = 0;
    for kind in &KINDS[first..] {
        let mut scan = kind.table.scan();
        scan.after = std::mem::take(&mut start);
        while let Some(page) = next_page(conn, kind, &mut scan, bounds).await? {
            summaries.extend(
                page.into_iter().filter(|summary| buckets.contains(&bucket_of(summary.key.subject()))),
            );
            pages += 1;
            // Continue from the last listed record, not the last row read. That row may be outside the peer's
            // bounds, so its key must not be revealed.
            if let Some(last) = summaries
                .last()
                .filter(|_| summaries.len() >= SUMMARIES_PER_LISTING || pages >= PAGES_PER_LISTING)
            {
                return Ok(Listing { after: Some(last.key.clone()), summaries });
            }
        }
    }
    Ok(Listing { summaries, after: None })
}

fn scan_start_after(key: &Key) -> Result<(usize, Vec<Value>)> {
    key.check()?;
    let kind = kinds::find(&key.kind).ok_or_else(|| Error::invalid("after", "has an unknown kind"))?;
    rules::require(key.parts.len() == kind.table.key.len(), "after", "must be a whole key")?;
    let value = |(part, column): (&String, &Column)| match column {
        Column::Count => part.parse::<i64>().unwrap_or_default().into(),
        _ => part.as_str().into(),
    };
    Ok((kind.apply_order(), key.parts.iter().zip(kind.columns).map(value).collect()))
}
