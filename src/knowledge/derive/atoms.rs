//! Splits a long memory into short ones, each of which can be recalled alone.

use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{AtomiseMode, Family, Kind, Memory, Relation, Time, rules, tokens_in};
use ai_memory_engine::app::{App, Call, EXAMPLE_ID, Method, Op, With};
use ai_memory_engine::assistant::{self, Assistant};
use ai_memory_engine::governance;
use ai_memory_engine::lookup::find;
use ai_memory_engine::ops::links;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_engine::write::enrichment;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::way::{Heading, Way};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::pieces::{self, ATOMISED, SOURCE_KEY, TierLocked};
use crate::{ByMemoryId, is_a_plain_note, is_a_standard};

const ATOM_TOKENS: std::ops::RangeInclusive<usize> = 50..=1000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("atomise", Access::Write, "Have the LLM split a memory into facts", atomise)
            .route(Method::Post, "/memory_atomise")
            .authoring(Authoring::Edits)
            .holdable()
            .aliases(&[("force", "force_re_atomise")])
            .tool(Family::Power)
            .command("atomise", &["memory_id"])
            .example(json!({ "memory_id": EXAMPLE_ID })),
    ]
}

async fn split(
    call: &Call,
    assistant: &Assistant<'_>,
    source: &Memory,
    max_tokens: usize,
    authorship: Authorship,
) -> Result<(Bundle, Vec<String>)> {
    let fields = source.fields();
    assistant::require_read_whole("memory_id", &fields.content)?;
    let data =
        json!({ "title": fields.title, "content": fields.content, "max_words_per_note": max_tokens * 2 / 3 });
    let atoms = pieces::draw(assistant, "atomise", data).await?;
    if atoms.len() < 2 {
        return Err(assistant::failed("it did not split the text".to_owned()));
    }
    // Models count words poorly, so they get a quarter more.
    if atoms.iter().any(|atom| tokens_in(atom) > max_tokens + max_tokens / 4) {
        return Err(assistant::failed(format!("it wrote an atom of more than {max_tokens} tokens")));
    }
    pieces::replacing(&call.for_owner(&source.state.owner), source, &atoms, authorship, |_| ()).await
}

/// Whether its namespace's policy would have it split.
pub(crate) fn is_due(call: &Call, memory: &Memory) -> bool {
    let fields = memory.fields();
    enrichment::atomise_mode(call, memory) != AtomiseMode::Off
        && is_a_plain_note(&call.caller, memory)
        && call.caller.controls(memory)
        && Assistant::of(call).is_none_or(|it| it.may_read(fields))
        && assistant::require_read_whole("content", &fields.content).is_ok()
        && !fields.metadata.contains_key(SOURCE_KEY)
        && tokens_in(&fields.content)
            > call.caller.roster.standards.features(&fields.namespace).auto_atomise_threshold_cl100k
}

pub(crate) async fn by_policy(
    call: &Call,
    assistant: &Assistant<'_>,
    source: &Memory,
    authorship: Authorship,
) -> Result<(Bundle, Vec<String>)> {
    let max_tokens =
        call.caller.roster.standards.features(&source.fields().namespace).auto_atomise_max_atom_tokens;
    split(call, assistant, source, max_tokens.clamp(*ATOM_TOKENS.start(), *ATOM_TOKENS.end()), authorship)
        .await
}

pub(crate) async fn split_if_long(
    call: &Call,
    assistant: &Assistant<'_>,
    source: &Memory,
    authorship: &Authorship,
) -> Result<Option<Vec<String>>> {
    if !is_due(call, source) {
        return Ok(None);
    }
    let (bundle, ids) = by_policy(call, assistant, source, authorship.alongside()).await?;
    bundle.commit(call).await.map(|_| Some(ids))
}

