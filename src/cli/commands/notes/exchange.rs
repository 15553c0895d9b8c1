//! Imports and exports note bundles, and imports the Markdown folders of the tools that ai-memory replaces.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use ai_memory_agents::notes::document::LinkTargets;
use ai_memory_agents::notes::keyed::{
    ImportKeyedRequest, KeyedOutcome, KeyedRow, KeyedStatus, MAX_ROWS, ReplaceMode,
};
use ai_memory_agents::notes::selection::COMMITS_KEY;
use ai_memory_client::Client;
use ai_memory_client::workstation::markdown::{self, adr, foreign_notes, foreign_wiki};
use ai_memory_core::error::Error;
use ai_memory_core::model::{Note, Object, Relation, into_object, rules};
use ai_memory_engine::app::With;
use ai_memory_engine::ops::links::{LINK, LinkKey, LinkPeriod};
use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::{Invocation, NoteFilter, ProjectArg, fail_on_problems, render};

const BYTES_PER_REQUEST: usize = 2 << 20;

/// Sends any number of rows to the `import_keyed` operation in batches, and counts the outcomes.
pub struct BatchUploader<'a> {
    client: &'a Client,
    project: Option<String>,
    replace: ReplaceMode,
    is_dry_run: bool,
    is_private: bool,
    pending: Vec<KeyedRow>,
    bytes: usize,
    /// The number of rows with each outcome status.
    counts: BTreeMap<String, usize>,
    /// The number of files that could not be converted to rows.
    unreadable: usize,
    pub problems: Vec<String>,
}

impl<'a> BatchUploader<'a> {
    pub fn new(client: &'a Client, replace: ReplaceMode, is_dry_run: bool) -> Self {
        let counts = ["stored", "updated", "known", "refused"].map(|status| (status.to_owned(), 0)).into();
        Self {
            client,
            project: None,
            replace,
            is_dry_run,
            is_private: false,
            pending: Vec::new(),
            bytes: 0,
            counts,
            unreadable: 0,
            problems: Vec::new(),
        }
    }

    fn record_unreadable(&mut self, file: &str, why: &anyhow::Error) {
        self.unreadable += 1;
        self.problems.push(format!("{file}: {why:#}"));
    }

    /// Sets the project for the following rows, first sending any rows queued for another project.
    pub async fn set_project(&mut self, project: &str) -> Result<()> {
        if self.project.as_deref() != Some(project) {
            self.flush().await?;
            self.project = Some(project.to_owned());
        }
        Ok(())
    }

    /// Queues a row, and sends the batch if it is full. Returns the outcomes of the rows sent by this call,
    /// if any.
    pub async fn add(&mut self, row: KeyedRow) -> Result<Vec<KeyedOutcome>> {
        self.bytes += serde_json::to_vec(&row)?.len();
        self.pending.push(row);
        if self.pending.len() < MAX_ROWS && self.bytes < BYTES_PER_REQUEST {
            Ok(Vec::new())
        } else {
            self.flush().await
        }
    }

    pub async fn flush(&mut self) -> Result<Vec<KeyedOutcome>> {
        let rows = std::mem::take(&mut self.pending);
        let titles: Vec<String> = rows.iter().map(|row| row.title.clone().unwrap_or_default()).collect();
        let request = ImportKeyedRequest {
            rows,
            replace: self.replace,
            private: self.is_private,
            dry_run: self.is_dry_run,
        };
        let outcomes = self.client.import_keyed(self.project.as_deref().unwrap_or_default(), request).await;
        let outcomes = outcomes.map_err(|refusal| {
            refusal.with_context_note("what came before is stored; run it again to go on")
        })?;
        for (title, outcome) in titles.iter().zip(&outcomes) {
            *self.counts.entry(outcome.status.to_string()).or_default() += 1;
            self.problems
                .extend(outcome.error.as_ref().map(|why| format!("{:.80}: {why}", render::printable(title))));
        }
        self.bytes = 0;
        Ok(outcomes)
    }

