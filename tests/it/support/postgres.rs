//! One throwaway Postgres for the whole run.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// The shell outlives the tests by a moment: when its stdin closes, it stops and removes the server.
/// `initdb` refuses root, so root runs it as `postgres` or `nobody`.
const SCRIPT: &str = r#"
set -e
bin=$1 port=$2 dir=$(mktemp -d)
as=
if [ "$(id -u)" = 0 ]; then
    user=$(id -un postgres 2>/dev/null || echo nobody)
    chown "$user" "$dir"
    as="runuser -u $user --"
fi
cd "$dir"
trap '$as "$bin/pg_ctl" -D data -m immediate stop >/dev/null 2>&1; cd /; rm -rf "$dir"' EXIT
trap exit INT TERM
$as "$bin/initdb" -D data -U postgres -A trust -E UTF8 --locale=C --no-sync >/dev/null
if [ -n "$3" ]; then
    echo "$3" | $as sh -c 'umask 077; tee data/server.crt > data/server.key; echo "ssl = on" >> data/postgresql.conf'
    $as sed -i '1i host all guarded 127.0.0.1/32 scram-sha-256' data/pg_hba.conf
fi
$as "$bin/pg_ctl" -D data -l log -w start >/dev/null -o "-p $port -h 127.0.0.1 -k '' -c fsync=off \
    -c max_connections=500 -c timezone=Pacific/Chatham"
echo ready
read -r _ || true
"#;

pub struct Cluster {
    pub port: u16,
    _shell: Child,
}

static CLUSTER: LazyLock<Option<Cluster>> = LazyLock::new(|| start(""));

fn start(certificate_and_key: &str) -> Option<Cluster> {
    let (binaries, port) = (binaries()?, super::free_port());
    let mut command = Command::new("sh");
    command.args(["-c", SCRIPT, "sh"]).arg(binaries).arg(port.to_string()).arg(certificate_and_key);
    let mut shell = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let ready = BufReader::new(shell.stdout.take().unwrap()).lines().next();
    assert_eq!(ready.and_then(Result::ok).as_deref(), Some("ready"), "Postgres did not start");
    let cluster = Cluster { port, _shell: shell };
    super::site::run_sql(&cluster.url("postgres", "postgres"), "CREATE ROLE memory LOGIN").unwrap();
    Some(cluster)
}

fn binaries() -> Option<PathBuf> {
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(debian)
        .find(|folder| folder.join("initdb").exists() && folder.join("postgres").exists())
}

impl Cluster {
    pub fn get() -> Option<&'static Self> {
        CLUSTER.as_ref()
    }

    /// A server of the test's own, which offers TLS, and asks the role `guarded` for its password.
    pub fn guarded(leaf: &super::certificates::Leaf) -> Option<Self> {
        start(&(leaf.cert.clone() + &leaf.key)).or_else(|| {
            super::skip("the Postgres server is not installed");
            None
        })
    }

    pub fn url(&self, user: &str, database: &str) -> String {
        format!("postgres://{user}@127.0.0.1:{}/{database}", self.port)
    }

    /// It belongs to an ordinary role, for which row-level security holds.
    pub fn new_database(&self) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        super::site::run_sql(
            &self.url("postgres", "postgres"),
            &format!("CREATE DATABASE {name} OWNER memory"),
        )
        .unwrap();
        name
    }
}
