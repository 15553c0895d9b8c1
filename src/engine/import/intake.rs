//! An import's memories and links, on their way past the hooks.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::OnConflict;
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::tables::links::LINK;
use ai_memory_store::tables::memories;

use super::adoption::{Adopted, Adoption, Imported};
use super::foreign::{ForeignLink, Newcomer};
use crate::app::Call;
use crate::ops::links;
use crate::write::hooked;

/// `report` has the rows that were refused before.
pub async fn take_in(
    call: &Call,
    (newcomers, foreign_links): (Vec<Newcomer>, Vec<ForeignLink>),
    on_conflict: OnConflict,
    mut report: Imported,
) -> Result<Imported> {
    let (mut memories, mut following) = (Vec::new(), HashMap::new());
    for mut newcomer in newcomers {
        let Newcomer { id, state, .. } = &mut newcomer;
        let consulted = hooked::consult_on_new(&call.app, &call.caller, Some(id), &mut state.fields).await;
        if let Some((_, events)) = report.unless_refused(id, consulted)? {
            state.born_in.clone_from(&state.fields.namespace);
            following.insert(state.fields.memory_kind, events);
            memories.push(newcomer);
        }
    }
    let links = cleared_links(call, &memories, foreign_links, &mut report).await?;
    let adoption = Adoption {
        app: call.app.clone(),
        memories,
        links,
        on_conflict,
        trusted: Trust::of(&call.app.config)?.sites,
    };
    let Adopted { report: mut whole, revised, linked } = call.decide(adoption).await?;
    for memory in &revised {
        hooked::announce_new(
            call,
            following.get(&memory.fields().memory_kind).map_or(&[], Vec::as_slice),
            memory,
        )
        .await;
    }
    for (link, namespace) in &linked {
        links::announce(call, LINK, link, namespace).await;
    }
    whole.errors.splice(..0, report.errors);
    Ok(whole)
}

async fn cleared_links(
    call: &Call,
    newcomers: &[Newcomer],
    links: Vec<ForeignLink>,
    report: &mut Imported,
) -> Result<Vec<ForeignLink>> {
    if call.app.hooks.are_none() {
        return Ok(links);
    }
    let sources: Vec<String> = links.iter().map(|link| link.source_id.clone()).collect();
    let known = memories::load(&mut call.read().await?, &sources).await?;
    let states =
        newcomers.iter().map(|it| (&it.id, &it.state)).chain(known.iter().map(|it| (&it.id, &it.state)));
    let namespaces: HashMap<&String, &str> =
        states.map(|(id, state)| (id, &*state.fields.namespace)).collect();
    let mut cleared = Vec::new();
    for link in links {
        let namespace = namespaces.get(&link.source_id).copied().unwrap_or_default();
        let consulted =
            links::consult(call, LINK, (&link.source_id, link.relation, &link.target_id), namespace).await;
        if let Some(relation) = report.unless_refused(&link.name(), consulted)? {
            cleared.push(ForeignLink { relation, ..link });
        }
    }
    Ok(cleared)
}
