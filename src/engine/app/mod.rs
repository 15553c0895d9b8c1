//! The framework for operations: their declaration ([`Op`]), the process's shared state ([`App`]), and the
//! state of one request ([`RequestContext`]).

mod command;
mod input;
mod known_fields;
mod op;
mod op_id;
mod reply;
mod schema;
mod tenant_semaphore;
mod work_queue;

use std::collections::HashSet;
use std::sync::Arc;

use ai_memory_core::config::Config;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, UserScope, Zone};
use ai_memory_core::step;
use ai_memory_federation::mesh::{Mesh, QuorumOutcome};
use ai_memory_federation::replication::Store;
use ai_memory_ml::inference::Models;
use ai_memory_ml::llm::Llm;
use ai_memory_search::{Backlogs, Indexes};
use ai_memory_store::acl::tenants;
use ai_memory_store::auth::signing::attestation::Signed;
use ai_memory_store::auth::signing::trust;
use ai_memory_store::auth::{Authenticator, Caller, Identity, Surface};
use ai_memory_store::db::{Conn, Db};
use ai_memory_store::journal::{Change, CommitHook, Entry, HeadWatcher, NoChange, WithCommitHooks, Writer};
use ai_memory_store::tables::recalls;
use ai_memory_store::tables::usage::AccessBuffer;
use parking_lot::Mutex;
use tracing::Instrument;

use crate::hooks::OperatorHooks;
use schema::coerce;
use work_queue::WorkQueue;

pub use command::Command;
pub use input::{Input, NoInput, With, take_signed};
pub use known_fields::KnownFields;
pub use op::{ALL_PROJECTS, CHECKOUT, Method, OUTSIDE_A_PROJECT, Op, Route};
pub use op_id::OpId;
pub use reply::Reply;
pub use schema::{AnyJson, TypeSchema};
pub use tenant_semaphore::TenantSemaphore;

/// The state that all of a process's requests share: one store with its writer, caches, models and peers.
pub struct App {
    pub config: Config,
    pub db: Db,
    pub writer: Arc<Writer>,
    pub mesh: Arc<Mesh>,
    pub authenticator: Authenticator,
    pub hooks: OperatorHooks,
    pub indexes: Indexes,
    pub accesses: AccessBuffer,
    pub recalls: recalls::RecallLogBuffer,
    pub models: Models,
    pub llm: Option<Llm>,
    /// The recalled memories whose confidence is waiting to be decayed.
    pub decay_queue: WorkQueue,
    /// The stored memories that are waiting to be split into atoms.
    pub atomise_queue: WorkQueue,
    /// The ended sessions that are waiting for the LLM to review them.
    pub review_queue: WorkQueue,
    pub backlogs: Backlogs,
    /// Limits concurrent long scans, so that they cannot take every database connection.
    pub scan_permits: TenantSemaphore,
    pub heads: HeadWatcher,
    /// Limits the requests that long-poll for work, so that they leave capacity for the requests that create
    /// work.
    pub long_poll_permits: TenantSemaphore,
}

