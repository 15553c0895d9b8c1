//! The files of a folder or a zip, or one file. Nothing is unpacked or changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use ai_memory_core::model::{Time, lenient_json};
use anyhow::{Context, Result, ensure};
use unicode_normalization::UnicodeNormalization;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::records::{MAX_RECORD_BYTES, Record};
use super::time_of;

/// Real exports inflate about tenfold.
const MAX_INFLATION: u64 = 500;
const HARMLESS_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 10;

enum Entry {
    File(PathBuf),
    Zipped(usize),
}

pub struct Tree {
    /// By their paths, with `/`. Those on disk keep their folders, which may say what they are.
    entries: BTreeMap<String, Entry>,
    zip: Option<ZipArchive<BufReader<File>>>,
    /// What a compressed file within the zip may inflate to. It goes by the zip's size, or the ratios would multiply.
    inner_limit: u64,
    /// Whoever names one file wants it read, whatever it is called.
    pub is_one_file: bool,
}

fn plain(name: &str) -> String {
    name.replace('\\', "/").nfc().collect()
}

fn inflated_limit(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.len().saturating_mul(MAX_INFLATION).max(HARMLESS_BYTES))
}

impl Tree {
    pub fn at(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let mut tree = Self { entries: BTreeMap::new(), zip: None, inner_limit: 0, is_one_file: false };
        let mut start = Vec::new();
        if path.metadata()?.is_file() {
            File::open(&path)?.take(4).read_to_end(&mut start)?;
        }
        if matches!(start[..], [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6]) {
            tree.list_zip(File::open(&path)?)?;
        } else {
            let found = WalkDir::new(&path).follow_links(true).max_depth(MAX_DEPTH).into_iter().flatten();
            let files = found.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path);
            tree.entries.extend(files.map(|file| (plain(&file.to_string_lossy()), Entry::File(file))));
            tree.is_one_file = path.is_file();
        }
        tree.entries.retain(|name, _| !name.contains("__MACOSX/") && !file_name(name).starts_with("._"));
        Ok(tree)
    }

    fn list_zip(&mut self, file: File) -> Result<()> {
        let (limit, mut total) = (inflated_limit(&file)?, 0_u64);
        let mut zip = ZipArchive::new(BufReader::new(file)).context("the zip is damaged or incomplete")?;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).context("the zip is damaged")?;
            // Whatever its flag says.
            let name = plain(&String::from_utf8_lossy(entry.name_raw()));
            let climbs =
                name.starts_with('/') || name.get(1..3) == Some(":/") || name.split('/').any(|it| it == "..");
            ensure!(!climbs, "the zip has a path that leads out of its folder: {name:?}");
            total = total.saturating_add(entry.size());
            ensure!(
                total <= limit,
                "the zip inflates to over {MAX_INFLATION} times its size, as only a zip bomb does"
            );
            self.entries.extend((!entry.is_dir()).then_some((name, Entry::Zipped(index))));
        }
        (self.zip, self.inner_limit) = (Some(zip), limit);
        Ok(())
    }

    /// For folders.
    pub fn absorb(&mut self, other: Self) {
        self.entries.extend(other.entries);
    }

    pub fn names(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        self.entries.keys().filter(|name| is_wanted(name)).cloned().collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub fn on_disk(&self, name: &str) -> Option<&Path> {
        match self.entries.get(name)? {
            Entry::File(path) => Some(path),
            Entry::Zipped(_) => None,
        }
    }

    pub fn modified(&self, name: &str) -> Option<Time> {
        let since =
            self.on_disk(name)?.metadata().ok()?.modified().ok()?.duration_since(std::time::UNIX_EPOCH);
        time_of(&since.ok()?.as_secs_f64().into())
    }

    /// As UTF-8.
    pub fn open(&mut self, name: &str) -> Result<Box<dyn BufRead + '_>> {
        match (self.entries.get(name), &mut self.zip) {
            (Some(Entry::File(path)), _) => open(path),
            (Some(Entry::Zipped(index)), Some(zip)) => {
                let entry = zip.by_index(*index).with_context(|| format!("cannot read {name} in the zip"))?;
                let left = entry.size();
                decoded(Capped { inner: entry, left }, name, self.inner_limit)
            }
            _ => anyhow::bail!("there is no {name}"),
        }
    }

    /// For a file that is one record.
    pub fn whole(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let input = Capped { inner: self.open(name)?, left: 4 * MAX_RECORD_BYTES as u64 };
        BufReader::new(input).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
        Ok(bytes)
    }

    pub fn record(&mut self, name: &str) -> Record {
        lenient_json::parse(&self.whole(name).ok()?)
    }
}

pub fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let limit = inflated_limit(&file)?;
    decoded(file, &path.to_string_lossy(), limit)
}

fn decoded<'a>(bytes: impl Read + 'a, name: &str, inflated_limit: u64) -> Result<Box<dyn BufRead + 'a>> {
    let bytes: Box<dyn Read> = match ends_in(name, ".zst") {
        true => Box::new(Capped { inner: zstd::Decoder::new(bytes)?, left: inflated_limit }),
        false => Box::new(bytes),
    };
    let text =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(Box::new(BufReader::with_capacity(1 << 16, text)))
}

/// In any case.
pub fn ends_in(name: &str, ending: &str) -> bool {
    name.to_lowercase().ends_with(ending)
}

pub fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

pub fn stem(name: &str) -> &str {
    let name = file_name(name).trim_end_matches(".zst");
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// A zip may lie about its sizes.
struct Capped<R> {
    inner: R,
    left: u64,
}

impl<R: Read> Read for Capped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let too_long =
            || io::Error::new(io::ErrorKind::FileTooLarge, "it inflates past its limit, as a zip bomb does");
        self.left = self.left.checked_sub(length as u64).ok_or_else(too_long)?;
        Ok(length)
    }
}
