//! Keeps a delivery worker running for each subscription. A lease limits this to one of the site's processes
//! at a time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::App;
use ai_memory_store::journal::{self, Cursor};
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

use super::sender::Sender;
use super::subscriptions;
use super::worker::{DeliveryContext, DeliveryWorker};

/// The length of the lease on webhook delivery. After a crash, another process takes over within this time.
const LEASE: Duration = Duration::from_secs(9);
const CONCURRENT_READS: usize = 2;

/// Starts and stops the delivery workers as subscriptions come and go.
pub struct Dispatcher {
    app: Arc<App>,
    /// The workers' shared state. It is created on first use, because that loads the system's certificates.
    context: Option<Arc<DeliveryContext>>,
    tenants: HashMap<TenantId, TenantWorkers>,
}

/// One tenant's subscriptions, each with its worker if one is running.
struct TenantWorkers {
    head: watch::Sender<Cursor>,
    workers: HashMap<String, Option<AbortOnDropHandle<()>>>,
}

impl Dispatcher {
    pub fn new(app: &Arc<App>) -> Self {
        Self { app: app.clone(), context: None, tenants: HashMap::new() }
    }

    /// Notifies the workers of new journal entries, and starts or stops workers to match the subscriptions
    /// and the lease.
    pub async fn reconcile(&mut self) -> Result<()> {
        let holds_lease = self.refresh_subscriptions().await;
        for (tenant, TenantWorkers { head, workers }) in &mut self.tenants {
            for (id, worker) in workers {
                let context = self.context.clone().filter(|_| matches!(holds_lease, Ok(true)));
                let start = |context| {
                    AbortOnDropHandle::new(tokio::spawn(
                        DeliveryWorker::new(context, *tenant, id).run(head.subscribe()),
                    ))
                };
                *worker = context.map(|context| {
                    worker.take().filter(|it| !it.is_finished()).unwrap_or_else(|| start(context))
                });
            }
        }
        holds_lease?;
        Ok(())
    }

    /// Reloads the subscriptions of each tenant whose journal has advanced, and returns whether this process
    /// holds the delivery lease. Subscribing is journalled, so the other tenants' subscriptions cannot have
    /// changed.
    async fn refresh_subscriptions(&mut self) -> Result<bool> {
        let heads: HashMap<TenantId, Cursor> = journal::heads(&self.app.db).await?.into_iter().collect();
        self.tenants.retain(|tenant, _| heads.contains_key(tenant));
        for (tenant, head) in heads {
            let tenant_workers = self
                .tenants
                .entry(tenant)
                .or_insert_with(|| TenantWorkers { head: watch::Sender::default(), workers: HashMap::new() });
            if *tenant_workers.head.borrow() != head {
                let ids = subscriptions::ids(&mut self.app.db.read(tenant).await?).await?;
                tenant_workers.workers = ids
                    .into_iter()
                    .map(|id| (id.clone(), tenant_workers.workers.remove(&id).flatten()))
                    .collect();
                tenant_workers.head.send_replace(head);
            }
        }
        if self.tenants.values().all(|tenant_workers| tenant_workers.workers.is_empty()) {
            return Ok(false);
        }
        if self.context.is_none() {
            let sender = Sender::new(&self.app.config)
                .map_err(|cause| Error::new(Code::Unavailable, format!("{cause:#}")))?;
            self.context = Some(Arc::new(DeliveryContext {
                app: self.app.clone(),
                sender,
                reads: Semaphore::new(CONCURRENT_READS),
            }));
        }
        self.app.db.acquire_job_lease("webhooks", LEASE).await
    }
}
