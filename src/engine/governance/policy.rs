//! Evaluates permission rules and namespace policies. A write is evaluated inside its write transaction, so
//! that it cannot race with a change of policy.

use ai_memory_core::config::{Config, Enforcement, RuleDecision};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Act, Features, Fields, Grant, Level, Memory, Permission, Policy, covers};
use ai_memory_store::acl::principals;
use ai_memory_store::acl::standards::Standard;
use ai_memory_store::auth::Caller;
use ai_memory_store::db::Conn;
use ai_memory_store::tables::pending::Hold;

use super::{action_rules, holding};

/// An action on a memory that is to be checked against rules and policies.
#[derive(Clone, Copy)]
pub struct PolicyRequest<'a> {
    pub act: Act,
    /// For a store, the memory's fields after the write. For any other action, its current fields.
    pub fields: &'a Fields,
    /// The existing memory, or `None` if a new one is being stored.
    pub memory: Option<&'a Memory>,
}

/// Checks an action against the permission rules, the action rules and the namespace's policies.
pub async fn evaluate(
    config: &Config,
    conn: &mut Conn,
    caller: &Caller,
    request: PolicyRequest<'_>,
) -> Result<()> {
    check_permission_rules(config, caller, request.act, &request.fields.namespace)?;
    if request.act == Act::Store {
        action_rules::check_write(config, caller, request.fields)?;
    }
    apply_enforcement_mode(config, check_policies(conn, caller, request).await)
}

/// Checks an action against the configured permission rules only, without namespace policies.
pub fn check_permission_rules(config: &Config, caller: &Caller, act: Act, namespace: &str) -> Result<()> {
    let rules = config.permissions.rules.iter().filter(|rule| {
        // The caller chooses its own agent name, so a rule about that name can deny an action but never allow
        // one.
        let is_about_it = rule.is_about(&caller.principal)
            || (rule.decision != RuleDecision::Allow && rule.is_about(&caller.agent));
        is_about_it && rule.op.is_none_or(|op| op == act) && rule.namespace_pattern.matches_name(namespace)
    });
    let verdict = match rules.min_by_key(|rule| rule.decision) {
        Some(rule) if rule.decision != RuleDecision::Allow => {
            let reason = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            Err(governance_error(format!(
                "a permission rule forbids `{}` to {act} in `{namespace}`{reason}",
                caller.principal
            )))
        }
        _ => Ok(()),
    };
    apply_enforcement_mode(config, verdict)
}

fn apply_enforcement_mode(config: &Config, verdict: Result<()>) -> Result<()> {
    match (verdict, config.permissions.mode) {
        (Err(error), mode) if error.is_server_error() || mode == Enforcement::Enforce => Err(error),
        (Err(error), Enforcement::Advisory) => {
            tracing::warn!("allowed only because permissions are advisory: {error}");
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn governance_error(why: String) -> Error {
    Error::new(Code::GovernanceRefused, why)
}

async fn check_policies(conn: &mut Conn, caller: &Caller, request: PolicyRequest<'_>) -> Result<()> {
    let namespace = &request.fields.namespace;
    let bypasses_policy =
        |grant: &Grant| grant.permission == Permission::Write && covers(&grant.namespace, namespace);
    if !caller.capability_grant.iter().any(bypasses_policy) {
        for governing in caller.acl.standards.governing_policies(namespace) {
            check_policy(conn, caller, governing, request).await?;
        }
    }
    Ok(())
}

async fn check_policy(
    conn: &mut Conn,
    caller: &Caller,
    (policy_namespace, standard, policy): (&str, &Standard, &Policy),
    PolicyRequest { act, fields, memory }: PolicyRequest<'_>,
) -> Result<()> {
    let namespace = &fields.namespace;
    let principal = &caller.principal;
    let refuse =
        |demand: String| Err(governance_error(format!("the policy of `{policy_namespace}` {demand}")));
    if let Some(scope) = policy.required_scope.filter(|scope| act == Act::Store && *scope != fields.scope()) {
        return refuse(format!("requires the scope `{scope}`"));
    }
    let hold = |reason: String| {
        let hold = Hold {
            action: act,
            namespace: namespace.clone(),
            memory_id: memory.map(|memory| memory.id.clone()),
            approver: policy.approver.clone(),
            held_by: policy.fingerprint(policy_namespace)?,
        };
        holding::require_approval(caller, hold, reason)
    };
    match policy.level_of(act) {
        Level::Any => Ok(()),
        Level::Registered => match principals::find(conn, principal).await? {
            Some(_) => Ok(()),
            None => refuse(format!("lets only registered agents {act}, and `{principal}` is none")),
        },
        Level::Owner => {
            let in_same_namespace = memory.filter(|memory| memory.fields().namespace == *namespace);
            let is_owner =
                in_same_namespace.map_or(&standard.owner, |memory| &memory.state.owner) == principal;
            // Admins pass an `owner` check except to store or link. `delete` is `owner` by default, and
            // admins must still be able to clean up.
            let is_admin_action = caller.sees_all() && !matches!(act, Act::Store | Act::Link);
            if is_owner || is_admin_action { Ok(()) } else { refuse(format!("lets only the owner {act}")) }
        }
        Level::Approve => hold(format!("the policy of `{policy_namespace}` requires approval to {act}")),
    }?;
    let is_entering =
        act == Act::Store && memory.is_none_or(|memory| memory.fields().namespace != *namespace);
    if !is_entering || fields.reflection_depth == 0 {
        return Ok(());
    }
    let Features { max_reflection_depth: cap, require_approval_above_depth, .. } = policy.features();
    match require_approval_above_depth {
        // The depth cap applies here only to a memory that is being moved. `reflect` checks it for a new
        // reflection, and an import keeps the existing depths.
        _ if memory.is_some() && fields.reflection_depth > cap => {
            refuse(format!("allows reflections to depth {cap}"))
        }
        Some(most) if fields.reflection_depth > most => hold(format!(
            "the policy of `{policy_namespace}` requires approval to reflect above depth {most}"
        )),
        _ => Ok(()),
    }
}
