//! Parses LoCoMo and LongMemEval samples, which are conversations and the questions about them.

use std::collections::BTreeSet;

use ai_memory_core::model::Object;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::{Document, History, Question};

/// The names of LoCoMo's first four question categories. The fifth is skipped, because the conversation does
/// not answer its questions.
const LOCOMO_CATEGORIES: [&str; 4] = ["multi-hop", "temporal", "open-domain", "single-hop"];

fn turn(key: String, session: String, speaker: &str, date: &str, content: String) -> Document {
    Document { title: format!("{speaker}, {date} ({key})"), key, content, session: Some(session) }
}

/// Keeps the questions whose evidence is among the turns.
fn history(documents: Vec<Document>, mut questions: Vec<Question>) -> History {
    questions.retain_mut(|question| {
        question.evidence.retain(|key| documents.iter().any(|turn| turn.key == *key));
        !question.evidence.is_empty()
    });
    History { documents, questions }
}

pub fn parse_locomo(sample: &Object) -> Result<History> {
    #[derive(Deserialize)]
    struct Said {
        speaker: String,
        dia_id: String,
        text: String,
        blip_caption: Option<String>,
    }
    #[derive(Deserialize)]
    struct Asked {
        question: String,
        #[serde(default)]
        evidence: Vec<String>,
        category: usize,
    }

    let conversation = sample.get("conversation").and_then(Value::as_object).unwrap_or(sample);
    let numbers = conversation.keys().filter_map(|key| key.strip_prefix("session_")?.parse().ok());
    let mut turns = Vec::new();
    for number in numbers.collect::<BTreeSet<u32>>() {
        let session = format!("session_{number}");
        let date =
            conversation.get(&format!("{session}_date_time")).and_then(Value::as_str).unwrap_or_default();
        let said = conversation.get(&session).unwrap_or(&Value::Null);
        let day = date.rsplit(" on ").next().unwrap_or(date);
        for Said { speaker, dia_id, text, blip_caption } in Vec::deserialize(said).context(session.clone())? {
            let photo = blip_caption.map(|photo| format!(" [photo: {photo}]")).unwrap_or_default();
            turns.push(turn(dia_id, session.clone(), &speaker, day, text + &photo));
        }
    }
    let questions = Vec::<Asked>::deserialize(&sample["qa"]).context("qa")?.into_iter().filter_map(|asked| {
        let keys = asked.evidence.iter().flat_map(|keys| keys.split([';', ',', ' ']));
        Some(Question {
            category: Some((*LOCOMO_CATEGORIES.get(asked.category.checked_sub(1)?)?).to_owned()),
            misleading: BTreeSet::new(),
            evidence: keys.map(Into::into).collect(),
            text: asked.question,
        })
    });
    Ok(history(turns, questions.collect()))
}

pub fn parse_long_mem_eval(sample: &Value) -> Result<History> {
    #[derive(Deserialize)]
    struct Said {
        role: String,
        content: String,
        #[serde(default)]
        has_answer: bool,
    }
    #[derive(Deserialize)]
    struct Sample {
        question_id: String,
        question_type: String,
        question: String,
        haystack_dates: Vec<String>,
        haystack_sessions: Vec<Vec<Said>>,
    }

    let sample = Sample::deserialize(sample)?;
    ensure!(sample.haystack_dates.len() == sample.haystack_sessions.len(), "each session needs its date");
    let mut turns = Vec::new();
    let mut evidence = BTreeSet::new();
    // Number the sessions instead of using the file's session ids, which reveal the ones that hold the
    // answer.
    for (session, (said, date)) in
        sample.haystack_sessions.into_iter().zip(&sample.haystack_dates).enumerate()
    {
        for (index, said) in said.into_iter().enumerate() {
            let key = format!("S{session}:{index}");
            evidence.extend(said.has_answer.then(|| key.clone()));
            let date = date.split(' ').next().unwrap_or(date).replace('/', "-");
            turns.push(turn(key, session.to_string(), &said.role, &date, said.content));
        }
    }
    let question = Question {
        text: sample.question,
        category: Some(sample.question_type),
        evidence,
        ..Question::default()
    };
    let is_answerable = !sample.question_id.ends_with("_abs");
    Ok(history(turns, is_answerable.then_some(question).into_iter().collect()))
}
