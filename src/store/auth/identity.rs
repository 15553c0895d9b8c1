//! The identity that a credential proves by itself, before it is checked against the tenant's ACL.

use ai_memory_core::config::{Config, Quotas};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Grant, Role, TenantId, TenantStatus, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::end_user::UserPin;
use crate::acl::{SignIn, TenantAcl};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    /// The CLI or the stdio server, with direct access to the database.
    Local,
    /// A request to a loopback daemon that has no API key configured.
    Keyless,
    /// The shared `api_key`.
    FleetKey,
    OperatorToken,
    /// A key that was issued to one principal.
    ApiKey,
    Jwt,
    /// A token that an application made for one of its end users.
    UserToken,
    /// A request that another site received and forwarded to this site.
    Peer,
    /// No credential. The caller may only use the probe endpoints.
    None,
}

/// The result of authentication: the tenant, the kind of credential and, if it names one, its holder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub tenant: TenantId,
    pub credential: Credential,
    /// `None` for a shared credential, with which the caller says who it is.
    pub holder: Option<Holder>,
    /// The grants that a token's groups add to the principal's own.
    pub grants: Vec<Grant>,
    pub projects: Vec<String>,
    /// Set if the credential is a user's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<UserPin>,
    /// The claims of the token, if the credential is a JWT.
    #[serde(skip)]
    pub sign_in: Option<Box<SignIn>>,
}

/// The principal to whom a credential belongs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holder {
    pub principal: String,
    pub role: Role,
    pub basis: Basis,
}

/// The evidence for a holder's identity: an API key, a token, or a peer that forwarded the request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Key {
        id: String,
    },
    Token {
        issuer: String,
        expires_at: Time,
        is_confined: bool,
    },
    Peer {
        is_confined: bool,
    },
    /// A user's token that was made with a shared credential. Any other has the basis of its maker.
    UserToken,
}

pub(super) fn no_role() -> Error {
    Error::forbidden("none of the token's groups or roles has any right here")
}

impl Identity {
    /// Returns the identity for a credential that belongs to no particular principal.
    pub fn shared(credential: Credential) -> Self {
        Self {
            tenant: TenantId::DEFAULT,
            credential,
            holder: None,
            grants: Vec::new(),
            projects: Vec::new(),
            user: None,
            sign_in: None,
        }
    }

    pub(super) fn default_quotas(&self, config: &Config) -> Quotas {
        config.limits.quotas(!matches!(self.credential, Credential::Local | Credential::Keyless))
    }

    pub(super) fn is_operator_credential(&self) -> bool {
        matches!(self.credential, Credential::Local | Credential::Keyless | Credential::OperatorToken)
    }

    /// Fails if, according to this ACL, the identity may no longer act as this principal.
    pub(super) fn check(&self, acl: &TenantAcl, principal: &str) -> Result<()> {
        let rights = acl.rights_of(principal);
        let refuse = |why: String| Err(Error::unauthorized(why));
        match (self.holder.as_ref().map(|holder| &holder.basis), acl.tenant.status) {
            (_, TenantStatus::Erased) => refuse("this tenant has been erased".to_owned()),
            // The operator's credentials are exempt from disabling, so that an admin cannot lock the operator
            // out.
            _ if rights.standing.disabled_at.is_some()
                && !matches!(self.credential, Credential::Local | Credential::OperatorToken) =>
            {
                refuse(format!("`{principal}` is disabled"))
            }
            _ if self.user.as_ref().is_some_and(|pin| pin.expires_at <= Time::now()) => {
                refuse("the user's token has expired".to_owned())
            }
            (Some(Basis::Key { id }), _)
                if let Some(lapse) =
                    acl.keys.get(id).map_or(Some("unknown"), |key| key.inactive_reason()) =>
            {
                refuse(format!("the API key is {lapse}"))
            }
            (Some(Basis::Key { .. }), _) if let Some(lapse) = rights.sign_in_expiry_reason(principal) => {
                refuse(lapse)
            }
            (Some(Basis::Token { .. }), _) if self.sign_in.as_ref().is_some_and(|it| it.role.is_none()) => {
                Err(no_role())
            }
            (Some(Basis::Token { issuer, .. }), _)
                if let Some(twin) = acl.disabled_linked_principal(
                    principal,
                    issuer,
                    self.sign_in.as_ref().and_then(|it| it.subject.as_deref()),
                ) =>
            {
                refuse(format!("`{twin}` is disabled"))
            }
            (Some(Basis::Token { expires_at, .. }), _) if *expires_at <= Time::now() => {
                refuse("the token has expired".to_owned())
            }
            (Some(Basis::Token { issuer, .. }), _)
                if rights.standing.issuer.as_ref().is_some_and(|own| own != issuer) =>
            {
                refuse(format!("`{principal}` belongs to another issuer"))
            }
            (_, TenantStatus::Suspended) if !self.is_operator_credential() => {
                Err(Error::forbidden("this tenant is suspended"))
            }
            _ if self.credential == Credential::FleetKey && rights.has_own_credential() => {
                Err(Error::forbidden(format!(
                    "`{principal}` has a credential of its own, so the shared key cannot speak for it"
                )))
            }
            _ => Ok(()),
        }
    }
}
