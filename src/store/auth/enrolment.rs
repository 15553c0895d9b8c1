//! Ties a principal to the first issuer that authenticates it, and records the claims of its latest token.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;

use super::identity::{Basis, Holder, Identity};
use crate::acl::principals::{Principal, PrincipalAttributes};
use crate::acl::{SignIn, TenantAcl};
use crate::journal::{SingleChange, WriteTxn};

pub(super) struct Enrolment {
    principal: String,
    issuer: String,
    sign_in: SignIn,
    expires_at: Time,
}

impl Enrolment {
    /// Returns the change that records this token, or `None` if the ACL needs no update. A person who was
    /// renamed at the issuer keeps their earlier principal, so this also rewrites the name in `identity`.
    pub fn needed_for(identity: &mut Identity, acl: &TenantAcl) -> Option<Self> {
        let (Holder { principal, basis: Basis::Token { issuer, expires_at, .. }, .. }, sign_in) =
            (identity.holder.as_mut()?, identity.sign_in.as_deref()?)
        else {
            return None;
        };
        let subject = sign_in.subject.as_deref();
        if acl.rights_of(principal).standing.issuer.is_none() {
            let is_theirs = |linked: &&String| {
                let known = acl.rights_of(linked).standing.sign_in.as_ref();
                subject.is_some() && known.is_some_and(|known| known.subject.as_deref() == subject)
            };
            let earlier = acl.linked_principals(principal, issuer, subject).find(is_theirs).cloned();
            if let Some(earlier) = earlier {
                *principal = earlier;
            }
        }
        let is_barred = acl.disabled_linked_principal(principal, issuer, subject).is_some();
        let standing = &acl.rights_of(principal).standing;
        let enrolment = Self {
            principal: principal.clone(),
            issuer: issuer.clone(),
            sign_in: sign_in.clone(),
            expires_at: *expires_at,
        };
        // Record the subject of a disabled principal, but do not enrol a new name that the same person tries.
        (enrolment.changes(standing) && (!is_barred || standing.disabled_at.is_some())).then_some(enrolment)
    }

    /// Whether this enrolment only extends the recorded sign-in, without changing its claims.
    pub fn is_a_renewal(&self, acl: &TenantAcl) -> bool {
        acl.rights_of(&self.principal)
            .standing
            .sign_in
            .as_ref()
            .is_some_and(|it| self.sign_in.has_same_claims(it))
    }

    fn changes(&self, standing: &PrincipalAttributes) -> bool {
        match (&standing.issuer, &standing.sign_in) {
            (None, _) => self.sign_in.role.is_some(),
            (Some(issuer), known) => {
                *issuer == self.issuer
                    && known.as_ref().is_none_or(|known| self.sign_in.should_replace(known, self.expires_at))
            }
        }
    }
}

impl SingleChange for Enrolment {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        let mut principal = Principal::find_or_new(txn, &self.principal).await?;
        if !self.changes(&principal.standing) {
            return Ok(());
        }
        let action = if principal.standing.issuer.is_some() { "sign_in" } else { "enrol" };
        principal.standing.issuer = Some(self.issuer.clone());
        principal.standing.sign_in = Some(self.sign_in.clone());
        principal.put(txn, &self.principal, action).await
    }
}
