//! The `login` and `logout` commands.

use std::io::IsTerminal;
use std::path::PathBuf;

use ai_memory_admin::accounts::agents::WHOAMI;
use ai_memory_admin::accounts::signing_keys::{REVOKE_KEY, RevokeKeyRequest};
use ai_memory_client::{Client, RemoteClient};
use ai_memory_core::config::{self, Config, Login, Secret, is_safe_url};
use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::{Role, TenantId, rules};
use ai_memory_engine::app::NoInput;
use ai_memory_store::auth::signing::key_files::{self, KeyFiles};
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::{Credential, Surface, oidc};
use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};

use crate::arguments;
use crate::output::render;
use crate::render::bold;
use crate::shared_flags::Invocation;

#[derive(Args)]
pub struct Credentials {
    /// A file with an API key. Or pipe the key in, or set AI_MEMORY_API_KEY
    #[arg(long, value_name = "FILE", group = "way")]
    key_file: Option<PathBuf>,
    /// A file with a workload's token, which its platform keeps current
    #[arg(long, value_name = "FILE", group = "way")]
    token_file: Option<PathBuf>,
    /// Log in through a browser, at the daemon's identity provider
    #[arg(long, group = "way", alias = "device")]
    oidc: bool,
    /// A client certificate to present to the daemon [env: AI_MEMORY_CLIENT_CERT]
    #[arg(long, value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// The private key for --client-cert [env: AI_MEMORY_CLIENT_KEY]
    #[arg(long, value_name = "FILE")]
    client_key: Option<PathBuf>,
}

/// Makes a path absolute, because a saved login is used from any working directory.
fn absolute_path(file: Option<PathBuf>) -> std::io::Result<Option<PathBuf>> {
    file.map(|file| std::path::absolute(files::expand_home(file))).transpose()
}

pub async fn login(given: Credentials, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let url = config.url.as_deref().filter(|url| !url.is_empty());
    let url =
        url.ok_or_else(|| Error::invalid("url", "is required, as in --url https://memory.example.com"))?;
    // Strip MCP endpoint paths, since people paste the URL that they gave their MCP host.
    let url = ["/", "/mcp", "/sse"].iter().fold(url, |url, ending| url.trim_end_matches(ending)).to_owned();
    let earlier = Login::load().ok().flatten();
    let flags = config::Remote {
        ca_cert: None,
        client_cert: given.client_cert.clone(),
        client_key: given.client_key.clone(),
    };
    let tls = flags.or(config.tls_for(&url));
    let remote = config::Remote {
        ca_cert: absolute_path(tls.ca_cert)?,
        client_cert: absolute_path(tls.client_cert)?,
        client_key: absolute_path(tls.client_key)?,
    };
    let secret = obtain_secret(given, &RemoteClient::new(&url, &remote, None)?, &remote).await?;
    if !is_safe_url(&url) {
        render::print_warning("this URL is not https://, so the credential travels in the clear");
    }

    let mut login =
        Login { url, tenant: TenantId::DEFAULT, principal: String::new(), signing_key: None, secret, remote };
    let client = Client::from_login(config.clone(), Surface::Cli, &login)?;
    let identity = client.call(WHOAMI, NoInput {}).await?;
    if !matches!(identity.credential, Credential::ApiKey | Credential::Jwt) {
        let advice =
            "a login needs a credential that belongs to one principal; `ai-memory keys create` issues one";
        return Err(Error::forbidden(advice).into());
    }
    login.tenant = identity.tenant;
    login.principal = identity.principal.clone();
    if identity.role != Role::Reader {
        login.signing_key = Some(bind_new_key(&client, &config, &login).await?);
    }
    // Save the client's current secret, because a token refresh during the calls above would have spent the
    // original one.
    login.secret = client.secret().await.unwrap_or(login.secret);
    login.save()?;
    if let Some(earlier) = earlier {
        let is_same = (&earlier.url, earlier.tenant, &earlier.principal)
            == (&login.url, login.tenant, &login.principal);
        revoke_signing_key(&config, &earlier, is_same.then_some(&client)).await;
    }

    if invocation.wants_json() {
        let mut report = json!(identity);
        report["url"] = login.url.as_str().into();
        report["signs"] = login.signing_key.is_some().into();
        return render::print_json(&report);
    }
    let what = if login.signing_key.is_some() { "use it, and sign every write" } else { "read from it" };
    let who = format!(
        "Logged in to {} as {}, {} in {}.\n",
        bold(&login.url),
        bold(identity.principal),
        bold(identity.role),
        bold(identity.tenant_name)
    );
    render::print(&format!("{who}The CLI and `ai-memory mcp` now {what}.\n"))
}

