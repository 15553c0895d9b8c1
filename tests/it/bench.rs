//! `bench recall` on small files in the shapes of the two data sets.

use serde_json::json;

use crate::support::*;

on_both_databases!(both_data_sets_are_read_and_the_users_store_is_left_alone);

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
