//! The `user_token` operation, which lets a browser, a device or a model's MCP connection act for one end user.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Role, Time, rules};
use ai_memory_engine::app::{Command, Method, Op, OpId, RequestContext, With};
use ai_memory_store::auth::{Access, Caller, Credential};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::user_tokens;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{EXAMPLE_USER, UserParams};

const DEFAULT_TTL_SECS: i64 = 900;
const MAX_TTL_SECS: i64 = 86_400;

pub const USER_TOKEN: OpId<With<UserParams, UserTokenRequest>, UserTokenResponse> = OpId::new("user_token");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(USER_TOKEN, Access::Write, "Make a short-lived token that acts for one end user", issue)
            .route(Method::Post, "/users/{user_id}/token")
            .created()
            .for_users()
            .issues_a_secret()
            .command("users token", &["user_id"])
            .prints("{token}")
            .example(json!({ "user_id": EXAMPLE_USER, "ttl_secs": 600 })),
    ]
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct UserTokenRequest {
    /// How long the token lasts. The default is 900 seconds, and the most is a day.
    pub ttl_secs: Option<i64>,
    /// Let the token only read.
    #[serde(default)]
    pub read_only: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UserTokenResponse {
    /// A bearer token for this site. It is shown only this once.
    pub token: String,
    pub expires_at: Time,
}

async fn issue(
    ctx: RequestContext,
    With(user, request): With<UserParams, UserTokenRequest>,
) -> Result<UserTokenResponse> {
    if ctx.caller.credential() == Credential::UserToken {
        return Err(Error::forbidden("a user's token cannot make another, since it would then never end"));
    }
    let ttl_secs = request.ttl_secs.unwrap_or(DEFAULT_TTL_SECS);
    rules::require(
        (1..=MAX_TTL_SECS).contains(&ttl_secs),
        "ttl_secs",
        format_args!("must be from 1 to {MAX_TTL_SECS}"),
    )?;
    let role = if request.read_only { Role::Reader } else { Role::Writer };
    ctx.execute(IssueToken { user_id: user.user_id, role, expires_at: Time::now().plus_seconds(ttl_secs) })
        .await
}

struct IssueToken {
    user_id: String,
    role: Role,
    expires_at: Time,
}

impl Command for IssueToken {
    type Outcome = UserTokenResponse;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<UserTokenResponse> {
        let identity = caller.identity_for_user(&self.user_id, self.role, self.expires_at);
        let expires_at = identity.user.as_ref().map_or(self.expires_at, |pin| pin.expires_at);
        Ok(UserTokenResponse { token: user_tokens::issue(txn, &caller.principal, &identity)?, expires_at })
    }
}
