//! Turns the secret that a request presents into a [`Caller`], in two steps.
//!
//! [`Authenticator::authenticate`] needs no query for a credential that it has seen, so a flood can be
//! counted against its tenant and shed first. [`Authenticator::authorize`] then queries the database, so a
//! revocation takes effect on every replica as soon as it is acknowledged.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ai_memory_core::config::Config;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::TenantId;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::enrolment::Enrolment;
use super::identity::{Basis, Holder};
use super::tokens::Issuers;
use super::{Caller, Credential, Identity, Surface};
use crate::acl::{AclCache, TenantAcl, api_keys, tenants};
use crate::db::Db;
use crate::journal::Writer;
use crate::tables::user_tokens;

/// The most database connections that lookups of unknown API keys may use at once.
const CONCURRENT_LOOKUPS: usize = 2;
/// How long a tenant's id is cached by name. It is short because a new tenant can reuse an erased tenant's
/// name.
const TENANT_NAME_TTL: Duration = Duration::from_secs(1);

/// Authenticates credentials, and authorizes them against their tenant's ACL.
pub struct Authenticator {
    db: Db,
    pub acls: AclCache,
    shared_secrets: Vec<(blake3::Hash, Credential)>,
    issuers: Issuers,
    /// Each API key's tenant, by key id. Entries need no expiry, because a key's tenant never changes.
    tenants_by_key: Mutex<HashMap<String, TenantId>>,
    tenants_by_name: Mutex<HashMap<String, (TenantId, Instant)>>,
    key_lookups: Semaphore,
    /// Limits lookups of users' tokens. Each request makes one, so that an erasure ends a token at once.
    user_token_lookups: Semaphore,
    /// Limits lookups of tenants by name. It is separate from `key_lookups`, so that made-up API keys cannot
    /// delay callers who have a token.
    name_lookups: Semaphore,
}