/// What fails here, or is lost with the process, is left to the curator.
pub async fn split_the_deferred(app: &Arc<App>) -> Result<()> {
    let mut outcome = Ok(());
    for (tenant, id) in
        app.atomising.take().into_iter().flat_map(|(tenant, ids)| ids.into_iter().map(move |id| (tenant, id)))
    {
        let splitting = async {
            let call = Call::of_the_curator(app, tenant).await?;
            let Some(source) = memories::load(&mut call.read().await?, &[id]).await?.pop() else {
                return Ok(());
            };
            split_if_long(&call, &Assistant::required(&call)?, &source, &Authorship::of_copy())
                .await
                .map(drop)
        };
        outcome = outcome.and(splitting.await);
    }
    outcome
}

#[derive(Deserialize, ToSchema)]
struct Atomise {
    /// From 50 to 1000; 200 by default.
    max_atom_tokens: Option<usize>,
    /// Split it again, and archive its earlier atoms.
    #[serde(default)]
    force_re_atomise: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Atomised {
    Split { source_id: String, atom_ids: Vec<String>, atom_count: usize, archived_at: Option<Time> },
    Before { source_id: String, already_atomised: bool, existing_atom_ids: Vec<String> },
    TooSmall { source_id: String, source_too_small: bool },
    Locked(TierLocked),
}

async fn atomise(
    call: Call,
    With(ByMemoryId { memory_id }, input): With<ByMemoryId, Atomise>,
) -> Result<Atomised> {
    let max_tokens = input.max_atom_tokens.unwrap_or(200);
    rules::require(ATOM_TOKENS.contains(&max_tokens), "max_atom_tokens", "must be from 50 to 1000")?;
    let authorship = Authorship::of_composition(&call, "atomise").await?;
    let source = find(&call, "memory_id", &memory_id).await?;
    let (source_id, archival) = (source.id.clone(), source.archival(Time::now()));
    if archival.as_ref().is_some_and(|archival| archival.reason != ATOMISED) {
        return Err(memories::not_found(&memory_id));
    }
    if !call.caller.controls(&source) {
        return Err(Error::forbidden(format!("only its owner may atomise memory `{source_id}`")));
    }
    rules::fileless("memory_id", &source)?;
    let has_a_role = is_a_standard(&call.caller, &source)
        || source.fields().is_an_entity()
        || matches!(source.fields().memory_kind, Kind::Reflection | Kind::Persona);
    rules::require(
        !has_a_role,
        "memory_id",
        "is a standard, entity, reflection or persona, and must stay whole",
    )?;
    governance::require_as_reviewed(&call.caller, &source)?;
    let Some(assistant) = Assistant::of(&call) else { return Ok(Atomised::Locked(TierLocked::of(&call))) };
    assistant.require_may_read(source.fields())?;

    let way = Way { relations: &[Relation::DerivesFrom], ..Way::of(call.caller.viewer()) };
    let mut earlier = links::neighbours(&call, &way, Heading::In, &source_id).await?;
    earlier.retain(|atom| {
        atom.fields().metadata_text(SOURCE_KEY) == Some(&source_id) && atom.state.owner == source.state.owner
    });
    if !earlier.is_empty() && !input.force_re_atomise {
        let existing_atom_ids = earlier.into_iter().map(|atom| atom.id).collect();
        return Ok(Atomised::Before { source_id, already_atomised: true, existing_atom_ids });
    }
    if tokens_in(&source.fields().content) <= max_tokens {
        return Ok(Atomised::TooSmall { source_id, source_too_small: true });
    }
    let (mut bundle, atom_ids) = split(&call, &assistant, &source, max_tokens, authorship).await?;
    earlier.iter().for_each(|atom| bundle.archive(&call.caller, atom, "superseded"));
    // They go first, and leave their titles to the new ones.
    bundle.changes.rotate_right(earlier.len());
    let made = bundle.commit(&call).await?;
    let archived_at = made
        .iter()
        .find(|memory| memory.id == source_id)
        .unwrap_or(&source)
        .state
        .archived
        .as_ref()
        .map(|it| it.at);
    Ok(Atomised::Split { source_id, atom_count: atom_ids.len(), atom_ids, archived_at })
}
