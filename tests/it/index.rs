//! The index is only a cache: nothing that happens to its snapshot may change a ranking.

use std::path::PathBuf;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    rankings_do_not_depend_on_where_the_snapshot_ends,
    a_deleted_or_damaged_snapshot_is_rebuilt,
    a_snapshot_is_used_and_one_from_another_history_is_not,
    an_index_that_cannot_be_saved_still_works,
    a_short_answer_is_the_start_of_one_that_passes_nothing_over,
);

const WORDS: [&str; 16] = [
    "tea", "tea", "tea", "deploy", "deploy", "backup", "kettle", "invoice", "rota", "cache", "盘点", "café",
    "getUser", "the", "plum", "owl",
];
const QUERIES: [&str; 6] = ["tea", "deploy tea", "backup kettle", "盘点", "get_user cafe", "the owl"];

fn sentence(dice: &mut StdRng) -> String {
    (0..dice.random_range(2..20)).map(|_| *WORDS.choose(dice).unwrap()).collect::<Vec<_>>().join(" ")
}

/// Creates, edits, archives and deletes, the same for the same seed.
fn churn(api: &Api, dice: &mut StdRng, live: &mut Vec<String>) {
    for _ in 0..25 {
        let (roll, victim) = (dice.random_range(0..10), dice.random_range(0..live.len().max(1)));
        match roll {
            0 if live.len() > 5 => drop(api.delete(&format!("/memories/{}", live.remove(victim))).ok()),
            1 if live.len() > 5 => drop(api.post("/archive", json!({ "ids": [live.remove(victim)] })).ok()),
            2 | 3 if live.len() > 5 => drop(
                api.put(&format!("/memories/{}", live[victim]), json!({ "content": sentence(dice) })).ok(),
            ),
            _ => {
                let more = json!({ "priority": dice.random_range(1..=10), "namespace": (["a", "a/b"].choose(dice)) });
                live.push(api.store_with(&dice.random::<u32>().to_string(), &sentence(dice), more));
            }
        }
    }
}

/// Searches, because a recall would count accesses and so change the next ranking.
fn rankings(api: &Api) -> Vec<Vec<(String, f64)>> {
    let ranking = |path: String| {
        let results = api.get(&path).ok()["results"].take();
        results
            .as_array()
            .unwrap()
            .iter()
            .map(|row| (text(&row["title"]), row["score"].as_f64().unwrap()))
            .collect()
    };
    let filters = ["", "&namespace=a/b", "&include_archived=true"];
    QUERIES
        .iter()
        .flat_map(|query| filters.map(|filter| ranking(format!("/search?limit=15&q={query}{filter}"))))
        .collect()
}

#[track_caller]
fn assert_same(actual: &[Vec<(String, f64)>], expected: &[Vec<(String, f64)>]) {
    assert!(expected.iter().all(|ranking| !ranking.is_empty()));
    for (actual, expected) in actual.iter().zip(expected) {
        // Recency moves between two requests, which can tip the last rounded digit.
        let is_same = |(a, b): (&(String, f64), &(String, f64))| a.0 == b.0 && (a.1 - b.1).abs() < 0.0011;
        assert!(
            actual.len() == expected.len() && actual.iter().zip(expected).all(is_same),
            "{actual:?}\n{expected:?}"
        );
    }
}

fn snapshot_files(site: &Site) -> Vec<PathBuf> {
    site.files()
        .into_iter()
        .filter(|file| file.extension().is_some_and(|end| end == "segment") || file.ends_with("manifest"))
        .collect()
}

fn with_own_index(site: &Site, name: &str) -> Site {
    site.set("INDEX_DIR", site.path(name).to_str().unwrap()).set("INDEX_MAX_TAIL", "1000000")
}

fn save_snapshot(site: &Site) {
    site.set("INDEX_MAX_TAIL", "1").run(&["search", "tea"]).ok();
}

fn rankings_do_not_depend_on_where_the_snapshot_ends(site: Site) {
    let follower = with_own_index(&site, "all tail").serve_unsigned();
    let (mut dice, mut live) = (StdRng::seed_from_u64(7), Vec::new());
    let stepwise = with_own_index(&site, "stepwise");
    let mut readers = vec![stepwise.clone()];
    for cut in 0..6 {
        churn(&follower, &mut dice, &mut live);
        follower.search("tea");
        save_snapshot(&stepwise);
        if cut % 2 == 1 {
            readers.push(with_own_index(&site, &format!("cut {cut}")));
            save_snapshot(readers.last().unwrap());
        }
    }
    assert_eq!(snapshot_files(&site).iter().filter(|file| file.ends_with("manifest")).count(), readers.len());
    let expected = rankings(&with_own_index(&site, "none").serve());
    assert_same(&rankings(&follower), &expected);
    for reader in readers {
        assert_same(&rankings(&reader.serve()), &expected);
    }
}

#[test]
fn both_databases_rank_alike() {
    let Some(postgres) = Site::on_postgres() else { return };
    let [on_sqlite, on_postgres] = [Site::on_sqlite(), postgres].map(|site| {
        let (daemon, mut dice, mut live) = (site.serve_unsigned(), StdRng::seed_from_u64(11), Vec::new());
        (0..5).for_each(|_| churn(&daemon, &mut dice, &mut live));
        rankings(&daemon)
    });
    assert_same(&on_postgres, &on_sqlite);
}

