//! The error type of every operation. Each surface (REST, MCP, the CLI) converts it to its own format in one
//! place.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason that a request failed. Programs should match on this code, since messages can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[schema(as = ErrorCode)]
pub enum Code {
    ValidationFailed,
    SecretDetected,
    Unauthorized,
    Forbidden,
    AttestationFailed,
    GovernanceRefused,
    ApprovalRequired,
    HookDenied,
    NotFound,
    MethodNotAllowed,
    Conflict,
    VersionConflict,
    Replayed,
    IdempotencyKeyReused,
    IdempotencyInProgress,
    IdempotencyAnswerGone,
    IdempotencyInterrupted,
    RequestTimeout,
    PayloadTooLarge,
    UnsupportedMediaType,
    QuotaExceeded,
    RateLimited,
    Overloaded,
    Unavailable,
    Timeout,
    ModelFailed,
    ReflectionDepthExceeded,
    /// An internal error. Clients also read an unknown code from a newer daemon as this one.
    #[serde(other)]
    Internal,
}

impl Code {
    pub fn http_status(self) -> u16 {
        match self {
            Self::ValidationFailed | Self::SecretDetected | Self::ReflectionDepthExceeded => 400,
            Self::Unauthorized => 401,
            Self::Forbidden
            | Self::AttestationFailed
            | Self::GovernanceRefused
            | Self::ApprovalRequired
            | Self::HookDenied => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::RequestTimeout => 408,
            Self::Conflict
            | Self::VersionConflict
            | Self::Replayed
            | Self::IdempotencyInProgress
            | Self::IdempotencyAnswerGone
            | Self::IdempotencyInterrupted => 409,
            Self::PayloadTooLarge => 413,
            Self::UnsupportedMediaType => 415,
            Self::IdempotencyKeyReused => 422,
            Self::QuotaExceeded | Self::RateLimited => 429,
            Self::Internal => 500,
            Self::ModelFailed => 502,
            Self::Overloaded | Self::Unavailable => 503,
            Self::Timeout => 504,
        }
    }
}

/// A refusal or failure. Some codes add members, such as `field` or `existing_id`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Error {
    /// What went wrong, and what to do about it.
    #[serde(rename = "error")]
    pub message: String,
    pub code: Code,
    #[serde(flatten)]
    #[schema(ignore)]
    pub details: Map<String, Value>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { message: message.into(), code, details: Map::new() }
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.details.insert(key.to_owned(), value.into());
        self
    }

    /// Appends a note in parentheses to the message, such as where the error happened or what to do next.
    pub fn with_context_note(self, more: impl Display) -> Self {
        Self { message: format!("{self} ({more})"), ..self }
    }

    /// Creates an error about one field of the input, and names that field in the message and the details.
    pub fn in_field(code: Code, field: &str, problem: impl Display) -> Self {
        Self::new(code, format!("{field}: {problem}")).with("field", field).with("fields", vec![field])
    }

    pub fn invalid(field: &str, problem: impl Display) -> Self {
        Self::in_field(Code::ValidationFailed, field, problem)
    }

    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::new(Code::Unauthorized, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(Code::Forbidden, message)
    }

    pub fn not_found(what: impl Display) -> Self {
        Self::new(Code::NotFound, format!("{what} not found"))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Code::Conflict, message)
    }

    /// Whether this is a server error (HTTP 5xx), as opposed to a fault in the request.
    pub fn is_server_error(&self) -> bool {
        self.code.http_status() >= 500
    }

    /// Whether this error must abort the whole write transaction. Server errors do, except for an unreachable
    /// home site, which rejects only the change that needs that site.
    pub fn aborts_transaction(&self) -> bool {
        self.is_server_error() && !self.details.contains_key("home")
    }

    /// Logs the cause and returns a generic error, so that the caller learns no internal details.
    #[track_caller]
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(at = %std::panic::Location::caller(), "{cause}");
        Self::new(Code::Internal, "internal error; the log has the cause")
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<tokio::task::JoinError> for Error {
    #[track_caller]
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::internal(cause)
    }
}

/// Callers' input is decoded by `app::decode`, so a JSON error that arrives through `?` is an internal error.
impl From<serde_json::Error> for Error {
    #[track_caller]
    fn from(cause: serde_json::Error) -> Self {
        Self::internal(format_args!("JSON {:?} error at column {}", cause.classify(), cause.column()))
    }
}
