//! Logging. It goes to stderr, because stdout carries results and JSON-RPC.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

/// These libraries print whole messages, and so memory text, below `warn`. The last repeats an error
/// that we report.
const QUIET_LIBRARIES: &str = "rmcp=error,sqlx=warn,rustls_platform_verifier=off";

/// `AI_MEMORY_LOG`, or else `RUST_LOG`, overrides `default_level`.
pub fn init(default_level: &str) {
    let wanted = std::env::var("AI_MEMORY_LOG").or_else(|_| std::env::var("RUST_LOG"));
    let wanted = wanted.as_deref().unwrap_or(default_level);
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("{wanted},{QUIET_LIBRARIES}")))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();
}
