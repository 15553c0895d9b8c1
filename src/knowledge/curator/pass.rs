//! Runs one curator pass: plans the steps, then applies each in its own write transaction.

use std::collections::HashMap;
use std::time::Instant;

use ai_memory_core::config::{self, HookEvent};
use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::{Act, Memory, Time};
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::assistant::{Assistant, LlmOutcome};
use ai_memory_engine::governance::{self, PolicyRequest, hooks};
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;
use utoipa::ToSchema;

use super::changes::StepContext;
use super::planning::{self, PlannedStep};
use super::steps::{
    CuratorStep, MAX_LISTED, PruneSteps, RevisedMemory, StepEffects, StepKind, StepRecord, StepStatus,
};
use crate::derive::reflection_files;
use crate::is_plain_note;

/// After this many consecutive LLM failures, the pass continues without the LLM.
const MAX_LLM_FAILURES: usize = 3;

/// The settings and limits of one curator pass.
#[derive(Clone)]
pub struct PassOptions {
    pub settings: config::Curator,
    pub kinds: Vec<StepKind>,
    pub dry_run: bool,
    /// The number of seconds after which the pass starts no further step.
    pub time_limit_secs: Option<u64>,
}

impl PassOptions {
    pub fn from_settings(settings: config::Curator) -> Self {
        let is_on = |kind: &StepKind| match kind {
            StepKind::Merge => settings.merge,
            StepKind::Reflect => settings.reflect,
            _ => true,
        };
        Self {
            kinds: StepKind::VARIANTS.iter().copied().filter(is_on).collect(),
            settings,
            dry_run: false,
            time_limit_secs: None,
        }
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct CurateResponse {
    /// The id of the pass. Use it to roll back the whole pass.
    pub pass_id: String,
    pub dry_run: bool,
    pub memories_scanned: usize,
    /// How many steps changed something. In a dry run, how many might.
    pub done: usize,
    /// The first 1000 steps, excluding those that found nothing to do.
    pub steps: Vec<CuratorStep>,
    /// The kinds of step that were skipped because there is no LLM.
    pub skipped: Vec<StepKind>,
    /// Whether work is left for another pass.
    pub more: bool,
    pub elapsed_ms: u128,
    #[serde(flatten)]
    pub llm_outcome: LlmOutcome,
}

pub async fn run(ctx: &RequestContext, options: &PassOptions) -> Result<CurateResponse> {
    let started = Instant::now();
    let mut options = options.clone();
    let skipped = options.kinds.extract_if(.., |kind| kind.needs_llm() && ctx.app.llm.is_none()).collect();
    ctx.app.flush_accesses(ctx.caller.tenant).await?;
    if !options.dry_run {
        ctx.commit(PruneSteps).await?;
    }
    let (memories_scanned, tasks) = planning::plan_steps(ctx, &options).await?;
    let pass_id = uuid::Uuid::new_v4().to_string();
    let dry_run = options.dry_run;
    let mut report =
        CurateResponse { pass_id, dry_run, memories_scanned, skipped, ..CurateResponse::default() };
    let mut tried = 0;
    let mut llm_failures = 0;
    for task in tasks {
        let is_out_of_time =
            tried > 0 && options.time_limit_secs.is_some_and(|most| started.elapsed().as_secs() >= most);
        let has_llm = !dry_run && llm_failures < MAX_LLM_FAILURES;
        if tried >= options.settings.max_ops
            || is_out_of_time
            || (task.kind.needs_llm() && !has_llm && !dry_run)
        {
            report.more = true;
            continue;
        }
        let Some(memories) = load_if_unchanged(ctx, &task).await? else { continue };
        let may_read = |assistant: &Assistant| memories.iter().all(|it| assistant.may_read(it.fields()));
        if task.kind.needs_llm() && Assistant::if_configured(ctx).is_some_and(|it| !may_read(&it)) {
            continue;
        }
        let ctx = &ctx.on_behalf_of(&memories[0].state.owner);
        let mut step = report.new_step(task);
        let work = StepContext {
            ctx,
            assistant: Assistant::if_configured(ctx).filter(|it| has_llm && may_read(it)),
            memories: &memories,
        };
        let outcome = run_step(&work, &mut step, dry_run).await;
        step.status = match &outcome {
            Ok(status) => *status,
            Err(error)
                if matches!(error.code, Code::ModelFailed | Code::Unavailable)
                    || error.details.get("limit").is_some_and(|it| it == "llm_tokens_per_day") =>
            {
                report.llm_outcome.ok_or_record::<()>(Err(error.clone()));
                StepStatus::Failed
            }
            Err(error) if error.is_server_error() => return Err(error.clone()),
            Err(_) => StepStatus::Refused,
        };
        llm_failures = match step.status {
            StepStatus::Failed => llm_failures + 1,
            StepStatus::Done | StepStatus::Nothing if step.kind.needs_llm() => 0,
            _ => llm_failures,
        };
        if !dry_run {
            METRICS.curator_steps.with_label_values(&[<&str>::from(step.kind), step.status.into()]).inc();
        }
        if !dry_run && step.status != StepStatus::Done {
            ctx.commit(step.clone()).await?;
        }
        tried += 1;
        report.done += usize::from(matches!(step.status, StepStatus::Done | StepStatus::Planned));
        if step.status != StepStatus::Nothing && report.steps.len() < MAX_LISTED {
            report.steps.push(CuratorStep::new(step, outcome.err()));
        }
    }
    Ok(CurateResponse { elapsed_ms: started.elapsed().as_millis(), ..report })
}

impl CurateResponse {
    fn new_step(&self, PlannedStep { kind, subject, memories }: PlannedStep) -> StepRecord {
        let effects = StepEffects {
            memory_ids: memories.into_iter().map(|(id, _)| id).collect(),
            ..StepEffects::default()
        };
        let id = uuid::Uuid::new_v4().to_string();
        let pass = self.pass_id.clone();
        StepRecord { id, pass, kind, subject, status: StepStatus::Planned, stamp: Time::now(), effects }
    }
}

/// Loads a planned step's memories, oldest first. Returns `None` if any has changed since planning, for
/// example through an earlier step.
async fn load_if_unchanged(ctx: &RequestContext, task: &PlannedStep) -> Result<Option<Vec<Memory>>> {
    let ids = Vec::from_iter(task.memories.iter().map(|(id, _)| id.clone()));
    let mut found = memories::load(&mut ctx.read().await?, &ids).await?;
    found.retain(|it| {
        is_plain_note(&ctx.caller, it) && task.memories.contains(&(it.id.clone(), planning::fingerprint(it)))
    });
    found.sort_by_key(|memory| memory.fields().created_at.instant);
    Ok((found.len() == ids.len()).then_some(found))
}

async fn run_step(work: &StepContext<'_>, step: &mut StepRecord, dry_run: bool) -> Result<StepStatus> {
    let RequestContext { app, caller, .. } = work.ctx;
    let first = &work.memories[0];
    // The write transaction evaluates the policy again. This early check avoids an LLM request whose result
    // would be rejected.
    for act in [&Act::Store].into_iter().chain(step.kind.required_acts()) {
        let request = PolicyRequest { act: *act, fields: first.fields(), memory: Some(first) };
        governance::evaluate(&app.config, &mut work.ctx.read().await?, caller, request).await?;
    }
    if dry_run && step.kind.needs_llm() {
        return Ok(StepStatus::Planned);
    }
    let change_set = work.prepare(step.kind).await?;
    if change_set.changes.is_empty() {
        return Ok(StepStatus::Nothing);
    }
    if dry_run {
        return Ok(StepStatus::Planned);
    }
    let fields = first.fields();
    let payload = json!({ "source_ids": step.effects.memory_ids, "namespace": fields.namespace, "title": fields.title, "content": fields.content });
    let is_a_merge = step.kind == StepKind::Merge;
    for event in [HookEvent::PreCompaction, HookEvent::PreConsolidate].into_iter().filter(|_| is_a_merge) {
        hooks::run_pre_hooks(app, caller, event, &[], || payload.clone()).await?;
    }
    let made = commit_step(work, change_set, step).await?;
    if is_a_merge {
        let payload = || json!({ "id": made[0].id, "source_ids": payload["source_ids"], "title": made[0].fields().title, "namespace": fields.namespace });
        hooks::run_post_hooks(app, caller, HookEvent::PostConsolidate, payload).await;
    }
    if step.kind == StepKind::Reflect
        && let Err(error) = reflection_files::export_by_policy(work.ctx, &made[0]).await
    {
        tracing::warn!("reflection {} has no file: {error}", made[0].id);
    }
    Ok(StepStatus::Done)
}

/// Commits a step's changes and its record in one transaction, so that every committed step can be rolled
/// back.
async fn commit_step(
    work: &StepContext<'_>,
    mut change_set: ChangeSet,
    step: &mut StepRecord,
) -> Result<Vec<Memory>> {
    let before: HashMap<String, String> =
        work.memories.iter().map(|it| (it.id.clone(), it.revision.clone())).collect();
    let draft = step.clone();
    let edges = change_set.edges.clone();
    let done = move |made: &[Memory]| {
        let revised = |it: &Memory| RevisedMemory {
            id: it.id.clone(),
            before: before.get(&it.id).cloned(),
            after: it.revision.clone(),
        };
        let effects = StepEffects {
            memory_ids: Vec::new(),
            revised: made.iter().map(revised).collect(),
            edges: edges.clone(),
        };
        StepRecord { status: StepStatus::Done, effects, ..draft.clone() }
    };
    let record = done.clone();
    change_set.stage_extra =
        Some(Box::new(move |txn, made| StepRecord { stamp: txn.stamp(), ..record(made) }.stage(txn)));
    change_set.commit(work.ctx).await.inspect(|made| *step = done(made))
}
