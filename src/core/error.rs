//! The one error type of every operation. Each surface maps it once.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. Programs may match on these; messages can change.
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
    /// Also what a client makes of a code from a newer daemon.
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

    /// Adds where it happened, or what to do next.
    pub fn amid(self, more: impl Display) -> Self {
        Self { message: format!("{self} ({more})"), ..self }
    }

    /// Blames one field of the input.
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

    /// Whether the server is to blame, rather than the request.
    pub fn is_ours(&self) -> bool {
        self.code.http_status() >= 500
    }

    /// Whether it leaves a commit in doubt. That another site is out of reach refuses only the change that needs it.
    pub fn fails_the_commit(&self) -> bool {
        self.is_ours() && !self.details.contains_key("home")
    }

    /// Logs the cause and tells the caller nothing of it.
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

/// Input is decoded by `app::decode`, so JSON that fails through `?` is our own.
impl From<serde_json::Error> for Error {
    #[track_caller]
    fn from(cause: serde_json::Error) -> Self {
        Self::internal(format_args!("JSON {:?} error at column {}", cause.classify(), cause.column()))
    }
}
