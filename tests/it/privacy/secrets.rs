//! One detector of secrets, a purge that finds every copy, and what is sent to other machines.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use super::*;
use crate::sessions::payloads::Session;
use crate::support::llm::FakeLlm;
use crate::support::models::FakeEmbedder;

on_both_databases!(
    a_store_refuses_what_a_hook_redacts,
    a_purge_finds_wrapped_and_encoded_copies,
    a_secret_memory_stays_on_the_machine,
);

/// Each text, and the part of it that must be kept out.
const SECRETS: [(&str, &str); 19] = [
    ("docker login -u ana -p Xk29fjQ0zz", "Xk29fjQ0"),
    ("sshpass -p Xk29fjQ0zz ssh prod", "Xk29fjQ0"),
    ("<password>Xk29fjQ0zz</password>", "Xk29fjQ0"),
    ("- name: DB_PASSWORD\n  value: Xk29fjQ0zz", "Xk29fjQ0"),
    ("machine git.example.com login ana password Xk29fjQ0zz", "Xk29fjQ0"),
    (r#"SECRET_KEY = "django-insecure-8f$k2@x!q9zr0v#m1n""#, "q9zr0v"),
    ("password=SuperSecret", "SuperSecret"),
    ("postgres://app:monkey@db/shop", "monkey"),
    ("PGPASSWORD=$uperS3cret99 psql", "uperS3cret"),
    ("log in with password=Tr0ub4dor-3", "Tr0ub4dor"),
    ("export DB_PASSWORD='correct horse'", "correct"),
    (r#"{"client_secret": "q7Vx2LmP9zRt4Kw8"}"#, "q7Vx2LmP"),
    ("DATABASE_URL=postgres://shop:s3cr3tpw@db.example.com:5432/shop", "s3cr3tpw"),
    ("the cache is redis://:Zk29xQ7p@cache:6379", "Zk29xQ7p"),
    (concat!("aws_secret_access_key = Qx7Rk2Lm9Zp4Vt8Wn3Yb", "6Hc1Jd5Fg0Ks/Ue+Ao2T"), "Qx7Rk2Lm"),
    (concat!("Our AWS key is Qx7Rk2Lm9Zp4Vt8Wn3Yb", "6Hc1Jd5Fg0Ks/Ue+Ao2T today"), "Qx7Rk2Lm"),
    ("Authorization: Basic YW5hOmh1bnRlcjIyMg==", "YW5hOmh1"),
    ("curl -u ana:hunter222 https://example.com", "hunter222"),
    ("mysql -h db -u shop -pS3cr3tpw shop", "S3cr3tpw"),
];

const HARMLESS: [&str; 21] = [
    "Rotated the password: 2026-12-01",
    "DB password: 1Password, vault Platform",
    "The AWS fix is in 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "Commits are identified by SHA-1",
    "We run mysql in docker with -p3306:3306",
    "password: argon2id with 64 MiB",
    "http://localhost:3000?email=ana@example.com",
    r#"password=os.environ["DB_PASSWORD"]"#,
    "password = config.database.password",
    "password: ${DB_PASSWORD}",
    "token = get_token(user)",
    "password: Option<String>,",
    "Write to dana@example.com about it",
    "git@example.com:shop/api.git",
    "postgres://postgres:postgres@localhost/test",
    "postgres://shop:<password>@db/shop",
    "API_KEY=your-api-key-here",
    "Token: expires after an hour",
    "Basic authentication is switched off",
    "The password: ask Dana for it",
    "max_token=4096",
];

fn a_store_refuses_what_a_hook_redacts(site: Site) {
    let daemon = site.serve_unsigned();
    let session = Session::new(&site, "claude-code");
    for (content, _) in SECRETS {
        let refusal = daemon.post("/memories", json!({ "title": "Access", "content": content }));
        assert_eq!((content, &refusal.body["field"]), (content, &json!("content")));
    }
    let in_metadata = json!({ "title": "Access", "content": "x", "metadata": { "password": "Tr0ub4dor" } });
    assert_eq!(daemon.post("/memories", in_metadata).expect(400)["field"], "metadata");
    HARMLESS.iter().for_each(|content| drop(daemon.store(content, content)));

    for texts in [SECRETS.map(|it| it.0).join("\n"), HARMLESS.join("\n")] {
        session.prompt(&texts);
    }
    assert_eq!(session.stored()[1], HARMLESS.join("\n"));
    SECRETS.iter().for_each(|(_, part)| assert_eq!((part, site.places_holding(part)), (part, Vec::new())));
}

fn a_purge_finds_wrapped_and_encoded_copies(site: Site) {
    let daemon = site.serve_unsigned();
    let copies = [
        "it is marmot/Zebra+42@home now",
        r"it is marmot\/Zebra+42@home now",
        "it is marmot/Ze\nbra+42@home now",
        "it is marmot/Ze\\\r\n    bra+42@home now",
        "it is marmot%2FZebra%2b42%40home now",
        "it is marmot%252FZebra%252B42%2540home now",
    ];
    let ids = Vec::from_iter(
        copies.iter().zip(0..).map(|(copy, n)| daemon.agent("ana").store(&format!("Copy {n}"), copy)),
    );
    daemon.post("/memories", json!({ "content": "marmot/Ze\\\nbra+42@home" })).expect(201);
    site.run_with_input(&["purge"], "marmot/Zebra+42@home").ok();
    for id in &ids {
        assert_eq!(daemon.agent("ana").memory(id)["content"], "it is [purged] now");
    }
    assert_eq!(site.count("revisions WHERE body LIKE '%marmot%'"), 0);
}

fn a_secret_memory_stays_on_the_machine(site: Site) {
    let (llm, embedder) = (FakeLlm::start(), FakeEmbedder::start());
    let site = llm.serving(&embedder.serving(&site)).set("TIER", "smart");
    let daemon = site.serve_unsigned();
    let ana = daemon.agent("ana");
    let long = String::from_iter((0..9).map(|day| format!("The marmot deal moved on day {day}. ").repeat(5)));
    let write = json!({ "title": "Deal", "content": long, "classification": "secret" });
    let stored = ana.post("/memories", write).expect(201);
    assert_eq!(stored["embed_status"], "skipped");
    let (secret, plain) = (text(&stored["id"]), ana.store("The deal", "The deal is not moving."));
    ana.store_all([json!({ "title": "Bulk", "content": "A marmot deal", "classification": "secret" })]);

    for (path, input) in [
        ("/auto_tag", json!({ "memory_id": secret })),
        ("/memory_atomise", json!({ "memory_id": secret })),
        ("/detect_contradiction", json!({ "id_a": secret, "id_b": plain })),
    ] {
        assert!(text(&ana.post(path, input).refused(403, "FORBIDDEN")["error"]).contains("send_secret"));
    }
    ana.post("/session/start", json!({ "summarise": true })).ok();
    ana.post("/check_duplicate", json!({ "title": "Deal", "content": "It moved." })).ok();
    assert!(ana.recall_with("deal", json!({ "as_of": time_in(1) })).contains(&"Bulk".to_owned()));
    daemon.wait_until_embedded();
    site.run(&["curator", "--once"]).ok();
    let heard = llm.heard();
    assert!(heard.contains("not moving") && !heard.contains("marmot"), "{heard}");
    assert_eq!(embedder.times_embedded("first-384", "marmot"), 0);

    let both = ana.post("/consolidate", json!({ "ids": [secret, plain], "title": "Both" })).expect(201);
    assert!(text(&both["llm_error"]).contains("send_secret") && !llm.heard().contains("marmot"));

    drop(daemon);
    let daemon = site.set("LLM_SEND_SECRET", "1").set("EMBED_SEND_SECRET", "1").serve_unsigned();
    daemon.agent("ana").post("/auto_tag", json!({ "memory_id": both["id"] })).ok();
    eventually("it is embedded", || embedder.times_embedded("first-384", "marmot") > 0);
}

#[test]
fn requests_to_this_machine_never_go_to_a_proxy() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, llm, embedder) =
        (format!("http://{}", proxy.local_addr().unwrap()), FakeLlm::start(), FakeEmbedder::start());
    let behind = |site: Site| {
        ["HTTP_PROXY", "http_proxy", "ALL_PROXY"].iter().fold(site, |it, name| it.env(name, &url))
    };
    let daemon = behind(llm.serving(&embedder.serving(&Site::on_sqlite()))).serve_unsigned();
    for url in [daemon.url.clone(), daemon.url.replace("127.0.0.1", "localhost")] {
        let client = behind(Site::on_sqlite()).set("URL", &url);
        assert_eq!(client.json(&["store", &url])["embed_status"], "indexed");
    }
    daemon.post("/auto_tag", json!({ "title": "Prices", "content": "They are cents." })).ok();
    proxy.set_nonblocking(true).unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
