//! Two-way sync between a folder of Markdown files and a project. It first pushes the files' changes to the
//! store, and then pulls the store's changes into the files.

mod pull;
mod push;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ai_memory_agents::notes::document::{self, Document, LinkTargets};
use ai_memory_agents::notes::mirror::{MIRROR, MirrorRequest, MirrorResponse};
use ai_memory_agents::sessions::ProjectRef;
use ai_memory_core::model::{MemoryView, Relation};
use ai_memory_engine::app::With;
use anyhow::{Result, ensure};
use serde::Serialize;

use crate::Client;
use crate::workstation::markdown;
use crate::workstation::markdown::folder::{TrackedFile, WikiFolder};

/// What a sync changed, or would change in a dry run.
#[derive(Default, Serialize)]
pub struct SyncReport {
    /// How many memories were created from new files.
    pub created: usize,
    /// How many memories were recreated under their original ids, from files whose ids the store had never
    /// seen.
    pub rebuilt: usize,
    pub updated: usize,
    pub archived: usize,
    pub restored: usize,
    pub files_written: usize,
    pub files_removed: usize,
    pub private_left_out: usize,
    /// In a dry run, the files that would be written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub would_write: Vec<String>,
    /// The conflict copies that were made. Each keeps a file's version of a text that was also edited in the
    /// store.
    pub conflicts: Vec<String>,
    /// A message for each file that could not be synced. Such a file is left unchanged.
    pub problems: Vec<String>,
}

/// Whether private memories are written to the folder, and why.
#[derive(Clone, Copy, PartialEq)]
pub enum PrivateMemories {
    Excluded,
    /// Private memories are written only for as long as the folder is not shared.
    IncludedWhileUnshared,
    Requested,
}

struct WikiFile {
    path: String,
    text: String,
    document: Document,
    /// The id of the file's memory, if it has one yet.
    id: Option<String>,
}

/// The project's memories and links, as fetched from the store.
#[derive(Default)]
struct StoreSnapshot {
    memories: BTreeMap<String, MemoryView>,
    /// The links, keyed by the id of their source.
    links: HashMap<String, BTreeSet<(Relation, String)>>,
}

/// The state of one run of the sync.
struct WikiSync<'a> {
    client: &'a Client,
    project: &'a str,
    folder: &'a mut WikiFolder,
    files: Vec<WikiFile>,
    /// The ids of memories that this sync leaves alone: they are not archived as missing, and their files are
    /// not written.
    skipped: HashSet<String>,
    /// The ids of memories whose files must be updated to name the latest revision, even if nothing else in
    /// them changes.
    revised: HashSet<String>,
    report: SyncReport,
}

pub async fn sync(
    client: &Client,
    project: &str,
    folder: &mut WikiFolder,
    privacy: PrivateMemories,
) -> Result<SyncReport> {
    let mut sync = WikiSync {
        client,
        project,
        folder,
        files: Vec::new(),
        skipped: HashSet::new(),
        revised: HashSet::new(),
        report: SyncReport::default(),
    };
    let store = sync.fetch().await?;
    sync.scan(&store)?;
    sync.push_files(&store).await?;
    let store = sync.fetch().await?;
    let store = if sync.push_links(&store).await? { sync.fetch().await? } else { store };
    sync.pull_files(&store, privacy)?;
    sync.folder.save()?;
    Ok(sync.report)
}

