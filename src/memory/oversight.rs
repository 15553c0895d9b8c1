//! An admin's reach into what colleagues keep from them. It takes asking, and the journal shows it.

use serde::Deserialize;
use utoipa::ToSchema;

use crate::access::Viewer;
use crate::app::Call;
use crate::error::Result;
use crate::journal::{Entry, RecordKind};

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
        call.caller.require(crate::access::Access::Admin)?;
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
