//! Messages between agents. A message is a private memory that is addressed to its recipient.

use ai_memory_core::error::Result;
use ai_memory_core::model::rules::{self, MAX_CONTENT_BYTES};
use ai_memory_core::model::{
    Family, INBOX_PREFIX, Memory, SHARED_COPY_PREFIX, Source, Tier, Time, into_object,
};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext};
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_engine::{embedding, governance, write};
use ai_memory_store::acl::principals;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

const MAX_MESSAGES: usize = 500;

pub const NOTIFY: OpId<NotifyRequest, NotifyResponse> = OpId::new("notify");
pub const INBOX: OpId<InboxRequest, InboxResponse> = OpId::new("inbox");
pub const SHARE: OpId<ShareRequest, ShareResponse> = OpId::new("share");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(NOTIFY, Access::Write, "Leave a message in another agent's inbox", notify)
            .route(Method::Post, "/notify")
            .created()
            .authoring(Authoring::Edits)
            .holdable()
            .aliases(&[("to", "target_agent_id"), ("subject", "title"), ("content", "payload"), ("body", "payload")])
            .tool(Family::Other)
            .ignoring(&["metadata", "namespace"])
            .command("notify", &[])
            .prints("sent {id} to {to}")
            .example(json!({ "target_agent_id": "ana", "title": "Review", "payload": "The invoice fix is ready." })),
        Op::new(INBOX, Access::Read, "Read the messages that were left for you, newest first", inbox)
            .route(Method::Get, "/inbox")
            .tool(Family::Power)
            .command("inbox", &[]),
        Op::new(SHARE, Access::Write, "Give another agent a copy of a memory", share)
            .route(Method::Post, "/share")
            .authoring(Authoring::Edits)
            .holdable()
            .aliases(&[("memory_id", "source_memory_id"), ("target_agent", "target_agent_id")])
            .tool(Family::Power)
            .command("share", &[])
            .prints("{target_agent_id} now has the copy {shared_memory_id}")
            .example(json!({ "source_memory_id": EXAMPLE_ID, "target_agent_id": "ana" })),
    ]
}

async fn send(ctx: &RequestContext, to: &str, request: StoreRequest) -> Result<Memory> {
    rules::agent_id("target_agent_id", to)?;
    rules::namespace("target_agent_id", request.namespace.as_deref().unwrap_or_default())?;
    // With a shared key or no key, principals need no registration, so any recipient's name is valid.
    let is_known =
        ctx.caller.identity.holder.is_none() || principals::is_known(&mut ctx.read().await?, to).await?;
    rules::require(is_known, "target_agent_id", format_args!("there is no principal `{to}`"))?;
    let draft = Draft::addressed_to(ctx, to, request, Authorship::verify_composed(ctx).await?)?;
    let memory = write::commit(ctx, MemoryChange::create(&ctx.caller, draft)).await?.memory;
    embedding::embed_after_write(ctx, &memory).await;
    Ok(memory)
}

