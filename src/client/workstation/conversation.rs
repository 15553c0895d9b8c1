//! What this machine remembers of a session between its events: where its transcript is, and what has yet to be
//! learnt from it. Only the holder of the delivery lock may change it.

use std::path::{Path, PathBuf};

use ai_memory_agents::notes::learning::fixes::{self, CommandRun};
use ai_memory_agents::sessions::observation::{MAX_REPLY_END_BYTES, Observation, ObservationKind, Progress};
use ai_memory_core::config::Config;
use ai_memory_core::files;
use ai_memory_core::model::Time;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::chats::{ASSISTANT, Chat, Occasion, Source, Turn, USER};
use super::checkout::Checkout;
use super::spool::{CONVERSATIONS_DIR, EventOrigin, Spool, SpooledEvent};

/// The most turns that wait to be learnt from, for an agent without a transcript.
const MAX_WAITING_TURNS: usize = 50;

#[derive(Serialize, Deserialize)]
struct CapturedTurn {
    /// The turn's position in the session, counting from 0.
    position: usize,
    is_users: bool,
    is_answer: bool,
    text: String,
    at: Option<Time>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Conversation {
    pub origin: EventOrigin,
    transcript: Option<PathBuf>,
    /// Without a transcript, the turns that have yet to be learnt from, and the one before them.
    turns: Vec<CapturedTurn>,
    /// The commands that have yet to be learnt from, and that could be part of a fix.
    commands: Vec<CommandRun>,
    /// The position, in the transcript or among `turns`, of the last turn that was learnt from.
    last_learnt: Option<usize>,
    /// How many turns have ended, and how many had when notes were last taken.
    turns_ended: usize,
    turns_ended_when_learnt: usize,
    /// The time of the last message that was typed while rejecting a call, and that the store has.
    last_rejection_at: Option<Time>,
    /// Whether work has been done since the store was last told where it stands.
    has_progressed: bool,
    /// Whether any work has been done.
    has_worked: bool,
    pub last_event_at: Option<Time>,
    pub has_ended: bool,
}

impl Conversation {
    pub fn load(spool: &Spool, origin: &EventOrigin) -> Result<Self> {
        let known = Self::read(&spool.session_path(CONVERSATIONS_DIR, origin)?);
        Ok(known.unwrap_or_else(|| Self { origin: origin.clone(), ..Self::default() }))
    }

    fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()
    }

    pub fn all(spool: &Spool) -> impl Iterator<Item = Self> + use<> {
        spool.files_in(CONVERSATIONS_DIR).filter_map(|file| Self::read(&file))
    }

    /// Saves the conversation, or forgets it once it has ended and nothing is left to learn.
    pub fn save(&self, spool: &Spool) -> Result<()> {
        let file = spool.session_path(CONVERSATIONS_DIR, &self.origin)?;
        if self.has_ended && !self.has_lessons_due() {
            std::fs::remove_file(file).ok();
            return Ok(());
        }
        Ok(files::replace_private(&file, &serde_json::to_vec(self)?)?)
    }

    pub fn add(&mut self, SpooledEvent { origin, observation, aside }: &SpooledEvent) {
        let Observation { kind, at, text, tool, .. } = observation;
        self.origin.project = self.origin.project.take().or(origin.project.clone());
        self.origin.shared = origin.shared;
        self.origin.is_scripted |= origin.is_scripted;
        self.transcript = aside.transcript.clone().or(self.transcript.take());
        let said = if *kind == ObservationKind::UserPrompt { Some(text) } else { aside.reply.as_ref() };
        if let Some(text) = said.filter(|text| !text.is_empty()) {
            self.turns.push(CapturedTurn {
                position: self.turns.last().map_or(0, |last| last.position + 1),
                is_users: *kind == ObservationKind::UserPrompt,
                is_answer: aside.is_answer,
                text: text.clone(),
                at: *at,
            });
        }
        let kept = if self.transcript.is_some() { 0 } else { MAX_WAITING_TURNS };
        self.turns.drain(..self.turns.len().saturating_sub(kept));
        if let Some(tool) =
            tool.as_ref().filter(|tool| tool.is_shell() && *kind == ObservationKind::PostToolUse)
        {
            let error = tool.failed.then(|| text.clone());
            self.commands.push(CommandRun { command: tool.input.clone(), error, at: *at, turn: None });
            fixes::retain_near_usage_errors(&mut self.commands);
        }
        self.has_progressed |= said.is_some() || tool.is_some() || *kind == ObservationKind::Stop;
        self.has_worked |= self.has_progressed;
        let is_an_end = matches!(kind, ObservationKind::Stop | ObservationKind::SessionEnd);
        self.turns_ended += usize::from(is_an_end && self.has_worked);
        self.last_event_at = self.last_event_at.max(*at);
        self.has_ended = *kind == ObservationKind::SessionEnd;
    }

