//! Delivers one subscription's events. Its bookmark moves only after the receiver has answered, so a
//! crash can repeat an event, and never lose one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::error::Result;
use ai_memory_core::model::{TenantId, Time};
use ai_memory_core::telemetry::metrics::METRICS;
use ai_memory_engine::app::App;
use ai_memory_store::auth::Caller;
use ai_memory_store::db::Sql;
use ai_memory_store::journal::{Commit, Cursor, SingleChange};
use tokio::sync::{Semaphore, watch};

use super::dead_letters::{self, DeadLetter};
use super::sender::{Failure, Sender, correlation_id};
use super::subscriptions::{self, Subscription};
use crate::events::{Bookmark, Event, feed};

const RETRIES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(5)];
/// Between the further attempts during an outage.
const OUTAGE_PAUSE: Duration = Duration::from_secs(10);
/// After this, the subscriber's rights are read again.
const RIGHTS_LAST: Duration = Duration::from_secs(1);
/// So many entries that are not for the subscriber may be read again after a restart.
const MAX_UNSAVED_ENTRIES: i64 = 1000;

/// What the couriers share.
pub struct Office {
    pub app: Arc<App>,
    pub sender: Sender,
    /// However many subscriptions there are, they leave the database's connections to requests.
    pub reads: Semaphore,
}

pub struct Courier {
    office: Arc<Office>,
    tenant: TenantId,
    id: String,
    /// From this stored bookmark, there is nothing to send up to that one.
    skipped: Option<(Bookmark, Bookmark)>,
    /// Of the event that is next.
    failed_attempts: usize,
}

enum Work {
    Requeued(DeadLetter, Option<Box<Event>>),
    Fresh(feed::Page),
}

impl Courier {
    pub fn new(office: Arc<Office>, tenant: TenantId, id: &str) -> Self {
        Self { office, tenant, id: id.to_owned(), skipped: None, failed_attempts: 0 }
    }

    pub async fn run(mut self, mut head: watch::Receiver<Cursor>) {
        loop {
            head.mark_unchanged();
            match self.step().await {
                Ok(Some(pause)) => tokio::time::sleep(pause).await,
                Err(error) if error.is_ours() => tokio::time::sleep(RETRIES[1]).await,
                // A subscriber that has lost its rights is waited for. Their return is journalled too.
                _ if head.changed().await.is_err() => return,
                _ => {}
            }
        }
    }

    /// Says when to go on, unless that is when the journal moves.
    async fn step(&mut self) -> Result<Option<Duration>> {
        let Some((mut subscription, caller, work)) = self.fetch().await? else { return Ok(None) };
        let page = match work {
            Work::Requeued(letter, event) => {
                return self.redeliver(&subscription, &caller, letter, event).await.map(Some);
            }
            Work::Fresh(page) => page,
        };
        let (started, terms) = (Instant::now(), subscription.terms.clone());
        for event in page.events.iter().filter(|event| terms.ask_for(event)) {
            let pause = self.deliver(&mut subscription, &caller, event).await?;
            if pause.is_some() || started.elapsed() > RIGHTS_LAST {
                return Ok(Some(pause.unwrap_or_default()));
            }
        }
        self.skipped = Some((subscription.bookmark, page.end));
        if page.was_reset || page.end.position - subscription.bookmark.position > MAX_UNSAVED_ENTRIES {
            self.save(vec![self.advance(subscription.bookmark, page.end)]).await?;
        }
        Ok(page.has_more.then_some(Duration::ZERO))
    }

    async fn fetch(&self) -> Result<Option<(Subscription, Caller, Work)>> {
        let (app, _turn) = (&self.office.app, self.office.reads.acquire().await);
        let Some(subscription) = subscriptions::find(&mut app.db.read(self.tenant).await?, &self.id).await?
        else {
            return Ok(None);
        };
        let caller = subscription.delegation.renew(&app.config, &app.gate, self.tenant).await?;
        let conn = &mut app.db.read_consistently(self.tenant).await?;
        let work = match dead_letters::next_requeued(conn, &self.id).await? {
            Some(letter) => Work::Requeued(
                letter.clone(),
                feed::find(conn, &caller, letter.event_id).await?.map(Box::new),
            ),
            None => {
                let skipped = self.skipped.filter(|(from, _)| *from == subscription.bookmark);
                Work::Fresh(
                    feed::page(conn, &caller, skipped.map_or(subscription.bookmark, |(_, to)| to)).await?,
                )
            }
        };
        Ok(Some((subscription, caller, work)))
    }

    /// Returns a pause if the event is to be tried again after it.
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
        let mut statements = vec![self.count(failure.as_ref(), subscription.failing_since)];
        if let Some(failure) = failure {
            let patience = self.office.app.config.subscriptions.outage_secs.into();
            let is_awaited =
                subscription.failing_since.is_some_and(|since| Time::now().seconds_since(since) < patience);
            if let Some(pause) =
                RETRIES.get(self.failed_attempts).copied().or(is_awaited.then_some(OUTAGE_PAUSE))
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
            statements.extend(letter.put());
        }
        statements.push(self.advance(subscription.bookmark, event.id));
        (subscription.bookmark, self.failed_attempts) = (event.id, 0);
        self.save(statements).await.map(|()| None)
    }

    /// One attempt. An event that the subscriber may no longer hear of is dropped.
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
            statements
                .push(self.count(failure.as_ref(), subscription.failing_since.filter(|_| failure.is_some())));
            let again = |it: Failure| DeadLetter {
                last_error: it.reason,
                retry_count: letter.retry_count + 1,
                failed_at: Time::now(),
                ..letter
            };
            statements.extend(failure.map(again).iter().flat_map(DeadLetter::put));
        }
        self.save(statements).await.map(|()| Duration::ZERO)
    }

    async fn attempt(&self, subscription: &Subscription, caller: &Caller, event: &Event) -> Option<Failure> {
        let failure = self.office.sender.send(subscription, &caller.roster.tenant.name, event).await.err();
        METRICS
            .webhook_deliveries
            .with_label_values(&[if failure.is_some() { "failed" } else { "delivered" }])
            .inc();
        failure
    }

    fn count(&self, failure: Option<&Failure>, failing_since: Option<Time>) -> Sql {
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

    /// Unless its owner has wound it back meanwhile.
    fn advance(&self, from: Bookmark, to: Bookmark) -> Sql {
        let update = Sql::new(
            "UPDATE subscriptions SET bookmark = ? WHERE tenant_id = @tenant AND id = ? AND bookmark = ?",
        );
        update.bind(to.to_string()).bind(&self.id).bind(from.to_string())
    }

    async fn save(&self, statements: Vec<Sql>) -> Result<()> {
        self.office.app.writer.tend(self.tenant, Progress { id: self.id.clone(), statements }).await
    }
}

/// It is not journalled, or each delivery would wake every courier.
struct Progress {
    id: String,
    statements: Vec<Sql>,
}

impl SingleChange for Progress {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        if subscriptions::find(commit.conn(), &self.id).await?.is_some() {
            commit.stage(self.statements.clone());
        }
        Ok(())
    }
}
