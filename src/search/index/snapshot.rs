//! The saved form of a tenant's index: a folder of segment files, and a manifest that lists them.
//!
//! The folder is a cache. Every file is checked against its hash, and if anything is missing, damaged or from
//! another version, the snapshot is ignored.

use std::fs::{self, File};
use std::io::{self, BufReader, Seek};
use std::path::PathBuf;

use ai_memory_core::files;
use ai_memory_store::journal::Cursor;
use borsh::{BorshDeserialize, BorshSerialize};

use super::segment::Segment;
use super::view::{Part, View};
use crate::text::analyser;

/// The snapshot format's version. Increment it whenever the encoding of a segment or the manifest changes.
const FORMAT: u32 = 9;
const MANIFEST: &str = "manifest";
const LOCK: &str = "lock";
const READ_BYTES: usize = 1 << 16;

#[derive(BorshSerialize, BorshDeserialize)]
struct Manifest {
    versions: (u32, u32),
    cursor: Cursor,
    /// Each segment's file name, and the numbers of its deleted documents.
    segments: Vec<(String, Vec<u32>)>,
}

#[derive(Clone)]
pub struct Snapshot {
    pub folder: PathBuf,
}

/// The file lock that a process must hold to write the snapshot. The operating system releases it if the
/// process dies.
pub struct WriteLock(#[expect(dead_code, reason = "held only to be dropped")] File);

fn segment_name(hash: blake3::Hash) -> String {
    format!("{hash}.segment")
}

impl Snapshot {
    fn manifest(&self) -> Option<Manifest> {
        let bytes = fs::read(self.folder.join(MANIFEST)).ok()?;
        let (hash, body) = bytes.split_first_chunk::<32>()?;
        let manifest: Manifest = borsh::from_slice(body).ok().filter(|_| blake3::hash(body) == *hash)?;
        (manifest.versions == (FORMAT, analyser::VERSION)).then_some(manifest)
    }

    pub fn cursor(&self) -> Option<Cursor> {
        self.manifest().map(|manifest| manifest.cursor)
    }

    /// Loads the snapshot, or returns `None` if it is missing or unusable. Segments that are already in
    /// `known` are not read again.
    pub fn load(&self, known: &[Part]) -> Option<View> {
        // Retry once, since a writer may remove a segment file after the manifest has been read.
        self.try_load(known).or_else(|| self.try_load(known))
    }

    fn try_load(&self, known: &[Part]) -> Option<View> {
        let Manifest { cursor, segments, .. } = self.manifest()?;
        let mut parts = Vec::new();
        for (file, dead) in segments {
            let segment = match known.iter().find(|part| part.file.as_ref() == Some(&file)) {
                Some(part) => part.segment.clone(),
                None => self.read_segment(&file)?.into(),
            };
            let mut part = Part::new(segment);
            for doc in dead {
                part.mark_deleted(doc as usize);
            }
            parts.push(Part { file: Some(file), ..part });
        }
        Some(View { parts, cursor, saved_at: Some(cursor), ..View::default() })
    }

    /// Reads a segment file if its hash matches its name. The file is read twice, which is faster than
    /// allocating a buffer for all of it.
    fn read_segment(&self, name: &str) -> Option<Segment> {
        let mut file = File::open(self.folder.join(name)).ok()?;
        let is_whole = segment_name(blake3::Hasher::new().update_reader(&file).ok()?.finalize()) == name;
        file.rewind().ok().filter(|()| is_whole)?;
        Segment::deserialize_reader(&mut BufReader::with_capacity(READ_BYTES, file)).ok()
    }

    /// Takes the snapshot's write lock. Returns `None` if another process holds it and `wait` is false.
    pub fn lock(&self, wait: bool) -> io::Result<Option<WriteLock>> {
        files::create_private_dir(&self.folder)?;
        let file = File::options().create(true).read(true).append(true).open(self.folder.join(LOCK))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(fs::TryLockError::WouldBlock) if wait => file.lock()?,
            Err(fs::TryLockError::WouldBlock) => return Ok(None),
            Err(fs::TryLockError::Error(error)) => return Err(error),
        }
        Ok(Some(WriteLock(file)))
    }

    /// Saves `view` as the snapshot, deletes the files that it does not use, and returns the view with an
    /// empty tail.
    pub fn save(&self, _lock: &WriteLock, mut view: View) -> io::Result<View> {
        view.compact();
        let mut segments = Vec::new();
        for part in &mut view.parts {
            let file = match part.file.take().filter(|file| self.folder.join(file).exists()) {
                Some(file) => file,
                None => {
                    let bytes = borsh::to_vec(&*part.segment)?;
                    let file = segment_name(blake3::hash(&bytes));
                    files::replace_private(&self.folder.join(&file), &bytes)?;
                    file
                }
            };
            let dead = (0..part.segment.docs.len() as u32).filter(|doc| !part.mask.is_live(*doc as usize));
            segments.push((file.clone(), dead.collect()));
            part.file = Some(file);
        }
        let manifest = Manifest { versions: (FORMAT, analyser::VERSION), cursor: view.cursor, segments };
        let body = borsh::to_vec(&manifest)?;
        files::replace_private(
            &self.folder.join(MANIFEST),
            &[blake3::hash(&body).as_bytes(), &body[..]].concat(),
        )?;

        for entry in fs::read_dir(&self.folder)? {
            let name = entry?.file_name();
            if name != MANIFEST && name != LOCK && !manifest.segments.iter().any(|(file, _)| name == **file) {
                fs::remove_file(self.folder.join(name))?;
            }
        }
        Ok(View { saved_at: Some(view.cursor), tail_length: 0, ..view })
    }
}
