//! Verifies the signatures on requests from every surface, and ensures that each is used only once.

use std::collections::HashMap;

use ai_memory_core::config::{self, Config};
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Envelope, Object, Proof, SignedRequest, Time, WrittenTime, digest, rules};
use ai_memory_core::telemetry::metrics::AttestationOutcome;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::future::BoxFuture;

use super::envelope::{self, Attestation};
use super::keys::{self, BoundKey};
use crate::args;
use crate::auth::{Caller, Credential, Surface};
use crate::db::{Arg, Conn, Db, Sql, Table};
use crate::journal::{CommitHook, Entry, RecordKind, WriteTxn};

pub const SPENT: Table =
    Table { name: "spent_signatures", key: &["digest"], columns: &["memory_id", "born_in", "stamp"] };

/// The way in which an operation writes content, which decides when it must be signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authoring {
    Creates,
    Edits,
    /// The operation makes a statement that others will rely on. The built-in clients sign it whenever the
    /// agent has a key.
    Attests,
}

/// Whether the write must be signed. By default that holds for a new memory over REST, unless it comes with a
/// user's token, whose bearer has none of the application's keys.
pub fn is_required(policy: &config::Attestation, authoring: Authoring, caller: &Caller) -> bool {
    let can_sign = caller.surface == Surface::Rest && caller.credential() != Credential::UserToken;
    policy.require.unwrap_or(authoring == Authoring::Creates && can_sign)
}

pub fn unsigned_error() -> Error {
    AttestationOutcome::Missing.count();
    failed(
        "this write must be signed. After `ai-memory login`, the CLI and `ai-memory mcp` sign every write. \
         Or make and bind a key with `ai-memory identity generate --agent-id NAME --bind`, and use \
         `ai-memory store --sign` or `ai-memory mcp --sign`, or sign as docs/guides/signing.md shows. To accept \
         unsigned writes, start the server with \
         AI_MEMORY_REQUIRE_AGENT_ATTESTATION=0",
    )
}

pub fn failed(why: impl Into<String>) -> Error {
    Error::new(Code::AttestationFailed, why)
}

/// An input and the attestation that came with it, not yet verified.
#[derive(Clone)]
pub struct Signed {
    pub attestation: Attestation,
    pub input: Object,
}

/// A signature and what it claims to cover.
pub struct SignatureClaim<'a> {
    pub signature: &'a str,
    pub signature_field: &'static str,
    pub signed_at: &'a WrittenTime,
    pub time_field: &'static str,
    pub message: Vec<u8>,
    pub envelope: Envelope,
}

/// Verifies one caller's signatures against the keys that are bound to it.
#[derive(Clone)]
pub struct Verifier {
    caller: Caller,
    keys: Vec<BoundKey>,
    is_required: bool,
    max_skew_secs: u32,
}

impl Verifier {
    /// Loads the caller's keys, or only the one that a signature names.
    pub async fn load(
        db: &Db,
        config: &Config,
        caller: &Caller,
        key_id: Option<&str>,
        is_required: bool,
    ) -> Result<Self> {
        let conn = &mut db.read(caller.tenant).await?;
        let principal = &caller.principal;
        let keys = match key_id {
            Some(id) => keys::with_ids(conn, [(principal.clone(), id.to_owned())].into()).await?,
            None => keys::candidates(conn, principal).await?,
        };
        if let Some(id) = key_id.filter(|_| keys.is_empty()) {
            AttestationOutcome::Unbound.count();
            return Err(failed(format!("the key {id:.64} is not bound to `{principal}`")));
        }
        Ok(Self {
            caller: caller.clone(),
            keys,
            is_required,
            max_skew_secs: config.attestation.max_clock_skew_secs,
        })
    }

    /// Verifies a signature and its timestamp. Returns `None` if the caller has never had a key and no
    /// signature is required, in which case the write counts as `claimed`.
    pub fn verify(&self, claim: SignatureClaim) -> Result<Option<Proof>> {
        let agent_id = &self.caller.principal;
        let signature = keys::signature_from_field(claim.signature_field, claim.signature)
            .inspect_err(|_| AttestationOutcome::Invalid.count())?;
        let now = self.caller.asked_at();
        let limit = self.max_skew_secs;
        rules::require(
            now.seconds_since(claim.signed_at.instant).abs() <= limit.into(),
            claim.time_field,
            format_args!("must be within {limit} s of the server's clock, which says {now}"),
        )
        .inspect_err(|_| AttestationOutcome::Stale.count())?;
        if self.keys.is_empty() {
            AttestationOutcome::Unbound.count();
            let unbound = format!("`{agent_id}` has no bound key; bind one with `ai-memory agents bind-key`");
            return if self.is_required { Err(failed(unbound)) } else { Ok(None) };
        }
        match self.signer_of(&claim) {
            None => {
                AttestationOutcome::Invalid.count();
                Err(failed(format!(
                    "the signature does not match this request under any key of `{agent_id}`"
                )))
            }
            Some(BoundKey { revoked_at: Some(_), id, .. }) => Err(revoked(id)),
            Some(bound) => Ok(Some(Proof {
                key_id: bound.id.clone(),
                signature: STANDARD.encode(signature.to_bytes()),
                agent_id: agent_id.clone(),
                envelope: claim.envelope,
            })),
        }
    }

