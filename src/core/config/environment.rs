//! Reads the `AI_MEMORY_` environment variables, and applies them over the settings of `config.toml`.

use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use strum::VariantArray;

use super::{Config, Issuer};
use crate::files;

/// Returns the value of `AI_MEMORY_<name>`. An empty value counts as unset.
pub fn variable(name: &str) -> Option<String> {
    foreign(&format!("AI_MEMORY_{name}"))
}

/// Like [`variable`], but takes the full name, for a variable that other programs read too.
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

/// Reads a secret from the file that `AI_MEMORY_<name>_FILE` names, or else from `AI_MEMORY_<name>`.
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
    "USER_ID" => identity.user_id: text -> Some,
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
    "CAPTURE_LEARN" => capture.learn: switch,
    "CAPTURE_REMIND" => capture.remind: switch,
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
    "CA_CERT" => remote.ca_cert: parsed -> Some,
    "CLIENT_CERT" => remote.client_cert: parsed -> Some,
    "CLIENT_KEY" => remote.client_key: parsed -> Some,
}

/// The variables that are not in the `variables!` table, each with its description for the manual.
pub(super) const OTHER_VARIABLES: &[(&str, &str)] = &[
    ("AI_MEMORY_CONFIG", "The config file to read instead of `~/.config/ai-memory/config.toml`."),
    ("AI_MEMORY_NO_CONFIG", "Set it to 1 to skip the default config file."),
    (
        "AI_MEMORY_HOOKS_FILE",
        "The file that defines hooks. The default is `hooks.toml` beside the config file.",
    ),
    ("AI_MEMORY_DB", "The SQLite file. It overrides `db`, `store_url` and `url` in the config file."),
    (
        "AI_MEMORY_STORE_URL",
        "The URL of the store, `postgres://` or `sqlite://`. It overrides `store_url` and `--store-url`.",
    ),
    (
        "AI_MEMORY_STORE_URL_FILE",
        "A file that holds the store's URL. Like each secret's `_FILE` variable, it overrides the plain \
         one.",
    ),
    (
        "AI_MEMORY_API_KEY",
        "The key that a client sends, and the fleet key that a daemon accepts. It overrides `api_key`.",
    ),
    ("AI_MEMORY_API_KEY_FILE", "A file that holds the value of `AI_MEMORY_API_KEY`."),
    (
        "AI_MEMORY_OPERATOR_TOKEN",
        "The operator's token, of at least 16 characters. A daemon accepts it, and a client sends it unless \
         `AI_MEMORY_API_KEY` is set.",
    ),
    ("AI_MEMORY_OPERATOR_TOKEN_FILE", "A file that holds the operator's token."),
    ("AI_MEMORY_CAPABILITY", "A capability token for the CLI to present."),
    ("AI_MEMORY_CAPABILITY_FILE", "A file that holds the capability token."),
    (
        "AI_MEMORY_EMBED_API_KEY",
        "The remote embedder's key. It overrides `embeddings.api_key_env` and `embeddings.api_key_file`.",
    ),
    ("AI_MEMORY_EMBED_API_KEY_FILE", "A file that holds the remote embedder's key."),
    ("AI_MEMORY_LLM_API_KEY", "The LLM's API key. It overrides `llm.api_key_env` and `llm.api_key_file`."),
    ("AI_MEMORY_LLM_API_KEY_FILE", "A file that holds the LLM's API key."),
    ("AI_MEMORY_HMAC_SECRET_FILE", "A file that holds the value of `hooks.subscription.hmac_secret`."),
    (
        "AI_MEMORY_JWT_ISSUER",
        "Adds one token issuer, with this `issuer`, without `config.toml`. It needs \
         `AI_MEMORY_JWT_AUDIENCE`.",
    ),
    ("AI_MEMORY_JWT_AUDIENCE", "The `audience` of the issuer in `AI_MEMORY_JWT_ISSUER`."),
    ("AI_MEMORY_JWT_JWKS_URL", "The `jwks_url` of the issuer in `AI_MEMORY_JWT_ISSUER`."),
    ("AI_MEMORY_JWT_TENANT", "The `tenant` of the issuer in `AI_MEMORY_JWT_ISSUER`."),
    ("AI_MEMORY_JWT_ROLE", "The `role` of the issuer in `AI_MEMORY_JWT_ISSUER`."),
    ("AI_MEMORY_JWT_CLIENT_ID", "The `client_id` of the issuer in `AI_MEMORY_JWT_ISSUER`."),
    ("AI_MEMORY_RECORDER_KEY_DIR", "Overrides `audit.recorder.key_dir`."),
    ("AI_MEMORY_RECORDER_PUBKEY", "Overrides `audit.recorder.pubkey`."),
    ("AI_MEMORY_JUDGE_KEY_DIR", "Overrides `audit.judge.key_dir`."),
    ("AI_MEMORY_JUDGE_PUBKEY", "Overrides `audit.judge.pubkey`."),
    ("AI_MEMORY_STOPPER_KEY_DIR", "Overrides `audit.stopper.key_dir`."),
    ("AI_MEMORY_STOPPER_PUBKEY", "Overrides `audit.stopper.pubkey`."),
    (
        "AI_MEMORY_FED_PEER_FINGERPRINTS",
        "A file that pins the peers named by flags, with lines of `host fingerprint` or `host:port \
         fingerprint`.",
    ),
    (
        "AI_MEMORY_LOG",
        "The log filter, which may name `ai_memory`, or a crate or folder as `ai_memory::NAME`. The default \
         is `info` for `serve` and `sync-daemon`, and `warn` otherwise. Logs go to stderr and hold no \
         memory text.",
    ),
    ("AI_MEMORY_LOG_FORMAT", "The format of log lines: `text` (the default) or `json`."),
    ("RUST_LOG", "The log filter, if `AI_MEMORY_LOG` is unset."),
    (
        "OTEL_*",
        "OpenTelemetry's standard variables configure the export of traces. Nothing is exported without \
         `OTEL_EXPORTER_OTLP_ENDPOINT` (or its `TRACES` form) or `OTEL_TRACES_EXPORTER=otlp`. The \
         `_CERTIFICATE` and `_CLIENT_` variables and `OTEL_PROPAGATORS` are not read.",
    ),
    (
        "HF_ENDPOINT",
        "The hub from which local models are downloaded. The default is `https://huggingface.co`.",
    ),
    ("HF_TOKEN", "A token to send to the hub when downloading models."),
    ("HF_HUB_OFFLINE", "Set it to 1 to never download models, like `embeddings.offline`."),
    (
        "*_API_KEY",
        "A hosted LLM back end that is given no other key reads its vendor's variable, in which `*` is \
         `OPENAI`, `ANTHROPIC`, `GEMINI` or `GOOGLE`, `XAI`, `DEEPSEEK`, `MOONSHOT` or `KIMI`, `DASHSCOPE` \
         or `QWEN`, `MISTRAL`, `GROQ`, `TOGETHER`, `CEREBRAS`, `OPENROUTER` or `FIREWORKS`. Such a key \
         alone neither selects a back end nor turns the LLM on.",
    ),
    (
        "OPENAI_BASE_URL",
        "The URL of the `openai` LLM back end, as `OPENAI_MODEL` is its model, unless `[llm]` sets them. \
         Either selects that back end if none is configured, but does not turn the LLM on.",
    ),
    (
        "LM_STUDIO_BASE_URL",
        "With `LM_STUDIO_MODEL`, it does for `lmstudio` what `OPENAI_BASE_URL` does for `openai`.",
    ),
    ("OLLAMA_HOST", "With `OLLAMA_MODEL`, it does for `ollama` what `OPENAI_BASE_URL` does for `openai`."),
    (
        "AI_REVIEW_*",
        "`AI_REVIEW_API_KEY`, `AI_REVIEW_BASE_URL` and `AI_REVIEW_MODEL` are ai-memory-cli's settings for \
         an OpenAI back end. Any of them turns the LLM on in any tier.",
    ),
    (
        "PG*",
        "libpq's variables, such as `PGPASSWORD`, `PGSSLMODE` and `PGSSLROOTCERT`, supply what a Postgres \
         URL leaves out.",
    ),
    (
        "HTTP_PROXY",
        "This and the related variables name a proxy for outgoing requests, except those to loopback \
         addresses and `localhost`.",
    ),
    ("SSL_CERT_FILE", "A file of CA certificates to trust, as for a trace collector with a private CA."),
    (
        "XDG_CONFIG_HOME",
        "The folder that holds `ai-memory/config.toml` and the saved login, instead of `~/.config`.",
    ),
    (
        "CLAUDE_CONFIG_DIR",
        "The folder in which Claude Code's settings and chats are found. `CODEX_HOME`, `GEMINI_CLI_HOME`, \
         `KIMI_CODE_HOME`, `PI_CODING_AGENT_DIR`, `COPILOT_HOME` and `CLINE_DIR` locate the other agents' \
         files.",
    ),
    ("DEVIN_PROJECT_DIR", "Devin sets it to its project's folder, which the agent hook reads."),
    (
        "BROWSER",
        "The program with which `ai-memory dashboard` opens the console. The default is the system's \
         browser.",
    ),
    ("NO_COLOR", "If it is set, the CLI's output has no colour."),
];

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
    set(&mut config.federation.fingerprints, parsed("FED_PEER_FINGERPRINTS")?.map(Some));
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
