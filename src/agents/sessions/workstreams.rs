//! Workstreams: lines of work that span several agents' sessions. A workstream's ledger has one writer at a
//! time, who holds the lease on an action that is created with the workstream.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Scope, Time, one_line, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::ingestion::{MAX_OBSERVATIONS_PER_REQUEST, store_once};
use super::listing::ListLimit;
use super::observation::{self, ObservationKind};
use super::project_ref::{Project, ProjectRef};
use super::record::{self, NewRecord, Record, RecordLabel};
use super::session::{AgentSessionId, Session};
use super::{EXAMPLE_ID, EXAMPLE_PROJECT, retry_on_conflict, with_project_options};
use crate::coordination::leases;

const LEASE_SECS: u32 = 90;
const MAX_ENTRIES_INJECTED: usize = 100;
const INJECTED_ENTRY_BYTES: usize = 700;

type OpenInput =
    With<ProjectRef, With<WorkstreamRef, With<WorkstreamOpenRequest, super::project_ref::Sharing>>>;
pub const WORKSTREAM_OPEN: OpId<OpenInput, WorkstreamView> = OpId::new("workstream_open");
pub const WORKSTREAM_APPEND: OpId<With<AgentSessionId, WorkstreamAppendRequest>, WorkstreamAppendResponse> =
    OpId::new("workstream_append");
pub const WORKSTREAM_LIST: OpId<With<ProjectRef, ListLimit>, WorkstreamListResponse> =
    OpId::new("workstream_list");
pub const WORKSTREAM_LEDGER: OpId<
    With<ProjectRef, With<WorkstreamRef, ListLimit>>,
    WorkstreamLedgerResponse,
> = OpId::new("workstream_ledger");

pub fn ops() -> Vec<Op> {
    let entry = json!({ "key": "1", "role": "user", "text": "Round the tax once." });
    vec![
        with_project_options(Op::new(
            WORKSTREAM_OPEN,
            Access::Write,
            "Find a workstream by its name, or make it",
            open,
        ))
        .route(Method::Post, "/workstreams")
        .authoring(Authoring::Edits)
        .example(json!({ "project": EXAMPLE_PROJECT, "name": "refunds" })),
        Op::new(WORKSTREAM_APPEND, Access::Write, "Add to a workstream's ledger, each entry once", append)
            .route(Method::Post, "/workstreams/{id}/ledger")
            .authoring(Authoring::Edits)
            .example(json!({ "id": EXAMPLE_ID, "agent": "codex", "session_id": "a41f", "entries": [entry] })),
        with_project_options(Op::new(WORKSTREAM_LIST, Access::Read, "List a project's workstreams", list))
            .route(Method::Get, "/workstreams")
            .command("workstreams list", &[])
            .example(json!({ "project": EXAMPLE_PROJECT })),
        with_project_options(Op::new(
            WORKSTREAM_LEDGER,
            Access::Read,
            "Read the end of a workstream's ledger",
            ledger,
        ))
        .route(Method::Get, "/workstreams/ledger")
        .command("workstreams show", &["name"])
        .example(json!({ "project": EXAMPLE_PROJECT, "name": "refunds" })),
    ]
}

#[derive(Clone, Serialize, Deserialize)]
struct Workstream {
    action_id: String,
}

impl RecordLabel for Workstream {
    const KIND: &str = "workstream";
    const PRIORITY: u8 = 5;

    fn bucket(&self) -> &str {
        "open"
    }
}

string_enum! {
    LedgerRole { User, Assistant, Checkpoint }
}

#[derive(Clone, Serialize, Deserialize)]
struct LedgerEntryLabel {
    workstream: String,
    role: LedgerRole,
    agent: String,
    session_id: String,
}

impl RecordLabel for LedgerEntryLabel {
    /// Ledger entries share their kind with observations, so that `query` searches them too.
    const KIND: &str = "log";
    const PRIORITY: u8 = 6;

    fn bucket(&self) -> &str {
        &self.workstream
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Workstream)]
pub struct WorkstreamView {
    pub id: String,
    pub name: String,
    pub project: String,
    pub owner: String,
    pub created_at: Time,
    /// The id of the action whose exclusive lease the workstream's single writer holds.
    pub action_id: String,
    /// The duration to request for the writer's lease, in seconds.
    pub lease_secs: u32,
}

