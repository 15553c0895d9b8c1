//! How agents that do not trust each other take turns, hand over work and prove who said what.

mod action;
pub mod actions;
pub mod checkpoints;
pub mod edges;
pub mod frontier;
pub mod leases;
pub mod plan;
pub mod routines;
pub mod runs;
pub mod signals;
mod step;
mod template;
pub mod tending;
mod testimony;

use ai_memory_core::config::Config;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::secrets::Screen;
use ai_memory_core::model::{Object, rules};
use ai_memory_engine::app::Call;
use ai_memory_store::acl::quotas::Tally;
use ai_memory_store::auth::{Access, Caller, Meter};
use ai_memory_store::db::{Conn, Sql};
use ai_memory_store::journal::Commit;
use ai_memory_store::tables::coordination::{Body, Happening, Record};
use ai_memory_store::tables::homes::{Home, Origins};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

/// Begins the subject of an operation that is decided at a record's home.
pub const SUBJECT: &str = "record:";
const EXAMPLE_ID: &str = "3f8a1d6c-92b4-4e07-a5d3-6c1b7e90f248";

fn at_home_of(input: &Object, field: &str) -> Option<String> {
    Some(format!("{SUBJECT}{}", input.get(field)?.as_str()?))
}

pub async fn home_of(conn: &mut Conn, here: &str, id: &str) -> Result<Option<Home>> {
    let query = Sql::new("SELECT site FROM coordination WHERE tenant_id = @tenant AND id = ?").bind(id);
    let Some(origin) = conn.map(query, |row| row.get::<String>("site")).await?.pop() else { return Ok(None) };
    Ok(Some(Origins::load(conn, here).await?.home_of(&origin)))
}

async fn origins(commit: &mut Commit) -> Result<Origins> {
    let here = commit.site().to_owned();
    Origins::load(commit.conn(), &here).await
}

/// The record, which the caller may change here, and the epoch of its home.
async fn to_decide<B: Body>(
    commit: &mut Commit,
    caller: &Caller,
    field: &str,
    id: &str,
) -> Result<(Record<B>, i64)> {
    let record = Record::<B>::get(commit.conn(), caller, field, id).await?;
    caller.require_part_in(&record.namespace)?;
    let epoch = origins(commit).await?.epoch_here(&record.site)?;
    Ok((record, epoch))
}

fn require_maker<B: Body>(caller: &Caller, record: &Record<B>, deed: &str) -> Result<()> {
    let refusal = |_| {
        Error::forbidden(format!("only `{}`, who made the {}, or an admin may {deed}", record.owner, B::SORT))
    };
    if record.owner == caller.principal { Ok(()) } else { caller.require(Access::Admin).map_err(refusal) }
}

/// Writes new records of one namespace, within the caller's rights and quota.
async fn add<B: Body>(
    commit: &mut Commit,
    caller: &Caller,
    records: &[Record<B>],
    happening: Happening,
) -> Result<()> {
    let Some(Record { namespace, .. }) = records.first() else { return Ok(()) };
    caller.require_part_in(namespace)?;
    let bytes = Record::put_all(records, commit, &caller.principal, happening)?;
    Meter::charge(commit, caller, namespace, Tally { bytes, ..Tally::default() }).await
}

/// Holds a caller's JSON to the limits of metadata, and screens it for secrets.
fn check_json(screen: &mut Screen, field: &str, value: &mut Value) -> Result<()> {
    rules::object(field, &Object::from_iter([(String::new(), value.clone())]))?;
    screen.value(field, value)
}

fn empty() -> Value {
    Object::new().into()
}

/// Keeps an id that is made from a record's terms from giving them away.
fn nonce() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

fn screen_of(call: &Call) -> Screen {
    Screen::new(call.app.config.storage.secret_screen_mode)
}

/// The same call under a name from its input. That labels a caller with a credential, and never makes it another.
fn named(mut call: Call, field: &str, name: Option<&str>) -> Result<Call> {
    call.caller = call.caller.acting_as(&call.app.config, field, name.filter(|name| !name.is_empty()))?;
    Ok(call)
}

/// For a request that goes to another site, where the caller can no longer be named.
pub fn caller_named_in(config: &Config, caller: &Caller, input: &Object) -> Result<Caller> {
    let name_in = |field| Some((field, input.get(field)?.as_str().filter(|name| !name.is_empty())?));
    match ["holder", "claimed_by", "resolved_by"].into_iter().find_map(name_in) {
        Some((field, name)) => caller.acting_as(config, field, Some(name)),
        None => Ok(caller.clone()),
    }
}

/// The namespaces that the caller reads, of those with a record that meets the conditions which `narrow` adds.
async fn readable_namespaces(
    conn: &mut Conn,
    caller: &Caller,
    narrow: impl FnOnce(Sql) -> Sql,
) -> Result<Vec<String>> {
    let query = narrow(Sql::new("SELECT DISTINCT born_in FROM coordination WHERE tenant_id = @tenant"));
    let mut namespaces = conn.map(query, |row| row.get::<String>("born_in")).await?;
    namespaces.retain(|namespace| caller.reads_in(namespace));
    Ok(namespaces)
}

/// `query` is from [`Record::select`].
async fn newest<B: Body>(call: &Call, query: Sql, limit: Option<usize>) -> Result<Vec<Record<B>>> {
    let query = query.push(" ORDER BY created_at DESC, id LIMIT ?").bind(call.page_size(limit, 50));
    let mut records = Record::all(&mut call.read().await?, query).await?;
    records.retain(|record| record.is_for(&call.caller));
    Ok(records)
}

#[derive(Deserialize, ToSchema)]
struct ById {
    /// Its whole id.
    id: String,
}

#[derive(Deserialize, ToSchema)]
struct Listing {
    /// Exactly this one.
    namespace: String,
    /// How many, at most.
    limit: Option<usize>,
}

impl Listing {
    /// Newest first. `narrow` adds conditions.
    async fn of<B: Body>(&self, call: &Call, narrow: impl FnOnce(Sql) -> Sql) -> Result<Vec<Record<B>>> {
        rules::namespace("namespace", &self.namespace)?;
        newest(call, narrow(Record::<B>::select().push(" AND born_in = ?").bind(&self.namespace)), self.limit)
            .await
    }
}
