use std::sync::Arc;

use ai_memory_core::config::{Config, Quotas};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Grant, Role, SYSTEM, TenantId, Time, rules};

use super::names::default_agent;
use super::{Credential, Pass};
use crate::acl::Roster;
use crate::journal::Commit;

/// Whoever holds the fleet key and gives no name. It is one principal, so it can read its writes.
const ANONYMOUS: &str = "anonymous";
/// Whoever holds the operator's token. Any replica must give it the same name.
pub(super) const OPERATOR: &str = "anonymous:operator";
const CURATOR: &str = "ai:curator";

/// What an operation needs of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    /// A probe, which answers without a key.
    Public,
    Read,
    Write,
    Admin,
    /// Reaches beyond one tenant.
    Operator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Surface {
    Rest,
    Mcp,
    Cli,
}

#[derive(Debug)]
pub struct Approval {
    pub asked_at: Time,
    /// The stamp with which it began to wait.
    pub held_at: Time,
    /// The policies and hooks whose holds are lifted.
    pub waivers: Vec<String>,
}

/// On whose behalf an operation runs.
#[derive(Clone, Debug)]
pub struct Caller {
    pub tenant: TenantId,
    /// Owns what this caller writes.
    pub principal: String,
    /// Which of the principal's agents is acting.
    pub agent: String,
    pub role: Role,
    pub surface: Surface,
    pub pass: Arc<Pass>,
    pub roster: Arc<Roster>,
    /// A capability token that came with the credential, not yet verified.
    pub capability: Option<Arc<str>>,
    /// What that token lends, once it is verified.
    pub borrowed: Option<Grant>,
    /// The HMAC that came with a verdict, once it is verified.
    pub verdict_mac: Option<String>,
    /// With one, a write that is sent again is not done again.
    pub idempotency_key: Option<String>,
    /// Set while a request that was held is run.
    pub approval: Option<Arc<Approval>>,
    /// Who is really acting, if that is not the principal.
    pub(super) steward: Option<String>,
    pub(super) default_quotas: Quotas,
    /// Whether it is settled who the caller is. If not, a request may still name it.
    pub(super) is_named: bool,
    pub(super) sees_all: bool,
}

impl Caller {
    /// The caller behind a pass, and the name that it gave, if any.
    pub fn new(
        config: &Config,
        roster: Arc<Roster>,
        pass: Pass,
        surface: Surface,
        name: Option<&str>,
    ) -> Result<Self> {
        let (principal, role) = match (&pass.holder, pass.credential) {
            (Some(holder), _) => (holder.principal.clone(), holder.role),
            (None, Credential::Local | Credential::Keyless) => (default_agent(config, None), Role::Admin),
            (None, Credential::OperatorToken) => (OPERATOR.to_owned(), Role::Admin),
            (None, _) => (ANONYMOUS.to_owned(), Role::Writer),
        };
        let field = if pass.credential == Credential::Local { "agent_id" } else { "x-agent-id" };
        let unnamed = Self::bare(config, roster, pass, surface, (principal, role));
        match name {
            Some(name) if unnamed.is_named => unnamed.through_agent(field, name)?.checked(),
            Some(name) => unnamed.named(config, field, name),
            None => unnamed.checked(),
        }
    }

    /// With nothing that a request may add.
    pub(super) fn bare(
        config: &Config,
        roster: Arc<Roster>,
        pass: Pass,
        surface: Surface,
        (principal, role): (String, Role),
    ) -> Self {
        Self {
            tenant: roster.tenant.id,
            agent: principal.clone(),
            principal,
            role,
            surface,
            roster,
            capability: None,
            idempotency_key: None,
            borrowed: None,
            verdict_mac: None,
            approval: None,
            steward: None,
            default_quotas: pass.default_quotas(config),
            is_named: pass.holder.is_some() || pass.credential == Credential::OperatorToken,
            sees_all: pass.is_operators(),
            pass: Arc::new(pass),
        }
    }

    /// The site itself, as it tends a tenant's memories. Policies, rules and hooks bind it like anyone.
    pub fn curator(config: &Config, roster: Arc<Roster>) -> Result<Self> {
        let operator = Self::new(config, roster, Pass::shared(Credential::Local), Surface::Cli, None)?;
        Ok(Self { principal: SYSTEM.to_owned(), agent: CURATOR.to_owned(), is_named: true, ..operator })
    }

    /// One who sees all, writing for an owner: what it makes is the owner's, and history names who made it.
    /// Anyone else stays who they are.
    pub fn for_owner(&self, owner: &str) -> Self {
        match self.sees_all {
            true => {
                Self { principal: owner.to_owned(), steward: Some(self.actor().to_owned()), ..self.clone() }
            }
            false => self.clone(),
        }
    }

    /// With only what its principal may read.
    pub fn without_oversight(&self) -> Self {
        Self { sees_all: false, ..self.clone() }
    }