async fn obtain_secret(given: Credentials, daemon: &RemoteClient, tls: &config::Remote) -> Result<Secret> {
    if let Some(file) = absolute_path(given.token_file)? {
        return Ok(Secret::TokenFile(file));
    }
    let is_at_a_terminal = std::io::stdin().is_terminal();
    let key = match given.key_file {
        _ if given.oidc => None,
        Some(file) => Some(files::read_text(&files::expand_home(file))?),
        None if let Some(key) = config::secret("API_KEY")? => Some(key),
        None if is_at_a_terminal => None,
        None => Some(arguments::read_secret("key", "")?),
    };
    if let Some(key) = key.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
        rules::require(key.lines().count() == 1, "key", "must be one line, with the key alone")?;
        return Ok(Secret::Key(key.to_owned()));
    }
    let provider = match daemon.resource_metadata().await {
        Err(error) if error.code == Code::NotFound => Value::Null,
        metadata => metadata?["ai_memory_login"].take(),
    };
    match serde_json::from_value(provider).context("the daemon's description of its issuer")? {
        Some(provider) => {
            let show = |page: &str, code: &str| {
                eprintln!("{}", render::printable(&format!("Open {page} and confirm the code {code}")))
            };
            Ok(Secret::Session(oidc::device_flow(provider, tls, show).await?))
        }
        None if is_at_a_terminal && !given.oidc => {
            Ok(Secret::Key(arguments::read_secret("key", "API key: ")?.trim().to_owned()))
        }
        None => Err(Error::invalid(
            "key",
            "this daemon offers no login in a browser; pipe in an API key, or use --key-file",
        )
        .into()),
    }
}

/// Generates a signing key, saves it and binds it to the login's principal. Returns the key's name in the key
/// folder.
async fn bind_new_key(client: &Client, config: &Config, login: &Login) -> Result<String> {
    let key = key_files::generate();
    let files = KeyFiles::new(config)?;
    let public = key.verifying_key();
    let name = format!("login/{}", keys::key_id(&public));
    files.save(&name, &public, Some(&key), false)?;
    if let Err(refusal) = client.bind_key(login.tenant, &login.principal, &key).await {
        files.remove(&name)?;
        return Err(refusal.into());
    }
    Ok(name)
}

/// Revokes and deletes the signing key of a login that has ended. Uses `client` if given, and otherwise the
/// login's own credential. A failure is only a warning.
async fn revoke_signing_key(config: &Config, login: &Login, client: Option<&Client>) {
    let Some(name) = &login.signing_key else { return };
    let revoking = async {
        let key_id = keys::key_id(&KeyFiles::new(config)?.public(name)?);
        let own = || {
            Client::from_login(config.clone(), Surface::Cli, &Login { signing_key: None, ..login.clone() })
        };
        let client = client.cloned().map_or_else(own, Ok)?;
        let request = RevokeKeyRequest { agent_id: login.principal.clone(), key_id: Some(key_id) };
        anyhow::Ok(client.call(REVOKE_KEY, request).await?)
    };
    if let Err(cause) = revoking.await.and(KeyFiles::new(config).and_then(|files| files.remove(name))) {
        render::print_warning(&render::printable(&format!(
            "the earlier signing key may still be bound: {cause:#}"
        )));
    }
}

pub async fn logout(invocation: &Invocation<'_>) -> Result<()> {
    let file = Login::file()?;
    let config = invocation.config()?;
    let was_logged_in = file.exists();
    if let Ok(Some(login)) = Login::load() {
        revoke_signing_key(&config, &login, None).await;
    }
    if was_logged_in {
        std::fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
    }
    if invocation.wants_json() {
        render::print_json(&json!({ "logged_out": was_logged_in }))
    } else {
        render::print(if was_logged_in { "Logged out.\n" } else { "You were not logged in.\n" })
    }
}
