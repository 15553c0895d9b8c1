//! Runs the operator's hooks for changes to memories: which events fire, what payload they get, and which
//! fields they may edit.

use ai_memory_core::config::HookEvent;
use ai_memory_core::config::HookEvent::*;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{Act, Fields, Kind, Memory, OnConflict, Time};
use ai_memory_store::auth::Caller;
use ai_memory_store::tables::memories;
use serde_json::{Value, json};

use super::change::{Alteration, ChangeKind, MemoryChange, implied_acts};
use super::draft::Draft;
use super::patch::MemoryPatch;
use super::write_set::WriteSet;
use crate::app::{App, RequestContext};
use crate::governance::hooks::{self, invalid_delta_error};

const EDITABLE_FIELDS: [&str; 10] = [
    "namespace",
    "title",
    "content",
    "tags",
    "priority",
    "confidence",
    "tier",
    "expires_at",
    "classification",
    "metadata",
];

/// The hook events to fire after a change has committed.
#[derive(Clone, Default)]
pub struct PostHooks(Vec<(Caller, HookEvent)>);

impl PostHooks {
    pub async fn run(&self, ctx: &RequestContext, memory: &Memory) {
        for (caller, event) in &self.0 {
            hooks::run_post_hooks(&ctx.app, caller, *event, || payload(Some(&memory.id), memory.fields()))
                .await;
        }
    }
}

fn payload(id: Option<&str>, fields: &Fields) -> Value {
    let mut payload = json!(fields);
    payload["id"] = id.into();
    payload
}

fn events_of(act: Act) -> (HookEvent, Option<HookEvent>) {
    match act {
        Act::Promote => (PrePromote, Some(PostPromote)),
        Act::Archive => (PreArchive, None),
        Act::Delete => (PreDelete, Some(PostDelete)),
        _ => (PreStore, Some(PostStore)),
    }
}

/// Runs the pre-hooks for a change and applies their edits to it. Returns the events to fire after the
/// commit.
pub(crate) async fn run_pre_hooks(
    ctx: &RequestContext,
    MemoryChange { caller, kind }: &mut MemoryChange,
) -> Result<PostHooks> {
    let app = &*ctx.app;
    let mut post_events = Vec::new();
    match kind {
        ChangeKind::Create(draft) => {
            let Draft { fields, authorship, .. } = &mut **draft;
            let (is_amended, after) = run_pre_hooks_for_new(app, caller, None, fields).await?;
            authorship.mark_altered(is_amended);
            post_events = after;
            if matches!(draft.on_conflict, OnConflict::Merge | OnConflict::Keep) {
                post_events.extend(run_pre_hooks_for_merge(ctx, caller, draft).await?);
            }
        }
        ChangeKind::Import { row, .. } => {
            (_, post_events) =
                run_pre_hooks_for_new(app, caller, Some(&row.id), &mut row.state.fields).await?;
            // A hook may have moved the memory to another namespace.
            row.state.born_in = row.state.fields.birthplace();
        }
        ChangeKind::Alter { id, expected, alteration } => {
            let Some(act) = alteration.policy_act() else { return Ok(PostHooks::default()) };
            let memory = memories::find(&mut ctx.read().await?, &caller.viewer(), "id", id).await?;
            let id = Some(&*memory.id);
            let mut next = memory.fields().clone();
            let mut acts = vec![act];
            if let Alteration::Edit { patch, amendments, authorship, ttl } = alteration {
                patch.apply(&mut next, ttl, Time::now())?;
                // Hooks may not edit `namespace` (the first editable field) here, because the destination of
                // a move has already been checked.
                amendments.extend(
                    run_amending_hooks(app, caller, PreStore, &EDITABLE_FIELDS[1..], id, &next).await?,
                );
                authorship.mark_altered(!amendments.is_empty());
                acts.extend(implied_acts(&app.config, memory.fields(), &next));
            } else if let Alteration::Promote { tier, .. } = alteration {
                next.tier = *tier;
            } else if let Alteration::Amend { state, .. } = alteration {
                next = state.fields.clone();
                acts.extend(implied_acts(&app.config, memory.fields(), &next));
            }
            let is_an_edit = matches!(alteration, Alteration::Edit { .. });
            for (before, after) in acts.into_iter().map(events_of) {
                if !(is_an_edit && before == PreStore) {
                    let shown = if before == PreStore { &next } else { memory.fields() };
                    let shown = Fields { tier: next.tier, ..shown.clone() };
                    hooks::run_pre_hooks(app, caller, before, &[], || payload(id, &shown)).await?;
                }
                // The hooks allowed the change for the revision that they saw, so refuse it if the memory
                // changes before the commit.
                if app.hooks.handles(before) {
                    expected.revision.get_or_insert_with(|| memory.revision.clone());
                    // Pin the version too: merging a peer's edit changes the version but may keep the
                    // revision.
                    expected.version.get_or_insert(memory.fields().version);
                }
                post_events.extend(after.filter(|after| !(act == Act::Store && *after == PostDelete)));
            }
        }
    }
    Ok(PostHooks(post_events.into_iter().map(|event| (caller.clone(), event)).collect()))
}

