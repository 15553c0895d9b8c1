//! From the store to the files.

use std::collections::{BTreeMap, HashMap, HashSet};

use ai_memory_agents::notes::document::{self, Document, Targets, comparable, free_place_for};
use ai_memory_core::model::Fields;
use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{File, Levelling, Privacy, Store, is_live, links_of};
use crate::workstation::markdown::folder::Tracked;
use crate::workstation::markdown::revision;

impl Levelling<'_> {
    pub(super) fn put_out(&mut self, store: &Store, privacy: Privacy) -> Result<()> {
        let files = HashMap::from_iter(
            std::mem::take(&mut self.files).into_iter().filter_map(|it| Some((it.id.clone()?, it))),
        );
        let places = self.places(store, &files, privacy)?;
        let (mut paths, mut targets) = (HashMap::new(), Targets::default());
        let held = self.folder.tracked.iter().filter(|(id, _)| self.held.contains(*id));
        for (id, path) in held.map(|(id, it)| (id, &it.path)).chain(places.iter().map(|(id, it)| (id, &it.0)))
        {
            targets.add(path, id);
            paths.insert(id.clone(), path.clone());
        }
        for (id, (path, is_private)) in places {
            let links = store.links.get(&id).into_iter().flatten();
            let links =
                Vec::from_iter(links.filter_map(|(relation, to)| Some((*relation, paths.get(to)?.as_str()))));
            match self.write(&store.memories[&id], &links, (&path, is_private), files.get(&id)) {
                Ok(document) => {
                    let links = links_of(&document, &path, &targets).into_iter().flatten().collect();
                    let is_wanted = is_private
                        && (privacy == Privacy::AskedFor || (files.contains_key(&id) && self.is_wanted(&id)));
                    let revision = store.memories[&id]["revision"].as_str().unwrap_or_default().to_owned();
                    let (digests, named_revision) = (document.digests(), document.revision);
                    self.folder
                        .tracked
                        .insert(id, Tracked { path, digests, links, revision, named_revision, is_wanted });
                }
                Err(why) => self.fail(&path, None, why),
            }
        }
        for (id, file) in files.iter().filter(|(id, _)| !store.memories.get(*id).is_some_and(is_live)) {
            if self.folder.is_dry {
                // Its memory would have been made or restored by now.
                self.note_written(&file.path);
                continue;
            }
            self.folder.tracked.remove(id);
            self.fail(&file.path, None, "its memory has expired, or was archived or deleted before");
        }
        Ok(())
    }

    /// For one that has a file. What this machine has not written is here by someone's choice.
    fn is_wanted(&self, id: &str) -> bool {
        self.folder.tracked.get(id).is_none_or(|it| it.is_wanted)
    }

    /// By id, the path of each memory that belongs here, and whether it is private.
    fn places(
        &mut self,
        store: &Store,
        files: &HashMap<String, File>,
        privacy: Privacy,
    ) -> Result<BTreeMap<String, (String, bool)>> {
        let mut taken = HashSet::<String>::from_iter(self.folder.files()?.iter().map(|it| comparable(it)));
        let mut places = BTreeMap::new();
        for (id, memory) in store.memories.iter().filter(|(_, it)| is_live(it)) {
            if self.held.contains(id) {
                continue;
            }
            let (fields, file) = (Fields::deserialize(memory)?, files.get(id));
            let may_be_private = privacy != Privacy::LeftOut || (file.is_some() && self.is_wanted(id));
            if fields.is_for_few() && !may_be_private {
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
                .unwrap_or_else(|| free_place_for(&fields, self.below(memory), &mut taken));
            places.insert(id.clone(), (path, fields.is_for_few()));
        }
        Ok(places)
    }

    fn note_written(&mut self, path: &str) {
        self.report.files_written += 1;
        self.report.would_write.extend(self.folder.is_dry.then(|| path.to_owned()));
    }

    /// A file that says the same in another way is left as its editor saved it.
    fn write(
        &mut self,
        memory: &Value,
        links: &[(ai_memory_core::model::Relation, &str)],
        (path, is_private): (&str, bool),
        old: Option<&File>,
    ) -> Result<Document> {
        let mut memory = memory.clone();
        // A revision that changes nothing which the file says is no reason to touch the file.
        let is_revised = old.is_some_and(|old| old.id.iter().any(|id| self.revised.contains(id)));
        let render = |memory: &Value| -> Result<String> {
            let rendered = document::render(memory, self.below(memory), links)?;
            old.map_or(Ok(rendered.clone()), |old| revision::revised(&old.text, &rendered, path))
        };
        let (stored, mut text) = (Document::parse(&document::render(&memory, "", &[])?)?, render(&memory)?);
        if let Some(old) = old.filter(|_| !is_revised) {
            memory["revision"] = serde_json::json!(old.document.revision);
            let same = Document::parse(&render(&memory)?)?;
            if (&same.fields, &same.links) == (&old.document.fields, &old.document.links) {
                text.clone_from(&old.text);
            }
        }
        if old.is_none_or(|old| old.text != text) || (is_revised && self.folder.is_dry) {
            self.folder.write(path, old.map(|old| old.text.as_str()), &text, is_private)?;
            self.note_written(path);
        }
        // What the file leaves unsaid is as the memory has it.
        let mut document = Document::parse(&text)?;
        ai_memory_core::model::fill_in(&mut document.fields, stored.fields);
        Ok(document)
    }
}
