use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{ById, EXAMPLE_ID};
use crate::access::{Access, Caller, Meter};
use crate::app::{Call, Decree, Method, Op};
use crate::error::{Error, Result};
use crate::journal::Commit;
use crate::model::{Family, Memory, Relation, rules};
use crate::records::links::{self, Link};
use crate::records::memories;
use crate::roster::quotas::Tally;

const OLD_NAMES: &[(&str, &str)] = &[("from", "source_id"), ("to", "target_id"), ("rel_type", "relation")];

pub fn ops() -> Vec<Op> {
    let ends = json!({ "source_id": EXAMPLE_ID, "target_id": "7c1d9e42-08b3-4f5a-b6d7-2e9a1c3f5b80" });
    vec![
        Op::new("link", Access::Write, "Relate one memory to another", link)
            .route(Method::Post, "/links")
            .created()
            .aliases(OLD_NAMES)
            .tool(Family::Graph)
            .command("link", &["source_id", "target_id"])
            .shorts(&[('r', "relation")])
            .says("linked {source_id} {relation} {target_id}")
            .example(ends.clone()),
        Op::new("unlink", Access::Write, "Remove every link from one memory to another", unlink)
            .route(Method::Delete, "/links")
            .aliases(OLD_NAMES)
            .tool(Family::Other)
            .command("unlink", &["source_id", "target_id"])
            .example(ends),
        Op::new("get_links", Access::Read, "List a memory's links, in both directions", get_links)
            .route(Method::Get, "/links/{id}")
            .tool(Family::Graph)
            .command("links", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Edge {
    /// The memory that the link starts from.
    source_id: String,
    /// The memory that it points to.
    target_id: String,
    #[serde(default)]
    relation: Relation,
}

impl Edge {
    async fn ends(&self, commit: &mut Commit, caller: &Caller) -> Result<(Memory, Memory)> {
        let viewer = caller.viewer();
        let source = memories::find_live(commit.conn(), &viewer, "source_id", &self.source_id).await?;
        Ok((source, memories::find_live(commit.conn(), &viewer, "target_id", &self.target_id).await?))
    }
}

#[derive(Serialize, ToSchema)]
struct Linked {
    linked: bool,
    #[serde(flatten)]
    link: Link,
}

async fn link(call: Call, edge: Edge) -> Result<Linked> {
    Ok(Linked { linked: true, link: call.decide(Linking(edge)).await? })
}

struct Linking(Edge);

impl Decree for Linking {
    type Outcome = Link;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Link> {
        let Self(edge) = self;
        let (source, target) = edge.ends(commit, caller).await?;
        rules::require(source.id != target.id, "target_id", "a memory cannot be linked to itself")?;
        if !caller.may_change(&source) {
            return Err(Error::forbidden(format!("only its owner may link from memory `{}`", source.id)));
        }
        let existing = links::between(commit.conn(), &source.id, &target.id).await?;
        match existing.into_iter().find(|link| link.relation == edge.relation) {
            Some(same) => Ok(same),
            None => stage_link(commit, caller, &source, edge.relation, &target.id).await,
        }
    }
}

pub(super) async fn stage_link(
    commit: &mut Commit,
    caller: &Caller,
    source: &Memory,
    relation: Relation,
    target_id: &str,
) -> Result<Link> {
    Meter::charge(commit, caller, &source.fields().namespace, Tally { links: 1, ..Tally::default() }).await?;
    let link = Link {
        source_id: source.id.clone(),
        target_id: target_id.to_owned(),
        relation,
        created_at: commit.stamp(),
        observed_by: caller.agent.clone(),
    };
    links::REGISTER.put(commit, &caller.principal, "link", link.encode(None));
    Ok(link)
}

#[derive(Serialize, ToSchema)]
struct Unlinked {
    /// Whether there was any link.
    deleted: bool,
}

async fn unlink(call: Call, edge: Edge) -> Result<Unlinked> {
    Ok(Unlinked { deleted: call.decide(Unlinking(edge)).await? })
}

struct Unlinking(Edge);

impl Decree for Unlinking {
    type Outcome = bool;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<bool> {
        let Self(edge) = self;
        let (source, target) = edge.ends(commit, caller).await?;
        if !caller.may_change(&source) && !caller.may_change(&target) {
            return Err(Error::forbidden("only the owner of one of its ends may remove a link"));
        }
        let existing = links::between(commit.conn(), &source.id, &target.id).await?;
        for link in &existing {
            let removed_at = Some(commit.stamp());
            links::REGISTER.put(commit, &caller.principal, "unlink", link.encode(removed_at));
        }
        Ok(!existing.is_empty())
    }
}

#[derive(Serialize, ToSchema)]
struct Links {
    links: Vec<Link>,
    count: usize,
}

async fn get_links(call: Call, target: ById) -> Result<Links> {
    let links = of(&call, &target.find_live(&call).await?).await?;
    Ok(Links { count: links.len(), links })
}

pub(super) async fn of(call: &Call, memory: &Memory) -> Result<Vec<Link>> {
    links::around(
        &mut call.read().await?,
        &call.caller.viewer(),
        &memory.id,
        call.app.config.limits.max_page_size,
    )
    .await
}
