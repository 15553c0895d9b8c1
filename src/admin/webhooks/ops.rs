//! The operations that manage webhook subscriptions and their dead letters.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, Time, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext, With};
use ai_memory_store::acl::principals;
use ai_memory_store::auth::signing::mac;
use ai_memory_store::auth::{Access, Caller, Delegation};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::{self, Entry, RecordKind, WriteTxn};
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;
use utoipa::ToSchema;

use super::dead_letters::{self, DeadLetter};
use super::ssrf::SsrfGuard;
use super::subscriptions::{self, ALL_EVENTS, EventNames, Subscription, SubscriptionTerms, TABLE};
use crate::events::{self, EventCursor, EventKind, EventRange, EventsResponse, feed};

const MAX_PER_PRINCIPAL: i64 = 100;
const MAX_PER_TENANT: i64 = 1000;
const MAX_SECRET_BYTES: usize = 1024;

pub const SUBSCRIBE: OpId<SubscribeRequest, Webhook> = OpId::new("subscribe");
pub const LIST_SUBSCRIPTIONS: OpId<ListSubscriptionsRequest, ListSubscriptionsResponse> =
    OpId::new("list_subscriptions");
pub const UNSUBSCRIBE: OpId<UnsubscribeRequest, UnsubscribeResponse> = OpId::new("unsubscribe");
pub const SUBSCRIPTION_REPLAY: OpId<With<SubscriptionIdParams, EventRange>, EventsResponse> =
    OpId::new("subscription_replay");
pub const SUBSCRIPTION_DLQ_LIST: OpId<DeadLetterListRequest, DeadLetterListResponse> =
    OpId::new("subscription_dlq_list");
pub const SUBSCRIPTION_REDELIVER: OpId<With<SubscriptionIdParams, RedeliverRequest>, RedeliverResponse> =
    OpId::new("subscription_redeliver");

