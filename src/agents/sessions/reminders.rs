//! Reminders: the few memories that clearly bear on what an agent is doing right now. An agent did not ask for
//! them, so saying nothing is better than saying something irrelevant.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Fields, Kind};
use ai_memory_core::model::{
    LEARNT_FAMILY, Marks, Memory, Page, PageKind, Provenance, fence, one_line, rules, truncate_bytes,
};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::embedding::TenantEmbedder;
use ai_memory_engine::recall::hits::LoadedHit;
use ai_memory_engine::recall::retrieval::{MatchBy, RetrievalRequest, retrieve};
use ai_memory_search::{Filter, Query, Relevance, best_passage, content_terms};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;
use utoipa::ToSchema;

use super::briefing::Mention;
use super::briefing_selection::{is_users_word, outsider_check, reversed_ids};
use super::project_ref::ProjectRef;
use super::summary::{bullet_list, states_a_task};
use super::{EXAMPLE_PROJECT, is_own_or_shared, with_project_options};
use crate::notes::learning::fixes::bare_command;
use crate::notes::selection::note_kinds;

const MAX_REMINDERS: usize = 3;
const MAX_CANDIDATES: usize = 10;
const MAX_TEXT_BYTES: usize = 4000;
const MAX_EXCERPT_BYTES: usize = 600;
pub const MAX_TOLD: usize = 1000;
/// A memory that someone chose to keep is also told if it is this likely to answer the prompt as a question.
const MIN_RELEVANCE: f32 = 0.5;
/// A shorter file name, such as `a.c`, is found inside other words.
const MIN_FILE_NAME_BYTES: usize = 5;

pub const REMIND: OpId<With<ProjectRef, RemindRequest>, RemindResponse> = OpId::new("remind");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            REMIND,
            Access::Read,
            "Find the few memories that clearly bear on a prompt, a file or a failure",
            remind,
        ))
        .route(Method::Post, "/sessions/remind")
        .example(
            json!({ "project": EXAMPLE_PROJECT, "occasion": "prompt", "text": "Why are prices integers?" }),
        ),
    ]
}

