//! One task per tenant gathers concurrent requests into one commit.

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

use super::{Commit, Entry, Signers};
use crate::db::Db;

/// A commit takes no further requests once it has this many changes.
const FULL_BATCH: usize = 2000;

/// A write, checked and staged while the tenant's journal is locked.
pub trait Change: Send + Sync + Sized + 'static {
    type Outcome: Send + 'static;

    /// Decides neighbouring changes together, so that they can share queries. An inner error
    /// refuses one change, which must have staged nothing; the outer one fails the commit.
    /// Each change, refused or not, ends with [`Commit::end_change`].
    fn decide_all(
        changes: &[Self],
        commit: &mut Commit,
    ) -> impl Future<Output = Result<Outcomes<Self>>> + Send;
}

type Outcomes<C> = Vec<Result<<C as Change>::Outcome>>;
/// With the entries that the changes made.
type Written<C> = (Outcomes<C>, Vec<Entry>);

/// A change that is too rare to gain from sharing queries.
pub trait SingleChange: Send + Sync + 'static {
    type Outcome: Send + 'static;

    fn decide(&self, commit: &mut Commit) -> impl Future<Output = Result<Self::Outcome>> + Send;
}

impl<C: SingleChange> Change for C {
    type Outcome = <C as SingleChange>::Outcome;

    async fn decide_all(changes: &[Self], commit: &mut Commit) -> Result<Outcomes<Self>> {
        let mut outcomes = Vec::with_capacity(changes.len());
        for change in changes {
            let earlier_changes = commit.change_ends.len();
            let outcome = change.decide(commit).await;
            match &outcome {
                Ok(_) => commit.write_staged().await?,
                Err(error) if error.fails_the_commit() => return Err(error.clone()),
                Err(_) => commit.discard_staged(),
            }
            // It may have wrapped others.
            commit.change_ends.truncate(earlier_changes);
            commit.end_change();
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }
}

/// Takes the journal's lock, as every write must, and writes nothing.
pub struct NoChange;

impl SingleChange for NoChange {
    type Outcome = ();

    async fn decide(&self, _: &mut Commit) -> Result<()> {
        Ok(())
    }
}

/// An entry by itself records something that changes no row.
impl SingleChange for Entry {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        commit.record(self.clone());
        Ok(())
    }
}

type LazySigners = LazyLock<Signers, Box<dyn FnOnce() -> Signers + Send>>;

/// The only way to change a tenant's rows, short of replacing them all.
pub struct Writer {
    db: Db,
    signers: Arc<LazySigners>,
    queues: Mutex<HashMap<TenantId, mpsc::UnboundedSender<Box<dyn Run>>>>,
}

impl Writer {
    /// `signers` runs at the first write, so that a process that only reads makes no key.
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

    /// For bookkeeping that has waited, and is moot if its tenant was erased meanwhile.
    pub async fn tend<C: Change<Outcome = ()>>(&self, tenant: TenantId, change: C) -> Result<()> {
        self.commit(tenant, change)
            .await
            .or_else(|error| if error.code == Code::NotFound { Ok(()) } else { Err(error) })
    }

    /// The accepted changes land together, and are durable when this returns. Dropping the
    /// future does not cancel them.
    pub async fn commit_all<C: Change>(&self, tenant: TenantId, changes: Vec<C>) -> Result<Written<C>> {
        if changes.is_empty() {
            return Ok(Default::default());
        }
        let (reply, answer) = oneshot::channel();
        let run = Requests::of(changes, Reply { to: reply, span: Span::current() });
        // Should the task be gone, `reply` is dropped with the run and the wait below fails.
        let _ = self.queues.lock().entry(tenant).or_insert_with(|| self.start(tenant)).send(Box::new(run));
        answer
            .instrument(step!("commit"))
            .await
            .map_err(|_| Error::internal("the writer dropped a request"))?
    }

    fn start(&self, tenant: TenantId) -> mpsc::UnboundedSender<Box<dyn Run>> {
        let (sender, mut queue) = mpsc::unbounded_channel();
        let committer = Committer { db: self.db.clone(), signers: self.signers.clone(), tenant };
        tokio::spawn(async move {
            while let Some(first) = queue.recv().await {
                let batch = gather(first, &mut queue);
                // In a task of its own, a panic costs one batch rather than the tenant's writer.
                let _ = tokio::spawn(committer.clone().commit_and_answer(batch)).await;
            }
        });
        sender
    }
}

