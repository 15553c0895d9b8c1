use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::authorship::Authorship;
use super::change::{Action, Alteration, Changed, MemoryChange};
use super::draft::Draft;
use super::links::stage_link;
use super::{ById, EXAMPLE_ID};
use crate::access::Access;
use crate::app::{Call, Method, Op, With};
use crate::error::{Error, Result};
use crate::journal::{Change, Commit, SingleChange};
use crate::model::{Family, Fields, Memory, OnConflict, Relation, Scope, Tier, levels_below, rules};
use crate::records::memories;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "promote",
            Access::Write,
            "Keep a memory for longer, or copy it to an ancestor namespace",
            promote,
        )
        .route(Method::Post, "/memories/{id}/promote")
        .tool(Family::Lifecycle)
        .command("promote", &["id"])
        .says("promoted {id}: {tier}, in {namespace}")
        .example(json!({ "id": EXAMPLE_ID })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Destination {
    /// `long` by default, which also clears the expiry.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    source_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clone_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to_namespace: Option<String>,
}

async fn promote(call: Call, With(target, destination): With<ById, Destination>) -> Result<Promoted> {
    let source = target.find_live(&call).await?;
    let (mode, change) = match &destination.to_namespace {
        Some(namespace) => {
            (PromotionMode::Vertical, call.commit(Lift::prepare(&call, &source, namespace).await?).await?)
        }
        None => {
            let how = Alteration::Promote {
                tier: destination.target_tier.unwrap_or(Tier::Long),
                ttl: call.app.config.ttl,
            };
            (PromotionMode::Tier, call.commit(MemoryChange::alter(&call.caller, &source.id, how)).await?)
        }
    };
    let Memory { id, state, .. } = change.memory;
    let (source_id, clone_id) = destination.to_namespace.as_ref().map(|_| (source.id, id.clone())).unzip();
    let Fields { tier, namespace, .. } = state.fields;
    Ok(Promoted {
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

/// A copy and the link back to its source, which land together.
struct Lift {
    source_id: String,
    copy: MemoryChange,
}

impl Lift {
    async fn prepare(call: &Call, source: &Memory, namespace: &str) -> Result<Self> {
        let current = &source.fields().namespace;
        let is_ancestor = levels_below(current, namespace).is_some_and(|levels| levels > 0);
        rules::require(is_ancestor, "to_namespace", format_args!("must be an ancestor of `{current}`"))?;
        if !call.caller.controls(source) {
            return Err(Error::forbidden(format!("only its owner may promote memory `{}`", source.id)));
        }
        let mut fields = Fields { namespace: namespace.to_owned(), version: 1, ..source.fields().clone() };
        fields.metadata.insert("derived_from".to_owned(), json!([source.id]));
        // Above its project, the copy has no members to be shared with.
        if fields.scope() == Scope::Project && call.caller.roster.projects_over(namespace).next().is_none() {
            fields.set_scope(Scope::Private);
        }
        let draft = Draft {
            fields,
            authorship: Authorship::of_copy(),
            on_conflict: OnConflict::Error,
            has_own_expiry: true,
            overrules_priority: false,
            has_project_scope: false,
            ttl: call.app.config.ttl,
        };
        let copy = MemoryChange { caller: call.caller.clone(), action: Action::Create(Box::new(draft)) };
        Ok(Self { source_id: source.id.clone(), copy })
    }
}

impl SingleChange for Lift {
    type Outcome = Changed;

    async fn decide(&self, commit: &mut Commit) -> Result<Changed> {
        let caller = &self.copy.caller;
        memories::find_live(commit.conn(), &caller.viewer(), "id", &self.source_id).await?;
        let copied = MemoryChange::decide_all(std::slice::from_ref(&self.copy), commit).await?.remove(0)?;
        stage_link(commit, caller, &copied.memory, Relation::DerivedFrom, &self.source_id).await?;
        Ok(copied)
    }
}
