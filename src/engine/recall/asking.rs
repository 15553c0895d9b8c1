//! A recall or a search as the hooks see it, and may change it.

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::members;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::hits::Found;
use crate::app::Call;
use crate::governance::hooks;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Asking {
    pub query: String,
    pub namespace: Option<String>,
    pub limit: Option<usize>,
}

impl Asking {
    pub async fn amended_by(self, call: &Call, event: HookEvent) -> Result<Self> {
        let delta =
            hooks::before(&call.app, &call.caller, event, &["query", "namespace", "limit"], || json!(self))
                .await?;
        if delta.is_empty() {
            Ok(self)
        } else {
            hooks::amendment(&members(json!(self)).into_iter().chain(delta).collect())
        }
    }

    pub async fn announce(&self, call: &Call, event: HookEvent, found: &[Found]) {
        let payload = || {
            let ids: Vec<&String> = found.iter().map(|found| &found.memory.id).collect();
            json!({ "query": self.query, "namespace": self.namespace, "count": ids.len(), "memory_ids": ids })
        };
        hooks::after(&call.app, &call.caller, event, payload).await;
    }
}
