//! Accepts HTTP connections, and closes those whose clients stall.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ai_memory_core::config::Limits;
use ai_memory_core::reloadable::Reloadable;
use axum::Router;
use futures::{FutureExt, TryFutureExt};
use hyper::Version;
use hyper::header::{CONNECTION, HeaderValue};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::tls::ServerTls;
use crate::http::ClientCertificate;

/// The size limit for a request's line and headers, which is also the limit of a connection's buffer.
const MAX_HEAD_BYTES: u32 = 128 << 10;
const MAX_HTTP2_STREAMS: u32 = 128;
/// File descriptors reserved for the database, the index and the models.
const RESERVED_FILE_DESCRIPTORS: u64 = 256;
/// How long a request that is already in transit has to arrive once the daemon is stopping.
const ARRIVAL_GRACE: Duration = Duration::from_millis(300);

/// The signals for the two phases of a graceful shutdown.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// Once this is cancelled, each HTTP/1 response closes its connection, so that the client reconnects and
    /// may reach another replica.
    pub draining: CancellationToken,
    pub stopping: CancellationToken,
}

impl Shutdown {
    async fn run_until_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = work => Some(outcome),
            () = self.stopping.cancelled().then(|()| tokio::time::sleep(ARRIVAL_GRACE)) => None,
        }
    }
}

/// An HTTP/1 and HTTP/2 server for one listener, with optional TLS and a connection limit.
pub struct Server {
    router: Router,
    tls: Option<Arc<Reloadable<ServerTls>>>,
    http: auto::Builder<TokioExecutor>,
    max_connections: usize,
    client_timeout: Duration,
    shutdown: Shutdown,
}

impl Server {
    pub fn new(
        router: Router,
        tls: Option<Arc<Reloadable<ServerTls>>>,
        limits: &Limits,
        shutdown: &Shutdown,
    ) -> Arc<Self> {
        let mut http = auto::Builder::new(TokioExecutor::new());
        let client_timeout = limits.client_timeout();
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(client_timeout)
            .max_buf_size(MAX_HEAD_BYTES as usize);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(client_timeout)
            .keep_alive_timeout(client_timeout)
            .max_header_list_size(MAX_HEAD_BYTES)
            .max_concurrent_streams(MAX_HTTP2_STREAMS);
        // Keep the connection limit below the file descriptor limit, or connections could leave none for
        // opening the database.
        let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
        let possible = usize::try_from(files.saturating_sub(RESERVED_FILE_DESCRIPTORS).max(files / 2))
            .unwrap_or(usize::MAX);
        let wanted = Some(limits.max_connections).filter(|max| *max > 0).unwrap_or(usize::MAX);
        let max_connections = wanted.min(possible).min(Semaphore::MAX_PERMITS);
        Arc::new(Self { router, tls, http, max_connections, client_timeout, shutdown: shutdown.clone() })
    }

    /// Accepts connections until shutdown, and returns once they have all closed.
    pub async fn accept_from(self: Arc<Self>, listener: TcpListener) {
        let permits = Arc::new(Semaphore::new(self.max_connections));
        let open = TaskTracker::new();
        let accept = async || (permits.clone().acquire_owned().await, listener.accept().await);
        // When stopping, still take the connections in the kernel's accept queue. Closing the listener would
        // reset them after their clients had sent requests.
        let next = async || {
            self.shutdown.stopping.run_until_cancelled(accept()).await.or_else(|| accept().now_or_never())
        };
        while let Some((permit, accepted)) = next().await {
            match accepted {
                Ok((stream, _)) => {
                    let server = self.clone();
                    open.spawn(async move {
                        server.handle_connection(stream).await;
                        drop(permit);
                    });
                }
                Err(_) if self.shutdown.stopping.is_cancelled() => break,
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(listener);
        open.close();
        open.wait().await;
    }

    async fn handle_connection(&self, stream: TcpStream) {
        stream.set_nodelay(true).ok();
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.client_timeout));
        let stream = Box::pin(stream);
        let Some(tls) = self.tls.as_ref().map(|tls| tls.get()) else {
            return self.serve_http(stream, None).await;
        };
        let handshake = tokio::time::timeout(self.client_timeout, tls.acceptor().accept(stream));
        match self.shutdown.run_until_stopped(handshake).await {
            Some(Ok(Ok(stream))) => {
                let certified = tls.identify(stream.get_ref().1.peer_certificates());
                self.serve_http(stream, certified).await;
            }
            Some(Ok(Err(cause))) => tracing::debug!("a TLS handshake failed: {cause}"),
            Some(Err(_)) | None => {}
        }
    }

    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        certified: Option<ClientCertificate>,
    ) {
        let was_used = Arc::new(AtomicBool::new(false));
        let router = self.router.clone();
        let used = was_used.clone();
        let draining = self.shutdown.draining.clone();
        let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
            certified.inspect(|certified| _ = request.extensions_mut().insert(*certified));
            used.store(true, Ordering::Relaxed);
            let draining = draining.clone();
            let is_http1 = request.version() < Version::HTTP_2;
            router.clone().oneshot(request).map_ok(move |mut response| {
                if is_http1 && draining.is_cancelled() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        // hyper has no timeout for the first byte or for an idle HTTP/2 connection, so enforce one here.
        let idle = async {
            tokio::time::sleep(self.client_timeout).await;
            while was_used.swap(false, Ordering::Relaxed) {
                tokio::time::sleep(self.client_timeout).await;
            }
        };
        tokio::select! {
            _ = &mut connection => return,
            _ = self.shutdown.run_until_stopped(idle) => {}
        }
        // Let requests in progress, including streams, run to their end.
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}
