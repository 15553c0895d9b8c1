//! Extracts notes from part of a conversation, and keeps a bookmark of how far each conversation has been
//! read.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    Note, NoteText, NoteType, Provenance, Scope, Time, one_line, rules, secrets, truncate_with_ellipsis,
};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::assistant::{Assistant, Prompt};
use ai_memory_engine::write;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_search::content_terms;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::confirmation;
use super::keyed::{self, ImportKeyedRequest, KeyedRow, KeyedStatus};
use super::learning::fixes::CommandRun;
use super::learning::{self, ConversationTurn, Finding};
use super::selection::NoteSearchRequest;
use crate::sessions::{
    EXAMPLE_PROJECT, NewRecord, Project, ProjectRef, Record, RecordLabel, derive_id, with_project_options,
};
use ai_memory_core::model::{LEARNT_FAMILY, metadata};
use ai_memory_engine::embedding::TenantEmbedder;

/// The maximum total size of the turns in one request.
pub const MAX_TEXT_BYTES: usize = 24_000;
pub const MAX_BOOKMARKS_PER_REQUEST: usize = 1000;
pub const MAX_COMMANDS: usize = 100;
const MAX_LLM_FINDINGS: usize = 10;
const MAX_PART_BYTES: usize = 2000;

pub const NOTE_EXTRACT: OpId<With<ProjectRef, NoteExtractRequest>, NoteExtractResponse> =
    OpId::new("note_extract");
pub const NOTE_BOOKMARKS: OpId<With<ProjectRef, NoteBookmarksRequest>, NoteBookmarksResponse> =
    OpId::new("note_bookmarks");

pub fn ops() -> Vec<Op> {
    let turn = json!({ "role": "user", "text": "Decision: refunds are paid in integer cents too." });
    vec![
        with_project_options(Op::new(NOTE_EXTRACT, Access::Write, "Find the notes in a stretch of a conversation, and store them", extract))
            .route(Method::Post, "/notes/extract")
            .authoring(Authoring::Edits)
            .example(json!({ "project": EXAMPLE_PROJECT, "source": "codex", "conversation_id": "a41f", "turns": [turn] })),
        with_project_options(Op::new(NOTE_BOOKMARKS, Access::Read, "Say how far you have extracted these conversations", bookmarks))
            .route(Method::Post, "/notes/bookmarks")
            .example(json!({ "project": EXAMPLE_PROJECT, "conversations": ["codex:a41f"] })),
    ]
}

/// How far a conversation has been extracted.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bookmark {
    pub turns: usize,
    /// A digest of the extracted turns, computed by the client.
    pub digest: String,
}

impl RecordLabel for Bookmark {
    const KIND: &'static str = "bookmark";
    const PRIORITY: u8 = 7;

    fn bucket(&self) -> &str {
        ""
    }
}

