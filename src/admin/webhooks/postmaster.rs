//! Keeps a courier running for each subscription, in one process of the site at a time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::App;
use ai_memory_store::journal::{self, Cursor};
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

use super::courier::{Courier, Office};
use super::sender::Sender;
use super::subscriptions;

/// After a crash, delivery goes on within this.
const TERM: Duration = Duration::from_secs(9);
const CONCURRENT_READS: usize = 2;

pub struct Postmaster {
    app: Arc<App>,
    /// Made when it is first needed, since it loads the system's certificates.
    office: Option<Arc<Office>>,
    tenants: HashMap<TenantId, Round>,
}

/// One tenant's subscriptions, each with its courier if it has one.
struct Round {
    head: watch::Sender<Cursor>,
    couriers: HashMap<String, Option<AbortOnDropHandle<()>>>,
}

impl Postmaster {
    pub fn new(app: &Arc<App>) -> Self {
        Self { app: app.clone(), office: None, tenants: HashMap::new() }
    }

    /// Tells the couriers of new entries, and starts and stops them.
    pub async fn make_rounds(&mut self) -> Result<()> {
        let holds_the_job = self.follow_journals().await;
        for (tenant, Round { head, couriers }) in &mut self.tenants {
            for (id, courier) in couriers {
                let office = self.office.clone().filter(|_| matches!(holds_the_job, Ok(true)));
                let start = |office| {
                    AbortOnDropHandle::new(tokio::spawn(
                        Courier::new(office, *tenant, id).run(head.subscribe()),
                    ))
                };
                *courier = office.map(|office| {
                    courier.take().filter(|it| !it.is_finished()).unwrap_or_else(|| start(office))
                });
            }
        }
        holds_the_job.map(drop)
    }

    /// Subscribing is journalled, so a tenant whose head has not moved has the subscriptions that it had.
    async fn follow_journals(&mut self) -> Result<bool> {
        let heads: HashMap<TenantId, Cursor> = journal::heads(&self.app.db).await?.into_iter().collect();
        self.tenants.retain(|tenant, _| heads.contains_key(tenant));
        for (tenant, head) in heads {
            let round = self
                .tenants
                .entry(tenant)
                .or_insert_with(|| Round { head: watch::Sender::default(), couriers: HashMap::new() });
            if *round.head.borrow() != head {
                let ids = subscriptions::ids(&mut self.app.db.read(tenant).await?).await?;
                round.couriers =
                    ids.into_iter().map(|id| (id.clone(), round.couriers.remove(&id).flatten())).collect();
                round.head.send_replace(head);
            }
        }
        if self.tenants.values().all(|round| round.couriers.is_empty()) {
            return Ok(false);
        }
        if self.office.is_none() {
            let sender = Sender::new(&self.app.config)
                .map_err(|cause| Error::new(Code::Unavailable, format!("{cause:#}")))?;
            self.office = Some(Arc::new(Office {
                app: self.app.clone(),
                sender,
                reads: Semaphore::new(CONCURRENT_READS),
            }));
        }
        self.app.db.holds_job("webhooks", TERM).await
    }
}
