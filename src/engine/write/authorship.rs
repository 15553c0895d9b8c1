//! Verifies who wrote some content. No content is written without an [`Authorship`].

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ai_memory_core::error::Result;
use ai_memory_core::model::secrets::Screen;
use ai_memory_core::model::{Envelope, Proof, rules};
use ai_memory_core::telemetry::metrics::Attested;
use ai_memory_store::auth::Caller;
use ai_memory_store::auth::signing::attestation::{self, Authoring, Signed, Verifier};

use crate::app::{App, Call};

/// A write that the signing policy allows: its verified signature, if it had one.
#[derive(Clone)]
pub struct Authorship {
    proof: Option<Box<Proof>>,
    was_altered: bool,
    /// Whether another change of the same request uses its signature up.
    is_covered: bool,
}

impl Authorship {
    /// A copy of stored text adds no content, so it needs no signature, and is only claimed.
    pub fn of_copy() -> Self {
        Self { proof: None, was_altered: false, is_covered: false }
    }

    /// For a further change of the request that has this one.
    pub fn alongside(&self) -> Self {
        Self { is_covered: self.is_signed(), ..Self::of_copy() }
    }

    pub fn is_signed(&self) -> bool {
        self.proof.is_some() || self.is_covered
    }

    /// The signature to use up.
    pub fn proof(&self) -> Option<&Proof> {
        self.proof.as_deref()
    }

    /// The signature to keep. One over text that was then changed vouches for nothing that is
    /// stored, and its request would keep the secret.
    pub fn kept_proof(&self) -> Option<&Proof> {
        self.proof().filter(|_| !self.was_altered)
    }

    pub fn alter(&mut self, was_altered: bool) {
        self.was_altered |= was_altered;
    }

    pub fn altered(mut self, was_altered: bool) -> Self {
        self.alter(was_altered);
        self
    }

    /// For an operation that makes a memory's text of its input, rather than store that as it is. Its
    /// signature meets a demand for one, and vouches for no text.
    pub async fn of_composition(call: &Call, operation: &str) -> Result<Self> {
        let mut notary = Notary::new(&call.app, &call.caller, Authoring::Edits);
        Ok(notary.verify_request(&call.caller, operation, call.signed.clone()).await?.altered(true))
    }

    /// As [`Self::of_composition`], for a request that may write several memories or none. Its signature is
    /// used up by whatever it commits first.
    pub async fn of_whole_request(call: &Call, operation: &str) -> Result<Self> {
        let authorship = Self::of_composition(call, operation).await?;
        authorship.proof().into_iter().for_each(|proof| call.carry(proof.clone()));
        Ok(authorship.alongside())
    }

    /// The revision that the signer meant to edit.
    pub fn parent(&self) -> Option<&str> {
        match &self.proof()?.envelope {
            Envelope::Request(request) => request.parent.as_deref(),
            Envelope::Write { .. } => None,
        }
    }
}

/// Checks the writes of one request, and loads each signer's keys once.
pub struct Notary<'a> {
    app: &'a App,
    is_required: bool,
    verifiers: HashMap<String, Verifier>,
}

impl<'a> Notary<'a> {
    pub fn new(app: &'a App, caller: &Caller, authoring: Authoring) -> Self {
        // A request that was held has met the demand of the process that took it.
        let is_required = caller.approval.is_none()
            && attestation::is_required(&app.config.attestation, authoring, caller.surface);
        Self { app, is_required, verifiers: HashMap::new() }
    }

    /// Accepts a write for which `verify`, given the caller's keys, succeeds.
    pub async fn check(
        &mut self,
        caller: &Caller,
        verify: impl FnOnce(&Verifier) -> Result<Option<Proof>>,
    ) -> Result<Authorship> {
        let verifier = match self.verifiers.entry(caller.principal.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown
                .insert(Verifier::load(&self.app.db, &self.app.config, caller, self.is_required).await?),
        };
        Ok(Authorship { proof: verify(verifier)?.map(Box::new), ..Authorship::of_copy() })
    }

    pub async fn check_request(
        &mut self,
        caller: &Caller,
        operation: &str,
        signed: Option<Signed>,
    ) -> Result<Authorship> {
        signed.iter().try_for_each(|signed| rules::signed_input(&signed.input))?;
        self.verify_request(caller, operation, signed).await
    }

    /// For an input that is not kept, and so may have any size.
    async fn verify_request(
        &mut self,
        caller: &Caller,
        operation: &str,
        signed: Option<Signed>,
    ) -> Result<Authorship> {
        match signed {
            Some(signed) => {
                let mut screen = Screen::new(self.app.config.storage.secret_screen_mode);
                screen.input(&signed.input)?;
                let authorship =
                    self.check(caller, |verifier| verifier.verify_request(operation, signed)).await?;
                Ok(authorship.altered(screen.redacted))
            }
            None if self.is_required => Err(attestation::unsigned()),
            None => {
                Attested::Unsigned.count();
                Ok(Authorship::of_copy())
            }
        }
    }
}
