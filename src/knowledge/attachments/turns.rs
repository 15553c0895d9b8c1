//! Captures single turns of a chat. A turn is stored once, however often the host application sends it.

use std::time::Instant;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Family, Kind, Memory, Object, TenantId, Tier, Time, digest, into_object, metadata, rules, uuid_from,
};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, Reply, RequestContext};
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::recall::hits::top_hits;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_search::{Filter, Query};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::{self, Authoring};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

/// The `source` of a captured turn. Callers cannot set this value, so it identifies captured turns reliably.
pub(crate) const SOURCE: &str = "host";
const MAX_TURNS_REPLAYED: usize = 2000;

pub const CAPTURE_TURN: OpId<CaptureTurnRequest, CaptureTurnResponse> = OpId::new("capture_turn");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(CAPTURE_TURN, Access::Write, "Store one turn of a chat, once", capture)
            .route(Method::Post, "/capture_turn")
            .created()
            .or_status(200)
            .authoring(Authoring::Edits)
            .in_a_project()
            .holdable()
            .tool(Family::Lifecycle)
            .command("capture-turn", &[])
            .example(json!({ "host_session_id": "a41f", "host_turn_index": 0, "role": "user", "content": "Why are prices integers?" })),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct CaptureTurnRequest {
    /// The host's session id. With `host_turn_index` and `namespace`, it identifies the turn.
    pub host_session_id: String,
    pub host_turn_index: u32,
    /// The speaker's role, such as `user` or `assistant`.
    pub role: String,
    pub content: String,
    /// The host application, such as `claude-code`.
    pub host_kind: Option<String>,
    /// The host application's version.
    pub host_version: Option<String>,
    /// The tool calls made in the turn, as JSON objects.
    #[schema(value_type = Option<Vec<Object>>)]
    pub tool_calls: Option<Vec<Value>>,
    /// When the message was sent.
    pub timestamp_iso: Option<Time>,
    /// The host's base64 Ed25519 signature over the session id, turn index, role and content, joined by NUL.
    pub host_signature_b64: Option<String>,
    /// The host's base64 public key, which must be in `transcripts.host_keys`.
    pub host_pubkey_b64: Option<String>,
    /// The namespace to store the turn in.
    pub namespace: Option<String>,
    /// Any JSON object.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Object,
    /// Report whether the turn is already stored, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

string_enum! {
    TurnAttestation { Claimed, HostSigned }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CaptureTurnResponse {
    pub memory_id: String,
    /// Whether the turn was already stored, so nothing changed. Different text for the same turn is stored as
    /// a separate memory.
    pub dedup_hit: bool,
    pub layer: String,
    /// The attestation level of this request's host signature.
    pub attest_level: TurnAttestation,
    pub elapsed_ms: u128,
}

impl CaptureTurnRequest {
    fn verify_host_signature(&self, ctx: &RequestContext) -> Result<TurnAttestation> {
        let (signature, key) = match (&self.host_signature_b64, &self.host_pubkey_b64) {
            (None, None) => return Ok(TurnAttestation::Claimed),
            (Some(signature), Some(key)) => (
                keys::signature_from_field("host_signature_b64", signature)?,
                keys::from_field("host_pubkey_b64", key)?,
            ),
            _ => return Err(Error::invalid("host_signature_b64", "goes together with `host_pubkey_b64`")),
        };
        if !ctx.app.config.transcripts.host_keys.iter().any(|listed| keys::decode(listed) == Some(key)) {
            return Err(attestation::failed("this host's key is not among AI_MEMORY_HOST_KEYS"));
        }
        let message =
            [&*self.host_session_id, &self.host_turn_index.to_string(), &self.role, &self.content].join("\0");
        let verified = key.verify_strict(message.as_bytes(), &signature);
        verified
            .map(|()| TurnAttestation::HostSigned)
            .map_err(|_| attestation::failed("the host's signature is not over this turn"))
    }

    /// Returns the turn's deterministic memory id, followed by an older form without the namespace that
    /// stored turns may have. The ids are the same at every site, and differ by principal so that no
    /// principal can take the id of another's turn.
    fn memory_ids(&self, TenantId(tenant): TenantId, principal: &str, namespace: &str) -> [String; 2] {
        let session = self.host_session_id.as_bytes();
        let index = self.host_turn_index.to_be_bytes();
        let parts = [tenant.as_bytes(), principal.as_bytes(), session, &index, namespace.as_bytes()];
        [&parts[..], &parts[..4]].map(|parts| uuid_from(digest("ai-memory/turn/v1", parts)))
    }

    fn into_store_request(mut self) -> StoreRequest {
        let session = &self.host_session_id;
        let index = self.host_turn_index;
        let host = self.host_kind.as_deref().unwrap_or("unknown");
        let mut own = into_object(
            json!({ (metadata::HOST_TURN_INDEX.name): index, (metadata::ROLE.name): self.role, "host_kind": host, "host_version": self.host_version,
                "tool_calls": self.tool_calls, "timestamp_iso": self.timestamp_iso,
                "host_signature_b64": self.host_signature_b64, "host_pubkey_b64": self.host_pubkey_b64,
            }),
        );
        own.extend(
            ai_memory_core::model::Turn { conversation: session.clone(), position: Some(index) }
                .as_metadata(),
        );
        self.metadata.retain(|key, _| !own.contains_key(key));
        self.metadata.extend(own.into_iter().filter(|(_, value)| !value.is_null()));
        StoreRequest {
            title: Some(format!("{} turn {index}", self.role)),
            content: self.content,
            namespace: self.namespace,
            tier: Some(Tier::Long),
            kind: Some(Kind::Observation),
            tags: vec![format!("host:{host}"), format!("role:{}", self.role)],
            source_uri: Some(format!("doc:session/{session}")),
            metadata: self.metadata,
            ..StoreRequest::default()
        }
    }
}

async fn capture(ctx: RequestContext, turn: CaptureTurnRequest) -> Result<Reply<CaptureTurnResponse>> {
    let started = Instant::now();
    rules::short_text("host_session_id", &turn.host_session_id)?;
    rules::text("role", &turn.role, 64)?;
    turn.host_kind.iter().try_for_each(|kind| rules::text("host_kind", kind, 64))?;
    let attest_level = turn.verify_host_signature(&ctx)?;
    let dry_run = turn.dry_run;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let namespace = turn.namespace.clone().unwrap_or_else(|| ctx.app.config.storage.namespace().to_owned());
    let ids = turn.memory_ids(ctx.caller.tenant, &ctx.caller.principal, &namespace);
    let backdated_to = ai_memory_engine::import::rows::if_past(turn.timestamp_iso);
    let mut draft = Draft {
        id: Some(ids[0].clone()),
        backdated_to,
        allows_duplicate_title: true,
        ..Draft::from_request(&ctx, turn.into_store_request(), authorship)?
    };
    draft.fields.source = SOURCE.to_owned();
    // The lookup includes deleted turns, so that sending one again does not bring it back.
    let known = revisions::origins(&mut ctx.read().await?, &ids).await?;
    let stored = known
        .get_key_value(&ids[0])
        .or(known.get_key_value(&ids[1]).filter(|(_, it)| it.born_in == namespace));
    let mut dedup_hit = stored.is_some();
    let mut memory_id = stored.map_or(&ids[0], |(id, _)| id).clone();
    if dedup_hit && was_captured_with_other_text(&ctx, &memory_id, &draft).await? {
        // A host sends different text for the same turn when an answer is regenerated or a prompt is edited.
        // That text is stored under an id of its own.
        memory_id =
            uuid_from(digest("ai-memory/turn/v1", &[memory_id.as_bytes(), draft.fields.content.as_bytes()]));
        dedup_hit = !revisions::origins(&mut ctx.read().await?, &[memory_id.clone()]).await?.is_empty();
        draft.id = Some(memory_id.clone());
    }
    if !dedup_hit && !dry_run {
        let mut change_set = ChangeSet::default();
        change_set.create(&ctx.caller, draft);
        match change_set.commit(&ctx).await {
            Err(error) if error.code == Code::Conflict => dedup_hit = true,
            outcome => drop(outcome?),
        }
    }
    let response = CaptureTurnResponse {
        memory_id,
        dedup_hit,
        layer: "L4".to_owned(),
        attest_level,
        elapsed_ms: started.elapsed().as_millis(),
    };
    Ok(Reply::with_other_status_if(dedup_hit, response))
}

/// Whether the stored turn was captured with a text other than the draft's. A turn that was edited after
/// capture does not count, or resending it would bring its old text back.
async fn was_captured_with_other_text(ctx: &RequestContext, id: &str, draft: &Draft) -> Result<bool> {
    let stored = memories::load(&mut ctx.read().await?, &[id.to_owned()]).await?;
    Ok(stored.iter().map(Memory::fields).any(|it| it.version == 1 && it.content != draft.fields.content))
}

/// Loads the visible turns of a captured turn's session, in order. Returns none if `turn` is not a captured
/// turn.
pub(crate) async fn load_session_turns(ctx: &RequestContext, turn: &Memory) -> Result<Vec<Memory>> {
    let Some(source_uri) = turn.fields().source_uri.clone().filter(|_| turn.fields().source == SOURCE) else {
        return Ok(Vec::new());
    };
    let filter = Filter {
        source_uri: Some(source_uri),
        ..FilterParams::in_namespace(Some(turn.fields().namespace.clone())).into_index_filter(ctx)?
    };
    let found = top_hits(ctx, &Query::everything(), &filter, MAX_TURNS_REPLAYED)
        .await?
        .into_iter()
        .map(|found| found.memory);
    let mut turns =
        Vec::from_iter(found.filter(|it| {
            it.id != turn.id && it.state.owner == turn.state.owner && it.fields().source == SOURCE
        }));
    turns.push(turn.clone());
    turns.sort_by_key(|it| metadata::HOST_TURN_INDEX.get(&it.fields().metadata));
    Ok(turns)
}
