//! Moves a site to another database, row for row.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::TenantStatus;
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::db::{Conn, Db};
use ai_memory_store::journal::{self, Cursor};
use serde::Serialize;

use super::tables::{self, Extent};

#[derive(Serialize)]
pub struct Migrated {
    dry_run: bool,
    tenants: Vec<Extent>,
    /// Those that were written to meanwhile, so that their copies are already out of date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub still_changing: Vec<String>,
}

/// The target may hold an earlier state of the source, and nothing else. So nothing is ever lost, and a
/// migration can be repeated or reversed. With no target, it only says what there is to copy.
pub async fn migrate(from: &Db, to: Option<&Db>, dry_run: bool) -> Result<Migrated> {
    let all = tenants::ever(from).await?;
    if let Some(to) = to {
        for present in tenants::ever(to).await? {
            let source = all.iter().find(|it| it.id == present.id).ok_or_else(|| diverged(&present))?;
            let head = journal::head(to, present.id).await?;
            require_behind(head, &mut from.read(source.id).await?, source).await?;
        }
    }
    let (mut extents, mut heads) = (Vec::new(), Vec::new());
    let to = to.filter(|_| !dry_run);
    if let Some(to) = to {
        journal::name_site(to, &from.site()).await?;
    }
    for tenant in &all {
        let mut source = from.read_consistently(tenant.id).await?;
        let Some(to) = to else {
            extents.push(Extent::of(&mut source).await?);
            continue;
        };
        let mut target = journal::lock_for_replacement(to, tenant.id).await?;
        require_behind(journal::head_seen_by(&mut target).await?, &mut source, tenant).await?;
        extents.push(tables::copy(&mut source, &mut target).await?);
        target.commit().await?;
        heads.push((tenant, journal::head_seen_by(&mut source).await?));
    }
    let mut still_changing = Vec::new();
    for (tenant, copied) in heads {
        still_changing.extend((journal::head(from, tenant.id).await? != copied).then(|| tenant.name.clone()));
    }
    Ok(Migrated { dry_run, tenants: extents, still_changing })
}

async fn require_behind(head: Cursor, source: &mut Conn, tenant: &Tenant) -> Result<()> {
    // An erased tenant has no journal left to compare with.
    let is_behind = tenant.status == TenantStatus::Erased || head.is_in(source).await?;
    is_behind.then_some(()).ok_or_else(|| diverged(tenant))
}

fn diverged(tenant: &Tenant) -> Error {
    Error::conflict(format!(
        "the target has writes to the tenant `{}` that the source lacks; use an empty database, or merge the two \
         with `export` and `import`",
        tenant.name
    ))
}
