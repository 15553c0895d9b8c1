//! File helpers: reading text in the encodings that editors save, and writing files atomically or with
//! private permissions.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use encoding_rs::{Encoding, UTF_8};

/// Decodes UTF-8 or, given its byte order mark, the UTF-16 that PowerShell writes.
pub fn decode_text(bytes: &[u8]) -> anyhow::Result<String> {
    let (encoding, bom_len) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom_len..]);
    let problem = if encoding == UTF_8 {
        "the text is not UTF-8; save it as UTF-8"
    } else {
        "the text is not valid UTF-16"
    };
    Ok(text.context(problem)?.into_owned())
}

/// The length of the UTF-8 byte order mark that `bytes` start with, or 0.
pub fn bom_len(bytes: &[u8]) -> usize {
    Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding == UTF_8).map_or(0, |(_, length)| length)
}

/// The size limit for configuration, key and certificate files. Parsing one may take a hundred times as much
/// memory.
const MAX_TEXT_BYTES: usize = 4 << 20;

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    read_text_up_to(MAX_TEXT_BYTES, path)
}

pub fn read_text_up_to(limit: usize, path: &Path) -> anyhow::Result<String> {
    let text = fs::File::open(path).map_err(Into::into).and_then(|file| read_text_from(file, limit));
    text.with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text_from(input: impl io::Read, limit: usize) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut input.take(limit as u64 + 1), &mut bytes)?;
    anyhow::ensure!(bytes.len() <= limit, "it is larger than {} MiB", limit >> 20);
    decode_text(&bytes)
}

/// The Unix permission bits that a secret file must not have. Group read is allowed, because Kubernetes
/// mounts need it.
pub const FORBIDDEN_SECRET_MODE_BITS: u32 = 0o027;

/// Reads a secret from a file and trims it. Fails if the file is empty or its permissions are too open.
pub fn read_secret(path: &Path) -> anyhow::Result<String> {
    let secret = read_text(path)?.trim().to_owned();
    reject_mode_bits(path, FORBIDDEN_SECRET_MODE_BITS)?;
    if secret.is_empty() {
        bail!("{} is empty", path.display());
    }
    Ok(secret)
}

/// Fails if the file has any of the `forbidden` Unix permission bits.
pub fn reject_mode_bits(path: &Path, forbidden: u32) -> anyhow::Result<()> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(path)?) & forbidden != 0 {
        bail!("{0} is open to other users; run: chmod 600 {0}", path.display());
    }
    #[cfg(not(unix))]
    let _ = (path, forbidden);
    Ok(())
}

/// Expands a leading `~` to the home directory. MCP hosts start this program without a shell, which would
/// normally do that.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Returns the path in another program's environment variable, or `usual` if the variable is unset or empty.
pub fn path_from_env_or(variable: &str, usual: impl AsRef<Path>) -> PathBuf {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map_or_else(|| expand_home(usual), expand_home)
}

/// Returns the path with `ending` appended to its file name, as in `store.db-wal`.
pub fn with_suffix(file: &Path, ending: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Flushes a folder's entries to disk, so that they survive a power cut. Does nothing except on Unix.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { fs::File::open(folder)?.sync_all() } else { Ok(()) }
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Atomically writes a file that only its owner can read, replacing any existing one.
pub fn replace_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_temp_sibling(path, bytes)?.persist(path)?;
    Ok(())
}

/// Atomically replaces a file, following symbolic links and keeping its permissions. If the file is new and
/// `is_private` is set, only its owner can read it.
pub fn replace(path: &Path, bytes: &[u8], is_private: bool) -> io::Result<()> {
    let own = std::path::absolute(path)?;
    let linked = |_| own.read_link().map(|target| own.with_file_name("").join(target));
    let file = own.canonicalize().or_else(linked).unwrap_or(own);
    let folder = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if is_private { 0o600 } else { 0o666 }));
    #[cfg(not(unix))]
    let _ = (is_private, &mut builder);
    let mut next = builder.tempfile_in(folder)?;
    next.write_all(bytes)?;
    if let Ok(known) = file.metadata() {
        next.as_file().set_permissions(known.permissions())?;
    }
    next.as_file().sync_all()?;
    Ok(next.persist(file).map(drop)?)
}

/// Like [`replace_private`], but keeps an existing file. Returns whether the file was created.
pub fn create_private(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    match write_temp_sibling(path, bytes)?.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    }
}

fn write_temp_sibling(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_private_dir(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}
