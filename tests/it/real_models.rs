//! Recall with the models that users get.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::models::*;
use crate::support::*;

on_both_databases!(
    the_readme_example_is_found_by_meaning,
    the_end_of_a_long_memory_is_found_and_returned,
    the_cross_encoder_reranks_in_the_autonomous_tier;
    slow: hybrid_beats_words_alone_and_vectors_alone,
);

fn the_readme_example_is_found_by_meaning(site: Site) {
    let Some(site) = with_models(&site, &[MINI_LM]) else { return };
    let site = site.set("TIER", "");
    site.json(&["store", "-T", "Project uses PostgreSQL 15", "-c", "Main DB is PG 15 with pgvector."]);
    site.json(&["store", "-T", "Lunch", "-c", "The canteen opens at noon."]);
    assert_eq!(titles(&site.json(&["recall", "database"])), ["Project uses PostgreSQL 15"]);
    for nothing in ["xqzzv plorth", "medieval falconry"] {
        assert_has(&site.json(&["recall", nothing]), json!({ "count": 0, "mode": "hybrid" }));
    }
}

#[test]
fn texts_are_not_alike_for_being_in_one_script() {
    let Some(site) = with_models(&Site::on_sqlite(), &[MINI_LM]) else { return };
    let daemon = site.serve_unsigned();
    let cases = [
        ("ประชุมทีม", "ทุกวันจันทร์ตอนเช้า", "แมวกินปลา"),
        ("仓库盘点", "仓库每周五盘点库存", "猫喜欢吃鱼"),
        ("Резервные копии", "База данных копируется каждую ночь.", "кошка любит рыбу"),
        ("배포 일정", "화요일 오후에 배포합니다", "고양이 생선 요리"),
    ];
    for (title, content, _) in cases {
        daemon.store(title, content);
    }
    for (title, content, unrelated) in cases {
        assert_eq!(daemon.recall(unrelated), [""; 0], "{unrelated}");
        let is_duplicate = |title: &str, content: &str| {
            daemon.post("/check_duplicate", json!({ "title": title, "content": content })).ok()["is_duplicate"]
                == true
        };
        assert!(is_duplicate(title, content) && !is_duplicate(unrelated, unrelated), "{title}");
    }
}

/// Loads the model-labelled notes, and gives the mean reciprocal rank of some kinds of query.
fn with_notes(api: &Api) -> impl Fn(&str, &[&str]) -> f64 {
    let set: Value = serde_json::from_str(include_str!("../fixtures/notes.json")).unwrap();
    api.store_all(set["notes"].as_array().unwrap().clone());
    api.wait_until_embedded();
    move |match_by, kinds| {
        let queries =
            set["queries"].as_array().unwrap().iter().filter(|query| kinds.contains(&&*text(&query["kind"])));
        let ranks = Vec::from_iter(queries.map(|query| {
            let found = api.recall_with(&text(&query["query"]), json!({ "match_by": match_by }));
            let place =
                found.iter().position(|title| query["answers"].as_array().unwrap().contains(&json!(title)));
            place.map_or(0.0, |place| 1.0 / (place + 1) as f64)
        }));
        let mean = ranks.iter().sum::<f64>() / ranks.len() as f64;
        println!("{match_by} on {} of {kinds:?}: {mean:.3}", ranks.len());
        mean
    }
}

fn hybrid_beats_words_alone_and_vectors_alone(site: Site) {
    let Some(site) = with_models(&site, &[MINI_LM]) else { return };
    let daemon = site.serve_unsigned();
    let rank = with_notes(&daemon);
    let kinds = ["paraphrase", "identifier", "non_english", "cross_language"];
    let [both, words, meaning] = ["both", "words", "meaning"].map(|match_by| rank(match_by, &kinds));
    assert!(both > words && both > meaning, "{both} against {words} and {meaning}");
    assert!(rank("both", &["paraphrase"]) > rank("words", &["paraphrase"]) + 0.3);
    assert!(
        rank("both", &["identifier", "non_english"]) > rank("meaning", &["identifier", "non_english"]) + 0.05
    );
}

