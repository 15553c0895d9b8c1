//! What a person or a script must not miss in a response: its warnings, and whether the command failed.

use crate::render::PREVIEW_CHARS;
use crate::render::one_line;
use ai_memory_admin::accounts::api_keys::{API_KEY_CREATE, API_KEY_ROTATE, ApiKeyCreateResponse};
use ai_memory_admin::accounts::grants::GRANT_ADD;
use ai_memory_admin::accounts::principals::PRINCIPAL_SET;
use ai_memory_admin::audit::ops::{VERIFY_AUDIT_TRAIL, VERIFY_SIGNED_EVENTS_CHAIN};
use ai_memory_admin::audit::report::AuditVerifyResponse;
use ai_memory_admin::status::doctor::DOCTOR;
use ai_memory_admin::status::federation::{FEDERATION_REPAIR, FEDERATION_VERIFY, FederationCompareResponse};
use ai_memory_agents::coordination::runs::ROUTINE_RUN;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_engine::app::{Op, Reply};
use ai_memory_engine::assistant::LlmOutcome;
use ai_memory_engine::governance::standards::NAMESPACE_SET_STANDARD;
use ai_memory_engine::ops::archive::ARCHIVE_PURGE;
use ai_memory_engine::ops::bulk::BULK_STORE;
use ai_memory_engine::ops::delete::{DELETE, FORGET};
use ai_memory_engine::ops::links::GET_LINKS;
use ai_memory_engine::ops::purge::PURGE;
use ai_memory_engine::ops::recall::NOTHING_RELIABLE;
use ai_memory_engine::ops::recall::RECALL;
use ai_memory_engine::ops::store::{STORE, StoreResponse};
use ai_memory_engine::ops::warnings::OlderMemory;
use ai_memory_engine::write::Refusals;
use ai_memory_federation::mesh::QuorumMissed;
use ai_memory_federation::mesh::remote::MissReason;
use ai_memory_knowledge::attachments::offload::OFFLOAD;
use ai_memory_knowledge::attachments::replay::REPLAY;
use ai_memory_knowledge::curator::CURATOR_ROLLBACK;
use ai_memory_knowledge::derive::atoms::{ATOMISE, AtomiseResponse};
use ai_memory_knowledge::derive::facts::TierLocked;
use ai_memory_knowledge::derive::reflection::REFLECT;
use ai_memory_knowledge::graph::lineage::LINEAGE;
use ai_memory_knowledge::graph::paths::FIND_PATHS;
use ai_memory_knowledge::graph::query::{KG_QUERY, KG_TIMELINE};
use ai_memory_knowledge::skills::SKILL_LIST;
use serde::Deserialize;

use super::ByOp;
use super::render::{bold, printable};

pub fn warnings(op: &Op, reply: &Reply) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if reply.held.is_none() {
        warnings = warnings_of_the_operation(ByOp::new(op, &reply.body)).finish()?.unwrap_or_default();
    }
    // Many operations include these two groups of fields in their responses.
    if let Ok(LlmOutcome { llm_error: Some(why) }) = LlmOutcome::deserialize(&reply.body) {
        warnings.push(format!("this was done without the LLM's part: {}", printable(&why)));
    }
    if let Ok(Refusals { refused, refusal: Some(why) }) = Refusals::deserialize(&reply.body) {
        warnings.push(format!("{} were left as they are: {}", bold(refused), bold(why)));
    }
    warnings.extend(reply.quorum_missed.as_ref().map(missed_quorum));
    Ok(warnings)
}

fn warnings_of_the_operation(by_op: ByOp<'_, Vec<String>>) -> ByOp<'_, Vec<String>> {
    let when = |applies: bool, warning: String| if applies { vec![warning] } else { Vec::new() };
    let cut_short =
        |truncated: bool| when(truncated, "the walk was cut short, so there may be more".to_owned());
    let new_principal =
        |is_new: bool, name: &str| when(is_new, format!("`{}` is a new principal", printable(name)));
    let withdrawn = |ids: Vec<String>| {
        ids.iter()
            .map(|id| format!("{} was made from it, and is now in its owner's archive", printable(id)))
            .collect()
    };
    let issued = |it: ApiKeyCreateResponse| {
        let key = it.listed;
        let (role, id, principal, tenant) =
            (bold(key.role), bold(key.id), bold(key.principal), bold(key.tenant));
        vec![format!("this is the {role} key {id} of {principal} in {tenant}, and is not shown again")]
    };
    by_op
        .on(STORE, store_warnings)
        .on(BULK_STORE, |it| {
            let held = it.pending.len();
            when(held > 0, format!("{held} rows are not stored yet; `ai-memory pending list` shows what they wait for"))
        })
        .on(RECALL, |it| {
            let waiting = |count| format!("{count} memories are not embedded yet, and match only by their words; `ai-memory reembed` catches up");
            it.unembedded.map(waiting).into_iter().collect()
        })
        .on(DELETE, |it| withdrawn(it.withdrawn))
        .on(FORGET, |it| withdrawn(it.withdrawn))
        .on(ARCHIVE_PURGE, |it| {
            let kept = |count| format!("{} were kept, as another site's edit of them is not resolved; see `conflicts`", bold(count));
            it.kept_in_conflict.map(kept).into_iter().collect()
        })
        .on(PURGE, |it| it.remains_in.iter().map(|table| format!("the text is still part of a name in the table {}", printable(table))).collect())
        .on(ATOMISE, |it| match it {
            AtomiseResponse::Split { atom_ids, .. } => listed(REPLACED_BY_ATOMS, &atom_ids).into_iter().collect(),
            _ => Vec::new(),
        })
        .on(REFLECT, |it| it.export_error.iter().map(|why| printable(why)).collect())
        // The reference must stand alone on stdout, where a script captures it.
        .on(OFFLOAD, |it| it.expires_at.map(super::layouts::expiry_notice).into_iter().collect())
        .on(NAMESPACE_SET_STANDARD, |it| {
            listed("these keys of the policy are unknown or have a wrong value, and do nothing", &it.ignored_keys).into_iter().collect()
        })
        .on(KG_QUERY, |it| cut_short(it.truncated))
        .on(KG_TIMELINE, |it| cut_short(it.truncated))
        .on(FIND_PATHS, |it| cut_short(it.truncated))
        .on(LINEAGE, |it| cut_short(it.truncated))
        .on(GET_LINKS, |it| cut_short(it.truncated))
        .on(REPLAY, |it| cut_short(it.truncated))
        .on(RECALL, |it| Vec::from_iter(it.is_all_weak().then(|| NOTHING_RELIABLE.to_owned())))
        .on(SKILL_LIST, |it| cut_short(it.truncated))
        .on(API_KEY_CREATE, issued)
        .on(API_KEY_ROTATE, issued)
        .on(GRANT_ADD, |it| new_principal(it.is_new_principal, &it.grant.principal))
        .on(PRINCIPAL_SET, |it| new_principal(it.is_new_principal, &it.principal.principal))
}

const REPLACED_BY_ATOMS: &str = "it is in the archive now, and these atoms take its place";

fn listed(what: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!("{what}: {}", printable(&items.join(", "))))
}

