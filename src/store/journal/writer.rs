//! Group commit: one task per tenant batches concurrent requests into one write transaction.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_core::step;
use ai_memory_core::telemetry::metrics::METRICS;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tracing::{Instrument, Span};

use super::{Entry, Signers, WriteTxn};
use crate::db::Db;

/// A batch takes no further requests once it has this many changes.
const MAX_BATCH_CHANGES: usize = 2000;

/// A write that is validated and staged while the tenant's lock is held.
pub trait Change: Send + Sync + Sized + 'static {
    type Outcome: Send + 'static;

    /// Validates and stages adjacent changes together, so that they can share queries. An inner error rejects
    /// one change, which must have staged nothing, and the outer error aborts the transaction.
    ///
    /// Call [`WriteTxn::end_change`] after each change, whether or not it was rejected.
    fn apply_all(changes: &[Self], txn: &mut WriteTxn)
    -> impl Future<Output = Result<Outcomes<Self>>> + Send;
}

type Outcomes<C> = Vec<Result<<C as Change>::Outcome>>;
/// The outcomes of a request's changes, and the journal entries that they produced.
type Written<C> = (Outcomes<C>, Vec<Entry>);

/// A change that is applied by itself, because it is too rare to gain from sharing queries.
pub trait SingleChange: Send + Sync + 'static {
    type Outcome: Send + 'static;

    fn apply(&self, txn: &mut WriteTxn) -> impl Future<Output = Result<Self::Outcome>> + Send;
}

impl<C: SingleChange> Change for C {
    type Outcome = <C as SingleChange>::Outcome;

    async fn apply_all(changes: &[Self], txn: &mut WriteTxn) -> Result<Outcomes<Self>> {
        let mut outcomes = Vec::with_capacity(changes.len());
        for change in changes {
            let earlier_changes = txn.change_ends.len();
            let outcome = change.apply(txn).await;
            match &outcome {
                Ok(_) => txn.write_staged().await?,
                Err(error) if error.aborts_transaction() => return Err(error.clone()),
                Err(_) => txn.discard_staged(),
            }
            // The change may have wrapped others, whose end marks must not count separately.
            txn.change_ends.truncate(earlier_changes);
            txn.end_change();
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }
}

/// A change that takes the tenant's write lock and writes nothing.
pub struct NoChange;

impl SingleChange for NoChange {
    type Outcome = ();

    async fn apply(&self, _: &mut WriteTxn) -> Result<()> {
        Ok(())
    }
}

/// An entry can be committed by itself, to record an event that changes no row.
impl SingleChange for Entry {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        txn.record(self.clone());
        Ok(())
    }
}

type LazySigners = LazyLock<Signers, Box<dyn FnOnce() -> Signers + Send>>;

/// Queues changes and commits them in batches. Every write to a tenant's rows goes through it, except for
/// replacing the whole tenant.
pub struct Writer {
    db: Db,
    signers: Arc<LazySigners>,
    queues: Mutex<HashMap<TenantId, mpsc::UnboundedSender<Box<dyn RequestGroup>>>>,
}

impl Writer {
    /// Creates a writer. `signers` is called at the first write, so that a process which only reads generates
    /// no key.
    pub fn new(db: Db, signers: impl FnOnce() -> Signers + Send + 'static) -> Self {
        Self { db, signers: Arc::new(LazyLock::new(Box::new(signers))), queues: Mutex::default() }
    }

    pub fn signers(&self) -> &Signers {
        &self.signers
    }

    pub async fn commit<C: Change>(&self, tenant: TenantId, change: C) -> Result<C::Outcome> {
        let (mut outcomes, _) = self.commit_all(tenant, vec![change]).await?;
        outcomes.pop().unwrap_or_else(|| Err(Error::internal("a change had no outcome")))
    }

    /// Commits deferred bookkeeping. `NotFound` is ignored, because the tenant may have been erased in the
    /// meantime.
    pub async fn commit_unless_erased<C: Change<Outcome = ()>>(
        &self,
        tenant: TenantId,
        change: C,
    ) -> Result<()> {
        self.commit(tenant, change)
            .await
            .or_else(|error| if error.code == Code::NotFound { Ok(()) } else { Err(error) })
    }

    /// Commits the accepted changes atomically. They are durable when this returns, and dropping the future
    /// does not cancel them.
    pub async fn commit_all<C: Change>(&self, tenant: TenantId, changes: Vec<C>) -> Result<Written<C>> {
        if changes.is_empty() {
            return Ok(Default::default());
        }
        let (reply, answer) = oneshot::channel();
        let group = Requests::new(changes, Reply { to: reply, span: Span::current() });
        // If the writer task is gone, `reply` is dropped with the request and the wait below fails.
        let _ = self.queues.lock().entry(tenant).or_insert_with(|| self.start(tenant)).send(Box::new(group));
        answer
            .instrument(step!("commit"))
            .await
            .map_err(|_| Error::internal("the writer dropped a request"))?
    }

    fn start(&self, tenant: TenantId) -> mpsc::UnboundedSender<Box<dyn RequestGroup>> {
        let (sender, mut queue) = mpsc::unbounded_channel();
        let committer = Committer { db: self.db.clone(), signers: self.signers.clone(), tenant };
        tokio::spawn(async move {
            while let Some(first) = queue.recv().await {
                let batch = collect_batch(first, &mut queue);
                // Each batch runs in its own task, so that a panic fails one batch and does not end the
                // tenant's writer.
                let _ = tokio::spawn(committer.clone().commit_and_reply(batch)).await;
            }
        });
        sender
    }
}

