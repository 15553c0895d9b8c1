//! A home folder and a store, on which to run the binary.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, Row};

use super::postgres::Cluster;
use super::{Daemon, skip};

#[derive(Clone)]
pub struct Site {
    home: Arc<tempfile::TempDir>,
    /// Where commands run, from the home folder on.
    folder: String,
    variables: Vec<(String, String)>,
    /// A shell's commands, which run before each process.
    limits: Option<&'static str>,
    /// For looking into the database from outside, past row-level security.
    pub inspection_url: String,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.to_vec());
        std::thread::spawn(move || pipe.write_all(&stdin));
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, code: i32, saying: &str) -> String {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        assert!(self.stderr.contains(saying), "`{saying}` is not in: {}", self.stderr);
        self.stderr
    }
}

impl Site {
    pub fn on_sqlite() -> Self {
        let home = Arc::new(tempfile::tempdir().unwrap());
        let inspection_url = format!("sqlite://{}", home.path().join("data/ai-memory/memory.db").display());
        Self { home, folder: "project".to_owned(), variables: Vec::new(), limits: None, inspection_url }
            .set("TIER", "keyword")
    }

    pub fn on_postgres() -> Option<Self> {
        let Some(cluster) = Cluster::get() else {
            skip("the Postgres server is not installed");
            return None;
        };
        let database = cluster.new_database();
        let site = Self { inspection_url: cluster.url("postgres", &database), ..Self::on_sqlite() };
        Some(site.set("STORE_URL", &cluster.url("memory", &database)))
    }

    /// Another home, with this one's keys and a copy of its database, which nothing may have open.
    pub fn copy(&self) -> Self {
        let copy = self.empty_like().with_keys_of(self);
        if let Some((server, own)) = self.inspection_url.rsplit_once('/').filter(|_| self.is_postgres()) {
            let (server, name) =
                (format!("{server}/postgres"), copy.inspection_url.rsplit_once('/').unwrap().1);
            run_sql(&server, &format!("DROP DATABASE {name}")).unwrap();
            run_sql(&server, &format!("CREATE DATABASE {name} TEMPLATE {own} OWNER memory")).unwrap();
        } else {
            self.sql(&format!("VACUUM INTO '{}'", copy.write("data/ai-memory/memory.db", "")));
        }
        copy
    }

    /// Another home, with a new store on the same kind of database.
    pub fn empty_like(&self) -> Self {
        if self.is_postgres() { Self::on_postgres().unwrap() } else { Self::on_sqlite() }
    }

    pub fn with_keys_of(self, other: &Self) -> Self {
        for key in ["daemon.priv", "daemon.pub"].map(|name| format!("config/ai-memory/keys/{name}")) {
            self.write_private(&key, std::fs::read(other.path(&key)).unwrap());
        }
        self
    }

    pub fn is_postgres(&self) -> bool {
        self.inspection_url.starts_with("postgres")
    }

    pub fn store_url(&self) -> String {
        self.inspection_url.replace("//postgres@", "//memory@")
    }

    /// The same site, with `AI_MEMORY_<name>` set for what is started from it.
    pub fn set(&self, name: &str, value: &str) -> Self {
        self.env(&format!("AI_MEMORY_{name}"), value)
    }

    pub fn env(&self, name: &str, value: &str) -> Self {
        let mut site = self.clone();
        site.variables.push((name.to_owned(), value.to_owned()));
        site
    }

    /// The same site, whose processes run under these `ulimit` commands.
    pub fn limited(&self, limits: &'static str) -> Self {
        Self { limits: Some(limits), ..self.clone() }
    }

    pub fn in_folder(&self, folder: &str) -> Self {
        Self { folder: folder.to_owned(), ..self.clone() }
    }

    pub fn folder(&self) -> PathBuf {
        self.path(&self.folder)
    }

    /// The same site, whose processes follow [`Self::move_clock`].
    pub fn with_clock(&self) -> Self {
        self.set("TEST_CLOCK", &self.write("clock", "0"))
    }

