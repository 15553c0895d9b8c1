//! The long-running server process: its listeners, background jobs and shutdown.

mod connections;
mod jobs;
mod tls;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_admin::status::doctor;
use ai_memory_core::config::{Config, Tls};
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::App;
use ai_memory_federation::mesh::SyncOptions;
use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::http::{self, Monitor};
use connections::Shutdown;
use tls::{AllowedCallers, ServerTls};

pub use jobs::{BackgroundJobs, flush_and_close, run_queued_work};

const CONSOLE_GRACE: Duration = Duration::from_secs(2);

/// The timing of a graceful shutdown.
pub struct ShutdownTimeouts {
    /// How long the daemon keeps serving while it reports itself unready, so that load balancers can remove
    /// it.
    pub drain: Duration,
    /// How long running requests then have to finish.
    pub grace: Duration,
}

/// Runs the daemon until a stop signal arrives, then shuts it down gracefully.
pub async fn serve(
    config: Config,
    host: &str,
    port: u16,
    ShutdownTimeouts { drain, grace }: ShutdownTimeouts,
) -> Result<()> {
    let monitor = Arc::new(Monitor::default());
    let mut stop = pin!(stop_signal()?);
    // Serve probes before opening the database, so that a long migration does not look like a hung process.
    let _monitoring = listen_for_metrics(&config, host, &monitor).await?;
    let app = tokio::select! {
        app = App::open(config) => app?,
        () = &mut stop => return Ok(()),
    };
    let mesh = app.mesh.clone();
    let has_peer_port = app.config.federation.port.is_some();
    let serves_peers = mesh.is_enabled() && !has_peer_port;
    let callers = move || {
        if serves_peers {
            AllowedCallers::ClientsAndPeers(mesh.configured_pins())
        } else {
            AllowedCallers::Clients
        }
    };
    let tls = ServerTls::watch(&app.config.tls, callers)?;
    ensure!(
        tls.is_some() || !serves_peers,
        "peers talk only over TLS; give --tls-cert and --tls-key, or a port of their own with --peer-port"
    );
    // Loading the default tenant's ACL also finds out whether any API key has been issued, which `listen`
    // needs to know.
    app.authenticator.acls.current(TenantId::DEFAULT).await?;
    let listener = listen(&app, host, port).await?;
    let shutdown = Shutdown { draining: monitor.draining.clone(), stopping: CancellationToken::new() };
    let router = http::router(&app, &monitor, &shutdown.stopping)?;
    let serving_peers = listen_for_peers(&app, host, &shutdown).await?;
    let catch_up = app.mesh.spawn_sync(SyncOptions::default());
    let jobs = BackgroundJobs::start(&app);
    if let Some(Err(gaps)) = doctor::check_row_level_security(&app).await? {
        tracing::warn!("{gaps}");
    }
    if tls.is_none() && !listener.local_addr()?.ip().is_loopback() {
        tracing::warn!("credentials travel in the clear, unless a proxy ends TLS; see --tls-cert");
    }
    monitor.app.get_or_init(|| app.clone());
    tracing::info!(
        "listening on {}://{} with {} and {}; the console is at /ui, and the API is described at /docs",
        if tls.is_some() { "https" } else { "http" },
        listener.local_addr()?,
        app.db.engine(),
        if app.authenticator.requires_credentials() { "credentials" } else { "no API key" }
    );

    let server = connections::Server::new(router, tls, &app.config.limits, &shutdown);
    let serving = join_all([tokio::spawn(server.accept_from(listener))].into_iter().chain(serving_peers));
    stop.await;
    tracing::info!("stopping");
    shutdown.draining.cancel();
    tokio::time::sleep(drain).await;
    shutdown.stopping.cancel();
    drop(catch_up);
    if tokio::time::timeout(grace, serving).await.is_err() {
        tracing::warn!("some requests were still running after {} s", grace.as_secs());
    }
    jobs.shut_down().await;
    Ok(())
}

