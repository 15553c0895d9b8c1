//! The authenticated caller of an operation, and the checks of its role.

use std::sync::Arc;

use ai_memory_core::config::{Config, Quotas};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Grant, Role, SYSTEM, TenantId, Time, UserScope, rules};

use super::names::default_agent;
use super::{Credential, Identity};
use crate::acl::TenantAcl;
use crate::journal::WriteTxn;

/// The principal of callers who present the fleet key and give no name. They share this one principal, so
/// that they can read their own writes.
const ANONYMOUS: &str = "anonymous";
/// The principal of a caller who presents the operator's token. It is a constant so that all replicas use the
/// same name.
pub(super) const OPERATOR: &str = "anonymous:operator";
const CURATOR: &str = "ai:curator";

/// The level of access that an operation requires of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    /// No credential is needed, as for a health probe.
    Public,
    Read,
    Write,
    Admin,
    /// Only the operator has access, because the operation reaches beyond one tenant.
    Operator,
}

/// The interface through which a request arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Surface {
    Rest,
    Mcp,
    Cli,
}

/// The context in which a held request is run again after it has been approved.
#[derive(Debug)]
pub struct Approval {
    pub asked_at: Time,
    /// The stamp at which the request was held for approval.
    pub held_at: Time,
    /// The names of the policies and hooks whose holds have been lifted.
    pub waivers: Vec<String>,
}

/// The authenticated and authorized party on whose behalf an operation runs.
#[derive(Clone, Debug)]
pub struct Caller {
    pub tenant: TenantId,
    /// The principal that owns what this caller writes.
    pub principal: String,
    /// Which of the principal's agents is acting.
    pub agent: String,
    pub role: Role,
    pub surface: Surface,
    /// The end user for whom the call is made, if any.
    pub(super) users: UserScope,
    pub identity: Arc<Identity>,
    pub acl: Arc<TenantAcl>,
    /// A capability token that came with the credential, not yet verified.
    pub capability: Option<Arc<str>>,
    /// The grant that the capability token gives, once the token is verified.
    pub capability_grant: Option<Grant>,
    /// The HMAC that came with a verdict, once it is verified.
    pub verdict_mac: Option<String>,
    /// The request's idempotency key. A write that is repeated with the same key is not applied again.
    pub idempotency_key: Option<String>,
    /// Set while a held request is being run after its approval.
    pub approval: Option<Arc<Approval>>,
    /// The principal that is really acting, when it acts on behalf of `principal`.
    pub(super) real_actor: Option<String>,
    pub(super) default_quotas: Quotas,
    /// Whether the caller's principal is fixed. If not, the request's input may still name one.
    pub(super) is_named: bool,
    pub(super) sees_all: bool,
}

impl Caller {
    /// Builds the caller for an authenticated identity and the agent name that it gave, if any.
    pub fn new(
        config: &Config,
        acl: Arc<TenantAcl>,
        identity: Identity,
        surface: Surface,
        name: Option<&str>,
    ) -> Result<Self> {
        let (principal, role) = match (&identity.holder, identity.credential) {
            (Some(holder), _) => (holder.principal.clone(), holder.role),
            (None, Credential::Local | Credential::Keyless) => (default_agent(config, None), Role::Admin),
            (None, Credential::OperatorToken) => (OPERATOR.to_owned(), Role::Admin),
            (None, _) => (ANONYMOUS.to_owned(), Role::Writer),
        };
        let field = if identity.credential == Credential::Local { "agent_id" } else { "x-agent-id" };
        let unnamed = Self::base(config, acl, identity, surface, principal, role);
        match name {
            Some(name) if unnamed.is_named => unnamed.with_agent_name(field, name)?.validated(),
            Some(name) => unnamed.with_principal_name(config, field, name),
            None => unnamed.validated(),
        }
    }

