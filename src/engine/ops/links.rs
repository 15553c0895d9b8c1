//! Making, removing and listing links.

use std::collections::HashSet;
use std::sync::Arc;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Act, Family, Memory, Relation, Time, rules};
use ai_memory_core::words;
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::auth::{Access, Caller, Meter};
use ai_memory_store::db::Conn;
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::links::{self, LINK, Link, UNLINK};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::way::{Heading, NODES_PER_STEP, Validity, Way};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::app::{App, Call, Decree, EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op, With};
use crate::governance::{self, Deed, hooks};
use crate::lookup::{ById, find_live};
use crate::write::invalidation;

const MAX_REFLECTION_LINKS: usize = 10_000;
pub const OLD_NAMES: &[(&str, &str)] =
    &[("from", "source_id"), ("to", "target_id"), ("rel_type", "relation")];

pub fn ops() -> Vec<Op> {
    let ends = json!({ "source_id": EXAMPLE_ID, "target_id": OTHER_EXAMPLE_ID });
    vec![
        Op::new("link", Access::Write, "Relate one memory to another", link)
            .route(Method::Post, "/links")
            .created()
            .holdable()
            .aliases(OLD_NAMES)
            .tool(Family::Graph)
            .command("link", &["source_id", "target_id"])
            .shorts(&[('r', "relation")])
            .says("linked {source_id} {relation} {target_id}")
            .example(ends.clone()),
        Op::new("unlink", Access::Write, "Remove the links from one memory to another", unlink)
            .route(Method::Delete, "/links")
            .holdable()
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

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Edge {
    /// The memory that the link starts from.
    pub source_id: String,
    /// The memory that it points to.
    pub target_id: String,
    #[serde(default)]
    pub relation: Relation,
}

/// A change to a link that the hooks have let through. Its ids are whole.
pub struct ClearedEdge {
    app: Arc<App>,
    pub edge: Edge,
    pub namespace: String,
}

impl Edge {
    pub fn new(source_id: &str, relation: Relation, target_id: &str) -> Self {
        Self { source_id: source_id.to_owned(), target_id: target_id.to_owned(), relation }
    }

    /// `change` is the journal's action.
    pub async fn clear(self, call: &Call, change: &str) -> Result<ClearedEdge> {
        let source = find_live(call, "source_id", &self.source_id).await?;
        let (target_id, namespace) =
            (find_live(call, "target_id", &self.target_id).await?.id, source.state.fields.namespace);
        rules::require(
            source.id != target_id || change != LINK,
            "target_id",
            "a memory cannot be linked to itself",
        )?;
        let relation = consult(call, change, (&source.id, self.relation, &target_id), &namespace).await?;
        Ok(ClearedEdge {
            app: call.app.clone(),
            edge: Self { source_id: source.id, target_id, relation },
            namespace,
        })
    }
}

fn payload(change: &str, (source_id, relation, target_id): (&str, Relation, &str), namespace: &str) -> Value {
    json!({ "change": change, "source_id": source_id, "target_id": target_id, "relation": relation, "namespace": namespace })
}

/// Returns the relation, which a hook may choose for a new link.
pub(crate) async fn consult(
    call: &Call,
    change: &str,
    edge: (&str, Relation, &str),
    namespace: &str,
) -> Result<Relation> {
    #[derive(Deserialize, ToSchema)]
    struct Amendment {
        relation: Option<Relation>,
    }
    let editable: &[&str] = if change == LINK { &["relation"] } else { &[] };
    let delta = hooks::before(&call.app, &call.caller, HookEvent::PreLink, editable, || {
        payload(change, edge, namespace)
    })
    .await?;
    Ok(hooks::amendment::<Amendment>(&delta)?.relation.unwrap_or(edge.1))
}

pub async fn announce(call: &Call, change: &str, link: &Link, namespace: &str) {
    let edge = (&*link.source_id, link.relation, &*link.target_id);
    hooks::after(&call.app, &call.caller, HookEvent::PostLink, || payload(change, edge, namespace)).await;
}

impl ClearedEdge {
    /// The links between its ends, if the caller may change them. A new one takes the right to its source.
    pub async fn admit(&self, caller: &Caller, commit: &mut Commit, is_new: bool) -> Result<Vec<Link>> {
        let (Edge { source_id, target_id, .. }, viewer) = (&self.edge, caller.viewer());
        let source = memories::find_live(commit.conn(), &viewer, "source_id", source_id).await?;
        let target = memories::find_live(commit.conn(), &viewer, "target_id", target_id).await?;
        let held_end = match (caller.may_change(&source), caller.may_change(&target)) {
            (true, _) => &source,
            _ if is_new => {
                return Err(Error::forbidden(format!("only its owner may link from memory `{source_id}`")));
            }
            (_, true) => &target,
            _ => return Err(Error::forbidden("only the owner of one of its ends may end or remove a link")),
        };
        // A successor goes before what it replaces in everyone's recall, which is a change to that memory.
        if is_new && self.edge.relation == Relation::Supersedes && !caller.may_change(&target) {
            return Err(Error::forbidden(format!(
                "only those who may change memory `{target_id}` can supersede it; `contradicts` says that you disagree"
            )));
        }
        let deed = Deed { act: Act::Link, fields: source.fields(), memory: Some(held_end) };
        governance::judge(&self.app.config, commit.conn(), caller, deed).await?;
        links::between(commit.conn(), source_id, target_id).await
    }
}

words! {
    /// Who has signed a link: nobody, this site, a site whose key is trusted here, or one whose key is not.
    LinkAttestation { Unsigned, SelfSigned, PeerAttested, Unverified }
}

impl LinkAttestation {
    pub fn of(link: &Link, trust: &Trust) -> Self {
        match link.seal.map(|seal| seal.trusted_key(trust)) {
            None => Self::Unsigned,
            Some(None) => Self::Unverified,
            Some(key) if key == trust.own.as_ref() => Self::SelfSigned,
            Some(_) => Self::PeerAttested,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct AttestedLink {
    #[serde(flatten)]
    link: Link,
    /// By whose key it claims to be signed. `verify` checks the signature.
    attest_level: LinkAttestation,
}

fn attested(app: &App, links: Vec<Link>) -> Result<Vec<AttestedLink>> {
    if links.is_empty() {
        return Ok(Vec::new());
    }
    let trust = Trust::of(&app.config)?;
    Ok(links
        .into_iter()
        .map(|link| AttestedLink { attest_level: LinkAttestation::of(&link, &trust), link })
        .collect())
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
pub struct Period {
    /// From when it holds. Now, by default.
    valid_from: Option<Time>,
    /// When it stops holding.
    valid_until: Option<Time>,
}

#[derive(Serialize, ToSchema)]
struct Linked {
    linked: bool,
    #[serde(flatten)]
    link: AttestedLink,
    /// The reflections that you can see whose owners were told that their source is superseded.
    invalidation_notified: Vec<String>,
}

async fn link(call: Call, With(edge, period): With<Edge, Period>) -> Result<Linked> {
    rules::moment("valid_from", period.valid_from)?;
    let start = period.valid_from.unwrap_or_else(Time::now);
    rules::require(
        period.valid_until.is_none_or(|end| end > start),
        "valid_until",
        "must be later than `valid_from`",
    )?;
    let cleared = edge.clear(&call, LINK).await?;
    let namespace = cleared.namespace.clone();
    let link = call.decide(Linking(cleared, period)).await?;
    announce(&call, LINK, &link, &namespace).await;
    let invalidation_notified = invalidation::notify(&call, &link).await;
    Ok(Linked { linked: true, invalidation_notified, link: attested(&call.app, vec![link])?.remove(0) })
}

pub struct Linking(pub ClearedEdge, pub Period);

impl Decree for Linking {
    type Outcome = Link;

    /// Linking again changes nothing, unless the link has ended or is given another period.
    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Link> {
        let Self(cleared @ ClearedEdge { app, edge, namespace }, Period { valid_from, valid_until }) = self;
        let is_the_same = |link: &Link| {
            let holds = valid_until.is_none() && link.valid_until.is_none_or(|end| end > Time::now());
            link.relation == edge.relation
                && valid_from.map_or(link.valid_from <= link.created_at.max(Time::now()), |start| {
                    start == link.valid_from
                })
                && (holds || link.valid_until == *valid_until)
        };
        if let Some(same) = cleared.admit(caller, commit, true).await?.into_iter().find(is_the_same) {
            return Ok(same);
        }
        if edge.relation == Relation::ReflectsOn {
            refuse_cycle(commit.conn(), caller, edge).await?;
        }
        let link =
            Link::new((&edge.source_id, edge.relation, &edge.target_id), &caller.agent, commit.stamp());
        let earlier = links::last_stamp(commit.conn(), &link).await?;
        let link = Link {
            valid_from: valid_from.unwrap_or(link.created_at),
            valid_until: *valid_until,
            created_at: link.created_at.max(earlier.unwrap_or_default().just_after()),
            ..link
        };
        Ok(stage(app, commit, caller, namespace, vec![link]).await?.remove(0))
    }
}

async fn refuse_cycle(conn: &mut Conn, caller: &Caller, edge: &Edge) -> Result<()> {
    let way = Way {
        validity: Validity::Ever,
        relations: &[Relation::ReflectsOn],
        through_archived: true,
        ..Way::of(caller.viewer())
    };
    let (mut ahead, mut seen, mut room) =
        (vec![edge.target_id.clone()], HashSet::new(), MAX_REFLECTION_LINKS);
    while !ahead.is_empty() {
        let nodes = ahead.split_off(ahead.len().saturating_sub(NODES_PER_STEP));
        let query = way.ends(Heading::Out, &nodes).push(" LIMIT ?").bind(room + 1);
        let reached: Vec<String> = conn.map(query, |row| row.get("target_id")).await?;
        if reached.contains(&edge.source_id) {
            return Err(Error::conflict("this would close a cycle of reflects_on links"));
        }
        let too_many = || {
            Error::invalid(
                "target_id",
                format_args!("rests on more than {MAX_REFLECTION_LINKS} reflects_on links"),
            )
        };
        room = room.checked_sub(reached.len()).ok_or_else(too_many)?;
        ahead.extend(reached.into_iter().filter(|id| seen.insert(id.clone())));
    }
    Ok(())
}

async fn stage(
    app: &App,
    commit: &mut Commit,
    caller: &Caller,
    namespace: &str,
    links: Vec<Link>,
) -> Result<Vec<Link>> {
    Meter::charge(commit, caller, namespace, Tally { links: links.len() as i64, ..Tally::default() }).await?;
    let links: Vec<Link> = links
        .into_iter()
        .map(|link| link.sealed_by(app.writer.signers().site.as_ref()))
        .collect::<Result<_>>()?;
    links::REGISTER.put_all(
        commit,
        caller.actor(),
        LINK,
        links.iter().map(|link| link.encode(None)).collect(),
    );
    Ok(links)
}

/// For links that belong to another change, whose rights and hooks cover them.
pub async fn stage_along(
    app: &App,
    commit: &mut Commit,
    caller: &Caller,
    namespace: &str,
    edges: &[Edge],
) -> Result<()> {
    let now = commit.stamp();
    let links = edges
        .iter()
        .map(|edge| Link::new((&edge.source_id, edge.relation, &edge.target_id), &caller.agent, now));
    stage(app, commit, caller, namespace, links.collect()).await.map(drop)
}

#[derive(Serialize, ToSchema)]
struct Unlinked {
    /// Whether there was any link.
    deleted: bool,
}

#[derive(Deserialize, ToSchema)]
struct Unlink {
    /// The memory that the links start from.
    source_id: String,
    /// The memory that they point to.
    target_id: String,
    /// Only this one. By default, every relation.
    relation: Option<Relation>,
}

async fn unlink(call: Call, Unlink { source_id, target_id, relation }: Unlink) -> Result<Unlinked> {
    let cleared =
        Edge { source_id, target_id, relation: relation.unwrap_or_default() }.clear(&call, UNLINK).await?;
    let namespace = cleared.namespace.clone();
    let removed = call.decide(Unlinking(cleared, relation)).await?;
    for link in &removed {
        announce(&call, UNLINK, link, &namespace).await;
    }
    Ok(Unlinked { deleted: !removed.is_empty() })
}

struct Unlinking(ClearedEdge, Option<Relation>);

impl Decree for Unlinking {
    type Outcome = Vec<Link>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Vec<Link>> {
        let mut existing = self.0.admit(caller, commit, false).await?;
        existing.retain(|link| self.1.is_none_or(|relation| link.relation == relation));
        for link in &existing {
            let removed_at = Some(link.stamp_next(commit.stamp()));
            links::REGISTER.put(commit, &caller.principal, UNLINK, link.encode(removed_at));
        }
        Ok(existing)
    }
}

#[derive(Serialize, ToSchema)]
struct Links {
    links: Vec<AttestedLink>,
    count: usize,
    /// Whether there may be more than one page holds.
    truncated: bool,
}

async fn get_links(call: Call, target: ById) -> Result<Links> {
    let links = of(&call, &target.find_live(&call).await?).await?;
    Ok(Links { count: links.len(), truncated: links.len() == call.app.config.limits.max_page_size, links })
}

/// The memories one step away, oldest first, and at most a page of them.
pub async fn neighbours(call: &Call, way: &Way, heading: Heading, id: &str) -> Result<Vec<Memory>> {
    let (mut conn, (_, far)) = (call.read().await?, heading.ends());
    let query =
        way.ends(heading, &[id.to_owned()]).push(" LIMIT ?").bind(call.app.config.limits.max_page_size);
    let ids: Vec<String> = conn.map(query, |row| row.get(far)).await?;
    let mut found = memories::load(&mut conn, &ids).await?;
    found.sort_by_key(|memory| memory.fields().created_at.instant);
    Ok(found)
}

pub(crate) async fn of(call: &Call, memory: &Memory) -> Result<Vec<AttestedLink>> {
    let limit = call.app.config.limits.max_page_size;
    attested(
        &call.app,
        links::around(&mut call.read().await?, &call.caller.viewer(), &memory.id, limit).await?,
    )
}
