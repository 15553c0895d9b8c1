//! Takes in what an agent's hooks have captured.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Scope, Time, rules};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::revisions;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::observation::{Observation, ObservationKind, Seen};
use super::place::{Place, Project, Whereabouts};
use super::record::{self, Label, NewRecord, Record};
use super::session::{Session, SessionName};
use super::{EXAMPLE_PROJECT, ending, handoffs, is_a_lost_race, placed, until_it_lands};

pub const MAX_PER_REQUEST: usize = 100;

pub fn ops() -> Vec<Op> {
    let prompt = json!({ "key": "1", "kind": "user-prompt", "text": "Why are prices integers?" });
    vec![
        placed(Op::new("observe", Access::Write, "Store events of an agent's session, each once", observe))
            .lenient_in(&["observations"])
.route(Method::Post, "/sessions/observations")
            .authoring(Authoring::Edits)
            .bulky()
            .example(json!({ "project": EXAMPLE_PROJECT, "agent": "codex", "session_id": "a41f", "observations": [prompt] })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Observations {
    /// Up to 100. Secrets are redacted, and long texts cut.
    observations: Vec<Observation>,
}

#[derive(Serialize, ToSchema)]
struct Observed {
    stored: usize,
    /// How many were stored before, are left out, or belong to a session that was deleted.
    skipped: usize,
}

type Input = With<With<Place, Whereabouts>, With<SessionName, With<Observations, super::place::Sharing>>>;

async fn observe(
    call: Call,
    With(With(place, whereabouts), With(name, With(batch, sharing))): Input,
) -> Result<Observed> {
    let (project, id, count) =
        (place.resolve(&call)?, name.record_id(&call.caller)?, batch.observations.len());
    rules::require(
        (1..=MAX_PER_REQUEST).contains(&count),
        "observations",
        format_args!("takes from 1 to {MAX_PER_REQUEST}"),
    )?;
    batch.observations.iter().try_for_each(|it| rules::short_text("observations.key", &it.key))?;
    let (authorship, now) = (Authorship::of_whole_request(&call, "observe").await?, Time::now());
    let dated = |it: Observation| (it.at.unwrap_or(now), it.made_safe());
    let observations = Vec::from_iter(batch.observations.into_iter().map(dated));
    let label = Session {
        agent: name.agent,
        session_id: name.session_id,
        whereabouts: whereabouts.checked()?,
        started_at: observations.iter().map(|(at, _)| *at).min().unwrap_or(now),
        ended_at: None,
        summarised: None,
        goal: None,
        handoff_id: None,
    };
    let title = format!("{} session {}", label.agent, label.session_id);
    let scope = project.scope(&call, sharing.is_private());
    let new = NewRecord {
        id: id.clone(),
        project: &project,
        scope,
        title: &title,
        content: &title,
        label,
        expires_at: None,
    };
    // Claude Code tells of an end even when it has only listed its servers.
    if observations.iter().any(|(_, it)| it.kind != ObservationKind::SessionEnd) {
        store_once(&call, vec![new.draft(&call, &authorship)?]).await?;
    }
    let Some(session) = Record::<Session>::load(&call, std::slice::from_ref(&id)).await?.pop() else {
        return Ok(Observed { stored: 0, skipped: count });
    };

    // An agent that leaves its folder takes its session's project and readers along.
    let project = session.project();
    // A session that began as shared leaves out what it says once it is not.
    let may_say = |(_, it): &&(Time, Observation)| {
        !sharing.is_private()
            || session.scope() == Scope::Private
            || (it.text.is_empty() && it.tool.is_none())
    };
    let draft = |(at, it): &(Time, Observation)| draft(&call, (&session, &project), *at, it, &authorship);
    let stored =
        store_once(&call, observations.iter().filter(may_say).map(draft).collect::<Result<_>>()?).await?;
    // Also for what was stored before, since the first delivery may have been cut off here.
    until_it_lands(|| follow(&call, &id, &observations, &authorship)).await?;
    Ok(Observed { stored, skipped: count - stored })
}

fn draft(
    call: &Call,
    (session, project): (&Record<Session>, &Project),
    at: Time,
    seen: &Observation,
    authorship: &Authorship,
) -> Result<Draft> {
    let Observation { key, kind, text, tool, .. } = seen;
    let title =
        tool.as_ref().map_or_else(|| kind.to_string(), |tool| format!("{}: {}", tool.name, tool.input));
    let label = Seen {
        session: session.memory.id.clone(),
        kind: *kind,
        at,
        has_text: !text.is_empty(),
        tool: tool.clone(),
    };
    NewRecord {
        id: record::id_from(call.caller.tenant, Seen::SORT, &[&session.memory.id, key]),
        project,
        scope: session.scope(),
        title: &title,
        content: if label.has_text { text } else { &title },
        label,
        expires_at: record::expiry(call),
    }
    .draft(call, authorship)
}

/// Says how many were new. One that was deleted stays so.
pub(crate) async fn store_once(call: &Call, mut drafts: Vec<Draft>) -> Result<usize> {
    let ids = Vec::from_iter(drafts.iter().filter_map(|draft| draft.id.clone()));
    let known = revisions::origins(&mut call.read().await?, &ids).await?;
    let mut met = std::collections::HashSet::new();
    drafts.retain(|draft| draft.id.iter().all(|id| !known.contains_key(id) && met.insert(id.clone())));
    let changes = drafts.into_iter().map(|draft| MemoryChange::create(&call.caller, draft));
    let mut outcomes = write::commit_all(call, changes.collect()).await?;
    outcomes.retain(|outcome| !outcome.as_ref().is_err_and(is_a_lost_race));
    Ok(outcomes.into_iter().collect::<Result<Vec<_>>>()?.len())
}

/// Ends the session, or opens it again. Events may come late and out of order, so their own times decide.
async fn follow(call: &Call, id: &str, batch: &[(Time, Observation)], authorship: &Authorship) -> Result<()> {
    use ObservationKind::{PreToolUse, SessionEnd, SessionStart, UserPrompt};
    let session = Record::<Session>::get(call, "session_id", id).await?;
    let last = |kinds: &[ObservationKind]| {
        batch.iter().filter(|(_, it)| kinds.contains(&it.kind)).map(|(at, _)| *at).max()
    };
    let Some(ended_at) = last(&[SessionEnd]).max(session.label.ended_at) else { return Ok(()) };
    if last(&[SessionStart, UserPrompt, PreToolUse]) <= Some(ended_at) {
        return ending::end(call, &session, ended_at, authorship).await.map(drop);
    }
    // It may have ended and gone on within this batch. Its next end sums all of it up.
    if session.label.ended_at.is_some() {
        let mut bundle = Bundle::default();
        handoffs::withdraw(call, &session, &mut bundle).await?;
        let label = Session { ended_at: None, summarised: None, ..session.label.clone() };
        bundle.changes.push(session.relabelled(&call.caller, "resume", &label));
        bundle.commit(call).await?;
    }
    Ok(())
}
