//! Merges near-duplicate memories into one survivor, which gains the sentences that only the others had.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Fields, Memory, Object, rules};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::embedding::TenantEmbedder;
use ai_memory_engine::write::draft;
use ai_memory_search::{content_terms, sentences};
use ai_memory_store::tables::links;

use super::similarity::TextSketch;
use crate::derive::{contradictions, tagging};

pub const MAX_MERGED: usize = 8;
const MIN_COSINE: f32 = 0.75;
/// Metadata keys that do not describe a memory's subject, so different values under them do not prevent a
/// merge.
const IGNORED_METADATA_KEYS: [&str; 5] =
    ["agent_id", "kind_provenance", "scope", tagging::AUTO_TAGS, contradictions::CONFIRMED_KEY];

/// The minimum word overlap for two memories to be duplicates. It is higher when no embeddings can confirm
/// the match.
pub fn min_overlap(has_vectors: bool) -> f32 {
    if has_vectors { 0.55 } else { 0.75 }
}

/// A merge in progress: the surviving memory, and the duplicates that it has absorbed so far.
pub struct Merger {
    pub survivor: Memory,
    /// The survivor's fields, with the absorbed memories merged in.
    pub fields: Fields,
    pub absorbed: Vec<Memory>,
}

impl Merger {
    /// Picks the survivor of `group`, and returns it with the memories that may be merged into it. A memory
    /// with links is never merged away, because its links would then lead to the archive.
    pub async fn choose_survivor(
        ctx: &RequestContext,
        mut group: Vec<Memory>,
    ) -> Result<(Self, Vec<Memory>)> {
        let ids = Vec::from_iter(group.iter().map(|memory| memory.id.clone()));
        let linked: HashSet<String> =
            links::incident_to(&mut ctx.read().await?, &ids).await?.into_iter().map(|(id, _)| id).collect();
        let rank = |it: &Memory| {
            (
                linked.contains(&it.id),
                (it.fields().confidence * 100.0) as u8,
                it.state.signed_by.is_some(),
                it.fields().content.len(),
                -it.fields().created_at.instant.micros(),
            )
        };
        group.sort_by_key(|memory| std::cmp::Reverse(rank(memory)));
        let survivor = group.remove(0);
        group.retain(|other| !linked.contains(&other.id));
        Ok((Self { fields: survivor.fields().clone(), survivor, absorbed: Vec::new() }, group))
    }

    /// Returns the fields that result from merging `other` in, or `None` if `other` is not a duplicate or the
    /// result would not be a valid memory.
    pub async fn try_merge(&self, ctx: &RequestContext, other: &Memory) -> Result<Option<Fields>> {
        let own = &self.fields;
        let theirs = other.fields();
        let clash = |own: &Object, theirs: &Object| {
            theirs.iter().any(|(key, value)| {
                !IGNORED_METADATA_KEYS.contains(&&**key) && own.get(key).is_some_and(|it| it != value)
            })
        };
        let is_same_kind = (own.memory_kind, &own.entity_id, own.lifecycle_state)
            == (theirs.memory_kind, &theirs.entity_id, theirs.lifecycle_state);
        // The deadlines must be equal. Otherwise the merged text would outlive one memory's deadline, or end
        // the other memory early.
        if !is_same_kind
            || own.deadline() != theirs.deadline()
            || clash(&own.metadata, &theirs.metadata)
            || !is_duplicate(ctx, self.survivor.fields(), theirs).await?
        {
            return Ok(None);
        }
        let merged = merge_fields(own.clone(), theirs);
        Ok(draft::validate(&merged).and(rules::metadata(&merged.metadata)).is_ok().then_some(merged))
    }
}

async fn is_duplicate(ctx: &RequestContext, one: &Fields, other: &Fields) -> Result<bool> {
    let cosine = async |embedding: TenantEmbedder<'_>| {
        let (a, b) =
            tokio::join!(embedding.embed_text("", &one.content), embedding.embed_text("", &other.content));
        a?.vector.dot_products(&b?.vector.bytes).next()
    };
    let cosine = match TenantEmbedder::serving(ctx).await? {
        Some(embedding) if embedding.reads_secrets() || !(one.is_secret() || other.is_secret()) => {
            cosine(embedding).await
        }
        _ => None,
    };
    let overlap = TextSketch::new(0, &one.content).overlap(&TextSketch::new(0, &other.content));
    Ok(overlap >= min_overlap(cosine.is_some()) && cosine.is_none_or(|cosine| cosine >= MIN_COSINE))
}

/// Whether `text` contains `words` in the same order, ignoring case and punctuation. Word order and stop
/// words count because they can reverse a statement's meaning.
pub fn contains_phrase(text: &str, words: &str) -> bool {
    let plain = |text: &str| {
        let words = text.split_whitespace().map(|word| word.trim_matches(['.', ',', '!', ';', ':']));
        format!(" {} ", Vec::from_iter(words).join(" ").to_lowercase())
    };
    words.trim().is_empty() || plain(text).contains(&plain(words))
}

fn merge_fields(mut own: Fields, theirs: &Fields) -> Fields {
    let known = content_terms(&format!("{}\n{}", own.title, own.content));
    let title =
        (!content_terms(&theirs.title).is_subset(&known)).then(|| format!("Also titled: {}", theirs.title));
    let lines = sentences(&theirs.content).into_iter().map(|range| theirs.content[range].trim());
    for line in title.as_deref().into_iter().chain(lines) {
        if !contains_phrase(&own.content, line) {
            own.content = format!("{}\n{line}", own.content.trim_end());
        }
    }
    own.tags.extend(Vec::from_iter(theirs.tags.iter().filter(|tag| !own.tags.contains(tag)).cloned()));
    own.citations
        .extend(Vec::from_iter(theirs.citations.iter().filter(|it| !own.citations.contains(it)).cloned()));
    own.metadata = theirs.metadata.clone().into_iter().chain(own.metadata).collect();
    own.source_uri = own.source_uri.or(theirs.source_uri.clone());
    own.tier = own.tier.max(theirs.tier);
    own.priority = own.priority.max(theirs.priority);
    own.expires_at = own.expires_at.zip(theirs.expires_at).map(|(a, b)| a.max(b));
    own.expiry_source = own.expires_at.and(own.expiry_source);
    own
}
