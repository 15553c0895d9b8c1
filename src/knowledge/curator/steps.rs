//! The `curator_steps` table. It records the steps that the curator has tried at this site, so that they can
//! be undone and are not repeated.

use std::collections::HashSet;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Time;
use ai_memory_core::string_enum;
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::ops::links::LinkKey;
use ai_memory_store::args;
use ai_memory_store::db::{Conn, Row, Sql, Table};
use ai_memory_store::journal::{SingleChange, WriteTxn};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const TABLE: Table = Table {
    name: "curator_steps",
    key: &["id"],
    columns: &["pass", "kind", "subject", "status", "stamp", "effects"],
};
/// The maximum number of steps in one response.
pub(super) const MAX_LISTED: usize = 1000;
/// How many days a step's record is kept. After that, the step cannot be rolled back.
const RETENTION_DAYS: u32 = 90;

string_enum! {
    StepKind { Merge, Contradiction, Tag, Priority, Atomise, Reflect }
}

string_enum! {
    /// A curator step's status. `nothing` means there was nothing to do. A `refused` or `failed` step is
    /// retried after a day, and an `undone` step never.
    StepStatus { Planned, Done, Nothing, Refused, Failed, Undone }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RevisedMemory {
    pub id: String,
    /// The revision before the step, or `None` if the step created the memory.
    pub before: Option<String>,
    pub after: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StepEffects {
    /// The ids of the memories that the step examined.
    pub memory_ids: Vec<String>,
    pub revised: Vec<RevisedMemory>,
    pub edges: Vec<LinkKey>,
}

/// A row of `curator_steps`.
#[derive(Clone)]
pub struct StepRecord {
    pub id: String,
    pub pass: String,
    pub kind: StepKind,
    /// A hash that is equal for steps of the same kind on the same texts, used to avoid repeating work.
    pub subject: String,
    pub status: StepStatus,
    pub stamp: Time,
    pub effects: StepEffects,
}

impl StepRecord {
    pub fn stage(&self, txn: &mut WriteTxn) -> Result<()> {
        let kind = self.kind.to_string();
        let status = self.status.to_string();
        let effects = serde_json::to_string(&self.effects)?;
        txn.stage(TABLE.upsert(vec![args![
            &self.id,
            &self.pass,
            kind,
            &self.subject,
            status,
            self.stamp,
            effects
        ]]));
        Ok(())
    }

    fn decode(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            pass: row.get("pass")?,
            kind: row.parse("kind")?,
            subject: row.get("subject")?,
            status: row.parse("status")?,
            stamp: row.time("stamp")?,
            effects: row.json("effects")?,
        })
    }
}

impl SingleChange for StepRecord {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        self.stage(txn)
    }
}

/// Loads the newest steps that match `query`, which must extend [`TABLE`]'s `select`.
pub(super) async fn load_newest(conn: &mut Conn, query: Sql, limit: usize) -> Result<Vec<StepRecord>> {
    conn.map(query.push(" ORDER BY stamp DESC, id LIMIT ?").bind(limit), StepRecord::decode).await
}

/// Returns the subjects of the steps that must not be tried again now. A refused or failed step may be
/// retried after a day.
pub(super) async fn subjects_to_skip(conn: &mut Conn) -> Result<HashSet<String>> {
    let query = "SELECT subject FROM curator_steps WHERE tenant_id = @tenant \
                 AND (status NOT IN ('refused', 'failed') OR stamp > ?)";
    Ok(conn
        .map(Sql::new(query).bind(Time::now().minus_days(1)), |row| row.get("subject"))
        .await?
        .into_iter()
        .collect())
}

/// The ids of the memories whose merge was undone.
pub(super) async fn unmerged_ids(conn: &mut Conn) -> Result<HashSet<String>> {
    let steps = conn
        .map(TABLE.select().push(" AND kind = 'merge' AND status = 'undone'"), StepRecord::decode)
        .await?;
    Ok(steps.into_iter().flat_map(|step| step.effects.revised).map(|revised| revised.id).collect())
}

/// Deletes the records of old steps. Undone steps are kept, so that they are never repeated.
pub(super) struct PruneSteps;

impl SingleChange for PruneSteps {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let old = "DELETE FROM curator_steps WHERE tenant_id = @tenant AND stamp < ? AND status NOT IN ('undone', 'schedule')";
        txn.stage([Sql::new(old).bind(Time::now().minus_days(RETENTION_DAYS))]);
        Ok(())
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CuratorStep {
    pub id: String,
    pub pass_id: String,
    pub kind: StepKind,
    pub status: StepStatus,
    pub at: Time,
    /// The ids of the memories that the step changed or created or, if there are none, that it examined.
    pub memory_ids: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl CuratorStep {
    pub fn new(
        StepRecord { id, pass, kind, status, stamp, effects, .. }: StepRecord,
        failure: Option<Error>,
    ) -> Self {
        let revised = Vec::from_iter(effects.revised.into_iter().map(|revised| revised.id));
        let memory_ids = if revised.is_empty() { effects.memory_ids } else { revised };
        Self {
            id,
            pass_id: pass,
            kind,
            status,
            at: stamp,
            memory_ids,
            reason: failure.map(|error| error.message),
        }
    }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct CuratorStepsRequest {
    /// The most steps to return. The default is 50.
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CuratorStepsResponse {
    pub steps: Vec<CuratorStep>,
}

pub(super) async fn list(
    ctx: RequestContext,
    CuratorStepsRequest { limit }: CuratorStepsRequest,
) -> Result<CuratorStepsResponse> {
    let query = TABLE.select().push(" AND status IN ('done', 'undone', 'refused', 'failed')");
    let steps = load_newest(&mut ctx.read().await?, query, ctx.page_size(limit, 50)).await?;
    Ok(CuratorStepsResponse { steps: steps.into_iter().map(|step| CuratorStep::new(step, None)).collect() })
}
