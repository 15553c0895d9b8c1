//! The projects that have a past, and the conversations that their memories came from.

use std::collections::BTreeMap;

use ai_memory_agents::sessions::{EXAMPLE_PROJECT, Place, Project, concerns, placed};
use ai_memory_core::error::Result;
use ai_memory_core::model::{MINED_FAMILY, Memory, Provenance, RECORD_FAMILIES, Time, rules};
use ai_memory_engine::app::{Call, Method, Nothing, Op, With};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

/// Of the newest opening turns, and as many of the newest notes.
const MAX_READ: usize = 1000;
const MAX_TURNS: usize = 1000;

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            "project_activity",
            Access::Read,
            "List the projects with sessions, handoffs, proposals or chats",
            projects,
        )
        .route(Method::Get, "/sessions/projects"),
        placed(Op::new(
            "conversation_list",
            Access::Read,
            "List the conversations that were mined or extracted",
            list,
        ))
        .route(Method::Get, "/conversations")
        .example(json!({ "project": EXAMPLE_PROJECT })),
        placed(Op::new(
            "conversation_get",
            Access::Read,
            "Read the mined turns of a conversation, in order",
            get,
        ))
        .route(Method::Get, "/conversations/turns")
        .example(json!({ "project": EXAMPLE_PROJECT, "conversation_id": "c-17" })),
    ]
}

#[derive(Default, Serialize, ToSchema)]
struct ProjectActivity {
    project: String,
    sessions: i64,
    open_handoffs: i64,
    pending_proposals: i64,
    mined_turns: i64,
    changed_at: Time,
}

#[derive(Serialize, ToSchema)]
struct ActiveProjects {
    /// The last changed first.
    projects: Vec<ProjectActivity>,
}

async fn projects(call: Call, _: Nothing) -> Result<ActiveProjects> {
    let shelves = ["session:open", "session:ended", "handoff:open", "proposal:pending"];
    let families = shelves.map(|shelf| format!("{RECORD_FAMILIES}{shelf}"));
    let query = Sql::new(
        "SELECT namespace, family, COUNT(*) AS count, MAX(updated_at) AS changed_at FROM memories \
         WHERE tenant_id = @tenant AND family",
    );
    let query = query.within(families.iter().map(String::as_str).chain([MINED_FAMILY]));
    let query = call.caller.viewer().restrict(memories::live(query, Time::now())).push(" GROUP BY 1, 2");
    let mut projects = BTreeMap::<String, ProjectActivity>::new();
    for row in call.read().await?.all(query).await? {
        let (Project(name), family) = (Project::behind(row.get("namespace")?), row.get::<&str>("family")?);
        let project = projects.entry(name.clone()).or_default();
        (project.project, project.changed_at) = (name, project.changed_at.max(row.time("changed_at")?));
        *match families.iter().position(|known| known == family) {
            Some(0 | 1) => &mut project.sessions,
            Some(2) => &mut project.open_handoffs,
            Some(_) => &mut project.pending_proposals,
            None => &mut project.mined_turns,
        } += row.get::<i64>("count")?;
    }
    let mut projects = Vec::from_iter(projects.into_values());
    projects.sort_by_key(|project| std::cmp::Reverse(project.changed_at));
    Ok(ActiveProjects { projects })
}

#[derive(Serialize, ToSchema)]
struct Conversation {
    conversation_id: String,
    title: Option<String>,
    /// Such as `claude-code`.
    source: Option<String>,
    started_at: Time,
    /// Whether its turns are stored.
    is_mined: bool,
    notes: usize,
}

#[derive(Serialize, ToSchema)]
struct Conversations {
    /// Newest first.
    conversations: Vec<Conversation>,
}

fn in_project(call: &Call, Project(name): &Project) -> Sql {
    call.caller
        .viewer()
        .restrict(memories::live(memories::select(), Time::now()))
        .push(" AND namespace = ?")
        .bind(name)
}

fn turn_of(memory: &Memory) -> Option<u64> {
    memory
        .fields()
        .metadata
        .get("turn")
        .filter(|_| memory.fields().family().as_deref() == Some(MINED_FAMILY))?
        .as_u64()
}

async fn list(call: Call, place: Place) -> Result<Conversations> {
    let all = in_project(&call, &place.resolve(&call)?);
    // Members are stored by name, and `turn` is the last that a mined turn has.
    let openings = memories::mentioning(memories::of_family(all.clone(), MINED_FAMILY), r#""turn":1}"#);
    let notes = memories::mentioning(
        all.push(" AND COALESCE(family, '') <> ?").bind(MINED_FAMILY),
        r#""conversation_id":"#,
    );
    let (mut conn, mut by_id) = (call.read().await?, BTreeMap::new());
    for query in [openings, notes] {
        let found = conn
            .map(query.push(" ORDER BY created_at DESC LIMIT ?").bind(MAX_READ), memories::decode)
            .await?;
        for memory in found.iter().filter(|memory| concerns(&call.caller, memory)) {
            let Provenance {
                conversation_id: Some(conversation_id),
                conversation: title,
                mined_from: source,
            } = Provenance::of(memory.fields())
            else {
                continue;
            };
            let (started_at, is_mined) = (memory.fields().created_at.instant, turn_of(memory).is_some());
            let known = by_id.entry(conversation_id.clone());
            let known = known.or_insert(Conversation {
                conversation_id,
                title,
                source,
                started_at,
                is_mined,
                notes: 0,
            });
            (known.started_at, known.notes) =
                (known.started_at.min(started_at), known.notes + usize::from(!is_mined));
        }
    }
    let mut conversations = Vec::from_iter(by_id.into_values());
    conversations.sort_by_key(|conversation| std::cmp::Reverse(conversation.started_at));
    Ok(Conversations { conversations })
}

#[derive(Deserialize, ToSchema)]
struct Which {
    conversation_id: String,
}

#[derive(Serialize, ToSchema)]
struct MinedTurn {
    id: String,
    speaker: String,
    text: String,
    said_at: Time,
}

#[derive(Serialize, ToSchema)]
struct MinedTurns {
    /// The first 1000. A long turn comes in parts.
    turns: Vec<MinedTurn>,
}

async fn get(call: Call, With(place, Which { conversation_id }): With<Place, Which>) -> Result<MinedTurns> {
    rules::text("conversation_id", &conversation_id, 512)?;
    let query = memories::of_family(in_project(&call, &place.resolve(&call)?), MINED_FAMILY);
    let query = memories::mentioning(query, &format!(r#""conversation_id":{}"#, json!(conversation_id)));
    let query = query.push(" ORDER BY created_at, updated_at LIMIT ?").bind(MAX_TURNS);
    let mut found = call.read().await?.map(query, memories::decode).await?;
    found.retain(|memory| concerns(&call.caller, memory));
    found.sort_by_key(turn_of);
    let turn = |memory: &Memory| {
        let fields = memory.fields();
        let speaker = fields.metadata_text("speaker").or(fields.metadata_text("role")).unwrap_or_default();
        MinedTurn {
            id: memory.id.clone(),
            speaker: speaker.to_owned(),
            text: fields.content.clone(),
            said_at: fields.created_at.instant,
        }
    };
    Ok(MinedTurns { turns: found.iter().map(turn).collect() })
}
