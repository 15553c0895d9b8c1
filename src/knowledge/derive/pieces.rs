//! The facts that a model draws from one text, as memories of their own.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use ai_memory_core::config::FeatureTier;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Carrier, ConfidenceSource, Kind, Memory, Relation, Span, cut};
use ai_memory_engine::app::Call;
use ai_memory_engine::assistant::{self, Assistant, Prompt};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::confidence;
use ai_memory_engine::write::derivation::{self, Bundle};
use ai_memory_engine::write::draft::Draft;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

const MAX_PIECES: usize = 10;
const MAX_SEARCHED_BYTES: usize = 1 << 20;
pub const SOURCE_KEY: &str = ai_memory_core::model::PIECE_SOURCE_KEY;
/// Why a memory that its pieces replace is in the archive.
pub const ATOMISED: &str = "atomised";
pub const READING: &str = "You turn text into notes. Each note states one fact, and can be understood alone: it \
                           names things instead of saying \"it\". Add nothing that the text does not say.";

pub async fn draw(assistant: &Assistant<'_>, task: &'static str, data: Value) -> Result<Vec<String>> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        facts: Vec<String>,
    }
    let request = r#"Split "content" into a list of up to 10 separate facts, each a single sentence. Reply as {"facts": [first fact, second fact, and so on]}."#;
    let facts = assistant::distinct(
        assistant.ask::<Reply>(Prompt { task, role: READING, data, request }).await?.facts,
    );
    if facts.len() > MAX_PIECES {
        return Err(assistant::failed(format!("it wrote {} notes, and may write {MAX_PIECES}", facts.len())));
    }
    facts.iter().map(|fact| assistant::as_content(fact)).collect()
}

/// Finds the part of a text that a piece came from.
pub struct Locator<'a> {
    text: &'a str,
    /// Those of its start, each with its terms.
    sentences: OnceLock<Vec<(Range<usize>, BTreeSet<String>)>>,
}

impl<'a> Locator<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, sentences: OnceLock::new() }
    }

    /// Where the text has these words, or else its sentence with the most of them, or else all of it.
    pub fn find(&self, piece: &str) -> Span {
        let with_terms =
            |range: Range<usize>| (range.clone(), ai_memory_search::substance(&self.text[range]));
        let split = || {
            ai_memory_search::sentences(cut(self.text, MAX_SEARCHED_BYTES))
                .into_iter()
                .map(with_terms)
                .collect()
        };
        let closest = || {
            let (wanted, sentences) = (ai_memory_search::substance(piece), self.sentences.get_or_init(split));
            let scored =
                sentences.iter().rev().map(|(range, terms)| (terms.intersection(&wanted).count(), range));
            let best = scored.filter(|(shared, _)| *shared > 0).max_by_key(|(shared, _)| *shared);
            best.map_or(0..self.text.len(), |(_, range)| range.clone())
        };
        let range = self.text.find(piece).map_or_else(closest, |start| start..start + piece.len());
        Span { start: range.start as u64, end: range.end as u64 }
    }
}

/// A piece has its source's readers, standing, metadata and citations. `text` is what it was drawn from.
pub async fn draft(
    call: &Call,
    (source, text): (&Memory, &Locator<'_>),
    piece: &str,
    authorship: Authorship,
) -> Result<Draft> {
    let (fields, mut metadata) = (source.fields(), source.fields().metadata.clone());
    metadata.retain(|key, _| !matches!(&**key, "scope" | Carrier::LABEL));
    metadata.insert(SOURCE_KEY.to_owned(), source.id.clone().into());
    let write = json!({
         "content": piece, "namespace": fields.namespace, "tier": fields.tier, "tags": fields.tags,
        "priority": fields.priority, "citations": fields.citations, "entity_id": fields.entity_id, "kind": Kind::Observation,
        "source_uri": format!("doc:{}", source.id), "source_span": text.find(piece), "metadata": metadata,
    });
    let mut draft = derivation::draft(call, std::slice::from_ref(source), write, authorship)?;
    // What was worked out for the whole is worked out anew for a piece.
    if !(call.app.config.confidence.auto && fields.confidence_source == ConfidenceSource::AutoDerived) {
        (draft.fields.confidence, draft.fields.confidence_source) =
            (fields.confidence, fields.confidence_source);
    }
    if fields.carrier().is_none() {
        draft.fields.source.clone_from(&fields.source);
        (draft.fields.expires_at, draft.fields.expiry_source) = (fields.expires_at, fields.expiry_source);
    }
    confidence::assess(call, &mut draft.fields).await.map(|()| draft)
}

/// Puts the pieces in the place of their source. The ids are theirs.
pub async fn replacing(
    call: &Call,
    source: &Memory,
    pieces: &[String],
    mut authorship: Authorship,
    describe: impl Fn(&mut Draft),
) -> Result<(Bundle, Vec<String>)> {
    let (mut bundle, mut ids) = (Bundle::resting_on(std::slice::from_ref(source)), Vec::new());
    if source.state.archived.is_none() {
        bundle.archive(&call.caller, source, ATOMISED);
    }
    let text = Locator::of(&source.fields().content);
    for piece in pieces {
        let mut draft = draft(call, (source, &text), piece, authorship).await?;
        authorship = draft.authorship.alongside();
        describe(&mut draft);
        let id = bundle.create(&call.caller, draft);
        bundle.link(&id, Relation::DerivesFrom, &source.id);
        ids.push(id);
    }
    Ok((bundle, ids))
}

/// The answer of ai-memory 0.10 when there is no LLM. Nothing was done.
#[derive(Serialize, ToSchema)]
pub struct TierLocked {
    #[serde(rename = "tier-locked")]
    tier_locked: String,
    current_tier: FeatureTier,
    required_tier: FeatureTier,
}

impl TierLocked {
    pub fn of(call: &Call) -> Self {
        let (current_tier, required_tier) = (call.app.config.tier, FeatureTier::Smart);
        Self { tier_locked: assistant::missing().message, current_tier, required_tier }
    }
}
