//! The `link-commits` command, which links notes to git commits with similar text.

use std::collections::BTreeMap;

use ai_memory_agents::notes::selection::{COMMITS_KEY, NoteView};
use ai_memory_client::Client;
use ai_memory_client::workstation::checkout::Checkout;
use ai_memory_core::error::Error;
use ai_memory_core::model::{Note, Time, one_line, secrets, truncate_bytes};
use ai_memory_engine::app::With;
use ai_memory_engine::lookup::MemoryIdParams;
use ai_memory_engine::ops::list::GET;
use ai_memory_engine::ops::update::{UPDATE, UpdatePrecondition};
use ai_memory_engine::write::patch::MemoryPatch;
use ai_memory_search::content_terms;
use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::{Invocation, NoteFilter, ProjectArg, current_checkout, fail_on_problems, render};

const TEXT_BYTES: usize = 500;
const MAX_PATHS: usize = 20;
const MAX_LINKS: usize = 20;

#[derive(Args)]
pub struct LinkCommits {
    #[command(flatten)]
    project_arg: ProjectArg,
    /// How far back to look: a date, or an age
    #[arg(long, default_value = "30 days", value_name = "WHEN", value_parser = super::parse_date_or_age)]
    since: Time,
    #[arg(long, default_value_t = 200, value_name = "N")]
    max_commits: usize,
    /// The lowest similarity, from 0 to 1, at which a commit is linked automatically
    #[arg(long, default_value_t = 0.5, value_name = "SCORE")]
    auto_threshold: f64,
    /// The lowest similarity at which a commit is suggested
    #[arg(long, default_value_t = 0.3, value_name = "SCORE")]
    suggest_threshold: f64,
    /// Remove the automatically made links, instead of adding links
    #[arg(long, conflicts_with_all = ["since", "max_commits", "auto_threshold", "suggest_threshold"])]
    clear_auto: bool,
    /// Show the links, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// A sparse vector of term weights, normalized to unit length.
struct TermVector(BTreeMap<String, f64>);

impl TermVector {
    fn from_weighted_texts(texts: &[(f64, &str)]) -> Self {
        let mut terms = BTreeMap::<String, f64>::new();
        for (weight, text) in texts {
            for term in content_terms(truncate_bytes(text, TEXT_BYTES)) {
                *terms.entry(term).or_default() += weight;
            }
        }
        let length = terms.values().map(|weight| weight * weight).sum::<f64>().sqrt();
        for weight in terms.values_mut() {
            *weight /= length;
        }
        Self(terms)
    }

    /// Returns the cosine similarity. Unlike the Jaccard index, it is not swamped by the unrelated words of a
    /// long note.
    fn cosine_similarity(&self, other: &Self) -> f64 {
        self.0.iter().filter_map(|(term, weight)| Some(weight * other.0.get(term)?)).sum()
    }
}

impl LinkCommits {
    fn read_commits(&self, checkout: &Checkout) -> Result<Vec<(TermVector, Value)>> {
        let bounds =
            [format!("--since={:.19}Z", self.since.to_string()), format!("--max-count={}", self.max_commits)];
        let format = "--format=%x1e%H%x1f%an%x1f%aI%x1f%s%x1f%b%x1f";
        let log = [
            "-c",
            "core.quotePath=false",
            "log",
            "--no-merges",
            "--no-show-signature",
            "--name-only",
            format,
            &bounds[0],
            &bounds[1],
        ];
        let log = checkout.git(&log).ok_or_else(|| Error::not_found("a git repository with commits here"))?;
        let commit = |record: &str| {
            let [sha, author, date, subject, body, paths] =
                Vec::from_iter(record.split('\x1f')).try_into().ok()?;
            let subject = one_line(&secrets::sanitize(subject), 200);
            let paths = paths.trim();
            let about = json!({
                "sha": sha, "short": sha.get(..7)?, "subject": subject, "author": author, "date": date, "method": "cosine",
                "paths": Vec::from_iter(paths.lines().take(MAX_PATHS)), "confirmed_by": "auto", "first_linked": Time::now(),
            });
            Some((TermVector::from_weighted_texts(&[(3.0, &subject), (1.0, paths), (1.0, body)]), about))
        };
        Ok(log.split('\x1e').filter_map(commit).collect())
    }
}

pub async fn run(client: &Client, flags: LinkCommits, invocation: &Invocation<'_>) -> Result<()> {
    let commits = if flags.clear_auto {
        Vec::new()
    } else {
        flags.read_commits(&current_checkout(client.config())?)?
    };
    let mut linked = Vec::new();
    let mut suggested = Vec::new();
    let mut cleared = 0;
    let mut problems = Vec::new();
    for NoteView { id, note: Note { title, text, .. }, implementations: before, .. } in
        NoteFilter::default().fetch_notes(client, &flags.project_arg).await?
    {
        let terms = TermVector::from_weighted_texts(&[(3.0, &title), (1.0, &text.content)]);
        let mut after = before.clone();
        cleared += after.extract_if(.., |link| flags.clear_auto && link["confirmed_by"] != "manual").count();
        for (other, commit) in
            commits.iter().filter(|(_, commit)| before.iter().all(|link| link["sha"] != commit["sha"]))
        {
            let score = (terms.cosine_similarity(other) * 100.0).round() / 100.0;
            let row = || json!({ "id": id, "title": title, "commit": commit["short"], "subject": commit["subject"], "score": score });
            if score >= flags.auto_threshold && after.len() < MAX_LINKS {
                let mut link = commit.clone();
                link["score"] = score.into();
                after.push(link);
                linked.push(row());
            } else if score >= flags.suggest_threshold {
                suggested.push(row());
            }
        }
        if after != before && !flags.dry_run {
            let saving = async {
                let fields = client.call(GET, MemoryIdParams::new(&id)).await?.memory.fields;
                let mut metadata = fields.metadata;
                metadata.insert(COMMITS_KEY.to_owned(), after.into());
                let patch = MemoryPatch { metadata: Some(metadata), ..MemoryPatch::default() };
                let precondition = UpdatePrecondition { expected_version: Some(fields.version) };
                client.call(UPDATE, With(MemoryIdParams::new(&id), With(patch, precondition))).await
            };
            problems.extend(saving.await.err().map(|why| format!("{title}: {why}")));
        }
    }
    render::show(
        &json!({ "commits": commits.len(), "linked": linked, "suggested": suggested, "cleared": cleared, "dry_run": flags.dry_run }),
        invocation,
    )?;
    fail_on_problems(&problems)
}
