use serde::Serialize;
use utoipa::ToSchema;

use super::Viewer;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::model::{Memory, TenantId, rules, words};

/// Whoever holds the fleet key and gives no name. It is one principal, so it can read its writes.
const ANONYMOUS: &str = "anonymous";
const UNNAMED_OPERATOR: &str = "anonymous:local";

/// What an operation needs of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A probe, which answers without a key.
    Public,
    Read,
    Write,
    Admin,
}

words! {
    Role { Reader, Writer, Admin }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surface {
    Rest,
    Mcp,
    Cli,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    /// The CLI or the stdio server, on the database itself.
    Local,
    /// A request to a daemon on loopback that has no key.
    Keyless,
    /// The shared `api_key`.
    FleetKey,
    /// A probe's caller, who may do nothing else.
    None,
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
    pub credential: Credential,
    pub surface: Surface,
    /// Whether the caller chose its name. If not, a request may still name it.
    is_named: bool,
    sees_all: bool,
}

impl Caller {
    /// The caller behind a credential that has been checked, and the name that it gave, if any.
    pub fn new(
        config: &Config,
        credential: Credential,
        surface: Surface,
        name: Option<&str>,
    ) -> Result<Self> {
        let is_operator = matches!(credential, Credential::Local | Credential::Keyless);
        let principal = if is_operator { default_agent(config, None) } else { ANONYMOUS.to_owned() };
        let unnamed = Self {
            tenant: TenantId::DEFAULT,
            agent: principal.clone(),
            principal,
            role: if is_operator { Role::Admin } else { Role::Writer },
            credential,
            surface,
            is_named: false,
            sees_all: is_operator,
        };
        match name {
            Some(name) => unnamed.named(
                config,
                if credential == Credential::Local { "agent_id" } else { "x-agent-id" },
                name,
            ),
            None => Ok(unnamed),
        }
    }

    fn named(self, config: &Config, field: &str, name: &str) -> Result<Self> {
        rules::agent_id(field, name)?;
        let is_admin = config.admin.agent_ids.iter().any(|admin| admin == name);
        Ok(Self {
            principal: name.to_owned(),
            agent: name.to_owned(),
            role: if is_admin { Role::Admin } else { Role::Writer },
            is_named: true,
            sees_all: false,
            ..self
        })
    }

    /// Records which MCP client an unnamed operator is using.
    pub fn through_client(mut self, config: &Config, client: &str) -> Self {
        if self.sees_all && !self.is_named {
            self.principal = default_agent(config, Some(client));
            self.agent = self.principal.clone();
        }
        self
    }

    /// Applies a name given in the input. It never adds to a named caller's rights.
    pub fn acting_as(&self, config: &Config, field: &str, name: Option<&str>) -> Result<Self> {
        match name {
            None => Ok(self.clone()),
            Some(name) if !self.is_named => self.clone().named(config, field, name),
            Some(name) if name == self.principal => Ok(self.clone()),
            Some(name) if self.credential == Credential::Local && field == "agent_id" => {
                rules::agent_id(field, name)?;
                Ok(Self { agent: name.to_owned(), ..self.clone() })
            }
            Some(_) => {
                let problem = format_args!("must match the caller, `{}`", self.principal);
                Err(Error::in_field(crate::error::Code::Forbidden, field, problem))
            }
        }
    }

    pub fn require(&self, access: Access) -> Result<()> {
        match access {
            Access::Public => Ok(()),
            _ if self.credential == Credential::None => Err(Error::forbidden("this needs a credential")),
            Access::Read => Ok(()),
            Access::Write if self.role >= Role::Writer => Ok(()),
            Access::Write => Err(Error::forbidden("this credential may only read")),
            // Whoever can open the database needs no leave. A name only narrows the rows they reach.
            Access::Admin if self.role == Role::Admin || self.credential == Credential::Local => Ok(()),
            Access::Admin => Err(Error::forbidden(format!(
                "this needs an admin, and `{}` is not in AI_MEMORY_ADMIN_AGENT_IDS or [admin] agent_ids",
                self.principal
            ))),
        }
    }

    /// The same caller in an administrative operation, where an admin reaches every owner's rows.
    pub fn overseeing(&self) -> Self {
        Self { sees_all: self.sees_all || self.role == Role::Admin, ..self.clone() }
    }

    pub fn sees_all(&self) -> bool {
        self.sees_all
    }

    pub fn viewer(&self) -> Viewer {
        if self.sees_all { Viewer::everything() } else { Viewer::of(&self.principal) }
    }

    /// The rows that this caller may change.
    pub fn holdings(&self) -> Viewer {
        if self.sees_all { Viewer::everything() } else { Viewer::owned_by(&self.principal) }
    }

    pub fn may_change(&self, memory: &Memory) -> bool {
        self.sees_all || memory.state.owner == self.principal
    }

    /// The operator may change any memory, but must not overwrite an agent's by reusing its title.
    pub fn may_merge_into(&self, memory: &Memory) -> bool {
        let owner = &memory.state.owner;
        *owner == self.principal || (self.sees_all && is_default_agent(owner))
    }

    /// The one to whom a memory is addressed may also throw it away.
    pub fn may_delete(&self, memory: &Memory) -> bool {
        self.may_change(memory) || memory.fields().metadata_text("target_agent_id") == Some(&self.principal)
    }
}

/// The name of an operator who gave none: `host:<machine>`, or `ai:<client>@<machine>` over MCP.
pub fn default_agent(config: &Config, client: Option<&str>) -> String {
    let host = Some(slug(&gethostname::gethostname().to_string_lossy()))
        .filter(|host| !host.is_empty() && !config.identity.anonymize_default);
    match (client.map(slug).filter(|client| !client.is_empty()), host) {
        (Some(client), Some(host)) => format!("ai:{client}@{host}"),
        (Some(client), None) => format!("ai:{client}"),
        (None, Some(host)) => format!("host:{host}"),
        (None, None) => UNNAMED_OPERATOR.to_owned(),
    }
}

fn is_default_agent(id: &str) -> bool {
    id.starts_with("host:") || id == UNNAMED_OPERATOR || (id.starts_with("ai:") && id.contains('@'))
}

fn slug(name: &str) -> String {
    const MAX_CHARS: usize = 60;
    let is_kept = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let runs: Vec<&str> = name.split(|c| !is_kept(c)).filter(|run| !run.is_empty()).collect();
    runs.join("-").replace("..", "-").trim_matches('-').chars().take(MAX_CHARS).collect()
}
