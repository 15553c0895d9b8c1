use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::authorship::Notary;
use super::change::Changed;
use super::draft::NewMemory;
use crate::access::attestation::Authoring;
use crate::access::{Access, Surface};
use crate::app::{Call, Method, Op};
use crate::error::Result;
use crate::model::{AttestLevel, Family, Tier};

/// These clients of ai-memory 0.10 expect a conflict where other MCP clients expect a merge.
const CAUTIOUS_CLIENTS: [&str; 2] = ["ai:claude-code", "ai:ai-memory-cli/v2"];

pub fn ops() -> Vec<Op> {
    vec![
        Op::new("store", Access::Write, "Store a memory", store)
            .route(Method::Post, "/memories")
            .created()
            .authoring(Authoring::Creates)
            .defaults(defaults)
            .tool(Family::Core)
            .command("store", &[])
            .says("{action} {id} in {namespace} ({tier}, {attest_level})")
            .example(json!({
                "title": "Prices are integer cents",
                "content": "Floats drifted by a cent on long invoices.",
                "namespace": "shop/billing",
                "tier": "long",
            })),
    ]
}

pub(super) fn defaults(surface: Surface, agent: &str) -> Value {
    let is_cautious = CAUTIOUS_CLIENTS.iter().any(|client| agent.starts_with(client));
    match surface {
        Surface::Rest => Value::Null,
        Surface::Mcp => {
            json!({ "source": "nhi", "on_conflict": if is_cautious { "error" } else { "merge" } })
        }
        Surface::Cli => json!({ "source": "cli", "on_conflict": "merge" }),
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum StoreAction {
    Stored,
    Merged,
}

#[derive(Serialize, ToSchema)]
pub struct Stored {
    pub id: String,
    title: String,
    namespace: String,
    tier: Tier,
    agent_id: String,
    version: i64,
    attest_level: AttestLevel,
    action: StoreAction,
    /// Present if a memory with this title was updated. Its earlier text is in its history.
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicate: Option<bool>,
}

impl From<Changed> for Stored {
    fn from(Changed { memory, merged }: Changed) -> Self {
        let (attest_level, fields) = (memory.state.attest_level(), memory.state.fields);
        Self {
            id: memory.id,
            agent_id: fields.agent_id().to_owned(),
            title: fields.title,
            namespace: fields.namespace,
            tier: fields.tier,
            version: fields.version,
            attest_level,
            action: if merged { StoreAction::Merged } else { StoreAction::Stored },
            duplicate: merged.then_some(true),
        }
    }
}

async fn store(mut call: Call, input: NewMemory) -> Result<Stored> {
    let signed = call.signed.take();
    let mut notary = Notary::new(&call.app, &call.caller, Authoring::Creates);
    let change = input.prepare(&call, &mut notary, signed).await?;
    Ok(call.commit(change).await?.into())
}