    pub fn signer_of(&self, claim: &SignatureClaim) -> Option<&BoundKey> {
        let signature = keys::signature_from_field(claim.signature_field, claim.signature).ok()?;
        self.keys.iter().rev().find(|bound| bound.key.verify_strict(&claim.message, &signature).is_ok())
    }

    pub fn verify_request(&self, operation: &str, signed: Signed) -> Result<Option<Proof>> {
        let Signed { attestation: Attestation { signature, signed_at, nonce, parent, .. }, input } = signed;
        rules::short_text("attestation.nonce", &nonce)?;
        rules::require(
            parent.is_none() || operation == "update",
            "attestation.parent",
            "only an update can have one",
        )?;
        let request = SignedRequest {
            operation: operation.to_owned(),
            signed_at: signed_at.clone(),
            nonce,
            parent,
            input,
        };
        self.verify(SignatureClaim {
            signature: &signature,
            signature_field: "attestation.signature",
            signed_at: &signed_at,
            time_field: "attestation.signed_at",
            message: envelope::request_message(self.caller.tenant, &self.caller.principal, &request)?,
            envelope: Envelope::Request(request),
        })
    }
}

fn revoked(key_id: &str) -> Error {
    AttestationOutcome::Revoked.count();
    failed(format!("the key {key_id} has been revoked"))
}

pub fn replayed(memory_id: Option<&str>) -> Error {
    AttestationOutcome::Replayed.count();
    let error = Error::new(Code::Replayed, "this signed request was already applied; nothing changed");
    memory_id.into_iter().fold(error, |error, id| error.with("existing_id", id))
}

/// Returns a hash of the signature, which detects replays even after the signature itself has been erased.
pub fn fingerprint(proof: &Proof) -> String {
    digest("ai-memory/spent-signature/v1", &[proof.signature.as_bytes()]).to_string()
}

/// Tracks, within a write transaction, which signatures are already spent and which keys are revoked.
#[derive(Default)]
pub struct SpentSignatures {
    /// The spent signatures by fingerprint, each with the id of the memory that it wrote, if any.
    spent: HashMap<String, Option<String>>,
    revoked: Vec<BoundKey>,
    rows: Vec<Vec<Arg>>,
}

impl SpentSignatures {
    pub async fn load(conn: &mut Conn, proofs: &[&Proof]) -> Result<Self> {
        if proofs.is_empty() {
            return Ok(Self::default());
        }
        let query =
            Sql::new("SELECT digest, memory_id FROM spent_signatures WHERE tenant_id = @tenant AND digest")
                .in_list(proofs.iter().map(|proof| fingerprint(proof)));
        let spent = conn.map(query, |row| Ok((row.get("digest")?, row.get("memory_id")?))).await?;
        let signers = proofs.iter().map(|proof| (proof.agent_id.clone(), proof.key_id.clone())).collect();
        let mut revoked = keys::with_ids(conn, signers).await?;
        revoked.retain(|key| key.revoked_at.is_some());
        Ok(Self { spent: spent.into_iter().collect(), revoked, rows: Vec::new() })
    }

    pub fn check(&self, proof: &Proof) -> Result<()> {
        if self.revoked.iter().any(|key| key.id == proof.key_id && key.principal == proof.agent_id) {
            return Err(revoked(&proof.key_id));
        }
        self.spent.get(&fingerprint(proof)).map_or(Ok(()), |memory_id| Err(replayed(memory_id.as_deref())))
    }

    /// Marks a signature as spent. `memory` is the id and first namespace of the memory that it wrote, if
    /// any.
    pub fn spend(&mut self, txn: &mut WriteTxn, proof: &Proof, memory: Option<(&str, &str)>, stamp: Time) {
        AttestationOutcome::Verified.count();
        let fingerprint = fingerprint(proof);
        let (memory_id, born_in) = memory.unzip();
        txn.record(Entry::new(&proof.agent_id, RecordKind::Signature, "spend", vec![fingerprint.clone()]));
        self.rows.push(args![&fingerprint, memory_id, born_in, stamp]);
        self.spent.insert(fingerprint, memory_id.map(Into::into));
    }

    pub fn stage(self, txn: &mut WriteTxn) {
        txn.stage(SPENT.insert(self.rows));
    }
}

/// Spends the signature of a request that creates no revision in which to store it.
impl CommitHook for Proof {
    fn check<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { SpentSignatures::load(txn.conn(), &[self]).await?.check(self) })
    }

    fn apply<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        let mut signatures = SpentSignatures::default();
        let stamp = txn.stamp();
        signatures.spend(txn, self, None, stamp);
        signatures.stage(txn);
        Box::pin(async { Ok(()) })
    }
}
