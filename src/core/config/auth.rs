//! Whose word the daemon takes: the operator's, token issuers' and capability issuers'.

use serde::Serialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use utoipa::ToSchema;

use serde::Deserialize;
use url::{Host, Url};

use crate::error::Result;
use crate::model::{Grant, Role, rules};
use crate::string_enum;

/// Shorter ones could be guessed over the network.
const MIN_OPERATOR_TOKEN_CHARS: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Auth {
    /// From a variable or its file only, so that `config.toml` can be shared.
    #[serde(skip)]
    pub operator_token: Option<String>,
    /// Made by `dashboard`. Its holder is whoever ran that.
    #[serde(skip)]
    pub launch_token: Option<String>,
    pub issuers: Vec<Issuer>,
}

/// An issuer of JWTs, and what its claims mean here. A misspelt key could widen rights, so none is ignored.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Issuer {
    pub issuer: String,
    pub audience: String,
    /// With neither, the keys are found by OpenID discovery.
    pub jwks_url: Option<String>,
    #[schema(value_type = Option<String>)]
    pub jwks_file: Option<PathBuf>,
    pub jwks_refresh_secs: u64,
    #[schema(value_type = Option<String>)]
    pub ca_cert: Option<PathBuf>,
    /// A token to fetch the keys with, as Kubernetes wants.
    #[schema(value_type = Option<String>)]
    pub bearer_file: Option<PathBuf>,
    pub tenant: Option<String>,
    pub tenant_claim: Option<String>,
    pub principal_claim: String,
    pub principal_prefix: String,
    /// For an issuer whose addresses only its admins can set, and which sends no `email_verified`.
    pub trust_unverified_email: bool,
    /// How long a person's API keys and webhooks outlast the latest token that they have shown.
    pub grace_secs: u32,
    pub role: Option<Role>,
    pub role_claim: Option<String>,
    pub groups_claim: String,
    pub groups: Vec<Group>,
    /// The public client with which `ai-memory login` runs the device flow.
    pub client_id: Option<String>,
    /// The client with which the console runs the code flow, if that is another.
    pub console_client_id: Option<String>,
    /// Its secret, if it is no public client.
    #[schema(value_type = Option<String>)]
    pub console_client_secret_file: Option<PathBuf>,
    pub scope: String,
}

impl Issuer {
    pub fn console_client(&self) -> Option<&String> {
        self.console_client_id.as_ref().or(self.client_id.as_ref())
    }
}

impl Default for Issuer {
    fn default() -> Self {
        Self {
            issuer: String::new(),
            audience: String::new(),
            jwks_url: None,
            jwks_file: None,
            jwks_refresh_secs: 300,
            ca_cert: None,
            bearer_file: None,
            tenant: None,
            tenant_claim: None,
            principal_claim: "sub".to_owned(),
            principal_prefix: String::new(),
            trust_unverified_email: false,
            grace_secs: 86_400,
            role: None,
            role_claim: None,
            groups_claim: "groups".to_owned(),
            groups: Vec::new(),
            client_id: None,
            console_client_id: None,
            console_client_secret_file: None,
            scope: "openid offline_access".to_owned(),
        }
    }
}

/// What the holder of a token gets for being in a group.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub name: String,
    pub tenant: Option<String>,
    pub role: Option<Role>,
    #[serde(default)]
    pub grants: Vec<Grant>,
    #[serde(default)]
    pub projects: Vec<String>,
}

impl Auth {
    pub(super) fn check(&self) -> Result<()> {
        rules::require(
            self.operator_token.as_ref().is_none_or(|token| token.len() >= MIN_OPERATOR_TOKEN_CHARS),
            "AI_MEMORY_OPERATOR_TOKEN",
            format_args!("must have at least {MIN_OPERATOR_TOKEN_CHARS} characters"),
        )?;
        for (place, issuer) in self.issuers.iter().enumerate() {
            let check = |holds, problem: &str| rules::require(holds, "auth.issuers", problem);
            check(
                !issuer.issuer.is_empty() && !issuer.audience.is_empty(),
                "each needs `issuer` and `audience`",
            )?;
            let is_new = self.issuers[..place].iter().all(|earlier| earlier.issuer != issuer.issuer);
            check(is_new, "an issuer may be listed once; map its `groups` to several tenants instead")?;
            let source = issuer.jwks_url.as_ref().unwrap_or(&issuer.issuer);
            check(issuer.jwks_file.is_some() || is_safe_url(source), "keys are fetched only over https://")?;
            check(
                issuer.tenant.is_none() || issuer.tenant_claim.is_none(),
                "set `tenant` or `tenant_claim`, not both",
            )?;
            let namespaces = issuer
                .groups
                .iter()
                .flat_map(|group| group.grants.iter().map(|grant| &grant.namespace).chain(&group.projects));
            namespaces
                .into_iter()
                .try_for_each(|namespace| rules::namespace("auth.issuers.groups", namespace))?;
        }
        Ok(())
    }
}

/// Whether nobody on the way can read or change what travels to this URL.
pub fn is_safe_url(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match (url.scheme(), url.host()) {
        ("https", _) => true,
        ("http", Some(Host::Domain(name))) => name == "localhost",
        ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
        ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
        _ => false,
    })
}

string_enum! {
    /// The most that a capability token allows.
    #[derive(Default)]
    Ceiling { None, #[default] Read, Write, Admin }
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Capabilities {
    pub enabled: bool,
    pub issuers: BTreeMap<String, CapabilityIssuer>,
    /// The token that a client presents.
    #[serde(skip)]
    pub token: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CapabilityIssuer {
    pub max_op: Ceiling,
    pub namespace_prefix: String,
    /// By name or id. `default` if unset.
    pub tenant: Option<String>,
}
