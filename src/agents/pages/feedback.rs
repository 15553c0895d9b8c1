//! What readers say of a page, and its pin. Neither changes its text.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Page, PageKind, Signal};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_store::auth::Access;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::ops::{OfPage, PageView};
use super::store::priority_of;
use crate::sessions::place::Place;
use crate::sessions::{EXAMPLE_PATH, EXAMPLE_PROJECT, observation, placed, until_it_lands};

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new(
            "feedback",
            Access::Write,
            "Say whether a page helped, or is stale or wrong",
            feedback,
        ))
        .route(Method::Post, "/page/feedback")
        .holdable()
        .tool(Family::Sessions)
        .command("pages feedback", &["path", "signal"])
        .says("{title} now has the salience {salience}")
        .example(json!({ "project": EXAMPLE_PROJECT, "path": EXAMPLE_PATH, "signal": "helpful" })),
        placed(Op::new(
            "pin_page",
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
struct Feedback {
    signal: Signal,
    reason: Option<String>,
}

async fn feedback(
    call: Call,
    With(named, Feedback { signal, reason }): With<With<Place, OfPage>, Feedback>,
) -> Result<PageView> {
    let reason = reason.as_deref().map(observation::line).filter(|reason| !reason.is_empty());
    mark(&call, &named, "feedback", |page| page.hear(signal, reason.clone())).await
}

#[derive(Deserialize, ToSchema)]
struct Pin {
    /// Take its pin off instead.
    #[serde(default)]
    undo: bool,
}

async fn pin(call: Call, With(named, Pin { undo }): With<With<Place, OfPage>, Pin>) -> Result<PageView> {
    let is_a_slot = |page: &Page| page.path.as_deref().map(PageKind::at) == Some(PageKind::Slot);
    mark(&call, &named, "pin", |page| page.pinned = !undo || is_a_slot(page)).await
}

async fn mark(
    call: &Call,
    With(place, of): &With<Place, OfPage>,
    action: &'static str,
    edit: impl Fn(&mut Page),
) -> Result<PageView> {
    until_it_lands(|| async {
        let memory = of.find(call, place).await?;
        let change = MemoryChange::amend(&call.caller, &memory, (action, Authorship::of_copy()), |fields| {
            let mut page = Page::of(fields);
            let was_pinned = page.pinned;
            edit(&mut page);
            if page.pinned != was_pinned {
                fields.priority = priority_of(&page, fields);
            }
            page.put_on(fields);
        });
        Ok((&write::commit(call, change).await?.memory).into())
    })
    .await
}
