//! Runs the operator's hooks on an import's memories and links, and commits those that the hooks allow.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::OnConflict;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::tables::links::LINK;
use ai_memory_store::tables::memories;

use super::importer::{Import, ImportOutcome, ImportReport};
use super::rows::{ExportedLink, ImportRow};
use crate::app::RequestContext;
use crate::ops::links;
use crate::write::change_hooks;

/// Imports validated rows and links, running the hooks before and after. `report` holds the errors of rows
/// that were refused earlier, which are included in the result.
pub async fn import_with_hooks(
    ctx: &RequestContext,
    rows: Vec<ImportRow>,
    exported_links: Vec<ExportedLink>,
    on_conflict: OnConflict,
    mut report: ImportReport,
) -> Result<ImportReport> {
    let mut memories = Vec::new();
    let mut post_events = HashMap::new();
    for mut row in rows {
        let ImportRow { id, state, .. } = &mut row;
        let hook_outcome =
            change_hooks::run_pre_hooks_for_new(&ctx.app, &ctx.caller, Some(id), &mut state.fields).await;
        if let Some((_, events)) = report.record_refusal(id, hook_outcome)? {
            state.born_in.clone_from(&state.fields.namespace);
            post_events.insert(state.fields.memory_kind, events);
            memories.push(row);
        }
    }
    let links = run_link_hooks(ctx, &memories, exported_links, &mut report).await?;
    let import = Import {
        app: ctx.app.clone(),
        memories,
        links,
        on_conflict,
        trusted_keys: TrustedKeys::load_for_request(&ctx.app.config)?.sites,
    };
    let ImportOutcome { report: mut whole, revised, linked } = ctx.execute(import).await?;
    for memory in &revised {
        change_hooks::run_post_hooks(
            ctx,
            post_events.get(&memory.fields().memory_kind).map_or(&[], Vec::as_slice),
            memory,
        )
        .await;
    }
    for (link, namespace) in &linked {
        links::run_post_hooks(ctx, LINK, link, namespace).await;
    }
    whole.errors.splice(..0, report.errors);
    Ok(whole)
}

async fn run_link_hooks(
    ctx: &RequestContext,
    rows: &[ImportRow],
    links: Vec<ExportedLink>,
    report: &mut ImportReport,
) -> Result<Vec<ExportedLink>> {
    if ctx.app.hooks.is_empty() {
        return Ok(links);
    }
    let sources: Vec<String> = links.iter().map(|link| link.source_id.clone()).collect();
    let known = memories::load(&mut ctx.read().await?, &sources).await?;
    let states = rows.iter().map(|it| (&it.id, &it.state)).chain(known.iter().map(|it| (&it.id, &it.state)));
    let namespaces: HashMap<&String, &str> =
        states.map(|(id, state)| (id, &*state.fields.namespace)).collect();
    let mut allowed = Vec::new();
    for link in links {
        let namespace = namespaces.get(&link.source_id).copied().unwrap_or_default();
        let hook_outcome =
            links::run_pre_hooks(ctx, LINK, (&link.source_id, link.relation, &link.target_id), namespace)
                .await;
        if let Some(relation) = report.record_refusal(&link.label(), hook_outcome)? {
            allowed.push(ExportedLink { relation, ..link });
        }
    }
    Ok(allowed)
}
