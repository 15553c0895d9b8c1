//! Operations that monitor and repair a federation.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::{Command, Method, NoInput, Op, OpId, RequestContext};
use ai_memory_federation::mesh::{CompareMode, Comparison, PeerStatus};
use ai_memory_federation::replication::{Direction, quarantine};
use ai_memory_store::acl::tenants;
use ai_memory_store::auth::{Access, Caller, Credential};
use ai_memory_store::db::Sql;
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::homes::{self, Home, OriginHomes};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

const LOCAL_STATUS_NOTE: &str =
    "this goes by the config file; for a daemon's flags and what it has seen, add --url";

pub const FEDERATION_STATUS: OpId<NoInput, FederationStatusResponse> = OpId::new("federation_status");
pub const CLUSTER: OpId<NoInput, FederationStatusResponse> = OpId::new("cluster");
pub const FEDERATION_VERIFY: OpId<NoInput, FederationCompareResponse> = OpId::new("federation_verify");
pub const FEDERATION_REPAIR: OpId<NoInput, FederationCompareResponse> = OpId::new("federation_repair");
pub const FEDERATION_QUARANTINE: OpId<FederationQuarantineRequest, FederationQuarantineResponse> =
    OpId::new("federation_quarantine");
pub const FEDERATION_ADOPT: OpId<FederationAdoptRequest, FederationAdoptResponse> =
    OpId::new("federation_adopt");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            FEDERATION_STATUS,
            Access::Operator,
            "Show each peer's reachability, lag and quarantine",
            status,
        )
        .route(Method::Get, "/federation/status")
        .command("federation status", &[]),
        Op::new(CLUSTER, Access::Operator, "Show the peers, for the SDK of ai-memory 0.10", status)
            .route(Method::Post, "/cluster")
            .route(Method::Get, "/cluster"),
        Op::new(FEDERATION_VERIFY, Access::Operator, "Compare digests with each peer", verify)
            .route(Method::Get, "/federation/verify")
            .command("federation verify", &[]),
        Op::new(
            FEDERATION_REPAIR,
            Access::Operator,
            "Catch up with each peer now, and exchange what still differs",
            repair,
        )
        .route(Method::Post, "/federation/repair")
        .command("federation repair", &[]),
        Op::new(
            FEDERATION_QUARANTINE,
            Access::Operator,
            "List the records that were refused, and why",
            list_quarantined,
        )
        .route(Method::Get, "/federation/quarantine")
        .command("federation quarantine", &[]),
        Op::new(
            FEDERATION_ADOPT,
            Access::Operator,
            "Make this the home of a lost site's records in one tenant",
            adopt,
        )
        .route(Method::Post, "/federation/adopt")
        .command("federation adopt", &["site"])
        .prints("records adopted: {adopted}")
        .example(json!({ "site": "5f0c2b7e9a1d4c6f8e3b0a2d4f6c8e1a" })),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = FederationStatus)]
pub struct FederationStatusResponse {
    enabled: bool,
    site: String,
    /// The pin of this site's client certificate.
    pin: Option<String>,
    /// How many sites must have a write before it is acknowledged, when all peers are enrolled for that
    /// write.
    quorum_writes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    peers: Vec<PeerStatus>,
}

