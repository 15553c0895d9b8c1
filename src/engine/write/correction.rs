//! Stores a memory together with `supersedes` links to the memories that it corrects. Either all of it is
//! committed, or none.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Act, OnConflict, Relation, rules};
use ai_memory_store::auth::Caller;
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::links::{self as table, Link};
use ai_memory_store::tables::memories;

use super::change::{ChangeKind, ChangeOutcome, MemoryChange};
use super::draft::Draft;
use super::write_set::WriteSet;
use super::{CheckedChange, invalidation};
use crate::app::{App, Command, RequestContext};
use crate::governance::{self, PolicyRequest};
use crate::lookup::find_live;
use crate::ops::links::{self, LinkKey};
use crate::recall::supersession;

const FIELD: &str = "supersedes";
const MAX_SUPERSEDED: usize = 20;

/// Commits a new memory that supersedes the memories with these ids or id prefixes. Returns the outcome, and
/// the full ids of those that it now supersedes.
pub async fn commit(
    ctx: &RequestContext,
    mut change: MemoryChange,
    superseded: &[String],
) -> Result<(ChangeOutcome, Vec<String>)> {
    let ChangeKind::Create(draft) = &mut change.kind else {
        return Err(Error::invalid(FIELD, "is only for a new memory"));
    };
    if superseded.is_empty() {
        return Ok((super::commit(ctx, change).await?, Vec::new()));
    }
    rules::at_most(FIELD, superseded.len(), MAX_SUPERSEDED)?;
    let namespace = draft.fields.namespace.clone();
    let as_writer = &ctx.fork(change.caller.clone(), None);
    let id = id_once_stored(as_writer, draft).await?;
    let mut targets = Vec::new();
    for prefix in superseded {
        let target = find_live(as_writer, FIELD, prefix).await?.id;
        if target != id && !targets.contains(&target) {
            let edge = (&*id, Relation::Supersedes, &*target);
            let relation = links::run_pre_hooks(as_writer, table::LINK, edge, &namespace).await?;
            rules::require(
                relation == Relation::Supersedes,
                FIELD,
                format_args!("a hook wants the relation `{relation}` instead"),
            )?;
            targets.push(target);
        }
    }
    let writer = change.caller.clone();
    let change = super::check(ctx, change).await?;
    let post_hooks = change.post_hooks.clone();
    let (outcome, made) =
        ctx.execute(StoreCorrection { app: ctx.app.clone(), writer, change, targets }).await?;
    post_hooks.run(ctx, &outcome.memory).await;
    for link in &made {
        links::run_post_hooks(as_writer, table::LINK, link, &namespace).await;
        invalidation::notify_dependents(as_writer, link).await;
    }
    Ok((outcome, made.into_iter().map(|link| link.target_id).collect()))
}

/// Returns the id that the stored memory will have, which the hooks of its links are told. That is the id of
/// an existing memory if the draft repeats one, or merges into one.
async fn id_once_stored(ctx: &RequestContext, draft: &mut Draft) -> Result<String> {
    let existing = WriteSet::default().find_conflicting(&mut ctx.read().await?, &ctx.caller, draft).await?;
    if let Some(existing) =
        existing.filter(|_| matches!(draft.on_conflict, OnConflict::Keep | OnConflict::Merge))
    {
        if supersession::successors_of(ctx, [&existing]).await?.is_empty() {
            return Ok(existing.id);
        }
        // Going back to a superseded text makes a new memory. Otherwise the links would form a cycle.
        draft.on_conflict = OnConflict::Keep;
        draft.allows_duplicate_title = true;
    }
    let fixed = draft.fixed_id(ctx.caller.tenant);
    Ok(fixed.unwrap_or_else(|| draft.id.insert(uuid::Uuid::new_v4().to_string()).clone()))
}

struct StoreCorrection {
    app: Arc<App>,
    writer: Caller,
    change: CheckedChange,
    targets: Vec<String>,
}

impl Command for StoreCorrection {
    type Outcome = (ChangeOutcome, Vec<Link>);

    async fn execute(&self, _: &Caller, txn: &mut WriteTxn) -> Result<Self::Outcome> {
        let writer = &self.writer.with_acl(self.writer.acl_in_txn(txn).await?)?;
        for id in &self.targets {
            let target = memories::find_live(txn.conn(), &writer.viewer(), FIELD, id).await?;
            links::require_right_to_relate(writer, Relation::Supersedes, &target)?;
        }
        let outcome = super::apply_atomically(std::slice::from_ref(&self.change), txn).await?.remove(0);
        let new = &outcome.memory;
        let request = PolicyRequest { act: Act::Link, fields: new.fields(), memory: Some(new) };
        governance::evaluate(&self.app.config, txn.conn(), writer, request).await?;

        // The store may have matched an existing memory, which may be a target itself or have links already.
        let mut made = Vec::new();
        let mut edges = Vec::new();
        for target in self.targets.iter().filter(|target| **target != new.id) {
            let mut existing = table::between(txn.conn(), &new.id, target).await?.into_iter();
            match existing.find(|link| link.relation == Relation::Supersedes && link.valid_until.is_none()) {
                Some(link) => made.push(link),
                None => edges.push(LinkKey::new(&new.id, Relation::Supersedes, target)),
            }
        }
        made.extend(links::stage_unchecked(&self.app, txn, writer, &new.fields().namespace, &edges).await?);
        Ok((outcome, made))
    }
}
