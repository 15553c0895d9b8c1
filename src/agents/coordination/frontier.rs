//! The frontier: listing the actions that can run now, and claiming the one with the highest priority.

use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Time, into_object, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext, With};
use ai_memory_federation::mesh::ForwardedRequest;
use ai_memory_store::auth::{Access, Caller, ForwardedCaller};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{self, WriteTxn};
use ai_memory_store::tables::coordination::Record;
use ai_memory_store::tables::homes::OriginHomes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;

use super::action::{Action, ActionView, LeaseView};
use super::actions::ActionListResponse;
use super::edges::UNMET_CONDITION;
use super::update::{ActionUpdate, LeaseHolderParams, LeaseTtlParams, UpdateKind};
use super::{NamespaceListRequest, home_subject, load_origins, sweep};

/// The longest wait that a claim may ask for. It is shorter than the timeouts of proxies and of a graceful
/// shutdown.
const MAX_WAIT_SECS: u32 = 25;
/// How often a waiting claim tries again. Polling is needed because leases expire and deadlines pass without
/// a journal entry.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The delay before answering a caller that got no permit to wait, so that it does not retry in a busy loop.
const BUSY_DELAY: Duration = Duration::from_millis(100);
const MAX_FORWARDS_PER_ATTEMPT: usize = 8;

pub const ACTION_FRONTIER: OpId<NamespaceListRequest, ActionListResponse> = OpId::new("action_frontier");
pub const ACTION_NEXT: OpId<ActionNextRequest, ActionNextResponse> = OpId::new("action_next");
pub const ACTION_CLAIM: OpId<With<ActionClaimRequest, LeaseTtlParams>, ActionClaimResponse> =
    OpId::new("action_claim");

pub fn ops() -> Vec<Op> {
    let place = json!({ "namespace": "fleet" });
    vec![
        Op::new(
            ACTION_FRONTIER,
            Access::Read,
            "List the actions that can be claimed now, best first",
            frontier,
        )
        .route(Method::Get, "/actions/frontier")
        .tool(Family::Power)
        .command("actions frontier", &[])
        .example(place.clone()),
        Op::new(ACTION_NEXT, Access::Read, "Show the action that you would get, and claim nothing", next)
            .route(Method::Get, "/actions/next")
            .aliases(&[("agent_id", "assignee")])
            .tool(Family::Power)
            .command("actions next", &[])
            .example(place.clone()),
        Op::new(ACTION_CLAIM, Access::Write, "Lease the next runnable action, or wait for one", claim)
            .route(Method::Post, "/actions/claim")
            .at_home(|input| home_subject(input, "id"))
            .tool(Family::Power)
            .command("actions claim", &[])
            .example(place),
    ]
}

/// Selects among the runnable actions of a namespace.
#[derive(Clone)]
struct FrontierQuery {
    namespace: String,
    /// If set, only actions that are assigned to this principal or to nobody are selected.
    assignee: Option<String>,
}

impl FrontierQuery {
    /// Loads the runnable actions, highest priority first. An action whose lease has expired counts as
    /// pending. `narrow` adds conditions to the query.
    async fn load_runnable(
        &self,
        conn: &mut Conn,
        now: Time,
        limit: usize,
        narrow: impl FnOnce(Sql) -> Sql,
    ) -> Result<Vec<Record<Action>>> {
        let query = Record::<Action>::select()
            .push(" AND born_in = ? AND state IN ('pending', 'claimed', 'in_progress') AND (due_at IS NULL OR due_at <= ?)")
            .bind(&self.namespace)
            .bind(now)
            .and_if("(target IS NULL OR target = ?)", self.assignee.as_ref())
            .push(" AND (SELECT 1 FROM coordination AS edge WHERE edge.tenant_id = @tenant AND edge.parent = coordination.id")
            .push(UNMET_CONDITION)
            .push(" LIMIT 1) IS NULL");
        let mut actions = Record::<Action>::all(
            conn,
            narrow(query).push(" ORDER BY priority DESC, created_at, id LIMIT ?").bind(limit),
        )
        .await?;
        actions.iter_mut().for_each(|action| _ = action.body.expire_lease(now));
        Ok(actions)
    }

