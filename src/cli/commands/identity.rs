//! The `identity` commands, which manage the signing keys on this machine.

use std::path::PathBuf;

use ai_memory_admin::accounts::agents::{AGENT_REGISTER, Registration, WHOAMI};
use ai_memory_admin::accounts::key_lineage::KeyLineageResponse;
use ai_memory_admin::accounts::signing_keys::BindKeyResponse;
use ai_memory_client::Client;
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_engine::app::NoInput;
use ai_memory_store::acl::principals;
use ai_memory_store::auth::default_agent;
use ai_memory_store::auth::signing::key_files::{self, KeyFiles};
use ai_memory_store::auth::signing::keys;
use anyhow::{Result, bail};
use clap::Subcommand;
use ed25519_dalek::{SigningKey, VerifyingKey};
use serde_json::{Value, json};

use super::key_lineage::KeyLineage;
use crate::output::render;
use crate::shared_flags::Invocation;
use crate::with_client;

#[derive(Subcommand)]
pub enum IdentityAction {
    /// Generate a signing key for an agent
    Generate {
        /// Replace the agent's existing key
        #[arg(long)]
        force: bool,
        /// Also register the agent and bind the key, in the store or at the daemon
        #[arg(long)]
        bind: bool,
    },
    /// Import an existing key, in raw, base64, hex or PEM form
    Import {
        /// The public key's file
        #[arg(long = "pub", value_name = "FILE", required_unless_present = "private")]
        public: Option<PathBuf>,
        /// The private key's file
        #[arg(long = "priv", value_name = "FILE")]
        private: Option<PathBuf>,
        /// Replace the agent's existing key
        #[arg(long)]
        force: bool,
    },
    /// List the signing keys on this machine
    List,
    /// Print an agent's public key, for `agents bind-key`
    ExportPub,
    #[command(flatten)]
    Lineage(LineageAction),
}

#[derive(Subcommand)]
pub enum LineageAction {
    /// Start the agent's lineage, the chain of its signing keys, at its bound key
    EnrollLineage,
    /// Replace the agent's key with a new one, which the old key vouches for
    Succeed {
        /// Vouch for the new key with this recovery key, if the old key is lost or stolen
        #[arg(long, value_name = "FILE")]
        recovery_key: Option<PathBuf>,
    },
    /// Generate a recovery key, which can replace a lost signing key. Keep the recovery key offline
    RegisterRecoveryKey {
        /// The file to write the new recovery key to
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
        /// The current recovery key, if one is being replaced
        #[arg(long, value_name = "FILE")]
        recovery_key: Option<PathBuf>,
    },
}

pub async fn run(action: IdentityAction, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let files = KeyFiles::new(&config)?;
    let agent_id = config.identity.agent_id.clone().unwrap_or_else(|| default_agent(&config, None));
    let (answer, text) = match action {
        IdentityAction::Generate { force, bind: binds } => {
            // With `--bind`, reuse an existing key, so that a failed binding can be retried.
            if force || !(binds && files.has_private(&agent_id)) {
                let key = key_files::generate();
                save_key(&files, &agent_id, &key.verifying_key(), Some(&key), force)?;
            }
            if binds {
                let key = files.private(&agent_id)?;
                with_client(config, false, async |client| bind(client, &agent_id, &key).await).await?;
            }
            saved_key_report(&files, &agent_id, binds)?
        }
        IdentityAction::Import { public, private, force } => {
            let private = private.as_deref().map(key_files::read_private).transpose()?;
            let derived = private.as_ref().map(SigningKey::verifying_key);
            let public = match (public.as_deref().map(key_files::read_public).transpose()?, derived) {
                (Some(public), Some(derived)) if public != derived => {
                    bail!("the public key does not belong to the private one")
                }
                (Some(public), _) | (None, Some(public)) => public,
                (None, None) => bail!("give --pub or --priv"),
            };
            save_key(&files, &agent_id, &public, private.as_ref(), force)?;
            saved_key_report(&files, &agent_id, false)?
        }
        IdentityAction::List => {
            let keys: Vec<Value> =
                files.ids()?.iter().map(|id| describe_key(&files, id)).collect::<Result<_>>()?;
            let answer = json!({ "count": keys.len(), "keys": keys });
            let text = render::outline(&answer);
            (answer, text)
        }
        IdentityAction::Lineage(action) => {
            let answer = with_client(config, false, async |client| {
                extend_lineage(action, &client.without_signer()).await
            })
            .await?;
            let answer = json!(answer);
            let text = render::outline(&answer);
            (answer, text)
        }
        IdentityAction::ExportPub => {
            let of_login = config.login()?.and_then(|login| login.signing_key.clone());
            let agent_id = of_login.filter(|_| config.identity.agent_id.is_none()).unwrap_or(agent_id);
            (describe_key(&files, &agent_id)?, format!("{}\n", keys::encode(&files.public(&agent_id)?)))
        }
    };
    if invocation.wants_json() { render::print_json(&answer) } else { render::print(&text) }
}

