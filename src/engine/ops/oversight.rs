//! An admin's reach into what colleagues keep from them. It takes asking, and the journal shows it.

use ai_memory_core::error::Result;
use ai_memory_store::auth::Viewer;
use ai_memory_store::journal::{Entry, RecordKind};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::Call;

#[derive(Deserialize, ToSchema)]
pub struct Oversight {
    /// For an admin: also others' private memories. It is journalled.
    #[serde(default)]
    pub include_private: bool,
}

impl Oversight {
    /// What the operation may look at. `action` names it in the journal.
    pub async fn viewer(&self, call: &Call, action: &'static str) -> Result<Viewer> {
        if !self.include_private {
            return Ok(call.caller.viewer());
        }
        call.caller.require(ai_memory_store::auth::Access::Admin)?;
        disclose(call, action).await?;
        Ok(call.caller.overseeing().viewer())
    }
}

/// To be called before the text is read. The operator reads everything anyway, and is not journalled for that.
pub async fn disclose(call: &Call, action: &'static str) -> Result<()> {
    if call.caller.sees_all() {
        return Ok(());
    }
    call.commit(Entry::new(
        &call.caller.principal,
        RecordKind::Disclosure,
        action,
        vec!["private".to_owned()],
    ))
    .await
}
