//! Settings that are reloaded when their files change.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

/// How often the files are read again. Polling their contents, unlike watching them, works however they are
/// mounted or swapped.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A value that is built from files, and rebuilt in the background when they change.
pub struct Reloadable<T>(Mutex<Arc<T>>);

impl<T: Send + Sync + 'static> Reloadable<T> {
    /// Builds the value from what `read` returns, and starts a task that rebuilds it whenever that changes.
    /// If a reload fails, the old value stays.
    pub fn start<Texts: PartialEq + Clone + Send + 'static>(
        what: &'static str,
        read: impl Fn() -> Result<Texts> + Send + 'static,
        build: fn(&Texts) -> Result<T>,
    ) -> Result<Arc<Self>> {
        let first = read()?;
        let reloadable = Arc::new(Self(Mutex::new(Arc::new(build(&first)?))));
        let weak = Arc::downgrade(&reloadable);
        let mut seen = Ok(first);
        tokio::spawn(async move {
            let mut handled = seen.clone();
            while let Some(reloadable) = weak.upgrade() {
                let texts = read().map_err(|cause| format!("{cause:#}"));
                // Reload only after two equal reads in a row, because a half-written file could be valid but
                // wrong.
                if texts == seen && texts != handled {
                    match texts.clone().and_then(|texts| build(&texts).map_err(|cause| format!("{cause:#}")))
                    {
                        Ok(value) => {
                            *reloadable.0.lock() = Arc::new(value);
                            tracing::info!("reloaded {what}");
                        }
                        Err(cause) => tracing::warn!("keeping {what} as they were: {cause}"),
                    }
                    handled = texts.clone();
                }
                seen = texts;
                drop(reloadable);
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        });
        Ok(reloadable)
    }

    pub fn get(&self) -> Arc<T> {
        self.0.lock().clone()
    }
}
