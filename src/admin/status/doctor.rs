//! The `doctor` operation, which checks a deployment for problems that ordinary requests would not reveal.

use std::collections::BTreeSet;

use ai_memory_core::config::FeatureTier;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Time;
use ai_memory_core::string_enum;
use ai_memory_engine::app::{App, Method, NoInput, Op, OpId, RequestContext};
use ai_memory_engine::assistant::Assistant;
use ai_memory_engine::embedding::{self, TenantEmbedder};
use ai_memory_engine::ops::{make_lasting, redate};
use ai_memory_engine::recall::{cursor, llm_recall};
use ai_memory_federation::mesh::PeerStatus;
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::journal::{self, Cursor};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const RECENT_ENTRIES: usize = 200;

pub const DOCTOR: OpId<NoInput, DoctorResponse> = OpId::new("doctor");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(DOCTOR, Access::Operator, "Check the store, its isolation and its keys", doctor)
            .route(Method::Get, "/doctor")
            .command("doctor", &[]),
    ]
}

string_enum! {
    CheckStatus { Ok, Warn, Fail }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub name: String,
    pub status: CheckStatus,
    pub detail: String,
}

impl Check {
    /// Builds a check that fails rather than warns, for problems that lose or block writes.
    fn critical(name: &'static str, outcome: Result<String, String>) -> Self {
        let status = if outcome.is_ok() { CheckStatus::Ok } else { CheckStatus::Fail };
        Self { status, ..Self::new(name, outcome) }
    }
    fn new(name: &'static str, outcome: Result<String, String>) -> Self {
        match outcome {
            Ok(detail) => Self { name: name.to_owned(), status: CheckStatus::Ok, detail },
            Err(detail) => Self { name: name.to_owned(), status: CheckStatus::Warn, detail },
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DoctorResponse {
    pub warnings: usize,
    /// The number of failed checks. If there are any, the command exits with status 1.
    pub failures: usize,
    pub checks: Vec<Check>,
}

impl DoctorResponse {
    fn new(checks: Vec<Check>) -> Self {
        let count = |status| checks.iter().filter(|check| check.status == status).count();
        Self { warnings: count(CheckStatus::Warn), failures: count(CheckStatus::Fail), checks }
    }
}

async fn doctor(ctx: RequestContext, _: NoInput) -> Result<DoctorResponse> {
    let app = &ctx.app;
    let written = app.db.probe_write().await.map(|()| format!("{} accepts writes", app.db.engine()));
    let mut checks = vec![Check::critical("database", written.map_err(|error| error.message))];
    let known = tenants::all(&app.db).await;
    let damage =
        app.db.find_corruption(&Vec::from_iter(known.iter().flatten().map(|tenant| tenant.id))).await?;
    let advice =
        |damage| format!("the store is damaged: {damage}; `ai-memory restore` puts a backup in its place");
    checks.push(Check::critical(
        "integrity",
        damage.clone().map_or(Ok("it can be read".to_owned()), |it| Err(advice(it))),
    ));
    if damage.is_some() {
        return Ok(DoctorResponse::new(checks));
    }
    let known = known?;
    checks.push(Check::new("schema", check_schema(app).await?));
    checks.extend(
        check_row_level_security(app).await?.map(|outcome| Check::new("row_level_security", outcome)),
    );

    let guarded = if app.authenticator.requires_credentials() {
        "every request needs one"
    } else {
        "none exists, so a daemon serves only loopback"
    };
    checks.push(Check::new("credentials", Ok(guarded.to_owned())));
    if !app.config.auth.issuers.is_empty() {
        let mut problems = app.authenticator.issuer_problems().await;
        let named =
            app.config.auth.issuers.iter().flat_map(|issuer| {
                issuer.groups.iter().flat_map(|group| &group.tenant).chain(&issuer.tenant)
            });
        let unknown: BTreeSet<_> =
            named.filter(|name| !known.iter().any(|tenant| tenant.matches_name_or_id(name))).collect();
        problems.extend(unknown.into_iter().map(|name| format!("there is no tenant `{name}`")));
        let outcome = if problems.is_empty() {
            Ok("their keys are at hand".to_owned())
        } else {
            Err(problems.join("; "))
        };
        checks.push(Check::new("issuers", outcome));
    }

    if app.mesh.is_enabled() {
        let peers = app.mesh.status().await?;
        let held = |peer: &PeerStatus| {
            format!("{} records to or from {} are in quarantine", peer.quarantined, peer.name)
        };
        let problem =
            |peer: &PeerStatus| peer.detail.clone().or_else(|| (peer.quarantined > 0).then(|| held(peer)));
        let problems =
            Vec::from_iter(peers.iter().filter_map(problem).chain(app.mesh.unshared_tenant_warnings(&known)));
        let outcome = if problems.is_empty() {
            Ok("none is out of reach".to_owned())
        } else {
            Err(problems.join("; "))
        };
        checks.push(Check::new("peers", outcome));
    }
    checks.push(Check::new("clock", check_clock(app, &known).await?));

    checks.push(Check::new("lifetimes", check_lifetimes(app).await?));
    checks.push(Check::new("journal", check_journal_signing(&ctx).await?));
    checks.push(Check::new("index", app.indexes.check_folder()));
    checks.extend(check_embedder(&ctx).await?.map(|outcome| Check::new("embedder", outcome)));
    checks.extend(check_llm(&ctx).await.map(|outcome| Check::new("llm", outcome)));
    Ok(DoctorResponse::new(checks))
}

async fn check_clock(app: &App, tenants: &[Tenant]) -> Result<Result<String, String>> {
    let mut findings = Vec::new();
    for Tenant { id, name, .. } in tenants {
        let mut conn = app.db.read(*id).await?;
        let count = redate::count(&mut conn).await?;
        let clock = cursor::tenant_clock(&mut conn).await?;
        let keys = ai_memory_store::acl::api_keys::all(&mut conn).await?.into_iter();
        for key in keys.filter(|key| {
            key.created_at > Time::max_plausible()
                && key.expires_at.is_some()
                && key.inactive_reason().is_none()
        }) {
            findings.push(format!(
                "a fast clock set the expiry of the key {} in the tenant `{name}`; revoke it",
                key.id
            ));
        }
        if count > 0 || clock > Time::max_plausible() {
            findings.push(format!(
                "{count} memories are dated in the future, and the last stamp is {clock}; if this machine's clock \
                 is right, run `ai-memory redate --tenant {name}`"
            ));
        }
    }
    Ok(if findings.is_empty() {
        Ok("nothing is dated in the future".to_owned())
    } else {
        Err(findings.join("; "))
    })
}

async fn check_schema(app: &App) -> Result<Result<String, String>> {
    let schema = app.db.schema().await.map_err(Error::internal)?;
    let usable = format!("{}, which builds from schema {} on can use", schema.version, schema.oldest_usable);
    Ok(match schema.require_current() {
        Ok(_) => Ok(usable),
        Err(_) => Err(format!("{usable}; it is a newer build's, and only that one can back it up")),
    })
}

/// Warns of memories that expire only because earlier releases and ai-memory 0.10 gave a week's lifetime to
/// every memory without an explicit tier.
async fn check_lifetimes(app: &App) -> Result<Result<String, String>> {
    let mut findings = Vec::new();
    for tenant in tenants::all(&app.db).await? {
        let (expiring, expired) = make_lasting::count(&mut app.db.read(tenant.id).await?).await?;
        if expiring + expired > 0 {
            let name = tenant.name;
            findings.push(format!(
                "{expiring} mid-term memories from before the upgrade will expire, and {expired} have; \
                 `ai-memory make-lasting --tenant {name}` keeps them"
            ));
        }
    }
    Ok(if findings.is_empty() {
        Ok("no memory expires unasked".to_owned())
    } else {
        Err(findings.join("; "))
    })
}

/// Checks that recent journal entries are signed by trusted keys. If each replica generated its own key, none
/// of them could verify the journal.
async fn check_journal_signing(ctx: &RequestContext) -> Result<Result<String, String>> {
    let Some(own) = &ctx.app.writer.signers().site else {
        return Ok(Err("it is not signed; set AI_MEMORY_KEY_DIR to a writable folder".to_owned()));
    };
    let trust = TrustedKeys::load_for_request(&ctx.app.config)?;
    for (tenant, head) in journal::heads(&ctx.app.db).await? {
        let start = Cursor { position: head.position - RECENT_ENTRIES as i64, ..head };
        let latest = journal::page(&mut ctx.app.db.read(tenant).await?, start, RECENT_ENTRIES).await?;
        let mut signers = latest.iter().filter_map(|(_, entry)| keys::decode(entry.signer.as_ref()?));
        if let Some(other) = signers.find(|signer| !trust.sites.contains(signer)) {
            return Ok(Err(format!(
                "another key has signed it lately, {}; give every replica one AI_MEMORY_SITE_KEY_FILE, and list \
                 former keys in AI_MEMORY_AUDIT_TRUSTED_KEYS",
                keys::encode(&other)
            )));
        }
    }
    Ok(Ok(format!("signed by {}", keys::encode(&own.verifying_key()))))
}

/// Checks that the embedding model is ready. Returns `None` in the keyword tier.
async fn check_embedder(ctx: &RequestContext) -> Result<Option<Result<String, String>>> {
    let Some(choice) = embedding::load_model_choice(&ctx.app, ctx.caller.tenant).await? else {
        return Ok(None);
    };
    let model = &choice.serving;
    Ok(Some(match TenantEmbedder::for_model(&ctx.app, ctx.caller.tenant, model).await {
        Some(embedding) => {
            Ok(format!("{model} is ready, and {} memories wait for it", embedding.backlog_len().await?))
        }
        None => {
            let problem =
                ctx.app.models.embedder(model).problem().unwrap_or_else(|| "it is loading".to_owned());
            Err(format!("recall goes by keyword without {model}: {problem}"))
        }
    }))
}

/// Checks that the LLM answers. Returns `None` if there is no LLM.
async fn check_llm(ctx: &RequestContext) -> Option<Result<String, String>> {
    let assistant = Assistant::if_configured(ctx)?;
    let asking = async { llm_recall::expand_query(&assistant, "memory").await.and(assistant.client()) };
    Some(match asking.await {
        Ok(client) => Ok(format!("{} answers", client.endpoint.name())),
        // The autonomous tier may be chosen for its reranker alone, so having no LLM configured is not a
        // problem there.
        Err(why) if ctx.app.config.tier == FeatureTier::Autonomous && !ctx.app.config.llm.is_named() => {
            Ok(format!("none is named, and {why}"))
        }
        Err(why) => Err(why.message),
    })
}

/// Checks that Postgres enforces row-level security, and gives advice if it does not. Returns `None` on
/// SQLite.
pub async fn check_row_level_security(app: &App) -> Result<Option<Result<String, String>>> {
    Ok(app.db.row_security_gaps().await?.map(|gaps| {
        if gaps.is_empty() {
            Ok("it is forced on every tenant's table, and binds this role".to_owned())
        } else {
            Err(format!(
                "{}; use an ordinary role that owns the database, as tenants have one fence less",
                gaps.join(", ")
            ))
        }
    }))
}