/// Runs the pre-hooks for what a store implies if it merges into an existing memory, such as promoting it or
/// making it expire sooner.
async fn run_pre_hooks_for_merge(
    ctx: &RequestContext,
    caller: &Caller,
    draft: &mut Draft,
) -> Result<Option<HookEvent>> {
    let app = &*ctx.app;
    if ![PrePromote, PostPromote, PreArchive, PreDelete].into_iter().any(|event| app.hooks.handles(event)) {
        return Ok(None);
    }
    let holder = WriteSet::default().find_conflicting(&mut ctx.read().await?, caller, draft).await?;
    let Some(holder) = holder.filter(|holder| caller.may_merge_into(holder, &draft.fields)) else {
        return Ok(None);
    };
    let mut merged = holder.fields().clone();
    draft.merge_into(&mut merged, Time::now());
    draft.allowed_acts = implied_acts(&app.config, holder.fields(), &merged);
    let shown = Fields { tier: merged.tier, ..holder.fields().clone() };
    for act in &draft.allowed_acts {
        hooks::run_pre_hooks(app, caller, events_of(*act).0, &[], || payload(Some(&holder.id), &shown))
            .await?;
    }
    Ok(draft.allowed_acts.contains(&Act::Promote).then_some(PostPromote))
}

/// Fails if a hook is registered for any of `acts`. This is for acts that are discovered only inside the
/// write transaction, where hooks cannot run.
pub(crate) fn require_no_hooks_for<'a>(
    app: &App,
    memory: &Memory,
    mut acts: impl Iterator<Item = &'a Act>,
) -> Result<()> {
    match acts.find(|act| app.hooks.handles_in(events_of(**act).0, &memory.fields().namespace)) {
        Some(act) => Err(Error::conflict(format!(
            "this would also {act} memory `{}`, which a hook must see; do that by itself first",
            memory.id
        ))),
        None => Ok(()),
    }
}

/// Runs the pre-hooks for an act that does not modify the memory itself, such as copying it.
pub(crate) async fn run_pre_hooks_for_act(
    ctx: &RequestContext,
    act: Act,
    memory: &Memory,
) -> Result<PostHooks> {
    let (before, after) = events_of(act);
    hooks::run_pre_hooks(&ctx.app, &ctx.caller, before, &[], || payload(Some(&memory.id), memory.fields()))
        .await?;
    Ok(PostHooks(after.into_iter().map(|event| (ctx.caller.clone(), event)).collect()))
}

/// Runs the pre-hooks for a new memory. Returns whether they changed `fields`, and the events to fire after
/// the commit.
async fn run_pre_hooks_for_new(
    app: &App,
    caller: &Caller,
    id: Option<&str>,
    fields: &mut Fields,
) -> Result<(bool, Vec<HookEvent>)> {
    let of_its_kind = match fields.memory_kind {
        Kind::Reflection => Some((PreReflect, PostReflect)),
        Kind::Conversation => Some((PreTranscriptStore, PostTranscriptStore)),
        _ => None,
    };
    let mut is_amended = false;
    let mut post_events = Vec::new();
    for (before, after) in of_its_kind.into_iter().chain([(PreStore, PostStore)]) {
        if let Some(patch) = run_amending_hooks(app, caller, before, &EDITABLE_FIELDS, id, fields).await? {
            patch.apply_to_new(fields, &app.config.ttl, Time::now())?;
            is_amended = true;
        }
        post_events.push(after);
    }
    Ok((is_amended, post_events))
}

async fn run_amending_hooks(
    app: &App,
    caller: &Caller,
    event: HookEvent,
    editable: &[&str],
    id: Option<&str>,
    fields: &Fields,
) -> Result<Option<MemoryPatch>> {
    let delta = hooks::run_pre_hooks(app, caller, event, editable, || payload(id, fields)).await?;
    if delta.is_empty() {
        return Ok(None);
    }
    let mut patch: MemoryPatch = hooks::decode_delta(&delta)?;
    patch
        .validate_and_screen(&mut SecretScreen::new(app.config.storage.secret_screen_mode))
        .map_err(invalid_delta_error)?;
    Ok(Some(patch))
}
