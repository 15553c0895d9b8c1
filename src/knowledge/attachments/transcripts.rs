//! A whole conversation, compressed, and linked to the memories that came from it.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::rules::{self, MAX_CONTENT_BYTES};
use ai_memory_core::model::{
    Carrier, DEFAULT_PRIORITY, Family, Kind, Memory, Relation, Span, Tier, Time, cut, title_for,
};
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, Op};
use ai_memory_engine::assistant::{Assistant, Setback, excerpt};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::carried;
use crate::derive::pieces::{self, Locator};

const MAX_BYTES: usize = 8 << 20;
const MAX_LINKED: usize = 200;
const PREVIEW_BYTES: usize = 1000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("transcript_store", Access::Write, "Store a conversation, for `replay`", store)
            .route(Method::Post, "/transcripts")
            .created()
            .authoring(Authoring::Edits)
            .in_a_project()
            .holdable()
            .bulky()
            .tool(Family::Other)
            .command("transcript", &["content"])
            .says("stored the transcript {id} in {namespace}, in {compressed_size} bytes")
            .example(json!({ "content": "user: Why integers?\nassistant: Floats drift.", "memory_ids": [EXAMPLE_ID] })),
    ]
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Label {
    /// By the id of a memory that came from it.
    pub spans: BTreeMap<String, Span>,
}

#[derive(Deserialize, ToSchema)]
struct NewTranscript {
    /// Up to 8 MiB.
    content: String,
    /// Its first words by default.
    title: Option<String>,
    namespace: Option<String>,
    /// Up to 200 memories that came from it.
    #[serde(default)]
    memory_ids: Vec<String>,
    /// By each of those ids, the `start` and `end` of the bytes that it came from. Others are found by their words.
    #[serde(default)]
    #[schema(value_type = Object)]
    spans: BTreeMap<String, Span>,
}

#[derive(Serialize, ToSchema)]
struct StoredTranscript {
    id: String,
    namespace: String,
    original_size: usize,
    compressed_size: usize,
    expires_at: Option<Time>,
    /// The memories that the LLM drew from it, under `auto_extract`.
    extracted_memory_ids: Vec<String>,
    #[serde(flatten)]
    setback: Setback,
}

async fn store(
    call: Call,
    NewTranscript { mut content, title, namespace, memory_ids, spans }: NewTranscript,
) -> Result<StoredTranscript> {
    rules::require(memory_ids.len() <= MAX_LINKED, "memory_ids", format_args!("takes at most {MAX_LINKED}"))?;
    let (authorship, sent_bytes) =
        (Authorship::of_composition(&call, "transcript_store").await?, content.len());
    let file = carried::pack_text(&call, &mut content, MAX_BYTES)?;
    for (id, Span { start, end }) in &spans {
        rules::require(
            memory_ids.contains(id),
            "spans",
            format_args!("`{}` is not among `memory_ids`", cut(id, 128)),
        )?;
        rules::require(
            start < end && *end <= sent_bytes as u64,
            "spans",
            "must each lie within the content",
        )?;
    }
    let mut linked = Vec::new();
    for id in &memory_ids {
        // A redaction has moved the bytes.
        let given = spans.get(id).copied().filter(|_| content.len() == sent_bytes);
        linked.push((find_live(&call, "memory_ids", id).await?, given));
    }
    let (label, content) = tokio::task::spawn_blocking(move || {
        let text = Locator::of(&content);
        let place = |(memory, given): (Memory, Option<Span>)| {
            (memory.id.clone(), given.unwrap_or_else(|| text.find(&memory.fields().content)))
        };
        (Label { spans: linked.into_iter().map(place).collect() }, content)
    })
    .await?;

    let preview = carried::preview("A transcript, which `replay` reads. It starts:", &content, PREVIEW_BYTES);
    let first_words =
        &preview.split_once("\n\n").map_or("Transcript".to_owned(), |(_, start)| title_for(start));
    let write = json!({
        "title": title.as_deref().unwrap_or(first_words), "content": preview, "namespace": namespace,
        "tier": Tier::Long, "kind": Kind::Conversation, "priority": 1,
    });
    let mut draft = Draft { shares_title: true, ..Draft::composed(&call, write, authorship)? };
    let (authorship, settings) = (draft.authorship.alongside(), &call.app.config.transcripts);
    let (original_size, compressed_size) = (file.size, file.packed_bytes());
    draft.fields.expires_at = settings.expiry(&draft.fields.namespace, Time::now());
    carried::attach(&mut draft, Carrier::Transcript, &label, vec![file])?;
    let mut bundle = Bundle::default();
    let id = bundle.create(&call.caller, draft);
    label.spans.keys().for_each(|memory_id| bundle.link(&id, Relation::DecomposesInto, memory_id));
    let transcript = bundle.commit(&call).await?.remove(0);

    let (mut extracted_memory_ids, mut setback) = (Vec::new(), Setback::default());
    if settings.extracts_in(&transcript.fields().namespace) {
        extracted_memory_ids =
            setback.note(extract(&call, &transcript, &content, authorship).await).unwrap_or_default();
    }
    let fields = transcript.state.fields;
    Ok(StoredTranscript {
        id,
        namespace: fields.namespace,
        original_size,
        compressed_size,
        expires_at: fields.expires_at,
        extracted_memory_ids,
        setback,
    })
}

async fn extract(
    call: &Call,
    transcript: &Memory,
    text: &str,
    authorship: Authorship,
) -> Result<Vec<String>> {
    let data = json!({ "content": excerpt(text, MAX_CONTENT_BYTES) });
    let (mut bundle, mut ids) = (Bundle::resting_on(std::slice::from_ref(transcript)), Vec::new());
    let text = Locator::of(cut(text, MAX_CONTENT_BYTES));
    for fact in pieces::draw(&Assistant::required(call)?, "extract", data).await? {
        let mut draft = pieces::draft(call, (transcript, &text), &fact, authorship.alongside()).await?;
        draft.fields.priority = DEFAULT_PRIORITY;
        let id = bundle.create(&call.caller, draft);
        bundle.link(&transcript.id, Relation::DecomposesInto, &id);
        ids.push(id);
    }
    bundle.commit(call).await.map(|_| ids)
}
