//! The `user_context` operation, which says who a user is and what bears on their query, ready for a prompt.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Memory, Object, PIECE_SOURCE_KEY, Time, count_tokens, metadata, rules, title_for, truncate_tokens,
    truncate_with_ellipsis,
};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::assistant::{self, Assistant, Prompt};
use ai_memory_engine::ops::recall::count_accesses;
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::recall::hits::LoadedHit;
use ai_memory_engine::recall::retrieval::{RetrievalRequest, Retrieved, retrieve};
use ai_memory_search::{Filter, Query, best_passage, content_terms, statements};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::messages::USER_ROLE;
use super::rendering::{Block, Line, Section};
use super::{EXAMPLE_USER, KnownFacts, UserParams};

const DEFAULT_BUDGET: usize = 1000;
const MAX_BUDGET: usize = 100_000;
/// Beside a query, the profile gets this fraction of the budget before the hits, and whatever they leave after.
const PROFILE_FRACTION: usize = 8;
const MIN_PROFILE_TOKENS: usize = 60;
/// A question in a customer's own words often matches the right part of a manual only weakly. So this many of the best
/// shared hits are shown even if they are weak, down to this relevance.
const MAX_WEAK_SHARED: usize = 2;
const MIN_SHARED_RELEVANCE: f32 = 0.05;
/// A reply with no more words than this, such as "Thanks, noted", says nothing by itself.
const MAX_EMPTY_REPLY_TERMS: usize = 2;
/// A text that takes more than this fraction of the budget is cut to its best passage.
const LINE_FRACTION: usize = 8;
/// One hit is considered for every so many tokens of the budget.
const TOKENS_PER_HIT: usize = 20;
const MIN_HITS: usize = 20;
const MAX_HITS: usize = 500;
const MAX_PROFILE_LINE_BYTES: usize = 600;
/// A line takes at least about this many tokens, so a smaller rest is not worth filling.
const MIN_LINE_TOKENS: usize = 8;

pub const USER_CONTEXT: OpId<With<UserParams, ContextRequest>, ContextResponse> = OpId::new("user_context");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            USER_CONTEXT,
            Access::Read,
            "Say who an end user is and what bears on a query, ready for a prompt",
            context,
        )
        .route(Method::Post, "/users/{user_id}/context")
        .for_users()
        .reads_local_dates()
        .command("users context", &["user_id"])
        .prints("{context}")
        .example(
            json!({ "user_id": EXAMPLE_USER, "query": "How should prices be shown?", "budget_tokens": 500 }),
        ),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct ContextRequest {
    /// What the user has just said. Without it, the context only says who they are.
    pub query: Option<String>,
    /// The most cl100k tokens in `context`. The default is 1000.
    pub budget_tokens: Option<usize>,
    /// Conditions on metadata, such as {"team": "web"}.
    #[schema(value_type = Option<Object>)]
    pub filters: Option<Object>,
    /// Only this namespace and its ancestors.
    pub namespace: Option<String>,
    /// Also have the LLM answer the query from the context.
    #[serde(default)]
    pub answer: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = UserContextResponse)]
pub struct ContextResponse {
    /// The text for the prompt. It is empty if nothing is known.
    pub context: String,
    pub tokens_used: usize,
    /// The memories in `context`.
    pub memories: Vec<ContextMemory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ContextMemory {
    pub id: String,
    /// As much of the memory's text as the context has.
    pub content: String,
    pub created_at: Time,
    pub section: Section,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = CitedAnswer)]
pub struct Answer {
    pub text: String,
    /// The ids of the memories on which the answer rests. With none, memory does not have the answer.
    pub citations: Vec<String>,
}

