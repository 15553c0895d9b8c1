//! Verifies JWTs, and maps their claims to an identity.

use std::sync::Arc;

use ai_memory_core::config::{Group, Issuer};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Grant, Permission, Role, Time};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, dangerous};
use serde_json::Value;

use super::identity::{Basis, Holder};
use super::jwks::KeySet;
use super::names::as_principal;
use super::{Credential, Identity};
use crate::acl::{SignIn, tenants};

/// How far ahead the issuer's clock may be when `nbf` is checked. The expiry gets no such leeway.
const NOT_BEFORE_LEEWAY_SECS: u64 = 60;

pub struct Issuers(Vec<Arc<KeySet>>);

impl Issuers {
    pub fn new(issuers: &[Issuer]) -> Self {
        Self(issuers.iter().map(KeySet::new).map(Arc::new).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub async fn problems(&self) -> Vec<String> {
        let fetched = futures::future::join_all(self.0.iter().map(|set| set.fetch())).await;
        fetched.into_iter().filter_map(|outcome| Some(format!("{:#}", outcome.err()?))).collect()
    }

    /// Verifies a token, and returns its tenant's name and its identity. The caller must still fill in the
    /// identity's tenant id.
    pub async fn verify(&self, token: &str) -> Result<(String, Identity)> {
        // The unverified token is used only to choose the keys that will verify it.
        let unverified =
            dangerous::insecure_decode::<Value>(token).map_err(|_| refused("is malformed or unsigned"))?;
        let set = self.0.iter().find(|set| unverified.claims["iss"] == set.issuer.issuer.as_str());
        let set = set.ok_or_else(|| refused("is from no issuer that this daemon trusts"))?;

        let mut validation = Validation::new(unverified.header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&set.issuer.issuer]);
        validation.set_audience(&[&set.issuer.audience]);
        validation.validate_nbf = true;
        validation.leeway = NOT_BEFORE_LEEWAY_SECS;
        // The library would apply the leeway to `exp` too, so `map_claims` checks the expiry instead.
        validation.validate_exp = false;
        for key in set.candidates(&unverified.header).await? {
            match jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(|error| error.into_kind()) {
                Ok(verified) => return map_claims(&set.issuer, &verified.claims),
                Err(ErrorKind::ImmatureSignature) => return Err(refused("is not valid yet")),
                Err(ErrorKind::InvalidAudience) => return Err(refused("is for another audience")),
                Err(ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name)) => {
                    return Err(missing_claim(&name));
                }
                Err(_) => {}
            }
        }
        Err(refused("is not signed by a key of its issuer"))
    }
}

pub fn expiry(claims: &Value) -> Option<Time> {
    claim_time(&claims["exp"])
}

fn claim_time(claim: &Value) -> Option<Time> {
    claim.as_f64().map(|seconds| Time::from_micros((seconds * 1e6) as i64))
}

fn refused(problem: &str) -> Error {
    Error::unauthorized(format!("the token {problem}"))
}

fn missing_claim(claim: &str) -> Error {
    refused(&format!("has no usable claim `{claim}`"))
}

/// Returns the non-empty strings in a claim. `name` is the claim's key or, for a nested claim, a JSON
/// pointer.
fn claim_strings<'a>(claims: &'a Value, name: &str) -> Vec<&'a str> {
    let texts = match claims.get(name).or_else(|| claims.pointer(name)) {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        other => Vec::from_iter(other.and_then(Value::as_str)),
    };
    texts.into_iter().filter(|text: &&str| !text.is_empty() && !text.contains('\0')).collect()
}

fn map_claims(issuer: &Issuer, claims: &Value) -> Result<(String, Identity)> {
    let expires_at = expiry(claims).ok_or_else(|| missing_claim("exp"))?;
    if expires_at <= Time::now() {
        return Err(refused("has expired"));
    }
    let one = |name: &str| match claim_strings(claims, name)[..] {
        [text] => Ok(text),
        _ => Err(missing_claim(name)),
    };
    let is_verified = match &claims["email_verified"] {
        Value::Null => issuer.trust_unverified_email,
        said => said == true || said == "true",
    };
    if issuer.principal_claim == "email" && !is_verified {
        return Err(refused("has an e-mail address that `email_verified` does not vouch for"));
    }
    let principal = as_principal(&format!("{}{}", issuer.principal_prefix, one(&issuer.principal_claim)?));

    let names = claim_strings(claims, &issuer.groups_claim);
    let mut groups: Vec<_> =
        issuer.groups.iter().filter(|group| names.contains(&group.name.as_str())).collect();
    let tenant = match &issuer.tenant_claim {
        Some(claim) => one(claim)?,
        None => {
            let of_a_group = groups.iter().find_map(|group| group.tenant.as_deref());
            of_a_group.or(issuer.tenant.as_deref()).unwrap_or(tenants::DEFAULT)
        }
    };
    // Keep only this tenant's groups, so that being an admin in one tenant gives nothing in another.
    let home = issuer.tenant.as_deref().or(issuer.tenant_claim.is_none().then_some(tenants::DEFAULT));
    groups.retain(|group| group.tenant.as_deref().or(home).is_none_or(|own| own == tenant));

    let claimed = issuer
        .role_claim
        .iter()
        .flat_map(|claim| claim_strings(claims, claim))
        .filter_map(|role| role.parse().ok());
    let usual = claimed.chain(issuer.role).max();
    let role_of = |group: &Group| group.role.or(usual).unwrap_or(Role::Writer);
    let is_open = issuer.groups.is_empty() && issuer.role_claim.is_none();
    let role =
        groups.iter().map(|group| role_of(group)).chain(usual).max().or(is_open.then_some(Role::Writer));

    // A group's role applies only to that group's projects and grants, so a readers' group never gives write
    // access.
    let mut grants = Vec::new();
    let mut projects = Vec::new();
    for group in &groups {
        if role_of(group) == Role::Reader {
            let namespaces = group.grants.iter().map(|grant| &grant.namespace).chain(&group.projects);
            grants.extend(
                namespaces
                    .map(|namespace| Grant { namespace: namespace.clone(), permission: Permission::Read }),
            );
        } else {
            grants.extend(group.grants.iter().cloned());
            projects.extend(group.projects.iter().cloned());
        }
    }
    let sign_in = SignIn {
        subject: one("sub").ok().map(Into::into),
        role,
        grants: grants.clone(),
        projects: projects.clone(),
        confined: groups.iter().any(|group| !group.grants.is_empty()),
        issued_at: claim_time(&claims["iat"]).unwrap_or_else(Time::now).min(Time::now()),
        good_until: expires_at.plus_seconds(issuer.grace_secs.into()),
    };
    let basis = Basis::Token { issuer: issuer.issuer.clone(), expires_at, is_confined: sign_in.confined };
    // A token without a role is rejected later, after the end of this person's access has been recorded.
    let holder = Holder { principal, role: role.unwrap_or(Role::Reader), basis };
    let identity = Identity {
        holder: Some(holder),
        grants,
        projects,
        sign_in: Some(sign_in.into()),
        ..Identity::shared(Credential::Jwt)
    };
    Ok((tenant.to_owned(), identity))
}
