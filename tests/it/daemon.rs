//! The layers around every route.

use std::io::{Read, Write};

use reqwest::Method;
use serde_json::json;

use crate::support::mcp::{SseMcp, post_mcp};
use crate::support::*;

#[test]
fn a_key_guards_everything_but_health() {
    let site = Site::on_sqlite();
    site.configure("api_key = \"open sesame\"\n[admin]\nagent_ids = [\"boss\"]\n");
    let daemon = site.set("LOG", "debug").serve_unsigned();
    daemon.get("/health").ok();
    for api in [daemon.clone(), daemon.header("x-api-key", "wrong"), daemon.agent("boss")] {
        api.get("/memories").refused(401, "UNAUTHORIZED");
        post_mcp(&api, &json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" })).refused(401, "UNAUTHORIZED");
        for (method, path) in [(Method::GET, "/sse"), (Method::POST, "/messages?session_id=1")] {
            Answer::of(api.raw(method, path)).unwrap().refused(401, "UNAUTHORIZED");
        }
    }
    let holder = daemon.header("x-api-key", "open sesame");
    holder.agent("ana").store("Hers", "x");
    holder.store("Nameless", "x");
    assert_eq!(daemon.header("authorization", "Bearer open sesame").recall("x"), ["Nameless"]);
    assert_eq!(titles(&daemon.get("/memories?api_key=open+sesame").ok()), ["Nameless"]);
    holder.get("/stats").refused(403, "FORBIDDEN");
    assert_eq!(holder.agent("boss").get("/stats").ok()["total"], 2);
    assert_eq!(site.json(&["--url", &daemon.url, "--agent-id", "ana", "list"])["count"], 1);
    site.set("API_KEY", "wrong").run(&["--url", &daemon.url, "list"]).fails(4, "API key");
    assert!(!daemon.log().contains("sesame"));
}

#[test]
fn without_a_key_it_listens_only_on_loopback() {
    let site = Site::on_sqlite();
    site.run(&["serve", "--host", "0.0.0.0", "--port", "0"]).fails(1, "no API key");
    site.set("REQUIRE_API_KEY", "1").run(&["serve", "--port", "0"]).fails(1, "no API key");
    let daemon = site.serve();
    site.run(&["serve", "--port", daemon.url.rsplit(':').next().unwrap()]).fails(1, "cannot listen");
}

#[test]
fn a_web_page_cannot_use_a_keyless_daemon_unless_it_is_listed() {
    let daemon = Site::on_sqlite()
        .set("CORS_ORIGINS", "https://app.example")
        .set("ALLOWED_HOSTS", "memory.example")
        .serve();
    daemon.header("origin", "https://evil.example").get("/memories").refused(403, "FORBIDDEN");
    daemon.header("host", "rebound.example:9077").get("/memories").refused(403, "FORBIDDEN");
    post_mcp(&daemon.header("origin", "null"), &json!({})).refused(403, "FORBIDDEN");
    daemon.header("host", "memory.example").get("/memories").ok();
    assert!(
        !daemon
            .header("origin", &daemon.url)
            .get("/memories")
            .headers
            .contains_key("access-control-allow-origin")
    );
    let listed = daemon.header("origin", "https://app.example").get("/memories");
    assert_eq!(
        (listed.status, listed.headers["access-control-allow-origin"].to_str().unwrap()),
        (200, "https://app.example")
    );
}

#[test]
fn requests_past_the_limit_are_shed_but_probes_are_not() {
    let daemon = Site::on_sqlite().set("MAX_INFLIGHT_REQUESTS", "1").serve_unsigned();
    let mut slow = std::net::TcpStream::connect(daemon.url.trim_start_matches("http://")).unwrap();
    let head = "POST /api/v1/gc HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 2\r\nexpect: 100-continue\r\n\r\n";
    slow.write_all(head.as_bytes()).unwrap();
    slow.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    let shed = daemon.get("/memories");
    assert!(shed.headers.contains_key("retry-after"));
    assert_eq!(shed.refused(503, "OVERLOADED")["max_inflight"], 1);
    daemon.get("/health").ok();
    slow.write_all(b"{}").unwrap();
    eventually("there is room again", || daemon.get("/memories").status == 200);
}

#[test]
fn answers_carry_a_request_id_and_are_compressed_on_request() {
    let daemon = Site::on_sqlite().set("LOG", "debug").serve();
    assert_eq!(daemon.header("x-request-id", "mine-42").get("/nowhere").headers["x-request-id"], "mine-42");
    assert!(daemon.log().contains("mine-42"));
    let answer = daemon.header("accept-encoding", "gzip").get("/capabilities");
    assert!(answer.headers.contains_key("x-request-id") && answer.headers["content-encoding"] == "gzip");
}

#[test]
fn an_open_stream_does_not_hold_up_a_shutdown() {
    let site = Site::on_sqlite();
    let daemon = site.serve();
    let mut stream = SseMcp::connect(&daemon);
    daemon.stop();
    // A stream that was cut off, rather than ended, would be an error here.
    stream.events.read_to_end(&mut Vec::new()).unwrap();
}
