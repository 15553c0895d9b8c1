//! Splits a long memory into short ones (atoms), each of which can be recalled separately.

use ai_memory_core::model::USER_ID;
use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{AtomiseMode, Family, Kind, Memory, Relation, Time, count_tokens, rules};
use ai_memory_engine::app::{App, EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::assistant::{self, Assistant};
use ai_memory_engine::governance;
use ai_memory_engine::lookup::find;
use ai_memory_engine::ops::links;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::enrichment;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::facts::{self, ATOMISED, SOURCE_KEY, TierLocked};
use crate::{MemoryIdRequest, is_plain_note, is_standard};

const ATOM_TOKENS: std::ops::RangeInclusive<usize> = 50..=1000;

pub const ATOMISE: OpId<With<MemoryIdRequest, AtomiseRequest>, AtomiseResponse> = OpId::new("atomise");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(ATOMISE, Access::Write, "Have the LLM split a memory into facts", atomise)
            .route(Method::Post, "/memory_atomise")
            .for_users()
            .authoring(Authoring::Edits)
            .holdable()
            .aliases(&[("force", "force_re_atomise")])
            .tool(Family::Power)
            .command("atomise", &["memory_id"])
            .example(json!({ "memory_id": EXAMPLE_ID })),
    ]
}

async fn split(
    ctx: &RequestContext,
    assistant: &Assistant<'_>,
    source: &Memory,
    max_tokens: usize,
    authorship: Authorship,
) -> Result<(ChangeSet, Vec<String>)> {
    let fields = source.fields();
    assistant::require_unredacted("memory_id", &fields.content)?;
    let data =
        json!({ "title": fields.title, "content": fields.content, "max_words_per_note": max_tokens * 2 / 3 });
    let atoms = facts::extract(assistant, "atomise", data).await?;
    if atoms.len() < 2 {
        return Err(assistant::llm_error("it did not split the text".to_owned()));
    }
    // LLMs count words poorly, so an atom may exceed the limit by a quarter.
    if atoms.iter().any(|atom| count_tokens(atom) > max_tokens + max_tokens / 4) {
        return Err(assistant::llm_error(format!("it wrote an atom of more than {max_tokens} tokens")));
    }
    facts::replace_source(&ctx.on_behalf_of(&source.state.owner), source, &atoms, authorship, |_| ()).await
}

/// Whether the policy of the memory's namespace requires the memory to be split automatically.
pub(crate) fn should_split(ctx: &RequestContext, memory: &Memory) -> bool {
    let fields = memory.fields();
    enrichment::atomise_mode(ctx, memory) != AtomiseMode::Off
        && is_plain_note(&ctx.caller, memory)
        && ctx.caller.controls(memory)
        && Assistant::if_configured(ctx).is_none_or(|it| it.may_read(fields))
        && assistant::require_unredacted("content", &fields.content).is_ok()
        && !fields.metadata.contains_key(SOURCE_KEY)
        && count_tokens(&fields.content)
            > ctx.caller.acl.standards.features(&fields.namespace).auto_atomise_threshold_cl100k
}

/// Prepares the split of a memory, with the atom size that its namespace's policy sets.
pub(crate) async fn split_by_policy(
    ctx: &RequestContext,
    assistant: &Assistant<'_>,
    source: &Memory,
    authorship: Authorship,
) -> Result<(ChangeSet, Vec<String>)> {
    let max_tokens =
        ctx.caller.acl.standards.features(&source.fields().namespace).auto_atomise_max_atom_tokens;
    split(ctx, assistant, source, max_tokens.clamp(*ATOM_TOKENS.start(), *ATOM_TOKENS.end()), authorship)
        .await
}

/// Splits a memory if its namespace's policy requires that, and returns the ids of the atoms.
pub(crate) async fn split_if_long(
    ctx: &RequestContext,
    assistant: &Assistant<'_>,
    source: &Memory,
    authorship: &Authorship,
) -> Result<Option<Vec<String>>> {
    if !should_split(ctx, source) {
        return Ok(None);
    }
    let (change_set, ids) = split_by_policy(ctx, assistant, source, authorship.for_same_request()).await?;
    change_set.commit(ctx).await.map(|_| Some(ids))
}

