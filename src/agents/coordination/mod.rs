//! Coordination between agents that do not trust each other: actions, leases, checkpoints, routines and
//! signed signals.

mod action;
pub mod action_graph;
pub mod actions;
pub mod checkpoints;
pub mod edges;
pub mod frontier;
pub mod leases;
pub mod routines;
pub mod runs;
pub mod signals;
mod signing;
pub mod sweep;
mod template;
pub mod update;

use ai_memory_core::config::Config;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::SecretScreen;
use ai_memory_core::model::{Object, rules};
use ai_memory_engine::app::RequestContext;
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::{Access, Caller, QuotaMeter};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{Body, CoordinationEvent, Record};
use ai_memory_store::tables::homes::{Home, OriginHomes};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

/// The prefix of the home subject of an operation that must run at a coordination record's home site. The
/// record's id follows it.
pub const HOME_SUBJECT_PREFIX: &str = "record:";
const EXAMPLE_ID: &str = "3f8a1d6c-92b4-4e07-a5d3-6c1b7e90f248";

fn home_subject(input: &Object, field: &str) -> Option<String> {
    Some(format!("{HOME_SUBJECT_PREFIX}{}", input.get(field)?.as_str()?))
}

/// Finds the home site of the coordination record `id`. Returns `None` if there is no such record.
pub async fn find_home(conn: &mut Conn, here: &str, id: &str) -> Result<Option<Home>> {
    let query = Sql::new("SELECT site FROM coordination WHERE tenant_id = @tenant AND id = ?").bind(id);
    let Some(origin) = conn.map(query, |row| row.get::<String>("site")).await?.pop() else { return Ok(None) };
    Ok(Some(OriginHomes::load(conn, here).await?.home_of(&origin)))
}

async fn load_origins(txn: &mut WriteTxn) -> Result<OriginHomes> {
    let here = txn.site().to_owned();
    OriginHomes::load(txn.conn(), &here).await
}

/// Loads a record, and checks that the caller may write in its namespace and that this site is its home. Also
/// returns the home's epoch.
async fn load_for_update<B: Body>(
    txn: &mut WriteTxn,
    caller: &Caller,
    field: &str,
    id: &str,
) -> Result<(Record<B>, i64)> {
    let record = Record::<B>::get(txn.conn(), caller, field, id).await?;
    caller.require_can_contribute(&record.namespace)?;
    let epoch = load_origins(txn).await?.epoch_here(&record.site)?;
    Ok((record, epoch))
}

/// Fails unless the caller created the record or is an admin. `action` completes the error message.
fn require_creator<B: Body>(caller: &Caller, record: &Record<B>, action: &str) -> Result<()> {
    let refusal = |_| {
        Error::forbidden(format!(
            "only `{}`, who made the {}, or an admin may {action}",
            record.owner,
            B::KIND
        ))
    };
    if record.owner == caller.principal { Ok(()) } else { caller.require(Access::Admin).map_err(refusal) }
}

/// Inserts new records, which must share one namespace, after authorizing the caller. Their size is charged
/// to the caller's quota.
async fn insert_records<B: Body>(
    txn: &mut WriteTxn,
    caller: &Caller,
    records: &[Record<B>],
    happening: CoordinationEvent,
) -> Result<()> {
    let Some(Record { namespace, .. }) = records.first() else { return Ok(()) };
    caller.require_can_contribute(namespace)?;
    let bytes = Record::put_all(records, txn, &caller.principal, happening)?;
    QuotaMeter::charge(txn, caller, namespace, UsageCounts { bytes, ..UsageCounts::default() }).await
}

/// Validates caller-supplied JSON against the limits for metadata, and screens it for secrets.
fn check_json(screen: &mut SecretScreen, field: &str, value: &mut Value) -> Result<()> {
    rules::object(field, &Object::from_iter([(String::new(), value.clone())]))?;
    screen.value(field, value)
}

fn empty_object() -> Value {
    Object::new().into()
}

/// Returns a random salt, so that a record's contents cannot be guessed from an id that is their hash.
fn nonce() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

fn secret_screen(ctx: &RequestContext) -> SecretScreen {
    SecretScreen::new(ctx.app.config.storage.secret_screen_mode)
}

/// Returns the context with the agent name that the request gave. For a caller with a credential the name is
/// only a label, and never changes the principal.
fn with_agent_name(mut ctx: RequestContext, field: &str, name: Option<&str>) -> Result<RequestContext> {
    ctx.caller = ctx.caller.acting_as(&ctx.app.config, field, name.filter(|name| !name.is_empty()))?;
    Ok(ctx)
}

/// Applies the agent name in `input` to the caller before a request is forwarded, because the receiving site
/// can no longer rename the caller.
pub fn caller_for_forwarding(config: &Config, caller: &Caller, input: &Object) -> Result<Caller> {
    let name_in = |field| Some((field, input.get(field)?.as_str().filter(|name| !name.is_empty())?));
    match ["holder", "claimed_by", "resolved_by"].into_iter().find_map(name_in) {
        Some((field, name)) => caller.acting_as(config, field, Some(name)),
        None => Ok(caller.clone()),
    }
}

/// Returns the namespaces that the caller may read and that have a record matching the conditions which
/// `narrow` adds.
async fn readable_namespaces(
    conn: &mut Conn,
    caller: &Caller,
    narrow: impl FnOnce(Sql) -> Sql,
) -> Result<Vec<String>> {
    let query = narrow(Sql::new("SELECT DISTINCT born_in FROM coordination WHERE tenant_id = @tenant"));
    let mut namespaces = conn.map(query, |row| row.get::<String>("born_in")).await?;
    namespaces.retain(|namespace| caller.can_read_namespace(namespace));
    Ok(namespaces)
}

/// Loads a page of the newest records that match `query`, and keeps those that the caller may see. `query`
/// must extend [`Record::select`].
async fn load_newest<B: Body>(
    ctx: &RequestContext,
    query: Sql,
    limit: Option<usize>,
) -> Result<Vec<Record<B>>> {
    let query = query.push(" ORDER BY created_at DESC, id LIMIT ?").bind(ctx.page_size(limit, 50));
    let mut records = Record::all(&mut ctx.read().await?, query).await?;
    records.retain(|record| record.is_visible_to(&ctx.caller));
    Ok(records)
}

#[derive(Deserialize, ToSchema)]
pub struct RecordIdRequest {
    /// The full id, not a prefix.
    id: String,
}

#[derive(Deserialize, ToSchema)]
pub struct NamespaceListRequest {
    /// The exact namespace to list.
    namespace: String,
    /// The most results to return.
    limit: Option<usize>,
}

impl NamespaceListRequest {
    /// Loads the namespace's records, newest first. `narrow` adds conditions to the query.
    async fn load<B: Body>(
        &self,
        ctx: &RequestContext,
        narrow: impl FnOnce(Sql) -> Sql,
    ) -> Result<Vec<Record<B>>> {
        rules::namespace("namespace", &self.namespace)?;
        load_newest(
            ctx,
            narrow(Record::<B>::select().push(" AND born_in = ?").bind(&self.namespace)),
            self.limit,
        )
        .await
    }
}
