//! One turn of a chat, stored once however often its host sends it.

use std::time::Instant;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Family, Kind, Memory, Object, TenantId, Tier, Time, digest, members, rules, uuid_from,
};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op};
use ai_memory_engine::recall::filters::Filters;
use ai_memory_engine::recall::hits::best;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_engine::write::draft::Draft;
use ai_memory_search::{Filter, Query};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::{self, Authoring};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

/// Callers cannot give this source, so only a captured turn has it.
pub(crate) const SOURCE: &str = "host";
const MAX_TURNS_REPLAYED: usize = 2000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("capture_turn", Access::Write, "Store one turn of a chat, once", capture)
            .route(Method::Post, "/capture_turn")
            .created()
            .or_status(200, |answer| answer["dedup_hit"] == true)
            .authoring(Authoring::Edits)
            .in_a_project()
            .holdable()
            .tool(Family::Lifecycle)
            .command("capture-turn", &[])
            .example(json!({ "host_session_id": "a41f", "host_turn_index": 0, "role": "user", "content": "Why are prices integers?" })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Turn {
    /// With the index and the namespace, it names the turn.
    host_session_id: String,
    host_turn_index: u32,
    /// Such as `user` or `assistant`.
    role: String,
    content: String,
    /// Such as `claude-code`.
    host_kind: Option<String>,
    host_version: Option<String>,
    #[schema(value_type = Option<Vec<Object>>)]
    tool_calls: Option<Vec<Value>>,
    /// When it was said.
    timestamp_iso: Option<Time>,
    /// Ed25519, over the session, index, role and content, joined by NUL.
    host_signature_b64: Option<String>,
    /// One of `transcripts.host_keys`.
    host_pubkey_b64: Option<String>,
    namespace: Option<String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Object,
    /// Say whether it is stored already, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

words! {
    TurnAttestation { Claimed, HostSigned }
}

#[derive(Serialize, ToSchema)]
struct Captured {
    memory_id: String,
    /// Whether it was stored before. If so, nothing has changed. Another text for that turn is kept beside it.
    dedup_hit: bool,
    layer: &'static str,
    /// Of this request.
    attest_level: TurnAttestation,
    elapsed_ms: u128,
}

impl Turn {
    fn attestation(&self, call: &Call) -> Result<TurnAttestation> {
        let (signature, key) = match (&self.host_signature_b64, &self.host_pubkey_b64) {
            (None, None) => return Ok(TurnAttestation::Claimed),
            (Some(signature), Some(key)) => (
                keys::signature_from_field("host_signature_b64", signature)?,
                keys::from_field("host_pubkey_b64", key)?,
            ),
            _ => return Err(Error::invalid("host_signature_b64", "goes together with `host_pubkey_b64`")),
        };
        if !call.app.config.transcripts.host_keys.iter().any(|listed| keys::decode(listed) == Some(key)) {
            return Err(attestation::failed("this host's key is not among AI_MEMORY_HOST_KEYS"));
        }
        let message =
            [&*self.host_session_id, &self.host_turn_index.to_string(), &self.role, &self.content].join("\0");
        let verified = key.verify_strict(message.as_bytes(), &signature);
        verified
            .map(|()| TurnAttestation::HostSigned)
            .map_err(|_| attestation::failed("the host's signature is not over this turn"))
    }

    /// The same at every site, and another for each principal, so that none can take a turn's place. Stored turns
    /// may have an id that leaves out the namespace, and that comes second.
    fn ids(&self, TenantId(tenant): TenantId, principal: &str, namespace: &str) -> [String; 2] {
        let (session, index) = (self.host_session_id.as_bytes(), self.host_turn_index.to_be_bytes());
        let parts = [tenant.as_bytes(), principal.as_bytes(), session, &index, namespace.as_bytes()];
        [&parts[..], &parts[..4]].map(|parts| uuid_from(digest("ai-memory/turn/v1", parts)))
    }

    fn into_write(mut self) -> Value {
        let (session, index, host) =
            (&self.host_session_id, self.host_turn_index, self.host_kind.as_deref().unwrap_or("unknown"));
        let mut own = members(
            json!({ "host_turn_index": index, "role": self.role, "host_kind": host, "host_version": self.host_version,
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
        json!({
            "title": format!("{} turn {index}", self.role), "content": self.content, "namespace": self.namespace, "tier": Tier::Long,
            "kind": Kind::Observation, "tags": [format!("host:{host}"), format!("role:{}", self.role)],
            "source_uri": format!("doc:session/{session}"), "metadata": self.metadata,
        })
    }
}

async fn capture(call: Call, turn: Turn) -> Result<Captured> {
    let started = Instant::now();
    rules::short_text("host_session_id", &turn.host_session_id)?;
    rules::text("role", &turn.role, 64)?;
    turn.host_kind.iter().try_for_each(|kind| rules::text("host_kind", kind, 64))?;
    let (attest_level, dry_run) = (turn.attestation(&call)?, turn.dry_run);
    let authorship = Authorship::of_composition(&call, "capture_turn").await?;
    let namespace = turn.namespace.clone().unwrap_or_else(|| call.app.config.storage.namespace().to_owned());
    let ids = turn.ids(call.caller.tenant, &call.caller.principal, &namespace);
    let dated = ai_memory_engine::import::foreign::if_past(turn.timestamp_iso);
    let mut draft = Draft {
        id: Some(ids[0].clone()),
        dated,
        shares_title: true,
        ..Draft::composed(&call, turn.into_write(), authorship)?
    };
    draft.fields.source = SOURCE.to_owned();
    // One that was deleted counts too, and so stays deleted.
    let known = revisions::origins(&mut call.read().await?, &ids).await?;
    let stored = known
        .get_key_value(&ids[0])
        .or(known.get_key_value(&ids[1]).filter(|(_, it)| it.born_in == namespace));
    let (mut dedup_hit, mut memory_id) = (stored.is_some(), stored.map_or(&ids[0], |(id, _)| id).clone());
    if dedup_hit && was_captured_with_another_text(&call, &memory_id, &draft).await? {
        // A host sends that when an answer is generated again, or a prompt is edited.
        memory_id =
            uuid_from(digest("ai-memory/turn/v1", &[memory_id.as_bytes(), draft.fields.content.as_bytes()]));
        dedup_hit = !revisions::origins(&mut call.read().await?, &[memory_id.clone()]).await?.is_empty();
        draft.id = Some(memory_id.clone());
    }
    if !dedup_hit && !dry_run {
        let mut bundle = Bundle::default();
        bundle.create(&call.caller, draft);
        match bundle.commit(&call).await {
            Err(error) if error.code == Code::Conflict => dedup_hit = true,
            outcome => drop(outcome?),
        }
    }
    Ok(Captured {
        memory_id,
        dedup_hit,
        layer: "L4",
        attest_level,
        elapsed_ms: started.elapsed().as_millis(),
    })
}

/// An edit that was made here since does not count, or sending the turn again would bring its old text back.
async fn was_captured_with_another_text(call: &Call, id: &str, draft: &Draft) -> Result<bool> {
    let stored = memories::load(&mut call.read().await?, &[id.to_owned()]).await?;
    Ok(stored.iter().map(Memory::fields).any(|it| it.version == 1 && it.content != draft.fields.content))
}

/// For a captured turn, the turns of its session that the caller sees, in order.
pub(crate) async fn session_of(call: &Call, turn: &Memory) -> Result<Vec<Memory>> {
    let Some(source_uri) = turn.fields().source_uri.clone().filter(|_| turn.fields().source == SOURCE) else {
        return Ok(Vec::new());
    };
    let filter = Filter {
        source_uri: Some(source_uri),
        ..Filters::in_namespace(Some(turn.fields().namespace.clone())).for_index(call)?
    };
    let found = best(call, &Query::everything(), &filter, MAX_TURNS_REPLAYED)
        .await?
        .into_iter()
        .map(|found| found.memory);
    let mut turns =
        Vec::from_iter(found.filter(|it| {
            it.id != turn.id && it.state.owner == turn.state.owner && it.fields().source == SOURCE
        }));
    turns.push(turn.clone());
    turns.sort_by_key(|it| it.fields().metadata.get("host_turn_index").and_then(Value::as_u64));
    Ok(turns)
}
