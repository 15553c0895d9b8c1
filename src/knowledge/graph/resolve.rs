//! Settles a contradiction between two memories.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Relation, members, rules};
use ai_memory_engine::app::{Call, Decree, EXAMPLE_ID, Input, Method, OTHER_EXAMPLE_ID, Op};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::ops::links::{self, Edge, Linking, Period};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, Changed, MemoryChange};
use ai_memory_engine::write::patch::Patch;
use ai_memory_engine::write::{self, Cleared, invalidation};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::links::{LINK, Link};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "resolve",
            Access::Write,
            "Settle a contradiction: one memory supersedes another, which is demoted",
            resolve,
        )
        .route(Method::Post, "/resolve")
        .authoring(Authoring::Edits)
        .holdable()
        .tool(Family::Other)
        .command("resolve", &["winner_id", "loser_id"])
        .says("{winner} supersedes {loser}")
        .example(json!({ "winner_id": EXAMPLE_ID, "loser_id": OTHER_EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Contest {
    /// The memory that is right.
    winner_id: String,
    /// The one that is not. It gets priority 1 and confidence 0.1.
    loser_id: String,
}

#[derive(Serialize, ToSchema)]
struct Settled {
    resolved: bool,
    winner: String,
    loser: String,
}

async fn resolve(call: Call, contest: Contest) -> Result<Settled> {
    let authorship = Authorship::of_composition(&call, "resolve").await?;
    let winner = find_live(&call, "winner_id", &contest.winner_id).await?.id;
    let loser = find_live(&call, "loser_id", &contest.loser_id).await?.id;
    rules::require(winner != loser, "loser_id", "must be another memory than the winner")?;
    let edge = Edge::new(&winner, Relation::Supersedes, &loser).clear(&call, LINK).await?;
    let demotion = Alteration::edit(
        Patch::decode(&members(json!({ "priority": 1, "confidence": 0.1 })))?,
        authorship,
        call.app.config.ttl,
    );
    let demotion = write::clear(&call, MemoryChange::alter(&call.caller, &loser, demotion)).await?;
    let (namespace, announcement) = (edge.namespace.clone(), demotion.announcement.clone());
    let (link, demoted) = call.decide(Settlement(Linking(edge, Period::default()), demotion)).await?;
    call.app.accesses.note(call.caller.tenant, [winner.clone()].into_iter());
    links::announce(&call, LINK, &link, &namespace).await;
    announcement.make(&call, &demoted.memory).await;
    invalidation::notify(&call, &link).await;
    Ok(Settled { resolved: true, winner, loser })
}

struct Settlement(Linking, Cleared);

impl Decree for Settlement {
    type Outcome = (Link, Changed);

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<(Link, Changed)> {
        let demoted = write::decide_together(std::slice::from_ref(&self.1), commit).await?.remove(0);
        Ok((self.0.decide(caller, commit).await?, demoted))
    }
}
