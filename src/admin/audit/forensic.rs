//! Gathers a memory's history, links and journal entries into a bundle.

use std::collections::BTreeSet;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Carrier, Relation, Revision, rules};
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, Op};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::db::{Conn, IDS_PER_QUERY};
use ai_memory_store::journal::{self, Chained, Cursor, Entry, RecordKind};
use ai_memory_store::tables::{links, memories, revisions};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::SigningKey;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::bundle::{Bundle, EVENTS, Excerpt, MEMORIES, VERIFICATION, Verification};

const MAX_MEMORIES: usize = 1000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "export_forensic_bundle",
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
struct Subject {
    /// The memory's id, or a unique prefix of it.
    memory_id: String,
    /// Also pack the memories that it reflects on or derives from, and theirs in turn.
    #[serde(default)]
    include_reflections: bool,
    /// Also pack the transcripts that those memories came from.
    #[serde(default)]
    include_transcripts: bool,
}

#[derive(Serialize, ToSchema)]
struct Packed {
    memory_id: String,
    memories: usize,
    signer: String,
    /// The tar file, in base64.
    bundle: String,
}

pub(super) fn site_key(call: &Call) -> Result<&SigningKey> {
    let keyless =
        || Error::conflict("this site has no key to sign with; set AI_MEMORY_KEY_DIR to a writable folder");
    call.app.writer.signers().site.as_ref().ok_or_else(keyless)
}

async fn export(call: Call, subject: Subject) -> Result<Packed> {
    let call = call.overseeing();
    let (viewer, key) = (call.caller.viewer(), site_key(&call)?);
    let mut conn = call.app.db.read_consistently(call.caller.tenant).await?;
    let root = memories::find(&mut conn, &viewer, "memory_id", &subject.memory_id).await?.id;

    let (mut bundle, mut ids, mut pending) =
        (Bundle::default(), BTreeSet::from([root.clone()]), vec![root.clone()]);
    let (mut revision_ids, mut signers) = (Vec::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        let history = revisions::sealed(&mut conn, &id).await?;
        revision_ids.extend(history.iter().map(|sealed| sealed.id.clone()));
        let readable = history.iter().flat_map(|sealed| serde_json::from_str::<Revision>(&sealed.body));
        signers.extend(readable.filter_map(|revision| Some(revision.proof?.agent_id)));
        bundle.add(format!("{MEMORIES}{id}.json"), &history)?;

        let edges = links::around(&mut conn, &viewer, &id, usize::MAX).await?;
        let sources = edges
            .iter()
            .filter(|link| subject.include_reflections && Relation::LINEAGE.contains(&link.relation));
        let mut more = Vec::from_iter(sources.map(|link| link.target_id.clone()));
        if subject.include_transcripts {
            let wholes = edges.iter().filter(|link| link.relation == Relation::DecomposesInto);
            let wholes =
                memories::load(&mut conn, &Vec::from_iter(wholes.map(|link| link.source_id.clone()))).await?;
            more.extend(
                wholes
                    .into_iter()
                    .filter(|it| it.fields().carrier() == Some(Carrier::Transcript))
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
    add_events(&mut bundle, &mut conn, &revision_ids).await?;

    let bound = keys::bound_to(&mut conn, signers.into_iter().collect()).await?;
    drop(conn);
    let site_keys: BTreeSet<String> = Trust::of(&call.app.config)?.sites.iter().map(keys::encode).collect();
    let verification = Verification {
        tenant: call.caller.tenant,
        agent_keys: bound.into_iter().map(|bound| (bound.principal, keys::encode(&bound.key))).collect(),
        site_keys: site_keys.into_iter().collect(),
    };
    bundle.add(VERIFICATION.to_owned(), &verification)?;
    let (bundle, memories) = (STANDARD.encode(bundle.seal(&root, key)?), ids.len());
    call.commit(Entry::new(
        &call.caller.principal,
        RecordKind::Disclosure,
        "bundle",
        ids.into_iter().collect(),
    ))
    .await?;
    Ok(Packed { memory_id: root, memories, signer: keys::encode(&key.verifying_key()), bundle })
}

async fn add_events(bundle: &mut Bundle, conn: &mut Conn, revision_ids: &[String]) -> Result<()> {
    let mut entries = Vec::new();
    for ids in revision_ids.chunks(IDS_PER_QUERY) {
        entries.extend(
            conn.map(journal::TABLE.select().push(" AND digest").within(ids), Chained::decode).await?,
        );
    }
    entries.sort_by_key(|entry| entry.position);
    entries.dedup_by_key(|entry| entry.stamp);
    for first in entries {
        let mut excerpt = Excerpt {
            commit_start: journal::start_of_commit(conn, first.position).await?,
            previous_hash: hex::encode(Cursor::default().hash),
            entries: Vec::new(),
        };
        let mut scan = journal::TABLE.scan();
        scan.after = vec![(first.position - 2).into()];
        'commit: while let Some(rows) = scan.next_rows(conn).await? {
            for entry in rows.iter().map(Chained::decode) {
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
