use serde_json::json;

use super::contents;
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::{Site, assert_has, column, sorted, text};

on_both_databases!(
    another_text_is_kept_beside_the_first_and_ranks_before_it,
    a_title_that_labels_many_facts_hides_none,
    a_repeat_adds_no_row_unless_it_is_a_turn,
    a_members_store_never_replaces_anothers_note,
    a_text_that_is_stated_again_ranks_first_again,
    a_promoted_copy_is_kept_beside_its_namesake,
    a_briefing_never_gives_a_text_without_its_correction,
    rules_mark_the_older_of_two_notes_with_one_title,
    a_title_is_optional_everywhere,
    one_session_id_in_two_namespaces_is_two_turns,
);

fn another_text_is_kept_beside_the_first_and_ranks_before_it(site: Site) {
    let texts =
        ["make", "cargo build --release, which takes a while on a cold machine with few cores", "just all"];
    let first = site.json(&["store", "-T", "Build command", "-c", texts[0], "-n", "shop", "-p", "7"]);
    let write = |text: &str| json!({ "title": "Build command", "content": text, "namespace": "shop" });
    let second = StdioMcp::start(&site, &[]).call("store", write(texts[1]));
    assert_has(&second, json!({ "action": "stored", "same_title": [first["id"]] }));
    let daemon = site.serve_unsigned();
    let third = daemon.post("/memories/bulk", json!([write(texts[2])])).ok()["results"][0].take();
    assert_eq!(third["same_title"], json!([second["id"], first["id"]]));

    let newest_first = [texts[2], texts[1], texts[0]];
    assert_eq!(contents(&site.json(&["recall", "what is the build command?"])), newest_first);
    assert_eq!(contents(&site.json(&["search", "build command"])), newest_first);
    assert_eq!(contents(&site.json(&["recall", "build command", "--limit", "1"])), [texts[2]]);
    assert!(
        site.run(&["store", "-T", "Build command", "-c", "ninja", "-n", "shop"]).ok().contains("kept beside")
    );

    let export = site.run(&["export", "--no-history"]).ok();
    let copy = site.empty_like();
    copy.run_with_input(&["import"], export).ok();
    assert_eq!(column(&copy.json(&["list"])["memories"], "title"), ["Build command"; 4]);
}

fn a_title_that_labels_many_facts_hides_none(site: Site) {
    let daemon = site.serve_unsigned();
    let said = |text: String| json!({ "title": "user said", "content": text });
    let rows =
        ["I keep bees".to_owned()].into_iter().chain((0..400).map(|number| format!("Remark {number}")));
    assert_has(
        &daemon.post("/memories/bulk", rows.map(said).collect()).ok(),
        json!({ "created": 401, "merged": 0 }),
    );
    let again = daemon.post("/memories/bulk", ["Remark 399", "I sail"].map(|it| said(it.into())).into()).ok();
    assert_has(&again, json!({ "created": 1, "known": 1 }));
    assert_eq!(site.count("memories"), 402);
    assert_eq!(contents(&daemon.recalled("the user said bees", json!({})))[0], "I keep bees");
}

fn a_repeat_adds_no_row_unless_it_is_a_turn(site: Site) {
    let mut agent = StdioMcp::start(&site, &[]);
    let mut store =
        |more| agent.call("store", crate::support::with(json!({ "content": "We use pnpm" }), more));
    let id = store(json!({ "tags": ["tools"], "kind": "decision", "metadata": { "user_id": "ana" } }))["id"]
        .take();
    assert_has(&store(json!({})), json!({ "id": id, "action": "known", "version": 1 }));
    assert_has(&store(json!({ "tags": ["js"] })), json!({ "id": id, "action": "known", "version": 2 }));
    assert_has(
        &site.json(&["get", &text(&id)]),
        json!({ "tags": ["tools", "js"], "memory_kind": "decision" }),
    );
    let given = json!({ "priority": 2, "confidence": 0.3 });
    store(given.clone());
    store(json!({}));
    assert_has(&site.json(&["get", &text(&id)]), given);
    assert_eq!(store(json!({ "metadata": { "user_id": "bo" } }))["action"], "stored");
    for _ in 0..2 {
        assert_eq!(store(json!({ "metadata": { "session_id": "s1" } }))["action"], "stored");
    }
    assert_eq!(site.count("memories"), 4);
}

fn a_members_store_never_replaces_anothers_note(site: Site) {
    let daemon = site.serve_tenants();
    let acme = crate::sessions::shop(&daemon);
    let [ana, bo] =
        ["ana", "bo"].map(|name| crate::sessions::member(&daemon.url, &acme.issue(name, "writer")));
    ana.run(&["store", "-T", "Release", "-c", "Tag it first"]).ok();
    bo.run(&["store", "-T", "Release", "-c", "Ask Ana"]).ok();
    assert_eq!(contents(&ana.json(&["recall", "release"])), ["Ask Ana", "Tag it first"]);
    for (member, note) in [(&ana, "Use cents"), (&ana, "Round once"), (&bo, "Use euros")] {
        member.run(&["notes", "add", "Money", "--type", "decision", "-c", note]).ok();
    }
    let notes = bo.json(&["notes", "list", "--type", "decision"])["notes"].take();
    assert_eq!(sorted(column(&notes, "content")), ["Round once", "Use cents", "Use euros"]);
}

