//! The `promote` operation, which raises a memory's tier or copies it to an ancestor namespace.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Act, Family, Fields, Memory, OnConflict, Relation, Scope, Tier, Time, levels_below, metadata, rules,
};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::links;
use crate::app::{App, Command, EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use crate::governance::{self, PolicyRequest};
use crate::lookup::MemoryIdParams;
use crate::write::authorship::Authorship;
use crate::write::change::{Alteration, ChangeOutcome, MemoryChange, StoreAction};
use crate::write::draft::Draft;
use crate::write::{self, CheckedChange, change_hooks};

pub const PROMOTE: OpId<With<MemoryIdParams, PromoteRequest>, PromoteResponse> = OpId::new("promote");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            PROMOTE,
            Access::Write,
            "Keep a memory for longer, or copy it to an ancestor namespace",
            promote,
        )
        .route(Method::Post, "/memories/{id}/promote")
        .for_users()
        .holdable()
        .tool(Family::Lifecycle)
        .command("promote", &["id"])
        .prints("promoted {id}: {tier}, in {namespace}")
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct PromoteRequest {
    /// The tier to promote to. The default is `long`, which also clears any expiry.
    target_tier: Option<Tier>,
    /// Copy the memory to this ancestor namespace instead of changing its tier.
    to_namespace: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromotionMode {
    Tier,
    Vertical,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PromoteResponse {
    pub promoted: bool,
    pub mode: PromotionMode,
    /// The id of the promoted memory, or of the copy.
    pub id: String,
    pub tier: Tier,
    pub namespace: String,
    /// The time when the memory expires. Absent if it never expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clone_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_namespace: Option<String>,
}

async fn promote(
    ctx: RequestContext,
    With(target, destination): With<MemoryIdParams, PromoteRequest>,
) -> Result<PromoteResponse> {
    let has_one_aim = destination.target_tier.is_none() || destination.to_namespace.is_none();
    rules::require(has_one_aim, "target_tier", "cannot go with `to_namespace`; promote the copy afterwards")?;
    let source = target.find_live(&ctx).await?;
    let (mode, change) = match &destination.to_namespace {
        Some(namespace) => (PromotionMode::Vertical, copy_to_ancestor(&ctx, &source, namespace).await?),
        None => {
            let alteration = Alteration::Promote {
                tier: destination.target_tier.unwrap_or(Tier::Long),
                ttl: ctx.app.config.ttl,
            };
            (
                PromotionMode::Tier,
                write::commit(&ctx, MemoryChange::alter(&ctx.caller, &source.id, alteration)).await?,
            )
        }
    };
    let Memory { id, state, .. } = change.memory;
    let (source_id, clone_id) = destination.to_namespace.as_ref().map(|_| (source.id, id.clone())).unzip();
    let Fields { tier, namespace, expires_at, .. } = state.fields;
    Ok(PromoteResponse {
        expires_at,
        promoted: true,
        mode,
        id,
        tier,
        namespace,
        source_id,
        clone_id,
        to_namespace: destination.to_namespace,
    })
}

async fn copy_to_ancestor(ctx: &RequestContext, source: &Memory, namespace: &str) -> Result<ChangeOutcome> {
    let current = &source.fields().namespace;
    let is_ancestor = levels_below(current, namespace).is_some_and(|levels| levels > 0);
    rules::require(is_ancestor, "to_namespace", format_args!("must be an ancestor of `{current}`"))?;
    if !ctx.caller.controls(source) {
        return Err(Error::forbidden(format!("only its owner may promote memory `{}`", source.id)));
    }
    governance::require_unchanged_since_held(&ctx.caller, source)?;
    let mut fields = Fields { namespace: namespace.to_owned(), version: 1, ..source.fields().clone() };
    metadata::DERIVED_FROM.set(&mut fields.metadata, [source.id.clone()]);
    // The target namespace is in no project, so there are no members to share the copy with.
    if fields.scope() == Scope::Project && ctx.caller.acl.projects_containing(namespace).next().is_none() {
        fields.set_scope(Scope::Private);
    }
    let promote_hooks = change_hooks::run_pre_hooks_for_act(ctx, Act::Promote, source).await?;
    let files = revisions::files_of(&mut ctx.read().await?, source).await?;
    let on_conflict = if fields.requires_unique_title() { OnConflict::Error } else { OnConflict::Keep };
    let draft =
        Draft { files, on_conflict, ..Draft::new(fields, Authorship::unsigned(), ctx.app.config.ttl) };
    let copy = write::check(ctx, MemoryChange::create(&ctx.caller, draft)).await?;
    let post_hooks = copy.post_hooks.clone();
    let copied =
        ctx.execute(CopyToAncestor { app: ctx.app.clone(), source_id: source.id.clone(), copy }).await?;
    post_hooks.run(ctx, &copied.memory).await;
    promote_hooks.run(ctx, &copied.memory).await;
    Ok(copied)
}

/// The command that atomically creates a copy of a memory and the link back to its source.
struct CopyToAncestor {
    app: Arc<App>,
    source_id: String,
    copy: CheckedChange,
}

impl Command for CopyToAncestor {
    type Outcome = ChangeOutcome;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<ChangeOutcome> {
        let source = memories::find_live(txn.conn(), &caller.viewer(), "id", &self.source_id).await?;
        let request = PolicyRequest { act: Act::Promote, fields: source.fields(), memory: Some(&source) };
        governance::evaluate(&self.app.config, txn.conn(), caller, request).await?;
        let copied = write::apply_atomically(std::slice::from_ref(&self.copy), txn).await?.remove(0);
        if copied.action == StoreAction::Known {
            return Err(
                Error::conflict("that namespace has this text already").with("existing_id", copied.memory.id)
            );
        }
        let link = [links::LinkKey::new(&copied.memory.id, Relation::DerivedFrom, &source.id)];
        links::stage_unchecked(&self.app, txn, caller, &copied.memory.fields().namespace, &link).await?;
        Ok(copied)
    }
}
