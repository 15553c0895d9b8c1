//! The locations of the database and of its search index.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Config, environment};
use crate::files::expand_home;

#[derive(Clone)]
pub enum StoreLocation {
    Sqlite(PathBuf),
    /// A Postgres URL. It may hold a password, so it is never shown.
    Postgres(String),
}

impl StoreLocation {
    pub fn is_the_file(&self, file: &Path) -> bool {
        matches!(self, Self::Sqlite(own) if own.canonicalize().is_ok_and(|own| file.canonicalize().ok() == Some(own)))
    }

    /// Returns a text that tells this store from any other. Like the URL, it is never shown.
    pub fn identity(self) -> Result<String> {
        Ok(match self {
            Self::Sqlite(file) => std::path::absolute(file)?.display().to_string(),
            Self::Postgres(url) => url,
        })
    }

    pub fn from_url(url: String) -> Result<Self> {
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url)),
            Some(("sqlite", path)) => Ok(Self::Sqlite(expand_home(path.strip_prefix("//").unwrap_or(path)))),
            _ => bail!("the store URL must start with postgres:// or sqlite://"),
        }
    }
}

/// Returns the current contents of the file in `AI_MEMORY_STORE_URL_FILE`, if that is set and can be read.
pub fn store_url_in_its_file() -> Option<String> {
    super::variable("STORE_URL_FILE").and_then(|_| environment::secret("STORE_URL").ok()?)
}

impl Config {
    /// Selects a SQLite file, overriding any store or daemon that the config file names.
    pub fn use_file(&mut self, file: PathBuf) {
        self.db = Some(file);
        self.store_url = None;
        self.url = None;
    }

    /// Like [`Self::use_file`], but also overrides the `AI_MEMORY_STORE_URL` variables.
    pub fn insist_on_file(&mut self, file: PathBuf) {
        self.use_file(file);
        self.ignores_store_variables = true;
    }

    /// Returns the store to open. The variables override `--store-url`, because a process's arguments are
    /// visible to every user.
    pub fn store_location(&self) -> Result<StoreLocation> {
        let from_variables =
            if self.ignores_store_variables { None } else { environment::secret("STORE_URL")? };
        let Some(url) = from_variables.or_else(|| self.store_url.clone()) else {
            let default = || Some(dirs::data_dir()?.join("ai-memory/memory.db"));
            let file = self.db.as_ref().map(expand_home).or_else(default);
            return file.map(StoreLocation::Sqlite).context("no home folder for the database; pass --db");
        };
        StoreLocation::from_url(url)
    }

    /// The folder for index snapshots. It is a cache, and safe to delete at any time.
    pub fn index_dir(&self, store: &StoreLocation, site: &str) -> Option<PathBuf> {
        match (&self.index.dir, store) {
            (Some(folder), _) => Some(expand_home(folder).join(site)),
            (None, StoreLocation::Sqlite(file)) => Some(file.with_added_extension("index")),
            (None, StoreLocation::Postgres(_)) => Some(dirs::cache_dir()?.join("ai-memory/index").join(site)),
        }
    }
}
