//! The `bulk_store` operation, which stores many memories at once and reports a result for each.

use std::collections::HashMap;
use std::sync::LazyLock;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{AtomiseMode, Family, Object, apply_defaults, into_object, rules};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::capability::CAPABILITY;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::pending::SentInput;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::store::{self, Stored};
use crate::app::{Input, KnownFields, Method, Op, OpId, RequestContext, take_signed};
use crate::embedding;
use crate::governance::{self, Held};
use crate::write::authorship::SignatureVerifier;
use crate::write::change::{MemoryChange, StoreAction};
use crate::write::draft::StoreRequest;
use crate::write::{self, correction, enrichment};

pub const MAX_ROWS: usize = 1000;

pub const BULK_STORE: OpId<BulkStoreRequest, BulkStoreResponse> = OpId::new("bulk_store");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(BULK_STORE, Access::Write, "Store up to 1000 memories, with a result for each", bulk_store)
            .route(Method::Post, "/memories/bulk")
            .for_users()
            .authoring(Authoring::Creates)
            .rows("memories")
            .lenient_in(&["memories"])
            .tool(Family::Other)
            .command("bulk", &["memories"])
            .prints("stored {created} memories, {merged} of them by merging; {known} were there already")
            .example(json!({ "memories": [
                { "title": "Deploy day", "content": "We deploy on Tuesdays." },
                { "title": "On call", "content": "The rota changes on Mondays." },
            ]})),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct BulkStoreRequest {
    /// The memories, each written and signed like a single store request. `on_conflict` defaults to `keep`.
    #[schema(value_type = Vec<StoreRequest>)]
    pub memories: Vec<Value>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BulkStoreResponse {
    /// How many rows were stored or merged.
    pub created: usize,
    /// The number of rows in `created` that were merged into a memory with the same title.
    pub merged: usize,
    /// The number of rows that repeated one of the caller's memories, and so added nothing. `created`
    /// excludes them.
    pub known: usize,
    pub ids: Vec<String>,
    /// The result of each row, in request order.
    pub results: Vec<RowResult>,
    /// The results of the rows that were refused.
    pub errors: Vec<RowError>,
    /// The results of the rows that wait for approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub pending: Vec<RowHeld>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum RowResult {
    Stored(RowStored),
    Held(RowHeld),
    Refused(RowError),
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RowStored {
    pub index: usize,
    #[serde(flatten)]
    pub stored: Stored,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RowHeld {
    pub index: usize,
    #[serde(flatten)]
    pub held: Held,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct RowError {
    /// The row's zero-based position in the request.
    pub index: usize,
    #[serde(flatten)]
    pub error: Error,
}

async fn bulk_store(
    ctx: RequestContext,
    BulkStoreRequest { memories }: BulkStoreRequest,
) -> Result<BulkStoreResponse> {
    rules::require(ctx.signed.is_none(), "attestation", "belongs in each row, not around them")?;
    let count = memories.len();
    rules::require(count <= MAX_ROWS, "memories", format_args!("has {count} rows; the limit is {MAX_ROWS}"))?;

    let mut signature_verifier = SignatureVerifier::new(&ctx.app, &ctx.caller, Authoring::Creates);
    let mut changes = Vec::new();
    let mut indexes = Vec::new();
    let mut superseded_by_row = HashMap::new();
    let mut results = Vec::new();
    for (index, row) in memories.iter().enumerate() {
        match prepare_row(&ctx, &mut signature_verifier, row).await {
            Ok((change, superseded)) if superseded.is_empty() => {
                changes.push(change);
                indexes.push(index);
            }
            // A correction commits together with its links, so it has a commit of its own, after the rows before it.
            Ok((change, superseded)) => {
                results.extend(
                    indexes.drain(..).zip(write::commit_all(&ctx, std::mem::take(&mut changes)).await?),
                );
                match correction::commit(&ctx, change, &superseded).await {
                    Ok((changed, ids)) => {
                        superseded_by_row.insert(index, ids);
                        results.push((index, Ok(changed)));
                    }
                    Err(error) if error.is_server_error() => return Err(error),
                    Err(error) => results.push((index, Err(error))),
                }
            }
            Err(error) if error.is_server_error() => return Err(error),
            Err(error) => results.push((index, Err(error))),
        }
        tokio::task::coop::consume_budget().await;
    }
    results.extend(indexes.into_iter().zip(write::commit_all(&ctx, changes).await?));
    results.sort_by_key(|(index, _)| *index);
    // Tell the index to expect queries, so that a long load is indexed as it arrives and the first recall
    // need not wait.
    if ctx.app.models.is_serving() {
        ctx.app.indexes.preload(ctx.caller.tenant);
    }
    if let Err(error) = embedding::drain_backlog_unless_serving(&ctx).await {
        tracing::warn!("the rows are stored, but not all are embedded yet: {error}");
    }

    let mut answer = BulkStoreResponse {
        created: 0,
        merged: 0,
        known: 0,
        ids: Vec::new(),
        results: Vec::new(),
        errors: Vec::new(),
        pending: Vec::new(),
    };
    for (index, result) in results {
        let action = result.as_ref().ok().map(|changed| changed.action);
        answer.merged += usize::from(action == Some(StoreAction::Merged));
        answer.known += usize::from(action == Some(StoreAction::Known));
        let stored = match result {
            Ok(changed) => {
                if enrichment::atomise_mode(&ctx, &changed.memory) != AtomiseMode::Off {
                    ctx.app.atomise_queue.push(ctx.caller.tenant, &changed.memory.id);
                }
                Ok(Stored {
                    supersedes: superseded_by_row.remove(&index).unwrap_or_default(),
                    ..changed.into()
                })
            }
            Err(error) => match hold_for_approval(&ctx, &memories[index], error).await {
                Ok(held) => {
                    answer.results.push(RowResult::Held(RowHeld { index, held: held.clone() }));
                    answer.pending.push(RowHeld { index, held });
                    continue;
                }
                Err(error) => Err(error),
            },
        };
        answer.results.push(match stored {
            Ok(stored) => {
                answer.ids.push(stored.id.clone());
                RowResult::Stored(RowStored { index, stored })
            }
            Err(error) => {
                answer.errors.push(RowError { index, error: error.clone() });
                RowResult::Refused(RowError { index, error })
            }
        });
    }
    Ok(BulkStoreResponse { created: answer.ids.len() - answer.known, ..answer })
}

fn row_defaults(ctx: &RequestContext) -> Object {
    let source = store::defaults(ctx.caller.surface)["source"].clone();
    into_object(json!({ "on_conflict": "keep", "source": source }))
}

/// Holds a row for approval as a single `store` request. A signed row cannot be modified, so the bulk
/// defaults are saved separately from it.
async fn hold_for_approval(ctx: &RequestContext, row: &Value, error: Error) -> Result<Held> {
    if error.code != Code::ApprovalRequired {
        return Err(error);
    }
    let mut row = into_object(row.clone());
    row.remove(CAPABILITY);
    governance::hold_for_approval(
        ctx,
        super::store::STORE.name,
        SentInput { input: row, defaults: row_defaults(ctx) },
        error,
    )
    .await
}

async fn prepare_row(
    ctx: &RequestContext,
    signature_verifier: &mut SignatureVerifier<'_>,
    row: &Value,
) -> Result<(MemoryChange, Vec<String>)> {
    let mut row =
        row.as_object().cloned().ok_or_else(|| Error::invalid("memories", "each row must be an object"))?;
    rules::no_nul(&row)?;
    let signed = take_signed(&mut row)?;
    // `force` is accepted and ignored: it skips the duplicate search, which a bulk store never runs.
    static SCHEMA: LazyLock<Object> = LazyLock::new(|| StoreRequest::describe().flat());
    KnownFields { schema: &SCHEMA, extra_names: &["force"], lenient_in: &[] }.check(&row)?;
    apply_defaults(&mut row, row_defaults(ctx));
    let request = StoreRequest::decode(&row)?;
    let superseded = request.supersedes.clone();
    let (writer, draft) = request.prepare(ctx, signature_verifier, signed).await?;
    Ok((MemoryChange::create(&writer, draft), superseded))
}
