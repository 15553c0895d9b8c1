//! Tells the writer of a new memory which stored ones it repeats or may replace.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Relation, truncate_with_ellipsis};
use ai_memory_search::ranking::similar;
use ai_memory_search::replacement::{self, MAX_COMPARED_WHEN_STORED, Verdict};
use ai_memory_search::weights::Weights;
use ai_memory_search::{QueryEmbedding, prepare_scan};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::duplicates::SimilarMemory;
use super::links::{self, LinkKey, LinkPeriod};
use crate::app::{RequestContext, With};
use crate::assistant::{self, Assistant, LlmOutcome, Prompt, gist};
use crate::recall::filters::FilterParams;
use crate::recall::hits::load_visible;
use crate::recall::supersession;
use crate::write::change::{ChangeOutcome, StoreAction};

const NEAR_DUPLICATE_THRESHOLD: f32 = 0.9;
const MAX_WARNINGS: usize = 5;
const EXCERPT_BYTES: usize = 400;
/// An LLM judges better than the classifier, so it is also shown pairs of which the classifier is less sure.
const MIN_PROBABILITY_FOR_LLM: f32 = 0.15;

/// Warnings about a write. Each field is absent if there is nothing to report.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Warnings {
    /// Older memories in the same namespace that the new one seems to replace. To confirm one, store the same
    /// text again with its id in `supersedes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_replace: Option<Vec<OlderMemory>>,
    /// The ids of the memories in `may_replace`, under their name in ai-memory 0.10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub potential_contradictions: Option<Vec<String>>,
    /// Older memories that the LLM found the new one to replace. It now supersedes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Vec<OlderMemory>>,
    /// Memories in the same namespace that mean nearly the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near_duplicates: Option<Vec<SimilarMemory>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct OlderMemory {
    pub id: String,
    pub title: String,
    /// The start of the memory's text.
    pub content: String,
}

fn summarise(older: &[&Memory]) -> Option<Vec<OlderMemory>> {
    let summary = |memory: &&Memory| OlderMemory {
        id: memory.id.clone(),
        title: memory.fields().title.clone(),
        content: truncate_with_ellipsis(&memory.fields().content, EXCERPT_BYTES),
    };
    unless_empty(older.iter().map(summary).collect())
}

fn unless_empty<T>(list: Vec<T>) -> Option<Vec<T>> {
    (!list.is_empty()).then_some(list)
}