    pub async fn finish(mut self, more: Value, invocation: &Invocation<'_>) -> Result<()> {
        self.flush().await?;
        let mut report = into_object(json!(self.counts));
        report.insert("refused".to_owned(), (self.counts["refused"] + self.unreadable).into());
        report.insert("project".to_owned(), json!(self.project));
        report.extend(into_object(more));
        report.extend(self.is_dry_run.then(|| ("dry_run".to_owned(), true.into())));
        render::show(&report, invocation)?;
        fail_on_problems(&self.problems)
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "For a bundle or a folder")]
pub struct NoteImportArgs {
    #[command(flatten)]
    project_arg: ProjectArg,
    /// Credit the notes to this author
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// Replace the text of notes that already exist
    #[arg(long)]
    overwrite: bool,
    /// Count the notes of a bundle or a folder, and store nothing
    #[arg(long)]
    dry_run: bool,
    #[arg(skip)]
    is_private: bool,
}

impl NoteImportArgs {
    /// Makes what is imported readable only by the caller.
    pub fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    pub fn is_used(&self) -> bool {
        self.project_arg.project.is_some() || self.author.is_some() || self.overwrite || self.dry_run
    }

    pub fn new(project_arg: ProjectArg, dry_run: bool) -> Self {
        Self { project_arg, dry_run, ..Self::default() }
    }

