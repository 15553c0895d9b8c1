//! The `mirror` operation, with which a client keeps a local copy of a project in sync with the store.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{MemoryView, Relation, covers, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::{links, memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::select_in_project;
use crate::sessions::{EXAMPLE_PROJECT, ProjectRef, is_own_or_shared, with_project_options};

const ROWS_PER_PAGE: usize = 200;
pub const MAX_MISSED_IDS: usize = 1000;

pub const MIRROR: OpId<With<ProjectRef, MirrorRequest>, MirrorResponse> = OpId::new("mirror");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            MIRROR,
            Access::Read,
            "Page through a project's memories, archived too, and their links",
            mirror,
        ))
        .excluding(&[("missed", &["after"])])
        .route(Method::Post, "/mirror")
        .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct MirrorRequest {
    /// The `next` cursor of the previous page.
    pub after: Option<String>,
    /// Instead of returning a page, report which of these memory ids (up to 1000) once belonged to the
    /// project.
    pub missed: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Tie)]
pub struct MirrorLink {
    pub source_id: String,
    pub relation: Relation,
    pub target_id: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct MirrorResponse {
    pub project: String,
    /// One page of the project's memories, excluding inferred notes and memories with attached files.
    pub memories: Vec<MemoryView>,
    /// The links from this page's memories to memories that you may read.
    pub links: Vec<MirrorLink>,
    /// The cursor to pass as `after` for the next page. Null on the last page.
    pub next: Option<String>,
    /// The ids in `missed` whose memories were deleted, moved or made unreadable to you. The other ids were
    /// never in this project.
    pub gone: Vec<String>,
}

async fn mirror(
    ctx: RequestContext,
    With(project_ref, request): With<ProjectRef, MirrorRequest>,
) -> Result<MirrorResponse> {
    let project = project_ref.resolve(&ctx)?;
    let mut conn = ctx.read().await?;
    if let Some(mut gone) = request.missed {
        rules::at_most("missed", gone.len(), MAX_MISSED_IDS)?;
        let origins = revisions::origins(&mut conn, &gone).await?;
        let may_know = ctx.caller.require_can_contribute(&project.0).is_ok();
        gone.retain(|id| origins.get(id).is_some_and(|it| may_know && covers(&project.0, &it.born_in)));
        return Ok(MirrorResponse { project: project.0, gone, ..MirrorResponse::default() });
    }
    let query = select_in_project(&ctx, &project).push(" AND id > ? ORDER BY id LIMIT ?");
    let mut page =
        conn.map(query.bind(request.after.unwrap_or_default()).bind(ROWS_PER_PAGE), memories::decode).await?;
    let next = page.get(ROWS_PER_PAGE - 1).map(|last| last.id.clone());
    page.retain(|memory| {
        is_own_or_shared(&ctx.caller, memory)
            && memory.fields().attachment_kind().is_none()
            && !memory.fields().is_inferred()
    });
    let ids = Vec::from_iter(page.iter().map(|memory| memory.id.clone()));
    let mut links = links::incident_to(&mut conn, &ids).await?;
    links.retain(|(id, link)| *id == link.source_id && link.valid_until.is_none());
    let targets = Vec::from_iter(links.iter().map(|(_, link)| link.target_id.clone()));
    let targets = memories::load(&mut conn, &targets).await?;
    let viewer = ctx.caller.viewer();
    let seen = HashSet::<String>::from_iter(targets.into_iter().filter(|it| viewer.sees(it)).map(|it| it.id));
    let links = links.into_iter().map(|(_, it)| MirrorLink {
        source_id: it.source_id,
        relation: it.relation,
        target_id: it.target_id,
    });
    Ok(MirrorResponse {
        project: project.0,
        memories: page.into_iter().map(Into::into).collect(),
        links: links.filter(|link| seen.contains(&link.target_id)).collect(),
        next,
        gone: Vec::new(),
    })
}
