//! MCP's legacy HTTP+SSE transport: responses stream from `GET /sse`, and requests go to `POST /messages`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, rules};
use ai_memory_engine::app::App;
use ai_memory_store::auth::Caller;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures::channel::mpsc::Sender;
use futures::{SinkExt, Stream, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId};
use tokio_util::sync::CancellationToken;
use url::form_urlencoded;

use super::admission::Permit;
use super::body;
use super::credentials::{API_KEY_PARAMETER, parameter};
use super::error::ApiResult;
use crate::mcp::{Backpressure, Server, Session, parse_message};

const SESSION_PARAMETER: &str = "session_id";
/// The most unanswered requests in one session, so that responses cannot pile up for a client that does not
/// read its stream.
const MAX_UNANSWERED: usize = 64;
/// The interval between keep-alive messages. It is well below the 30 s after which proxies commonly close an
/// idle stream.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

type Sessions = Mutex<HashMap<(TenantId, String), Inbox>>;

#[derive(Clone)]
struct Inbox {
    requests: Sender<ClientJsonRpcMessage>,
    /// The admission permit of each request, which is held until the stream takes the request's response.
    unanswered: Arc<Mutex<HashMap<RequestId, Arc<Permit>>>>,
    /// The principal of the credential that opened the stream, if it has one, and the end user to whom it is
    /// pinned. Only the same may post to the session, so that no response goes to anyone else.
    holder: [Option<String>; 2],
}

impl Inbox {
    fn track_request(&self, id: RequestId, permit: Arc<Permit>) -> Result<()> {
        let mut unanswered = self.unanswered.lock();
        if unanswered.len() >= MAX_UNANSWERED {
            return Err(Error::new(
                Code::Overloaded,
                format!("{MAX_UNANSWERED} answers wait on this stream; read them first"),
            ));
        }
        rules::require(!unanswered.contains_key(&id), "id", "is that of a request which has no answer yet")?;
        unanswered.insert(id, permit);
        Ok(())
    }
}

fn holder(caller: &Caller) -> [Option<String>; 2] {
    [caller.identity.holder.as_ref().map(|holder| holder.principal.clone()), caller.user_id().map(Into::into)]
}

#[derive(Clone)]
struct Transport {
    server: Server,
    sessions: Arc<Sessions>,
    stopping: CancellationToken,
}

pub fn routes(app: &Arc<App>, stopping: &CancellationToken) -> Router {
    let transport =
        Transport { server: super::mcp::server(app), sessions: Arc::default(), stopping: stopping.clone() };
    Router::new().route("/sse", get(open)).route("/messages", post(post_message)).with_state(transport)
}

/// A guard that removes the session when its stream is dropped.
struct Registration(Arc<Sessions>, (TenantId, String));

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

async fn open(
    State(transport): State<Transport>,
    Extension(caller): Extension<Caller>,
    request: Parts,
) -> ApiResult<Response> {
    let id = hex::encode(rand::random::<[u8; 16]>());
    // The endpoint URL is relative, so that it works behind a proxy's path prefix. It repeats an API key from
    // the query string, for clients that can send their key only that way.
    let key = parameter(&request, API_KEY_PARAMETER).map(|key| (API_KEY_PARAMETER, key));
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair(SESSION_PARAMETER, &id)
        .extend_pairs(key)
        .finish();
    let endpoint = Event::default().event("endpoint").data(format!("messages?{query}"));

    let Session { requests, replies } = Session::start(transport.server);
    let registration = Registration(transport.sessions.clone(), (caller.tenant, id));
    let inbox = Inbox { requests, unanswered: Arc::default(), holder: holder(&caller) };
    let unanswered = inbox.unanswered.clone();
    transport.sessions.lock().insert(registration.1.clone(), inbox);
    let replies = replies.map(move |reply| {
        let _held_by_the_stream = &registration;
        let id = match &reply {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        id.and_then(|id| unanswered.lock().remove(id));
        Event::default().event("message").json_data(reply)
    });
    Ok(respond(stream::iter([Ok(endpoint)]).chain(replies), transport.stopping))
}

/// Builds an SSE response that proxies will neither buffer nor close as idle, and that ends when the daemon
/// stops.
pub fn respond(
    events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static,
    stopping: CancellationToken,
) -> Response {
    let events = Sse::new(events.take_until(stopping.cancelled_owned()));
    ([("x-accel-buffering", "no")], events.keep_alive(KeepAlive::new().interval(KEEP_ALIVE))).into_response()
}

async fn post_message(
    State(transport): State<Transport>,
    Extension(caller): Extension<Caller>,
    Extension(permit): Extension<Arc<Permit>>,
    request: Request,
) -> ApiResult<Response> {
    let (mut request, body) = request.into_parts();
    let gone = || Error::new(Code::NotFound, "no such session; connect to /sse again");
    let id = parameter(&request, SESSION_PARAMETER)
        .ok_or_else(|| Error::invalid(SESSION_PARAMETER, "is required"))?;
    let inbox = transport.sessions.lock().get(&(caller.tenant, id.into_owned())).cloned();
    let mut inbox = inbox.filter(|inbox| inbox.holder == holder(&caller)).ok_or_else(gone)?;
    let mut message = match parse_message(&body::buffered(body).await?) {
        Ok(message) => message,
        Err(refusal) => return Ok((StatusCode::BAD_REQUEST, Json(refusal)).into_response()),
    };
    // Drop notifications. None needs handling here, and a cancelled request would get no response and so
    // would hold its permit forever.
    let JsonRpcMessage::Request(asking) = &message else { return Ok(StatusCode::ACCEPTED.into_response()) };
    inbox.track_request(asking.id.clone(), permit.clone())?;
    request.extensions.insert(Backpressure(Arc::new(move |bytes, is_a_read| {
        body::reserve_for_response(&mut permit.body_reservation.lock(), bytes, is_a_read)
    })));
    // Each message runs as the caller who posted it, and not as the caller who opened the stream.
    message.insert_extension(request);
    inbox.requests.send(message).await.map_err(|_| gone())?;
    Ok(StatusCode::ACCEPTED.into_response())
}
