//! Transcripts: whole conversations, stored compressed and linked to the memories that came from them.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::rules::{self, MAX_CONTENT_BYTES};
use ai_memory_core::model::{
    AttachmentKind, DEFAULT_PRIORITY, Family, Kind, Memory, Relation, Span, Tier, Time, title_for,
    truncate_bytes,
};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext};
use ai_memory_engine::assistant::{Assistant, LlmOutcome, excerpt};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::common;
use crate::derive::facts::{self, SpanLocator};

const MAX_BYTES: usize = 8 << 20;
const MAX_LINKED: usize = 200;
const PREVIEW_BYTES: usize = 1000;

pub const TRANSCRIPT_STORE: OpId<TranscriptStoreRequest, TranscriptStoreResponse> =
    OpId::new("transcript_store");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(TRANSCRIPT_STORE, Access::Write, "Store a conversation, for `replay`", store)
            .route(Method::Post, "/transcripts")
            .created()
            .authoring(Authoring::Edits)
            .in_a_project()
            .holdable()
            .large_body()
            .tool(Family::Other)
            .command("transcript", &["content"])
            .prints("stored the transcript {id} in {namespace}, in {compressed_size} bytes")
            .example(json!({ "content": "user: Why integers?\nassistant: Floats drift.", "memory_ids": [EXAMPLE_ID] })),
    ]
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct TranscriptLabel {
    /// The span of the transcript that each linked memory came from, by memory id.
    pub spans: BTreeMap<String, Span>,
}

#[derive(Deserialize, ToSchema)]
pub struct TranscriptStoreRequest {
    /// The transcript's text, up to 8 MiB.
    content: String,
    /// The transcript's title. The default is its first words.
    title: Option<String>,
    /// The namespace to store the transcript in.
    namespace: Option<String>,
    /// The ids of up to 200 memories that came from the transcript.
    #[serde(default)]
    memory_ids: Vec<String>,
    /// Each memory's byte range (`start`, `end`) in the transcript, by id. Omitted ranges are found by
    /// matching words.
    #[serde(default)]
    #[schema(value_type = Object)]
    spans: BTreeMap<String, Span>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TranscriptStoreResponse {
    pub id: String,
    pub namespace: String,
    pub original_size: usize,
    pub compressed_size: usize,
    pub expires_at: Option<Time>,
    /// The ids of the memories that the LLM extracted from the transcript, if `auto_extract` is on.
    pub extracted_memory_ids: Vec<String>,
    #[serde(flatten)]
    pub llm_outcome: LlmOutcome,
}

async fn store(
    ctx: RequestContext,
    TranscriptStoreRequest { mut content, title, namespace, memory_ids, spans }: TranscriptStoreRequest,
) -> Result<TranscriptStoreResponse> {
    rules::require(memory_ids.len() <= MAX_LINKED, "memory_ids", format_args!("takes at most {MAX_LINKED}"))?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let sent_bytes = content.len();
    let file = common::pack_text(&ctx, &mut content, MAX_BYTES)?;
    for (id, Span { start, end }) in &spans {
        rules::require(
            memory_ids.contains(id),
            "spans",
            format_args!("`{}` is not among `memory_ids`", truncate_bytes(id, 128)),
        )?;
        rules::require(
            start < end && *end <= sent_bytes as u64,
            "spans",
            "must each lie within the content",
        )?;
    }
    let mut linked = Vec::new();
    for id in &memory_ids {
        // If redaction changed the text's length, the caller's byte offsets are wrong and are ignored.
        let given = spans.get(id).copied().filter(|_| content.len() == sent_bytes);
        linked.push((find_live(&ctx, "memory_ids", id).await?, given));
    }
    let (label, content) = tokio::task::spawn_blocking(move || {
        let text = SpanLocator::new(&content);
        let locate = |(memory, given): (Memory, Option<Span>)| {
            (memory.id.clone(), given.unwrap_or_else(|| text.find(&memory.fields().content)))
        };
        (TranscriptLabel { spans: linked.into_iter().map(locate).collect() }, content)
    })
    .await?;

    let preview = common::preview("A transcript, which `replay` reads. It starts:", &content, PREVIEW_BYTES);
    let first_words =
        preview.split_once("\n\n").map_or("Transcript".to_owned(), |(_, start)| title_for(start));
    let request = StoreRequest {
        title: title.or(Some(first_words)),
        content: preview,
        namespace,
        tier: Some(Tier::Long),
        kind: Some(Kind::Conversation),
        priority: Some(1),
        ..StoreRequest::default()
    };
    let mut draft = Draft { allows_duplicate_title: true, ..Draft::from_request(&ctx, request, authorship)? };
    let authorship = draft.authorship.for_same_request();
    let settings = &ctx.app.config.transcripts;
    let original_size = file.size;
    let compressed_size = file.packed_bytes();
    draft.fields.expires_at = settings.expiry(&draft.fields.namespace, Time::now());
    common::attach(&mut draft, AttachmentKind::Transcript, &label, vec![file])?;
    let mut change_set = ChangeSet::default();
    let id = change_set.create(&ctx.caller, draft);
    for memory_id in label.spans.keys() {
        change_set.link(&id, Relation::DecomposesInto, memory_id);
    }
    let transcript = change_set.commit(&ctx).await?.remove(0);

    let mut extracted_memory_ids = Vec::new();
    let mut llm_outcome = LlmOutcome::default();
    if settings.extracts_in(&transcript.fields().namespace) {
        extracted_memory_ids = llm_outcome
            .ok_or_record(extract_facts(&ctx, &transcript, &content, authorship).await)
            .unwrap_or_default();
    }
    let fields = transcript.state.fields;
    Ok(TranscriptStoreResponse {
        id,
        namespace: fields.namespace,
        original_size,
        compressed_size,
        expires_at: fields.expires_at,
        extracted_memory_ids,
        llm_outcome,
    })
}

async fn extract_facts(
    ctx: &RequestContext,
    transcript: &Memory,
    text: &str,
    authorship: Authorship,
) -> Result<Vec<String>> {
    let data = json!({ "content": excerpt(text, MAX_CONTENT_BYTES) });
    let mut change_set = ChangeSet::from_sources(std::slice::from_ref(transcript));
    let mut ids = Vec::new();
    let text = SpanLocator::new(truncate_bytes(text, MAX_CONTENT_BYTES));
    for fact in facts::extract(&Assistant::required(ctx)?, "extract", data).await? {
        let mut draft = facts::draft(ctx, transcript, &text, &fact, authorship.for_same_request()).await?;
        draft.fields.priority = DEFAULT_PRIORITY;
        let id = change_set.create(&ctx.caller, draft);
        change_set.link(&transcript.id, Relation::DecomposesInto, &id);
        ids.push(id);
    }
    change_set.commit(ctx).await.map(|_| ids)
}
