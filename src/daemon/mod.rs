//! A process that stays: its listener, its background work and its shutdown.

mod connections;
mod housekeeping;
mod tls;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use housekeeping::{Housekeeping, tidy_up};

use crate::admin::doctor;
use crate::app::App;
use crate::config::Config;
use crate::http;
use crate::model::TenantId;

pub async fn serve(config: Config, host: &str, port: u16, grace: Duration) -> Result<()> {
    let tls = tls::Certificates::watch(&config.tls)?;
    let app = App::open(config).await?;
    // This also finds out whether any key has been issued.
    app.gate.rosters.current(TenantId::DEFAULT).await?;
    let listener = listen(&app, host, port).await?;
    let stopping = CancellationToken::new();
    let router = http::router(&app, &stopping)?;
    let housekeeping = Housekeeping::start(&app);
    let stop = stop_signal()?;
    if let Some(Err(gaps)) = doctor::row_level_security(&app).await? {
        tracing::warn!("{gaps}");
    }
    if tls.is_none() && !listener.local_addr()?.ip().is_loopback() {
        tracing::warn!("credentials travel in the clear, unless a proxy ends TLS; see --tls-cert");
    }
    tracing::info!(
        "listening on {}://{} with {} and {}; the API is described at /docs",
        if tls.is_some() { "https" } else { "http" },
        listener.local_addr()?,
        app.db.engine(),
        if app.gate.is_guarded() { "credentials" } else { "no API key" }
    );

    let server = connections::Server::new(router, tls, &app.config.limits, &stopping);
    let mut serving = tokio::spawn(server.accept_from(listener));
    stop.await;
    tracing::info!("stopping");
    stopping.cancel();
    if tokio::time::timeout(grace, &mut serving).await.is_err() {
        tracing::warn!("some requests were still running after {} s", grace.as_secs());
    }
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
