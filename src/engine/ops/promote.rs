use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Act, Family, Fields, Memory, OnConflict, Relation, Scope, Tier, Time, levels_below, rules,
};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::links;
use crate::app::{App, Call, Decree, EXAMPLE_ID, Method, Op, With};
use crate::governance::{self, Deed};
use crate::lookup::ById;
use crate::write::authorship::Authorship;
use crate::write::change::{Alteration, Changed, MemoryChange, StoreAction};
use crate::write::draft::Draft;
use crate::write::{self, Cleared, hooked};

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "promote",
            Access::Write,
            "Keep a memory for longer, or copy it to an ancestor namespace",
            promote,
        )
        .route(Method::Post, "/memories/{id}/promote")
        .holdable()
        .tool(Family::Lifecycle)
        .command("promote", &["id"])
        .says("promoted {id}: {tier}, in {namespace}")
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Destination {
    /// `long` by default, which also clears any expiry.
    target_tier: Option<Tier>,
    /// Copies the memory to this ancestor of its namespace instead.
    to_namespace: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum PromotionMode {
    Tier,
    Vertical,
}

#[derive(Serialize, ToSchema)]
struct Promoted {
    promoted: bool,
    mode: PromotionMode,
    /// The promoted memory, or the copy.
    id: String,
    tier: Tier,
    namespace: String,
    /// Absent if it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clone_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to_namespace: Option<String>,
}

async fn promote(call: Call, With(target, destination): With<ById, Destination>) -> Result<Promoted> {
    let has_one_aim = destination.target_tier.is_none() || destination.to_namespace.is_none();
    rules::require(has_one_aim, "target_tier", "cannot go with `to_namespace`; promote the copy afterwards")?;
    let source = target.find_live(&call).await?;
    let (mode, change) = match &destination.to_namespace {
        Some(namespace) => (PromotionMode::Vertical, lift(&call, &source, namespace).await?),
        None => {
            let how = Alteration::Promote {
                tier: destination.target_tier.unwrap_or(Tier::Long),
                ttl: call.app.config.ttl,
            };
            (
                PromotionMode::Tier,
                write::commit(&call, MemoryChange::alter(&call.caller, &source.id, how)).await?,
            )
        }
    };
    let Memory { id, state, .. } = change.memory;
    let (source_id, clone_id) = destination.to_namespace.as_ref().map(|_| (source.id, id.clone())).unzip();
    let Fields { tier, namespace, expires_at, .. } = state.fields;
    Ok(Promoted {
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

async fn lift(call: &Call, source: &Memory, namespace: &str) -> Result<Changed> {
    let current = &source.fields().namespace;
    let is_ancestor = levels_below(current, namespace).is_some_and(|levels| levels > 0);
    rules::require(is_ancestor, "to_namespace", format_args!("must be an ancestor of `{current}`"))?;
    if !call.caller.controls(source) {
        return Err(Error::forbidden(format!("only its owner may promote memory `{}`", source.id)));
    }
    governance::require_as_reviewed(&call.caller, source)?;
    let mut fields = Fields { namespace: namespace.to_owned(), version: 1, ..source.fields().clone() };
    fields.metadata.insert("derived_from".to_owned(), json!([source.id]));
    // Above its project, the copy has no members to be shared with.
    if fields.scope() == Scope::Project && call.caller.roster.projects_over(namespace).next().is_none() {
        fields.set_scope(Scope::Private);
    }
    let promotion = hooked::consult_on(call, Act::Promote, source).await?;
    let files = revisions::files_of(&mut call.read().await?, source).await?;
    let on_conflict = if fields.needs_its_own_title() { OnConflict::Error } else { OnConflict::Keep };
    let draft =
        Draft { files, on_conflict, ..Draft::new(fields, Authorship::of_copy(), call.app.config.ttl) };
    let copy = write::clear(call, MemoryChange::create(&call.caller, draft)).await?;
    let announcement = copy.announcement.clone();
    let copied = call.decide(Lift { app: call.app.clone(), source_id: source.id.clone(), copy }).await?;
    announcement.make(call, &copied.memory).await;
    promotion.make(call, &copied.memory).await;
    Ok(copied)
}

/// A copy and the link back to its source, which land together.
struct Lift {
    app: Arc<App>,
    source_id: String,
    copy: Cleared,
}

impl Decree for Lift {
    type Outcome = Changed;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Changed> {
        let source = memories::find_live(commit.conn(), &caller.viewer(), "id", &self.source_id).await?;
        let deed = Deed { act: Act::Promote, fields: source.fields(), memory: Some(&source) };
        governance::judge(&self.app.config, commit.conn(), caller, deed).await?;
        let copied = write::decide_together(std::slice::from_ref(&self.copy), commit).await?.remove(0);
        if copied.action == StoreAction::Known {
            return Err(
                Error::conflict("that namespace has this text already").with("existing_id", copied.memory.id)
            );
        }
        let link = [links::Edge::new(&copied.memory.id, Relation::DerivedFrom, &source.id)];
        links::stage_along(&self.app, commit, caller, &copied.memory.fields().namespace, &link).await?;
        Ok(copied)
    }
}
