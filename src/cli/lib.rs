//! The command line: a command for each operation in the catalog, plus the commands that exist only in the
//! CLI.

mod arguments;
mod bench;
mod command;
mod commands;
mod help;
mod operation;
mod output;
mod shared_flags;
mod unused_flags;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_admin::status::doctor::DOCTOR;
use ai_memory_client::Client;
use ai_memory_core::config::{Config, Metrics, StoreLocation};
use ai_memory_core::error::{Code, Error};
use ai_memory_core::telemetry;
use ai_memory_server::daemon::{self, BackgroundJobs, ShutdownTimeouts};
use ai_memory_server::mcp::{self, Backend, Server};
use ai_memory_store::auth::Surface;
use ai_memory_store::db::Db;
use anyhow::Result;
use clap::FromArgMatches;

use command::LocalCommand;
use commands::{
    agents, capability, config, curator, dashboard, exports, federation, governance, identity, import, login,
    models, notes, project, recovery, reflections, rules, shell, stores, sync,
};
use output::render;
use shared_flags::Invocation;

#[cfg(feature = "benches")]
#[doc(hidden)]
pub use bench::hot_paths::hot_paths;

/// The stack size of the command's thread and of tokio's workers. The defaults (1 MiB for the main thread on
/// Windows, 2 MiB for a worker) can be too small for the operations' futures.
const STACK_BYTES: usize = 8 << 20;

/// Runs the `ai-memory` command with this process's arguments and environment.
pub fn run() -> ExitCode {
    let running = std::thread::Builder::new()
        .name("command".to_owned())
        .stack_size(STACK_BYTES)
        .spawn(run_on_this_thread);
    running.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::FAILURE)
}

fn run_on_this_thread() -> ExitCode {
    let matches = match command::parse(&Vec::from_iter(std::env::args_os())) {
        Ok(matches) => matches,
        Err(code) => return code,
    };
    let invocation = Invocation::new(&matches);
    let is_a_daemon = matches!(&*invocation.command_path, "serve" | "sync-daemon")
        || arguments::is_set(invocation.leaf(), "stays");
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = telemetry::init(is_a_daemon, &runtime)
            .and_then(|_telemetry| runtime.block_on(execute(&invocation)));
        // Do not wait for blocking tasks, since one may still be waiting for a line on stdin.
        runtime.shutdown_background();
        outcome
    });
    let as_json = invocation.wants_json() || (is_a_daemon && telemetry::logs_are_json());
    outcome.map_or_else(|failure| report_failure(&failure, as_json), |()| ExitCode::SUCCESS)
}

async fn execute(invocation: &Invocation<'_>) -> Result<()> {
    unused_flags::reject(invocation)?;
    if let Some(op) = invocation.op() {
        let config =
            if op.scans { require_existing_store(invocation.config()?)? } else { invocation.config()? };
        unused_flags::reject_for_remote_store(invocation, &config)?;
        // Opening a store migrates it, and running `doctor` before an upgrade must not start that upgrade.
        if op.is(DOCTOR) && config.url.is_none() {
            Db::require_no_migration(&config.store_location()?, &config.limits).await?;
        }
        return with_client(config, op.writes(), async |client| operation::run(client, op, invocation).await)
            .await;
    }
    if invocation.command_path == command::USE_PROJECT {
        return project::select(invocation).await;
    }
    if invocation.command_path == federation::INIT {
        return federation::init(FromArgMatches::from_arg_matches(invocation.leaf())?, invocation).await;
    }
    if let Some((command::RULES, group)) = invocation.root().subcommand() {
        return rules::run(FromArgMatches::from_arg_matches(group)?, invocation).await;
    }
    match LocalCommand::from_arg_matches(invocation.root())? {
        LocalCommand::Serve {
            host,
            port,
            metrics_port,
            metrics_host,
            drain_secs,
            shutdown_grace_secs,
            profile,
            curator,
            tls,
            quorum,
        } => {
            let mut config = invocation.config()?;
            config.mcp.profile = profile.unwrap_or(config.mcp.profile);
            config.curator.enabled |= curator;
            config.tls = tls.override_settings(config.tls);
            quorum.apply(&mut config.federation);
            config.metrics = Metrics {
                host: metrics_host.or(config.metrics.host),
                port: metrics_port.or(config.metrics.port),
            };
            let [drain, grace] = [drain_secs, shutdown_grace_secs].map(Duration::from_secs);
            daemon::serve(config, &host, port, ShutdownTimeouts { drain, grace }).await
        }
        LocalCommand::Dashboard(flags) => dashboard::run(flags, invocation).await,
        LocalCommand::Agents(action) => agents::run(action, invocation).await,
        LocalCommand::Curator(flags) => curator::run(flags, invocation).await,
        LocalCommand::ExportReflections(flags) => {
            let exporting = async |client: &Client| reflections::export(client, flags, invocation).await;
            with_client(require_existing_store(invocation.config()?)?, false, exporting).await
        }
        LocalCommand::RecoverPreviousSession(flags) => {
            with_client(invocation.config()?, false, async |client| {
                recovery::run(client, flags, invocation).await
            })
            .await
        }
        LocalCommand::Notes(action) => Box::pin(notes::run(action, invocation)).await,
        LocalCommand::SyncDaemon(flags) => sync::run_daemon(flags, invocation).await,
        LocalCommand::Sync(flags) => sync::sync_file(flags, invocation).await,
        LocalCommand::Export(flags) => {
            let exporting = async |client: &Client| exports::export_memories(client, flags, invocation).await;
            with_client(require_existing_store(invocation.config()?)?, false, exporting).await
        }
        LocalCommand::Import(flags) => import::run(flags, invocation).await,
        LocalCommand::Store(action) => stores::run(action, invocation).await,
        LocalCommand::Governance(action) => governance::run(action, invocation).await,
        LocalCommand::Config(action) => config::run(action, invocation),
        LocalCommand::Mcp { profile, sign } => {
            let client = agents::resident::connect_mcp(invocation).await?;
            let client = if sign { client.with_signer().await? } else { client };
            let profile = profile.unwrap_or_else(|| client.config().mcp.profile.clone());
            let server = Server {
                backend: Backend::Stdio(Arc::new(commands::mcp::McpClient(client.clone()))),
                profile,
            };
            let stop = daemon::stop_signal()?;
            let serving = async {
                tokio::select! {
                    outcome = mcp::serve_stdio(server) => outcome,
                    () = stop => Ok(()),
                }
            };
            with_background_jobs(&client, serving).await
        }
        LocalCommand::Shell => {
            let client = Client::connect(invocation.config()?, Surface::Cli).await?;
            with_background_jobs(&client, shell::run(&client, invocation.wants_json())).await
        }
        LocalCommand::Login(credentials) => login::login(credentials, invocation).await,
        LocalCommand::Logout => login::logout(invocation).await,
        LocalCommand::Capability(action) => capability::run(action, invocation),
        LocalCommand::VerifyForensicBundle { file, pubkey } => {
            exports::verify_forensic_bundle(&file, &pubkey, invocation)
        }
        LocalCommand::Identity(action) => identity::run(action, invocation).await,
        LocalCommand::FetchModels => models::fetch(invocation).await,
        LocalCommand::Bench(flags) => commands::bench::run(flags, invocation).await,
        LocalCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command::build(), "ai-memory", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        LocalCommand::Man => Ok(std::io::stdout().write_all(&command::man_page()?)?),
        LocalCommand::Reference { page } => render::print(&commands::reference::render(page)),
        LocalCommand::Openapi => render::print_json(&ai_memory_catalog::openapi()),
    }
}

