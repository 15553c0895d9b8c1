//! What the LLM makes of a session.

use serde_json::json;

use super::payloads::Session;
use super::*;
use crate::support::llm::{FakeLlm, says};
use crate::support::sessions::{observe, offer, seen, work};

on_both_databases!(
    a_session_becomes_pages,
    proposals_pass_gates_and_wait_for_a_person,
    the_daemon_reviews_what_ends
);

const PROMPT: &str = "Redis lost jobs on failover, so keep them in Postgres";

fn serve(site: &Site, llm: &FakeLlm) -> Daemon {
    llm.serving(site).set("SESSIONS_CONSOLIDATE", "0").set("LLM_MAX_RETRIES", "0").serve_tenants()
}

fn a_session_becomes_pages(site: Site) {
    let llm = FakeLlm::start();
    let daemon = serve(&site, &llm);
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    work(&ana, "shop", "s", PROMPT, shared());
    write(&bo, "gotchas/failover", "Bo's words", json!({}));
    write(&bo, "procedures/deploy", "Pinned words", json!({ "pinned": true }));
    let lessons = [
        ("decision", "Jobs: ../stay in Postgres"),
        ("gotcha", "Failover"),
        ("concept", "队列"),
        ("procedure", "Deploy"),
        ("concept", "!"),
    ];
    let reply = json!({ "summary": "It moved back.", "pages": lessons.map(|(kind, title)| json!({ "kind": kind, "title": title, "body": format!("A lesson {KEY}") })) });
    let consolidate = |api: &Api, more| {
        llm.then([says(&reply)]);
        api.post("/consolidate", in_shop(more)).ok()
    };
    let written = |answer: Value| {
        Vec::from_iter(
            answer["pages"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|page| page["skipped"].is_null())
                .map(|page| text(&page["path"])),
        )
    };

    let expected = ["decisions/jobs-stay-in-postgres.md", "gotchas/failover.md", "concepts/队列.md"];
    assert_eq!(
        written(consolidate(&ana, json!({ "dry_run": true, "instructions": "Mind the queue" }))),
        expected
    );
    assert_eq!(llm.asked()[0].data["focus"], "Mind the queue");
    assert_eq!(written(consolidate(&ana, json!({ "multi_page": false }))).len(), 0);
    assert!(
        read(&bo, expected[0]).status == 404
            && text(&read(&bo, "sessions/s").ok()["body"])
                .starts_with("It moved back.\n\nA session of codex")
    );
    assert_eq!(written(consolidate(&ana, json!({ "session_id": "s" }))), expected);
    assert_eq!(written(consolidate(&bo, json!({}))).len(), 0, "a second time adds nothing");
    assert_eq!(
        ["gotchas/failover", "procedures/deploy"].map(|path| read(&bo, path).ok()["body"].take()),
        ["Bo's words\n\nA lesson [REDACTED:api_key]", "Pinned words"]
    );

    write(&ana, "gotchas/failover", "Shared words", json!({}));
    work(&ana, "shop", "own", "A private matter", json!({ "private": true }));
    assert_eq!(
        written(consolidate(&ana, json!({ "session_id": "own" }))).len(),
        0,
        "nothing of it goes to shared pages"
    );
    bo.post("/consolidate", in_shop(json!({ "session_id": "own" }))).refused(404, "NOT_FOUND");
    llm.then([says("I would rather not")]);
    ana.post("/consolidate", in_shop(json!({}))).refused(502, "MODEL_FAILED");
    ana.post("/consolidate", json!({ "title": "Money" })).blames("ids");
    ana.post("/consolidate", json!({ "ids": ["a", "b"], "title": "Money", "dry_run": true }))
        .blames("dry_run");
    acme.assert_trail_verifies();
}