#[test]
fn the_multilingual_model_crosses_languages() {
    let Some(site) = with_models(&Site::on_sqlite(), &[MULTILINGUAL]) else { return };
    let daemon = site.set("EMBED_MODEL", "multilingual").serve_unsigned();
    let rank = with_notes(&daemon);
    assert!(rank("both", &["cross_language"]) > rank("words", &["cross_language"]) + 0.3);
}

fn the_end_of_a_long_memory_is_found_and_returned(site: Site) {
    let Some(site) = with_models(&site, &[MINI_LM]) else { return };
    let daemon = site.serve_unsigned();
    let plants = ["tomatoes", "roses", "beans", "tulips", "lettuces"];
    let advice = (0..220).map(|n| {
        format!("In week {n}, water the {} early and spread compost over their roots. ", plants[n % 5])
    });
    daemon.store("Gardening", &(String::from_iter(advice) + "The spare key is under the blue pot."));
    daemon.store("Standup", "We meet at ten in the small room.");
    daemon.store("Invoices", "Prices are integer cents.");
    let answer = daemon.recalled("how do I unlock the door", json!({}));
    assert_eq!(titles(&answer)[0], "Gardening");
    assert_eq!(answer["memories"][0]["passage"], "… The spare key is under the blue pot.");
}

fn the_cross_encoder_reranks_in_the_autonomous_tier(site: Site) {
    let Some(site) = with_models(&site, &[MINI_LM, CROSS_ENCODER]) else { return };
    let daemon = site.set("TIER", "autonomous").serve_unsigned();
    let answer = daemon.store("Census", "Berlin has 3.6 million inhabitants.");
    daemon.store("Museums", "People live for the many museums in Berlin.");
    let question = "How many people live in Berlin?";
    assert_eq!(titles(&site.json(&["recall", question])), ["Census", "Museums"]);
    let reranked = daemon.recalled(question, json!({ "explain": true }));
    let judged = |title: &str| {
        let place = titles(&reranked).iter().position(|found| found == title).unwrap();
        reranked["memories"][place]["explain"]["rerank"].as_f64().unwrap()
    };
    assert!(reranked["mode"] == "hybrid+rerank" && judged("Census") > judged("Museums"), "{reranked}");
    assert_eq!(daemon.get("/health").ok()["tier"], "autonomous");
    assert_eq!(daemon.recalled("xqzzv plorth", json!({}))["count"], 0);

    daemon.link(&daemon.store("Correction", "It is nearer four."), "supersedes", &answer);
    assert!(daemon.recall(question).windows(2).any(|pair| pair == ["Correction", "Census"]));

    let without = site.set("TIER", "autonomous").set("RERANK_MODEL", "nobody/nothing").serve_unsigned();
    assert_eq!(without.recalled(question, json!({}))["mode"], "hybrid");
    assert_has(&without.get("/health").ok(), json!({ "tier": "semantic", "embedder_ready": true }));
}

