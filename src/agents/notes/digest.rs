//! A project's notes as one text, to paste into a chat or to read.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Note, NoteType, rules};
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::assistant::{Assistant, Prompt, excerpt};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;
use utoipa::ToSchema;

use super::selection::{MAX_LISTED, Selection};
use crate::sessions::{EXAMPLE_PROJECT, Place, placed};

/// About 8,000 tokens.
const MAX_BYTES: usize = 32_000;
const ORDER: [NoteType; NoteType::VARIANTS.len()] =
    [NoteType::Convention, NoteType::Decision, NoteType::Architecture, NoteType::Todo, NoteType::Issue];

pub fn ops() -> Vec<Op> {
    vec![
        placed(Op::new("note_digest", Access::Read, "Put a project's notes in one Markdown text", digest))
            .excluding(&[("all_authors", &["author"])])
            .route(Method::Get, "/notes/digest")
            .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Deserialize, ToSchema)]
struct DigestWishes {
    /// Have the LLM condense them, if there is one.
    #[serde(default)]
    summarize: bool,
    /// What it should dwell on.
    focus: Option<String>,
    /// What it should write in.
    language: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct NoteDigest {
    project: String,
    /// Of about 8,000 tokens at most.
    text: String,
    count: usize,
    /// The oldest or the least relevant, which did not fit.
    left_out: usize,
    summarized: bool,
}

async fn digest(
    call: Call,
    With(place, With(selection, wishes)): With<Place, With<Selection, DigestWishes>>,
) -> Result<NoteDigest> {
    wishes.focus.iter().try_for_each(|focus| rules::text("focus", focus, 2000))?;
    wishes.language.iter().try_for_each(|language| rules::short_text("language", language))?;
    let (project, assistant) = (place.resolve(&call)?, Assistant::of(&call).filter(|_| wishes.summarize));
    // With no model to dwell on it, the focus chooses the notes.
    let query = selection.query.clone().or(wishes.focus.clone().filter(|_| assistant.is_none()));
    let selection = Selection { query, limit: selection.limit.or(Some(MAX_LISTED / 10)), ..selection };
    let (mut found, total) = selection.find(&call, &project).await?;
    found.retain(|it| assistant.as_ref().is_none_or(|assistant| assistant.may_read(it.fields())));
    let mut room = MAX_BYTES;
    let mut notes =
        Vec::from_iter(super::selection::marked(&call, &found).await?.into_iter().map(|view| view.note));
    notes.retain(|note| room.checked_sub(entry(note).len()).map(|left| room = left).is_some());
    let (mut body, assistant) = (grouped(&notes), assistant.filter(|_| !notes.is_empty()));
    if let Some(assistant) = &assistant {
        let prompt = Prompt {
            task: "summarise_project",
            role: "You brief someone who is about to work on a project, from its notes.",
            data: json!({ "notes": excerpt(&body, MAX_BYTES), "focus": wishes.focus, "language": wishes.language }),
            request: r#"Reply as {"text": "..."}, in Markdown and in the given language, or else that of the notes. Give the conventions, the decisions with their reasons, the architecture and what is open, above all about the focus if there is one. Add nothing that the notes do not say."#,
        };
        body = format!("\n{}\n", assistant.write(prompt).await?.trim());
    }
    Ok(NoteDigest {
        text: format!("# Project context: {}\n{body}", project.0),
        project: project.0,
        count: notes.len(),
        left_out: total - notes.len(),
        summarized: assistant.is_some(),
    })
}

fn entry(note: &Note) -> String {
    let state = if note.resolved { ", resolved" } else { "" };
    format!(
        "\n{}\n({}, {}{state})\n",
        note.as_markdown(3),
        ai_memory_core::model::one_line(&note.author, 128),
        note.day()
    )
}

fn grouped(notes: &[Note]) -> String {
    let group = |r#type: Option<NoteType>| {
        let entries = String::from_iter(notes.iter().filter(|note| note.r#type == r#type).map(entry));
        (!entries.is_empty())
            .then(|| format!("\n## {}\n{entries}", r#type.map_or("Other", NoteType::heading)))
    };
    ORDER.map(Some).into_iter().chain([None]).filter_map(group).collect()
}
