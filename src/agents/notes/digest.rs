//! Renders a project's notes as one Markdown text, for reading or for pasting into a chat.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Note, NoteType, rules};
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::assistant::{Assistant, Prompt, excerpt};
use ai_memory_store::auth::Access;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantArray;
use utoipa::ToSchema;

use super::selection::{MAX_LISTED, NoteSearchRequest};
use crate::sessions::{EXAMPLE_PROJECT, ProjectRef, with_project_options};

/// The maximum size of the notes in a digest, which is about 8,000 tokens.
const MAX_BYTES: usize = 32_000;
const SECTION_ORDER: [NoteType; NoteType::VARIANTS.len()] =
    [NoteType::Convention, NoteType::Decision, NoteType::Architecture, NoteType::Todo, NoteType::Issue];

pub const NOTE_DIGEST: OpId<
    With<ProjectRef, With<NoteSearchRequest, NoteDigestRequest>>,
    NoteDigestResponse,
> = OpId::new("note_digest");

pub fn ops() -> Vec<Op> {
    vec![
        with_project_options(Op::new(
            NOTE_DIGEST,
            Access::Read,
            "Put a project's notes in one Markdown text",
            digest,
        ))
        .excluding(&[("all_authors", &["author"])])
        .route(Method::Get, "/notes/digest")
        .example(json!({ "project": EXAMPLE_PROJECT })),
    ]
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
pub struct NoteDigestRequest {
    /// Have the LLM summarize the notes, if one is configured.
    #[serde(default)]
    pub summarize: bool,
    /// The topic to focus on. Without an LLM summary, it is the default search query.
    pub focus: Option<String>,
    /// The language of the LLM's summary.
    pub language: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NoteDigestResponse {
    pub project: String,
    /// The digest in Markdown, at most about 8,000 tokens long.
    pub text: String,
    pub count: usize,
    /// The number of notes that did not fit, which are the oldest or least relevant.
    pub left_out: usize,
    pub summarized: bool,
}

async fn digest(
    ctx: RequestContext,
    With(project_ref, With(selection, request)): With<ProjectRef, With<NoteSearchRequest, NoteDigestRequest>>,
) -> Result<NoteDigestResponse> {
    request.focus.iter().try_for_each(|focus| rules::text("focus", focus, 2000))?;
    request.language.iter().try_for_each(|language| rules::short_text("language", language))?;
    let project = project_ref.resolve(&ctx)?;
    let assistant = Assistant::if_configured(&ctx).filter(|_| request.summarize);
    // Without an LLM to apply the focus, it is used as the search query that selects the notes.
    let query = selection.query.clone().or(request.focus.clone().filter(|_| assistant.is_none()));
    let selection =
        NoteSearchRequest { query, limit: selection.limit.or(Some(MAX_LISTED / 10)), ..selection };
    let mut found = selection.find(&ctx, &project).await?;
    let total = found.total;
    found.memories.retain(|it| assistant.as_ref().is_none_or(|assistant| assistant.may_read(it.fields())));
    let mut remaining_bytes = MAX_BYTES;
    let mut notes =
        Vec::from_iter(super::selection::load_views(&ctx, &found).await?.into_iter().map(|view| view.note));
    notes.retain(|note| {
        remaining_bytes.checked_sub(render_note(note).len()).map(|left| remaining_bytes = left).is_some()
    });
    let mut body = render_by_type(&notes);
    let assistant = assistant.filter(|_| !notes.is_empty());
    if let Some(assistant) = &assistant {
        let prompt = Prompt {
            task: "summarise_project",
            role: "You brief someone who is about to work on a project, from its notes.",
            data: json!({ "notes": excerpt(&body, MAX_BYTES), "focus": request.focus, "language": request.language }),
            request: r#"Reply as {"text": "..."}, in Markdown and in the given language, or else that of the notes. Give the conventions, the decisions with their reasons, the architecture and what is open, above all about the focus if there is one. Add nothing that the notes do not say."#,
        };
        body = format!("\n{}\n", assistant.ask_for_text(prompt).await?.trim());
    }
    Ok(NoteDigestResponse {
        text: format!("# Project context: {}\n{body}", project.0),
        project: project.0,
        count: notes.len(),
        left_out: total - notes.len(),
        summarized: assistant.is_some(),
    })
}

fn render_note(note: &Note) -> String {
    let state = if note.resolved { ", resolved" } else { "" };
    format!(
        "\n{}\n({}, {}{state})\n",
        note.as_markdown(3),
        ai_memory_core::model::one_line(&note.author, 128),
        note.day()
    )
}

fn render_by_type(notes: &[Note]) -> String {
    let group = |r#type: Option<NoteType>| {
        let entries = String::from_iter(notes.iter().filter(|note| note.r#type == r#type).map(render_note));
        (!entries.is_empty())
            .then(|| format!("\n## {}\n{entries}", r#type.map_or("Other", NoteType::heading)))
    };
    SECTION_ORDER.map(Some).into_iter().chain([None]).filter_map(group).collect()
}
