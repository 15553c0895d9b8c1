//! Puts our MCP server and hooks into other programs' settings, and takes them out again.

mod json;
mod places;
mod toml;

use std::fs;
use std::path::{Path, PathBuf};

use ai_memory_core::files;
use anyhow::{Context, Result};
use serde_json::Value;

pub use places::Places;

/// Of our server, and of the files that are ours alone.
const NAME: &str = "ai-memory";
/// In each file that is ours alone.
const OUR_MARK: &str = "ai-memory install";
const BOM: &str = "\u{feff}";

/// One thing of ours in a settings file.
pub enum Piece {
    /// In JSON, below these keys.
    Server(&'static [&'static str], Value),
    TomlServer(Value),
    /// In JSON, by event, and below `hooks` unless that is the whole file.
    Hooks {
        is_bare: bool,
        version: Option<u8>,
        entries: Vec<(&'static str, Value)>,
        purpose: Purpose,
    },
    TomlHooks(Vec<Value>),
    WholeFile(String),
}

/// What a hook's command is for. Each is installed and removed by itself.
#[derive(Clone, Copy)]
pub enum Purpose {
    Capture,
    Rules,
}

impl Purpose {
    /// Wherever the program lay, and whatever flags it was given.
    fn is_served_by(self, command: &str) -> bool {
        let words = shlex::split(command).unwrap_or_default();
        let is_our_program = |word: &String| {
            Path::new(word).file_name().is_some_and(|name| name.to_string_lossy().starts_with(NAME))
        };
        // A line that does more than run us is the user's.
        let does_more =
            |word: &String| ["&&", "||", "|", "&"].contains(&word.as_str()) || word.ends_with(';');
        words.first().is_some_and(is_our_program)
            && !words.iter().any(does_more)
            && match self {
                Self::Capture => words
                    .windows(2)
                    .any(|pair| pair[0] == "hook" && pair[1].parse::<super::agent::Agent>().is_ok()),
                Self::Rules => words.iter().any(|word| word == "--from-pretool-stdin"),
            }
    }
}

impl Piece {
    fn edit(&self, text: &str, is_wanted: bool) -> Result<String> {
        match self {
            Self::Server(keys, entry) => json::with_server(text, keys, is_wanted.then_some(entry)),
            Self::TomlServer(entry) => toml::with_server(text, is_wanted.then_some(entry)),
            Self::Hooks { is_bare, version, entries, purpose } => {
                json::with_hooks(text, (*is_bare, *version), if is_wanted { entries } else { &[] }, *purpose)
            }
            Self::TomlHooks(entries) => toml::with_hooks(text, if is_wanted { entries } else { &[] }),
            Self::WholeFile(ours) if is_wanted => Ok(ours.clone()),
            Self::WholeFile(_) => Ok(if text.contains(OUR_MARK) { String::new() } else { text.to_owned() }),
        }
    }
}

/// What one file would become.
pub struct Edit {
    pub file: PathBuf,
    pub before: String,
    /// Empty if the file is to go.
    pub after: String,
    has_bom: bool,
    /// Whether this adds to a file that may hold what the user wrote.
    deserves_backup: bool,
}

/// It fails, and nothing is written, if any file cannot be read as what it should be.
pub fn plan(pieces: &[(PathBuf, Piece)], is_wanted: bool) -> Result<Vec<Edit>> {
    let mut edits = Vec::<Edit>::new();
    for (file, _) in pieces {
        if edits.iter().any(|edit| edit.file == *file) {
            continue;
        }
        let bytes = if file.exists() {
            fs::read(file).with_context(|| format!("cannot read {}", file.display()))?
        } else {
            Vec::new()
        };
        let left_alone = || format!("{} was left as it is", file.display());
        let before = files::decode_text(&bytes).with_context(left_alone)?;
        let edited = |is_wanted| {
            let mut own = pieces.iter().filter(|(other, _)| other == file);
            let edited = own.try_fold(before.clone(), |text, (_, piece)| piece.edit(&text, is_wanted));
            edited.map_err(|why| {
                ai_memory_core::error::Error::invalid("config", format_args!("{}: {why:#}", left_alone()))
            })
        };
        let (mut after, has_bom) = (edited(is_wanted)?, bytes.starts_with(BOM.as_bytes()));
        let deserves_backup = is_wanted && !before.is_empty() && !before.contains(OUR_MARK);
        let bare: String = after.split_whitespace().collect();
        if after != before && ["", "{}", r#"{"version":1}"#].contains(&bare.as_str()) {
            after.clear();
        }
        edits.push(Edit { file: file.clone(), before, after, has_bom, deserves_backup });
    }
    Ok(edits)
}

impl Edit {
    pub fn changes(&self) -> bool {
        self.before != self.after
    }

    /// Returns the copy of the file as it was before our first change, if it has just made one.
    pub fn apply(&self, backs_up: bool) -> Result<Option<PathBuf>> {
        let backup = files::beside(&self.file, ".before-ai-memory");
        let writing = || {
            let is_backed_up =
                backs_up && self.deserves_backup && files::create_private(&backup, &fs::read(&self.file)?)?;
            match self.after.is_empty() {
                // A link belongs to whoever keeps their settings elsewhere.
                true if self.file.is_symlink() => {
                    self.replace(if self.before.trim_start().starts_with('{') { "{}\n" } else { "" })?
                }
                true => fs::remove_file(&self.file)?,
                false => self.replace(&self.after)?,
            }
            anyhow::Ok(is_backed_up.then(|| backup.clone()))
        };
        writing().with_context(|| format!("cannot write {}", self.file.display()))
    }

    fn replace(&self, text: &str) -> std::io::Result<()> {
        files::replace(&self.file, [if self.has_bom { BOM } else { "" }, text].concat().as_bytes(), true)
    }
}
