//! Whether a link still holds, and whether it is as it was signed.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Relation, Time, rules};
use ai_memory_engine::app::{App, Call, Decree, EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op, With};
use ai_memory_engine::ops::links::{ClearedEdge, Edge, LinkAttestation, OLD_NAMES, announce};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::links::{self, INVALIDATE, Link};
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub fn ops() -> Vec<Op> {
    let edge = json!({ "source_id": EXAMPLE_ID, "target_id": OTHER_EXAMPLE_ID, "relation": "related_to" });
    vec![
        Op::new("kg_invalidate", Access::Write, "End a link, and keep it as history", invalidate)
            .route(Method::Post, "/kg/invalidate")
            .holdable()
            .aliases(OLD_NAMES)
            .tool(Family::Graph)
            .command("kg-invalidate", &[])
            .example(edge.clone()),
        Op::new("verify", Access::Read, "Check a link's signature", verify)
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
struct Ending {
    /// The first moment at which it no longer holds. Now, by default.
    valid_until: Option<Time>,
}

#[derive(Serialize, ToSchema)]
struct Invalidated {
    found: bool,
    source_id: String,
    target_id: String,
    relation: Relation,
    valid_until: Option<Time>,
    previous_valid_until: Option<Time>,
}

async fn invalidate(
    call: Call,
    With(edge, Ending { valid_until }): With<Edge, Ending>,
) -> Result<Invalidated> {
    rules::moment("valid_until", valid_until)?;
    let cleared = edge.clear(&call, INVALIDATE).await?;
    let (Edge { source_id, target_id, relation }, namespace) =
        (cleared.edge.clone(), cleared.namespace.clone());
    let (link, previous) =
        call.decide(Invalidation { app: call.app.clone(), cleared, valid_until }).await?.unzip();
    if let Some(link) = &link {
        announce(&call, INVALIDATE, link, &namespace).await;
    }
    let (found, valid_until) = (link.is_some(), link.and_then(|link| link.valid_until));
    Ok(Invalidated {
        found,
        source_id,
        target_id,
        relation,
        valid_until,
        previous_valid_until: previous.flatten(),
    })
}

struct Invalidation {
    app: Arc<App>,
    cleared: ClearedEdge,
    valid_until: Option<Time>,
}

impl Decree for Invalidation {
    /// The link, and the end that it had.
    type Outcome = Option<(Link, Option<Time>)>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Self::Outcome> {
        let mut existing = self.cleared.admit(caller, commit, false).await?.into_iter();
        let Some(link) = existing.find(|link| link.relation == self.cleared.edge.relation) else {
            return Ok(None);
        };
        // A retry must not move an end that has passed.
        let (previous, now) = (link.valid_until, Time::now());
        let valid_until = self.valid_until.or(previous.filter(|end| *end <= now)).or(Some(now));
        if valid_until == previous {
            return Ok(Some((link, previous)));
        }
        rules::require(
            self.valid_until.is_none_or(|end| end >= link.valid_from),
            "valid_until",
            format_args!("must not be before the link's start, {}", link.valid_from),
        )?;
        // Making it hold for longer is making it.
        if previous.is_some() && valid_until > previous {
            self.cleared.admit(caller, commit, true).await?;
        }
        let link = Link { valid_until, invalidated_at: Some(link.stamp_next(commit.stamp())), ..link }
            .sealed_by(self.app.writer.signers().site.as_ref())?;
        links::REGISTER.put(commit, &caller.principal, INVALIDATE, link.encode(None));
        Ok(Some((link, previous)))
    }
}

#[derive(Deserialize, ToSchema)]
struct WhichLink {
    /// The memory that the link starts from.
    source_id: Option<String>,
    /// The memory that it points to.
    target_id: Option<String>,
    /// By default, the oldest link between them.
    relation: Option<Relation>,
    /// All three at once: `<source>--<relation>--><target>`.
    link_id: Option<String>,
}

impl WhichLink {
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
struct LinkVerified {
    /// Whether it is as a trusted key signed it.
    verified: bool,
    /// The same, under its name in the MCP tool of ai-memory 0.10.
    signature_verified: bool,
    signature_present: bool,
    attest_level: LinkAttestation,
    /// The site's public key.
    signed_by: Option<String>,
    signed_at: Option<Time>,
    /// Why it is not verified.
    findings: Vec<&'static str>,
    #[serde(flatten)]
    link: Link,
}

async fn verify(call: Call, which: WhichLink) -> Result<LinkVerified> {
    let ((source_id, relation, target_id), viewer, conn) =
        (which.parts()?, call.caller.viewer(), &mut call.read().await?);
    let source_id = memories::find(conn, &viewer, "source_id", &source_id).await?.id;
    let target_id = memories::find(conn, &viewer, "target_id", &target_id).await?.id;
    let between = links::between(conn, &source_id, &target_id).await?.into_iter();
    let link = between
        .filter(|link| relation.is_none_or(|relation| relation == link.relation))
        .min_by_key(|link| link.created_at);
    let link = link.ok_or_else(|| Error::not_found("link"))?;
    let (attest_level, finding) = match LinkAttestation::of(&link, &Trust::of(&call.app.config)?) {
        level @ LinkAttestation::Unsigned => (level, Some("it is not signed")),
        _ if link.seal.is_some_and(|seal| !link.is_covered_by(&seal)) => {
            (LinkAttestation::Unsigned, Some("it differs from what was signed"))
        }
        level @ LinkAttestation::Unverified => {
            (level, Some("its signer is not in AI_MEMORY_AUDIT_TRUSTED_KEYS"))
        }
        level => (level, None),
    };
    let signer = link.seal.and_then(|seal| ed25519_dalek::VerifyingKey::from_bytes(&seal.signer).ok());
    Ok(LinkVerified {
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
