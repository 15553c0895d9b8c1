//! Delivers one subscription's events. The subscription's cursor advances only after an event is delivered or
//! dead-lettered, so a crash can repeat an event but never lose one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::error::Result;
use ai_memory_core::model::{TenantId, Time};
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_engine::app::App;
use ai_memory_store::auth::Caller;
use ai_memory_store::db::Sql;
use ai_memory_store::journal::{Cursor, SingleChange, WriteTxn};
use tokio::sync::{Semaphore, watch};

use super::dead_letters::{self, DeadLetter};
use super::sender::{DeliveryFailure, Sender, correlation_id};
use super::subscriptions::{self, Subscription};
use crate::events::{Event, EventCursor, feed};

const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(5)];
/// The delay between attempts while the receiver is down, once `RETRY_DELAYS` is used up.
const OUTAGE_RETRY_DELAY: Duration = Duration::from_secs(10);
/// How long a worker delivers events before it reloads the subscriber's permissions.
const REAUTHORIZE_INTERVAL: Duration = Duration::from_secs(1);
/// How many journal entries with nothing to deliver may pass before the cursor is saved. A restart reads them
/// again.
const MAX_UNSAVED_ENTRIES: i64 = 1000;

/// The state that all delivery workers share.
pub struct DeliveryContext {
    pub app: Arc<App>,
    pub sender: Sender,
    /// Limits the workers' concurrent reads, so that many subscriptions cannot take all the database
    /// connections from requests.
    pub reads: Semaphore,
}

/// The background task that delivers one subscription's events.
pub struct DeliveryWorker {
    context: Arc<DeliveryContext>,
    tenant: TenantId,
    id: String,
    /// The stored cursor, and a later cursor up to which there is known to be nothing to send.
    skipped: Option<(EventCursor, EventCursor)>,
    /// How many attempts to deliver the next event have failed.
    failed_attempts: usize,
}

enum Work {
    Requeued(DeadLetter, Option<Box<Event>>),
    NewEvents(feed::EventPage),
}

impl DeliveryWorker {
    pub fn new(context: Arc<DeliveryContext>, tenant: TenantId, id: &str) -> Self {
        Self { context, tenant, id: id.to_owned(), skipped: None, failed_attempts: 0 }
    }

    pub async fn run(mut self, mut head: watch::Receiver<Cursor>) {
        loop {
            head.mark_unchanged();
            match self.step().await {
                Ok(Some(pause)) => tokio::time::sleep(pause).await,
                Err(error) if error.is_server_error() => tokio::time::sleep(RETRY_DELAYS[1]).await,
                // Wait for the journal to advance. This also covers a subscriber that has lost its
                // permissions, since restoring them is journalled.
                _ if head.changed().await.is_err() => return,
                _ => {}
            }
        }
    }

    /// Delivers one page of events or one requeued dead letter. Returns the delay before the next step, or
    /// `None` to wait until the journal advances.
    async fn step(&mut self) -> Result<Option<Duration>> {
        let Some((mut subscription, caller, work)) = self.fetch().await? else { return Ok(None) };
        let page = match work {
            Work::Requeued(letter, event) => {
                return self.redeliver(&subscription, &caller, letter, event).await.map(Some);
            }
            Work::NewEvents(page) => page,
        };
        let started = Instant::now();
        let terms = subscription.terms.clone();
        for event in page.events.iter().filter(|event| terms.matches(event)) {
            let pause = self.deliver(&mut subscription, &caller, event).await?;
            if pause.is_some() || started.elapsed() > REAUTHORIZE_INTERVAL {
                return Ok(Some(pause.unwrap_or_default()));
            }
        }
        self.skipped = Some((subscription.cursor, page.end));
        if page.was_reset || page.end.position - subscription.cursor.position > MAX_UNSAVED_ENTRIES {
            self.save(vec![self.advance(subscription.cursor, page.end)]).await?;
        }
        Ok(page.has_more.then_some(Duration::ZERO))
    }

    async fn fetch(&self) -> Result<Option<(Subscription, Caller, Work)>> {
        let app = &self.context.app;
        let _permit = self.context.reads.acquire().await;
        let Some(subscription) = subscriptions::find(&mut app.db.read(self.tenant).await?, &self.id).await?
        else {
            return Ok(None);
        };
        let caller =
            subscription.delegation.resume_if_signed_in(&app.config, &app.authenticator, self.tenant).await?;
        let conn = &mut app.db.read_consistently(self.tenant).await?;
        let work = match dead_letters::next_requeued(conn, &self.id).await? {
            Some(letter) => Work::Requeued(
                letter.clone(),
                feed::find(conn, &caller, letter.event_id).await?.map(Box::new),
            ),
            None => {
                let skipped = self.skipped.filter(|(from, _)| *from == subscription.cursor);
                Work::NewEvents(
                    feed::page(conn, &caller, skipped.map_or(subscription.cursor, |(_, to)| to)).await?,
                )
            }
        };
        Ok(Some((subscription, caller, work)))
    }

