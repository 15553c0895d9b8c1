//! `bench`, and `bench recall` on small files in the shapes of the two data sets.

use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    both_data_sets_are_read_and_the_users_store_is_left_alone,
    operations_are_timed_in_a_file_or_a_tenant_that_is_then_gone,
);

const SMALL: [&str; 6] =
    ["bench", "--memories=30", "--iterations=5", "--warmup=1", "--tier=keyword", "--json"];

fn bench(site: &Site, more: &[&str]) -> Run {
    site.run(&[&SMALL[..], more].concat())
}

fn report(site: &Site, more: &[&str]) -> Value {
    serde_json::from_str(&bench(site, more).ok()).unwrap()
}

fn operations_are_timed_in_a_file_or_a_tenant_that_is_then_gone(site: Site) {
    site.json(&["store", "-T", "Mine", "-c", "Untouched"]);
    let own = if site.is_postgres() { "postgres" } else { "sqlite" };
    for (flags, database, erased) in [(&[][..], "sqlite", 0), (&["--in-store"], own, 1)] {
        let report = report(&site, flags);
        assert_has(
            &report,
            json!({ "database": database, "mode": "keyword", "memories": 30, "iterations": 5 }),
        );
        assert_eq!(
            column(&report["operations"], "operation"),
            ["recall", "search", "list", "get", "store", "update"]
        );
        for row in report["operations"].as_array().unwrap() {
            let times = ["p50_ms", "p95_ms", "p99_ms"].map(|cut| row[cut].as_f64().unwrap());
            assert!(times[0] > 0.0 && times.is_sorted(), "{row}");
        }
        assert_eq!(site.count("tenants WHERE status = 'erased'"), erased);
        assert_eq!((site.count("tenants"), site.count("memories")), (1 + erased, 1));
    }
    bench(&site, &["--in-store", "--url=http://127.0.0.1:1"]).fails(2, "not a daemon");
}

#[test]
fn a_baseline_fails_the_run_only_where_a_median_has_risen_past_the_threshold() {
    let site = Site::on_sqlite();
    let mut baseline = report(&site, &[]);
    baseline["operations"].as_array_mut().unwrap().iter_mut().for_each(|row| row["p50_ms"] = 1e9.into());
    let save =
        |baseline: &Value| site.write("baseline.json", format!("\u{feff}{baseline:#}").replace('\n', "\r\n"));
    let file = save(&baseline);
    assert_eq!(report(&site, &["--baseline", &file])["operations"][0]["change_percent"], -100.0);

    baseline["operations"][3]["p50_ms"] = 1e-6.into();
    save(&baseline);
    bench(&site, &["--baseline", &file]).fails(1, "more than 10% slower than the baseline: get\"");
    bench(&site, &["--baseline", &file, "--regression-threshold=1e15"]).ok();

    baseline["memories"] = 31.into();
    bench(&site, &["--baseline", &save(&baseline)]).fails(2, "and this run of");
    bench(&site, &["--baseline", &save(&json!([]))]).fails(2, "save one with `bench --json`");
    bench(&site, &["--regression-threshold=NaN"]).fails(2, "must be a percentage");
    bench(&site, &["--baseline", &file, "embed"]).fails(2, "without a subcommand");
}

fn both_data_sets_are_read_and_the_users_store_is_left_alone(site: Site) {
    site.json(&["store", "-T", "Mine", "-c", "Untouched"]);
    let locomo = json!([{
        "conversation": {
            "session_1_date_time": "9:10 am on 2 March, 2024",
            "session_1": [{ "speaker": "Ana", "dia_id": "D1:1", "text": "Look!", "blip_caption": "a kayak" }],
            "session_2": [{ "speaker": "Bo", "dia_id": "D2:1", "text": "I keep bees." }],
        },
        "qa": [
            { "question": "Who has a kayak?", "evidence": ["D1:1; D2:1"], "category": 1 },
            { "question": "Who keeps bees?", "evidence": ["D2:1"], "category": 4 },
            { "question": "Who keeps wasps?", "evidence": ["D2:1"], "category": 5 },
        ],
    }]);
    let sample = |id: &str| {
        json!({
            "question_id": id,
            "question_type": "single-session-user",
            "question": "Where is my zeppelin?",
            "haystack_dates": ["2024/03/02 (Sat) 09:10"],
            "haystack_sessions": [[{ "role": "user", "content": "It is in the shed.", "has_answer": true }, { "role": "assistant", "content": "" }]],
        })
    };
    let file = site.write("sets/a.json", format!("\u{feff}{locomo:#}").replace('\n', "\r\n"));
    site.write("sets/b.JSONL", format!("{}\n{}\n", sample("q1"), sample("q2_abs")));

    let one = site.json(&["bench", "recall", &file]);
    assert_eq!(one["overall"], json!({ "questions": 2, "recall_at_5": 75.0, "recall_at_10": 75.0 }));
    let all = site.json(&["bench", "recall", site.path("sets").to_str().unwrap()]);
    assert_has(&all, json!({ "histories": 2, "memories": 3, "refused": 1, "modes": ["keyword"] }));
    assert_eq!(all["by_category"]["single-session-user"]["recall_at_10"], 0.0);
    assert_eq!(site.count("memories"), 1);

    site.run(&["bench", "recall", &site.write("other.json", "{}")]).fails(2, "expected LoCoMo's `qa`");
    site.run(&["bench", "recall", &site.write("empty.json", "")]).fails(2, "no question with evidence");
}
