//! Ingests a text through a pipeline of stages. The text is stored first, and is then replaced by the facts
//! that the LLM extracts from it.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Family, Kind, Memory, OnConflict, Scope, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{AnyJson, Method, Op, OpId, RequestContext};
use ai_memory_engine::assistant::{self, Assistant, LlmOutcome, Prompt, gist};
use ai_memory_engine::embedding;
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::recall::hits::top_hits;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_engine::write::{self, kinds};
use ai_memory_search::ranking::similar;
use ai_memory_search::{Filter, Query};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::facts::{self, EXTRACTION_ROLE, TierLocked};
use super::tagging;

const SEARCH_LIMIT: usize = 20;
const MAX_RELATED: usize = 5;
const MIN_OVERLAP: f32 = 0.1;

pub const INGEST_MULTISTEP: OpId<IngestMultistepRequest, IngestMultistepResponse> =
    OpId::new("ingest_multistep");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(INGEST_MULTISTEP, Access::Write, "Store a text as the facts in it", ingest)
            .route(Method::Post, "/ingest_multistep")
            .authoring(Authoring::Edits)
            .in_a_project()
            .holdable()
            .tool(Family::Power)
            .command("ingest-multistep", &[])
            .example(json!({ "content": "Prices are integer cents. Invoices round once, at the end.", "namespace": "shop/billing" })),
    ]
}

string_enum! {
    #[derive(Default)]
    Variant { #[default] TwoPhase, FourStep }
}

string_enum! {
    /// A stage of the ingest pipeline, listed in running order. The first three need no model.
    Stage { Fts, Jaccard, LoadContext, Classify, Enrich, Emit }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Pipeline {
    stages: Vec<Stage>,
}

#[derive(Deserialize, ToSchema)]
pub struct IngestMultistepRequest {
    /// The text to ingest, up to 64 KiB.
    content: String,
    /// The namespace to store the results in.
    namespace: Option<String>,
    #[serde(default)]
    pipeline_variant: Variant,
    /// A custom pipeline, `{"stages": […]}`: any of fts, jaccard, load_context, classify and enrich, in that
    /// order, then emit.
    #[schema(value_type = Option<Object>)]
    pipeline_override: Option<Pipeline>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Staged)]
struct StageOutput {
    stage: Stage,
    /// A hash of the prompt's prefix, for a stage that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_key: Option<String>,
    #[schema(value_type = AnyJson)]
    output: Value,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = Drawn)]
struct ExtractedFacts {
    facts: Vec<String>,
    kind: Kind,
    tags: Vec<String>,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = Ingested)]
