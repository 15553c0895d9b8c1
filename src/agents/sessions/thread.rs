//! Where the work stands, in words for the next agent. None of this changes a handoff.

use ai_memory_core::error::Result;
use ai_memory_core::model::shortened;
use ai_memory_engine::app::Call;

use super::handoffs::{Handoff, HandoffState, HandoffView};
use super::observation::Seen;
use super::place::{Project, Whereabouts};
use super::record::Record;
use super::session::{self, OPEN, Session};
use super::summary::{Summary, list, minute};
use super::withdrawal::drop_withdrawn;

/// Told "go on", a session leaves little of its own, so the handoffs before it are told too.
const EARLIER_HANDOFFS: usize = 2;
const EARLIER_BYTES: usize = 1200;
const OPEN_SESSIONS_LOOKED_AT: usize = 5;
const LAST_OBSERVATIONS: usize = 200;

/// What is next comes first, so that a cut takes the least useful part.
fn retold(heading: &str, HandoffView { owner, summary, terms, .. }: &HandoffView) -> String {
    let page = terms.page.as_ref().map(|path| format!("Its session's page: {path}\n")).unwrap_or_default();
    let heading = format!("## {heading} {}, of {owner}, {}", terms.from_agent, minute(terms.written_at));
    let lists = list("Next:", &terms.next_steps) + &list("Open questions:", &terms.open_questions);
    format!("{heading}\n{lists}{}\n{}{page}", summary.trim(), changed(&terms.files_touched))
}

fn changed(files: &[String]) -> String {
    if files.is_empty() { String::new() } else { format!("Files changed: {}\n", files.join(", ")) }
}

pub async fn of_handoff(call: &Call, heading: &str, handoff: &HandoffView) -> Result<String> {
    let (mut text, mut follows) = (retold(heading, handoff), handoff.terms.follows.clone());
    for _ in 0..EARLIER_HANDOFFS {
        let mut earlier = Record::<Handoff>::load(call, follows.as_slice()).await?;
        drop_withdrawn(call, &mut earlier, |it| it.label.session.as_ref()).await?;
        let Some(earlier) = earlier.pop().map(HandoffView::from) else { break };
        text += &format!(
            "\n{}\n",
            shortened(
                retold("That session had started from the work of", &earlier).trim_end(),
                EARLIER_BYTES
            )
        );
        follows = earlier.terms.follows;
    }
    Ok(text)
}

/// For a start that gets no handoff. The last agent may have been killed, or opened and closed again.
pub async fn without_handoff(
    call: &Call,
    project: &Project,
    here: &Whereabouts,
    starting: Option<&String>,
) -> Result<String> {
    let mut open = Record::<Session>::newest(call, project, Some(OPEN), OPEN_SESSIONS_LOOKED_AT).await?;
    open.retain(|it| {
        Some(&it.memory.id) != starting
            && call.caller.counts_as_own(&it.memory)
            && it.label.whereabouts.holds(here)
    });
    drop_withdrawn(call, &mut open, |it| Some(&it.memory.id)).await?;
    for session in open {
        let seen = Record::<Seen>::last_on(call, &session.memory.id, LAST_OBSERVATIONS).await?;
        if let Some((summary, last)) = Summary::of(&session.label, &seen).zip(seen.last()) {
            let heading = format!(
                "## A session of {} has not ended, and may still be at work. Last heard of {}",
                session.label.agent,
                minute(last.label.at)
            );
            return Ok(format!(
                "{heading}\n{}{}\n{}",
                list("Its plan:", &summary.plan),
                summary.handoff(),
                changed(&summary.files)
            ));
        }
    }
    let mut last = Record::<Handoff>::newest(call, project, Some(HandoffState::Accepted.into()), 1).await?;
    drop_withdrawn(call, &mut last, |it| it.label.session.as_ref()).await?;
    let Some(handoff) = last.pop().filter(|it| it.label.is_for(here)) else { return Ok(String::new()) };
    let taker = handoff.label.accepted.iter().filter_map(|it| {
        Some(session::record_id(call.caller.tenant, &it.by, it.agent.as_ref()?, it.session_id.as_ref()?))
    });
    match Record::<Session>::load(call, &Vec::from_iter(taker)).await?.pop() {
        Some(Record { label: Session { ended_at: Some(_), handoff_id: None, .. }, .. }) => {
            of_handoff(call, "Nothing has been done since the work of", &handoff.into()).await
        }
        _ => Ok(String::new()),
    }
}
