//! Watching and mending a federation.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::{Call, Decree, Method, Nothing, Op};
use ai_memory_federation::mesh::{Comparison, PeerStatus, Remedy};
use ai_memory_federation::replication::{Direction, quarantine};
use ai_memory_store::acl::tenants;
use ai_memory_store::auth::{Access, Caller, Credential};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::homes::{self, Home, Origins};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

const LOCAL_VIEW: &str = "this goes by the config file; for a daemon's flags and what it has seen, add --url";

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "federation_status",
            Access::Operator,
            "Show each peer's reachability, lag and quarantine",
            status,
        )
        .route(Method::Get, "/federation/status")
        .command("federation status", &[]),
        Op::new("cluster", Access::Operator, "Show the peers, for the SDK of ai-memory 0.10", status)
            .route(Method::Post, "/cluster")
            .route(Method::Get, "/cluster"),
        Op::new("federation_verify", Access::Operator, "Compare digests with each peer", verify)
            .route(Method::Get, "/federation/verify")
            .command("federation verify", &[]),
        Op::new(
            "federation_repair",
            Access::Operator,
            "Catch up with each peer now, and exchange what still differs",
            repair,
        )
        .route(Method::Post, "/federation/repair")
        .command("federation repair", &[]),
        Op::new(
            "federation_quarantine",
            Access::Operator,
            "List the records that were refused, and why",
            quarantined,
        )
        .route(Method::Get, "/federation/quarantine")
        .command("federation quarantine", &[]),
        Op::new(
            "federation_adopt",
            Access::Operator,
            "Make this the home of a lost site's records in one tenant",
            adopt,
        )
        .route(Method::Post, "/federation/adopt")
        .command("federation adopt", &["site"])
        .says("records adopted: {adopted}")
        .example(json!({ "site": "5f0c2b7e9a1d4c6f8e3b0a2d4f6c8e1a" })),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = FederationStatus)]
struct Status {
    enabled: bool,
    site: String,
    /// Of the certificate with which this site dials.
    pin: Option<String>,
    /// How many sites must have a write that all are enrolled for.
    quorum_writes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    peers: Vec<PeerStatus>,
}

async fn status(Call { app, caller, .. }: Call, _: Nothing) -> Result<Status> {
    let peers = app.mesh.status().await?;
    Ok(Status {
        enabled: app.mesh.is_enabled(),
        site: app.db.site(),
        pin: app.mesh.own_pin().map(Into::into),
        quorum_writes: app.mesh.needed(peers.iter().filter(|peer| peer.reachable.is_some()).count()),
        note: (caller.credential() == Credential::Local).then_some(LOCAL_VIEW),
        peers,
    })
}

#[derive(Serialize, ToSchema)]
struct Comparisons {
    ok: bool,
    problem_count: usize,
    compared: Vec<Compared>,
    /// Why some could not be compared.
    problems: Vec<Failure>,
}

#[derive(PartialEq, Serialize, ToSchema)]
#[schema(as = ComparisonFailure)]
struct Failure {
    detail: String,
}

#[derive(Serialize, ToSchema)]
struct Compared {
    peer: String,
    tenant: String,
    #[serde(flatten)]
    comparison: Comparison,
}

async fn verify(call: Call, _: Nothing) -> Result<Comparisons> {
    compare(&call, Remedy::None).await
}

async fn repair(call: Call, _: Nothing) -> Result<Comparisons> {
    compare(&call, Remedy::Repair).await
}

async fn compare(call: &Call, remedy: Remedy) -> Result<Comparisons> {
    let (known, mut compared, mut problems) = (tenants::all(&call.app.db).await?, Vec::new(), Vec::new());
    for (peer, tenant, comparison) in call.app.mesh.compare(remedy).await {
        let name = known.iter().find(|known| known.id == tenant).map(|known| known.name.clone());
        match comparison {
            Ok(comparison) => compared.push(Compared { peer, tenant: name.unwrap_or_default(), comparison }),
            Err(error) => problems.push(Failure { detail: error.message }),
        }
    }
    problems.dedup();
    if remedy == Remedy::None {
        problems.extend(call.app.mesh.unshared_among(&known).into_iter().map(|detail| Failure { detail }));
    }
    if compared.is_empty() && problems.is_empty() {
        let detail = "there is no peer to dial; if a daemon has its peers from flags, ask it with --url";
        problems.push(Failure { detail: detail.to_owned() });
    }
    let is_amiss = |Compared { comparison, .. }: &&Compared| match remedy {
        Remedy::None => !comparison.equal,
        Remedy::Repair => comparison.refused > 0,
    };
    let problem_count = problems.len() + compared.iter().filter(is_amiss).count();
    Ok(Comparisons { ok: problem_count == 0, problem_count, compared, problems })
}

#[derive(Deserialize, ToSchema)]
struct Limit {
    /// 100 by default.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Quarantine {
    /// Oldest first, by tenant.
    records: Vec<Quarantined>,
    count: usize,
}

#[derive(Serialize, ToSchema)]
struct Quarantined {
    tenant: String,
    peer: String,
    /// `in` if this site refused it, and `out` if the peer did.
    direction: Direction,
    /// Its kind and its key.
    record: String,
    detail: String,
    refused_at: Time,
}

async fn quarantined(call: Call, Limit { limit }: Limit) -> Result<Quarantine> {
    let (limit, mut records) = (call.page_size(limit, 100), Vec::new());
    for tenant in tenants::all(&call.app.db).await? {
        let held = quarantine::list(&mut call.app.db.read(tenant.id).await?, limit - records.len()).await?;
        records.extend(held.into_iter().map(|held| Quarantined {
            tenant: tenant.name.clone(),
            peer: held.peer,
            direction: held.direction,
            record: held.key.to_string(),
            detail: held.reason,
            refused_at: held.since,
        }));
    }
    Ok(Quarantine { count: records.len(), records })
}

#[derive(Deserialize, ToSchema)]
struct Adopt {
    /// The id of the lost site. It must have stopped for good.
    site: String,
}

#[derive(Serialize, ToSchema)]
struct Adopted {
    adopted: usize,
}

async fn adopt(call: Call, lost: Adopt) -> Result<Adopted> {
    let is_an_id = hex::decode(&lost.site).is_ok_and(|bytes| bytes.len() == 16);
    rules::require(
        is_an_id,
        "site",
        "must be a site's id, as in the refusal of what needs its home, and not its name",
    )?;
    if lost.site == call.app.db.site() || call.app.mesh.reach(&lost.site).await.is_some() {
        return Err(Error::conflict("that site still answers; two homes could decide one thing twice"));
    }
    call.decide(lost).await
}

impl Decree for Adopt {
    type Outcome = Adopted;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Adopted> {
        let (mut orphans, site) = (homes::at(commit.conn(), &self.site).await?, commit.site().to_owned());
        let origins = Origins::load(commit.conn(), &site).await?;
        let made_there =
            Sql::new("SELECT 1 FROM coordination WHERE tenant_id = @tenant AND site = ? LIMIT 1")
                .bind(&self.site);
        if origins.moved_at(&self.site).is_none() && commit.conn().optional(made_there).await?.is_some() {
            orphans.push(origins.home_of(&self.site));
        }
        let adopted = orphans.len();
        for home in orphans {
            Home { site: site.clone(), epoch: home.epoch + 1, ..home }.put(
                commit,
                &caller.principal,
                "adopt",
            );
        }
        Ok(Adopted { adopted })
    }
}
