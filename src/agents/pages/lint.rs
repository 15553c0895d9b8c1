//! The `lint` operation, which finds stale, wrong, duplicate and contradicting pages, and broken links.

use std::collections::{HashMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, MAX_LISTED, Memory, Page, PageKind, Relation, Scope, Signal, Time};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::{links, memories};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::retention::DryRunOption;
use super::store::{self, PageWrite, linked_paths};
use crate::sessions::project_ref::{Project, ProjectRef};
use crate::sessions::summary::bullet_list;
use crate::sessions::{EXAMPLE_PROJECT, retry_on_conflict, with_project_options};

const REPORT_PATH: &str = "_lint/report.md";
/// How many pages are checked. The most recently changed are chosen, and sessions' pages are skipped.
const MAX_PAGES: usize = 1000;

pub const LINT: OpId<With<ProjectRef, DryRunOption>, LintResponse> = OpId::new("lint");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            LINT,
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

string_enum! {
    LintProblem { Stale, Wrong, BrokenLink, Duplicate, Contradiction }
}

#[derive(Serialize, ToSchema)]
struct LintFinding {
    path: String,
    problem: LintProblem,
    /// The reason given for marking the page stale or wrong, or the path of the other page involved.
    detail: String,
}

#[derive(Serialize, ToSchema)]
pub struct LintResponse {
    pages_checked: usize,
    count: usize,
    /// The first 100 findings.
    findings: Vec<LintFinding>,
    /// The path of your private page that lists the findings.
    report: Option<String>,
}

async fn lint(
    ctx: RequestContext,
    With(project_ref, DryRunOption { dry_run }): With<ProjectRef, DryRunOption>,
) -> Result<LintResponse> {
    let project = project_ref.resolve(&ctx)?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let query = store::prefix_query(&ctx, &project.listed_namespaces(&ctx), "")
        .push(" AND family NOT LIKE '_page:sessions/%' ORDER BY updated_at DESC LIMIT ?");
    let mut pages = ctx.read().await?.map(query.bind(MAX_PAGES), memories::decode).await?;
    pages.retain(|page| PageKind::from_path(&path_of(page)) != PageKind::Report);
    pages.sort_by_cached_key(path_of);
    let mut findings = find_problems(&ctx, &project, &pages).await?;
    let count = findings.len();
    findings.truncate(MAX_LISTED);
    if !dry_run {
        let line =
            |it: &LintFinding| format!("{}: {} {}", it.path, it.problem, it.detail).trim_end().to_owned();
        let body = format!(
            "# Lint report\n\nFindings: {count}\n{}",
            bullet_list("", &Vec::from_iter(findings.iter().map(line)))
        );
        retry_on_conflict(|| async {
            let existing = store::find_by_path(&ctx, &project, REPORT_PATH).await?;
            let mut change_set = ChangeSet::default();
            let write = PageWrite::new(REPORT_PATH.to_owned(), body.clone(), Scope::Private);
            write.stage(&ctx, &project, existing.as_ref(), &authorship, &mut change_set).await?;
            change_set.commit(&ctx).await
        })
        .await?;
    }
    Ok(LintResponse {
        pages_checked: pages.len(),
        count,
        findings,
        report: (!dry_run).then(|| REPORT_PATH.to_owned()),
    })
}

fn path_of(page: &Memory) -> String {
    Page::from_fields(page.fields()).path.unwrap_or_else(|| page.id.clone())
}

async fn find_problems(
    ctx: &RequestContext,
    project: &Project,
    pages: &[Memory],
) -> Result<Vec<LintFinding>> {
    let paths: HashMap<&String, String> = pages.iter().map(|page| (&page.id, path_of(page))).collect();
    let known: HashSet<&String> = paths.values().collect();
    let mut findings = Vec::new();
    let mut first_with = HashMap::new();
    for memory in pages {
        let fields = memory.fields();
        let page = Page::from_fields(memory.fields());
        let path = &paths[&memory.id];
        let mut note = |problem, detail| findings.push(LintFinding { path: path.clone(), problem, detail });
        match page.signal {
            Some(Signal::Stale) => note(LintProblem::Stale, page.reason.unwrap_or_default()),
            Some(Signal::Wrong) => note(LintProblem::Wrong, page.reason.unwrap_or_default()),
            _ => {}
        }
        for target in linked_paths(&fields.content) {
            if !known.contains(&target) && store::find_by_path(ctx, project, &target).await?.is_none() {
                note(LintProblem::BrokenLink, target);
            }
        }
        let marks = [("path", path), ("title", &fields.title), ("text", &fields.content)];
        let earlier = marks
            .map(|(what, text)| *first_with.entry((what, text.trim().to_lowercase())).or_insert(&memory.id));
        if let Some(id) = earlier.into_iter().find(|id| **id != memory.id) {
            note(LintProblem::Duplicate, paths[id].clone());
        }
    }
    let ids = Vec::from_iter(pages.iter().map(|page| page.id.clone()));
    for (id, link) in links::incident_to(&mut ctx.read().await?, &ids).await? {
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