fn save_key(
    files: &KeyFiles,
    agent_id: &str,
    public: &VerifyingKey,
    private: Option<&SigningKey>,
    force: bool,
) -> Result<()> {
    if files.save(agent_id, public, private, force)? {
        return Ok(());
    }
    Err(Error::conflict(format!(
        "`{agent_id}` already has a key; --force replaces it, and the old one is then lost"
    ))
    .into())
}

fn describe_key(files: &KeyFiles, agent_id: &str) -> Result<Value> {
    let key = files.public(agent_id)?;
    Ok(json!({
        "agent_id": agent_id,
        "key_id": keys::key_id(&key),
        "public_key_b64": keys::encode(&key),
        "can_sign": files.has_private(agent_id),
    }))
}

fn saved_key_report(files: &KeyFiles, agent_id: &str, is_bound: bool) -> Result<(Value, String)> {
    let mut answer = describe_key(files, agent_id)?;
    let public = keys::encode(&files.public(agent_id)?);
    answer["bound"] = is_bound.into();
    let next = if is_bound {
        format!("It is bound. Sign with: ai-memory store --agent-id {agent_id} --sign …")
    } else {
        format!(
            "For an agent to sign with it, an admin runs: ai-memory agents bind-key --agent-id {agent_id} --pubkey {public}"
        )
    };
    Ok((answer, format!("The key of {agent_id} is in {}.\n{next}\n", files.folder().display())))
}

async fn extend_lineage(action: LineageAction, client: &Client) -> Result<KeyLineageResponse> {
    let lineage = KeyLineage::new(client)?;
    match action {
        LineageAction::EnrollLineage => lineage.enrol().await,
        LineageAction::Succeed { recovery_key } => lineage.rotate_key(recovery_key.as_deref()).await,
        LineageAction::RegisterRecoveryKey { output, recovery_key } => {
            lineage.register_recovery_key(&files::expand_home(output), recovery_key.as_deref()).await
        }
    }
}

/// Registers the agent if necessary, and binds its key. The binding is made as the agent if it has its own
/// credential, and otherwise as the operator or as the admin named by `AI_MEMORY_AGENT_ID`.
async fn bind(client: &Client, agent_id: &str, key: &SigningKey) -> Result<BindKeyResponse> {
    let admin = ai_memory_core::config::variable("AGENT_ID").filter(|admin| admin != agent_id);
    let agent = client.with_agent_id(Some(agent_id.to_owned()));
    let identity = agent.call(WHOAMI, NoInput {}).await?;
    if !identity.is_registered {
        let agent_type = principals::default_type(agent_id).to_owned();
        agent
            .call(
                AGENT_REGISTER,
                Registration { agent_id: agent_id.to_owned(), agent_type, capabilities: Vec::new() },
            )
            .await?;
    }

    Ok(client.with_agent_id(admin).bind_key(identity.tenant, agent_id, key).await?)
}
