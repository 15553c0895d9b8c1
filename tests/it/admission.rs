//! Floods, large bodies, many streams and slow clients.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use crate::support::mcp::{Mcp, SseMcp};
use crate::support::*;

on_both_databases!(
    ;
    slow: a_tenant_that_floods_at_ten_times_capacity_harms_only_itself,
);

fn a_tenant_that_floods_at_ten_times_capacity_harms_only_itself(site: Site) {
    const CAPACITY: usize = 16;
    let daemon = site.set("MAX_INFLIGHT_REQUESTS", &CAPACITY.to_string()).serve_tenants();
    let (noisy, quiet) = (Tenant::create(&daemon, "noisy").admin, Tenant::create(&daemon, "quiet").admin);
    let (is_over, shed, mut statuses) = (AtomicBool::new(false), AtomicUsize::new(0), BTreeMap::new());
    let flood = |thread: usize| {
        let rounds = (0..2000).take_while(|_| !is_over.load(Ordering::Relaxed));
        let send = |round: usize| {
            let answer = match round % 2 {
                0 => noisy.post(
                    "/memories",
                    json!({ "title": format!("{thread} {round}"), "content": "noise ".repeat(200) }),
                ),
                _ => noisy.get("/recall?context=noise"),
            };
            assert_eq!(
                answer.status == 503,
                answer.body["code"] == "OVERLOADED" && answer.headers.contains_key("retry-after")
            );
            shed.fetch_add((answer.status == 503).into(), Ordering::Relaxed);
            answer.status
        };
        rounds.map(send).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let flooders: Vec<_> = (0..CAPACITY * 10).map(|thread| scope.spawn(move || flood(thread))).collect();
        let bystander = scope.spawn(|| {
            eventually("the flood is shed", || shed.load(Ordering::Relaxed) > CAPACITY * 10);
            for round in 0..10 {
                quiet.store(&format!("Calm {round}"), &format!("word{round}"));
                assert_eq!(quiet.search(&format!("word{round}")), [format!("Calm {round}")]);
                daemon.get("/health").ok();
            }
        });
        let outcome = bystander.join();
        is_over.store(true, Ordering::Relaxed);
        flooders
            .into_iter()
            .flat_map(|flooder| flooder.join().unwrap())
            .for_each(|status| *statuses.entry(status).or_insert(0) += 1);
        outcome.unwrap();
    });
    assert!(statuses.keys().all(|status| [200, 201, 503].contains(status)), "{statuses:?}");
    assert_eq!(
        noisy.get("/stats").ok()["total"],
        statuses[&201],
        "what was accepted landed, and nothing else"
    );
    match daemon.peak_memory() {
        Some(mebibytes) => assert!(mebibytes < 400, "{mebibytes} MiB"),
        None => skip("this system does not tell a process's peak memory"),
    }
}

