//! Synthesis: the LLM decides whether a new memory updates or supersedes similar ones. The new memory is
//! always kept.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Fields, Memory, Relation, secrets};
use ai_memory_core::string_enum;
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::assistant::{self, Assistant, Prompt, gist, gist_of};
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::recall::hits::top_hits;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::enrichment::SynthesisReport;
use ai_memory_search::Query;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::contradictions;
use crate::is_plain_note;

const SEARCH_LIMIT: usize = 20;
const MAX_CANDIDATES: usize = 5;

/// Finds the memories similar to a new one. Only those with the same readers qualify, so that no text leaks
/// to other readers.
async fn find_candidates(ctx: &RequestContext, new: &Fields, readers: &Audience) -> Result<Vec<Memory>> {
    let filter = FilterParams::in_namespace(Some(new.namespace.clone())).into_index_filter(ctx)?;
    let found =
        top_hits(ctx, &Query::any_word(&format!("{}\n{}", new.title, new.content)), &filter, SEARCH_LIMIT)
            .await?;
    let is_a_sibling = |other: &Memory| {
        !other.fields().has_same_text(new)
            && Audience::from_memory(other) == *readers
            && is_plain_note(&ctx.caller, other)
    };
    Ok(found.into_iter().map(|found| found.memory).filter(is_a_sibling).take(MAX_CANDIDATES).collect())
}

/// Returns the ids of the similar memories that `new` contradicts, with one LLM request for each candidate.
pub async fn find_contradicted(
    ctx: &RequestContext,
    assistant: &Assistant<'_>,
    new: &Memory,
) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for other in find_candidates(ctx, new.fields(), &Audience::from_memory(new)).await? {
        if contradictions::check_contradiction(assistant, gist(new), gist(&other)).await? {
            ids.push(other.id);
        }
    }
    Ok(ids)
}

string_enum! {
    Verb { Add, Update, Delete, NoOp }
}

#[derive(Deserialize, ToSchema)]
struct Verdict {
    candidate_id: String,
    #[schema(inline)]
    verb: Verb,
    #[serde(default)]
    #[schema(value_type = String)]
    merged_content: Option<String>,
}

/// The existing memories that the LLM wants to reword or archive because of a new one.
#[derive(Default)]
pub struct SynthesisPlan {
    updates: Vec<(Memory, String)>,
    obsolete: Vec<Memory>,
}

/// Asks the LLM how a new memory affects similar ones, and validates its reply.
pub async fn plan(
    ctx: &RequestContext,
    assistant: &Assistant<'_>,
    new: &Fields,
    readers: &Audience,
) -> Result<SynthesisPlan> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        #[schema(inline)]
        verdicts: Vec<Verdict>,
    }
    // The candidates get short keys, because small models cannot copy a UUID reliably.
    let mut shown = Vec::from_iter(
        (1..).map(|number| format!("c{number}")).zip(find_candidates(ctx, new, readers).await?),
    );
    if shown.is_empty() {
        return Ok(SynthesisPlan::default());
    }
    let candidate = |(key, memory): &(String, Memory)| json!({ "candidate_id": key, "note": gist(memory) });
    let Reply { verdicts } = assistant
        .ask(Prompt {
            task: "synthesis",
            role: "You keep notes current. For each older candidate choose a verb: no_op if the new note does not affect \
                   it, add if both should stand, update if the new note corrects a part of it (give its whole new text \
                   as merged_content), or delete if the new note makes all of it obsolete. Delete one at most.",
            data: json!({ "new": gist_of(&new.title, &new.content), "candidates": Value::from_iter(shown.iter().map(candidate)) }),
            request: r#"Reply as {"verdicts": [{"candidate_id": "c1", "verb": "no_op", "merged_content": ""}]}."#,
        })
        .await?;

    let mut plan = SynthesisPlan::default();
    let refuse = |why: &str| assistant::llm_error(why.to_owned());
    for Verdict { candidate_id, verb, merged_content } in verdicts {
        let index = shown.iter().position(|(key, _)| *key == candidate_id);
        let (_, old) = shown
            .remove(index.ok_or_else(|| refuse("it named a memory that it was not shown, or one twice"))?);
        match verb {
            Verb::Add | Verb::NoOp => {}
            _ if gist(&old)["content"] != old.fields().content => {
                return Err(refuse("it would change a memory of which it has read only a part"));
            }
            Verb::Update => {
                plan.updates.push((old, assistant::validate_content(&merged_content.unwrap_or_default())?))
            }
            Verb::Delete => plan.obsolete.push(old),
        }
    }
    if plan.updates.iter().any(|(_, text)| text.contains(secrets::REDACTION_PREFIX)) {
        return Err(refuse("its new text has a gap where a secret was"));
    }
    (plan.obsolete.len() <= 1).then_some(plan).ok_or_else(|| refuse("it would delete more than one memory"))
}

impl SynthesisPlan {
    /// Applies the plan atomically. Returns `None` if there was nothing to change.
    pub async fn apply(
        self,
        ctx: &RequestContext,
        new: &Memory,
        authorship: &Authorship,
    ) -> Result<Option<SynthesisReport>> {
        let mut change_set = ChangeSet::from_sources(std::slice::from_ref(new));
        let mut done = SynthesisReport::default();
        // The store may have merged into an existing memory, whose readers a plan made before the write did
        // not know. So the readers are checked again.
        let is_a_sibling =
            |old: &Memory| old.id != new.id && Audience::from_memory(old) == Audience::from_memory(new);
        for (old, text) in self.updates.into_iter().filter(|(old, _)| is_a_sibling(old)) {
            let reword = |fields: &mut Fields| fields.content = text;
            change_set.changes.push(MemoryChange::amend(
                &ctx.caller,
                &old,
                "synthesis",
                authorship.for_same_request(),
                reword,
            ));
            change_set.link(&old.id, Relation::DerivedFrom, &new.id);
            done.updated.push(old.id);
        }
        for old in self.obsolete.into_iter().filter(is_a_sibling) {
            if new.fields().expires_at.is_some() && new.fields().tier < old.fields().tier {
                return Err(assistant::llm_error(
                    "it would replace a memory with one that ends sooner".to_owned(),
                ));
            }
            change_set.archive(&ctx.caller, &old, "superseded");
            change_set.link(&new.id, Relation::Supersedes, &old.id);
            done.archived.push(old.id);
        }
        if change_set.changes.is_empty() {
            Ok(None)
        } else {
            change_set.commit(ctx).await.map(|_| Some(done))
        }
    }
}
