//! Renders the part of a briefing that says where the work stands. It only reads handoffs, and never accepts
//! or changes one.

use ai_memory_core::error::Result;
use ai_memory_core::model::truncate_with_ellipsis;
use ai_memory_engine::app::RequestContext;

use super::deletion::drop_hidden;
use super::handoffs::{Handoff, HandoffState, HandoffView};
use super::observation::ObservationLabel;
use super::project_ref::{Project, WorkingDir};
use super::record::Record;
use super::session::{self, OPEN, Session};
use super::summary::{Summary, bullet_list, format_minute};

/// How many earlier handoffs are shown after the current one. A session whose only prompt was "go on" leaves
/// little context of its own.
const EARLIER_HANDOFFS: usize = 2;
const EARLIER_BYTES: usize = 1200;
const MAX_OPEN_SCANNED: usize = 5;
const LAST_OBSERVATIONS: usize = 200;

/// Renders one handoff. The next steps come first, so that truncation removes the least useful part.
fn render_handoff(heading: &str, HandoffView { owner, summary, handoff, .. }: &HandoffView) -> String {
    let page = handoff.page.as_ref().map(|path| format!("Its session's page: {path}\n")).unwrap_or_default();
    let heading =
        format!("## {heading} {}, of {owner}, {}", handoff.from_agent, format_minute(handoff.written_at));
    let lists =
        bullet_list("Next:", &handoff.next_steps) + &bullet_list("Open questions:", &handoff.open_questions);
    format!("{heading}\n{lists}{}\n{}{page}", summary.trim(), render_changed_files(&handoff.files_touched))
}

fn render_changed_files(files: &[String]) -> String {
    if files.is_empty() { String::new() } else { format!("Files changed: {}\n", files.join(", ")) }
}

/// Renders a handoff, followed by shortened versions of the handoffs that led to it.
pub async fn render_handoff_chain(
    ctx: &RequestContext,
    heading: &str,
    handoff: &HandoffView,
) -> Result<String> {
    let mut text = render_handoff(heading, handoff);
    let mut follows = handoff.handoff.follows.clone();
    for _ in 0..EARLIER_HANDOFFS {
        let mut earlier = Record::<Handoff>::load(ctx, follows.as_slice()).await?;
        drop_hidden(ctx, &mut earlier, |it| it.label.session.as_ref()).await?;
        let Some(earlier) = earlier.pop().map(HandoffView::from) else { break };
        text += &format!(
            "\n{}\n",
            truncate_with_ellipsis(
                render_handoff("That session had started from the work of", &earlier).trim_end(),
                EARLIER_BYTES
            )
        );
        follows = earlier.handoff.follows;
    }
    Ok(text)
}

/// Describes recent work for a session that gets no handoff. The previous agent may have been killed, so its
/// open session is summarised. Or it may have accepted a handoff and exited without doing anything, so that
/// handoff is shown again.
pub async fn render_without_handoff(
    ctx: &RequestContext,
    project: &Project,
    here: &WorkingDir,
    starting: Option<&String>,
) -> Result<String> {
    let mut open = Record::<Session>::newest(ctx, project, Some(OPEN), MAX_OPEN_SCANNED).await?;
    open.retain(|it| {
        Some(&it.memory.id) != starting
            && !it.label.is_scripted
            && ctx.caller.counts_as_own(&it.memory)
            && it.label.whereabouts.contains(here)
    });
    drop_hidden(ctx, &mut open, |it| Some(&it.memory.id)).await?;
    for session in open {
        let observations =
            Record::<ObservationLabel>::last_in_bucket(ctx, &session.memory.id, LAST_OBSERVATIONS).await?;
        if let Some((summary, last)) =
            Summary::from_observations(&session.label, &observations).zip(observations.last())
        {
            let heading = format!(
                "## A session of {} has not ended, and may still be at work. Last heard of {}",
                session.label.agent,
                format_minute(last.label.at)
            );
            return Ok(format!(
                "{heading}\n{}{}\n{}",
                bullet_list("Its plan:", &summary.open_steps()),
                summary.render_handoff(),
                render_changed_files(&summary.files)
            ));
        }
    }
    let mut last = Record::<Handoff>::newest(ctx, project, Some(HandoffState::Accepted.into()), 1).await?;
    drop_hidden(ctx, &mut last, |it| it.label.session.as_ref()).await?;
    let Some(handoff) = last.pop().filter(|it| it.label.applies_to(here)) else { return Ok(String::new()) };
    let accepting_session = handoff.label.accepted.iter().filter_map(|it| {
        Some(session::record_id(ctx.caller.tenant, &it.by, it.agent.as_ref()?, it.session_id.as_ref()?))
    });
    match Record::<Session>::load(ctx, &Vec::from_iter(accepting_session)).await?.pop() {
        Some(Record { label: Session { ended_at: Some(_), handoff_id: None, .. }, .. }) => {
            render_handoff_chain(ctx, "Nothing has been done since the work of", &handoff.into()).await
        }
        _ => Ok(String::new()),
    }
}
