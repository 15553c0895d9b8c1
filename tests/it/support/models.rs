//! Stand-ins for a remote embedder and the hub, on loopback, and the way to the real models.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Site, skip, text};

pub const MINI_LM: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub const MULTILINGUAL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
pub const CROSS_ENCODER: &str = "cross-encoder/ms-marco-MiniLM-L6-v2";

pub fn models_dir() -> PathBuf {
    let default = || dirs::cache_dir().unwrap().join("ai-memory/models");
    std::env::var_os("AI_MEMORY_MODELS_DIR").map_or_else(default, PathBuf::from)
}

/// The site in the semantic tier, if these models have been fetched. Tests download nothing.
pub fn with_models(site: &Site, names: &[&str]) -> Option<Site> {
    if let Some(missing) =
        names.iter().find(|name| !models_dir().join(name).join("model.safetensors").exists())
    {
        skip(&format!("{missing} has not been fetched; see Tests in docs/design/architecture.md"));
        return None;
    }
    Some(site.set("TIER", "semantic").set("MODELS_DIR", models_dir().to_str().unwrap()))
}

/// Serves until it is dropped.
pub struct Server {
    pub url: String,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start(routes: Router) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, _runtime: runtime }
    }
}

#[derive(Default)]
pub struct Behaviour {
    pub is_down: bool,
    /// One in so many requests gets a 429.
    pub throttles_every: Option<usize>,
    requests: usize,
    pub takes_venom: bool,
    /// Requests with this model and more than one text of a memory fail.
    pub stalls_batches_of: Option<&'static str>,
    pub key: Option<&'static str>,
    /// Requests with a memory for this model wait until this is cleared.
    pub holds: Option<&'static str>,
    pub held: usize,
    /// All requests wait until this is cleared, as they do while a server loads its model.
    pub is_loading: bool,
    /// As a real model's are. Otherwise a vector is mostly zeros, and most words have nothing in common.
    pub has_dense_vectors: bool,
    /// Every model and text that it has embedded.
    pub seen: Vec<(String, String)>,
}

/// Speaks both APIs. To it a text means its words, and a word means the same spelt backwards, so
/// `tac` finds `cat` by meaning and not by words. A model `name-N` has N dimensions, and each name
/// puts words in other places. It refuses a text with `poison`, and fails on one with `venom`.
pub struct FakeEmbedder {
    pub server: Server,
    pub behaviour: Arc<Mutex<Behaviour>>,
}

impl FakeEmbedder {
    pub fn start() -> Self {
        let behaviour = Arc::<Mutex<Behaviour>>::default();
        let routes = Router::new().route("/v1/embeddings", post(embed)).route("/api/embed", post(embed));
        Self { server: Server::start(routes.with_state(behaviour.clone())), behaviour }
    }

    pub fn serving(&self, site: &Site) -> Site {
        site.set("TIER", "semantic")
            .set("EMBED_BACKEND", "openai-compatible")
            .set("EMBED_BASE_URL", &format!("{}/v1", self.server.url))
            .set("EMBED_MODEL", "first-384")
    }

    pub fn times_embedded(&self, model: &str, part: &str) -> usize {
        self.behaviour.lock().seen.iter().filter(|(used, text)| used == model && text.contains(part)).count()
    }
}

async fn embed(
    State(behaviour): State<Arc<Mutex<Behaviour>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    let (model, texts) =
        (text(&body["model"]), Vec::from_iter(body["input"].as_array().unwrap().iter().map(text)));
    while behaviour.lock().is_loading {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    while texts[0].contains('\n') && behaviour.lock().holds == Some(&model) {
        behaviour.lock().held += 1;
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    let mut behaviour = behaviour.lock();
    let is_batch = texts.iter().filter(|text| text.contains('\n')).count() > 1;
    if behaviour.is_down || (is_batch && behaviour.stalls_batches_of == Some(&model)) {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    if behaviour
        .key
        .is_some_and(|key| headers.get("authorization").is_none_or(|sent| *sent != format!("Bearer {key}")))
    {
        return Err(StatusCode::UNAUTHORIZED);
    }
    if texts.iter().any(|text| text.contains("poison")) {
        return Err(StatusCode::BAD_REQUEST);
    }
    behaviour.requests += 1;
    if behaviour.throttles_every.is_some_and(|every| behaviour.requests.is_multiple_of(every)) {
        return Err(StatusCode::TOO_MANY_REQUESTS);
    }
    if !behaviour.takes_venom && texts.iter().any(|text| text.contains("venom")) {
        return Err(StatusCode::INTERNAL_SERVER_ERROR);
    }
    let dimension = model.rsplit('-').next().unwrap().parse().map_err(|_| StatusCode::NOT_FOUND)?;
    let places = if behaviour.has_dense_vectors { 400 } else { 16 };
    let vectors = Vec::from_iter(texts.iter().map(|text| vector_of(&model, dimension, places, text)));
    behaviour.seen.extend(texts.into_iter().map(|text| (model.clone(), text)));
    // OpenAI's API numbers its rows, and promises no order.
    let numbered = vectors
        .iter()
        .enumerate()
        .rev()
        .map(|(index, vector)| json!({ "index": index, "embedding": vector }));
    Ok(Json(if uri.path() == "/api/embed" {
        json!({ "embeddings": vectors })
    } else {
        json!({ "data": Vec::from_iter(numbered) })
    }))
}

/// Each word moves it by one in so many `places`.
fn vector_of(model: &str, dimension: usize, places: i32, text: &str) -> Vec<i32> {
    let mut vector = vec![0; dimension];
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        for spread in 0..places {
            let mut hasher = DefaultHasher::new();
            (model, word.to_owned().min(word.chars().rev().collect()), spread).hash(&mut hasher);
            let hash = hasher.finish();
            vector[(hash >> 1) as usize % dimension] += if hash & 1 == 0 { 1 } else { -1 };
        }
    }
    vector
}
