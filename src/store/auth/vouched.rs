//! A caller as one site describes it to another.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Grant, Role, TenantId, rules};
use serde::{Deserialize, Serialize};

use super::pass::{Basis, Holder};
use super::{Caller, Credential, Pass, Surface};

/// With what its tokens add or take away. For its principal's own rights, the site that decides goes by its own copy.
#[derive(Serialize, Deserialize)]
pub struct Vouched {
    principal: String,
    pub agent: String,
    role: Role,
    pub surface: Surface,
    grants: Vec<Grant>,
    projects: Vec<String>,
    is_confined: bool,
    sees_all: bool,
    capability: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict_mac: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotency_key: Option<String>,
}

impl Vouched {
    pub fn of(caller: &Caller) -> Self {
        Self {
            principal: caller.principal.clone(),
            agent: caller.agent.clone(),
            role: if caller.is_operator() { Role::Admin } else { caller.role },
            surface: caller.surface,
            grants: caller.pass.grants.iter().chain(&caller.borrowed).cloned().collect(),
            projects: caller.pass.projects.clone(),
            is_confined: caller.is_confined(),
            sees_all: caller.sees_all,
            capability: caller.capability.as_deref().map(Into::into),
            verdict_mac: caller.verdict_mac.clone(),
            idempotency_key: caller.idempotency_key.clone(),
        }
    }

    pub fn pass(&self, tenant: TenantId) -> Result<Pass> {
        rules::identity("principal", &self.principal)?;
        let basis = Basis::Peer { is_confined: self.is_confined };
        let holder = Some(Holder { principal: self.principal.clone(), role: self.role, basis });
        Ok(Pass {
            tenant,
            credential: Credential::Peer,
            holder,
            grants: self.grants.clone(),
            projects: self.projects.clone(),
            sign_in: None,
        })
    }

    /// Adds what a pass cannot carry to the caller that [`Self::pass`] let in.
    pub fn complete(self, admitted: Caller) -> Caller {
        let Self { sees_all, capability, verdict_mac, idempotency_key, .. } = self;
        Caller { sees_all, capability: capability.map(Into::into), verdict_mac, idempotency_key, ..admitted }
    }
}
