//! One pass: the survey, and then each step in a commit of its own.

use std::collections::HashMap;
use std::time::Instant;

use ai_memory_core::config::{self, HookEvent};
use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::{Act, Memory, Time};
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_engine::app::Call;
use ai_memory_engine::assistant::{Assistant, Setback};
use ai_memory_engine::governance::{self, Deed, hooks};
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_store::tables::memories;
use serde::Serialize;
use serde_json::json;
use strum::VariantArray;
use utoipa::ToSchema;

use super::steps::{CuratorStep, Effects, MAX_LISTED, Prune, Revised, Step, StepKind, StepStatus};
use super::survey::{self, Task};
use super::work::Work;
use crate::derive::reflection_files;
use crate::is_a_plain_note;

/// After so many in a row, the pass goes on without the LLM.
const MAX_LLM_FAILURES: usize = 3;

#[derive(Clone)]
pub struct Terms {
    pub settings: config::Curator,
    pub kinds: Vec<StepKind>,
    pub dry_run: bool,
    /// It begins no step after so many.
    pub seconds: Option<u64>,
}

impl Terms {
    pub fn of(settings: config::Curator) -> Self {
        let is_on = |kind: &StepKind| match kind {
            StepKind::Merge => settings.merge,
            StepKind::Reflect => settings.reflect,
            _ => true,
        };
        Self {
            kinds: StepKind::VARIANTS.iter().copied().filter(is_on).collect(),
            settings,
            dry_run: false,
            seconds: None,
        }
    }
}

#[derive(Default, Serialize, ToSchema)]
pub struct PassReport {
    /// To roll all of it back by.
    pass_id: String,
    dry_run: bool,
    pub memories_scanned: usize,
    /// How many steps changed something. In a dry run, how many might.
    pub done: usize,
    /// The first 1000, without those that found nothing to do.
    steps: Vec<CuratorStep>,
    /// The kinds that were left out, as there is no LLM.
    skipped: Vec<StepKind>,
    /// Whether work is left for another pass.
    more: bool,
    elapsed_ms: u128,
    #[serde(flatten)]
    setback: Setback,
}

pub async fn run(call: &Call, terms: &Terms) -> Result<PassReport> {
    let (started, mut terms) = (Instant::now(), terms.clone());
    let skipped = terms.kinds.extract_if(.., |kind| kind.needs_an_llm() && call.app.llm.is_none()).collect();
    call.app.fold_accesses(call.caller.tenant).await?;
    if !terms.dry_run {
        call.commit(Prune).await?;
    }
    let (memories_scanned, tasks) = survey::survey(call, &terms).await?;
    let (pass_id, dry_run) = (uuid::Uuid::new_v4().to_string(), terms.dry_run);
    let mut report = PassReport { pass_id, dry_run, memories_scanned, skipped, ..PassReport::default() };
    let (mut tried, mut llm_failures) = (0, 0);
    for task in tasks {
        let is_late = tried > 0 && terms.seconds.is_some_and(|most| started.elapsed().as_secs() >= most);
        let has_llm = !dry_run && llm_failures < MAX_LLM_FAILURES;
        if tried >= terms.settings.max_ops || is_late || (task.kind.needs_an_llm() && !has_llm && !dry_run) {
            report.more = true;
            continue;
        }
        let Some(memories) = as_found(call, &task).await? else { continue };
        let may_read = |assistant: &Assistant| memories.iter().all(|it| assistant.may_read(it.fields()));
        if task.kind.needs_an_llm() && Assistant::of(call).is_some_and(|it| !may_read(&it)) {
            continue;
        }
        let (call, mut step) = (&call.for_owner(&memories[0].state.owner), report.step_for(task));
        let work = Work {
            call,
            assistant: Assistant::of(call).filter(|it| has_llm && may_read(it)),
            memories: &memories,
        };
        let outcome = attempt(&work, &mut step, dry_run).await;
        step.status = match &outcome {
            Ok(status) => *status,
            Err(error)
                if matches!(error.code, Code::ModelFailed | Code::Unavailable)
                    || error.details.get("limit").is_some_and(|it| it == "llm_tokens_per_day") =>
            {
                report.setback.note::<()>(Err(error.clone()));
                StepStatus::Failed
            }
            Err(error) if error.is_ours() => return Err(error.clone()),
            Err(_) => StepStatus::Refused,
        };
        llm_failures = match step.status {
            StepStatus::Failed => llm_failures + 1,
            StepStatus::Done | StepStatus::Nothing if step.kind.needs_an_llm() => 0,
            _ => llm_failures,
        };
        if !dry_run {
            METRICS.curator_steps.with_label_values(&[<&str>::from(step.kind), step.status.into()]).inc();
        }
        if !dry_run && step.status != StepStatus::Done {
            call.commit(step.clone()).await?;
        }
        tried += 1;
        report.done += usize::from(matches!(step.status, StepStatus::Done | StepStatus::Planned));
        if step.status != StepStatus::Nothing && report.steps.len() < MAX_LISTED {
            report.steps.push(CuratorStep::new(step, outcome.err()));
        }
    }
    Ok(PassReport { elapsed_ms: started.elapsed().as_millis(), ..report })
}

