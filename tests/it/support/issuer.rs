//! An OpenID provider on loopback. It signs with none of the product's code.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::models::Server;
use super::with;

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn jwt(header: Value, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let message = format!("{}.{}", base64(header.to_string()), base64(claims.to_string()));
    format!("{message}.{}", base64(sign(message.as_bytes())))
}

pub fn epoch_in(seconds: i64) -> i64 {
    jiff::Timestamp::now().as_second() + seconds
}

pub enum Key {
    Rsa(RsaKeyPair),
    Ec(EcdsaKeyPair),
}

impl Key {
    pub fn rsa() -> Self {
        Self::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).unwrap())
    }

    pub fn ec() -> Self {
        Self::Ec(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    pub fn public(&self) -> &[u8] {
        match self {
            Self::Rsa(pair) => pair.public_key().as_ref(),
            Self::Ec(pair) => pair.public_key().as_ref(),
        }
    }

    pub fn id(&self) -> String {
        blake3::hash(self.public()).to_string()
    }

    pub fn jwk(&self) -> Value {
        match self {
            Self::Rsa(pair) => {
                let PublicKeyComponents { n, e } = PublicKeyComponents::<Vec<u8>>::from(pair.public_key());
                json!({ "kid": self.id(), "kty": "RSA", "use": "sig", "n": base64(n), "e": base64(e) })
            }
            Self::Ec(_) => {
                let (x, y) = self.public()[1..].split_at(32);
                json!({ "kid": self.id(), "kty": "EC", "alg": "ES256", "crv": "P-256", "x": base64(x), "y": base64(y) })
            }
        }
    }

    pub fn signature(&self, message: &[u8]) -> Vec<u8> {
        match self {
            Self::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature).unwrap();
                signature
            }
            Self::Ec(pair) => pair.sign(&SystemRandom::new(), message).unwrap().as_ref().to_vec(),
        }
    }

    pub fn sign(&self, claims: &Value) -> String {
        let algorithm = if matches!(self, Self::Rsa(_)) { "RS256" } else { "ES256" };
        jwt(json!({ "alg": algorithm, "kid": self.id() }), claims, |message| self.signature(message))
    }
}

pub struct Provider {
    url: String,
    pub key: Key,
    /// Published beside `key`.
    pub other_keys: Vec<Value>,
    pub key_fetches: usize,
    pub is_down: bool,
    polls: usize,
    /// The one refresh token that works is the number of tokens given so far.
    pub tokens_given: usize,
}

impl Provider {
    /// `more` overrides the claims of a good token for `ana`. A null removes one.
    pub fn claims(&self, more: Value) -> Value {
        let mut claims =
            with(json!({ "iss": self.url, "aud": "ai-memory", "sub": "ana", "exp": epoch_in(600) }), more);
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        claims
    }
}

type Shared = Arc<Mutex<Provider>>;

pub struct Issuer {
    pub url: String,
    pub state: Shared,
    _server: Server,
}

impl Issuer {
    pub fn start(key: Key) -> Self {
        let provider = Provider {
            url: String::new(),
            key,
            other_keys: Vec::new(),
            key_fetches: 0,
            is_down: false,
            polls: 0,
            tokens_given: 0,
        };
        let state = Arc::new(Mutex::new(provider));
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(configuration))
            .route("/keys", get(keys))
            .route("/device", post(device))
            .route("/token", post(token));
        let server = Server::start(routes.with_state(state.clone()));
        state.lock().url.clone_from(&server.url);
        Self { url: server.url.clone(), state, _server: server }
    }

    pub fn token(&self, more: Value) -> String {
        let provider = self.state.lock();
        provider.key.sign(&provider.claims(more))
    }

    /// Its table in config.toml, with `more` lines.
    pub fn settings(&self, more: &str) -> String {
        format!("[[auth.issuers]]\nissuer = \"{}\"\naudience = \"ai-memory\"\n{more}\n", self.url)
    }
}

async fn configuration(State(provider): State<Shared>) -> Json<Value> {
    let url = provider.lock().url.clone();
    let [keys, device, token] = ["keys", "device", "token"].map(|path| format!("{url}/{path}"));
    Json(
        json!({ "issuer": url, "jwks_uri": keys, "device_authorization_endpoint": device, "token_endpoint": token }),
    )
}

async fn keys(State(provider): State<Shared>) -> Result<Json<Value>, StatusCode> {
    let mut provider = provider.lock();
    provider.key_fetches += 1;
    let keys = [&provider.other_keys[..], &[provider.key.jwk()]].concat();
    if provider.is_down { Err(StatusCode::BAD_GATEWAY) } else { Ok(Json(json!({ "keys": keys }))) }
}

async fn device(Form(form): Form<HashMap<String, String>>) -> Json<Value> {
    assert_eq!(form["client_id"], "cli");
    Json(
        json!({ "device_code": "d", "user_code": "WDJB-MJHT", "verification_uri": "https://login.example/device", "expires_in": 60, "interval": 1 }),
    )
}

async fn token(
    State(provider): State<Shared>,
    Form(form): Form<HashMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    let mut provider = provider.lock();
    provider.polls += 1;
    let error = match form["grant_type"].as_str() {
        "urn:ietf:params:oauth:grant-type:device_code" if provider.polls == 1 => "authorization_pending",
        "refresh_token" if form["refresh_token"] != provider.tokens_given.to_string() => "invalid_grant",
        _ => {
            provider.tokens_given += 1;
            // So brief that every call refreshes it.
            let id_token = provider.key.sign(&provider.claims(json!({ "exp": epoch_in(25) })));
            let tokens = json!({ "access_token": "opaque", "id_token": id_token, "refresh_token": provider.tokens_given.to_string() });
            return (StatusCode::OK, Json(tokens));
        }
    };
    (StatusCode::BAD_REQUEST, Json(json!({ "error": error })))
}
