//! The `links` table.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Relation, Time};
use ciborium::Value as Cbor;
use ed25519_dalek::SigningKey;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::args;
use crate::auth::signing::envelope;
use crate::auth::{SiteSignature, Viewer};
use crate::db::{Arg, Conn, IDS_PER_QUERY, Row, Sql, Table};
use crate::journal::{AuditedTable, RecordKind};

pub const AUDITED: AuditedTable = AuditedTable {
    table: Table {
        name: "links",
        key: &["source_id", "target_id", "relation"],
        columns: &[
            "created_at",
            "observed_by",
            "removed_at",
            "valid_from",
            "valid_until",
            "invalidated_at",
            "signer",
            "signature",
        ],
    },
    kind: RecordKind::Link,
    subject: |key| format!("{}>{}>{}", key[0], key[2], key[1]),
};

/// The journal action for creating a link. The next two are for removing one and for ending its validity.
pub const LINK: &str = "link";
pub const UNLINK: &str = "unlink";
pub const INVALIDATE: &str = "invalidate";

/// A directed edge between two memories.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Link {
    pub source_id: String,
    pub target_id: String,
    pub relation: Relation,
    pub created_at: Time,
    pub observed_by: String,
    pub valid_from: Time,
    /// When the link stops being valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Time>,
    #[serde(skip)]
    pub invalidated_at: Option<Time>,
    #[serde(skip)]
    pub seal: Option<SiteSignature>,
}

impl Link {
    /// Creates an unsigned link that is valid from `now` on.
    pub fn new(source_id: &str, relation: Relation, target_id: &str, observed_by: &str, now: Time) -> Self {
        Self {
            source_id: source_id.to_owned(),
            target_id: target_id.to_owned(),
            relation,
            created_at: now,
            observed_by: observed_by.to_owned(),
            valid_from: now,
            valid_until: None,
            invalidated_at: None,
            seal: None,
        }
    }

    /// Returns the stamp for a change to this link at `now`. Sites keep the version with the latest stamp, so
    /// the result follows the link's own stamp even if a fast clock made that.
    pub fn next_stamp(&self, now: Time) -> Time {
        now.max(self.invalidated_at.unwrap_or_default().max(self.created_at).just_after())
    }

    /// Returns `valid_from`, or `None` if the link has been valid since its creation.
    pub fn explicit_start(&self) -> Option<Time> {
        Some(self.valid_from).filter(|start| *start != self.created_at)
    }

    pub fn encode(&self, removed_at: Option<Time>) -> Vec<Arg> {
        args![
            &self.source_id,
            &self.target_id,
            self.relation.to_string(),
            self.created_at,
            &self.observed_by,
            removed_at,
            self.explicit_start(),
            self.valid_until,
            self.invalidated_at,
            self.seal.map(|seal| seal.signer.to_vec()),
            self.seal.map(|seal| seal.signature.to_vec()),
        ]
    }

    /// Returns the bytes that a link's signature covers, in the envelope format of ai-memory 0.10.
    fn signing_payload(&self) -> Result<Vec<u8>> {
        envelope::cbor_map([
            ("_dst", "ai-memory/link/v1".into()),
            ("dst_id", self.target_id.as_str().into()),
            ("src_id", self.source_id.as_str().into()),
            ("relation", self.relation.to_string().into()),
            ("valid_from", self.valid_from.to_string().into()),
            ("observed_by", self.observed_by.as_str().into()),
            ("valid_until", self.valid_until.map_or(Cbor::Null, |end| end.to_string().into())),
        ])
    }

    pub fn signed_with(self, key: Option<&SigningKey>) -> Result<Self> {
        let message = self.signing_payload()?;
        Ok(Self { seal: key.map(|key| SiteSignature::sign(key, &message)), ..self })
    }

    pub fn is_signed_with(&self, seal: &SiteSignature) -> bool {
        self.signing_payload().is_ok_and(|message| seal.verifies(&message))
    }
}

/// Returns the two memory ids in a link's journal subject. A subject that is a memory's id is returned
/// unchanged.
pub fn memory_ids_in_subject(subject: &str) -> impl Iterator<Item = &str> {
    subject.split('>').step_by(2)
}

