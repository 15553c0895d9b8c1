//! Capability tokens: macaroons that grant temporary access to a namespace.
//!
//! The tag is an HMAC chain from the issuer's secret through every caveat. A holder can add caveats without
//! the secret, but cannot remove any.

use ai_memory_core::config::{Ceiling, Config};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Grant, Permission, Time, covers};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::signing::key_files::KeyFiles;
use super::{Access, Caller};
use crate::acl::tenants;

/// The name of the input field that may hold a capability token.
pub const CAPABILITY: &str = "capability";
const PREFIX: &str = "cap1:";
const MAX_BYTES: usize = 8192;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caveat {
    NamespacePrefix(String),
    OpCeiling(Ceiling),
    /// An operation's name, with or without `memory_`.
    Action(String),
    /// The principal that must present the token.
    Agent(String),
    NotBefore(Time),
    ExpiresAt(Time),
}

impl Caveat {
    pub fn describe(&self) -> String {
        match self {
            Self::NamespacePrefix(prefix) => format!("in {prefix}"),
            Self::OpCeiling(ceiling) => format!("up to {ceiling}"),
            Self::Action(name) => format!("for {name}"),
            Self::Agent(principal) => format!("by {principal}"),
            Self::NotBefore(start) => format!("from {start}"),
            Self::ExpiresAt(end) => format!("until {end}"),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Token {
    pub issuer: String,
    pub id: String,
    pub caveats: Vec<Caveat>,
    #[serde(with = "hex")]
    tag: [u8; 32],
}

fn refused(problem: impl std::fmt::Display) -> Error {
    Error::in_field(Code::Forbidden, CAPABILITY, problem)
}

fn extend_tag(key: &[u8], link: &impl Serialize) -> Result<[u8; 32]> {
    let mac = Hmac::<Sha256>::new_from_slice(key).map_err(Error::internal)?;
    Ok(mac.chain_update(serde_json::to_vec(link)?).finalize().into_bytes().into())
}

impl Token {
    pub fn mint(issuer: &str, secret: &[u8; 32], caveats: Vec<Caveat>) -> Result<Self> {
        Self::derive(issuer, &hex::encode(rand::random::<[u8; 8]>()), secret, caveats)
    }

    fn derive(issuer: &str, id: &str, secret: &[u8; 32], caveats: Vec<Caveat>) -> Result<Self> {
        let tag = extend_tag(secret, &("ai-memory/capability/v1", issuer, id))?;
        Self { issuer: issuer.to_owned(), id: id.to_owned(), caveats: Vec::new(), tag }.attenuate(caveats)
    }

    pub fn attenuate(mut self, caveats: Vec<Caveat>) -> Result<Self> {
        self.tag = caveats.iter().try_fold(self.tag, |tag, caveat| extend_tag(&tag, caveat))?;
        self.caveats.extend(caveats);
        Ok(self)
    }

    pub fn encode(&self) -> Result<String> {
        Ok(format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(serde_json::to_vec(self)?)))
    }

    pub fn decode(text: &str) -> Result<Self> {
        let encoded = text.trim().strip_prefix(PREFIX).filter(|encoded| encoded.len() <= MAX_BYTES);
        let token =
            encoded.and_then(|encoded| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok());
        token.ok_or_else(|| refused(format_args!("is no `{PREFIX}` token of up to {MAX_BYTES} bytes")))
    }

    /// Fails unless the token was derived from this secret, has an expiry, and is valid now.
    pub fn verify(&self, secret: &[u8; 32]) -> Result<()> {
        let expected = Self::derive(&self.issuer, &self.id, secret, self.caveats.clone())?;
        // BLAKE3 hashes compare in constant time.
        if blake3::Hash::from(expected.tag) != self.tag {
            return Err(refused("was altered, or its issuer's secret has been replaced"));
        }
        let now = Time::now();
        match self.caveats.iter().find(|caveat| match caveat {
            Caveat::NotBefore(start) => now < *start,
            Caveat::ExpiresAt(end) => now >= *end,
            _ => false,
        }) {
            Some(Caveat::NotBefore(start)) => Err(refused(format_args!("is not valid before {start}"))),
            Some(_) => Err(refused("has expired")),
            None if self.caveats.iter().any(|caveat| matches!(caveat, Caveat::ExpiresAt(_))) => Ok(()),
            None => Err(refused("has no expiry")),
        }
    }

    /// Verifies the token, and returns the grant that it gives this caller for this operation. A valid token
    /// whose caveats do not match gives `None`.
    pub fn grant_for(
        &self,
        config: &Config,
        caller: &Caller,
        action: &str,
        access: Access,
    ) -> Result<Option<Grant>> {
        let issuer = config.capabilities.issuers.get(&self.issuer);
        let issuer = issuer.filter(|issuer| {
            caller.acl.tenant.matches_name_or_id(issuer.tenant.as_deref().unwrap_or(tenants::DEFAULT))
        });
        let issuer = issuer.ok_or_else(|| refused("is from no issuer of this tenant"))?;
        let secret = KeyFiles::new(config).and_then(|files| files.capability_secret(&self.issuer));
        self.verify(&secret.map_err(|cause| Error::internal(format_args!("{cause:#}")))?)?;

        let mut namespace = issuer.namespace_prefix.as_str();
        let mut ceiling = issuer.max_op;
        for caveat in &self.caveats {
            match caveat {
                Caveat::NamespacePrefix(prefix) if covers(namespace, prefix) => namespace = prefix,
                Caveat::NamespacePrefix(prefix) if covers(prefix, namespace) => {}
                Caveat::OpCeiling(lower) => ceiling = ceiling.min(*lower),
                Caveat::Action(name) if name.trim_start_matches("memory_") == action => {}
                Caveat::Agent(principal) if *principal == caller.principal => {}
                Caveat::NotBefore(_) | Caveat::ExpiresAt(_) => {}
                Caveat::NamespacePrefix(_) | Caveat::Action(_) | Caveat::Agent(_) => return Ok(None),
            }
        }
        let (needed, permission) = match access {
            Access::Public | Access::Read => (Ceiling::Read, Permission::Read),
            Access::Write => (Ceiling::Write, Permission::Write),
            Access::Admin | Access::Operator => (Ceiling::Admin, Permission::Write),
        };
        Ok((ceiling >= needed).then(|| Grant { namespace: namespace.to_owned(), permission }))
    }
}
