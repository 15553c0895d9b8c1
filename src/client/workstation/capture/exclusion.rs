//! The uses of tools of which nothing is captured.

use std::path::Path;

use super::Checkout;
use super::tools::Call;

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
const SECRET_STARTS: [&str; 4] = [".env.", "id_rsa", "id_ecdsa", "id_ed25519"];
const SECRET_ENDINGS: [&str; 6] = [".env", ".pem", ".key", ".priv", ".p12", ".pfx"];
const HARMLESS_ENDINGS: [&str; 4] = [".example", ".sample", ".template", ".pub"];
const MAX_LINES_OF_OUTPUT: usize = 500;
/// A longer word is data, such as Base64, whose every `/` would be taken for a folder.
const MAX_PATH_BYTES: usize = 1024;
const MAX_WORDS: usize = 2000;

pub fn excludes(checkout: &Checkout, call: &Call) -> bool {
    let words = call
        .command
        .iter()
        .flat_map(|command| command.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=,".contains(c)));
    // What it recalls from us must not come back as something new.
    let name = call.name.to_lowercase().replace('_', "-");
    if name.contains("ai-memory")
        || name.trim_start_matches("mcp:").starts_with("memory-")
        || words.clone().next() == Some("ai-memory")
    {
        return true;
    }
    // A search prints each line after its file's name.
    let searched = call
        .output
        .lines()
        .take(MAX_LINES_OF_OUTPUT)
        .filter_map(|line| Some(line.trim_start_matches("Output: ").split_once(':')?.0));
    let mut guessed = words
        .take(MAX_WORDS)
        .chain(searched.filter(|name| !name.contains(' ')))
        .filter(|word| !word.is_empty() && word.len() <= MAX_PATH_BYTES);
    checkout.capture.exclude_tools.iter().any(|glob| glob.names(call.name))
        || call
            .paths
            .iter()
            .any(|path| path.len() > 4 * MAX_PATH_BYTES || is_excluded(checkout, Path::new(path), true))
        || guessed.any(|word| {
            is_excluded(
                checkout,
                Path::new(word),
                word.contains(['*', '/']) || checkout.cwd.join(word).exists(),
            )
        })
}

/// An ending alone says nothing of a word such as `process.env`, unless that is a file.
fn holds_secrets(name: &str, is_a_file: bool) -> bool {
    let is_suspect = SECRET_NAMES.contains(&name.trim_end_matches('*'))
        || SECRET_STARTS.iter().any(|start| name.starts_with(start))
        || (is_a_file && SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending)));
    is_suspect && !HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// As in `.gitignore`, a pattern may name a folder above it, by its name alone or by its path from the root.
fn is_excluded(checkout: &Checkout, path: &Path, is_a_file: bool) -> bool {
    let (patterns, home) = (&checkout.capture.exclude_paths, dirs::home_dir().unwrap_or_default());
    let is_named = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if holds_secrets(&name, is_a_file) {
            return true;
        }
        let (relative, at_home) =
            (checkout.relative(path), path.strip_prefix(&home).map(|rest| format!("~/{}", rest.display())));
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
    let plain = checkout.absolute(path);
    let mut both = [plain.canonicalize().ok(), Some(plain)].into_iter().flatten();
    both.any(|path| path.ancestors().take_while(|folder| *folder != checkout.root).any(is_named))
}