    pub fn has_lessons_due(&self) -> bool {
        self.turns_ended > self.turns_ended_when_learnt
    }

    /// Returns the conversation as a chat, and how many of its turns have been learnt from.
    pub fn to_chat(&self) -> (Chat, usize) {
        let mut chat = self.read_transcript(Source::read_session);
        chat.join_replies();
        // The hook's commands are used, and not the transcript's, because capture's exclusions apply to them.
        chat.commands = self.commands.iter().map(|run| (line_at(&chat, run.at), run.clone())).collect();
        let learnt = chat.turns.partition_point(|turn| Some(turn.line) <= self.last_learnt);
        (chat, learnt)
    }

    /// How many turns precede those that [`Self::to_chat`] returns.
    pub fn turns_dropped(&self) -> u64 {
        self.turns.first().map_or(0, |first| first.position as u64)
    }

    /// Records that notes were taken from `snapshot`, an earlier state of this conversation, as far as `chat` goes.
    pub fn mark_learnt(&mut self, snapshot: &Self, chat: &Chat) {
        self.last_learnt = chat.turns.last().map(|turn| turn.line);
        self.turns_ended_when_learnt = snapshot.turns_ended;
        self.commands.drain(..snapshot.commands.len().min(self.commands.len()));
        self.turns.retain(|turn| Some(turn.position) >= self.last_learnt);
    }

    /// Reads the transcript with `read`, or else uses the turns that the hook captured.
    fn read_transcript(&self, read: fn(Source, &Path) -> Result<Chat>) -> Chat {
        let source = self.origin.agent.parse().ok();
        let transcript =
            source.zip(self.transcript.as_ref()).and_then(|(source, path)| read(source, path).ok());
        let turn = |captured: &CapturedTurn| Turn {
            line: captured.position,
            role: if captured.is_users { USER } else { ASSISTANT },
            text: captured.text.clone(),
            said_at: captured.at,
            occasion: if captured.is_answer { Occasion::Answer } else { Occasion::Message },
            ..Turn::default()
        };
        transcript.unwrap_or_else(|| Chat::from_turns(self.turns.iter().map(turn).collect()))
    }

    /// Returns, as prompts, what the user has typed while rejecting tool calls. No hook reports those messages.
    pub fn take_rejections(&mut self) -> Vec<Observation> {
        let mut turns = self.read_transcript(Source::read_session_end).turns;
        turns.retain(|turn| turn.occasion == Occasion::Rejection && turn.said_at > self.last_rejection_at);
        self.last_rejection_at =
            turns.iter().map(|turn| turn.said_at).fold(self.last_rejection_at, Option::max);
        let as_prompt = |turn: Turn| {
            let prompt = Observation::new(turn.id?, ObservationKind::UserPrompt, turn.said_at);
            Some(Observation { text: turn.text, ..prompt }.sanitized())
        };
        turns.into_iter().filter_map(as_prompt).collect()
    }

    /// Returns an observation that says where the work stands, unless nothing has happened since the last one.
    pub fn take_progress(&mut self, config: &Config) -> Option<Observation> {
        if !std::mem::take(&mut self.has_progressed) || self.origin.is_scripted {
            return None;
        }
        let turns = self.read_transcript(Source::read_session_end).turns;
        let before_last_prompt = turns.iter().rev().skip_while(|turn| turn.role == USER);
        let mut reply = String::new();
        for turn in before_last_prompt.take_while(|turn| turn.role != USER) {
            if reply.len() < MAX_REPLY_END_BYTES {
                reply = format!("{}\n{reply}", turn.text);
            }
        }
        let checkout =
            Checkout::discover(self.origin.cwd.as_ref(), config).ok().filter(|it| it.repository.is_some());
        let progress = Progress {
            last_reply: Some(reply).filter(|reply| !reply.is_empty() && config.capture.last_reply),
            git_state: checkout.map(|checkout| checkout.describe_git_state()),
        };
        let has_news = progress.last_reply.is_some() || progress.git_state.is_some();
        // It is dated at the session's last event, so that it does not make an idle session look active.
        let empty = Observation::new(
            hex::encode(rand::random::<[u8; 16]>()),
            ObservationKind::Other,
            self.last_event_at,
        );
        has_news.then(|| Observation { progress: Some(progress), ..empty }.sanitized())
    }
}

/// Returns the line of the last turn that had begun by `time`.
fn line_at(chat: &Chat, time: Option<Time>) -> usize {
    chat.turns.iter().rfind(|turn| turn.said_at <= time).or(chat.turns.last()).map_or(0, |turn| turn.line)
}
