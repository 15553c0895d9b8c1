//! Spools an export of any size to temporary files. A truncated export is thus rejected before anything is
//! imported, and the sections can be sent in the order in which they must be applied.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use ai_memory_core::error::Error;
use ai_memory_core::model::{Object, json_size, rules};
use ai_memory_federation::replication::walk;
use ai_memory_store::db::ForeignDb;
use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use parking_lot::Mutex;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::document::{FORMAT, Fingerprint, Section};
use super::import::MAX_MEMORIES;
use super::{legacy, mem0};

const MAX_ITEM_BYTES: usize = 48 << 20;
const BYTES_PER_BATCH: usize = 4 << 20;

/// An export that has been parsed into temporary files.
#[derive(Default)]
pub struct SpooledExport {
    /// The top-level members of the export that are not sections.
    pub header: Object,
    /// Whether the input was a database of ai-memory 0.10, which is assumed to be the user's own.
    pub is_legacy_database: bool,
    /// Whether the input had rows of mem0, which have no owners.
    pub is_from_mem0: bool,
    /// For each table of an ai-memory 0.10 database that is not imported, a message with its row count.
    pub unimported: Vec<String>,
    /// The temporary files with their item counts, keyed by section and import order. Each file has one item
    /// per line.
    files: BTreeMap<(Section, usize), (BufWriter<File>, u64)>,
    fingerprint: Fingerprint,
    has_section: bool,
    /// The size of the input that has been read since the last complete item.
    item: Arc<Mutex<ItemSize>>,
}

#[derive(Default)]
struct ItemSize {
    length: usize,
    structure: json_size::SizeEstimator,
}

/// A reader that fails as soon as a single item would take too much memory.
struct LimitedReader<R> {
    text: R,
    item: Arc<Mutex<ItemSize>>,
}

impl<R: Read> Read for LimitedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.text.read(buffer)?;
        let mut item = self.item.lock();
        item.length += length;
        item.structure.add(&buffer[..length]);
        item.structure.check_limit(json_size::MAX_REQUEST_PARSED_BYTES).map_err(std::io::Error::other)?;
        let too_long =
            || std::io::Error::other(format!("an item is larger than {} MiB", MAX_ITEM_BYTES >> 20));
        Some(length).filter(|_| item.length <= MAX_ITEM_BYTES).ok_or_else(too_long)
    }
}

impl SpooledExport {
    /// Spools the export in `file`, or from stdin if `file` is `None`.
    pub async fn read(file: Option<&Path>) -> Result<Self> {
        let name = file.map_or_else(|| "the input".to_owned(), |file| file.display().to_string());
        let refuse = |why: &dyn fmt::Display| Error::invalid("file", format_args!("{name} {why}"));
        let source: Box<dyn Read> = match file {
            Some(file) => {
                Box::new(File::open(file).map_err(|why| refuse(&format_args!("cannot be read: {why}")))?)
            }
            None => Box::new(std::io::stdin()),
        };
        let mut source = BufReader::new(source);
        let mut spool = Self::default();
        let start = source.fill_buf().map_err(|why| refuse(&format_args!("cannot be read: {why}")))?;
        if start.starts_with(ForeignDb::MAGIC) {
            let file = file.ok_or_else(|| refuse(&"is a database; name its file"))?;
            legacy::read(file, &mut spool)
                .await
                .map_err(|why| refuse(&format_args!("cannot be imported: {why:#}")))?;
            return Ok(Self { is_legacy_database: true, ..spool });
        }
        let text =
            BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source));
        let text = BufReader::new(LimitedReader { text, item: spool.item.clone() });
        let mut json = serde_json::Deserializer::from_reader(text);
        let parsed = json.deserialize_any(&mut spool).and_then(|()| json.end());
        if let Some(format) = spool.header.get("format").filter(|format| *format != FORMAT) {
            return Err(refuse(&format_args!(
                "has the format {format}; this build reads what `export` writes"
            ))
            .into());
        }
        parsed.map_err(|why| refuse(&format_args!("is no complete export: {why}. Nothing was imported")))?;
        rules::require(spool.has_section, "file", format_args!("{name} has no `memories`"))?;
        Ok(spool)
    }

    pub(super) fn add(&mut self, section: Section, item: &Value) -> Result<()> {
        let kind = item["kind"].as_str().filter(|_| section == Section::Records);
        let (file, count) = match self.files.entry((section, kind.and_then(walk::import_order).unwrap_or(0)))
        {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(new) => {
                new.insert((BufWriter::new(tempfile::tempfile().context("cannot make a temporary file")?), 0))
            }
        };
        *count += 1;
        self.fingerprint.add(section, item)?;
        writeln!(file, "{item}").context("cannot write a temporary file; set TMPDIR")
    }

    pub fn count(&self, wanted: Section) -> u64 {
        self.files.iter().filter(|((section, _), _)| *section == wanted).map(|(_, (_, count))| count).sum()
    }

    /// Whether the export still matches its fingerprint, meaning that its memories and links agree with its
    /// records.
    pub fn is_unedited(&self) -> bool {
        self.header.get("fingerprint").is_some_and(|stated| *stated == self.fingerprint.to_hex())
    }

    pub fn batches(&mut self, wanted: Section) -> Result<Vec<Batches>> {
        let open = |(_, (file, _)): (_, (BufWriter<File>, _))| {
            let mut file = file.into_inner()?;
            file.rewind()?;
            Ok(Batches { lines: BufReader::new(file).lines(), peeked: None })
        };
        self.files.extract_if(.., |(section, _), _| *section == wanted).map(open).collect()
    }
}

