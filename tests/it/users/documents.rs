//! Long texts, stored in parts.

use super::*;

on_both_databases!(a_passage_is_recalled_with_its_place_until_it_is_replaced);

fn manual(ending: &str) -> String {
    let chapter = |n| {
        format!(
            "# Chapter {n}\n\n{}",
            format!("Step {n} is routine, and needs no care at all.\n\n").repeat(100)
        )
    };
    String::from_iter((0..50).map(chapter)) + &format!("## Resets\n\n```sh\n# no heading\n```\n\n{ending}\n")
}

fn a_passage_is_recalled_with_its_place_until_it_is_replaced(site: Site) {
    let daemon = site.serve_unsigned();
    let first = manual("Hold the wombat button for ten seconds.");
    assert!(first.len() > 200_000);
    let store = |api: &Api, content: &str| {
        api.post(
            "/documents",
            json!({ "title": "Manual", "content": content, "metadata": { "scope": "billing" } }),
        )
        .expect(201)
    };
    let stored = store(&daemon, &format!("\u{feff}{}", first.replace('\n', "\r\n")));
    let document = format!("/documents/{}", text(&stored["id"]));
    assert_eq!(daemon.get(&document).ok()["content"], first);

    let hit = daemon.recalled("how long to hold the wombat button", json!({ "filters": { "scope": "billing" } }))["memories"][0].take();
    let start = first.find("## Resets").unwrap();
    assert_has(
        &hit,
        json!({ "title": "Manual › Chapter 49 › Resets", "content": first[start..], "source_span": { "start": start, "end": first.len() } }),
    );
    assert_has(
        &hit["metadata"]["document"],
        json!({ "id": stored["id"], "part": stored["parts"], "line": first[..start].lines().count() + 1 }),
    );

    let ana = daemon.header("x-user-id", "ana");
    assert!(context(&daemon, "ana", "How long do I hold the wombat button?").contains("ten seconds"));
    ana.delete(&document).refused(403, "FORBIDDEN");
    assert_eq!(store(&ana, "Her own notes on the numbat")["replaced"], false);
    assert_eq!([&daemon, &ana].map(|api| api.get("/documents").ok()["count"].take()), [1, 2]);

    assert_has(
        &store(&daemon, "Turn the quoll dial."),
        json!({ "id": stored["id"], "parts": 1, "replaced": true }),
    );
    assert_eq!(["wombat", "routine", "quoll", "numbat"].map(|word| daemon.search(word).len()), [0, 0, 1, 0]);
    daemon.delete(&document).ok();
    daemon.get(&document).refused(404, "NOT_FOUND");
    assert_eq!((site.count("memories"), ana.search("numbat").len()), (1, 1));
    daemon.post("/documents", json!({ "title": "Empty", "content": " \n" })).blames("content");
}

#[test]
fn blank_space_is_no_obstacle_and_a_missing_part_is_told() {
    let site = Site::on_sqlite();
    let daemon = site.serve_unsigned();
    let content = format!("# One\n\nA wombat.\n{}# Two\n\nA quokka.\n", " \n".repeat(40_000));
    let id =
        text(&daemon.post("/documents", json!({ "title": "Zoo", "content": content })).expect(201)["id"]);
    let part = text(&daemon.recalled("wombat", json!({}))["memories"][0]["id"]);
    daemon.delete(&format!("/memories/{part}")).ok();
    assert_has(&daemon.get(&format!("/documents/{id}")).ok(), json!({ "parts": 2, "missing_parts": 1 }));
}

#[test]
fn a_file_of_megabytes_with_no_structure_is_searchable_to_its_end() {
    let site = Site::on_sqlite();
    let file = site.write("log.txt", format!("{}\u{c}{}wombat", "word ".repeat(420_000), "\n".repeat(4000)));
    let daemon = site.serve_unsigned();
    let cli = site.set("URL", &daemon.url);
    assert!(cli.json(&["documents", "add", &file, "--title", "Log"])["parts"].as_u64() > Some(1000));
    assert_eq!(daemon.search("wombat"), ["Log"]);
}
