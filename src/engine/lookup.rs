//! Finds the memory that a request names by its id.

use ai_memory_core::error::Result;
use ai_memory_core::model::Memory;
use ai_memory_store::tables::memories;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::Call;

#[derive(Deserialize, ToSchema)]
pub struct ById {
    /// The memory's id, or a unique prefix of it.
    id: String,
}

impl ById {
    /// Live or archived.
    pub async fn find(&self, call: &Call) -> Result<Memory> {
        find(call, "id", &self.id).await
    }

    pub async fn find_live(&self, call: &Call) -> Result<Memory> {
        find_live(call, "id", &self.id).await
    }
}

/// The live or archived memory that a field of the input names.
pub async fn find(call: &Call, field: &str, id: &str) -> Result<Memory> {
    memories::find(&mut call.read().await?, &call.caller.viewer(), field, id).await
}

/// The live memory that a field of the input names.
pub async fn find_live(call: &Call, field: &str, id: &str) -> Result<Memory> {
    memories::find_live(&mut call.read().await?, &call.caller.viewer(), field, id).await
}
