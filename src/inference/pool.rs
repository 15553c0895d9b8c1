//! The threads that run models, apart from those that serve requests.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

const MAX_DEFAULT_THREADS: usize = 8;
const MAX_WAITING: usize = 1 << 16;
/// About 128 tokens. Larger batches are no faster, and a query must wait for the running one.
const BATCH_BYTES: usize = 600;

/// The order in which waiting work is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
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

#[derive(Default)]
struct State {
    queues: [VecDeque<Job>; 3],
    started: usize,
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
        urgency: Urgency,
    ) -> Result<Vec<Vec<f32>>> {
        let mut replies = Vec::with_capacity(inputs.len());
        {
            let mut state = self.state.lock();
            while state.started < self.threads {
                self.start_thread()?;
                state.started += 1;
            }
            let queue = &mut state.queues[urgency as usize];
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

    /// The matrix kernels spread over the rayon pool that they run in, so each thread is one alone.
    fn start_thread(self: &Arc<Self>) -> Result<()> {
        let pool = self.clone();
        let thread = rayon::ThreadPoolBuilder::new().num_threads(1).thread_name(|_| "inference".into());
        thread.build()?.spawn(move || {
            loop {
                let batch = pool.next_batch();
                // A panic drops the batch's replies, which fails those callers and no others.
                catch_unwind(AssertUnwindSafe(|| answer(batch))).ok();
            }
        });
        Ok(())
    }

    fn next_batch(&self) -> Vec<Job> {
        let mut state = self.state.lock();
        loop {
            let Some(queue) = state.queues.iter_mut().find(|queue| !queue.is_empty()) else {
                self.has_work.wait(&mut state);
                continue;
            };
            let (mut batch, mut bytes) = (Vec::<Job>::new(), 0);
            while let Some(job) = queue.pop_front_if(|next| {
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
            if !batch.is_empty() {
                return batch;
            }
        }
    }
}

fn answer(batch: Vec<Job>) {
    let model = &batch[0].model;
    let tokens = batch.iter().map(|job| model.tokenize(&job.input.text, job.input.second.as_deref()));
    let mut outputs = tokens.collect::<Result<Vec<_>>>().and_then(|tokens| model.run(&tokens));
    for (index, job) in batch.into_iter().enumerate() {
        let output = outputs.as_mut().map(|outputs| std::mem::take(&mut outputs[index]));
        job.reply.send(output.map_err(|error| anyhow!("{error:#}"))).ok();
    }
}
