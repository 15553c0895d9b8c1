//! The MCP server, which exposes the catalog's operations as tools.

mod paging;
mod prompts;
mod resources;
mod server;
mod session;
mod stdio;

pub use server::{Backend, Backpressure, Server, StdioClient};
pub use session::{Session, parse_message};
pub use stdio::serve_stdio;
