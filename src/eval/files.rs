//! Reads data sets from files and folders.

use std::io::Read;
use std::path::{Path, PathBuf};

use ai_memory_core::files;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::{DataSet, History, conversations, labelled};

/// Reads the data sets in a file, or in every `.json`, `.jsonl` and `.gz` file of a folder. A set is named
/// after its file, but all samples of LoCoMo make one set, and so do those of LongMemEval.
pub fn read(path: &Path) -> Result<Vec<DataSet>> {
    let mut sets = Vec::<DataSet>::new();
    for file in files_in(path)? {
        let file_name = file.file_name().unwrap_or_default().to_string_lossy();
        let own_name = file_name.split('.').next().unwrap_or_default();
        let samples =
            read_text(&file).and_then(|text| parse(&text)).with_context(|| file.display().to_string())?;
        for (name, history) in samples.into_iter().filter(|(_, history)| !history.questions.is_empty()) {
            let name = name.unwrap_or(own_name);
            match sets.iter_mut().find(|set| set.name == name) {
                Some(set) => set.histories.push(history),
                None => sets.push(DataSet { name: name.to_owned(), histories: vec![history] }),
            }
        }
    }
    ensure!(!sets.is_empty(), "{} has no question with evidence", path.display());
    Ok(sets)
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| ["json", "jsonl", "gz"].iter().any(|extension| has_extension(file, extension)));
    files.sort();
    Ok(files)
}

/// Reads the file directly, because a data set may exceed the size limit for other text files.
fn read_text(file: &Path) -> Result<String> {
    let mut bytes = std::fs::read(file)?;
    if has_extension(file, "gz") {
        let packed = std::mem::take(&mut bytes);
        flate2::read::MultiGzDecoder::new(&packed[..]).read_to_end(&mut bytes).context("not a gzip file")?;
    }
    Ok(files::decode_text(&bytes)?.to_string())
}

/// Parses a single sample, a JSON array of samples, or one sample per line. A sample of a published format
/// comes with that format's name.
fn parse(text: &str) -> Result<Vec<(Option<&'static str>, History)>> {
    let mut histories = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter() {
        let samples = match document.context("not JSON")? {
            Value::Array(samples) => samples,
            sample => vec![sample],
        };
        for sample in samples {
            let (name, history) = match &sample {
                Value::Object(members) if members.contains_key("qa") => {
                    (Some("locomo"), conversations::parse_locomo(members))
                }
                _ if sample.get("haystack_sessions").is_some() => {
                    (Some("longmemeval"), conversations::parse_long_mem_eval(&sample))
                }
                _ if sample.get("questions").is_some() => (None, labelled::parse(&sample)),
                _ => bail!(
                    "expected LoCoMo's `qa`, LongMemEval's `haystack_sessions`, or `docs` and `questions`"
                ),
            };
            histories.push((name, history.with_context(|| format!("sample {}", histories.len() + 1))?));
        }
    }
    Ok(histories)
}