    /// The name in the journal and in revisions.
    pub fn actor(&self) -> &str {
        self.steward.as_deref().unwrap_or(&self.principal)
    }

    pub(super) fn checked(mut self) -> Result<Self> {
        // A key must not keep someone in a role that their issuer has taken from them.
        if self.credential() == Credential::ApiKey
            && let Some(latest) = self.rights().standing.sign_in.as_ref().and_then(|latest| latest.role)
        {
            self.role = self.role.min(latest);
        }
        self.pass.check(&self.roster, &self.principal).map(|()| self)
    }

    fn named(self, config: &Config, field: &str, name: &str) -> Result<Self> {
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
        .checked()
    }

    /// An agent's name is only a label, but it must not pass for someone who can prove theirs.
    fn through_agent(self, field: &str, name: &str) -> Result<Self> {
        rules::agent_id(field, name)?;
        let is_anothers = self.roster.rights_of(name).has_own_credential();
        Ok(Self { agent: if is_anothers { self.principal.clone() } else { name.to_owned() }, ..self })
    }

    /// Records which MCP client is in use, if the caller has named no agent.
    pub fn through_client(mut self, config: &Config, client: &str) -> Self {
        if self.sees_all && !self.is_named {
            self.principal = default_agent(config, Some(client));
            self.agent = self.principal.clone();
        }
        self
    }

    /// Applies a name given in the input. It never adds to a named caller's rights.
    pub fn acting_as(&self, config: &Config, field: &str, name: Option<&str>) -> Result<Self> {
        let labels_agents = !matches!(self.credential(), Credential::FleetKey | Credential::Keyless);
        match name {
            None => Ok(self.clone()),
            Some(name) if name == self.principal && self.is_named => Ok(self.clone()),
            Some(name) if !self.is_named || (self.is_operator() && self.sees_all && field == "as_agent") => {
                self.clone().named(config, field, name)
            }
            Some(name) if name == self.agent => Ok(self.clone()),
            Some(name) if labels_agents && field != "as_agent" => self.clone().through_agent(field, name),
            Some(_) => {
                let problem = format_args!("must match the caller, `{}`", self.principal);
                Err(Error::in_field(Code::Forbidden, field, problem))
            }
        }
    }

    /// The one whose mail is asked for in this field. Only the operator can ask for another's.
    pub fn reading_as(&self, config: &Config, field: &str, name: Option<&str>) -> Result<Self> {
        let name = name.filter(|name| !name.is_empty());
        name.iter().try_for_each(|name| rules::agent_id(field, name))?;
        self.acting_as(config, "as_agent", name).map_err(|_| {
            Error::in_field(Code::Forbidden, field, "only the operator may read another's inbox")
        })
    }

    /// The same caller by another roster: a newer one, or for an operator, another tenant's.
    pub fn under(&self, roster: Arc<Roster>) -> Result<Self> {
        Self { tenant: roster.tenant.id, roster, ..self.clone() }.checked()
    }

    /// The roster in force within a commit, which may be newer than the one that let the caller in.
    pub async fn roster_in(&self, commit: &mut Commit) -> Result<Arc<Roster>> {
        match commit.access_epoch() == self.roster.tenant.access_epoch {
            true => Ok(self.roster.clone()),
            false => Roster::load(commit.conn()).await.map(Arc::new),
        }
    }

    /// The caller as it stands within a commit, where its rights cannot change any more.
    pub async fn recheck(&self, commit: &mut Commit) -> Result<Self> {
        self.under(self.roster_in(commit).await?)
    }

    /// The time against which its signatures are checked.
    pub fn asked_at(&self) -> Time {
        self.approval.as_ref().map_or_else(Time::now, |approval| approval.asked_at)
    }

    pub fn credential(&self) -> Credential {
        self.pass.credential
    }

    /// Whoever can open the database needs no leave. A name only narrows the rows that they reach.
    pub fn is_operator(&self) -> bool {
        match self.credential() {
            Credential::Keyless => !self.is_named,
            _ => self.pass.is_operators(),
        }
    }

    pub fn require(&self, access: Access) -> Result<()> {
        let refusal = match access {
            Access::Public => return Ok(()),
            _ if self.credential() == Credential::None => "this needs a credential".to_owned(),
            _ if self.is_operator() => return Ok(()),
            Access::Operator => "this is for the operator alone".to_owned(),
            _ if self.role == Role::Admin => return Ok(()),
            Access::Admin if self.pass.holder.is_some() => {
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

    /// Whether a credential of its own shows that the caller is this principal.
    pub fn has_proved_to_be(&self, principal: &str) -> bool {
        self.pass.holder.is_some() && self.principal == principal
    }

    /// The same caller in an administrative operation, where an admin reaches every owner's rows.
    pub fn overseeing(&self) -> Self {
        Self { sees_all: self.sees_all || self.role == Role::Admin, ..self.clone() }
    }

    pub fn sees_all(&self) -> bool {
        self.sees_all
    }
}
