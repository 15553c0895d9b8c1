//! A caller, written down so that something can be done for it later.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::pass::{Basis, Holder};
use super::{Caller, Gate, Pass, Surface};
use crate::config::Config;
use crate::error::Result;
use crate::model::{Role, TenantId, Time};

/// It holds no secret, and nothing that a capability token lent. It ends with its key or its principal, but outlives a token, which is good for minutes.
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

    /// The caller with its rights as they are now.
    pub async fn resume(&self, config: &Config, gate: &Gate, tenant: TenantId) -> Result<Caller> {
        const AN_HOUR: i64 = 3600;
        let Self { mut pass, principal, agent, role, surface, is_named, sees_all } = self.clone();
        if let Some(Holder { basis: Basis::Token { expires_at, .. }, .. }) = &mut pass.holder {
            *expires_at = Time::now().plus_seconds(AN_HOUR);
        }
        let roster = gate.rosters.current(tenant).await?;
        gate.refuse_if_keyless(&pass)?;
        Caller { agent, is_named, sees_all, ..Caller::bare(config, roster, pass, surface, (principal, role)) }
            .checked()
    }
}
