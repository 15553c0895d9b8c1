//! Authentication settings: the operator's token, JWT issuers and issuers of capability tokens.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::{Host, Url};
use utoipa::ToSchema;

use crate::error::Result;
use crate::model::{Grant, Role, rules};
use crate::string_enum;

/// A shorter operator token could be guessed over the network.
const MIN_OPERATOR_TOKEN_CHARS: usize = 16;

/// The `[auth]` table, and the tokens that never come from the config file.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Auth {
    /// The operator's token. It comes only from a variable or its file, so that `config.toml` can be shared.
    #[serde(skip)]
    pub operator_token: Option<String>,
    /// The token that the `dashboard` command generates. Its holder acts as the user who ran the command.
    #[serde(skip)]
    pub launch_token: Option<String>,
    pub issuers: Vec<Issuer>,
}

/// An issuer of JWTs, and how its claims map to principals and rights. Unknown keys are rejected, because a
/// misspelt one could widen rights.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Issuer {
    /// The `iss` that a token must have for the daemon to accept it. This key is required, and each issuer
    /// may be listed once. An unknown key in an issuer is an error.
    pub issuer: String,
    /// A value that must be among the token's `aud`. This key is required.
    pub audience: String,
    /// The URL of the issuer's keys, which must be `https://` or on loopback. With neither this nor
    /// `jwks_file`, the keys are found by OpenID discovery.
    pub jwks_url: Option<String>,
    /// A file that holds the issuer's keys, as a JWKS.
    #[schema(value_type = Option<String>)]
    pub jwks_file: Option<PathBuf>,
    /// How often the issuer's keys are fetched, in seconds. They are also fetched for an unknown `kid`, at
    /// most every 2 seconds, and are kept for an hour while the issuer is down.
    pub jwks_refresh_secs: u64,
    /// A file with a private CA to trust when fetching the issuer's keys.
    #[schema(value_type = Option<String>)]
    pub ca_cert: Option<PathBuf>,
    /// A file with a token to send when fetching the issuer's keys, as Kubernetes requires.
    #[schema(value_type = Option<String>)]
    pub bearer_file: Option<PathBuf>,
    /// The tenant of this issuer's tokens, which is `default` if unset. Set this or `tenant_claim`, not both.
    pub tenant: Option<String>,
    /// A claim that names the tenant. With it, the issuer can name any tenant.
    pub tenant_claim: Option<String>,
    /// The claim that names the principal. An `email` is refused unless `email_verified` is true. A name that
    /// cannot be an id gets a hash appended to its readable part.
    pub principal_claim: String,
    /// Text to put before each principal's name. There is none by default.
    pub principal_prefix: String,
    /// Whether to accept an `email` that comes with no `email_verified`. Set it only if nobody but the
    /// issuer's admins can choose an address.
    pub trust_unverified_email: bool,
    /// For how many seconds a person's API keys and webhooks outlast their latest token.
    pub grace_secs: u32,
    /// The role of every token from this issuer, unless a claim or a group gives a higher one. With no
    /// `role`, `role_claim` or `groups`, every token is a writer's.
    pub role: Option<Role>,
    /// A claim that holds `reader`, `writer` or `admin`. A token that gets no role from it, from `role` or
    /// from a group is refused.
    pub role_claim: Option<String>,
    /// The claim that lists a token's groups. A nested claim is named by a JSON pointer, here and in the
    /// other `_claim` keys.
    pub groups_claim: String,
    pub groups: Vec<Group>,
    /// The public client for the device flow of `ai-memory login`.
    pub client_id: Option<String>,
    /// The client with which people sign in to the console. The default is `client_id`.
    pub console_client_id: Option<String>,
    /// A file with the console client's secret, if it is not a public client.
    #[schema(value_type = Option<String>)]
    pub console_client_secret_file: Option<PathBuf>,
    /// The OAuth scopes that `ai-memory login` asks for.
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

/// The rights that a token gets for membership of a group.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// The group's name, as the token's `groups_claim` lists it. This key is required.
    pub name: String,
    /// The tenant of the group's members, and the only one in which the group gives rights. The default is
    /// the issuer's tenant.
    pub tenant: Option<String>,
    /// The role of the group's members. The default is the role that the issuer gives, or else `writer`.
    pub role: Option<Role>,
    /// The group's grants, each a `namespace` (with all below it) and a `permission`. Any grant confines the
    /// token to the namespaces that it is given.
    #[serde(default)]
    #[schema(value_type = Vec<Object>)]
    pub grants: Vec<Grant>,
    /// The projects to which the group's members belong. A group of readers may only read them.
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

/// Whether traffic to this URL is safe from eavesdropping and tampering, because it uses HTTPS or loopback.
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
    /// The highest kind of operation that a capability token allows.
    #[derive(Default)]
    Ceiling { None, #[default] Read, Write, Admin }
}

/// The `[capabilities]` table.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Capabilities {
    /// Whether the daemon accepts capability tokens.
    pub enabled: bool,
    pub issuers: BTreeMap<String, CapabilityIssuer>,
    /// The capability token that a client presents.
    #[serde(skip)]
    pub token: Option<String>,
}

/// The bounds on the tokens of one capability issuer.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CapabilityIssuer {
    /// The highest kind of operation that this issuer's capability tokens allow. The table's name is the
    /// issuer's, as given to `ai-memory capability keygen`.
    pub max_op: Ceiling,
    /// The namespace, with all below it, to which this issuer's tokens are limited. By default they can cover
    /// every namespace.
    pub namespace_prefix: String,
    /// The only tenant, by name or id, in which this issuer's tokens work. It is `default` if unset.
    pub tenant: Option<String>,
}
