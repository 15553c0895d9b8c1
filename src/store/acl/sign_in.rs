//! What a person's latest token said. An issuer does not tell us when someone's access ends, so whatever acts for
//! them between sign-ins, such as a webhook or an API key, goes by this and ends with it.

use ai_memory_core::model::{Grant, Role, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SignIn {
    /// The token's `sub`.
    pub subject: Option<String>,
    /// Null if it gave no right here.
    pub role: Option<Role>,
    pub grants: Vec<Grant>,
    pub projects: Vec<String>,
    pub confined: bool,
    pub issued_at: Time,
    /// When their API keys and webhooks stop, unless they sign in again.
    pub good_until: Time,
}

impl SignIn {
    pub fn holds(&self) -> bool {
        self.role.is_some() && self.good_until > Time::now()
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        *self == Self { issued_at: self.issued_at, good_until: self.good_until, ..other.clone() }
    }

    /// Whether this one, from a token that expires then, must replace the one on record. So that not every token
    /// costs a commit, half of the grace period may have gone by.
    pub fn replaces(&self, recorded: &Self, expires_at: Time) -> bool {
        let runs_out = recorded.good_until.micros() < expires_at.micros().midpoint(self.good_until.micros());
        self.issued_at >= recorded.issued_at && (!self.says_the_same_as(recorded) || runs_out)
    }
}
