//! An export as an Obsidian vault: a zip of the files that `wiki sync` would write.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::Arc;

use ai_memory_admin::transfer::document::{Page, Section};
use ai_memory_agents::notes::document::{self, free_place_for};
use ai_memory_agents::notes::mirror::Tie;
use ai_memory_core::model::{Fields, Relation, is_backstage};
use anyhow::Result;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use zip::ZipWriter;
use zip::write::{SimpleFileOptions, StreamWriter};

/// A file's links name other files, so the export is read twice: for [`Self::plan`], then for [`Self::write`].
pub struct Vault {
    links: HashMap<String, Vec<(Relation, String)>>,
    paths: HashMap<String, String>,
    taken: HashSet<String>,
    zip: ZipWriter<StreamWriter<Outbox>>,
    outbox: Outbox,
}

#[derive(Clone, Default)]
struct Outbox(Arc<Mutex<Vec<u8>>>);

impl Write for Outbox {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Outbox {
    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock())
    }
}

fn id_of(memory: &Value) -> &str {
    memory["id"].as_str().unwrap_or_default()
}

impl Vault {
    pub fn new() -> Self {
        let outbox = Outbox::default();
        let zip = ZipWriter::new_stream(outbox.clone());
        Self { links: HashMap::new(), paths: HashMap::new(), taken: HashSet::new(), zip, outbox }
    }

    pub fn plan(&mut self, page: &Page) -> Result<()> {
        for item in &page.items {
            if page.section == Section::Links && item["valid_until"].is_null() {
                let Tie { source_id, relation, target_id } = Tie::deserialize(item)?;
                self.links.entry(source_id).or_default().push((relation, target_id));
            } else if page.section == Section::Memories {
                let fields = Fields::deserialize(item)?;
                if !is_backstage(&fields.namespace) {
                    self.paths.insert(
                        id_of(item).to_owned(),
                        free_place_for(&fields, &fields.namespace, &mut self.taken),
                    );
                }
            }
        }
        Ok(())
    }

    /// The next bytes of the zip. A memory that is newer than the plan is left out.
    pub fn write(&mut self, page: &Page) -> Result<Vec<u8>> {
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
        Ok(self.outbox.take())
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.zip.finish()?;
        Ok(self.outbox.take())
    }
}
