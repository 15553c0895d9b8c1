//! Accepts connections, and ends those whose clients stall.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ai_memory_core::config::Limits;
use ai_memory_core::followed::Followed;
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

use super::tls::Certificates;
use crate::http::Certified;

/// A request's line and headers, and also what one connection buffers.
const MAX_HEAD_BYTES: u32 = 128 << 10;
const MAX_HTTP2_STREAMS: u32 = 128;
/// For the database, the index and the models.
const SPARE_FILES: u64 = 256;
/// A request that is already on its way when the daemon stops has this long to arrive.
const LAST_CALL: Duration = Duration::from_millis(300);

#[derive(Clone, Default)]
pub struct Ending {
    /// From then on, each answer asks its client to connect anew, which may lead to another replica.
    pub draining: CancellationToken,
    pub stopping: CancellationToken,
}

impl Ending {
    async fn unless_over<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = work => Some(outcome),
            () = self.stopping.cancelled().then(|()| tokio::time::sleep(LAST_CALL)) => None,
        }
    }
}

pub struct Server {
    router: Router,
    tls: Option<Arc<Followed<Certificates>>>,
    http: auto::Builder<TokioExecutor>,
    max_connections: usize,
    patience: Duration,
    ending: Ending,
}

impl Server {
    pub fn new(
        router: Router,
        tls: Option<Arc<Followed<Certificates>>>,
        limits: &Limits,
        ending: &Ending,
    ) -> Arc<Self> {
        let (mut http, patience) = (auto::Builder::new(TokioExecutor::new()), limits.client_timeout());
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .max_buf_size(MAX_HEAD_BYTES as usize);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(patience)
            .keep_alive_timeout(patience)
            .max_header_list_size(MAX_HEAD_BYTES)
            .max_concurrent_streams(MAX_HTTP2_STREAMS);
        // Connections must run out before files do, or the database could not be opened.
        let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
        let possible =
            usize::try_from(files.saturating_sub(SPARE_FILES).max(files / 2)).unwrap_or(usize::MAX);
        let wanted = Some(limits.max_connections).filter(|max| *max > 0).unwrap_or(usize::MAX);
        let max_connections = wanted.min(possible).min(Semaphore::MAX_PERMITS);
        Arc::new(Self { router, tls, http, max_connections, patience, ending: ending.clone() })
    }

    /// Returns once it is told to stop and every connection has ended.
    pub async fn accept_from(self: Arc<Self>, listener: TcpListener) {
        let (places, open) = (Arc::new(Semaphore::new(self.max_connections)), TaskTracker::new());
        let accept = async || (places.clone().acquire_owned().await, listener.accept().await);
        // Those that the system has accepted for us would be reset, with their requests sent.
        let next = async || {
            self.ending.stopping.run_until_cancelled(accept()).await.or_else(|| accept().now_or_never())
        };
        while let Some((place, accepted)) = next().await {
            match accepted {
                Ok((stream, _)) => {
                    let server = self.clone();
                    open.spawn(async move {
                        server.greet(stream).await;
                        drop(place);
                    });
                }
                Err(_) if self.ending.stopping.is_cancelled() => break,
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

    async fn greet(&self, stream: TcpStream) {
        stream.set_nodelay(true).ok();
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.patience));
        let stream = Box::pin(stream);
        let Some(tls) = self.tls.as_ref().map(|tls| tls.get()) else {
            return self.converse(stream, None).await;
        };
        let handshake = tokio::time::timeout(self.patience, tls.acceptor().accept(stream));
        match self.ending.unless_over(handshake).await {
            Some(Ok(Ok(stream))) => {
                let certified = tls.identify(stream.get_ref().1.peer_certificates());
                self.converse(stream, certified).await;
            }
            Some(Ok(Err(cause))) => tracing::debug!("a TLS handshake failed: {cause}"),
            Some(Err(_)) | None => {}
        }
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        certified: Option<Certified>,
    ) {
        let was_used = Arc::new(AtomicBool::new(false));
        let (router, used, draining) = (self.router.clone(), was_used.clone(), self.ending.draining.clone());
        let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
            certified.inspect(|certified| _ = request.extensions_mut().insert(*certified));
            used.store(true, Ordering::Relaxed);
            let (draining, is_http1) = (draining.clone(), request.version() < Version::HTTP_2);
            router.clone().oneshot(request).map_ok(move |mut response| {
                if is_http1 && draining.is_cancelled() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        // hyper times neither the wait for a first byte nor an idle HTTP/2 connection.
        let idle = async {
            tokio::time::sleep(self.patience).await;
            while was_used.swap(false, Ordering::Relaxed) {
                tokio::time::sleep(self.patience).await;
            }
        };
        tokio::select! {
            _ = &mut connection => return,
            _ = self.ending.unless_over(idle) => {}
        }
        // What has begun, a stream included, goes on to its end.
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}
