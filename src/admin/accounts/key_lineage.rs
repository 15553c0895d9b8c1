//! Key lineage: replaces an agent's signing key through a record that the old key or a recovery key has
//! signed.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext, With};
use ai_memory_store::auth::signing::attestation;
use ai_memory_store::auth::signing::keys::{self, Keyring};
use ai_memory_store::auth::signing::lineage::{self, Lineage, Record, Step};
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::homes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

const MAX_RECORDS: i64 = 1000;

pub const KEY_LINEAGE: OpId<KeyLineageRequest, KeyLineageResponse> = OpId::new("key_lineage");
pub const KEY_LINEAGE_ADD: OpId<With<KeyLineageRequest, KeyLineageAddRequest>, KeyLineageResponse> =
    OpId::new("key_lineage_add");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(KEY_LINEAGE, Access::Read, "Check and list the succession of an agent's signing keys", show)
            .route(Method::Get, "/agents/{agent_id}/lineage")
            .command("agents lineage", &[])
            .example(json!({ "agent_id": "scribe" })),
        Op::new(
            KEY_LINEAGE_ADD,
            Access::Write,
            "Add a signed record to the succession of an agent's keys",
            add,
        )
        .route(Method::Post, "/agents/{agent_id}/lineage")
        .created()
        .at_home(|input| input.get("agent_id")?.as_str().map(home_subject))
        .example(json!({
            "agent_id": "scribe",
            "step": "genesis",
            "pubkey": "B2azbkUqw_uKzv5Q7umqb6GcyNuh2Eu2fjFORDFkeSA",
            "signature": "<base64>",
        })),
    ]
}

/// The home subject of an agent's lineage. Only its home site adds records, because two sites that each added
/// one would fork the chain.
fn home_subject(agent_id: &str) -> String {
    format!("lineage:{agent_id}")
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct KeyLineageRequest {
    /// The agent's id. Only an admin may name an agent other than the caller.
    pub agent_id: String,
}

impl KeyLineageRequest {
    fn authorize(self, caller: &Caller) -> Result<String> {
        if self.agent_id != caller.principal {
            caller.require(Access::Admin)?;
        }
        rules::agent_id("agent_id", &self.agent_id)?;
        Ok(self.agent_id)
    }
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct KeyLineageAddRequest {
    pub step: Step,
    /// The public key that the new lineage record introduces.
    pub pubkey: String,
    /// The base64 signature over the record's hash, as docs/guides/signing.md describes.
    pub signature: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeyLineageResponse {
    pub agent_id: String,
    /// The hash at the end of the chain, in hex. The next record builds on this hash.
    pub head: String,
    /// The id of the key at the end of the chain.
    pub key_id: Option<String>,
    pub recovery_key_id: Option<String>,
    pub records: Vec<LineageRecord>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LineageRecord {
    pub step: Step,
    pub key_id: String,
    pub pubkey: String,
    pub created_at: Time,
}

fn to_response(agent_id: &str, lineage: &Lineage, records: &[Record]) -> KeyLineageResponse {
    let listed = |Record { step, key, stamp, .. }: &Record| LineageRecord {
        step: *step,
        key_id: keys::key_id(key),
        pubkey: keys::encode(key),
        created_at: *stamp,
    };
    KeyLineageResponse {
        agent_id: agent_id.to_owned(),
        head: lineage.head.to_string(),
        key_id: lineage.current.as_ref().map(keys::key_id),
        recovery_key_id: lineage.recovery.as_ref().map(keys::key_id),
        records: records.iter().map(listed).collect(),
    }
}

async fn show(ctx: RequestContext, request: KeyLineageRequest) -> Result<KeyLineageResponse> {
    let agent_id = request.authorize(&ctx.caller)?;
    let records = lineage::records(&mut ctx.read().await?, &agent_id).await?;
    Ok(to_response(&agent_id, &Lineage::from_records(ctx.caller.tenant, &agent_id, &records)?, &records))
}

async fn add(
    ctx: RequestContext,
    With(request, next): With<KeyLineageRequest, KeyLineageAddRequest>,
) -> Result<KeyLineageResponse> {
    let agent_id = request.authorize(&ctx.caller)?;
    let record = Record {
        step: next.step,
        key: keys::from_field("pubkey", &next.pubkey)?,
        signature: keys::signature_from_field("signature", &next.signature)?,
        stamp: Time::now(),
    };
    ctx.execute(AppendLineageRecord { agent_id, record }).await
}

struct AppendLineageRecord {
    agent_id: String,
    record: Record,
}

impl Command for AppendLineageRecord {
    type Outcome = KeyLineageResponse;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<KeyLineageResponse> {
        let Self { agent_id, record } = self;
        let actor = &caller.principal;
        homes::claim(txn, actor, home_subject(agent_id)).await?;
        let mut records = lineage::records(txn.conn(), agent_id).await?;
        let mut lineage = Lineage::from_records(caller.tenant, agent_id, &records)?;
        let old_key = lineage.current;
        let recovery = lineage.recovery;
        lineage.add(record)?;
        rules::require(
            lineage.length <= MAX_RECORDS,
            "step",
            format_args!("a lineage may have {MAX_RECORDS} records"),
        )?;
        if [old_key, recovery].contains(&Some(record.key)) {
            return Err(Error::invalid("pubkey", "is in use already; make a new key"));
        }

        // The lineage must not admit an unbound key or bring back a revoked one, so the signer must be a live
        // key or the recovery key.
        let mut keyring = Keyring::load(txn, agent_id).await?;
        let is_by_recovery_key = recovery.is_some() && record.step != Step::Succession;
        if !is_by_recovery_key && !keyring.is_live(&old_key.unwrap_or(record.key)) {
            return Err(attestation::failed(format!(
                "the signing key is not bound to `{agent_id}`, or is revoked"
            )));
        }
        if matches!(record.step, Step::Succession | Step::Recovery) {
            keyring.revoke(txn, actor, |bound| Some(bound.key) == old_key);
            keyring.bind(txn, actor, record.key)?;
        }
        lineage::put(txn, actor, agent_id, lineage.length, record);
        records.push(record.clone());
        Ok(to_response(agent_id, &lineage, &records))
    }
}
