//! The health check, which tests that the database accepts writes.

use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::Family;
use ai_memory_engine::app::{Method, NoInput, Op, OpId, RequestContext};
use ai_memory_engine::embedding::Readiness;
use ai_memory_store::auth::Access;
use ai_memory_store::journal::NoChange;
use serde::Serialize;
use utoipa::ToSchema;

const WRITE_TIMEOUT: Duration = Duration::from_secs(4);

pub const HEALTH: OpId<NoInput, HealthResponse> = OpId::new("health");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(HEALTH, Access::Public, "Check that the store can be written", health)
            .route(Method::Get, "/health")
            .tool(Family::Other)
            .command("health", &[]),
    ]
}

#[derive(Serialize, ToSchema)]
pub struct HealthResponse {
    status: &'static str,
    service: &'static str,
    version: &'static str,
    /// The database backend: `sqlite` or `postgres`.
    database: &'static str,
    #[serde(flatten)]
    readiness: Readiness,
    embedder_ready: bool,
    federation_enabled: bool,
}

async fn health(ctx: RequestContext, _: NoInput) -> Result<HealthResponse> {
    let stalled = |_| Error::new(Code::Unavailable, "the database is not accepting writes");
    tokio::time::timeout(WRITE_TIMEOUT, ctx.commit(NoChange)).await.map_err(stalled)??;
    ctx.app.db.require_writable()?;
    let readiness = Readiness::check(&ctx).await?;
    Ok(HealthResponse {
        status: "ok",
        service: "ai-memory",
        version: ai_memory_core::VERSION,
        database: ctx.app.db.engine(),
        embedder_ready: readiness.embedder.is_ready(),
        readiness,
        federation_enabled: ctx.app.mesh.is_enabled(),
    })
}
