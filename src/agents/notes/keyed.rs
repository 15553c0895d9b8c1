//! Stores rows under keys of the caller's choosing, so that what is sent twice is stored once.

use std::collections::{HashMap, HashSet};

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    Classification, Kind, LifecycleState, Memory, Object, RESOLVED, Scope, Source, Tier, Time, digest, rules,
    title_for,
};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::import::foreign::if_past;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::{Alteration, MemoryChange};
use ai_memory_engine::write::draft::Draft;
use ai_memory_engine::{embedding, write};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::sessions::{EXAMPLE_PROJECT, Place, Project, id_from, placed};

pub const MAX_ROWS: usize = 500;
/// In the metadata, a digest of the text as it came.
const AS_IT_CAME: &str = "imported_digest";
/// In the metadata, a digest of the row's origin.
pub const CAME_FROM: &str = "imported_origin";

pub fn ops() -> Vec<Op> {
    let row =
        json!({ "key": "minutes/2026-03-02", "title": "Deploy day", "content": "We deploy on Tuesdays." });
    vec![
        placed(Op::new(
            "import_keyed",
            Access::Write,
            "Store dated memories under keys of yours, each once",
            import,
        ))
        .route(Method::Post, "/import/keyed")
        .authoring(Authoring::Edits)
        .bulky()
        .example(json!({ "project": EXAMPLE_PROJECT, "rows": [row] })),
    ]
}

#[derive(Deserialize, ToSchema)]
#[schema(as = KeyedRow)]
pub(super) struct Row {
    /// It names the memory among yours in this project. One that was deleted or archived stays so.
    key: String,
    /// Where it comes from, if keys are unique only there, as paths are in one folder.
    origin: Option<String>,
    /// By default, the start of the text.
    title: Option<String>,
    content: String,
    kind: Option<Kind>,
    /// `long` by default.
    tier: Option<Tier>,
    #[serde(default)]
    tags: Vec<String>,
    priority: Option<i64>,
    confidence: Option<f64>,
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Object,
    source_uri: Option<String>,
    /// When it was said or written.
    created_at: Option<Time>,
    expires_at: Option<Time>,
    /// By default, the project's.
    scope: Option<Scope>,
    classification: Option<Classification>,
    lifecycle_state: Option<LifecycleState>,
    /// It goes straight to the archive.
    #[serde(default)]
    resolved: bool,
}

