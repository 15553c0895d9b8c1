//! Lists end users, and exports or erases all that is held about one.

use ai_memory_core::error::Result;
use ai_memory_core::model::{MemoryView, Time, UserScope};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext};
use ai_memory_federation::replication::erasures::{self, Erasure, KEPT_DAYS};
use ai_memory_store::auth::secret_box::SecretBox;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::{IDS_PER_QUERY, Row, Sql};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{EXAMPLE_USER, UserParams};

pub const USER_LIST: OpId<UserListRequest, UserListResponse> = OpId::new("user_list");
pub const USER_EXPORT: OpId<UserParams, UserExport> = OpId::new("user_export");
pub const USER_ERASE: OpId<UserParams, ErasureReceipt> = OpId::new("user_erase");

/// None of these is an MCP tool, because a model should neither learn of other users nor erase one.
pub fn ops() -> Vec<Op> {
    let example = json!({ "user_id": EXAMPLE_USER });
    vec![
        Op::new(USER_LIST, Access::Read, "List the end users who have memories that you can read", list)
            .route(Method::Get, "/users")
            .command("users list", &[]),
        Op::new(
            USER_EXPORT,
            Access::Read,
            "Export all of an end user's memories, with their history and links",
            export,
        )
        .route(Method::Get, "/users/{user_id}/export")
        .for_users()
        .command("users export", &["user_id"])
        .example(example.clone()),
        Op::new(
            USER_ERASE,
            Access::Write,
            "Erase all of an end user's memories for good, at every site",
            erase,
        )
        .route(Method::Delete, "/users/{user_id}")
        .for_users()
        .command("users erase", &["user_id"])
        .example(example),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct UserListRequest {
    /// 100 by default.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UserListResponse {
    pub users: Vec<UserSummary>,
    pub count: usize,
    /// The cursor for the next page. Absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UserSummary {
    pub user_id: String,
    /// How many memories the user has, archived ones included.
    pub memories: i64,
    pub updated_at: Time,
}

async fn list(
    ctx: RequestContext,
    UserListRequest { limit, cursor }: UserListRequest,
) -> Result<UserListResponse> {
    let limit = ctx.page_size(limit, 100);
    let query = Sql::new(
        "SELECT user_id, COUNT(*) AS memories, MAX(updated_at) AS updated_at FROM memories \
         WHERE tenant_id = @tenant AND user_id > ?",
    );
    let query =
        ctx.caller.viewer().with_users(UserScope::All).restrict(query.bind(cursor.unwrap_or_default()));
    let summary = |row: &Row| {
        Ok(UserSummary {
            user_id: row.get("user_id")?,
            memories: row.get("memories")?,
            updated_at: row.time("updated_at")?,
        })
    };
    let query = query.push(" GROUP BY user_id ORDER BY user_id LIMIT ?").bind(limit + 1);
    let mut users = ctx.read().await?.map(query, summary).await?;
    let has_more = users.len() > limit;
    users.truncate(limit);
    let next_cursor = users.last().filter(|_| has_more).map(|last| last.user_id.clone());
    Ok(UserListResponse { count: users.len(), users, next_cursor })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UserExport {
    pub user_id: String,
    pub exported_at: Time,
    /// The user's memories, oldest first. Archived and expired ones are among them.
    pub memories: Vec<MemoryView>,
    /// The earlier versions of those memories.
    pub revisions: Vec<EarlierVersion>,
    pub links: Vec<Link>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct EarlierVersion {
    pub memory_id: String,
    pub updated_at: Time,
    #[serde(flatten)]
    pub fields: ai_memory_core::model::Fields,
}

async fn export(ctx: RequestContext, user: UserParams) -> Result<UserExport> {
    let conn = &mut ctx.app.db.read_consistently(ctx.caller.tenant).await?;
    let query = user.restrict(&ctx, memories::select()).push(" ORDER BY created_at, updated_at");
    let all = conn.map(query, memories::decode).await?;
    let viewer = ctx.caller.viewer();
    let mut earlier = Vec::new();
    for memory in all.iter().filter(|memory| memory.fields().version > 1 || memory.rivals.is_some()) {
        for version in revisions::page(conn, &memory.id, usize::MAX, 0).await?.into_iter().rev() {
            let updated_at = version.revision.date();
            let then = ai_memory_core::model::Audience::from_state(&version.revision.state);
            if version.id != memory.revision && viewer.is_in_audience(&then) {
                let mut fields = version.revision.state.fields;
                fields.metadata = fields.shown_metadata().into_owned();
                earlier.push(EarlierVersion { memory_id: version.memory_id, updated_at, fields });
            }
        }
    }
    let mut links = Vec::new();
    for some in all.chunks(IDS_PER_QUERY) {
        let query =
            Sql::new(links::SELECT).push(" AND source_id").in_list(some.iter().map(|memory| &memory.id));
        let query =
            query.push(" AND EXISTS (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = target_id");
        links.extend(conn.map(viewer.restrict(query).push(")"), links::decode).await?);
    }
    let memories = all.into_iter().map(Into::into).collect();
    Ok(UserExport { user_id: user.user_id, exported_at: Time::now(), memories, revisions: earlier, links })
}

/// What an erasure did. It does not name the user, so that it can be kept.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ErasureReceipt {
    /// The subject of the erasure's entry in the audit trail of each site.
    pub receipt_id: String,
    pub erased_at: Time,
    /// How many memories were erased at this site.
    pub memories: usize,
    /// The other sites. Each erases what it holds of the user when the erasure reaches it.
    pub peers: Vec<String>,
    /// Where the user's data may remain.
    pub not_covered: Vec<String>,
}

async fn erase(ctx: RequestContext, UserParams { user_id }: UserParams) -> Result<ErasureReceipt> {
    let app = &ctx.app;
    // A command that opens the store may lack the flags that give the daemon its peers.
    let mut peers = app.mesh.peers_of(ctx.caller.tenant);
    if !app.mesh.is_enabled() {
        let query =
            Sql::new("SELECT DISTINCT peer FROM peer_cursors WHERE tenant_id = @tenant ORDER BY peer");
        peers = ctx.read().await?.map(query, |row| row.get("peer")).await?;
    }
    let is_federated = app.mesh.is_enabled() || !peers.is_empty();
    let seal = if is_federated { erasures::site_seal(&app.writer)? } else { None };
    let for_peers = match seal {
        Some(_) => format!("what a site took while it was cut off for more than {KEPT_DAYS} days"),
        None => "what a cut-off site took meanwhile, because this site has no key of its own".to_owned(),
    };
    let only_own = !Erasure::asked_by(&ctx.caller, &user_id).covers_every_owner();
    let receipt_id = uuid::Uuid::new_v4().to_string();
    let (erased_at, memories) =
        ctx.execute(EraseUser { user_id: user_id.clone(), id: receipt_id.clone(), seal }).await?;
    app.indexes.forget_user(ctx.caller.tenant, &user_id);
    // The erasure has committed, and the periodic scrub makes up for a failure here.
    app.db.truncate_wal().await.ok();
    let not_covered = [
        Some("backups, exports and copies of the store that were made before now".to_owned()),
        Some("what was sent to an LLM, a remote embedder or a hook, or given to a client".to_owned()),
        Some("shared memories that mention the user; `purge` erases a text from those".to_owned()),
        app.db.is_postgres().then(|| "Postgres's dead rows until VACUUM, and its write-ahead log and standbys' archives".to_owned()),
        only_own.then(|| "what other principals hold about this user outside your projects; an admin can erase that too".to_owned()),
        (!peers.is_empty()).then_some(for_peers),
    ];
    Ok(ErasureReceipt {
        receipt_id,
        erased_at,
        memories,
        peers,
        not_covered: not_covered.into_iter().flatten().collect(),
    })
}

struct EraseUser {
    user_id: String,
    id: String,
    seal: Option<SecretBox>,
}

impl Command for EraseUser {
    type Outcome = (Time, usize);

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<(Time, usize)> {
        let stamp = txn.stamp();
        let erasure = Erasure::asked_by(caller, &self.user_id);
        Ok((stamp, erasure.carry_out(txn, caller.actor(), (&self.id, stamp), self.seal.as_ref()).await?))
    }
}