    /// Puts the clock so many seconds ahead of the real one, for running daemons too.
    pub fn move_clock(&self, seconds: i64) {
        std::fs::rename(self.write("clock.next", seconds.to_string()), self.path("clock")).unwrap();
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join(relative)
    }

    pub fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path.display().to_string()
    }

    pub fn write_private(&self, relative: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.write(relative, bytes);
        #[cfg(unix)]
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        path
    }

    pub fn configure(&self, toml: impl AsRef<[u8]>) {
        self.write("config/ai-memory/config.toml", toml);
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(Path::new(env!("CARGO_BIN_EXE_ai-memory")), arguments)
    }

    pub fn program(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(if self.limits.is_some() { Path::new("sh") } else { program });
        if let Some(limits) = self.limits {
            command.args(["-c", &format!(r#"{limits} && exec "$0" "$@""#)]).arg(program);
        }
        let folder = self.folder();
        std::fs::create_dir_all(&folder).unwrap();
        command
            .args(arguments)
            .current_dir(folder)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LLVM_PROFILE_FILE"));
        // An odd time zone, which must change nothing but where a caller's days begin.
        command
            .env("HOME", self.home.path())
            .env("TZ", "Asia/Kathmandu")
            .env("HF_HUB_OFFLINE", "1")
            .envs(self.variables.iter().cloned());
        command.envs(
            ["config", "data", "cache"]
                .map(|kind| (format!("XDG_{}_HOME", kind.to_uppercase()), self.path(kind))),
        );
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments), b"")
    }

    pub fn run_with_input(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Run {
        Run::of(&mut self.command(arguments), stdin.as_ref())
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["--json"], arguments].concat()).ok()).unwrap()
    }

    /// A daemon with the default signing policy, unless one was set.
    pub fn serve(&self) -> Daemon {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, flags: &[&str]) -> Daemon {
        Daemon::start(self, flags)
    }

    /// With the operator's token, and no need to sign.
    pub fn serve_tenants(&self) -> Daemon {
        self.set("OPERATOR_TOKEN", super::OPERATOR_TOKEN).serve_unsigned()
    }

    pub fn serve_unsigned(&self) -> Daemon {
        self.set("REQUIRE_AGENT_ATTESTATION", "0").serve()
    }

    /// The first column of each row, which must be text.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> Vec<String> {
        run_sql(&self.inspection_url, statement).unwrap()
    }

    pub fn count(&self, table_and_condition: &str) -> usize {
        self.sql(&format!("SELECT CAST(COUNT(*) AS TEXT) FROM {table_and_condition}"))[0].parse().unwrap()
    }

    /// Every file under the home folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.home.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for path in std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
                if path.is_dir() { folders.push(path) } else { files.push(path) }
            }
        }
        files
    }

    /// The files and Postgres tables that hold this text.
    pub fn places_holding(&self, needle: &str) -> Vec<String> {
        let holds = |file: &PathBuf| {
            std::fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(needle))
        };
        let mut places: Vec<String> =
            self.files().into_iter().filter(holds).map(|file| file.display().to_string()).collect();
        if self.is_postgres() {
            let tables = self.sql("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'");
            places.extend(
                tables
                    .into_iter()
                    .filter(|table| self.count(&format!("{table} t WHERE t::text LIKE '%{needle}%'")) > 0),
            );
        }
        places
    }
}

pub fn run_sql(url: &str, statement: &str) -> sqlx::Result<Vec<String>> {
    let statement = sqlx::raw_sql(AssertSqlSafe(statement));
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        if url.starts_with("postgres") {
            let mut connection = sqlx::PgConnection::connect(url).await?;
            let rows = statement.fetch_all(&mut connection).await?;
            connection.close().await?;
            Ok(rows.iter().map(|row| row.get(0)).collect())
        } else {
            let mut connection = sqlx::SqliteConnection::connect(url).await?;
            let rows = statement.fetch_all(&mut connection).await?;
            connection.close().await?;
            Ok(rows.iter().map(|row| row.get(0)).collect())
        }
    })
}
