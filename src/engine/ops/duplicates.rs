//! Whether a text repeats, or may contradict, what is already stored.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Memory, rules};
use ai_memory_search::ranking::similar::{self, Resemblance};
use ai_memory_search::{Filter, Meaning, Query, prepare_scan};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Call, Method, Op};
use crate::embedding::Embedding;
use crate::recall::filters::Filters;
use crate::recall::hits::{best, load_visible, rounded};
use crate::recall::retrieval::RecallMode;

const DEFAULT_THRESHOLD: f64 = 0.85;
const LOWEST_THRESHOLD: f64 = 0.5;
const NEAR_DUPLICATE: f32 = 0.9;
/// Titles that share this much of their terms are likely about the same thing.
const SAME_TOPIC: f32 = 0.3;
const MAX_WARNINGS: usize = 5;
/// So many of the best matches by words are compared.
const COMPARED_BY_WORDS: usize = 20;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "check_duplicate",
            Access::Read,
            "Find the stored memory that is most like a text",
            check_duplicate,
        )
        .reads_a_project()
        .route(Method::Post, "/check_duplicate")
        .tool(Family::Power)
        .command("check-duplicate", &[])
        .example(json!({ "title": "Prices are integer cents", "content": "Floats drift on long invoices." })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct CheckDuplicate {
    title: Option<String>,
    content: String,
    /// Look only in this namespace.
    namespace: Option<String>,
    /// The similarity from which it is a duplicate. 0.85 by default; less than 0.5 counts as 0.5.
    threshold: Option<f64>,
}

#[derive(Serialize, ToSchema)]
struct DuplicateCheck {
    is_duplicate: bool,
    threshold: f64,
    nearest: Option<SimilarMemory>,
    /// The id of `nearest`, if it is a duplicate.
    suggested_merge: Option<String>,
    candidates_scanned: usize,
    /// Similarity is the share of their words that two texts have in common or, in `hybrid` mode,
    /// the cosine of their vectors if that is more.
    mode: RecallMode,
}

#[derive(Serialize, ToSchema)]
pub struct SimilarMemory {
    id: String,
    title: String,
    namespace: String,
    /// From 0 to 1.
    similarity: f64,
}

impl SimilarMemory {
    fn new(memory: &Memory, similarity: f32) -> Self {
        let fields = memory.fields();
        Self {
            id: memory.id.clone(),
            title: fields.title.clone(),
            namespace: fields.namespace.clone(),
            similarity: rounded(similarity),
        }
    }
}

async fn check_duplicate(call: Call, input: CheckDuplicate) -> Result<DuplicateCheck> {
    rules::content(&input.content)?;
    let title = input.title.unwrap_or_else(|| ai_memory_core::model::title_for(&input.content));
    rules::title(&title)?;
    let threshold = input.threshold.unwrap_or(DEFAULT_THRESHOLD);
    rules::require(threshold <= 1.0, "threshold", "must be at most 1")?;
    let threshold = threshold.max(LOWEST_THRESHOLD);
    let filter = Filters::in_namespace(input.namespace).for_index(&call)?;

    let (mut candidates, mut scanned, mut mode) = (Vec::new(), 0, RecallMode::Keyword);

    if let Some(embedding) = Embedding::serving(&call).await?
        && let Some(meaning) = embedding.of_text(&title, &input.content).await
    {
        let (view, _) = embedding.view(&filter).await?;
        prepare_scan(&view, &filter, Some(&meaning)).await?;
        let (closest, compared) = similar::by_meaning(&view, &filter, &meaning, 1);
        (candidates, scanned, mode) =
            (describe(&call, &filter, closest).await?, compared, RecallMode::Hybrid);
    }
    // Words also find a copy that has no vector, or that the model cannot read.
    let text = format!("{title}\n{}", input.content);
    let matches = best(&call, &Query::any_word(&text), &filter, COMPARED_BY_WORDS).await?;
    scanned = scanned.max(matches.len());
    candidates.extend(matches.iter().map(|found| {
        let fields = found.memory.fields();
        SimilarMemory::new(
            &found.memory,
            similar::overlap(&text, &format!("{}\n{}", fields.title, fields.content)),
        )
    }));
    let nearest = candidates.into_iter().max_by(|a, b| a.similarity.total_cmp(&b.similarity));
    let suggested_merge =
        nearest.as_ref().filter(|nearest| nearest.similarity >= threshold).map(|nearest| nearest.id.clone());
    Ok(DuplicateCheck {
        is_duplicate: suggested_merge.is_some(),
        threshold,
        nearest,
        suggested_merge,
        candidates_scanned: scanned,
        mode,
    })
}

/// What a writer may want to look at. Each is absent if there is nothing.
#[derive(Default, Serialize, ToSchema)]
pub struct Warnings {
    /// The ids of memories in the same namespace that have a similar title and say something else.
    #[serde(skip_serializing_if = "Option::is_none")]
    potential_contradictions: Option<Vec<String>>,
    /// Memories in the same namespace that mean nearly the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    near_duplicates: Option<Vec<SimilarMemory>>,
}

impl Warnings {
    pub async fn about(call: &Call, memory: &Memory, meaning: Option<&Meaning>) -> Result<Self> {
        let fields = memory.fields();
        let filter = Filters::in_namespace(Some(fields.namespace.clone())).for_index(call)?;
        let view = call.app.indexes.current(call.caller.tenant).await?;
        prepare_scan(&view, &filter, meaning).await?;
        let others = |mut similar: Vec<Resemblance>, least: f32| {
            similar.retain(|(id, similarity)| *id != memory.id && *similarity >= least);
            similar.truncate(MAX_WARNINGS);
            similar
        };
        let on_topic = others(
            similar::by_title(&view, &filter, &fields.title, SAME_TOPIC, MAX_WARNINGS + 1),
            SAME_TOPIC,
        );
        let close = meaning.map(|meaning| similar::by_meaning(&view, &filter, meaning, MAX_WARNINGS + 1).0);
        let near = describe(call, &filter, others(close.unwrap_or_default(), NEAR_DUPLICATE)).await?;
        let differing = load(call, &filter, on_topic)
            .await?
            .into_iter()
            .filter(|(other, _)| other.fields().content != fields.content);
        let differing: Vec<String> = differing.map(|(other, _)| other.id).collect();
        Ok(Self {
            potential_contradictions: Some(differing).filter(|ids| !ids.is_empty()),
            near_duplicates: Some(near).filter(|near| !near.is_empty()),
        })
    }
}

async fn describe(call: &Call, filter: &Filter, similar: Vec<Resemblance>) -> Result<Vec<SimilarMemory>> {
    let loaded = load(call, filter, similar).await?;
    Ok(loaded.iter().map(|(memory, similarity)| SimilarMemory::new(memory, *similarity)).collect())
}

async fn load(call: &Call, filter: &Filter, similar: Vec<Resemblance>) -> Result<Vec<(Memory, f32)>> {
    let ids: Vec<String> = similar.iter().map(|(id, _)| id.clone()).collect();
    let loaded = load_visible(call, filter, &ids).await?;
    let visible = |id: &str| loaded.iter().find(|memory| memory.id == id).cloned();
    Ok(similar.into_iter().filter_map(|(id, similarity)| Some((visible(&id)?, similarity))).collect())
}