    async fn load_visible(&self, ctx: &RequestContext, limit: usize) -> Result<Vec<Record<Action>>> {
        rules::namespace("namespace", &self.namespace)?;
        if !ctx.caller.can_read_namespace(&self.namespace) {
            return Ok(Vec::new());
        }
        sweep::run_now(ctx).await?;
        let conn = &mut ctx.read().await?;
        let now = conn.now().await?;
        self.load_runnable(conn, now, limit, |query| query).await
    }
}

async fn frontier(
    ctx: RequestContext,
    NamespaceListRequest { namespace, limit }: NamespaceListRequest,
) -> Result<ActionListResponse> {
    Ok(FrontierQuery { namespace, assignee: None }.load_visible(&ctx, ctx.page_size(limit, 20)).await?.into())
}

#[derive(Deserialize, ToSchema)]
pub struct ActionNextRequest {
    /// The exact namespace to search for an action.
    namespace: String,
    /// Find the next action for this principal instead of for you.
    assignee: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ActionNextResponse {
    /// The next runnable action, or null if there is none.
    action: Option<ActionView>,
}

async fn next(
    ctx: RequestContext,
    ActionNextRequest { namespace, assignee }: ActionNextRequest,
) -> Result<ActionNextResponse> {
    let frontier_query =
        FrontierQuery { namespace, assignee: assignee.or_else(|| Some(ctx.caller.principal.clone())) };
    Ok(ActionNextResponse { action: frontier_query.load_visible(&ctx, 1).await?.pop().map(Into::into) })
}

#[derive(Deserialize, ToSchema)]
pub struct ActionClaimRequest {
    /// The namespace to claim from. Required unless `id` is given.
    namespace: Option<String>,
    /// The id of an action to claim instead of the next one.
    id: Option<String>,
    /// Which of your agents will hold the lease, if you run several.
    holder: Option<String>,
    /// Seconds to wait for a runnable action, up to 25. The default is 0.
    wait_secs: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Claimed {
    /// The claimed action. This and `lease` are null if there was nothing to claim.
    action: Option<ActionView>,
    lease: Option<LeaseView>,
}

/// The claimed action and its lease, passed on as JSON because another site may have answered.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Claimed)]
pub struct ActionClaimResponse(Value);

impl ActionClaimResponse {
    fn new(action: Option<Record<Action>>) -> Self {
        let lease = action.as_ref().and_then(LeaseView::from_action);
        Self(json!(Claimed { action: action.map(Into::into), lease }))
    }
}

async fn claim(
    ctx: RequestContext,
    With(ActionClaimRequest { namespace, id, holder, wait_secs }, ttl): With<
        ActionClaimRequest,
        LeaseTtlParams,
    >,
) -> Result<ActionClaimResponse> {
    let wait = wait_secs.unwrap_or(0);
    rules::require(wait <= MAX_WAIT_SECS, "wait_secs", format_args!("must be at most {MAX_WAIT_SECS}"))?;
    let (mut ctx, update) = ActionUpdate::new(
        ctx,
        id.clone().unwrap_or_default(),
        UpdateKind::Claim,
        LeaseHolderParams { holder, fence: None },
        ttl,
    )?;
    if id.is_some() {
        sweep::run_now(&ctx).await?;
        return Ok(ActionClaimResponse::new(Some(ctx.execute(update).await?.0)));
    }
    let namespace =
        namespace.ok_or_else(|| Error::invalid("namespace", "is required, unless id is given"))?;
    rules::namespace("namespace", &namespace)?;
    let frontier_query = FrontierQuery { namespace, assignee: Some(ctx.caller.principal.clone()) };
    let deadline = Instant::now() + Duration::from_secs(wait.into());
    let mut permit = None;
    loop {
        ctx.caller.require_can_contribute(&frontier_query.namespace)?;
        let app = ctx.app.clone();
        let tenant = ctx.caller.tenant;
        let seen = journal::head(&app.db, tenant).await?;
        let outcome = try_claim(&ctx, &frontier_query, &update, ttl).await;
        let must_end = Instant::now() >= deadline;
        match outcome {
            Ok(Some(claim)) => return Ok(claim),
            Err(error) if must_end || !error.details.contains_key("home") => return Err(error),
            _ if must_end => return Ok(ActionClaimResponse::new(None)),
            _ => permit = permit.or_else(|| app.long_poll_permits.try_acquire(tenant)),
        }
        if permit.is_none() {
            tokio::time::sleep(BUSY_DELAY).await;
            return Ok(ActionClaimResponse::new(None));
        }
        let waiting = app.heads.wait_until(&app.db, tenant, |head| head != seen);
        timeout_at(deadline.min(Instant::now() + POLL_INTERVAL), waiting).await.unwrap_or(Ok(()))?;
        ctx.caller = app.authenticator.reauthorize(&ctx.caller).await?;
    }
}

/// Tries once to claim a runnable action, forwarding the claim if its home is another site. Fails with `home`
/// in the error's details if the only runnable actions are at unreachable sites.
async fn try_claim(
    ctx: &RequestContext,
    frontier_query: &FrontierQuery,
    update: &ActionUpdate,
    ttl: LeaseTtlParams,
) -> Result<Option<ActionClaimResponse>> {
    sweep::run_now(ctx).await?;
    let here = ctx.app.db.site();
    let mut skipped_sites = Vec::<String>::new();
    let mut tried = Vec::<String>::new();
    let mut outage = None;
    while tried.len() < MAX_FORWARDS_PER_ATTEMPT {
        let mut conn = ctx.read().await?;
        let now = conn.now().await?;
        let origins = OriginHomes::load(&mut conn, &here).await?;
        let without = |query: Sql| {
            let query =
                skipped_sites.iter().fold(query, |query, site| query.push(" AND site <> ?").bind(site));
            tried.iter().fold(query, |query, id| query.push(" AND id <> ?").bind(id))
        };
        let Some(best) = frontier_query.load_runnable(&mut conn, now, 1, without).await?.pop() else {
            return outage.map_or(Ok(None), Err);
        };
        drop(conn);
        let home = origins.home_of(&best.site);
        if home.site == here {
            // The action is chosen again under the tenant's lock, so that concurrent claims do not all pick
            // the same one.
            match ctx
                .execute(ClaimNext {
                    frontier_query: frontier_query.clone(),
                    update: update.claim_for(String::new()),
                })
                .await?
            {
                Some(action) => return Ok(Some(ActionClaimResponse::new(Some(action)))),
                None => skipped_sites.push(best.site),
            }
            continue;
        }
        let input = into_object(json!({ "id": best.id, "ttl_secs": ttl.ttl_secs }));
        let request = ForwardedRequest {
            operation: ACTION_CLAIM.name.to_owned(),
            input,
            caller: ForwardedCaller::from_caller(&ctx.caller),
        };
        match ctx.app.mesh.forward(ctx.caller.tenant, &home, request).await {
            Ok(answer) => return Ok(Some(ActionClaimResponse(answer))),
            Err(error) if matches!(error.code, Code::Conflict | Code::NotFound) => tried.push(best.id),
            Err(error) if error.is_server_error() => {
                skipped_sites.push(best.site);
                outage = Some(error.with("home", home.site));
            }
            Err(refusal) => return Err(refusal),
        }
    }
    Ok(None)
}

/// Claims the runnable action with the highest priority among those whose home is this site.
struct ClaimNext {
    frontier_query: FrontierQuery,
    update: ActionUpdate,
}

impl Command for ClaimNext {
    type Outcome = Option<Record<Action>>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Self::Outcome> {
        let origins = load_origins(txn).await?;
        let now = txn.conn().now().await?;
        let mut sites = origins.origins_homed_here();
        sites.retain(|site| {
            origins.moved_at(site).is_none_or(|time| self.update.handover_deadline(time) <= now)
        });
        match self
            .frontier_query
            .load_runnable(txn.conn(), now, 1, |query| query.and_in_unindexed("site", sites))
            .await?
            .pop()
        {
            Some(best) => Ok(Some(self.update.claim_for(best.id).execute(caller, txn).await?.0)),
            None => Ok(None),
        }
    }
}
