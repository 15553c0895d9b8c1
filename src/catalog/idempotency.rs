//! Runs a write at most once for each `Idempotency-Key`, and gives its repeats the first answer.
//!
//! The key's receipt lands in the write's own commit, so no crash or race can part them. The answer is
//! added afterwards, while the client already has it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Object, TenantId, Time, digest, rules};
use ai_memory_engine::app::{Call, Op};
use ai_memory_store::auth::capability::CAPABILITY;
use ai_memory_store::auth::locker::Locker;
use ai_memory_store::auth::signing::envelope::ATTESTATION;
use ai_memory_store::journal::{Commit, Rider};
use ai_memory_store::tables::receipts::{self, FINISHED, Receipt, Settle};
use futures::future::BoxFuture;
use serde_json::Value;
use tracing::Instrument;

pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
/// Marks an answer as a repeat's, until the surface takes it out.
pub const REPLAYED: &str = "idempotent_replayed";
pub const MAX_KEY_BYTES: usize = 255;
const KEPT_SECS: i64 = 24 * 3600;
/// A little more than a request may take.
const ANSWER_SECS: i64 = 70;
const PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSES: usize = 40;

/// One run of a request with a key.
struct Attempt {
    tenant: TenantId,
    locker: Locker,
    receipt: Receipt,
    has_landed: AtomicBool,
    is_beaten: AtomicBool,
}

pub async fn once(call: &Call, op: &Op, key: &str, input: Object) -> Result<Value> {
    let attempt = Arc::new(Attempt::new(call, op, key, &input)?);
    if let Some(answer) = attempt.earlier_answer(call).await? {
        return Ok(answer);
    }
    call.carry(attempt.clone());
    let outcome = crate::complete(call, op, input).await;
    // A twin that came first may be why this failed, as with a title that is taken.
    if (outcome.is_err() || attempt.is_beaten.load(Ordering::SeqCst))
        && let Some(answer) = attempt.earlier_answer(call).await?
    {
        return Ok(answer);
    }
    attempt.settle(call, &outcome).await?;
    outcome
}

