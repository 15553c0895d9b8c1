//! What a new memory means for those like it, as the LLM judges. The new one is always kept.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Fields, Memory, Relation, secrets};
use ai_memory_core::words;
use ai_memory_engine::app::Call;
use ai_memory_engine::assistant::{self, Assistant, Prompt, gist, gist_of};
use ai_memory_engine::recall::filters::Filters;
use ai_memory_engine::recall::hits::best;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_engine::write::enrichment::Synthesised;
use ai_memory_search::Query;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::contradictions;
use crate::is_a_plain_note;

const SEARCHED: usize = 20;
const MAX_CANDIDATES: usize = 5;

/// Only those with the same readers, so that no word reaches another.
async fn candidates(call: &Call, new: &Fields, readers: &Audience) -> Result<Vec<Memory>> {
    let filter = Filters::in_namespace(Some(new.namespace.clone())).for_index(call)?;
    let found =
        best(call, &Query::any_word(&format!("{}\n{}", new.title, new.content)), &filter, SEARCHED).await?;
    let is_a_sibling = |other: &Memory| {
        !other.fields().has_text_of(new)
            && Audience::of(other) == *readers
            && is_a_plain_note(&call.caller, other)
    };
    Ok(found.into_iter().map(|found| found.memory).filter(is_a_sibling).take(MAX_CANDIDATES).collect())
}

/// The ids of those that it contradicts, asked one by one.
pub async fn contradicted_by(call: &Call, assistant: &Assistant<'_>, new: &Memory) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for other in candidates(call, new.fields(), &Audience::of(new)).await? {
        if contradictions::contradict(assistant, gist(new), gist(&other)).await? {
            ids.push(other.id);
        }
    }
    Ok(ids)
}

words! {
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

#[derive(Default)]
pub struct Plan {
    updates: Vec<(Memory, String)>,
    obsolete: Vec<Memory>,
}

pub async fn plan(call: &Call, assistant: &Assistant<'_>, new: &Fields, readers: &Audience) -> Result<Plan> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        #[schema(inline)]
        verdicts: Vec<Verdict>,
    }
    // Small models cannot copy a UUID.
    let mut shown =
        Vec::from_iter((1..).map(|number| format!("c{number}")).zip(candidates(call, new, readers).await?));
    if shown.is_empty() {
        return Ok(Plan::default());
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

    let (mut plan, refuse) = (Plan::default(), |why: &str| assistant::failed(why.to_owned()));
    for Verdict { candidate_id, verb, merged_content } in verdicts {
        let place = shown.iter().position(|(key, _)| *key == candidate_id);
        let (_, old) = shown
            .remove(place.ok_or_else(|| refuse("it named a memory that it was not shown, or one twice"))?);
        match verb {
            Verb::Add | Verb::NoOp => {}
            _ if gist(&old)["content"] != old.fields().content => {
                return Err(refuse("it would change a memory of which it has read only a part"));
            }
            Verb::Update => {
                plan.updates.push((old, assistant::as_content(&merged_content.unwrap_or_default())?))
            }
            Verb::Delete => plan.obsolete.push(old),
        }
    }
    if plan.updates.iter().any(|(_, text)| text.contains(secrets::MARK)) {
        return Err(refuse("its new text has a gap where a secret was"));
    }
    (plan.obsolete.len() <= 1).then_some(plan).ok_or_else(|| refuse("it would delete more than one memory"))
}

impl Plan {
    /// All of it or none. `None` if there was nothing to do.
    pub async fn apply(
        self,
        call: &Call,
        new: &Memory,
        authorship: &Authorship,
    ) -> Result<Option<Synthesised>> {
        let (mut bundle, mut done) = (Bundle::resting_on(std::slice::from_ref(new)), Synthesised::default());
        // A plan that was made before the write did not know the readers of a memory that it merged into.
        let is_a_sibling = |old: &Memory| old.id != new.id && Audience::of(old) == Audience::of(new);
        for (old, text) in self.updates.into_iter().filter(|(old, _)| is_a_sibling(old)) {
            let reword = |fields: &mut Fields| fields.content = text;
            bundle.changes.push(MemoryChange::amend(
                &call.caller,
                &old,
                ("synthesis", authorship.alongside()),
                reword,
            ));
            bundle.link(&old.id, Relation::DerivedFrom, &new.id);
            done.updated.push(old.id);
        }
        for old in self.obsolete.into_iter().filter(is_a_sibling) {
            if new.fields().expires_at.is_some() && new.fields().tier < old.fields().tier {
                return Err(assistant::failed(
                    "it would replace a memory with one that ends sooner".to_owned(),
                ));
            }
            bundle.archive(&call.caller, &old, "superseded");
            bundle.link(&new.id, Relation::Supersedes, &old.id);
            done.archived.push(old.id);
        }
        if bundle.changes.is_empty() { Ok(None) } else { bundle.commit(call).await.map(|_| Some(done)) }
    }
}
