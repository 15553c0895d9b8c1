//! What every operation is made of, and what it runs against.

mod input;
mod op;
mod schema;

use std::sync::Arc;

use parking_lot::Mutex;

pub use input::{Input, Nothing, With, take_signed};
pub use op::{Method, Op, Route};
pub use schema::Described;
use schema::coerce;

use crate::access::Caller;
use crate::access::attestation::{Signed, Spend};
use crate::access::key_files::KeyFiles;
use crate::config::Config;
use crate::db::{Conn, Db};
use crate::error::Result;
use crate::inference::Models;
use crate::journal::{Change, NoChange, Writer};
use crate::model::Proof;
use crate::records::recalls;
use crate::records::usage::Accesses;
use crate::search::{Backlogs, Indexes};

/// One process's handle on one store.
pub struct App {
    pub config: Config,
    pub db: Db,
    pub writer: Writer,
    pub indexes: Indexes,
    pub accesses: Accesses,
    pub recalls: recalls::Unsaved,
    pub models: Models,
    pub backlogs: Backlogs,
}

impl App {
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let location = config.store_location()?;
        let db = Db::open(&location).await?;
        let key_files = KeyFiles::new(&config);
        let site_key = move || {
            let key = key_files.and_then(|files| files.site_key());
            key.inspect_err(|error| tracing::warn!("the journal continues unsigned: {error:#}")).ok()
        };
        Ok(Arc::new(Self {
            writer: Writer::new(db.clone(), site_key),
            indexes: Indexes::new(db.clone(), config.index_dir(&location, db.site()), config.index.clone()),
            accesses: Accesses::default(),
            recalls: recalls::Unsaved::default(),
            models: Models::new(&config),
            backlogs: Backlogs::default(),
            config,
            db,
        }))
    }

    /// Writes down what recalls have noted.
    pub async fn fold_accesses(&self) -> Result<()> {
        let (accesses, recalls) =
            tokio::join!(self.accesses.fold(&self.writer, self.config.ttl), self.recalls.save(&self.writer));
        accesses.and(recalls)
    }
}

/// One run of an operation. Nothing reaches a store without one.
#[derive(Clone)]
pub struct Call {
    pub app: Arc<App>,
    pub caller: Caller,
    /// The request's signature, for an operation that writes content to verify and keep.
    pub signed: Option<Signed>,
    /// The signature of any other write, until one of its changes lands.
    unspent: Arc<Mutex<Option<Proof>>>,
}

impl Call {
    pub fn new(app: &Arc<App>, caller: Caller, signed: Option<Signed>) -> Self {
        Self { app: app.clone(), caller, signed, unspent: Arc::default() }
    }

    /// The same call in an administrative operation.
    pub fn overseeing(self) -> Self {
        Self { caller: self.caller.overseeing(), ..self }
    }

    pub fn spend_with_first_change(&self, proof: Option<Proof>) {
        *self.unspent.lock() = proof;
    }

    /// A request that found nothing to change must not find something when it is replayed.
    pub async fn spend_if_unspent(&self) -> Result<()> {
        let is_unspent = self.unspent.lock().is_some();
        if is_unspent { self.commit(NoChange).await } else { Ok(()) }
    }

    pub async fn read(&self) -> Result<Conn> {
        self.app.db.read(self.caller.tenant).await
    }

    pub async fn commit<C: Change>(&self, change: C) -> Result<C::Outcome> {
        self.commit_all(vec![change]).await?.remove(0)
    }

    pub async fn commit_all<C: Change>(&self, changes: Vec<C>) -> Result<Vec<Result<C::Outcome>>> {
        let (writer, tenant) = (&self.app.writer, self.caller.tenant);
        let Some(proof) = self.unspent.lock().clone() else {
            return writer.commit_all(tenant, changes).await;
        };
        let outcomes = writer.commit(tenant, Spend { proof, changes }).await?;
        self.unspent.lock().take_if(|_| outcomes.iter().any(Result::is_ok));
        Ok(outcomes)
    }

    /// The length of a page: what was asked for, else `default`, and never more than the limit.
    pub fn page_size(&self, asked: Option<usize>, default: usize) -> usize {
        asked.unwrap_or(default).min(self.app.config.limits.max_page_size)
    }
}