impl Attempt {
    fn new(call: &Call, op: &Op, key: &str, input: &Object) -> Result<Self> {
        let is_valid =
            (1..=MAX_KEY_BYTES).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic());
        rules::require(
            is_valid,
            IDEMPOTENCY_KEY,
            format_args!("must be 1 to {MAX_KEY_BYTES} visible ASCII characters"),
        )?;
        let (tenant, now) = (call.caller.tenant, Time::now());
        let secrets = [tenant.0.as_bytes(), call.caller.principal.as_bytes(), key.as_bytes()];
        let locker = Locker::of("ai-memory/idempotency/v1", &secrets)?;
        let asked = serde_json_canonicalizer::to_vec(&unsigned(op, input.clone()))?;
        let receipt = Receipt {
            id: locker.id.clone(),
            request: digest("ai-memory/idempotent-request/v1", &[key.as_bytes(), op.name.as_bytes(), &asked])
                .to_string(),
            attempt: rand::random(),
            answer_by: now.plus_seconds(ANSWER_SECS),
            expires_at: now.plus_seconds(KEPT_SECS),
            sealed: None,
        };
        Ok(Self { tenant, locker, receipt, has_landed: false.into(), is_beaten: false.into() })
    }

    /// `None` unless another attempt has used the key. It waits a little for one that is still running.
    async fn earlier_answer(&self, call: &Call) -> Result<Option<Value>> {
        for _ in 0..MAX_PAUSES {
            let found = Receipt::find(&mut call.read().await?, &self.receipt.id).await?;
            let Some(first) = found.filter(|found| found.attempt != self.receipt.attempt) else {
                return Ok(None);
            };
            if first.request != self.receipt.request {
                return Err(Error::in_field(
                    Code::IdempotencyKeyReused,
                    IDEMPOTENCY_KEY,
                    "was used for another request; send a new one",
                ));
            }
            if let Some(mut answer) = first.sealed.and_then(|sealed| self.locker.open::<Object>(sealed)) {
                answer.insert(REPLAYED.to_owned(), true.into());
                return Ok(Some(answer.into()));
            }
            if first.answer_by == FINISHED {
                let gone =
                    "this request was already carried out, and its answer is not kept; nothing changed";
                return Err(Error::new(Code::IdempotencyAnswerGone, gone));
            }
            if first.answer_by <= Time::now() {
                let cut = "this request was interrupted after it began to write, so it may be only partly done; \
                           see what is stored, and send the rest with a new key";
                return Err(Error::new(Code::IdempotencyInterrupted, cut));
            }
            tokio::time::sleep(PAUSE).await;
        }
        Err(in_progress())
    }

    async fn settle(&self, call: &Call, outcome: &Result<Value>) -> Result<()> {
        let mut quoted = BTreeSet::new();
        let sealed = match outcome {
            // An issued key is kept nowhere, not even sealed.
            Ok(answer) if answer["key"].is_string() => None,
            Ok(answer) => {
                find_quoted(answer, &mut quoted);
                Some(self.locker.seal(answer)?)
            }
            Err(_) if self.has_written(call).await? => None,
            Err(_) => return Ok(()),
        };
        let answer_by = if outcome.is_ok() { FINISHED } else { Time::now() };
        let receipt = Receipt { sealed, answer_by, ..self.receipt.clone() };
        let (writer, tenant, quoted) = (call.app.writer.clone(), self.tenant, Vec::from_iter(quoted));
        // Should this fail, repeats hear that the write was interrupted.
        tokio::spawn(async move { writer.tend(tenant, Settle { receipt, quoted }).await }.in_current_span());
        Ok(())
    }

    /// A commit in which the receipt landed may have been rolled back.
    async fn has_written(&self, call: &Call) -> Result<bool> {
        Ok(self.has_landed.load(Ordering::SeqCst)
            && Receipt::find(&mut call.read().await?, &self.receipt.id).await?.is_some())
    }
}

fn in_progress() -> Error {
    Error::new(
        Code::IdempotencyInProgress,
        "the first request with this key is still running; try again shortly",
    )
}

/// A retry may be signed anew.
fn unsigned(op: &Op, mut input: Object) -> Object {
    let strip = |write: &mut Object| {
        write.retain(|name, _| ![ATTESTATION, CAPABILITY].contains(&name.as_str()));
    };
    let rows = op.rows.and_then(|field| input.get_mut(field)?.as_array_mut());
    rows.into_iter().flatten().filter_map(Value::as_object_mut).for_each(strip);
    strip(&mut input);
    input
}

/// The ids that stand beside text.
fn find_quoted(value: &Value, ids: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| find_quoted(item, ids)),
        Value::Object(members) => {
            if ["title", "content", "summary", "body", "text"].iter().any(|name| members.contains_key(*name))
            {
                let named = ["id", "memory_id"].into_iter().filter_map(|name| members.get(name)?.as_str());
                ids.extend(named.filter(|id| id.len() <= MAX_KEY_BYTES).map(Into::into));
            }
            members.values().for_each(|member| find_quoted(member, ids));
        }
        _ => {}
    }
}

/// The operator's write in another tenant has no receipt there. It gets one with its answer.
impl Rider for Attempt {
    fn check<'a>(&'a self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let found = Receipt::find(commit.conn(), &self.receipt.id).await?;
            if found.is_some_and(|found| found.attempt != self.receipt.attempt) {
                self.is_beaten.store(true, Ordering::SeqCst);
                return Err(in_progress());
            }
            Ok(())
        })
    }

    fn land<'a>(&'a self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>> {
        if commit.tenant() == self.tenant {
            self.has_landed.store(true, Ordering::SeqCst);
            commit.stage(receipts::TABLE.upsert(vec![self.receipt.clone().row()]));
        }
        Box::pin(async { Ok(()) })
    }
}
