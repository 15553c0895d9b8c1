//! The `store` operation, which writes one memory, then embeds and enriches it and checks for duplicates.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{AttestLevel, Family, Tier, Time};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::signing::envelope::STORE_OPERATION;
use ai_memory_store::auth::{Access, Surface};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::recall_log::CitationParams;
use super::warnings::Warnings;
use crate::app::{Method, Op, OpId, Reply, RequestContext, With};
use crate::embedding::{self, EmbedStatus};
use crate::write::authorship::SignatureVerifier;
use crate::write::change::{ChangeOutcome, MemoryChange, StoreAction};
use crate::write::correction;
use crate::write::draft::StoreRequest;
use crate::write::enrichment::{Enricher, EnrichmentReport};

pub const STORE: OpId<With<StoreRequest, With<ForceParams, CitationParams>>, StoreResponse> =
    OpId::new(STORE_OPERATION);

pub fn ops<E: Enricher>() -> Vec<Op> {
    vec![
        Op::new(STORE, Access::Write, "Store a memory", store::<E>)
            .route(Method::Post, "/memories")
            .for_users()
            .created()
            .authoring(Authoring::Creates)
            .holdable()
            .defaults(defaults)
            .tool(Family::Core)
            .command("store", &[])
            .prints("{action} {id} in {namespace} ({tier}, {attest_level})")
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

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Stored {
    pub id: String,
    pub title: String,
    pub namespace: String,
    pub tier: Tier,
    pub agent_id: String,
    pub version: i64,
    pub attest_level: AttestLevel,
    pub action: StoreAction,
    /// When the memory expires. Absent if it never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    /// The ids of the newest other memories with the same title. They are kept, and rank after this memory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub same_title: Vec<String>,
    /// The ids of the memories that this one supersedes, as the request asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub supersedes: Vec<String>,
    /// Present if the request matched an existing memory, so that none was added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicate: Option<bool>,
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct ForceParams {
    /// Skip the search for similar memories.
    #[serde(default)]
    pub force: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StoreResponse {
    #[serde(flatten)]
    pub stored: Stored,
    /// The status of the memory's embedding. Absent in the keyword tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub embed_status: Option<EmbedStatus>,
    #[serde(flatten)]
    pub warnings: Warnings,
    #[serde(flatten)]
    pub enriched: EnrichmentReport,
}

impl From<ChangeOutcome> for Stored {
    fn from(ChangeOutcome { memory, action, same_title, .. }: ChangeOutcome) -> Self {
        let attest_level = memory.state.attest_level();
        let fields = memory.state.fields;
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
            same_title,
            supersedes: Vec::new(),
            duplicate: (action != StoreAction::Stored).then_some(true),
        }
    }
}

async fn store<E: Enricher>(
    mut ctx: RequestContext,
    input: With<StoreRequest, With<ForceParams, CitationParams>>,
) -> Result<Reply<StoreResponse>> {
    let With(input, With(ForceParams { force }, citations)) = input;
    let signed = ctx.signed.take();
    let cite = citations.validate(&ctx)?;
    let mut signature_verifier = SignatureVerifier::new(&ctx.app, &ctx.caller, Authoring::Creates);
    let superseded = input.supersedes.clone();
    let (writer, draft) = input.prepare(&ctx, &mut signature_verifier, signed).await?;
    let enricher = E::prepare(&ctx.fork(writer.clone(), None), &draft, force).await?;
    let (mut changed, supersedes) =
        correction::commit(&ctx, MemoryChange::create(&writer, draft), &superseded).await?;

    // The memory is now committed, so nothing below may fail the request.
    let (status, meaning) = embedding::embed_after_write(&ctx, &changed.memory).await;
    let id = changed.memory.id.clone();
    let report = |error: &Error| tracing::warn!("after storing memory {id}: {error}");
    if let Some(cite) = cite {
        ctx.commit(cite).await.inspect_err(report).ok();
    }
    ctx.caller = writer;
    let mut enriched = enricher.enrich(&ctx, &mut changed.memory).await;
    let mut warnings = Warnings::default();
    if !force {
        warnings = Warnings::for_stored(&ctx, &changed, meaning.as_ref(), &mut enriched.llm_outcome)
            .await
            .inspect_err(report)
            .unwrap_or_default();
    }

    let version = changed.memory.fields().version;
    Ok(Reply::with_version(
        StoreResponse {
            stored: Stored { supersedes, ..changed.into() },
            embed_status: ctx.app.models.are_enabled().then_some(status),
            warnings,
            enriched,
        },
        version,
    ))
}