impl Authenticator {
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
            acls: AclCache::new(db.clone()),
            shared_secrets: shared.into_iter().filter_map(hashed).collect(),
            issuers: Issuers::new(&config.auth.issuers),
            tenants_by_key: Mutex::default(),
            tenants_by_name: Mutex::default(),
            key_lookups: Semaphore::new(CONCURRENT_LOOKUPS),
            user_token_lookups: Semaphore::new(2 * CONCURRENT_LOOKUPS),
            name_lookups: Semaphore::new(1),
        }
    }

    /// Whether any credential is known to exist, so that requests must present one. Once true, it stays true.
    pub fn requires_credentials(&self) -> bool {
        !self.shared_secrets.is_empty() || !self.issuers.is_empty() || self.acls.has_keys()
    }

    /// Fetches every issuer's keys, and returns the errors for those that fail.
    pub async fn issuer_problems(&self) -> Vec<String> {
        self.issuers.problems().await
    }

    /// Returns the identity that a shared secret, an API key or a JWT proves. A request without one passes
    /// only if no credential exists.
    pub async fn authenticate(&self, secret: Option<&str>) -> Result<Identity> {
        let Some(secret) = secret else { return self.keyless_or(missing_credential) };
        // BLAKE3 hashes compare in constant time, and hide the secret's length.
        let hash = blake3::hash(secret.as_bytes());
        if let Some((_, credential)) = self.shared_secrets.iter().find(|(known, _)| *known == hash) {
            return Ok(Identity::shared(*credential));
        }
        if secret.starts_with(user_tokens::PREFIX) {
            let _permit = self.user_token_lookups.acquire().await;
            let unknown =
                || Error::unauthorized("the user's token is wrong, has expired, or is from another site");
            return user_tokens::find(&self.db, secret).await?.ok_or_else(unknown);
        }
        if let Some(id) = api_keys::parse_id(secret) {
            return self.authenticate_api_key(id, secret).await?.ok_or_else(wrong_credential);
        }
        if self.issuers.is_empty() || secret.matches('.').count() != 2 {
            return self.keyless_or(wrong_credential);
        }
        let (tenant, identity) = self.issuers.verify(secret).await?;
        let unknown = |error: Error| match error.code {
            Code::NotFound => {
                Error::forbidden(format!("the token is for the tenant `{tenant}`, which does not exist"))
            }
            _ => error,
        };
        Ok(Identity { tenant: self.resolve_tenant(&tenant).await.map_err(unknown)?, ..identity })
    }

    fn keyless_or(&self, refusal: fn() -> Error) -> Result<Identity> {
        if self.requires_credentials() { Err(refusal()) } else { Ok(Identity::shared(Credential::Keyless)) }
    }

    async fn authenticate_api_key(&self, id: &str, secret: &str) -> Result<Option<Identity>> {
        let identity_from = |acl: Arc<TenantAcl>| {
            let key = acl.keys.get(id).filter(|key| key.matches(secret))?;
            let holder = Holder {
                principal: key.principal.clone(),
                role: key.role,
                basis: Basis::Key { id: id.to_owned() },
            };
            let identity = Identity {
                tenant: acl.tenant.id,
                holder: Some(holder),
                ..Identity::shared(Credential::ApiKey)
            };
            // Reject a revoked or expired key now, so that it does not use up its tenant's share of requests.
            Some(if key.inactive_reason().is_some() {
                identity.check(&acl, &key.principal).map(|()| identity)
            } else {
                Ok(identity)
            })
        };
        let known = self.tenants_by_key.lock().get(id).copied();
        if let Some(acl) = known.and_then(|tenant| self.acls.cached(tenant)) {
            return match identity_from(acl.clone()) {
                Some(Ok(identity)) => Ok(Some(identity)),
                // Check a fresher ACL before rejecting the key, since a restore may have brought it back.
                _ => identity_from(self.acls.recent(acl.tenant.id).await?).transpose(),
            };
        }
        let _permit = self.key_lookups.acquire().await;
        let Some(tenant) = api_keys::tenant_of(&self.db, id).await? else { return Ok(None) };
        let acl = self.acls.current(tenant).await?;
        self.tenants_by_key.lock().insert(id.to_owned(), tenant);
        identity_from(acl).transpose()
    }

    async fn resolve_tenant(&self, name: &str) -> Result<TenantId> {
        let known = || {
            let (tenant, found) = *self.tenants_by_name.lock().get(name)?;
            (found.elapsed() < TENANT_NAME_TTL).then_some(tenant)
        };
        if let Some(tenant) = known() {
            return Ok(tenant);
        }
        let _permit = self.name_lookups.acquire().await;
        if let Some(tenant) = known() {
            return Ok(tenant);
        }
        let tenant = tenants::find(&self.db, name).await?.id;
        self.tenants_by_name.lock().insert(name.to_owned(), (tenant, Instant::now()));
        Ok(tenant)
    }

    /// Loads the tenant's current ACL, records any new sign-in, and checks that the identity may use the
    /// tenant.
    pub async fn authorize(
        &self,
        config: &Config,
        writer: &Writer,
        mut identity: Identity,
        surface: Surface,
        name: Option<&str>,
    ) -> Result<Caller> {
        let mut acl = self.acls.current(identity.tenant).await?;
        self.refuse_if_keyless(&identity)?;
        if let Some(enrolment) = Enrolment::needed_for(&mut identity, &acl) {
            // A failure to record a mere renewal is ignored, so that reads keep working while the database
            // rejects writes.
            let can_wait = enrolment.is_a_renewal(&acl);
            writer
                .commit(identity.tenant, enrolment)
                .await
                .or_else(|error| can_wait.then_some(()).ok_or(error))?;
            acl = self.acls.current(identity.tenant).await?;
        }
        Caller::new(config, acl, identity, surface, name)
    }

    /// Authorizes an existing caller again, against an ACL that is at most a second stale.
    pub async fn reauthorize(&self, caller: &Caller) -> Result<Caller> {
        let acl = self.acls.recent(caller.tenant).await?;
        self.refuse_if_keyless(&caller.identity)?;
        caller.with_acl(acl)
    }

    pub(super) fn refuse_if_keyless(&self, identity: &Identity) -> Result<()> {
        if identity.credential == Credential::Keyless && self.requires_credentials() {
            Err(missing_credential())
        } else {
            Ok(())
        }
    }
}

fn missing_credential() -> Error {
    Error::unauthorized("an API key or a token is required; send it as x-api-key or a bearer token")
}

fn wrong_credential() -> Error {
    Error::unauthorized("the API key is wrong")
}