async fn status(
    RequestContext { app, caller, .. }: RequestContext,
    _: NoInput,
) -> Result<FederationStatusResponse> {
    let peers = app.mesh.status().await?;
    Ok(FederationStatusResponse {
        enabled: app.mesh.is_enabled(),
        site: app.db.site(),
        pin: app.mesh.own_pin().map(Into::into),
        quorum_writes: app.mesh.write_quorum(peers.iter().filter(|peer| peer.reachable.is_some()).count()),
        note: (caller.credential() == Credential::Local).then_some(LOCAL_STATUS_NOTE),
        peers,
    })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FederationCompareResponse {
    pub ok: bool,
    pub problem_count: usize,
    pub compared: Vec<Compared>,
    /// The reasons why some comparisons could not be made.
    pub problems: Vec<ComparisonFailure>,
}

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ComparisonFailure)]
pub struct ComparisonFailure {
    pub detail: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Compared {
    pub peer: String,
    pub tenant: String,
    #[serde(flatten)]
    pub comparison: Comparison,
}

async fn verify(ctx: RequestContext, _: NoInput) -> Result<FederationCompareResponse> {
    compare(&ctx, CompareMode::ReportOnly).await
}

async fn repair(ctx: RequestContext, _: NoInput) -> Result<FederationCompareResponse> {
    compare(&ctx, CompareMode::Repair).await
}

async fn compare(ctx: &RequestContext, remedy: CompareMode) -> Result<FederationCompareResponse> {
    let known = tenants::all(&ctx.app.db).await?;
    let mut compared = Vec::new();
    let mut problems = Vec::new();
    for (peer, tenant, comparison) in ctx.app.mesh.compare(remedy).await {
        let name = known.iter().find(|known| known.id == tenant).map(|known| known.name.clone());
        match comparison {
            Ok(comparison) => compared.push(Compared { peer, tenant: name.unwrap_or_default(), comparison }),
            Err(error) => problems.push(ComparisonFailure { detail: error.message }),
        }
    }
    problems.dedup();
    if remedy == CompareMode::ReportOnly {
        problems.extend(
            ctx.app
                .mesh
                .unshared_tenant_warnings(&known)
                .into_iter()
                .map(|detail| ComparisonFailure { detail }),
        );
    }
    if compared.is_empty() && problems.is_empty() {
        let detail = "there is no peer to dial; if a daemon has its peers from flags, ask it with --url";
        problems.push(ComparisonFailure { detail: detail.to_owned() });
    }
    let has_problem = |Compared { comparison, .. }: &&Compared| match remedy {
        CompareMode::ReportOnly => !comparison.equal,
        CompareMode::Repair => comparison.refused > 0,
    };
    let problem_count = problems.len() + compared.iter().filter(has_problem).count();
    Ok(FederationCompareResponse { ok: problem_count == 0, problem_count, compared, problems })
}

#[derive(Deserialize, ToSchema)]
pub struct FederationQuarantineRequest {
    /// The most records to return. The default is 100.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct FederationQuarantineResponse {
    /// The quarantined records, grouped by tenant and oldest first.
    records: Vec<Quarantined>,
    count: usize,
}

#[derive(Serialize, ToSchema)]
struct Quarantined {
    tenant: String,
    peer: String,
    /// `in` if this site refused the record, or `out` if the peer did.
    direction: Direction,
    /// The record's kind and key.
    record: String,
    detail: String,
    refused_at: Time,
}

async fn list_quarantined(
    ctx: RequestContext,
    FederationQuarantineRequest { limit }: FederationQuarantineRequest,
) -> Result<FederationQuarantineResponse> {
    let limit = ctx.page_size(limit, 100);
    let mut records = Vec::new();
    for tenant in tenants::all(&ctx.app.db).await? {
        let held = quarantine::list(&mut ctx.app.db.read(tenant.id).await?, limit - records.len()).await?;
        records.extend(held.into_iter().map(|held| Quarantined {
            tenant: tenant.name.clone(),
            peer: held.peer,
            direction: held.direction,
            record: held.key.to_string(),
            detail: held.reason,
            refused_at: held.since,
        }));
    }
    Ok(FederationQuarantineResponse { count: records.len(), records })
}

#[derive(Deserialize, ToSchema)]
pub struct FederationAdoptRequest {
    /// The id of the lost site, which must have stopped permanently.
    site: String,
}

#[derive(Serialize, ToSchema)]
pub struct FederationAdoptResponse {
    adopted: usize,
}

async fn adopt(ctx: RequestContext, lost: FederationAdoptRequest) -> Result<FederationAdoptResponse> {
    let is_an_id = hex::decode(&lost.site).is_ok_and(|bytes| bytes.len() == 16);
    rules::require(
        is_an_id,
        "site",
        "must be a site's id, as in the refusal of what needs its home, and not its name",
    )?;
    if lost.site == ctx.app.db.site() || ctx.app.mesh.find_reachable_peer(&lost.site).await.is_some() {
        return Err(Error::conflict("that site still answers; two homes could decide one thing twice"));
    }
    ctx.execute(lost).await
}

impl Command for FederationAdoptRequest {
    type Outcome = FederationAdoptResponse;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<FederationAdoptResponse> {
        let mut orphans = homes::homed_at(txn.conn(), &self.site).await?;
        let site = txn.site().to_owned();
        let origins = OriginHomes::load(txn.conn(), &site).await?;
        let made_there =
            Sql::new("SELECT 1 FROM coordination WHERE tenant_id = @tenant AND site = ? LIMIT 1")
                .bind(&self.site);
        if origins.moved_at(&self.site).is_none() && txn.conn().optional(made_there).await?.is_some() {
            orphans.push(origins.home_of(&self.site));
        }
        let adopted = orphans.len();
        for home in orphans {
            Home { site: site.clone(), epoch: home.epoch + 1, ..home }.put(txn, &caller.principal, "adopt");
        }
        Ok(FederationAdoptResponse { adopted })
    }
}