pub struct IngestReport {
    variant: Variant,
    stages: Vec<StageOutput>,
    distinct_cache_keys: Vec<String>,
    prompt_cache_consistent: bool,
    final_output: ExtractedFacts,
    /// The id of the memory that holds the original text.
    source_id: String,
    /// The ids of the extracted facts. If the LLM failed, the id of the original text.
    ingested_memory_ids: Vec<String>,
    #[serde(flatten)]
    llm_outcome: LlmOutcome,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum IngestMultistepResponse {
    Done(IngestReport),
    Locked(TierLocked),
}

async fn ingest(ctx: RequestContext, input: IngestMultistepRequest) -> Result<IngestMultistepResponse> {
    let stages =
        input.pipeline_override.map(|pipeline| pipeline.stages).unwrap_or(match input.pipeline_variant {
            Variant::TwoPhase => vec![Stage::Fts, Stage::Jaccard, Stage::Emit],
            Variant::FourStep => vec![Stage::LoadContext, Stage::Classify, Stage::Enrich, Stage::Emit],
        });
    let is_in_order = stages.is_sorted_by(|a, b| a < b) && stages.last() == Some(&Stage::Emit);
    let order =
        "its stages must follow the order fts, jaccard, load_context, classify, enrich, and end with emit";
    rules::require(is_in_order, "pipeline_override", order)?;
    rules::content(&input.content)?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let Some(assistant) = Assistant::if_configured(&ctx) else {
        return Ok(IngestMultistepResponse::Locked(TierLocked::new(&ctx)));
    };

    let request =
        StoreRequest { content: input.content, namespace: input.namespace, ..StoreRequest::default() };
    let draft = Draft { on_conflict: OnConflict::Version, ..Draft::from_request(&ctx, request, authorship)? };
    let authorship = draft.authorship.for_same_request();
    let source = write::commit(&ctx, MemoryChange::create(&ctx.caller, draft)).await?.memory;
    embedding::embed_after_write(&ctx, &source).await;

    let mut report = IngestReport {
        variant: input.pipeline_variant,
        source_id: source.id.clone(),
        ..IngestReport::default()
    };
    let replacing = async {
        assistant::require_unredacted("content", &source.fields().content)?;
        report.run_stages(&ctx, &assistant, &source, stages).await?;
        let (change_set, ids) = report.final_output.replace_source(&ctx, &source, authorship).await?;
        change_set.commit(&ctx).await.map(|_| ids)
    };
    let outcome = replacing.await;
    report.ingested_memory_ids = report.llm_outcome.ok_or_record(outcome).unwrap_or(vec![source.id]);
    report.distinct_cache_keys =
        assistant::clean_list(report.stages.iter().filter_map(|it| it.cache_key.clone()).collect());
    report.prompt_cache_consistent = report.distinct_cache_keys.len() <= 1;
    Ok(IngestMultistepResponse::Done(report))
}

/// Finds related memories to give the LLM as context. Their words may end up in the extracted facts, so only
/// those that every reader of `source` may read are returned.
async fn find_related(ctx: &RequestContext, source: &Memory) -> Result<Vec<Memory>> {
    let fields = source.fields();
    let readers = Audience::from_memory(source);
    // The operator may read everything, but has not asked to here, so the search uses ordinary permissions.
    let filter = Filter {
        viewer: ctx.caller.without_admin_view().viewer(),
        ..FilterParams::in_namespace(Some(fields.namespace.clone())).into_index_filter(ctx)?
    };
    let is_as_open = |other: &Memory| {
        let theirs = Audience::from_memory(other);
        (readers.scope == Scope::Private || readers.scope == theirs.scope)
            && theirs.classification <= readers.classification
    };
    let found = top_hits(ctx, &Query::any_word(&fields.content), &filter, SEARCH_LIMIT).await?.into_iter();
    Ok(found
        .map(|found| found.memory)
        .filter(|it| it.id != source.id && is_as_open(it))
        .take(MAX_RELATED)
        .collect())
}

impl IngestReport {
    async fn run_stages(
        &mut self,
        ctx: &RequestContext,
        assistant: &Assistant<'_>,
        source: &Memory,
        stages: Vec<Stage>,
    ) -> Result<()> {
        let content = &source.fields().content;
        let drawn = &mut self.final_output;
        let mut related = Vec::new();
        for stage in stages {
            let data =
                json!({ "content": content, "already_known": Value::from_iter(related.iter().map(gist)) });
            let prefix = Prompt { task: "ingest", role: EXTRACTION_ROLE, data: data.clone(), request: "" };
            match stage {
                Stage::Fts | Stage::LoadContext => related = find_related(ctx, source).await?,
                Stage::Jaccard => {
                    related.retain(|it| similar::overlap(content, &it.fields().content) >= MIN_OVERLAP)
                }
                Stage::Classify => drawn.kind = tagging::classify(assistant, EXTRACTION_ROLE, data).await?,
                Stage::Enrich => drawn.tags = tagging::suggest(assistant, EXTRACTION_ROLE, data).await?,
                Stage::Emit => drawn.facts = facts::extract(assistant, prefix.task, data).await?,
            }
            self.stages.push(if stage < Stage::Classify {
                StageOutput {
                    stage,
                    cache_key: None,
                    output: json!({ "related": Vec::from_iter(related.iter().map(|it| &it.id)) }),
                }
            } else {
                StageOutput { stage, cache_key: Some(prefix.cache_key()), output: json!(drawn) }
            });
        }
        Ok(())
    }
}

impl ExtractedFacts {
    async fn replace_source(
        &self,
        ctx: &RequestContext,
        source: &Memory,
        authorship: Authorship,
    ) -> Result<(ChangeSet, Vec<String>)> {
        if self.facts.is_empty() {
            return Err(assistant::llm_error("it found no fact in the text".to_owned()));
        }
        let describe = |draft: &mut Draft| {
            tagging::add_tags(&mut draft.fields, self.tags.clone());
            kinds::set_inferred(&mut draft.fields, self.kind, "llm");
        };
        facts::replace_source(ctx, source, &self.facts, authorship, describe).await
    }
}
