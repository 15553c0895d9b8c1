//! The `capability` commands, which mint, attenuate and verify capability tokens without a store or a daemon.

use ai_memory_core::config::{Ceiling, Config};
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::{Time, rules};
use ai_memory_store::auth::capability::{Caveat, Token};
use ai_memory_store::auth::signing::key_files::KeyFiles;
use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use serde_json::json;
use strum::VariantArray;

use crate::arguments;
use crate::output::render;
use crate::shared_flags::Invocation;

#[derive(Subcommand)]
pub enum CapabilityAction {
    /// Generate an issuer's secret
    Keygen {
        /// The issuer's name under [capabilities.issuers] in the daemon's settings
        issuer: String,
        /// Replace the secret, which revokes all of the issuer's tokens
        #[arg(long)]
        force: bool,
    },
    /// Print a new token. An expiry is required
    Mint {
        /// The issuer's name under [capabilities.issuers] in the daemon's settings
        issuer: String,
        #[command(flatten)]
        caveats: CaveatArgs,
    },
    /// Print a narrower copy of a token. The issuer's secret is not needed
    Attenuate {
        #[command(flatten)]
        held: TokenArg,
        #[command(flatten)]
        caveats: CaveatArgs,
    },
    /// Show a token's contents, without verifying it
    Inspect(TokenArg),
    /// Check a token against its issuer's secret and the clock
    Verify(TokenArg),
}

#[derive(Args)]
pub struct TokenArg {
    /// The capability token. Prefer piping it in, or setting AI_MEMORY_CAPABILITY_FILE
    #[arg(long)]
    token: Option<String>,
}

impl TokenArg {
    fn read(self, config: &Config) -> Result<Token, Error> {
        let given = self.token.or_else(|| config.capabilities.token.clone()).filter(|token| token != "-");
        Token::decode(&given.map_or_else(|| arguments::read_secret("token", "Token: "), Ok)?)
    }
}

#[derive(Args)]
pub struct CaveatArgs {
    /// Limit the token to this namespace and those below it
    #[arg(long, value_name = "NAMESPACE")]
    namespace_prefix: Option<String>,
    /// The highest level of access that the token allows
    #[arg(long, value_parser = PossibleValuesParser::new(Ceiling::VARIANTS.iter().map(<&str>::from)).try_map(|word| word.parse::<Ceiling>()))]
    op_ceiling: Option<Ceiling>,
    /// Limit the token to this operation, such as `store`
    #[arg(long, value_name = "OPERATION")]
    action: Option<String>,
    /// Limit the token to this principal
    #[arg(long, value_name = "PRINCIPAL")]
    agent: Option<String>,
    /// The time from which the token is valid
    #[arg(long, value_name = "TIME")]
    not_before: Option<Time>,
    /// The time at which the token expires
    #[arg(long, value_name = "TIME")]
    expires_at: Option<Time>,
    /// The number of seconds until the token expires
    #[arg(long, value_name = "SECONDS")]
    expires_in_secs: Option<u32>,
}

impl CaveatArgs {
    fn into_caveats(self) -> Result<Vec<Caveat>, Error> {
        self.namespace_prefix.iter().try_for_each(|prefix| rules::namespace("namespace_prefix", prefix))?;
        let soon = self.expires_in_secs.map(|seconds| Time::now().plus_seconds(seconds.into()));
        let caveats = [
            self.namespace_prefix.map(Caveat::NamespacePrefix),
            self.op_ceiling.map(Caveat::OpCeiling),
            self.action.map(Caveat::Action),
            self.agent.map(Caveat::Agent),
            self.not_before.map(Caveat::NotBefore),
            self.expires_at.map(Caveat::ExpiresAt),
            soon.map(Caveat::ExpiresAt),
        ];
        Ok(caveats.into_iter().flatten().collect())
    }
}

pub fn run(action: CapabilityAction, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let secret_of = |issuer: &str| KeyFiles::new(&config)?.capability_secret(issuer);
    let print = |token: Token| {
        if invocation.wants_json() {
            render::print_json(&json!({ "token": token.encode()? }))
        } else {
            render::print(&format!("{}\n", token.encode()?))
        }
    };
    let describe = |token: Token| json!({ "issuer": token.issuer, "id": token.id, "caveats": token.caveats.iter().map(Caveat::describe).collect::<Vec<_>>() });
    match action {
        CapabilityAction::Keygen { issuer, force } => {
            let file = KeyFiles::new(&config)?.capability_file(&issuer)?;
            let secret = hex::encode(rand::random::<[u8; 32]>());
            let written = if force {
                files::replace_private(&file, secret.as_bytes()).map(|()| true)
            } else {
                files::create_private(&file, secret.as_bytes())
            };
            if !written.with_context(|| format!("cannot write {}", file.display()))? {
                return Err(Error::conflict(format!(
                    "`{issuer}` has a secret; --force replaces it, and revokes its tokens"
                ))
                .into());
            }
            render::show(&json!({ "issuer": issuer, "file": file }), invocation)
        }
        CapabilityAction::Mint { issuer, caveats } => {
            let expires = caveats.expires_at.is_some() || caveats.expires_in_secs.is_some();
            rules::require(
                expires,
                "expires_at",
                "give this or --expires-in-secs, since a token cannot be revoked alone",
            )?;
            if !config.capabilities.issuers.contains_key(&issuer) {
                render::print_warning(&format!(
                    "a daemon takes this token only if its settings have [capabilities.issuers.{issuer}]"
                ));
            }
            print(Token::mint(&issuer, &secret_of(&issuer)?, caveats.into_caveats()?)?)
        }
        CapabilityAction::Attenuate { held, caveats } => {
            print(held.read(&config)?.attenuate(caveats.into_caveats()?)?)
        }
        CapabilityAction::Inspect(held) => render::show(&describe(held.read(&config)?), invocation),
        CapabilityAction::Verify(held) => {
            let token = held.read(&config)?;
            token.verify(&secret_of(&token.issuer)?)?;
            let mut report = describe(token);
            report["valid"] = true.into();
            render::show(&report, invocation)
        }
    }
}
