//! Pages: their paths, their place in the ranking, and their fading.

use serde_json::json;

use super::*;
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::sessions::{observe, seen};

on_both_databases!(
    a_rewrite_supersedes,
    one_path_has_one_page,
    authority_decides_between_equal_matches,
    a_query_keeps_to_its_projects_and_counts_a_session_once,
    unread_episodes_fade_and_are_purged_much_later,
    lint_finds_what_is_amiss,
);

fn a_rewrite_supersedes(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let first = write(
        &ana,
        "./decisions\\queue",
        "# The queue\nJobs go through Redis.",
        json!({ "tags": ["infra"], "entities": ["Sidekiq"] }),
    );
    assert_has(
        &first,
        json!({ "path": "decisions/queue.md", "title": "The queue", "kind": "decision", "tier": "semantic" }),
    );
    assert_has(
        &bo.memory(&text(&first["id"])),
        json!({ "memory_kind": "decision", "tier": "long", "namespace": "shop" }),
    );
    assert_eq!(paths_for(&bo, "sidekiq", json!({})), ["decisions/queue.md"]);
    let between = time_in(0);

    bo.post("/page/feedback", in_shop(json!({ "path": "decisions/queue", "signal": "stale" }))).ok();
    let second = write(
        &bo,
        "decisions/queue.md",
        "Jobs go through Postgres.",
        json!({ "expected_page_id": first["page_id"] }),
    );
    assert_has(
        &second,
        json!({ "id": first["id"], "title": "The queue", "tags": ["infra"], "owner": "ana", "salience": 1.0, "feedback": null }),
    );
    for stale in [json!({ "expected_page_id": first["page_id"] }), json!({ "create_only": true })] {
        ana.put("/page", with(in_shop(json!({ "path": "decisions/queue", "body": "Lost" })), stale))
            .refused(409, "CONFLICT");
    }
    assert_eq!(paths_for(&ana, "Redis", json!({})).len(), 0);
    let past = ana.post("/query", in_shop(json!({ "query": "Redis", "include_superseded": true }))).ok();
    assert_has(
        &past["hits"][0],
        json!({ "id": first["id"], "superseded": true, "snippet": "# The queue\nJobs go through Redis." }),
    );
    assert_eq!((&past["count"], paths_for(&ana, "Redis", json!({ "as_of": between })).len()), (&json!(1), 1));
    assert_eq!(
        paths_for(&acme.writer("cy"), "Redis", json!({ "include_superseded": true, "global": true })).len(),
        0
    );

    ana.put(&format!("/memories/{}", text(&first["id"])), json!({ "metadata": { "reviewed": true } })).ok();
    assert_has(&read(&bo, "decisions/queue&max_chars=4").ok(), json!({ "body": "Jobs", "truncated": true }));
    for path in ["", "../up", "/root", "a//b", "_pending/x", ".git/x"] {
        ana.put("/page", in_shop(json!({ "path": path, "body": "x" }))).blames("path");
    }
    ana.put("/page", in_shop(json!({ "path": "x", "body": KEY }))).refused(400, "SECRET_DETECTED");
    bo.delete("/page?project=shop&path=decisions/queue").refused(403, "FORBIDDEN");
    ana.delete("/page?project=shop&path=decisions/queue").ok();
    assert_ne!(write(&ana, "decisions/queue", "Anew", json!({}))["id"], first["id"]);
    acme.assert_trail_verifies();
}

fn one_path_has_one_page(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let apis = ["ana", "bo", "ana", "bo"].map(|name| acme.writer(name));
    std::thread::scope(|scope| {
        apis.iter().enumerate().for_each(|(number, api)| {
            drop(scope.spawn(move || write(api, "notes/race", &number.to_string(), json!({}))))
        })
    });
    write(&acme.writer("cy"), "notes/race", "A stranger's own", json!({}));
    let listed = apis[0].get("/pages?project=shop").ok();
    assert_eq!(
        (&listed["count"], &apis[0].memory(&text(&listed["pages"][0]["id"]))["version"]),
        (&json!(1), &json!(4))
    );
}

