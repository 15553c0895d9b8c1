//! The daemon, and the protocols that it speaks: REST, MCP and the web console.

mod console;
pub mod daemon;
pub mod http;
pub mod mcp;
