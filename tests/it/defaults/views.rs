//! Notes, pages and slots are views of `store`, so they get its project and its lifetime.

use serde_json::{Value, json};

use super::repositories::repository;
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::{Site, column};

on_both_databases!(
    every_way_to_save_has_the_project_of_store,
    every_way_to_save_has_the_lifetime_of_store,
    a_page_of_a_plain_folder_stays_one_page_over_mcp,
);

fn save_over_mcp(site: &Site) {
    let mut mcp = StdioMcp::start(site, &[]);
    mcp.call("store", json!({ "content": "A quokka as a memory" }));
    mcp.call("note_remember", json!({ "type": "decision", "content": "A quokka as a note" }));
    mcp.call("write_page", json!({ "path": "notes/a.md", "body": "A quokka as a page" }));
    mcp.call("write_page", json!({ "path": "_slots/a.md", "body": "A quokka as a slot" }));
    assert_eq!(mcp.call("read_page", json!({ "path": "notes/a.md" }))["body"], "A quokka as a page");
    assert_eq!(mcp.call("note_recall", json!({ "type": "decision" }))["total"], 1);
    assert_eq!(mcp.call("recent", json!({}))["count"], 4);
    mcp.close();
}

fn save_from_the_cli(site: &Site) {
    site.run(&["store", "A quokka as a memory"]).ok();
    site.run(&["notes", "add", "--type", "decision", "-c", "A quokka as a note"]).ok();
    site.run(&["pages", "write", "notes/a.md", "--body", "A quokka as a page"]).ok();
    site.run(&["pages", "write", "_slots/a.md", "--body", "A quokka as a slot"]).ok();
}

fn recalled(site: &Site, namespace: &str) -> Value {
    let found = site.json(&["recall", "quokka"])["memories"].take();
    found.as_array().unwrap().iter().filter(|it| it["namespace"] == namespace).cloned().collect()
}

fn plain_folder(site: &Site, name: &str) -> Site {
    std::fs::create_dir_all(site.path(name)).unwrap();
    site.set("AGENT_ID", "ana").in_folder(name)
}

fn every_way_to_save_has_the_project_of_store(site: Site) {
    let site = site.set("AGENT_ID", "ana");
    type Save = fn(&Site);
    let places: [(Site, Save, &str); 4] = [
        (repository(&site, "shop", None), save_from_the_cli, "shop"),
        (repository(&site, "blog", None), save_over_mcp, "blog"),
        (plain_folder(&site, "drafts"), save_from_the_cli, "drafts"),
        (plain_folder(&site, "desktop"), save_over_mcp, "global"),
    ];
    for (place, save, namespace) in places {
        save(&place);
        assert_eq!(column(&recalled(&place, namespace), "tier"), ["long"; 4], "in {namespace}");
        assert!(place.run(&["briefing"]).ok().contains("A quokka as a slot"), "in {namespace}");
        let elsewhere = site.run(&["boot", "-n", "elsewhere", "--quiet"]).ok();
        assert_eq!(elsewhere.contains("A quokka as a slot"), namespace == "global", "in {namespace}");
        site.run(&["forget", "-n", namespace]).ok();
    }
}

fn every_way_to_save_has_the_lifetime_of_store(site: Site) {
    site.run(&["projects", "create", "shop", "--default-tier", "mid"]).ok();
    let shop = repository(&site, "shop", None);
    shop.run(&["projects", "use", "shop"]).ok();
    save_from_the_cli(&shop);
    let found = recalled(&shop, "shop");
    assert_eq!(column(&found, "tier"), ["mid"; 4]);
    assert!(found.as_array().unwrap().iter().all(|it| it["expires_at"].is_string()));
    let slot = found.as_array().unwrap().iter().find(|it| it["content"] == "A quokka as a slot").unwrap();
    assert_eq!(slot["metadata"]["scope"], "private");
}

fn a_page_of_a_plain_folder_stays_one_page_over_mcp(site: Site) {
    let drafts = plain_folder(&site, "drafts");
    drafts.run(&["pages", "write", "notes/a.md", "--body", "An old quokka"]).ok();
    let mut mcp = StdioMcp::start(&drafts, &[]);
    assert_eq!(mcp.call("read_page", json!({ "path": "notes/a.md" }))["body"], "An old quokka");
    mcp.call("write_page", json!({ "path": "notes/a.md", "body": "A new quokka" }));
    mcp.call("note_remember", json!({ "type": "todo", "content": "Feed the wombat" }));
    assert_eq!(mcp.call("note_search_memories", json!({}))["total"], 2);
    assert_eq!(mcp.call("recent", json!({}))["count"], 2);
    mcp.call("write_page", json!({ "path": "notes/b.md", "body": "A numbat" }));
    drafts.run(&["pages", "write", "notes/b.md", "--body", "A shy numbat"]).ok();
    assert_eq!(column(&drafts.json(&["recall", "numbat"])["memories"], "content"), ["A shy numbat"]);
    assert!(drafts.run(&["notes"]).ok().contains("Feed the wombat"));
    drafts.run(&["notes", "resolve", "wombat"]).ok();
    mcp.close();
    assert_eq!(column(&drafts.json(&["recall", "quokka"])["memories"], "content"), ["A new quokka"]);
}
