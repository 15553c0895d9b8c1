//! What is amiss among a project's pages.

use std::collections::{HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, MAX_LISTED, Memory, Page, PageKind, Relation, Scope, Signal, Time};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::{links, memories};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::retention::DryRun;
use super::store::{self, PageWrite, linked_paths};
use crate::sessions::place::{Place, Project};
use crate::sessions::summary::list;
use crate::sessions::{EXAMPLE_PROJECT, placed, until_it_lands};

const REPORT: &str = "_lint/report.md";
/// Those that changed last, sessions aside.
const MAX_PAGES: usize = 1000;

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "lint",
            Access::Write,
            "Find stale, wrong, duplicate and contradicting pages, and broken links",
            lint,
        ))
        .route(Method::Post, "/pages/lint")
        .authoring(Authoring::Edits)
        .tool(Family::Sessions)
        .command("lint", &[])
        .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

words! {
    LintProblem { Stale, Wrong, BrokenLink, Duplicate, Contradiction }
}

#[derive(Serialize, ToSchema)]
struct LintFinding {
    path: String,
    problem: LintProblem,
    /// The reason that was given, or the other page.
    detail: String,
}

#[derive(Serialize, ToSchema)]
struct Linted {
    pages_checked: usize,
    count: usize,
    /// The first 100.
    findings: Vec<LintFinding>,
    /// The path of the page, yours alone, that lists them.
    report: Option<String>,
}

async fn lint(call: Call, With(place, DryRun { dry_run }): With<Place, DryRun>) -> Result<Linted> {
    let (project, authorship) = (place.resolve(&call)?, Authorship::of_whole_request(&call, "lint").await?);
    let query = store::under(&call, &project.0, "")
        .push(" AND family NOT LIKE '_page:sessions/%' ORDER BY updated_at DESC LIMIT ?");
    let mut pages = call.read().await?.map(query.bind(MAX_PAGES), memories::decode).await?;
    pages.retain(|page| PageKind::at(&path_of(page)) != PageKind::Report);
    pages.sort_by_cached_key(path_of);
    let mut findings = find(&call, &project, &pages).await?;
    let count = findings.len();
    findings.truncate(MAX_LISTED);
    if !dry_run {
        let line =
            |it: &LintFinding| format!("{}: {} {}", it.path, it.problem, it.detail).trim_end().to_owned();
        let body = format!(
            "# Lint report\n\nFindings: {count}\n{}",
            list("", &Vec::from_iter(findings.iter().map(line)))
        );
        until_it_lands(|| async {
            let (present, mut bundle) = (store::at(&call, &project, REPORT).await?, Bundle::default());
            let write = PageWrite::new(REPORT.to_owned(), body.clone(), Scope::Private);
            write.stage(&call, &project, present.as_ref(), &authorship, &mut bundle).await?;
            bundle.commit(&call).await
        })
        .await?;
    }
    Ok(Linted { pages_checked: pages.len(), count, findings, report: (!dry_run).then(|| REPORT.to_owned()) })
}

fn path_of(page: &Memory) -> String {
    Page::of(page.fields()).path.unwrap_or_else(|| page.id.clone())
}

async fn find(call: &Call, project: &Project, pages: &[Memory]) -> Result<Vec<LintFinding>> {
    let paths: HashMap<&String, String> = pages.iter().map(|page| (&page.id, path_of(page))).collect();
    let known: HashSet<&String> = paths.values().collect();
    let (mut findings, mut first_with) = (Vec::new(), HashMap::new());
    for memory in pages {
        let (fields, page, path) = (memory.fields(), Page::of(memory.fields()), &paths[&memory.id]);
        let mut note = |problem, detail| findings.push(LintFinding { path: path.clone(), problem, detail });
        match page.signal {
            Some(Signal::Stale) => note(LintProblem::Stale, page.reason.unwrap_or_default()),
            Some(Signal::Wrong) => note(LintProblem::Wrong, page.reason.unwrap_or_default()),
            _ => {}
        }
        for target in linked_paths(&fields.content) {
            if !known.contains(&target) && store::at(call, project, &target).await?.is_none() {
                note(LintProblem::BrokenLink, target);
            }
        }
        let marks = [("path", path), ("title", &fields.title), ("text", &fields.content)];
        let earlier = marks
            .map(|(what, text)| *first_with.entry((what, text.trim().to_lowercase())).or_insert(&memory.id));
        earlier
            .into_iter()
            .find(|id| **id != memory.id)
            .into_iter()
            .for_each(|id| note(LintProblem::Duplicate, paths[id].clone()));
    }
    let ids = Vec::from_iter(pages.iter().map(|page| page.id.clone()));
    for (id, link) in links::touching(&mut call.read().await?, &ids).await? {
        let holds =
            link.relation == Relation::Contradicts && link.valid_until.is_none_or(|end| end > Time::now());
        if let Some(other) = paths.get(&link.target_id).filter(|_| holds && id == link.source_id) {
            findings.push(LintFinding {
                path: paths[&id].clone(),
                problem: LintProblem::Contradiction,
                detail: other.clone(),
            });
        }
    }
    Ok(findings)
}
