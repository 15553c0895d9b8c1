//! The process's only wall clock. Everything that expires, ages or is stamped reads it through `Time::now`.

use std::path::PathBuf;
use std::sync::LazyLock;

/// A file that holds a number of seconds to add to the time, so that a test can move the clock of a running
/// process. Release builds ignore it, because the clock also decides when credentials expire.
static SHIFT_FILE: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    std::env::var_os("AI_MEMORY_TEST_CLOCK").filter(|_| cfg!(debug_assertions)).map(Into::into)
});

/// Returns the current time in microseconds since the Unix epoch.
pub(super) fn now() -> i64 {
    let shift =
        SHIFT_FILE.as_ref().and_then(|file| std::fs::read_to_string(file).ok()?.trim().parse::<i64>().ok());
    jiff::Timestamp::now().as_microsecond() + shift.unwrap_or(0) * 1_000_000
}
