//! The routes for peers. A pinned client certificate is their only credential.

use std::collections::HashMap;
use std::sync::Arc;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, rules};
use ai_memory_core::tls::Pin;
use ai_memory_engine::app::App;
use ai_memory_federation::mesh::protocol::{self, MAX_BYTES, ROUTES, SITE_HEADER};
use ai_memory_federation::mesh::{PIN_HEADER, Peer};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::post;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tracing::Instrument;

use super::error::ApiError;
use super::{body, credentials};

/// The most requests of one peer that run at once. The rest wait with their bodies unread.
const RUNNING_PER_PEER: usize = 8;

/// The client certificate that a TLS connection presented.
#[derive(Clone, Copy)]
pub struct ClientCertificate {
    pub pin: Pin,
    /// Whether the certificate meets the listener's requirements for API clients. If not, it was accepted
    /// only because it is a peer's.
    pub is_valid_for_clients: bool,
}

struct PeerServer {
    app: Arc<App>,
    semaphores: Mutex<HashMap<String, Arc<Semaphore>>>,
}

pub fn routes(app: &Arc<App>) -> Router {
    let server = Arc::new(PeerServer { app: app.clone(), semaphores: Mutex::default() });
    Router::new().route("/peer/{*message}", post(handle)).with_state(server)
}

async fn handle(State(server): State<Arc<PeerServer>>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let app = server.app.clone();
    let Some(ClientCertificate { pin, .. }) = request.extensions.get().copied() else {
        body::discard(&request.headers, body).await;
        return ApiError(Error::forbidden("this route is for peers, and needs a pinned client certificate"))
            .into_response();
    };
    // Do not probe the peers while answering a probe, or two sites would keep probing each other.
    let is_a_probe = request.uri.path().ends_with("/card");
    let peer = if is_a_probe { app.mesh.peer_by_pin(pin) } else { app.mesh.authenticate(pin).await };
    let answer = match peer {
        // Serve the request in its own task, so that a push keeps its permit after the sender has
        // disconnected.
        Some(peer) => tokio::spawn(server.serve(peer, request, body).in_current_span())
            .await
            .unwrap_or_else(|panic| Err(panic.into())),
        None => {
            body::discard(&request.headers, body).await;
            Err(Error::forbidden(format!(
                "the certificate {pin} is pinned for no peer; list it under [[federation.peers]] at the site that refuses it"
            )))
        }
    };
    let own_pin = app.mesh.own_pin().map(|pin| (PIN_HEADER, pin.to_string()));
    let headers = AppendHeaders(own_pin.into_iter().chain([(SITE_HEADER, app.db.site())]));
    (headers, answer.map_err(ApiError).map(|json| ([(CONTENT_TYPE, "application/json")], json)))
        .into_response()
}

impl PeerServer {
    async fn serve(self: Arc<Self>, peer: Arc<Peer>, request: Parts, body: Body) -> Result<Vec<u8>> {
        let app = &self.app;
        let timeout = self.app.config.limits.client_timeout();
        let semaphore = self
            .semaphores
            .lock()
            .entry(peer.name.clone())
            .or_insert_with(|| Semaphore::new(RUNNING_PER_PEER).into())
            .clone();
        let busy = |_| Error::new(Code::Overloaded, "too many of this peer's requests are running");
        let _permit = tokio::time::timeout(timeout, semaphore.acquire()).await.map_err(busy)?;
        let body: Bytes =
            body::read_up_to(MAX_BYTES, &request, body, |bytes| bytes.is_some(), timeout).await?;

        let unknown = || Error::new(Code::NotFound, format!("no such route; this site speaks {ROUTES}"));
        let path = request.uri.path().strip_prefix(ROUTES).ok_or_else(unknown)?;
        let site = credentials::header(&request, SITE_HEADER).unwrap_or_default();
        rules::identity(SITE_HEADER, &site)?;
        app.mesh.record_request_from(&peer, &site)?;
        match path.split('/').collect::<Vec<_>>()[..] {
            ["", "card"] => Ok(b"{}".into()),
            ["", "hello"] => Ok(serde_json::to_vec(&app.mesh.handshake_for(&peer).await?)?),
            ["", "tenants", tenant, message] => {
                let tenant =
                    TenantId(tenant.parse().map_err(|_| Error::invalid("tenant", "must be a UUID"))?);
                let host = app.mesh.local_endpoint(&peer, tenant).await?;
                match message {
                    "forward" if !host.terms.receive.identity => Err(Error::forbidden(
                        "only a peer that is trusted for identity can speak for a caller",
                    )),
                    "forward" => Ok(serde_json::to_vec(
                        &ai_memory_catalog::run_forwarded(app, tenant, protocol::decode(&body)?).await,
                    )?),
                    _ => host.handle_json(message, &body).await,
                }
            }
            _ => Err(unknown()),
        }
    }
}
