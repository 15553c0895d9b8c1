//! The erasure of an end user, at this site and at its peers.
//!
//! Tombstones cover only the memories that a site knew of. So an erasure is a record too, and each site that gets it
//! erases what it holds of that user. A site keeps the user's id only sealed under its own key, which is outside
//! the database, and only for [`KEPT_DAYS`].

use std::collections::{BTreeSet, HashSet};

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Audience, Memory, Revision, Scope, Time, covers, rules};
use ai_memory_store::args;
use ai_memory_store::auth::secret_box::SecretBox;
use ai_memory_store::auth::{Caller, QuotaMeter};
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql, Table};
use ai_memory_store::journal::{Entry, RecordKind, WriteTxn, Writer};
use ai_memory_store::tables::{self, memories, revisions};
use serde::{Deserialize, Serialize};

use super::kinds::ERASURE;
use super::record::{Text, text_in};
use super::{Bounds, Key, Placement, Record};

pub const TABLE: Table = Table { name: "erasures", key: &["id"], columns: &["stamp", "sealed"] };
/// How long a site can be cut off, and still learn whom to erase.
pub const KEPT_DAYS: u32 = 90;

/// Whose memories an erasure removes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Erasure {
    pub user_id: String,
    /// The principal who asked. `None` for an admin, who erases the memories of every owner.
    owner: Option<String>,
    /// The projects of that principal, in which the memories that teammates have shared are erased too.
    projects: Vec<String>,
    /// The namespaces that every site which has passed the erasure on was enrolled for.
    bounds: Bounds,
}

impl Erasure {
    pub fn asked_by(caller: &Caller, user_id: &str) -> Self {
        Self {
            user_id: user_id.to_owned(),
            owner: (!caller.with_admin_view().sees_all()).then(|| caller.principal.clone()),
            projects: caller.projects().cloned().collect(),
            bounds: Bounds::every_namespace(false),
        }
    }

    /// Narrows the erasure to what its sender may change, so that it does not gain the rights of a site that relays it.
    pub(super) fn within(&self, bounds: &Bounds) -> Self {
        Self { bounds: self.bounds.intersect(bounds), ..self.clone() }
    }

    pub(super) fn parse(Text { body, .. }: &Text) -> Result<Self> {
        let erasure: Self =
            serde_json::from_str(body).map_err(|_| Error::invalid("text", "is no erasure"))?;
        rules::user_id("text", &erasure.user_id).map(|()| erasure)
    }

    pub fn covers_every_owner(&self) -> bool {
        self.owner.is_none()
    }

    async fn load_covered(&self, conn: &mut Conn) -> Result<Vec<Memory>> {
        let mut found =
            conn.map(memories::of_user(memories::select(), Some(&self.user_id)), memories::decode).await?;
        found.retain(|memory| {
            let Audience { scope, namespace, .. } = Audience::from_memory(memory);
            self.owner.iter().all(|owner| *owner == memory.state.owner)
                || (scope != Scope::Private
                    && self.projects.iter().any(|project| covers(project, &namespace)))
        });
        Ok(found)
    }

    /// Erases the user at the site where that was asked for, and records the erasure under `id`. Peers learn whom it
    /// concerns only if there is a `seal`. Returns the number of memories.
    pub async fn carry_out(
        &self,
        txn: &mut WriteTxn,
        actor: &str,
        (id, stamp): (&str, Time),
        seal: Option<&SecretBox>,
    ) -> Result<usize> {
        let covered = self.load_covered(txn.conn()).await?;
        self.stage(txn, actor, &covered);
        stage_record(txn, actor, id, stamp, seal.map(|seal| seal.seal(self)).transpose()?);
        Ok(covered.len())
    }

