//! Which hooks a change to a memory meets, what they are shown, and what they may make of it.

use ai_memory_core::config::HookEvent;
use ai_memory_core::config::HookEvent::*;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::Screen;
use ai_memory_core::model::{Act, Fields, Kind, Memory, OnConflict, Time};
use ai_memory_store::auth::Caller;
use ai_memory_store::tables::memories;
use serde_json::{Value, json};

use super::change::{Action, Alteration, MemoryChange, implied_acts};
use super::draft::Draft;
use super::ledger::Ledger;
use super::patch::Patch;
use crate::app::{App, Call};
use crate::governance::hooks::{self, misamended};

const EDITABLE: [&str; 10] = [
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

/// The events that follow a change.
#[derive(Clone, Default)]
pub struct Announcement(Vec<(Caller, HookEvent)>);

impl Announcement {
    pub async fn make(&self, call: &Call, memory: &Memory) {
        for (caller, event) in &self.0 {
            hooks::after(&call.app, caller, *event, || payload(Some(&memory.id), memory.fields())).await;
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

pub(crate) async fn consult(
    call: &Call,
    MemoryChange { caller, action }: &mut MemoryChange,
) -> Result<Announcement> {
    let (app, mut following) = (&*call.app, Vec::new());
    match action {
        Action::Create(draft) => {
            let Draft { fields, authorship, .. } = &mut **draft;
            let (is_amended, after) = consult_on_new(app, caller, None, fields).await?;
            authorship.alter(is_amended);
            following = after;
            if matches!(draft.on_conflict, OnConflict::Merge | OnConflict::Keep) {
                following.extend(consult_on_merge(call, caller, draft).await?);
            }
        }
        Action::Alter { id, expected, how } => {
            let Some(act) = how.act() else { return Ok(Announcement::default()) };
            let memory = memories::find(&mut call.read().await?, &caller.viewer(), "id", id).await?;
            let (id, mut next, mut acts) = (Some(&*memory.id), memory.fields().clone(), vec![act]);
            if let Alteration::Edit { patch, amendments, authorship, ttl } = how {
                patch.apply(&mut next, ttl, Time::now())?;
                // Where a memory may be moved to has been checked, so it stays as it was asked.
                amendments.extend(amendment(app, caller, PreStore, &EDITABLE[1..], id, &next).await?);
                authorship.alter(!amendments.is_empty());
                acts.extend(implied_acts(&app.config, memory.fields(), &next));
            } else if let Alteration::Promote { tier, .. } = how {
                next.tier = *tier;
            } else if let Alteration::Amend { state, .. } = how {
                next = state.fields.clone();
                acts.extend(implied_acts(&app.config, memory.fields(), &next));
            }
            let is_an_edit = matches!(how, Alteration::Edit { .. });
            for (before, after) in acts.into_iter().map(events_of) {
                if !(is_an_edit && before == PreStore) {
                    let shown = if before == PreStore { &next } else { memory.fields() };
                    let shown = Fields { tier: next.tier, ..shown.clone() };
                    hooks::before(app, caller, before, &[], || payload(id, &shown)).await?;
                }
                // Their leave is for the memory that they saw.
                if app.hooks.heed(before) {
                    expected.revision.get_or_insert_with(|| memory.revision.clone());
                    // A merge with a peer's edit changes the version, and may leave the revision.
                    expected.version.get_or_insert(memory.fields().version);
                }
                following.extend(after.filter(|after| !(act == Act::Store && *after == PostDelete)));
            }
        }
    }
    Ok(Announcement(following.into_iter().map(|event| (caller.clone(), event)).collect()))
}

/// A store that goes into another memory may promote that, or end it sooner.
async fn consult_on_merge(call: &Call, caller: &Caller, draft: &mut Draft) -> Result<Option<HookEvent>> {
    let app = &*call.app;
    if ![PrePromote, PostPromote, PreArchive, PreDelete].into_iter().any(|event| app.hooks.heed(event)) {
        return Ok(None);
    }
    let holder = Ledger::default().met_by(&mut call.read().await?, caller, draft).await?;
    let Some(holder) = holder.filter(|holder| caller.may_merge_into(holder, &draft.fields)) else {
        return Ok(None);
    };
    let mut merged = holder.fields().clone();
    draft.merge_into(&mut merged, Time::now());
    draft.allowed_acts = implied_acts(&app.config, holder.fields(), &merged);
    let shown = Fields { tier: merged.tier, ..holder.fields().clone() };
    for act in &draft.allowed_acts {
        hooks::before(app, caller, events_of(*act).0, &[], || payload(Some(&holder.id), &shown)).await?;
    }
    Ok(draft.allowed_acts.contains(&Act::Promote).then_some(PostPromote))
}

/// For acts that come to light only within the commit, where no hook can be run.
pub(crate) fn require_heard<'a>(
    app: &App,
    memory: &Memory,
    mut acts: impl Iterator<Item = &'a Act>,
) -> Result<()> {
    match acts.find(|act| app.hooks.heed_in(events_of(**act).0, &memory.fields().namespace)) {
        Some(act) => Err(Error::conflict(format!(
            "this would also {act} memory `{}`, which a hook must see; do that by itself first",
            memory.id
        ))),
        None => Ok(()),
    }
}

/// For an act that leaves the memory itself as it is.
pub(crate) async fn consult_on(call: &Call, act: Act, memory: &Memory) -> Result<Announcement> {
    let (before, after) = events_of(act);
    hooks::before(&call.app, &call.caller, before, &[], || payload(Some(&memory.id), memory.fields()))
        .await?;
    Ok(Announcement(after.into_iter().map(|event| (call.caller.clone(), event)).collect()))
}

/// Says whether the hooks changed the fields, and which events are to follow.
pub(crate) async fn consult_on_new(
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
    let (mut is_amended, mut following) = (false, Vec::new());
    for (before, after) in of_its_kind.into_iter().chain([(PreStore, PostStore)]) {
        if let Some(patch) = amendment(app, caller, before, &EDITABLE, id, fields).await? {
            patch.apply_to_new(fields, &app.config.ttl, Time::now())?;
            is_amended = true;
        }
        following.push(after);
    }
    Ok((is_amended, following))
}

pub(crate) async fn announce_new(call: &Call, events: &[HookEvent], memory: &Memory) {
    Announcement(events.iter().map(|event| (call.caller.clone(), *event)).collect()).make(call, memory).await;
}

async fn amendment(
    app: &App,
    caller: &Caller,
    event: HookEvent,
    editable: &[&str],
    id: Option<&str>,
    fields: &Fields,
) -> Result<Option<Patch>> {
    let delta = hooks::before(app, caller, event, editable, || payload(id, fields)).await?;
    if delta.is_empty() {
        return Ok(None);
    }
    let mut patch: Patch = hooks::amendment(&delta)?;
    patch.check(&mut Screen::new(app.config.storage.secret_screen_mode)).map_err(misamended)?;
    Ok(Some(patch))
}