pub fn decode(row: &Row) -> Result<Link> {
    let bytes = |column| row.get::<Option<&[u8]>>(column).map(Option::unwrap_or_default);
    let seal = bytes("signer")?.try_into().ok().zip(bytes("signature")?.try_into().ok());
    let created_at = row.time("created_at")?;
    Ok(Link {
        source_id: row.get("source_id")?,
        target_id: row.get("target_id")?,
        relation: row.parse("relation")?,
        created_at,
        observed_by: row.get("observed_by")?,
        valid_from: row.optional_time("valid_from")?.unwrap_or(created_at),
        valid_until: row.optional_time("valid_until")?,
        invalidated_at: row.optional_time("invalidated_at")?,
        seal: seal.map(|(signer, signature)| SiteSignature { signer, signature }),
    })
}

pub const SELECT: &str = "SELECT source_id, target_id, relation, created_at, observed_by, valid_from, valid_until, \
    invalidated_at, signer, signature FROM links WHERE tenant_id = @tenant AND removed_at IS NULL";

/// The latest stamp of this link, even if it was removed.
pub async fn last_stamp(conn: &mut Conn, link: &Link) -> Result<Option<Time>> {
    let query = Sql::new(
        "SELECT COALESCE(removed_at, invalidated_at, created_at) AS stamp FROM links \
         WHERE tenant_id = @tenant AND source_id = ? AND target_id = ? AND relation = ?",
    );
    let query = query.bind(&link.source_id).bind(&link.target_id).bind(link.relation.to_string());
    conn.optional(query).await?.map(|row| row.time("stamp")).transpose()
}

pub async fn between(conn: &mut Conn, source_id: &str, target_id: &str) -> Result<Vec<Link>> {
    conn.map(
        Sql::new(SELECT).push(" AND source_id = ? AND target_id = ?").bind(source_id).bind(target_id),
        decode,
    )
    .await
}

/// Loads the links that start at these memories, keyed by source, target and relation. A removed link maps to
/// `None`.
pub async fn outgoing_including_removed(
    conn: &mut Conn,
    ids: &[&String],
) -> Result<HashMap<(String, String, Relation), Option<Link>>> {
    let mut found = HashMap::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        for row in
            conn.all(AUDITED.table.select().push(" AND source_id").in_list(ids.iter().copied())).await?
        {
            let link = decode(&row)?;
            let key = (link.source_id.clone(), link.target_id.clone(), link.relation);
            found.insert(key, row.optional_time("removed_at")?.is_none().then_some(link));
        }
    }
    Ok(found)
}

pub const NOT_ENDED: &str = " AND (valid_until IS NULL OR valid_until > ?)";

/// Restricts a query to the links that are valid at `now`. `created_at` is not compared, because a stamp may
/// be slightly ahead of the clock.
pub fn valid_now(query: Sql, now: Time) -> Sql {
    query.push(" AND (valid_from IS NULL OR valid_from <= ?)").push(NOT_ENDED).bind(now).bind(now)
}

/// Loads the links to and from these memories, oldest first, each with the id that it touches. Visibility is
/// not checked.
pub async fn incident_to(conn: &mut Conn, ids: &[String]) -> Result<Vec<(String, Link)>> {
    let outgoing = conn.map(Sql::new(SELECT).push(" AND source_id").in_list(ids), decode).await?;
    let incoming = conn.map(Sql::new(SELECT).push(" AND target_id").in_list(ids), decode).await?;
    let mut ends: Vec<(String, Link)> =
        outgoing.into_iter().map(|link| (link.source_id.clone(), link)).collect();
    ends.extend(incoming.into_iter().map(|link| (link.target_id.clone(), link)));
    ends.sort_by_key(|(_, link)| link.created_at);
    Ok(ends)
}

/// Loads a memory's links in both directions, oldest first, if their other end is live and visible.
pub async fn visible_links(conn: &mut Conn, viewer: &Viewer, id: &str, limit: usize) -> Result<Vec<Link>> {
    let now = Time::now();
    let side = |query: Sql, ends: &'static str| {
        let query = query.push(SELECT).push(ends).bind(id);
        viewer.restrict(super::memories::live(query, now)).push(")")
    };
    let outgoing = side(
        Sql::new(""),
        " AND source_id = ? AND EXISTS (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = target_id",
    );
    let both = side(
        outgoing.push(" UNION ALL "),
        " AND target_id = ? AND EXISTS (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = source_id",
    );
    conn.map(both.push(" ORDER BY created_at LIMIT ?").bind(limit), decode).await
}
