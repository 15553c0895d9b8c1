//! The `delete` operation, which erases one memory, and `forget`, which archives all that match a filter.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, MAX_LISTED, Tier, rules};
use ai_memory_search::{Filter, Query};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::private_access::IncludePrivate;
use crate::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use crate::lookup::MemoryIdParams;
use crate::recall::hits::{LoadedHit, load_hits};
use crate::write::change::{Alteration, MemoryChange};
use crate::write::{self, Refusals};

const ROWS_PER_COMMIT: usize = 1000;

pub const DELETE: OpId<MemoryIdParams, DeleteResponse> = OpId::new("delete");
pub const FORGET: OpId<With<ForgetRequest, IncludePrivate>, ForgetResponse> = OpId::new("forget");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(DELETE, Access::Write, "Erase a memory for good, with its history and links", delete)
            .route(Method::Delete, "/memories/{id}")
            .for_users()
            .holdable()
            .tool(Family::Lifecycle)
            .command("delete", &["id"])
            .prints("deleted {id}")
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new(FORGET, Access::Admin, "Move the memories that match to the archive", forget)
            .reads_a_project()
            .route(Method::Post, "/forget")
            .tool(Family::Lifecycle)
            .command("forget", &[])
            .shorts(&[('p', "pattern")])
            .example(json!({ "namespace": "shop/billing", "pattern": "cents" })),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DeleteResponse {
    pub deleted: bool,
    pub id: String,
    /// The ids of the memories derived from the deleted one, which were archived as a result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub withdrawn: Vec<String>,
}

async fn delete(ctx: RequestContext, target: MemoryIdParams) -> Result<DeleteResponse> {
    let id = target.find(&ctx).await?.id;
    let erased = write::commit(&ctx, MemoryChange::alter(&ctx.caller, &id, Alteration::Delete)).await?;
    Ok(DeleteResponse { deleted: true, id, withdrawn: erased.withdrawn })
}

#[derive(Deserialize, ToSchema)]
pub struct ForgetRequest {
    /// Only this namespace. In a repository, the default is the repository's project.
    namespace: Option<String>,
    /// Only memories that have all of these words.
    pattern: Option<String>,
    /// Only this tier.
    tier: Option<Tier>,
    /// Report what would be forgotten, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct ForgetResponse {
    /// The number of memories forgotten, including those that went to the archive. Clients of ai-memory 0.10
    /// expect this field name.
    pub deleted: usize,
    /// Whether the memories were archived. False if they were erased because `archive_on_gc` is off.
    pub archived: bool,
    pub deleted_ids: Vec<String>,
    /// The ids of the memories derived from the forgotten ones, which were archived as a result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub withdrawn: Vec<String>,
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_delete: Option<usize>,
    /// In a dry run, the memories that would be forgotten.
    pub rows: Vec<ForgottenMemory>,
    /// Whether more memories matched than the 100 that are listed.
    pub truncated: bool,
    #[serde(flatten)]
    pub refusals: Refusals,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ForgottenMemory)]
pub struct ForgottenMemory {
    pub id: String,
    pub title: String,
    pub namespace: String,
}

async fn forget(
    ctx: RequestContext,
    With(input, include_private): With<ForgetRequest, IncludePrivate>,
) -> Result<ForgetResponse> {
    let ForgetRequest { namespace, pattern, tier, dry_run } = input;
    let has_condition = namespace.is_some() || pattern.is_some() || tier.is_some();
    rules::require(has_condition, "namespace", "give at least one of namespace, pattern and tier")?;
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let query = match &pattern {
        Some(pattern) => Query::all_words_literal(rules::query("pattern", pattern)?),
        None => Query::everything(),
    };
    let caller = ctx.caller.with_admin_view();
    let namespace = namespace.or(ctx.project.clone());
    let viewer =
        if caller.sees_all() { include_private.viewer(&ctx, "forget").await? } else { caller.owned_viewer() };
    let filter = Filter { namespace, tier, ..Filter::new(viewer) };
    let hits =
        ai_memory_search::rank(&*ctx.app.indexes.current(caller.tenant).await?, &query, &filter, usize::MAX)
            .hits;

    let archives = ctx.app.config.storage.archives();
    let mut answer = ForgetResponse {
        archived: archives,
        dry_run,
        truncated: hits.len() > MAX_LISTED,
        ..ForgetResponse::default()
    };
    if dry_run {
        let named = load_hits(&ctx, &filter, hits[..hits.len().min(MAX_LISTED)].to_vec(), Some)
            .await?
            .into_iter()
            .map(|LoadedHit { memory, .. }| ForgottenMemory {
                id: memory.id,
                title: memory.state.fields.title,
                namespace: memory.state.fields.namespace,
            });
        return Ok(ForgetResponse { would_delete: Some(hits.len()), rows: named.collect(), ..answer });
    }
    for hits in hits.chunks(ROWS_PER_COMMIT) {
        let alteration = || {
            if archives {
                Alteration::Archive { reason: ai_memory_core::model::SourceChange::FORGOTTEN.to_owned() }
            } else {
                Alteration::Delete
            }
        };
        let matches = load_hits(&ctx, &filter, hits.to_vec(), Some).await?;
        let changes = matches
            .iter()
            .map(|found| MemoryChange::alter_if_unchanged(&caller, &found.memory, alteration()));
        let outcomes = write::commit_all(&ctx, changes.collect()).await?;
        answer.refusals.record(&outcomes);
        for gone in outcomes.into_iter().flatten() {
            answer.withdrawn.extend(gone.withdrawn);
            answer.deleted_ids.push(gone.memory.id);
        }
    }
    answer.deleted = answer.deleted_ids.len();
    answer.deleted_ids.truncate(MAX_LISTED);
    answer.withdrawn.truncate(MAX_LISTED);
    Ok(answer)
}
