//! A process that stays: its listener, its background work and its shutdown.

mod connections;
mod housekeeping;
mod tls;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_admin::status::doctor;
use ai_memory_core::config::{Config, Tls};
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::App;
use ai_memory_federation::mesh::Reach;
use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::http::{self, Monitor};
use connections::Ending;
use tls::{Certificates, Guests};

pub use housekeeping::{Housekeeping, run_errands, tidy_up};

const CONSOLE_GRACE: Duration = Duration::from_secs(2);

/// How a daemon ends, once it is told to.
pub struct Farewell {
    /// It goes on serving, unready, while load balancers take it out.
    pub drain: Duration,
    /// Then running requests have this long.
    pub grace: Duration,
}

pub async fn serve(config: Config, host: &str, port: u16, Farewell { drain, grace }: Farewell) -> Result<()> {
    let (monitor, mut stop) = (Arc::new(Monitor::default()), pin!(stop_signal()?));
    // A long migration must not look like a hung process.
    let _monitoring = listen_for_monitors(&config, host, &monitor).await?;
    let app = tokio::select! {
        app = App::open(config) => app?,
        () = &mut stop => return Ok(()),
    };
    let (mesh, has_peer_port) = (app.mesh.clone(), app.config.federation.port.is_some());
    let serves_peers = mesh.is_enabled() && !has_peer_port;
    let guests =
        move || if serves_peers { Guests::ClientsAndPeers(mesh.configured_pins()) } else { Guests::Clients };
    let tls = Certificates::follow(&app.config.tls, guests)?;
    ensure!(
        tls.is_some() || !serves_peers,
        "peers talk only over TLS; give --tls-cert and --tls-key, or a port of their own with --peer-port"
    );
    // This also finds out whether any key has been issued.
    app.gate.rosters.current(TenantId::DEFAULT).await?;
    let listener = listen(&app, host, port).await?;
    let ending = Ending { draining: monitor.draining.clone(), stopping: CancellationToken::new() };
    let router = http::router(&app, &monitor, &ending.stopping)?;
    let serving_peers = listen_for_peers(&app, host, &ending).await?;
    let keeping_up = app.mesh.keep_up(Reach::default());
    let housekeeping = Housekeeping::start(&app);
    if let Some(Err(gaps)) = doctor::row_level_security(&app).await? {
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
        if app.gate.is_guarded() { "credentials" } else { "no API key" }
    );

    let server = connections::Server::new(router, tls, &app.config.limits, &ending);
    let serving = join_all([tokio::spawn(server.accept_from(listener))].into_iter().chain(serving_peers));
    stop.await;
    tracing::info!("stopping");
    ending.draining.cancel();
    tokio::time::sleep(drain).await;
    ending.stopping.cancel();
    drop(keeping_up);
    if tokio::time::timeout(grace, serving).await.is_err() {
        tracing::warn!("some requests were still running after {} s", grace.as_secs());
    }
    housekeeping.finish().await;
    Ok(())
}

/// For `dashboard`: plain HTTP on loopback, and no peers. `announce` is told where.
pub async fn serve_console(
    mut config: Config,
    port: u16,
    announce: impl FnOnce(SocketAddr) -> Result<()>,
) -> Result<()> {
    config.tls = Tls::default();
    let (stop, app) = (stop_signal()?, App::open(config).await?);
    let (listener, ending, monitor) =
        (listen(&app, "127.0.0.1", port).await?, Ending::default(), Arc::<Monitor>::default());
    monitor.app.get_or_init(|| app.clone());
    let server = connections::Server::new(
        http::router(&app, &monitor, &ending.stopping)?,
        None,
        &app.config.limits,
        &ending,
    );
    announce(listener.local_addr()?)?;
    let (housekeeping, serving) = (Housekeeping::start(&app), tokio::spawn(server.accept_from(listener)));
    stop.await;
    ending.stopping.cancel();
    tokio::time::timeout(CONSOLE_GRACE, serving).await.ok();
    housekeeping.finish().await;
    Ok(())
}

/// It serves until the handle is dropped.
async fn listen_for_monitors(
    Config { metrics, limits, .. }: &Config,
    host: &str,
    monitor: &Arc<Monitor>,
) -> Result<Option<AbortOnDropHandle<()>>> {
    let Some(port) = metrics.port else { return Ok(None) };
    let listener = listen_apart("metrics", metrics.host.as_deref().unwrap_or(host), port).await?;
    tracing::info!("metrics and probes are served at http://{}", listener.local_addr()?);
    let server = connections::Server::new(monitor.router(), None, limits, &Ending::default());
    Ok(Some(AbortOnDropHandle::new(tokio::spawn(server.accept_from(listener)))))
}

async fn listen_apart(purpose: &str, host: &str, port: u16) -> Result<TcpListener> {
    let listener = TcpListener::bind((host.trim_matches(['[', ']']), port)).await;
    listener.with_context(|| {
        format!("cannot listen for {purpose} on {host}:{port}, which must be a port of their own")
    })
}

async fn listen_for_peers(app: &Arc<App>, host: &str, ending: &Ending) -> Result<Option<JoinHandle<()>>> {
    let Config { federation, tls, limits, .. } = &app.config;
    let Some(port) = federation.port.filter(|_| app.mesh.is_enabled()) else { return Ok(None) };
    let own = Tls {
        cert: federation.cert.clone().or(tls.cert.clone()),
        key: federation.key.clone().or(tls.key.clone()),
        ..Tls::default()
    };
    let tls = Certificates::follow(&own, || Guests::Peers)?;
    ensure!(tls.is_some(), "the port for peers needs a certificate; `ai-memory federation init` makes one");
    let listener = listen_apart("peers", federation.host.as_deref().unwrap_or(host), port).await?;
    tracing::info!("peers are served at https://{}", listener.local_addr()?);
    let server = connections::Server::new(http::peer_router(app)?, tls, limits, ending);
    Ok(Some(tokio::spawn(server.accept_from(listener))))
}

/// For a site that cannot be dialled: it sends its own journal too, and listens to nothing.
pub async fn dial_out(config: Config, entries_per_page: usize) -> Result<()> {
    let (app, stop) = (App::open(config).await?, stop_signal()?);
    ensure!(
        app.mesh.can_dial(),
        "there is no peer to dial; give --peers, or a peer with a `url` in the config file"
    );
    let (housekeeping, keeping_up) =
        (Housekeeping::without_models(&app), app.mesh.keep_up(Reach { sends: true, entries_per_page }));
    tracing::info!("syncing every {} s", app.config.federation.catchup_interval_secs.max(1));
    stop.await;
    drop(keeping_up);
    housekeeping.finish().await;
    Ok(())
}

async fn listen(app: &App, host: &str, port: u16) -> Result<TcpListener> {
    let resolving = tokio::net::lookup_host((host.trim_matches(['[', ']']), port));
    let addresses: Vec<_> = resolving.await.with_context(|| format!("cannot resolve `{host}`"))?.collect();
    if !app.gate.is_guarded() {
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

/// Listens from now on, and resolves at Ctrl-C or SIGTERM.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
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
