//! The `auto_improve` operation. The LLM reviews a session and drafts changes to pages, and each draft that
//! passes validation becomes a proposal.

use std::time::Duration;

use ai_memory_core::error::Result;
use ai_memory_core::files;
use ai_memory_core::model::{Audience, Family, Memory, Page, PageKind, one_line, rules, secrets};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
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
use super::store::{self, normalize_path, version_of};
use crate::sessions::observation::{self, ObservationLabel};
use crate::sessions::project_ref::ProjectRef;
use crate::sessions::record::{self, NewRecord, Record, RecordLabel};
use crate::sessions::session::{ENDED, Session, SessionRef};
use crate::sessions::{EXAMPLE_PROJECT, ingestion, with_project_options};

const MIN_OBSERVATIONS: usize = 8;
const MIN_SECONDS: f64 = 120.0;
const MIN_CONFIDENCE: f64 = 0.75;
const MAX_PROPOSALS: usize = 5;
const MAX_QUOTES: usize = 5;
/// The shortest quote that counts as evidence. A shorter one could be found in almost any log.
const MIN_QUOTE_BYTES: usize = 12;
const KINDS: [PageKind; 5] =
    [PageKind::Decision, PageKind::Gotcha, PageKind::Concept, PageKind::Procedure, PageKind::Rule];
const MAX_PAGES_SCANNED: usize = 200;
const PAGES_SHOWN: usize = 6;
const MAX_SHOWN_BYTES: usize = 3000;
const SCORING_TIMEOUT: Duration = Duration::from_secs(10);