#[derive(Deserialize, ToSchema)]
pub struct NotifyRequest {
    /// The principal that receives the message.
    target_agent_id: String,
    /// The message's subject. The default is the start of its text.
    title: Option<String>,
    /// The message's text.
    payload: String,
    /// The message's priority, from 1 to 10. The default is 5.
    priority: Option<i64>,
    /// The message's tier. The default is `long`.
    tier: Option<Tier>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NotifyResponse {
    pub id: String,
    pub from: String,
    pub to: String,
    pub namespace: String,
    pub tier: Tier,
    pub delivered_at: Time,
    /// When the message expires. Absent if it never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
}

async fn notify(
    ctx: RequestContext,
    NotifyRequest { target_agent_id: to, title, payload, priority, tier }: NotifyRequest,
) -> Result<NotifyResponse> {
    rules::text("payload", &payload, MAX_CONTENT_BYTES)?;
    let request = StoreRequest {
        title,
        content: payload,
        namespace: Some(format!("{INBOX_PREFIX}{to}")),
        priority,
        tier,
        source: Some(Source::Notify),
        ..StoreRequest::default()
    };
    let Memory { id, state, updated_at, .. } = send(&ctx, &to, request).await?;
    Ok(NotifyResponse {
        id,
        from: state.owner,
        to,
        namespace: state.fields.namespace,
        tier: state.fields.tier,
        delivered_at: updated_at,
        expires_at: state.fields.expires_at,
    })
}

#[derive(Deserialize, ToSchema)]
pub struct InboxRequest {
    /// The principal whose inbox to read. Only the operator may name another principal.
    agent_id: Option<String>,
    /// Return only unread messages.
    #[serde(default)]
    unread_only: bool,
    /// Mark the returned messages as read. Recalling a message also marks it read.
    #[serde(default)]
    mark_read: bool,
    /// The most messages to return, up to 500. The default is 50.
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Message {
    pub id: String,
    /// The principal that sent the message.
    pub from: String,
    pub title: String,
    pub payload: String,
    pub priority: u8,
    pub tier: Tier,
    pub created_at: Time,
    pub read: bool,
    pub access_count: i64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct InboxResponse {
    pub agent_id: String,
    pub namespace: String,
    pub count: usize,
    pub unread_only: bool,
    pub messages: Vec<Message>,
}

async fn inbox(
    ctx: RequestContext,
    InboxRequest { agent_id, unread_only, mark_read, limit }: InboxRequest,
) -> Result<InboxResponse> {
    let reader = ctx.caller.reading_as(&ctx.app.config, "agent_id", agent_id.as_deref())?;
    let namespace = format!("{INBOX_PREFIX}{}", reader.principal);
    let query = reader.viewer().restrict(memories::live(memories::select(), Time::now()));
    let query = query.push(" AND namespace = ? AND target = ?").bind(&namespace).bind(&reader.principal);
    let query = query
        .push(if unread_only { " AND access_count = 0" } else { "" })
        .push(" ORDER BY created_at DESC, id LIMIT ?");
    let found =
        ctx.read().await?.map(query.bind(limit.unwrap_or(50).min(MAX_MESSAGES)), memories::decode).await?;
    if mark_read {
        let unread = found.iter().filter(|memory| memory.usage.access_count == 0);
        ctx.app.accesses.record(reader.tenant, unread.map(|memory| memory.id.clone()));
        ctx.app.flush_accesses(ctx.caller.tenant).await?;
    }
    let message = |Memory { id, state, usage, .. }: Memory| Message {
        id,
        from: state.owner,
        title: state.fields.title,
        payload: state.fields.content,
        priority: state.fields.priority,
        tier: state.fields.tier,
        created_at: state.fields.created_at.instant,
        read: usage.access_count > 0,
        access_count: usage.access_count,
    };
    Ok(InboxResponse {
        agent_id: reader.principal,
        namespace,
        count: found.len(),
        unread_only,
        messages: found.into_iter().map(message).collect(),
    })
}

#[derive(Deserialize, ToSchema)]
pub struct ShareRequest {
    /// The memory to copy.
    source_memory_id: String,
    /// The principal that gets the copy.
    target_agent_id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ShareResponse {
    pub shared_memory_id: String,
    pub source_memory_id: String,
    pub target_namespace: String,
    pub target_agent_id: String,
    pub from_agent_id: String,
    /// When the copy expires, which is when its source does. Absent if neither expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
}

async fn share(
    ctx: RequestContext,
    ShareRequest { source_memory_id, target_agent_id }: ShareRequest,
) -> Result<ShareResponse> {
    let source = find_live(&ctx, "source_memory_id", &source_memory_id).await?;
    let from_agent_id = ctx.caller.principal.clone();
    governance::require_unchanged_since_held(&ctx.caller, &source)?;
    rules::no_attachments("source_memory_id", &source)?;
    let fields = source.fields();
    let clearance = ctx.caller.acl.rights_of(&target_agent_id).standing.clearance;
    rules::require(
        fields.classification.unwrap_or_default() <= clearance,
        "target_agent_id",
        format_args!("`{target_agent_id}` is not cleared to read this memory"),
    )?;
    let request = StoreRequest {
        title: Some(fields.title.clone()),
        content: fields.content.clone(),
        namespace: Some(format!("{SHARED_COPY_PREFIX}{from_agent_id}→{target_agent_id}")),
        tier: Some(fields.tier),
        expires_at: fields.expires_at,
        tags: fields.tags.clone(),
        priority: Some(fields.priority.into()),
        confidence: Some(fields.confidence),
        kind: Some(fields.memory_kind),
        classification: fields.classification,
        metadata: into_object(
            json!({ "shared_from_memory_id": source.id, "shared_from_agent_id": from_agent_id }),
        ),
        ..StoreRequest::default()
    };
    let Memory { id, state, .. } = send(&ctx, &target_agent_id, request).await?;
    Ok(ShareResponse {
        expires_at: source.fields().expires_at,
        shared_memory_id: id,
        source_memory_id: source.id,
        target_namespace: state.fields.namespace,
        target_agent_id,
        from_agent_id,
    })
}
