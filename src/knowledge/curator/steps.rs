//! The `curator_steps` table: what the curator has tried at this site, so that it can undo a step and repeats none.

use std::collections::HashSet;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Time;
use ai_memory_core::words;
use ai_memory_engine::app::Call;
use ai_memory_engine::ops::links::Edge;
use ai_memory_store::args;
use ai_memory_store::db::{Conn, Row, Sql, Table};
use ai_memory_store::journal::{Commit, SingleChange};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const TABLE: Table = Table {
    name: "curator_steps",
    key: &["id"],
    columns: &["pass", "kind", "subject", "status", "stamp", "effects"],
};
/// In one report.
pub(super) const MAX_LISTED: usize = 1000;
/// After these, a step can no longer be rolled back.
const DAYS_KEPT: u32 = 90;

words! {
    StepKind { Merge, Contradiction, Tag, Priority, Atomise, Reflect }
}

words! {
    /// `nothing` was found to do. What is `refused` or has `failed` is tried again after a day, and what is
    /// `undone`, never.
    StepStatus { Planned, Done, Nothing, Refused, Failed, Undone }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Revised {
    pub id: String,
    /// `None` for a memory that the step made.
    pub before: Option<String>,
    pub after: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Effects {
    /// Those that it looked at.
    pub memory_ids: Vec<String>,
    pub revised: Vec<Revised>,
    pub edges: Vec<Edge>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub id: String,
    pub pass: String,
    pub kind: StepKind,
    /// The same for the same work on the same texts.
    pub subject: String,
    pub status: StepStatus,
    pub stamp: Time,
    pub effects: Effects,
}

impl Step {
    pub fn stage(&self, commit: &mut Commit) -> Result<()> {
        let (kind, status, effects) =
            (self.kind.to_string(), self.status.to_string(), serde_json::to_string(&self.effects)?);
        commit.stage(TABLE.upsert(vec![args![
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
            kind: row.word("kind")?,
            subject: row.get("subject")?,
            status: row.word("status")?,
            stamp: row.time("stamp")?,
            effects: row.json("effects")?,
        })
    }
}

impl SingleChange for Step {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        self.stage(commit)
    }
}

/// `query` continues [`TABLE`]'s `select`.
pub(super) async fn newest(conn: &mut Conn, query: Sql, limit: usize) -> Result<Vec<Step>> {
    conn.map(query.push(" ORDER BY stamp DESC, id LIMIT ?").bind(limit), Step::decode).await
}

/// The subjects that are not to be worked on now.
pub(super) async fn settled(conn: &mut Conn) -> Result<HashSet<String>> {
    let query = "SELECT subject FROM curator_steps WHERE tenant_id = @tenant \
                 AND (status NOT IN ('refused', 'failed') OR stamp > ?)";
    Ok(conn
        .map(Sql::new(query).bind(Time::now().minus_days(1)), |row| row.get("subject"))
        .await?
        .into_iter()
        .collect())
}

/// The ids of the memories whose merge was undone.
pub(super) async fn unmerged(conn: &mut Conn) -> Result<HashSet<String>> {
    let steps =
        conn.map(TABLE.select().push(" AND kind = 'merge' AND status = 'undone'"), Step::decode).await?;
    Ok(steps.into_iter().flat_map(|step| step.effects.revised).map(|revised| revised.id).collect())
}

pub(super) struct Prune;

impl SingleChange for Prune {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let old = "DELETE FROM curator_steps WHERE tenant_id = @tenant AND stamp < ? AND status NOT IN ('undone', 'schedule')";
        commit.stage([Sql::new(old).bind(Time::now().minus_days(DAYS_KEPT))]);
        Ok(())
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct CuratorStep {
    id: String,
    pass_id: String,
    kind: StepKind,
    status: StepStatus,
    at: Time,
    /// Those that it changed or made. If none, those that it looked at.
    memory_ids: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl CuratorStep {
    pub fn new(Step { id, pass, kind, status, stamp, effects, .. }: Step, hindrance: Option<Error>) -> Self {
        let revised = Vec::from_iter(effects.revised.into_iter().map(|revised| revised.id));
        let memory_ids = if revised.is_empty() { effects.memory_ids } else { revised };
        Self {
            id,
            pass_id: pass,
            kind,
            status,
            at: stamp,
            memory_ids,
            reason: hindrance.map(|error| error.message),
        }
    }
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Latest {
    /// 50 by default.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CuratorSteps {
    steps: Vec<CuratorStep>,
}

pub(super) async fn list(call: Call, Latest { limit }: Latest) -> Result<CuratorSteps> {
    let query = TABLE.select().push(" AND status IN ('done', 'undone', 'refused', 'failed')");
    let steps = newest(&mut call.read().await?, query, call.page_size(limit, 50)).await?;
    Ok(CuratorSteps { steps: steps.into_iter().map(|step| CuratorStep::new(step, None)).collect() })
}