async fn context(
    ctx: RequestContext,
    With(user, request): With<UserParams, ContextRequest>,
) -> Result<ContextResponse> {
    let budget = request.budget_tokens.unwrap_or(DEFAULT_BUDGET);
    rules::require(budget <= MAX_BUDGET, "budget_tokens", format_args!("must be at most {MAX_BUDGET}"))?;
    let question = request.query.as_deref().filter(|query| !query.trim().is_empty());
    rules::require(question.is_some() || !request.answer, "query", "is required with `answer`")?;
    let assistant = request.answer.then(|| Assistant::required(&ctx)).transpose()?;
    let params = FilterParams { filters: request.filters, ..FilterParams::in_namespace(request.namespace) };
    let filter = Filter { with_ancestors: true, ..params.into_index_filter(&ctx)? };

    let mut facts = user.load_facts(&ctx, None).await?;
    facts.current.retain(|fact| {
        filter.covers_memory(fact)
            && filter.metadata.iter().all(|it| it.matches(&fact.fields().shown_metadata()))
    });
    let mut retrieved = None;
    if let Some(question) = question {
        let depth = (budget / TOKENS_PER_HIT).clamp(MIN_HITS, MAX_HITS);
        // A long message is still answered, by its start.
        let text = ai_memory_core::model::truncate_bytes(question, rules::MAX_CONTENT_BYTES);
        let mut found = retrieve(&ctx, RetrievalRequest::new(text, depth), &filter).await?;
        // A namespace's standard configures the application, and is not for its users.
        let standards = &ctx.caller.acl.standards.0;
        found.found.retain(|hit| standards.values().all(|standard| standard.memory_id != hit.memory.id));
        let used = found.found.iter().filter(|it| !it.hit.is_weak());
        count_accesses(&ctx, used.map(|it| &it.memory), filter.now).await?;
        retrieved = Some(found);
    }
    let block = Block::new(budget, ctx.zone.clone());
    let composing = move || {
        let mut block = Composer::new(block, budget, &facts).compose(facts.current, retrieved);
        (block.finish(), block.lines)
    };
    let ((context, tokens_used), lines) = tokio::task::spawn_blocking(composing).await?;
    let answer = match assistant.zip(question) {
        Some((assistant, question)) => Some(answer(&assistant, question, &lines).await?),
        None => None,
    };
    let describe = |Line { section, memory, text, .. }| ContextMemory {
        created_at: memory.fields().created_at.instant,
        id: memory.id,
        content: text,
        section,
    };
    Ok(ContextResponse { context, tokens_used, memories: lines.into_iter().map(describe).collect(), answer })
}

/// Chooses the lines of a context.
struct Composer {
    block: Block,
    budget: usize,
    /// The ids of the facts that have been replaced, and of the turns that stated them.
    outdated: HashSet<String>,
    shown_ids: HashSet<String>,
    /// Each text with its day, since what is said on three days may have happened three times.
    shown_texts: HashSet<(String, Option<String>)>,
}

fn source_turn(fact: &Memory) -> Option<&str> {
    fact.fields().metadata_text(PIECE_SOURCE_KEY)
}

impl Composer {
    fn new(block: Block, budget: usize, facts: &KnownFacts) -> Self {
        let outdated = facts.outdated.iter().flat_map(|fact| [Some(&*fact.id), source_turn(fact)]);
        let outdated = outdated.flatten().map(Into::into).collect();
        Self { block, budget, outdated, shown_ids: HashSet::new(), shown_texts: HashSet::new() }
    }

    fn compose(mut self, mut profile: Vec<Memory>, retrieved: Option<Retrieved>) -> Block {
        profile.sort_by_key(|fact| {
            (std::cmp::Reverse(fact.fields().priority), !statements::is_essential(fact.fields()))
        });
        if let Some(Retrieved { mut found, query, .. }) = retrieved {
            let doubted = HashSet::<&String>::from_iter(
                found.iter().filter(|it| !it.hit.is_current()).map(|it| &it.memory.id),
            );
            profile.retain(|fact| !doubted.contains(&fact.id));
            let share = (self.budget / PROFILE_FRACTION).max(MIN_PROFILE_TOKENS.min(self.budget / 2));
            self.add_profile(&profile, self.block.tokens_left().saturating_sub(share));
            // An outdated fact only repeats its turn.
            let ids = HashSet::<String>::from_iter(found.iter().map(|it| it.memory.id.clone()));
            found.retain(|it| {
                !(self.outdated.contains(&it.memory.id)
                    && source_turn(&it.memory).is_some_and(|turn| ids.contains(turn)))
            });
            found.into_iter().for_each(|hit| self.add_hit(hit, &query));
        }
        self.add_profile(&profile, 0);
        self.block
    }

    fn add_profile(&mut self, profile: &[Memory], reserve: usize) {
        for fact in profile {
            if self.block.tokens_left() < reserve + MIN_LINE_TOKENS {
                break;
            }
            let text = truncate_with_ellipsis(&fact.fields().content, MAX_PROFILE_LINE_BYTES);
            self.add(
                Line {
                    section: Section::Profile,
                    label: label_of(fact),
                    memory: fact.clone(),
                    text,
                    caveat: None,
                },
                reserve,
            );
        }
    }

