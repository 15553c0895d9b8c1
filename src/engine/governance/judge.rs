//! Permission rules and namespace policies. Writes are judged within their commit, so that none slips
//! past a policy that is being set.

use ai_memory_core::config::{Config, Enforcement, RuleDecision};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Act, Features, Fields, Grant, Level, Memory, Permission, Policy, covers};
use ai_memory_store::acl::principals;
use ai_memory_store::acl::standards::Standard;
use ai_memory_store::auth::Caller;
use ai_memory_store::db::Conn;
use ai_memory_store::tables::pending::Hold;

use super::{action_rules, holding};

#[derive(Clone, Copy)]
pub struct Deed<'a> {
    pub act: Act,
    /// For a store, the memory as it would be. Otherwise, as it is.
    pub fields: &'a Fields,
    /// Absent for a new one.
    pub memory: Option<&'a Memory>,
}

pub async fn judge(config: &Config, conn: &mut Conn, caller: &Caller, deed: Deed<'_>) -> Result<()> {
    permit(config, caller, deed.act, &deed.fields.namespace)?;
    if deed.act == Act::Store {
        action_rules::judge_write(config, caller, deed.fields)?;
    }
    enforce(config, by_policies(conn, caller, deed).await)
}

/// By the permission rules alone.
pub fn permit(config: &Config, caller: &Caller, act: Act, namespace: &str) -> Result<()> {
    let rules = config.permissions.rules.iter().filter(|rule| {
        // An agent's label is its own word, so it can bring a refusal on it, but lift none.
        let is_about_it = rule.is_about(&caller.principal)
            || (rule.decision != RuleDecision::Allow && rule.is_about(&caller.agent));
        is_about_it && rule.op.is_none_or(|op| op == act) && rule.namespace_pattern.names(namespace)
    });
    let verdict = match rules.min_by_key(|rule| rule.decision) {
        Some(rule) if rule.decision != RuleDecision::Allow => {
            let reason = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            Err(refused(format!(
                "a permission rule forbids `{}` to {act} in `{namespace}`{reason}",
                caller.principal
            )))
        }
        _ => Ok(()),
    };
    enforce(config, verdict)
}

fn enforce(config: &Config, verdict: Result<()>) -> Result<()> {
    match (verdict, config.permissions.mode) {
        (Err(error), mode) if error.is_ours() || mode == Enforcement::Enforce => Err(error),
        (Err(error), Enforcement::Advisory) => {
            tracing::warn!("allowed only because permissions are advisory: {error}");
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn refused(why: String) -> Error {
    Error::new(Code::GovernanceRefused, why)
}

async fn by_policies(conn: &mut Conn, caller: &Caller, deed: Deed<'_>) -> Result<()> {
    let namespace = &deed.fields.namespace;
    let lifts = |lent: &Grant| lent.permission == Permission::Write && covers(&lent.namespace, namespace);
    if !caller.borrowed.iter().any(lifts) {
        for governing in caller.roster.standards.governing(namespace) {
            by_policy(conn, caller, governing, deed).await?;
        }
    }
    Ok(())
}

async fn by_policy(
    conn: &mut Conn,
    caller: &Caller,
    (place, standard, policy): (&str, &Standard, &Policy),
    Deed { act, fields, memory }: Deed<'_>,
) -> Result<()> {
    let (namespace, principal) = (&fields.namespace, &caller.principal);
    let refuse = |demand: String| Err(refused(format!("the policy of `{place}` {demand}")));
    if let Some(scope) = policy.required_scope.filter(|scope| act == Act::Store && *scope != fields.scope()) {
        return refuse(format!("requires the scope `{scope}`"));
    }
    let hold = |reason: String| {
        let hold = Hold {
            action: act,
            namespace: namespace.clone(),
            memory_id: memory.map(|memory| memory.id.clone()),
            approver: policy.approver.clone(),
            held_by: policy.name_at(place)?,
        };
        holding::raise(caller, hold, reason)
    };
    match policy.level_of(act) {
        Level::Any => Ok(()),
        Level::Registered => match principals::find(conn, principal).await? {
            Some(_) => Ok(()),
            None => refuse(format!("lets only registered agents {act}, and `{principal}` is none")),
        },
        Level::Owner => {
            let at_home = memory.filter(|memory| memory.fields().namespace == *namespace);
            let is_owner = at_home.map_or(&standard.owner, |memory| &memory.state.owner) == principal;
            // `delete` is `owner` by default, which must not keep admins from clearing up.
            let oversees = caller.sees_all() && !matches!(act, Act::Store | Act::Link);
            if is_owner || oversees { Ok(()) } else { refuse(format!("lets only the owner {act}")) }
        }
        Level::Approve => hold(format!("the policy of `{place}` requires approval to {act}")),
    }?;
    let is_entering =
        act == Act::Store && memory.is_none_or(|memory| memory.fields().namespace != *namespace);
    if !is_entering || fields.reflection_depth == 0 {
        return Ok(());
    }
    let Features { max_reflection_depth: cap, require_approval_above_depth, .. } = policy.features();
    match require_approval_above_depth {
        // `reflect` sees to a new one, and an import brings what there is.
        _ if memory.is_some() && fields.reflection_depth > cap => {
            refuse(format!("allows reflections to depth {cap}"))
        }
        Some(most) if fields.reflection_depth > most => {
            hold(format!("the policy of `{place}` requires approval to reflect above depth {most}"))
        }
        _ => Ok(()),
    }
}