/// Sends the start of a request, and no more.
fn begin(daemon: &Api, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(daemon.address()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    stream.write_all(start.as_bytes()).unwrap();
    stream
}

fn head(key: &str, length: usize) -> String {
    format!(
        "POST /api/v1/memories/bulk HTTP/1.1\r\nhost: localhost\r\nx-api-key: {key}\r\ncontent-length: {length}\r\n\r\n"
    )
}

#[test]
fn bodies_in_flight_share_a_budget() {
    let daemon = Site::on_sqlite().set("MAX_INFLIGHT_BODY_MB", "4").serve_tenants();
    let (noisy, quiet) = (Tenant::create(&daemon, "noisy"), Tenant::create(&daemon, "quiet"));
    let rows = |count: usize| {
        (0..count)
            .map(|number| json!({ "title": number.to_string(), "content": "x".repeat(50_000) }))
            .collect()
    };
    let unfinished = head(&text(&noisy.issue("ana", "writer")["key"]), 3_000_000) + &" ".repeat(2_900_000);
    let mut holding = None;
    eventually("its tenant has no more room", || {
        // Should the two overlap, it may be this one that is refused.
        holding.take();
        holding = Some(begin(&daemon, &unfinished));
        std::thread::sleep(Duration::from_millis(200));
        noisy.admin.post("/memories/bulk", rows(18)).status == 503
    });
    assert_eq!(quiet.admin.post("/memories/bulk", rows(10)).ok()["created"], 10);
    drop(holding);
    eventually("there is room again", || noisy.admin.post("/memories/bulk", rows(18)).status == 200);
}

#[test]
fn answers_that_are_not_read_use_up_that_budget_too() {
    let daemon = Site::on_sqlite().set("MAX_INFLIGHT_BODY_MB", "32").serve_tenants();
    let (noisy, quiet) = (Tenant::create(&daemon, "noisy"), Tenant::create(&daemon, "quiet"));
    noisy.admin.store_all(
        (0..200).map(|number| json!({ "title": number.to_string(), "content": "x".repeat(60_000) })),
    );
    let key = text(&noisy.issue("boss", "reader")["key"]);
    let asking =
        format!("GET /api/v1/memories?limit=200 HTTP/1.1\r\nhost: localhost\r\nx-api-key: {key}\r\n\r\n");
    let unread = [(); 3].map(|()| {
        let (mut connection, mut status) = (begin(&daemon, &asking), [0; 12]);
        connection.read_exact(&mut status).unwrap();
        (String::from_utf8_lossy(&status[9..]).into_owned(), connection)
    });
    assert_eq!(unread.each_ref().map(|(status, _)| status), ["200", "200", "503"]);
    let everything = json!({ "limit": 200, "format": "json" });
    assert!(
        SseMcp::connect(&noisy.admin).try_call("list", everything).unwrap_err().starts_with("OVERLOADED")
    );
    quiet.admin.store("Unharmed", "x");
    drop(unread);
    eventually("there is room again", || noisy.admin.get("/memories?limit=200").body["count"] == 200);
}

#[test]
fn streams_are_shared_too_and_one_that_is_not_read_takes_no_more() {
    let daemon = Site::on_sqlite().set("MAX_STREAMS", "4").serve_tenants();
    let (noisy, quiet) = (Tenant::create(&daemon, "noisy").admin, Tenant::create(&daemon, "quiet").admin);
    let mut streams: Vec<_> = (0..3).map(|_| SseMcp::connect(&noisy)).collect();
    Answer::of(noisy.raw(Method::GET, "/sse")).unwrap().refused(503, "OVERLOADED");
    let mut own = SseMcp::connect(&quiet);
    (0..100).for_each(|_| assert_eq!(own.call("whoami", json!({}))["tenant_name"], "quiet"));

    let id = noisy.store("Large", &"x".repeat(60_000));
    let params = json!({ "name": "memory_get", "arguments": { "id": id } });
    let ask = |number| {
        streams[0].post(&json!({ "jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params }))
    };
    (0..2000).map(ask).find(|answer| answer.status != 202).unwrap().refused(503, "OVERLOADED");
    streams.clear();
    eventually("a closed stream makes room", || {
        noisy.raw(Method::GET, "/sse").send().unwrap().status() == 200
    });
}

#[test]
fn a_client_that_stalls_is_cut_off_but_a_quiet_stream_is_not() {
    let daemon = Site::on_sqlite().set("CLIENT_TIMEOUT_SECS", "1").serve_unsigned();
    let mut stream = SseMcp::connect(&daemon);
    let stalled = [
        "",
        "GET /api/v1/health HTTP/1.1\r\nhost",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        &(head("none", 10) + "["),
    ];
    let said = stalled.map(|start| begin(&daemon, start)).map(|mut connection| {
        let mut said = Vec::new();
        connection.read_to_end(&mut said).unwrap();
        String::from_utf8_lossy(&said).into_owned()
    });
    assert!(said[3].starts_with("HTTP/1.1 408") && said[3].contains("REQUEST_TIMEOUT"), "{said:?}");
    assert_eq!(stream.call("list", json!({}))["count"], 0);
}

#[test]
fn a_body_that_is_held_back_does_not_outlive_its_key() {
    let daemon = Site::on_sqlite().serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (issued, body) = (acme.issue("ana", "reader"), r#"{"context": "anything"}"#);
    let start = format!(
        "POST /api/v1/recall HTTP/1.1\r\nhost: localhost\r\nx-api-key: {}\r\ncontent-type: application/json\r\n\
         content-length: {}\r\nexpect: 100-continue\r\nconnection: close\r\n\r\n",
        text(&issued["key"]),
        body.len()
    );
    let mut held = begin(&daemon, &start);
    held.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    acme.admin.delete(&format!("/keys/{}", text(&issued["id"]))).ok();
    std::thread::sleep(Duration::from_millis(1500));
    held.write_all(body.as_bytes()).unwrap();
    assert!(std::io::read_to_string(held).unwrap().starts_with("HTTP/1.1 401"));
}

#[test]
fn connections_past_the_limit_wait_their_turn() {
    let daemon = Site::on_sqlite().set("MAX_CONNECTIONS", "1").serve();
    let first = begin(&daemon, "");
    let mut second = begin(&daemon, "GET /api/v1/health HTTP/1.0\r\n\r\n");
    second.set_read_timeout(Some(Duration::from_millis(300))).unwrap();
    assert!(second.read(&mut [0]).is_err());
    drop(first);
    second.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    assert!(std::io::read_to_string(second).unwrap().contains("200 OK"));
}