fn collect_batch(
    first: Box<dyn RequestGroup>,
    queue: &mut mpsc::UnboundedReceiver<Box<dyn RequestGroup>>,
) -> Vec<Box<dyn RequestGroup>> {
    let mut size = first.len();
    let mut batch = vec![first];
    while size < MAX_BATCH_CHANGES
        && let Ok(mut next) = queue.try_recv()
    {
        size += next.len();
        if !batch.last_mut().is_some_and(|last| last.try_merge(&mut *next)) {
            batch.push(next);
        }
    }
    batch
}

#[derive(Clone)]
struct Committer {
    db: Db,
    signers: Arc<LazySigners>,
    tenant: TenantId,
}

impl Committer {
    async fn commit_and_reply(self, mut batch: Vec<Box<dyn RequestGroup>>) {
        let _timer = METRICS.commit_seconds.start_timer();
        match self.write(&mut batch).await {
            // Nothing was committed and a single request may be the cause, so retry each request in its own
            // transaction.
            Err(error) if error.code == Code::Internal => {
                let requests: Vec<_> = batch.into_iter().flat_map(RequestGroup::split).collect();
                for (request, span) in requests {
                    let mut alone = vec![request];
                    async { self.finish(self.write(&mut alone).await, alone).await }.instrument(span).await;
                }
            }
            written => self.finish(written, batch).await,
        }
    }

    async fn write(&self, batch: &mut [Box<dyn RequestGroup>]) -> Result<WriteTxn> {
        let mut txn = WriteTxn::begin(&self.db, self.tenant).await?;
        for group in batch {
            // Execute the staged statements first, so that each group sees the previous group's writes.
            txn.write_staged().await?;
            group.apply(&mut txn).await?;
        }
        txn.write_with_entries(&self.signers).await?;
        Ok(txn)
    }

    async fn finish(&self, written: Result<WriteTxn>, batch: Vec<Box<dyn RequestGroup>>) {
        let committed = async { written?.finish().await }.await;
        if committed.as_ref().is_err_and(|error| error.code == Code::Unavailable) {
            self.db.request_write_probe();
        }
        for group in batch {
            group.reply(&committed);
        }
    }
}

/// A type-erased group of adjacent requests whose changes have the same type.
trait RequestGroup: Any + Send {
    fn len(&self) -> usize;
    /// Moves the requests of `other` into this group if their changes have the same type, and returns whether
    /// it did.
    fn try_merge(&mut self, other: &mut dyn RequestGroup) -> bool;
    fn split(self: Box<Self>) -> Vec<(Box<dyn RequestGroup>, Span)>;
    fn apply<'a>(&'a mut self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>>;
    fn reply(self: Box<Self>, committed: &Result<()>);
}

struct Reply<C: Change> {
    to: oneshot::Sender<Result<Written<C>>>,
    /// The request's span, so that a logged error names the request that it belongs to.
    span: Span,
}

struct Requests<C: Change> {
    changes: Vec<C>,
    /// Each request's outcomes and entries, filled in once the changes are applied.
    written: Vec<Written<C>>,
    /// Each request's number of changes, and the channel for its reply.
    replies: Vec<(usize, Reply<C>)>,
}

impl<C: Change> Requests<C> {
    fn new(changes: Vec<C>, reply: Reply<C>) -> Self {
        Self { replies: vec![(changes.len(), reply)], changes, written: Vec::new() }
    }
}

impl<C: Change> RequestGroup for Requests<C> {
    fn len(&self) -> usize {
        self.changes.len()
    }

    fn try_merge(&mut self, other: &mut dyn RequestGroup) -> bool {
        let Some(other) = (other as &mut dyn Any).downcast_mut::<Self>() else { return false };
        self.changes.append(&mut other.changes);
        self.replies.append(&mut other.replies);
        true
    }

    fn split(self: Box<Self>) -> Vec<(Box<dyn RequestGroup>, Span)> {
        let mut changes = self.changes.into_iter();
        let alone = |(count, reply): (usize, Reply<C>)| {
            let span = reply.span.clone();
            (
                Box::new(Self::new(changes.by_ref().take(count).collect(), reply)) as Box<dyn RequestGroup>,
                span,
            )
        };
        self.replies.into_iter().map(alone).collect()
    }

    fn apply<'a>(&'a mut self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            txn.change_ends = vec![txn.entry_count()];
            let mut outcomes = C::apply_all(&self.changes, txn).await?.into_iter();
            let mut decided = 0;
            let written = |(count, _): &(usize, _)| {
                let entries = txn.change_ends[decided]..txn.change_ends[decided + count];
                decided += count;
                (outcomes.by_ref().take(*count).collect(), txn.entries(entries))
            };
            self.written = self.replies.iter().map(written).collect();
            Ok(())
        })
    }

    fn reply(self: Box<Self>, committed: &Result<()>) {
        let mut written = self.written.into_iter();
        for (_, reply) in self.replies {
            let _ = reply.to.send(committed.clone().map(|()| written.next().unwrap_or_default()));
        }
    }
}
