//! The description of a caller that one site sends to another with a forwarded request.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Grant, Role, TenantId, rules};
use serde::{Deserialize, Serialize};

use super::identity::{Basis, Holder};
use super::{Caller, Credential, Identity, Surface};

/// A caller in a forwarded request, with the rights that its tokens add or remove. The receiving site takes
/// the principal's own rights from its own ACL.
#[derive(Serialize, Deserialize)]
pub struct ForwardedCaller {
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

impl ForwardedCaller {
    pub fn from_caller(caller: &Caller) -> Self {
        Self {
            principal: caller.principal.clone(),
            agent: caller.agent.clone(),
            role: if caller.is_operator() { Role::Admin } else { caller.role },
            surface: caller.surface,
            grants: caller.identity.grants.iter().chain(&caller.capability_grant).cloned().collect(),
            projects: caller.identity.projects.clone(),
            is_confined: caller.is_confined(),
            sees_all: caller.sees_all,
            capability: caller.capability.as_deref().map(Into::into),
            verdict_mac: caller.verdict_mac.clone(),
            idempotency_key: caller.idempotency_key.clone(),
        }
    }

    pub fn identity(&self, tenant: TenantId) -> Result<Identity> {
        rules::identity("principal", &self.principal)?;
        let basis = Basis::Peer { is_confined: self.is_confined };
        let holder = Some(Holder { principal: self.principal.clone(), role: self.role, basis });
        Ok(Identity {
            tenant,
            credential: Credential::Peer,
            holder,
            grants: self.grants.clone(),
            projects: self.projects.clone(),
            user: None,
            sign_in: None,
        })
    }

    /// Copies the fields that an identity cannot hold into the caller that was authorized with
    /// [`Self::identity`].
    pub fn complete(self, admitted: Caller) -> Caller {
        let Self { sees_all, capability, verdict_mac, idempotency_key, .. } = self;
        Caller { sees_all, capability: capability.map(Into::into), verdict_mac, idempotency_key, ..admitted }
    }
}