    /// Builds a caller without any of the optional parts that a request may add, and without validating it.
    pub(super) fn base(
        config: &Config,
        acl: Arc<TenantAcl>,
        identity: Identity,
        surface: Surface,
        principal: String,
        role: Role,
    ) -> Self {
        Self {
            tenant: acl.tenant.id,
            agent: principal.clone(),
            principal,
            role,
            surface,
            users: UserScope::of(identity.user.as_ref().map(|pin| pin.user_id.as_str())),
            acl,
            capability: None,
            idempotency_key: None,
            capability_grant: None,
            verdict_mac: None,
            approval: None,
            real_actor: None,
            default_quotas: identity.default_quotas(config),
            is_named: identity.holder.is_some() || identity.credential == Credential::OperatorToken,
            sees_all: identity.is_operator_credential(),
            identity: Arc::new(identity),
        }
    }

    /// Builds the caller as which the site's curator maintains a tenant's memories. Policies, rules and hooks
    /// apply to it as to anyone.
    pub fn curator(config: &Config, acl: Arc<TenantAcl>) -> Result<Self> {
        let operator = Self::new(config, acl, Identity::shared(Credential::Local), Surface::Cli, None)?;
        Ok(Self { principal: SYSTEM.to_owned(), agent: CURATOR.to_owned(), is_named: true, ..operator })
    }

    /// Lets a caller who sees all memories write on behalf of `owner`. What it creates belongs to `owner`,
    /// and the history names the real actor. Any other caller is returned unchanged.
    pub fn on_behalf_of(&self, owner: &str) -> Self {
        if self.sees_all {
            Self { principal: owner.to_owned(), real_actor: Some(self.actor().to_owned()), ..self.clone() }
        } else {
            self.clone()
        }
    }

    /// Returns this caller restricted to what its principal may read.
    pub fn without_admin_view(&self) -> Self {
        Self { sees_all: false, ..self.clone() }
    }

    /// Returns the name that is recorded in the journal and in revisions.
    pub fn actor(&self) -> &str {
        self.real_actor.as_deref().unwrap_or(&self.principal)
    }

    pub(super) fn validated(mut self) -> Result<Self> {
        // An API key must not preserve a role that the holder's issuer has since taken away.
        if matches!(self.credential(), Credential::ApiKey | Credential::UserToken)
            && let Some(latest) = self.rights().standing.sign_in.as_ref().and_then(|latest| latest.role)
        {
            self.role = self.role.min(latest);
        }
        self.identity.check(&self.acl, &self.principal)?;
        Ok(self)
    }

    fn with_principal_name(self, config: &Config, field: &str, name: &str) -> Result<Self> {
        rules::agent_id(field, name)?;
        let is_admin = config.admin.agent_ids.iter().any(|admin| admin == name);
        Self {
            principal: name.to_owned(),
            agent: name.to_owned(),
            role: if is_admin { Role::Admin } else { Role::Writer },
            is_named: true,
            sees_all: false,
            ..self
        }
        .validated()
    }

    /// Sets the acting agent's name. The name is only a label, so it is ignored if it belongs to a principal
    /// that has its own credential.
    fn with_agent_name(self, field: &str, name: &str) -> Result<Self> {
        rules::agent_id(field, name)?;
        let is_anothers = self.acl.rights_of(name).has_own_credential();
        Ok(Self { agent: if is_anothers { self.principal.clone() } else { name.to_owned() }, ..self })
    }

    /// Names the caller after its MCP client, if it is the operator and has given no name.
    pub fn with_mcp_client(mut self, config: &Config, client: &str) -> Self {
        if self.sees_all && !self.is_named {
            self.principal = default_agent(config, Some(client));
            self.agent = self.principal.clone();
        }
        self
    }

    /// Applies an agent name that was given in the input. This never adds to the rights of a caller whose
    /// principal is fixed.
    pub fn acting_as(&self, config: &Config, field: &str, name: Option<&str>) -> Result<Self> {
        let labels_agents = !matches!(self.credential(), Credential::FleetKey | Credential::Keyless);
        match name {
            None => Ok(self.clone()),
            Some(name) if name == self.principal && self.is_named => Ok(self.clone()),
            Some(name) if !self.is_named || (self.is_operator() && self.sees_all && field == "as_agent") => {
                self.clone().with_principal_name(config, field, name)
            }
            Some(name) if name == self.agent => Ok(self.clone()),
            Some(name) if labels_agents && field != "as_agent" => self.clone().with_agent_name(field, name),
            Some(_) => {
                let problem = format_args!("must match the caller, `{}`", self.principal);
                Err(Error::in_field(Code::Forbidden, field, problem))
            }
        }
    }

