//! End users: the people whom an application serves. A user is only a text in `Fields::user_id`, with no
//! principal or key.

use super::Fields;

/// The input field, and the column, that names an end user.
pub const USER_ID: &str = "user_id";
/// The family of a user's turns is this prefix followed by the conversation's id.
pub const TURN_FAMILY_PREFIX: &str = "turn:";
pub const DEFAULT_CONVERSATION: &str = "default";
/// What follows the namespace in the birthplace of a user's memory. No namespace has a space, so a build that
/// knows nothing of users refuses such a memory from a peer or an export, and does not serve it as shared.
const USERS_SUFFIX: &str = "/ users";

/// Whose memories a call reaches, among those that its principal may read.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum UserScope {
    /// Only the memories that belong to no user.
    #[default]
    Shared,
    /// This user's memories, and for reading, the shared ones too.
    One(String),
    /// This user's memories alone.
    Only(String),
    /// Every memory. This is for upkeep that must miss none, such as a purge.
    All,
}

impl UserScope {
    /// The scope of a call for this user, or for none.
    pub fn of(user_id: Option<&str>) -> Self {
        user_id.map_or(Self::Shared, |id| Self::One(id.to_owned()))
    }

    pub fn user_id(&self) -> Option<&str> {
        match self {
            Self::One(id) | Self::Only(id) => Some(id),
            Self::Shared | Self::All => None,
        }
    }

    pub fn reads(&self, user_id: Option<&str>) -> bool {
        self.writes(user_id) || (user_id.is_none() && matches!(self, Self::One(_)))
    }

    pub fn writes(&self, user_id: Option<&str>) -> bool {
        *self == Self::All || self.user_id() == user_id
    }
}

impl Fields {
    /// The `born_in` of a memory that is first stored with these fields.
    pub fn birthplace(&self) -> String {
        format!("{}{}", self.namespace, if self.user_id.is_some() { USERS_SUFFIX } else { "" })
    }
}

/// Returns the namespace of a birthplace, and whether it is that of a user's memory.
pub fn split_birthplace(born_in: &str) -> (&str, bool) {
    born_in.strip_suffix(USERS_SUFFIX).map_or((born_in, false), |namespace| (namespace, true))
}
