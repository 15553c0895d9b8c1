//! Every operation, and the one way to run any of them.

mod capabilities;
mod format;
mod openapi;
mod tools;

use std::sync::{Arc, LazyLock};

use serde_json::Value;

pub use format::{FORMAT, Format};
pub use openapi::openapi;
pub use tools::{ToolDefinition, listed_tools, tool};

use crate::access::Caller;
use crate::access::attestation::Verifier;
use crate::app::{App, Call, Op, take_signed};
use crate::error::Result;
use crate::model::{Object, rules};
use crate::{admin, memory};

/// The prefix of every operation's routes.
pub const API: &str = "/api/v1";

static OPS: LazyLock<Vec<Op>> = LazyLock::new(|| {
    let modules = [
        memory::store::ops,
        memory::bulk::ops,
        memory::recall::ops,
        memory::duplicates::ops,
        memory::observations::ops,
        memory::reembed::ops,
        memory::search::ops,
        memory::list::ops,
        memory::history::ops,
        memory::update::ops,
        memory::promote::ops,
        memory::delete::ops,
        memory::links::ops,
        memory::archive::ops,
        memory::gc::ops,
        memory::stats::ops,
        memory::families::ops,
        admin::agents::ops,
        admin::signing_keys::ops,
        admin::health::ops,
        capabilities::ops,
    ];
    modules.into_iter().flat_map(|ops| ops()).collect()
});

pub fn ops() -> &'static [Op] {
    &OPS
}

/// For our own callers, who know the name.
pub fn op(name: &str) -> &'static Op {
    ops().iter().find(|op| op.name == name).unwrap_or_else(|| panic!("the catalog has no `{name}`"))
}

pub async fn dispatch(app: &Arc<App>, caller: Caller, op: &Op, mut input: Object) -> Result<Value> {
    caller.require(op.access)?;
    // One bad row must not refuse the others, so rows are checked one by one.
    let rows = op.rows.and_then(|field| input.remove_entry(field));
    rules::no_nul(&input)?;
    input.extend(rows);

    let mut call = Call::new(app, caller, take_signed(&mut input)?);
    if op.authoring.is_none()
        && let Some(signed) = call.signed.take()
    {
        rules::require(op.writes(), "attestation", "only a write can be signed")?;
        let verifier = Verifier::load(&app.db, &app.config, &call.caller, false).await?;
        call.spend_with_first_change(verifier.verify_request(op.name, signed)?);
    }
    op.complete(&mut input, call.caller.surface, &call.caller.agent);
    let answer = op.run(call.clone(), input).await?;
    call.spend_if_unspent().await?;
    Ok(answer)
}
