//! The command line: the catalog's operations, and the commands that only make sense here.

mod arguments;
mod bench;
mod command;
mod commands;
mod operation;
mod output;
mod settings;
mod unused_flags;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_client::Client;
use ai_memory_core::config::{Config, Metrics, StoreLocation};
use ai_memory_core::error::{Code, Error};
use ai_memory_core::telemetry;
use ai_memory_server::daemon::{self, Farewell, Housekeeping};
use ai_memory_server::mcp::{self, Backend, Server};
use ai_memory_store::auth::Surface;
use ai_memory_store::db::Db;
use anyhow::Result;
use clap::FromArgMatches;

use command::Local;
use commands::{
    agents, capability, config, curator, dashboard, exports, federation, governance, identity, import, login,
    models, notes, project, recovery, reflections, rules, shell, stores, sync,
};
use output::render;
use settings::Invocation;

#[cfg(feature = "benches")]
#[doc(hidden)]
pub use bench::hot_paths::hot_paths;

/// Windows gives the main thread 1 MiB and tokio its workers 2, which the operations' futures can outgrow.
const STACK_BYTES: usize = 8 << 20;

/// Runs the `ai-memory` command with this process's arguments and environment.
pub fn run() -> ExitCode {
    let running =
        std::thread::Builder::new().name("command".to_owned()).stack_size(STACK_BYTES).spawn(run_here);
    running.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::FAILURE)
}

fn run_here() -> ExitCode {
    let matches = match command::parse(&Vec::from_iter(std::env::args_os())) {
        Ok(matches) => matches,
        Err(code) => return code,
    };
    let invocation = Invocation::new(&matches);
    let is_a_daemon = matches!(&*invocation.words, "serve" | "sync-daemon")
        || arguments::is_set(invocation.leaf(), "stays");
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = telemetry::init(is_a_daemon, &runtime)
            .and_then(|_telemetry| runtime.block_on(execute(&invocation)));
        // A thread may still be waiting for a line on stdin.
        runtime.shutdown_background();
        outcome
    });
    let as_json = invocation.wants_json() || (is_a_daemon && telemetry::logs_are_json());
    outcome.map_or_else(|failure| report(&failure, as_json), |()| ExitCode::SUCCESS)
}

