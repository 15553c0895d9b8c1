use serde_json::{Value, json};

use super::contents;
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::{Site, assert_has, column, sorted, text, titles};

on_both_databases!(
    search_honours_or_and_not,
    another_text_for_a_captured_turn_is_kept,
    a_date_is_a_whole_day_of_the_callers,
    a_question_may_name_a_range_of_days,
    a_question_after_a_pasted_log_is_read,
    a_budget_is_kept_by_cutting_to_the_passage,
    a_walk_by_cursor_meets_each_memory_once_whatever_is_edited,
    a_superseded_memory_is_marked_wherever_it_is_shown,
    the_curator_merges_no_opposites,
    the_audit_misses_no_entitys_names,
    unlinking_one_relation_leaves_the_others,
);

fn a_date_is_a_whole_day_of_the_callers(site: Site) {
    let daemon = site.serve_unsigned();
    // In Kathmandu, where the site's commands run, these are 1 May at 17:45 and 2 May at 01:45.
    daemon.store_with("Noon", "x", json!({ "created_at": "2024-05-01T12:00:00Z" }));
    daemon.store_with("Evening", "y", json!({ "created_at": "2024-05-01T20:00:00Z" }));
    assert_eq!(
        sorted(titles(&daemon.get("/memories?since=2024-05-01&until=2024-05-01").ok())),
        ["Evening", "Noon"]
    );
    assert_eq!(titles(&daemon.get("/memories?until=2024-05-01&timezone=+05:45").ok()), ["Noon"]);
    assert_eq!(titles(&site.json(&["list", "--until", "2024-05-01"])), ["Noon"]);
    assert_eq!(titles(&site.json(&["--url", &daemon.url, "list", "--since", "2024-05-02"])), ["Evening"]);
    daemon.get("/memories?timezone=Mars").blames("timezone");

    let yesterday = json!({ "as_of": null, "timezone": "Asia/Kathmandu" });
    let midnight =
        jiff::Timestamp::now().in_tz("Asia/Kathmandu").unwrap().start_of_day().unwrap().timestamp();
    let hours = |count: i64| (midnight - jiff::SignedDuration::from_hours(count)).to_string();
    for (title, age) in [("Late yesterday", 1), ("Early yesterday", 23), ("The day before", 25)] {
        daemon.store_with(
            &title.replace("yesterday", "on"),
            title.len().to_string().as_str(),
            json!({ "created_at": hours(age) }),
        );
    }
    assert_eq!(sorted(daemon.recall_with("what happened yesterday?", yesterday)), ["Early on", "Late on"]);
    assert_eq!(sorted(titles(&site.json(&["recall", "limit of 2000 yesterday"]))), ["Early on", "Late on"]);
    daemon.store_with("Picnic", "Bring plates", json!({ "created_at": "2024-05-03T12:00:00Z" }));
    for query in [
        "why step 3 may fail",
        "step 3 may then fail",
        "Why Step 3 May Fail",
        "STEP 3 MAY FAIL",
        "may 3 workers run",
    ] {
        assert_eq!(daemon.recall(query), Vec::<String>::new(), "{query}");
    }
    for query in ["what happened on 3 may exactly", "the 3 May meeting", "3rd may plans", "may 3"] {
        assert_eq!(daemon.recall(query).first().map(String::as_str), Some("Picnic"), "{query}");
    }
}

fn a_question_may_name_a_range_of_days(site: Site) {
    let today = jiff::Timestamp::now().in_tz("Asia/Kathmandu").unwrap().date();
    let day = |ago: i32| today - jiff::Span::new().days(ago);
    for (title, ago) in [("Certificates", 1), ("Outage", 2), ("Contractor", 10), ("Launch", 40)] {
        site.run(&["store", title, "--created-at", &day(ago).to_string()]).ok();
    }
    let spelt = |ago| day(ago).strftime("%B %-d").to_string();
    for (query, due) in [
        (format!("what happened between {} and {}", day(12), day(2)), &["Contractor", "Outage"][..]),
        (format!("what happened from {} to {}", spelt(12), spelt(2)), &["Contractor", "Outage"]),
        (format!("what changed since {}", day(12)), &["Certificates", "Contractor", "Outage"]),
        ("what happened in the last 3 days".to_owned(), &["Certificates", "Outage"]),
        ("the day before yesterday".to_owned(), &["Outage"]),
    ] {
        assert_eq!(sorted(titles(&site.json(&["recall", &query]))), due, "{query}");
    }
    let start = day(40).in_tz("Asia/Kathmandu").unwrap().timestamp();
    let launch = &site.json(&["search", "launch"])["results"][0];
    assert_eq!(text(&launch["created_at"]).parse::<jiff::Timestamp>().unwrap(), start);
}

