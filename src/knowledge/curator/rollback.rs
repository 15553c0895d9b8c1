//! Takes back what a step changed, and keeps what others have changed since.

use std::collections::BTreeSet;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Memory, SYSTEM, State, rules};
use ai_memory_engine::app::Call;
use ai_memory_engine::governance::hooks;
use ai_memory_engine::ops::links::Edge;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_store::tables::links::{self, UNLINK};
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::on_behalf_of;
use super::steps::{self, CuratorStep, MAX_LISTED, Revised, Step, StepKind, StepStatus, TABLE};

const MAX_STEPS: usize = 100_000;

#[derive(Deserialize, ToSchema)]
pub(super) struct Rollback {
    /// A step's id, or a whole pass's.
    id: Option<String>,
    /// Or else so many of the latest steps.
    last: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct RolledBack {
    undone: usize,
    /// How many stand, each with its `reason` in `steps`.
    kept: usize,
    /// The first 1000, those that stand first.
    steps: Vec<CuratorStep>,
}

pub(super) async fn roll_back(admin: Call, Rollback { id, last }: Rollback) -> Result<RolledBack> {
    let query = TABLE.select().push(" AND status = 'done'");
    let (query, limit) = match (&id, last) {
        (Some(id), None) => (query.push(" AND (id = ? OR pass = ?)").bind(id).bind(id), MAX_STEPS),
        (None, Some(last)) => (query, last.min(MAX_STEPS)),
        _ => return Err(Error::invalid("id", "give either this or `last`")),
    };
    id.iter().try_for_each(|id| rules::short_text("id", id))?;
    let doomed = steps::newest(&mut admin.read().await?, query, limit).await?;
    if let Some(id) = id.filter(|_| doomed.is_empty()) {
        return Err(Error::not_found(format_args!("a step `{id}` that still stands")));
    }
    let (call, mut kept, mut undone) = (on_behalf_of(&admin).await?, Vec::new(), Vec::new());
    for step in doomed {
        match undo(&call, &step).await {
            Ok(step) => undone.push(CuratorStep::new(step, None)),
            Err(error) if error.is_ours() => return Err(error),
            Err(refusal) => kept.push(CuratorStep::new(step, Some(refusal))),
        }
    }
    Ok(RolledBack {
        undone: undone.len(),
        kept: kept.len(),
        steps: kept.into_iter().chain(undone).take(MAX_LISTED).collect(),
    })
}

async fn undo(call: &Call, step: &Step) -> Result<Step> {
    let (mut bundle, mut linked) = (Bundle::default(), Vec::new());
    // What was made goes first, as it may hold the title of what comes back.
    for revised in step.effects.revised.iter().rev() {
        bundle.changes.extend(reversal(call, revised).await?);
    }
    for Edge { source_id, target_id, relation } in &step.effects.edges {
        linked.extend(
            links::between(&mut call.read().await?, source_id, target_id)
                .await?
                .into_iter()
                .filter(|it| it.relation == *relation),
        );
    }
    let undone = Step { status: StepStatus::Undone, ..step.clone() };
    let record = undone.clone();
    bundle.sequel = Some(Box::new(move |commit, _| {
        for link in &linked {
            let removed_at = Some(link.stamp_next(commit.stamp()));
            links::REGISTER.put(commit, SYSTEM, UNLINK, link.encode(removed_at));
        }
        record.stage(commit)
    }));
    let restored = bundle.commit(call).await?;
    if let Some(first) = restored.first().filter(|_| step.kind == StepKind::Merge) {
        let ids = Vec::from_iter(restored.iter().map(|memory| &memory.id));
        let payload =
            || json!({ "namespace": first.fields().namespace, "source_ids": ids, "reason": "rollback" });
        hooks::after(&call.app, &call.caller, HookEvent::OnCompactionRollback, payload).await;
    }
    Ok(undone)
}

/// `None` for a memory that the step made, and that is gone.
async fn reversal(call: &Call, Revised { id, before, after }: &Revised) -> Result<Option<MemoryChange>> {
    let changed = |how: &str| Error::conflict(format!("memory `{id}` has been {how} since"));
    let mut conn = call.read().await?;
    let Some(current) = memories::load(&mut conn, std::slice::from_ref(id)).await?.pop() else {
        return before.as_ref().map_or(Ok(None), |_| Err(changed("deleted")));
    };
    let wanted = Vec::from_iter([after].into_iter().chain(before).map(|revision| (id, revision)));
    // Recalls raise a memory with no revision, and would have raised these too.
    let as_recalled = |shown: revisions::Shown| {
        let mut memory = Memory { state: shown.revision.state, ..current.clone() };
        memory.absorb(current.usage);
        // Every revision has others of these, and they are not to be set back.
        (memory.state.fields.version, memory.state.stored_bytes, memory.state.accesses_seen) = (0, 0, 0);
        memory.state
    };
    let states = Vec::from_iter(revisions::shown(&mut conn, &wanted).await?.into_iter().map(as_recalled));
    let how = match (&states[..], before) {
        ([made], None) if made.fields.has_text_of(current.fields()) => Alteration::Delete,
        ([_], None) => return Err(changed("edited")),
        ([after, before], Some(_)) => {
            let mut state = json!(current.state);
            revert(&mut state, &json!(after), &json!(before))
                .map_err(|field| changed(&format!("given another `{field}`")))?;
            let state: Box<State> = serde_json::from_value(state)?;
            Alteration::Amend { action: "rollback", state, authorship: Authorship::of_copy() }
        }
        _ => return Err(changed("purged")),
    };
    Ok(Some(MemoryChange::alter_unchanged(&call.caller.for_owner(&current.state.owner), &current, how)))
}

/// Sets back each member that differs between `before` and `after`. Fails with one that has a third value now.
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
