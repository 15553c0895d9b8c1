//! Folds near-duplicates into one of them, which gains whatever only the others said.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Fields, Memory, Object, rules};
use ai_memory_engine::app::Call;
use ai_memory_engine::embedding::Embedding;
use ai_memory_engine::write::draft;
use ai_memory_search::{sentences, substance};
use ai_memory_store::tables::links;

use super::likeness::Sketch;
use crate::derive::{contradictions, tagging};

pub const MAX_MERGED: usize = 8;
const LEAST_COSINE: f32 = 0.75;
/// Metadata that says nothing of what a memory is about.
const INCIDENTAL: [&str; 5] =
    ["agent_id", "kind_provenance", "scope", tagging::AUTO_TAGS, contradictions::CONFIRMED];

/// Where no embedder can confirm it, it takes more words in common.
pub fn least_overlap(has_vectors: bool) -> f32 {
    if has_vectors { 0.55 } else { 0.75 }
}

pub struct Merger {
    pub survivor: Memory,
    /// What it is to say.
    pub fields: Fields,
    pub absorbed: Vec<Memory>,
}

impl Merger {
    /// With the one that is to stay, and the others that may go. One that has links stays, as they would end in the archive.
    pub async fn among(call: &Call, mut group: Vec<Memory>) -> Result<(Self, Vec<Memory>)> {
        let ids = Vec::from_iter(group.iter().map(|memory| memory.id.clone()));
        let linked: HashSet<String> =
            links::touching(&mut call.read().await?, &ids).await?.into_iter().map(|(id, _)| id).collect();
        let claim = |it: &Memory| {
            (
                linked.contains(&it.id),
                (it.fields().confidence * 100.0) as u8,
                it.state.signed_by.is_some(),
                it.fields().content.len(),
                -it.fields().created_at.instant.micros(),
            )
        };
        group.sort_by_key(|memory| std::cmp::Reverse(claim(memory)));
        let survivor = group.remove(0);
        group.retain(|other| !linked.contains(&other.id));
        Ok((Self { fields: survivor.fields().clone(), survivor, absorbed: Vec::new() }, group))
    }

    /// The fields with the other's folded in, if it is a repeat and they still fit one memory.
    pub async fn with(&self, call: &Call, other: &Memory) -> Result<Option<Fields>> {
        let (own, theirs) = (&self.fields, other.fields());
        let clash = |own: &Object, theirs: &Object| {
            theirs.iter().any(|(key, value)| {
                !INCIDENTAL.contains(&&**key) && own.get(key).is_some_and(|it| it != value)
            })
        };
        let is_of_a_kind = (own.memory_kind, &own.entity_id, own.lifecycle_state)
            == (theirs.memory_kind, &theirs.entity_id, theirs.lifecycle_state);
        // A merged text would outlive one deadline, or take the other memory along with it.
        if !is_of_a_kind
            || own.deadline() != theirs.deadline()
            || clash(&own.metadata, &theirs.metadata)
            || !repeats(call, self.survivor.fields(), theirs).await?
        {
            return Ok(None);
        }
        let merged = folded(own.clone(), theirs);
        Ok(draft::validate(&merged).and(rules::metadata(&merged.metadata)).is_ok().then_some(merged))
    }
}

async fn repeats(call: &Call, one: &Fields, other: &Fields) -> Result<bool> {
    let cosine = async |embedding: Embedding<'_>| {
        let (a, b) = tokio::join!(embedding.of_text("", &one.content), embedding.of_text("", &other.content));
        a?.vector.products(&b?.vector.bytes).next()
    };
    let cosine = match Embedding::serving(call).await? {
        Some(embedding) if embedding.reads_secrets() || !(one.is_secret() || other.is_secret()) => {
            cosine(embedding).await
        }
        _ => None,
    };
    let overlap = Sketch::of(0, &one.content).overlap(&Sketch::of(0, &other.content));
    Ok(overlap >= least_overlap(cosine.is_some()) && cosine.is_none_or(|cosine| cosine >= LEAST_COSINE))
}

/// Whether `text` has these words in this order. Word order and small words can turn a fact around.
pub fn says(text: &str, words: &str) -> bool {
    let plain = |text: &str| {
        let words = text.split_whitespace().map(|word| word.trim_matches(['.', ',', '!', ';', ':']));
        format!(" {} ", Vec::from_iter(words).join(" ").to_lowercase())
    };
    words.trim().is_empty() || plain(text).contains(&plain(words))
}

fn folded(mut own: Fields, theirs: &Fields) -> Fields {
    let known = substance(&format!("{}\n{}", own.title, own.content));
    let title =
        (!substance(&theirs.title).is_subset(&known)).then(|| format!("Also titled: {}", theirs.title));
    let lines = sentences(&theirs.content).into_iter().map(|range| theirs.content[range].trim());
    for line in title.as_deref().into_iter().chain(lines) {
        if !says(&own.content, line) {
            own.content = format!("{}\n{line}", own.content.trim_end());
        }
    }
    own.tags.extend(Vec::from_iter(theirs.tags.iter().filter(|tag| !own.tags.contains(tag)).cloned()));
    own.citations
        .extend(Vec::from_iter(theirs.citations.iter().filter(|it| !own.citations.contains(it)).cloned()));
    own.metadata = theirs.metadata.clone().into_iter().chain(own.metadata).collect();
    own.source_uri = own.source_uri.or(theirs.source_uri.clone());
    (own.tier, own.priority) = (own.tier.max(theirs.tier), own.priority.max(theirs.priority));
    own.expires_at = own.expires_at.zip(theirs.expires_at).map(|(a, b)| a.max(b));
    own.expiry_source = own.expires_at.and(own.expiry_source);
    own
}
