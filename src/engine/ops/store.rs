use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{AttestLevel, Family, Tier, Time};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Surface};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::duplicates::Warnings;
use super::observations::Citing;
use crate::app::{Call, Method, Op, With};
use crate::embedding::{self, EmbedStatus};
use crate::write;
use crate::write::authorship::Notary;
use crate::write::change::{Changed, MemoryChange, StoreAction};
use crate::write::draft::NewMemory;
use crate::write::enrichment::{Enriched, Enricher};

pub fn ops<E: Enricher>() -> Vec<Op> {
    vec![
        Op::new("store", Access::Write, "Store a memory", store::<E>)
            .route(Method::Post, "/memories")
            .created()
            .authoring(Authoring::Creates)
            .holdable()
            .defaults(defaults)
            .tool(Family::Core)
            .command("store", &[])
            .says("{action} {id} in {namespace} ({tier}, {attest_level})")
            .example(json!({
                "title": "Prices are integer cents",
                "content": "Floats drifted by a cent on long invoices.",
                "namespace": "shop/billing",

            })),
    ]
}

pub(crate) fn defaults(surface: Surface) -> Value {
    match surface {
        Surface::Rest => Value::Null,
        Surface::Mcp => json!({ "source": "nhi", "on_conflict": "keep" }),
        Surface::Cli => json!({ "source": "cli", "on_conflict": "keep" }),
    }
}

#[derive(Serialize, ToSchema)]
pub struct Stored {
    pub id: String,
    title: String,
    namespace: String,
    tier: Tier,
    agent_id: String,
    version: i64,
    attest_level: AttestLevel,
    action: StoreAction,
    /// Absent if it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Time>,
    /// The ids of the newest other memories with this title. They are kept, and rank after this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    same_title: Vec<String>,
    /// Present if no memory was added.
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicate: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
struct Forcing {
    /// Skip the search for duplicates and contradictions.
    #[serde(default)]
    force: bool,
}

#[derive(Serialize, ToSchema)]
struct StoredAndChecked {
    #[serde(flatten)]
    stored: Stored,
    /// Absent in the keyword tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    embed_status: Option<EmbedStatus>,
    #[serde(flatten)]
    warnings: Warnings,
    #[serde(flatten)]
    enriched: Enriched,
}

impl From<Changed> for Stored {
    fn from(Changed { memory, action, namesakes, .. }: Changed) -> Self {
        let (attest_level, fields) = (memory.state.attest_level(), memory.state.fields);
        Self {
            id: memory.id,
            agent_id: fields.agent_id().to_owned(),
            title: fields.title,
            namespace: fields.namespace,
            tier: fields.tier,
            version: fields.version,
            attest_level,
            action,
            expires_at: fields.expires_at,
            same_title: namesakes,
            duplicate: (action != StoreAction::Stored).then_some(true),
        }
    }
}

async fn store<E: Enricher>(
    mut call: Call,
    input: With<NewMemory, With<Forcing, Citing>>,
) -> Result<StoredAndChecked> {
    let With(input, With(Forcing { force }, citing)) = input;
    let (signed, cite) = (call.signed.take(), citing.check(&call)?);
    let mut notary = Notary::new(&call.app, &call.caller, Authoring::Creates);
    let (writer, draft) = input.prepare(&call, &mut notary, signed).await?;
    let enricher = E::prepare(&call.branch(writer.clone(), None), &draft, force).await?;
    let mut changed = write::commit(&call, MemoryChange::create(&writer, draft)).await?;

    // The memory is stored, so nothing below may fail the request.
    let (status, meaning) = embedding::after_write(&call, &changed.memory).await;
    let id = changed.memory.id.clone();
    let report = |error: &Error| tracing::warn!("after storing memory {id}: {error}");
    if let Some(cite) = cite {
        call.commit(cite).await.inspect_err(report).ok();
    }
    call.caller = writer;
    let enriched = enricher.enrich(&call, &mut changed.memory).await;
    let mut warnings = Warnings::default();
    if !force {
        warnings = Warnings::about(&call, &changed.memory, meaning.as_ref())
            .await
            .inspect_err(report)
            .unwrap_or_default();
    }

    Ok(StoredAndChecked {
        stored: changed.into(),
        embed_status: call.app.models.are_enabled().then_some(status),
        warnings,
        enriched,
    })
}
