//! The LLM reviews a session, and proposes changes to pages. Each must pass these gates first.

use std::time::Duration;

use ai_memory_core::error::Result;
use ai_memory_core::files;
use ai_memory_core::model::{Audience, Family, Memory, Page, PageKind, one_line, rules, secrets};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::assistant::{Assistant, Prompt};
use ai_memory_engine::hooks;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_search::Query;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::consolidation;
use super::proposals::{self, Proposal, ProposalState, ProposalView};
use super::store::{self, checked_path, version_of};
use crate::sessions::observation::{self, Seen};
use crate::sessions::place::Place;
use crate::sessions::record::{self, Label, NewRecord, Record};
use crate::sessions::session::{ENDED, Session, WhichSession};
use crate::sessions::{EXAMPLE_PROJECT, observing, placed};

const LEAST_OBSERVATIONS: usize = 8;
const LEAST_SECONDS: f64 = 120.0;
const LEAST_CONFIDENCE: f64 = 0.75;
const MAX_PROPOSALS: usize = 5;
const MAX_QUOTES: usize = 5;
/// A shorter quote is found in any log.
const LEAST_QUOTE_BYTES: usize = 12;
const KINDS: [PageKind; 5] =
    [PageKind::Decision, PageKind::Gotcha, PageKind::Concept, PageKind::Procedure, PageKind::Rule];
const PAGES_LOOKED_AT: usize = 200;
const PAGES_SHOWN: usize = 6;
const MAX_SHOWN_BYTES: usize = 3000;
const SCORING_TIME: Duration = Duration::from_secs(10);

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "auto_improve",
            Access::Write,
            "Review an ended session, and propose changes to pages for a person to approve",
            improve,
        ))
        .route(Method::Post, "/proposals")
        .authoring(Authoring::Edits)
        .tool(Family::Sessions)
        .command("auto-improve", &[])
        .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Default, Deserialize, ToSchema)]
