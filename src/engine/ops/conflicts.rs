//! Lists and resolves conflicts: concurrent edits of one memory at different sites that could not be merged.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, rules};
use ai_memory_core::string_enum;
use ai_memory_store::auth::{Access, Viewer};
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::revisions::{self, DecodedRevision};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::history::{PastRevision, to_past_revision};
use crate::app::{EXAMPLE_ID, Method, Op, OpId, Reply, RequestContext, With};
use crate::lookup::MemoryIdParams;
use crate::write;
use crate::write::change::{Alteration, MemoryChange};

pub const CONFLICTS: OpId<ConflictListRequest, ConflictListResponse> = OpId::new("conflicts");
pub const CONFLICT_RESOLVE: OpId<With<MemoryIdParams, ConflictResolveRequest>, ConflictResolveResponse> =
    OpId::new("conflict_resolve");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(CONFLICTS, Access::Read, "List the memories whose edits at two sites contradict", list)
            .route(Method::Get, "/conflicts")
            .for_users()
            .tool(Family::Other)
            .command("conflicts list", &[]),
        Op::new(CONFLICT_RESOLVE, Access::Write, "End a conflict, by choosing the version to keep", resolve)
            .route(Method::Post, "/conflicts/{id}/resolve")
            .for_users()
            .tool(Family::Other)
            .command("conflicts resolve", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct ConflictListRequest {
    /// Only in or below this namespace.
    namespace: Option<String>,
    /// The most conflicts to return. The default is 50.
    limit: Option<usize>,
}

string_enum! {
    /// The kind of conflict. `edits` means concurrent edits of one memory.
    ConflictKind { Edits }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ConflictListResponse {
    pub conflicts: Vec<Conflict>,
    pub count: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Conflict {
    pub kind: ConflictKind,
    /// The conflicting versions. The first is the one that reads currently return.
    pub versions: Vec<ConflictVersion>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ConflictVersion)]
pub struct ConflictVersion {
    /// The memory's id.
    pub id: String,
    /// The site where this version was written.
    pub site: String,
    #[serde(flatten)]
    pub revision: PastRevision,
}

async fn list(
    ctx: RequestContext,
    ConflictListRequest { namespace, limit }: ConflictListRequest,
) -> Result<ConflictListResponse> {
    namespace.iter().try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    let viewer = ctx.caller.viewer();
    let limit = ctx.page_size(limit, 50);
    let mut conn = ctx.read().await?;
    let restrict = |query: Sql| {
        Viewer::restrict_to_prefix(viewer.restrict(query), namespace.as_deref().unwrap_or_default())
    };

    let edited = restrict(memories::select().push(" AND rivals IS NOT NULL"))
        .push(" ORDER BY updated_at DESC, id LIMIT ?");
    let mut conflicts = Vec::new();
    for memory in conn.map(edited.bind(limit), memories::decode).await? {
        let rivals = memory.rivals.iter().flat_map(|rivals| rivals.revisions.iter().rev());
        let leaves: Vec<_> =
            [&memory.revision].into_iter().chain(rivals).map(|leaf| (&memory.id, leaf)).collect();
        let mut shown = revisions::load_decoded(&mut conn, &leaves).await?;
        // Show the first version as readers get it: the head, merged with the other versions' non-conflicting
        // edits.
        for head in shown.iter_mut().take(1) {
            head.revision.state = memory.state.clone();
        }
        conflicts.push(Conflict {
            kind: ConflictKind::Edits,
            versions: shown.into_iter().map(to_conflict_version).collect(),
        });
    }
    Ok(ConflictListResponse { count: conflicts.len(), conflicts })
}

fn to_conflict_version(shown: DecodedRevision) -> ConflictVersion {
    ConflictVersion {
        id: shown.memory_id.clone(),
        site: shown.revision.site.clone(),
        revision: to_past_revision(shown),
    }
}

#[derive(Deserialize, ToSchema)]
pub struct ConflictResolveRequest {
    /// The id, or id prefix, of the revision to keep. The default is the head revision.
    revision: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ConflictResolveResponse {
    pub id: String,
    /// The kind of conflict that was resolved. Absent if there was no conflict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved: Option<ConflictKind>,
    pub version: i64,
}

async fn resolve(
    ctx: RequestContext,
    With(target, ConflictResolveRequest { revision }): With<MemoryIdParams, ConflictResolveRequest>,
) -> Result<Reply<ConflictResolveResponse>> {
    let ctx = ctx.with_admin_view();
    let mut memory = target.find(&ctx).await?;
    let resolved = memory.rivals.as_ref().map(|_| ConflictKind::Edits);
    if resolved.is_some() || revision.is_some() {
        let change =
            MemoryChange::alter_if_unchanged(&ctx.caller, &memory, Alteration::Resolve { keep: revision });
        memory = write::commit(&ctx, change).await?.memory;
    }
    let version = memory.fields().version;
    Ok(Reply::with_version(ConflictResolveResponse { version, id: memory.id, resolved }, version))
}
