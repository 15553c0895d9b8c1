//! Parses LoCoMo and LongMemEval files into conversation histories and the questions about them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ai_memory_core::files;
use ai_memory_core::model::Object;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

/// The names of LoCoMo's first four question categories. The fifth is skipped, because the conversation does
/// not answer its questions.
const LOCOMO_CATEGORIES: [&str; 4] = ["multi-hop", "temporal", "open-domain", "single-hop"];

pub struct History {
    pub turns: Vec<Turn>,
    pub questions: Vec<Question>,
}

pub struct Turn {
    /// The turn's id, unique within its history.
    pub key: String,
    pub session: String,
    pub speaker: String,
    pub date: String,
    pub text: String,
}

pub struct Question {
    pub text: String,
    pub category: String,
    /// The keys of the turns that answer the question. Never empty.
    pub evidence: BTreeSet<String>,
}

/// Reads a data set from a file, or from every `.json` and `.jsonl` file in a folder.
pub fn read(path: &Path) -> Result<Vec<History>> {
    let mut histories = Vec::new();
    for file in files_in(path)? {
        // Read the file directly, because a data set may exceed the size limit for other text files.
        let parsed =
            std::fs::read(&file).map_err(Into::into).and_then(|bytes| parse(&files::decode_text(&bytes)?));
        histories.extend(parsed.with_context(|| file.display().to_string())?);
    }
    for History { turns, questions } in &mut histories {
        questions.retain_mut(|question| {
            question.evidence.retain(|key| turns.iter().any(|turn| turn.key == *key));
            !question.evidence.is_empty()
        });
    }
    histories.retain(|history| !history.questions.is_empty());
    ensure!(!histories.is_empty(), "{} has no question with evidence", path.display());
    Ok(histories)
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|kind| kind.eq_ignore_ascii_case("json") || kind.eq_ignore_ascii_case("jsonl"))
    });
    files.sort();
    Ok(files)
}

/// Parses a single sample, a JSON array of samples, or one sample per line.
fn parse(text: &str) -> Result<Vec<History>> {
    let mut histories = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter() {
        let samples = match document.context("not JSON")? {
            Value::Array(samples) => samples,
            sample => vec![sample],
        };
        for sample in samples {
            let history = match &sample {
                Value::Object(members) if members.contains_key("qa") => parse_locomo(members),
                _ if sample.get("haystack_sessions").is_some() => parse_long_mem_eval(&sample),
                _ => bail!("expected LoCoMo's `qa` or LongMemEval's `haystack_sessions`"),
            };
            histories.push(history.with_context(|| format!("sample {}", histories.len() + 1))?);
        }
    }
    Ok(histories)
}

fn parse_locomo(sample: &Object) -> Result<History> {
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
        turns.extend(
            Vec::<Said>::deserialize(said).context(session.clone())?.into_iter().map(|said| Turn {
                key: said.dia_id,
                session: session.clone(),
                speaker: said.speaker,
                date: date.rsplit(" on ").next().unwrap_or(date).to_owned(),
                text: said
                    .blip_caption
                    .map_or(said.text.clone(), |photo| format!("{} [photo: {photo}]", said.text)),
            }),
        );
    }
    let questions = Vec::<Asked>::deserialize(&sample["qa"]).context("qa")?.into_iter().filter_map(|asked| {
        let keys = asked.evidence.iter().flat_map(|keys| keys.split([';', ',', ' ']));
        Some(Question {
            category: (*LOCOMO_CATEGORIES.get(asked.category.checked_sub(1)?)?).to_owned(),
            evidence: keys.map(Into::into).collect(),
            text: asked.question,
        })
    });
    Ok(History { turns, questions: questions.collect() })
}

fn parse_long_mem_eval(sample: &Value) -> Result<History> {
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
            turns.push(Turn {
                key,
                session: session.to_string(),
                speaker: said.role,
                date,
                text: said.content,
            });
        }
    }
    let question = Question { text: sample.question, category: sample.question_type, evidence };
    let is_answerable = !sample.question_id.ends_with("_abs");
    Ok(History { turns, questions: is_answerable.then_some(question).into_iter().collect() })
}
