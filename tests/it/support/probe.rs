//! A peer that speaks the protocol as docs/reference/peer-protocol.md has it, with none of the product's code.

use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::certificates::{Authority, Leaf};
use super::{Answer, digest, text};

pub struct Probe {
    pub client: Client,
    pub url: String,
    pub tenant: String,
}

pub fn all_bounds() -> Value {
    json!({ "namespaces": [""], "identity": true, "users": true })
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

impl Probe {
    pub fn new(url: &str, trusted: &Authority, own: Option<&Leaf>, tenant: &str) -> Self {
        Self { client: trusted.client(own), url: url.to_owned(), tenant: tenant.to_owned() }
    }

    pub fn try_send(&self, path: &str, body: &Value) -> reqwest::Result<Answer> {
        Answer::of(
            self.client
                .post(format!("{}/peer/v1/{path}", self.url))
                .header("ai-memory-site", "probe")
                .json(body),
        )
    }

    pub fn ask(&self, message: &str, body: Value) -> Answer {
        self.try_send(&format!("tenants/{}/{message}", self.tenant), &body).unwrap()
    }

    /// The receipt.
    #[track_caller]
    pub fn push(&self, records: &[Value]) -> Value {
        self.ask("push", json!({ "records": records })).ok()
    }

    #[track_caller]
    pub fn deliver(&self, records: &[Value]) {
        records.chunks(1000).for_each(|records| assert_eq!(self.push(records)["refused"], json!([])));
    }

    #[track_caller]
    pub fn is_refused(&self, record: &Value, saying: &str) {
        let receipt = self.push(std::slice::from_ref(record));
        assert_eq!(receipt["changed"], 0, "{record}");
        assert!(text(&receipt["refused"][0]["reason"]).contains(saying), "`{saying}` is not in: {receipt}");
    }

    pub fn fetch(&self, summaries: &Value) -> Vec<Value> {
        let keys: Vec<_> = summaries.as_array().unwrap().iter().map(|summary| &summary["key"]).collect();
        let fetch = |keys| {
            self.ask("fetch", json!({ "bounds": all_bounds(), "keys": keys }))
                .ok()
                .as_array()
                .unwrap()
                .clone()
        };
        keys.chunks(1000).flat_map(fetch).collect()
    }

    /// Every record that the site will send, in an order in which they can be applied.
    pub fn dump(&self) -> Vec<Value> {
        let (mut records, mut after) = (Vec::new(), Value::Null);
        loop {
            let listing =
                json!({ "bounds": all_bounds(), "buckets": Vec::from_iter(0..256), "after": after });
            let mut listing = self.ask("list", listing).ok();
            records.extend(self.fetch(&listing["summaries"]));
            after = listing["after"].take();
            if after.is_null() {
                return records;
            }
        }
    }

    pub fn records(&self, kind: &str) -> Vec<Value> {
        self.dump().into_iter().filter(|record| record["kind"] == kind).collect()
    }
}

pub fn body_of(revision: &Value) -> Value {
    serde_json::from_str(&text(&revision["text"]["body"])).unwrap()
}

/// The record of a revision with this body.
pub fn seal(memory_id: &str, body: &Value) -> Value {
    let (salt, json) = (rand::random::<[u8; 16]>(), body.to_string());
    let id = digest([b"ai-memory/revision/v1", &salt[..], memory_id.as_bytes(), json.as_bytes()]);
    let parents: Vec<String> = body["parents"].as_array().unwrap().iter().map(text).collect();
    let row = json!({
        "memory_id": memory_id,
        "id": hex::encode(id),
        "stamp": text(&body["stamp"]).parse::<jiff::Timestamp>().unwrap().as_microsecond(),
        "parents": parents.join(" "),
        "born_in": body["state"]["born_in"],
        "purged_at": null,
    });
    json!({ "kind": "revision", "row": row, "text": { "salt": hex::encode(salt), "body": json } })
}

/// An unsigned edit of `parent`, made `micros` later.
pub fn child_of(parent: &Value, micros: i64, edit: impl FnOnce(&mut Value)) -> Value {
    let (mut body, stamp) = (body_of(parent), parent["row"]["stamp"].as_i64().unwrap() + micros);
    body["parents"] = json!([parent["row"]["id"]]);
    body["stamp"] = jiff::Timestamp::from_microsecond(stamp).unwrap().to_string().into();
    body.as_object_mut().unwrap().remove("proof");
    edit(&mut body);
    seal(&text(&parent["row"]["memory_id"]), &body)
}
