//! Turns what a user said into facts, each of which supersedes those that it replaces.

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Memory, PIECE_SOURCE_KEY, Relation, Time, into_object, metadata, truncate_bytes,
};
use ai_memory_core::string_enum;
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::assistant::{self, Assistant, LlmOutcome, Prompt};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::StoreAction;
use ai_memory_engine::write::derivation::{self, ChangeSet};
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_search::{content_terms, statements};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::messages::USER_ROLE;
use super::{FACT_FAMILY, UserParams};
use crate::redaction;

const TURNS_PER_PROMPT: usize = 20;
const MAX_TURN_BYTES: usize = 4000;
/// An assistant's turn is shown only so that the user's answer to it makes sense.
const MAX_REPLY_BYTES: usize = 1000;
const MAX_KNOWN_PER_PROMPT: usize = 60;
const MAX_FACTS_PER_PROMPT: usize = 40;
const MAX_FACT_BYTES: usize = 1000;

/// Whose messages are read, and how their facts are stored.
pub(super) struct Source<'a> {
    pub user: &'a UserParams,
    pub namespace: &'a str,
    pub instructions: Option<&'a str>,
    pub authorship: &'a Authorship,
}

string_enum! {
    #[schema(as = FactExtractor)]
    Extractor { Llm, Rules }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Learnt {
    pub facts: Vec<LearntFact>,
    /// `rules` if no LLM is configured, or if it failed.
    pub extractor: Extractor,
    /// Why some facts could not be stored. The turns are stored all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts_error: Option<String>,
    #[serde(flatten)]
    pub llm_outcome: LlmOutcome,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LearntFact {
    pub id: String,
    pub content: String,
    pub action: StoreAction,
    /// The ids of the facts that this one replaces.
    pub supersedes: Vec<String>,
}

/// A fact that was found in a turn.
struct Finding<'a> {
    turn: &'a Memory,
    text: String,
    /// The attribute that the fact sets, which becomes its title.
    attribute: Option<String>,
    outdates: Option<String>,
    /// The ids of the known facts that the LLM says it replaces.
    replaces: Vec<String>,
}

/// A current fact, which may not be committed yet.
struct Current {
    id: String,
    title: String,
    text: String,
    at: Time,
}

/// Finds and stores the facts in `turns`. `previous` is the turn before them.
pub(super) async fn learn(
    ctx: &RequestContext,
    source: &Source<'_>,
    previous: Option<&Memory>,
    turns: &[Memory],
) -> Result<Learnt> {
    let mut assistant =
        Assistant::if_configured(ctx).map(|it| it.extracting_in(source.namespace, source.instructions));
    let (mut facts, mut facts_error) = (Vec::new(), None);
    let mut llm_outcome = LlmOutcome::default();
    let per_step = if assistant.is_some() { TURNS_PER_PROMPT } else { turns.len().max(1) };
    for (step, some) in turns.chunks(per_step).enumerate().filter(|(_, some)| some.iter().any(is_the_users)) {
        let by_rules = Vec::from_iter(some.iter().filter(|turn| is_the_users(turn)).flat_map(find_by_rules));
        if assistant.is_none() && by_rules.is_empty() {
            continue;
        }
        let mut known = source.user.load_facts(ctx, Some(source.namespace)).await?.current;
        known.retain(|fact| ctx.caller.may_change(fact));
        let previous = turns[..step * per_step].last().or(previous);
        let by_llm = match &assistant {
            Some(assistant) => llm_outcome.ok_or_record(find_by_llm(assistant, &known, previous, some).await),
            None => None,
        };
        assistant.take_if(|_| by_llm.is_none());
        match store(ctx, source, &known, by_llm.unwrap_or(by_rules)).await {
            Ok(stored) => facts.extend(stored),
            // A failed call would be retried, and its turns then be stored twice or passed over.
            Err(error) => facts_error = Some(error.message),
        }
    }
    Ok(Learnt {
        facts,
        facts_error,
        extractor: assistant.map_or(Extractor::Rules, |_| Extractor::Llm),
        llm_outcome,
    })
}

fn is_the_users(turn: &Memory) -> bool {
    metadata::ROLE.text(&turn.fields().metadata) == Some(USER_ROLE)
}

fn find_by_rules(turn: &Memory) -> impl Iterator<Item = Finding<'_>> {
    let found = statements::find(&turn.fields().content).into_iter().take(MAX_FACTS_PER_PROMPT);
    found.map(move |it| Finding {
        turn,
        text: it.text,
        attribute: it.attribute,
        outdates: it.outdates,
        replaces: Vec::new(),
    })
}

