//! The edits of one memory that sites made without knowing of each other, and that could not be merged.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, rules};
use ai_memory_core::words;
use ai_memory_store::auth::{Access, Viewer};
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::revisions::{self, Shown};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::history::{PastRevision, past_revision};
use crate::app::{Call, EXAMPLE_ID, Method, Op, With};
use crate::lookup::ById;
use crate::write;
use crate::write::change::{Alteration, MemoryChange};

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "conflicts",
            Access::Read,
            "List the memories that sites edited at once, in ways that contradict",
            list,
        )
        .route(Method::Get, "/conflicts")
        .tool(Family::Other)
        .command("conflicts list", &[]),
        Op::new(
            "conflict_resolve",
            Access::Write,
            "End a conflict, by choosing the version to keep",
            resolve,
        )
        .route(Method::Post, "/conflicts/{id}/resolve")
        .tool(Family::Other)
        .command("conflicts resolve", &["id"])
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Selection {
    /// Only in or below this namespace.
    namespace: Option<String>,
    /// 50 by default.
    limit: Option<usize>,
}

words! {
    /// `edits` of one memory.
    ConflictKind { Edits }
}

#[derive(Serialize, ToSchema)]
struct Conflicts {
    conflicts: Vec<Conflict>,
    count: usize,
}

#[derive(Serialize, ToSchema)]
struct Conflict {
    kind: ConflictKind,
    /// The first is what readers now get.
    versions: Vec<Version>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ConflictVersion)]
struct Version {
    /// The memory's.
    id: String,
    /// Where it was written.
    site: String,
    #[serde(flatten)]
    revision: PastRevision,
}

async fn list(call: Call, Selection { namespace, limit }: Selection) -> Result<Conflicts> {
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let (viewer, limit, mut conn) = (call.caller.viewer(), call.page_size(limit, 50), call.read().await?);
    let in_reach =
        |query: Sql| Viewer::under(viewer.restrict(query), namespace.as_deref().unwrap_or_default());

    let edited = in_reach(memories::select().push(" AND rivals IS NOT NULL"))
        .push(" ORDER BY updated_at DESC, id LIMIT ?");
    let mut conflicts = Vec::new();
    for memory in conn.map(edited.bind(limit), memories::decode).await? {
        let rivals = memory.rivals.iter().flat_map(|rivals| rivals.revisions.iter().rev());
        let leaves: Vec<_> =
            [&memory.revision].into_iter().chain(rivals).map(|leaf| (&memory.id, leaf)).collect();
        let mut shown = revisions::shown(&mut conn, &leaves).await?;
        // Readers get the head with the other versions' uncontested edits.
        shown.iter_mut().take(1).for_each(|head| head.revision.state = memory.state.clone());
        conflicts
            .push(Conflict { kind: ConflictKind::Edits, versions: shown.into_iter().map(version).collect() });
    }
    Ok(Conflicts { count: conflicts.len(), conflicts })
}

fn version(shown: Shown) -> Version {
    Version { id: shown.memory_id.clone(), site: shown.revision.site.clone(), revision: past_revision(shown) }
}

#[derive(Deserialize, ToSchema)]
struct Choice {
    /// Of a memory's edits, the one to keep, or a prefix of it. By default, the one that readers now get.
    revision: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Resolved {
    id: String,
    /// Absent if there was no conflict.
    #[serde(skip_serializing_if = "Option::is_none")]
    resolved: Option<ConflictKind>,
    version: i64,
}

async fn resolve(call: Call, With(target, Choice { revision }): With<ById, Choice>) -> Result<Resolved> {
    let call = call.overseeing();
    let mut memory = target.find(&call).await?;
    let resolved = memory.rivals.as_ref().map(|_| ConflictKind::Edits);
    if resolved.is_some() || revision.is_some() {
        let change =
            MemoryChange::alter_unchanged(&call.caller, &memory, Alteration::Resolve { keep: revision });
        memory = write::commit(&call, change).await?.memory;
    }
    Ok(Resolved { version: memory.fields().version, id: memory.id, resolved })
}
