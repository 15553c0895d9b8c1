//! Responses as text for people. `render` has the building blocks, `layouts` chooses how each operation's
//! response looks, and `outcome` finds its warnings and failures.

pub(crate) mod layouts;
pub(crate) mod memories;
pub(crate) mod outcome;
mod quotas;
pub(crate) mod render;

use ai_memory_client::decode_response;
use ai_memory_core::error::Result;
use ai_memory_engine::app::{Op, OpId};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A `match` on an operation, in which each arm receives the response as that operation's own type.
struct ByOp<'a, T> {
    op: &'a Op,
    body: &'a Value,
    result: Option<Result<T>>,
}

impl<'a, T> ByOp<'a, T> {
    fn new(op: &'a Op, body: &'a Value) -> Self {
        Self { op, body, result: None }
    }

    fn on<I, O: DeserializeOwned>(mut self, id: OpId<I, O>, arm: impl FnOnce(O) -> T) -> Self {
        if self.op.is(id) {
            self.result = Some(decode_response(id, self.body).map(arm));
        }
        self
    }

    /// The result of the operation's arm, or `None` if it has none.
    fn finish(self) -> Result<Option<T>> {
        self.result.transpose()
    }
}
