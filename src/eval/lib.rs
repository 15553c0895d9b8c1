//! Data sets of questions with known answers, and the scores of recall on them. `bench recall` and the fitting
//! of the ranking's weights both use them, and nothing else in the product does.

mod conversations;
mod files;
mod labelled;
pub mod scores;

use std::collections::BTreeSet;

use ai_memory_core::model::{Object, into_object};
use serde_json::json;

pub use files::read;

pub struct DataSet {
    pub name: String,
    pub histories: Vec<History>,
}

/// The memories of one user or team, oldest first, and the questions about them.
#[derive(Clone)]
pub struct History {
    pub documents: Vec<Document>,
    pub questions: Vec<Question>,
}

#[derive(Clone)]
pub struct Document {
    /// What questions cite this document by. Documents that are scored as one, such as a session, share it.
    pub key: String,
    pub title: String,
    pub content: String,
    /// The conversation of which the document is a turn.
    pub session: Option<String>,
}

impl Document {
    /// The member of a stored document's metadata that holds its key.
    pub const KEY: &str = "key";

    pub fn metadata(&self) -> Object {
        let mut metadata = into_object(json!({ (Self::KEY): self.key }));
        metadata.extend(self.session.iter().map(|session| ("session_id".to_owned(), json!(session))));
        metadata
    }
}

#[derive(Clone, Default)]
pub struct Question {
    pub text: String,
    pub category: Option<String>,
    /// The keys of the documents that answer the question. Empty if nothing that was stored does.
    pub evidence: BTreeSet<String>,
    /// The keys of the documents that must not rank before the evidence, such as outdated ones.
    pub misleading: BTreeSet<String>,
}
