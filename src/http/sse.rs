//! MCP's older transport: replies stream from `GET /sse`, and requests go to `POST /messages`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures::channel::mpsc::Sender;
use futures::{SinkExt, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::model::ClientJsonRpcMessage;
use tokio_util::sync::CancellationToken;
use url::form_urlencoded;

use super::credentials::API_KEY_PARAMETER;
use super::input::{MAX_BODY_BYTES, read_body};
use crate::access::Caller;
use crate::app::App;
use crate::error::{Code, Error, Result};
use crate::mcp::{Server, Session, parse_message};
use crate::model::TenantId;

const SESSION_PARAMETER: &str = "session_id";
const MAX_STREAMS: usize = 4096;
/// Well inside the 30 s after which proxies commonly close an idle stream.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

type Sessions = Mutex<HashMap<(TenantId, String), Sender<ClientJsonRpcMessage>>>;

#[derive(Clone)]
struct Transport {
    server: Server,
    sessions: Arc<Sessions>,
    stopping: CancellationToken,
}

pub fn routes(app: &Arc<App>, stopping: &CancellationToken) -> Router {
    let transport =
        Transport { server: super::mcp::server(app), sessions: Arc::default(), stopping: stopping.clone() };
    Router::new().route("/sse", get(open)).route("/messages", post(deliver)).with_state(transport)
}

/// Ends the session when its stream is dropped.
struct Registration(Arc<Sessions>, (TenantId, String));

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

fn parameter(uri: &Uri, wanted: &str) -> Option<String> {
    form_urlencoded::parse(uri.query()?.as_bytes())
        .find(|(name, _)| name == wanted)
        .map(|(_, value)| value.into_owned())
}

async fn open(
    State(transport): State<Transport>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Result<Response> {
    if transport.sessions.lock().len() >= MAX_STREAMS {
        return Err(Error::new(
            Code::Overloaded,
            format!("{MAX_STREAMS} streams are open already; use /mcp instead"),
        ));
    }
    let id = hex::encode(rand::random::<[u8; 16]>());
    // Relative, so that it is right under any proxy's prefix. A client that can only put its key
    // in the URL needs it there again.
    let key = parameter(&uri, API_KEY_PARAMETER).map(|key| (API_KEY_PARAMETER, key));
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair(SESSION_PARAMETER, &id)
        .extend_pairs(key)
        .finish();
    let endpoint = Event::default().event("endpoint").data(format!("messages?{query}"));

    let Session { requests, replies } = Session::start(transport.server);
    let registration = Registration(transport.sessions.clone(), (caller.tenant, id));
    transport.sessions.lock().insert(registration.1.clone(), requests);
    let replies = replies.map(move |reply| {
        let _held_by_the_stream = &registration;
        Event::default().event("message").json_data(reply)
    });
    let events = stream::iter([Ok(endpoint)]).chain(replies).take_until(transport.stopping.cancelled_owned());
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)))
        .into_response())
}

async fn deliver(
    State(transport): State<Transport>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Response> {
    let (request, body) = request.into_parts();
    let gone = || Error::new(Code::NotFound, "no such session; connect to /sse again");
    let id = parameter(&request.uri, SESSION_PARAMETER)
        .ok_or_else(|| Error::invalid(SESSION_PARAMETER, "is required"))?;
    let mut session = transport.sessions.lock().get(&(caller.tenant, id)).cloned().ok_or_else(gone)?;
    let mut message = match parse_message(&read_body(&request.headers, body, MAX_BODY_BYTES).await?) {
        Ok(message) => message,
        Err(refusal) => return Ok((StatusCode::BAD_REQUEST, Json(refusal)).into_response()),
    };
    // Each message runs as its own sender, not as whoever opened the stream.
    message.insert_extension(request);
    session.send(message).await.map_err(|_| gone())?;
    Ok(StatusCode::ACCEPTED.into_response())
}