#[schema(as = ProposalBounds)]
pub(crate) struct Bounds {
    /// 0.75 by default.
    min_confidence: Option<f64>,
    /// At most 5.
    max_proposals: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
struct Reply {
    proposals: Vec<Offer>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Offer {
    path: String,
    title: String,
    body: String,
    rationale: String,
    evidence: Vec<String>,
    confidence: f64,
}

#[derive(Serialize, ToSchema)]
struct RefusedOffer {
    path: String,
    reason: String,
}

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Improved {
    session_id: String,
    proposals: Vec<ProposalView>,
    refused: Vec<RefusedOffer>,
    /// Why the session was not reviewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<String>,
}

async fn improve(
    call: Call,
    With(place, With(which, bounds)): With<Place, With<WhichSession, Bounds>>,
) -> Result<Improved> {
    rules::require(
        bounds.min_confidence.is_none_or(|it| (0.0..=1.0).contains(&it)),
        "min_confidence",
        "must be from 0 to 1",
    )?;
    let session = which.find(&call, &place.resolve(&call)?, ENDED, |_| true).await?;
    run(&call, &session, &bounds, &Authorship::of_whole_request(&call, "auto_improve").await?).await
}

pub(crate) async fn run(
    call: &Call,
    session: &Record<Session>,
    bounds: &Bounds,
    authorship: &Authorship,
) -> Result<Improved> {
    let (assistant, observations) = (Assistant::required(call)?, session.observations(call).await?);
    let mut improved = Improved { session_id: session.label.session_id.clone(), ..Improved::default() };
    let seconds = session.label.ended_at.map_or(0.0, |end| end.seconds_since(session.label.started_at));
    if observations.len() < LEAST_OBSERVATIONS || seconds < LEAST_SECONDS {
        let skipped = format!(
            "only a session that ended after {LEAST_OBSERVATIONS} observations and {LEAST_SECONDS} seconds is reviewed"
        );
        return Ok(Improved { skipped: Some(skipped), ..improved });
    }
    let (log, project) = (consolidation::log(&observations), session.project());
    let shown = related_pages(call, session, &log.to_string()).await?;
    let page = |it: &Memory| json!({ "path": Page::of(it.fields()).path, "title": it.fields().title, "body": it.fields().content });
    let prompt = Prompt {
        task: "auto_improve",
        role: "You review the log of a coding agent's session, for lessons that its project's pages lack.",
        data: json!({ "log": log, "pages": Vec::from_iter(shown.iter().map(page)) }),
        request: r#"Reply as {"proposals": [{"path": "gotchas/name.md", "title": "...", "body": "...", "rationale": "...", "evidence": ["..."], "confidence": 0.9}]}, with at most 5, or none. A path is in decisions/, gotchas/, concepts/, procedures/ or _rules/. To change one of the pages, give its path and its whole new body. Evidence is words copied exactly from the log."#,
    };
    let review = Review { call, session, observations: &observations, shown: &shown, bounds };
    for mut offer in assistant.ask::<Reply>(prompt).await?.proposals.into_iter().take(2 * MAX_PROPOSALS) {
        let is_one_too_many =
            improved.proposals.len() >= bounds.max_proposals.unwrap_or(MAX_PROPOSALS).min(MAX_PROPOSALS);
        let verdict = if is_one_too_many {
            Err("there are enough already".to_owned())
        } else {
            review.vet(&mut offer).await?
        };
        let label = match verdict {
            Ok(label) => label,
            Err(reason) => {
                improved.refused.push(RefusedOffer { path: observation::line(&offer.path), reason });
                continue;
            }
        };
        // A second review of a session proposes nothing twice, nor what was rejected.
        let id = record::id_from(
            call.caller.tenant,
            Proposal::SORT,
            &[&session.memory.id, &label.path, label.base_page_id.as_deref().unwrap_or_default()],
        );
        let new = NewRecord {
            id: id.clone(),
            project: &project,
            scope: session.scope(),
            title: &offer.title,
            content: &offer.body,
            label,
            expires_at: None,
        };
        if observing::store_once(call, vec![new.draft(call, authorship)?]).await? == 0 {
            improved
                .refused
                .push(RefusedOffer { path: offer.path, reason: "it was proposed before".to_owned() });
            continue;
        }
        let proposal = Record::<Proposal>::get(call, "id", &id).await?;
        improved.proposals.push(match call.app.config.sessions.require_approval {
            true => proposals::opened(call, proposal).await?,
            false => proposals::decide(call, proposal, ProposalState::Approved, authorship).await?,
        });
    }
    Ok(improved)
}

fn has_readers_of(session: &Record<Session>, page: &Memory) -> bool {
    Audience::of(page).scope == session.scope()
        && page.state.grants.is_empty()
        && page.fields().classification.is_none()
}

/// Those that share most words with the log, and that the model can be shown whole.
async fn related_pages(call: &Call, session: &Record<Session>, log: &str) -> Result<Vec<Memory>> {
    let mut pages = Vec::new();
    for kind in KINDS {
        let query =
            store::under(call, &session.project().0, kind.folder()).push(" ORDER BY updated_at DESC LIMIT ?");
        pages.extend(
            call.read().await?.map(query.bind(PAGES_LOOKED_AT / KINDS.len()), memories::decode).await?,
        );
    }
    let is_whole = |text: &String| text.len() <= MAX_SHOWN_BYTES && secrets::cleaned(text) == *text;
    pages.retain(|page| {
        record::concerns(&call.caller, page)
            && has_readers_of(session, page)
            && is_whole(&page.fields().content)
    });
    let distance = |page: &Memory| {
        (-1e6
            * Query::any_word(&format!("{} {}", page.fields().title, page.fields().content))
                .share_found_in(log)) as i64
    };
    pages.sort_by_cached_key(distance);
    pages.truncate(PAGES_SHOWN);
    Ok(pages)
}

struct Review<'a> {
    call: &'a Call,
    session: &'a Record<Session>,
    observations: &'a [Record<Seen>],
    shown: &'a [Memory],
    bounds: &'a Bounds,
}

impl Review<'_> {
    fn is_quoted(&self, quote: &str) -> bool {
        let says = |text: &String| one_line(text, usize::MAX).contains(quote);
        quote.len() >= LEAST_QUOTE_BYTES
            && self
                .observations
                .iter()
                .map(|it| it.memory.fields())
                .any(|it| says(&it.title) || says(&it.content))
    }

