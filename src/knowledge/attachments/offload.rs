//! Offloading: an agent stores a long text, and keeps only a short reference to it in its context.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{AttachmentKind, Family, Memory, Tier, Time, UnixTime, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use data_encoding::BASE32_NOPAD;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::common;

const MAX_BYTES: usize = 1 << 20;
const PREVIEW_BYTES: usize = 200;

pub const OFFLOAD: OpId<OffloadRequest, OffloadResponse> = OpId::new("offload");
pub const DEREF: OpId<DerefRequest, DerefResponse> = OpId::new("deref");

pub fn ops() -> Vec<Op> {
    let text = "The build log, all 4000 lines of it.";
    vec![
        Op::new(OFFLOAD, Access::Write, "Put a long text aside, for a short id", offload)
            .route(Method::Post, "/offloads")
            .created()
            .authoring(Authoring::Edits)
            .holdable()
            .large_body()
            .tool(Family::Power)
            .command("offload", &["content"])
            .prints("{ref_id}")
            .example(json!({ "content": text })),
        Op::new(DEREF, Access::Read, "Read an offloaded text", deref)
            .route(Method::Get, "/offloads/{ref_id}")
            .tool(Family::Power)
            .command("deref", &["ref_id"])
            .example(json!({ "ref_id": ref_id_for(text) })),
    ]
}

fn ref_id_for(text: &str) -> String {
    format!("ofl_{}", BASE32_NOPAD.encode(&Sha256::digest(text)[..8]))
}

#[derive(Serialize, Deserialize, PartialEq)]
struct OffloadLabel {
    ref_id: String,
    sha256: String,
}

/// Loads the visible offloads that have this reference id, the caller's own first.
async fn find_by_ref_id(
    ctx: &RequestContext,
    ref_id: &str,
    namespace: Option<String>,
) -> Result<Vec<(Memory, OffloadLabel)>> {
    let mut found = common::find_containing::<OffloadLabel>(
        ctx,
        AttachmentKind::Offload,
        namespace,
        &json!(ref_id).to_string(),
    )
    .await?;
    found.retain(|(_, label)| label.ref_id == ref_id);
    found.sort_by_key(|(memory, _)| memory.state.owner != ctx.caller.principal);
    Ok(found)
}

#[derive(Deserialize, ToSchema)]
pub struct OffloadRequest {
    /// The text to offload, up to 1 MiB.
    content: String,
    /// The namespace to store the text in. The default is `auto`.
    namespace: Option<String>,
    /// Seconds until the text expires. By default it never does.
    ttl_seconds: Option<i64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct OffloadResponse {
    pub ref_id: String,
    pub content_sha256: String,
    pub stored_at: UnixTime,
    pub namespace: String,
    /// The id of the memory that holds the text. Use it to share or delete the text.
    pub memory_id: String,
    /// When the text expires. Absent if it never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
}

async fn offload(
    ctx: RequestContext,
    OffloadRequest { mut content, namespace, ttl_seconds }: OffloadRequest,
) -> Result<OffloadResponse> {
    ttl_seconds
        .map(rules::ttl_secs)
        .transpose()
        .map_err(|_| Error::invalid("ttl_seconds", "must be from 1 second to a year"))?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let file = common::pack_text(&ctx, &mut content, MAX_BYTES)?;
    let namespace = namespace.unwrap_or("auto".into());
    let label = OffloadLabel { ref_id: ref_id_for(&content), sha256: file.sha256.clone() };
    let expires_at = ttl_seconds.map(|it| Time::now().plus_seconds(it));
    let is_duplicate = |(memory, other): &(Memory, OffloadLabel)| {
        memory.state.owner == ctx.caller.principal && *other == label
    };
    let mut change_set = ChangeSet::default();
    match find_by_ref_id(&ctx, &label.ref_id, Some(namespace.clone())).await?.into_iter().find(is_duplicate) {
        // The text is already offloaded. Its expiry is only ever extended, because the earlier offloader may
        // still rely on it.
        Some((existing, _)) => change_set.changes.push(MemoryChange::amend(
            &ctx.caller,
            &existing,
            "offload",
            authorship.for_same_request(),
            |it| {
                it.expires_at = it.expires_at.zip(expires_at).map(|(old, new)| old.max(new));
            },
        )),
        None => {
            let heading =
                format!("An offloaded text of {} bytes, which `deref` reads. It starts:", file.size);
            let request = StoreRequest {
                title: Some(label.ref_id.clone()),
                content: common::preview(&heading, &content, PREVIEW_BYTES),
                namespace: Some(namespace.clone()),
                tier: Some(Tier::Long),
                priority: Some(1),
                ..StoreRequest::default()
            };
            let mut draft =
                Draft { allows_duplicate_title: true, ..Draft::from_request(&ctx, request, authorship)? };
            draft.fields.expires_at = expires_at;
            common::attach(&mut draft, AttachmentKind::Offload, &label, vec![file])?;
            change_set.create(&ctx.caller, draft);
        }
    }
    let Memory { id: memory_id, state, .. } = change_set.commit(&ctx).await?.remove(0);
    let stored_at = state.fields.created_at.instant.into();
    Ok(OffloadResponse {
        ref_id: label.ref_id,
        content_sha256: label.sha256,
        stored_at,
        namespace,
        memory_id,
        expires_at: state.fields.expires_at,
    })
}

#[derive(Deserialize, ToSchema)]
pub struct DerefRequest {
    /// The `ref_id` that `offload` returned.
    ref_id: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DerefResponse {
    pub ref_id: String,
    pub content: String,
    pub stored_at: UnixTime,
    pub sha256: String,
}

async fn deref(ctx: RequestContext, DerefRequest { ref_id }: DerefRequest) -> Result<DerefResponse> {
    rules::short_text("ref_id", &ref_id)?;
    let mut failure = Error::not_found(format_args!("the offloaded text `{ref_id}`"));
    for (memory, _) in find_by_ref_id(&ctx, &ref_id, None).await? {
        let file = common::load_text_file(&ctx, &memory).await?;
        match file.text().ok().filter(|content| ref_id_for(content) == ref_id) {
            Some(content) => {
                let stored_at = memory.fields().created_at.instant.into();
                return Ok(DerefResponse { ref_id, content, stored_at, sha256: file.sha256 });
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
