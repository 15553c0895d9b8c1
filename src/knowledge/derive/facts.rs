//! Extracts facts from a text with the LLM, and turns each into a memory of its own.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use ai_memory_core::config::FeatureTier;
use ai_memory_core::error::Result;
use ai_memory_core::model::{
    AttachmentKind, ConfidenceSource, Kind, Memory, Relation, Span, metadata, truncate_bytes,
};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::assistant::{self, Assistant, Prompt};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::confidence;
use ai_memory_engine::write::derivation::{self, ChangeSet};
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

const MAX_FACTS: usize = 10;
const MAX_SEARCHED_BYTES: usize = 1 << 20;
pub const SOURCE_KEY: &str = ai_memory_core::model::PIECE_SOURCE_KEY;
/// The archive reason of a memory that was replaced by its facts.
pub const ATOMISED: &str = "atomised";
pub const EXTRACTION_ROLE: &str = "You turn text into notes. Each note states one fact, and can be understood alone: it \
                           names things instead of saying \"it\". Add nothing that the text does not say.";

/// Asks the LLM for the distinct facts in the `content` member of `data`.
pub async fn extract(assistant: &Assistant<'_>, task: &'static str, data: Value) -> Result<Vec<String>> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        facts: Vec<String>,
    }
    let request = r#"Split "content" into a list of up to 10 separate facts, each a single sentence. Reply as {"facts": [first fact, second fact, and so on]}."#;
    let facts = assistant::clean_list(
        assistant.ask::<Reply>(Prompt { task, role: EXTRACTION_ROLE, data, request }).await?.facts,
    );
    if facts.len() > MAX_FACTS {
        return Err(assistant::llm_error(format!(
            "it wrote {} notes, and may write {MAX_FACTS}",
            facts.len()
        )));
    }
    facts.iter().map(|fact| assistant::validate_content(fact)).collect()
}

/// Finds the span of a source text that a fact came from.
pub struct SpanLocator<'a> {
    text: &'a str,
    /// The sentences in the first `MAX_SEARCHED_BYTES` of the text, each with its terms. They are computed on
    /// first use.
    sentences: OnceLock<Vec<(Range<usize>, BTreeSet<String>)>>,
}

impl<'a> SpanLocator<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, sentences: OnceLock::new() }
    }

    /// Returns the span where `fact` occurs verbatim. Failing that, returns the sentence that shares the most
    /// terms with it, or else the whole text.
    pub fn find(&self, fact: &str) -> Span {
        let with_terms =
            |range: Range<usize>| (range.clone(), ai_memory_search::content_terms(&self.text[range]));
        let split = || {
            ai_memory_search::sentences(truncate_bytes(self.text, MAX_SEARCHED_BYTES))
                .into_iter()
                .map(with_terms)
                .collect()
        };
        let closest = || {
            let wanted = ai_memory_search::content_terms(fact);
            let sentences = self.sentences.get_or_init(split);
            let scored =
                sentences.iter().rev().map(|(range, terms)| (terms.intersection(&wanted).count(), range));
            let best = scored.filter(|(shared, _)| *shared > 0).max_by_key(|(shared, _)| *shared);
            best.map_or(0..self.text.len(), |(_, range)| range.clone())
        };
        let range = self.text.find(fact).map_or_else(closest, |start| start..start + fact.len());
        Span { start: range.start as u64, end: range.end as u64 }
    }
}

/// Drafts a memory for one fact. It inherits the readers, tier, priority, metadata and citations of `source`.
/// `text` is the text that the fact was extracted from.
pub async fn draft(
    ctx: &RequestContext,
    source: &Memory,
    text: &SpanLocator<'_>,
    fact: &str,
    authorship: Authorship,
) -> Result<Draft> {
    let fields = source.fields();
    let mut metadata = source.fields().metadata.clone();
    metadata.retain(|key, _| key != metadata::SCOPE.name && key != AttachmentKind::LABEL);
    metadata.insert(SOURCE_KEY.to_owned(), source.id.clone().into());
    let request = StoreRequest {
        content: fact.to_owned(),
        namespace: Some(fields.namespace.clone()),
        tier: Some(fields.tier),
        tags: fields.tags.clone(),
        priority: Some(fields.priority.into()),
        citations: fields.citations.clone(),
        entity_id: fields.entity_id.clone(),
        kind: Some(Kind::Observation),
        source_uri: Some(format!("doc:{}", source.id)),
        source_span: Some(text.find(fact)),
        metadata,
        ..StoreRequest::default()
    };
    let mut draft = derivation::derived_draft(ctx, std::slice::from_ref(source), request, authorship)?;
    // A fact inherits its source's confidence, unless that was derived automatically, in which case it is
    // derived again for the fact.
    if !(ctx.app.config.confidence.auto && fields.confidence_source == ConfidenceSource::AutoDerived) {
        draft.fields.confidence = fields.confidence;
        draft.fields.confidence_source = fields.confidence_source;
    }
    if fields.attachment_kind().is_none() {
        draft.fields.source.clone_from(&fields.source);
        draft.fields.expires_at = fields.expires_at;
        draft.fields.expiry_source = fields.expiry_source;
    }
    confidence::assess(ctx, &mut draft.fields).await?;
    Ok(draft)
}

/// Prepares the changes that archive `source` and store `facts` in its place. Also returns the ids of the new
/// memories.
pub async fn replace_source(
    ctx: &RequestContext,
    source: &Memory,
    facts: &[String],
    mut authorship: Authorship,
    describe: impl Fn(&mut Draft),
) -> Result<(ChangeSet, Vec<String>)> {
    let mut change_set = ChangeSet::from_sources(std::slice::from_ref(source));
    let mut ids = Vec::new();
    if source.state.archived.is_none() {
        change_set.archive(&ctx.caller, source, ATOMISED);
    }
    let text = SpanLocator::new(&source.fields().content);
    for fact in facts {
        let mut draft = draft(ctx, source, &text, fact, authorship).await?;
        authorship = draft.authorship.for_same_request();
        describe(&mut draft);
        let id = change_set.create(&ctx.caller, draft);
        change_set.link(&id, Relation::DerivesFrom, &source.id);
        ids.push(id);
    }
    Ok((change_set, ids))
}

/// The response when there is no LLM, in the format of ai-memory 0.10. The operation did not run.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TierLocked {
    #[serde(rename = "tier-locked")]
    pub tier_locked: String,
    pub current_tier: FeatureTier,
    pub required_tier: FeatureTier,
}

impl TierLocked {
    pub fn new(ctx: &RequestContext) -> Self {
        let current_tier = ctx.app.config.tier;
        let required_tier = FeatureTier::Smart;
        Self { tier_locked: assistant::no_llm_error().message, current_tier, required_tier }
    }
}