impl PassReport {
    fn step_for(&self, Task { kind, subject, memories }: Task) -> Step {
        let effects =
            Effects { memory_ids: memories.into_iter().map(|(id, _)| id).collect(), ..Effects::default() };
        let (id, pass) = (uuid::Uuid::new_v4().to_string(), self.pass_id.clone());
        Step { id, pass, kind, subject, status: StepStatus::Planned, stamp: Time::now(), effects }
    }
}

/// `None` if one has changed since the survey, perhaps by an earlier step.
async fn as_found(call: &Call, task: &Task) -> Result<Option<Vec<Memory>>> {
    let ids = Vec::from_iter(task.memories.iter().map(|(id, _)| id.clone()));
    let mut found = memories::load(&mut call.read().await?, &ids).await?;
    found.retain(|it| {
        is_a_plain_note(&call.caller, it) && task.memories.contains(&(it.id.clone(), survey::mark_of(it)))
    });
    found.sort_by_key(|memory| memory.fields().created_at.instant);
    Ok((found.len() == ids.len()).then_some(found))
}

async fn attempt(work: &Work<'_>, step: &mut Step, dry_run: bool) -> Result<StepStatus> {
    let (Call { app, caller, .. }, first) = (work.call, &work.memories[0]);
    // The commit asks again. This spares the LLM work that could not land.
    for act in [&Act::Store].into_iter().chain(step.kind.acts()) {
        let deed = Deed { act: *act, fields: first.fields(), memory: Some(first) };
        governance::judge(&app.config, &mut work.call.read().await?, caller, deed).await?;
    }
    if dry_run && step.kind.needs_an_llm() {
        return Ok(StepStatus::Planned);
    }
    let bundle = work.prepare(step.kind).await?;
    if bundle.changes.is_empty() {
        return Ok(StepStatus::Nothing);
    }
    if dry_run {
        return Ok(StepStatus::Planned);
    }
    let fields = first.fields();
    let payload = json!({ "source_ids": step.effects.memory_ids, "namespace": fields.namespace, "title": fields.title, "content": fields.content });
    let is_a_merge = step.kind == StepKind::Merge;
    for event in [HookEvent::PreCompaction, HookEvent::PreConsolidate].into_iter().filter(|_| is_a_merge) {
        hooks::before(app, caller, event, &[], || payload.clone()).await?;
    }
    let made = land(work, bundle, step).await?;
    if is_a_merge {
        let payload = || json!({ "id": made[0].id, "source_ids": payload["source_ids"], "title": made[0].fields().title, "namespace": fields.namespace });
        hooks::after(app, caller, HookEvent::PostConsolidate, payload).await;
    }
    if step.kind == StepKind::Reflect
        && let Err(error) = reflection_files::export_by_policy(work.call, &made[0]).await
    {
        tracing::warn!("reflection {} has no file: {error}", made[0].id);
    }
    Ok(StepStatus::Done)
}

/// With the record of the step, so that none lands which cannot be rolled back.
async fn land(work: &Work<'_>, mut bundle: Bundle, step: &mut Step) -> Result<Vec<Memory>> {
    let before: HashMap<String, String> =
        work.memories.iter().map(|it| (it.id.clone(), it.revision.clone())).collect();
    let (draft, edges) = (step.clone(), bundle.edges.clone());
    let done = move |made: &[Memory]| {
        let revised = |it: &Memory| Revised {
            id: it.id.clone(),
            before: before.get(&it.id).cloned(),
            after: it.revision.clone(),
        };
        let effects = Effects {
            memory_ids: Vec::new(),
            revised: made.iter().map(revised).collect(),
            edges: edges.clone(),
        };
        Step { status: StepStatus::Done, effects, ..draft.clone() }
    };
    let record = done.clone();
    bundle.sequel =
        Some(Box::new(move |commit, made| Step { stamp: commit.stamp(), ..record(made) }.stage(commit)));
    bundle.commit(work.call).await.inspect(|made| *step = done(made))
}
