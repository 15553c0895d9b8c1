//! Checks of a deployment that no request would show to be wrong.

use std::collections::BTreeSet;

use serde::Serialize;
use utoipa::ToSchema;

use crate::access::trust::Trust;
use crate::access::{Access, keys};
use crate::app::{App, Call, Method, Nothing, Op};
use crate::assistant::Assistant;
use crate::config::FeatureTier;
use crate::error::{Error, Result};
use crate::federation::PeerStatus;
use crate::journal::{self, Cursor, NoChange};
use crate::memory::embedding::{self, Embedding};
use crate::memory::{lasting, rewording};
use crate::model::{Time, words};
use crate::replication::MAX_SECONDS_AHEAD;
use crate::roster::tenants;

const RECENT_ENTRIES: usize = 200;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("doctor", Access::Operator, "Check the store, its fences and its keys", doctor)
            .route(Method::Get, "/doctor")
            .command("doctor", &[]),
    ]
}

words! {
    CheckStatus { Ok, Warn }
}

#[derive(Serialize, ToSchema)]
struct Check {
    name: &'static str,
    status: CheckStatus,
    detail: String,
}

impl Check {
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
    checks: Vec<Check>,
}

async fn doctor(call: Call, _: Nothing) -> Result<Diagnosis> {
    let app = &call.app;
    call.commit(NoChange).await?;
    let mut checks = vec![Check::new("database", Ok(format!("{} accepts writes", app.db.engine())))];
    checks.push(Check::new("schema", schema(app).await?));
    checks.extend(row_level_security(app).await?.map(|outcome| Check::new("row_level_security", outcome)));

    let guarded = if app.gate.is_guarded() {
        "every request needs one"
    } else {
        "none exists, so a daemon serves only loopback"
    };
    checks.push(Check::new("credentials", Ok(guarded.to_owned())));
    if !app.config.auth.issuers.is_empty() {
        let (mut problems, known) = (app.gate.issuer_problems().await, tenants::all(&app.db).await?);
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
        let problems: Vec<String> = peers.iter().filter_map(problem).collect();
        let outcome = if problems.is_empty() {
            Ok("none is out of reach".to_owned())
        } else {
            Err(problems.join("; "))
        };
        checks.push(Check::new("peers", outcome));
        let (clock, now) = (journal::latest_clock(&app.db).await?, Time::now());
        let ahead = || {
            format!(
                "it once ran fast, and stands at {clock}; until then peers take only deletes and revoked keys"
            )
        };
        let is_due = clock <= now.plus_seconds(MAX_SECONDS_AHEAD);
        checks.push(Check::new(
            "clock",
            is_due.then(|| "its stamps are not ahead".to_owned()).ok_or_else(ahead),
        ));
    }

    checks.push(Check::new("lifetimes", lifetimes(app).await?));
    checks.push(Check::new("journal", signing(&call).await?));
    checks.push(Check::new("index", app.indexes.check_folder()));
    checks.extend(embedder(&call).await?.map(|outcome| Check::new("embedder", outcome)));
    checks.extend(llm(&call).await.map(|outcome| Check::new("llm", outcome)));
    Ok(Diagnosis {
        warnings: checks.iter().filter(|check| check.status == CheckStatus::Warn).count(),
        checks,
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
