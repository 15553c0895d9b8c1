//! From the files to the store.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ai_memory_agents::notes::document::{self, Document, TEXT, Targets};
use ai_memory_agents::notes::keyed;
use ai_memory_agents::notes::mirror::MAX_ASKED;
use ai_memory_core::error::Code;
use ai_memory_core::model::{Object, Page, Source, Time, digest, is_backstage, members};
use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{File, Levelling, Store, is_live, links_of};
use crate::workstation::markdown::folder::Tracked;
use crate::workstation::markdown::foreign_wiki;

/// Why a memory is in the archive. Only such a one comes back with its file.
const FILE_REMOVED: &str = "wiki file removed";
const ROWS_PER_REQUEST: usize = 50;

type Digests = BTreeMap<String, String>;

/// As its file would have them.
fn digests_of(memory: &Value) -> Result<Digests> {
    Ok(Document::parse(&document::render(memory, "", &[])?)?.digests())
}

fn with_id(revision: &Value, id: &str) -> Value {
    members(revision.clone()).into_iter().chain([("id".to_owned(), id.into())]).collect()
}

impl Levelling<'_> {
    pub(super) async fn take_in(&mut self, store: &Store) -> Result<()> {
        let (gone, mut unknown, mut new) = (self.gone(store).await?, Vec::new(), Vec::new());
        self.archive_the_missing(store).await?;
        self.recognise_the_imported(store)?;
        for file in std::mem::take(&mut self.files) {
            let Some(id) = file.id.clone() else {
                new.push(file);
                continue;
            };
            let outcome = match store.memories.get(&id) {
                None if !gone.contains(&id) => {
                    unknown.push(file);
                    continue;
                }
                memory => self.reconcile(&id, &file, memory, &mut new).await,
            };
            match outcome {
                Ok(true) => self.files.push(file),
                Ok(false) => {}
                Err(why) => self.fail(&file.path, Some(&id), why),
            }
        }
        new.extend(self.rebuild(unknown).await?);
        self.create(new).await
    }

    /// Gives a file with no id the memory that `import` made of it, so that it is not stored twice.
    fn recognise_the_imported(&mut self, store: &Store) -> Result<()> {
        if self.files.iter().all(|file| file.id.is_some()) {
            return Ok(());
        }
        let origin = keyed::origin_digest(&foreign_wiki::origin_of(&self.folder.root)?);
        let named = HashSet::<String>::from_iter(self.files.iter().filter_map(|file| file.id.clone()));
        let mut pages = BTreeMap::<&str, Vec<_>>::new();
        for (id, memory) in &store.memories {
            let is_free = is_live(memory) && !named.contains(id) && !self.folder.tracked.contains_key(id);
            if let Some(path) = memory["metadata"][Page::KEY]["path"].as_str().filter(|_| is_free) {
                pages.entry(path).or_default().push((id, memory));
            }
        }
        for file in self.files.iter_mut().filter(|file| file.id.is_none()) {
            let has_its_text = |memory: &Value| memory["content"] == file.document.fields["content"];
            let is_its_own = |(_, memory): &&(_, &Value)| {
                has_its_text(memory) || memory["metadata"][keyed::CAME_FROM] == origin
            };
            let Some((id, memory)) = pages.get(file.path.as_str()).and_then(|it| it.iter().find(is_its_own))
            else {
                continue;
            };
            // If the memory has changed since it was imported, nothing says which text is the later.
            if has_its_text(memory) || memory["version"] == 1 {
                let (digests, revision) = (digests_of(memory)?, String::deserialize(&memory["revision"])?);
                let tracked = Tracked {
                    path: file.path.clone(),
                    digests,
                    revision,
                    is_wanted: true,
                    ..Tracked::default()
                };
                self.folder.tracked.insert((*id).clone(), tracked);
            }
            self.revised.insert((*id).clone());
            file.id = Some((*id).clone());
        }
        Ok(())
    }

    async fn gone(&self, store: &Store) -> Result<HashSet<String>> {
        let missed = Vec::from_iter(
            self.files.iter().flat_map(|it| &it.id).filter(|id| !store.memories.contains_key(*id)),
        );
        let mut gone = HashSet::new();
        for missed in missed.chunks(MAX_ASKED) {
            let answer =
                self.client.ask("mirror", json!({ "project": self.project, "missed": missed })).await?;
            gone.extend(Vec::<String>::deserialize(&answer["gone"])?);
        }
        Ok(gone)
    }

    async fn archive_the_missing(&mut self, store: &Store) -> Result<()> {
        let present =
            HashSet::<&String>::from_iter(self.files.iter().flat_map(|it| &it.id).chain(&self.held));
        let missing = self.folder.tracked.extract_if(.., |id, _| !present.contains(id));
        // One that has changed since is not the one whose file was removed, perhaps by a teammate's sync.
        let is_as_it_was = |id: &String, tracked: &Tracked| {
            store.memories.get(id).is_some_and(|it| is_live(it) && it["revision"] == tracked.revision)
        };
        let missing =
            Vec::from_iter(missing.filter(|(id, tracked)| is_as_it_was(id, tracked)).map(|(id, _)| id));
        // The file of one that is refused is written again.
        if self.folder.is_dry {
            self.report.archived += missing.len();
            self.held.extend(missing);
            return Ok(());
        }
        for ids in missing.chunks(MAX_ASKED) {
            let answer = self.client.ask("archive", json!({ "ids": ids, "reason": FILE_REMOVED })).await?;
            self.report.archived += answer["archived"].as_array().map_or(0, Vec::len);
        }
        Ok(())
    }

    /// The digests of what the file and its memory last had in common, if this store knows that.
    async fn base(&mut self, id: &str, file: &File, memory: Option<&Value>) -> Result<Option<Digests>> {
        let (tracked, named) = (self.folder.tracked.get(id), &file.document.revision);
        let is_as_tracked = |it: &&Tracked| it.named_revision == *named;
        let Some(memory) = memory.filter(|memory| {
            !tracked.filter(is_as_tracked).is_some_and(|it| memory["revision"] == it.revision)
        }) else {
            return Ok(tracked.map(|it| it.digests.clone()));
        };
        if is_live(memory) && digests_of(memory)? == file.document.digests() && tracked.is_none() {
            return digests_of(memory).map(Some);
        }
        let history = self.client.ask("history", json!({ "id": id, "limit": MAX_ASKED })).await?;
        let past = |revision: &String| {
            history["revisions"].as_array()?.iter().find(|it| it["revision"] == *revision)
        };
        let (tracked, written_from) =
            (tracked.filter(|it| past(&it.revision).is_some()), named.as_ref().and_then(past));
        self.revised.extend(written_from.map(|_| id.to_owned()));
        // The tracked one has what recalls did to the priority and the expiry, which no revision shows.
        match written_from.filter(|_| tracked.filter(is_as_tracked).is_none()) {
            Some(past) => digests_of(&with_id(past, id)).map(Some),
            None => Ok(tracked.map(|it| it.digests.clone())),
        }
    }

    /// Says whether the file is still there.
    async fn reconcile(
        &mut self,
        id: &str,
        file: &File,
        memory: Option<&Value>,
        new: &mut Vec<File>,
    ) -> Result<bool> {
        let (base, own) = (self.base(id, file, memory).await?, file.document.digests());
        let is_edited = |field: &String| base.as_ref().is_none_or(|base| base.get(field) != own.get(field));
        let mut memory = match memory {
            Some(memory) if is_live(memory) => memory.clone(),
            _ if self.folder.tracked.contains_key(id) && !own.keys().any(is_edited) => {
                self.folder.remove(&file.path, &file.text)?;
                self.folder.tracked.remove(id);
                self.report.files_removed += 1;
                return Ok(false);
            }
            Some(memory)
                if (base.is_some() && own.keys().any(is_edited))
                    || memory["archive_reason"] == FILE_REMOVED =>
            {
                self.ask("archive_restore", json!({ "id": id })).await?;
                self.report.restored += 1;
                match self.ask("get", json!({ "id": id })).await? {
                    Value::Null => memory.clone(),
                    mut answer => answer["memory"].take(),
                }
            }
            Some(_) => bail!("its memory is archived; remove the file, or run `archive restore {id}`"),
            None => bail!(
                "its memory was deleted or closed to you; remove the file, or its `id` to store it anew"
            ),
        };
        let stored = digests_of(&memory)?;
        let has_moved =
            |field: &String| base.as_ref().is_none_or(|base| base.get(field) != stored.get(field));
        let mut edits = Vec::from_iter(
            own.keys().filter(|field| is_edited(field) && own.get(*field) != stored.get(*field)),
        );
        if edits.iter().any(|field| TEXT.contains(&field.as_str()) && has_moved(field)) {
            new.push(self.set_aside(file)?);
            return Ok(true);
        }
        // With no past to tell who changed what, an old file must not choose the readers or the end.
        edits.retain(|field| {
            base.is_some() || !["scope", "classification", "expires_at"].contains(&field.as_str())
        });
        // A file need not repeat what the store has added to its metadata.
        let written = |metadata: &Value| document::written_metadata(metadata);
        let states_only_its_own =
            file.document.fields.get("metadata").is_some_and(|it| members(it.clone()) == written(it));
        edits.retain(|field| {
            *field != "metadata"
                || !states_only_its_own
                || written(&file.document.fields[*field]) != written(&memory["metadata"])
        });
        if !edits.is_empty() {
            let mut patch =
                Object::from_iter(edits.into_iter().map(|it| (it.clone(), file.document.fields[it].clone())));
            if let Some(metadata) =
                patch.get_mut("metadata").and_then(Value::as_object_mut).filter(|_| states_only_its_own)
            {
                ai_memory_core::model::fill_in(
                    metadata,
                    members(memory["metadata"].clone()).into_iter().filter(|(key, _)| key == "type"),
                );
            }
            // A file with no title of its own is called after its heading.
            let title_in = |text: &Value| {
                document::title_of(&Value::Null, text.as_str().unwrap_or_default(), &file.path)
            };
            if let Some(content) = patch
                .get("content")
                .filter(|_| !own.contains_key("title") && memory["title"] == title_in(&memory["content"]))
            {
                patch.insert("title".to_owned(), title_in(content).into());
            }
            patch.extend(members(json!({ "id": id, "expected_version": memory["version"].take() })));
            self.ask("update", patch.into()).await?;
            self.report.updated += 1;
            self.revised.insert(id.to_owned());
        }
        Ok(true)
    }

    /// The file's side of an edit on both becomes a file and a memory of its own.
    fn set_aside(&mut self, file: &File) -> Result<File> {
        let mark = &digest("ai-memory/wiki-conflict/v1", &[file.text.as_bytes()]).to_hex()[..8];
        let path = format!("{}.conflict-{mark}.md", file.path.trim_end_matches(".md"));
        let (fields, content) = (&file.document.fields, file.document.text("content").unwrap_or_default());
        let title = document::title_of(fields.get("title").unwrap_or_default(), content, &file.path);
        let mut about = json!({ "title": format!("{title:.480} (conflict {mark})") });
        for (key, value) in ["tags", "scope", "classification", "folder_namespace"]
            .iter()
            .filter_map(|key| fields.get_key_value(*key))
        {
            about[key] = value.clone();
        }
        let text = ai_memory_core::model::front_matter::join(&about, content)?;
        if !self.folder.root.join(&path).exists() {
            self.folder.write(&path, None, &text, about["scope"] == "private")?;
        }
        self.report.conflicts.push(path.clone());
        Ok(File { document: Document::parse(&text)?, path, text, id: None })
    }

    /// Only an admin may choose ids, so anyone else's files are returned, to be stored as new.
    async fn rebuild(&mut self, mut unknown: Vec<File>) -> Result<Vec<File>> {
        if self.folder.is_dry {
            self.report.rebuilt += std::mem::take(&mut unknown).len();
        }
        while !unknown.is_empty() {
            let count = unknown.len().min(ROWS_PER_REQUEST);
            let rows = Vec::from_iter(unknown[..count].iter().map(|file| self.as_exported(file)));
            let answer = match self.client.ask("import", json!({ "memories": rows })).await {
                Err(refusal) if matches!(refusal.code, Code::Forbidden | Code::AttestationFailed) => {
                    return Ok(unknown);
                }
                answer => answer?,
            };
            let errors = Vec::<String>::deserialize(&answer["errors"])?;
            for file in unknown.drain(..count) {
                let id = file.id.clone().unwrap_or_default();
                match errors.iter().find(|error| error.starts_with(&id)) {
                    Some(error) => self.fail(&file.path, Some(&id), error),
                    None => {
                        self.report.rebuilt += 1;
                        self.adopt(id, file, true);
                    }
                }
            }
        }
        Ok(unknown)
    }

    /// Anyone may have written the file, so it chooses no namespace outside the project, and none of our own sources.
    fn as_exported(&self, File { document, path, id, .. }: &File) -> Value {
        let mut row = Value::from(document.fields.clone());
        let below = document.text("folder_namespace").unwrap_or_default();
        let namespace = format!("{}/{below}", self.project).trim_end_matches('/').to_owned();
        row["namespace"] = if is_backstage(&namespace) { self.project.into() } else { namespace.into() };
        (row["id"], row["title"]) = (
            json!(id),
            document::title_of(&row["title"], document.text("content").unwrap_or_default(), path).into(),
        );
        if document.text("source").is_some_and(|it| it.parse::<ai_memory_core::model::Carrier>().is_ok()) {
            row["source"] = json!(Source::Import);
        }
        if let Some(scope) = document.text("scope").filter(|scope| *scope != "private") {
            row["metadata"]["scope"] = scope.into();
        }
        row["tier"] = document.text("tier").unwrap_or("long").into();
        row
    }

    async fn create(&mut self, new: Vec<File>) -> Result<()> {
        let mut new = new.into_iter().peekable();
        while new.peek().is_some() {
            let files = Vec::from_iter(new.by_ref().take(ROWS_PER_REQUEST));
            let outcomes = self.store(&files).await?;
            for (file, outcome) in files.into_iter().zip(outcomes) {
                match (outcome["error"].as_str(), outcome["id"].as_str()) {
                    (None, Some(id)) => {
                        self.report.created += usize::from(outcome["status"] == "stored");
                        self.adopt(id.to_owned(), file, false);
                    }
                    (why, _) => self.fail(&file.path, None, why.unwrap_or_default()),
                }
            }
        }
        Ok(())
    }

    /// Under keys that are the same if a sync is cut off and run again.
    async fn store(&self, files: &[File]) -> ai_memory_core::error::Result<Vec<Value>> {
        let row = |File { path, text, document, .. }: &File| {
            let mut row = document.as_new(
                path,
                &digest("ai-memory/wiki-file/v1", &[path.as_bytes(), text.as_bytes()]).to_hex(),
            );
            if row["expires_at"].as_str().and_then(|it| it.parse().ok()) <= Some(Time::now()) {
                row["expires_at"] = Value::Null;
            }
            row
        };
        self.client
            .import_keyed(
                json!({ "project": self.project, "dry_run": self.folder.is_dry }),
                &Vec::from_iter(files.iter().map(row)),
            )
            .await
    }

    /// A rebuilt memory gets the links of its front matter, and no more than it had.
    fn adopt(&mut self, id: String, mut file: File, is_rebuilt: bool) {
        let digests = if is_rebuilt { Default::default() } else { file.document.digests() };
        self.folder.tracked.insert(
            id.clone(),
            Tracked { path: file.path.clone(), digests, is_wanted: true, ..Tracked::default() },
        );
        self.revised.extend((!is_rebuilt).then(|| id.clone()));
        file.id = Some(id);
        self.files.push(file);
    }

    /// Says whether any changed.
    pub(super) async fn take_in_links(&mut self, store: &Store) -> Result<bool> {
        let mut targets = Targets::default();
        // A link may still have the name that its target had.
        self.folder.tracked.iter().for_each(|(id, it)| targets.add(&it.path, id));
        self.files.iter().for_each(|file| targets.add(&file.path, file.id.as_deref().unwrap_or_default()));
        let (mut steps, none) = (Vec::new(), BTreeSet::new());
        for file in &self.files {
            let Some((id, base)) = file.id.as_ref().and_then(|id| self.folder.tracked.get_key_value(id))
            else {
                continue;
            };
            let [named, mut in_text] = links_of(&file.document, &file.path, &targets);
            let stored = store.links.get(id).unwrap_or(&none);
            let is_open = |to: &String| to != id && store.memories.get(to).is_some_and(is_live);
            let is_understood =
                named.len() == file.document.links.len() && file.document.text("id").is_some();
            let is_dropped = |link: &(_, String)| {
                is_understood
                    && is_open(&link.1)
                    && base.links.contains(link)
                    && !named.contains(link)
                    && !in_text.contains(link)
            };
            // `unlink` takes every relation between two.
            let cut =
                BTreeSet::from_iter(stored.iter().filter(|link| is_dropped(link)).map(|(_, to)| to.clone()));
            let again = Vec::from_iter(
                stored.iter().filter(|link| cut.contains(&link.1) && !is_dropped(link)).cloned(),
            );
            in_text.retain(|(_, to)| {
                !base.digests.is_empty() && !stored.iter().chain(&named).any(|(_, other)| other == to)
            });
            let added = named
                .union(&in_text)
                .filter(|link| !base.links.contains(link) && !stored.contains(link) && is_open(&link.1));
            let step = |operation, (relation, to)| {
                (
                    file.path.clone(),
                    operation,
                    json!({ "source_id": id, "target_id": to, "relation": relation }),
                )
            };
            steps.extend(cut.into_iter().map(|to| step("unlink", (None, to))));
            steps.extend(
                again
                    .into_iter()
                    .chain(added.cloned())
                    .map(|(relation, to)| step("link", (Some(relation), to))),
            );
        }
        for (path, operation, input) in &steps {
            if let Err(why) = self.ask(operation, input.clone()).await {
                self.fail(path, input["source_id"].as_str().map(String::from).as_ref(), why);
            }
        }
        Ok(!steps.is_empty())
    }
}