#[test]
fn a_model_is_fetched_once_and_checked_and_stdout_stays_clean() {
    let Some(site) = with_models(&Site::on_sqlite(), &[MINI_LM]) else { return };
    let (damages, requests) = (Arc::new(AtomicBool::new(true)), Arc::new(AtomicUsize::new(0)));
    let (is_damaging, counter) = (damages.clone(), requests.clone());
    let hub = Server::start(axum::Router::new().fallback(async move |uri: Uri| {
        counter.fetch_add(1, SeqCst);
        let file = models_dir().join(uri.path()[1..].replace("/resolve/main", ""));
        let mut bytes = std::fs::read(file).map_err(|_| StatusCode::NOT_FOUND)?;
        let checksum = format!("\"{}\"", hex::encode(Sha256::digest(&bytes)));
        if is_damaging.load(SeqCst) && uri.path().ends_with(".safetensors") {
            bytes[100_000] ^= 1;
        }
        Ok::<_, StatusCode>(([("x-linked-etag", checksum)], bytes))
    }));
    let site = site.set("MODELS_DIR", "").env("HF_HUB_OFFLINE", "0").env("HF_ENDPOINT", &hub.url);
    site.set("EMBED_MODEL", "nobody/nothing").run(&["fetch-models"]).fails(1, "no such model");
    site.set("EMBED_MODEL", "a/../../b").run(&["fetch-models"]).fails(1, "expected `owner/model`");
    site.run(&["fetch-models"]).fails(1, "arrived damaged");
    assert_eq!(
        site.json(&["store", "-T", "Main store", "-c", "We run PostgreSQL."])["embed_status"],
        "pending"
    );

    damages.store(false, SeqCst);
    let mut mcp = StdioMcp::start(&site.set("LOG", "debug"), &[]);
    assert_eq!(
        titles(&mcp.call("recall", json!({ "context": "database", "format": "json" }))),
        ["Main store"]
    );
    mcp.close();
    let so_far = requests.load(SeqCst);
    let folder = text(&site.json(&["fetch-models"])["folders"][0]);
    assert_eq!(requests.load(SeqCst), so_far);

    // The same weights under any name are the same space.
    drop(hub);
    let copied = site.path("my model");
    std::fs::rename(folder, &copied).unwrap();
    let air_gapped = site.env("HF_HUB_OFFLINE", "1").set("EMBED_MODEL", copied.to_str().unwrap());
    assert_has(&air_gapped.json(&["health"]), json!({ "tier": "semantic", "embedding_backlog": 0 }));
    let relative = air_gapped.json(&["reembed", "--model", "../my model", "--dry-run"]);
    assert!(text(&relative["model"]).starts_with('/') && relative["remaining"] == 0, "{relative}");
    for (file, bytes, complaint) in [
        ("model.safetensors", "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        ("config.json", "\u{feff}{\"model_type\": \"mpnet\"}\r\n", "its type is `mpnet`"),
    ] {
        std::fs::write(copied.join(file), bytes).unwrap();
        let run = air_gapped.run(&["recall", "postgresql"]);
        assert!(run.stderr.contains(complaint), "{}", run.stderr);
        assert!(run.ok().contains("Main store"));
    }
}

/// RoBERTa's layout is BERT's with other names, and with two unused rows before the first position.
#[test]
fn a_roberta_model_gives_the_vectors_of_the_same_weights_as_bert() {
    let Some(site) = with_models(&Site::on_sqlite(), &[MINI_LM]) else { return };
    let read = |file: &str| std::fs::read(models_dir().join(MINI_LM).join(file)).unwrap();
    let file = read("model.safetensors");
    let header_length = u64::from_le_bytes(file[..8].try_into().unwrap()) as usize;
    let (header, data) = file[8..].split_at(header_length);
    let mut header: serde_json::Map<String, Value> = serde_json::from_slice(header).unwrap();
    header.remove("__metadata__");
    let mut data = data.to_vec();
    let [start, end] = [0, 1]
        .map(|at| header["embeddings.position_embeddings.weight"]["data_offsets"][at].as_u64().unwrap());
    data[start as usize..end as usize].rotate_right(2 * 384 * size_of::<f32>());
    let header =
        Value::from_iter(header.into_iter().map(|(name, tensor)| (format!("roberta.{name}"), tensor)))
            .to_string();
    site.write(
        "roberta/model.safetensors",
        [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat(),
    );
    site.write("roberta/tokenizer.json", read("tokenizer.json"));
    let config = serde_json::from_slice(&read("config.json")).unwrap();
    site.write(
        "roberta/config.json",
        with(config, json!({ "model_type": "xlm-roberta", "pad_token_id": 1 })).to_string(),
    );

    let similarity = |site: Site| {
        site.json(&["store", "The canteen opens at noon."]);
        site.json(&["check-duplicate", "-c", "Lunch is served from twelve."])["nearest"]["similarity"]
            .as_f64()
            .unwrap()
    };
    let roberta = with_models(&Site::on_sqlite(), &[])
        .unwrap()
        .set("EMBED_MODEL", site.path("roberta").to_str().unwrap());
    let expected = similarity(site.clone());
    assert!(expected > 0.3, "{expected}");
    assert_eq!(similarity(roberta), expected);
}
