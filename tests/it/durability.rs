//! What survives crashes and crowds.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;

use ed25519_dalek::{Signature, VerifyingKey};
use serde_json::json;

use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::*;

on_both_databases!(
    every_acknowledged_write_survives_kill_9_and_is_searchable,
    stdio_servers_and_commands_share_one_store,
    clients_gc_and_commands_write_at_once,
    the_journal_is_a_signed_chain_with_no_content,
    a_write_that_the_database_rejects_leaves_nothing_and_spares_its_batch,
);

fn every_acknowledged_write_survives_kill_9_and_is_searchable(site: Site) {
    // Snapshots are being written too when the kill comes.
    let site = site.set("INDEX_MAX_TAIL", "5");
    let acknowledged = Mutex::new(Vec::new());
    for round in 0..3 {
        let daemon = site.serve_unsigned();
        daemon.search("durable");
        let (api, target) = (daemon.clone(), acknowledged.lock().unwrap().len() + 150);
        thread::scope(|scope| {
            for writer in 0..8 {
                let (api, acknowledged) = (&api, &acknowledged);
                scope.spawn(move || {
                    for number in 0..5000 {
                        let word = format!("w{round}x{writer}x{number}");
                        let Ok(answer) =
                            api.try_post("/memories", &json!({ "title": word, "content": "durable" }))
                        else {
                            break;
                        };
                        acknowledged.lock().unwrap().push((text(&answer.expect(201)["id"]), word));
                    }
                });
            }
            eventually("enough writes are acknowledged", || acknowledged.lock().unwrap().len() >= target);
            drop(daemon);
        });
    }
    let daemon = site.serve_unsigned();
    for (id, word) in acknowledged.into_inner().unwrap() {
        assert_eq!(column(&daemon.get(&format!("/search?q={word}")).ok()["results"], "id"), [id]);
    }
    let memories = site.count("memories");
    assert_eq!((site.count("revisions"), site.count("journal")), (memories, memories));
}

fn stdio_servers_and_commands_share_one_store(site: Site) {
    let site = site.set("INDEX_MAX_TAIL", "7");
    let acknowledged = Mutex::new(BTreeSet::new());
    let take_turns = |name: &str, turns: usize, store: &mut dyn FnMut(&str) -> Vec<String>| {
        for turn in 0..turns {
            let (title, known) = (format!("{name} {turn}"), acknowledged.lock().unwrap().clone());
            let found = BTreeSet::from_iter(store(&title));
            assert!(
                found.contains(&title) && found.is_superset(&known),
                "{name} missed {:?}",
                known.difference(&found)
            );
            acknowledged.lock().unwrap().insert(title);
        }
    };
    // All start together on a store that does not exist yet.
    thread::scope(|scope| {
        for name in ["first", "second", "third"] {
            scope.spawn(|| {
                let mut server = StdioMcp::start(&site, &[]);
                take_turns(name, 30, &mut |title| {
                    server.call("store", json!({ "title": title, "content": "shared" }));
                    column(
                        &server.call("search", json!({ "query": "shared", "limit": 200 }))["results"],
                        "title",
                    )
                });
                server.close();
            });
        }
        for name in ["one-shot", "another"] {
            scope.spawn(|| {
                take_turns(name, 8, &mut |title| {
                    let stored = site.run(&["store", "-T", title, "-c", "shared"]);
                    assert_eq!((stored.code, stored.stderr.as_str()), (0, ""));
                    titles(&site.json(&["search", "shared", "--limit", "200"]))
                });
            });
        }
    });
    assert_eq!(site.json(&["stats"])["total"], 106);
}

