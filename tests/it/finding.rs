//! What search and recall find, and in which order.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::mcp::Mcp;
use crate::support::*;

on_both_databases!(
    words_are_found_however_they_are_written,
    no_query_is_syntax,
    recall_takes_any_word_and_search_takes_all,
    filters_apply_before_the_cut,
    times_are_compared_as_instants,
    standing_wins_near_ties_and_never_buries_the_best_match,
    recall_covers_ancestors_at_a_discount,
    budgets_count_real_tokens,
    toon_ends_each_row_with_the_matching_passage,
);

fn words_are_found_however_they_are_written(site: Site) {
    let daemon = site.serve_unsigned();
    let cases: [(&str, &[&str]); 13] = [
        ("仓库周五盘点库存", &["盘点", "库存", "盘", "周五盘点"]),
        ("明日は東京でデータベースの会議があります", &["東京", "データベース", "ﾃﾞｰﾀﾍﾞｰｽ", "会議"]),
        ("금요일에 창고에서 재고를 확인합니다", &["재고", "창고", "금요일"]),
        ("ประชุมวันศุกร์ที่คลังสินค้า", &["วันศุกร์"]),
        ("Crème brûlée at the café", &["creme", "CAFÉ", "cafe\u{301}", "brulee"]),
        ("Die Größe der Straße in Łódź", &["grosse", "STRASSE", "lodz"]),
        ("Встреча в ПЯТНИЦУ, बैठक शुक्रवार", &["пятницу", "शुक्रवार"]),
        ("Don't ship ORD-7731", &["don't", "don’t", "dont", "ORD-7731", "ord7731", "7731"]),
        (
            "Call getUserById in src/auth_handler.rs",
            &["get_user_by_id", "getuserbyid", "user", "auth_handler.rs", "AuthHandler"],
        ),
        (
            "Runs on PostgreSQL15 since v2.10.3, commit 3fa9c1e",
            &["postgresql", "PostgreSQL 15", "v2.10.3", "3fa9c1e", "running"],
        ),
        ("Caroline's deployments were failing", &["Caroline", "deploy failed"]),
        ("Written in C++ 🚀", &["c++", "🚀"]),
        ("Ported to C# last year", &["C#"]),
    ];
    for (number, (content, _)) in cases.iter().enumerate() {
        let id = daemon.store(&format!("row{}", (b'a' + number as u8) as char), content);
        assert_eq!(daemon.memory(&id)["content"], *content);
    }
    let mut over_mcp = daemon.clone();
    for (content, queries) in cases {
        for query in queries {
            assert_eq!(
                column(&over_mcp.call("search", json!({ "query": query }))["results"], "content"),
                [content],
                "search {query}"
            );
            assert_eq!(
                daemon.post("/recall", json!({ "context": query })).ok()["memories"][0]["content"],
                content,
                "recall {query}"
            );
        }
    }
    for query in ["ORD-7732", "点盘", "テータ", "3fa9c2e"] {
        assert!(daemon.search(query).is_empty(), "search {query}");
    }
}

fn no_query_is_syntax(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store("Order", "Ship tea and cake");
    for query in [
        "\"",
        "AND",
        "*",
        "'; DROP TABLE memories; --",
        "%",
        "\\",
        "(((",
        "\u{1}",
        "\u{200d}",
        "nothing-like-this",
    ] {
        assert!(daemon.search(query).is_empty() && daemon.recall(query).is_empty(), "{query}");
    }
    for query in ["\"tea", "tea AND cake", "tea* OR (cake)", "NEAR(tea", "+tea -cake"]
        .map(|query| query.replace("NEAR(", "NEAR ("))
    {
        assert_eq!(daemon.search(&query), ["Order"], "{query}");
    }
    assert_eq!(daemon.recall(&format!("tea {}", "many words ".repeat(5000))), ["Order"]);
}

fn recall_takes_any_word_and_search_takes_all(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store("Both", "green tea");
    daemon.store("One", "green paint");
    daemon.store_with("Tagged", "What is the time?", json!({ "tags": ["oolong"], "source_uri": "doc:menu" }));
    assert_eq!(daemon.recall("what is the green tea?"), ["Both", "One"]);
    assert_eq!(daemon.search("green tea"), ["Both"]);
    assert_eq!(daemon.search("oolong"), ["Tagged"]);
    assert_eq!(titles(&daemon.get("/search?source_uri=doc:menu").ok()), ["Tagged"]);
    let answer = daemon.header("accept-provenance", "verbose").get("/recall?q=tea").ok();
    assert_has(&answer, json!({ "count": 1, "mode": "keyword", "tokens_used": 2 }));
    assert_has(
        &answer["memories"][0],
        json!({ "confidence_tier": "confirmed", "freshness_state": "fresh", "version": 1 }),
    );
}

