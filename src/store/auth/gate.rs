//! From the secret that a request presents to its [`Caller`], in two steps.
//!
//! [`Gate::recognise`] costs no query for a credential that it has seen, so a flood can be counted
//! against its tenant and shed first. [`Gate::admit`] then asks the database, so a revocation holds
//! on every replica from the moment that it is acknowledged.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::config::Config;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::enrolment::Enrol;
use super::pass::{Basis, Holder};
use super::tokens::Issuers;
use super::{Caller, Credential, Pass, Surface};
use crate::acl::{Roster, Rosters, api_keys, tenants};
use crate::db::Db;
use crate::journal::Writer;

/// Strangers get no more of the database's connections than this.
const CONCURRENT_LOOKUPS: usize = 2;
/// A name can pass to a new tenant once its first is erased.
const NAME_LIFETIME: Duration = Duration::from_secs(1);

pub struct Gate {
    db: Db,
    pub rosters: Rosters,
    shared_secrets: Vec<(blake3::Hash, Credential)>,
    issuers: Issuers,
    /// A key's tenant never changes.
    tenants_by_key: Mutex<HashMap<String, TenantId>>,
    tenants_by_name: Mutex<HashMap<String, (TenantId, Instant)>>,
    key_lookups: Semaphore,
    /// Apart, so that invented keys cannot hold up those who have a token.
    name_lookups: Semaphore,
}

impl Gate {
    pub fn new(config: &Config, db: &Db) -> Self {
        let shared = [
            (&config.auth.operator_token, Credential::OperatorToken),
            (&config.api_key, Credential::FleetKey),
            (&config.auth.launch_token, Credential::Local),
        ];
        let hashed = |(secret, credential): (&Option<String>, _)| {
            Some((blake3::hash(secret.as_ref()?.as_bytes()), credential))
        };
        Self {
            db: db.clone(),
            rosters: Rosters::new(db.clone()),
            shared_secrets: shared.into_iter().filter_map(hashed).collect(),
            issuers: Issuers::new(&config.auth.issuers),
            tenants_by_key: Mutex::default(),
            tenants_by_name: Mutex::default(),
            key_lookups: Semaphore::new(CONCURRENT_LOOKUPS),
            name_lookups: Semaphore::new(1),
        }
    }

    /// Whether a credential is known to exist. Once true, it stays so.
    pub fn is_guarded(&self) -> bool {
        !self.shared_secrets.is_empty() || !self.issuers.is_empty() || self.rosters.has_keys()
    }

    /// Why the keys of some issuers cannot be had.
    pub async fn issuer_problems(&self) -> Vec<String> {
        self.issuers.problems().await
    }

    pub async fn recognise(&self, secret: Option<&str>) -> Result<Pass> {
        let Some(secret) = secret else { return self.unguarded_or(missing) };
        // BLAKE3 hashes compare in constant time, and hide the secret's length.
        let hash = blake3::hash(secret.as_bytes());
        if let Some((_, credential)) = self.shared_secrets.iter().find(|(known, _)| *known == hash) {
            return Ok(Pass::shared(*credential));
        }
        if let Some(id) = api_keys::id_in(secret) {
            return self.issued_key(id, secret).await?.ok_or_else(wrong);
        }
        if self.issuers.is_empty() || secret.matches('.').count() != 2 {
            return self.unguarded_or(wrong);
        }
        let (tenant, pass) = self.issuers.verify(secret).await?;
        let unknown = |error: Error| match error.code {
            Code::NotFound => {
                Error::forbidden(format!("the token is for the tenant `{tenant}`, which does not exist"))
            }
            _ => error,
        };
        Ok(Pass { tenant: self.tenant_named(&tenant).await.map_err(unknown)?, ..pass })
    }

    fn unguarded_or(&self, refusal: fn() -> Error) -> Result<Pass> {
        if self.is_guarded() { Err(refusal()) } else { Ok(Pass::shared(Credential::Keyless)) }
    }

    async fn issued_key(&self, id: &str, secret: &str) -> Result<Option<Pass>> {
        let pass_by = |roster: Arc<Roster>| {
            let key = roster.keys.get(id).filter(|key| key.is(secret))?;
            let holder = Holder {
                principal: key.principal.clone(),
                role: key.role,
                basis: Basis::Key { id: id.to_owned() },
            };
            let pass =
                Pass { tenant: roster.tenant.id, holder: Some(holder), ..Pass::shared(Credential::ApiKey) };
            // A lapsed key need not take up its tenant's share.
            Some(if key.lapse().is_some() {
                pass.check(&roster, &key.principal).map(|()| pass)
            } else {
                Ok(pass)
            })
        };
        let known = self.tenants_by_key.lock().get(id).copied();
        if let Some(roster) = known.and_then(|tenant| self.rosters.known(tenant)) {
            return match pass_by(roster.clone()) {
                Some(Ok(pass)) => Ok(Some(pass)),
                // A restore may have brought it back.
                _ => pass_by(self.rosters.recent(roster.tenant.id).await?).transpose(),
            };
        }
        let _turn = self.key_lookups.acquire().await;
        let Some(tenant) = api_keys::tenant_of(&self.db, id).await? else { return Ok(None) };
        let roster = self.rosters.current(tenant).await?;
        self.tenants_by_key.lock().insert(id.to_owned(), tenant);
        pass_by(roster).transpose()
    }

    async fn tenant_named(&self, name: &str) -> Result<TenantId> {
        let known = || {
            let (tenant, found) = *self.tenants_by_name.lock().get(name)?;
            (found.elapsed() < NAME_LIFETIME).then_some(tenant)
        };
        if let Some(tenant) = known() {
            return Ok(tenant);
        }
        let _turn = self.name_lookups.acquire().await;
        if let Some(tenant) = known() {
            return Ok(tenant);
        }
        let tenant = tenants::find(&self.db, name).await?.id;
        self.tenants_by_name.lock().insert(name.to_owned(), (tenant, Instant::now()));
        Ok(tenant)
    }

    pub async fn admit(
        &self,
        (config, writer): (&Config, &Writer),
        mut pass: Pass,
        surface: Surface,
        name: Option<&str>,
    ) -> Result<Caller> {
        let mut roster = self.rosters.current(pass.tenant).await?;
        self.refuse_if_keyless(&pass)?;
        if let Some(enrolment) = Enrol::due_for(&mut pass, &roster) {
            // Reads go on while the database takes no writes.
            let can_wait = enrolment.is_a_renewal(&roster);
            writer
                .commit(pass.tenant, enrolment)
                .await
                .or_else(|error| can_wait.then_some(()).ok_or(error))?;
            roster = self.rosters.current(pass.tenant).await?;
        }
        Caller::new(config, roster, pass, surface, name)
    }

    /// For a caller who was admitted a while ago: the same one, with its rights as of a second ago.
    pub async fn readmit(&self, caller: &Caller) -> Result<Caller> {
        let roster = self.rosters.recent(caller.tenant).await?;
        self.refuse_if_keyless(&caller.pass)?;
        caller.under(roster)
    }

    pub(super) fn refuse_if_keyless(&self, pass: &Pass) -> Result<()> {
        if pass.credential == Credential::Keyless && self.is_guarded() { Err(missing()) } else { Ok(()) }
    }
}

fn missing() -> Error {
    Error::unauthorized("an API key or a token is required; send it as x-api-key or a bearer token")
}

fn wrong() -> Error {
    Error::unauthorized("the API key is wrong")
}
