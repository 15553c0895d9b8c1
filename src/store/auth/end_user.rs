//! Calls that an application makes for one of its end users.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Role, Time, UserScope, rules};
use serde::{Deserialize, Serialize};

use super::identity::{Basis, Holder};
use super::{Caller, Credential, Identity};

/// The one user for whom a token may act.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserPin {
    pub user_id: String,
    pub expires_at: Time,
}

impl Caller {
    pub fn user_id(&self) -> Option<&str> {
        self.users.user_id()
    }

    /// Narrows the caller to the user whom `field` names, if it names one. A caller that already acts for a user,
    /// through a header or a token, cannot name another.
    pub fn for_user(self, field: &str, user_id: Option<&str>) -> Result<Self> {
        let Some(user_id) = user_id else { return Ok(self) };
        rules::user_id(field, user_id)?;
        if self.user_id().is_some_and(|pinned| pinned != user_id) {
            return Err(Error::in_field(Code::Forbidden, field, "this call is pinned to another user"));
        }
        Ok(self.with_users(UserScope::of(Some(user_id))))
    }

    /// Replaces the caller's scope with no check. The operation must not be one that a user can call.
    pub fn with_users(self, users: UserScope) -> Self {
        Self { users, ..self }
    }

    /// Builds the identity of a token for this user. It has at most a writer's rights, and ends no later than
    /// the caller's own credential does.
    pub fn identity_for_user(&self, user_id: &str, role: Role, expires_at: Time) -> Identity {
        let basis = self.identity.holder.as_ref().map_or(Basis::UserToken, |holder| holder.basis.clone());
        let expires_at = match basis {
            Basis::Token { expires_at: own_end, .. } => expires_at.min(own_end),
            _ => expires_at,
        };
        let role = role.min(Role::Writer);
        Identity {
            credential: Credential::UserToken,
            holder: Some(Holder { principal: self.principal.clone(), role, basis }),
            user: Some(UserPin { user_id: user_id.to_owned(), expires_at }),
            sign_in: None,
            ..Identity::clone(&self.identity)
        }
    }
}
