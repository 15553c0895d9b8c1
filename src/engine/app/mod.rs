//! What every operation is made of, and what it runs against.

mod decree;
mod errands;
mod input;
mod known_fields;
mod op;
mod schema;
mod turns;

use std::collections::HashSet;
use std::sync::Arc;

use ai_memory_core::config::Config;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, Zone};
use ai_memory_core::step;
use ai_memory_federation::mesh::{Mesh, Tally};
use ai_memory_federation::replication::Store;
use ai_memory_ml::inference::Models;
use ai_memory_ml::llm::Llm;
use ai_memory_search::{Backlogs, Indexes};
use ai_memory_store::acl::tenants;
use ai_memory_store::auth::signing::attestation::Signed;
use ai_memory_store::auth::signing::trust;
use ai_memory_store::auth::{Caller, Gate, Pass, Surface};
use ai_memory_store::db::{Conn, Db};
use ai_memory_store::journal::{Change, Entry, Heads, NoChange, Ridden, Rider, Writer};
use ai_memory_store::tables::recalls;
use ai_memory_store::tables::usage::Accesses;
use parking_lot::Mutex;
use tracing::Instrument;

use crate::hooks::Hooks;
use errands::Errands;
use schema::coerce;

pub use decree::Decree;
pub use input::{Input, Nothing, With, take_signed};
pub use known_fields::KnownFields;
pub use op::{ALL_PROJECTS, CHECKOUT, Method, Op, Route};
pub use schema::{AnyJson, Described};
pub use turns::Turns;

/// One process's handle on one store.
pub struct App {
    pub config: Config,
    pub db: Db,
    pub writer: Arc<Writer>,
    pub mesh: Arc<Mesh>,
    pub gate: Gate,
    pub hooks: Hooks,
    pub indexes: Indexes,
    pub accesses: Accesses,
    pub recalls: recalls::Unsaved,
    pub models: Models,
    pub llm: Option<Llm>,
    /// The memories that were recalled, and whose confidence is to decay for that.
    pub decaying: Errands,
    /// Those that were stored, and are to be split into atoms.
    pub atomising: Errands,
    /// The sessions that have ended, and that the LLM is to go over.
    pub reviewing: Errands,
    pub backlogs: Backlogs,
    /// Keeps long scans from taking every connection to the database.
    pub scans: Turns,
    pub heads: Heads,
    /// Of requests that wait for work, so that they leave turns for those that would make some.
    pub waiters: Turns,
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
            gate: Gate::new(&config, &db),
            hooks: Hooks::new(&config.hooks),
            indexes: Indexes::new(db.clone(), config.index_dir(&location, &db.site()), config.index.clone()),
            accesses: Accesses::default(),
            recalls: recalls::Unsaved::default(),
            models: Models::new(&config),
            llm: Llm::new(&config),
            decaying: Errands::default(),
            atomising: Errands::default(),
            reviewing: Errands::default(),
            backlogs: Backlogs::default(),
            scans: Turns::new(1, 2),
            heads: Heads::default(),
            waiters: Turns::new(32, usize::MAX),
            config,
            db,
        }))
    }

    /// The caller behind a pass, with its rights as they are now.
    pub async fn admit(&self, pass: Pass, surface: Surface, name: Option<&str>) -> Result<Caller> {
        self.gate.admit((&self.config, &self.writer), pass, surface, name).await
    }

    /// The caller in the tenant with this name or id. Only an operator can be in any but its own.
    pub async fn enter(&self, caller: Caller, field: &str, tenant: &str) -> Result<Caller> {
        if caller.roster.tenant.is_called(tenant) {
            return Ok(caller);
        }
        if !caller.is_operator() {
            let own = &caller.roster.tenant.name;
            return Err(Error::in_field(
                Code::Forbidden,
                field,
                format_args!("this credential is for `{own}` only"),
            ));
        }
        caller.under(self.gate.rosters.current(tenants::find(&self.db, tenant).await?.id).await?)
    }

    /// Writes down what a tenant's recalls have noted.
    pub async fn fold_accesses(&self, tenant: TenantId) -> Result<()> {
        let (accesses, recalls) = tokio::join!(
            self.accesses.fold(tenant, &self.writer, self.config.ttl),
            self.recalls.save(tenant, &self.writer)
        );
        accesses.and(recalls)
    }

    /// One tenant's failure costs no other its turn.
    pub async fn fold_all_accesses(&self) -> Result<()> {
        let mut outcome = Ok(());
        for tenant in
            HashSet::<TenantId>::from_iter([self.accesses.tenants(), self.recalls.tenants()].concat())
        {
            outcome = outcome.and(self.fold_accesses(tenant).await);
        }
        outcome
    }
}