    /// Makes one attempt to deliver an event. Returns the delay before a retry, or `None` if the event was
    /// delivered or dead-lettered.
    async fn deliver(
        &mut self,
        subscription: &mut Subscription,
        caller: &Caller,
        event: &Event,
    ) -> Result<Option<Duration>> {
        let failure = self.attempt(subscription, caller, event).await;
        let is_an_outage = failure.as_ref().is_some_and(|failure| failure.is_an_outage);
        subscription.failing_since =
            is_an_outage.then(|| subscription.failing_since.unwrap_or_else(Time::now));
        let mut statements = vec![self.count_attempt(failure.as_ref(), subscription.failing_since)];
        if let Some(failure) = failure {
            let max_outage_secs = self.context.app.config.subscriptions.outage_secs.into();
            let is_within_outage_limit = subscription
                .failing_since
                .is_some_and(|since| Time::now().seconds_since(since) < max_outage_secs);
            if let Some(pause) = RETRY_DELAYS
                .get(self.failed_attempts)
                .copied()
                .or(is_within_outage_limit.then_some(OUTAGE_RETRY_DELAY))
            {
                self.failed_attempts += 1;
                return self.save(statements).await.map(|()| Some(pause));
            }
            METRICS.webhook_deliveries.with_label_values(&["dead"]).inc();
            let letter = DeadLetter {
                subscription_id: self.id.clone(),
                event_id: event.id,
                correlation_id: correlation_id(&self.id, event.id),
                event_type: event.event,
                last_error: failure.reason,
                retry_count: self.failed_attempts as i64,
                failed_at: Time::now(),
            };
            statements.extend(letter.upsert());
        }
        statements.push(self.advance(subscription.cursor, event.id));
        subscription.cursor = event.id;
        self.failed_attempts = 0;
        self.save(statements).await?;
        Ok(None)
    }

    /// Makes one attempt to deliver a requeued dead letter. If the subscriber may no longer see the event,
    /// the dead letter is dropped.
    async fn redeliver(
        &self,
        subscription: &Subscription,
        caller: &Caller,
        letter: DeadLetter,
        event: Option<Box<Event>>,
    ) -> Result<Duration> {
        let mut statements = vec![letter.remove()];
        if let Some(event) = event {
            let failure = self.attempt(subscription, caller, &event).await;
            statements.push(
                self.count_attempt(
                    failure.as_ref(),
                    subscription.failing_since.filter(|_| failure.is_some()),
                ),
            );
            let again = |it: DeliveryFailure| DeadLetter {
                last_error: it.reason,
                retry_count: letter.retry_count + 1,
                failed_at: Time::now(),
                ..letter
            };
            statements.extend(failure.map(again).iter().flat_map(DeadLetter::upsert));
        }
        self.save(statements).await?;
        Ok(Duration::ZERO)
    }

    async fn attempt(
        &self,
        subscription: &Subscription,
        caller: &Caller,
        event: &Event,
    ) -> Option<DeliveryFailure> {
        let failure = self.context.sender.send(subscription, &caller.acl.tenant.name, event).await.err();
        METRICS
            .webhook_deliveries
            .with_label_values(&[if failure.is_some() { "failed" } else { "delivered" }])
            .inc();
        failure
    }

    fn count_attempt(&self, failure: Option<&DeliveryFailure>, failing_since: Option<Time>) -> Sql {
        let counter = if failure.is_some() {
            "failure_count = failure_count + 1"
        } else {
            "dispatch_count = dispatch_count + 1"
        };
        let update = Sql::new("UPDATE subscriptions SET ")
            .push(counter)
            .push(", failing_since = ?, last_error = ? WHERE tenant_id = @tenant AND id = ?");
        update
            .bind(failing_since)
            .bind(failure.map(|failure| failure.reason.replace('\0', "")))
            .bind(&self.id)
    }

    /// A statement that advances the subscription's cursor, unless its owner has rewound it in the meantime.
    fn advance(&self, from: EventCursor, to: EventCursor) -> Sql {
        let update = Sql::new(
            "UPDATE subscriptions SET bookmark = ? WHERE tenant_id = @tenant AND id = ? AND bookmark = ?",
        );
        update.bind(to.to_string()).bind(&self.id).bind(from.to_string())
    }

    async fn save(&self, statements: Vec<Sql>) -> Result<()> {
        self.context
            .app
            .writer
            .commit_unless_erased(self.tenant, SaveProgress { id: self.id.clone(), statements })
            .await
    }
}

/// Saves a worker's progress. The change is not journalled, because each delivery would then wake every
/// worker.
struct SaveProgress {
    id: String,
    statements: Vec<Sql>,
}

impl SingleChange for SaveProgress {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        if subscriptions::find(txn.conn(), &self.id).await?.is_some() {
            txn.stage(self.statements.clone());
        }
        Ok(())
    }
}
