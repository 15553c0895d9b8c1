//! Long texts that an agent puts aside, and keeps only a short reference to.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Carrier, Family, Memory, Tier, Time, UnixTime, rules};
use ai_memory_engine::app::{Call, Method, Op};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use data_encoding::BASE32_NOPAD;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::carried;

const MAX_BYTES: usize = 1 << 20;
const PREVIEW_BYTES: usize = 200;

pub fn ops() -> Vec<Op> {
    let text = "The build log, all 4000 lines of it.";
    vec![
        Op::new("offload", Access::Write, "Put a long text aside, for a short id", offload)
            .route(Method::Post, "/offloads")
            .created()
            .authoring(Authoring::Edits)
            .holdable()
            .bulky()
            .tool(Family::Power)
            .command("offload", &["content"])
            .says("{ref_id}")
            .example(json!({ "content": text })),
        Op::new("deref", Access::Read, "Read an offloaded text", deref)
            .route(Method::Get, "/offloads/{ref_id}")
            .tool(Family::Power)
            .command("deref", &["ref_id"])
            .example(json!({ "ref_id": reference_to(text) })),
    ]
}

fn reference_to(text: &str) -> String {
    format!("ofl_{}", BASE32_NOPAD.encode(&Sha256::digest(text)[..8]))
}

#[derive(Serialize, Deserialize, PartialEq)]
struct Label {
    ref_id: String,
    sha256: String,
}

/// The caller's own come first.
async fn under(call: &Call, ref_id: &str, namespace: Option<String>) -> Result<Vec<(Memory, Label)>> {
    let mut found =
        carried::mentioning::<Label>(call, Carrier::Offload, namespace, &json!(ref_id).to_string()).await?;
    found.retain(|(_, label)| label.ref_id == ref_id);
    found.sort_by_key(|(memory, _)| memory.state.owner != call.caller.principal);
    Ok(found)
}

#[derive(Deserialize, ToSchema)]
struct Offload {
    /// Up to 1 MiB.
    content: String,
    /// `auto` by default.
    namespace: Option<String>,
    /// Without it, it is kept for good.
    ttl_seconds: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Offloaded {
    ref_id: String,
    content_sha256: String,
    stored_at: UnixTime,
    namespace: String,
    /// The memory that holds it, to share or delete.
    memory_id: String,
    /// Absent if it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Time>,
}

async fn offload(call: Call, Offload { mut content, namespace, ttl_seconds }: Offload) -> Result<Offloaded> {
    ttl_seconds
        .map(rules::ttl_secs)
        .transpose()
        .map_err(|_| Error::invalid("ttl_seconds", "must be from 1 second to a year"))?;
    let authorship = Authorship::of_composition(&call, "offload").await?;
    let (file, namespace) =
        (carried::pack_text(&call, &mut content, MAX_BYTES)?, namespace.unwrap_or("auto".into()));
    let (label, expires_at) = (
        Label { ref_id: reference_to(&content), sha256: file.sha256.clone() },
        ttl_seconds.map(|it| Time::now().plus_seconds(it)),
    );
    let is_its_twin =
        |(memory, other): &(Memory, Label)| memory.state.owner == call.caller.principal && *other == label;
    let mut bundle = Bundle::default();
    match under(&call, &label.ref_id, Some(namespace.clone())).await?.into_iter().find(is_its_twin) {
        // Whoever offloaded it before may still count on it.
        Some((twin, _)) => bundle.changes.push(MemoryChange::amend(
            &call.caller,
            &twin,
            ("offload", authorship.alongside()),
            |it| {
                it.expires_at = it.expires_at.zip(expires_at).map(|(old, new)| old.max(new));
            },
        )),
        None => {
            let heading =
                format!("An offloaded text of {} bytes, which `deref` reads. It starts:", file.size);
            let write = json!({
                "title": label.ref_id, "content": carried::preview(&heading, &content, PREVIEW_BYTES),
                "namespace": namespace, "tier": Tier::Long, "priority": 1,
            });
            let mut draft = Draft { shares_title: true, ..Draft::composed(&call, write, authorship)? };
            draft.fields.expires_at = expires_at;
            carried::attach(&mut draft, Carrier::Offload, &label, vec![file])?;
            bundle.create(&call.caller, draft);
        }
    }
    let Memory { id: memory_id, state, .. } = bundle.commit(&call).await?.remove(0);
    let stored_at = state.fields.created_at.instant.into();
    Ok(Offloaded {
        ref_id: label.ref_id,
        content_sha256: label.sha256,
        stored_at,
        namespace,
        memory_id,
        expires_at: state.fields.expires_at,
    })
}

#[derive(Deserialize, ToSchema)]
struct Reference {
    /// As `offload` gave it.
    ref_id: String,
}

#[derive(Serialize, ToSchema)]
struct OffloadedText {
    ref_id: String,
    content: String,
    stored_at: UnixTime,
    sha256: String,
}

async fn deref(call: Call, Reference { ref_id }: Reference) -> Result<OffloadedText> {
    rules::short_text("ref_id", &ref_id)?;
    let mut failure = Error::not_found(format_args!("the offloaded text `{ref_id}`"));
    for (memory, _) in under(&call, &ref_id, None).await? {
        let file = carried::text_file(&call, &memory).await?;
        match file.text().ok().filter(|content| reference_to(content) == ref_id) {
            Some(content) => {
                let stored_at = memory.fields().created_at.instant.into();
                return Ok(OffloadedText { ref_id, content, stored_at, sha256: file.sha256 });
            }
            None => {
                failure = Error::conflict(format!(
                    "`{ref_id}` no longer matches its hash: it was purged or damaged"
                ))
            }
        }
    }
    Err(failure)
}
