//! Bad input gets a 4xx with a code and the field's name: never a 500, and never half a write.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::*;

on_both_databases!(
    each_bad_field_is_named,
    values_at_the_limits_are_stored,
    bad_bodies_and_routes_get_json_errors,
    secrets_are_refused_and_not_repeated
    ; slow:
    no_value_in_any_field_of_any_route_causes_a_500,
);

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!({ "a": inner }))
}

fn each_bad_field_is_named(site: Site) {
    let daemon = site.serve_unsigned();
    let id = daemon.store("Good", "Good");
    let editable = [
        ("title", vec![json!(" "), json!("é".repeat(513)), json!("bell\u{7}"), json!(true)]),
        (
            "content",
            vec![
                json!("\n"),
                json!("x".repeat(65_537)),
                json!("left\u{0}right"),
                json!("\u{1b}[2J"),
                json!({}),
            ],
        ),
        (
            "namespace",
            vec![
                json!(""),
                json!("a//b"),
                json!("a/../b"),
                json!("a b"),
                json!("a\\b"),
                json!("a/".repeat(8) + "a"),
                json!("_peer_head_entanglement"),
            ],
        ),
        ("tier", vec![json!("forever"), json!(1)]),
        (
            "tags",
            vec![
                json!([""]),
                json!(["x".repeat(129)]),
                json!(vec!["t"; 51]),
                json!(["a\u{0}"]),
                json!({ "a": 1 }),
            ],
        ),
        ("priority", vec![json!(0), json!(11), json!(-1), json!(1.5), json!("high"), json!(u64::MAX)]),
        ("confidence", vec![json!(-0.1), json!(1.1), json!("sure")]),
        ("expires_at", vec![json!("tomorrow"), json!("2031-13-01T00:00:00Z"), json!("2031-01-01T00:00:00")]),
        (
            "metadata",
            vec![json!([1]), nested(33), json!({ "big": "x".repeat(65_536) }), json!({ "a\u{0}": 1 })],
        ),
        ("scope", vec![json!("public")]),
        ("source_uri", vec![json!("ftp://x"), json!("doc:")]),
        ("lifecycle_state", vec![json!("quarantined")]),
    ];
    let only_on_create = [
        ("ttl_secs", vec![json!(0), json!(31_536_001)]),
        ("expires_at", vec![json!(time_in(-5))]),
        ("source", vec![json!("rumour")]),
        ("kind", vec![json!("gossip")]),
        ("on_conflict", vec![json!("overwrite")]),
        ("agent_id", vec![json!("a b"), json!("../up"), json!("daemon")]),
        ("source_span", vec![json!({ "start": 4, "end": 4 })]),
        ("content", vec![json!(null)]),
    ];
    for (cases, is_editable) in [(&editable[..], true), (&only_on_create[..], false)] {
        for (field, value) in
            cases.iter().flat_map(|(field, values)| values.iter().map(move |value| (*field, value)))
        {
            let write = with(json!({ "title": "New", "content": "New" }), json!({ field: value }));
            daemon.post("/memories", write.clone()).blames(field);
            // Over MCP, an empty argument is an absent one.
            if value != "" {
                assert!(
                    daemon.clone().try_call("store", write.clone()).unwrap_err().contains(field),
                    "{write}"
                );
            }
            if is_editable {
                daemon.put(&format!("/memories/{id}"), write).blames(field);
            }
        }
    }
    daemon
        .post("/memories", json!({ "title": "t", "content": "c", "metadata": { "scope": "public" } }))
        .blames("metadata.scope");
    daemon
        .post("/memories", json!({ "title": "t", "content": "c", "citations": [{ "uri": "doc:x" }] }))
        .blames("citations[0].accessed_at");
    for (path, field) in [
        ("/memories?limit=-1", "limit"),
        ("/memories?offset=x", "offset"),
        ("/memories?since=yesterday", "since"),
        ("/memories?cursor=junk", "cursor"),
        ("/memories?namespace=a%00", "namespace"),
        ("/memories?format=xml", "format"),
        ("/memories/a%20b", "id"),
        ("/memories/%FF", "path"),
        ("/search", "query"),
        ("/recall?context=%20", "context"),
        ("/recall?context=x&kinds=gossip", "kinds"),
    ] {
        daemon.get(path).blames(field);
    }
    daemon.agent("not valid").get("/memories").blames("x-agent-id");
    assert_eq!((site.count("revisions"), site.count("journal")), (1, 1));
}

