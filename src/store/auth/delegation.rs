//! A stored copy of a caller, so that work can be done on its behalf later.

use std::sync::Arc;

use ai_memory_core::config::Config;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Role, TenantId, Time};
use serde::{Deserialize, Serialize};

use super::identity::{Basis, Holder};
use super::{Authenticator, Caller, Identity, Surface};

/// A serializable caller, without any secret or any grant from a capability token. It stops working when its
/// API key or its principal does. A JWT lasts only minutes, so a delegation made with one uses the rights of
/// the holder's latest sign-in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Delegation {
    pass: Identity,
    principal: String,
    agent: String,
    role: Role,
    surface: Surface,
    is_named: bool,
    sees_all: bool,
}

impl Delegation {
    pub fn from_caller(caller: &Caller) -> Self {
        let Caller { identity, principal, agent, role, surface, is_named, sees_all, .. } = caller.clone();
        Self { pass: Arc::unwrap_or_clone(identity), principal, agent, role, surface, is_named, sees_all }
    }

    /// Like [`Self::resume`], but fails once the holder's sign-in has expired. It is for work that would
    /// otherwise continue long after the holder has stopped signing in.
    pub async fn resume_if_signed_in(
        &self,
        config: &Config,
        authenticator: &Authenticator,
        tenant: TenantId,
    ) -> Result<Caller> {
        let caller = self.resume(config, authenticator, tenant).await?;
        let lapse =
            caller.rights().sign_in_expiry_reason(&caller.principal).filter(|_| !caller.is_operator());
        lapse.map_or(Ok(caller), |lapse| Err(ai_memory_core::error::Error::unauthorized(lapse)))
    }

    /// Rebuilds the caller with its current rights.
    pub async fn resume(
        &self,
        config: &Config,
        authenticator: &Authenticator,
        tenant: TenantId,
    ) -> Result<Caller> {
        const AN_HOUR: i64 = 3600;
        let Self { pass: mut identity, principal, agent, mut role, surface, is_named, sees_all } =
            self.clone();
        let acl = authenticator.acls.current(tenant).await?;
        if let Some(Holder { basis: Basis::Token { expires_at, is_confined, .. }, .. }) = &mut identity.holder
        {
            *expires_at = Time::now().plus_seconds(AN_HOUR);
            if let Some(latest) = &acl.rights_of(&principal).standing.sign_in {
                role = latest.role.ok_or_else(super::identity::no_role)?.min(role);
                *is_confined = latest.confined;
                identity.grants = latest.grants.clone();
                identity.projects = latest.projects.clone();
                identity.sign_in = Some(latest.clone().into());
            }
        }
        authenticator.refuse_if_keyless(&identity)?;
        Caller { agent, is_named, sees_all, ..Caller::base(config, acl, identity, surface, principal, role) }
            .validated()
    }
}
