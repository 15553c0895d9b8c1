//! Takes notes from the sessions on this machine, after each of their turns. Doing it by the turn means that a
//! session which never ends still teaches, and that a session in the next window is told at once.

use ai_memory_agents::notes::extraction::{NOTE_EXTRACT, NoteExtractRequest, PromptAuthor};
use ai_memory_agents::sessions::ProjectRef;
use ai_memory_core::config::project;
use ai_memory_core::error::Error;
use ai_memory_engine::app::With;
use anyhow::Result;

use crate::workstation::chats::Chat;
use crate::workstation::chats::extraction::{Stretch, stretches};
use crate::workstation::chats::redaction::Redactor;
use crate::workstation::checkout::Checkout;
use crate::workstation::conversation::Conversation;
use crate::workstation::spool::Spool;
use crate::{Client, delivery};

pub fn is_due(spool: &Spool) -> bool {
    Conversation::all(spool).any(|conversation| conversation.has_lessons_due())
}

/// Takes notes from every conversation in which a turn has ended since the last time. The delivery lock is not held
/// meanwhile, because loading a model can take long.
pub async fn learn(client: &Client, spool: &Spool) -> Result<()> {
    let _learning = delivery::acquire_named_lock(spool, "learning").await?;
    for snapshot in Conversation::all(spool).filter(Conversation::has_lessons_due) {
        let (chat, learnt) = snapshot.to_chat();
        match take_notes(client, &snapshot, &chat, learnt).await {
            // Only an outage passes. A refusal, or a mistake in the settings, would recur at every turn.
            Err(cause)
                if cause
                    .downcast_ref::<Error>()
                    .is_some_and(|it| matches!(it.code.http_status(), 401 | 408 | 429 | 500..)) =>
            {
                return Err(cause);
            }
            Err(cause) => {
                spool.set_last_error(Some(format!("no notes were taken from a session: {cause:#}")))
            }
            Ok(()) => {}
        }
        let _delivering = delivery::acquire_lock(spool).await?;
        let mut conversation = Conversation::load(spool, &snapshot.origin)?;
        conversation.mark_learnt(&snapshot, &chat);
        conversation.save(spool)?;
    }
    Ok(())
}

async fn take_notes(client: &Client, conversation: &Conversation, chat: &Chat, learnt: usize) -> Result<()> {
    let origin = &conversation.origin;
    let checkout = Checkout::discover(origin.cwd.as_ref(), client.config())?.with_capture_overrides()?;
    if !checkout.capture.learn || (learnt == chat.turns.len() && chat.commands.is_empty()) {
        return Ok(());
    }
    let project = match &origin.project {
        Some(project) => project.clone(),
        None => client.project_of(&checkout, true).await?,
    };
    let is_scripted = origin.is_scripted || (chat.is_scripted && !checkout.capture.attend_scripts);
    let mut redactor = Redactor::new(&project::chats_in(&checkout.cwd)?.redact, true)?;
    for Stretch { mut turns, commands, .. } in stretches(chat, learnt, &mut redactor) {
        for number in turns.iter_mut().filter_map(|turn| turn.number.as_mut()) {
            *number += conversation.turns_dropped();
        }
        let request = NoteExtractRequest {
            source: origin.agent.clone(),
            conversation_id: origin.session_id.clone(),
            turns,
            commands,
            unasked: true,
            prompts_by: if is_scripted { PromptAuthor::Script } else { PromptAuthor::You },
            no_llm: true,
            private: checkout.capture.private,
            ..NoteExtractRequest::default()
        };
        client.call(NOTE_EXTRACT, With(ProjectRef::named(&project), request)).await?;
    }
    Ok(())
}
