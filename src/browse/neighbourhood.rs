//! A part of the graph that is small enough to draw.

use std::collections::BTreeSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, Op, With};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::way::{Heading, Way};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{Below, Card};

const MAX_NODES: usize = 300;
const MAX_DEPTH: usize = 3;
const LINKS_PER_NODE: usize = 4;
const RECENT_LINKS: usize = 3000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "neighbourhood",
            Access::Read,
            "List the links around a memory, or the newest, with their ends",
            draw,
        )
        .route(Method::Get, "/neighbourhood")
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Extent {
    /// The memory in the middle. With it, `namespace` is not heeded.
    id: Option<String>,
    /// How many links away from it, in either direction: 1 by default, and at most 3.
    depth: Option<usize>,
    /// How many memories: 150 by default, and at most 300.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Neighbourhood {
    memories: Vec<Card>,
    /// Those that hold now.
    links: Vec<Link>,
    truncated: bool,
}

struct Drawing {
    room: usize,
    ids: BTreeSet<String>,
    links: Vec<Link>,
    truncated: bool,
}

impl Drawing {
    fn most_links(&self) -> usize {
        self.room * LINKS_PER_NODE
    }

    /// Takes the links whose ends fit, and gives the ids that are new.
    fn add(&mut self, links: Vec<Link>) -> Vec<String> {
        let mut added = Vec::new();
        self.truncated |= links.len() >= self.most_links();
        for link in links {
            let ends = [&link.source_id, &link.target_id];
            let new = Vec::from_iter(ends.into_iter().filter(|id| !self.ids.contains(*id)).cloned());
            let is_it = |known: &Link| {
                known.relation == link.relation && [&known.source_id, &known.target_id] == ends
            };
            if self.ids.len() + new.len() > self.room {
                self.truncated = true;
            } else if !self.links.iter().any(is_it) {
                self.ids.extend(new.iter().cloned());
                added.extend(new);
                self.links.push(link);
            }
        }
        added
    }

    fn newest(&self, query: Sql) -> Sql {
        query.push(" ORDER BY created_at DESC, source_id, target_id LIMIT ?").bind(self.most_links())
    }
}

async fn draw(call: Call, With(below, extent): With<Below, Extent>) -> Result<Neighbourhood> {
    let (depth, room) = (extent.depth.unwrap_or(1), extent.limit.unwrap_or(150).clamp(2, MAX_NODES));
    rules::require((1..=MAX_DEPTH).contains(&depth), "depth", format_args!("must be from 1 to {MAX_DEPTH}"))?;
    let mut drawing = Drawing { room, ids: BTreeSet::new(), links: Vec::new(), truncated: false };
    if let Some(id) = extent.id.filter(|id| !id.is_empty()) {
        let centre = ai_memory_engine::lookup::find(&call, "id", &id).await?;
        let mut edge = Vec::from_iter(centre.is_live(Time::now()).then_some(centre.id));
        drawing.ids.extend(edge.iter().cloned());
        let (way, mut conn) = (Way::of(call.caller.viewer()), call.read().await?);
        for _ in 0..depth {
            let from = std::mem::take(&mut edge);
            for heading in [Heading::Out, Heading::In].into_iter().filter(|_| !from.is_empty()) {
                let found = conn.map(drawing.newest(way.links(heading, &from)), links::decode).await?;
                edge.extend(drawing.add(found));
            }
        }
    } else {
        drawing.add(newest_links(&call, &below, &drawing).await?);
    }
    let mut ends = memories::load(&mut call.read().await?, &Vec::from_iter(drawing.ids)).await?;
    let viewer = call.caller.viewer();
    ends.retain(|memory| viewer.sees(memory) && memory.is_live(Time::now()));
    ends.sort_by(|a, b| a.id.cmp(&b.id));
    let is_there = |id: &String| ends.binary_search_by(|memory| memory.id.cmp(id)).is_ok();
    drawing.links.retain(|link| is_there(&link.source_id) && is_there(&link.target_id));
    let memories = ends.iter().map(|memory| Card::of(&call, memory)).collect();
    Ok(Neighbourhood { memories, links: drawing.links, truncated: drawing.truncated })
}

/// Checking a link's ends is what takes time, and the recent links are usually enough.
async fn newest_links(call: &Call, below: &Below, drawing: &Drawing) -> Result<Vec<Link>> {
    let (all, mut conn) = (between_live(call, below)?, call.read().await?);
    let recent = all.clone().push(
        " AND created_at >= (SELECT created_at FROM links WHERE tenant_id = @tenant \
         ORDER BY created_at DESC LIMIT 1 OFFSET ?)",
    );
    let found = conn.map(drawing.newest(recent.bind(RECENT_LINKS)), links::decode).await?;
    if found.len() == drawing.most_links() {
        return Ok(found);
    }
    conn.map(drawing.newest(all), links::decode).await
}

/// A query for the links that hold between two live memories which the caller sees here.
pub(crate) fn between_live(call: &Call, below: &Below) -> Result<Sql> {
    let mut query = links::holding(Sql::new(links::SELECT), Time::now());
    for end in ["source_id", "target_id"] {
        let probe =
            query.push(" AND (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = links.").push(end);
        query = below.live(call, probe)?.push(") = 1");
    }
    Ok(query)
}