impl App {
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let location = config.store_location()?;
        let signers = trust::signers(&config)?;
        let db = Db::open(&location, &config.limits).await?;
        let writer = Arc::new(Writer::new(db.clone(), signers));
        let store = Store::new(&db, &writer, &config.storage);
        ai_memory_federation::replication::rebuild_stale_heads(&store).await?;
        Ok(Arc::new(Self {
            mesh: Mesh::new(&config, store)?,
            writer,
            authenticator: Authenticator::new(&config, &db),
            hooks: OperatorHooks::new(&config.hooks),
            indexes: Indexes::new(db.clone(), config.index_dir(&location, &db.site()), config.index.clone()),
            accesses: AccessBuffer::default(),
            recalls: recalls::RecallLogBuffer::default(),
            models: Models::new(&config),
            llm: Llm::new(&config),
            decay_queue: WorkQueue::default(),
            atomise_queue: WorkQueue::default(),
            review_queue: WorkQueue::default(),
            backlogs: Backlogs::default(),
            scan_permits: TenantSemaphore::new(1, 2),
            heads: HeadWatcher::default(),
            long_poll_permits: TenantSemaphore::new(32, usize::MAX),
            config,
            db,
        }))
    }

    /// Turns an authenticated identity into a caller with its current permissions.
    pub async fn authorize(
        &self,
        identity: Identity,
        surface: Surface,
        name: Option<&str>,
    ) -> Result<Caller> {
        self.authenticator.authorize(&self.config, &self.writer, identity, surface, name).await
    }

    /// Returns the caller in the tenant with this name or id. Only an operator may switch to a tenant other
    /// than its own.
    pub async fn switch_tenant(&self, caller: Caller, field: &str, tenant: &str) -> Result<Caller> {
        if caller.acl.tenant.matches_name_or_id(tenant) {
            return Ok(caller);
        }
        if !caller.is_operator() {
            let own = &caller.acl.tenant.name;
            return Err(Error::in_field(
                Code::Forbidden,
                field,
                format_args!("this credential is for `{own}` only"),
            ));
        }
        caller.with_acl(self.authenticator.acls.current(tenants::find(&self.db, tenant).await?.id).await?)
    }

    /// Writes a tenant's buffered access counts and recall log to the database.
    pub async fn flush_accesses(&self, tenant: TenantId) -> Result<()> {
        let (accesses, recalls) = tokio::join!(
            self.accesses.flush(tenant, &self.writer, self.config.ttl),
            self.recalls.save(tenant, &self.writer)
        );
        accesses.and(recalls)
    }

    /// Flushes the buffered accesses of every tenant. One tenant's failure does not stop the others.
    pub async fn flush_all_accesses(&self) -> Result<()> {
        let mut outcome = Ok(());
        for tenant in
            HashSet::<TenantId>::from_iter([self.accesses.tenants(), self.recalls.tenants()].concat())
        {
            outcome = outcome.and(self.flush_accesses(tenant).await);
        }
        outcome
    }
}

/// The context of one run of an operation. An operation reads and writes the store through it.
#[derive(Clone)]
pub struct RequestContext {
    pub app: Arc<App>,
    pub caller: Caller,
    /// The request's signature. An operation that writes content verifies it and stores it with the revision.
    pub signed: Option<Signed>,
    /// The project from which a read is made. The read covers this project unless it names a namespace.
    pub project: Option<String>,
    /// Whether the client runs in a folder that is no project. Its lists then cover the default namespace too.
    pub is_outside_a_project: bool,
    pub zone: Zone,
    /// The name of the operation that is running, which a signature covers. It is empty in background jobs.
    pub operation: &'static str,
    /// The commit hooks that run with each of the request's write transactions until one of its changes
    /// succeeds.
    commit_hooks: Arc<Mutex<Vec<Arc<dyn CommitHook>>>>,
    /// The journal entries that still have to be pushed to peers. They are collected only if federation is
    /// enabled.
    written: Arc<Mutex<Option<Written>>>,
}

/// The journal entries that a request has committed, which all belong to one tenant.
type Written = (TenantId, Vec<Entry>);

impl RequestContext {
    pub fn new(app: &Arc<App>, caller: Caller) -> Self {
        Self {
            app: app.clone(),
            caller,
            signed: None,
            project: None,
            is_outside_a_project: false,
            zone: Zone::default(),
            operation: "",
            commit_hooks: Arc::default(),
            written: Arc::default(),
        }
    }

    /// Returns a context for a part of this request, with its own caller and signature. It inherits the
    /// commit hooks, but hooks added to it do not affect this context.
    pub fn fork(&self, caller: Caller, signed: Option<Signed>) -> Self {
        Self {
            caller,
            signed,
            commit_hooks: Arc::new(Mutex::new(self.commit_hooks.lock().clone())),
            ..self.clone()
        }
    }

    /// Returns a context for background work that the process does in a tenant as the curator.
    pub async fn for_curator(app: &Arc<App>, tenant: TenantId) -> Result<Self> {
        Ok(Self::new(app, Caller::curator(&app.config, app.authenticator.acls.current(tenant).await?)?))
    }

