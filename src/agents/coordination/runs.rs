//! Runs a frozen routine by creating its actions and edges, and reports a run's progress.

use std::collections::BTreeMap;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Object, UnixTime, into_object, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{
    Body, CoordinationEvent, CoordinationKind, IndexedColumns, Record,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::action::{Action, ActionState};
use super::edges::ActionEdge;
use super::routines::{Routine, RoutineSpec, signed_statement};
use super::template::Template;
use super::{EXAMPLE_ID, check_json, empty_object, insert_records, secret_screen, sweep};

pub const ROUTINE_RUN: OpId<RoutineRunRequest, RoutineRunResponse> = OpId::new("routine_run");
pub const ROUTINE_STATUS: OpId<RoutineStatusRequest, RoutineStatusResponse> = OpId::new("routine_status");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(ROUTINE_RUN, Access::Write, "Create all of a frozen routine's actions, or none", run)
            .route(Method::Post, "/routines/{routine_id}/run")
            .tool(Family::Power)
            .command("routines run", &["routine_id"])
            .example(json!({ "routine_id": EXAMPLE_ID, "arguments": { "version": "1.4" } })),
        Op::new(ROUTINE_STATUS, Access::Read, "Show a run, and how far its actions have come", status)
            .route(Method::Get, "/runs/{run_id}")
            .tool(Family::Power)
            .command("routines status", &["run_id"])
            .example(json!({ "run_id": EXAMPLE_ID })),
    ]
}

string_enum! {
    /// Whether a run created its actions. This does not say whether workers have done them.
    RunState { Completed, Failed }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub routine_id: String,
    #[schema(value_type = Value)]
    pub arguments: Value,
    pub state: RunState,
    /// The ids of the actions that the run created, in the template's order.
    pub created_action_ids: Vec<String>,
    pub error: Option<String>,
}

impl Body for Run {
    const KIND: CoordinationKind = CoordinationKind::Run;