impl Warnings {
    pub async fn for_stored(
        ctx: &RequestContext,
        ChangeOutcome { memory: new, same_title, action, .. }: &ChangeOutcome,
        meaning: Option<&QueryEmbedding>,
        llm_outcome: &mut LlmOutcome,
    ) -> Result<Self> {
        let filter = FilterParams {
            user_only: new.fields().user_id.is_some(),
            ..FilterParams::in_namespace(Some(new.fields().namespace.clone()))
        }
        .into_index_filter(ctx)?;
        let view = ctx.app.indexes.current_for(ctx.caller.tenant, &filter.viewer).await?;
        prepare_scan(&view, &filter, meaning).await?;
        let by_meaning =
            meaning.map(|it| similar::by_meaning(&view, &filter, it, MAX_COMPARED_WHEN_STORED + 1).0);
        let mut by_meaning = by_meaning.unwrap_or_default();
        by_meaning.retain(|(id, _)| *id != new.id);
        let mut ids = replacement::closest_by_words(&view, &filter, new);
        ids.extend(by_meaning.iter().map(|(id, _)| id).chain(same_title).cloned());
        ids.retain(|id| *id != new.id);
        ids.sort();
        ids.dedup();
        let closest = load_visible(ctx, &filter, &ids).await?;

        let judge_as_newer = |newer, older: &[Memory]| {
            replacement::judge_stored(&view, &filter, newer, older, Weights::fitted())
        };
        let mut verdicts = judge_as_newer((new, meaning), &closest);
        // To say a known text again is to go back on whatever has replaced it since.
        for since in closest.iter().filter(|_| *action == StoreAction::Known) {
            let reversed = judge_as_newer((since, meaning), std::slice::from_ref(new)).into_iter();
            verdicts.extend(reversed.map(|verdict| Verdict { older_id: since.id.clone(), ..verdict }));
        }
        let suspects = |is_likely: fn(&Verdict) -> bool| {
            let likely = verdicts.iter().filter(|it| is_likely(it) && !same_title.contains(&it.older_id));
            let ids = same_title.iter().chain(likely.map(|it| &it.older_id));
            let older = ids.filter_map(|id| closest.iter().find(|memory| memory.id == *id));
            Vec::from_iter(older.filter(|it| it.fields().content != new.fields().content).take(MAX_WARNINGS))
        };
        let mut may_replace = suspects(|verdict| verdict.replaces);
        let mut for_llm = suspects(|verdict| verdict.probability >= MIN_PROBABILITY_FOR_LLM);
        // A memory that has a successor needs no other, and this one may just have become it.
        let successors = supersession::successors_of(ctx, for_llm.iter().copied()).await?;
        for list in [&mut may_replace, &mut for_llm] {
            list.retain(|older| !successors.contains_key(&older.id));
        }

        let mut replaced = Vec::new();
        // Synthesis has already had the LLM compare the memory with similar ones.
        let config = &ctx.app.config;
        let asks_llm =
            config.llm.judge_replacements && !config.autonomous_hooks && *action != StoreAction::Known;
        if let Some(assistant) =
            Assistant::if_configured(ctx).filter(|it| asks_llm && it.may_read(new.fields()))
        {
            for_llm.retain(|older| assistant.may_read(older.fields()) && ctx.caller.may_change(older));
            if let Some(confirmed) = llm_outcome.ok_or_record(judge(&assistant, new, &for_llm).await) {
                may_replace.retain(|older| for_llm.iter().all(|judged| judged.id != older.id));
                for older in confirmed {
                    let edge = LinkKey::new(&new.id, Relation::Supersedes, &older.id);
                    // If a policy or a hook refuses the link, the writer is still told of the memory.
                    match links::link(ctx.fork(ctx.caller.clone(), None), With(edge, LinkPeriod::default()))
                        .await
                    {
                        Ok(_) => replaced.push(older),
                        Err(_) => may_replace.push(older),
                    }
                }
            }
        }

        by_meaning.retain(|(_, similarity)| *similarity >= NEAR_DUPLICATE_THRESHOLD);
        by_meaning.truncate(MAX_WARNINGS);
        Ok(Self {
            potential_contradictions: unless_empty(
                may_replace.iter().map(|older| older.id.clone()).collect(),
            ),
            may_replace: summarise(&may_replace),
            replaced: summarise(&replaced),
            near_duplicates: unless_empty(SimilarMemory::list(&by_meaning, &closest)),
        })
    }
}

/// Returns those of the `older` memories that the LLM finds `new` to replace.
async fn judge<'a>(assistant: &Assistant<'_>, new: &Memory, older: &[&'a Memory]) -> Result<Vec<&'a Memory>> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        #[schema(max_items = 5)]
        replaced: Vec<usize>,
    }
    if older.is_empty() {
        return Ok(Vec::new());
    }
    let numbered =
        older.iter().zip(1..).map(|(memory, number)| json!({ "number": number, "note": gist(memory) }));
    let Reply { replaced } = assistant
        .ask(Prompt {
            task: "replacement",
            role: "You keep notes current. A new note replaces an older one only if it gives a new value for the same \
                   fact, so that the older no longer holds. A note about another person, system or time replaces \
                   nothing, and neither does an addition or a proposal.",
            data: json!({ "new": gist(new), "older": Value::from_iter(numbered) }),
            request: r#"List the numbers of the older notes that the new one replaces, as {"replaced": [1]} or {"replaced": []}."#,
        })
        .await?;
    if let Some(unknown) = replaced.iter().find(|number| !(1..=older.len()).contains(number)) {
        return Err(assistant::llm_error(format!("it named note {unknown}, and was shown {}", older.len())));
    }
    Ok(older
        .iter()
        .zip(1..)
        .filter(|(_, number)| replaced.contains(number))
        .map(|(memory, _)| *memory)
        .collect())
}