    fn uploader<'a>(&self, client: &'a Client, project: &str) -> BatchUploader<'a> {
        let replace = if self.overwrite { ReplaceMode::Always } else { ReplaceMode::Changed };
        BatchUploader {
            project: Some(project.to_owned()),
            is_private: self.is_private,
            ..BatchUploader::new(client, replace, self.dry_run)
        }
    }

    /// Queues notes for import, each paired with its linked commits. Without `--overwrite`, a note that is
    /// already in the store is skipped, regardless of who stored it or how, and a note with the same title
    /// but different text is stored alongside the existing one.
    async fn import_notes(&self, upload: &mut BatchUploader<'_>, notes: Vec<(Note, Value)>) -> Result<()> {
        let all = NoteFilter { include_resolved: true, ..NoteFilter::default() }
            .fetch_notes(upload.client, &self.project_arg)
            .await?;
        let present = || all.iter().filter(|_| !self.overwrite).map(|it| &it.note);
        let known = HashSet::<String>::from_iter(present().map(Note::key_with_text));
        let mut taken = HashSet::<String>::from_iter(present().map(Note::key));
        for (note, commits) in notes {
            let note = Note { author: self.author.clone().unwrap_or(note.author), ..note };
            let mut row = KeyedRow::from_note(&note);
            if commits.is_array() {
                row.metadata.insert(COMMITS_KEY.to_owned(), commits);
            }
            if !taken.insert(note.key()) {
                row.key = note.key_with_text();
            }
            if known.contains(&note.key_with_text()) {
                *upload.counts.entry("known".to_owned()).or_default() += 1
            } else {
                drop(upload.add(row).await?)
            }
        }
        Ok(())
    }

    /// Imports a bundle of notes. If any entry is invalid, nothing is imported.
    pub async fn import_bundle(
        &self,
        client: &Client,
        header: &Object,
        entries: Vec<Value>,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        rules::require(
            header.get("version") == Some(&json!(1)),
            "file",
            "is a bundle of another version than 1",
        )?;
        let project = self.project_arg.resolve(client, !self.dry_run).await?;
        let author = client.agent_id();
        let checked = |(entry, number): (Value, usize)| {
            let refusal = |why| {
                Error::invalid(
                    "file",
                    format_args!("memory {number} of the bundle: {why:#}. Nothing was imported"),
                )
            };
            foreign_notes::parse_bundle_entry(entry, &author).map(|note| (note, Value::Null)).map_err(refusal)
        };
        let mut upload = self.uploader(client, &project);
        self.import_notes(&mut upload, entries.into_iter().zip(1..).map(checked).collect::<Result<_, _>>()?)
            .await?;
        upload.finish(Value::Null, invocation).await
    }

    pub async fn import_folder(
        &self,
        client: &Client,
        path: &Path,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        let project = self.project_arg.resolve(client, !self.dry_run).await?;
        let mut upload = self.uploader(client, &project);
        let Some(root) = foreign_notes::find_folder(path) else {
            rules::require(self.author.is_none(), "author", "is for notes, and this is a folder of pages")?;
            return self.import_pages(upload, path, invocation).await;
        };
        let mut notes = Vec::new();
        for file in markdown::list_files(&root)? {
            match foreign_notes::read_note(&root, &file, &client.agent_id()) {
                Some(Ok(note)) => notes.push(note),
                Some(Err(why)) => upload.record_unreadable(&file, &why),
                None => {}
            }
        }
        self.import_notes(&mut upload, notes).await?;
        upload.finish(Value::Null, invocation).await
    }

    async fn import_pages(
        &self,
        mut upload: BatchUploader<'_>,
        path: &Path,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        let projects = foreign_wiki::projects_in(path)?;
        let default_project = upload.project.clone().unwrap_or_default();
        rules::require(
            !projects.is_empty(),
            "file",
            format_args!("{} has no Markdown files", path.display()),
        )?;
        let is_alone = projects.len() == 1;
        let mut names = Vec::new();
        for foreign_wiki::WikiProject { folder, name, pages } in projects {
            let name = match (name, &self.project_arg.project) {
                (Some(name), None) => name,
                (Some(name), Some(above)) if !is_alone => format!("{above}/{name}"),
                _ => default_project.clone(),
            };
            upload.set_project(&name).await?;
            let mut sent = Vec::new();
            let mut outcomes = Vec::new();
            let mut targets = LinkTargets::default();
            let successions = adr::successions(&folder, &pages);
            for page in pages {
                match foreign_wiki::read_page(&folder, &page) {
                    Ok((row, _)) if row.content.is_empty() => {
                        *upload.counts.entry("empty".to_owned()).or_default() += 1
                    }
                    Ok((row, links)) => {
                        outcomes.extend(upload.add(row).await?);
                        sent.push((page, links));
                    }
                    Err(why) => upload.record_unreadable(&page, &why),
                }
            }
            outcomes.extend(upload.flush().await?);
            let done = Vec::from_iter(
                sent.into_iter().zip(outcomes).filter(|(_, it)| it.error.is_none() && !self.dry_run),
            );
            for ((page, _), outcome) in done.iter() {
                targets.add(page, &outcome.id);
            }
            let new_pages = done.iter().filter(|(_, outcome)| outcome.status != KeyedStatus::Known);
            let mentions =
                new_pages.flat_map(|((page, links), _)| links.iter().map(move |(it, to)| (page, *it, to)));
            let successions = successions.iter().map(|(newer, older)| (newer, Relation::Supersedes, older));
            let ids = BTreeMap::from_iter(done.iter().map(|((page, _), outcome)| (page, &outcome.id)));
            for (page, relation, to) in Vec::from_iter(mentions.chain(successions)) {
                let Some((from, to)) =
                    ids.get(page).copied().zip(targets.find(to)).filter(|(from, to)| from != to)
                else {
                    continue;
                };
                let link = With(LinkKey::new(from, relation, to), LinkPeriod::default());
                // Ignore 404 and 409. A page that had already expired, for example, cannot be linked.
                let failure = upload.client.call(LINK, link).await.err();
                let failure = failure.filter(|it| !matches!(it.code.http_status(), 404 | 409));
                upload.problems.extend(failure.map(|why| format!("{page}: a link: {why}")));
            }
            names.push(name);
        }
        upload.finish(json!({ "project": names.join(", ") }), invocation).await
    }
}

pub async fn export_bundle(client: &Client, filter: &NoteFilter, project: Option<String>) -> Result<Value> {
    let notes = filter.fetch_notes(client, &ProjectArg { project }).await?;
    Ok(foreign_notes::to_bundle(
        notes.into_iter().rev().filter(|it| !it.note.inferred).map(|it| (it.id, it.note)),
    ))
}
