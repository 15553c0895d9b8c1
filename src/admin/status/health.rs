use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::Family;
use ai_memory_engine::app::{Call, Method, Nothing, Op};
use ai_memory_engine::embedding::Readiness;
use ai_memory_store::auth::Access;
use ai_memory_store::journal::NoChange;
use serde::Serialize;
use utoipa::ToSchema;

const PATIENCE: Duration = Duration::from_secs(4);

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("health", Access::Public, "Check that the store can be written", health)
            .route(Method::Get, "/health")
            .tool(Family::Other)
            .command("health", &[]),
    ]
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
    service: &'static str,
    version: &'static str,
    /// `sqlite` or `postgres`.
    database: &'static str,
    #[serde(flatten)]
    readiness: Readiness,
    embedder_ready: bool,
    federation_enabled: bool,
}

async fn health(call: Call, _: Nothing) -> Result<Health> {
    let stalled = |_| Error::new(Code::Unavailable, "the database is not accepting writes");
    tokio::time::timeout(PATIENCE, call.commit(NoChange)).await.map_err(stalled)??;
    call.app.db.require_writable()?;
    let readiness = Readiness::of(&call).await?;
    Ok(Health {
        status: "ok",
        service: "ai-memory",
        version: ai_memory_core::VERSION,
        database: call.app.db.engine(),
        embedder_ready: readiness.embedder.is_ready(),
        readiness,
        federation_enabled: call.app.mesh.is_enabled(),
    })
}
