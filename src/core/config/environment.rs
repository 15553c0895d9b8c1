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
    set(&mut config.tier, word("TIER")?);
    set(&mut config.url, variable("URL").map(Some));
    set(&mut config.tenant, variable("TENANT").map(Some));
    set(&mut config.storage.default_namespace, variable("DEFAULT_NAMESPACE").map(Some));
    set(&mut config.storage.secret_screen_mode, word("SECRET_SCREEN_MODE")?);
    set(&mut config.ttl.access_fold_interval_secs, parsed("ACCESS_FOLD_INTERVAL_SECS")?);
    set(&mut config.ttl.gc_interval_secs, parsed("GC_INTERVAL_SECS")?);
    set(&mut config.coordination.max_lease_secs, parsed("MAX_LEASE_SECS")?);
    set(&mut config.index.dir, parsed("INDEX_DIR")?.map(Some));
    set(&mut config.index.max_exact_scan, parsed("INDEX_MAX_EXACT_SCAN")?);
    set(&mut config.index.max_tail, parsed("INDEX_MAX_TAIL")?);
    set(&mut config.index.memory_budget_mb, parsed("INDEX_MEMORY_BUDGET_MB")?);
    set(&mut config.embeddings.backend, word("EMBED_BACKEND")?);
    set(&mut config.embeddings.model, variable("EMBED_MODEL").map(Some));
    set(&mut config.embeddings.base_url, variable("EMBED_BASE_URL").map(Some));
    set(&mut config.embeddings.api_key, secret("EMBED_API_KEY")?.map(Some));
    set(&mut config.embeddings.models_dir, parsed("MODELS_DIR")?.map(Some));
    set(&mut config.embeddings.offline, switch("EMBED_OFFLINE")?);
    set(&mut config.embeddings.send_secret, switch("EMBED_SEND_SECRET")?);
    set(&mut config.embeddings.threads, parsed("EMBED_THREADS")?.map(Some));
    set(&mut config.reranker.model, variable("RERANK_MODEL").map(Some));
    set(&mut config.mcp.profile, parsed("PROFILE")?);
    set(&mut config.identity.agent_id, variable("AGENT_ID").map(Some));
    set(&mut config.identity.key_dir, parsed("KEY_DIR")?.map(Some));
    set(&mut config.identity.site_key_file, parsed("SITE_KEY_FILE")?.map(Some));
    set(&mut config.identity.anonymize_default, switch("ANONYMIZE")?);
    set(&mut config.attestation.require, switch("REQUIRE_AGENT_ATTESTATION")?.map(Some));
    set(&mut config.attestation.max_clock_skew_secs, parsed("MAX_CLOCK_SKEW_SECS")?);
    set(&mut config.admin.agent_ids, list("ADMIN_AGENT_IDS"));
    apply_credentials(config)?;
    apply_governance(config)?;
    apply_knowledge(config)?;
    apply_sessions(config)?;
    apply_limits(config)?;
    apply_network(config)
}

fn apply_credentials(config: &mut Config) -> Result<()> {
    let api_key = secret("API_KEY")?;
    config.auth.operator_token = secret("OPERATOR_TOKEN")?;
    config.has_key_in_a_variable = api_key.is_some() || config.auth.operator_token.is_some();
    set(&mut config.api_key, api_key.map(Some));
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
    set(&mut config.capabilities.enabled, switch("CAPABILITIES")?);
    config.capabilities.token = secret("CAPABILITY")?;
    set(&mut config.audit.trusted_keys, list("AUDIT_TRUSTED_KEYS"));
    set(&mut config.audit.require_role_separation, switch("REQUIRE_ROLE_SEPARATION")?);
    for (duty, key) in config.audit.roles_mut() {
        let role = duty.to_string().to_uppercase();
        set(&mut key.key_dir, parsed(&format!("{role}_KEY_DIR"))?.map(Some));
        set(&mut key.pubkey, variable(&format!("{role}_PUBKEY")).map(Some));
    }
    Ok(())
}

fn apply_governance(Config { permissions, hooks, subscriptions, .. }: &mut Config) -> Result<()> {
    set(&mut permissions.mode, word("PERMISSIONS_MODE")?);
    set(&mut permissions.approval_ttl_secs, parsed("APPROVAL_TTL_SECS")?);
    set(&mut permissions.operator_pubkey, variable("OPERATOR_PUBKEY").map(Some));
    set(&mut hooks.enforce_mode, word("HOOKS_ENFORCE_MODE")?);
    set(&mut hooks.required_events, parsed_list("HOOKS_REQUIRED_EVENTS")?);
    set(&mut hooks.subscription.hmac_secret, secret("HMAC_SECRET")?.map(Some));
    set(&mut subscriptions.allow_loopback_webhooks, switch("ALLOW_LOOPBACK_WEBHOOKS")?);
    set(&mut subscriptions.allowed_networks, parsed_list("WEBHOOK_NETWORKS")?);
    set(&mut subscriptions.ca_cert, parsed("WEBHOOK_CA_CERT")?.map(Some));
    set(&mut subscriptions.outage_secs, parsed("WEBHOOK_OUTAGE_SECS")?);
    Ok(())
}

