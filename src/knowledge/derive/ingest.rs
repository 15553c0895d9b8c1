//! Takes a text in by stages. It is stored first, and the facts that are drawn from it then take its place.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Family, Kind, Memory, OnConflict, Scope, rules};
use ai_memory_core::words;
use ai_memory_engine::app::{AnyJson, Call, Method, Op};
use ai_memory_engine::assistant::{self, Assistant, Prompt, Setback, gist};
use ai_memory_engine::embedding;
use ai_memory_engine::recall::filters::Filters;
use ai_memory_engine::recall::hits::best;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_engine::write::draft::Draft;
use ai_memory_engine::write::{self, kinds};
use ai_memory_search::ranking::similar;
use ai_memory_search::{Filter, Query};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::pieces::{self, READING, TierLocked};
use super::tagging;

const SEARCHED: usize = 20;
const MAX_RELATED: usize = 5;
const MIN_OVERLAP: f32 = 0.1;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("ingest_multistep", Access::Write, "Store a text as the facts in it", ingest)
            .route(Method::Post, "/ingest_multistep")
            .authoring(Authoring::Edits)
            .in_a_project()
            .holdable()
            .tool(Family::Power)
            .command("ingest-multistep", &[])
            .example(json!({ "content": "Prices are integer cents. Invoices round once, at the end.", "namespace": "shop/billing" })),
    ]
}

words! {
    #[derive(Default)]
    Variant { #[default] TwoPhase, FourStep }
}

words! {
    /// In the order in which they may run. The first three need no model.
    Stage { Fts, Jaccard, LoadContext, Classify, Enrich, Emit }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Pipeline {
    stages: Vec<Stage>,
}

#[derive(Deserialize, ToSchema)]
struct Ingest {
    /// Up to 64 KiB.
    content: String,
    namespace: Option<String>,
    #[serde(default)]
    pipeline_variant: Variant,
    /// `{"stages": […]}`, with some of fts, jaccard, load_context, classify and enrich in this order, and then emit.
    #[schema(value_type = Option<Object>)]
    pipeline_override: Option<Pipeline>,
}

#[derive(Serialize, ToSchema)]
struct Staged {
    stage: Stage,
    /// A hash of the prompt's prefix, for a stage that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_key: Option<String>,
    #[schema(value_type = AnyJson)]
    output: Value,
}

#[derive(Default, Serialize, ToSchema)]
struct Drawn {
    facts: Vec<String>,
    kind: Kind,
    tags: Vec<String>,
}

#[derive(Default, Serialize, ToSchema)]
struct Ingested {
    variant: Variant,
    stages: Vec<Staged>,
    distinct_cache_keys: Vec<String>,
    prompt_cache_consistent: bool,
    final_output: Drawn,
    /// The text as it was sent.
    source_id: String,
    /// The facts. If the LLM failed, the text itself.
    ingested_memory_ids: Vec<String>,
    #[serde(flatten)]
    setback: Setback,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Ingestion {
    Done(Ingested),
    Locked(TierLocked),
}

async fn ingest(call: Call, input: Ingest) -> Result<Ingestion> {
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
    let authorship = Authorship::of_composition(&call, "ingest_multistep").await?;
    let Some(assistant) = Assistant::of(&call) else { return Ok(Ingestion::Locked(TierLocked::of(&call))) };

    let write = json!({ "content": input.content, "namespace": input.namespace });
    let draft = Draft { on_conflict: OnConflict::Version, ..Draft::composed(&call, write, authorship)? };
    let authorship = draft.authorship.alongside();
    let source = write::commit(&call, MemoryChange::create(&call.caller, draft)).await?.memory;
    embedding::after_write(&call, &source).await;

    let mut report =
        Ingested { variant: input.pipeline_variant, source_id: source.id.clone(), ..Ingested::default() };
    let replacing = async {
        assistant::require_read_whole("content", &source.fields().content)?;
        report.run(&call, &assistant, &source, stages).await?;
        let (bundle, ids) = report.final_output.replacing(&call, &source, authorship).await?;
        bundle.commit(&call).await.map(|_| ids)
    };
    let outcome = replacing.await;
    report.ingested_memory_ids = report.setback.note(outcome).unwrap_or(vec![source.id]);
    report.distinct_cache_keys =
        assistant::distinct(report.stages.iter().filter_map(|it| it.cache_key.clone()).collect());
    report.prompt_cache_consistent = report.distinct_cache_keys.len() <= 1;
    Ok(Ingestion::Done(report))
}

/// Only those that every reader of the text may read, since their words may pass into its facts.
async fn related_to(call: &Call, source: &Memory) -> Result<Vec<Memory>> {
    let (fields, readers) = (source.fields(), Audience::of(source));
    // An operator may read everything, and has not asked for that here.
    let filter = Filter {
        viewer: call.caller.without_oversight().viewer(),
        ..Filters::in_namespace(Some(fields.namespace.clone())).for_index(call)?
    };
    let is_as_open = |other: &Memory| {
        let theirs = Audience::of(other);
        (readers.scope == Scope::Private || readers.scope == theirs.scope)
            && theirs.classification <= readers.classification
    };
    let found = best(call, &Query::any_word(&fields.content), &filter, SEARCHED).await?.into_iter();
    Ok(found
        .map(|found| found.memory)
        .filter(|it| it.id != source.id && is_as_open(it))
        .take(MAX_RELATED)
        .collect())
}

impl Ingested {
    async fn run(
        &mut self,
        call: &Call,
        assistant: &Assistant<'_>,
        source: &Memory,
        stages: Vec<Stage>,
    ) -> Result<()> {
        let (content, drawn, mut related) = (&source.fields().content, &mut self.final_output, Vec::new());
        for stage in stages {
            let data =
                json!({ "content": content, "already_known": Value::from_iter(related.iter().map(gist)) });
            let prefix = Prompt { task: "ingest", role: READING, data: data.clone(), request: "" };
            match stage {
                Stage::Fts | Stage::LoadContext => related = related_to(call, source).await?,
                Stage::Jaccard => {
                    related.retain(|it| similar::overlap(content, &it.fields().content) >= MIN_OVERLAP)
                }
                Stage::Classify => drawn.kind = tagging::classify(assistant, READING, data).await?,
                Stage::Enrich => drawn.tags = tagging::suggest(assistant, READING, data).await?,
                Stage::Emit => drawn.facts = pieces::draw(assistant, prefix.task, data).await?,
            }
            self.stages.push(match stage < Stage::Classify {
                true => Staged {
                    stage,
                    cache_key: None,
                    output: json!({ "related": Vec::from_iter(related.iter().map(|it| &it.id)) }),
                },
                false => Staged { stage, cache_key: Some(prefix.cache_key()), output: json!(drawn) },
            });
        }
        Ok(())
    }
}

impl Drawn {
    async fn replacing(
        &self,
        call: &Call,
        source: &Memory,
        authorship: Authorship,
    ) -> Result<(Bundle, Vec<String>)> {
        if self.facts.is_empty() {
            return Err(assistant::failed("it found no fact in the text".to_owned()));
        }
        let describe = |draft: &mut Draft| {
            tagging::add(&mut draft.fields, self.tags.clone());
            kinds::set(&mut draft.fields, self.kind, "llm");
        };
        pieces::replacing(call, source, &self.facts, authorship, describe).await
    }
}
