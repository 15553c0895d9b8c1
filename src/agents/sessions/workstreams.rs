//! A line of work that outlives any one agent's session. Its ledger has one writer at a time, who holds the
//! lease of an action that is made with it.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Scope, Time, one_line, rules};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op, With};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::listing::Limit;
use super::observation::{self, ObservationKind};
use super::observing::{MAX_PER_REQUEST, store_once};
use super::place::{Place, Project};
use super::record::{self, Label, NewRecord, Record};
use super::session::{Session, SessionName};
use super::{EXAMPLE_ID, EXAMPLE_PROJECT, placed, until_it_lands};
use crate::coordination::leases;

const LEASE_SECS: u32 = 90;
const MAX_ENTRIES_INJECTED: usize = 100;
const INJECTED_ENTRY_BYTES: usize = 700;

pub fn ops() -> Vec<Op> {
    let entry = json!({ "key": "1", "role": "user", "text": "Round the tax once." });
    vec![
        placed(Op::new("workstream_open", Access::Write, "Find a workstream by its name, or make it", open))
            .route(Method::Post, "/workstreams")
            .authoring(Authoring::Edits)
            .example(json!({ "project": EXAMPLE_PROJECT, "name": "refunds" })),
        Op::new("workstream_append", Access::Write, "Add to a workstream's ledger, each entry once", append)
            .route(Method::Post, "/workstreams/{id}/ledger")
            .authoring(Authoring::Edits)
            .example(json!({ "id": EXAMPLE_ID, "agent": "codex", "session_id": "a41f", "entries": [entry] })),
        placed(Op::new("workstream_list", Access::Read, "List a project's workstreams", list))
            .route(Method::Get, "/workstreams")
            .command("workstreams list", &[])
            .example(json!({ "project": EXAMPLE_PROJECT })),
        placed(Op::new("workstream_ledger", Access::Read, "Read the end of a workstream's ledger", ledger))
            .route(Method::Get, "/workstreams/ledger")
            .command("workstreams show", &["name"])
            .example(json!({ "project": EXAMPLE_PROJECT, "name": "refunds" })),
    ]
}

#[derive(Clone, Serialize, Deserialize)]
struct Workstream {
    action_id: String,
}

impl Label for Workstream {
    const SORT: &str = "workstream";
    const PRIORITY: u8 = 5;

    fn shelf(&self) -> &str {
        "open"
    }
}

words! {
    LedgerRole { User, Assistant, Checkpoint }
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    workstream: String,
    role: LedgerRole,
    agent: String,
    session_id: String,
}

impl Label for Entry {
    /// As observations are, so that `query` searches it.
    const SORT: &str = "log";
    const PRIORITY: u8 = 6;

    fn shelf(&self) -> &str {
        &self.workstream
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Workstream)]
struct WorkstreamView {
    id: String,
    name: String,
    project: String,
    owner: String,
    created_at: Time,
    /// The action whose exclusive lease its one writer holds.
    action_id: String,
    /// How long to take that lease for.
    lease_secs: u32,
}

fn view(call: &Call, workstream: Record<Workstream>) -> WorkstreamView {
    let (project, Record { memory, label }) = (workstream.project().0, workstream);
    WorkstreamView {
        id: memory.id,
        created_at: memory.state.fields.created_at.instant,
        name: memory.state.fields.title,
        project,
        owner: memory.state.owner,
        action_id: label.action_id,
        lease_secs: LEASE_SECS.min(call.app.config.coordination.max_lease_secs),
    }
}

#[derive(Deserialize, ToSchema)]
struct Named {
    /// The workstream's.
    name: String,
}

impl Named {
    fn query(&self, call: &Call, project: &Project) -> ai_memory_store::db::Sql {
        let query =
            Record::<Workstream>::in_project(record::visible(call, memories::select()), project, None);
        query.push(" AND title_key = ?").bind(memories::title_key(&project.backstage(), &self.name))
    }

    /// If two sites have made one, the first.
    async fn find(&self, call: &Call, project: &Project) -> Result<Option<Record<Workstream>>> {
        rules::short_text("name", &self.name)?;
        Ok(Record::all(call, self.query(call, project).push(" ORDER BY created_at DESC")).await?.pop())
    }

    fn missing(&self, project: &Project) -> Error {
        Error::not_found(format_args!("the workstream `{}` of `{}`", self.name, project.0))
    }
}

#[derive(Deserialize, ToSchema)]
struct Opening {
    /// `true` refuses one that is there, and `false` one that is not.
    new: Option<bool>,
}

async fn open(
    call: Call,
    With(place, With(named, With(opening, sharing))): With<
        Place,
        With<Named, With<Opening, super::place::Sharing>>,
    >,
) -> Result<WorkstreamView> {
    let (project, authorship) =
        (place.resolve(&call)?, Authorship::of_whole_request(&call, "workstream_open").await?);
    match (named.find(&call, &project).await?, opening.new) {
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
        (None, Some(false)) => return Err(named.missing(&project)),
        _ => {}
    }
    let workstream = until_it_lands(|| async {
        if let Some(found) = named.find(&call, &project).await? {
            return Ok(found);
        }
        let [id, action_id] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
        let (label, scope, mut bundle) = (
            Workstream { action_id: action_id.clone() },
            project.scope(&call, sharing.is_private()),
            Bundle::default(),
        );
        let new = NewRecord {
            id: id.clone(),
            project: &project,
            scope,
            title: &named.name,
            content: &named.name,
            label,
            expires_at: None,
        };
        bundle.create(&call.caller, new.draft(&call, &authorship)?);
        bundle.vacancies.push(
            named
                .query(&call, &project)
                .push(" AND (owner = ? OR scope <> 'private')")
                .bind(&call.caller.principal),
        );
        bundle.sequel = Some(Box::new(move |commit, made| leases::stage_lock(commit, &action_id, &made[0])));
        bundle.commit(&call).await?;
        Record::get(&call, "name", &id).await
    });
    Ok(view(&call, workstream.await?))
}