fn authority_decides_between_equal_matches(site: Site) {
    let daemon = site.serve_unsigned();
    let pages = [
        ("decisions/canonical.md", json!({ "tags": ["canonical"] }), 1.45),
        ("decisions/pinned.md", json!({ "pinned": true }), 1.33),
        ("decisions/plain.md", json!({}), 1.25),
        ("gotchas/plain.md", json!({}), 1.22),
        ("concepts/plain.md", json!({}), 1.17),
        ("plain.md", json!({ "tier": "working" }), 1.0),
        ("decisions/historical.md", json!({ "tags": ["historical"] }), 0.8),
        ("sessions/plain.md", json!({}), 0.77),
        ("decisions/superseded.md", json!({ "tags": ["superseded"] }), 0.65),
        ("decisions/barred.md", json!({ "tags": ["do-not-answer-from"], "pinned": true }), 0.55),
    ];
    for (path, more, _) in &pages {
        write(
            &daemon,
            path,
            "Prices are integer cents",
            with(json!({ "title": "Money", "tags": ["plain"] }), more.clone()),
        );
    }
    let recalled = daemon.recalled("integer cents", json!({ "explain": true }));
    for (memory, (path, _, authority)) in recalled["memories"].as_array().unwrap().iter().zip(&pages) {
        let part = |name| memory["explain"][name].as_f64().unwrap();
        assert_eq!(memory["metadata"]["_page"]["path"], *path);
        assert!((1.0 + part("authority") / part("words") - authority).abs() < 0.005, "{memory}");
    }
    assert_eq!(paths_for(&daemon, "cents", json!({ "kind": "gotcha" })), ["gotchas/plain.md"]);
    assert_eq!(paths_for(&daemon, "cents", json!({ "tag": "historical" })), ["decisions/historical.md"]);

    let salience = |signal| {
        daemon
            .post("/page/feedback", in_shop(json!({ "path": "decisions/canonical", "signal": signal })))
            .ok()["salience"]
            .take()
    };
    let signals =
        ["helpful", "helpful", "helpful", "helpful", "helpful", "not_helpful", "wrong", "not_helpful"];
    assert_eq!(signals.map(salience), [1.25, 1.5, 1.75, 2.0, 2.0, 1.75, 0.25, 0.25]);
    assert_eq!(paths_for(&daemon, "cents", json!({})).last().unwrap(), "decisions/canonical.md");
}

fn a_query_keeps_to_its_projects_and_counts_a_session_once(site: Site) {
    let daemon = site.serve_unsigned();
    let noise = (0..20).map(|_| seen("user-prompt", "The marmot again", 5));
    observe(&daemon, "shop", "s", noise.chain([seen("session-end", "", 0)]).collect(), json!({}));
    observe(&daemon, "shop", "open", vec![seen("user-prompt", "A marmot, still open", 0)], json!({}));
    write(&daemon, "concepts/marmot", "The marmot again", json!({}));
    daemon.store_with("A plain memory", "The marmot again", json!({ "namespace": "shop" }));
    write(&daemon, "other", "marmot", json!({ "workspace": "zoo", "project": "west" }));
    let found = paths_for(&daemon, "marmot", json!({}));
    assert_eq!(
        (found[0].as_str(), sorted(found[1..].to_vec())),
        ("concepts/marmot.md", ["A plain memory", "sessions/s.md", "user-prompt"].map(String::from).into())
    );
    assert_eq!(paths_for(&daemon, "marmot", json!({ "scopes": ["none", "zoo/west"] })), ["other.md"]);
    assert_eq!(paths_for(&daemon, "marmot", json!({ "global": true })).len(), 5);
    assert_eq!(
        [
            daemon.recall("marmot").len(),
            daemon.search("marmot").len(),
            titles(&daemon.get("/memories").ok()).len()
        ],
        [4; 3]
    );
    assert_eq!(daemon.get("/stats").ok()["total"], 4);
    assert_eq!(daemon.get("/page?project=shop&query=marmot").ok()["path"], "concepts/marmot.md");
}

