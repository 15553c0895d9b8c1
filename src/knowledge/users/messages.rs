//! The `user_messages` operation, which keeps the turns of a user's conversation and the facts in them.

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    DEFAULT_CONVERSATION, Kind, Memory, Object, TURN_FAMILY_PREFIX, Time, Turn, fence, metadata, rules,
    split_at_gaps, truncate_bytes,
};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Credential};
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::facts::{self, Learnt};
use super::{EXAMPLE_USER, UserParams};
use crate::redaction;

const MAX_MESSAGES: usize = 1000;
const MAX_INSTRUCTIONS_BYTES: usize = 8000;
/// A resent history is looked for among this many stored turns for each of its own.
const SEARCHED_PER_TURN: usize = 4;
/// One exchange may well be said twice, but not more.
const MIN_SCATTERED_TURNS: usize = 3;
/// The roles of the messages that a program wrote. They say nothing about the user.
const SKIPPED_ROLES: [&str; 4] = ["system", "developer", "tool", "function"];
pub(super) const USER_ROLE: &str = "user";

pub const USER_MESSAGES: OpId<With<UserParams, MessagesRequest>, MessagesResponse> =
    OpId::new("user_messages");

pub fn ops() -> Vec<Op> {
    let message =
        json!({ "role": "user", "content": "I live in Lisbon, and I prefer prices in integer cents." });
    vec![
        Op::new(USER_MESSAGES, Access::Write, "Remember an end user's messages, and the facts in them", add)
            .route(Method::Post, "/users/{user_id}/messages")
            .created()
            .for_users()
            .authoring(Authoring::Creates)
            .lenient_in(&["messages"])
            .redacting("messages")
            .command("users add", &["user_id"])
            .example(json!({ "user_id": EXAMPLE_USER, "messages": [message] })),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct MessagesRequest {
    /// Up to 1000 messages, oldest first.
    pub messages: Vec<Message>,
    /// The conversation that the messages continue.
    pub conversation_id: Option<String>,
    /// Your own keys, for every turn and fact.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Object,
    /// When the messages were said, unless they have times of their own. The default is now.
    pub created_at: Option<Time>,
    pub namespace: Option<String>,
    /// With false, only the turns are kept.
    pub infer: Option<bool>,
    /// What the LLM should keep. The default is the policy's `extraction_instructions`.
    pub instructions: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[schema(as = UserMessage)]
pub struct Message {
    /// `user` or `assistant`. The messages of `system`, `developer` and `tool` are skipped.
    pub role: String,
    /// The text. Of a list of parts, the texts are kept.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    pub content: Value,
    /// The speaker's name.
    pub name: Option<String>,
    #[serde(alias = "timestamp")]
    pub created_at: Option<Time>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Object>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MessagesResponse {
    pub user_id: String,
    pub conversation_id: String,
    /// The ids of the turns that were stored.
    pub turns: Vec<String>,
    /// How many messages were empty, a program's, or stored by an earlier call.
    pub skipped: usize,
    /// How many messages had a secret or a control character removed.
    pub redacted: usize,
    #[serde(flatten)]
    pub learnt: Learnt,
}

/// A message that is ready to be stored as one memory.
struct NewTurn {
    role: String,
    name: Option<String>,
    text: String,
    at: Option<Time>,
    metadata: Object,
}

impl NewTurn {
    fn is_stored_as(&self, memory: &Memory) -> bool {
        let fields = memory.fields();
        fields.content == self.text
            && metadata::ROLE.text(&fields.metadata) == Some(&self.role)
            && self.at.is_none_or(|at| at == fields.created_at.instant)
    }

    fn into_draft(
        self,
        ctx: &RequestContext,
        conversation: &str,
        namespace: &str,
        authorship: &Authorship,
    ) -> Result<Draft> {
        let mut metadata = Turn { conversation: conversation.to_owned(), position: None }.as_metadata();
        metadata::FAMILY.set(&mut metadata, format!("{TURN_FAMILY_PREFIX}{conversation}"));
        metadata::ROLE.set(&mut metadata, &self.role);
        self.name.iter().for_each(|name| metadata::SPEAKER.set(&mut metadata, name));
        let request = StoreRequest {
            title: Some(self.name.unwrap_or(self.role)),
            content: self.text,
            namespace: Some(namespace.to_owned()),
            kind: Some(Kind::Conversation),
            metadata,
            own_metadata: Some(self.metadata),
            ..StoreRequest::default()
        };
        let draft = Draft::from_request(ctx, request, authorship.clone())?;
        Ok(Draft { allows_duplicate_title: true, backdated_to: self.at, ..draft })
    }
}

/// Returns the text of a message's content, in the shapes of OpenAI's and Anthropic's APIs.
fn text_of(field: &str, content: &Value) -> Result<String> {
    rules::require(
        content.is_string() || content.is_array() || content.is_null(),
        field,
        "must be a text, or a list of parts",
    )?;
    let parts = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice).iter();
    let spoken = parts.filter(|part| part["type"].as_str().is_none_or(|kind| kind.ends_with("text")));
    Ok(Vec::from_iter(spoken.filter_map(|part| part.as_str().or(part["text"].as_str()))).join("\n"))
}

/// The turns of a request, and how many of its messages were redacted or skipped.
struct Cleaned {
    turns: Vec<NewTurn>,
    redacted: usize,
    skipped: usize,
}

impl MessagesRequest {
    fn clean(&self, ctx: &RequestContext) -> Result<Cleaned> {
        let (mut turns, mut redacted, mut skipped) = (Vec::new(), 0, 0);
        let now = Time::now();
        for (index, message) in self.messages.iter().enumerate() {
            let field = |name: &str| format!("messages[{index}].{name}");
            rules::short_text(&field("role"), &message.role)?;
            let role = match message.role.trim().to_lowercase().as_str() {
                "human" => USER_ROLE.to_owned(),
                "ai" | "model" => "assistant".to_owned(),
                role => role.to_owned(),
            };
            let sent = text_of(&field("content"), &message.content)?;
            // A prompt that was built from a context must not store that context again.
            let said = fence::without_injected(&sent);
            let text = redaction::clean_message(ctx, &said);
            if SKIPPED_ROLES.contains(&role.as_str()) || text.trim().is_empty() {
                skipped += 1;
                continue;
            }
            redacted += usize::from(text != said);
            let at = message.created_at.or(self.created_at);
            rules::timestamp(&field("created_at"), at)?;
            let name = message.name.as_ref().map(|name| redaction::clean_message(ctx, name));
            let name =
                name.map(|name| truncate_bytes(name.trim(), 128).to_owned()).filter(|name| !name.is_empty());
            let own = Object::from_iter(
                self.metadata.clone().into_iter().chain(message.metadata.clone().unwrap_or_default()),
            );
            rules::no_nul(&own)?;
            let metadata = redaction::clean_metadata(ctx, own)?;
            let parts = split_at_gaps(&text, rules::MAX_CONTENT_BYTES).map(|part| text[part].trim());
            turns.extend(parts.filter(|part| !part.is_empty()).map(|part| NewTurn {
                role: role.clone(),
                name: name.clone(),
                text: part.to_owned(),
                // A time ahead of this clock comes from another clock or zone, and is no reason to lose the turn.
                at: at.filter(|at| *at <= now),
                metadata: metadata.clone(),
            }));
        }
        Ok(Cleaned { turns, redacted, skipped })
    }
}

/// Counts the leading turns that the conversation already has, as when an agent sends its whole history after
/// each reply. One turn alone may well be said twice, so it counts only if it is dated or followed by new ones.
fn count_resent(turns: &[NewTurn], stored: &[Memory]) -> usize {
    let overlaps = |count: &usize| {
        let tail = &stored[stored.len() - count..];
        turns.iter().zip(tail).all(|(turn, memory)| turn.is_stored_as(memory))
    };
    if turns.len() == 1 && turns[0].at.is_none() {
        return 0;
    }
    let at_the_end = (1..=turns.len().min(stored.len())).rev().find(overlaps).unwrap_or(0);
    // A reply that was generated again, or another chat's turns, may lie between those of a history.
    let mut rest = stored.iter();
    let scattered = turns.iter().take_while(|turn| rest.any(|memory| turn.is_stored_as(memory))).count();
    at_the_end.max(if scattered >= MIN_SCATTERED_TURNS { scattered } else { 0 })
}

async fn add(
    ctx: RequestContext,
    With(user, request): With<UserParams, MessagesRequest>,
) -> Result<MessagesResponse> {
    rules::at_most("messages", request.messages.len(), MAX_MESSAGES)?;
    let conversation = request.conversation_id.as_deref().unwrap_or(DEFAULT_CONVERSATION);
    rules::text("conversation_id", conversation, 512)?;
    let namespace = request.namespace.as_deref().unwrap_or(ctx.app.config.storage.namespace());
    rules::namespace("namespace", namespace)?;
    if let Some(instructions) = &request.instructions {
        rules::text("instructions", instructions, MAX_INSTRUCTIONS_BYTES)?;
        rules::require(
            ctx.caller.credential() != Credential::UserToken,
            "instructions",
            "cannot be given with a user's token",
        )?;
    }
    let authorship = Authorship::verify_before_redaction(&ctx).await?;
    let Cleaned { mut turns, redacted, skipped } = request.clean(&ctx)?;

    let family = format!("{TURN_FAMILY_PREFIX}{conversation}");
    let query = memories::of_user_and_family(
        memories::live(memories::select(), Time::now()),
        Some(&user.user_id),
        &family,
    );
    let query = user.restrict(&ctx, query).push(" AND namespace = ? ORDER BY updated_at DESC LIMIT ?");
    let mut earlier = ctx
        .read()
        .await?
        .map(query.bind(namespace).bind(SEARCHED_PER_TURN * turns.len()), memories::decode)
        .await?;
    earlier.reverse();
    let resent = count_resent(&turns, &earlier);

    let mut change_set = ChangeSet::default();
    for turn in turns.drain(resent..) {
        change_set.create(&ctx.caller, turn.into_draft(&ctx, conversation, namespace, &authorship)?);
    }
    // The turns are committed first, so that no failure of the LLM can lose them.
    let stored = if change_set.changes.is_empty() { Vec::new() } else { change_set.commit(&ctx).await? };
    let source = facts::Source {
        user: &user,
        namespace,
        instructions: request.instructions.as_deref(),
        authorship: &authorship,
    };
    let to_read = if request.infer == Some(false) { &[][..] } else { &stored };
    Ok(MessagesResponse {
        learnt: facts::learn(&ctx, &source, earlier.last(), to_read).await?,
        user_id: user.user_id,
        conversation_id: conversation.to_owned(),
        turns: stored.into_iter().map(|turn| turn.id).collect(),
        skipped: skipped + resent,
        redacted,
    })
}
