//! Reads and writes memories as Markdown files, in our format and in those of the tools that ai-memory
//! replaces.

pub mod adr;
pub mod folder;
pub mod foreign_notes;
pub mod foreign_wiki;
pub mod instructions;
pub(crate) mod minimal_edit;
pub mod sections;

use std::path::Path;

use ai_memory_core::files;
use anyhow::{Result, ensure};
use walkdir::WalkDir;

/// The size limit of a Markdown file. It is twice the largest size of a memory's text and metadata in UTF-16.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Lists the Markdown files below `root`, as relative paths with `/`. Symbolic links and hidden files are
/// skipped.
pub fn list_files(root: &Path) -> Result<Vec<String>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut paths = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry?;
        if entry.file_type().is_file()
            && entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("md"))
        {
            let parts = entry.path().strip_prefix(root)?.iter().map(|part| part.to_string_lossy());
            paths.push(Vec::from_iter(parts).join("/"));
        }
    }
    Ok(paths)
}

pub fn read(file: &Path) -> Result<String> {
    ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, "it is larger than 1 MiB");
    let text = files::decode_text(&std::fs::read(file)?)?;
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}