fn a_deleted_or_damaged_snapshot_is_rebuilt(site: Site) {
    let daemon = site.serve_unsigned();
    let (mut dice, mut live) = (StdRng::seed_from_u64(3), Vec::new());
    (0..5).for_each(|_| churn(&daemon, &mut dice, &mut live));
    let expected = rankings(&daemon);
    let harms: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().rev().take(40).for_each(|byte| *byte ^= 1),
    ];
    for spares_manifest in [true, false] {
        for harm in harms.iter().map(Some).chain([None]) {
            save_snapshot(&site);
            let files = snapshot_files(&site);
            assert!(files.len() >= 2);
            for file in files.iter().filter(|file| file.ends_with("manifest") != spares_manifest) {
                let mut bytes = std::fs::read(file).unwrap();
                harm.iter().for_each(|harm| harm(&mut bytes));
                if harm.is_some() { std::fs::write(file, bytes) } else { std::fs::remove_file(file) }
                    .unwrap();
            }
            assert_same(&rankings(&site.serve()), &expected);
        }
    }
    assert_same(&rankings(&daemon), &expected);
}

fn a_snapshot_is_used_and_one_from_another_history_is_not(site: Site) {
    let store = |title: &str| -> Value { site.json(&["store", "-T", title, "-c", "tea"]) };
    let found = |word: &str| titles(&site.json(&["search", word]));
    store("Kept");
    store("Lost");
    save_snapshot(&site);
    // Only an index that was read from the snapshot can miss a change made behind the journal's back.
    site.sql("UPDATE memories SET state = replace(state, '\"tea\"', '\"chai\"')");
    assert!(found("chai").is_empty());

    // The database is restored to its first entry, and then goes another way to the same position.
    site.sql(
        "DELETE FROM memories WHERE state LIKE '%Lost%'; DELETE FROM journal WHERE position = 2;
         UPDATE tenants SET journal_position = 1, journal_hash = (SELECT hash FROM journal)",
    );
    store("Other");
    assert_eq!((found("chai"), found("tea")), (vec!["Kept".to_owned()], vec!["Other".to_owned()]));
}

fn an_index_that_cannot_be_saved_still_works(site: Site) {
    let site = site.set("INDEX_DIR", &site.write("a file", "not a folder")).set("INDEX_MAX_TAIL", "1");
    site.run(&["store", "-T", "Tea", "-c", "Green"]).ok();
    let search = site.run(&["search", "green"]);
    assert!(search.stderr.contains("AI_MEMORY_INDEX_DIR") && search.ok().contains("Tea"));
}

fn a_short_answer_is_the_start_of_one_that_passes_nothing_over(site: Site) {
    let (daemon, mut dice) = (site.serve_unsigned(), StdRng::seed_from_u64(5));
    daemon.store_all((0..600).map(|n| {
        let title = format!("{} {n}", WORDS.choose(&mut dice).unwrap());
        json!({ "title": title, "content": sentence(&mut dice), "priority": dice.random_range(1..=10) })
    }));
    for query in QUERIES {
        let found = |limit: usize| titles(&daemon.get(&format!("/search?limit={limit}&q={query}")).ok());
        let all = found(600);
        assert!(all.len() > 100, "{query}");
        [1, 7, 40].into_iter().for_each(|limit| assert_eq!(found(limit), all[..limit], "{query}"));
    }
}

#[test]
fn a_weak_match_that_something_lifts_is_not_passed_over_among_strong_ones() {
    let daemon = Site::on_sqlite().serve_unsigned();
    let words = ["kettle", "invoice", "rota", "cache"];
    let strong = |word| {
        (0..200).map(
            move |n| json!({ "title": format!("{word}x{n}x"), "content": format!("{word} {word} a1 b2 c3") }),
        )
    };
    daemon.store_all(words.into_iter().flat_map(strong));
    daemon.store_with(
        "Authority",
        "kettle owl a1 b2 c3",
        json!({ "kind": "decision", "tags": ["canonical"] }),
    );
    // The strong matches are made today, which must not be in that month.
    let far_off = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(180 * 24);
    daemon.store("Date", &far_off.strftime("invoice 2020-%m-08 a1").to_string());
    let in_that_month = far_off.strftime("invoice in %B").to_string();
    daemon.store("Context", "rota plum a1 b2 c3");
    daemon.store("Cache", "owl owl a1 b2 c3");
    for (question, more, winner) in [
        ("kettle", json!({}), "Authority"),
        (in_that_month.as_str(), json!({}), "Date"),
        ("rota", json!({ "context_tokens": ["plum"] }), "Context"),
        ("cache", json!({}), "Cache"),
    ] {
        assert_eq!(daemon.recall_with(question, more)[0], winner);
    }
}

#[test]
fn postgres_reads_each_row_once_to_build_an_index() {
    const ROWS: usize = 9000;
    let Some(site) = Site::on_postgres() else { return };
    let rows = (0..ROWS).map(|n| format!("{}\n", json!({ "title": format!("Tea {n}"), "content": "tea" })));
    site.run_with_input(&["bulk", "-"], String::from_iter(rows)).ok();
    site.sql("ANALYZE memories");
    let fetched = || -> usize {
        let sum = "SELECT CAST(seq_tup_read + idx_tup_fetch AS TEXT) FROM pg_stat_user_tables WHERE relname = 'memories'";
        site.sql(sum)[0].parse().unwrap()
    };
    let before = fetched();
    site.run(&["search", "tea"]).ok();
    eventually("its reads are counted", || fetched() >= before + ROWS);
    assert!(fetched() < before + 2 * ROWS, "{}", fetched() - before);
}