/// Serves the `dashboard` command, with plain HTTP on loopback and no peers. `announce` is called with the
/// bound address.
pub async fn serve_console(
    mut config: Config,
    port: u16,
    announce: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<()> {
    config.tls = Tls::default();
    let stop = stop_signal()?;
    let app = App::open(config).await?;
    let listener = listen(&app, "127.0.0.1", port).await?;
    let shutdown = Shutdown::default();
    let monitor = Arc::<Monitor>::default();
    monitor.app.get_or_init(|| app.clone());
    let server = connections::Server::new(
        http::router(&app, &monitor, &shutdown.stopping)?,
        None,
        &app.config.limits,
        &shutdown,
    );
    announce(listener.local_addr()?)?;
    let jobs = BackgroundJobs::start(&app);
    let serving = tokio::spawn(server.accept_from(listener));
    stop.await;
    shutdown.stopping.cancel();
    tokio::time::timeout(CONSOLE_GRACE, serving).await.ok();
    jobs.shut_down().await;
    Ok(())
}

/// Serves metrics and probes on their own port, if one is configured, until the returned handle is dropped.
async fn listen_for_metrics(
    Config { metrics, limits, .. }: &Config,
    host: &str,
    monitor: &Arc<Monitor>,
) -> Result<Option<AbortOnDropHandle<()>>> {
    let Some(port) = metrics.port else { return Ok(None) };
    let listener = bind_dedicated_port("metrics", metrics.host.as_deref().unwrap_or(host), port).await?;
    tracing::info!("metrics and probes are served at http://{}", listener.local_addr()?);
    let server = connections::Server::new(monitor.router(), None, limits, &Shutdown::default());
    Ok(Some(AbortOnDropHandle::new(tokio::spawn(server.accept_from(listener)))))
}

async fn bind_dedicated_port(purpose: &str, host: &str, port: u16) -> Result<TcpListener> {
    let listener = TcpListener::bind((host.trim_matches(['[', ']']), port)).await;
    listener.with_context(|| {
        format!("cannot listen for {purpose} on {host}:{port}, which must be a port of their own")
    })
}

async fn listen_for_peers(app: &Arc<App>, host: &str, shutdown: &Shutdown) -> Result<Option<JoinHandle<()>>> {
    let Config { federation, tls, limits, .. } = &app.config;
    let Some(port) = federation.port.filter(|_| app.mesh.is_enabled()) else { return Ok(None) };
    let own = Tls {
        cert: federation.cert.clone().or(tls.cert.clone()),
        key: federation.key.clone().or(tls.key.clone()),
        ..Tls::default()
    };
    let tls = ServerTls::watch(&own, || AllowedCallers::Peers)?;
    ensure!(tls.is_some(), "the port for peers needs a certificate; `ai-memory federation init` makes one");
    let listener = bind_dedicated_port("peers", federation.host.as_deref().unwrap_or(host), port).await?;
    tracing::info!("peers are served at https://{}", listener.local_addr()?);
    let server = connections::Server::new(http::peer_router(app)?, tls, limits, shutdown);
    Ok(Some(tokio::spawn(server.accept_from(listener))))
}

/// Runs `sync-daemon`, for a site that peers cannot connect to. It pushes its own journal as well as pulling
/// theirs, and listens on no port.
pub async fn run_sync_daemon(config: Config, entries_per_page: usize) -> Result<()> {
    let app = App::open(config).await?;
    let stop = stop_signal()?;
    ensure!(
        app.mesh.can_dial(),
        "there is no peer to dial; give --peers, or a peer with a `url` in the config file"
    );
    let jobs = BackgroundJobs::start_without_models(&app);
    let catch_up = app.mesh.spawn_sync(SyncOptions { sends: true, entries_per_page });
    tracing::info!("syncing every {} s", app.config.federation.catchup_interval_secs.max(1));
    stop.await;
    drop(catch_up);
    jobs.shut_down().await;
    Ok(())
}

async fn listen(app: &App, host: &str, port: u16) -> Result<TcpListener> {
    let resolving = tokio::net::lookup_host((host.trim_matches(['[', ']']), port));
    let addresses: Vec<_> = resolving.await.with_context(|| format!("cannot resolve `{host}`"))?.collect();
    if !app.authenticator.requires_credentials() {
        let advice = "set AI_MEMORY_OPERATOR_TOKEN_FILE, run `ai-memory keys create`, or configure an issuer or `api_key`";
        if app.config.http.require_api_key {
            bail!("AI_MEMORY_REQUIRE_API_KEY is on, and there is no API key; {advice}");
        }
        if !addresses.iter().all(|address| address.ip().is_loopback()) {
            bail!("refusing to listen on {host} with no API key; {advice}");
        }
    }
    TcpListener::bind(&*addresses).await.with_context(|| format!("cannot listen on {host}:{port}"))
}

/// Installs the signal handlers at once, and returns a future that completes on Ctrl-C or SIGTERM.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
