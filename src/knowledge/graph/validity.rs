//! The operations that end a link's validity and verify a link's signature.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Relation, Time, rules};
use ai_memory_engine::app::{
    App, Command, EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op, OpId, RequestContext, With,
};
use ai_memory_engine::ops::links::{CheckedLink, FIELD_ALIASES, LinkAttestation, LinkKey, run_post_hooks};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::links::{self, INVALIDATE, Link};
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub const KG_INVALIDATE: OpId<With<LinkKey, KgInvalidateRequest>, KgInvalidateResponse> =
    OpId::new("kg_invalidate");
pub const VERIFY: OpId<VerifyLinkRequest, VerifyLinkResponse> = OpId::new("verify");

pub fn ops() -> Vec<Op> {
    let edge = json!({ "source_id": EXAMPLE_ID, "target_id": OTHER_EXAMPLE_ID, "relation": "related_to" });
    vec![
        Op::new(KG_INVALIDATE, Access::Write, "End a link, and keep it as history", invalidate)
            .route(Method::Post, "/kg/invalidate")
            .for_users()
            .holdable()
            .aliases(FIELD_ALIASES)
            .tool(Family::Graph)
            .command("kg-invalidate", &[])
            .example(edge.clone()),
        Op::new(VERIFY, Access::Read, "Check a link's signature", verify)
            .ignoring(&["verification_nonce"])
            .excluding(&[("link_id", &["source_id", "target_id"])])
            .route(Method::Post, "/links/verify")
            .route(Method::Post, "/memory_verify")
            .tool(Family::Graph)
            .command("verify-link", &["source_id", "target_id"])
            .shorts(&[('r', "relation")])
            .example(edge),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct KgInvalidateRequest {
    /// When the link stops being valid. The default is now.
    valid_until: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct KgInvalidateResponse {
    found: bool,
    source_id: String,
    target_id: String,
    relation: Relation,
    valid_until: Option<Time>,
    previous_valid_until: Option<Time>,
}

async fn invalidate(
    ctx: RequestContext,
    With(edge, KgInvalidateRequest { valid_until }): With<LinkKey, KgInvalidateRequest>,
) -> Result<KgInvalidateResponse> {
    rules::timestamp("valid_until", valid_until)?;
    let checked = edge.check(&ctx, INVALIDATE).await?;
    let LinkKey { source_id, target_id, relation } = checked.edge.clone();
    let namespace = checked.namespace.clone();
    let (link, previous) =
        ctx.execute(InvalidateLink { app: ctx.app.clone(), checked, valid_until }).await?.unzip();
    if let Some(link) = &link {
        run_post_hooks(&ctx, INVALIDATE, link, &namespace).await;
    }
    let found = link.is_some();
    let valid_until = link.and_then(|link| link.valid_until);
    Ok(KgInvalidateResponse {
        found,
        source_id,
        target_id,
        relation,
        valid_until,
        previous_valid_until: previous.flatten(),
    })
}

struct InvalidateLink {
    app: Arc<App>,
    checked: CheckedLink,
    valid_until: Option<Time>,
}

impl Command for InvalidateLink {
    /// The link and its previous `valid_until`, or `None` if there is no such link.
    type Outcome = Option<(Link, Option<Time>)>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Self::Outcome> {
        let mut existing = self.checked.authorize(caller, txn, false).await?.into_iter();
        let Some(link) = existing.find(|link| link.relation == self.checked.edge.relation) else {
            return Ok(None);
        };
        // By default the link ends now. An end that has already passed is kept, so that a retry does not move
        // it.
        let previous = link.valid_until;
        let now = Time::now();
        let valid_until = self.valid_until.or(previous.filter(|end| *end <= now)).or(Some(now));
        if valid_until == previous {
            return Ok(Some((link, previous)));
        }
        rules::require(
            self.valid_until.is_none_or(|end| end >= link.valid_from),
            "valid_until",
            format_args!("must not be before the link's start, {}", link.valid_from),
        )?;
        // Extending a link's validity requires the same permission as creating the link.
        if previous.is_some() && valid_until > previous {
            self.checked.authorize(caller, txn, true).await?;
        }
        let link = Link { valid_until, invalidated_at: Some(link.next_stamp(txn.stamp())), ..link }
            .signed_with(self.app.writer.signers().site.as_ref())?;
        links::AUDITED.put(txn, &caller.principal, INVALIDATE, link.encode(None));
        Ok(Some((link, previous)))
    }
}

#[derive(Deserialize, ToSchema)]
pub struct VerifyLinkRequest {
    /// The memory that the link starts from.
    source_id: Option<String>,
    /// The memory that the link points to.
    target_id: Option<String>,
    /// The link's relation. By default, the oldest link between the two memories is verified.
    relation: Option<Relation>,
    /// The source, relation and target in one string: `<source>--<relation>--><target>`.
    link_id: Option<String>,
}

impl VerifyLinkRequest {
    fn parts(self) -> Result<(String, Option<Relation>, String)> {
        let Some(link_id) = self.link_id else {
            let missing = |field| move || Error::invalid(field, "is required, unless link_id is given");
            return Ok((
                self.source_id.ok_or_else(missing("source_id"))?,
                self.relation,
                self.target_id.ok_or_else(missing("target_id"))?,
            ));
        };
        let parts = link_id.split_once("-->").and_then(|(start, target)| {
            let (source, relation) = start.rsplit_once("--")?;
            Some((source.to_owned(), Some(relation.parse().ok()?), target.to_owned()))
        });
        parts.ok_or_else(|| Error::invalid("link_id", "must look like <source>--related_to--><target>"))
    }
}

#[derive(Serialize, ToSchema)]
pub struct VerifyLinkResponse {
    /// Whether a trusted key signed the link, and the link is unchanged since.
    verified: bool,
    /// The same value as `verified`, under the name that the MCP tool of ai-memory 0.10 uses.
    signature_verified: bool,
    signature_present: bool,
    attest_level: LinkAttestation,
    /// The public key of the site that signed the link.
    signed_by: Option<String>,
    signed_at: Option<Time>,
    /// The reasons why the link failed verification.
    findings: Vec<&'static str>,
    #[serde(flatten)]
    link: Link,
}

async fn verify(ctx: RequestContext, request: VerifyLinkRequest) -> Result<VerifyLinkResponse> {
    let (source_id, relation, target_id) = request.parts()?;
    let viewer = ctx.caller.viewer();
    let conn = &mut ctx.read().await?;
    let source_id = memories::find(conn, &viewer, "source_id", &source_id).await?.id;
    let target_id = memories::find(conn, &viewer, "target_id", &target_id).await?.id;
    let between = links::between(conn, &source_id, &target_id).await?.into_iter();
    let link = between
        .filter(|link| relation.is_none_or(|relation| relation == link.relation))
        .min_by_key(|link| link.created_at);
    let link = link.ok_or_else(|| Error::not_found("link"))?;
    let (attest_level, finding) =
        match LinkAttestation::of(&link, &TrustedKeys::load_for_request(&ctx.app.config)?) {
            level @ LinkAttestation::Unsigned => (level, Some("it is not signed")),
            _ if link.seal.is_some_and(|seal| !link.is_signed_with(&seal)) => {
                (LinkAttestation::Unsigned, Some("it differs from what was signed"))
            }
            level @ LinkAttestation::Unverified => {
                (level, Some("its signer is not in AI_MEMORY_AUDIT_TRUSTED_KEYS"))
            }
            level => (level, None),
        };
    let signer = link.seal.and_then(|seal| ed25519_dalek::VerifyingKey::from_bytes(&seal.signer).ok());
    Ok(VerifyLinkResponse {
        verified: finding.is_none(),
        signature_verified: finding.is_none(),
        signature_present: link.seal.is_some(),
        attest_level,
        signed_by: signer.as_ref().map(keys::encode),
        signed_at: link.seal.map(|_| link.invalidated_at.unwrap_or(link.created_at)),
        findings: finding.into_iter().collect(),
        link,
    })
}
