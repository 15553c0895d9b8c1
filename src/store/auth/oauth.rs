//! Connects the `oauth2` crate to our HTTP client and our errors.

use std::fmt::Display;
use std::time::Duration;

use ai_memory_core::model::Object;
use ai_memory_core::outbound;
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::http::StatusCode;
use oauth2::{
    AccessToken, AuthType, ClientId, ClientSecret, ErrorResponseType, HttpRequest, HttpResponse,
    RefreshToken, RequestTokenError, Scope, StandardErrorResponse, StandardRevocableToken, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub type OAuthClient = oauth2::Client<
    BasicErrorResponse,
    Tokens,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
>;

pub fn oauth_client(client_id: &str, secret: Option<String>) -> OAuthClient {
    let client = OAuthClient::new(ClientId::new(client_id.to_owned())).set_auth_type(AuthType::RequestBody);
    match secret {
        Some(secret) => client.set_client_secret(ClientSecret::new(secret)),
        None => client,
    }
}

/// The members of a token response that a login uses. Issuers disagree on the types of the others, and a
/// token's expiry is read from the JWT itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tokens {
    pub access_token: AccessToken,
    pub id_token: Option<String>,
    pub refresh_token: Option<RefreshToken>,
}

impl TokenResponse for Tokens {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    fn expires_in(&self) -> Option<Duration> {
        None
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        self.refresh_token.as_ref()
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}

/// Sends a request within the limits of [`outbound::fetch_json`]: over HTTPS, and with a bounded answer.
pub async fn send(http: reqwest::Client, request: HttpRequest) -> std::io::Result<HttpResponse> {
    let (head, body) = request.into_parts();
    let request = http.request(head.method, head.uri.to_string()).headers(head.headers).body(body);
    let (status, mut answer) =
        outbound::fetch_json(request).await.map_err(|cause| std::io::Error::other(format!("{cause:#}")))?;
    if let Some(members) = answer.as_object_mut() {
        normalise(members);
    }
    let mut response = HttpResponse::new(answer.to_string().into_bytes());
    // Some issuers send a refusal, or `authorization_pending`, with the status 200.
    *response.status_mut() = if answer["error"].is_string() { StatusCode::BAD_REQUEST } else { status };
    Ok(response)
}

/// Mends the ways in which real issuers depart from the RFCs, and which `oauth2` would reject.
fn normalise(answer: &mut Object) {
    const DEFAULT_CODE_LIFETIME_SECS: u64 = 1800;
    if answer.contains_key("device_code") {
        for name in ["expires_in", "interval"] {
            let seconds =
                answer.remove(name).and_then(|value| value.as_u64().or_else(|| value.as_str()?.parse().ok()));
            answer.extend(seconds.map(|seconds| (name.to_owned(), seconds.into())));
        }
        answer.entry("expires_in").or_insert(DEFAULT_CODE_LIFETIME_SECS.into());
        if let Some(url) = answer.remove("verification_url") {
            answer.entry("verification_uri").or_insert(url);
        }
    }
    if answer.contains_key("id_token") {
        answer.entry("access_token").or_insert("".into());
    }
}

/// Like [`send`], but reports a failure as a refusal. While it polls, `oauth2` would retry a failure in
/// silence until the code expired.
pub async fn send_or_give_up(http: reqwest::Client, request: HttpRequest) -> std::io::Result<HttpResponse> {
    Ok(send(http, request).await.unwrap_or_else(|cause| {
        let refusal = json!({ "error": "unusable", "error_description": cause.to_string() });
        let mut response = HttpResponse::new(refusal.to_string().into_bytes());
        *response.status_mut() = StatusCode::BAD_REQUEST;
        response
    }))
}

/// Passes an issuer's reason for a refusal to `refused`. Any other failure is reported without the issuer's
/// answer, which may hold tokens.
pub fn explain<T: ErrorResponseType + Display + 'static>(
    failure: RequestTokenError<std::io::Error, StandardErrorResponse<T>>,
    refused: impl FnOnce(&str) -> anyhow::Error,
) -> anyhow::Error {
    match failure {
        RequestTokenError::ServerResponse(refusal) => {
            refused(&refusal.error_description().cloned().unwrap_or_else(|| refusal.error().to_string()))
        }
        RequestTokenError::Request(cause) => cause.into(),
        RequestTokenError::Parse(cause, _) => {
            anyhow::anyhow!("the issuer's answer is not as OAuth specifies, at `{}`", cause.path())
        }
        RequestTokenError::Other(problem) => anyhow::anyhow!(problem),
    }
}

#[cfg(test)]
mod tests {
    use ai_memory_core::model::into_object;
    use oauth2::StandardDeviceAuthorizationResponse;

    use super::*;

    fn read<T: serde::de::DeserializeOwned>(answer: serde_json::Value) -> T {
        let mut answer = into_object(answer);
        normalise(&mut answer);
        serde_json::from_value(answer.into()).unwrap()
    }

    #[test]
    fn answers_that_bend_the_rfcs_are_read() {
        let page = "https://id.example/device";
        let device: StandardDeviceAuthorizationResponse = read(json!({
            "device_code": "d", "user_code": "U", "verification_uri": page, "verification_url": page, "interval": "3",
        }));
        assert_eq!((device.verification_uri().as_str(), device.interval().as_secs()), (page, 3));
        assert_eq!(device.expires_in().as_secs(), 1800);

        let tokens: Tokens = read(json!({ "id_token": "a.b.c", "expires_in": "3599" }));
        assert_eq!(tokens.id_token.as_deref(), Some("a.b.c"));
    }
}
