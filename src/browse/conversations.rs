//! Lists the projects that have activity, and the conversations that their memories came from.

use std::collections::BTreeMap;

use ai_memory_agents::sessions::{
    EXAMPLE_PROJECT, Project, ProjectRef, is_own_or_shared, with_project_options,
};
use ai_memory_core::error::Result;
use ai_memory_core::model::{MINED_FAMILY, Memory, Provenance, RECORD_FAMILY_PREFIX, Time, metadata, rules};
use ai_memory_engine::app::{Method, NoInput, Op, OpId, RequestContext, With};
use ai_memory_store::auth::Access;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::memories;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

/// `conversation_list` reads up to this many of the newest first turns, and as many of the newest notes.
const MAX_READ: usize = 1000;
const MAX_TURNS: usize = 1000;

pub const PROJECT_ACTIVITY: OpId<NoInput, ProjectActivityResponse> = OpId::new("project_activity");
pub const CONVERSATION_LIST: OpId<ProjectRef, ConversationListResponse> = OpId::new("conversation_list");
pub const CONVERSATION_GET: OpId<With<ProjectRef, ConversationGetRequest>, ConversationGetResponse> =
    OpId::new("conversation_get");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(
            PROJECT_ACTIVITY,
            Access::Read,
            "List the projects with sessions, handoffs, proposals or chats",
            projects,
        )
        .route(Method::Get, "/sessions/projects"),
        with_project_options(Op::new(
            CONVERSATION_LIST,
            Access::Read,
            "List the conversations that were mined or extracted",
            list,
        ))
        .route(Method::Get, "/conversations")
        .example(json!({ "project": EXAMPLE_PROJECT })),
        with_project_options(Op::new(
            CONVERSATION_GET,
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
pub struct ProjectActivityResponse {
    /// The projects, most recently changed first.
    projects: Vec<ProjectActivity>,
}

async fn projects(ctx: RequestContext, _: NoInput) -> Result<ProjectActivityResponse> {
    let states = ["session:open", "session:ended", "handoff:open", "proposal:pending"];
    let families = states.map(|state| format!("{RECORD_FAMILY_PREFIX}{state}"));
    let query = Sql::new(
        "SELECT namespace, family, COUNT(*) AS count, MAX(updated_at) AS changed_at FROM memories \
         WHERE tenant_id = @tenant AND family",
    );
    let query = query.in_list(families.iter().map(String::as_str).chain([MINED_FAMILY]));
    let query = ctx.caller.viewer().restrict(memories::live(query, Time::now())).push(" GROUP BY 1, 2");
    let mut projects = BTreeMap::<String, ProjectActivity>::new();
    for row in ctx.read().await?.all(query).await? {
        let Project(name) = Project::from_namespace(row.get("namespace")?);
        let family = row.get::<&str>("family")?;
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
    Ok(ProjectActivityResponse { projects })
}

#[derive(Serialize, ToSchema)]
struct Conversation {
    conversation_id: String,
    title: Option<String>,
    /// The tool that the conversation came from, such as `claude-code`.
    source: Option<String>,
    started_at: Time,
    /// Whether the conversation's turns are stored.
    is_mined: bool,
    notes: usize,
}

#[derive(Serialize, ToSchema)]
pub struct ConversationListResponse {
    /// The conversations, newest first.
    conversations: Vec<Conversation>,
}

fn select_in_project(ctx: &RequestContext, Project(name): &Project) -> Sql {
    ctx.caller
        .viewer()
        .restrict(memories::live(memories::select(), Time::now()))
        .push(" AND namespace = ?")
        .bind(name)
}

fn turn_number(memory: &Memory) -> Option<u64> {
    memory
        .fields()
        .metadata
        .get("turn")
        .filter(|_| memory.fields().family().as_deref() == Some(MINED_FAMILY))?
        .as_u64()
}

async fn list(ctx: RequestContext, project_ref: ProjectRef) -> Result<ConversationListResponse> {
    let all = select_in_project(&ctx, &project_ref.resolve(&ctx)?);
    // Find each conversation's first turn by a text match on its JSON. Metadata keys are stored in sorted
    // order, and `turn` is a mined turn's last key, so `}` follows its value.
    let openings = memories::state_contains(memories::of_family(all.clone(), MINED_FAMILY), r#""turn":1}"#);
    let notes = memories::state_contains(
        all.push(" AND COALESCE(family, '') <> ?").bind(MINED_FAMILY),
        r#""conversation_id":"#,
    );
    let mut conn = ctx.read().await?;
    let mut by_id = BTreeMap::new();
    for query in [openings, notes] {
        let found = conn
            .map(query.push(" ORDER BY created_at DESC LIMIT ?").bind(MAX_READ), memories::decode)
            .await?;
        for memory in found.iter().filter(|memory| is_own_or_shared(&ctx.caller, memory)) {
            let Provenance {
                conversation_id: Some(conversation_id),
                conversation: title,
                mined_from: source,
                ..
            } = Provenance::from_fields(memory.fields())
            else {
                continue;
            };
            let started_at = memory.fields().created_at.instant;
            let is_mined = turn_number(memory).is_some();
            let known = by_id.entry(conversation_id.clone());
            let known = known.or_insert(Conversation {
                conversation_id,
                title,
                source,
                started_at,
                is_mined,
                notes: 0,
            });
            known.started_at = known.started_at.min(started_at);
            known.notes += usize::from(!is_mined);
        }
    }
    let mut conversations = Vec::from_iter(by_id.into_values());
    conversations.sort_by_key(|conversation| std::cmp::Reverse(conversation.started_at));
    Ok(ConversationListResponse { conversations })
}

#[derive(Deserialize, ToSchema)]
pub struct ConversationGetRequest {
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
pub struct ConversationGetResponse {
    /// The conversation's first 1000 turns. A long turn is split into parts.
    turns: Vec<MinedTurn>,
}

async fn get(
    ctx: RequestContext,
    With(project_ref, ConversationGetRequest { conversation_id }): With<ProjectRef, ConversationGetRequest>,
) -> Result<ConversationGetResponse> {
    rules::text("conversation_id", &conversation_id, 512)?;
    let query = memories::of_family(select_in_project(&ctx, &project_ref.resolve(&ctx)?), MINED_FAMILY);
    let query = memories::state_contains(query, &format!(r#""conversation_id":{}"#, json!(conversation_id)));
    let query = query.push(" ORDER BY created_at, updated_at LIMIT ?").bind(MAX_TURNS);
    let mut found = ctx.read().await?.map(query, memories::decode).await?;
    found.retain(|memory| is_own_or_shared(&ctx.caller, memory));
    found.sort_by_key(turn_number);
    let turn = |memory: &Memory| {
        let fields = memory.fields();
        let speaker = metadata::SPEAKER
            .text(&fields.metadata)
            .or(metadata::ROLE.text(&fields.metadata))
            .unwrap_or_default();
        MinedTurn {
            id: memory.id.clone(),
            speaker: speaker.to_owned(),
            text: fields.content.clone(),
            said_at: fields.created_at.instant,
        }
    };
    Ok(ConversationGetResponse { turns: found.iter().map(turn).collect() })
}