fn a_question_after_a_pasted_log_is_read(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store("Refunds", "Refunds are paid within ten days");
    daemon.store("Workers", "A worker logs each request with its status, duration and retry count");
    let line =
        |number| format!("worker{number} request {number} status ok duration {number}ms retry count 0\n");
    let log = String::from_iter((0..900).map(line));
    let short_log = String::from_iter((0..8).map(line));
    for query in [
        format!("{log}When are refunds paid?"),
        format!("When are refunds paid?\n{log}"),
        format!("{log}Tell me when refunds are paid. Thanks."),
        format!("{short_log}Within how many days are refunds paid?"),
    ] {
        assert_eq!(daemon.recall(&query), ["Refunds", "Workers"]);
    }
    assert!(daemon.recall(&format!("{log}refunds\n{}", line(0))).contains(&"Refunds".to_owned()));
}

fn a_budget_is_kept_by_cutting_to_the_passage(site: Site) {
    let daemon = site.serve_unsigned();
    let filler = "Nothing of note happened on that day at all. ".repeat(600);
    let id = daemon.store("Diary", &format!("{filler}The spare key is under the quince tree. {filler}"));
    let tokens = |text: &str| tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len();
    for budget in [200, 20] {
        let answer = daemon.recalled("where is the spare key?", json!({ "budget_tokens": budget }));
        let content = &contents(&answer)[0];
        assert!(content.contains("under the quince tree") && tokens(content) <= budget, "{answer}");
        assert_eq!(
            (&answer["tokens_used"], &answer["memories"][0]["truncated"]),
            (&json!(tokens(content)), &json!(true))
        );
    }
    let table =
        daemon.clone().try_call("recall", json!({ "context": "spare key", "budget_tokens": 200 })).unwrap();
    assert!(table.contains(&format!("cut:{id}")) && tokens(&table) < 400, "{table}");
}

fn a_walk_by_cursor_meets_each_memory_once_whatever_is_edited(site: Site) {
    let daemon = site.serve_unsigned();
    let ids = Vec::from_iter(
        (0..30).map(|n| daemon.store_with(&n.to_string(), "x", json!({ "priority": 3 + n % 4 }))),
    );
    for route in ["/memories", "/browse"] {
        let in_order = column(&daemon.get(&format!("{route}?limit=100")).ok()["memories"], "id");
        let (mut met, mut cursor) = (Vec::new(), String::new());
        for round in 0.. {
            let page = daemon.get(&format!("{route}?limit=4&cursor={cursor}")).ok();
            met.extend(column(&page["memories"], "id"));
            let Some(next) = page["next_cursor"].as_str() else { break };
            cursor = next.to_owned();
            let edits = [json!({ "content": "edited" }), json!({ "priority": 10 }), json!({ "priority": 1 })];
            for (step, edit) in edits.into_iter().enumerate() {
                daemon.put(&format!("/memories/{}", ids[(7 * round + 11 * step) % 30]), edit).ok();
            }
        }
        assert_eq!(met, in_order, "{route}");
    }
}