async fn find_by_llm<'a>(
    assistant: &Assistant<'_>,
    known: &[Memory],
    previous: Option<&Memory>,
    turns: &'a [Memory],
) -> Result<Vec<Finding<'a>>> {
    #[derive(Deserialize, ToSchema)]
    struct Reply {
        facts: Vec<Fact>,
    }
    #[derive(Deserialize, ToSchema)]
    struct Fact {
        text: String,
        message: Option<usize>,
        #[serde(default)]
        replaces: Vec<usize>,
    }
    let shown = |turn: &Memory| {
        let max_bytes = if is_the_users(turn) { MAX_TURN_BYTES } else { MAX_REPLY_BYTES };
        let fields = turn.fields();
        json!({ "role": fields.metadata[metadata::ROLE.name], "date": truncate_bytes(&fields.created_at.text, 10), "text": assistant::excerpt(&fields.content, max_bytes) })
    };
    let numbered = |(number, mut item): (usize, serde_json::Value)| {
        item["number"] = number.into();
        item
    };
    // Of many facts, those that share words with the turns are shown, and then the newest.
    let said = content_terms(&Vec::from_iter(turns.iter().map(|turn| &*turn.fields().content)).join("\n"));
    let mut known = Vec::from_iter(known.iter().filter(|fact| assistant.may_read(fact.fields())));
    known.sort_by_cached_key(|fact| {
        std::cmp::Reverse(content_terms(&fact.fields().content).intersection(&said).count())
    });
    known.truncate(MAX_KNOWN_PER_PROMPT);
    let known_texts = known
        .iter()
        .map(|fact| json!({ "text": assistant::excerpt(&fact.fields().content, MAX_FACT_BYTES) }));
    let prompt = Prompt {
        task: "extract_user_facts",
        role: "You read messages between a user and an assistant, and keep what will help to serve this user later: who they are, their circumstances, preferences and plans.",
        data: json!({
            "known": Vec::from_iter((1..).zip(known_texts).map(numbered)),
            "message_before": previous.map(shown),
            "messages": Vec::from_iter((1..).zip(turns.iter().map(shown)).map(numbered)),
        }),
        request: r#"Reply as {"facts": [{"text": "...", "message": 1, "replaces": []}]}. Each fact is one sentence that can be understood alone, in the user's language, with dates in place of words such as "yesterday". "message" is the number of the user's message that says it. "replaces" has the numbers of the known facts that are no longer true. Leave out what is already known, what only the assistant said, and small talk. There may be no facts."#,
    };
    let Reply { facts } = assistant.ask(prompt).await?;
    let finding = |Fact { text, message, replaces }| {
        let cited =
            message.and_then(|number| turns.get(number.checked_sub(1)?)).filter(|turn| is_the_users(turn));
        let turn = cited.or_else(|| turns.iter().rfind(|turn| is_the_users(turn)))?;
        let replaces = replaces.iter().filter_map(|number| known.get(number.checked_sub(1)?));
        let text = assistant::clean_list(vec![truncate_bytes(&text, MAX_FACT_BYTES).to_owned()]).pop()?;
        Some(Finding {
            turn,
            text,
            attribute: None,
            outdates: None,
            replaces: replaces.map(|fact| fact.id.clone()).collect(),
        })
    };
    Ok(facts.into_iter().take(MAX_FACTS_PER_PROMPT).filter_map(finding).collect())
}