/// Fails if the configured SQLite file does not exist. Opening it would create an empty store, in which any
/// check passes and any search or export finds nothing.
fn require_existing_store(config: Config) -> Result<Config> {
    match (&config.url, config.store_location()) {
        (None, Ok(StoreLocation::Sqlite(file))) if !file.exists() => {
            Err(Error::not_found(format_args!("the store {}", file.display())).into())
        }
        _ => Ok(config),
    }
}

/// Runs a one-shot command with a connected client. On a local store, it then runs the queued background jobs
/// and closes the store cleanly.
///
/// Set `may_erase` if the command can erase text, so that the search index is scrubbed too.
async fn with_client<T>(
    config: Config,
    may_erase: bool,
    work: impl AsyncFnOnce(&Client) -> Result<T>,
) -> Result<T> {
    let client = Client::connect(config, Surface::Cli).await?;
    let outcome = work(&client).await;
    if let Some(app) = client.local_app() {
        daemon::run_queued_work(app).await;
        daemon::flush_and_close(app, may_erase).await;
    }
    outcome
}

/// Runs a long-lived command. On a local store, the background jobs run alongside it.
async fn with_background_jobs(client: &Client, work: impl Future<Output = Result<()>>) -> Result<()> {
    let background_jobs = client.local_app().map(BackgroundJobs::start);
    let outcome = work.await;
    if let Some(background_jobs) = background_jobs {
        background_jobs.shut_down().await;
    }
    outcome
}

/// Prints an error on stderr, and returns the exit code for it.
fn report_failure(failure: &anyhow::Error, as_json: bool) -> ExitCode {
    // A broken pipe is not a failure: the reader has stopped early, as with `| head`.
    if failure
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    if let Some(agents::Exit(code)) = failure.downcast_ref() {
        return ExitCode::from(*code);
    }
    let known = failure.downcast_ref::<Error>().cloned();
    let error =
        Error { message: format_causes(failure), ..known.unwrap_or_else(|| Error::new(Code::Internal, "")) };
    render::print_error(&error, as_json);
    ExitCode::from(match error.code.http_status() {
        400 | 413 => 2,
        404 => 3,
        401 | 403 => 4,
        409 => 5,
        408 | 502..=504 => 6,
        429 => 7,
        _ => 1,
    })
}

/// Joins an error's chain of causes into one message, skipping any cause that a library has already included
/// in its own message.
fn format_causes(failure: &anyhow::Error) -> String {
    let messages = failure.chain().map(ToString::to_string);
    messages
        .reduce(
            |message, cause| if message.contains(&cause) { message } else { format!("{message}: {cause}") },
        )
        .unwrap_or_default()
}