/// Splits the memories that were queued for deferred splitting. If a split fails, or the queue is lost when
/// the process exits, the curator splits the memory later.
pub async fn split_deferred(app: &Arc<App>) -> Result<()> {
    let mut outcome = Ok(());
    for (tenant, id) in app
        .atomise_queue
        .drain()
        .into_iter()
        .flat_map(|(tenant, ids)| ids.into_iter().map(move |id| (tenant, id)))
    {
        let splitting = async {
            let mut ctx = RequestContext::for_curator(app, tenant).await?;
            let Some(source) = memories::load(&mut ctx.read().await?, &[id]).await?.pop() else {
                return Ok(());
            };
            ctx.caller = ctx.caller.for_user(USER_ID, source.fields().user_id.as_deref())?;
            split_if_long(&ctx, &Assistant::required(&ctx)?, &source, &Authorship::unsigned()).await.map(drop)
        };
        outcome = outcome.and(splitting.await);
    }
    outcome
}

#[derive(Deserialize, ToSchema)]
pub struct AtomiseRequest {
    /// The most tokens per atom, from 50 to 1000. The default is 200.
    max_atom_tokens: Option<usize>,
    /// Split an already atomised memory again, and archive its earlier atoms.
    #[serde(default)]
    force_re_atomise: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum AtomiseResponse {
    Split { source_id: String, atom_ids: Vec<String>, atom_count: usize, archived_at: Option<Time> },
    Before { source_id: String, already_atomised: bool, existing_atom_ids: Vec<String> },
    TooSmall { source_id: String, source_too_small: bool },
    Locked(TierLocked),
}

async fn atomise(
    ctx: RequestContext,
    With(MemoryIdRequest { memory_id }, input): With<MemoryIdRequest, AtomiseRequest>,
) -> Result<AtomiseResponse> {
    let max_tokens = input.max_atom_tokens.unwrap_or(200);
    rules::require(ATOM_TOKENS.contains(&max_tokens), "max_atom_tokens", "must be from 50 to 1000")?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let source = find(&ctx, "memory_id", &memory_id).await?;
    let source_id = source.id.clone();
    let archival = source.archival(Time::now());
    if archival.as_ref().is_some_and(|archival| archival.reason != ATOMISED) {
        return Err(memories::not_found(&memory_id));
    }
    if !ctx.caller.controls(&source) {
        return Err(Error::forbidden(format!("only its owner may atomise memory `{source_id}`")));
    }
    rules::no_attachments("memory_id", &source)?;
    let must_stay_whole = is_standard(&ctx.caller, &source)
        || source.fields().is_an_entity()
        || matches!(source.fields().memory_kind, Kind::Reflection | Kind::Persona);
    rules::require(
        !must_stay_whole,
        "memory_id",
        "is a standard, entity, reflection or persona, and must stay whole",
    )?;
    governance::require_unchanged_since_held(&ctx.caller, &source)?;
    let Some(assistant) = Assistant::if_configured(&ctx) else {
        return Ok(AtomiseResponse::Locked(TierLocked::new(&ctx)));
    };
    assistant.require_may_read(source.fields())?;

    let traversal = Traversal { relations: &[Relation::DerivesFrom], ..Traversal::new(ctx.caller.viewer()) };
    let mut existing_atoms = links::neighbours(&ctx, &traversal, LinkDirection::In, &source_id).await?;
    existing_atoms.retain(|atom| {
        atom.fields().metadata_text(SOURCE_KEY) == Some(&source_id) && atom.state.owner == source.state.owner
    });
    if !existing_atoms.is_empty() && !input.force_re_atomise {
        let existing_atom_ids = existing_atoms.into_iter().map(|atom| atom.id).collect();
        return Ok(AtomiseResponse::Before { source_id, already_atomised: true, existing_atom_ids });
    }
    if count_tokens(&source.fields().content) <= max_tokens {
        return Ok(AtomiseResponse::TooSmall { source_id, source_too_small: true });
    }
    let (mut change_set, atom_ids) = split(&ctx, &assistant, &source, max_tokens, authorship).await?;
    for atom in existing_atoms.iter() {
        change_set.archive(&ctx.caller, atom, "superseded");
    }
    // The old atoms are archived first, which frees their titles for the new atoms.
    change_set.changes.rotate_right(existing_atoms.len());
    let made = change_set.commit(&ctx).await?;
    let archived_at = made
        .iter()
        .find(|memory| memory.id == source_id)
        .unwrap_or(&source)
        .state
        .archived
        .as_ref()
        .map(|it| it.at);
    Ok(AtomiseResponse::Split { source_id, atom_count: atom_ids.len(), atom_ids, archived_at })
}