async fn execute(invocation: &Invocation<'_>) -> Result<()> {
    unused_flags::refuse(invocation)?;
    if let Some(op) = invocation.op() {
        let config = if op.scans { with_a_store(invocation.config()?)? } else { invocation.config()? };
        unused_flags::refuse_for_the_store(invocation, &config)?;
        // Whoever looks at a store before an upgrade must not thereby begin it.
        if invocation.words == "doctor" && config.url.is_none() {
            Db::require_no_migration(&config.store_location()?, &config.limits).await?;
        }
        return with_client(config, op.writes(), async |client| operation::run(client, op, invocation).await)
            .await;
    }
    if invocation.words == command::USE_PROJECT {
        return project::select(invocation).await;
    }
    if invocation.words == federation::INIT {
        return federation::init(FromArgMatches::from_arg_matches(invocation.leaf())?, invocation).await;
    }
    if let Some((command::RULES, group)) = invocation.root().subcommand() {
        return rules::run(FromArgMatches::from_arg_matches(group)?, invocation).await;
    }
    match Local::from_arg_matches(invocation.root())? {
        Local::Serve {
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
            config.tls = tls.over(config.tls);
            quorum.apply(&mut config.federation);
            config.metrics = Metrics {
                host: metrics_host.or(config.metrics.host),
                port: metrics_port.or(config.metrics.port),
            };
            let [drain, grace] = [drain_secs, shutdown_grace_secs].map(Duration::from_secs);
            daemon::serve(config, &host, port, Farewell { drain, grace }).await
        }
        Local::Dashboard(flags) => dashboard::run(flags, invocation).await,
        Local::Agents(action) => agents::run(action, invocation).await,
        Local::Curator(flags) => curator::run(flags, invocation).await,
        Local::ExportReflections(flags) => {
            let exporting = async |client: &Client| reflections::export(client, flags, invocation).await;
            with_client(with_a_store(invocation.config()?)?, false, exporting).await
        }
        Local::RecoverPreviousSession(flags) => {
            with_client(invocation.config()?, false, async |client| {
                recovery::run(client, flags, invocation).await
            })
            .await
        }
        Local::Notes(action) => Box::pin(notes::run(action, invocation)).await,
        Local::SyncDaemon(flags) => sync::daemon(flags, invocation).await,
        Local::Sync(flags) => sync::file(flags, invocation).await,
        Local::Export(flags) => {
            let exporting = async |client: &Client| exports::memories(client, flags, invocation).await;
            with_client(with_a_store(invocation.config()?)?, false, exporting).await
        }
        Local::Import(flags) => import::run(flags, invocation).await,
        Local::Store(action) => stores::run(action, invocation).await,
        Local::Governance(action) => governance::run(action, invocation).await,
        Local::Config(action) => config::run(action, invocation),
        Local::Mcp { profile, sign } => {
            let client = Client::connect(invocation.config()?, Surface::Mcp).await?;
            let client = if sign { client.signing().await? } else { client };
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
            with_housekeeping(&client, serving).await
        }
        Local::Shell => {
            let client = Client::connect(invocation.config()?, Surface::Cli).await?;
            with_housekeeping(&client, shell::run(&client, invocation.wants_json())).await
        }
        Local::Login(credentials) => login::login(credentials, invocation).await,
        Local::Logout => login::logout(invocation).await,
        Local::Capability(action) => capability::run(action, invocation),
        Local::VerifyForensicBundle { file, pubkey } => {
            exports::verify_forensic_bundle(&file, &pubkey, invocation)
        }
        Local::Identity(action) => identity::run(action, invocation).await,
        Local::FetchModels => models::fetch(invocation).await,
        Local::Bench(flags) => commands::bench::run(flags, invocation).await,
        Local::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command::build(), "ai-memory", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Local::Man => Ok(std::io::stdout().write_all(&command::man_page()?)?),
        Local::Openapi => render::print_json(&ai_memory_catalog::openapi()),
    }
}

/// A new, empty store would pass any check, hold no secret and export nothing.
fn with_a_store(config: Config) -> Result<Config> {
    match (&config.url, config.store_location()) {
        (None, Ok(StoreLocation::Sqlite(file))) if !file.exists() => {
            Err(Error::not_found(format_args!("the store {}", file.display())).into())
        }
        _ => Ok(config),
    }
}

/// For a command that ends, and must then leave a local store in order.
async fn with_client<T>(
    config: Config,
    may_erase: bool,
    work: impl AsyncFnOnce(&Client) -> Result<T>,
) -> Result<T> {
    let client = Client::connect(config, Surface::Cli).await?;
    let outcome = work(&client).await;
    if let Some(app) = client.local() {
        daemon::run_errands(app).await;
        daemon::tidy_up(app, may_erase).await;
    }
    outcome
}

async fn with_housekeeping(client: &Client, work: impl Future<Output = Result<()>>) -> Result<()> {
    let housekeeping = client.local().map(Housekeeping::start);
    let outcome = work.await;
    if let Some(housekeeping) = housekeeping {
        housekeeping.finish().await;
    }
    outcome
}

/// Prints a failure on stderr, and says which exit code it deserves.
fn report(failure: &anyhow::Error, as_json: bool) -> ExitCode {
    // The reader has what it wanted, as with `| head`.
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
    let error = Error { message: causes(failure), ..known.unwrap_or_else(|| Error::new(Code::Internal, "")) };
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

/// Some libraries repeat a cause in their own message.
fn causes(failure: &anyhow::Error) -> String {
    let messages = failure.chain().map(ToString::to_string);
    messages
        .reduce(|told, cause| if told.contains(&cause) { told } else { format!("{told}: {cause}") })
        .unwrap_or_default()
}
