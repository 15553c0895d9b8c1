//! Read-only access to the files of a folder or a zip, or to a single file. Nothing is extracted to disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use ai_memory_core::model::{Time, lenient_json};
use anyhow::{Context, Result, ensure};
use unicode_normalization::UnicodeNormalization;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::parse_time;
use super::records::{MAX_RECORD_BYTES, Record};

/// A file that inflates by more than this factor is treated as a zip bomb. Real exports inflate about
/// tenfold.
const MAX_COMPRESSION_RATIO: u64 = 500;
const MIN_INFLATED_LIMIT: u64 = 16 << 20;
const MAX_DEPTH: usize = 10;

enum Entry {
    File(PathBuf),
    Zipped(usize),
}

/// The files of a folder or a zip, or a single file, behind one interface.
pub struct FileTree {
    /// The files, keyed by path with `/` separators. Files on disk keep their absolute paths, because a
    /// parent folder's name can identify the source.
    entries: BTreeMap<String, Entry>,
    zip: Option<ZipArchive<BufReader<File>>>,
    /// The most bytes that a compressed file inside the zip may inflate to. It is based on the zip's own
    /// size, since otherwise the two compression ratios would multiply.
    inner_limit: u64,
    /// Whether the user named a single file. That file is read whatever its name is.
    pub is_single_file: bool,
}

fn normalize_name(name: &str) -> String {
    name.replace('\\', "/").nfc().collect()
}

fn inflated_limit(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.len().saturating_mul(MAX_COMPRESSION_RATIO).max(MIN_INFLATED_LIMIT))
}

impl FileTree {
    pub fn load(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let mut tree = Self { entries: BTreeMap::new(), zip: None, inner_limit: 0, is_single_file: false };
        let mut start = Vec::new();
        if path.metadata()?.is_file() {
            File::open(&path)?.take(4).read_to_end(&mut start)?;
        }
        if matches!(start[..], [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6]) {
            tree.list_zip(File::open(&path)?)?;
        } else {
            let found = WalkDir::new(&path).follow_links(true).max_depth(MAX_DEPTH).into_iter().flatten();
            let files = found.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path);
            tree.entries
                .extend(files.map(|file| (normalize_name(&file.to_string_lossy()), Entry::File(file))));
            tree.is_single_file = path.is_file();
        }
        tree.entries.retain(|name, _| !name.contains("__MACOSX/") && !file_name(name).starts_with("._"));
        Ok(tree)
    }

    fn list_zip(&mut self, file: File) -> Result<()> {
        let limit = inflated_limit(&file)?;
        let mut total = 0_u64;
        let mut zip = ZipArchive::new(BufReader::new(file)).context("the zip is damaged or incomplete")?;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).context("the zip is damaged")?;
            // The name is decoded as UTF-8 even if the entry's UTF-8 flag is not set.
            let name = normalize_name(&String::from_utf8_lossy(entry.name_raw()));
            let escapes =
                name.starts_with('/') || name.get(1..3) == Some(":/") || name.split('/').any(|it| it == "..");
            ensure!(!escapes, "the zip has a path that leads out of its folder: {name:?}");
            total = total.saturating_add(entry.size());
            ensure!(
                total <= limit,
                "the zip inflates to over {MAX_COMPRESSION_RATIO} times its size, as only a zip bomb does"
            );
            self.entries.extend((!entry.is_dir()).then_some((name, Entry::Zipped(index))));
        }
        self.zip = Some(zip);
        self.inner_limit = limit;
        Ok(())
    }

    /// Adds another tree's files to this one. Both trees must be folders, not zips.
    pub fn merge(&mut self, other: Self) {
        self.entries.extend(other.entries);
    }

    pub fn names(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        self.entries.keys().filter(|name| is_wanted(name)).cloned().collect()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub fn disk_path(&self, name: &str) -> Option<&Path> {
        match self.entries.get(name)? {
            Entry::File(path) => Some(path),
            Entry::Zipped(_) => None,
        }
    }

    pub fn modified(&self, name: &str) -> Option<Time> {
        let since =
            self.disk_path(name)?.metadata().ok()?.modified().ok()?.duration_since(std::time::UNIX_EPOCH);
        parse_time(&since.ok()?.as_secs_f64().into())
    }

    /// Opens a file as UTF-8 text, decompressing and transcoding it if necessary.
    pub fn open(&mut self, name: &str) -> Result<Box<dyn BufRead + '_>> {
        match (self.entries.get(name), &mut self.zip) {
            (Some(Entry::File(path)), _) => open(path),
            (Some(Entry::Zipped(index)), Some(zip)) => {
                let entry = zip.by_index(*index).with_context(|| format!("cannot read {name} in the zip"))?;
                let left = entry.size();
                decoding_reader(LimitedReader { inner: entry, left }, name, self.inner_limit)
            }
            _ => anyhow::bail!("there is no {name}"),
        }
    }

    /// Reads a whole file into memory, up to a size limit. It is meant for a file that holds a single record.
    pub fn read_all(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let input = LimitedReader { inner: self.open(name)?, left: 4 * MAX_RECORD_BYTES as u64 };
        BufReader::new(input).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
        Ok(bytes)
    }

    pub fn read_record(&mut self, name: &str) -> Record {
        lenient_json::parse(&self.read_all(name).ok()?)
    }
}

pub fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let limit = inflated_limit(&file)?;
    decoding_reader(file, &path.to_string_lossy(), limit)
}

fn decoding_reader<'a>(
    bytes: impl Read + 'a,
    name: &str,
    inflated_limit: u64,
) -> Result<Box<dyn BufRead + 'a>> {
    let bytes: Box<dyn Read> = if has_suffix(name, ".zst") {
        Box::new(LimitedReader { inner: zstd::Decoder::new(bytes)?, left: inflated_limit })
    } else {
        Box::new(bytes)
    };
    let text =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(Box::new(BufReader::with_capacity(1 << 16, text)))
}

/// Whether `name`, in lower case, ends with `ending`.
pub fn has_suffix(name: &str, ending: &str) -> bool {
    name.to_lowercase().ends_with(ending)
}

pub fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

pub fn stem(name: &str) -> &str {
    let name = file_name(name).trim_end_matches(".zst");
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// A reader that fails after a given number of bytes. The sizes that a zip declares cannot be trusted.
struct LimitedReader<R> {
    inner: R,
    left: u64,
}

impl<R: Read> Read for LimitedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let too_long =
            || io::Error::new(io::ErrorKind::FileTooLarge, "it inflates past its limit, as a zip bomb does");
        self.left = self.left.checked_sub(length as u64).ok_or_else(too_long)?;
        Ok(length)
    }
}
