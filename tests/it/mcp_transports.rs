//! MCP as it is deployed: real clients, replicas, restarts and proxies.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::mcp::{Mcp, SseMcp, post_mcp};
use crate::support::*;

on_both_databases!(
    the_official_python_client_works_on_all_three_transports,
    any_replica_answers_and_a_restart_breaks_nothing,
);

fn the_official_python_client_works_on_all_three_transports(site: Site) {
    let python = std::env::var_os("AI_MEMORY_TEST_PYTHON").map_or(PathBuf::from("python3"), Into::into);
    let found = Command::new(python)
        .args(["-c", "import sys; from mcp import Client; print(sys.executable)"])
        .output();
    let Some(found) = found.ok().filter(|found| found.status.success()) else {
        return skip(
            "Python cannot import `mcp`; install tests/clients/requirements.txt, and see AI_MEMORY_TEST_PYTHON",
        );
    };
    let daemon = site.serve();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/mcp_client.py");
    let python = String::from_utf8(found.stdout).unwrap();
    Run::of(
        &mut site.program(Path::new(python.trim()), &[script, env!("CARGO_BIN_EXE_ai-memory"), &daemon.url]),
        b"",
    )
    .ok();
    let stored = ["http auto", "http legacy", "sse auto", "sse legacy", "stdio auto", "stdio legacy"];
    assert_eq!(sorted(daemon.search("lighthouse")), stored);
}

fn any_replica_answers_and_a_restart_breaks_nothing(site: Site) {
    let (first, second) = (site.serve(), site.serve());
    assert_eq!(first.clone().initialize("editor")["serverInfo"]["name"], "ai-memory");
    let mut resumed = second.header("mcp-session-id", "from-before-a-restart");
    resumed.call("store", json!({ "title": "Elsewhere", "content": "roaming" }));
    assert_eq!(first.clone().call("recall", json!({ "context": "roaming" }))["count"], 1);
    post_mcp(&second, &json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).expect(202);

    let mut legacy = SseMcp::connect(&first);
    legacy.endpoint = legacy.endpoint.replace(&first.url, &second.url);
    legacy.post(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" })).refused(404, "NOT_FOUND");
}

#[test]
fn legacy_sse_works_under_a_prefix_behind_a_buffering_proxy() {
    let Some(nginx) =
        ["nginx", "/usr/sbin/nginx"].into_iter().find(|nginx| Command::new(nginx).arg("-v").output().is_ok())
    else {
        return skip("nginx is not installed");
    };
    let site = Site::on_sqlite().set("API_KEY", "secret");
    let (daemon, port) = (site.serve(), free_port());
    let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path tmp;"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {temp_paths} server {{ listen 127.0.0.1:{port};
             location /memory/ {{ proxy_pass {}/; proxy_http_version 1.1; proxy_buffering on; proxy_read_timeout 15s; }} }} }}",
        daemon.url
    );
    let arguments =
        ["-e", "stderr", "-c", &site.write("nginx.conf", config), "-p", &site.path("").display().to_string()];
    let _proxy = Process(Command::new(nginx).args(arguments).stdin(Stdio::null()).spawn().unwrap());
    eventually("nginx listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());

    let outside = daemon.at(&format!("http://127.0.0.1:{port}/memory")).header("x-api-key", "secret");
    let mut client = SseMcp::connect(&outside.agent("ana"));
    assert_eq!(client.call("store", json!({ "title": "Hers", "content": "x" }))["agent_id"], "ana");
    // Two keep-alives take longer than the proxy's idle limit.
    assert_eq!(
        (&mut client.events).lines().filter(|line| line.as_ref().unwrap().starts_with(':')).take(2).count(),
        2
    );
    client.sender = outside.agent("bo");
    assert_eq!(client.call("list", json!({}))["count"], 0, "each message has its own caller");
}
