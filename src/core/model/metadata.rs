//! The keys of a memory's metadata that more than one feature reads or writes, each with its type.
//!
//! Metadata is a caller's own JSON, so a key may hold anything. A value of the wrong type reads as absent.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{NoteType, Object, Scope};

/// The agent that wrote the memory. The server sets it.
pub const AGENT_ID: Key<String> = Key::new("agent_id");
pub const SCOPE: Key<Scope> = Key::new("scope");
/// The principal to whom a private memory is addressed, and who may therefore read it.
pub const TARGET_AGENT: Key<String> = Key::new("target_agent_id");
pub const FAMILY: Key<String> = Key::new("family");
/// The ids of the memories that this one was consolidated or copied from.
pub const DERIVED_FROM: Key<Vec<String>> = Key::new("derived_from");
/// Who spoke a turn, as `user` or `assistant`.
pub const ROLE: Key<String> = Key::new("role");
/// The name of a turn's speaker, where the chat has names.
pub const SPEAKER: Key<String> = Key::new("speaker");
/// The position of a turn that `capture_turn` stored.
pub const HOST_TURN_INDEX: Key<u64> = Key::new("host_turn_index");
pub const NOTE_TYPE: Key<NoteType> = Key::new("type");
/// The person to whom a note is credited, who need not be its owner.
pub const NOTE_AUTHOR: Key<String> = Key::new("author");
/// A digest of a principal and of the text that they typed or confirmed. Only the server sets it.
pub const ENDORSED: Key<String> = Key::new("_endorsed");

/// The caller's own keys, which mean nothing to the server whatever their names. Readers get them in place of the
/// server's keys of the same names.
pub const OWN: Key<Object> = Key::new("_own");

/// A key of the metadata whose value is a `T`.
pub struct Key<T> {
    pub name: &'static str,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Key<T> {
    const fn new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    pub fn get(&self, metadata: &Object) -> Option<T> {
        T::deserialize(metadata.get(self.name)?).ok()
    }

    pub fn is_in(&self, metadata: &Object) -> bool {
        metadata.contains_key(self.name)
    }

    pub fn set(&self, metadata: &mut Object, value: impl Into<T>) {
        metadata.insert(self.name.to_owned(), serde_json::json!(value.into()));
    }

    pub fn remove(&self, metadata: &mut Object) {
        metadata.remove(self.name);
    }
}

impl Key<String> {
    /// Like [`Self::get`], without a copy.
    pub fn text<'a>(&self, metadata: &'a Object) -> Option<&'a str> {
        metadata.get(self.name)?.as_str()
    }
}