    /// The inner error is why the offer is refused.
    async fn vet(&self, offer: &mut Offer) -> Result<Result<Proposal, String>> {
        let Self { call, session, .. } = self;
        (offer.title, offer.body) = (observation::line(&offer.title), observation::prose(&offer.body));
        offer.evidence = offer
            .evidence
            .iter()
            .take(MAX_QUOTES)
            .map(|quote| observation::line(quote).trim_end_matches('…').to_owned())
            .collect();
        offer.evidence.retain(|quote| self.is_quoted(quote));
        let path = checked_path("path", &observation::line(&offer.path))
            .ok()
            .filter(|path| KINDS.contains(&PageKind::at(path)));
        let Some(path) = path else {
            return Ok(Err("it is not in a folder that proposals may change".to_owned()));
        };
        let present = store::at(call, &session.project(), &path).await?;
        let is_there = |test: &dyn Fn(&Memory) -> bool| present.iter().any(test);
        let obstacles = [
            (offer.title.is_empty() || offer.body.is_empty(), "it has no title or no text"),
            (
                !(self.bounds.min_confidence.unwrap_or(LEAST_CONFIDENCE)..=1.0).contains(&offer.confidence),
                "its confidence is too low",
            ),
            (offer.evidence.is_empty(), "none of its evidence is in the session"),
            (is_there(&|page| Page::of(page.fields()).pinned), "the page is pinned"),
            (
                is_there(&|page| self.shown.iter().all(|shown| version_of(shown) != version_of(page))),
                "it would replace a page that the model has not read",
            ),
            (is_there(&|page| page.fields().content.trim() == offer.body), "it changes nothing"),
        ];
        if let Some((_, why)) = obstacles.into_iter().find(|(holds, _)| *holds) {
            return Ok(Err(why.to_owned()));
        }
        offer.path.clone_from(&path);
        let score = self.score(offer, present.as_ref()).await;
        Ok(score.map(|score| Proposal {
            state: ProposalState::Pending,
            path,
            rationale: observation::line(&offer.rationale),
            evidence: offer.evidence.clone(),
            confidence: offer.confidence,
            score,
            session_id: session.label.session_id.clone(),
            base_page_id: present.as_ref().map(version_of),
            proposed_by: call.caller.actor().to_owned(),
            decided_by: None,
            decided_at: None,
        }))
    }

    /// A gate that fails is shut.
    async fn score(&self, offer: &Offer, present: Option<&Memory>) -> Result<Option<f64>, String> {
        let settings = &self.call.app.config.sessions;
        let Some(command) = settings.score_command.as_ref().map(files::expand_home) else { return Ok(None) };
        let line = json!({ "project": self.session.project().0, "proposal": offer, "current_body": present.map(|it| &it.fields().content) });
        let scoring = async {
            let output = tokio::time::timeout(
                SCORING_TIME,
                hooks::run_once(&command, &settings.score_args, &format!("{line}\n")),
            )
            .await??;
            let answer: serde_json::Value = serde_json::from_str(&files::decode_text(&output)?)?;
            answer
                .get("score")
                .unwrap_or(&answer)
                .as_f64()
                .ok_or_else(|| anyhow::anyhow!("it printed no score"))
        };
        match scoring.await {
            Ok(score) if score >= settings.min_score => Ok(Some(score)),
            Ok(score) => Err(format!("its score, {score}, is under {}", settings.min_score)),
            Err(cause) => {
                tracing::warn!("sessions.score_command failed: {cause:#}");
                Err("the scoring command failed".to_owned())
            }
        }
    }
}