    /// Returns the caller for reading the inbox that `field` names. Only the operator may read another
    /// principal's inbox.
    pub fn reading_as(&self, config: &Config, field: &str, name: Option<&str>) -> Result<Self> {
        let name = name.filter(|name| !name.is_empty());
        name.iter().try_for_each(|name| rules::agent_id(field, name))?;
        self.acting_as(config, "as_agent", name).map_err(|_| {
            Error::in_field(Code::Forbidden, field, "only the operator may read another's inbox")
        })
    }

    /// Returns this caller validated against another ACL: a newer one or, for an operator, another tenant's.
    pub fn with_acl(&self, acl: Arc<TenantAcl>) -> Result<Self> {
        Self { tenant: acl.tenant.id, acl, ..self.clone() }.validated()
    }

    /// Returns the ACL in force within a write transaction, which may be newer than the one that authorized
    /// the caller.
    pub async fn acl_in_txn(&self, txn: &mut WriteTxn) -> Result<Arc<TenantAcl>> {
        if txn.access_epoch() == self.acl.tenant.access_epoch {
            Ok(self.acl.clone())
        } else {
            TenantAcl::load(txn.conn()).await.map(Arc::new)
        }
    }

    /// Validates the caller again within a write transaction, where its rights can no longer change.
    pub async fn recheck(&self, txn: &mut WriteTxn) -> Result<Self> {
        self.with_acl(self.acl_in_txn(txn).await?)
    }

    /// Returns the time against which signatures are checked: now, or for an approved request, when it was
    /// first sent.
    pub fn asked_at(&self) -> Time {
        self.approval.as_ref().map_or_else(Time::now, |approval| approval.asked_at)
    }

    pub fn credential(&self) -> Credential {
        self.identity.credential
    }

    /// Whether the caller is the operator, who skips role checks. A process with direct access to the
    /// database always is, and giving a name only narrows the rows that it sees.
    pub fn is_operator(&self) -> bool {
        match self.credential() {
            Credential::Keyless => !self.is_named,
            _ => self.identity.is_operator_credential(),
        }
    }

    /// Fails unless the caller's credential and role allow this level of access.
    pub fn require(&self, access: Access) -> Result<()> {
        let refusal = match access {
            Access::Public => return Ok(()),
            _ if self.credential() == Credential::None => "this needs a credential".to_owned(),
            _ if self.is_operator() => return Ok(()),
            Access::Operator => "this is for the operator alone".to_owned(),
            _ if self.role == Role::Admin => return Ok(()),
            Access::Admin if self.identity.holder.is_some() => {
                format!("this needs an admin, and this credential is a {}'s", self.role)
            }
            Access::Admin => format!(
                "this needs an admin, and `{}` is not in AI_MEMORY_ADMIN_AGENT_IDS or [admin] agent_ids",
                self.principal
            ),
            Access::Write if self.role == Role::Reader => "this credential may only read".to_owned(),
            Access::Read | Access::Write => return Ok(()),
        };
        Err(Error::forbidden(refusal))
    }

    /// Whether the caller has authenticated as this principal with a credential of its own.
    pub fn is_authenticated_as(&self, principal: &str) -> bool {
        self.identity.holder.is_some() && self.principal == principal
    }

    /// Returns this caller for an administrative operation, in which an admin sees every owner's rows.
    pub fn with_admin_view(&self) -> Self {
        Self { sees_all: self.sees_all || self.role == Role::Admin, ..self.clone() }
    }

    pub fn sees_all(&self) -> bool {
        self.sees_all
    }
}
