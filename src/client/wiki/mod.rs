//! Keeps a folder of Markdown level with a project: first the files' changes go to the store, and then the
//! store's go to the files.

mod inward;
mod outward;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ai_memory_agents::notes::document::{self, Document, Targets};
use ai_memory_agents::notes::mirror::Tie;
use ai_memory_core::model::Relation;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Client;
use crate::workstation::markdown;
use crate::workstation::markdown::folder::{Folder, Tracked};

#[derive(Default, Serialize)]
pub struct Report {
    /// Memories, from new files.
    pub created: usize,
    /// Memories that the store had never seen, with their ids.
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
    /// The files that keep the other side of an edit on both.
    pub conflicts: Vec<String>,
    /// Such a file is left as it is.
    pub problems: Vec<String>,
}

/// Why private memories are written, if they are.
#[derive(Clone, Copy, PartialEq)]
pub enum Privacy {
    LeftOut,
    /// Until the folder is shared.
    Unshared,
    AskedFor,
}

struct File {
    path: String,
    text: String,
    document: Document,
    /// Its memory's.
    id: Option<String>,
}

#[derive(Default)]
struct Store {
    memories: BTreeMap<String, Value>,
    /// By their sources' ids.
    links: HashMap<String, BTreeSet<(Relation, String)>>,
}

struct Levelling<'a> {
    client: &'a Client,
    project: &'a str,
    folder: &'a mut Folder,
    files: Vec<File>,
    /// The ids of the memories whose files must be neither missed nor written.
    held: HashSet<String>,
    /// Those whose files must name their latest revisions, though they may say the same.
    revised: HashSet<String>,
    report: Report,
}

pub async fn sync(client: &Client, project: &str, folder: &mut Folder, privacy: Privacy) -> Result<Report> {
    let mut sync = Levelling {
        client,
        project,
        folder,
        files: Vec::new(),
        held: HashSet::new(),
        revised: HashSet::new(),
        report: Report::default(),
    };
    let store = sync.fetch().await?;
    sync.scan(&store)?;
    sync.take_in(&store).await?;
    let store = sync.fetch().await?;
    let store = if sync.take_in_links(&store).await? { sync.fetch().await? } else { store };
    sync.put_out(&store, privacy)?;
    sync.folder.save()?;
    Ok(sync.report)
}

impl Levelling<'_> {
    async fn fetch(&self) -> Result<Store> {
        let (mut store, mut after) = (Store::default(), Value::Null);
        loop {
            let mut page =
                self.client.ask("mirror", json!({ "project": self.project, "after": after })).await?;
            let memories = Vec::<Value>::deserialize(page["memories"].take())?.into_iter();
            store.memories.extend(memories.map(|it| (it["id"].as_str().unwrap_or_default().to_owned(), it)));
            for link in Vec::<Tie>::deserialize(&page["links"])? {
                store.links.entry(link.source_id).or_default().insert((link.relation, link.target_id));
            }
            after = page["next"].take();
            if after.is_null() {
                return Ok(store);
            }
        }
    }

    fn scan(&mut self, store: &Store) -> Result<()> {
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
                    self.files.push(File { path, text: text?, document, id });
                }
                Err(why) => {
                    // It may have been renamed too.
                    let text = String::from_utf8_lossy(
                        &std::fs::read(self.folder.root.join(&path)).unwrap_or_default(),
                    )
                    .into_owned();
                    let named = text
                        .lines()
                        .filter_map(|line| line.strip_prefix("id:"))
                        .map(|id| id.trim().trim_matches(['"', '\'']));
                    let named = named.filter(|id| store.memories.contains_key(*id)).map(String::from);
                    self.held.extend(named.chain(tracked.get(&path).cloned()));
                    self.report.problems.push(format!("{path}: {why:#}"));
                }
            }
        }
        // Of a file and its copy, the one in the old place is the memory, and the other is new.
        self.files.sort_by_key(|file| {
            (file.id.is_none(), tracked.get(&file.path) != file.id.as_ref(), file.path.len())
        });
        let mut claimed = self.held.clone();
        for file in &mut self.files {
            file.id =
                file.id.take().or(tracked.get(&file.path).cloned()).filter(|id| claimed.insert(id.clone()));
        }
        // An editor makes a file before there is anything in it.
        self.files.retain(|file| file.id.is_some() || file.document.text("content") != Some(""));
        Ok(())
    }

    /// For a write, which a dry run leaves out. What waits for approval is not done either.
    async fn ask(&self, operation: &str, input: Value) -> Result<Value> {
        if self.folder.is_dry {
            return Ok(Value::Null);
        }
        let answer = self.client.ask(operation, input).await?;
        ensure!(
            !ai_memory_engine::governance::is_held(&answer),
            "the change waits for approval as {}",
            answer["pending_id"]
        );
        Ok(answer)
    }

    fn fail(&mut self, path: &str, id: Option<&String>, why: impl std::fmt::Display) {
        self.held.extend(id.cloned());
        self.report.problems.push(format!("{path}: {why:#}"));
    }

    fn below<'m>(&self, memory: &'m Value) -> &'m str {
        let namespace = memory["namespace"].as_str().unwrap_or_default();
        namespace.strip_prefix(self.project).unwrap_or_default().trim_start_matches('/')
    }
}

fn parse(text: &str, tracked: Option<&Tracked>) -> Result<Document> {
    let (document, has) =
        (Document::parse(text), |start: &str| text.lines().any(|line| line.starts_with(start)));
    let digests = document.as_ref().map(Document::digests).unwrap_or_default();
    let is_edited = tracked.is_some_and(|it| it.digests.get("content") != digests.get("content"));
    ensure!(!(is_edited && has("<<<<<<< ") && has(">>>>>>> ")), "it has git's conflict markers");
    document
}

/// With their targets' ids, those of the front matter and then those of the text.
fn links_of(document: &Document, path: &str, targets: &Targets) -> [BTreeSet<(Relation, String)>; 2] {
    let in_text = document::links_in(document.text("content").unwrap_or_default(), path);
    let in_text = in_text.into_iter().map(|to| (Relation::RelatedTo, to)).collect();
    [&document.links, &in_text]
        .map(|links| links.iter().filter_map(|(it, to)| Some((*it, targets.find(to)?.clone()))).collect())
}

fn is_live(memory: &Value) -> bool {
    memory["archived_at"].is_null()
}
