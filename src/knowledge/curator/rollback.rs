//! Undoes the changes of curator steps, while keeping the changes that others have made since.

use std::collections::BTreeSet;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Memory, SYSTEM, State, rules};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::governance::hooks;
use ai_memory_engine::ops::links::LinkKey;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_store::tables::links::{self, UNLINK};
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::curator_context;
use super::steps::{self, CuratorStep, MAX_LISTED, RevisedMemory, StepKind, StepRecord, StepStatus, TABLE};

const MAX_STEPS: usize = 100_000;

#[derive(Deserialize, Serialize, ToSchema)]
pub struct CuratorRollbackRequest {
    /// The id of the step or whole pass to roll back.
    pub id: Option<String>,
    /// How many of the latest steps to roll back, instead of `id`.
    pub last: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CuratorRollbackResponse {
    pub undone: usize,
    /// How many steps could not be undone. Each has its `reason` in `steps`.
    pub kept: usize,
    /// The first 1000 steps, starting with those that could not be undone.
    pub steps: Vec<CuratorStep>,
}

pub(super) async fn roll_back(
    admin: RequestContext,
    CuratorRollbackRequest { id, last }: CuratorRollbackRequest,
) -> Result<CuratorRollbackResponse> {
    let query = TABLE.select().push(" AND status = 'done'");
    let (query, limit) = match (&id, last) {
        (Some(id), None) => (query.push(" AND (id = ? OR pass = ?)").bind(id).bind(id), MAX_STEPS),
        (None, Some(last)) => (query, last.min(MAX_STEPS)),
        _ => return Err(Error::invalid("id", "give either this or `last`")),
    };
    id.iter().try_for_each(|id| rules::short_text("id", id))?;
    let to_undo = steps::load_newest(&mut admin.read().await?, query, limit).await?;
    if let Some(id) = id.filter(|_| to_undo.is_empty()) {
        return Err(Error::not_found(format_args!("a step `{id}` that still stands")));
    }
    let ctx = curator_context(&admin).await?;
    let mut kept = Vec::new();
    let mut undone = Vec::new();
    for step in to_undo {
        match undo(&ctx, &step).await {
            Ok(step) => undone.push(CuratorStep::new(step, None)),
            Err(error) if error.is_server_error() => return Err(error),
            Err(refusal) => kept.push(CuratorStep::new(step, Some(refusal))),
        }
    }
    Ok(CuratorRollbackResponse {
        undone: undone.len(),
        kept: kept.len(),
        steps: kept.into_iter().chain(undone).take(MAX_LISTED).collect(),
    })
}

async fn undo(ctx: &RequestContext, step: &StepRecord) -> Result<StepRecord> {
    let mut change_set = ChangeSet::default();
    let mut linked = Vec::new();
    // The changes are undone in reverse order, because a memory that the step created may hold the title of
    // one that is restored.
    for revised in step.effects.revised.iter().rev() {
        change_set.changes.extend(build_undo_change(ctx, revised).await?);
    }
    for LinkKey { source_id, target_id, relation } in &step.effects.edges {
        linked.extend(
            links::between(&mut ctx.read().await?, source_id, target_id)
                .await?
                .into_iter()
                .filter(|it| it.relation == *relation),
        );
    }
    let undone = StepRecord { status: StepStatus::Undone, ..step.clone() };
    let record = undone.clone();
    change_set.stage_extra = Some(Box::new(move |txn, _| {
        for link in &linked {
            let removed_at = Some(link.next_stamp(txn.stamp()));
            links::AUDITED.put(txn, SYSTEM, UNLINK, link.encode(removed_at));
        }
        record.stage(txn)
    }));
    let restored = change_set.commit(ctx).await?;
    if let Some(first) = restored.first().filter(|_| step.kind == StepKind::Merge) {
        let ids = Vec::from_iter(restored.iter().map(|memory| &memory.id));
        let payload =
            || json!({ "namespace": first.fields().namespace, "source_ids": ids, "reason": "rollback" });
        hooks::run_post_hooks(&ctx.app, &ctx.caller, HookEvent::OnCompactionRollback, payload).await;
    }
    Ok(undone)
}

/// Builds the change that undoes a step's revision of one memory. Returns `None` if the step created the
/// memory and it has since been deleted.
async fn build_undo_change(
    ctx: &RequestContext,
    RevisedMemory { id, before, after }: &RevisedMemory,
) -> Result<Option<MemoryChange>> {
    let changed = |how: &str| Error::conflict(format!("memory `{id}` has been {how} since"));
    let mut conn = ctx.read().await?;
    let Some(current) = memories::load(&mut conn, std::slice::from_ref(id)).await?.pop() else {
        return before.as_ref().map_or(Ok(None), |_| Err(changed("deleted")));
    };
    let wanted = Vec::from_iter([after].into_iter().chain(before).map(|revision| (id, revision)));
    // Recalls can promote a memory without writing a revision. The current usage is applied to the old
    // revisions too, so that a promotion does not look like an edit.
    let as_recalled = |shown: revisions::DecodedRevision| {
        let mut memory = Memory { state: shown.revision.state, ..current.clone() };
        memory.apply_usage(current.usage);
        // These counters differ in every revision and must not be reverted, so they are left out of the
        // comparison.
        memory.state.fields.version = 0;
        memory.state.stored_bytes = 0;
        memory.state.accesses_seen = 0;
        memory.state
    };
    let states =
        Vec::from_iter(revisions::load_decoded(&mut conn, &wanted).await?.into_iter().map(as_recalled));
    let how = match (&states[..], before) {
        ([made], None) if made.fields.has_same_text(current.fields()) => Alteration::Delete,
        ([_], None) => return Err(changed("edited")),
        ([after, before], Some(_)) => {
            let mut state = json!(current.state);
            revert(&mut state, &json!(after), &json!(before))
                .map_err(|field| changed(&format!("given another `{field}`")))?;
            let state: Box<State> = serde_json::from_value(state)?;
            Alteration::Amend { action: "rollback", state, authorship: Authorship::unsigned() }
        }
        _ => return Err(changed("purged")),
    };
    Ok(Some(MemoryChange::alter_if_unchanged(&ctx.caller.on_behalf_of(&current.state.owner), &current, how)))
}

/// Resets each member of `current` that differs between `before` and `after` to its value in `before`. Fails
/// with the member's name if it now has a third value.
fn revert(current: &mut Value, after: &Value, before: &Value) -> Result<(), String> {
    let keys = BTreeSet::from_iter(
        [after, before].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()),
    );
    for key in keys.into_iter().filter(|key| after[key] != before[key]) {
        match &**key {
            "fields" | "metadata"
                if [&current[key], &after[key], &before[key]].iter().all(|it| it.is_object()) =>
            {
                revert(&mut current[key], &after[key], &before[key])?
            }
            _ if current[key] != after[key] && current[key] != before[key] => return Err(key.clone()),
            _ => match before.get(key) {
                Some(old) => current[key] = old.clone(),
                None => drop(current.as_object_mut().map(|members| members.remove(key))),
            },
        }
    }
    Ok(())
}