fn a_text_that_is_stated_again_ranks_first_again(site: Site) {
    let store = |text| site.json(&["store", "-T", "Build command", "-c", text])["action"].take();
    assert_eq!(["make", "just", "make"].map(store), ["stored", "stored", "known"]);
    for read in [&["recall", "build command"][..], &["search", "build command"], &["list"]] {
        assert_eq!(contents(&site.json(read)), ["make", "just"], "{read:?}");
    }
    let entries = site.count("journal");
    assert_eq!((store("make"), site.count("journal")), (json!("known"), entries));

    let older = text(&site.json(&["list"])["memories"][1]["id"]);
    site.run(&["update", &older, "-c", "ninja"]).ok();
    assert_eq!(contents(&site.json(&["recall", "build command"])), ["ninja", "make"]);
}

fn a_briefing_never_gives_a_text_without_its_correction(site: Site) {
    site.run(&["store", "-T", "Deploy target", "-c", "Deploy to Heroku", "-p", "8"]).ok();
    let filler = (0..12).map(|number| json!({ "content": format!("Convention {number}"), "priority": 6 }));
    site.run_with_input(&["bulk", "-"], json!(Vec::from_iter(filler)).to_string()).ok();
    site.run(&["store", "-T", "Deploy target", "-c", "Deploy to Fly"]).ok();
    let told = text(&site.json(&["briefing"])["text"]);
    let [new, mark, old] = ["Fly", "[a newer one has this title]", "Heroku"].map(|part| told.find(part));
    assert!(new.is_some() && new < mark && mark < old, "{told}");
    assert_eq!(contents(&site.json(&["session-start"]))[..2], ["Deploy to Fly", "Deploy to Heroku"]);
}

fn rules_mark_the_older_of_two_notes_with_one_title(site: Site) {
    let add = |content| site.json(&["notes", "add", "Indent", "--type", "convention", "-c", content]);
    let first = add("Use tabs");
    assert_eq!(add("Use spaces")["same_title"], json!([first["id"]]));
    let marked = || {
        site.run(&["rules", "--target", "agents-md"]).ok();
        let rules = std::fs::read_to_string(site.path("project/AGENTS.md")).unwrap();
        let after_marks = rules.split("[a newer one has this title]\n\n").skip(1);
        Vec::from_iter(after_marks.map(|rest| rest.lines().next().unwrap().to_owned()))
    };
    assert_eq!(marked(), ["Use tabs"]);
    add("Use tabs");
    assert_eq!(marked(), ["Use spaces"]);
}

fn a_promoted_copy_is_kept_beside_its_namesake(site: Site) {
    site.run(&["store", "-T", "Build command", "-c", "make", "-n", "shop"]).ok();
    let id = text(&site.json(&["store", "-T", "Build command", "-c", "just", "-n", "shop/web"])["id"]);
    let promote = || site.run(&["promote", &id, "--to-namespace", "shop"]);
    promote().ok();
    promote().fails(5, "has this text already");
    assert_eq!(contents(&site.json(&["list", "-n", "shop"])), ["just", "make"]);
}

fn a_title_is_optional_everywhere(site: Site) {
    let stored = site.json(&["store", "We use pnpm"]);
    assert_eq!(stored["title"], "We use pnpm");
    assert_eq!(site.json(&["update", &text(&stored["id"]), "-c", "We use yarn"])["title"], "We use yarn");
    site.run(&["notes", "add", "--type", "todo", "-c", "Round the tax"]).ok();
    site.run(&["check-duplicate", "-c", "We use yarn"]).ok();

    let daemon = site.set("SECRET_SCREEN_MODE", "redact").serve_unsigned();
    let opening = "The first line is long, and is the same in both texts, so both of them get one title";
    let ids =
        ["one", "two"].map(|end| daemon.post("/memories", json!({ "content": format!("{opening}\n{end}") })));
    daemon.post("/consolidate", json!({ "ids": ids.map(|it| it.expect(201)["id"].take()) })).expect(201);
    daemon.post("/import/keyed", json!({ "rows": [{ "key": "k", "content": "Keyed" }] })).ok();
    daemon.post("/import", json!({ "memories": [{ "id": "m1", "content": "Imported" }] })).ok();
    assert_eq!([daemon.search("keyed"), daemon.search("imported")], [["Keyed"], ["Imported"]]);

    let secret = format!("{}={}{}", "x".repeat(60), "ghp_", "Ab1".repeat(12));
    assert!(
        !text(&daemon.post("/memories", json!({ "content": secret })).expect(201)["title"]).contains("Ab1")
    );
}

fn one_session_id_in_two_namespaces_is_two_turns(site: Site) {
    let daemon = site.serve_unsigned();
    let capture = |namespace: &str| {
        let turn = json!({
            "host_session_id": "1", "host_turn_index": 0, "role": "user", "content": namespace,
            "namespace": namespace, "timestamp_iso": "2024-05-01T09:00:00Z",
        });
        daemon.post("/capture_turn", turn).body["dedup_hit"].take()
    };
    assert_eq!([capture("api"), capture("web"), capture("web")], [false, false, true]);
    assert_eq!(sorted(contents(&daemon.get("/memories?until=2024-05-01").ok())), ["api", "web"]);
}
