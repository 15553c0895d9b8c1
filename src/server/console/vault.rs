//! Converts an export to an Obsidian vault: a zip of the files that `wiki sync` would write.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::Arc;

use ai_memory_admin::transfer::document::{ExportPart, Section};
use ai_memory_agents::notes::document::{self, unique_path_for};
use ai_memory_agents::notes::mirror::MirrorLink;
use ai_memory_core::model::{Fields, Relation, is_session_namespace};
use anyhow::Result;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use zip::ZipWriter;
use zip::write::{SimpleFileOptions, StreamWriter};

/// Streams a vault as a zip. Each file's links name other files, so the export is read twice: by
/// [`Self::plan`] to assign paths, then by [`Self::write`].
pub struct VaultWriter {
    links: HashMap<String, Vec<(Relation, String)>>,
    paths: HashMap<String, String>,
    used_paths: HashSet<String>,
    zip: ZipWriter<StreamWriter<SharedBuffer>>,
    buffer: SharedBuffer,
}

#[derive(Clone, Default)]
struct SharedBuffer(Arc<Mutex<Vec<u8>>>);

impl Write for SharedBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl SharedBuffer {
    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock())
    }
}

fn id_of(memory: &Value) -> &str {
    memory["id"].as_str().unwrap_or_default()
}

impl VaultWriter {
    pub fn new() -> Self {
        let buffer = SharedBuffer::default();
        let zip = ZipWriter::new_stream(buffer.clone());
        Self { links: HashMap::new(), paths: HashMap::new(), used_paths: HashSet::new(), zip, buffer }
    }

    pub fn plan(&mut self, page: &ExportPart) -> Result<()> {
        for item in &page.items {
            if page.section == Section::Links && item["valid_until"].is_null() {
                let MirrorLink { source_id, relation, target_id } = MirrorLink::deserialize(item)?;
                self.links.entry(source_id).or_default().push((relation, target_id));
            } else if page.section == Section::Memories {
                let fields = Fields::deserialize(item)?;
                if !is_session_namespace(&fields.namespace) {
                    self.paths.insert(
                        id_of(item).to_owned(),
                        unique_path_for(&fields, &fields.namespace, &mut self.used_paths),
                    );
                }
            }
        }
        Ok(())
    }

    /// Writes a page's memories, and returns the next bytes of the zip. A memory created after the planning
    /// pass is left out.
    pub fn write(&mut self, page: &ExportPart) -> Result<Vec<u8>> {
        for memory in page.items.iter().filter(|_| page.section == Section::Memories) {
            let Some(path) = self.paths.get(id_of(memory)) else { continue };
            let links = self.links.get(id_of(memory)).into_iter().flatten();
            let links =
                Vec::from_iter(links.filter_map(|(relation, to)| Some((*relation, &**self.paths.get(to)?))));
            self.zip.start_file(path, SimpleFileOptions::default())?;
            self.zip.write_all(
                document::render(memory, memory["namespace"].as_str().unwrap_or_default(), &links)?
                    .as_bytes(),
            )?;
        }
        Ok(self.buffer.take())
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.zip.finish()?;
        Ok(self.buffer.take())
    }
}
