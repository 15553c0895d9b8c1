//! A running daemon, and a client for its REST API.

use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::{Process, Site, eventually, text, with};

static HTTP: LazyLock<Client> = LazyLock::new(|| {
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(std::time::Duration::from_secs(90))
        .build()
        .unwrap()
});

pub struct Daemon {
    process: Process,
    log: PathBuf,
    api: Api,
    /// Its folder must last as long as the daemon.
    _site: Site,
}

impl Daemon {
    pub(super) fn start(site: &Site, flags: &[&str]) -> Self {
        let log = site.path(&format!("daemon-{}.log", rand::random::<u32>()));
        let mut command = site.command(
            &[if flags.contains(&"--port") { &["serve"][..] } else { &["serve", "--port", "0"] }, flags]
                .concat(),
        );
        let mut process = Process(
            command.stdin(Stdio::null()).stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap(),
        );
        let mut url = None;
        eventually("the daemon listens", || {
            let said = std::fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "the daemon ended: {said}");
            url = said
                .split_once("listening on ")
                .and_then(|(_, rest)| Some(rest.split_once(' ')?.0.to_owned()));
            url.is_some()
        });
        Self {
            process,
            log,
            _site: site.clone(),
            api: Api { url: url.unwrap(), headers: Vec::new(), client: HTTP.clone() },
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// Of its port for peers.
    pub fn peer_url(&self) -> String {
        self.log().split_once("peers are served at ").unwrap().1.lines().next().unwrap().to_owned()
    }

    /// Of its port for metrics and probes, with no credential.
    pub fn monitor(&self) -> Api {
        self.at(self.log().split_once("probes are served at ").unwrap().1.split(['\n', '"']).next().unwrap())
    }

    pub fn signal(&self, name: &str) {
        Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.0.id())]).status().unwrap();
    }

    /// The most memory that the process has had, in MiB, where the system tells.
    pub fn peak_memory(&self) -> Option<usize> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).ok()?;
        let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
        Some(kibibytes.parse::<usize>().ok()? >> 10)
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub fn stop(mut self) {
        self.signal("TERM");
        assert!(self.process.0.wait().unwrap().success(), "{}", self.log());
    }
}

/// Dropping a daemon kills it with SIGKILL.
impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}

impl Deref for Daemon {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    headers: Vec<(&'static str, String)>,
    client: Client,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string if the body is not JSON.
    pub body: Value,
}

impl Answer {
    pub fn of(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send()?;
        let (status, headers, body) =
            (response.status().as_u16(), response.headers().clone(), response.text()?);
        Ok(Self { status, headers, body: serde_json::from_str(&body).unwrap_or(body.into()) })
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.expect(200)
    }

    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Value {
        let body = self.expect(status);
        assert_eq!(body["code"], code, "{body}");
        assert!(body["error"].is_string(), "{body}");
        body
    }

    #[track_caller]
    pub fn blames(self, field: &str) {
        let body = self.refused(400, "VALIDATION_FAILED");
        assert_eq!(body["field"], field, "{body}");
        assert!(text(&body["error"]).starts_with(field), "{body}");
    }
}

impl Api {
    pub fn header(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name, value.to_owned()));
        api
    }

    pub fn agent(&self, agent_id: &str) -> Self {
        self.header("x-agent-id", agent_id)
    }

    pub fn key(&self, key: &str) -> Self {
        self.header("x-api-key", key)
    }

    pub fn bearer(&self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn through(&self, client: Client) -> Self {
        Self { client, ..self.clone() }
    }

    pub fn at(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    /// `path` starts at the server's root.
    pub fn raw(&self, method: Method, path: &str) -> RequestBuilder {
        self.headers
            .iter()
            .fold(self.client.request(method, format!("{}{path}", self.url)), |request, (name, value)| {
                request.header(*name, value.as_bytes())
            })
    }

    /// `path` starts at the server's root.
    pub fn fetch(&self, path: &str) -> Answer {
        Answer::of(self.raw(Method::GET, path)).unwrap()
    }

    /// One series, named without its prefix and with its labels in order.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (page, start) = (text(&self.fetch("/metrics").ok()), format!("ai_memory_{series} "));
        page.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }

    pub fn try_post(&self, path: &str, body: &Value) -> reqwest::Result<Answer> {
        Answer::of(self.raw(Method::POST, &format!("/api/v1{path}")).json(body))
    }

    pub fn send(&self, method: Method, path: &str, body: Option<Value>) -> Answer {
        let request = self.raw(method, &format!("/api/v1{path}"));
        Answer::of(body.iter().fold(request, RequestBuilder::json)).unwrap()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(Method::GET, path, None)
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send(Method::POST, path, Some(body))
    }

    pub fn put(&self, path: &str, body: Value) -> Answer {
        self.send(Method::PUT, path, Some(body))
    }

    pub fn delete(&self, path: &str) -> Answer {
        self.send(Method::DELETE, path, None)
    }

    /// Returns the id.
    #[track_caller]
    pub fn store(&self, title: &str, content: &str) -> String {
        self.store_with(title, content, json!({}))
    }

    #[track_caller]
    pub fn store_with(&self, title: &str, content: &str, more: Value) -> String {
        text(
            &self.post("/memories", with(json!({ "title": title, "content": content }), more)).expect(201)["id"],
        )
    }

    #[track_caller]
    pub fn store_all(&self, rows: impl IntoIterator<Item = Value>) {
        for rows in Vec::from_iter(rows).chunks(1000) {
            assert_eq!(self.post("/memories/bulk", rows.into()).ok()["errors"], json!([]));
        }
    }

    #[track_caller]
    pub fn memory(&self, id: &str) -> Value {
        self.get(&format!("/memories/{id}")).ok()["memory"].take()
    }

    #[track_caller]
    pub fn recall(&self, context: &str) -> Vec<String> {
        self.recall_with(context, json!({}))
    }

    /// Returns the titles.
    /// The whole answer.
    #[track_caller]
    pub fn recalled(&self, context: &str, more: Value) -> Value {
        self.post("/recall", with(json!({ "context": context }), more)).ok()
    }

    pub fn link(&self, source: &str, relation: &str, target: &str) {
        self.post("/links", json!({ "source_id": source, "target_id": target, "relation": relation }))
            .expect(201);
    }

    pub fn wait_until_embedded(&self) {
        super::eventually("the backlog is gone", || self.get("/health").ok()["embedding_backlog"] == 0);
    }

    pub fn recall_with(&self, context: &str, more: Value) -> Vec<String> {
        super::titles(&self.recalled(context, more))
    }

    #[track_caller]
    pub fn search(&self, query: &str) -> Vec<String> {
        let answer = Answer::of(self.raw(Method::GET, "/api/v1/search").query(&[("q", query)])).unwrap();
        super::column(&answer.ok()["results"], "title")
    }
}
