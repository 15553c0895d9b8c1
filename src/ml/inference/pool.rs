//! The thread pool that runs models, separate from the threads that serve requests.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::model::TenantId;
use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

const MAX_DEFAULT_THREADS: usize = 8;
/// For this long after a tenant's request, no other single tenant may occupy every thread.
const ACTIVE_TENANT_WINDOW: Duration = Duration::from_secs(10);
/// The most jobs that may be queued for each tenant and priority.
const MAX_WAITING: usize = 1 << 16;
/// The text in one batch, about 128 tokens. Larger batches are no faster, and a query must wait for the
/// running batch.
const BATCH_BYTES: usize = 600;

/// The priority of inference work, highest first.
#[derive(Clone, Copy, PartialEq)]
pub enum JobPriority {
    Query,
    Write,
    Background,
}

pub struct Input {
    pub text: String,
    pub second: Option<String>,
}

struct Job {
    model: Arc<bert::Model>,
    input: Input,
    reply: oneshot::Sender<Result<Vec<f32>>>,
}

impl Job {
    fn bytes(&self) -> usize {
        self.input.text.len() + self.input.second.as_ref().map_or(0, String::len)
    }
}

/// The queued jobs of one priority. Tenants are served round-robin, a batch at a time.
#[derive(Default)]
struct Queue(VecDeque<(TenantId, VecDeque<Job>)>);

impl Queue {
    fn tenant_jobs(&mut self, tenant: TenantId) -> &mut VecDeque<Job> {
        let place = self.0.iter().position(|(own, _)| *own == tenant).unwrap_or_else(|| {
            self.0.push_back((tenant, VecDeque::new()));
            self.0.len() - 1
        });
        &mut self.0[place].1
    }

    /// Takes a batch from the first tenant for which `may_run` holds, and moves that tenant to the back.
    fn next_batch(&mut self, may_run: impl Fn(TenantId) -> bool) -> Option<(TenantId, Vec<Job>)> {
        loop {
            let (tenant, mut jobs) =
                self.0.remove(self.0.iter().position(|(tenant, _)| may_run(*tenant))?)?;
            let mut batch = Vec::<Job>::new();
            let mut bytes = 0;
            while let Some(job) = jobs.pop_front_if(|next| {
                let fits = |first: &Job| {
                    Arc::ptr_eq(&first.model, &next.model) && bytes + next.bytes() <= BATCH_BYTES
                };
                batch.first().is_none_or(fits)
            }) {
                if !job.reply.is_closed() {
                    bytes += job.bytes();
                    batch.push(job);
                }
            }
            self.0.extend((!jobs.is_empty()).then_some((tenant, jobs)));
            if !batch.is_empty() {
                return Some((tenant, batch));
            }
        }
    }
}

#[derive(Default)]
struct State {
    queues: [Queue; 3],
    started: usize,
    /// The tenant of each batch that is running.
    running: Vec<TenantId>,
    /// When each tenant's requests last needed a model.
    last_asked: HashMap<TenantId, Instant>,
}

pub struct Pool {
    threads: usize,
    state: Mutex<State>,
    has_work: Condvar,
}

impl Pool {
    pub fn new(threads: Option<usize>) -> Arc<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_DEFAULT_THREADS);
        let threads = threads.filter(|threads| *threads > 0).unwrap_or_else(cores);
        Arc::new(Self { threads, state: Mutex::default(), has_work: Condvar::new() })
    }

    pub async fn run(
        self: &Arc<Self>,
        model: &Arc<bert::Model>,
        inputs: Vec<Input>,
        (tenant, priority): (TenantId, JobPriority),
    ) -> Result<Vec<Vec<f32>>> {
        let mut replies = Vec::with_capacity(inputs.len());
        {
            let mut state = self.state.lock();
            while state.started < self.threads {
                self.start_thread()?;
                state.started += 1;
            }
            if priority != JobPriority::Background {
                state.last_asked.insert(tenant, Instant::now());
            }
            let queue = state.queues[priority as usize].tenant_jobs(tenant);
            ensure!(queue.len() + inputs.len() <= MAX_WAITING, "too many texts are waiting for the model");
            for input in inputs {
                let (reply, receiver) = oneshot::channel();
                queue.push_back(Job { model: model.clone(), input, reply });
                replies.push(receiver);
                self.has_work.notify_one();
            }
        }
        let mut outputs = Vec::with_capacity(replies.len());
        for reply in replies {
            outputs.push(reply.await.context("the model crashed")??);
        }
        Ok(outputs)
    }

    /// Starts a worker as a rayon pool with one thread, because the matrix kernels spread over whichever
    /// rayon pool they run in.
    fn start_thread(self: &Arc<Self>) -> Result<()> {
        let pool = self.clone();
        let thread = rayon::ThreadPoolBuilder::new().num_threads(1).thread_name(|_| "inference".into());
        thread.build()?.spawn(move || {
            let mut finished = None;
            loop {
                let (tenant, batch) = pool.next_batch(finished);
                finished = Some(tenant);
                // A panic drops the batch's replies, which fails those callers and no others.
                catch_unwind(AssertUnwindSafe(|| run_batch(batch))).ok();
            }
        });
        Ok(())
    }

    /// Blocks until there is a batch to run. While other tenants are active, no tenant may occupy every
    /// thread, so that their queries need not wait for a batch to end.
    fn next_batch(&self, finished: Option<TenantId>) -> (TenantId, Vec<Job>) {
        let mut state = self.state.lock();
        if let Some(place) = state.running.iter().position(|tenant| Some(*tenant) == finished) {
            state.running.swap_remove(place);
        }
        loop {
            let State { queues, running, last_asked, .. } = &mut *state;
            last_asked.retain(|_, asked| asked.elapsed() < ACTIVE_TENANT_WINDOW);
            let may_run = |tenant: TenantId| {
                let own = running.iter().filter(|it| **it == tenant).count();
                own < (self.threads - 1).max(1) || last_asked.keys().all(|other| *other == tenant)
            };
            if let Some((tenant, batch)) = queues.iter_mut().find_map(|queue| queue.next_batch(may_run)) {
                running.push(tenant);
                return (tenant, batch);
            }
            self.has_work.wait_for(&mut state, ACTIVE_TENANT_WINDOW);
        }
    }
}

fn run_batch(batch: Vec<Job>) {
    let model = &batch[0].model;
    let tokens = batch.iter().map(|job| model.tokenize(&job.input.text, job.input.second.as_deref()));
    let mut outputs = tokens.collect::<Result<Vec<_>>>().and_then(|tokens| model.run(&tokens));
    for (index, job) in batch.into_iter().enumerate() {
        let output = outputs.as_mut().map(|outputs| std::mem::take(&mut outputs[index]));
        job.reply.send(output.map_err(|error| anyhow!("{error:#}"))).ok();
    }
}