fn filters_apply_before_the_cut(site: Site) {
    let daemon = site.serve_unsigned();
    let ana = daemon.agent("ana");
    let strong =
        |n| json!({ "title": format!("Tea {n}"), "content": "tea tea tea", "priority": 8, "tier": "mid" });
    ana.store_all((0..300).map(strong));
    let between = time_in(0);
    let special = json!({
        "tags": ["gift"], "namespace": "shop", "tier": "long", "kind": "plan", "confidence": 0.5, "source_uri": "doc:list/2",
        "citations": [{ "uri": "doc:x", "accessed_at": between }], "priority": 9, "scope": "collective",
    });
    let weak = |n| {
        with(
            json!({ "title": format!("Gift {n}"), "content": "A box of many things, with some tea in one corner" }),
            special.clone(),
        )
    };
    daemon.agent("bo").store_all((0..4).map(weak));
    let gifts = ["Gift 0", "Gift 1", "Gift 2", "Gift 3"];

    assert!(ana.recall_with("tea", json!({ "limit": 4 })).iter().all(|title| title.starts_with("Tea")));
    for filter in [
        json!({ "tags": "gift" }),
        json!({ "namespace": "shop" }),
        json!({ "tier": "long" }),
        json!({ "kinds": ["plan", "goal"] }),
        json!({ "kinds": "plan,goal" }),
        json!({ "confidence_tier": "ambiguous" }),
        json!({ "has_citations": true }),
        json!({ "source_uri_prefix": "doc:list/" }),
        json!({ "min_priority": 9 }),
        json!({ "since": between }),
    ] {
        let input = with(json!({ "context": "tea", "limit": 4 }), filter);
        assert_eq!(sorted(titles(&ana.post("/recall", input.clone()).ok())), gifts, "{input}");
        assert_eq!(sorted(titles(&ana.clone().call("recall", input))), gifts);
    }
    assert_eq!(sorted(daemon.agent("cy").recall_with("tea", json!({ "limit": 4 }))), gifts, "by scope");
    assert_eq!(sorted(titles(&ana.get("/search?q=tea&limit=4&agent_id=bo").ok())), gifts, "by owner");

    ana.store_all((0..300).map(|n| with(strong(n), json!({ "ttl_secs": 2 }))));
    eventually("the strong matches expire", || ana.get("/memories").ok()["count"] == 4);
    assert_eq!(sorted(titles(&ana.get("/search?q=tea&limit=4").ok())), gifts, "by expiry");
}

fn times_are_compared_as_instants(site: Site) {
    let daemon = site.set("MAX_CLOCK_SKEW_SECS", "4000000000").serve();
    let agent = Agent::enrolled(&daemon, "ana");
    let mut ana = daemon.agent("ana");
    ana.post(
        "/memories",
        agent.sign_write(json!({ "title": "Late", "content": "owl", "created_at": "2031-05-01T23:30:00Z" })),
    )
    .expect(201);
    for (bound, time, count) in [
        ("since", "2031-05-02T01:00:00+02:00", 1),
        ("since", "2031-05-01T23:30:00Z", 1),
        ("since", "2031-05-01T23:00:00-01:00", 0),
        ("until", "2031-05-02T01:00:00+02:00", 0),
        ("until", "2031-05-01T22:30:00-01:00", 1),
    ] {
        assert_eq!(ana.get(&format!("/memories?{bound}={time}")).ok()["count"], count, "list {bound} {time}");
        assert_eq!(
            ana.call("recall", json!({ "context": "owl", bound: time }))["count"],
            count,
            "recall {bound} {time}"
        );
    }
}

