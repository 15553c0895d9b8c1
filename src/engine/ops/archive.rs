//! The operations that archive memories, and that list, restore, count and erase archived ones.

use ai_memory_core::error::{Code, Result};
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{Family, MemoryView, Time, into_object, rules};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::private_access::IncludePrivate;
use super::stats::{NamespaceCount, count_by_namespace};
use crate::app::{EXAMPLE_ID, Method, NoInput, Op, OpId, RequestContext, With};
use crate::governance::{self, Held};
use crate::lookup::MemoryIdParams;
use crate::write::change::{Alteration, MemoryChange};
use crate::write::{self, Refusals};

const ROWS_PER_COMMIT: usize = 1000;

pub const ARCHIVE: OpId<ArchiveRequest, ArchiveResponse> = OpId::new("archive");
pub const ARCHIVE_LIST: OpId<With<ArchiveListRequest, IncludePrivate>, ArchiveListResponse> =
    OpId::new("archive_list");
pub const ARCHIVE_RESTORE: OpId<MemoryIdParams, ArchiveRestoreResponse> = OpId::new("archive_restore");
pub const ARCHIVE_PURGE: OpId<ArchivePurgeRequest, ArchivePurgeResponse> = OpId::new("archive_purge");
pub const ARCHIVE_STATS: OpId<NoInput, ArchiveStatsResponse> = OpId::new("archive_stats");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(ARCHIVE, Access::Write, "Move memories to the archive", archive)
            .route(Method::Post, "/archive")
            .for_users()
            .holdable()
            .tool(Family::Other)
            .command("archive add", &["ids"])
            .example(json!({ "ids": [EXAMPLE_ID], "reason": "outdated" })),
        Op::new(ARCHIVE_LIST, Access::Read, "List archived and expired memories, latest first", list)
            .route(Method::Get, "/archive")
            .for_users()
            .tool(Family::Archive)
            .command("archive list", &[]),
        Op::new(ARCHIVE_RESTORE, Access::Write, "Bring a memory back from the archive", restore)
            .route(Method::Post, "/archive/{id}/restore")
            .for_users()
            .holdable()
            .tool(Family::Archive)
            .command("archive restore", &["id"])
            .prints("restored {id}")
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(ARCHIVE_PURGE, Access::Write, "Erase archived memories for good", purge)
            .route(Method::Delete, "/archive")
            .tool(Family::Archive)
            .command("archive purge", &[])
            .prints("erased {purged} archived memories")
            .example(json!({ "older_than_days": 30 })),
        Op::new(ARCHIVE_STATS, Access::Admin, "Count archived memories by namespace", stats)
            .route(Method::Get, "/archive/stats")
            .tool(Family::Archive)
            .command("archive stats", &[]),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ArchiveRequest {
    /// Up to 1000 memory ids, or unique prefixes of them.
    pub ids: Vec<String>,
    /// The reason for archiving, in up to 128 bytes.
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ArchiveResponse {
    pub archived: Vec<String>,
    /// The ids that were refused, or that do not name a live memory of the caller's.
    pub missing: Vec<String>,
    /// The held requests, one for each memory whose archiving waits for approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub pending: Vec<Held>,
    pub count: usize,
    pub reason: String,
    #[serde(flatten)]
    pub refusals: Refusals,
}

async fn archive(
    ctx: RequestContext,
    ArchiveRequest { ids, reason }: ArchiveRequest,
) -> Result<ArchiveResponse> {
    rules::at_most("ids", ids.len(), ROWS_PER_COMMIT)?;
    let mut reason = reason.unwrap_or_else(|| "archive".to_owned());
    rules::short_text("reason", &reason)?;
    SecretScreen::new(ctx.app.config.storage.secret_screen_mode).text("reason", &mut reason)?;
    let mut conn = ctx.read().await?;
    let mut changes = Vec::new();
    for id in &ids {
        let full_id = match memories::find(&mut conn, &ctx.caller.viewer(), "ids", id).await {
            Err(error) if error.code == Code::NotFound => id.clone(),
            found => found?.id,
        };
        changes.push(MemoryChange::alter(
            &ctx.caller,
            &full_id,
            Alteration::Archive { reason: reason.clone() },
        ));
    }
    drop(conn);
    let mut archived = Vec::new();
    let mut missing = Vec::new();
    let outcomes = write::commit_all(&ctx, changes).await?;
    let mut refusals = Refusals::default();
    // The whole request can be held for approval only if none of its changes was committed.
    if outcomes.iter().all(Result::is_err)
        && let Some(hold) =
            outcomes.iter().filter_map(|it| it.as_ref().err()).find(|it| it.code == Code::ApprovalRequired)
    {
        return Err(hold.clone());
    }
    let mut pending = Vec::new();
    for (id, outcome) in ids.into_iter().zip(outcomes) {
        match outcome {
            Ok(changed) => archived.push(changed.memory.id),
            Err(error) if error.code == Code::ApprovalRequired => {
                let by_itself = into_object(json!({ "ids": [id], "reason": reason }));
                pending
                    .push(governance::hold_for_approval(&ctx, ARCHIVE.name, by_itself.into(), error).await?);
            }
            refused => {
                refusals.record(&[refused]);
                missing.push(id);
            }
        }
    }
    Ok(ArchiveResponse { count: archived.len(), archived, missing, pending, reason, refusals })
}

#[derive(Deserialize, ToSchema)]
pub struct ArchiveListRequest {
    /// Only this namespace.
    namespace: Option<String>,
    /// The most memories to return. The default is 50.
    limit: Option<usize>,
    /// The number of memories to skip.
    offset: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ArchiveListResponse {
    pub archived: Vec<MemoryView>,
    pub count: usize,
}

async fn list(
    ctx: RequestContext,
    With(input, include_private): With<ArchiveListRequest, IncludePrivate>,
) -> Result<ArchiveListResponse> {
    let query = include_private
        .viewer(&ctx, "archive_list")
        .await?
        .restrict(memories::archived(memories::select(), Time::now()));
    let query = query
        .and_if("namespace = ?", input.namespace.filter(|namespace| !namespace.is_empty()))
        .push(" ORDER BY COALESCE(archived_at, expires_at) DESC, id LIMIT ? OFFSET ?")
        .bind(ctx.page_size(input.limit, 50))
        .bind(input.offset.unwrap_or(0));
    let archived = ctx.read().await?.map(query, |row| memories::decode(row).map(Into::into)).await?;
    Ok(ArchiveListResponse { count: archived.len(), archived })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ArchiveRestoreResponse {
    pub restored: bool,
    pub id: String,
}

/// Restores an archived memory. An admin can `forget` anyone's memories, and so may also restore them.
async fn restore(ctx: RequestContext, target: MemoryIdParams) -> Result<ArchiveRestoreResponse> {
    let ctx = ctx.with_admin_view();
    let id = target.find(&ctx).await?.id;
    write::commit(&ctx, MemoryChange::alter(&ctx.caller, &id, Alteration::Restore)).await?;
    Ok(ArchiveRestoreResponse { restored: true, id })
}

#[derive(Deserialize, ToSchema)]
pub struct ArchivePurgeRequest {
    /// Only memories archived at least this many days ago.
    older_than_days: Option<u32>,
    /// Only this namespace.
    namespace: Option<String>,
    /// Erase the whole archive. Required unless a filter or `dry_run` is given.
    #[serde(default)]
    all: bool,
    /// Count the memories that would be erased, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ArchivePurgeResponse {
    pub purged: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_purge: Option<usize>,
    /// The number of memories kept because they have an unresolved conflict with another site's edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_in_conflict: Option<usize>,
    /// `admin` if the purge covered every owner's memories, or `caller` if only the caller's.
    pub owner_scope: String,
    #[serde(flatten)]
    pub refusals: Refusals,
}

async fn purge(ctx: RequestContext, input: ArchivePurgeRequest) -> Result<ArchivePurgeResponse> {
    input.namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let is_bounded =
        input.all || input.dry_run || input.namespace.is_some() || input.older_than_days.is_some();
    rules::require(
        is_bounded,
        "all",
        "give it to erase the whole archive, or else older_than_days or namespace",
    )?;
    // Save buffered accesses first, because a recent recall may have extended a memory's expiry.
    ctx.app.flush_accesses(ctx.caller.tenant).await?;
    let caller = ctx.caller.with_admin_view();
    let now = Time::now();
    let due = caller.owned_viewer().restrict(memories::archived(memories::select(), now));
    let due = due.and_if("namespace = ?", input.namespace).and_if(
        "COALESCE(archived_at, expires_at) <= ?",
        input.older_than_days.map(|days| now.minus_days(days)),
    );
    let mut pages = memories::Pager::new(due, ROWS_PER_COMMIT);
    let mut found = 0;
    let mut purged = 0;
    let mut refusals = Refusals::default();
    let mut in_conflict = 0;
    while let Some(mut page) = pages.next(ctx.read().await?).await? {
        in_conflict += page.extract_if(.., |memory| memory.rivals.is_some()).count();
        found += page.len();
        if input.dry_run {
            continue;
        }
        let changes =
            page.iter().map(|memory| MemoryChange::alter_if_unchanged(&caller, memory, Alteration::Purge));
        let outcomes = write::commit_all(&ctx, changes.collect()).await?;
        refusals.record(&outcomes);
        purged += outcomes.iter().flatten().count();
    }
    Ok(ArchivePurgeResponse {
        purged,
        refusals,
        dry_run: input.dry_run,
        would_purge: input.dry_run.then_some(found),
        kept_in_conflict: (in_conflict > 0).then_some(in_conflict),
        owner_scope: if caller.sees_all() { "admin".to_owned() } else { "caller".to_owned() },
    })
}

#[derive(Serialize, ToSchema)]
pub struct ArchiveStatsResponse {
    archived_total: i64,
    by_namespace: Vec<NamespaceCount>,
}

async fn stats(ctx: RequestContext, _: NoInput) -> Result<ArchiveStatsResponse> {
    let by_namespace = count_by_namespace(&ctx, memories::archived).await?;
    Ok(ArchiveStatsResponse {
        archived_total: by_namespace.iter().map(|counted| counted.count).sum(),
        by_namespace,
    })
}