fn values_at_the_limits_are_stored(site: Site) {
    let daemon = site.serve_unsigned();
    // Text that does not compress, since Postgres limits the size of an index entry.
    let noise = |count: u32| {
        (0..count)
            .map(|n| char::from_u32(0x2_0000 + n.wrapping_mul(2_654_435_761) % 40_000).unwrap())
            .collect::<String>()
    };
    let tags: Vec<String> = (0..50).map(|n| format!("{n:0128}")).collect();
    let limits =
        json!({ "namespace": noise(512), "tags": tags, "metadata": nested(32), "ttl_secs": 31_536_000 });
    let id = daemon.agent(&"a".repeat(128)).store_with(&noise(512), &"x".repeat(65_536), limits);
    assert_eq!(daemon.memory(&id)["title"], noise(512));
    assert_eq!(daemon.recall_with(&noise(4), json!({ "budget_tokens": 5 })).len(), 1);
}

fn bad_bodies_and_routes_get_json_errors(site: Site) {
    let daemon = site.serve_unsigned();
    let post = |media_type: &str, body: Vec<u8>| {
        Answer::of(daemon.raw(Method::POST, "/api/v1/memories").header("content-type", media_type).body(body))
            .unwrap()
    };
    for body in [
        &b"{\"title\":"[..],
        b"[1]",
        b"\xFF\xFE",
        br#"{"title":"\ud800","content":"x"}"#,
        "[".repeat(100_000).as_bytes(),
    ] {
        post("application/json", body.to_vec()).blames("body");
    }
    post("text/plain", b"{}".to_vec()).refused(415, "UNSUPPORTED_MEDIA_TYPE");
    post("application/json", vec![b' '; 3 << 20]).refused(413, "PAYLOAD_TOO_LARGE");
    post("application/json; charset=utf-8", "\u{feff}{\"title\":\"BOM\",\r\n\"content\":\"x\"}".into())
        .expect(201);
    daemon.get("/nowhere").refused(404, "NOT_FOUND");
    daemon.send(Method::PATCH, "/memories", None).refused(405, "METHOD_NOT_ALLOWED");
}

fn no_value_in_any_field_of_any_route_causes_a_500(site: Site) {
    let daemon = examples::serve(&site);
    let odd = [
        json!(""),
        json!("\u{0}"),
        json!("'%_\\\"?@tenant"),
        json!("é/.."),
        json!("9999-12-31T23:59:59-23:59"),
        json!("0000-01-01"),
        json!(-1),
        json!(u32::MAX),
        json!(i64::MAX),
        json!(u64::MAX),
        json!(1e308),
        json!(true),
        json!([[null]]),
        json!(["\u{0}"]),
        json!({}),
    ];
    let mut tried = 0;
    for call in examples::example_calls() {
        let scene = examples::Scene::new(&daemon, &call.id, &call).furnished(&call);
        let example = scene.aim(&call);
        for field in example.fields.clone() {
            let mut call = example.clone();
            for value in &odd {
                call.input[&field] = value.clone();
                let answer = call.send(scene.rightful(&call));
                assert!(answer.status < 500, "{} with {field} = {value}: {}", call.id, answer.body);
                assert!(
                    answer.status < 400 || answer.body["code"].is_string(),
                    "{} with {field} = {value}: {}",
                    call.id,
                    answer.body
                );
                tried += 1;
            }
        }
    }
    assert!(tried > 1500, "only {tried} requests");
    assert!(!daemon.log().contains("ERROR"));
}

fn secrets_are_refused_and_not_repeated(site: Site) {
    let daemon = site.serve_unsigned();
    let (id, filler) = (daemon.store("Clean", "Clean"), "Ab1".repeat(12));
    let secrets = [
        format!("-----BEGIN OPENSSH {0} KEY-----\r\n{filler}\r\n-----END OPENSSH {0} KEY-----", "PRIVATE"),
        format!("eyJ{filler}.eyJ{filler}.{filler}"),
        format!("AKIA{}", "A1".repeat(8)),
        format!("ghp_{filler}"),
        format!("sk-ant-api03-{filler}"),
        format!("Authorization: Bearer {filler}"),
    ];
    for secret in &secrets {
        for (field, value) in [
            ("content", json!(format!("é {secret} é"))),
            ("title", json!(secret)),
            ("metadata", json!({ "deep": [{ "key": secret }] })),
        ] {
            let write = with(json!({ "title": "New", "content": "New" }), json!({ field: value }));
            for answer in
                [daemon.post("/memories", write.clone()), daemon.put(&format!("/memories/{id}"), write)]
            {
                let refusal = answer.refused(400, "SECRET_DETECTED");
                assert!(refusal["field"] == field && !refusal.to_string().contains(&filler), "{refusal}");
            }
        }
    }
    assert_eq!(site.places_holding(&filler), Vec::<String>::new());
    daemon.store("Talk", "Keys start with sk- or ghp_; use a Bearer token. See task-0123456789abcdef0123456789 and sk-learn-compatible-estimators.");
    site.set("SECRET_SCREEN_MODE", "off").run(&["store", "-T", "Kept", "-c", &secrets[3]]).ok();
}