fn store_warnings(StoreResponse { stored, warnings: found, enriched, .. }: StoreResponse) -> Vec<String> {
    let mut warnings = Vec::new();
    for other in found.near_duplicates.unwrap_or_default() {
        warnings.push(format!("it says nearly the same as {}, `{}`", bold(other.id), bold(other.title)));
    }
    let synthesis = enriched.synthesis.unwrap_or_default();
    warnings.extend(listed("the LLM has rewritten", &synthesis.updated));
    warnings.extend(listed("the LLM has archived", &synthesis.archived));
    warnings.extend(listed(REPLACED_BY_ATOMS, &enriched.atom_ids.unwrap_or_default()));
    let quoted = |older: &OlderMemory| {
        format!("{}, `{}`: {}", bold(&older.id), bold(&older.title), one_line(&older.content, PREVIEW_CHARS))
    };
    warnings.extend(
        found
            .replaced
            .iter()
            .flatten()
            .map(|older| format!("the LLM found that it supersedes {}", quoted(older))),
    );
    for older in found.may_replace.iter().flatten() {
        let confirm = printable(&format!("ai-memory link {:.8} {:.8} -r supersedes", stored.id, older.id));
        warnings.push(format!("it may replace {}\n  if so, run `{confirm}`", quoted(older)));
    }
    warnings
}

fn missed_quorum(missed: &QuorumMissed) -> String {
    let outlook = match missed.reason {
        MissReason::Refused | MissReason::IdDrift => {
            "the operator's `ai-memory federation status` says what is wrong"
        }
        _ => "reaches the rest later",
    };
    format!(
        "only {} of the {} sites needed have this ({}); it is stored here, and {outlook}",
        bold(missed.acks),
        bold(missed.needed),
        bold(missed.reason)
    )
}

/// Fails if the response reports a failure, so that a script cannot mistake it for a success.
pub fn require_success(op: &Op, reply: &Reply) -> anyhow::Result<()> {
    if reply.held.is_some() {
        return Ok(());
    }
    if let Ok(locked) = TierLocked::deserialize(&reply.body) {
        return Err(Error::new(Code::Unavailable, locked.tier_locked).into());
    }
    let failure = |code, message: String| Err(Error::new(code, message).into());
    let audit = |it: AuditVerifyResponse| require_verified(it.ok, it.findings.problem_count);
    let comparison = |it: FederationCompareResponse| require_verified(it.ok, it.problem_count);
    let outcome = ByOp::new(op, &reply.body)
        .on(DOCTOR, |it| if it.failures == 0 { Ok(()) } else { Err(anyhow::anyhow!("a check has failed")) })
        .on(ROUTINE_RUN, |it| it.error.map_or(Ok(()), |why| failure(Code::ValidationFailed, why)))
        .on(VERIFY_AUDIT_TRAIL, audit)
        .on(VERIFY_SIGNED_EVENTS_CHAIN, audit)
        .on(FEDERATION_VERIFY, comparison)
        .on(FEDERATION_REPAIR, comparison)
        .on(CURATOR_ROLLBACK, |it| {
            if it.kept == 0 {
                Ok(())
            } else {
                failure(Code::Conflict, format!("{} steps could not be undone", it.kept))
            }
        })
        .on(BULK_STORE, |it| {
            let Some(first) = it.errors.first() else { return Ok(()) };
            let rows: String =
                it.errors.iter().map(|row| format!("\n  row {}: {}", row.index + 1, row.error)).collect();
            failure(first.error.code, format!("{} refused:{rows}", it.errors.len()))
        });
    outcome.finish()?.unwrap_or(Ok(()))
}

pub fn require_verified(is_ok: bool, problem_count: usize) -> anyhow::Result<()> {
    anyhow::ensure!(is_ok, "the verification failed; problems found: {problem_count}");
    Ok(())
}
