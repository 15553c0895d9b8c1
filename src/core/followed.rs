//! Settings that follow their files as those are replaced.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

/// Files are compared rather than watched, which works however they are mounted or swapped.
const INTERVAL: Duration = Duration::from_millis(500);

pub struct Followed<T>(Mutex<Arc<T>>);

impl<T: Send + Sync + 'static> Followed<T> {
    /// The whole value is built anew from what `read` gives. If that fails, the old one stays.
    pub fn start<Texts: PartialEq + Clone + Send + 'static>(
        what: &'static str,
        read: impl Fn() -> Result<Texts> + Send + 'static,
        build: fn(&Texts) -> Result<T>,
    ) -> Result<Arc<Self>> {
        let first = read()?;
        let followed = Arc::new(Self(Mutex::new(Arc::new(build(&first)?))));
        let (weak, mut seen) = (Arc::downgrade(&followed), Ok(first));
        tokio::spawn(async move {
            let mut handled = seen.clone();
            while let Some(followed) = weak.upgrade() {
                let texts = read().map_err(|cause| format!("{cause:#}"));
                // A file that is still being written may say something that nobody meant.
                if texts == seen && texts != handled {
                    match texts.clone().and_then(|texts| build(&texts).map_err(|cause| format!("{cause:#}")))
                    {
                        Ok(value) => {
                            *followed.0.lock() = Arc::new(value);
                            tracing::info!("reloaded {what}");
                        }
                        Err(cause) => tracing::warn!("keeping {what} as they were: {cause}"),
                    }
                    handled = texts.clone();
                }
                seen = texts;
                drop(followed);
                tokio::time::sleep(INTERVAL).await;
            }
        });
        Ok(followed)
    }

    pub fn get(&self) -> Arc<T> {
        self.0.lock().clone()
    }
}
