//! Turns an operation's error into an HTTP response.

use ai_memory_core::error::{Code, Error};
use ai_memory_core::model::Time;
use ai_memory_store::acl::quotas;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

/// An [`Error`] that a handler can return.
pub struct ApiError(pub Error);

pub type ApiResult<T> = Result<T, ApiError>;

impl<E: Into<Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let chosen = error.details.get("hook_code").and_then(|code| u16::try_from(code.as_u64()?).ok());
        let status = StatusCode::from_u16(chosen.unwrap_or(error.code.http_status()))
            .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let is_daily = error
            .details
            .get("limit")
            .and_then(|limit| limit.as_str())
            .is_some_and(|limit| limit.ends_with("_per_day"));
        let advice = match error.code {
            Code::Overloaded | Code::Unavailable | Code::RateLimited | Code::IdempotencyInProgress => {
                Some([(header::RETRY_AFTER, "1".to_owned())])
            }
            Code::QuotaExceeded if is_daily => {
                let wait = quotas::start_of_today().plus_seconds(86_400).seconds_since(Time::now());
                Some([(header::RETRY_AFTER, wait.ceil().to_string())])
            }
            Code::Unauthorized => Some([(header::WWW_AUTHENTICATE, "Bearer".to_owned())]),
            _ => None,
        };
        (status, advice, axum::Json(error)).into_response()
    }
}