#[derive(Deserialize, ToSchema)]
struct NewEntry {
    /// Within its session, an entry with this key is stored once.
    key: String,
    role: LedgerRole,
    text: String,
}

#[derive(Deserialize, ToSchema)]
struct Appending {
    /// The workstream's whole id.
    id: String,
    /// Up to 100. Secrets are redacted, and long texts cut.
    entries: Vec<NewEntry>,
    /// For a session with no transcript: first add the prompts and replies that its hooks captured.
    #[serde(default)]
    observed: bool,
}

#[derive(Serialize, ToSchema)]
struct Appended {
    stored: usize,
}

async fn append(call: Call, With(name, mut input): With<SessionName, Appending>) -> Result<Appended> {
    rules::at_most("entries", input.entries.len(), MAX_PER_REQUEST)?;
    input.entries.iter().try_for_each(|entry| rules::short_text("entries.key", &entry.key))?;
    let (session, workstream) =
        (name.record_id(&call.caller)?, Record::<Workstream>::get(&call, "id", &input.id).await?);
    if !call.caller.may_change(&workstream.memory) {
        return Err(Error::forbidden("you may read this workstream, but not add to it"));
    }
    let (authorship, project, mut entries) =
        (Authorship::of_whole_request(&call, "workstream_append").await?, workstream.project(), Vec::new());
    let captured = Record::<Session>::load(&call, std::slice::from_ref(&session)).await?.pop();
    // An agent within the run may have worked on something else, or in private.
    let is_apart = |it: &Record<Session>| {
        it.project().0 != project.0 || (it.scope() == Scope::Private && workstream.scope() != Scope::Private)
    };
    if captured.iter().any(is_apart) {
        input.entries.retain(|entry| entry.role == LedgerRole::Checkpoint);
    } else if let Some(observed) = captured.filter(|_| input.observed) {
        entries.extend(observed.observations(&call).await?.into_iter().filter_map(|seen| {
            let role = match seen.label.kind {
                ObservationKind::UserPrompt => LedgerRole::User,
                ObservationKind::Stop => LedgerRole::Assistant,
                _ => return None,
            };
            Some(NewEntry { text: seen.text().to_owned(), key: seen.memory.id, role })
        }));
    }
    let mut drafts = Vec::new();
    for NewEntry { key, role, text } in entries.into_iter().chain(input.entries) {
        let (content, title) = (observation::prose(&text), format!("{}, {role}", name.agent));
        let id = record::id_from(call.caller.tenant, "entry", &[&input.id, &session, &key]);
        let label = Entry {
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
            drafts.push(new.draft(&call, &authorship)?);
        }
    }
    Ok(Appended { stored: store_once(&call, drafts).await? })
}

/// One line for each entry since this session's own last. Having one writer, the ledger is a line.
pub(super) async fn unseen(call: &Call, workstream_id: &str, name: &SessionName) -> Result<Vec<String>> {
    let entries = Record::<Entry>::last_on(call, workstream_id, MAX_ENTRIES_INJECTED).await?;
    let own =
        entries.iter().rposition(|it| it.label.agent == name.agent && it.label.session_id == name.session_id);
    let line = |entry: &Record<Entry>| {
        format!(
            "{}: {}",
            entry.memory.fields().title,
            one_line(&entry.memory.fields().content, INJECTED_ENTRY_BYTES)
        )
    };
    Ok(entries[own.map_or(0, |place| place + 1)..].iter().map(line).collect())
}

#[derive(Serialize, ToSchema)]
struct Workstreams {
    workstreams: Vec<WorkstreamView>,
    count: usize,
}

async fn list(call: Call, With(place, limit): With<Place, Limit>) -> Result<Workstreams> {
    let found =
        Record::<Workstream>::newest(&call, &place.resolve(&call)?, None, limit.within(&call)).await?;
    Ok(Workstreams { count: found.len(), workstreams: found.into_iter().map(|it| view(&call, it)).collect() })
}

#[derive(Serialize, ToSchema)]
struct LedgerEntry {
    id: String,
    role: LedgerRole,
    agent: String,
    session_id: String,
    owner: String,
    created_at: Time,
    text: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WorkstreamLedger)]
struct Ledger {
    /// Oldest first.
    entries: Vec<LedgerEntry>,
    count: usize,
}

async fn ledger(
    call: Call,
    With(place, With(named, limit)): With<Place, With<Named, Limit>>,
) -> Result<Ledger> {
    let project = place.resolve(&call)?;
    let workstream = named.find(&call, &project).await?.ok_or_else(|| named.missing(&project))?;
    let show = |Record { memory, label: Entry { role, agent, session_id, .. } }| {
        let (owner, fields) = (memory.state.owner, memory.state.fields);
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
    let entries = Record::<Entry>::last_on(&call, &workstream.memory.id, limit.within(&call)).await?;
    Ok(Ledger { count: entries.len(), entries: entries.into_iter().map(show).collect() })
}
