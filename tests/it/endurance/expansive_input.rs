//! With 1 GiB of memory, every route, tool and reader of files gets the input that takes the most to parse.

use std::io::Write;

use reqwest::Method;
use serde_json::{Value, json};

use crate::sessions::payloads::Session;
use crate::support::examples::{ExampleCall, Scene, example_calls, serve};
use crate::support::mcp::{Mcp, StdioMcp, tool_name};
use crate::support::*;

on_both_databases!(bulk_bodies_share_the_memory; slow: every_route_and_tool_answers, every_reader_of_files_answers);

const CAP: &str = "ulimit -d 1048576";
/// Parsing so many objects takes just less than the limit for a request.
const MOST_OBJECTS: usize = 83_000;
/// Stands for the payload in a value, which is put in as text so that the test need not parse it.
const SLOT: &str = "@payload";

fn objects(count: usize) -> String {
    format!("[{}{{}}]", r#"{"a":0},"#.repeat(count))
}

fn filled(value: &Value, payload: &str) -> String {
    value.to_string().replace(&format!("\"{SLOT}\""), payload)
}

fn send(api: &Api, method: &Method, path: &str, body: String) -> Answer {
    let request = api.raw(method.clone(), path).header("accept", "application/json, text/event-stream");
    Answer::of(request.header("content-type", "application/json").body(body)).unwrap()
}

fn bulk_bodies_share_the_memory(site: Site) {
    let daemon = site.limited(CAP).serve_unsigned();
    let bulk = |body: String| send(&daemon, &Method::POST, "/api/v1/memories/bulk", body);
    assert_eq!(bulk(objects(2_500_000)).refused(413, "PAYLOAD_TOO_LARGE")["max_parsed_bytes"], 64 << 20);
    for key in ["$serde_json::private::RawValue", r"\u0024serde_json::private::RawValue"] {
        let smuggled = bulk(format!(r#"[{{"{key}" : {}}}]"#, json!(objects(1_000_000))));
        assert!(text(&smuggled.expect(400)["error"]).contains("may not have the key"));
    }
    let row = filled(
        &json!([{ "title": "Row", "content": "x", "metadata": { "a": SLOT } }]),
        &objects(MOST_OBJECTS),
    );
    let statuses = std::thread::scope(|scope| {
        Vec::from_iter(
            [(); 24].map(|()| scope.spawn(|| bulk(row.clone()).status)).map(|it| it.join().unwrap()),
        )
    });
    assert!(statuses.contains(&200) && statuses.iter().all(|it| matches!(it, 200 | 503)), "{statuses:?}");
    daemon.store("After", "x");
}

/// The inputs that are within the limits: in each field, what takes the most of what its type allows.
fn largest_inputs(call: &ExampleCall, max_bytes: usize) -> impl Iterator<Item = (String, Value, String)> {
    let long = move |piece: &str| format!("\"{}\"", piece.repeat((max_bytes - 4096) / piece.len()));
    call.types.iter().flat_map(move |(field, declared)| {
        let payloads = match declared.as_str() {
            "boolean" | "integer" | "number" => vec![],
            "string" => vec![long("ab ")],
            "array" => vec![objects(MOST_OBJECTS), format!("[{}\"a\"]", "\"a\",".repeat(500_000))],
            _ => vec![format!("{{\"a\":{}}}", objects(MOST_OBJECTS)), json!(objects(160_000)).to_string()],
        };
        let input = with(call.input.clone(), json!({ field: SLOT }));
        payloads.into_iter().map(move |payload| (field.clone(), input.clone(), payload))
    })
}

fn stated_limit(api: &Api, method: &Method, path: &str) -> usize {
    let answer = send(api, method, path, " ".repeat((2 << 20) + 1));
    let answer = if answer.status == 413 { answer } else { send(api, method, path, " ".repeat(50_000_001)) };
    answer.refused(413, "PAYLOAD_TOO_LARGE")["max_bytes"].as_u64().unwrap() as usize
}

fn every_route_and_tool_answers(site: Site) {
    let daemon = serve(&site.limited(CAP));
    let (mut sent, mut bulky) = (0, 0);
    for (number, call) in example_calls().iter().filter(|call| !call.types.is_empty()).enumerate() {
        let scene = Scene::new(&daemon, &format!("tenant-{number}"), call).furnished(call);
        let (call, api) = (scene.aim(call), scene.rightful(call));
        let (method, path, _) = call.route();
        let over_rest = |input: &Value, payload: &str| send(api, &method, &path, filled(input, payload));
        let over_mcp = |input: &Value, payload: &str| {
            let params = json!({ "name": tool_name(call.tool.as_ref()?), "arguments": input });
            let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
            Some(send(api, &Method::POST, "/mcp", filled(&message, payload)))
        };
        let past = with(call.input.clone(), json!({ &call.types[0].0: SLOT }));
        for answer in [Some(over_rest(&past, &objects(250_000))), over_mcp(&past, &objects(250_000))] {
            answer.inspect(|it| assert_eq!(it.body["max_parsed_bytes"], 64 << 20, "{}", call.id));
        }

        let max_bytes = stated_limit(api, &method, &path);
        bulky += usize::from(max_bytes > 2 << 20);
        let check = |field: &str, Answer { status, body, .. }| {
            let is_too_long = status == 413 && body["max_bytes"].is_number();
            assert!(
                status < 500 && !is_too_long,
                "{} with its {field}: {status} {:.300}",
                call.id,
                body.to_string()
            );
        };
        for (field, input, payload) in largest_inputs(&call, max_bytes) {
            check(&field, over_rest(&input, &payload));
            sent += 1;
        }
        for (field, input, payload) in largest_inputs(&call, 2 << 20).filter(|_| !call.id.contains("_by_")) {
            over_mcp(&input, &payload).into_iter().for_each(|answer| check(&field, answer));
        }
    }
    assert!(sent > 400 && bulky >= 6, "{sent} inputs, and {bulky} bulky routes");
    eprintln!("{sent} inputs; the daemon's peak was {:?} MiB", daemon.peak_memory());
}

fn zipped(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(bytes).unwrap();
    zip.finish().unwrap().into_inner()
}

fn every_reader_of_files_answers(site: Site) {
    let site = site.limited(CAP);
    let line = |payload: &str| {
        let turn = json!({ "type": "user", "sessionId": "s", "message": { "role": "user", "content": "Hi" }, "a": SLOT });
        filled(&turn, payload) + "\n"
    };
    let export = |payload: &str| {
        filled(&json!({ "memories": [{ "title": "T", "content": "x", "metadata": { "a": SLOT } }] }), payload)
    };
    let (within, past) = (objects(4 * MOST_OBJECTS), objects(6_000_000));
    let bomb = zstd::encode_all(line(&objects(30_000_000)).as_bytes(), 3).unwrap();
    let files = [
        ("within.jsonl", line(&within).into_bytes()),
        ("past.jsonl", line(&past).into_bytes()),
        ("within.json", export(&objects(MOST_OBJECTS)).into_bytes()),
        ("past.json", export(&past).into_bytes()),
        ("list/conversations.json", past.clone().into_bytes()),
        ("one/conversations.json", filled(&json!([{ "mapping": {}, "a": SLOT }]), &past).into_bytes()),
        ("rollout-1.jsonl.zst", bomb.clone()),
        ("bomb.zip", zipped("rollout-1.jsonl.zst", &bomb)),
        ("notes/MEMORY.md", format!("---\na: {}\n---\nText", objects(2_000_000)).into_bytes()),
        (
            "skill/SKILL.md",
            format!("---\nname: a\ndescription: b\nc: {}\n---\nText", objects(120_000)).into_bytes(),
        ),
        ("past.toml", format!("a = [{}]", "{a=0},".repeat(8_000_000)).into_bytes()),
    ];
    let readers: [&[&str]; 11] = [
        &["import"],
        &["chats", "--path"],
        &["mine"],
        &["extract", "--path"],
        &["recover-previous-session", "--transcript"],
        &["bulk"],
        &["verify-forensic-bundle"],
        &["verify-audit-trail", "--head"],
        &["restore", "--skip-verify", "--from"],
        &["skill", "register", "--folder-path"],
        &["list", "--config"],
    ];
    for (name, bytes) in files {
        let file = site.write(name, bytes);
        let folder = name.split_once('/').map(|(folder, _)| site.path(folder).display().to_string());
        for (reader, path) in
            readers.iter().flat_map(|reader| [&file].into_iter().chain(&folder).map(move |it| (reader, it)))
        {
            let run = site.run(&[*reader, &[path]].concat());
            let has_ended_well = (0..=6).contains(&run.code) && !run.stderr.contains("Usage:");
            assert!(has_ended_well, "{reader:?} on {name}: {} {:.300}", run.code, run.stderr);
        }
    }
    assert!((0..=6).contains(&site.run(&["wiki", "sync", site.path("notes").to_str().unwrap()]).code));
}

#[test]
fn stdio_mcp_refuses_a_message_that_would_not_fit_and_goes_on() {
    let mut agent = StdioMcp::start(&Site::on_sqlite().limited(CAP), &[]);
    let arguments =
        json!({ "title": "T", "content": "x", "metadata": { "a": vec![json!({ "a": 0 }); 100_000] } });
    let refusal = agent.request("tools/call", json!({ "name": "memory_store", "arguments": arguments }));
    assert!(text(&refusal["error"]["message"]).contains("64 MiB"), "{refusal}");
    agent.call("store", json!({ "title": "T", "content": "x" }));
}

#[test]
fn a_hook_outlives_any_event_and_says_what_it_dropped() {
    let site = Site::on_sqlite().limited(CAP);
    let session = Session::new(&site, "claude-code");
    let blob = "QUJD/+9a".repeat(75_000);
    session.tool("Bash", json!({ "command": format!("echo {blob} | base64 -d") }), json!("done"));
    session.tool("Bash", json!({ "command": "cat big.txt" }), json!("line\n".repeat(3_000_000)));
    assert_eq!(session.stored().len(), 2);

    let event = session.event("PostToolUse", json!({ "tool_name": "Read", "tool_response": SLOT }));
    for (dropped, input) in [filled(&event, &objects(1_900_000)), "not JSON".to_owned()].iter().enumerate() {
        assert_eq!(site.run_with_input(&["hook", "claude-code"], input).code, 0);
        let standing = site.json(&["spool"]);
        assert!(
            standing["dropped"] == dropped + 1 && text(&standing["last_error"]).contains("dropped"),
            "{standing}"
        );
    }
}