/// Whether two texts differ only in letter case, spacing and their final stop. Other punctuation counts, as in
/// `UTC+2` and `UTC-2`.
fn is_the_same(one: &str, other: &str) -> bool {
    let plain = |text: &str| text.trim_end_matches(['.', '!', '。', ' ']).replace('’', "'").to_lowercase();
    plain(one).split_whitespace().eq(plain(other).split_whitespace())
}

async fn store(
    ctx: &RequestContext,
    source: &Source<'_>,
    known: &[Memory],
    findings: Vec<Finding<'_>>,
) -> Result<Vec<LearntFact>> {
    let mut current = Vec::from_iter(known.iter().map(|fact| {
        let fields = fact.fields();
        Current {
            id: fact.id.clone(),
            title: fields.title.clone(),
            text: fields.content.clone(),
            at: fields.stated_at(),
        }
    }));
    // The facts are refused if their turns have been erased meanwhile, as with their user.
    let mut turns = Vec::from_iter(findings.iter().map(|finding| finding.turn.clone()));
    turns.dedup_by(|one, other| one.id == other.id);
    let mut change_set = ChangeSet::from_sources(&turns);
    let mut learnt = Vec::new();
    for finding in findings {
        let text = redaction::clean_message(ctx, &finding.text);
        if let Some(same) = current.iter().find(|it| is_the_same(&it.text, &text)) {
            learnt.push(LearntFact {
                id: same.id.clone(),
                content: same.text.clone(),
                action: StoreAction::Known,
                supersedes: Vec::new(),
            });
            continue;
        }
        let at = finding.turn.fields().created_at.instant;
        let draft = draft(ctx, source, &finding, &text)?;
        let title = draft.fields.title.clone();
        let id = change_set.create(&ctx.caller, draft);
        change_set.link(&id, Relation::DerivesFrom, &finding.turn.id);
        let competes =
            |it: &Current| finding.replaces.contains(&it.id) || finding.attribute.as_ref() == Some(&it.title);
        // An address and a move that name the same town agree.
        let is_outdated = |it: &Current| {
            finding.outdates.as_ref() == Some(&it.title)
                && it.at < at
                && content_terms(&it.text).is_disjoint(&content_terms(&text))
        };
        let is_replaced = |it: &mut Current| (competes(it) && it.at <= at) || is_outdated(it);
        let supersedes = Vec::from_iter(current.extract_if(.., is_replaced).map(|it| it.id));
        supersedes.iter().for_each(|older| change_set.link(&id, Relation::Supersedes, older));
        // An old conversation may be sent after a newer one, whose fact then stays current.
        match current.iter().find(|it| competes(it)) {
            Some(newer) => change_set.link(&newer.id, Relation::Supersedes, &id),
            None => current.push(Current { id: id.clone(), title, text: text.clone(), at }),
        }
        learnt.push(LearntFact { id, content: text, action: StoreAction::Stored, supersedes });
    }
    if !change_set.changes.is_empty() {
        change_set.commit(ctx).await?;
    }
    Ok(learnt)
}

fn draft(ctx: &RequestContext, source: &Source<'_>, finding: &Finding<'_>, text: &str) -> Result<Draft> {
    let turn = finding.turn.fields();
    let request = StoreRequest {
        title: finding.attribute.clone(),
        content: text.to_owned(),
        namespace: Some(source.namespace.to_owned()),
        metadata: into_object(json!({
            metadata::FAMILY.name: FACT_FAMILY,
            PIECE_SOURCE_KEY: finding.turn.id,
            "conversation_id": turn.metadata.get("session_id"),
        })),
        own_metadata: metadata::OWN.get(&turn.metadata),
        ..StoreRequest::default()
    };
    let draft = derivation::derived_draft(
        ctx,
        std::slice::from_ref(finding.turn),
        request,
        source.authorship.clone(),
    )?;
    Ok(Draft { allows_duplicate_title: true, backdated_to: Some(turn.created_at.instant), ..draft })
}