    fn add_hit(&mut self, LoadedHit { memory, hit }: LoadedHit, query: &Query) {
        let fields = memory.fields();
        let is_the_users = fields.user_id.is_some() && !fields.is_part_of_a_document();
        let is_outdated = self.outdated.contains(&memory.id) || !hit.superseded_by.is_empty();
        let shared = self.block.lines.iter().filter(|line| line.section == Section::Shared);
        let is_worth_a_guess = shared.count() < MAX_WEAK_SHARED
            && hit.relevance.is_some_and(|it| it.probability >= MIN_SHARED_RELEVANCE);

        let section = match is_the_users {
            // Much of what a user said is worth having although it answers no question. That is not so for a manual.
            false if (hit.is_weak() && !is_worth_a_guess) || is_outdated => return,
            true if is_a_reply(&memory) && hit.is_weak() && is_an_empty_reply(&fields.content) => return,
            false => Section::Shared,
            true if fields.is_a_turn() || is_outdated || !hit.is_current() => Section::History,
            true => Section::Facts,
        };
        let says_nothing_new = source_turn(&memory).is_some_and(|turn| self.shown_ids.contains(turn))
            && section != Section::Facts;
        if says_nothing_new || self.block.tokens_left() < MIN_LINE_TOKENS {
            return;
        }
        let mut text = fields.content.clone();
        if count_tokens(&text) > (self.budget / LINE_FRACTION).min(self.block.tokens_left()) {
            text = best_passage(&text, query, &hit.sentence_similarities).unwrap_or(text);
        }
        let has_no_hit_yet = self.block.lines.iter().all(|line| line.section == Section::Profile);
        let room = self.block.tokens_left().saturating_sub(3 * MIN_LINE_TOKENS);
        if has_no_hit_yet && room >= MIN_LINE_TOKENS && count_tokens(&text) > room {
            text = truncate_tokens(&text, room);
        }
        let caveat = match () {
            () if is_outdated && fields.is_a_turn() => Some("some of this has since changed"),
            () if is_outdated => Some("since changed"),
            () if section == Section::Shared && hit.is_weak() => Some("may not apply"),
            () => (!hit.is_current()).then_some("may have changed"),
        };
        self.add(Line { section, label: label_of(&memory), memory, text, caveat }, 0);
    }

    fn add(&mut self, line: Line, reserve: usize) {
        let day = (!is_a_reply(&line.memory)).then(|| self.block.day_of(&line));
        let (id, text) = (line.memory.id.clone(), (line.text.to_lowercase(), day));
        if !self.shown_ids.contains(&id) && !self.shown_texts.contains(&text) && self.block.add(line, reserve)
        {
            self.shown_ids.insert(id);
            self.shown_texts.insert(text);
        }
    }
}

fn is_a_reply(memory: &Memory) -> bool {
    metadata::ROLE.text(&memory.fields().metadata).is_some_and(|role| role != USER_ROLE)
}

fn is_an_empty_reply(text: &str) -> bool {
    text.len() < 60 && content_terms(text).len() <= MAX_EMPTY_REPLY_TERMS
}

/// Returns a turn's speaker, or a title that says more than the text does.
fn label_of(memory: &Memory) -> Option<String> {
    let fields = memory.fields();
    let speaker = [metadata::SPEAKER, metadata::ROLE].iter().find_map(|key| key.text(&fields.metadata));
    let title = Some(&*fields.title)
        .filter(|title| *title != title_for(&fields.content) && source_turn(memory).is_none());
    speaker.or(title).map(Into::into)
}

async fn answer(assistant: &Assistant<'_>, question: &str, lines: &[Line]) -> Result<Answer> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        answer: String,
        #[serde(default)]
        citations: Vec<usize>,
    }
    let lines = Vec::from_iter(lines.iter().filter(|line| assistant.may_read(line.memory.fields())));
    let describe = |(line, number): (&&Line, usize)| json!({ "number": number, "date": line.memory.fields().stated_at(), "from": line.label, "text": line.text, "caveat": line.caveat });
    let prompt = Prompt {
        task: "answer_from_memory",
        role: "You answer a question from what is remembered about one user, and from nothing else.",
        data: json!({ "now": Time::now(), "memories": Vec::from_iter(lines.iter().zip(1..).map(describe)), "question": question }),
        request: r#"Reply as {"answer": "...", "citations": [1]}, where the citations are the numbers of the memories that the answer rests on. Where memories disagree, the later holds. If they do not have the answer, say so, and cite none."#,
    };
    let Reply { answer, mut citations } = assistant.ask(prompt).await?;
    citations.sort_unstable();
    citations.dedup();
    let cited = citations.iter().filter_map(|number| lines.get(number.checked_sub(1)?));
    Ok(Answer {
        text: assistant::validate_content(&answer)?,
        citations: cited.map(|line| line.memory.id.clone()).collect(),
    })
}
