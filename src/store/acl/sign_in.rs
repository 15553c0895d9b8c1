//! The recorded claims of a person's latest token. An issuer does not report when someone's access ends. So
//! whatever acts for them between sign-ins, such as a webhook or an API key, uses this record and stops when
//! it expires.

use ai_memory_core::model::{Grant, Role, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SignIn {
    /// The token's `sub` claim.
    pub subject: Option<String>,
    /// The role that the token gave. Null if the token gave no access.
    pub role: Option<Role>,
    pub grants: Vec<Grant>,
    pub projects: Vec<String>,
    pub confined: bool,
    pub issued_at: Time,
    /// When the person's API keys and webhooks stop working, unless the person signs in again.
    pub good_until: Time,
}

impl SignIn {
    pub fn is_active(&self) -> bool {
        self.role.is_some() && self.good_until > Time::now()
    }

    pub fn has_same_claims(&self, other: &Self) -> bool {
        *self == Self { issued_at: self.issued_at, good_until: self.good_until, ..other.clone() }
    }

    /// Whether this sign-in, from a token that expires at `expires_at`, should replace the recorded one. To
    /// avoid a commit for every token, unchanged claims are recorded again only after half of the grace
    /// period.
    pub fn should_replace(&self, recorded: &Self, expires_at: Time) -> bool {
        let runs_out = recorded.good_until.micros() < expires_at.micros().midpoint(self.good_until.micros());
        self.issued_at >= recorded.issued_at && (!self.has_same_claims(recorded) || runs_out)
    }
}
