//! When a reflection is superseded, notifies the owners of the reflections that depend on it. Nothing is
//! removed.

use ai_memory_core::error::Result;
use ai_memory_core::model::{INBOX_PREFIX, Kind, Memory, Relation, Source, digest, into_object, uuid_from};
use ai_memory_store::tables::links::Link;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal};
use serde_json::json;

use super::authorship::Authorship;
use super::change::MemoryChange;
use super::draft::{Draft, StoreRequest};
use crate::app::RequestContext;
use crate::ops::links;
use crate::write;

/// Loads the live memories that have a `reflects_on` link to memory `id` and that the caller can see.
pub async fn dependents(ctx: &RequestContext, id: &str) -> Result<Vec<Memory>> {
    let way = Traversal { relations: &[Relation::ReflectsOn], ..Traversal::new(ctx.caller.viewer()) };
    links::neighbours(ctx, &way, LinkDirection::In, id).await
}

/// If `link` supersedes a reflection, notifies the owners of its dependents, and returns the ids of those
/// dependents that the caller can see. A failure is only logged, since the link has already committed.
pub async fn notify_dependents(ctx: &RequestContext, link: &Link) -> Vec<String> {
    if link.relation != Relation::Supersedes {
        return Vec::new();
    }
    let warn = |error: &_| tracing::warn!("the dependents of {} were not told: {error}", link.target_id);
    send_notices(ctx, link).await.inspect_err(warn).unwrap_or_default()
}

async fn send_notices(
    ctx: &RequestContext,
    Link { source_id: new, target_id: old, .. }: &Link,
) -> Result<Vec<String>> {
    let ends = memories::load(&mut ctx.read().await?, &[new.clone(), old.clone()]).await?;
    if ends.iter().any(|end| end.fields().memory_kind != Kind::Reflection) {
        return Ok(Vec::new());
    }
    let curator = RequestContext::for_curator(&ctx.app, ctx.caller.tenant).await?;
    let mut concerned = dependents(&curator, old).await?;
    concerned.retain(|dependent| {
        let owner = curator.caller.on_behalf_of(&dependent.state.owner).without_admin_view().viewer();
        dependent.id != *new && ends.iter().all(|end| owner.sees(end))
    });
    let mut notices = Vec::new();
    for Memory { id, state, .. } in &concerned {
        let request = StoreRequest {
            title: Some("A source of your reflection is superseded".to_owned()),
            content: format!(
                "Reflection {id} rests on {old}, which {new} now supersedes. Check that it still holds."
            ),
            namespace: Some(format!("{INBOX_PREFIX}{}", state.owner)),
            source: Some(Source::Notify),
            metadata: into_object(
                json!({ "dependent_id": id, "invalidated_id": old, "invalidating_id": new }),
            ),
            ..StoreRequest::default()
        };
        let once = uuid_from(digest("ai-memory/invalidation/v1", &[id, old, new].map(String::as_bytes)));
        let notice = Draft::addressed_to(&curator, &state.owner, request, Authorship::unsigned())?;
        notices.push(MemoryChange::create(&curator.caller, Draft { id: Some(once), ..notice }));
    }
    let outcomes = write::commit_all(&curator, notices).await?;
    let told = concerned.into_iter().zip(outcomes).filter(|(_, outcome)| outcome.is_ok());
    Ok(told.filter(|(dependent, _)| ctx.caller.viewer().sees(dependent)).map(|(it, _)| it.id).collect())
}
