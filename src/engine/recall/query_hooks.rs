//! Runs the operator's hooks before and after a recall or search. The pre-hooks may change the query.

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::Result;
use ai_memory_core::model::into_object;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::hits::LoadedHit;
use crate::app::RequestContext;
use crate::governance::hooks;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct HookQuery {
    pub query: String,
    pub namespace: Option<String>,
    pub limit: Option<usize>,
}

impl HookQuery {
    /// Runs the hooks for `event`, and returns the query with their changes applied.
    pub async fn run_pre_hooks(self, ctx: &RequestContext, event: HookEvent) -> Result<Self> {
        let delta =
            hooks::run_pre_hooks(&ctx.app, &ctx.caller, event, &["query", "namespace", "limit"], || {
                json!(self)
            })
            .await?;
        if delta.is_empty() {
            Ok(self)
        } else {
            hooks::decode_delta(&into_object(json!(self)).into_iter().chain(delta).collect())
        }
    }

    pub async fn run_post_hooks(&self, ctx: &RequestContext, event: HookEvent, found: &[LoadedHit]) {
        let payload = || {
            let ids: Vec<&String> = found.iter().map(|found| &found.memory.id).collect();
            json!({ "query": self.query, "namespace": self.namespace, "count": ids.len(), "memory_ids": ids })
        };
        hooks::run_post_hooks(&ctx.app, &ctx.caller, event, payload).await;
    }
}
