//! The actions that can be run now, and claiming the best of them.

use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Time, members, rules};
use ai_memory_engine::app::{Call, Decree, Method, Op, With};
use ai_memory_federation::mesh::Forward;
use ai_memory_store::auth::{Access, Caller, Vouched};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{self, Commit};
use ai_memory_store::tables::coordination::Record;
use ai_memory_store::tables::homes::Origins;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;

use super::action::{Action, ActionView, LeaseView};
use super::actions::Actions;
use super::edges::UNMET;
use super::step::{Holding, Move, Step, Term};
use super::{Listing, at_home_of, origins, tending};

const CLAIM: &str = "action_claim";
/// Within what proxies and a shutdown wait for.
const MAX_WAIT_SECS: u32 = 25;
/// A lease runs out, and a deadline comes, with no entry in the journal.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// For a caller that is not let wait, so that it does not spin.
const BREATHER: Duration = Duration::from_millis(100);
const FORWARDS_PER_TRY: usize = 8;

pub fn ops() -> Vec<Op> {
    let place = json!({ "namespace": "fleet" });
    vec![
        Op::new(
            "action_frontier",
            Access::Read,
            "List the actions that can be claimed now, best first",
            frontier,
        )
        .route(Method::Get, "/actions/frontier")
        .tool(Family::Power)
        .command("actions frontier", &[])
        .example(place.clone()),
        Op::new("action_next", Access::Read, "Show the action that you would get, and claim nothing", next)
            .route(Method::Get, "/actions/next")
            .aliases(&[("agent_id", "assignee")])
            .tool(Family::Power)
            .command("actions next", &[])
            .example(place.clone()),
        Op::new(
            CLAIM,
            Access::Write,
            "Claim the next runnable action with its lease, and wait for one if asked",
            claim,
        )
        .route(Method::Post, "/actions/claim")
        .at_home(|input| at_home_of(input, "id"))
        .tool(Family::Power)
        .command("actions claim", &[])
        .example(place),
    ]
}

/// Which of a namespace's runnable actions.
#[derive(Clone)]
struct Wanted {
    namespace: String,
    /// Those that are for this principal, or for anyone.
    assignee: Option<String>,
}

impl Wanted {
    /// `narrow` adds conditions. One whose lease has run out counts, as if it had been given back.
    async fn best(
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
            .push(UNMET)
            .push(" LIMIT 1) IS NULL");
        let mut actions = Record::<Action>::all(
            conn,
            narrow(query).push(" ORDER BY priority DESC, created_at, id LIMIT ?").bind(limit),
        )
        .await?;
        actions.iter_mut().for_each(|action| _ = action.body.lapse(now));
        Ok(actions)
    }

    async fn shown_to(&self, call: &Call, limit: usize) -> Result<Vec<Record<Action>>> {
        rules::namespace("namespace", &self.namespace)?;
        if !call.caller.reads_in(&self.namespace) {
            return Ok(Vec::new());
        }
        tending::catch_up(call).await?;
        let conn = &mut call.read().await?;
        let now = conn.now().await?;
        self.best(conn, now, limit, |query| query).await
    }
}

async fn frontier(call: Call, Listing { namespace, limit }: Listing) -> Result<Actions> {
    Ok(Wanted { namespace, assignee: None }.shown_to(&call, call.page_size(limit, 20)).await?.into())
}

