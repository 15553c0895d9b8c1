//! The `AI_MEMORY_` variables.

use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use strum::VariantArray;

use super::{Config, Issuer};
use crate::files;

/// The value of `AI_MEMORY_<name>`. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    foreign(&format!("AI_MEMORY_{name}"))
}

/// As [`variable`], for one that other programs read too.
pub(super) fn foreign(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn switch(name: &str) -> Result<Option<bool>> {
    match variable(name).map(|value| value.to_lowercase()).as_deref() {
        None => Ok(None),
        Some("1" | "true" | "yes" | "on") => Ok(Some(true)),
        Some("0" | "false" | "no" | "off") => Ok(Some(false)),
        Some(other) => bail!("AI_MEMORY_{name} is `{other}`; expected 1 or 0"),
    }
}

/// A secret from the file that `<name>_FILE` names, or else from the variable itself.
pub fn secret(name: &str) -> Result<Option<String>> {
    match variable(&format!("{name}_FILE")) {
        Some(file) => files::read_secret(&files::expand_home(file))
            .map(Some)
            .with_context(|| format!("AI_MEMORY_{name}_FILE")),
        None => Ok(variable(name)),
    }
}

fn parsed<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let parse = |value: String| value.parse().map_err(|why| anyhow!("AI_MEMORY_{name} is `{value}`: {why}"));
    variable(name).map(parse).transpose()
}

fn word<T: FromStr + VariantArray + Display>(name: &str) -> Result<Option<T>> {
    let parse = |value: String| {
        let known: Vec<String> = T::VARIANTS.iter().map(T::to_string).collect();
        let refusal = || anyhow!("AI_MEMORY_{name} is `{value}`; expected one of {}", known.join(", "));
        value.to_lowercase().parse().map_err(|_| refusal())
    };
    variable(name).map(parse).transpose()
}

fn list(name: &str) -> Option<Vec<String>> {
    let items = variable(name)?;
    Some(items.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect())
}

fn parsed_list<T: FromStr<Err: Display>>(name: &str) -> Result<Option<Vec<T>>> {
    let parse = |item: String| item.parse().map_err(|why| anyhow!("AI_MEMORY_{name} has `{item}`: {why}"));
    list(name).map(|items| items.into_iter().map(parse).collect()).transpose()
}

fn text(name: &str) -> Result<Option<String>> {
    Ok(variable(name))
}

/// Declares the variables that each override one key of `config.toml`, with the function that reads them.
/// `-> Some` marks a key that is optional.
macro_rules! variables {
    ($($name:literal => $($key:ident).+: $read:ident $(-> $wrap:ident)?,)+) => {
        /// Each variable's name after `AI_MEMORY_`, and the key that it overrides.
        pub(super) const VARIABLES: &[(&str, &[&str])] = &[$(($name, &[$(stringify!($key)),+])),+];

        fn apply_variables(config: &mut Config) -> Result<()> {
            $(if let Some(value) = $read($name)? {
                config.$($key).+ = $($wrap)?(value);
            })+
            Ok(())
        }
    };
}