    fn indexed_columns(&self) -> IndexedColumns {
        IndexedColumns {
            state: Some(self.state.into()),
            parent: Some(self.routine_id.clone()),
            ..IndexedColumns::default()
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = RoutineRun)]
pub struct RunView {
    pub id: String,
    pub namespace: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub run: Run,
    pub started_by: String,
    /// When the run started, in Unix seconds. This equals `finished_at`, because a run is one commit.
    pub started_at: UnixTime,
    pub finished_at: UnixTime,
    /// Always empty, as in ai-memory 0.10.
    #[schema(value_type = Object)]
    pub metadata: Value,
}

impl From<Record<Run>> for RunView {
    fn from(Record { id, namespace, owner, created_at, body, .. }: Record<Run>) -> Self {
        Self {
            id,
            namespace,
            run: body,
            started_by: owner,
            started_at: created_at.into(),
            finished_at: created_at.into(),
            metadata: empty_object(),
        }
    }
}

#[derive(Deserialize, ToSchema)]
pub struct RoutineRunRequest {
    /// The full id of a frozen routine.
    routine_id: String,
    /// A value for each `{{name}}` placeholder in the template.
    #[serde(default = "empty_object")]
    #[schema(value_type = Object)]
    arguments: Value,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RoutineRunResponse {
    pub created_action_ids: Vec<String>,
    /// Why the run failed. A failed run creates no actions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub run: RunView,
}

async fn run(
    ctx: RequestContext,
    RoutineRunRequest { routine_id, mut arguments }: RoutineRunRequest,
) -> Result<RoutineRunResponse> {
    rules::require(arguments.is_object(), "arguments", "must be an object")?;
    check_json(&mut secret_screen(&ctx), "arguments", &mut arguments)?;
    let routine =
        Record::<Routine>::get(&mut ctx.read().await?, &ctx.caller, "routine_id", &routine_id).await?;
    if routine.body.frozen_at.is_none() {
        return Err(Error::conflict("the routine is a draft; freeze it first"));
    }
    if !routine.signed_payload()?.has_original_terms()
        || !routine.body.record_signature.is_intact(ctx.caller.tenant, &signed_statement(&routine))?
    {
        return Err(Error::conflict("the routine has been altered since it was frozen"));
    }
    let RoutineSpec { template, parameters, .. } = routine.body.plan;
    let values: Object = into_object(parameters)
        .into_iter()
        .filter(|(_, default)| !default.is_null())
        .chain(into_object(arguments.clone()))
        .collect();
    let filled = Template::parse(&template).and_then(|mut template| {
        template.fill(&values)?;
        let in_action =
            |place| move |error: Error| Error::invalid(&format!("template.actions[{place}]"), error);
        template.actions.iter_mut().enumerate().try_for_each(|(place, task)| {
            task.validate(&mut secret_screen(&ctx)).map_err(in_action(place))
        })?;
        Ok(template)
    });
    let run = RunView::from(
        ctx.execute(RunRoutine { routine_id, namespace: routine.namespace, arguments, filled }).await?,
    );
    Ok(RoutineRunResponse {
        created_action_ids: run.run.created_action_ids.clone(),
        error: run.run.error.clone(),
        run,
    })
}

struct RunRoutine {
    routine_id: String,
    namespace: String,
    arguments: Value,
    filled: Result<Template>,
}

impl Command for RunRoutine {
    type Outcome = Record<Run>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Record<Run>> {
        let Self { routine_id, namespace, arguments, filled } = self;
        let error = filled.as_ref().err().map(|error| error.message.clone());
        let state = if error.is_some() { RunState::Failed } else { RunState::Completed };
        let run = Run {
            routine_id: routine_id.clone(),
            arguments: arguments.clone(),
            state,
            created_action_ids: Vec::new(),
            error,
        };
        let mut run = Record::new(txn, &caller.principal, namespace, run);
        if let Ok(template) = filled {
            let action = |task| {
                Record::new(txn, &caller.principal, namespace, Action::new(task, Some(run.id.clone())))
            };
            let actions: Vec<_> = template.actions.iter().cloned().map(action).collect();
            let ids: Vec<String> = actions.iter().map(|action| action.id.clone()).collect();
            let edges = template.edges.iter().map(|edge| ActionEdge {
                from_action: ids[edge.from].clone(),
                edge_type: edge.edge_type,
                to_action: ids[edge.to].clone(),
            });
            let edges: Vec<_> = edges.map(|edge| edge.into_record(txn, caller, namespace)).collect();
            insert_records(txn, caller, &actions, CoordinationEvent::ActionCreate).await?;
            insert_records(txn, caller, &edges, CoordinationEvent::ActionAddEdge).await?;
            run.body.created_action_ids = ids;
        }
        insert_records(txn, caller, std::slice::from_ref(&run), CoordinationEvent::RoutineRun).await?;
        Ok(run)
    }
}

#[derive(Deserialize, ToSchema)]
pub struct RoutineStatusRequest {
    /// The run's full id.
    run_id: String,
}

#[derive(Serialize, ToSchema)]
pub struct RoutineStatusResponse {
    /// The run, or null if it was not found.
    run: Option<RunView>,
    /// How many of the run's actions are in each state.
    #[schema(value_type = Object)]
    progress: BTreeMap<ActionState, i64>,
}

async fn status(
    ctx: RequestContext,
    RoutineStatusRequest { run_id }: RoutineStatusRequest,
) -> Result<RoutineStatusResponse> {
    sweep::run_now(&ctx).await?;
    let conn = &mut ctx.read().await?;
    let run = Record::<Run>::find(conn, &ctx.caller, "run_id", &run_id).await?;
    let query = Sql::new(
        "SELECT state, COUNT(*) AS count FROM coordination WHERE tenant_id = @tenant AND parent = ? AND kind = 'action' GROUP BY state",
    );
    let progress = conn
        .map(query.bind(run.as_ref().map(|run| &run.id)), |row| Ok((row.parse("state")?, row.get("count")?)))
        .await?;
    Ok(RoutineStatusResponse { run: run.map(Into::into), progress: progress.into_iter().collect() })
}
