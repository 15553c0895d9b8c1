//! Replay: returns the conversations that a memory came from.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Act, AttachmentKind, Family, Memory, Relation, Span, Time, metadata};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::governance;
use ai_memory_engine::lookup::find;
use ai_memory_engine::ops::links;
use ai_memory_store::auth::Access;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::transcripts::TranscriptLabel;
use super::{common, turns};
use crate::MemoryIdRequest;
use crate::derive::{facts, reflection};

const MAX_NON_VERBOSE_BYTES: usize = 100 << 10;
/// The maximum total size of the transcripts' texts in one response.
const MAX_BYTES: usize = 16 << 20;
const MAX_MEMORIES: usize = 200;
const MAX_TRANSCRIPTS: usize = 200;

pub const REPLAY: OpId<With<MemoryIdRequest, ReplayRequest>, ReplayResponse> = OpId::new("replay");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(REPLAY, Access::Read, "Read the transcripts that a memory came from", replay)
            .route(Method::Post, "/memory_replay")
            .tool(Family::Graph)
            .command("replay", &[])
            .example(json!({ "memory_id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ReplayRequest {
    /// Also return the text of transcripts over 100 KiB.
    #[serde(default)]
    verbose: bool,
    /// How many levels of `reflects_on` links to follow. The default is all.
    depth: Option<usize>,
    /// The id of the calling agent.
    agent_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Transcript {
    /// The transcript's id. For a session of captured turns, the id of the first turn.
    pub id: String,
    pub owner: String,
    pub created_at: Time,
    /// The id of the memory that came from this transcript: the replayed memory, or one of its sources.
    pub source_memory_id: String,
    pub original_size: usize,
    /// The byte offset at which the memory's source text starts in the transcript.
    pub span_start: Option<u64>,
    pub span_end: Option<u64>,
    pub content: Option<String>,
    /// Whether `content` is omitted because of its size.
    pub truncated: bool,
}

impl Transcript {
    fn new(holder: &Memory, source: &Memory, text: String, span: Option<Span>) -> Self {
        Self {
            id: holder.id.clone(),
            owner: holder.state.owner.clone(),
            created_at: holder.fields().created_at.instant,
            source_memory_id: source.id.clone(),
            original_size: text.len(),
            span_start: span.map(|span| span.start),
            span_end: span.map(|span| span.end),
            content: Some(text),
            truncated: false,
        }
    }

    fn from_turns(turns: &[Memory], source: &Memory) -> Option<Self> {
        let mut text = String::new();
        let mut span = None;
        for turn in turns {
            let start = text.len() as u64;
            let fields = turn.fields();
            text += &format!(
                "{}: {}\n\n",
                metadata::ROLE.text(&fields.metadata).unwrap_or_default(),
                fields.content
            );
            span = span.or((turn.id == source.id).then_some(Span { start, end: text.len() as u64 }));
        }
        Some(Self::new(turns.first()?, source, text, span))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReplayResponse {
    pub memory_id: String,
    /// The transcripts that the memory came from, oldest first.
    pub transcripts: Vec<Transcript>,
    pub count: usize,
    /// Whether the replay was cut off at the limit of 200 memories or transcripts.
    pub truncated: bool,
}

/// Returns `root` and the memories that it reflects on, up to `depth` links away, in breadth-first order.
async fn collect_with_sources(ctx: &RequestContext, root: Memory, depth: usize) -> Result<Vec<Memory>> {
    let mut reached = vec![(root, 0)];
    let mut next = 0;
    while let Some((memory, hops)) =
        reached.get(next).filter(|(_, hops)| *hops < depth && reached.len() <= MAX_MEMORIES)
    {
        let hops = hops + 1;
        let mut sources = reflection::load_sources(ctx, &memory.id).await?;
        sources.retain(|source| reached.iter().all(|(known, _)| known.id != source.id));
        reached.extend(sources.into_iter().map(|source| (source, hops)));
        next += 1;
    }
    Ok(reached.into_iter().map(|(memory, _)| memory).collect())
}

struct TranscriptCollector<'a> {
    ctx: &'a RequestContext,
    verbose: bool,
    remaining_bytes: usize,
    seen: HashSet<String>,
    transcripts: Vec<Transcript>,
}

impl TranscriptCollector<'_> {
    fn authorize_replay(&self, memory: &Memory) -> Result<()> {
        governance::check_permission_rules(
            &self.ctx.app.config,
            &self.ctx.caller,
            Act::Replay,
            &memory.fields().namespace,
        )
    }

    fn mark_seen(&mut self, key: String) -> bool {
        self.transcripts.len() < MAX_TRANSCRIPTS && self.seen.insert(key)
    }

    fn add(&mut self, mut transcript: Transcript) {
        let size = transcript.original_size;
        transcript.truncated = size > self.remaining_bytes || (size > MAX_NON_VERBOSE_BYTES && !self.verbose);
        transcript.content.take_if(|_| transcript.truncated);
        self.remaining_bytes -= transcript.content.as_ref().map_or(0, String::len);
        self.transcripts.push(transcript);
    }

    async fn collect_for(&mut self, memory: &Memory) -> Result<()> {
        let ctx = self.ctx;
        let fields = memory.fields();
        let traversal = Traversal {
            relations: &[Relation::DecomposesInto],
            include_archived: true,
            ..Traversal::new(ctx.caller.viewer())
        };
        for holder in
            links::neighbours(ctx, &traversal, LinkDirection::In, &memory.id).await?.iter().chain([memory])
        {
            let Some(TranscriptLabel { spans }) = common::read_label(holder, AttachmentKind::Transcript)
            else {
                continue;
            };
            if self.authorize_replay(holder).is_ok() && self.mark_seen(holder.id.clone()) {
                let drawn_from = fields
                    .source_span
                    .filter(|_| fields.metadata_text(facts::SOURCE_KEY) == Some(&holder.id));
                let text = common::load_text_file(ctx, holder).await?.text()?;
                self.add(Transcript::new(
                    holder,
                    memory,
                    text,
                    spans.get(&memory.id).copied().or(drawn_from),
                ));
            }
        }
        if fields.source == turns::SOURCE
            && self.mark_seen(json!([memory.state.owner, fields.source_uri]).to_string())
        {
            let mut session = turns::load_session_turns(ctx, memory).await?;
            session.retain(|turn| self.authorize_replay(turn).is_ok());
            if let Some(transcript) = Transcript::from_turns(&session, memory) {
                self.add(transcript);
            }
        }
        Ok(())
    }
}

async fn replay(
    mut ctx: RequestContext,
    With(MemoryIdRequest { memory_id }, input): With<MemoryIdRequest, ReplayRequest>,
) -> Result<ReplayResponse> {
    ctx.caller = ctx.caller.acting_as(&ctx.app.config, "agent_id", input.agent_id.as_deref())?;
    let root = find(&ctx, "memory_id", &memory_id).await?;
    let mut collector = TranscriptCollector {
        ctx: &ctx,
        verbose: input.verbose,
        remaining_bytes: MAX_BYTES,
        seen: HashSet::new(),
        transcripts: Vec::new(),
    };
    collector.authorize_replay(&root)?;
    let memory_id = root.id.clone();
    let memories = collect_with_sources(&ctx, root, input.depth.unwrap_or(usize::MAX)).await?;
    for memory in memories.iter().take(MAX_MEMORIES) {
        collector.collect_for(memory).await?;
    }
    let mut transcripts = collector.transcripts;
    transcripts.sort_by_key(|transcript| transcript.created_at);
    let truncated = memories.len() > MAX_MEMORIES || transcripts.len() == MAX_TRANSCRIPTS;
    Ok(ReplayResponse { memory_id, count: transcripts.len(), transcripts, truncated })
}
