//! The resident process's own work: it listens on its socket, and runs the store's background jobs.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use ai_memory_client::resident;
use ai_memory_core::config::{Config, StoreLocation};
use ai_memory_core::model::TenantId;
use ai_memory_engine::app::App;
use ai_memory_server::daemon::{self, BackgroundJobs};
use anyhow::Result;
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio::time::timeout;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// How long connections are still accepted once the socket has been removed.
const LAST_CALLS: Duration = Duration::from_millis(50);

/// Serves until it has been idle for `capture.resident_secs`, or its socket or SQLite file is removed or replaced.
pub async fn serve(config: Config, socket: &Path) -> Result<()> {
    let lock = File::create(socket.with_extension("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(()),
        locked => locked?,
    }
    let max_idle = Duration::from_secs(config.capture.resident_secs);
    let mut watched = vec![socket.to_owned()];
    if let StoreLocation::Sqlite(file) = config.store_location()? {
        watched.push(file);
    }
    let app = App::open(config).await?;
    fs::remove_file(socket).ok();
    let listener = UnixListener::bind(socket)?;
    let inodes = || Vec::from_iter(watched.iter().map(|file| file.metadata().ok().map(|it| it.ino())));
    let first_inodes = inodes();
    let jobs = BackgroundJobs::start(&app);
    // The index is loaded ahead of the first call, which reports any failure to load it.
    let indexes_of = app.clone();
    tokio::spawn(async move { indexes_of.indexes.current(TenantId::DEFAULT).await.ok() });

    let mut calls = JoinSet::new();
    let mut accept = async |wait| {
        if let Ok(Ok((connection, _))) = timeout(wait, listener.accept()).await {
            let app = app.clone();
            calls.spawn(async move { resident::answer(&app, connection).await });
        }
        // A call that has just finished counts as activity, like one that is running.
        let is_active = !calls.is_empty();
        while calls.try_join_next().is_some() {}
        is_active
    };
    let serving = async {
        let mut last_active = Instant::now();
        while last_active.elapsed() < max_idle && inodes() == first_inodes && !first_inodes.contains(&None) {
            if accept(CHECK_INTERVAL).await {
                last_active = Instant::now();
            }
        }
    };
    tokio::select! {
        () = serving => {}
        () = daemon::stop_signal()? => {}
    }
    fs::remove_file(socket).ok();
    drop(lock);
    let closing = Instant::now() + LAST_CALLS;
    while Instant::now() < closing {
        accept(LAST_CALLS).await;
    }
    calls.join_all().await;
    jobs.shut_down().await;
    Ok(())
}
