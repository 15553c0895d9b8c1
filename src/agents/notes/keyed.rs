//! Idempotent import: stores rows under keys that the caller chooses, so that a row sent twice is stored
//! once.

use std::collections::{HashMap, HashSet};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Classification, INFERRED_TAG, Kind, LifecycleState, Memory, Note, NoteType, Object, RESOLVED, Scope,
    Source, Tier, Time, digest, into_object, metadata, one_line, rules, title_for,
};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::import::rows::if_past;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_engine::{embedding, write};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::sessions::{EXAMPLE_PROJECT, Project, ProjectRef, derive_id, with_project_options};

pub const MAX_ROWS: usize = 500;
/// The metadata key for a digest of the title and content as they were imported.
const IMPORTED_DIGEST_KEY: &str = "imported_digest";
/// The metadata key for a digest of the row's origin.
pub const IMPORTED_ORIGIN_KEY: &str = "imported_origin";

pub const IMPORT_KEYED: OpId<With<ProjectRef, ImportKeyedRequest>, ImportKeyedResponse> =
    OpId::new("import_keyed");

pub fn ops() -> Vec<Op> {
    let row =
        json!({ "key": "minutes/2026-03-02", "title": "Deploy day", "content": "We deploy on Tuesdays." });
    vec![
        with_project_options(Op::new(
            IMPORT_KEYED,
            Access::Write,
            "Store dated memories under keys of yours, each once",
            import,
        ))
        .route(Method::Post, "/import/keyed")
        .authoring(Authoring::Edits)
        .large_body()
        .example(json!({ "project": EXAMPLE_PROJECT, "rows": [row] })),
    ]
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[schema(as = KeyedRow)]
pub struct KeyedRow {
    /// The key that identifies the memory among yours in this project. Importing again does not restore a
    /// deleted or archived memory.
    pub key: String,
    /// The row's origin, such as a folder, if keys are unique only within that origin.
    pub origin: Option<String>,
    /// The memory's title. The default is the start of its text.
    pub title: Option<String>,
    pub content: String,
    pub kind: Option<Kind>,
    /// The memory's tier. The default is `long`.
    pub tier: Option<Tier>,
    #[serde(default)]
    pub tags: Vec<String>,
    pub priority: Option<i64>,
    pub confidence: Option<f64>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Object,
    pub source_uri: Option<String>,
    /// When the content was originally said or written.
    pub created_at: Option<Time>,
    pub expires_at: Option<Time>,
    /// The memory's scope. The default is the project's default scope.
    pub scope: Option<Scope>,
    pub classification: Option<Classification>,
    pub lifecycle_state: Option<LifecycleState>,
    /// Archive the memory immediately, as resolved.
    #[serde(default)]
    pub resolved: bool,
    /// Whether the caller typed the row's text. No request can set this.
    #[serde(skip)]
    pub is_endorsed: bool,
}

string_enum! {
    /// When an imported row replaces the text stored under its key. `changed` keeps later edits until the
    /// row's own text changes.
    #[derive(Default)]
    #[schema(as = KeyedReplacement)]
    ReplaceMode { #[default] Never, Changed, Always }
}

#[derive(Default, Deserialize, Serialize, ToSchema)]
#[schema(as = KeyedBatch)]
pub struct ImportKeyedRequest {
    /// The rows to import, up to 500.
    pub rows: Vec<KeyedRow>,
    #[serde(default)]
    pub replace: ReplaceMode,
    /// Make the imported memories readable only by you.
    #[serde(default)]
    pub private: bool,
    /// Report each row's outcome without storing anything.
    #[serde(default)]
    pub dry_run: bool,
}

string_enum! {
    #[schema(as = KeyedStatus)]
    KeyedStatus { Stored, Updated, Known, Refused }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeyedOutcome {
    pub id: String,
    pub status: KeyedStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl KeyedOutcome {
    /// The outcome of a row that was refused before it was given an id.
    pub fn refused(refusal: &Error) -> Self {
        Self { id: String::new(), status: KeyedStatus::Refused, error: Some(refusal.to_string()) }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ImportKeyedResponse {
    pub project: String,
    /// The outcome of each row, in the request's order.
    pub outcomes: Vec<KeyedOutcome>,
}

async fn import(
    ctx: RequestContext,
    With(place, batch): With<ProjectRef, ImportKeyedRequest>,
) -> Result<ImportKeyedResponse> {
    rules::at_most("rows", batch.rows.len(), MAX_ROWS)?;
    let project = place.resolve(&ctx)?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let mut outcomes = Vec::new();
    for (id, outcome) in store_batch(&ctx, &project, batch, &authorship).await? {
        outcomes.push(match outcome {
            Ok(status) => KeyedOutcome { id, status, error: None },
            // Server, authentication, permission and rate-limit errors would affect every other row too, so
            // they fail the whole request.
            Err(error) if error.is_server_error() || matches!(error.code.http_status(), 401 | 403 | 429) => {
                return Err(error);
            }
            Err(error) => KeyedOutcome { id, status: KeyedStatus::Refused, error: Some(error.to_string()) },
        });
    }
    Ok(ImportKeyedResponse { project: project.0, outcomes })
}

/// Stores a batch of rows, and returns each row's memory id and outcome.
pub(super) async fn store_batch(
    ctx: &RequestContext,
    project: &Project,
    ImportKeyedRequest { rows, replace, private, dry_run }: ImportKeyedRequest,
    authorship: &Authorship,
) -> Result<Vec<(String, Result<KeyedStatus>)>> {
    let caller = &ctx.caller;
    let ids = choose_memory_ids(ctx, project, &rows, replace).await?;
    let known = revisions::origins(&mut ctx.read().await?, &ids).await?;
    let present = memories::load(&mut ctx.read().await?, &ids).await?.into_iter();
    let present = present
        .filter(|it| replace != ReplaceMode::Never && it.is_live(Time::now()) && caller.may_change(it));
    let present = HashMap::<String, Memory>::from_iter(present.map(|it| (it.id.clone(), it)));

    let mut outcomes = Vec::new();
    let mut changes = Vec::new();
    let mut seen = HashSet::new();
    for (place, (row, id)) in rows.into_iter().zip(ids).enumerate() {
        let is_resolved = row.resolved;
        let scope = project.scope(ctx, private);
        let outcome = row.into_draft(ctx, project, scope, authorship).map(|draft| {
            let (status, change) = match present.get(&id) {
                _ if !seen.insert(id.clone()) => return KeyedStatus::Known,
                Some(old) if should_replace(old, &draft, replace) => {
                    (KeyedStatus::Updated, replace_text(ctx, old, draft))
                }
                _ if known.contains_key(&id) => return KeyedStatus::Known,
                _ => (
                    KeyedStatus::Stored,
                    MemoryChange::create(caller, Draft { id: Some(id.clone()), ..draft }),
                ),
            };
            changes.push(((place, is_resolved), change));
            status
        });
        outcomes.push((id, outcome));
    }
    let (places, changes): (Vec<_>, Vec<_>) = changes.into_iter().filter(|_| !dry_run).unzip();
    let is_alone = places.len() == 1;
    let mut resolving = Vec::new();
    for ((place, is_resolved), done) in places.into_iter().zip(write::commit_all(ctx, changes).await?) {
        match done {
            Ok(changed) if is_resolved => resolving.push(archive_as_resolved(ctx, &changed.memory.id)),
            Ok(changed) if is_alone => drop(embedding::embed_after_write(ctx, &changed.memory).await),
            Ok(_) => {}
            Err(error) if error.code == Code::Conflict => outcomes[place].1 = Ok(KeyedStatus::Known),
            Err(error) => outcomes[place].1 = Err(error),
        }
    }
    write::commit_all(ctx, resolving).await?.into_iter().try_for_each(|done| done.map(drop))?;
    Ok(outcomes)
}

/// Chooses each row's memory id. The origin is part of the id, so that one folder's `MEMORY.md` never
/// replaces another's. But the same text under the same key reuses its memory, even if its folder has moved
/// or it was first imported without an origin.
async fn choose_memory_ids(
    ctx: &RequestContext,
    project: &Project,
    rows: &[KeyedRow],
    replace: ReplaceMode,
) -> Result<Vec<String>> {
    let caller = &ctx.caller;
    let id_of = |row: &KeyedRow, origin: Option<&str>| {
        let parts = [&*caller.principal, &project.0, &row.key].into_iter().chain(origin);
        derive_id(caller.tenant, "keyed", &Vec::from_iter(parts))
    };
    let own = Vec::from_iter(rows.iter().map(|row| id_of(row, row.origin.as_deref())));
    if rows.iter().all(|row| row.origin.is_none()) {
        return Ok(own);
    }
    let bare = Vec::from_iter(rows.iter().map(|row| id_of(row, None)));
    let mut conn = ctx.read().await?;
    let known = revisions::origins(&mut conn, &own).await?;
    let family_of = |row: &KeyedRow| metadata::FAMILY.get(&row.metadata);
    let query = memories::select().push(" AND family").in_list(rows.iter().filter_map(family_of));
    let query =
        query.and_in_unindexed("namespace", [&project.0]).and_in_unindexed("owner", [&caller.principal]);
    let alike = conn.map(query, memories::decode).await?;

    let choose = |((row, own), bare): ((&KeyedRow, String), String)| {
        let family = family_of(row);
        let text = row.text_digest();
        let has_same_text = |it: &&Memory| {
            it.fields().family() == family && it.fields().metadata_text(IMPORTED_DIGEST_KEY) == Some(&text)
        };
        // A memory that was imported without an origin is taken over by the first origin that imports its key
        // with `replace: always`.
        let is_adopted = |it: &&Memory| match it.fields().metadata_text(IMPORTED_ORIGIN_KEY) {
            Some(origin) => {
                it.id == bare && row.origin.as_deref().is_some_and(|own| origin_digest(own) == origin)
            }
            None => it.id == bare && replace == ReplaceMode::Always,
        };
        match alike.iter().find(is_adopted).or_else(|| alike.iter().find(has_same_text)) {
            Some(memory) if !known.contains_key(&own) => memory.id.clone(),
            _ => own,
        }
    };
    Ok(rows.iter().zip(own).zip(bare).map(choose).collect())
}

/// Returns the short digest of an origin that is stored in an imported memory's metadata.
pub fn origin_digest(origin: &str) -> String {
    digest("ai-memory/imported-origin/v1", &[origin.as_bytes()]).to_hex()[..16].into()
}

pub(super) fn archive_as_resolved(ctx: &RequestContext, id: &str) -> MemoryChange {
    MemoryChange::alter(&ctx.caller, id, Alteration::Archive { reason: RESOLVED.to_owned() })
}

fn should_replace(old: &Memory, new: &Draft, replace: ReplaceMode) -> bool {
    let old = old.fields();
    let new = &new.fields;
    !old.has_same_text(new)
        && (replace == ReplaceMode::Always
            || old.metadata.get(IMPORTED_DIGEST_KEY) != new.metadata.get(IMPORTED_DIGEST_KEY))
}

fn replace_text(
    ctx: &RequestContext,
    old: &Memory,
    Draft { fields: mut new, authorship, .. }: Draft,
) -> MemoryChange {
    MemoryChange::amend(&ctx.caller, old, "reimport", authorship, |fields| {
        fields.metadata.extend(
            [IMPORTED_DIGEST_KEY, IMPORTED_ORIGIN_KEY]
                .into_iter()
                .filter_map(|key| new.metadata.remove_entry(key)),
        );
        fields.title = new.title;
        fields.content = new.content;
        new.tags.retain(|tag| !fields.tags.contains(tag));
        fields.tags.extend(new.tags.into_iter().take(rules::MAX_TAGS.saturating_sub(fields.tags.len())));
    })
}

impl KeyedRow {
    /// The row that stores a note, under the note's own key.
    pub fn from_note(note: &Note) -> Self {
        let mut metadata = into_object(json!(note.provenance));
        if let Some(r#type) = note.r#type {
            metadata::NOTE_TYPE.set(&mut metadata, r#type);
        }
        metadata::NOTE_AUTHOR.set(&mut metadata, &note.author);
        Self {
            key: note.key(),
            title: Some(one_line(&note.title, usize::MAX)),
            content: note.text.joined(),
            kind: note.r#type.map(NoteType::as_memory_kind),
            tags: note
                .r#type
                .iter()
                .map(ToString::to_string)
                .chain(note.inferred.then(|| INFERRED_TAG.into()))
                .collect(),
            metadata,
            source_uri: note.provenance.uri(),
            created_at: Some(note.date),
            resolved: note.resolved,
            ..Self::default()
        }
    }

    fn text_digest(&self) -> String {
        let title = self.title.clone().unwrap_or_else(|| title_for(&self.content));
        digest("ai-memory/imported-text/v1", &[title.as_bytes(), self.content.as_bytes()]).to_hex()[..16]
            .into()
    }

    fn into_draft(
        mut self,
        ctx: &RequestContext,
        project: &Project,
        default_scope: Scope,
        authorship: &Authorship,
    ) -> Result<Draft> {
        rules::text("key", &self.key, 4096)?;
        self.metadata.insert(IMPORTED_DIGEST_KEY.to_owned(), self.text_digest().into());
        self.metadata
            .extend(self.origin.iter().map(|it| (IMPORTED_ORIGIN_KEY.to_owned(), origin_digest(it).into())));
        let request = StoreRequest {
            title: self.title,
            content: self.content,
            namespace: Some(project.0.clone()),
            kind: self.kind,
            tags: self.tags,
            tier: Some(self.tier.unwrap_or(Tier::Long)),
            priority: self.priority,
            confidence: self.confidence,
            metadata: self.metadata,
            source: Some(Source::Import),
            source_uri: self.source_uri,
            expires_at: self.expires_at,
            scope: Some(self.scope.unwrap_or(default_scope)),
            classification: self.classification,
            lifecycle_state: self.lifecycle_state.unwrap_or_default(),
            ..StoreRequest::default()
        };
        let mut draft = Draft::from_request(ctx, request, authorship.clone())?;
        if self.is_endorsed {
            draft.fields.endorse(&ctx.caller.principal);
        }
        Ok(Draft { allows_duplicate_title: true, backdated_to: if_past(self.created_at), ..draft })
    }
}
