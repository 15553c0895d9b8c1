use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, MAX_LISTED, Tier, rules};
use ai_memory_search::{Filter, Query};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::oversight::Oversight;
use crate::app::{Call, EXAMPLE_ID, Method, Op, With};
use crate::lookup::ById;
use crate::recall::hits::{Found, load_hits};
use crate::write::change::{Alteration, MemoryChange};
use crate::write::{self, Refusals};

const ROWS_PER_COMMIT: usize = 1000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("delete", Access::Write, "Erase a memory for good, with its history and links", delete)
            .route(Method::Delete, "/memories/{id}")
            .holdable()
            .tool(Family::Lifecycle)
            .command("delete", &["id"])
            .says("deleted {id}")
            .example(json!({ "id": EXAMPLE_ID })),
        Op::new("forget", Access::Admin, "Move the memories that match to the archive", forget)
            .reads_a_project()
            .route(Method::Post, "/forget")
            .tool(Family::Lifecycle)
            .command("forget", &[])
            .shorts(&[('p', "pattern")])
            .example(json!({ "namespace": "shop/billing", "pattern": "cents" })),
    ]
}

#[derive(Serialize, ToSchema)]
struct Deleted {
    deleted: bool,
    id: String,
    /// What was made from it, and has gone to the archive with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    withdrawn: Vec<String>,
}

async fn delete(call: Call, target: ById) -> Result<Deleted> {
    let id = target.find(&call).await?.id;
    let erased = write::commit(&call, MemoryChange::alter(&call.caller, &id, Alteration::Delete)).await?;
    Ok(Deleted { deleted: true, id, withdrawn: erased.withdrawn })
}

#[derive(Deserialize, ToSchema)]
struct Forget {
    /// Only this namespace. In a repository, by default its project.
    namespace: Option<String>,
    /// Only memories that have all of these words.
    pattern: Option<String>,
    /// Only this tier.
    tier: Option<Tier>,
    /// Say what would go, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Default, Serialize, ToSchema)]
struct Forgotten {
    /// How many are no longer recalled. Clients of ai-memory 0.10 read this name, though they are in the archive.
    deleted: usize,
    /// False if `archive_on_gc` is off, and they were erased.
    archived: bool,
    deleted_ids: Vec<String>,
    /// What was made from them, and has gone to the archive too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    withdrawn: Vec<String>,
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    would_delete: Option<usize>,
    /// What a dry run would forget.
    rows: Vec<Named>,
    /// Whether there were more than the 100 that are named.
    truncated: bool,
    #[serde(flatten)]
    refusals: Refusals,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ForgottenMemory)]
struct Named {
    id: String,
    title: String,
    namespace: String,
}

async fn forget(call: Call, With(input, oversight): With<Forget, Oversight>) -> Result<Forgotten> {
    let Forget { namespace, pattern, tier, dry_run } = input;
    let has_condition = namespace.is_some() || pattern.is_some() || tier.is_some();
    rules::require(has_condition, "namespace", "give at least one of namespace, pattern and tier")?;
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let query = match &pattern {
        Some(pattern) => Query::all_words_and_operators(rules::query("pattern", pattern)?),
        None => Query::everything(),
    };
    let (caller, namespace) = (call.caller.overseeing(), namespace.or(call.project.clone()));
    let reach = if caller.sees_all() { oversight.viewer(&call, "forget").await? } else { caller.holdings() };
    let filter = Filter { namespace, tier, ..Filter::new(reach) };
    let hits =
        ai_memory_search::rank(&*call.app.indexes.current(caller.tenant).await?, &query, &filter, usize::MAX);

    let archives = call.app.config.storage.archives();
    let mut answer =
        Forgotten { archived: archives, dry_run, truncated: hits.len() > MAX_LISTED, ..Forgotten::default() };
    if dry_run {
        let named = load_hits(&call, &filter, hits[..hits.len().min(MAX_LISTED)].to_vec(), Some)
            .await?
            .into_iter()
            .map(|Found { memory, .. }| Named {
                id: memory.id,
                title: memory.state.fields.title,
                namespace: memory.state.fields.namespace,
            });
        return Ok(Forgotten { would_delete: Some(hits.len()), rows: named.collect(), ..answer });
    }
    for hits in hits.chunks(ROWS_PER_COMMIT) {
        let how = || {
            if archives {
                Alteration::Archive { reason: ai_memory_core::model::SourceChange::FORGOTTEN.to_owned() }
            } else {
                Alteration::Delete
            }
        };
        let doomed = load_hits(&call, &filter, hits.to_vec(), Some).await?;
        let changes = doomed.iter().map(|found| MemoryChange::alter_unchanged(&caller, &found.memory, how()));
        let outcomes = write::commit_all(&call, changes.collect()).await?;
        answer.refusals.note(&outcomes);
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
