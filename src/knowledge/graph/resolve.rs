//! The `resolve` operation, which settles a contradiction: one memory supersedes the other, which is demoted.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Relation, rules};
use ai_memory_engine::app::{Command, EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op, OpId, RequestContext};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::ops::links::{self, CreateLink, LinkKey, LinkPeriod};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, ChangeOutcome, MemoryChange};
use ai_memory_engine::write::patch::MemoryPatch;
use ai_memory_engine::write::{self, CheckedChange, invalidation};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::links::{LINK, Link};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub const RESOLVE: OpId<ResolveRequest, ResolveResponse> = OpId::new("resolve");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            RESOLVE,
            Access::Write,
            "Settle a contradiction: one memory supersedes another, which is demoted",
            resolve,
        )
        .route(Method::Post, "/resolve")
        .for_users()
        .authoring(Authoring::Edits)
        .holdable()
        .tool(Family::Other)
        .command("resolve", &["winner_id", "loser_id"])
        .prints("{winner} supersedes {loser}")
        .example(json!({ "winner_id": EXAMPLE_ID, "loser_id": OTHER_EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ResolveRequest {
    /// The id of the correct memory.
    winner_id: String,
    /// The id of the incorrect memory, which gets priority 1 and confidence 0.1.
    loser_id: String,
}

#[derive(Serialize, ToSchema)]
pub struct ResolveResponse {
    resolved: bool,
    winner: String,
    loser: String,
}

async fn resolve(ctx: RequestContext, request: ResolveRequest) -> Result<ResolveResponse> {
    let authorship = Authorship::verify_composed(&ctx).await?;
    let winner = find_live(&ctx, "winner_id", &request.winner_id).await?.id;
    let loser = find_live(&ctx, "loser_id", &request.loser_id).await?.id;
    rules::require(winner != loser, "loser_id", "must be another memory than the winner")?;
    let edge = LinkKey::new(&winner, Relation::Supersedes, &loser).check(&ctx, LINK).await?;
    let demotion = Alteration::edit(
        MemoryPatch { priority: Some(1), confidence: Some(0.1), ..MemoryPatch::default() },
        authorship,
        ctx.app.config.ttl,
    );
    let demotion = write::check(&ctx, MemoryChange::alter(&ctx.caller, &loser, demotion)).await?;
    let namespace = edge.namespace.clone();
    let post_hooks = demotion.post_hooks.clone();
    let (link, demoted) =
        ctx.execute(ResolveContradiction(CreateLink(edge, LinkPeriod::default()), demotion)).await?;
    ctx.app.accesses.record(ctx.caller.tenant, [winner.clone()].into_iter());
    links::run_post_hooks(&ctx, LINK, &link, &namespace).await;
    post_hooks.run(&ctx, &demoted.memory).await;
    invalidation::notify_dependents(&ctx, &link).await;
    Ok(ResolveResponse { resolved: true, winner, loser })
}

struct ResolveContradiction(CreateLink, CheckedChange);

impl Command for ResolveContradiction {
    type Outcome = (Link, ChangeOutcome);

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<(Link, ChangeOutcome)> {
        let demoted = write::apply_atomically(std::slice::from_ref(&self.1), txn).await?.remove(0);
        Ok((self.0.execute(caller, txn).await?, demoted))
    }
}
