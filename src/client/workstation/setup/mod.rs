//! Installs our MCP server and agent hooks in other programs' settings files, and uninstalls them.

mod agent_settings;
mod json;
mod toml;

use std::fs;
use std::path::{Path, PathBuf};

use ai_memory_core::files;
use anyhow::{Context, Result};
use serde_json::Value;

pub use agent_settings::AgentSettings;

/// The name of our MCP server's entry, of our program, and of the files that we own entirely.
const NAME: &str = "ai-memory";
/// A string that appears in every file that we own entirely, and so identifies such a file.
const OWNERSHIP_MARKER: &str = "ai-memory install";
const BOM: &str = "\u{feff}";

/// Something that we install in a settings file: an MCP server, a set of hooks, or the whole file.
pub enum SettingsEntry {
    /// An MCP server in a JSON file, in the object that these nested keys lead to.
    Server(&'static [&'static str], Value),
    TomlServer(Value),
    /// Hooks in a JSON file, by event name. They go under the key `hooks`, or at the top level if `is_bare`
    /// is set.
    Hooks {
        is_bare: bool,
        version: Option<u8>,
        entries: Vec<(&'static str, Value)>,
        purpose: HookPurpose,
    },
    TomlHooks(Vec<Value>),
    WholeFile(String),
}

/// The job of an installed hook. Hooks with different purposes are installed and removed independently.
#[derive(Clone, Copy)]
pub enum HookPurpose {
    Capture,
    Rules,
}

impl HookPurpose {
    /// Whether `command` is our hook for this purpose, regardless of the program's location and extra flags.
    fn matches_command(self, command: &str) -> bool {
        let words = shlex::split(command).unwrap_or_default();
        let is_our_program = |word: &String| {
            Path::new(word).file_name().is_some_and(|name| name.to_string_lossy().starts_with(NAME))
        };
        // A command line that also runs something else was written by the user, and must be left alone.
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

impl SettingsEntry {
    fn edit(&self, text: &str, install: bool) -> Result<String> {
        match self {
            Self::Server(keys, entry) => json::with_server(text, keys, install.then_some(entry)),
            Self::TomlServer(entry) => toml::with_server(text, install.then_some(entry)),
            Self::Hooks { is_bare, version, entries, purpose } => {
                json::with_hooks(text, *is_bare, *version, if install { entries } else { &[] }, *purpose)
            }
            Self::TomlHooks(entries) => toml::with_hooks(text, if install { entries } else { &[] }),
            Self::WholeFile(ours) if install => Ok(ours.clone()),
            Self::WholeFile(_) => {
                Ok(if text.contains(OWNERSHIP_MARKER) { String::new() } else { text.to_owned() })
            }
        }
    }
}

/// A planned change to one settings file.
pub struct FileEdit {
    pub file: PathBuf,
    pub before: String,
    /// The new content. An empty string means that the file is to be removed.
    pub after: String,
    has_bom: bool,
    /// Whether this edit installs into a file that may contain the user's own settings.
    needs_backup: bool,
}

/// Computes the edits that install or uninstall these entries, without writing anything. It fails if any file
/// cannot be read or parsed, so that no file is changed in that case.
pub fn plan(settings: &[(PathBuf, SettingsEntry)], install: bool) -> Result<Vec<FileEdit>> {
    let mut edits = Vec::<FileEdit>::new();
    for (file, _) in settings {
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
        let edited = |install| {
            let mut own = settings.iter().filter(|(other, _)| other == file);
            let edited = own.try_fold(before.clone(), |text, (_, setting)| setting.edit(&text, install));
            edited.map_err(|why| {
                ai_memory_core::error::Error::invalid("config", format_args!("{}: {why:#}", left_alone()))
            })
        };
        let mut after = edited(install)?;
        let has_bom = files::bom_len(&bytes) > 0;
        let needs_backup = install && !before.is_empty() && !before.contains(OWNERSHIP_MARKER);
        let bare: String = after.split_whitespace().collect();
        if after != before && ["", "{}", r#"{"version":1}"#].contains(&bare.as_str()) {
            after.clear();
        }
        edits.push(FileEdit { file: file.clone(), before, after, has_bom, needs_backup });
    }
    Ok(edits)
}

impl FileEdit {
    pub fn has_changes(&self) -> bool {
        self.before != self.after
    }

    /// Writes the edit. With `backs_up`, the user's file is copied before our first change to it, and the
    /// copy's path is returned if it was just made.
    pub fn apply(&self, backs_up: bool) -> Result<Option<PathBuf>> {
        let backup = files::with_suffix(&self.file, ".before-ai-memory");
        let writing = || {
            let is_backed_up =
                backs_up && self.needs_backup && files::create_private(&backup, &fs::read(&self.file)?)?;
            if !self.after.is_empty() {
                self.replace(&self.after)?
            } else if self.file.is_symlink() {
                // A symbolic link means that the user keeps their settings elsewhere, so the file is emptied
                // and the link is not removed.

                self.replace(if self.before.trim_start().starts_with('{') { "{}\n" } else { "" })?
            } else {
                fs::remove_file(&self.file)?
            }
            anyhow::Ok(is_backed_up.then(|| backup.clone()))
        };
        writing().with_context(|| format!("cannot write {}", self.file.display()))
    }

    fn replace(&self, text: &str) -> std::io::Result<()> {
        files::replace(&self.file, [if self.has_bom { BOM } else { "" }, text].concat().as_bytes(), true)
    }
}
