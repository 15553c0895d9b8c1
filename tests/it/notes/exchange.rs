//! The files of the tools that we replace.

use super::*;

on_both_databases!(a_folder_of_notes_and_a_bundle_give_the_same_notes, a_foreign_wiki_becomes_pages);

const IN_CHINESE: &str = "\u{feff}<!--links\r\n{\"implementations\": [{\"sha\": \"abc\", \"confirmed_by\": \"manual\"}]}\r\n-->\r\n# 用整数\r\n\r\n\
    > **日期**: 2026-03-02  \r\n> **来源**: cursor:1a2b3c4d  \r\n> **对话**: Billing\r\n\r\n---\r\n\r\n**上下文**: 有误差。\r\n\r\n\
    **Content**: First.\r\n\r\n**Bold**: still content.\r\n\r\n**理由**: 浮点。\r\n";
const RESOLVED: &str = "# Old\n\n> **Date**: 2026-01-05  \n> **Author**: Odo  \n> **Status**: resolved\n\n---\n\n**Content**: Done with.\n";

fn a_folder_of_notes_and_a_bundle_give_the_same_notes(site: Site) {
    site.write("project/.ai-memory/wren/decisions/2026-03-02-用整数.md", IN_CHINESE);
    site.write("project/.ai-memory/todos/2026-01-05-old.md", RESOLVED);
    site.write("project/.ai-memory/SUMMARY.md", "# No note");
    let broken = site.write("project/.ai-memory/issues/broken.md", "# Only a title");
    site.run(&["import", "."]).fails(2, "issues/broken.md");
    std::fs::remove_file(broken).unwrap();
    assert_has(&site.json(&["wiki", "sync", ".ai-memory"]), json!({ "stored": 0, "known": 2 }));
    let all = notes(&site, &["--include-resolved"]);
    let expected = json!({
        "type": "decision", "title": "用整数", "author": "wren", "context": "有误差。", "content": "First.\n\n**Bold**: still content.",
        "reasoning": "浮点。", "mined_from": "cursor", "conversation": "Billing", "implementations": [{ "sha": "abc", "confirmed_by": "manual" }],
    });
    assert_has(&all[0], expected);
    assert_has(&all[1], json!({ "type": "todo", "author": "Odo", "resolved": true }));

    assert_eq!(site.json(&["export", "--type", "decision"])["memoryCount"], 1);
    let (mut bundle, other) = (site.json(&["export", "--bundle", "--include-resolved"]), site.empty_like());
    assert_has(
        &bundle["memories"][1],
        json!({ "date": "2026-03-02", "sourceType": "cursor", "sourceId": "1a2b3c4d" }),
    );
    let import = |site: &Site, bundle: &Value, flags: &[&str]| {
        site.run_with_input(&[&["import", "--json"], flags].concat(), bundle.to_string())
    };
    import(&other, &with(bundle.clone(), json!({ "version": 2 })), &[]).fails(2, "another version");
    let mut bad = bundle.clone();
    bad["memories"][1]["date"] = "March".into();
    import(&other, &bad, &[]).fails(2, "memory 2 of the bundle");
    assert_eq!(other.count("memories"), 0);
    import(&other, &bundle, &[]).ok();
    let plain = |notes: Value| {
        Vec::from_iter(
            notes
                .as_array()
                .unwrap()
                .iter()
                .map(|it| with(it.clone(), json!({ "id": 0, "version": 0, "implementations": 0 }))),
        )
    };
    assert_eq!(plain(notes(&other, &["--include-resolved"])), plain(all));

    bundle["memories"][1]["content"] = "Second.".into();
    assert_says(&import(&other, &bundle, &[]).ok(), &["\"known\": 1", "\"stored\": 1"]);
    assert_says(&import(&site, &bundle, &["--overwrite"]).ok(), &["\"updated\": 1"]);
    assert_says(&import(&site, &bundle, &["--author", "../guest"]).ok(), &["\"stored\": 2"]);
}

fn a_foreign_wiki_becomes_pages(site: Site) {
    let folder = format!("data/wiki/{}/{}", uuid::Uuid::new_v4(), uuid::Uuid::new_v4());
    let files = [
        ("_meta.md", "---\nproject: kiln\n---\n"),
        ("index.md", "No page"),
        ("log-2026-03.md", "No page"),
        ("_pending/idea.md", "No page"),
        ("gotchas/probe.md", "# The probe lies\nSee [why](../decisions/bit.md) and [[not/yet]]."),
        (
            "decisions/bit.md",
            "---\ntitle: Status bit\ntags: a, b\npinned: true\nexpires_at: 2099-01-01\nmood: calm\ngenerated: {at: 2026-03-02T09:00:00Z}\n---\nFaults come from it.",
        ),
    ];
    files.iter().for_each(|(path, text)| drop(site.write(&format!("{folder}/{path}"), text)));
    let import = || site.json(&["import", site.path("data/wiki").to_str().unwrap()]);
    assert_has(&import(), json!({ "stored": 2, "project": "kiln" }));
    assert_has(&import(), json!({ "stored": 0, "known": 2 }));
    let page = site.json(&["pages", "read", "decisions/bit", "-n", "kiln"]);
    assert_has(
        &page,
        json!({ "title": "Status bit", "tags": ["a", "b"], "pinned": true, "expires_at": "2099-01-01T23:59:59.000000+00:00" }),
    );
    let whole = site.json(&["get", &text(&page["id"])]);
    assert_eq!(whole["memory"]["metadata"]["front_matter"]["mood"], "calm");
    assert_eq!(column(&whole["links"], "relation"), ["related_to"]);
}
