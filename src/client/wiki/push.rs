//! The first half of a wiki sync, which applies the files' changes to the store.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ai_memory_admin::transfer::import::{IMPORT, ImportRequest};
use ai_memory_agents::notes::document::{self, Document, LinkTargets, TEXT_FIELDS};
use ai_memory_agents::notes::keyed::{self, ImportKeyedRequest, KeyedOutcome, KeyedRow, KeyedStatus};
use ai_memory_agents::notes::mirror::{MAX_MISSED_IDS, MirrorRequest};
use ai_memory_core::error::Code;
use ai_memory_core::model::{
    MemoryView, Object, Page, Relation, Source, Time, digest, into_object, is_session_namespace,
};
use ai_memory_engine::app::{Input, With};
use ai_memory_engine::lookup::MemoryIdParams;
use ai_memory_engine::ops::archive::{ARCHIVE, ARCHIVE_RESTORE, ArchiveRequest};
use ai_memory_engine::ops::history::{HISTORY, HistoryRequest, PastRevision};
use ai_memory_engine::ops::links::{LINK, LinkKey, LinkPeriod, UNLINK, UnlinkRequest};
use ai_memory_engine::ops::list::GET;
use ai_memory_engine::ops::update::{UPDATE, UpdatePrecondition};
use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::{Value, json};

use super::{StoreSnapshot, WikiFile, WikiSync, is_live, links_of};
use crate::workstation::markdown::folder::TrackedFile;
use crate::workstation::markdown::foreign_wiki;

/// The archive reason of a memory whose file was removed. Only a memory with this reason is restored when its
/// file reappears unedited.
const FILE_REMOVED: &str = "wiki file removed";
const ROWS_PER_REQUEST: usize = 50;

type Digests = BTreeMap<String, String>;

/// Returns the field digests that a file rendered from this memory would have.
fn digests_of(memory: &impl Serialize) -> Result<Digests> {
    Ok(Document::parse(&document::render(&serde_json::to_value(memory)?, "", &[])?)?.digests())
}

fn with_id(revision: &PastRevision, id: &str) -> Value {
    into_object(json!(revision)).into_iter().chain([("id".to_owned(), id.into())]).collect()
}

