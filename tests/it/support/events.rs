//! A client of the event stream, and a receiver of webhooks.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use reqwest::blocking::Response;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Api, eventually, text};

pub struct Stream {
    lines: std::io::Lines<BufReader<Response>>,
    pub last_id: String,
}

impl Stream {
    pub fn open(api: &Api, path: &str) -> Self {
        let response =
            api.raw(Method::GET, &format!("/api/v1{path}")).send().unwrap().error_for_status().unwrap();
        Self { lines: BufReader::new(response).lines(), last_id: String::new() }
    }

    /// Once it has said that it is ready.
    pub fn from_now(api: &Api, path: &str) -> Self {
        let mut stream = Self::open(api, path);
        assert_eq!(stream.next().unwrap().0, "ready");
        stream
    }

    /// Its name and its data. `None` once the stream has ended.
    pub fn next(&mut self) -> Option<(String, Value)> {
        let (mut fields, started) = (HashMap::new(), Instant::now());
        loop {
            // Keep-alive comments would otherwise hold a test forever.
            assert!(started.elapsed() < Duration::from_secs(60), "no event came");
            match self.lines.next()?.ok()?.split_once(": ") {
                Some((name, value)) => drop(fields.insert(name.to_owned(), value.to_owned())),
                None if fields.contains_key("data") => break,
                None => {}
            }
        }
        self.last_id = fields["id"].clone();
        Some((fields["event"].clone(), fields["data"].parse().unwrap()))
    }

    pub fn take(&mut self, count: usize) -> Vec<Value> {
        let events = std::iter::from_fn(|| self.next()).filter(|(name, _)| name != "ready");
        events.map(|(name, data)| (data["event"] == name).then_some(data).unwrap()).take(count).collect()
    }
}

pub fn hmac(secret: &str, message: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(&Sha256::digest(secret)).unwrap().chain_update(message);
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    /// Closes each connection unread.
    Down,
    /// Reads, and answers too late.
    Slow,
    Answers(u16),
}

#[derive(Clone)]
pub struct Post {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: String,
    pub mood: Mood,
}

#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<(Mood, Vec<Post>)>>,
}

impl Receiver {
    pub fn new(mood: Mood) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://localhost:{}/hook", listener.local_addr().unwrap().port());
        let receiver = Self { url, state: Arc::new(Mutex::new((mood, Vec::new()))) };
        let serving = receiver.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let serving = serving.clone();
                std::thread::spawn(move || serving.serve(connection));
            }
        });
        receiver
    }

    fn serve(&self, mut connection: TcpStream) -> Option<()> {
        let mood = Some(self.state.lock().unwrap().0).filter(|mood| *mood != Mood::Down)?;
        let mut reader = BufReader::new(&connection);
        let head: Vec<String> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let pairs = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
        reader.read_exact(&mut body).ok()?;
        let (path, body) = (head[0].split(' ').nth(1)?.to_owned(), String::from_utf8(body).unwrap());
        self.state.lock().unwrap().1.push(Post { path, headers, body, mood });
        let Mood::Answers(status) = mood else {
            std::thread::sleep(Duration::from_secs(7));
            return None;
        };
        write!(
            connection,
            "HTTP/1.1 {status} X\r\nlocation: /elsewhere\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
        )
        .ok()
    }

    pub fn set(&self, mood: Mood) {
        self.state.lock().unwrap().0 = mood;
    }

    pub fn posts(&self) -> Vec<Post> {
        self.state.lock().unwrap().1.clone()
    }

    /// The events that it has acknowledged, without immediate repeats, once there are so many.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        eventually("the events are delivered", || {
            let taken = self.posts().into_iter().filter(|post| matches!(post.mood, Mood::Answers(200..300)));
            events = taken.map(|post| post.body.parse().unwrap()).collect();
            events.dedup_by_key(|event| text(&event["correlation_id"]));
            events.len() >= count
        });
        events
    }
}