variables! {
    "TIER" => tier: word,
    "URL" => url: text -> Some,
    "TENANT" => tenant: text -> Some,
    "DEFAULT_NAMESPACE" => storage.default_namespace: text -> Some,
    "SECRET_SCREEN_MODE" => storage.secret_screen_mode: word,
    "ACCESS_FOLD_INTERVAL_SECS" => ttl.access_fold_interval_secs: parsed,
    "GC_INTERVAL_SECS" => ttl.gc_interval_secs: parsed,
    "MAX_LEASE_SECS" => coordination.max_lease_secs: parsed,
    "INDEX_DIR" => index.dir: parsed -> Some,
    "INDEX_MAX_EXACT_SCAN" => index.max_exact_scan: parsed,
    "INDEX_MAX_TAIL" => index.max_tail: parsed,
    "INDEX_MEMORY_BUDGET_MB" => index.memory_budget_mb: parsed,
    "EMBED_BACKEND" => embeddings.backend: word,
    "EMBED_MODEL" => embeddings.model: text -> Some,
    "EMBED_BASE_URL" => embeddings.base_url: text -> Some,
    "MODELS_DIR" => embeddings.models_dir: parsed -> Some,
    "EMBED_OFFLINE" => embeddings.offline: switch,
    "EMBED_SEND_SECRET" => embeddings.send_secret: switch,
    "EMBED_THREADS" => embeddings.threads: parsed -> Some,
    "RERANK_MODEL" => reranker.model: text -> Some,
    "PROFILE" => mcp.profile: parsed,
    "AGENT_ID" => identity.agent_id: text -> Some,
    "KEY_DIR" => identity.key_dir: parsed -> Some,
    "SITE_KEY_FILE" => identity.site_key_file: parsed -> Some,
    "ANONYMIZE" => identity.anonymize_default: switch,
    "REQUIRE_AGENT_ATTESTATION" => attestation.require: switch -> Some,
    "MAX_CLOCK_SKEW_SECS" => attestation.max_clock_skew_secs: parsed,
    "ADMIN_AGENT_IDS" => admin.agent_ids: parsed_list,
    "CAPABILITIES" => capabilities.enabled: switch,
    "AUDIT_TRUSTED_KEYS" => audit.trusted_keys: parsed_list,
    "REQUIRE_ROLE_SEPARATION" => audit.require_role_separation: switch,
    "PERMISSIONS_MODE" => permissions.mode: word,
    "APPROVAL_TTL_SECS" => permissions.approval_ttl_secs: parsed,
    "OPERATOR_PUBKEY" => permissions.operator_pubkey: text -> Some,
    "HOOKS_ENFORCE_MODE" => hooks.enforce_mode: word,
    "HOOKS_REQUIRED_EVENTS" => hooks.required_events: parsed_list,
    "HMAC_SECRET" => hooks.subscription.hmac_secret: secret -> Some,
    "ALLOW_LOOPBACK_WEBHOOKS" => subscriptions.allow_loopback_webhooks: switch,
    "WEBHOOK_NETWORKS" => subscriptions.allowed_networks: parsed_list,
    "WEBHOOK_CA_CERT" => subscriptions.ca_cert: parsed -> Some,
    "WEBHOOK_OUTAGE_SECS" => subscriptions.outage_secs: parsed,
    "LLM_BACKEND" => llm.backend: text -> Some,
    "LLM_MODEL" => llm.model: text -> Some,
    "LLM_BASE_URL" => llm.base_url: text -> Some,
    "LLM_SEND_SECRET" => llm.send_secret: switch,
    "LLM_TIMEOUT_SECS" => llm.timeout_secs: parsed,
    "LLM_MAX_RETRIES" => llm.max_retries: parsed,
    "LLM_MAX_OUTPUT_TOKENS" => llm.max_output_tokens: parsed,
    "LLM_DAILY_TOKENS" => llm.daily_tokens: parsed,
    "LLM_EXPAND_QUERIES" => llm.expand_queries: switch,
    "LLM_RERANK" => llm.rerank: switch,
    "AUTONOMOUS_HOOKS" => autonomous_hooks: switch,
    "CURATOR" => curator.enabled: switch,
    "CURATOR_INTERVAL_SECS" => curator.interval_secs: parsed,
    "CURATOR_MAX_OPS" => curator.max_ops: parsed,
    "CURATOR_REFLECT" => curator.reflect: switch,
    "COMPACTION_ENABLED" => curator.merge: switch,
    "AUTO_CONFIDENCE" => confidence.auto: switch,
    "CONFIDENCE_SHADOW" => confidence.shadow: switch,
    "CONFIDENCE_SHADOW_SAMPLE_RATE" => confidence.shadow_sample_rate: parsed,
    "CONFIDENCE_DECAY" => confidence.decay: switch,
    "HOST_KEYS" => transcripts.host_keys: parsed_list,
    "SKILLS_IMPORT_ROOT" => folders.skills_import_root: parsed -> Some,
    "REFLECTIONS_DIR" => folders.reflections_dir: parsed -> Some,
    "SESSIONS_KEEP_DAYS" => sessions.keep_days: parsed,
    "SESSIONS_CONSOLIDATE" => sessions.consolidate: switch,
    "SESSIONS_AUTO_IMPROVE" => sessions.auto_improve: switch,
    "SESSIONS_REQUIRE_APPROVAL" => sessions.require_approval: switch,
    "CAPTURE" => capture.enabled: switch,
    "CAPTURE_ASSISTANT" => capture.assistant: switch,
    "CAPTURE_PRIVATE" => capture.private: switch,
    "CAPTURE_SHARE" => capture.share: switch,
    "MAX_PAGE_SIZE" => limits.max_page_size: parsed,
    "MAX_INFLIGHT_REQUESTS" => limits.max_inflight_requests: parsed,
    "MAX_INFLIGHT_BODY_MB" => limits.max_inflight_body_mb: parsed,
    "MAX_STREAMS" => limits.max_streams: parsed,
    "MAX_CONNECTIONS" => limits.max_connections: parsed,
    "CLIENT_TIMEOUT_SECS" => limits.client_timeout_secs: parsed,
    "DB_CONNECTIONS" => limits.db_connections: parsed,
    "DB_TIMEOUT_SECS" => limits.db_timeout_secs: parsed,
    "MAX_MEMORIES_PER_DAY" => limits.max_memories_per_day: parsed -> Some,
    "MAX_LINKS_PER_DAY" => limits.max_links_per_day: parsed -> Some,
    "MAX_STORAGE_BYTES" => limits.max_storage_bytes: parsed -> Some,
    "MAX_REQUESTS_PER_SECOND" => limits.max_requests_per_second: parsed -> Some,
    "REQUIRE_API_KEY" => http.require_api_key: switch,
    "CORS_ORIGINS" => http.cors_origins: parsed_list,
    "ALLOWED_HOSTS" => http.allowed_hosts: parsed_list,
    "PUBLIC_URL" => http.public_url: text -> Some,
    "METRICS_PORT" => metrics.port: parsed -> Some,
    "TLS_CERT" => tls.cert: parsed -> Some,
    "TLS_KEY" => tls.key: parsed -> Some,
    "TLS_CLIENT_CA" => tls.client_ca: parsed -> Some,
    "MTLS_ALLOWLIST" => tls.mtls_allowlist: parsed -> Some,
    "FED_PEER_FINGERPRINTS" => federation.fingerprints: parsed -> Some,
    "CA_CERT" => remote.ca_cert: parsed -> Some,
    "CLIENT_CERT" => remote.client_cert: parsed -> Some,
    "CLIENT_KEY" => remote.client_key: parsed -> Some,
}