impl WikiSync<'_> {
    pub(super) async fn push_files(&mut self, store: &StoreSnapshot) -> Result<()> {
        let gone = self.find_deleted(store).await?;
        let mut unknown = Vec::new();
        let mut new = Vec::new();
        self.archive_missing(store).await?;
        self.match_imported_files(store)?;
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
                Err(why) => self.report_problem(&file.path, Some(&id), why),
            }
        }
        new.extend(self.rebuild(unknown).await?);
        self.create(new).await
    }

    /// Matches files that have no id to the memories that `import` created from them, so that they are not
    /// stored twice.
    fn match_imported_files(&mut self, store: &StoreSnapshot) -> Result<()> {
        if self.files.iter().all(|file| file.id.is_some()) {
            return Ok(());
        }
        let origin = keyed::origin_digest(&foreign_wiki::origin_of(&self.folder.root)?);
        let named = HashSet::<String>::from_iter(self.files.iter().filter_map(|file| file.id.clone()));
        let mut pages = BTreeMap::<String, Vec<_>>::new();
        for (id, memory) in &store.memories {
            let is_free = is_live(memory) && !named.contains(id) && !self.folder.tracked.contains_key(id);
            if let Some(path) = Page::from_fields(&memory.fields).path.filter(|_| is_free) {
                pages.entry(path).or_default().push((id, memory));
            }
        }
        for file in self.files.iter_mut().filter(|file| file.id.is_none()) {
            let has_its_text =
                |memory: &MemoryView| file.document.text("content") == Some(&memory.fields.content);
            let is_its_own = |(_, memory): &&(_, &MemoryView)| {
                has_its_text(memory)
                    || memory.fields.metadata_text(keyed::IMPORTED_ORIGIN_KEY) == Some(&origin)
            };
            let Some((id, memory)) = pages.get(file.path.as_str()).and_then(|it| it.iter().find(is_its_own))
            else {
                continue;
            };
            // If the texts differ and the memory has changed since its import, there is no telling which text
            // is newer. No merge base is then recorded.
            if has_its_text(memory) || memory.fields.version == 1 {
                let digests = digests_of(memory)?;
                let revision = memory.revision.clone();
                let tracked = TrackedFile {
                    path: file.path.clone(),
                    digests,
                    revision,
                    is_wanted: true,
                    ..TrackedFile::default()
                };
                self.folder.tracked.insert((*id).clone(), tracked);
            }
            self.revised.insert((*id).clone());
            file.id = Some((*id).clone());
        }
        Ok(())
    }

    async fn find_deleted(&self, store: &StoreSnapshot) -> Result<HashSet<String>> {
        let missed = Vec::from_iter(
            self.files.iter().flat_map(|it| &it.id).filter(|id| !store.memories.contains_key(*id)),
        );
        let mut gone = HashSet::new();
        for missed in missed.chunks(MAX_MISSED_IDS) {
            let missed = Some(missed.iter().copied().cloned().collect());
            gone.extend(self.mirror(MirrorRequest { after: None, missed }).await?.gone);
        }
        Ok(gone)
    }

    async fn archive_missing(&mut self, store: &StoreSnapshot) -> Result<()> {
        let present =
            HashSet::<&String>::from_iter(self.files.iter().flat_map(|it| &it.id).chain(&self.skipped));
        let missing = self.folder.tracked.extract_if(.., |id, _| !present.contains(id));
        // A memory is archived only if it has not changed since the last sync. Otherwise the file that was
        // removed, perhaps by a teammate's sync, was of an older version.
        let is_as_it_was = |id: &String, tracked: &TrackedFile| {
            store.memories.get(id).is_some_and(|it| is_live(it) && it.revision == tracked.revision)
        };
        let missing =
            Vec::from_iter(missing.filter(|(id, tracked)| is_as_it_was(id, tracked)).map(|(id, _)| id));
        // If the store refuses to archive a memory, the pull writes its file again. A dry run archives
        // nothing, so it marks these memories as skipped instead.
        if self.folder.is_dry_run {
            self.report.archived += missing.len();
            self.skipped.extend(missing);
            return Ok(());
        }
        for ids in missing.chunks(MAX_MISSED_IDS) {
            let request = ArchiveRequest { ids: ids.to_vec(), reason: Some(FILE_REMOVED.to_owned()) };
            self.report.archived += self.client.call(ARCHIVE, request).await?.archived.len();
        }
        Ok(())
    }

    /// Returns the field digests of the last version that the file and its memory had in common, if this
    /// store knows it.
    async fn merge_base(
        &mut self,
        id: &str,
        file: &WikiFile,
        memory: Option<&MemoryView>,
    ) -> Result<Option<Digests>> {
        let tracked = self.folder.tracked.get(id);
        let named = &file.document.revision;
        let is_as_tracked = |it: &&TrackedFile| it.named_revision == *named;
        let Some(memory) = memory
            .filter(|memory| tracked.filter(is_as_tracked).is_none_or(|it| memory.revision != it.revision))
        else {
            return Ok(tracked.map(|it| it.digests.clone()));
        };
        if is_live(memory) && digests_of(memory)? == file.document.digests() && tracked.is_none() {
            return digests_of(memory).map(Some);
        }
        let page = HistoryRequest { limit: Some(MAX_MISSED_IDS), offset: None };
        let history = self.client.call(HISTORY, With(MemoryIdParams::new(id), page)).await?;
        let past = |revision: &String| history.revisions.iter().find(|it| it.revision == *revision);
        let tracked = tracked.filter(|it| past(&it.revision).is_some());
        let written_from = named.as_ref().and_then(past);
        self.revised.extend(written_from.map(|_| id.to_owned()));
        // The tracked digests are preferred where they apply, because they include the changes that recalls
        // made to the priority and expiry, which no revision records.
        match written_from.filter(|_| tracked.filter(is_as_tracked).is_none()) {
            Some(past) => digests_of(&with_id(past, id)).map(Some),
            None => Ok(tracked.map(|it| it.digests.clone())),
        }
    }

    /// Merges a file with its memory field by field, and sends the file's edits to the store. Returns false
    /// if the file was removed because its memory is gone.
    async fn reconcile(
        &mut self,
        id: &str,
        file: &WikiFile,
        memory: Option<&MemoryView>,
        new: &mut Vec<WikiFile>,
    ) -> Result<bool> {
        let base = self.merge_base(id, file, memory).await?;
        let own = file.document.digests();
        let is_edited = |field: &String| base.as_ref().is_none_or(|base| base.get(field) != own.get(field));
        let memory = match memory {
            Some(memory) if is_live(memory) => memory.clone(),
            _ if self.folder.tracked.contains_key(id) && !own.keys().any(is_edited) => {
                self.folder.remove(&file.path, &file.text)?;
                self.folder.tracked.remove(id);
                self.report.files_removed += 1;
                return Ok(false);
            }
            Some(memory)
                if (base.is_some() && own.keys().any(is_edited))
                    || memory.archive_reason.as_deref() == Some(FILE_REMOVED) =>
            {
                let restored = if self.folder.is_dry_run {
                    memory.clone()
                } else {
                    self.client.call(ARCHIVE_RESTORE, MemoryIdParams::new(id)).await?;
                    self.client.call(GET, MemoryIdParams::new(id)).await?.memory
                };
                self.report.restored += 1;
                restored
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
        if edits.iter().any(|field| TEXT_FIELDS.contains(&field.as_str()) && has_moved(field)) {
            new.push(self.write_conflict_copy(file)?);
            return Ok(true);
        }
        // Without a merge base there is no telling which side changed, so a possibly stale file must not
        // change the memory's readers or expiry.
        edits.retain(|field| {
            base.is_some() || !["scope", "classification", "expires_at"].contains(&field.as_str())
        });
        // Metadata that the store added may be absent from the file, and that does not count as an edit.
        let written = |metadata: &Value| document::user_metadata(metadata);
        let states_only_its_own =
            file.document.fields.get("metadata").is_some_and(|it| into_object(it.clone()) == written(it));
        edits.retain(|field| {
            *field != "metadata"
                || !states_only_its_own
                || written(&file.document.fields[*field]) != written(&memory.fields.metadata.clone().into())
        });
        if !edits.is_empty() {
            let mut patch =
                Object::from_iter(edits.into_iter().map(|it| (it.clone(), file.document.fields[it].clone())));
            if let Some(metadata) =
                patch.get_mut("metadata").and_then(Value::as_object_mut).filter(|_| states_only_its_own)
            {
                ai_memory_core::model::apply_defaults(
                    metadata,
                    memory.fields.metadata.clone().into_iter().filter(|(key, _)| key == "type"),
                );
            }
            // A file without a `title` takes its title from its heading, so the title follows an edit of the
            // heading.
            let title_in = |text: &str| document::title_of(&Value::Null, text, &file.path);
            if let Some(content) = patch.get("content").and_then(Value::as_str).filter(|_| {
                !own.contains_key("title") && memory.fields.title == title_in(&memory.fields.content)
            }) {
                patch.insert("title".to_owned(), title_in(content).into());
            }
            let precondition = UpdatePrecondition { expected_version: Some(memory.fields.version) };
            patch.extend(crate::to_input(&With(MemoryIdParams::new(id), precondition))?);
            if !self.folder.is_dry_run {
                self.client.call_with_input(UPDATE, patch).await?;
            }
            self.report.updated += 1;
            self.revised.insert(id.to_owned());
        }
        Ok(true)
    }

    /// Saves the file's side of a conflicting edit as a new file, which then becomes a memory of its own.
    fn write_conflict_copy(&mut self, file: &WikiFile) -> Result<WikiFile> {
        let mark = &digest("ai-memory/wiki-conflict/v1", &[file.text.as_bytes()]).to_hex()[..8];
        let path = format!("{}.conflict-{mark}.md", file.path.trim_end_matches(".md"));
        let fields = &file.document.fields;
        let content = file.document.text("content").unwrap_or_default();
        let title = document::title_of(fields.get("title").unwrap_or_default(), content, &file.path);
        let mut front = json!({ "title": format!("{title:.480} (conflict {mark})") });
        for (key, value) in ["tags", "scope", "classification", "folder_namespace"]
            .iter()
            .filter_map(|key| fields.get_key_value(*key))
        {
            front[key] = value.clone();
        }
        let text = ai_memory_core::model::front_matter::join(&front, content)?;
        if !self.folder.root.join(&path).exists() {
            self.folder.write(&path, None, &text, front["scope"] == "private")?;
        }
        self.report.conflicts.push(path.clone());
        Ok(WikiFile { document: Document::parse(&text)?, path, text, id: None })
    }

    /// Recreates memories under their original ids, from files whose ids the store does not know. Only an
    /// admin may choose ids, so for other callers the files are returned, to be stored as new memories.
    async fn rebuild(&mut self, mut unknown: Vec<WikiFile>) -> Result<Vec<WikiFile>> {
        if self.folder.is_dry_run {
            self.report.rebuilt += std::mem::take(&mut unknown).len();
        }
        while !unknown.is_empty() {
            let count = unknown.len().min(ROWS_PER_REQUEST);
            let rows = Vec::from_iter(unknown[..count].iter().map(|file| self.to_export_row(file)));
            let request = ImportRequest { memories: rows, ..ImportRequest::default() };
            let answer = match self.client.call(IMPORT, request).await {
                Err(refusal) if matches!(refusal.code, Code::Forbidden | Code::AttestationFailed) => {
                    return Ok(unknown);
                }
                answer => answer?,
            };
            let errors = answer.errors;
            for file in unknown.drain(..count) {
                let id = file.id.clone().unwrap_or_default();
                match errors.iter().find(|error| error.starts_with(&id)) {
                    Some(error) => self.report_problem(&file.path, Some(&id), error),
                    None => {
                        self.report.rebuilt += 1;
                        self.start_tracking(id, file, true);
                    }
                }
            }
        }
        Ok(unknown)
    }

    /// Converts a file into a row for `import`. Anyone may have written the file, so it cannot choose a
    /// namespace outside the project, or one of our reserved sources.
    fn to_export_row(&self, WikiFile { document, path, id, .. }: &WikiFile) -> Value {
        let mut row = Value::from(document.fields.clone());
        let sub_namespace = document.text("folder_namespace").unwrap_or_default();
        let namespace = format!("{}/{sub_namespace}", self.project).trim_end_matches('/').to_owned();
        row["namespace"] =
            if is_session_namespace(&namespace) { self.project.into() } else { namespace.into() };
        (row["id"], row["title"]) = (
            json!(id),
            document::title_of(&row["title"], document.text("content").unwrap_or_default(), path).into(),
        );
        if document
            .text("source")
            .is_some_and(|it| it.parse::<ai_memory_core::model::AttachmentKind>().is_ok())
        {
            row["source"] = json!(Source::Import);
        }
        if let Some(scope) = document.text("scope").filter(|scope| *scope != "private") {
            row["metadata"]["scope"] = scope.into();
        }
        row["tier"] = document.text("tier").unwrap_or("long").into();
        row
    }

    async fn create(&mut self, new: Vec<WikiFile>) -> Result<()> {
        let mut new = new.into_iter().peekable();
        while new.peek().is_some() {
            let files = Vec::from_iter(new.by_ref().take(ROWS_PER_REQUEST));
            let outcomes = self.import_files(&files).await?;
            for (file, outcome) in files.into_iter().zip(outcomes) {
                match outcome.error {
                    Some(why) => self.report_problem(&file.path, None, why),
                    None => {
                        self.report.created += usize::from(outcome.status == KeyedStatus::Stored);
                        self.start_tracking(outcome.id, file, false);
                    }
                }
            }
        }
        Ok(())
    }

    /// Stores new files as memories. Each key is a digest of the file's path and text, so repeating an
    /// interrupted sync creates no duplicates.
    async fn import_files(&self, files: &[WikiFile]) -> ai_memory_core::error::Result<Vec<KeyedOutcome>> {
        let row = |WikiFile { path, text, document, .. }: &WikiFile| {
            let mut row = document.to_import_row(
                path,
                &digest("ai-memory/wiki-file/v1", &[path.as_bytes(), text.as_bytes()]).to_hex(),
            );
            if row["expires_at"].as_str().and_then(|it| it.parse().ok()) <= Some(Time::now()) {
                row["expires_at"] = Value::Null;
            }
            KeyedRow::decode(&into_object(row))
        };
        let rows: Vec<_> = files.iter().map(row).collect();
        let valid = rows.iter().flatten().cloned().collect();
        let request = ImportKeyedRequest {
            rows: valid,
            dry_run: self.folder.is_dry_run,
            ..ImportKeyedRequest::default()
        };
        let mut sent = self.client.import_keyed(self.project, request).await?.into_iter();
        Ok(rows
            .iter()
            .filter_map(|row| {
                row.as_ref().map_or_else(|why| Some(KeyedOutcome::refused(why)), |_| sent.next())
            })
            .collect())
    }

    /// Starts tracking a file whose memory was just stored. A rebuilt memory is tracked without digests, so
    /// that it gets only the links in its front matter and none from its body.
    fn start_tracking(&mut self, id: String, mut file: WikiFile, is_rebuilt: bool) {
        let digests = if is_rebuilt { Default::default() } else { file.document.digests() };
        self.folder.tracked.insert(
            id.clone(),
            TrackedFile { path: file.path.clone(), digests, is_wanted: true, ..TrackedFile::default() },
        );
        self.revised.extend((!is_rebuilt).then(|| id.clone()));
        file.id = Some(id);
        self.files.push(file);
    }

    /// Applies the link changes in the files to the store. Returns whether there were any.
    pub(super) async fn push_links(&mut self, store: &StoreSnapshot) -> Result<bool> {
        let mut targets = LinkTargets::default();
        // Tracked paths are added too, because a link may still use the old name of a renamed file.
        for (id, it) in self.folder.tracked.iter() {
            targets.add(&it.path, id);
        }
        for file in self.files.iter() {
            targets.add(&file.path, file.id.as_deref().unwrap_or_default());
        }
        let mut steps = Vec::new();
        let none = BTreeSet::new();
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
            // `unlink` removes every relation between two memories, so the relations that should stay are
            // linked again afterwards.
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
            let step = |change| (file.path.clone(), id.clone(), change);
            steps.extend(cut.into_iter().map(|to| step(LinkChange::RemoveAllTo(to))));
            let links = again.into_iter().chain(added.cloned());
            steps.extend(links.map(|(relation, to)| step(LinkChange::Add(relation, to))));
        }
        let has_changes = !steps.is_empty();
        for (path, id, change) in steps {
            if let Err(why) = self.change_link(&id, change).await {
                self.report_problem(&path, Some(&id), why);
            }
        }
        Ok(has_changes)
    }

    async fn change_link(&self, source_id: &str, change: LinkChange) -> Result<()> {
        match change {
            _ if self.folder.is_dry_run => {}
            LinkChange::Add(relation, to) => {
                self.client
                    .call(LINK, With(LinkKey::new(source_id, relation, &to), LinkPeriod::default()))
                    .await?;
            }
            LinkChange::RemoveAllTo(target_id) => {
                self.client
                    .call(
                        UNLINK,
                        UnlinkRequest { source_id: source_id.to_owned(), target_id, relation: None },
                    )
                    .await?;
            }
        }
        Ok(())
    }
}

enum LinkChange {
    Add(Relation, String),
    RemoveAllTo(String),
}