fn proposals_pass_gates_and_wait_for_a_person(site: Site) {
    let llm = FakeLlm::start();
    let daemon = serve(&site, &llm);
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    observe(
        &ana,
        "shop",
        "short",
        vec![seen("user-prompt", PROMPT, 9), seen("session-end", "", 0)],
        json!({}),
    );
    assert!(ana.post("/proposals", in_shop(json!({}))).ok()["skipped"].is_string() && llm.asked().is_empty());
    work(&ana, "shop", "s", PROMPT, shared());
    write(&bo, "decisions/queue", "Jobs go through Redis\n", json!({}));
    write(&bo, "_rules/pinned", "Hands off", json!({ "pinned": true }));
    let good = ["gotchas/failover.md", "decisions/queue.md", "concepts/jobs.md"]
        .map(|path| offer(path, "lost jobs  on failover"));
    let bad = [
        (offer("gotchas/invented", "words that nobody said"), "evidence"),
        (with(offer("gotchas/unsure", PROMPT), json!({ "confidence": 0.7 })), "confidence"),
        (offer("_rules/pinned", PROMPT), "pinned"),
        (offer("_slots/mine", PROMPT), "folder"),
        (offer("gotchas/../../up", PROMPT), "folder"),
    ];
    let reply = says(json!({ "proposals": Vec::from_iter(bad.iter().map(|(offer, _)| offer).chain(&good)) }));
    llm.then([reply.clone(), reply]);
    let improved = ana.post("/proposals", in_shop(json!({}))).ok();
    assert!(
        column(&improved["refused"], "reason")
            .iter()
            .zip(&bad)
            .all(|(reason, (_, why))| reason.contains(why)),
        "{improved}"
    );
    let [new, change, unwanted] = <[String; 3]>::try_from(column(&improved["proposals"], "id"))
        .unwrap()
        .map(|id| format!("/proposals/{id}"));
    assert_eq!(
        ana.post("/proposals", in_shop(json!({}))).ok()["proposals"],
        json!([]),
        "nothing is proposed twice"
    );
    assert_eq!(
        [paths_for(&bo, "marmot", json!({ "global": true })), bo.recall("marmot"), bo.search("marmot")]
            .concat(),
        [""; 0]
    );
    assert_eq!(bo.get("/proposals?project=shop").ok()["count"], 3);
    assert_says(&text(&bo.get(&change).ok()["diff"]), &["-Jobs go through Redis\n+Mind the marmot"]);

    let verdict =
        |api: &Api, proposal: &str, verdict: &str| api.post(&format!("{proposal}/{verdict}"), json!({}));
    verdict(&acme.writer("cy"), &new, "approve").refused(404, "NOT_FOUND");
    assert_has(
        &verdict(&bo, &new, "approve").ok(),
        json!({ "state": "approved", "proposed_by": "ana", "decided_by": "bo" }),
    );
    assert_eq!(paths_for(&ana, "marmot", json!({})), ["gotchas/failover.md"]);
    verdict(&ana, &new, "reject").refused(409, "CONFLICT");
    write(&bo, "decisions/queue", "Jobs go through NATS", json!({}));
    assert_says(
        &text(&verdict(&ana, &change, "approve").refused(409, "CONFLICT")["error"]),
        &["changed since"],
    );
    verdict(&ana, &unwanted, "reject").ok();
    verdict(&bo, &unwanted, "approve").refused(409, "CONFLICT");
    assert_eq!(read(&ana, "decisions/queue").ok()["body"], "Jobs go through NATS");
    acme.assert_trail_verifies();
}

fn the_daemon_reviews_what_ends(site: Site) {
    let llm = FakeLlm::start();
    let daemon = llm.serving(&site).set("SESSIONS_AUTO_IMPROVE", "1").serve_tenants();
    let acme = shop(&daemon);
    let bo = acme.writer("bo");
    work(&acme.writer("ana"), "shop", "s", PROMPT, shared());
    eventually("there is a proposal", || bo.get("/proposals?project=shop").ok()["count"] == 1);
    assert_has(
        &read(&bo, "decisions/jobs-stay-in-postgres").ok(),
        json!({ "owner": "ana", "body": format!("user: {PROMPT}") }),
    );
    read(&bo, "gotchas/failover").refused(404, "NOT_FOUND");
}

#[test]
fn a_laptop_consolidates_behind_the_hook() {
    let llm = FakeLlm::start();
    let site = llm.serving(&laptop(Site::on_sqlite()));
    let session = Session::new(&site, "codex");
    session.prompt(PROMPT);
    session.end();
    // Whichever process delivers the end, the review follows.
    Session::new(&site, "cursor").start();
    eventually("the page is there", || {
        site.run(&["pages", "read", "decisions/jobs-stay-in-postgres"]).code == 0
    });
    laptop(Site::on_sqlite()).run(&["consolidate"]).fails(3, "an ended session");
}

#[test]
fn the_scoring_command_has_a_veto_also_over_automatic_approval() {
    let (site, llm) = (Site::on_sqlite(), FakeLlm::start());
    let script =
        r#"case "$(cat)" in *good*) echo '{"score": 0.8}';; *poor*) echo 0.2;; *mute*) ;; *) exit 1;; esac"#;
    site.configure(format!(
        "[sessions]\nrequire_approval = false\nscore_command = '/bin/sh'\nscore_args = ['{}']\n",
        site.write("score.sh", script)
    ));
    let daemon = serve(&site, &llm);
    let ana = shop(&daemon).writer("ana");
    work(&ana, "shop", "s", PROMPT, shared());
    let offers = ["good", "poor", "mute", "broken"].map(|name| offer(&format!("gotchas/{name}"), PROMPT));
    llm.then([says(json!({ "proposals": offers }))]);
    let improved = ana.post("/proposals", in_shop(json!({}))).ok();
    assert_has(&improved["proposals"][0], json!({ "state": "approved", "score": 0.8 }));
    assert_eq!(
        column(&improved["refused"], "reason"),
        ["its score, 0.2, is under 0.5", "the scoring command failed", "the scoring command failed"]
    );
    assert_eq!(paths_for(&ana, "marmot", json!({})), ["gotchas/good.md"]);
}