/// The variables that stand for no single key, for the manual.
pub(super) const OTHER_VARIABLES: &[(&str, &str)] = &[];

fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

pub fn apply(config: &mut Config) -> Result<()> {
    if let Some(db) = parsed("DB")? {
        config.use_file(db);
    }
    if variable("STORE_URL").or(variable("STORE_URL_FILE")).is_some() && config.login.is_some() {
        config.url = None;
    }
    apply_variables(config)?;
    apply_credentials(config)
}

fn apply_credentials(config: &mut Config) -> Result<()> {
    let api_key = secret("API_KEY")?;
    config.auth.operator_token = secret("OPERATOR_TOKEN")?;
    config.has_key_in_a_variable = api_key.is_some() || config.auth.operator_token.is_some();
    set(&mut config.api_key, api_key.map(Some));
    set(&mut config.embeddings.api_key, secret("EMBED_API_KEY")?.map(Some));
    set(&mut config.llm.api_key, secret("LLM_API_KEY")?.map(Some));
    if let Some(issuer) = variable("JWT_ISSUER") {
        config.auth.issuers.push(Issuer {
            issuer,
            audience: variable("JWT_AUDIENCE")
                .context("AI_MEMORY_JWT_ISSUER needs AI_MEMORY_JWT_AUDIENCE")?,
            jwks_url: variable("JWT_JWKS_URL"),
            tenant: variable("JWT_TENANT"),
            role: word("JWT_ROLE")?,
            client_id: variable("JWT_CLIENT_ID"),
            ..Issuer::default()
        });
    }
    config.capabilities.token = secret("CAPABILITY")?;
    for (duty, key) in config.audit.roles_mut() {
        let role = duty.to_string().to_uppercase();
        set(&mut key.key_dir, parsed(&format!("{role}_KEY_DIR"))?.map(Some));
        set(&mut key.pubkey, variable(&format!("{role}_PUBKEY")).map(Some));
    }
    Ok(())
}
