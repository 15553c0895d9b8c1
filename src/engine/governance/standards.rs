//! Operations that set, show and clear a namespace's standard and its policy.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{DEFAULT_NAMESPACE, Family, Level, Memory, Policy, Time, covers, rules};
use ai_memory_store::acl::precedents;
use ai_memory_store::acl::standards::{self, ALL_NAMESPACES, Standard};
use ai_memory_store::auth::{Access, Caller, Viewer};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::app::{Command, Input, Method, Op, OpId, RequestContext, With};

/// The most standards that a tenant may have, since every process caches them all in memory.
const MAX_STANDARDS: usize = 10_000;
const MAX_POLICY_BYTES: usize = 16_384;

pub const NAMESPACE_SET_STANDARD: OpId<
    With<NamespaceInput, With<NewStandard, PolicyInput>>,
    SetStandardResponse,
> = OpId::new("namespace_set_standard");
pub const NAMESPACE_GET_STANDARD: OpId<With<NamespaceInput, InheritInput>, StandardShown> =
    OpId::new("namespace_get_standard");
pub const NAMESPACE_CLEAR_STANDARD: OpId<NamespaceInput, StandardCleared> =
    OpId::new("namespace_clear_standard");

pub fn ops() -> Vec<Op> {
    let path = "/namespaces/{namespace}/standard";
    let place = json!({ "namespace": "shop/billing" });
    vec![
        Op::new(
            NAMESPACE_SET_STANDARD,
            Access::Write,
            "Make a memory a namespace's standard, with an optional policy",
            set,
        )
        .route(Method::Post, path)
        .route(Method::Post, "/namespaces")
        .created()
        .tool(Family::Governance)
        .command("namespace set-standard", &[])
        .prints("{standard_id} is now the standard of {namespace}")
        .example(json!({
            "namespace": "shop/billing",
            "id": "0b7e5c1a-52d4-4c6e-9a31-7f2d8c4b6e10",
            "governance": { "write": "registered", "delete": "approve" },
        })),
        Op::new(
            NAMESPACE_GET_STANDARD,
            Access::Read,
            "Show a namespace's standard, and the policy in force there",
            get,
        )
        .route(Method::Get, path)
        .tool(Family::Governance)
        .command("namespace get-standard", &[])
        .example(place.clone()),
        Op::new(
            NAMESPACE_CLEAR_STANDARD,
            Access::Write,
            "Take a namespace's standard and policy away",
            clear,
        )
        .route(Method::Delete, path)
        .route(Method::Delete, "/namespaces")
        .tool(Family::Governance)
        .command("namespace clear-standard", &[])
        .example(place),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct NamespaceInput {
    /// The namespace, or `*` for all namespaces.
    namespace: String,
}

#[derive(Deserialize, ToSchema)]
pub struct NewStandard {
    /// The memory's id, or a unique prefix of it.
    id: String,
    /// A namespace to inherit from, in addition to this namespace's ancestors.
    parent: Option<String>,
}

#[derive(Deserialize, ToSchema)]
pub struct PolicyInput {
    /// The policy: `write`, `promote`, `delete`, `approver`, `inherit` and `required_scope`. By default, the
    /// memory's `metadata.governance`.
    #[schema(value_type = Option<Object>)]
    governance: Option<Policy>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SetStandardResponse {
    pub set: bool,
    pub namespace: String,
    pub standard_id: String,
    #[schema(value_type = Option<Object>)]
    pub governance: Option<Policy>,
    /// The policy's unrecognised keys, which are stored but have no effect. Check their spelling.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub ignored_keys: Vec<String>,
}

async fn set(
    ctx: RequestContext,
    input: With<NamespaceInput, With<NewStandard, PolicyInput>>,
) -> Result<SetStandardResponse> {
    let With(NamespaceInput { namespace }, With(NewStandard { id, parent }, PolicyInput { governance })) =
        input;
    rules::namespace("namespace", &namespace)?;
    parent.iter().try_for_each(|parent| rules::namespace("parent", parent))?;
    rules::require(parent.as_ref() != Some(&namespace), "parent", "must be another namespace")?;
    let memory = memories::find_live(&mut ctx.read().await?, &ctx.caller.viewer(), "id", &id).await?;
    let mut policy = governance.map_or_else(
        || PolicyInput::decode(&memory.fields().metadata).map(|it| it.governance),
        |it| Ok(Some(it)),
    )?;
    if let Some(policy) = &mut policy {
        policy.validate()?;
        rules::text("governance", &serde_json::to_string(policy)?, MAX_POLICY_BYTES)?;
        SecretScreen::new(ctx.app.config.storage.secret_screen_mode)
            .object("governance", &mut policy.other_keys)?;
    }
    if !ctx.caller.with_admin_view().controls(&memory) {
        return Err(Error::forbidden(format!(
            "only its owner or an admin may make memory `{}` a standard",
            memory.id
        )));
    }
    if let Some(policy) = &policy {
        authorize_policy(&ctx, &namespace, policy)?;
    }
    let mut placed = memory.fields().clone();
    placed.namespace.clone_from(&namespace);
    ctx.caller.with_admin_view().require_can_store(&placed)?;
    let standard_id = memory.id.clone();
    let governance = policy.clone();
    let standard = Standard {
        memory_id: memory.id,
        owner: memory.state.owner,
        set_by: ctx.caller.principal.clone(),
        is_by_an_admin: ctx.caller.require(Access::Admin).is_ok(),
        parent,
        policy,
    };
    ctx.execute(SetStandard { namespace: namespace.clone(), standard: Some(standard) }).await?;
    let ignored_keys = governance.iter().flat_map(Policy::ignored_keys).collect();
    Ok(SetStandardResponse { set: true, namespace, standard_id, governance, ignored_keys })
}

/// Requires an admin for a policy that affects other writers: one on a namespace that everyone writes in by
/// default, or one that holds writes for approvers to read.
fn authorize_policy(
    RequestContext { app, caller, .. }: &RequestContext,
    namespace: &str,
    policy: &Policy,
) -> Result<()> {
    let default = app.config.storage.namespace();
    let is_common =
        namespace.starts_with('_') || covers(namespace, default) || namespace == DEFAULT_NAMESPACE;
    let refusal = match caller.require(Access::Admin) {
        Err(_) if is_common => format!("everyone writes in `{namespace}`, so its policy"),
        // This applies only to a caller with its own credential. With a shared key or none, a caller could
        // already read another principal's text by claiming that name.
        Err(_) if policy.write == Level::Approve && caller.identity.holder.is_some() => {
            "approvers read what others write, so this policy".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Error::forbidden(format!("{refusal} is for an admin to set")))
}

#[derive(Serialize, ToSchema)]
pub struct StandardCleared {
    /// Whether the namespace had a standard.
    cleared: bool,
    namespace: String,
}

async fn clear(ctx: RequestContext, NamespaceInput { namespace }: NamespaceInput) -> Result<StandardCleared> {
    rules::namespace("namespace", &namespace)?;
    let cleared = ctx.execute(SetStandard { namespace: namespace.clone(), standard: None }).await?;
    Ok(StandardCleared { cleared, namespace })
}

struct SetStandard {
    namespace: String,
    standard: Option<Standard>,
}

impl Command for SetStandard {
    /// Whether the namespace had a standard before.
    type Outcome = bool;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<bool> {
        let all = &caller.acl.standards.0;
        let existed = all.contains_key(&self.namespace);
        if !existed && self.standard.is_none() {
            return Ok(false);
        }
        rules::require(
            existed || all.len() < MAX_STANDARDS,
            "namespace",
            format_args!("a tenant may have {MAX_STANDARDS} standards"),
        )?;
        if caller.require(Access::Admin).is_err() && !self.affects_only_caller(caller, txn).await? {
            let namespace = &self.namespace;
            return Err(Error::forbidden(format!(
                "others write in `{namespace}` or govern it, so its standard is for an admin to set"
            )));
        }
        let old_policy = all.get(&self.namespace).and_then(|old| old.policy.as_ref());
        if let Some(old) = old_policy.filter(|old| Some(*old) != self.policy()) {
            let held_by = old.fingerprint(&self.namespace)?;
            for obsolete in caller.acl.precedents.iter().filter(|it| it.held_by == held_by) {
                precedents::put(txn, &caller.principal, &obsolete.case, &held_by, None)?;
            }
        }
        standards::put(txn, &caller.principal, &self.namespace, self.standard.as_ref())?;
        Ok(existed)
    }
}

impl SetStandard {
    fn policy(&self) -> Option<&Policy> {
        self.standard.as_ref()?.policy.as_ref()
    }

    /// Whether a caller who is not an admin may make this change. It must neither escape another principal's
    /// policy, nor impose a new policy on other principals' memories.
    async fn affects_only_caller(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<bool> {
        let standards = &caller.acl.standards;
        let namespace = self.namespace.as_str();
        let chain = standards.chain(namespace);
        let conflicts = |(place, standard): (&String, &Standard)| {
            let is_above = chain.contains(&place.as_str()) && standard.policy.is_some();
            standard.set_by != caller.principal && (is_above || covers(namespace, place))
        };
        if namespace == ALL_NAMESPACES || standards.0.iter().any(conflicts) {
            return Ok(false);
        }
        let others = Sql::new("SELECT 1 FROM memories WHERE tenant_id = @tenant AND owner <> ?")
            .bind(&caller.principal);
        let imposes_nothing_new =
            standards.0.get(namespace).is_some_and(|old| old.policy.is_some() || self.policy().is_none());
        Ok(imposes_nothing_new
            || txn
                .conn()
                .optional(Viewer::restrict_to_prefix(others, namespace).push(" LIMIT 1"))
                .await?
                .is_none())
    }
}

/// A namespace's standard. The memory's fields are null if it is gone, or hidden from the caller.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct NamespaceStandard {
    pub namespace: String,
    pub standard_id: Option<String>,
    pub title: Option<String>,
    pub content: Option<String>,
    pub priority: Option<u8>,
    pub parent: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub governance: Option<Policy>,
}

/// Returns the standards that apply in a namespace, the most general first.
pub async fn applying_to(
    ctx: &RequestContext,
    viewer: &Viewer,
    namespace: &str,
) -> Result<Vec<NamespaceStandard>> {
    let standards = &ctx.caller.acl.standards;
    let found: Vec<_> =
        standards.chain(namespace).into_iter().filter_map(|place| standards.0.get_key_value(place)).collect();
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<String> = found.iter().map(|(_, standard)| standard.memory_id.clone()).collect();
    let mut readable = memories::load(&mut ctx.read().await?, &ids).await?;
    readable.retain(|memory| viewer.sees(memory) && memory.is_live(Time::now()));
    let describe = |(place, standard): (&String, &Standard)| {
        let memory = readable.iter().find(|memory| memory.id == standard.memory_id);
        let fields = memory.map(Memory::fields);
        NamespaceStandard {
            namespace: place.clone(),
            standard_id: memory.map(|memory| memory.id.clone()),
            title: fields.map(|fields| fields.title.clone()),
            content: fields.map(|fields| fields.content.clone()),
            priority: fields.map(|fields| fields.priority),
            parent: standard.parent.clone(),
            governance: standard.policy.clone(),
        }
    };
    Ok(found.into_iter().map(describe).collect())
}

/// Returns the standards whose memories the viewer can read, to include in a recall or a session. Without a
/// namespace, only the global standard applies.
pub async fn readable_in(
    ctx: &RequestContext,
    viewer: &Viewer,
    namespace: Option<&str>,
) -> Result<Vec<NamespaceStandard>> {
    let mut standards =
        applying_to(ctx, viewer, namespace.filter(|it| !it.is_empty()).unwrap_or(ALL_NAMESPACES)).await?;
    standards.retain(|standard| standard.standard_id.is_some());
    Ok(standards)
}

#[derive(Deserialize, ToSchema)]
pub struct InheritInput {
    /// Also return the standards that the namespace inherits.
    #[serde(default)]
    inherit: bool,
}

#[derive(Serialize, ToSchema)]
pub struct StandardShown {
    #[serde(flatten)]
    own: NamespaceStandard,
    /// The namespace whose policy applies to the requested namespace.
    governed_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chain: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    standards: Option<Vec<NamespaceStandard>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
}

async fn get(
    ctx: RequestContext,
    With(NamespaceInput { namespace }, InheritInput { inherit }): With<NamespaceInput, InheritInput>,
) -> Result<StandardShown> {
    rules::namespace("namespace", &namespace)?;
    let all = &ctx.caller.acl.standards;
    let found = applying_to(&ctx, &ctx.caller.viewer(), &namespace).await?;
    let own = found.iter().find(|standard| standard.namespace == namespace).cloned();
    Ok(StandardShown {
        governed_by: all.governing_policies(&namespace).first().map(|(place, ..)| (*place).to_owned()),
        chain: inherit.then(|| all.chain(&namespace).into_iter().map(Into::into).collect()),
        count: inherit.then_some(found.len()),
        standards: inherit.then_some(found),
        own: own.unwrap_or(NamespaceStandard { namespace, ..NamespaceStandard::default() }),
    })
}