/// One run of an operation. Nothing reaches a store without one.
#[derive(Clone)]
pub struct Call {
    pub app: Arc<App>,
    pub caller: Caller,
    /// The request's signature, for an operation that writes content to verify and keep.
    pub signed: Option<Signed>,
    /// The project that a read is made from, and covers unless it names a namespace.
    pub project: Option<String>,
    pub zone: Zone,
    /// Until one of its changes lands.
    riders: Arc<Mutex<Vec<Arc<dyn Rider>>>>,
    /// Kept only if there are peers to tell.
    written: Arc<Mutex<Option<Written>>>,
}

/// What a call has committed, which is all in one tenant.
type Written = (TenantId, Vec<Entry>);

impl Call {
    pub fn new(app: &Arc<App>, caller: Caller) -> Self {
        Self {
            app: app.clone(),
            caller,
            signed: None,
            project: None,
            zone: Zone::default(),
            riders: Arc::default(),
            written: Arc::default(),
        }
    }

    /// A part of this call, for this caller. Riders that it takes on are its own.
    pub fn branch(&self, caller: Caller, signed: Option<Signed>) -> Self {
        Self { caller, signed, riders: Arc::new(Mutex::new(self.riders.lock().clone())), ..self.clone() }
    }

    /// What a process does in a tenant of its own accord.
    pub async fn of_the_curator(app: &Arc<App>, tenant: TenantId) -> Result<Self> {
        Ok(Self::new(app, Caller::curator(&app.config, app.gate.rosters.current(tenant).await?)?))
    }

    /// See [`Caller::for_owner`].
    pub fn for_owner(&self, owner: &str) -> Self {
        Self { caller: self.caller.for_owner(owner), ..self.clone() }
    }

    /// The same call in an administrative operation.
    pub fn overseeing(self) -> Self {
        Self { caller: self.caller.overseeing(), ..self }
    }

    /// The same call in the tenant that a field of its input names.
    pub async fn entering(&self, field: &str, tenant: &str) -> Result<Self> {
        Ok(Self { caller: self.app.enter(self.caller.clone(), field, tenant).await?, ..self.clone() })
    }

    pub fn carry(&self, rider: impl Rider) {
        self.riders.lock().push(Arc::new(rider));
    }

    /// A request that found nothing to change must not find something when it is replayed.
    pub async fn land_riders(&self) -> Result<()> {
        let has_riders = !self.riders.lock().is_empty();
        if has_riders { self.commit(NoChange).await } else { Ok(()) }
    }

    pub async fn read(&self) -> Result<Conn> {
        self.app.db.read(self.caller.tenant).await
    }

    pub async fn commit<C: Change>(&self, change: C) -> Result<C::Outcome> {
        self.commit_all(vec![change]).await?.remove(0)
    }

    /// Commits a change that is decided for the caller as it then stands.
    pub async fn decide<D: Decree>(&self, decree: D) -> Result<D::Outcome> {
        self.commit(decree::By(self.caller.clone(), decree)).await
    }

    pub async fn commit_all<C: Change>(&self, changes: Vec<C>) -> Result<Vec<Result<C::Outcome>>> {
        let riders = self.riders.lock().clone();
        if riders.is_empty() {
            return self.write(changes).await;
        }
        let outcomes = self.write(vec![Ridden { riders, changes }]).await?.remove(0)?;
        if outcomes.iter().any(Result::is_ok) {
            self.riders.lock().clear();
        }
        Ok(outcomes)
    }

    async fn write<C: Change>(&self, changes: Vec<C>) -> Result<Vec<Result<C::Outcome>>> {
        let (outcomes, entries) = self.app.writer.commit_all(self.caller.tenant, changes).await?;
        self.owe_peers(entries);
        Ok(outcomes)
    }

    /// Counts these towards what the call must have a quorum for.
    pub fn owe_peers(&self, entries: Vec<Entry>) {
        if self.app.mesh.is_enabled() && !entries.is_empty() {
            self.written.lock().get_or_insert((self.caller.tenant, Vec::new())).1.extend(entries);
        }
    }

    /// Sends the peers what this call has written, and waits for its quorum.
    pub async fn replicate(&self) -> Option<Tally> {
        let (tenant, entries) = self.written.lock().take()?;
        self.app.mesh.replicate(tenant, &entries).instrument(step!("quorum")).await
    }

    /// The length of a page: what was asked for, else `default`, and never more than the limit.
    pub fn page_size(&self, asked: Option<usize>, default: usize) -> usize {
        asked.unwrap_or(default).min(self.app.config.limits.max_page_size)
    }
}

/// The id in the examples of operations.
pub const EXAMPLE_ID: &str = "0b7e5c1a-52d4-4c6e-9a31-7f2d8c4b6e10";
pub const OTHER_EXAMPLE_ID: &str = "7c1d9e42-08b3-4f5a-b6d7-2e9a1c3f5b80";