pub const AUTO_IMPROVE: OpId<With<ProjectRef, With<SessionRef, AutoImproveRequest>>, AutoImproveResponse> =
    OpId::new("auto_improve");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            AUTO_IMPROVE,
            Access::Write,
            "Propose changes to pages from an ended session, for approval",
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
pub struct AutoImproveRequest {
    /// The lowest confidence to accept, from 0 to 1. The default is 0.75.
    min_confidence: Option<f64>,
    /// The most proposals to make, up to 5.
    max_proposals: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
struct LlmReply {
    proposals: Vec<ProposalDraft>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct ProposalDraft {
    path: String,
    title: String,
    body: String,
    rationale: String,
    evidence: Vec<String>,
    confidence: f64,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = RefusedOffer)]
pub struct RejectedDraft {
    pub path: String,
    pub reason: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct AutoImproveResponse {
    pub session_id: String,
    pub proposals: Vec<ProposalView>,
    pub refused: Vec<RejectedDraft>,
    /// Why the session was not reviewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

async fn improve(
    ctx: RequestContext,
    With(project_ref, With(session_ref, limits)): With<ProjectRef, With<SessionRef, AutoImproveRequest>>,
) -> Result<AutoImproveResponse> {
    rules::require(
        limits.min_confidence.is_none_or(|it| (0.0..=1.0).contains(&it)),
        "min_confidence",
        "must be from 0 to 1",
    )?;
    let session = session_ref.find(&ctx, &project_ref.resolve(&ctx)?, ENDED, |_| true).await?;
    review_session(&ctx, &session, &limits, &Authorship::verify_whole_request(&ctx).await?).await
}

pub(crate) async fn review_session(
    ctx: &RequestContext,
    session: &Record<Session>,
    limits: &AutoImproveRequest,
    authorship: &Authorship,
) -> Result<AutoImproveResponse> {
    let assistant = Assistant::required(ctx)?;
    let observations = session.observations(ctx).await?;
    let mut response = AutoImproveResponse {
        session_id: session.label.session_id.clone(),
        ..AutoImproveResponse::default()
    };
    let seconds = session.label.ended_at.map_or(0.0, |end| end.seconds_since(session.label.started_at));
    if observations.len() < MIN_OBSERVATIONS || seconds < MIN_SECONDS {
        let skipped = format!(
            "only a session that ended after {MIN_OBSERVATIONS} observations and {MIN_SECONDS} seconds is reviewed"
        );
        return Ok(AutoImproveResponse { skipped: Some(skipped), ..response });
    }
    let log = consolidation::session_log(&observations);
    let project = session.project();
    let shown = related_pages(ctx, session, &log.to_string()).await?;
    let page = |it: &Memory| json!({ "path": Page::from_fields(it.fields()).path, "title": it.fields().title, "body": it.fields().content });
    let prompt = Prompt {
        task: "auto_improve",
        role: "You review the log of a coding agent's session, for lessons that its project's pages lack.",
        data: json!({ "log": log, "pages": Vec::from_iter(shown.iter().map(page)) }),
        request: r#"Reply as {"proposals": [{"path": "gotchas/name.md", "title": "...", "body": "...", "rationale": "...", "evidence": ["..."], "confidence": 0.9}]}, with at most 5, or none. A path is in decisions/, gotchas/, concepts/, procedures/ or _rules/. To change one of the pages, give its path and its whole new body. Evidence is words copied exactly from the log."#,
    };
    let validator = ProposalValidator { ctx, session, observations: &observations, shown: &shown, limits };
    for mut draft in assistant.ask::<LlmReply>(prompt).await?.proposals.into_iter().take(2 * MAX_PROPOSALS) {
        let is_one_too_many =
            response.proposals.len() >= limits.max_proposals.unwrap_or(MAX_PROPOSALS).min(MAX_PROPOSALS);
        let verdict = if is_one_too_many {
            Err("there are enough already".to_owned())
        } else {
            validator.validate(&mut draft).await?
        };
        let label = match verdict {
            Ok(label) => label,
            Err(reason) => {
                response
                    .refused
                    .push(RejectedDraft { path: observation::sanitize_line(&draft.path), reason });
                continue;
            }
        };
        // The id is derived from the session, the path and the page's version, so a second review cannot
        // repeat a proposal, even a rejected one.
        let id = record::derive_id(
            ctx.caller.tenant,
            Proposal::KIND,
            &[&session.memory.id, &label.path, label.base_page_id.as_deref().unwrap_or_default()],
        );
        let new = NewRecord {
            id: id.clone(),
            project: &project,
            scope: session.scope(),
            title: &draft.title,
            content: &draft.body,
            label,
            expires_at: None,
        };
        if ingestion::store_once(ctx, vec![new.draft(ctx, authorship)?]).await? == 0 {
            response
                .refused
                .push(RejectedDraft { path: draft.path, reason: "it was proposed before".to_owned() });
            continue;
        }
        let proposal = Record::<Proposal>::get(ctx, "id", &id).await?;
        response.proposals.push(if ctx.app.config.sessions.require_approval {
            proposals::claim_home(ctx, proposal).await?
        } else {
            proposals::decide(ctx, proposal, ProposalState::Approved, authorship).await?
        });
    }
    Ok(response)
}

fn has_same_readers(session: &Record<Session>, page: &Memory) -> bool {
    Audience::from_memory(page).scope == session.scope()
        && page.state.grants.is_empty()
        && page.fields().classification.is_none()
}

/// Finds the pages that share the most words with the session's log. Only pages that have the session's
/// readers, and that the LLM can be shown uncut and unredacted, qualify.
async fn related_pages(ctx: &RequestContext, session: &Record<Session>, log: &str) -> Result<Vec<Memory>> {
    let mut pages = Vec::new();
    for kind in KINDS {
        let query = store::prefix_query(ctx, &[&session.project().0], kind.folder())
            .push(" ORDER BY updated_at DESC LIMIT ?");
        pages.extend(
            ctx.read().await?.map(query.bind(MAX_PAGES_SCANNED / KINDS.len()), memories::decode).await?,
        );
    }
    let is_whole = |text: &String| text.len() <= MAX_SHOWN_BYTES && secrets::sanitize(text) == *text;
    pages.retain(|page| {
        record::is_own_or_shared(&ctx.caller, page)
            && has_same_readers(session, page)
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

struct ProposalValidator<'a> {
    ctx: &'a RequestContext,
    session: &'a Record<Session>,
    observations: &'a [Record<ObservationLabel>],
    shown: &'a [Memory],
    limits: &'a AutoImproveRequest,
}

impl ProposalValidator<'_> {
    fn occurs_in_session(&self, quote: &str) -> bool {
        let says = |text: &String| one_line(text, usize::MAX).contains(quote);
        quote.len() >= MIN_QUOTE_BYTES
            && self
                .observations
                .iter()
                .map(|it| it.memory.fields())
                .any(|it| says(&it.title) || says(&it.content))
    }

    /// Sanitizes and validates a draft from the LLM. The inner error is the reason for rejecting the draft.
    async fn validate(&self, draft: &mut ProposalDraft) -> Result<Result<Proposal, String>> {
        let Self { ctx, session, .. } = self;
        draft.title = observation::sanitize_line(&draft.title);
        draft.body = observation::sanitize_text(&draft.body);
        draft.evidence = draft
            .evidence
            .iter()
            .take(MAX_QUOTES)
            .map(|quote| observation::sanitize_line(quote).trim_end_matches('…').to_owned())
            .collect();
        draft.evidence.retain(|quote| self.occurs_in_session(quote));
        let path = normalize_path("path", &observation::sanitize_line(&draft.path))
            .ok()
            .filter(|path| KINDS.contains(&PageKind::from_path(path)));
        let Some(path) = path else {
            return Ok(Err("it is not in a folder that proposals may change".to_owned()));
        };
        let existing = store::find_by_path(ctx, &session.project(), &path).await?;
        let is_there = |test: &dyn Fn(&Memory) -> bool| existing.iter().any(test);
        let rejections = [
            (draft.title.is_empty() || draft.body.is_empty(), "it has no title or no text"),
            (
                !(self.limits.min_confidence.unwrap_or(MIN_CONFIDENCE)..=1.0).contains(&draft.confidence),
                "its confidence is too low",
            ),
            (draft.evidence.is_empty(), "none of its evidence is in the session"),
            (is_there(&|page| Page::from_fields(page.fields()).pinned), "the page is pinned"),
            (
                is_there(&|page| self.shown.iter().all(|shown| version_of(shown) != version_of(page))),
                "it would replace a page that the model has not read",
            ),
            (is_there(&|page| page.fields().content.trim() == draft.body), "it changes nothing"),
        ];
        if let Some((_, why)) = rejections.into_iter().find(|(holds, _)| *holds) {
            return Ok(Err(why.to_owned()));
        }
        draft.path.clone_from(&path);
        let score = self.score(draft, existing.as_ref()).await;
        Ok(score.map(|score| Proposal {
            state: ProposalState::Pending,
            path,
            rationale: observation::sanitize_line(&draft.rationale),
            evidence: draft.evidence.clone(),
            confidence: draft.confidence,
            score,
            session_id: session.label.session_id.clone(),
            base_page_id: existing.as_ref().map(version_of),
            proposed_by: ctx.caller.actor().to_owned(),
            decided_by: None,
            decided_at: None,
        }))
    }

    /// Scores a draft with the operator's `sessions.score_command`, if there is one. This fails closed: the
    /// draft is rejected if its score is too low, and also if the command fails.
    async fn score(&self, draft: &ProposalDraft, existing: Option<&Memory>) -> Result<Option<f64>, String> {
        let settings = &self.ctx.app.config.sessions;
        let Some(command) = settings.score_command.as_ref().map(files::expand_home) else { return Ok(None) };
        let line = json!({ "project": self.session.project().0, "proposal": draft, "current_body": existing.map(|it| &it.fields().content) });
        let scoring = async {
            let output = tokio::time::timeout(
                SCORING_TIMEOUT,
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
