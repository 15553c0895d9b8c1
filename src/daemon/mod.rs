//! A process that stays: its listener, its background work and its shutdown.

mod housekeeping;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use housekeeping::{Housekeeping, tidy_up};

use crate::app::App;
use crate::config::Config;
use crate::http;

pub async fn serve(config: Config, host: &str, port: u16, grace: Duration) -> Result<()> {
    let listener = listen(&config, host, port).await?;
    let app = App::open(config).await?;
    let stopping = CancellationToken::new();
    let router = http::router(&app, &stopping)?;
    let housekeeping = Housekeeping::start(&app);
    let stop = stop_signal()?;
    tracing::info!(
        "listening on http://{} with {} and {}; the API is described at /docs",
        listener.local_addr()?,
        app.db.engine(),
        if app.config.api_key.is_some() { "an API key" } else { "no API key" }
    );

    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let mut serving = tokio::spawn(
        axum::serve(listener, router)
            .with_graceful_shutdown(stopping.clone().cancelled_owned())
            .into_future(),
    );
    stop.await;
    tracing::info!("stopping");
    stopping.cancel();
    if tokio::time::timeout(grace, &mut serving).await.is_err() {
        tracing::warn!("some requests were still running after {} s", grace.as_secs());
    }
    housekeeping.finish().await;
    Ok(())
}

async fn listen(config: &Config, host: &str, port: u16) -> Result<TcpListener> {
    let resolving = tokio::net::lookup_host((host.trim_matches(['[', ']']), port));
    let addresses: Vec<_> = resolving.await.with_context(|| format!("cannot resolve `{host}`"))?.collect();
    if config.api_key.is_none() {
        let advice = "set AI_MEMORY_API_KEY_FILE, AI_MEMORY_API_KEY or `api_key` in config.toml";
        if config.http.require_api_key {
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