impl WikiSync<'_> {
    async fn fetch(&self) -> Result<StoreSnapshot> {
        let mut store = StoreSnapshot::default();
        let mut after = None;
        loop {
            let page = self.mirror(MirrorRequest { after, missed: None }).await?;
            store.memories.extend(page.memories.into_iter().map(|memory| (memory.id.clone(), memory)));
            for link in page.links {
                store.links.entry(link.source_id).or_default().insert((link.relation, link.target_id));
            }
            after = page.next;
            if after.is_none() {
                return Ok(store);
            }
        }
    }

    fn scan(&mut self, store: &StoreSnapshot) -> Result<()> {
        let tracked = HashMap::<_, _>::from_iter(
            self.folder.tracked.iter().map(|(id, it)| (it.path.clone(), id.clone())),
        );
        for path in self.folder.files()? {
            let text = markdown::read(&self.folder.root.join(&path));
            match text
                .as_ref()
                .map_err(|why| anyhow::anyhow!("{why:#}"))
                .and_then(|text| parse(text, tracked.get(&path).map(|id| &self.folder.tracked[id])))
            {
                Ok(document) => {
                    let id = document.text("id").map(Into::into);
                    self.files.push(WikiFile { path, text: text?, document, id });
                }
                Err(why) => {
                    // The unreadable file may also have been renamed, so its raw text is searched for its id.
                    // Otherwise its memory would be archived as missing.
                    let text = String::from_utf8_lossy(
                        &std::fs::read(self.folder.root.join(&path)).unwrap_or_default(),
                    )
                    .into_owned();
                    let named = text
                        .lines()
                        .filter_map(|line| line.strip_prefix("id:"))
                        .map(|id| id.trim().trim_matches(['"', '\'']));
                    let named = named.filter(|id| store.memories.contains_key(*id)).map(String::from);
                    self.skipped.extend(named.chain(tracked.get(&path).cloned()));
                    self.report.problems.push(format!("{path}: {why:#}"));
                }
            }
        }
        // If a file and its copy have the same id, the one at the tracked path keeps the id, and the other
        // becomes a new memory.
        self.files.sort_by_key(|file| {
            (file.id.is_none(), tracked.get(&file.path) != file.id.as_ref(), file.path.len())
        });
        let mut claimed = self.skipped.clone();
        for file in &mut self.files {
            file.id =
                file.id.take().or(tracked.get(&file.path).cloned()).filter(|id| claimed.insert(id.clone()));
        }
        // New empty files are ignored, because editors create a file before anything is written in it.
        self.files.retain(|file| file.id.is_some() || file.document.text("content") != Some(""));
        Ok(())
    }

    async fn mirror(&self, request: MirrorRequest) -> Result<MirrorResponse> {
        Ok(self.client.call(MIRROR, With(ProjectRef::named(self.project), request)).await?)
    }

    fn report_problem(&mut self, path: &str, id: Option<&String>, why: impl std::fmt::Display) {
        self.skipped.extend(id.cloned());
        self.report.problems.push(format!("{path}: {why:#}"));
    }

    fn sub_namespace<'m>(&self, memory: &'m MemoryView) -> &'m str {
        let namespace = &memory.fields.namespace;
        namespace.strip_prefix(self.project).unwrap_or_default().trim_start_matches('/')
    }
}

fn parse(text: &str, tracked: Option<&TrackedFile>) -> Result<Document> {
    let document = Document::parse(text);
    let has = |start: &str| text.lines().any(|line| line.starts_with(start));
    let digests = document.as_ref().map(Document::digests).unwrap_or_default();
    let is_edited = tracked.is_some_and(|it| it.digests.get("content") != digests.get("content"));
    ensure!(!(is_edited && has("<<<<<<< ") && has(">>>>>>> ")), "it has git's conflict markers");
    document
}

/// Returns a document's links with their targets resolved to ids: first those in the front matter, then those
/// in the body.
fn links_of(document: &Document, path: &str, targets: &LinkTargets) -> [BTreeSet<(Relation, String)>; 2] {
    let in_text = document::links_in(document.text("content").unwrap_or_default(), path);
    let in_text = in_text.into_iter().map(|to| (Relation::RelatedTo, to)).collect();
    [&document.links, &in_text]
        .map(|links| links.iter().filter_map(|(it, to)| Some((*it, targets.find(to)?.clone()))).collect())
}

fn is_live(memory: &MemoryView) -> bool {
    memory.archived_at.is_none()
}
