//! A recall says how relevant each hit is, and does not let copies crowd out the answer.

use serde_json::json;

use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::models::{MINI_LM, with_models};
use crate::support::*;

on_both_databases!(
    relevance_tells_an_answer_from_a_near_miss,
    a_weak_hit_is_no_use_of_a_memory,
    copies_rank_after_the_answer,
);

const NOTES: [[&str; 2]; 3] = [
    ["Deploy day", "We deploy to production on Thursdays."],
    ["Canteen", "The canteen opens at noon."],
    ["Priya's editor", "Priya writes code in Vim."],
];
const KNOWN: &str = "When do we deploy to production?";
const UNKNOWN: &str = "Which insurer covers the production warehouse in Rotterdam against floods?";

fn relevance_tells_an_answer_from_a_near_miss(site: Site) {
    let site = site.set("AGENT_ID", "ana");
    for [title, content] in NOTES {
        site.json(&["store", "-T", title, "-c", content]);
    }
    for site in [Some(site.clone()), with_models(&site, &[MINI_LM])].into_iter().flatten() {
        let first = |question: &str| site.json(&["recall", question])["memories"][0].take();
        let [known, unknown] = [KNOWN, UNKNOWN].map(first);
        let [high, low] = [&known, &unknown].map(|hit| hit["relevance"].as_f64().unwrap());
        assert!(high > 0.5 && known.get("weak").is_none(), "{known}");
        assert!(low < 0.2 && unknown["weak"] == true, "{unknown}");
        let cut = |question: &str| titles(&site.json(&["recall", question, "--min-relevance", "0.4"]));
        assert_eq!([cut(KNOWN), cut(UNKNOWN)], [vec!["Deploy day"], vec![]]);

        let run = site.run(&["recall", UNKNOWN]);
        assert!(run.stderr.contains("may never have been stored"), "{}", run.stderr);
        let shown = run.ok();
        assert!(shown.contains(&format!("relevance {low:.2} (weak)")), "{shown}");
        let mut mcp = StdioMcp::start(&site, &[]);
        let table = mcp.try_call("recall", json!({ "context": UNKNOWN })).unwrap();
        assert!(
            table.contains(&format!("|{low} weak|")) && table.contains("may never have been stored"),
            "{table}"
        );
        mcp.close();
    }
    site.run(&["recall", KNOWN, "--min-relevance", "40"]).fails(2, "from 0 to 1");
}

fn a_weak_hit_is_no_use_of_a_memory(site: Site) {
    let id = text(&site.json(&["store", "-T", NOTES[0][0], "-c", NOTES[0][1], "--tier", "mid"])["id"]);
    for _ in 0..6 {
        assert_eq!(site.json(&["recall", UNKNOWN])["count"], 1);
        assert_eq!(site.json(&["query", UNKNOWN])["count"], 1);
        assert_eq!(site.json(&["notes", "list", UNKNOWN])["total"], 1);
    }
    assert_has(&site.json(&["list"])["memories"][0], json!({ "id": id, "access_count": 0, "tier": "mid" }));
    site.json(&["recall", KNOWN]);
    assert_eq!(site.json(&["list"])["memories"][0]["access_count"], 1);
}

fn copies_rank_after_the_answer(site: Site) {
    let daemon = site.serve_unsigned();
    let copy = |number: usize| json!({ "title": format!("Run {number}"), "content": "The nightly import failed again." });
    daemon.store_all((0..200).map(copy));
    daemon.store("Cause", "An expired certificate on the supplier's server is why the import failed.");
    let found = daemon.recalled("Why has the nightly import failed?", json!({ "limit": 5 }));
    assert_eq!(found["memories"][1]["title"], "Cause");
    assert_eq!((&found["count"], found["memories"][0]["copies"].as_array().unwrap().len()), (&json!(5), 16));
    assert_eq!(daemon.recall("nightly import run 137")[0], "Run 137");

    for (title, content) in
        [("Ana", "Allergic to peanuts."), ("Bo", "Allergic to peanuts."), ("Bar", "We sell peanuts.")]
    {
        daemon.store(title, content);
    }
    assert_eq!(daemon.recall("who is allergic to peanuts?"), ["Bo", "Ana", "Bar"]);
}

/// The weights were fitted without these sets. The floors lie a few questions below the measured figures.
#[test]
fn the_held_out_facts_are_answered() {
    let Some(site) = with_models(&Site::on_sqlite(), &[MINI_LM]) else { return };
    let set = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/facts/held-out/robotics.json");
    let score = site.json(&["bench", "recall", set])["by_set"]["robotics"].take();
    let figure = |pointer: &str| score.pointer(pointer).unwrap().as_f64().unwrap();
    assert!(figure("/answered/changed") >= 58.0 && figure("/answered/both_hold") >= 80.0, "{score}");
    assert!(figure("/answered/past") >= 90.0, "{score}");
    assert!(figure("/unknown") >= 50.0 && figure("/falsely_weak") <= 25.0, "{score}");
}