    /// Erases the user at a site that has only now heard of the erasure.
    ///
    /// The user may have come back since, at a site that knew. So this erases only what was stored before `stamp`, and
    /// what this site took meanwhile. Every other site that was cut off does the same, and their tombstones follow.
    pub(super) async fn follow(&self, txn: &mut WriteTxn, actor: &str, stamp: Time) -> Result<()> {
        let mut covered = self.load_covered(txn.conn()).await?;
        let mut came_after = HashSet::new();
        for some in covered.chunks(IDS_PER_QUERY) {
            let query = revisions::select().push(" AND parents = '' AND stamp > ? AND memory_id").bind(stamp);
            for first in
                txn.conn().map(query.in_list(some.iter().map(|it| &it.id)), revisions::decode).await?
            {
                if serde_json::from_str::<Revision>(&first.body)?.site != txn.site() {
                    came_after.insert(first.memory_id);
                }
            }
        }
        covered.retain(|memory| {
            !came_after.contains(&memory.id)
                && self.bounds.allows(&Placement::Namespaces(vec![memory.state.born_in.clone()]))
        });
        self.stage(txn, actor, &covered);
        Ok(())
    }

    /// What was derived from a user's memory is the user's too, so nothing has to be propagated.
    fn stage(&self, txn: &mut WriteTxn, actor: &str, covered: &[Memory]) {
        let mut meter = QuotaMeter::default();
        let stamp = txn.stamp();
        for some in covered.chunks(IDS_PER_QUERY) {
            let ids = Vec::from_iter(some.iter().map(|memory| memory.id.clone()));
            let tombstones = some.iter().map(|it| revisions::tombstone(&it.id, &it.state.born_in, stamp));
            some.iter().for_each(|memory| meter.release(&memory.state));
            txn.stage(revisions::TOMBSTONES.insert(tombstones.collect()));
            txn.stage(tables::erase(&ids));
            txn.record(Entry::new(actor, RecordKind::Memory, tables::DELETE, ids));
        }
        meter.stage(txn);
        let owners = covered.iter().map(|memory| &*memory.state.owner);
        let principals = self.owner.as_deref().map(|asker| BTreeSet::from_iter(owners.chain([asker])));
        txn.stage(tables::erase_traces_of_user(&self.user_id, principals.as_ref()));
    }
}

pub(super) fn stage_record(txn: &mut WriteTxn, actor: &str, id: &str, stamp: Time, sealed: Option<Vec<u8>>) {
    txn.stage(TABLE.insert(vec![args![id, stamp, sealed]]));
    txn.record(Entry::new(actor, RecordKind::Erasure, "erase", vec![id.to_owned()]));
}

/// Returns the box that seals erasures at this site, or `None` if the site has no key.
pub fn site_seal(writer: &Writer) -> Result<Option<SecretBox>> {
    let key = writer.signers().site.as_ref();
    key.map(|key| SecretBox::derive("ai-memory/erasure/v1", &[key.as_bytes()])).transpose()
}

/// Tells a peer whom the erasures among `records` concern.
pub async fn add_texts(conn: &mut Conn, writer: &Writer, records: &mut [Record]) -> Result<()> {
    for record in records.iter_mut().filter(|record| record.kind == ERASURE.name) {
        let query =
            TABLE.select().push(" AND sealed IS NOT NULL AND id = ?").bind(text_in(&record.row, "id"));
        let Some(sealed) = conn.map(query, |row| row.get("sealed")).await?.pop() else { continue };
        match site_seal(writer)?.and_then(|seal| seal.open::<Erasure>(sealed)) {
            Some(erasure) => {
                record.text = Some(Text { salt: [0; 16], body: serde_json::to_string(&erasure)? })
            }
            None => tracing::warn!(
                "an erasure was sealed with another site key, so peers get only its tombstones"
            ),
        }
    }
    Ok(())
}

/// Returns the keys of the erasures after `time` that still say whom they concern.
pub(crate) async fn keys_since(conn: &mut Conn, time: Time) -> Result<Vec<Key>> {
    let query =
        Sql::new("SELECT id FROM erasures WHERE tenant_id = @tenant AND sealed IS NOT NULL AND stamp > ?");
    conn.map(query.bind(time), |row| Ok(ERASURE.key([row.get::<&str>("id")?]))).await
}

/// Returns a statement that forgets whom the old erasures concerned.
pub fn prune(now: Time) -> Sql {
    Sql::new(
        "UPDATE erasures SET sealed = NULL WHERE tenant_id = @tenant AND sealed IS NOT NULL AND stamp < ?",
    )
    .bind(now.minus_days(KEPT_DAYS))
}
