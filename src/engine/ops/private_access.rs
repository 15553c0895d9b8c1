//! An admin's access to other principals' private memories. The admin must ask for it explicitly, and each
//! use is journalled.

use ai_memory_core::error::Result;
use ai_memory_store::auth::Viewer;
use ai_memory_store::journal::{Entry, RecordKind};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::app::RequestContext;

#[derive(Deserialize, ToSchema)]
pub struct IncludePrivate {
    /// Also include other principals' private memories. Admins only; the access is journalled.
    #[serde(default)]
    pub include_private: bool,
}

impl IncludePrivate {
    /// Returns the viewer that the operation reads as. With `include_private`, this requires admin access,
    /// and journals the disclosure under the name `action`.
    pub async fn viewer(&self, ctx: &RequestContext, action: &'static str) -> Result<Viewer> {
        if !self.include_private {
            return Ok(ctx.caller.viewer());
        }
        ctx.caller.require(ai_memory_store::auth::Access::Admin)?;
        journal_disclosure(ctx, action).await?;
        Ok(ctx.caller.with_admin_view().viewer())
    }
}

/// Journals that the caller is about to read others' private memories, so call it before the read. Nothing is
/// journalled for the operator, who can always read everything.
pub async fn journal_disclosure(ctx: &RequestContext, action: &'static str) -> Result<()> {
    if ctx.caller.sees_all() {
        return Ok(());
    }
    ctx.commit(Entry::new(&ctx.caller.principal, RecordKind::Disclosure, action, vec!["private".to_owned()]))
        .await
}
