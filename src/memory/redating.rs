//! The cure for a store whose clock once ran fast.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::change::{Alteration, MemoryChange};
use crate::access::Access;
use crate::app::{Call, Method, Op};
use crate::db::{Conn, Sql};
use crate::error::Result;
use crate::journal::Rewind;
use crate::model::Time;

const ROWS_PER_COMMIT: usize = 500;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "redate",
            Access::Admin,
            "Give today's date to the memories that a fast clock dated in the future",
            redate,
        )
        .route(Method::Post, "/redate")
        .command("redate", &[])
        .says("found {dated_ahead} memories dated in the future, and redated {redated}"),
    ]
}

fn dated_ahead(query: Sql) -> Sql {
    query.push(" AND (created_at > ? OR updated_at > ?)").bind(Time::horizon()).bind(Time::horizon())
}

pub async fn count(conn: &mut Conn) -> Result<i64> {
    conn.one(dated_ahead(Sql::new("SELECT COUNT(*) AS count FROM memories WHERE tenant_id = @tenant")))
        .await?
        .get("count")
}

#[derive(Deserialize, ToSchema)]
struct Redate {
    /// Count them, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
struct Redated {
    dated_ahead: usize,
    redated: usize,
    dry_run: bool,
}

async fn redate(call: Call, Redate { dry_run }: Redate) -> Result<Redated> {
    let call = call.overseeing();
    // In the order in which they were made, which their new dates keep.
    let query = dated_ahead(Sql::new("SELECT id FROM memories WHERE tenant_id = @tenant"))
        .push(" ORDER BY created_at");
    let ids: Vec<String> = call.read().await?.map(query, |row| row.get("id")).await?;
    let mut redated = 0;
    if !dry_run {
        call.commit(Rewind).await?;
        for ids in ids.chunks(ROWS_PER_COMMIT) {
            let changes = ids.iter().map(|id| MemoryChange::alter(&call.caller, id, Alteration::Redate));
            redated += super::commit_to_those_left(&call, changes.collect()).await?;
        }
    }
    Ok(Redated { dated_ahead: ids.len(), redated, dry_run })
}