fn a_superseded_memory_is_marked_wherever_it_is_shown(site: Site) {
    let note =
        |text: &str, tag: &str| site.json(&["store", text, "--kind", "decision", "--tags", tag])["id"].take();
    let (old, new) = (text(&note("We use MySQL", "old")), text(&note("We moved to Postgres", "new")));
    site.run(&["link", &new, &old, "-r", "supersedes"]).ok();
    let mark = format!("We use MySQL [superseded by {}]", &new[..8]);
    for command in [
        &["boot"][..],
        &["context"],
        &["list"],
        &["get", &old],
        &["notes", "list"],
        &["search", "mysql"],
        &["recall", "mysql"],
        &["recall", "mysql", "--tags", "old"],
        &["session-start"],
    ] {
        let said = site.run(command).ok().replace("\x1b[4m", "").replace("\x1b[24m", "");
        assert!(said.contains(&mark), "{command:?}: {said}");
    }
    assert!(site.run(&["query", "mysql"]).ok().contains("superseded"));
    let table = StdioMcp::start(&site, &[]).try_call("list", json!({})).unwrap();
    assert!(table.contains(&format!("superseded:{old}")), "{table}");
    site.run(&["rules", "--target", "agents-md"]).ok();
    let rules = std::fs::read_to_string(site.path("project/AGENTS.md")).unwrap();
    assert!(rules.contains("Postgres") && !rules.contains("MySQL"), "{rules}");
}

fn the_curator_merges_no_opposites(site: Site) {
    let daemon = site.serve_unsigned();
    let pairs = [
        ("is enabled for", "is disabled for"),
        ("runs before", "runs after"),
        ("is turned on for", "gets turned off for all of"),
        ("is safe for", "is really unsafe during"),
        ("writes to the primary for", "writes to the replica for"),
        ("is the same for", "is the same for"),
    ];
    for (number, (one, other)) in pairs.into_iter().enumerate() {
        for (title, words) in [("One", one), ("Other", other)] {
            let content = format!(
                "the nightly cleanup job {words} database migrations in every staging cluster of the payments platform"
            );
            daemon.store_with(title, &content, json!({ "namespace": format!("pair{number}") }));
        }
    }
    site.set("COMPACTION_ENABLED", "1").run(&["curator"]).ok();
    assert_eq!(site.sql("SELECT namespace FROM memories WHERE archived_at IS NOT NULL"), ["pair5"]);
}

fn the_audit_misses_no_entitys_names(site: Site) {
    site.run(&["entity-register", "--canonical-name", "Till", "-n", "shop", "--aliases", "pos"]).ok();
    site.sql("UPDATE memories SET names = NULL");
    let report: Value = serde_json::from_str(&site.run(&["--json", "verify-audit-trail"]).stdout).unwrap();
    assert_has(&report, json!({ "ok": false }));
    assert!(report.to_string().contains("names"), "{report}");
}

fn unlinking_one_relation_leaves_the_others(site: Site) {
    let daemon = site.serve_unsigned();
    let (one, other) = (daemon.store("One", "x"), daemon.store("Other", "y"));
    ["supersedes", "related_to"].into_iter().for_each(|relation| daemon.link(&one, relation, &other));
    site.run(&["unlink", &one, &other, "--relation", "related_to"]).ok();
    assert_eq!(column(&site.json(&["links", &one])["links"], "relation"), ["supersedes"]);
}

fn search_honours_or_and_not(site: Site) {
    let daemon = site.serve_unsigned();
    for title in ["deploy staging", "deploy production", "rollback staging", "NOT NULL"] {
        daemon.store(title, "x");
    }
    for (query, due) in [
        ("deploy NOT staging", &["deploy production"][..]),
        ("deploy AND NOT staging NOT production", &[]),
        ("production OR rollback", &["deploy production", "rollback staging"]),
        ("deploy staging OR null OR", &["NOT NULL", "deploy staging"]),
        ("NOT NULL", &["NOT NULL"]),
        ("deploy or rollback", &[]),
    ] {
        assert_eq!(sorted(daemon.search(query)), due, "{query}");
    }
}

fn another_text_for_a_captured_turn_is_kept(site: Site) {
    let daemon = site.serve_unsigned();
    let capture = |content| {
        let turn =
            json!({ "host_session_id": "s", "host_turn_index": 1, "role": "assistant", "content": content });
        daemon.post("/capture_turn", turn).status
    };
    assert_eq!(["First", "Second", "First", "Second"].map(capture), [201, 201, 200, 200]);
    assert_eq!(contents(&daemon.get("/memories").ok()), ["Second", "First"]);
}
