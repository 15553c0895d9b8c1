//! The `rules` commands that change agent-action rules. Each change is signed locally, so the operator's key
//! never leaves this machine.

use ai_memory_admin::accounts::agents::WHOAMI;
use ai_memory_client::Client;
use ai_memory_core::error::Error;
use ai_memory_core::model::{ActionKind, ActionRule, Object, Severity, Time};
use ai_memory_engine::app::NoInput;
use ai_memory_engine::governance::action_rules::{RULE_LIST, RULE_PUT, RuleListRequest, RulePutRequest};
use ai_memory_store::auth::signing::key_files::{self, KeyFiles, OPERATOR};
use ai_memory_store::auth::signing::keys;
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use clap::{Args, Subcommand};
use ed25519_dalek::Signer;
use serde_json::json;

use super::governance;
use crate::output::render;
use crate::shared_flags::Invocation;
use crate::with_client;

#[derive(Subcommand)]
pub enum RuleAction {
    /// Generate the operator's signing key, and print the public key
    Keygen {
        /// Replace the existing key. Rules signed with the old key are skipped until they are enabled again
        #[arg(long)]
        force: bool,
    },
    /// Sign the four built-in rules without changing them
    SignSeed,
    /// Add a rule, or replace one
    Add {
        #[command(flatten)]
        which: RuleIdArgs,
        /// The kind of action: bash, filesystem_write, network_request, process_spawn or custom
        #[arg(long)]
        kind: ActionKind,
        /// What the rule matches, as JSON such as {"command_substring": "rm -rf"}
        #[arg(long, value_parser = parse_object)]
        matcher: Object,
        /// The effect of a match: refuse, escalate, warn or log
        #[arg(long, default_value = "refuse")]
        severity: Severity,
        /// The reason given to the agent when the rule matches
        #[arg(long)]
        reason: String,
    },
    /// Enable a rule
    Enable(RuleIdArgs),
    /// Disable a rule without removing it
    Disable(RuleIdArgs),
    /// Remove a rule
    Remove(RuleIdArgs),
    /// Check an action, given as JSON, against the rules
    Check {
        /// The kind of action: bash, filesystem_write, network_request, process_spawn or custom
        #[arg(long)]
        kind: ActionKind,
        /// The action's details, as JSON such as {"command": "ls"}
        #[arg(long, value_parser = parse_object)]
        payload: Object,
    },
}

#[derive(Args)]
pub struct RuleIdArgs {
    /// The rule's id
    #[arg(long)]
    id: String,
    /// Has no effect: every change is signed
    #[arg(long)]
    sign: bool,
}

fn parse_object(text: &str) -> Result<Object, String> {
    serde_json::from_str(text).map_err(|why| format!("it is no JSON object: {why}"))
}

pub async fn run(action: RuleAction, invocation: &Invocation<'_>) -> Result<()> {
    match action {
        RuleAction::Keygen { force } => keygen(force, invocation),
        RuleAction::SignSeed => edit_rules(invocation, seed_ids(), |_| {}).await,
        RuleAction::Enable(which) => edit_rules(invocation, vec![which.id], |rule| rule.enabled = true).await,
        RuleAction::Disable(which) => {
            edit_rules(invocation, vec![which.id], |rule| rule.enabled = false).await
        }
        RuleAction::Remove(which) => {
            edit_rules(invocation, vec![which.id], |rule| {
                rule.enabled = false;
                rule.removed = true;
            })
            .await
        }
        RuleAction::Check { kind, payload } => governance::check(kind, payload, invocation).await,
        RuleAction::Add { which: RuleIdArgs { id, .. }, kind, matcher, severity, reason } => {
            let adding = async |client: &Client| {
                let version = fetch_rules(client)
                    .await?
                    .iter()
                    .find(|rule| rule.id == id)
                    .map_or(0, |rule| rule.version);
                let created_by = client.agent_id();
                let created_at = Time::now().into();
                let rule = ActionRule {
                    id,
                    kind,
                    matcher,
                    severity,
                    reason,
                    enabled: true,
                    removed: false,
                    version,
                    created_by,
                    created_at,
                };
                render::show(&sign_and_store(client, rule).await?, invocation)
            };
            with_client(invocation.config()?, false, adding).await
        }
    }
}

fn keygen(force: bool, invocation: &Invocation<'_>) -> Result<()> {
    let files = KeyFiles::new(&invocation.config()?)?;
    let key = key_files::generate();
    if !files.save(OPERATOR, &key.verifying_key(), Some(&key), force)? {
        let public = keys::encode(&files.public(OPERATOR)?);
        return Err(Error::conflict(format!("the operator has the key {public}; --force replaces it")).into());
    }
    let advice = "give daemons on other machines the public key as AI_MEMORY_OPERATOR_PUBKEY";
    render::show(
        &json!({ "public_key": keys::encode(&key.verifying_key()), "folder": files.folder(), "next": advice }),
        invocation,
    )
}

pub fn seed_ids() -> Vec<String> {
    ActionRule::default_rules().map(|seed| seed.id).into()
}

/// Applies `edit` to each of the rules with these ids, then signs and stores the new versions.
pub async fn edit_rules(
    invocation: &Invocation<'_>,
    ids: Vec<String>,
    edit: fn(&mut ActionRule),
) -> Result<()> {
    let changing = async |client: &Client| {
        let known = fetch_rules(client).await?;
        let mut changed = Vec::new();
        for id in ids {
            let mut rule = known
                .iter()
                .find(|rule| rule.id == id)
                .cloned()
                .ok_or_else(|| Error::not_found(format_args!("rule `{id}`")))?;
            rule.removed = false;
            edit(&mut rule);
            changed.push(sign_and_store(client, rule).await?);
        }
        render::show(&json!({ "rules": changed }), invocation)
    };
    with_client(invocation.config()?, false, changing).await
}

async fn fetch_rules(client: &Client) -> Result<Vec<ActionRule>> {
    let listed = client
        .call(RULE_LIST, RuleListRequest { include_removed: true, ..RuleListRequest::default() })
        .await?;
    Ok(listed.rules.into_iter().map(|listed| listed.rule).collect())
}

/// Signs the rule with the operator's key, and stores it as the rule's next version.
async fn sign_and_store(client: &Client, mut rule: ActionRule) -> Result<ActionRule> {
    rule.version += 1;
    rule.validate()?;
    let files = KeyFiles::new(client.config())?;
    if !files.has_private(OPERATOR) {
        return Err(Error::forbidden(
            "only the operator's key changes rules, and it is not on this machine; see `rules keygen`",
        )
        .into());
    }
    let tenant = client.call(WHOAMI, NoInput {}).await?.tenant;
    let signature = STANDARD.encode(files.private(OPERATOR)?.sign(&rule.signing_payload(tenant)?).to_bytes());
    Ok(client.call(RULE_PUT, RulePutRequest { rule, signature }).await?)
}