fn gather(first: Box<dyn Run>, queue: &mut mpsc::UnboundedReceiver<Box<dyn Run>>) -> Vec<Box<dyn Run>> {
    let mut size = first.len();
    let mut batch = vec![first];
    while size < FULL_BATCH
        && let Ok(mut next) = queue.try_recv()
    {
        size += next.len();
        if !batch.last_mut().is_some_and(|last| last.absorb(&mut *next)) {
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
    async fn commit_and_answer(self, mut batch: Vec<Box<dyn Run>>) {
        let _timer = METRICS.commit_seconds.start_timer();
        match self.write(&mut batch).await {
            // Nothing was committed and one request may be to blame, so each tries alone.
            Err(error) if error.code == Code::Internal => {
                let requests: Vec<_> = batch.into_iter().flat_map(Run::split).collect();
                for (request, span) in requests {
                    let mut alone = vec![request];
                    async { self.finish(self.write(&mut alone).await, alone).await }.instrument(span).await;
                }
            }
            written => self.finish(written, batch).await,
        }
    }

    async fn write(&self, batch: &mut [Box<dyn Run>]) -> Result<Commit> {
        let mut commit = Commit::begin(&self.db, self.tenant).await?;
        for run in batch {
            // Each run sees what the one before has staged.
            commit.write_staged().await?;
            run.decide(&mut commit).await?;
        }
        commit.write_with_entries(&self.signers).await?;
        Ok(commit)
    }

    async fn finish(&self, written: Result<Commit>, batch: Vec<Box<dyn Run>>) {
        let committed = async { written?.finish().await }.await;
        if committed.as_ref().is_err_and(|error| error.code == Code::Unavailable) {
            self.db.doubt_writes();
        }
        batch.into_iter().for_each(|run| run.answer(&committed));
    }
}

/// Neighbouring requests with the same type of change, with that type erased.
trait Run: Any + Send {
    fn len(&self) -> usize;
    /// Takes over the requests of `other`, if they are of this type.
    fn absorb(&mut self, other: &mut dyn Run) -> bool;
    fn split(self: Box<Self>) -> Vec<(Box<dyn Run>, Span)>;
    fn decide<'a>(&'a mut self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>>;
    fn answer(self: Box<Self>, committed: &Result<()>);
}

struct Reply<C: Change> {
    to: oneshot::Sender<Result<Written<C>>>,
    /// So that the log names the request that an error belongs to.
    span: Span,
}

struct Requests<C: Change> {
    changes: Vec<C>,
    /// For each request, once it is decided.
    written: Vec<Written<C>>,
    /// Each request's number of changes, and where to answer.
    replies: Vec<(usize, Reply<C>)>,
}

impl<C: Change> Requests<C> {
    fn of(changes: Vec<C>, reply: Reply<C>) -> Self {
        Self { replies: vec![(changes.len(), reply)], changes, written: Vec::new() }
    }
}

impl<C: Change> Run for Requests<C> {
    fn len(&self) -> usize {
        self.changes.len()
    }

    fn absorb(&mut self, other: &mut dyn Run) -> bool {
        let Some(other) = (other as &mut dyn Any).downcast_mut::<Self>() else { return false };
        self.changes.append(&mut other.changes);
        self.replies.append(&mut other.replies);
        true
    }

    fn split(self: Box<Self>) -> Vec<(Box<dyn Run>, Span)> {
        let mut changes = self.changes.into_iter();
        let alone = |(count, reply): (usize, Reply<C>)| {
            let span = reply.span.clone();
            (Box::new(Self::of(changes.by_ref().take(count).collect(), reply)) as Box<dyn Run>, span)
        };
        self.replies.into_iter().map(alone).collect()
    }

    fn decide<'a>(&'a mut self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            commit.change_ends = vec![commit.entry_count()];
            let mut outcomes = C::decide_all(&self.changes, commit).await?.into_iter();
            let mut decided = 0;
            let written = |(count, _): &(usize, _)| {
                let entries = commit.change_ends[decided]..commit.change_ends[decided + count];
                decided += count;
                (outcomes.by_ref().take(*count).collect(), commit.entries(entries))
            };
            self.written = self.replies.iter().map(written).collect();
            Ok(())
        })
    }

    fn answer(self: Box<Self>, committed: &Result<()>) {
        let mut written = self.written.into_iter();
        for (_, reply) in self.replies {
            let _ = reply.to.send(committed.clone().map(|()| written.next().unwrap_or_default()));
        }
    }
}
