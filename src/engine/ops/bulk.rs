use std::sync::LazyLock;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{AtomiseMode, Family, Object, fill_in, members, rules};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::capability::CAPABILITY;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::pending::Sent;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::store::{self, Stored};
use crate::app::{Call, Input, KnownFields, Method, Op, take_signed};
use crate::embedding;
use crate::governance::{self, Held};
use crate::write::authorship::Notary;
use crate::write::change::{MemoryChange, StoreAction};
use crate::write::draft::NewMemory;
use crate::write::{self, enrichment};

pub const MAX_ROWS: usize = 1000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("bulk_store", Access::Write, "Store up to 1000 memories, with a result for each", bulk_store)
            .route(Method::Post, "/memories/bulk")
            .authoring(Authoring::Creates)
            .rows("memories")
            .lenient_in(&["memories"])
            .tool(Family::Other)
            .command("bulk", &["memories"])
            .says("stored {created} memories, {merged} of them by merging; {known} were there already")
            .example(json!({ "memories": [
                { "title": "Deploy day", "content": "We deploy on Tuesdays." },
                { "title": "On call", "content": "The rota changes on Mondays." },
            ]})),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Bulk {
    /// Each as for a single store, and signed as one. `on_conflict` is `keep` by default.
    #[schema(value_type = Vec<NewMemory>)]
    memories: Vec<Value>,
}

#[derive(Serialize, ToSchema)]
struct BulkStored {
    /// How many rows were stored or merged.
    created: usize,
    /// How many of those went into a memory that had their title.
    merged: usize,
    /// How many other rows repeated a memory of the caller's, and so added none.
    known: usize,
    ids: Vec<String>,
    /// One for each row, in order.
    results: Vec<RowResult>,
    /// The results of the rows that were refused.
    errors: Vec<RowError>,
    /// Those of the rows that wait for approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pending: Vec<RowHeld>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum RowResult {
    Stored(RowStored),
    Held(RowHeld),
    Refused(RowError),
}

#[derive(Serialize, ToSchema)]
struct RowStored {
    index: usize,
    #[serde(flatten)]
    stored: Stored,
}

#[derive(Serialize, ToSchema)]
struct RowHeld {
    index: usize,
    #[serde(flatten)]
    held: Held,
}

#[derive(Clone, Serialize, ToSchema)]
struct RowError {
    /// The row's place in the request, from 0.
    index: usize,
    #[serde(flatten)]
    error: Error,
}

async fn bulk_store(call: Call, Bulk { memories }: Bulk) -> Result<BulkStored> {
    rules::require(call.signed.is_none(), "attestation", "belongs in each row, not around them")?;
    let count = memories.len();
    rules::require(count <= MAX_ROWS, "memories", format_args!("has {count} rows; the limit is {MAX_ROWS}"))?;

    let mut notary = Notary::new(&call.app, &call.caller, Authoring::Creates);
    let (mut changes, mut places, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for (index, row) in memories.iter().enumerate() {
        match prepare(&call, &mut notary, row).await {
            Ok(change) => {
                changes.push(change);
                places.push(index);
            }
            Err(error) if error.is_ours() => return Err(error),
            Err(error) => results.push((index, Err(error))),
        }
        tokio::task::coop::consume_budget().await;
    }
    results.extend(places.into_iter().zip(write::commit_all(&call, changes).await?));
    results.sort_by_key(|(index, _)| *index);
    // A long load is indexed as it goes, and so its first recall need not wait.
    if call.app.models.is_serving() {
        call.app.indexes.expect_queries(call.caller.tenant);
    }
    if let Err(error) = embedding::finish_unless_serving(&call).await {
        tracing::warn!("the rows are stored, but not all are embedded yet: {error}");
    }

    let mut answer = BulkStored {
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
                if enrichment::atomise_mode(&call, &changed.memory) != AtomiseMode::Off {
                    call.app.atomising.note(call.caller.tenant, &changed.memory.id);
                }
                Ok(Stored::from(changed))
            }
            Err(error) => match hold(&call, &memories[index], error).await {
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
    Ok(BulkStored { created: answer.ids.len() - answer.known, ..answer })
}

fn row_defaults(call: &Call) -> Object {
    let source = store::defaults(call.caller.surface)["source"].clone();
    members(json!({ "on_conflict": "keep", "source": source }))
}

/// A row waits as a single store. What was signed cannot be added to, so its defaults wait beside it.
async fn hold(call: &Call, row: &Value, error: Error) -> Result<Held> {
    if error.code != Code::ApprovalRequired {
        return Err(error);
    }
    let mut row = members(row.clone());
    row.remove(CAPABILITY);
    governance::hold(call, "store", Sent { input: row, defaults: row_defaults(call) }, error).await
}

async fn prepare(call: &Call, notary: &mut Notary<'_>, row: &Value) -> Result<MemoryChange> {
    let mut row =
        row.as_object().cloned().ok_or_else(|| Error::invalid("memories", "each row must be an object"))?;
    rules::no_nul(&row)?;
    let signed = take_signed(&mut row)?;
    // `force` skips a search for duplicates, which a bulk store never makes.
    static SCHEMA: LazyLock<Object> = LazyLock::new(|| NewMemory::describe().flat());
    KnownFields { schema: &SCHEMA, others: &["force"], lenient_in: &[] }.check(&row)?;
    fill_in(&mut row, row_defaults(call));
    let (writer, draft) = NewMemory::decode(&row)?.prepare(call, notary, signed).await?;
    Ok(MemoryChange::create(&writer, draft))
}
