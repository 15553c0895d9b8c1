//! Turns a conversation into requests to `note_extract`: redacted, and cut into parts that each fit a request.

use ai_memory_agents::notes::extraction::{MAX_COMMANDS, MAX_TEXT_BYTES};
use ai_memory_agents::notes::learning::ConversationTurn;
use ai_memory_agents::notes::learning::fixes::{self, CommandRun};
use ai_memory_agents::sessions::observation::{sanitize_line, truncate_middle};
use ai_memory_core::model::{fence, split_at_gaps};

use super::redaction::Redactor;
use super::{Chat, Occasion, USER};

/// A longer reply is cut down to its start and end, where it states its conclusions.
const MAX_REPLY_BYTES: usize = 6000;
/// A longer turn is split into parts, each of which fits in a request and in a memory.
const MAX_PART_BYTES: usize = 16_000;

/// Consecutive turns that fit in one request.
#[derive(Default)]
pub struct Stretch {
    pub turns: Vec<ConversationTurn>,
    pub commands: Vec<CommandRun>,
    /// How many of the conversation's turns have been read once this stretch has.
    pub turns_read: usize,
}

/// Splits a conversation's turns after the first `turns_read` into stretches.
pub fn stretches(chat: &Chat, turns_read: usize, redactor: &mut Redactor) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    let mut stretch = Stretch::default();
    let size = |turn: &ConversationTurn| turn.role.len() + turn.text.len();
    // The last reply that was read is sent again, since a turn such as "option 2" means nothing without it.
    let from = turns_read - usize::from(turns_read > 0 && chat.turns[turns_read - 1].role != USER);
    for (index, turn) in chat.turns.iter().enumerate().skip(from) {
        let text = redactor.redact(&fence::without_element(&turn.text, "private"));
        let text = if turn.role == USER { text } else { truncate_middle(&text, MAX_REPLY_BYTES) };
        for (place, part) in split_into_parts(&text).enumerate() {
            let part = ConversationTurn {
                role: turn.role.to_owned(),
                // The mark keeps the end of a long paste from passing for a short message that was typed.
                text: if place == 0 { part.to_owned() } else { format!("…\n\n{part}") },
                at: turn.said_at.or(chat.started_at),
                number: Some(index as u64 + 1),
                is_context: index < turns_read,
                is_answer: turn.occasion == Occasion::Answer,
            };
            if stretch.turns.iter().map(size).sum::<usize>() + size(&part) > MAX_TEXT_BYTES {
                let reply = stretch.turns.last().filter(|last| last.role != USER);
                let reply = reply.map(|reply| ConversationTurn { is_context: true, ..reply.clone() });
                let next = Stretch { turns: Vec::from_iter(reply), ..Stretch::default() };
                stretches.push(Stretch { turns_read: index, ..std::mem::replace(&mut stretch, next) });
            }
            stretch.turns.push(part);
        }
    }
    stretch.turns_read = chat.turns.len();
    stretch.commands = commands_from(chat, from, redactor);
    stretches.push(stretch);
    stretches
}

/// Returns the commands from the turn at index `from` onwards that could be part of a fix.
fn commands_from(chat: &Chat, from: usize, redactor: &mut Redactor) -> Vec<CommandRun> {
    let with_turn = |(line, run): &(usize, CommandRun)| {
        let turn = chat.turns.partition_point(|turn| turn.line <= *line);
        (turn >= from).then(|| CommandRun { turn: Some(turn as u64), ..run.clone() })
    };
    let mut commands = Vec::from_iter(chat.commands.iter().filter_map(with_turn));
    fixes::retain_near_usage_errors(&mut commands);
    commands.truncate(MAX_COMMANDS);
    for run in &mut commands {
        run.command = redactor.redact(&sanitize_line(&run.command));
        run.error = run.error.as_ref().map(|error| redactor.redact(error));
    }
    commands
}

/// Splits text into parts of at most `MAX_PART_BYTES`, at a paragraph, line or word boundary where possible.
pub fn split_into_parts(text: &str) -> impl Iterator<Item = &str> {
    split_at_gaps(text, MAX_PART_BYTES).map(|part| text[part].trim()).filter(|part| !part.is_empty())
}
