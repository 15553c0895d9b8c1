//! Moves a site to another database, row for row.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::TenantStatus;
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::db::{Conn, Db};
use ai_memory_store::journal::{self, Cursor};
use serde::Serialize;

use super::tables::{self, TenantSummary};

#[derive(Serialize)]
pub struct MigrationReport {
    dry_run: bool,
    tenants: Vec<TenantSummary>,
    /// The tenants that were written to during the migration, whose copies are already out of date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub still_changing: Vec<String>,
}

/// Copies every tenant from `from` to `to`. The target may hold only an earlier state of the source, so no
/// data is lost and a migration can be repeated or reversed. Without a target, this only reports what there
/// is to copy.
pub async fn migrate(from: &Db, to: Option<&Db>, dry_run: bool) -> Result<MigrationReport> {
    let all = tenants::all_including_erased(from).await?;
    if let Some(to) = to {
        for present in tenants::all_including_erased(to).await? {
            let source = all.iter().find(|it| it.id == present.id).ok_or_else(|| diverged_error(&present))?;
            let head = journal::head(to, present.id).await?;
            require_journal_prefix(head, &mut from.read(source.id).await?, source).await?;
        }
    }
    let mut summaries = Vec::new();
    let mut heads = Vec::new();
    let to = to.filter(|_| !dry_run);
    if let Some(to) = to {
        journal::set_site_id(to, &from.site()).await?;
    }
    for tenant in &all {
        let mut source = from.read_consistently(tenant.id).await?;
        let Some(to) = to else {
            summaries.push(TenantSummary::load(&mut source).await?);
            continue;
        };
        let mut target = journal::lock_for_replacement(to, tenant.id).await?;
        require_journal_prefix(journal::read_head(&mut target).await?, &mut source, tenant).await?;
        summaries.push(tables::copy_tenant(&mut source, &mut target).await?);
        target.commit().await?;
        heads.push((tenant, journal::read_head(&mut source).await?));
    }
    let mut still_changing = Vec::new();
    for (tenant, copied) in heads {
        still_changing.extend((journal::head(from, tenant.id).await? != copied).then(|| tenant.name.clone()));
    }
    Ok(MigrationReport { dry_run, tenants: summaries, still_changing })
}

async fn require_journal_prefix(head: Cursor, source: &mut Conn, tenant: &Tenant) -> Result<()> {
    // An erased tenant has no journal left to compare with.
    let is_behind = tenant.status == TenantStatus::Erased || head.is_valid(source).await?;
    is_behind.then_some(()).ok_or_else(|| diverged_error(tenant))
}

fn diverged_error(tenant: &Tenant) -> Error {
    Error::conflict(format!(
        "the target has writes to the tenant `{}` that the source lacks; use an empty database, or merge the two \
         with `export` and `import`",
        tenant.name
    ))
}