fn bookmark_id(ctx: &RequestContext, project: &Project, conversation: &str) -> String {
    derive_id(ctx.caller.tenant, Bookmark::KIND, &[&ctx.caller.principal, &project.0, conversation])
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct NoteBookmarksRequest {
    /// Up to 1000 conversations, each as `source:id`.
    pub conversations: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NoteBookmarksResponse {
    pub bookmarks: BTreeMap<String, Bookmark>,
}

async fn bookmarks(
    ctx: RequestContext,
    With(project_ref, request): With<ProjectRef, NoteBookmarksRequest>,
) -> Result<NoteBookmarksResponse> {
    let project = project_ref.resolve(&ctx)?;
    let names = request.conversations;
    rules::at_most("conversations", names.len(), MAX_BOOKMARKS_PER_REQUEST)?;
    let mut names =
        BTreeMap::from_iter(names.into_iter().map(|name| (bookmark_id(&ctx, &project, &name), name)));
    let found = Record::<Bookmark>::load(&ctx, &Vec::from_iter(names.keys().cloned())).await?.into_iter();
    Ok(NoteBookmarksResponse {
        bookmarks: found.filter_map(|it| Some((names.remove(&it.memory.id)?, it.label))).collect(),
    })
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
pub struct NoteExtractRequest {
    /// The tool that the conversation came from, such as `claude-code`.
    pub source: String,
    pub conversation_id: String,
    /// The conversation's title.
    pub conversation: Option<String>,
    /// The turns to extract notes from, with up to 24,000 bytes of text in total.
    pub turns: Vec<ConversationTurn>,
    /// Up to 100 shell commands that the agent ran, in order.
    #[serde(default)]
    pub commands: Vec<CommandRun>,
    /// Mark every note as inferred, because nobody asked for notes to be taken.
    #[serde(default)]
    pub unasked: bool,
    #[serde(default)]
    pub prompts_by: PromptAuthor,
    /// Keep only notes of these types.
    #[serde(default)]
    pub r#type: Vec<NoteType>,
    /// The notes' author. The default is the caller.
    pub author: Option<String>,
    /// The language in which the LLM writes the notes.
    pub language: Option<String>,
    /// The bookmark to save once the notes are stored.
    pub bookmark: Option<Bookmark>,
    /// Extract without an LLM, even if one is configured.
    #[serde(default)]
    pub no_llm: bool,
    /// Make the notes readable only by you.
    #[serde(default)]
    pub private: bool,
    /// Return the notes without storing anything.
    #[serde(default)]
    pub dry_run: bool,
}

string_enum! {
    /// Who wrote the user's turns. Only what `you` typed is shown to your agents as your own word, or
    /// confirms a note by repeating it.
    #[derive(Default)]
    PromptAuthor { #[default] Anyone, You, Script }
}

string_enum! {
    Extractor { Llm, Rules }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Extract)]
pub struct ExtractedNote {
    pub id: String,
    pub status: KeyedStatus,
    #[serde(flatten)]
    pub note: Note,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NoteExtractResponse {
    pub project: String,
    pub extractor: Extractor,
    pub notes: Vec<ExtractedNote>,
}

#[derive(Deserialize, ToSchema)]
struct Reply {
    memories: Vec<LlmFinding>,
}

#[derive(Deserialize, ToSchema)]
#[schema(as = Finding)]
struct LlmFinding {
    r#type: NoteType,
    title: String,
    content: String,
    reasoning: Option<String>,
    alternatives: Option<String>,
}

async fn extract(
    ctx: RequestContext,
    With(project_ref, request): With<ProjectRef, NoteExtractRequest>,
) -> Result<NoteExtractResponse> {
    request.validate()?;
    let project = project_ref.resolve(&ctx)?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let assistant = Assistant::if_configured(&ctx)
        .filter(|_| !request.no_llm)
        .map(|it| it.extracting_in(&project.0, None));
    let embedder = TenantEmbedder::serving(&ctx).await?;
    let mut by_rules = learning::find(&request.turns, &request.commands, embedder.as_ref()).await;
    let mut by_llm = Vec::new();
    if let Some(assistant) = &assistant {
        by_llm = request.extract_by_llm(&ctx, &project, assistant).await?;
        // What the user asked to have kept is kept, even if the LLM has passed it over.
        by_rules.retain(|it| !it.is_inferred && !by_llm.iter().any(|other| covers(other, it)));
    }
    let findings = by_llm.into_iter().map(|it| (it, true)).chain(by_rules.into_iter().map(|it| (it, false)));
    let mut seen = HashSet::new();
    let mut repeated = Vec::new();
    let mut notes = Vec::new();
    let mut rows = Vec::new();
    for (finding, is_the_llms) in findings {
        let is_own = finding.is_typed && request.prompts_by == PromptAuthor::You;
        let Some(note) = request.build_note(&ctx, finding) else { continue };
        if !seen.insert((note.r#type, note.title.to_lowercase())) {
            continue;
        }
        if is_the_llms {
            rows.push(KeyedRow::from_note(&note));
            notes.push(note);
            continue;
        }
        // The user's own words are kept even if an agent has already stored the same in its words.
        let older = confirmation::find_repeated(&ctx, &project, &note).await?.filter(|older| {
            let fields = older.fields();
            !is_own || fields.is_endorsed_by(&ctx.caller.principal) || fields.content == note.text.content
        });
        if let Some(older) = older {
            if is_own && !request.dry_run {
                confirmation::restate(&ctx, (&note, &older), &request, &authorship).await?;
            }
            repeated.push(ExtractedNote { id: older.id, status: KeyedStatus::Known, note });
            continue;
        }
        rows.push(learnt_row(&note, is_own));
        notes.push(note);
    }
    let batch = ImportKeyedRequest {
        rows,
        private: request.private,
        dry_run: request.dry_run,
        ..ImportKeyedRequest::default()
    };
    let outcomes = keyed::store_batch(&ctx, &project, batch, &authorship).await?.into_iter().zip(notes);
    let notes = outcomes
        .map(|((id, status), note)| Ok(ExtractedNote { id, status: status?, note }))
        .chain(repeated.into_iter().map(Ok))
        .collect::<Result<_>>()?;
    if let Some(bookmark) = request.bookmark.clone().filter(|_| !request.dry_run) {
        let name = format!("{}:{}", request.source, request.conversation_id);
        save_bookmark(&ctx, &project, &name, bookmark, &authorship).await?;
    }
    Ok(NoteExtractResponse {
        project: project.0,
        extractor: assistant.map_or(Extractor::Rules, |_| Extractor::Llm),
        notes,
    })
}

fn terms_of(finding: &Finding) -> BTreeSet<String> {
    content_terms(&format!("{}\n{}", finding.title, finding.text.content))
}

/// Whether one finding has at least a third of the other's words, and so is taken to be about the same matter.
fn covers(one: &Finding, other: &Finding) -> bool {
    let wanted = terms_of(other);
    3 * terms_of(one).intersection(&wanted).count() >= wanted.len()
}

/// The row that stores a note which was found without an LLM.
fn learnt_row(note: &Note, is_typed: bool) -> KeyedRow {
    let mut row = KeyedRow { is_endorsed: is_typed, ..KeyedRow::from_note(note) };
    metadata::FAMILY.set(&mut row.metadata, LEARNT_FAMILY);
    if note.inferred {
        // The key has no date, so that a note which was taken back is not inferred again from the same words.
        row.key = json!([LEARNT_FAMILY, note.title.to_lowercase()]).to_string();
        row.scope = Some(Scope::Private);
    }
    row
}

async fn save_bookmark(
    ctx: &RequestContext,
    project: &Project,
    name: &str,
    label: Bookmark,
    authorship: &Authorship,
) -> Result<()> {
    let id = bookmark_id(ctx, project, name);
    let change = match Record::<Bookmark>::load(ctx, std::slice::from_ref(&id)).await?.pop() {
        Some(old) if old.label == label => return Ok(()),
        Some(old) => old.label_change(&ctx.caller, "extract", &label),
        None => {
            let new = NewRecord {
                id,
                project,
                scope: Scope::Private,
                title: name,
                content: name,
                label,
                expires_at: None,
            };
            MemoryChange::create(&ctx.caller, new.draft(ctx, authorship)?)
        }
    };
    // A conflict, as when two runs race, is ignored. Losing the bookmark only means that the conversation is
    // read again.
    match write::commit(ctx, change).await {
        Err(error) if error.code.http_status() != 409 => Err(error),
        _ => Ok(()),
    }
}

impl NoteExtractRequest {
    fn validate(&self) -> Result<()> {
        rules::short_text("source", &self.source)?;
        rules::text("conversation_id", &self.conversation_id, 300)?;
        self.conversation.iter().try_for_each(|title| rules::text("conversation", title, 1000))?;
        self.author.iter().try_for_each(|author| rules::short_text("author", author))?;
        self.language.iter().try_for_each(|language| rules::short_text("language", language))?;
        self.bookmark.iter().try_for_each(|it| rules::short_text("bookmark.digest", &it.digest))?;
        rules::at_most("commands", self.commands.len(), MAX_COMMANDS)?;
        let bytes: usize = self.turns.iter().map(|turn| turn.role.len() + turn.text.len()).sum();
        rules::require(
            bytes <= MAX_TEXT_BYTES,
            "turns",
            format_args!("have {bytes} bytes; the limit is {MAX_TEXT_BYTES}"),
        )
    }

    async fn extract_by_llm(
        &self,
        ctx: &RequestContext,
        project: &Project,
        assistant: &Assistant<'_>,
    ) -> Result<Vec<Finding>> {
        let earlier = NoteSearchRequest {
            source_id: Some(self.conversation_id.clone()),
            include_resolved: true,
            limit: Some(50),
            ..NoteSearchRequest::default()
        };
        let noted = Vec::from_iter(
            earlier.find(ctx, project).await?.memories.into_iter().map(|it| it.state.fields.title),
        );
        let turns =
            Vec::from_iter(self.turns.iter().map(|turn| json!({ "role": turn.role, "text": turn.text })));
        let prompt = Prompt {
            task: "extract_notes",
            role: "You read a conversation about a software project, and keep what its team will need months later.",
            data: json!({ "title": self.conversation, "turns": turns, "already_noted": noted, "language": self.language }),
            request: r#"Reply as {"memories": [{"type": "decision", "title": "...", "content": "...", "reasoning": null, "alternatives": null}]}. The types: decision (a choice that was made), architecture (how the system is laid out), convention (a standing rule), todo (work that was put off) and issue (a fault with its cause and fix). Keep only what the user settled, and nothing that was only suggested, is still open or is already noted. One matter is one memory, with its details and follow-ups in it. Most conversations have none, one or two. Write in the given language, or else in the conversation's."#,
        };
        let Reply { memories } = assistant.ask(prompt).await?;
        let at = self.turns.iter().filter_map(|it| it.at).max();
        let finding = |LlmFinding { r#type, title, content, reasoning, alternatives }| Finding {
            r#type,
            title,
            text: NoteText { reasoning, alternatives, ..NoteText::from(content) },
            at,
            turn: None,
            is_inferred: false,
            is_typed: false,
        };
        // A small model fills the form with "null", or with matters of its own. A translation shares no words.
        let said = content_terms(&Vec::from_iter(self.turns.iter().map(|turn| &*turn.text)).join("\n"));
        let is_grounded = |finding: &Finding| {
            let terms = terms_of(finding);
            terms.len() > 1 && (self.language.is_some() || !terms.is_disjoint(&said))
        };
        Ok(memories.into_iter().map(finding).filter(is_grounded).take(MAX_LLM_FINDINGS).collect())
    }

    fn build_note(&self, ctx: &RequestContext, finding: Finding) -> Option<Note> {
        let clean = |text: String| {
            Some(truncate_with_ellipsis(secrets::sanitize(&text).trim(), MAX_PART_BYTES))
                .filter(|it| !it.is_empty())
        };
        let NoteText { content, context, reasoning, alternatives, .. } = finding.text;
        let [context, reasoning, alternatives] =
            [context, reasoning, alternatives].map(|text| text.and_then(clean));
        let note = Note {
            provenance: Provenance {
                mined_from: Some(self.source.clone()),
                conversation_id: Some(self.conversation_id.clone()),
                conversation: self.conversation.clone(),
                turn: finding.turn,
            },
            inferred: finding.is_inferred || self.unasked,
            ..Note::new(
                Some(finding.r#type),
                one_line(&clean(finding.title)?, 200),
                NoteText { content: clean(content)?, context, reasoning, alternatives, impact: None },
                self.author.clone().unwrap_or_else(|| ctx.caller.principal.clone()),
                finding.at.unwrap_or_else(Time::now),
            )
        };
        (self.r#type.is_empty() || self.r#type.contains(&finding.r#type)).then_some(note)
    }
}
