//! Finds a model's folder, and downloads the model from Hugging Face on first use.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ai_memory_core::config::Embeddings;
use ai_memory_core::files;
use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{Client, Method, RequestBuilder, StatusCode, redirect};
use sha2::{Digest, Sha256};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_FILE_BYTES: u64 = 4 << 30;

/// Returns a model's folder, downloading its files if needed. `name` is a path, or `owner/model` on the hub.
pub async fn ensure_model_folder(settings: &Embeddings, name: &str) -> Result<PathBuf> {
    if Path::new(name).is_absolute() || name.starts_with(['.', '~']) {
        let folder = files::expand_home(name);
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        return Ok(folder);
    }
    ensure!(is_hub_name(name), "expected `owner/model`, or a path that starts with `/`, `.` or `~`");
    let folder = settings.models_dir()?.join(name);
    if bert::FILES.iter().all(|file| folder.join(file).exists()) {
        return Ok(folder);
    }
    let is_offline = settings.offline || std::env::var("HF_HUB_OFFLINE").is_ok_and(|value| value == "1");
    ensure!(!is_offline, "it is not in {}, and downloads are turned off", folder.display());

    tracing::info!("downloading {name} to {}", folder.display());
    let hub = Hub::new(name)?;
    for file in bert::OPTIONAL_FILES {
        hub.download(file, &folder).await?;
    }
    for file in bert::FILES {
        ensure!(hub.download(file, &folder).await?, "the hub has no such model, or it has no {file}");
    }
    Ok(folder)
}

fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

struct Hub {
    files_url: String,
    with_redirects: Client,
    /// A client that does not follow redirects, because the hub puts a file's checksum in the redirect
    /// response itself.
    without_redirects: Client,
}

impl Hub {
    fn new(name: &str) -> Result<Self> {
        let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|url| !url.is_empty());
        let endpoint = endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
        let client = || {
            ai_memory_core::outbound::proxy_aware_builder(endpoint)
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(STALL_TIMEOUT)
        };
        Ok(Self {
            files_url: format!("{endpoint}/{name}/resolve/main"),
            with_redirects: client().build()?,
            without_redirects: client().redirect(redirect::Policy::none()).build()?,
        })
    }

    fn request(&self, client: &Client, method: Method, file: &str) -> RequestBuilder {
        let request = client.request(method, format!("{}/{file}", self.files_url));
        match std::env::var("HF_TOKEN") {
            Ok(token) if !token.is_empty() => request.bearer_auth(token),
            _ => request,
        }
    }

    /// Fetches the SHA-256 of a large file. Returns `None` for small files, whose ETag is a Git hash.
    async fn checksum(&self, file: &str) -> Result<Option<Vec<u8>>> {
        let response = self.request(&self.without_redirects, Method::HEAD, file).send().await?;
        let tag = ["x-linked-etag", "etag"].into_iter().find_map(|name| response.headers().get(name));
        let bytes = tag.and_then(|tag| hex::decode(tag.to_str().ok()?.trim_matches('"')).ok());
        Ok(bytes.filter(|bytes| bytes.len() == Sha256::output_size()))
    }

    /// Downloads a file atomically, and returns false if the hub does not have it.
    async fn download(&self, file: &str, folder: &Path) -> Result<bool> {
        let expected = self.checksum(file).await?;
        let mut response = self.request(&self.with_redirects, Method::GET, file).send().await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(false),
            StatusCode::UNAUTHORIZED => bail!("the hub has no such model, or it needs HF_TOKEN"),
            other => bail!("the hub answered {other} for {file}"),
        }
        let path = folder.join(file);
        let parent = path.parent().unwrap_or(folder);
        let draft = std::fs::create_dir_all(parent).and_then(|()| temp_file_in(parent));
        let mut draft = draft.with_context(|| format!("cannot write in {}", parent.display()))?;

        // The progress bar draws on stderr, and only if that is a terminal.
        let progress = ProgressBar::new(response.content_length().unwrap_or(0))
            .with_style(ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?)
            .with_message(file.to_owned());
        let mut hash = Sha256::new();
        while let Some(chunk) = response.chunk().await? {
            draft.write_all(&chunk)?;
            hash.update(&chunk);
            progress.inc(chunk.len() as u64);
            ensure!(progress.position() <= MAX_FILE_BYTES, "{file} is larger than 4 GiB");
        }
        progress.finish_and_clear();
        let is_intact = expected.is_none_or(|expected| expected == hash.finalize().as_slice());
        ensure!(is_intact, "{file} arrived damaged: its checksum is not the hub's");
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        Ok(true)
    }
}

/// Creates a temporary file with the default permissions. All users must be able to read it, since a
/// container image's models are fetched by one user and run by another.
fn temp_file_in(folder: &Path) -> std::io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))
}
