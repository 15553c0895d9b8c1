//! Turns: the memories that are one message of a conversation.

use serde_json::Value;

use super::{Fields, Kind, MINED_FAMILY, Object};

const CONVERSATION: &str = "session_id";
const POSITION: &str = "turn";

/// A memory's place in a conversation. Recall reads a turn together with those around it, and a turn that
/// repeats an earlier one is stored all the same.
pub struct Turn {
    pub conversation: String,
    /// Orders turns that have the same time.
    pub position: Option<u32>,
}

impl Turn {
    pub fn of(fields: &Fields) -> Option<Self> {
        let name = |key: &str| match fields.metadata.get(key)? {
            Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        // Stored revisions of mined chats have only `conversation_id`, which a note that was drawn from a
        // chat has too.
        let was_said =
            fields.memory_kind == Kind::Conversation || fields.metadata_text("family") == Some(MINED_FAMILY);
        let conversation = name(CONVERSATION).or_else(|| name("conversation_id").filter(|_| was_said))?;
        let position =
            [POSITION, "host_turn_index"].iter().find_map(|key| fields.metadata.get(*key)?.as_u64());
        Some(Self { conversation, position: position.and_then(|it| it.try_into().ok()) })
    }

    /// The members of `metadata` that make a memory this turn. Every importer writes them from here.
    pub fn as_metadata(&self) -> Object {
        let position = self.position.map(|position| (POSITION.to_owned(), position.into()));
        [(CONVERSATION.to_owned(), self.conversation.as_str().into())].into_iter().chain(position).collect()
    }
}
