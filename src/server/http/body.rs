//! Keeps the bodies of requests and answers within their limits of size, room and time.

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

use super::shares::Lease;

pub const MAX_BYTES: usize = 2 << 20;
const MAX_BULK_BYTES: usize = 50_000_000;
/// A client that is still sending would see a reset, not our refusal, so this much more is read.
const DISCARD_BYTES: usize = 2 * MAX_BULK_BYTES;
const DISCARD_TIME: Duration = Duration::from_secs(2);

/// An answer of up to this size fits a connection's buffer, and needs no room of its own.
const CHUNK_BYTES: usize = 64 << 10;
/// No write's answer is larger.
const MAX_RECEIPT_BYTES: usize = 4 << 20;

/// An operation has the parsed body, one in its own types, and perhaps one to hold for approval. Copies of a small
/// body's text are not charged, since few requests run at once.
const PARSED_COPIES: usize = 3;

static BULK_PATHS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let routes = ai_memory_catalog::ops().iter().filter(|op| op.is_bulky).flat_map(|op| &op.routes);
    routes.map(|route| format!("{API}{}", route.path)).collect()
});

fn no_room() -> Error {
    Error::new(
        Code::Overloaded,
        "too many large requests or answers are in flight; try again shortly, or ask for less",
    )
}

fn declared_length(headers: &HeaderMap) -> Option<usize> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

pub async fn read(request: &Parts, body: Body, room: &mut Lease, patience: Duration) -> Result<Bytes> {
    let limit =
        if BULK_PATHS.iter().any(|path| path == request.uri.path()) { MAX_BULK_BYTES } else { MAX_BYTES };
    // A refused body gives its room back before the rest of it is discarded.
    let make_room = |bytes: Option<usize>| {
        let is_made = bytes.is_some_and(|bytes| room.grow(bytes));
        if !is_made {
            room.release();
        }
        is_made
    };
    let bytes = read_up_to(limit, request, body, make_room, patience).await?;
    let structure = json_size::check(&bytes, json_size::MAX_IN_A_REQUEST)?;
    let parsed = PARSED_COPIES * (structure + bytes.len().saturating_sub(MAX_BYTES));
    if room.grow_up_to(parsed) { Ok(bytes) } else { Err(no_room()) }
}

/// `make_room` is given each chunk's length, or nothing once the body is too large.
pub async fn read_up_to(
    limit: usize,
    request: &Parts,
    body: Body,
    mut make_room: impl FnMut(Option<usize>) -> bool,
    patience: Duration,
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
        |_| Error::new(Code::RequestTimeout, format!("the body stalled for {} s", patience.as_secs()));
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = tokio::time::timeout(patience, chunks.next()).await.map_err(stalled)? {
        let chunk = chunk.map_err(|_| Error::invalid("body", "ended early"))?;
        let fits = bytes.len() + chunk.len() <= limit;
        if make_room(fits.then_some(chunk.len())) {
            // Doubling would copy a large body again and again, and leave the old blocks about.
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
        return Err(if fits { no_room() } else { too_large() });
    }
    Ok(bytes.into())
}

/// For the body of a request that is refused.
pub async fn discard(headers: &HeaderMap, body: Body) {
    // A client that expects leave to send has sent nothing.
    if headers.contains_key(EXPECT)
        || declared_length(headers).is_some_and(|declared| declared > DISCARD_BYTES)
    {
        return;
    }
    let (mut chunks, mut seen) = (body.into_data_stream(), 0);
    let reading = async {
        while seen <= DISCARD_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            seen += chunk.len();
        }
    };
    tokio::time::timeout(DISCARD_TIME, reading).await.ok();
}

/// The body of a request that was admitted, and so has been read.
pub async fn admitted(body: Body) -> Result<Bytes> {
    axum::body::to_bytes(body, MAX_BULK_BYTES).await.map_err(Error::internal)
}

/// Takes room for an answer. One that may say that a write has landed is never refused.
pub fn charge(room: &mut Lease, bytes: usize, is_a_read: bool) -> Result<()> {
    if bytes > CHUNK_BYTES && !room.grow(bytes) {
        if is_a_read || bytes > MAX_RECEIPT_BYTES {
            return Err(no_room());
        }
        room.overdraw(bytes);
    }
    Ok(())
}

/// The same answer, which holds its room until the client has taken it.
pub async fn charged(response: Response, mut room: Lease, is_a_read: bool) -> Result<Response> {
    let Some(length) = response
        .body()
        .size_hint()
        .exact()
        .map(|length| length as usize)
        .filter(|length| *length > CHUNK_BYTES)
    else {
        return Ok(response);
    };
    charge(&mut room, length, is_a_read)?;
    let (mut head, body) = response.into_parts();
    head.headers.insert(CONTENT_LENGTH, length.into());
    let bytes = axum::body::to_bytes(body, length).await.map_err(Error::internal)?;
    let chunks = (0..length).step_by(CHUNK_BYTES).map(move |start| {
        let _held_by_the_body = &room;
        Ok::<_, Error>(bytes.slice(start..length.min(start + CHUNK_BYTES)))
    });
    Ok(Response::from_parts(head, Body::from_stream(futures::stream::iter(chunks))))
}
