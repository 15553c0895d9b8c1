//! A caller, written down so that something can be done for it later.

use std::sync::Arc;

use ai_memory_core::config::Config;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Role, TenantId, Time};
use serde::{Deserialize, Serialize};

use super::pass::{Basis, Holder};
use super::{Caller, Gate, Pass, Surface};

/// It holds no secret, and nothing that a capability token lent. It ends with its key or its principal.
/// A token is good for minutes, so one that was made with a token has the rights of its holder's latest.
#[derive(Clone, Serialize, Deserialize)]
pub struct Delegation {
    pass: Pass,
    principal: String,
    agent: String,
    role: Role,
    surface: Surface,
    is_named: bool,
    sees_all: bool,
}

impl Delegation {
    pub fn of(caller: &Caller) -> Self {
        let Caller { pass, principal, agent, role, surface, is_named, sees_all, .. } = caller.clone();
        Self { pass: Arc::unwrap_or_clone(pass), principal, agent, role, surface, is_named, sees_all }
    }

    /// As [`Self::resume`], for what would otherwise go on for good, long after its holder has stopped signing in.
    pub async fn renew(&self, config: &Config, gate: &Gate, tenant: TenantId) -> Result<Caller> {
        let caller = self.resume(config, gate, tenant).await?;
        let lapse = caller.rights().lapse_of_sign_in(&caller.principal).filter(|_| !caller.is_operator());
        lapse.map_or(Ok(caller), |lapse| Err(ai_memory_core::error::Error::unauthorized(lapse)))
    }

    /// The caller with its rights as they are now.
    pub async fn resume(&self, config: &Config, gate: &Gate, tenant: TenantId) -> Result<Caller> {
        const AN_HOUR: i64 = 3600;
        let Self { mut pass, principal, agent, mut role, surface, is_named, sees_all } = self.clone();
        let roster = gate.rosters.current(tenant).await?;
        if let Some(Holder { basis: Basis::Token { expires_at, is_confined, .. }, .. }) = &mut pass.holder {
            *expires_at = Time::now().plus_seconds(AN_HOUR);
            if let Some(latest) = &roster.rights_of(&principal).standing.sign_in {
                (role, *is_confined) =
                    (latest.role.ok_or_else(super::pass::no_role)?.min(role), latest.confined);
                (pass.grants, pass.projects) = (latest.grants.clone(), latest.projects.clone());
                pass.sign_in = Some(latest.clone().into());
            }
        }
        gate.refuse_if_keyless(&pass)?;
        Caller { agent, is_named, sees_all, ..Caller::bare(config, roster, pass, surface, (principal, role)) }
            .checked()
    }
}