fn unread_episodes_fade_and_are_purged_much_later(site: Site) {
    site.configure("[sessions]\nsweep = false\n");
    let daemon = site.serve_unsigned();
    // By 0.02 a day, a salience of 1 reaches 0.2 after 80.5 days, and one of 0.25 after 11.2.
    let pages = [
        ("young", 79, json!({})),
        ("old", 82, json!({})),
        ("read", 300, json!({})),
        ("pinned", 300, json!({ "pinned": true })),
        ("semantic", 300, json!({ "tier": "semantic" })),
        ("salient", 100, json!({ "salience": 2 })),
        ("wrong", 12, json!({ "salience": 0.25 })),
    ];
    for (name, days, more) in pages {
        let label = with(
            json!({ "path": format!("{name}.md"), "tier": "episodic", "written_at": time_in(-days * 86_400) }),
            more,
        );
        let metadata = json!({ "_page": label, "family": format!("_page:{name}.md") });
        daemon.store_with(
            name,
            "An episode",
            json!({ "namespace": "shop", "tier": "long", "metadata": metadata }),
        );
    }
    read(&daemon, "read").ok();
    let sweep =
        |api: &Api, dry_run: bool| api.post("/pages/sweep", in_shop(json!({ "dry_run": dry_run }))).ok();
    assert_eq!(sorted(column(&sweep(&daemon, true)["pages"], "path")), ["old.md", "wrong.md"]);
    let swept = sweep(&daemon, false);
    assert_has(&swept, json!({ "archived": 2, "purged": 0 }));
    read(&daemon, "old").refused(404, "NOT_FOUND");
    daemon.post(&format!("/archive/{}/restore", text(&swept["pages"][0]["id"])), json!({})).ok();
    assert_has(&sweep(&daemon, false), json!({ "archived": 0, "purged": 0 }));

    write(&daemon, "brief", "It expires", json!({ "pinned": true, "expires_at": time_in(2) }));
    eventually("its expiry beats its pin", || read(&daemon, "brief").status == 404);
    daemon.stop();
    site.configure("[sessions]\npurge_after_days = 0\n");
    let _daemon = site.set("GC_INTERVAL_SECS", "1").serve_unsigned();
    eventually("GC has purged the one that stayed in the archive", || site.count("tombstones") == 1);
    assert_eq!(site.count("memories"), 7);
}

fn lint_finds_what_is_amiss(site: Site) {
    let daemon = site.serve_unsigned();
    let id = |path, body| text(&write(&daemon, path, body, json!({}))["id"]);
    let [cents, floats, _] = [id("cents", "Use cents"), id("floats", "Use floats"), id("twin", "use cents")];
    let index = id("notes/index", "See [[cents]], [[floats.md|that]] and [[gone]]");
    assert_eq!(
        sorted(column(&daemon.get(&format!("/memories/{index}")).ok()["links"], "target_id")),
        sorted(vec![cents.clone(), floats.clone()])
    );
    daemon.link(&cents, "contradicts", &floats);
    daemon
        .post("/page/feedback", in_shop(json!({ "path": floats, "signal": "wrong", "reason": "They drift" })))
        .ok();
    daemon.post("/pages/lint", in_shop(json!({ "dry_run": true }))).ok();
    read(&daemon, "_lint/report").refused(404, "NOT_FOUND");
    assert_eq!(daemon.post("/pages/lint", in_shop(json!({}))).ok()["count"], 4);
    let findings = [
        "floats.md: wrong They drift",
        "notes/index.md: broken_link gone.md",
        "twin.md: duplicate cents.md",
        "cents.md: contradiction floats.md",
    ];
    assert_says(&text(&read(&daemon, "_lint/report").ok()["body"]), &findings);
}

#[test]
fn the_profile_lists_the_tools_and_they_find_the_checkouts_project() {
    let site = Site::on_sqlite();
    let mut mcp = StdioMcp::start(&site, &["--profile", "sessions"]);
    mcp.initialize("codex");
    let tools = mcp.request("tools/list", json!({}))["result"]["tools"].take();
    let wanted = "query recent read_page write_page delete_page handoff_begin handoff_accept handoff_list handoff_cancel consolidate \
                  auto_improve feedback forget_sweep lint status briefing";
    let names = column(&tools, "name");
    assert!(
        wanted.split(' ').all(|name| names.contains(&format!("memory_{name}"))) && names.len() == 24,
        "{names:?}"
    );
    assert!(!tools.to_string().contains("anyOf") && !tools.to_string().contains("oneOf"));

    assert_eq!(site.run(&["boot", "-n", "elsewhere", "--quiet"]).ok(), "");
    mcp.call("write_page", json!({ "path": "_slots/style", "body": "Short answers" }));
    site.run_with_input(&["pages", "write", "_slots/style", "--body", "-"], "\u{feff}Long answers\r\n").ok();
    assert_has(&mcp.call("status", json!({})), json!({ "project": "project", "pages": 1 }));
    assert_says(&text(&mcp.call("briefing", json!({}))["text"]), &["Long answers"]);
    assert_says(&site.run(&["boot"]).ok(), &["Long answers"]);
    // Outside a project, MCP writes a slot to `global` as it does any memory, so every project has it.
    assert_says(&site.run(&["boot", "-n", "elsewhere"]).ok(), &["Long answers"]);
    assert_eq!(site.run(&["boot", "--quiet", "--db", "/dev/null/x"]).ok(), "");
}