    /// Returns this context with its caller writing on behalf of `owner`. See [`Caller::on_behalf_of`].
    pub fn on_behalf_of(&self, owner: &str) -> Self {
        Self { caller: self.caller.on_behalf_of(owner), ..self.clone() }
    }

    /// Returns this context for an administrative operation, in which an admin can access every owner's rows.
    pub fn with_admin_view(self) -> Self {
        Self { caller: self.caller.with_admin_view(), ..self }
    }

    /// Returns this context for upkeep that must reach the memories of every end user too.
    pub fn with_all_users(self) -> Self {
        Self { caller: self.caller.with_users(UserScope::All), ..self }
    }

    /// Returns this context switched to `tenant`. `field` is the input field that named the tenant, for error
    /// messages.
    pub async fn in_tenant(&self, field: &str, tenant: &str) -> Result<Self> {
        Ok(Self { caller: self.app.switch_tenant(self.caller.clone(), field, tenant).await?, ..self.clone() })
    }

    /// Adds a hook that is checked and applied in the write transaction of the request's next successful
    /// change.
    pub fn add_commit_hook(&self, commit_hook: impl CommitHook) {
        self.commit_hooks.lock().push(Arc::new(commit_hook));
    }

    /// Commits any hooks that have not run because the request changed nothing. This spends the request's
    /// signature, so that it cannot be replayed later with an effect.
    pub async fn flush_commit_hooks(&self) -> Result<()> {
        let has_commit_hooks = !self.commit_hooks.lock().is_empty();
        if has_commit_hooks { self.commit(NoChange).await } else { Ok(()) }
    }

    pub async fn read(&self) -> Result<Conn> {
        self.app.db.read(self.caller.tenant).await
    }

    pub async fn commit<C: Change>(&self, change: C) -> Result<C::Outcome> {
        self.commit_all(vec![change]).await?.remove(0)
    }

    /// Runs a command in a write transaction, with the caller's permissions as of that transaction.
    pub async fn execute<D: Command>(&self, command: D) -> Result<D::Outcome> {
        self.commit(command::CallerCommand(self.caller.clone(), command)).await
    }

    pub async fn commit_all<C: Change>(&self, changes: Vec<C>) -> Result<Vec<Result<C::Outcome>>> {
        let commit_hooks = self.commit_hooks.lock().clone();
        if commit_hooks.is_empty() {
            return self.write(changes).await;
        }
        let outcomes = self.write(vec![WithCommitHooks { hooks: commit_hooks, changes }]).await?.remove(0)?;
        if outcomes.iter().any(Result::is_ok) {
            self.commit_hooks.lock().clear();
        }
        Ok(outcomes)
    }

    async fn write<C: Change>(&self, changes: Vec<C>) -> Result<Vec<Result<C::Outcome>>> {
        let (outcomes, entries) = self.app.writer.commit_all(self.caller.tenant, changes).await?;
        self.queue_for_replication(entries);
        Ok(outcomes)
    }

    /// Adds journal entries to those that [`Self::replicate`] pushes to a quorum of peers.
    pub fn queue_for_replication(&self, entries: Vec<Entry>) {
        if self.app.mesh.is_enabled() && !entries.is_empty() {
            self.written.lock().get_or_insert((self.caller.tenant, Vec::new())).1.extend(entries);
        }
    }

    /// Pushes this request's writes to the peers, and waits for the quorum.
    pub async fn replicate(&self) -> Option<QuorumOutcome> {
        let (tenant, entries) = self.written.lock().take()?;
        self.app.mesh.replicate(tenant, &entries).instrument(step!("quorum")).await
    }

    /// Returns the requested page size, or else `default`, capped at the configured maximum.
    pub fn page_size(&self, asked: Option<usize>, default: usize) -> usize {
        asked.unwrap_or(default).min(self.app.config.limits.max_page_size)
    }
}

/// The memory id used in operations' examples.
pub const EXAMPLE_ID: &str = "0b7e5c1a-52d4-4c6e-9a31-7f2d8c4b6e10";
pub const OTHER_EXAMPLE_ID: &str = "7c1d9e42-08b3-4f5a-b6d7-2e9a1c3f5b80";