fn view(ctx: &RequestContext, workstream: Record<Workstream>) -> WorkstreamView {
    let project = workstream.project().0;
    let Record { memory, label } = workstream;
    WorkstreamView {
        id: memory.id,
        created_at: memory.state.fields.created_at.instant,
        name: memory.state.fields.title,
        project,
        owner: memory.state.owner,
        action_id: label.action_id,
        lease_secs: LEASE_SECS.min(ctx.app.config.coordination.max_lease_secs),
    }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct WorkstreamRef {
    /// The workstream's name.
    pub name: String,
}

impl WorkstreamRef {
    fn query(&self, ctx: &RequestContext, project: &Project) -> ai_memory_store::db::Sql {
        let query = Record::<Workstream>::project_query(
            record::restrict_to_visible(ctx, memories::select()),
            project,
            None,
        );
        query.push(" AND title_key = ?").bind(memories::title_key(
            None,
            &project.session_namespace(),
            &self.name,
        ))
    }

    /// Finds the workstream by name. If two sites each created one with that name, the older is returned.
    async fn find(&self, ctx: &RequestContext, project: &Project) -> Result<Option<Record<Workstream>>> {
        rules::short_text("name", &self.name)?;
        Ok(Record::fetch_all(ctx, self.query(ctx, project).push(" ORDER BY created_at DESC")).await?.pop())
    }

    fn not_found(&self, project: &Project) -> Error {
        Error::not_found(format_args!("the workstream `{}` of `{}`", self.name, project.0))
    }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct WorkstreamOpenRequest {
    /// `true` fails if the workstream exists, and `false` fails if it does not.
    pub new: Option<bool>,
}

async fn open(
    ctx: RequestContext,
    With(place, With(workstream_ref, With(request, sharing))): With<
        ProjectRef,
        With<WorkstreamRef, With<WorkstreamOpenRequest, super::project_ref::Sharing>>,
    >,
) -> Result<WorkstreamView> {
    let project = place.resolve(&ctx)?;
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    match (workstream_ref.find(&ctx, &project).await?, request.new) {
        (Some(_), Some(true)) => {
            return Err(Error::in_field(Code::Conflict, "name", "there is such a workstream already"));
        }
        (Some(found), _) if sharing.is_private() && found.scope() != Scope::Private => {
            return Err(Error::in_field(
                Code::Conflict,
                "shared",
                "this workstream is shared, and what you say in it would be too; set capture.share, or start another",
            ));
        }
        (None, Some(false)) => return Err(workstream_ref.not_found(&project)),
        _ => {}
    }
    let workstream = retry_on_conflict(|| async {
        if let Some(found) = workstream_ref.find(&ctx, &project).await? {
            return Ok(found);
        }
        let [id, action_id] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
        let label = Workstream { action_id: action_id.clone() };
        let scope = project.scope(&ctx, sharing.is_private());
        let mut change_set = ChangeSet::default();
        let new = NewRecord {
            id: id.clone(),
            project: &project,
            scope,
            title: &workstream_ref.name,
            content: &workstream_ref.name,
            label,
            expires_at: None,
        };
        change_set.create(&ctx.caller, new.draft(&ctx, &authorship)?);
        change_set.conflict_checks.push(
            workstream_ref
                .query(&ctx, &project)
                .push(" AND (owner = ? OR scope <> 'private')")
                .bind(&ctx.caller.principal),
        );
        change_set.stage_extra =
            Some(Box::new(move |txn, made| leases::stage_lock(txn, &action_id, &made[0])));
        change_set.commit(&ctx).await?;
        Record::get(&ctx, "name", &id).await
    });
    Ok(view(&ctx, workstream.await?))
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub struct NewLedgerEntry {
    /// An idempotency key. A session stores one entry for each key.
    pub key: String,
    pub role: LedgerRole,
    pub text: String,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct WorkstreamAppendRequest {
    /// The workstream's full id.
    pub id: String,
    /// Up to 100 ledger entries. Secrets are redacted, and long texts are truncated.
    pub entries: Vec<NewLedgerEntry>,
    /// For a session with no transcript: first add the prompts and replies that its hooks captured.
    #[serde(default)]
    pub observed: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WorkstreamAppendResponse {
    pub stored: usize,
}

async fn append(
    ctx: RequestContext,
    With(name, mut input): With<AgentSessionId, WorkstreamAppendRequest>,
) -> Result<WorkstreamAppendResponse> {
    rules::at_most("entries", input.entries.len(), MAX_OBSERVATIONS_PER_REQUEST)?;
    input.entries.iter().try_for_each(|entry| rules::short_text("entries.key", &entry.key))?;
    let session = name.record_id(&ctx.caller)?;
    let workstream = Record::<Workstream>::get(&ctx, "id", &input.id).await?;
    if !ctx.caller.may_change(&workstream.memory) {
        return Err(Error::forbidden("you may read this workstream, but not add to it"));
    }
    let authorship = Authorship::verify_whole_request(&ctx).await?;
    let project = workstream.project();
    let mut entries = Vec::new();
    let captured = Record::<Session>::load(&ctx, std::slice::from_ref(&session)).await?.pop();
    // An agent in this run may have worked in another project, or privately while the workstream is shared.
    // Then only its checkpoints go into the ledger.
    let is_unrelated = |it: &Record<Session>| {
        it.project().0 != project.0 || (it.scope() == Scope::Private && workstream.scope() != Scope::Private)
    };
    if captured.iter().any(is_unrelated) {
        input.entries.retain(|entry| entry.role == LedgerRole::Checkpoint);
    } else if let Some(observed) = captured.filter(|_| input.observed) {
        entries.extend(observed.observations(&ctx).await?.into_iter().filter_map(|observed_event| {
            let role = match observed_event.label.kind {
                ObservationKind::UserPrompt => LedgerRole::User,
                ObservationKind::Stop => LedgerRole::Assistant,
                _ => return None,
            };
            Some(NewLedgerEntry {
                text: observed_event.text().to_owned(),
                key: observed_event.memory.id,
                role,
            })
        }));
    }
    let mut drafts = Vec::new();
    for NewLedgerEntry { key, role, text } in entries.into_iter().chain(input.entries) {
        let content = observation::sanitize_text(&text);
        let title = format!("{}, {role}", name.agent);
        let id = record::derive_id(ctx.caller.tenant, "entry", &[&input.id, &session, &key]);
        let label = LedgerEntryLabel {
            workstream: input.id.clone(),
            role,
            agent: name.agent.clone(),
            session_id: name.session_id.clone(),
        };
        if !content.is_empty() {
            let new = NewRecord {
                id,
                project: &project,
                scope: workstream.scope(),
                title: &title,
                content: &content,
                label,
                expires_at: None,
            };
            drafts.push(new.draft(&ctx, &authorship)?);
        }
    }
    Ok(WorkstreamAppendResponse { stored: store_once(&ctx, drafts).await? })
}

/// Returns one line for each ledger entry after this session's own last entry. The ledger has one writer at a
/// time, so its entries are totally ordered.
pub(super) async fn unseen_entries(
    ctx: &RequestContext,
    workstream_id: &str,
    name: &AgentSessionId,
) -> Result<Vec<String>> {
    let entries =
        Record::<LedgerEntryLabel>::last_in_bucket(ctx, workstream_id, MAX_ENTRIES_INJECTED).await?;
    let own =
        entries.iter().rposition(|it| it.label.agent == name.agent && it.label.session_id == name.session_id);
    let line = |entry: &Record<LedgerEntryLabel>| {
        format!(
            "{}: {}",
            entry.memory.fields().title,
            one_line(&entry.memory.fields().content, INJECTED_ENTRY_BYTES)
        )
    };
    Ok(entries[own.map_or(0, |place| place + 1)..].iter().map(line).collect())
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WorkstreamListResponse {
    pub workstreams: Vec<WorkstreamView>,
    pub count: usize,
}

async fn list(
    ctx: RequestContext,
    With(place, limit): With<ProjectRef, ListLimit>,
) -> Result<WorkstreamListResponse> {
    let found =
        Record::<Workstream>::newest(&ctx, &place.resolve(&ctx)?, None, limit.page_size(&ctx)).await?;
    Ok(WorkstreamListResponse {
        count: found.len(),
        workstreams: found.into_iter().map(|it| view(&ctx, it)).collect(),
    })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LedgerEntry {
    pub id: String,
    pub role: LedgerRole,
    pub agent: String,
    pub session_id: String,
    pub owner: String,
    pub created_at: Time,
    pub text: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = WorkstreamLedger)]
pub struct WorkstreamLedgerResponse {
    /// The ledger's entries, oldest first.
    pub entries: Vec<LedgerEntry>,
    pub count: usize,
}

async fn ledger(
    ctx: RequestContext,
    With(place, With(workstream_ref, limit)): With<ProjectRef, With<WorkstreamRef, ListLimit>>,
) -> Result<WorkstreamLedgerResponse> {
    let project = place.resolve(&ctx)?;
    let workstream =
        workstream_ref.find(&ctx, &project).await?.ok_or_else(|| workstream_ref.not_found(&project))?;
    let show = |Record { memory, label: LedgerEntryLabel { role, agent, session_id, .. } }| {
        let owner = memory.state.owner;
        let fields = memory.state.fields;
        LedgerEntry {
            id: memory.id,
            role,
            agent,
            session_id,
            owner,
            created_at: fields.created_at.instant,
            text: fields.content,
        }
    };
    let entries =
        Record::<LedgerEntryLabel>::last_in_bucket(&ctx, &workstream.memory.id, limit.page_size(&ctx))
            .await?;
    Ok(WorkstreamLedgerResponse { count: entries.len(), entries: entries.into_iter().map(show).collect() })
}
