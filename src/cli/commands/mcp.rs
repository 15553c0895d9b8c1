//! `mcp`: connects the stdio MCP server to this machine's client.

use ai_memory_client::Client;
use ai_memory_core::error::Result;
use ai_memory_core::model::Object;
use ai_memory_engine::app::{Op, Reply};
use ai_memory_server::mcp::StdioClient;
use futures::future::BoxFuture;

pub struct McpClient(pub Client);

impl StdioClient for McpClient {
    fn call<'a>(&'a self, op: &'a Op, input: Object, host: Option<&'a str>) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(self.0.call_op(op, input, host))
    }

    fn is_pinned_to_a_user(&self) -> bool {
        self.0.config().identity.user_id.is_some()
    }

    fn narrows(&self, op: &Op, input: &Object) -> bool {
        self.0.is_limited_to_project(op, input)
    }
}
