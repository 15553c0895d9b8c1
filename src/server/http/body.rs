//! Enforces the limits on request and response bodies: their size, the memory that they use in total, and the
//! time to receive them.

use std::sync::LazyLock;
use std::time::Duration;

use ai_memory_catalog::API;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::json_size;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_LENGTH, EXPECT};
use axum::http::request::Parts;
use axum::response::Response;
use futures::StreamExt;

use super::fair_share::Reservation;

pub const MAX_BYTES: usize = 2 << 20;
const MAX_BULK_BYTES: usize = 50_000_000;
/// How much of a rejected request's body is read and discarded. Otherwise a client that is still sending
/// would see a connection reset and not the error response.
const DISCARD_BYTES: usize = 2 * MAX_BULK_BYTES;
const DISCARD_TIME: Duration = Duration::from_secs(2);

/// The chunk size of large responses. A response of up to this size fits in a connection's buffer, and needs
/// no reservation.
const CHUNK_BYTES: usize = 64 << 10;
/// An upper bound on the size of the response to a write.
const MAX_WRITE_RESPONSE_BYTES: usize = 4 << 20;

/// How many parsed copies of a body are reserved for: the JSON value, the typed input, and perhaps a copy to
/// hold for approval. Copies of a small body's text are not counted, since few requests run at once.
const PARSED_COPIES: usize = 3;

static BULK_PATHS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let routes = ai_memory_catalog::ops().iter().filter(|op| op.allows_large_body).flat_map(|op| &op.routes);
    routes.map(|route| format!("{API}{}", route.path)).collect()
});

fn overloaded_error() -> Error {
    Error::new(
        Code::Overloaded,
        "too many large requests or answers are in flight; try again shortly, or ask for less",
    )
}

fn declared_length(headers: &HeaderMap) -> Option<usize> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// Reads a request's body within its route's size limit, and reserves memory for the body and its parsed
/// copies.
pub async fn read(
    request: &Parts,
    body: Body,
    reservation: &mut Reservation,
    timeout: Duration,
) -> Result<Bytes> {
    let limit =
        if BULK_PATHS.iter().any(|path| path == request.uri.path()) { MAX_BULK_BYTES } else { MAX_BYTES };
    // Release a rejected body's reservation before the rest of the body is discarded.
    let reserve = |bytes: Option<usize>| {
        let is_reserved = bytes.is_some_and(|bytes| reservation.try_grow(bytes));
        if !is_reserved {
            reservation.release();
        }
        is_reserved
    };
    let bytes = read_up_to(limit, request, body, reserve, timeout).await?;
    let structure = json_size::check(&bytes, json_size::MAX_REQUEST_PARSED_BYTES)?;
    let parsed = PARSED_COPIES * (structure + bytes.len().saturating_sub(MAX_BYTES));
    if reservation.try_grow_capped(parsed) { Ok(bytes) } else { Err(overloaded_error()) }
}

/// Reads a body of at most `limit` bytes. `reserve` is called with each chunk's length, or with `None` once
/// the body is too large, and returns whether to continue.
pub async fn read_up_to(
    limit: usize,
    request: &Parts,
    body: Body,
    mut reserve: impl FnMut(Option<usize>) -> bool,
    timeout: Duration,
) -> Result<Bytes> {
    let too_large = || {
        Error::new(Code::PayloadTooLarge, format!("the body is larger than {limit} bytes"))
            .with("max_bytes", limit)
    };
    if declared_length(&request.headers).is_some_and(|declared| declared > limit) {
        discard(&request.headers, body).await;
        return Err(too_large());
    }
    let stalled =
        |_| Error::new(Code::RequestTimeout, format!("the body stalled for {} s", timeout.as_secs()));
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = tokio::time::timeout(timeout, chunks.next()).await.map_err(stalled)? {
        let chunk = chunk.map_err(|_| Error::invalid("body", "ended early"))?;
        let fits = bytes.len() + chunk.len() <= limit;
        if reserve(fits.then_some(chunk.len())) {
            // Allocate the declared length at once. Doubling would copy a large body repeatedly, and leave
            // the old blocks with the allocator.
            if bytes.len() >= MAX_BYTES {
                bytes.reserve_exact(
                    declared_length(&request.headers).unwrap_or(0).saturating_sub(bytes.len()),
                );
            }
            bytes.extend_from_slice(&chunk);
            continue;
        }
        drop(bytes);
        discard(&HeaderMap::new(), Body::from_stream(chunks)).await;
        return Err(if fits { overloaded_error() } else { too_large() });
    }
    Ok(bytes.into())
}

/// Reads and drops the body of a rejected request, within limits of size and time, so that the client
/// receives the response.
pub async fn discard(headers: &HeaderMap, body: Body) {
    // A client that sent `Expect: 100-continue` has not sent its body yet.
    if headers.contains_key(EXPECT)
        || declared_length(headers).is_some_and(|declared| declared > DISCARD_BYTES)
    {
        return;
    }
    let mut chunks = body.into_data_stream();
    let mut seen = 0;
    let reading = async {
        while seen <= DISCARD_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            seen += chunk.len();
        }
    };
    tokio::time::timeout(DISCARD_TIME, reading).await.ok();
}

/// Returns the bytes of a body that admission control has already read into memory.
pub async fn buffered(body: Body) -> Result<Bytes> {
    axum::body::to_bytes(body, MAX_BULK_BYTES).await.map_err(Error::internal)
}

/// Reserves memory for a response. The response to a write is accepted even when memory is short, since it
/// may report that the write was committed.
pub fn reserve_for_response(reservation: &mut Reservation, bytes: usize, is_a_read: bool) -> Result<()> {
    if bytes > CHUNK_BYTES && !reservation.try_grow(bytes) {
        if is_a_read || bytes > MAX_WRITE_RESPONSE_BYTES {
            return Err(overloaded_error());
        }
        reservation.force_grow(bytes);
    }
    Ok(())
}

/// Wraps a large response so that it holds its memory reservation until the client has read it.
pub async fn with_reservation(
    response: Response,
    mut reservation: Reservation,
    is_a_read: bool,
) -> Result<Response> {
    let Some(length) = response
        .body()
        .size_hint()
        .exact()
        .map(|length| length as usize)
        .filter(|length| *length > CHUNK_BYTES)
    else {
        return Ok(response);
    };
    reserve_for_response(&mut reservation, length, is_a_read)?;
    let (mut head, body) = response.into_parts();
    head.headers.insert(CONTENT_LENGTH, length.into());
    let bytes = axum::body::to_bytes(body, length).await.map_err(Error::internal)?;
    let chunks = (0..length).step_by(CHUNK_BYTES).map(move |start| {
        let _held_by_the_body = &reservation;
        Ok::<_, Error>(bytes.slice(start..length.min(start + CHUNK_BYTES)))
    });
    Ok(Response::from_parts(head, Body::from_stream(futures::stream::iter(chunks))))
}
