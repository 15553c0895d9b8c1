//! A scripted LLM on loopback, which speaks OpenAI's API and Ollama's.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::models::Server;
use super::{Site, text};

#[derive(Clone)]
pub enum Reply {
    Says(String),
    /// With the finish reason `length`.
    CutOff(&'static str),
    Status(u16),
    /// A 429 with this `Retry-After`.
    Busy(String),
    Body(&'static str),
    Hangs,
}

pub fn says(what: impl ToString) -> Reply {
    Reply::Says(what.to_string())
}

#[derive(Clone)]
pub struct Asked {
    /// The first member of the reply that it asks for, such as `tags`.
    pub wants: String,
    /// The line of JSON that the user's message starts with.
    pub data: Value,
    pub path: String,
    pub authorization: Option<String>,
    pub body: Value,
    pub at: Instant,
}

#[derive(Default)]
struct Script {
    next: VecDeque<Reply>,
    asked: Vec<Asked>,
}

pub struct FakeLlm {
    pub server: Server,
    script: Arc<Mutex<Script>>,
}

impl FakeLlm {
    pub fn start() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        Self { server: Server::start(Router::new().fallback(chat).with_state(script.clone())), script }
    }

    pub fn serving(&self, site: &Site) -> Site {
        site.set("LLM_BACKEND", "openai-compatible")
            .set("LLM_BASE_URL", &format!("{}/v1", self.server.url))
            .set("LLM_MODEL", "parrot")
    }

    /// For the next requests, whatever they ask.
    pub fn then(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().next.extend(replies);
    }

    /// The requests since the last call of this.
    pub fn asked(&self) -> Vec<Asked> {
        std::mem::take(&mut self.script.lock().asked)
    }

    /// All of their text.
    pub fn heard(&self) -> String {
        self.asked().iter().map(|asked| asked.body.to_string()).collect()
    }
}

/// To it, two notes contradict if just one has `not`, and a text's facts are its sentences.
fn unscripted(Asked { wants, data, .. }: &Asked) -> Reply {
    let denies = |note: &str| text(&data[note]["content"]).contains(" not ");
    says(match wants.as_str() {
        "terms" => json!({ "terms": ["cents", "money"] }),
        "ranking" => {
            json!({ "ranking": Vec::from_iter((1..=data["notes"].as_array().unwrap().len()).rev()) })
        }
        "text" => json!({ "text": "In short, it is so." }),
        "tags" => json!({ "tags": ["Money Matters", "#billing"] }),
        "kind" => json!({ "kind": "claim" }),
        "contradicts" => json!({ "contradicts": denies("a") != denies("b") }),
        "verdicts" => json!({ "verdicts": [] }),
        "answer" => json!({ "answer": "It is so.", "citations": [1] }),
        "facts" if data["messages"].is_array() => {
            json!({ "facts": [{ "text": data["messages"][0]["text"], "message": 1, "replaces": [] }] })
        }
        "facts" => {
            let content = text(&data["content"]);
            let mut facts = Vec::from_iter(content.split_inclusive(". ").map(str::trim));
            facts.dedup();
            json!({ "facts": facts[..facts.len().min(10)] })
        }
        "title" => json!({ "title": "The lesson", "insight": "They all say one thing." }),
        "summary" => {
            let lesson =
                json!({ "kind": "decision", "title": "Jobs stay in Postgres", "body": data["log"][0] });
            json!({ "summary": "The queue was moved back.", "pages": [lesson] })
        }
        "memories" => {
            json!({ "memories": [{ "type": "decision", "title": "Refunds in cents", "content": "They are." }] })
        }
        "replaced" => json!({ "replaced": [] }),
        "proposals" => {
            let quote = text(&data["log"][0]).replace("user: ", "");
            json!({ "proposals": [super::sessions::offer("gotchas/failover.md", &quote)] })
        }
        other => panic!("no prompt asks for {other}"),
    })
}

async fn chat(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let message = text(&body["messages"][1]["content"]);
    let (data, request) = message.split_once("\n\n").unwrap();
    let asked = Asked {
        wants: request.split("{\"").nth(1).unwrap().split('"').next().unwrap().to_owned(),
        data: serde_json::from_str(data).unwrap(),
        path: uri.path().to_owned(),
        authorization: headers.get("authorization").map(|value| value.to_str().unwrap().to_owned()),
        body,
        at: Instant::now(),
    };
    let reply = {
        let mut script = script.lock();
        script.asked.push(asked.clone());
        script.next.pop_front().unwrap_or_else(|| unscripted(&asked))
    };
    let (content, reason) = match reply {
        Reply::Says(content) => (content, "stop"),
        Reply::CutOff(content) => (content.to_owned(), "length"),
        Reply::Status(status) => {
            return (StatusCode::from_u16(status).unwrap(), "the key sk-hush is bad").into_response();
        }
        Reply::Busy(wait) => return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", wait)]).into_response(),
        Reply::Body(body) => return body.into_response(),
        Reply::Hangs => std::future::pending().await,
    };
    let message = json!({ "role": "assistant", "content": content });
    Json(match uri.path() {
        "/api/chat" => json!({ "message": message, "done": true, "done_reason": reason, "prompt_eval_count": 90, "eval_count": 10 }),
        _ => json!({
            "choices": [{ "message": message, "finish_reason": reason }],
            "usage": { "prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100 },
        }),
    })
    .into_response()
}
