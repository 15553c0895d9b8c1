//! Finds the memory that a request names by its id.

use ai_memory_core::error::Result;
use ai_memory_core::model::Memory;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::RequestContext;

#[derive(Deserialize, Serialize, ToSchema)]
pub struct MemoryIdParams {
    /// The memory's id, or a unique prefix of it.
    pub id: String,
}

impl MemoryIdParams {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned() }
    }

    /// Loads the memory, whether live or archived, if the caller can see it.
    pub async fn find(&self, ctx: &RequestContext) -> Result<Memory> {
        find(ctx, "id", &self.id).await
    }

    pub async fn find_live(&self, ctx: &RequestContext) -> Result<Memory> {
        find_live(ctx, "id", &self.id).await
    }
}

/// Loads a live or archived memory that the caller can see, by id or id prefix. `field` names the input field
/// in errors.
pub async fn find(ctx: &RequestContext, field: &str, id: &str) -> Result<Memory> {
    memories::find(&mut ctx.read().await?, &ctx.caller.viewer(), field, id).await
}

/// Loads a live memory that the caller can see, by id or id prefix. `field` names the input field in errors.
pub async fn find_live(ctx: &RequestContext, field: &str, id: &str) -> Result<Memory> {
    memories::find_live(&mut ctx.read().await?, &ctx.caller.viewer(), field, id).await
}
