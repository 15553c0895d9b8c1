//! Turns: the memories that are one message of a conversation.

use serde_json::Value;

use super::{Fields, Kind, MINED_FAMILY, Object, metadata};

const CONVERSATION: &str = "session_id";
const POSITION: &str = "turn";

/// A memory's position in a conversation. Recall reads a turn together with its neighbours, and a turn is
/// stored even if it repeats an earlier one.
pub struct Turn {
    pub conversation: String,
    /// The turn's number, which orders turns that have the same time.
    pub position: Option<u32>,
}

impl Turn {
    pub fn from_fields(fields: &Fields) -> Option<Self> {
        let name = |key: &str| match fields.metadata.get(key)? {
            Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        // Stored revisions of mined chats have only `conversation_id`. Notes extracted from a chat have that
        // key too, so it counts only for messages.
        let was_said = fields.memory_kind == Kind::Conversation
            || metadata::FAMILY.text(&fields.metadata) == Some(MINED_FAMILY);
        let conversation = name(CONVERSATION).or_else(|| name("conversation_id").filter(|_| was_said))?;
        let position = [POSITION, metadata::HOST_TURN_INDEX.name]
            .iter()
            .find_map(|key| fields.metadata.get(*key)?.as_u64());
        Some(Self { conversation, position: position.and_then(|it| it.try_into().ok()) })
    }

    /// Returns the metadata members that mark a memory as this turn. Every importer uses this method.
    pub fn as_metadata(&self) -> Object {
        let position = self.position.map(|position| (POSITION.to_owned(), position.into()));
        [(CONVERSATION.to_owned(), self.conversation.as_str().into())].into_iter().chain(position).collect()
    }
}
