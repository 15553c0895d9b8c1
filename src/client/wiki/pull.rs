//! The second half of a wiki sync, which writes the store's changes to the files.

use std::collections::{BTreeMap, HashMap, HashSet};

use ai_memory_agents::notes::document::{self, Document, LinkTargets, normalize_path, unique_path_for};
use ai_memory_core::model::MemoryView;
use anyhow::Result;
use serde_json::Value;

use super::{PrivateMemories, StoreSnapshot, WikiFile, WikiSync, is_live, links_of};
use crate::workstation::markdown::folder::TrackedFile;
use crate::workstation::markdown::minimal_edit;

impl WikiSync<'_> {
    pub(super) fn pull_files(&mut self, store: &StoreSnapshot, privacy: PrivateMemories) -> Result<()> {
        let files = HashMap::from_iter(
            std::mem::take(&mut self.files).into_iter().filter_map(|it| Some((it.id.clone()?, it))),
        );
        let assigned = self.assign_paths(store, &files, privacy)?;
        let mut paths = HashMap::new();
        let mut targets = LinkTargets::default();
        let skipped = self.folder.tracked.iter().filter(|(id, _)| self.skipped.contains(*id));
        for (id, path) in
            skipped.map(|(id, it)| (id, &it.path)).chain(assigned.iter().map(|(id, it)| (id, &it.0)))
        {
            targets.add(path, id);
            paths.insert(id.clone(), path.clone());
        }
        for (id, (path, is_private)) in assigned {
            let links = store.links.get(&id).into_iter().flatten();
            let links =
                Vec::from_iter(links.filter_map(|(relation, to)| Some((*relation, paths.get(to)?.as_str()))));
            match self.write_file(&store.memories[&id], &links, &path, is_private, files.get(&id)) {
                Ok(document) => {
                    let links = links_of(&document, &path, &targets).into_iter().flatten().collect();
                    let is_wanted = is_private
                        && (privacy == PrivateMemories::Requested
                            || (files.contains_key(&id) && self.is_wanted(&id)));
                    let revision = store.memories[&id].revision.clone();
                    let digests = document.digests();
                    let named_revision = document.revision;
                    self.folder.tracked.insert(
                        id,
                        TrackedFile { path, digests, links, revision, named_revision, is_wanted },
                    );
                }
                Err(why) => self.report_problem(&path, None, why),
            }
        }
        for (id, file) in files.iter().filter(|(id, _)| !store.memories.get(*id).is_some_and(is_live)) {
            if self.folder.is_dry_run {
                // In a real run, this file's memory would have been created or restored by now, and the file
                // rewritten.
                self.record_written(&file.path);
                continue;
            }
            self.folder.tracked.remove(id);
            self.report_problem(
                &file.path,
                None,
                "its memory has expired, or was archived or deleted before",
            );
        }
        Ok(())
    }

    /// Whether the user wants this private memory's existing file to stay. An untracked file was put here on
    /// purpose, so it counts as wanted.
    fn is_wanted(&self, id: &str) -> bool {
        self.folder.tracked.get(id).is_none_or(|it| it.is_wanted)
    }

    /// Returns, by id, the path of each memory that belongs in the folder and whether the memory is private.
    /// It also removes the files of private memories that may not stay.
    fn assign_paths(
        &mut self,
        store: &StoreSnapshot,
        files: &HashMap<String, WikiFile>,
        privacy: PrivateMemories,
    ) -> Result<BTreeMap<String, (String, bool)>> {
        let mut taken =
            HashSet::<String>::from_iter(self.folder.files()?.iter().map(|it| normalize_path(it)));
        let mut assigned = BTreeMap::new();
        for (id, memory) in store.memories.iter().filter(|(_, it)| is_live(it)) {
            if self.skipped.contains(id) {
                continue;
            }
            let fields = &memory.fields;
            let file = files.get(id);
            let may_be_private =
                privacy != PrivateMemories::Excluded || (file.is_some() && self.is_wanted(id));
            if fields.is_restricted() && !may_be_private {
                self.report.private_left_out += 1;
                if let Some(file) = file {
                    self.folder.remove(&file.path, &file.text)?;
                    self.folder.tracked.remove(id);
                    self.report.files_removed += 1;
                }
                continue;
            }
            let path = file
                .map(|it| it.path.clone())
                .unwrap_or_else(|| unique_path_for(fields, self.sub_namespace(memory), &mut taken));
            assigned.insert(id.clone(), (path, fields.is_restricted()));
        }
        Ok(assigned)
    }

    fn record_written(&mut self, path: &str) {
        self.report.files_written += 1;
        self.report.would_write.extend(self.folder.is_dry_run.then(|| path.to_owned()));
    }

    /// Writes a memory's file, and returns the resulting document. A file that differs only in formatting is
    /// left as its editor saved it.
    fn write_file(
        &mut self,
        memory: &MemoryView,
        links: &[(ai_memory_core::model::Relation, &str)],
        path: &str,
        is_private: bool,
        old: Option<&WikiFile>,
    ) -> Result<Document> {
        let sub_namespace = self.sub_namespace(memory);
        let mut memory = serde_json::to_value(memory)?;
        // A new revision that changes nothing else in the file does not cause a rewrite, unless the memory is
        // in `revised`.
        let is_revised = old.is_some_and(|old| old.id.iter().any(|id| self.revised.contains(id)));
        let render = |memory: &Value| -> Result<String> {
            let rendered = document::render(memory, sub_namespace, links)?;
            old.map_or(Ok(rendered.clone()), |old| minimal_edit::apply(&old.text, &rendered, path))
        };
        let stored = Document::parse(&document::render(&memory, "", &[])?)?;
        let mut text = render(&memory)?;
        if let Some(old) = old.filter(|_| !is_revised) {
            memory["revision"] = serde_json::json!(old.document.revision);
            let same = Document::parse(&render(&memory)?)?;
            if (&same.fields, &same.links) == (&old.document.fields, &old.document.links) {
                text.clone_from(&old.text);
            }
        }
        if old.is_none_or(|old| old.text != text) || (is_revised && self.folder.is_dry_run) {
            self.folder.write(path, old.map(|old| old.text.as_str()), &text, is_private)?;
            self.record_written(path);
        }
        // Fields that the file omits are tracked with the memory's values.
        let mut document = Document::parse(&text)?;
        ai_memory_core::model::apply_defaults(&mut document.fields, stored.fields);
        Ok(document)
    }
}