fn clients_gc_and_commands_write_at_once(site: Site) {
    let daemon = site.serve_unsigned();
    thread::scope(|scope| {
        for client in 0..8 {
            let api = daemon.clone();
            scope.spawn(move || (0..50).for_each(|row| drop(api.store(&format!("{client} {row}"), "x"))));
        }
        scope.spawn(|| (0..20).for_each(|_| drop(daemon.post("/gc", json!({})).ok())));
        for row in 0..5 {
            site.run(&["store", "-n", "cli", "-T", &row.to_string(), "-c", "x"]).ok();
            site.run(&["gc"]).ok();
        }
    });
    assert_eq!(
        daemon.get("/namespaces").ok()["namespaces"],
        json!([{ "namespace": "global", "count": 400 }, { "namespace": "cli", "count": 5 }])
    );
}

fn the_journal_is_a_signed_chain_with_no_content(site: Site) {
    let daemon = site.serve_unsigned();
    let id = daemon.store("Gate", "marzipan");
    daemon.store_all((0..3).map(|n| json!({ "title": n.to_string(), "content": "x" })));
    daemon.delete(&format!("/memories/{id}")).ok();

    let hex = |column: &str| {
        if site.is_postgres() {
            format!("COALESCE(encode({column}, 'hex'), '')")
        } else {
            format!("hex({column})")
        }
    };
    let columns = [
        "CAST(position AS TEXT)",
        "CAST(stamp AS TEXT)",
        "actor",
        "kind",
        "action",
        "subjects",
        "digest",
        &hex("hash"),
        &hex("signature"),
    ];
    let entries = site.sql(&format!("SELECT {} FROM journal ORDER BY position", columns.join(" || '|' || ")));
    let site_key = std::fs::read(site.path("config/ai-memory/keys/daemon.pub")).unwrap();
    let site_key = VerifyingKey::try_from(&site_key[..]).unwrap();
    let tenant: uuid::Uuid = agent::DEFAULT_TENANT.parse().unwrap();

    let (mut previous, mut commit_start, mut story) = ([0; 32], 1_i64, Vec::new());
    for (position, entry) in (1_i64..).zip(&entries) {
        let cells: Vec<&str> = entry.split('|').collect();
        assert_eq!(cells[0], position.to_string());
        let place = [position, cells[1].parse().unwrap()].map(i64::to_be_bytes);
        let head = [&b"ai-memory/journal/v1"[..], &previous, tenant.as_bytes(), &place[0], &place[1]];
        previous = digest(head.into_iter().chain(cells[2..7].iter().map(|cell| cell.as_bytes())));
        assert_eq!(hex::encode(previous), cells[7].to_lowercase());
        let message = digest([&b"ai-memory/commit/v1"[..], &commit_start.to_be_bytes(), &previous]);
        let signature = Signature::from_slice(&hex::decode(cells[8]).unwrap());
        let is_signed = signature.is_ok_and(|signature| site_key.verify_strict(&message, &signature).is_ok());
        commit_start = if is_signed { position + 1 } else { commit_start };
        story.push((cells[4], is_signed));
    }
    assert_eq!(
        story,
        [("store", true), ("store", false), ("store", false), ("store", true), ("delete", true)]
    );
    assert!(!entries.concat().contains("marzipan") && !entries.concat().contains("Gate"));
}

fn a_write_that_the_database_rejects_leaves_nothing_and_spares_its_batch(site: Site) {
    let daemon = site.serve_unsigned();
    // The row in `memories` is written first, so there is something to roll back.
    site.sql(if site.is_postgres() { "ALTER TABLE revisions ADD CHECK (body NOT LIKE '%poison%')" } else { "CREATE TRIGGER t BEFORE INSERT ON revisions WHEN NEW.body LIKE '%poison%' BEGIN SELECT RAISE(ABORT, 'no'); END" });
    thread::scope(|scope| {
        for client in 0..8 {
            let (api, content) = (daemon.clone(), if client % 4 == 0 { "poison" } else { "fine" });
            scope.spawn(move || {
                for row in 0..10 {
                    let answer = api
                        .post("/memories", json!({ "title": format!("{client} {row}"), "content": content }));
                    assert_eq!(answer.status, if content == "fine" { 201 } else { 500 });
                }
            });
        }
    });
    assert_eq!(["memories", "revisions", "journal"].map(|table| site.count(table)), [60; 3]);
}
