//! Decides which tool calls are not captured: calls to ai-memory itself, calls that touch secret files, and
//! those that the user's settings exclude.

use std::path::Path;

use super::Checkout;
use super::tools::ToolCall;

const SECRET_NAMES: [&str; 11] = [
    ".env",
    ".envrc",
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".git-credentials",
    "login.toml",
];
const SECRET_PREFIXES: [&str; 4] = [".env.", "id_rsa", "id_ecdsa", "id_ed25519"];
const SECRET_SUFFIXES: [&str; 6] = [".env", ".pem", ".key", ".priv", ".p12", ".pfx"];
const HARMLESS_SUFFIXES: [&str; 4] = [".example", ".sample", ".template", ".pub"];
const MAX_LINES_OF_OUTPUT: usize = 500;
/// The longest word that is treated as a possible path. A longer word is data such as Base64, in which every
/// `/` would be taken for a folder separator.
const MAX_PATH_BYTES: usize = 1024;
const MAX_WORDS: usize = 2000;

pub fn is_excluded_call(checkout: &Checkout, tool_call: &ToolCall) -> bool {
    let words = tool_call
        .command
        .iter()
        .flat_map(|command| command.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=,".contains(c)));
    // Calls to ai-memory itself are excluded, so that recalled memories are not captured again as new ones.
    let name = tool_call.name.to_lowercase().replace('_', "-");
    if name.contains("ai-memory")
        || name.trim_start_matches("mcp:").starts_with("memory-")
        || words.clone().next() == Some("ai-memory")
    {
        return true;
    }
    // Search tools such as grep print `file:` before each line, so the output is checked for excluded file
    // names too.
    let searched = tool_call
        .output
        .lines()
        .take(MAX_LINES_OF_OUTPUT)
        .filter_map(|line| Some(line.trim_start_matches("Output: ").split_once(':')?.0));
    let mut guessed = words
        .take(MAX_WORDS)
        .chain(searched.filter(|name| !name.contains(' ')))
        .filter(|word| !word.is_empty() && word.len() <= MAX_PATH_BYTES);
    checkout.capture.exclude_tools.iter().any(|glob| glob.matches_name(tool_call.name))
        || tool_call
            .paths
            .iter()
            .any(|path| path.len() > 4 * MAX_PATH_BYTES || is_excluded_path(checkout, Path::new(path), true))
        || guessed.any(|word| {
            is_excluded_path(
                checkout,
                Path::new(word),
                word.contains(['*', '/']) || checkout.cwd.join(word).exists(),
            )
        })
}

/// Whether a file name suggests that the file holds secrets. A suffix counts only for a file, since a word
/// such as `process.env` is usually code.
fn is_secret_file_name(name: &str, is_a_file: bool) -> bool {
    let is_suspect = SECRET_NAMES.contains(&name.trim_end_matches('*'))
        || SECRET_PREFIXES.iter().any(|start| name.starts_with(start))
        || (is_a_file && SECRET_SUFFIXES.iter().any(|ending| name.ends_with(ending)));
    is_suspect && !HARMLESS_SUFFIXES.iter().any(|ending| name.ends_with(ending))
}

/// Whether a path, or a folder above it, has a secret file's name or matches `exclude_paths`. As in
/// `.gitignore`, a pattern may give a bare name or a path from the checkout's root.
fn is_excluded_path(checkout: &Checkout, path: &Path, is_a_file: bool) -> bool {
    let patterns = &checkout.capture.exclude_paths;
    let home = dirs::home_dir().unwrap_or_default();
    let is_named = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if is_secret_file_name(&name, is_a_file) {
            return true;
        }
        let relative = checkout.relative_path(path);
        let at_home = path.strip_prefix(&home).map(|rest| format!("~/{}", rest.display()));
        let spellings = [
            name.into_owned(),
            format!("/{relative}"),
            format!("./{relative}"),
            relative,
            path.display().to_string(),
        ];
        let mut spellings = spellings.into_iter().chain(at_home).flat_map(|it| [format!("{it}/"), it]);
        spellings.any(|spelling| patterns.iter().any(|glob| glob.matches(&spelling)))
    };
    let plain = checkout.absolute_path(path);
    let mut both = [plain.canonicalize().ok(), Some(plain)].into_iter().flatten();
    both.any(|path| path.ancestors().take_while(|folder| *folder != checkout.root).any(is_named))
}