pub fn ops() -> Vec<Op> {
    let id = "9b2f6c1e-7a35-4d80-b1c4-5e8d0a3f7c62";
    vec![
        Op::new(SUBSCRIBE, Access::Write, "Have the events that you may see posted to a URL", subscribe)
            .route(Method::Post, "/subscriptions")
            .created()
            .aliases(&[("namespace", "namespace_filter")])
            .tool(Family::Governance)
            .command("subscribe", &[])
            .prints("subscribed {url} as {id}")
            .example(json!({ "url": "https://hooks.example.com/memory", "secret": "a long random text", "events": "memory_store" })),
        Op::new(LIST_SUBSCRIPTIONS, Access::Read, "List your webhooks, and how their deliveries go", list)
            .route(Method::Get, "/subscriptions")
            .tool(Family::Other)
            .command("list-subscriptions", &[]),
        Op::new(UNSUBSCRIBE, Access::Write, "Remove a webhook, with its dead letters", unsubscribe)
            .excluding(&[("id", &["namespace"])])
.route(Method::Delete, "/subscriptions")
            .route(Method::Delete, "/subscriptions/{id}")
            .tool(Family::Governance)
            .command("unsubscribe", &[])
            .example(json!({ "id": id })),
        Op::new(SUBSCRIPTION_REPLAY, Access::Read, "List a webhook's events from some time on, oldest first", replay)
            .route(Method::Post, "/memory_subscription_replay")
            .tool(Family::Power)
            .command("subscription-replay", &[])
            .example(json!({ "subscription_id": id, "since": "2026-01-01T00:00:00Z" })),
        Op::new(SUBSCRIPTION_DLQ_LIST, Access::Read, "List the events that your webhooks did not take", list_dead_letters)
            .route(Method::Post, "/memory_subscription_dlq_list")
            .tool(Family::Power)
            .command("subscription-dlq-list", &[]),
        Op::new(SUBSCRIPTION_REDELIVER, Access::Write, "Send a webhook's dead letters again, or all since some time", redeliver)
            .route(Method::Post, "/subscriptions/{subscription_id}/redeliver")
            .tool(Family::Other)
            .command("subscription-redeliver", &[])
            .example(json!({ "subscription_id": id })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct SubscribeRequest {
    /// The URL to post events to.
    url: String,
    /// The kinds of event to send, separated by commas. The default is `*`, meaning all.
    #[schema(value_type = Option<String>)]
    events: Option<EventNames>,
    /// The kinds of event to send, as a list. Overrides `events`.
    #[serde(default)]
    event_types: Vec<String>,
    /// The secret that signs each delivery, required unless the server has one. On the command line, `-`
    /// reads it from standard input.
    secret: Option<String>,
    /// Send only events in exactly this namespace.
    namespace_filter: Option<String>,
    /// Send only events that this agent causes.
    agent_filter: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Webhook {
    id: String,
    #[serde(flatten)]
    terms: SubscriptionTerms,
    created_by: String,
    /// The same as `created_by`, under its other name in ai-memory 0.10.
    agent_id: String,
    /// `namespace_filter`, under its name in the SDK of ai-memory 0.10.
    namespace: Option<String>,
    created_at: Time,
    /// The number of events that were delivered.
    dispatch_count: i64,
    /// The number of failed delivery attempts.
    failure_count: i64,
    /// Why the last delivery attempt failed, or why none is being made.
    last_error: Option<String>,
}

impl From<Subscription> for Webhook {
    fn from(
        Subscription { id, owner, terms, created_at, dispatch_count, failure_count, last_error, .. }: Subscription,
    ) -> Self {
        Self {
            id,
            namespace: terms.namespace_filter.clone(),
            terms,
            created_by: owner.clone(),
            agent_id: owner,
            created_at,
            dispatch_count,
            failure_count,
            last_error,
        }
    }
}

async fn subscribe(ctx: RequestContext, new: SubscribeRequest) -> Result<Webhook> {
    let config = &ctx.app.config;
    SsrfGuard::new(&config.subscriptions).check_url(&new.url)?;
    let [secret, namespace_filter, agent_filter] =
        [new.secret, new.namespace_filter, new.agent_filter].map(|text| text.filter(|it| !it.is_empty()));
    rules::require(
        secret.is_some() || config.hooks.subscription.hmac_secret.is_some(),
        "secret",
        "is required, since the server has none",
    )?;
    secret.iter().try_for_each(|secret| rules::text("secret", secret, MAX_SECRET_BYTES))?;
    namespace_filter.iter().try_for_each(|namespace| rules::namespace("namespace_filter", namespace))?;
    agent_filter.iter().try_for_each(|agent| rules::identity("agent_filter", agent))?;
    let listed = Some(new.event_types.join(",")).filter(|names| !names.is_empty()).map(EventNames::Text);
    let events = listed.or(new.events).unwrap_or(EventNames::Text(String::new())).or_all();
    let known: Vec<&str> = EventKind::VARIANTS.iter().map(Into::into).chain([ALL_EVENTS]).collect();
    let are_known =
        events.names().len() <= known.len() && events.names().iter().all(|name| known.contains(name));
    rules::require(are_known, "events", format_args!("each must be one of {}", known.join(", ")))?;
    // Only the SDK of ai-memory 0.10 sends `events` as a list, and it needs a body signature made with the
    // plain secret. For other subscribers, only the secret's hash is stored.
    let body_secret = secret.clone().filter(|_| matches!(events, EventNames::List(_)));
    let terms = SubscriptionTerms { url: new.url, events, namespace_filter, agent_filter };
    Ok(ctx
        .execute(Subscribe { terms, signing_key: secret.as_deref().map(mac::derive_key), body_secret })
        .await?
        .into())
}

struct Subscribe {
    terms: SubscriptionTerms,
    signing_key: Option<[u8; 32]>,
    body_secret: Option<String>,
}

fn journal_action(txn: &mut WriteTxn, caller: &Caller, action: &'static str, id: &str) {
    txn.record(Entry::new(&caller.principal, RecordKind::Subscription, action, vec![id.to_owned()]));
}

impl Command for Subscribe {
    type Outcome = Subscription;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Subscription> {
        let owner = caller.principal.clone();
        if !caller.is_operator() && principals::find(txn.conn(), &owner).await?.is_none() {
            return Err(Error::forbidden(format!(
                "only registered agents may subscribe; see `agents register --agent-id {owner}`"
            )));
        }
        let counts = Sql::new(
            "SELECT COUNT(*) AS count, COUNT(CASE WHEN owner = ? THEN 1 END) AS own FROM subscriptions WHERE tenant_id = @tenant",
        );
        let counts = txn.conn().one(counts.bind(&owner)).await?;
        let has_room =
            counts.get::<i64>("own")? < MAX_PER_PRINCIPAL && counts.get::<i64>("count")? < MAX_PER_TENANT;
        rules::require(
            has_room,
            "url",
            format_args!("a principal may have {MAX_PER_PRINCIPAL} webhooks, and a tenant {MAX_PER_TENANT}"),
        )?;
        let subscription = Subscription {
            id: uuid::Uuid::new_v4().to_string(),
            owner,
            terms: self.terms.clone(),
            delegation: Delegation::from_caller(caller),
            signing_key: self.signing_key,
            body_secret: self.body_secret.clone(),
            created_at: txn.stamp(),
            cursor: EventCursor::after(journal::read_head(txn.conn()).await?),
            dispatch_count: 0,
            failure_count: 0,
            failing_since: None,
            last_error: None,
        };
        txn.stage(subscription.insert()?);
        journal_action(txn, caller, "subscribe", &subscription.id);
        Ok(subscription)
    }
}

/// A query for the subscriptions that the caller may manage: all of them for an admin, and otherwise the
/// caller's own.
fn select_manageable(caller: &Caller) -> Sql {
    TABLE.select().and_if("owner = ?", caller.require(Access::Admin).is_err().then_some(&caller.principal))
}

async fn find(conn: &mut Conn, caller: &Caller, id: &str) -> Result<Subscription> {
    rules::memory_id("subscription_id", id)?;
    let found =
        conn.map(select_manageable(caller).push(" AND id = ?").bind(id), subscriptions::decode).await?.pop();
    found.ok_or_else(|| Error::not_found(format_args!("subscription `{id}`")))
}

#[derive(Deserialize, ToSchema)]
pub struct ListSubscriptionsRequest {
    /// List every principal's subscriptions. For admins only.
    #[serde(default)]
    all: bool,
}

#[derive(Serialize, ToSchema)]
pub struct ListSubscriptionsResponse {
    count: usize,
    subscriptions: Vec<Webhook>,
}

async fn list(
    ctx: RequestContext,
    ListSubscriptionsRequest { all }: ListSubscriptionsRequest,
) -> Result<ListSubscriptionsResponse> {
    let RequestContext { app, caller, .. } = &ctx;
    let query = select_manageable(caller)
        .and_if("owner = ?", (!all && !caller.sees_all()).then_some(&caller.principal));
    let found = ctx.read().await?.map(query.push(" ORDER BY created_at"), subscriptions::decode).await?;
    let mut subscriptions = Vec::new();
    for mut subscription in found {
        if let Err(lapse) =
            subscription.delegation.resume_if_signed_in(&app.config, &app.authenticator, caller.tenant).await
        {
            subscription.last_error =
                Some(format!("paused: {lapse}; its owner's `subscription-redeliver` resumes it"));
        }
        subscriptions.push(subscription.into());
    }
    Ok(ListSubscriptionsResponse { count: subscriptions.len(), subscriptions })
}

#[derive(Deserialize, ToSchema)]
pub struct UnsubscribeRequest {
    /// The id of the subscription to remove.
    id: Option<String>,
    /// Instead of `id`, remove all your subscriptions that have this namespace filter.
    namespace: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct UnsubscribeResponse {
    id: Option<String>,
    removed: bool,
}

async fn unsubscribe(ctx: RequestContext, request: UnsubscribeRequest) -> Result<UnsubscribeResponse> {
    rules::require(
        request.id.is_some() || request.namespace.is_some(),
        "id",
        "is required, unless namespace is given",
    )?;
    Ok(UnsubscribeResponse { id: request.id.clone(), removed: ctx.execute(request).await? })
}

impl Command for UnsubscribeRequest {
    type Outcome = bool;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<bool> {
        let query = select_manageable(caller).and_if("id = ?", self.id.as_ref());
        let mut to_remove = txn.conn().map(query, subscriptions::decode).await?;
        to_remove.retain(|it| {
            self.id.is_some() || (it.owner == caller.principal && it.terms.namespace_filter == self.namespace)
        });
        for Subscription { id, .. } in &to_remove {
            txn.stage([
                TABLE.clear().push(" AND id = ?").bind(id),
                dead_letters::delete_for_subscription(id),
            ]);
            journal_action(txn, caller, "unsubscribe", id);
        }
        Ok(!to_remove.is_empty())
    }
}

#[derive(Deserialize, ToSchema)]
pub struct SubscriptionIdParams {
    /// The subscription's id, as shown by `list-subscriptions`.
    subscription_id: String,
}

async fn replay(
    ctx: RequestContext,
    With(of, mut start): With<SubscriptionIdParams, EventRange>,
) -> Result<EventsResponse> {
    let subscription = find(&mut ctx.read().await?, &ctx.caller, &of.subscription_id).await?;
    start.since.get_or_insert(subscription.created_at);
    events::list_matching(&ctx, start, |event| subscription.terms.matches(event)).await
}

#[derive(Deserialize, ToSchema)]
pub struct DeadLetterListRequest {
    /// List only this subscription's dead letters.
    subscription_id: Option<String>,
    /// The most dead letters to return. The default is 100.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct DeadLetterListResponse {
    count: usize,
    /// The dead letters, oldest first.
    entries: Vec<DeadLetter>,
}

async fn list_dead_letters(
    ctx: RequestContext,
    DeadLetterListRequest { subscription_id, limit }: DeadLetterListRequest,
) -> Result<DeadLetterListResponse> {
    let conn = &mut ctx.read().await?;
    let ids: Vec<String> = conn
        .map(select_manageable(&ctx.caller).and_if("id = ?", subscription_id), |row| row.get("id"))
        .await?;
    let query = dead_letters::TABLE
        .select()
        .push(" AND subscription_id")
        .in_list(ids)
        .push(" ORDER BY event_id, subscription_id LIMIT ?");
    let entries = conn.map(query.bind(ctx.page_size(limit, 100)), dead_letters::decode).await?;
    Ok(DeadLetterListResponse { count: entries.len(), entries })
}

#[derive(Deserialize, ToSchema)]
pub struct RedeliverRequest {
    /// Resend all events from this time on, instead of the dead letters.
    since: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct RedeliverResponse {
    /// How many dead letters will be tried once more.
    requeued: i64,
    /// Whether delivery starts again at `since`.
    rewound: bool,
}

async fn redeliver(
    ctx: RequestContext,
    With(of, RedeliverRequest { since }): With<SubscriptionIdParams, RedeliverRequest>,
) -> Result<RedeliverResponse> {
    ctx.execute(Redeliver { id: of.subscription_id, since }).await
}

struct Redeliver {
    id: String,
    since: Option<Time>,
}

impl Command for Redeliver {
    type Outcome = RedeliverResponse;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<RedeliverResponse> {
        let Subscription { id, cursor, owner, .. } = find(txn.conn(), caller, &self.id).await?;
        // Rebind the subscription to the owner's current credential. This is not automatic on key rotation,
        // because someone who stole the old key may have created the subscription.
        if owner == caller.principal {
            let resume =
                Sql::new("UPDATE subscriptions SET delegation = ? WHERE tenant_id = @tenant AND id = ?");
            txn.stage([resume.bind(serde_json::to_string(&Delegation::from_caller(caller))?).bind(&id)]);
        }
        journal_action(txn, caller, "redeliver", &id);
        if let Some(since) = self.since {
            // Only move the cursor backwards. Moving it forwards would skip undelivered events.
            let start = Some(feed::cursor_before(txn.conn(), since).await?)
                .filter(|start| start.position < cursor.position);
            let rewind =
                Sql::new("UPDATE subscriptions SET bookmark = ? WHERE tenant_id = @tenant AND id = ?");
            txn.stage(start.map(|start| rewind.bind(start.to_string()).bind(&id)));
            return Ok(RedeliverResponse { requeued: 0, rewound: start.is_some() });
        }
        let of_it = |start| Sql::new(start).push(" WHERE tenant_id = @tenant AND subscription_id = ?");
        let requeued = txn
            .conn()
            .one(of_it("SELECT COUNT(*) AS count FROM dead_letters").bind(&id))
            .await?
            .get("count")?;
        txn.stage([of_it("UPDATE dead_letters SET requeued_at = ?").bind(Time::now()).bind(&id)]);
        Ok(RedeliverResponse { requeued, rewound: false })
    }
}
