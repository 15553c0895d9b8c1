//! Ties a principal to the first issuer that vouches for it, and keeps what its latest token says.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;

use super::pass::{Basis, Holder, Pass};
use crate::acl::principals::{Principal, Standing};
use crate::acl::{Roster, SignIn};
use crate::journal::{Commit, SingleChange};

pub(super) struct Enrol {
    principal: String,
    issuer: String,
    sign_in: SignIn,
    expires_at: Time,
}

impl Enrol {
    /// `None` if the roster has all that the pass says. A person whose name has changed at the issuer stays the
    /// principal that they were, so the pass is given that name.
    pub fn due_for(pass: &mut Pass, roster: &Roster) -> Option<Self> {
        let (Holder { principal, basis: Basis::Token { issuer, expires_at, .. }, .. }, sign_in) =
            (pass.holder.as_mut()?, pass.sign_in.as_deref()?)
        else {
            return None;
        };
        let subject = sign_in.subject.as_deref();
        if roster.rights_of(principal).standing.issuer.is_none() {
            let is_theirs = |twin: &&String| {
                let known = roster.rights_of(twin).standing.sign_in.as_ref();
                subject.is_some() && known.is_some_and(|known| known.subject.as_deref() == subject)
            };
            let earlier = roster.twins(principal, issuer, subject).find(is_theirs).cloned();
            earlier.into_iter().for_each(|earlier| *principal = earlier);
        }
        let is_barred = roster.disabled_twin(principal, issuer, subject).is_some();
        let standing = &roster.rights_of(principal).standing;
        let enrolment = Self {
            principal: principal.clone(),
            issuer: issuer.clone(),
            sign_in: sign_in.clone(),
            expires_at: *expires_at,
        };
        // A disabled person's subject is still worth knowing, but a name that they try instead is not.
        (enrolment.adds_to(standing) && (!is_barred || standing.disabled_at.is_some())).then_some(enrolment)
    }

    /// Whether it only extends what is on record.
    pub fn is_a_renewal(&self, roster: &Roster) -> bool {
        roster
            .rights_of(&self.principal)
            .standing
            .sign_in
            .as_ref()
            .is_some_and(|it| self.sign_in.says_the_same_as(it))
    }

    fn adds_to(&self, standing: &Standing) -> bool {
        match (&standing.issuer, &standing.sign_in) {
            (None, _) => self.sign_in.role.is_some(),
            (Some(issuer), known) => {
                *issuer == self.issuer
                    && known.as_ref().is_none_or(|known| self.sign_in.replaces(known, self.expires_at))
            }
        }
    }
}

impl SingleChange for Enrol {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        let mut principal = Principal::find_or_new(commit, &self.principal).await?;
        if !self.adds_to(&principal.standing) {
            return Ok(());
        }
        let action = if principal.standing.issuer.is_some() { "sign_in" } else { "enrol" };
        (principal.standing.issuer, principal.standing.sign_in) =
            (Some(self.issuer.clone()), Some(self.sign_in.clone()));
        principal.put(commit, &self.principal, action).await
    }
}
