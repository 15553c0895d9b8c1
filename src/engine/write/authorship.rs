//! Verifies the signatures on writes. Writing any content requires an [`Authorship`].

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ai_memory_core::error::Result;
use ai_memory_core::model::secrets::{ScreenMode, SecretScreen};
use ai_memory_core::model::{Envelope, Proof, rules};
use ai_memory_core::telemetry::metrics::AttestationOutcome;
use ai_memory_store::auth::Caller;
use ai_memory_store::auth::signing::attestation::{self, Authoring, Signed, Verifier};

use crate::app::{App, RequestContext};

/// Evidence that a write meets the signing policy, with its verified signature if it had one.
#[derive(Clone)]
pub struct Authorship {
    proof: Option<Box<Proof>>,
    was_altered: bool,
    /// Whether the request is signed, but another of its changes spends the signature.
    is_signed_elsewhere: bool,
}

impl Authorship {
    /// Authorship without a signature, so the author is only claimed. A copy of stored text uses this, since
    /// it adds no content.
    pub fn unsigned() -> Self {
        Self { proof: None, was_altered: false, is_signed_elsewhere: false }
    }

    /// Authorship for a further change in the same request. It counts as signed if `self` is, but does not
    /// spend the signature again.
    pub fn for_same_request(&self) -> Self {
        Self { is_signed_elsewhere: self.is_signed(), ..Self::unsigned() }
    }

    pub fn is_signed(&self) -> bool {
        self.proof.is_some() || self.is_signed_elsewhere
    }

    /// The signature to record as spent, so that it cannot be replayed.
    pub fn proof(&self) -> Option<&Proof> {
        self.proof.as_deref()
    }

    /// The signature to store with the revision, or `None` if the server altered the text. Such a signature
    /// proves nothing about the stored text, and the signed request would preserve any redacted secret.
    pub fn proof_to_store(&self) -> Option<&Proof> {
        self.proof().filter(|_| !self.was_altered)
    }

    pub fn mark_altered(&mut self, was_altered: bool) {
        self.was_altered |= was_altered;
    }

    pub fn with_altered(mut self, was_altered: bool) -> Self {
        self.mark_altered(was_altered);
        self
    }

    /// Verifies the request of an operation that builds a memory's text from its input instead of storing the
    /// input as sent. The signature satisfies the signing policy but is not stored, since it does not cover
    /// the resulting text.
    pub async fn verify_composed(ctx: &RequestContext) -> Result<Self> {
        let mut signature_verifier = SignatureVerifier::new(&ctx.app, &ctx.caller, Authoring::Edits);
        Ok(signature_verifier
            .verify_request(&ctx.caller, ctx.operation, ctx.signed.clone())
            .await?
            .with_altered(true))
    }

    /// Like [`Self::verify_composed`], for a request that may write several memories or none. The request's
    /// first commit spends the signature.
    pub async fn verify_whole_request(ctx: &RequestContext) -> Result<Self> {
        Ok(Self::verify_composed(ctx).await?.spent_by_first_commit(ctx))
    }

    /// Like [`Self::verify_whole_request`], for an operation that redacts the secrets in its input, and so must
    /// not be refused for them.
    pub async fn verify_before_redaction(ctx: &RequestContext) -> Result<Self> {
        let mut signature_verifier = SignatureVerifier::new(&ctx.app, &ctx.caller, Authoring::Creates);
        signature_verifier.screen_mode = ScreenMode::Off;
        let authorship =
            signature_verifier.verify_request(&ctx.caller, ctx.operation, ctx.signed.clone()).await?;
        Ok(authorship.spent_by_first_commit(ctx))
    }

    fn spent_by_first_commit(self, ctx: &RequestContext) -> Self {
        if let Some(proof) = self.proof() {
            ctx.add_commit_hook(proof.clone());
        }
        self.for_same_request()
    }

    /// The id of the revision that the signer meant to edit, if the signed request names one.
    pub fn signed_parent(&self) -> Option<&str> {
        match &self.proof()?.envelope {
            Envelope::Request(request) => request.parent.as_deref(),
            Envelope::Write { .. } => None,
        }
    }
}

/// Verifies the signatures on one request's writes, loading each signer's keys only once.
pub struct SignatureVerifier<'a> {
    app: &'a App,
    is_required: bool,
    screen_mode: ScreenMode,
    /// By principal, and by the key that the signature named.
    verifiers: HashMap<(String, Option<String>), Verifier>,
}

impl<'a> SignatureVerifier<'a> {
    pub fn new(app: &'a App, caller: &Caller, authoring: Authoring) -> Self {
        // A request that was held for approval already met the signing policy of the process that received
        // it.
        let is_required =
            caller.approval.is_none() && attestation::is_required(&app.config.attestation, authoring, caller);
        Self {
            app,
            is_required,
            screen_mode: app.config.storage.secret_screen_mode,
            verifiers: HashMap::new(),
        }
    }

    /// Runs `verify` with the caller's keys, and returns the write's authorship if it succeeds.
    pub async fn verify_with(
        &mut self,
        caller: &Caller,
        key_id: Option<&str>,
        verify: impl FnOnce(&Verifier) -> Result<Option<Proof>>,
    ) -> Result<Authorship> {
        let verifier = match self.verifiers.entry((caller.principal.clone(), key_id.map(Into::into))) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(
                Verifier::load(&self.app.db, &self.app.config, caller, key_id, self.is_required).await?,
            ),
        };
        Ok(Authorship { proof: verify(verifier)?.map(Box::new), ..Authorship::unsigned() })
    }

    /// Verifies a request whose signed input will be stored with the revision, and so has a size limit.
    pub async fn verify_stored_request(
        &mut self,
        caller: &Caller,
        operation: &str,
        signed: Option<Signed>,
    ) -> Result<Authorship> {
        signed.iter().try_for_each(|signed| rules::signed_input(&signed.input))?;
        self.verify_request(caller, operation, signed).await
    }

    /// Verifies a signed request without limiting its size, which only matters if the input is stored.
    async fn verify_request(
        &mut self,
        caller: &Caller,
        operation: &str,
        signed: Option<Signed>,
    ) -> Result<Authorship> {
        match signed {
            Some(signed) => {
                let mut screen = SecretScreen::new(self.screen_mode);
                screen.input(&signed.input)?;
                let key_id = signed.attestation.key_id.clone();
                let authorship = self
                    .verify_with(caller, key_id.as_deref(), |verifier| {
                        verifier.verify_request(operation, signed)
                    })
                    .await?;
                Ok(authorship.with_altered(screen.redacted))
            }
            None if self.is_required => Err(attestation::unsigned_error()),
            None => {
                AttestationOutcome::Unsigned.count();
                Ok(Authorship::unsigned())
            }
        }
    }
}