string_enum! {
    /// What the agent is doing: taking a `prompt`, making its first `edit` of a file, or seeing a `failure`.
    #[schema(as = ReminderOccasion)]
    Occasion { Prompt, Edit, Failure }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct RemindRequest {
    pub occasion: Occasion,
    /// The prompt, the files' paths on a line each, or the failed command with its output on the following lines.
    pub text: String,
    /// The agent's id for the session. Notes that were learnt from this session are left out.
    pub session_id: Option<String>,
    /// The ids of up to 1000 memories that the session has already been told.
    #[serde(default)]
    pub told: Vec<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct RemindResponse {
    pub project: String,
    /// The text to add to the agent's context. Empty if nothing is clearly relevant.
    pub text: String,
    pub memories: Vec<Mention>,
}

async fn remind(
    ctx: RequestContext,
    With(project_ref, request): With<ProjectRef, RemindRequest>,
) -> Result<RemindResponse> {
    rules::at_most("told", request.told.len(), MAX_TOLD)?;
    let project = project_ref.resolve(&ctx)?;
    let text = super::observation::truncate_middle(&request.text, MAX_TEXT_BYTES);
    if !states_a_task(&text) {
        return Ok(RemindResponse { project: project.0, ..RemindResponse::default() });
    }
    // The agent is waiting, so a model that is still loading is not waited for.
    let match_by = if TenantEmbedder::is_serving_ready(&ctx).await? { MatchBy::Both } else { MatchBy::Words };
    let filter = Filter {
        namespace: Some(project.0.clone()),
        with_ancestors: true,
        kinds: note_kinds(),
        ..Filter::new(ctx.caller.viewer())
    };
    let question =
        RetrievalRequest { match_by, is_urgent: true, ..RetrievalRequest::new(&text, MAX_CANDIDATES) };
    let retrieved = retrieve(&ctx, question, &filter).await?;
    let is_by_outsider = outsider_check(&ctx, &project);
    let mut found = retrieved.found;
    let reversed = reversed_ids(found.iter().map(|it| &it.memory).filter(|it| is_users_word(&ctx, it)));
    found.retain(|it| !reversed.contains(&it.memory.id));
    let terms = content_terms(&text);
    found.retain(|it| {
        request.is_relevant(it, &terms) && may_be_volunteered(&ctx, it) && !is_by_outsider(&it.memory)
    });
    // The cut comes before what was told is left out, so that repeating a prompt does not bring ever weaker hits.
    found.truncate(MAX_REMINDERS);
    found.retain(|it| request.is_new(&it.memory));

    let (own, others): (Vec<_>, Vec<_>) = found.iter().partition(|it| is_users_word(&ctx, &it.memory));
    let quotes = Vec::from_iter(own.into_iter().map(|it| quote(&it.memory)));
    let excerpts = Vec::from_iter(others.into_iter().map(|it| excerpt(it, &retrieved.query)));
    let heading = match request.occasion {
        Occasion::Prompt => "This may bear on the request:",
        Occasion::Edit => "This may bear on the file:",
        Occasion::Failure => "This may bear on the failure:",
    };
    Ok(RemindResponse {
        project: project.0,
        text: fence::wrap_both(&bullet_list(heading, &quotes), &bullet_list(heading, &excerpts)),
        memories: found.iter().map(|it| Mention::from(&it.memory)).collect(),
    })
}

impl RemindRequest {
    /// Whether a hit is relevant enough, or names the very file or command.
    fn is_relevant(&self, LoadedHit { memory, hit }: &LoadedHit, terms: &BTreeSet<String>) -> bool {
        let fields = memory.fields();
        let lines = self.text.lines();
        let names: Vec<String> = match self.occasion {
            Occasion::Prompt => Vec::new(),
            Occasion::Edit => {
                let files = lines.filter_map(|path| path.rsplit('/').next());
                files.filter(|name| name.len() >= MIN_FILE_NAME_BYTES).map(Into::into).collect()
            }
            Occasion::Failure => {
                lines.take(1).map(|command| format!("`{}`", bare_command(command))).collect()
            }
        };
        hit.relevance.is_some_and(|relevance| {
            let is_an_answer = self.occasion == Occasion::Prompt && relevance.probability >= MIN_RELEVANCE;
            (is_an_answer && !fields.is_inferred()) || log_odds_of_bearing(relevance, fields, terms) >= 0.0
        }) || names.iter().any(|name| fields.content.contains(name))
    }

    fn is_new(&self, memory: &Memory) -> bool {
        let learnt_from = Provenance::from_fields(memory.fields()).conversation_id;
        !self.told.contains(&memory.id) && (learnt_from.is_none() || learnt_from != self.session_id)
    }
}

/// Says how likely a memory is to bear on a request with these terms. A request says much besides its subject, so
/// what counts most is how much of the memory it mentions. docs/design/learning.md says how this was fitted.
fn log_odds_of_bearing(
    Relevance { evidence, has_meaning, .. }: Relevance,
    fields: &Fields,
    terms: &BTreeSet<String>,
) -> f32 {
    let share_mentioned = |text: &str| {
        let own = content_terms(truncate_bytes(text, MAX_TEXT_BYTES));
        own.intersection(terms).count() as f32 / own.len().max(3) as f32
    };
    let by_title = if fields.is_inferred() { 0.0 } else { share_mentioned(&fields.title) };
    let mentioned = share_mentioned(&fields.content).max(by_title);
    // A rule is short, and it costs most to break.
    let for_a_rule = if fields.memory_kind == Kind::Instruction { 1.1 } else { 0.0 };
    let match_strength = if has_meaning {
        1.92 * evidence.similarity + 3.83 * evidence.margin + 1.3 * evidence.cover + 3.11 * mentioned
    } else {
        2.02 * evidence.cover + 0.33 * evidence.terms_found + 4.01 * mentioned
    };
    match_strength + for_a_rule - 4.7
}

/// Whether a memory may be put before an agent that did not ask for it.
fn may_be_volunteered(ctx: &RequestContext, LoadedHit { memory, hit }: &LoadedHit) -> bool {
    let fields = memory.fields();
    hit.is_current()
        && !hit.is_a_copy
        && is_own_or_shared(&ctx.caller, memory)
        && !fields.is_a_turn()
        && fields.attachment_kind().is_none()
        && !matches!(Page::from_fields(fields).kind(fields), PageKind::Slot | PageKind::Report)
}

fn reference(memory: &Memory) -> String {
    let fields = memory.fields();
    let marks = Marks {
        is_inferred: fields.is_inferred(),
        is_in_conflict: memory.rivals.is_some(),
        ..Marks::default()
    };
    format!("({:.10}, {:.8}){marks}", fields.stated_at().to_string(), memory.id)
}

/// Renders what the user typed or confirmed, with its day and id. The title is left out, since it is not endorsed.
pub(super) fn quote(memory: &Memory) -> String {
    format!("{} {}", one_line(&memory.fields().content, MAX_EXCERPT_BYTES), reference(memory))
}

fn excerpt(LoadedHit { memory, hit }: &LoadedHit, query: &Query) -> String {
    let fields = memory.fields();
    let passage = best_passage(&fields.content, query, &hit.sentence_similarities);
    let text = one_line(passage.as_ref().unwrap_or(&fields.content), MAX_EXCERPT_BYTES);
    let has_title = fields.family().is_some_and(|family| family == LEARNT_FAMILY)
        || text.starts_with(truncate_bytes(fields.title.trim_end_matches('…'), 20));
    let title = if has_title { String::new() } else { format!("{}: ", one_line(&fields.title, 120)) };
    format!("{title}{text} {}", reference(memory))
}
