//! When one reflection supersedes another, the owners of those that rest on it are told. Nothing is removed.

use ai_memory_core::error::Result;
use ai_memory_core::model::{INBOXES, Kind, Memory, Relation, Source, digest, uuid_from};
use ai_memory_store::tables::links::Link;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::way::{Heading, Way};
use serde_json::json;

use super::authorship::Authorship;
use super::change::MemoryChange;
use super::draft::Draft;
use crate::app::Call;
use crate::ops::links;
use crate::write;

/// The live reflections on a memory that the caller sees.
pub async fn dependents(call: &Call, id: &str) -> Result<Vec<Memory>> {
    let way = Way { relations: &[Relation::ReflectsOn], ..Way::of(call.caller.viewer()) };
    links::neighbours(call, &way, Heading::In, id).await
}

/// The ids of those that the caller sees. The link stands whatever happens.
pub async fn notify(call: &Call, link: &Link) -> Vec<String> {
    if link.relation != Relation::Supersedes {
        return Vec::new();
    }
    let warn = |error: &_| tracing::warn!("the dependents of {} were not told: {error}", link.target_id);
    tell_dependents(call, link).await.inspect_err(warn).unwrap_or_default()
}

async fn tell_dependents(
    call: &Call,
    Link { source_id: new, target_id: old, .. }: &Link,
) -> Result<Vec<String>> {
    let ends = memories::load(&mut call.read().await?, &[new.clone(), old.clone()]).await?;
    if ends.iter().any(|end| end.fields().memory_kind != Kind::Reflection) {
        return Ok(Vec::new());
    }
    let curator = Call::of_the_curator(&call.app, call.caller.tenant).await?;
    let mut concerned = dependents(&curator, old).await?;
    concerned.retain(|dependent| {
        let owner = curator.caller.for_owner(&dependent.state.owner).without_oversight().viewer();
        dependent.id != *new && ends.iter().all(|end| owner.sees(end))
    });
    let mut notices = Vec::new();
    for Memory { id, state, .. } in &concerned {
        let write = json!({
            "title": "A source of your reflection is superseded",
            "content": format!("Reflection {id} rests on {old}, which {new} now supersedes. Check that it still holds."),
            "namespace": format!("{INBOXES}{}", state.owner), "source": Source::Notify,
            "metadata": { "dependent_id": id, "invalidated_id": old, "invalidating_id": new },
        });
        let once = uuid_from(digest("ai-memory/invalidation/v1", &[id, old, new].map(String::as_bytes)));
        let notice = Draft::addressed(&curator, &state.owner, write, Authorship::of_copy())?;
        notices.push(MemoryChange::create(&curator.caller, Draft { id: Some(once), ..notice }));
    }
    let outcomes = write::commit_all(&curator, notices).await?;
    let told = concerned.into_iter().zip(outcomes).filter(|(_, outcome)| outcome.is_ok());
    Ok(told.filter(|(dependent, _)| call.caller.viewer().sees(dependent)).map(|(it, _)| it.id).collect())
}