words! {
    /// When a row replaces the text under its key. `changed` keeps an edit until the row itself is another.
    #[derive(Default)]
    #[schema(as = KeyedReplacement)]
    Replace { #[default] Never, Changed, Always }
}

#[derive(Default, Deserialize, ToSchema)]
#[schema(as = KeyedBatch)]
pub(super) struct Batch {
    /// Up to 500.
    pub rows: Vec<Row>,
    #[serde(default)]
    pub replace: Replace,
    /// Only you will read them.
    #[serde(default)]
    pub private: bool,
    /// Say what would become of each, and store nothing.
    #[serde(default)]
    pub dry_run: bool,
}

words! {
    #[schema(as = KeyedStatus)]
    Status { Stored, Updated, Known, Refused }
}

#[derive(Serialize, ToSchema)]
#[schema(as = KeyedOutcome)]
pub(super) struct Outcome {
    pub id: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct KeyedOutcomes {
    project: String,
    /// In the order of the rows.
    outcomes: Vec<Outcome>,
}

async fn import(call: Call, With(place, batch): With<Place, Batch>) -> Result<KeyedOutcomes> {
    rules::at_most("rows", batch.rows.len(), MAX_ROWS)?;
    let (project, authorship) =
        (place.resolve(&call)?, Authorship::of_whole_request(&call, "import_keyed").await?);
    let mut outcomes = Vec::new();
    for (id, outcome) in put(&call, &project, batch, &authorship).await? {
        outcomes.push(match outcome {
            Ok(status) => Outcome { id, status, error: None },
            // These would meet every later row too.
            Err(error) if error.is_ours() || matches!(error.code.http_status(), 401 | 403 | 429) => {
                return Err(error);
            }
            Err(error) => Outcome { id, status: Status::Refused, error: Some(error.to_string()) },
        });
    }
    Ok(KeyedOutcomes { project: project.0, outcomes })
}

/// For each row, its memory's id and what became of it.
pub(super) async fn put(
    call: &Call,
    project: &Project,
    Batch { rows, replace, private, dry_run }: Batch,
    authorship: &Authorship,
) -> Result<Vec<(String, Result<Status>)>> {
    let caller = &call.caller;
    let ids = ids_of(call, project, &rows, replace).await?;
    let known = revisions::origins(&mut call.read().await?, &ids).await?;
    let present = memories::load(&mut call.read().await?, &ids).await?.into_iter();
    let present =
        present.filter(|it| replace != Replace::Never && it.is_live(Time::now()) && caller.may_change(it));
    let present = HashMap::<String, Memory>::from_iter(present.map(|it| (it.id.clone(), it)));

    let (mut outcomes, mut changes, mut met) = (Vec::new(), Vec::new(), HashSet::new());
    for (place, (row, id)) in rows.into_iter().zip(ids).enumerate() {
        let (is_resolved, scope) = (row.resolved, project.scope(call, private));
        let outcome = row.draft(call, project, scope, authorship).map(|draft| {
            let (status, change) = match present.get(&id) {
                _ if !met.insert(id.clone()) => return Status::Known,
                Some(old) if is_replaced(old, &draft, replace) => {
                    (Status::Updated, rewrite(call, old, draft))
                }
                _ if known.contains_key(&id) => return Status::Known,
                _ => (Status::Stored, MemoryChange::create(caller, Draft { id: Some(id.clone()), ..draft })),
            };
            changes.push(((place, is_resolved), change));
            status
        });
        outcomes.push((id, outcome));
    }
    let (places, changes): (Vec<_>, Vec<_>) = changes.into_iter().filter(|_| !dry_run).unzip();
    let (is_alone, mut resolving) = (places.len() == 1, Vec::new());
    for ((place, is_resolved), done) in places.into_iter().zip(write::commit_all(call, changes).await?) {
        match done {
            Ok(changed) if is_resolved => resolving.push(resolution(call, &changed.memory.id)),
            Ok(changed) if is_alone => drop(embedding::after_write(call, &changed.memory).await),
            Ok(_) => {}
            Err(error) if error.code == Code::Conflict => outcomes[place].1 = Ok(Status::Known),
            Err(error) => outcomes[place].1 = Err(error),
        }
    }
    write::commit_all(call, resolving).await?.into_iter().try_for_each(|done| done.map(drop))?;
    Ok(outcomes)
}

/// A row with an origin has a memory of its own, so that `MEMORY.md` of one folder never replaces another's. But
/// the same text under the same key is stored once, whether its folder was moved or it came with no origin.
async fn ids_of(call: &Call, project: &Project, rows: &[Row], replace: Replace) -> Result<Vec<String>> {
    let caller = &call.caller;
    let id_of = |row: &Row, origin: Option<&str>| {
        let parts = [&*caller.principal, &project.0, &row.key].into_iter().chain(origin);
        id_from(caller.tenant, "keyed", &Vec::from_iter(parts))
    };
    let own = Vec::from_iter(rows.iter().map(|row| id_of(row, row.origin.as_deref())));
    if rows.iter().all(|row| row.origin.is_none()) {
        return Ok(own);
    }
    let (bare, mut conn) = (Vec::from_iter(rows.iter().map(|row| id_of(row, None))), call.read().await?);
    let known = revisions::origins(&mut conn, &own).await?;
    let family_of = |row: &Row| Some(row.metadata.get("family")?.as_str()?.to_owned());
    let query = memories::select().push(" AND family").within(rows.iter().filter_map(family_of));
    let query = query.and_among("namespace", [&project.0]).and_among("owner", [&caller.principal]);
    let alike = conn.map(query, memories::decode).await?;

    let choose = |((row, own), bare): ((&Row, String), String)| {
        let (family, text) = (family_of(row), row.text_digest());
        let is_its_twin = |it: &&Memory| {
            it.fields().family() == family && it.fields().metadata_text(AS_IT_CAME) == Some(&text)
        };
        // A memory that came with no origin belongs to the first that is told to overwrite it.
        let is_adopted = |it: &&Memory| match it.fields().metadata_text(CAME_FROM) {
            Some(origin) => {
                it.id == bare && row.origin.as_deref().is_some_and(|own| origin_digest(own) == origin)
            }
            None => it.id == bare && replace == Replace::Always,
        };
        match alike.iter().find(is_adopted).or_else(|| alike.iter().find(is_its_twin)) {
            Some(memory) if !known.contains_key(&own) => memory.id.clone(),
            _ => own,
        }
    };
    Ok(rows.iter().zip(own).zip(bare).map(choose).collect())
}

pub fn origin_digest(origin: &str) -> String {
    digest("ai-memory/imported-origin/v1", &[origin.as_bytes()]).to_hex()[..16].into()
}

pub(super) fn resolution(call: &Call, id: &str) -> MemoryChange {
    MemoryChange::alter(&call.caller, id, Alteration::Archive { reason: RESOLVED.to_owned() })
}

fn is_replaced(old: &Memory, new: &Draft, replace: Replace) -> bool {
    let (old, new) = (old.fields(), &new.fields);
    !old.has_text_of(new)
        && (replace == Replace::Always || old.metadata.get(AS_IT_CAME) != new.metadata.get(AS_IT_CAME))
}

fn rewrite(call: &Call, old: &Memory, Draft { fields: mut new, authorship, .. }: Draft) -> MemoryChange {
    MemoryChange::amend(&call.caller, old, ("reimport", authorship), |fields| {
        fields
            .metadata
            .extend([AS_IT_CAME, CAME_FROM].into_iter().filter_map(|key| new.metadata.remove_entry(key)));
        (fields.title, fields.content) = (new.title, new.content);
        new.tags.retain(|tag| !fields.tags.contains(tag));
        fields.tags.extend(new.tags.into_iter().take(rules::MAX_TAGS.saturating_sub(fields.tags.len())));
    })
}

impl Row {
    pub(super) fn of(row: Value) -> Result<Self> {
        serde_json::from_value(row).map_err(Error::internal)
    }

    fn text_digest(&self) -> String {
        let title = self.title.clone().unwrap_or_else(|| title_for(&self.content));
        digest("ai-memory/imported-text/v1", &[title.as_bytes(), self.content.as_bytes()]).to_hex()[..16]
            .into()
    }

    fn draft(
        mut self,
        call: &Call,
        project: &Project,
        usual: Scope,
        authorship: &Authorship,
    ) -> Result<Draft> {
        rules::text("key", &self.key, 4096)?;
        self.metadata.insert(AS_IT_CAME.to_owned(), self.text_digest().into());
        self.metadata.extend(self.origin.iter().map(|it| (CAME_FROM.to_owned(), origin_digest(it).into())));
        let write = json!({
            "title": self.title, "content": self.content, "namespace": project.0, "kind": self.kind, "tags": self.tags,
            "tier": self.tier.unwrap_or(Tier::Long), "priority": self.priority, "confidence": self.confidence, "metadata": self.metadata,
            "source": Source::Import, "source_uri": self.source_uri, "expires_at": self.expires_at,
            "scope": self.scope.unwrap_or(usual), "classification": self.classification, "lifecycle_state": self.lifecycle_state.unwrap_or_default(),
        });
        Ok(Draft {
            shares_title: true,
            dated: if_past(self.created_at),
            ..Draft::composed(call, write, authorship.clone())?
        })
    }
}
