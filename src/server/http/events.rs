//! `GET /events` and `GET /approvals/stream`, which send the pages of the `events` operation as server-sent
//! events.

use std::sync::Arc;

use ai_memory_admin::events::{EVENTS, EventCursor, EventKind, NOW};
use ai_memory_catalog::{API, TENANT};
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, into_object};
use ai_memory_engine::app::App;
use ai_memory_store::auth::Caller;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Response;
use axum::response::sse::Event;
use axum::routing::get;
use axum::{Extension, Router};
use futures::channel::mpsc::{self, Sender};
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::error::ApiResult;
use super::{credentials, input, sse};

const CHANNEL_CAPACITY: usize = 64;
const APPROVALS: [EventKind; 3] =
    [EventKind::ApprovalRequested, EventKind::ApprovalDecided, EventKind::PendingActionExpired];

#[derive(Clone)]
struct Streams {
    app: Arc<App>,

    stopping: CancellationToken,
}

pub fn routes(app: &Arc<App>, stopping: &CancellationToken) -> Router {
    let of = |only: Value| {
        get(|State(streams), Extension(caller), request: Parts| {
            open(streams, caller, request, into_object(only))
        })
    };
    Router::new()
        .route(&format!("{API}/events"), of(json!({})))
        .route(&format!("{API}/approvals/stream"), of(json!({ "types": APPROVALS })))
        .with_state(Streams { app: app.clone(), stopping: stopping.clone() })
}

#[derive(Deserialize)]
struct Page {
    events: Vec<Value>,
    next_cursor: EventCursor,
    has_more: bool,
    reset: bool,
}

async fn open(streams: Streams, mut caller: Caller, mut request: Parts, only: Object) -> ApiResult<Response> {
    let mut input = input::from_request(ai_memory_catalog::op(EVENTS), &mut request, Body::empty()).await?;
    input.extend(only);
    if let Some(id) = credentials::header(&request, "last-event-id").filter(|id| !id.is_empty()) {
        input.insert("after".to_owned(), id.into());
    } else if !input.contains_key("since") {
        input.entry("after").or_insert(NOW.into());
    }
    if let Some(Value::String(tenant)) = input.get(TENANT) {
        caller = streams.app.switch_tenant(caller, TENANT, tenant).await?;
    }
    let stopping = streams.stopping.clone();
    let follower = Follower { streams, caller, input };
    // Fetch the first page now, while an error can still be sent as an HTTP status. A later failure ends the
    // stream, and the client resumes it.
    let first = follower.page().await?;
    let (sender, events) = mpsc::channel(CHANNEL_CAPACITY);
    // Fetch pages in a separate task, so that a client that stops reading cannot hold a database connection.
    let following = AbortOnDropHandle::new(tokio::spawn(follower.follow(first, sender)));
    let events = events.map(move |event| {
        let _held_by_the_stream = &following;
        Ok(event)
    });
    Ok(sse::respond(events, stopping))
}

struct Follower {
    streams: Streams,
    caller: Caller,
    input: Object,
}

impl Follower {
    async fn page(&self) -> Result<Page> {
        let app = &self.streams.app;
        let caller = self.caller.with_acl(app.authenticator.acls.current(self.caller.tenant).await?)?;
        Ok(serde_json::from_value(
            ai_memory_catalog::dispatch(app, caller, ai_memory_catalog::op(EVENTS), self.input.clone())
                .await?
                .body,
        )?)
    }

    async fn follow(mut self, mut page: Page, mut sender: Sender<Event>) -> Result<()> {
        let mut send = async |name: &str, id: &str, data: &Value| {
            sender
                .send(Event::default().event(name).id(id).data(data.to_string()))
                .await
                .map_err(|_| Error::conflict("the client has gone"))
        };
        let mut is_ready = false;
        loop {
            for event in &page.events {
                send(
                    event["event"].as_str().unwrap_or_default(),
                    event["id"].as_str().unwrap_or_default(),
                    event,
                )
                .await?;
            }
            let cursor = page.next_cursor.to_string();
            if page.reset {
                send("reset", &cursor, &json!({})).await?;
            }
            // The `ready` event carries the cursor as its id, so that a client can resume even before it has
            // received another event.
            if !page.has_more && !std::mem::replace(&mut is_ready, true) {
                send("ready", &cursor, &json!({})).await?;
            }
            if !page.has_more {
                let App { heads, db, .. } = &*self.streams.app;
                let seen = page.next_cursor;
                heads.wait_until(db, self.caller.tenant, |head| EventCursor::after(head) != seen).await?;
            }
            self.input.insert("after".to_owned(), cursor.into());
            page = self.page().await?;
        }
    }
}
