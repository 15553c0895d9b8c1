//! Exports a memory's history, links and journal entries as a forensic bundle.

use std::collections::BTreeSet;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{AttachmentKind, Relation, Revision, rules};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::db::{Conn, IDS_PER_QUERY};
use ai_memory_store::journal::{self, Cursor, Entry, RecordKind, StoredEntry};
use ai_memory_store::tables::{links, memories, revisions};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::SigningKey;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::bundle::{EVENTS, ForensicBundle, JournalExcerpt, MEMORIES, VERIFICATION, VerificationKeys};

const MAX_MEMORIES: usize = 1000;

pub const EXPORT_FORENSIC_BUNDLE: OpId<ForensicBundleRequest, ForensicBundleResponse> =
    OpId::new("export_forensic_bundle");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            EXPORT_FORENSIC_BUNDLE,
            Access::Admin,
            "Pack a memory's signed history, to verify offline",
            export,
        )
        .route(Method::Get, "/memories/{memory_id}/forensic-bundle")
        .command("export-forensic-bundle", &[])
        .scans()
        .example(json!({ "memory_id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ForensicBundleRequest {
    /// The memory's id, or a unique prefix of it.
    memory_id: String,
    /// Also include the memories that this memory reflects on or derives from, recursively.
    #[serde(default)]
    include_reflections: bool,
    /// Also include the transcripts that the bundled memories came from.
    #[serde(default)]
    include_transcripts: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ForensicBundleResponse {
    pub memory_id: String,
    pub memories: usize,
    pub signer: String,
    /// The tar file, in base64.
    pub bundle: String,
}

pub(super) fn site_key(ctx: &RequestContext) -> Result<&SigningKey> {
    let keyless =
        || Error::conflict("this site has no key to sign with; set AI_MEMORY_KEY_DIR to a writable folder");
    ctx.app.writer.signers().site.as_ref().ok_or_else(keyless)
}

async fn export(ctx: RequestContext, request: ForensicBundleRequest) -> Result<ForensicBundleResponse> {
    let ctx = ctx.with_admin_view();
    let viewer = ctx.caller.viewer();
    let key = site_key(&ctx)?;
    let mut conn = ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let root = memories::find(&mut conn, &viewer, "memory_id", &request.memory_id).await?.id;

    let mut bundle = ForensicBundle::default();
    let mut ids = BTreeSet::from([root.clone()]);
    let mut pending = vec![root.clone()];
    let mut revision_ids = Vec::new();
    let mut signers = BTreeSet::new();
    while let Some(id) = pending.pop() {
        let history = revisions::load_sealed_history(&mut conn, &id).await?;
        revision_ids.extend(history.iter().map(|sealed| sealed.id.clone()));
        let readable = history.iter().flat_map(|sealed| serde_json::from_str::<Revision>(&sealed.body));
        signers.extend(readable.filter_map(|revision| Some(revision.proof?.agent_id)));
        bundle.add(format!("{MEMORIES}{id}.json"), &history)?;

        let edges = links::visible_links(&mut conn, &viewer, &id, usize::MAX).await?;
        let sources = edges
            .iter()
            .filter(|link| request.include_reflections && Relation::LINEAGE.contains(&link.relation));
        let mut more = Vec::from_iter(sources.map(|link| link.target_id.clone()));
        if request.include_transcripts {
            let containers = edges.iter().filter(|link| link.relation == Relation::DecomposesInto);
            let containers =
                memories::load(&mut conn, &Vec::from_iter(containers.map(|link| link.source_id.clone())))
                    .await?;
            more.extend(
                containers
                    .into_iter()
                    .filter(|it| it.fields().attachment_kind() == Some(AttachmentKind::Transcript))
                    .map(|it| it.id),
            );
        }
        pending.extend(more.into_iter().filter(|other| ids.insert(other.clone())));
        rules::require(
            ids.len() <= MAX_MEMORIES,
            "include_reflections",
            format_args!("reaches more than {MAX_MEMORIES} memories"),
        )?;
        bundle.add(format!("edges/{id}.json"), &edges)?;
    }
    add_journal_excerpts(&mut bundle, &mut conn, &revision_ids).await?;

    let bound = keys::bound_to(&mut conn, signers.into_iter().collect()).await?;
    drop(conn);
    let site_keys: BTreeSet<String> =
        TrustedKeys::load_for_request(&ctx.app.config)?.sites.iter().map(keys::encode).collect();
    let verification = VerificationKeys {
        tenant: ctx.caller.tenant,
        agent_keys: bound.into_iter().map(|bound| (bound.principal, keys::encode(&bound.key))).collect(),
        site_keys: site_keys.into_iter().collect(),
    };
    bundle.add(VERIFICATION.to_owned(), &verification)?;
    let bundle = STANDARD.encode(bundle.sign_and_pack(&root, key)?);
    let memories = ids.len();
    ctx.commit(Entry::new(
        &ctx.caller.principal,
        RecordKind::Disclosure,
        "bundle",
        ids.into_iter().collect(),
    ))
    .await?;
    Ok(ForensicBundleResponse {
        memory_id: root,
        memories,
        signer: keys::encode(&key.verifying_key()),
        bundle,
    })
}

async fn add_journal_excerpts(
    bundle: &mut ForensicBundle,
    conn: &mut Conn,
    revision_ids: &[String],
) -> Result<()> {
    let mut entries = Vec::new();
    for ids in revision_ids.chunks(IDS_PER_QUERY) {
        entries.extend(
            conn.map(journal::TABLE.select().push(" AND digest").in_list(ids), StoredEntry::decode).await?,
        );
    }
    entries.sort_by_key(|entry| entry.position);
    entries.dedup_by_key(|entry| entry.stamp);
    for first in entries {
        let mut excerpt = JournalExcerpt {
            commit_start: journal::start_of_commit(conn, first.position).await?,
            previous_hash: hex::encode(Cursor::default().hash),
            entries: Vec::new(),
        };
        let mut scan = journal::TABLE.scan();
        scan.after = vec![(first.position - 2).into()];
        'commit: while let Some(rows) = scan.next_rows(conn).await? {
            for entry in rows.iter().map(StoredEntry::decode) {
                match entry? {
                    entry if entry.position < first.position => excerpt.previous_hash = entry.hash,
                    entry if entry.stamp == first.stamp => excerpt.entries.push(entry),
                    _ => break 'commit,
                }
            }
        }
        bundle.add(format!("{EVENTS}{:012}.json", first.position), &excerpt)?;
    }
    Ok(())
}