#[derive(Deserialize, ToSchema)]
struct Peek {
    /// Exactly this one.
    namespace: String,
    /// For this principal, rather than for you.
    assignee: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct NextAction {
    /// Null if there is none.
    action: Option<ActionView>,
}

async fn next(call: Call, Peek { namespace, assignee }: Peek) -> Result<NextAction> {
    let wanted = Wanted { namespace, assignee: assignee.or_else(|| Some(call.caller.principal.clone())) };
    Ok(NextAction { action: wanted.shown_to(&call, 1).await?.pop().map(Into::into) })
}

#[derive(Deserialize, ToSchema)]
struct Claiming {
    /// Where to look.
    namespace: Option<String>,
    /// This action, rather than the next.
    id: Option<String>,
    /// Which of your agents is to hold it, if you run several.
    holder: Option<String>,
    /// How long to wait for one to become runnable: at most 25 seconds, and none by default.
    wait_secs: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Claimed {
    /// Both are null if there was nothing to claim.
    action: Option<ActionView>,
    lease: Option<LeaseView>,
}

/// As JSON, since another site may have answered.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Claimed)]
struct Claim(Value);

impl Claim {
    fn of(action: Option<Record<Action>>) -> Self {
        let lease = action.as_ref().and_then(LeaseView::of);
        Self(json!(Claimed { action: action.map(Into::into), lease }))
    }
}

async fn claim(
    call: Call,
    With(Claiming { namespace, id, holder, wait_secs }, term): With<Claiming, Term>,
) -> Result<Claim> {
    let wait = wait_secs.unwrap_or(0);
    rules::require(wait <= MAX_WAIT_SECS, "wait_secs", format_args!("must be at most {MAX_WAIT_SECS}"))?;
    let (mut call, step) =
        Step::new(call, id.clone().unwrap_or_default(), Move::Claim, Holding { holder, fence: None }, term)?;
    if id.is_some() {
        tending::catch_up(&call).await?;
        return Ok(Claim::of(Some(call.decide(step).await?.0)));
    }
    let namespace =
        namespace.ok_or_else(|| Error::invalid("namespace", "is required, unless id is given"))?;
    rules::namespace("namespace", &namespace)?;
    let wanted = Wanted { namespace, assignee: Some(call.caller.principal.clone()) };
    let (deadline, mut seat) = (Instant::now() + Duration::from_secs(wait.into()), None);
    loop {
        call.caller.require_part_in(&wanted.namespace)?;
        let (app, tenant) = (call.app.clone(), call.caller.tenant);
        let seen = journal::head(&app.db, tenant).await?;
        let outcome = try_once(&call, &wanted, &step, term).await;
        let must_end = Instant::now() >= deadline;
        match outcome {
            Ok(Some(claim)) => return Ok(claim),
            Err(error) if must_end || !error.details.contains_key("home") => return Err(error),
            _ if must_end => return Ok(Claim::of(None)),
            _ => seat = seat.or_else(|| app.waiters.try_take(tenant)),
        }
        if seat.is_none() {
            tokio::time::sleep(BREATHER).await;
            return Ok(Claim::of(None));
        }
        let waiting = app.heads.until(&app.db, tenant, |head| head != seen);
        timeout_at(deadline.min(Instant::now() + LOOK_AGAIN), waiting).await.unwrap_or(Ok(()))?;
        call.caller = app.gate.readmit(&call.caller).await?;
    }
}

/// Fails, naming a `home`, if the only work is at sites that cannot be reached.
async fn try_once(call: &Call, wanted: &Wanted, step: &Step, term: Term) -> Result<Option<Claim>> {
    tending::catch_up(call).await?;
    let (here, mut passed_over, mut tried, mut outage) =
        (call.app.db.site(), Vec::<String>::new(), Vec::<String>::new(), None);
    while tried.len() < FORWARDS_PER_TRY {
        let mut conn = call.read().await?;
        let (now, origins) = (conn.now().await?, Origins::load(&mut conn, &here).await?);
        let without = |query: Sql| {
            let query = passed_over.iter().fold(query, |query, site| query.push(" AND site <> ?").bind(site));
            tried.iter().fold(query, |query, id| query.push(" AND id <> ?").bind(id))
        };
        let Some(best) = wanted.best(&mut conn, now, 1, without).await?.pop() else {
            return outage.map_or(Ok(None), Err);
        };
        drop(conn);
        let home = origins.home_of(&best.site);
        if home.site == here {
            // Chosen again under the lock, so that rivals do not all go for the same one.
            match call.decide(Best { wanted: wanted.clone(), step: step.at(String::new()) }).await? {
                Some(action) => return Ok(Some(Claim::of(Some(action)))),
                None => passed_over.push(best.site),
            }
            continue;
        }
        let input = members(json!({ "id": best.id, "ttl_secs": term.ttl_secs }));
        let request = Forward { operation: CLAIM.to_owned(), input, caller: Vouched::of(&call.caller) };
        match call.app.mesh.forward(call.caller.tenant, &home, request).await {
            Ok(answer) => return Ok(Some(Claim(answer))),
            Err(error) if matches!(error.code, Code::Conflict | Code::NotFound) => tried.push(best.id),
            Err(error) if error.is_ours() => {
                passed_over.push(best.site);
                outage = Some(error.with("home", home.site));
            }
            Err(refusal) => return Err(refusal),
        }
    }
    Ok(None)
}

struct Best {
    wanted: Wanted,
    step: Step,
}

impl Decree for Best {
    type Outcome = Option<Record<Action>>;

    async fn decide(&self, caller: &Caller, commit: &mut Commit) -> Result<Self::Outcome> {
        let (origins, now) = (origins(commit).await?, commit.conn().now().await?);
        let mut sites = origins.at_home();
        sites.retain(|site| origins.moved_at(site).is_none_or(|time| self.step.quiet_until(time) <= now));
        match self.wanted.best(commit.conn(), now, 1, |query| query.and_among("site", sites)).await?.pop() {
            Some(best) => Ok(Some(self.step.at(best.id).decide(caller, commit).await?.0)),
            None => Ok(None),
        }
    }
}