fn standing_wins_near_ties_and_never_buries_the_best_match(site: Site) {
    let daemon = site.serve_unsigned();
    for (namespace, better, worse) in [
        ("priority", json!({ "priority": 6 }), json!({})),
        ("confidence", json!({}), json!({ "confidence": 0.8 })),
        ("tier", json!({}), json!({ "tier": "mid" })),
    ] {
        // The worse one is the newer, which alone would put it first.
        daemon.store_with("Better", "kiwi", with(better, json!({ "namespace": namespace })));
        daemon.store_with("Worse", "kiwi", with(worse, json!({ "namespace": namespace })));
        assert_eq!(
            daemon.recall_with("kiwi", json!({ "namespace": namespace })),
            ["Better", "Worse"],
            "{namespace}"
        );
    }
    daemon.store("Older", "plum");
    daemon.store("Newer", "plum");
    assert_eq!(daemon.search("plum"), ["Newer", "Older"]);

    daemon.store_with("Popular", "backup schedule", json!({ "priority": 10, "tier": "long" }));
    daemon.store_with(
        "Exact",
        "restore the backup of staging",
        json!({ "priority": 1, "tier": "short", "confidence": 0.1 }),
    );
    (0..50).for_each(|_| drop(daemon.recall("schedule")));
    daemon.recall("older");
    daemon.post("/gc", json!({})).ok();
    assert_eq!(daemon.search("plum"), ["Older", "Newer"], "by accesses");
    assert_eq!(daemon.recall("restore staging backup"), ["Exact", "Popular"]);
}

fn recall_covers_ancestors_at_a_discount(site: Site) {
    let daemon = site.serve_unsigned();
    for (title, namespace) in
        [("Here", "a/b/c"), ("Parent", "a/b"), ("Root", "a"), ("Child", "a/b/c/d"), ("Sibling", "a/b/cc")]
    {
        daemon.store_with(title, "lint rules", json!({ "namespace": namespace }));
    }
    assert_eq!(daemon.recall_with("lint", json!({ "namespace": "a/b/c" })), ["Here", "Parent", "Root"]);
    assert_eq!(titles(&daemon.get("/search?q=lint&namespace=a/b/c").ok()), ["Here"]);
}

fn budgets_count_real_tokens(site: Site) {
    let daemon = site.serve_unsigned();
    // Each " apple" is one cl100k token.
    for (title, tokens, priority) in [("First", 10, 10), ("Second", 10, 5), ("Third", 10, 1)] {
        daemon.store_with(title, &" apple".repeat(tokens), json!({ "priority": priority }));
    }
    let within = |budget: u32| -> Value {
        daemon.post("/recall", json!({ "context": "apple", "budget_tokens": budget })).ok()
    };
    let meta = json!({ "budget_tokens_used": 20, "budget_tokens_remaining": 9, "memories_dropped": 1, "budget_overflow": false });
    assert_has(&within(29), json!({ "count": 2, "tokens_used": 20, "budget_tokens": 29, "meta": meta }));
    assert_eq!(within(30)["count"], 3);
    assert_eq!(
        (titles(&within(1)), within(1)["meta"]["budget_overflow"].take()),
        (vec!["First".to_owned()], json!(true))
    );
    assert_eq!(within(0)["count"], 0);
}

fn toon_ends_each_row_with_the_matching_passage(site: Site) {
    let daemon = site.serve_unsigned();
    let mut agent = daemon.agent("ai:bot@box");
    let id = agent.store_with(
        "DB: a|b",
        "one\\two\nthree",
        json!({ "tier": "long", "priority": 8, "tags": ["db", "pg"] }),
    );
    let hit = agent.get("/recall?context=three").ok()["memories"][0].take();
    let [score, relevance] = [&hit["score"], &hit["relevance"]];
    let date = text(&agent.memory(&id)["created_at"])[..10].to_owned();
    let expected = format!(
        "count:1|mode:keyword|tokens_used:3\nmemories[id|title|tier|namespace|priority|score|tags|agent_id|date|author|signed|relevance|content]:\n\
         {id}|DB\\: a\\|b|long|global|8|{score}|db,pg|ai\\:bot@box|{date}|ai\\:bot@box|no|{relevance}|one\\\\two\\nthree\n"
    );
    assert_eq!(agent.get("/recall?context=three&format=toon_compact").ok(), expected);
    assert_eq!(
        agent.try_call("recall", json!({ "context": "three", "format": "toon_compact" })).unwrap(),
        expected
    );
    assert!(agent.try_call("recall", json!({ "context": "three" })).unwrap().contains(&expected));
    let full = "count:0\nmemories[id|title|tier|namespace|priority|confidence|score|access_count|tags|source|created_at|updated_at|metadata|date|author|signed|content]:\n";
    assert_eq!(agent.get("/search?q=absent&format=toon").ok(), full);

    let garden = "Water the beds at dawn. ".repeat(600);
    agent.store("Garden", &format!("{garden}The spare key is under the blue pot. {garden}"));
    let toon = agent.try_call("recall", json!({ "context": "spare key", "format": "toon_compact" })).unwrap();
    assert!(toon.contains("|… The spare key is under the blue pot.") && toon.len() < 1000, "{toon}");
}
