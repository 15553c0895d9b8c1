//! Feedback on pages, and pinning. Neither changes a page's text.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Page, PageKind, Signal};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_store::auth::Access;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::ops::{PageRef, PageView};
use super::store::priority_of;
use crate::sessions::project_ref::ProjectRef;
use crate::sessions::{EXAMPLE_PATH, EXAMPLE_PROJECT, observation, retry_on_conflict, with_project_options};

pub const FEEDBACK: OpId<With<With<ProjectRef, PageRef>, PageFeedbackRequest>, PageView> =
    OpId::new("feedback");
pub const PIN_PAGE: OpId<With<With<ProjectRef, PageRef>, PinPageRequest>, PageView> = OpId::new("pin_page");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            FEEDBACK,
            Access::Write,
            "Say whether a page helped, or is stale or wrong",
            feedback,
        ))
        .route(Method::Post, "/page/feedback")
        .holdable()
        .tool(Family::Sessions)
        .command("pages feedback", &["path", "signal"])
        .prints("{title} now has the salience {salience}")
        .example(json!({ "project": EXAMPLE_PROJECT, "path": EXAMPLE_PATH, "signal": "helpful" })),
        with_project_options(Op::new(
            PIN_PAGE,
            Access::Write,
            "Pin a page, so that it starts every session and does not fade",
            pin,
        ))
        .route(Method::Post, "/page/pin")
        .holdable()
        .command("pages pin", &["path"])
        .example(json!({ "project": EXAMPLE_PROJECT, "path": EXAMPLE_PATH })),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct PageFeedbackRequest {
    signal: Signal,
    /// Why the page has this rating.
    reason: Option<String>,
}

async fn feedback(
    ctx: RequestContext,
    With(target, PageFeedbackRequest { signal, reason }): With<
        With<ProjectRef, PageRef>,
        PageFeedbackRequest,
    >,
) -> Result<PageView> {
    let reason = reason.as_deref().map(observation::sanitize_line).filter(|reason| !reason.is_empty());
    update_page_metadata(&ctx, &target, "feedback", |page| page.apply_feedback(signal, reason.clone())).await
}

#[derive(Deserialize, ToSchema)]
pub struct PinPageRequest {
    /// Unpin the page instead.
    #[serde(default)]
    undo: bool,
}

async fn pin(
    ctx: RequestContext,
    With(target, PinPageRequest { undo }): With<With<ProjectRef, PageRef>, PinPageRequest>,
) -> Result<PageView> {
    let is_a_slot = |page: &Page| page.path.as_deref().map(PageKind::from_path) == Some(PageKind::Slot);
    update_page_metadata(&ctx, &target, "pin", |page| page.pinned = !undo || is_a_slot(page)).await
}

async fn update_page_metadata(
    ctx: &RequestContext,
    With(project_ref, page_ref): &With<ProjectRef, PageRef>,
    action: &'static str,
    edit: impl Fn(&mut Page),
) -> Result<PageView> {
    retry_on_conflict(|| async {
        let memory = page_ref.find(ctx, project_ref).await?;
        let change = MemoryChange::amend(&ctx.caller, &memory, action, Authorship::unsigned(), |fields| {
            let mut page = Page::from_fields(fields);
            let was_pinned = page.pinned;
            edit(&mut page);
            if page.pinned != was_pinned {
                fields.priority = priority_of(&page, fields);
            }
            page.write_to(fields);
        });
        Ok((&write::commit(ctx, change).await?.memory).into())
    })
    .await
}
