//! The operations that create, remove and list links between memories.

use std::collections::HashSet;
use std::sync::Arc;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Act, Family, Memory, Relation, Time, rules};
use ai_memory_core::string_enum;
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::auth::{Access, Caller, QuotaMeter};
use ai_memory_store::db::Conn;
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::memories;
use ai_memory_store::tables::traversal::{LinkDirection, NODES_PER_STEP, Traversal, Validity};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::app::{App, Command, EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op, OpId, RequestContext, With};
use crate::governance::{self, PolicyRequest, hooks};
use crate::lookup::{MemoryIdParams, find_live};
use crate::write::invalidation;

const MAX_REFLECTION_LINKS: usize = 10_000;
pub const FIELD_ALIASES: &[(&str, &str)] =
    &[("from", "source_id"), ("to", "target_id"), ("rel_type", "relation")];

pub const LINK: OpId<With<LinkKey, LinkPeriod>, LinkResponse> = OpId::new("link");
pub const UNLINK: OpId<UnlinkRequest, UnlinkResponse> = OpId::new("unlink");
pub const GET_LINKS: OpId<MemoryIdParams, GetLinksResponse> = OpId::new("get_links");

pub fn ops() -> Vec<Op> {
    let ends = json!({ "source_id": EXAMPLE_ID, "target_id": OTHER_EXAMPLE_ID });
    vec![
        Op::new(LINK, Access::Write, "Relate one memory to another", link)
            .route(Method::Post, "/links")
            .for_users()
            .created()
            .holdable()
            .aliases(FIELD_ALIASES)
            .tool(Family::Graph)
            .command("link", &["source_id", "target_id"])
            .shorts(&[('r', "relation")])
            .prints("linked {source_id} {relation} {target_id}")
            .example(ends.clone()),
        Op::new(UNLINK, Access::Write, "Remove the links from one memory to another", unlink)
            .route(Method::Delete, "/links")
            .for_users()
            .holdable()
            .aliases(FIELD_ALIASES)
            .tool(Family::Other)
            .command("unlink", &["source_id", "target_id"])
            .example(ends),
        Op::new(GET_LINKS, Access::Read, "List a memory's links, in both directions", get_links)
            .route(Method::Get, "/links/{id}")
            .for_users()
            .tool(Family::Graph)
            .command("links", &["id"])
            .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct LinkKey {
    /// The memory that the link starts from.
    pub source_id: String,
    /// The memory that the link points to.
    pub target_id: String,
    #[serde(default)]
    pub relation: Relation,
}

/// A link change that the hooks have allowed, with any id prefixes expanded to full ids.
pub struct CheckedLink {
    app: Arc<App>,
    pub edge: LinkKey,
    pub namespace: String,
}

impl LinkKey {
    pub fn new(source_id: &str, relation: Relation, target_id: &str) -> Self {
        Self { source_id: source_id.to_owned(), target_id: target_id.to_owned(), relation }
    }

    /// Resolves both ends to live memories and runs the pre-hooks. `change` is the action's name in the
    /// journal.
    pub async fn check(self, ctx: &RequestContext, change: &str) -> Result<CheckedLink> {
        let source = find_live(ctx, "source_id", &self.source_id).await?;
        let target_id = find_live(ctx, "target_id", &self.target_id).await?.id;
        let namespace = source.state.fields.namespace;
        rules::require(
            source.id != target_id || change != links::LINK,
            "target_id",
            "a memory cannot be linked to itself",
        )?;
        let relation =
            run_pre_hooks(ctx, change, (&source.id, self.relation, &target_id), &namespace).await?;
        Ok(CheckedLink {
            app: ctx.app.clone(),
            edge: Self { source_id: source.id, target_id, relation },
            namespace,
        })
    }
}

fn payload(change: &str, (source_id, relation, target_id): (&str, Relation, &str), namespace: &str) -> Value {
    json!({ "change": change, "source_id": source_id, "target_id": target_id, "relation": relation, "namespace": namespace })
}

/// Runs the pre-hooks for a link change, and returns the relation. For a new link, a hook may replace the
/// relation.
pub(crate) async fn run_pre_hooks(
    ctx: &RequestContext,
    change: &str,
    edge: (&str, Relation, &str),
    namespace: &str,
) -> Result<Relation> {
    #[derive(Deserialize, ToSchema)]
    struct Amendment {
        relation: Option<Relation>,
    }
    let editable: &[&str] = if change == links::LINK { &["relation"] } else { &[] };
    let delta = hooks::run_pre_hooks(&ctx.app, &ctx.caller, HookEvent::PreLink, editable, || {
        payload(change, edge, namespace)
    })
    .await?;
    Ok(hooks::decode_delta::<Amendment>(&delta)?.relation.unwrap_or(edge.1))
}

pub async fn run_post_hooks(ctx: &RequestContext, change: &str, link: &Link, namespace: &str) {
    let edge = (&*link.source_id, link.relation, &*link.target_id);
    hooks::run_post_hooks(&ctx.app, &ctx.caller, HookEvent::PostLink, || payload(change, edge, namespace))
        .await;
}

impl CheckedLink {
    /// Checks that the caller may make this link change, and returns the existing links between the two ends.
    /// Creating a link requires permission to change its source. Ending or removing one requires that for
    /// either end.
    pub async fn authorize(&self, caller: &Caller, txn: &mut WriteTxn, is_new: bool) -> Result<Vec<Link>> {
        let LinkKey { source_id, target_id, .. } = &self.edge;
        let viewer = caller.viewer();
        let source = memories::find_live(txn.conn(), &viewer, "source_id", source_id).await?;
        let target = memories::find_live(txn.conn(), &viewer, "target_id", target_id).await?;
        let held_end = match (caller.may_change(&source), caller.may_change(&target)) {
            (true, _) => &source,
            _ if is_new => {
                return Err(Error::forbidden(format!("only its owner may link from memory `{source_id}`")));
            }
            (_, true) => &target,
            _ => return Err(Error::forbidden("only the owner of one of its ends may end or remove a link")),
        };
        if is_new {
            require_right_to_relate(caller, self.edge.relation, &target)?;
        }
        let request = PolicyRequest { act: Act::Link, fields: source.fields(), memory: Some(held_end) };
        governance::evaluate(&self.app.config, txn.conn(), caller, request).await?;
        links::between(txn.conn(), source_id, target_id).await
    }
}

/// A successor outranks the superseded memory in everyone's recall, so superseding a memory requires
/// permission to change it.
pub(crate) fn require_right_to_relate(caller: &Caller, relation: Relation, target: &Memory) -> Result<()> {
    if relation == Relation::Supersedes && !caller.may_change(target) {
        return Err(Error::forbidden(format!(
            "only those who may change memory `{}` can supersede it; `contradicts` says that you disagree",
            target.id
        )));
    }
    Ok(())
}

string_enum! {
    /// Who signed a link: nobody (`unsigned`), this site (`self_signed`), a site with a trusted key
    /// (`peer_attested`), or one with an untrusted key (`unverified`).
    LinkAttestation { Unsigned, SelfSigned, PeerAttested, Unverified }
}

impl LinkAttestation {
    pub fn of(link: &Link, trust: &TrustedKeys) -> Self {
        match link.seal.map(|seal| seal.trusted_key(trust)) {
            None => Self::Unsigned,
            Some(None) => Self::Unverified,
            Some(key) if key == trust.own.as_ref() => Self::SelfSigned,
            Some(_) => Self::PeerAttested,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AttestedLink {
    #[serde(flatten)]
    pub link: Link,
    /// Whose key the link claims to be signed with. `verify` checks the signature.
    pub attest_level: LinkAttestation,
}

fn with_attestation(app: &App, links: Vec<Link>) -> Result<Vec<AttestedLink>> {
    if links.is_empty() {
        return Ok(Vec::new());
    }
    let trust = TrustedKeys::load_for_request(&app.config)?;
    Ok(links
        .into_iter()
        .map(|link| AttestedLink { attest_level: LinkAttestation::of(&link, &trust), link })
        .collect())
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, ToSchema)]
pub struct LinkPeriod {
    /// The time when the link becomes valid. The default is now.
    pub valid_from: Option<Time>,
    /// The time when the link stops being valid.
    pub valid_until: Option<Time>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LinkResponse {
    pub linked: bool,
    #[serde(flatten)]
    pub link: AttestedLink,
    /// The reflections whose owners were notified that a source memory is superseded. Only reflections that
    /// you can read are listed.
    pub invalidation_notified: Vec<String>,
}

pub(crate) async fn link(
    ctx: RequestContext,
    With(edge, period): With<LinkKey, LinkPeriod>,
) -> Result<LinkResponse> {
    rules::timestamp("valid_from", period.valid_from)?;
    let start = period.valid_from.unwrap_or_else(Time::now);
    rules::require(
        period.valid_until.is_none_or(|end| end > start),
        "valid_until",
        "must be later than `valid_from`",
    )?;
    let checked = edge.check(&ctx, links::LINK).await?;
    let namespace = checked.namespace.clone();
    let link = ctx.execute(CreateLink(checked, period)).await?;
    run_post_hooks(&ctx, links::LINK, &link, &namespace).await;
    let invalidation_notified = invalidation::notify_dependents(&ctx, &link).await;
    Ok(LinkResponse {
        linked: true,
        invalidation_notified,
        link: with_attestation(&ctx.app, vec![link])?.remove(0),
    })
}

/// The command that creates a link with the given period of validity.
pub struct CreateLink(pub CheckedLink, pub LinkPeriod);

impl Command for CreateLink {
    type Outcome = Link;

    /// Creates the link. Creating an existing link again changes nothing, unless it has ended or the period
    /// differs.
    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Link> {
        let Self(checked @ CheckedLink { app, edge, namespace }, LinkPeriod { valid_from, valid_until }) =
            self;
        let is_the_same = |link: &Link| {
            let holds = valid_until.is_none() && link.valid_until.is_none_or(|end| end > Time::now());
            link.relation == edge.relation
                && valid_from.map_or(link.valid_from <= link.created_at.max(Time::now()), |start| {
                    start == link.valid_from
                })
                && (holds || link.valid_until == *valid_until)
        };
        if let Some(same) = checked.authorize(caller, txn, true).await?.into_iter().find(is_the_same) {
            return Ok(same);
        }
        if edge.relation == Relation::ReflectsOn {
            refuse_cycle(txn.conn(), caller, edge).await?;
        }
        let link = new_link(txn, caller, edge).await?;
        let link =
            Link { valid_from: valid_from.unwrap_or(link.valid_from), valid_until: *valid_until, ..link };
        Ok(stage(app, txn, caller, namespace, vec![link]).await?.remove(0))
    }
}

async fn refuse_cycle(conn: &mut Conn, caller: &Caller, edge: &LinkKey) -> Result<()> {
    let traversal = Traversal {
        validity: Validity::Ever,
        relations: &[Relation::ReflectsOn],
        include_archived: true,
        ..Traversal::new(caller.viewer())
    };
    let mut frontier = vec![edge.target_id.clone()];
    let mut seen = HashSet::new();
    let mut remaining = MAX_REFLECTION_LINKS;
    while !frontier.is_empty() {
        let nodes = frontier.split_off(frontier.len().saturating_sub(NODES_PER_STEP));
        let query = traversal.ends(LinkDirection::Out, &nodes).push(" LIMIT ?").bind(remaining + 1);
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
        remaining = remaining.checked_sub(reached.len()).ok_or_else(too_many)?;
        frontier.extend(reached.into_iter().filter(|id| seen.insert(id.clone())));
    }
    Ok(())
}

async fn stage(
    app: &App,
    txn: &mut WriteTxn,
    caller: &Caller,
    namespace: &str,
    links: Vec<Link>,
) -> Result<Vec<Link>> {
    QuotaMeter::charge(
        txn,
        caller,
        namespace,
        UsageCounts { links: links.len() as i64, ..UsageCounts::default() },
    )
    .await?;
    let links: Vec<Link> = links
        .into_iter()
        .map(|link| link.signed_with(app.writer.signers().site.as_ref()))
        .collect::<Result<_>>()?;
    links::AUDITED.put_all(
        txn,
        caller.actor(),
        links::LINK,
        links.iter().map(|link| link.encode(None)).collect(),
    );
    Ok(links)
}

/// Stages links without checking permissions or running hooks. The links must be part of another change whose
/// checks cover them.
pub async fn stage_unchecked(
    app: &App,
    txn: &mut WriteTxn,
    caller: &Caller,
    namespace: &str,
    edges: &[LinkKey],
) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for edge in edges {
        links.push(new_link(txn, caller, edge).await?);
    }
    if links.is_empty() { Ok(links) } else { stage(app, txn, caller, namespace, links).await }
}

/// Builds a link that is stamped after any earlier removal of the same link, so that peers agree on the result.
async fn new_link(txn: &mut WriteTxn, caller: &Caller, edge: &LinkKey) -> Result<Link> {
    let link = Link::new(&edge.source_id, edge.relation, &edge.target_id, &caller.agent, txn.stamp());
    let earlier = links::last_stamp(txn.conn(), &link).await?;
    Ok(Link { created_at: link.created_at.max(earlier.unwrap_or_default().just_after()), ..link })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UnlinkResponse {
    /// Whether any link was removed.
    pub deleted: bool,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct UnlinkRequest {
    /// The memory that the links start from.
    pub source_id: String,
    /// The memory that the links point to.
    pub target_id: String,
    /// Remove only links with this relation. The default is every relation.
    pub relation: Option<Relation>,
}

async fn unlink(
    ctx: RequestContext,
    UnlinkRequest { source_id, target_id, relation }: UnlinkRequest,
) -> Result<UnlinkResponse> {
    let checked = LinkKey { source_id, target_id, relation: relation.unwrap_or_default() }
        .check(&ctx, links::UNLINK)
        .await?;
    let namespace = checked.namespace.clone();
    let removed = ctx.execute(RemoveLinks(checked, relation)).await?;
    for link in &removed {
        run_post_hooks(&ctx, links::UNLINK, link, &namespace).await;
    }
    Ok(UnlinkResponse { deleted: !removed.is_empty() })
}

struct RemoveLinks(CheckedLink, Option<Relation>);

impl Command for RemoveLinks {
    type Outcome = Vec<Link>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Vec<Link>> {
        let mut existing = self.0.authorize(caller, txn, false).await?;
        existing.retain(|link| self.1.is_none_or(|relation| link.relation == relation));
        for link in &existing {
            let removed_at = Some(link.next_stamp(txn.stamp()));
            links::AUDITED.put(txn, &caller.principal, links::UNLINK, link.encode(removed_at));
        }
        Ok(existing)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct GetLinksResponse {
    pub links: Vec<AttestedLink>,
    pub count: usize,
    /// Whether the list reached the page size limit, so that more links may exist.
    pub truncated: bool,
}

async fn get_links(ctx: RequestContext, target: MemoryIdParams) -> Result<GetLinksResponse> {
    let links = load_links(&ctx, &target.find_live(&ctx).await?).await?;
    Ok(GetLinksResponse {
        count: links.len(),
        truncated: links.len() == ctx.app.config.limits.max_page_size,
        links,
    })
}

/// Loads up to one page of the memories that are one link away from memory `id`, oldest first.
pub async fn neighbours(
    ctx: &RequestContext,
    traversal: &Traversal,
    heading: LinkDirection,
    id: &str,
) -> Result<Vec<Memory>> {
    let mut conn = ctx.read().await?;
    let (_, far) = heading.ends();
    let query =
        traversal.ends(heading, &[id.to_owned()]).push(" LIMIT ?").bind(ctx.app.config.limits.max_page_size);
    let ids: Vec<String> = conn.map(query, |row| row.get(far)).await?;
    let mut found = memories::load(&mut conn, &ids).await?;
    found.sort_by_key(|memory| memory.fields().created_at.instant);
    Ok(found)
}

pub(crate) async fn load_links(ctx: &RequestContext, memory: &Memory) -> Result<Vec<AttestedLink>> {
    let limit = ctx.app.config.limits.max_page_size;
    with_attestation(
        &ctx.app,
        links::visible_links(&mut ctx.read().await?, &ctx.caller.viewer(), &memory.id, limit).await?,
    )
}
