//! The web console: its static files in `web/`, which need no build step, and the work that the server does
//! for it (diffs, Markdown and vault export).

pub(crate) mod diff;
pub(crate) mod markdown;
pub(crate) mod vault;

use std::collections::HashMap;
use std::sync::LazyLock;

use include_dir::{Dir, DirEntry, include_dir};

static WEB: Dir = include_dir!("$CARGO_MANIFEST_DIR/console/web");

/// One of the console's static files, embedded in the binary.
pub struct Asset {
    pub media_type: &'static str,
    pub etag: String,
    pub bytes: &'static [u8],
}

pub fn asset(path: &str) -> Option<&'static Asset> {
    static ASSETS: LazyLock<HashMap<String, Asset>> = LazyLock::new(|| {
        let mut assets = HashMap::new();
        let mut entries = Vec::from_iter(WEB.entries());
        while let Some(entry) = entries.pop() {
            let path = entry.path().to_string_lossy().replace('\\', "/");
            let media_type = match path.rsplit('.').next() {
                Some("html") => "text/html; charset=utf-8",
                Some("css") => "text/css; charset=utf-8",
                Some("svg") => "image/svg+xml",
                _ => "text/javascript; charset=utf-8",
            };
            match entry {
                DirEntry::Dir(folder) => entries.extend(folder.entries()),
                DirEntry::File(file) => {
                    let etag = format!("W/\"{}\"", &blake3::hash(file.contents()).to_hex()[..16]);
                    assets.insert(path, Asset { media_type, etag, bytes: file.contents() });
                }
            }
        }
        assets
    });
    ASSETS.get(path)
}
