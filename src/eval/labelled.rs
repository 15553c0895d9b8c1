//! Parses samples that list their documents and their questions. docs/reference/benchmarks.md has the format.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::{Document, History, Question};

#[derive(Deserialize)]
struct Sample {
    #[serde(alias = "notes")]
    docs: Vec<Doc>,
    questions: Vec<Asked>,
}

#[derive(Deserialize)]
struct Doc {
    id: String,
    unit: Option<String>,
    title: String,
    content: String,
    session: Option<String>,
}

#[derive(Deserialize)]
struct Asked {
    text: String,
    kind: Option<String>,
    #[serde(alias = "want")]
    gold: BTreeSet<String>,
    #[serde(default, alias = "not_before")]
    stale: BTreeSet<String>,
}

pub fn parse(sample: &Value) -> Result<History> {
    let Sample { docs, questions } = Sample::deserialize(sample)?;
    let document = |Doc { id, unit, title, content, session }| Document {
        key: unit.unwrap_or(id),
        title,
        content,
        session,
    };
    let question = |Asked { text, kind, gold, stale }| Question {
        text,
        category: kind,
        evidence: gold,
        misleading: stale,
    };
    Ok(History {
        documents: docs.into_iter().map(document).collect(),
        questions: questions.into_iter().map(question).collect(),
    })
}
