//! Holds a lazily loaded model, and retries with backoff if it fails.

use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::backoff::Backoff;
use ai_memory_core::string_enum;
use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::Instant;

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), max: Duration::from_secs(300) };

string_enum! {
    /// A model's state. `off` means disabled by choice. An `unavailable` model is retried automatically, and
    /// the log says why it failed.
    ModelState { Off, Loading, Ready, Unavailable }
}

enum State<T> {
    Idle,
    Loading {
        since: Instant,
    },
    Ready(Arc<T>),
    /// The model is unavailable. `retry_at` is `None` while a retry runs, and requests do not wait for a
    /// retry.
    Failed {
        /// How many attempts in a row have failed.
        failures: u32,
        retry_at: Option<Instant>,
        problem: String,
    },
}

type Loader<T> = Box<dyn Fn(String) -> BoxFuture<'static, Result<T>> + Send + Sync>;

pub struct ModelSlot<T> {
    pub name: String,
    load: Loader<T>,
    state: watch::Sender<State<T>>,
}

impl<T: Send + Sync + 'static> ModelSlot<T> {
    pub(super) fn new<F>(name: &str, load: impl Fn(String) -> F + Send + Sync + 'static) -> Arc<Self>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let load: Loader<T> = Box::new(move |name| load(name).boxed());
        Arc::new(Self { name: name.to_owned(), load, state: watch::Sender::new(State::Idle) })
    }

    /// Starts loading the model, unless it is loaded, is loading, or is still backing off after a failure.
    pub fn start_loading(self: &Arc<Self>) {
        let now = Instant::now();
        let must_load = self.state.send_if_modified(|state| match state {
            State::Idle => {
                *state = State::Loading { since: now };
                true
            }
            State::Failed { retry_at, .. } => retry_at.take_if(|due| *due <= now).is_some(),
            State::Loading { .. } | State::Ready(_) => false,
        });
        if must_load {
            let slot = self.clone();
            tokio::spawn(async move {
                match (slot.load)(slot.name.clone()).await {
                    Ok(model) => {
                        tracing::info!("the model {} is ready", slot.name);
                        slot.state.send_replace(State::Ready(Arc::new(model)));
                    }
                    Err(error) => slot.fail(&error),
                }
            });
        }
    }

    /// Returns the model if it is ready. It waits for a first load, but only until `max_wait` after that load
    /// began.
    pub async fn get(self: &Arc<Self>, max_wait: Option<Duration>) -> Option<Arc<T>> {
        self.start_loading();
        let State::Loading { since } = *self.state.borrow() else { return self.ready() };
        let mut changes = self.state.subscribe();
        let settled = changes.wait_for(|state| !matches!(state, State::Loading { .. })).map(drop);
        match max_wait {
            Some(max_wait) => tokio::time::timeout_at(since + max_wait, settled).await.unwrap_or(()),
            None => settled.await,
        }
        self.ready()
    }

    pub fn ready(&self) -> Option<Arc<T>> {
        match &*self.state.borrow() {
            State::Ready(model) => Some(model.clone()),
            _ => None,
        }
    }

    /// Takes the model out of service until a retry succeeds.
    pub fn fail(&self, error: &anyhow::Error) {
        let problem = format!("{error:#}");
        self.state.send_modify(|state| {
            let (earlier, is_news) = match state {
                // The failure is already recorded: other requests that were in flight report the same outage.
                State::Failed { retry_at: Some(_), .. } => return,
                State::Failed { failures, problem: before, .. } => (*failures, *before != problem),
                _ => (0, true),
            };
            if is_news {
                tracing::warn!("going on without the model {}, which is unavailable: {problem}", self.name);
            }
            *state = State::Failed {
                failures: earlier.saturating_add(1),
                retry_at: Some(Instant::now() + BACKOFF.delay(earlier)),
                problem,
            };
        });
    }

    pub fn state(&self) -> ModelState {
        match *self.state.borrow() {
            State::Idle | State::Loading { .. } => ModelState::Loading,
            State::Ready(_) => ModelState::Ready,
            State::Failed { .. } => ModelState::Unavailable,
        }
    }

    pub fn problem(&self) -> Option<String> {
        match &*self.state.borrow() {
            State::Failed { problem, .. } => Some(problem.clone()),
            _ => None,
        }
    }
}
