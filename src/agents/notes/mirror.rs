//! What a client needs to keep a copy of a project level with the store.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{MemoryView, Relation, covers, rules};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::{links, memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::in_project;
use crate::sessions::{EXAMPLE_PROJECT, Place, concerns, placed};

const PAGE: usize = 200;
pub const MAX_ASKED: usize = 1000;

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "mirror",
            Access::Read,
            "Page through a project's memories, archived too, and their links",
            mirror,
        ))
        .excluding(&[("missed", &["after"])])
        .route(Method::Post, "/mirror")
        .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Mirroring {
    /// The `next` of the page before.
    after: Option<String>,
    /// Instead of a page: which of these ids, up to 1000, were once the project's.
    missed: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Tie {
    pub source_id: String,
    pub relation: Relation,
    pub target_id: String,
}

#[derive(Default, Serialize, ToSchema)]
struct Mirrored {
    project: String,
    /// Without those that carry files.
    memories: Vec<MemoryView>,
    /// From these to what you may read.
    links: Vec<Tie>,
    /// Null on the last page.
    next: Option<String>,
    /// Of `missed`. They were deleted, moved or closed to you, whereas the others were never here.
    gone: Vec<String>,
}

async fn mirror(call: Call, With(place, asked): With<Place, Mirroring>) -> Result<Mirrored> {
    let (project, mut conn) = (place.resolve(&call)?, call.read().await?);
    if let Some(mut gone) = asked.missed {
        rules::at_most("missed", gone.len(), MAX_ASKED)?;
        let origins = revisions::origins(&mut conn, &gone).await?;
        let may_know = call.caller.require_part_in(&project.0).is_ok();
        gone.retain(|id| origins.get(id).is_some_and(|it| may_know && covers(&project.0, &it.born_in)));
        return Ok(Mirrored { project: project.0, gone, ..Mirrored::default() });
    }
    let query = in_project(&call, &project).push(" AND id > ? ORDER BY id LIMIT ?");
    let mut page = conn.map(query.bind(asked.after.unwrap_or_default()).bind(PAGE), memories::decode).await?;
    let next = page.get(PAGE - 1).map(|last| last.id.clone());
    page.retain(|memory| concerns(&call.caller, memory) && memory.fields().carrier().is_none());
    let ids = Vec::from_iter(page.iter().map(|memory| memory.id.clone()));
    let mut links = links::touching(&mut conn, &ids).await?;
    links.retain(|(id, link)| *id == link.source_id && link.valid_until.is_none());
    let targets = Vec::from_iter(links.iter().map(|(_, link)| link.target_id.clone()));
    let (targets, viewer) = (memories::load(&mut conn, &targets).await?, call.caller.viewer());
    let seen = HashSet::<String>::from_iter(targets.into_iter().filter(|it| viewer.sees(it)).map(|it| it.id));
    let links = links.into_iter().map(|(_, it)| Tie {
        source_id: it.source_id,
        relation: it.relation,
        target_id: it.target_id,
    });
    Ok(Mirrored {
        project: project.0,
        memories: page.into_iter().map(Into::into).collect(),
        links: links.filter(|link| seen.contains(&link.target_id)).collect(),
        next,
        gone: Vec::new(),
    })
}
