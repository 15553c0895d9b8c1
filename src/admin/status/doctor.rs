//! Checks of a deployment that no request would show to be wrong.

use std::collections::BTreeSet;

use ai_memory_core::config::FeatureTier;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Time;
use ai_memory_core::words;
use ai_memory_engine::app::{App, Call, Method, Nothing, Op};
use ai_memory_engine::assistant::Assistant;
use ai_memory_engine::embedding::{self, Embedding};
use ai_memory_engine::ops::{lasting, redating};
use ai_memory_engine::recall::{cursor, rewording};
use ai_memory_federation::mesh::PeerStatus;
use ai_memory_store::acl::tenants::{self, Tenant};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::journal::{self, Cursor};
use serde::Serialize;
use utoipa::ToSchema;

const RECENT_ENTRIES: usize = 200;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("doctor", Access::Operator, "Check the store, its fences and its keys", doctor)
            .route(Method::Get, "/doctor")
            .command("doctor", &[]),
    ]
}

words! {
    CheckStatus { Ok, Warn, Fail }
}

#[derive(Serialize, ToSchema)]
struct Check {
    name: &'static str,
    status: CheckStatus,
    detail: String,
}

impl Check {
    /// For what loses or refuses writes.
    fn vital(name: &'static str, outcome: Result<String, String>) -> Self {
        let status = if outcome.is_ok() { CheckStatus::Ok } else { CheckStatus::Fail };
        Self { status, ..Self::new(name, outcome) }
    }
    fn new(name: &'static str, outcome: Result<String, String>) -> Self {
        match outcome {
            Ok(detail) => Self { name, status: CheckStatus::Ok, detail },
            Err(detail) => Self { name, status: CheckStatus::Warn, detail },
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Diagnosis {
    warnings: usize,
    /// With any, the command exits with 1.
    failures: usize,
    checks: Vec<Check>,
}

impl Diagnosis {
    fn of(checks: Vec<Check>) -> Self {
        let count = |status| checks.iter().filter(|check| check.status == status).count();
        Self { warnings: count(CheckStatus::Warn), failures: count(CheckStatus::Fail), checks }
    }
}

async fn doctor(call: Call, _: Nothing) -> Result<Diagnosis> {
    let app = &call.app;
    let written = app.db.try_writing().await.map(|()| format!("{} accepts writes", app.db.engine()));
    let mut checks = vec![Check::vital("database", written.map_err(|error| error.message))];
    let known = tenants::all(&app.db).await;
    let damage = app.db.damage(&Vec::from_iter(known.iter().flatten().map(|tenant| tenant.id))).await?;
    let advice =
        |damage| format!("the store is damaged: {damage}; `ai-memory restore` puts a backup in its place");
    checks.push(Check::vital(
        "integrity",
        damage.clone().map_or(Ok("it can be read".to_owned()), |it| Err(advice(it))),
    ));
    if damage.is_some() {
        return Ok(Diagnosis::of(checks));
    }
    let known = known?;
    checks.push(Check::new("schema", schema(app).await?));
    checks.extend(row_level_security(app).await?.map(|outcome| Check::new("row_level_security", outcome)));

    let guarded = if app.gate.is_guarded() {
        "every request needs one"
    } else {
        "none exists, so a daemon serves only loopback"
    };
    checks.push(Check::new("credentials", Ok(guarded.to_owned())));
    if !app.config.auth.issuers.is_empty() {
        let mut problems = app.gate.issuer_problems().await;
        let named =
            app.config.auth.issuers.iter().flat_map(|issuer| {
                issuer.groups.iter().flat_map(|group| &group.tenant).chain(&issuer.tenant)
            });
        let unknown: BTreeSet<_> =
            named.filter(|name| !known.iter().any(|tenant| tenant.is_called(name))).collect();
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
            Vec::from_iter(peers.iter().filter_map(problem).chain(app.mesh.unshared_among(&known)));
        let outcome = if problems.is_empty() {
            Ok("none is out of reach".to_owned())
        } else {
            Err(problems.join("; "))
        };
        checks.push(Check::new("peers", outcome));
    }
    checks.push(Check::new("clock", clock(app, &known).await?));

    checks.push(Check::new("lifetimes", lifetimes(app).await?));
    checks.push(Check::new("journal", signing(&call).await?));
    checks.push(Check::new("index", app.indexes.check_folder()));
    checks.extend(embedder(&call).await?.map(|outcome| Check::new("embedder", outcome)));
    checks.extend(llm(&call).await.map(|outcome| Check::new("llm", outcome)));
    Ok(Diagnosis::of(checks))
}

async fn clock(app: &App, tenants: &[Tenant]) -> Result<Result<String, String>> {
    let mut findings = Vec::new();
    for Tenant { id, name, .. } in tenants {
        let mut conn = app.db.read(*id).await?;
        let (count, clock) = (redating::count(&mut conn).await?, cursor::beginning(&mut conn).await?);
        let keys = ai_memory_store::acl::api_keys::all(&mut conn).await?.into_iter();
        for key in keys.filter(|key| {
            key.created_at > Time::horizon() && key.expires_at.is_some() && key.lapse().is_none()
        }) {
            findings.push(format!(
                "a fast clock set the expiry of the key {} in the tenant `{name}`; revoke it",
                key.id
            ));
        }
        if count > 0 || clock > Time::horizon() {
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

async fn schema(app: &App) -> Result<Result<String, String>> {
    let schema = app.db.schema().await.map_err(Error::internal)?;
    let usable = format!("{}, which builds from schema {} on can use", schema.version, schema.oldest_usable);
    Ok(match schema.require_current() {
        Ok(_) => Ok(usable),
        Err(_) => Err(format!("{usable}; it is a newer build's, and only that one can back it up")),
    })
}

/// Earlier releases and ai-memory 0.10 gave a week to every memory that named no tier.
async fn lifetimes(app: &App) -> Result<Result<String, String>> {
    let mut findings = Vec::new();
    for tenant in tenants::all(&app.db).await? {
        let (expiring, expired) = lasting::count(&mut app.db.read(tenant.id).await?).await?;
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

/// Replicas that each made a key of their own leave a trail that none of them can verify.
async fn signing(call: &Call) -> Result<Result<String, String>> {
    let Some(own) = &call.app.writer.signers().site else {
        return Ok(Err("it is not signed; set AI_MEMORY_KEY_DIR to a writable folder".to_owned()));
    };
    let trust = Trust::of(&call.app.config)?;
    for (tenant, head) in journal::heads(&call.app.db).await? {
        let start = Cursor { position: head.position - RECENT_ENTRIES as i64, ..head };
        let latest = journal::page(&mut call.app.db.read(tenant).await?, start, RECENT_ENTRIES).await?;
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

/// `None` in the keyword tier.
async fn embedder(call: &Call) -> Result<Option<Result<String, String>>> {
    let Some(choice) = embedding::choice(&call.app, call.caller.tenant).await? else { return Ok(None) };
    let model = &choice.serving;
    Ok(Some(match Embedding::with(&call.app, call.caller.tenant, model).await {
        Some(embedding) => {
            Ok(format!("{model} is ready, and {} memories wait for it", embedding.backlog().await?))
        }
        None => {
            let problem =
                call.app.models.embedder(model).problem().unwrap_or_else(|| "it is loading".to_owned());
            Err(format!("recall goes by keyword without {model}: {problem}"))
        }
    }))
}

/// `None` if there is none.
async fn llm(call: &Call) -> Option<Result<String, String>> {
    let assistant = Assistant::of(call)?;
    let asking = async { rewording::expand(&assistant, "memory").await.and(assistant.client()) };
    Some(match asking.await {
        Ok(client) => Ok(format!("{} answers", client.endpoint.name())),
        // The autonomous tier is also chosen for its reranker alone.
        Err(why) if call.app.config.tier == FeatureTier::Autonomous && !call.app.config.llm.is_named() => {
            Ok(format!("none is named, and {why}"))
        }
        Err(why) => Err(why.message),
    })
}

/// On Postgres, whether it holds, and what to do if not.
pub async fn row_level_security(app: &App) -> Result<Option<Result<String, String>>> {
    Ok(app.db.gaps_in_the_fence().await?.map(|gaps| match gaps.is_empty() {
        true => Ok("it is forced on every tenant's table, and binds this role".to_owned()),
        false => Err(format!(
            "{}; use an ordinary role that owns the database, as tenants have one fence less",
            gaps.join(", ")
        )),
    }))
}