fn apply_knowledge(config: &mut Config) -> Result<()> {
    let Config { llm, autonomous_hooks, curator, confidence, folders, transcripts, .. } = config;
    set(&mut llm.backend, variable("LLM_BACKEND").map(Some));
    set(&mut llm.model, variable("LLM_MODEL").map(Some));
    set(&mut llm.base_url, variable("LLM_BASE_URL").map(Some));
    set(&mut llm.api_key, secret("LLM_API_KEY")?.map(Some));
    set(&mut llm.send_secret, switch("LLM_SEND_SECRET")?);
    set(&mut llm.timeout_secs, parsed("LLM_TIMEOUT_SECS")?);
    set(&mut llm.max_retries, parsed("LLM_MAX_RETRIES")?);
    set(&mut llm.max_output_tokens, parsed("LLM_MAX_OUTPUT_TOKENS")?);
    set(&mut llm.daily_tokens, parsed("LLM_DAILY_TOKENS")?);
    set(&mut llm.expand_queries, switch("LLM_EXPAND_QUERIES")?);
    set(&mut llm.rerank, switch("LLM_RERANK")?);
    set(autonomous_hooks, switch("AUTONOMOUS_HOOKS")?);
    set(&mut curator.enabled, switch("CURATOR")?);
    set(&mut curator.interval_secs, parsed("CURATOR_INTERVAL_SECS")?);
    set(&mut curator.max_ops, parsed("CURATOR_MAX_OPS")?);
    set(&mut curator.reflect, switch("CURATOR_REFLECT")?);
    set(&mut curator.merge, switch("COMPACTION_ENABLED")?);
    set(&mut confidence.auto, switch("AUTO_CONFIDENCE")?);
    set(&mut confidence.shadow, switch("CONFIDENCE_SHADOW")?);
    set(&mut confidence.shadow_sample_rate, parsed("CONFIDENCE_SHADOW_SAMPLE_RATE")?);
    set(&mut confidence.decay, switch("CONFIDENCE_DECAY")?);
    set(&mut transcripts.host_keys, list("HOST_KEYS"));
    set(&mut folders.skills_import_root, parsed("SKILLS_IMPORT_ROOT")?.map(Some));
    set(&mut folders.reflections_dir, parsed("REFLECTIONS_DIR")?.map(Some));
    Ok(())
}

fn apply_sessions(Config { sessions, capture, .. }: &mut Config) -> Result<()> {
    set(&mut sessions.keep_days, parsed("SESSIONS_KEEP_DAYS")?);
    set(&mut sessions.consolidate, switch("SESSIONS_CONSOLIDATE")?);
    set(&mut sessions.auto_improve, switch("SESSIONS_AUTO_IMPROVE")?);
    set(&mut sessions.require_approval, switch("SESSIONS_REQUIRE_APPROVAL")?);
    set(&mut capture.enabled, switch("CAPTURE")?);
    set(&mut capture.assistant, switch("CAPTURE_ASSISTANT")?);
    set(&mut capture.private, switch("CAPTURE_PRIVATE")?);
    set(&mut capture.share, switch("CAPTURE_SHARE")?);
    Ok(())
}

fn apply_limits(Config { limits, .. }: &mut Config) -> Result<()> {
    set(&mut limits.max_page_size, parsed("MAX_PAGE_SIZE")?);
    set(&mut limits.max_inflight_requests, parsed("MAX_INFLIGHT_REQUESTS")?);
    set(&mut limits.max_inflight_body_mb, parsed("MAX_INFLIGHT_BODY_MB")?);
    set(&mut limits.max_streams, parsed("MAX_STREAMS")?);
    set(&mut limits.max_connections, parsed("MAX_CONNECTIONS")?);
    set(&mut limits.client_timeout_secs, parsed("CLIENT_TIMEOUT_SECS")?);
    set(&mut limits.db_connections, parsed("DB_CONNECTIONS")?);
    set(&mut limits.db_timeout_secs, parsed("DB_TIMEOUT_SECS")?);
    set(&mut limits.max_memories_per_day, parsed("MAX_MEMORIES_PER_DAY")?.map(Some));
    set(&mut limits.max_links_per_day, parsed("MAX_LINKS_PER_DAY")?.map(Some));
    set(&mut limits.max_storage_bytes, parsed("MAX_STORAGE_BYTES")?.map(Some));
    set(&mut limits.max_requests_per_second, parsed("MAX_REQUESTS_PER_SECOND")?.map(Some));
    Ok(())
}

fn apply_network(Config { http, metrics, tls, remote, federation, .. }: &mut Config) -> Result<()> {
    set(&mut http.require_api_key, switch("REQUIRE_API_KEY")?);
    set(&mut http.cors_origins, list("CORS_ORIGINS"));
    set(&mut http.allowed_hosts, list("ALLOWED_HOSTS"));
    set(&mut http.public_url, variable("PUBLIC_URL").map(Some));
    set(&mut metrics.port, parsed("METRICS_PORT")?.map(Some));
    for (file, name) in [
        (&mut tls.cert, "TLS_CERT"),
        (&mut tls.key, "TLS_KEY"),
        (&mut tls.client_ca, "TLS_CLIENT_CA"),
        (&mut tls.mtls_allowlist, "MTLS_ALLOWLIST"),
        (&mut federation.fingerprints, "FED_PEER_FINGERPRINTS"),
        (&mut remote.ca_cert, "CA_CERT"),
        (&mut remote.client_cert, "CLIENT_CERT"),
        (&mut remote.client_key, "CLIENT_KEY"),
    ] {
        set(file, parsed(name)?.map(Some));
    }
    Ok(())
}