/// Reads one spooled file in batches that each fit in an import request.
pub struct Batches {
    lines: std::io::Lines<BufReader<File>>,
    peeked: Option<Value>,
}

impl Batches {
    /// Returns the next batch of items. A batch may grow past its usual limits to keep one memory's records
    /// together, so that the memory never appears with half its history.
    pub fn next_batch(&mut self) -> Result<Option<Vec<Value>>> {
        let mut batch = Vec::from_iter(self.peeked.take());
        let mut bytes = 0;
        while let Some(line) = self.lines.next().transpose()? {
            let item: Value = serde_json::from_str(&line)?;
            let continues = batch
                .last()
                .is_some_and(|last| !item["parts"].is_null() && last["parts"][0] == item["parts"][0]);
            let slack = if continues { 4 } else { 1 };
            if batch.len() >= MAX_MEMORIES * slack || bytes >= BYTES_PER_BATCH * slack {
                self.peeked = Some(item);
                break;
            }
            // A request is limited both in its length and in the size of its JSON structure, so the larger
            // measure counts.
            bytes += line.len().max(json_size::check(line.as_bytes(), usize::MAX)? / 3);
            batch.push(item);
        }
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }
}

/// Accepts a whole export document, what mem0's `get_all` returns, or a bare array of the memories of either.
impl<'de> Visitor<'de> for &mut SpooledExport {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with `memories`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = members.next_key::<String>()? {
            match name.parse() {
                Ok(section) => members.next_value_seed(SectionVisitor(self, section))?,
                Err(_) if name == "results" => {
                    members.next_value_seed(SectionVisitor(self, Section::Memories))?
                }
                Err(_) => drop(self.header.insert(name, members.next_value()?)),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        SectionVisitor(self, Section::Memories).visit_seq(items)
    }
}

struct SectionVisitor<'a>(&'a mut SpooledExport, Section);

impl<'de> DeserializeSeed<'de> for SectionVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for SectionVisitor<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}` to be an array", self.1)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.has_section = true;
        while let Some(item) = items.next_element::<Value>()? {
            let mut read = self.0.item.lock();
            read.length = 0;
            read.structure.bytes = 0;
            drop(read);
            // mem0 gives one user's rows at a time, so an array may hold its answers for several.
            let answer = item["results"].as_array().filter(|_| item.get("content").is_none());
            for item in answer.map_or(std::slice::from_ref(&item), Vec::as_slice) {
                let converted = mem0::to_exported(item);
                self.0.is_from_mem0 |= converted.is_some();
                let added = self.0.add(self.1, converted.as_ref().unwrap_or(item));
                added.map_err(|why| de::Error::custom(format_args!("{why:#}")))?;
            }
        }
        Ok(())
    }
}
