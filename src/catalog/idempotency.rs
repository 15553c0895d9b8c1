//! Runs a write at most once for each `Idempotency-Key`, and replays the first response to retries.
//!
//! The key's receipt is stored in the write's own transaction, so no crash or race can leave one without the
//! other. The response is added to the receipt in the background afterwards.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Object, TenantId, Time, digest, rules};
use ai_memory_engine::app::{Op, Reply, RequestContext};
use ai_memory_store::auth::capability::CAPABILITY;
use ai_memory_store::auth::secret_box::SecretBox;
use ai_memory_store::auth::signing::envelope::ATTESTATION;
use ai_memory_store::journal::{CommitHook, WriteTxn};
use ai_memory_store::tables::receipts::{self, CompleteReceipt, FINISHED, Receipt};
use futures::future::BoxFuture;
use serde_json::Value;
use tracing::Instrument;

pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
pub const MAX_KEY_BYTES: usize = 255;
const RECEIPT_TTL_SECS: i64 = 24 * 3600;
/// How long the first attempt has to store its response before it counts as interrupted. It is slightly
/// longer than the request time limit.
const RESPONSE_DEADLINE_SECS: i64 = 70;
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLLS: usize = 40;

/// One attempt at a request that has an idempotency key.
struct Attempt {
    tenant: TenantId,
    locker: SecretBox,
    receipt: Receipt,
    has_staged_receipt: AtomicBool,
    lost_race: AtomicBool,
}

/// Runs the operation, unless an earlier request with this key has done so. In that case it returns the
/// earlier response.
pub async fn run_once(ctx: &RequestContext, op: &Op, key: &str, input: Object) -> Result<Reply> {
    let attempt = Arc::new(Attempt::new(ctx, op, key, &input)?);
    if let Some(answer) = attempt.earlier_response(ctx).await? {
        return Ok(answer);
    }
    ctx.add_commit_hook(attempt.clone());
    let outcome = crate::run_and_await_quorum(ctx, op, input).await;
    // A concurrent attempt with the same key may have caused the failure, for example by taking the title. If
    // so, return that attempt's response.
    if (outcome.is_err() || attempt.lost_race.load(Ordering::SeqCst))
        && let Some(answer) = attempt.earlier_response(ctx).await?
    {
        return Ok(answer);
    }
    attempt.save_response(ctx, op, &outcome).await?;
    outcome
}

impl Attempt {
    fn new(ctx: &RequestContext, op: &Op, key: &str, input: &Object) -> Result<Self> {
        let is_valid =
            (1..=MAX_KEY_BYTES).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic());
        rules::require(
            is_valid,
            IDEMPOTENCY_KEY,
            format_args!("must be 1 to {MAX_KEY_BYTES} visible ASCII characters"),
        )?;
        let tenant = ctx.caller.tenant;
        let now = Time::now();
        let secrets = [tenant.0.as_bytes(), ctx.caller.principal.as_bytes(), key.as_bytes()];
        let user_id = ctx.caller.user_id();
        let secrets = Vec::from_iter(secrets.into_iter().chain(user_id.map(str::as_bytes)));
        let locker = SecretBox::derive("ai-memory/idempotency/v1", &secrets)?;
        let asked = serde_json_canonicalizer::to_vec(&strip_credentials(op, input.clone()))?;
        let receipt = Receipt {
            id: locker.id.clone(),
            request: digest("ai-memory/idempotent-request/v1", &[key.as_bytes(), op.name.as_bytes(), &asked])
                .to_string(),
            attempt: rand::random(),
            answer_by: now.plus_seconds(RESPONSE_DEADLINE_SECS),
            expires_at: now.plus_seconds(RECEIPT_TTL_SECS),
            sealed: None,
            user_id: user_id.map(Into::into),
            principal: user_id.map(|_| ctx.caller.principal.clone()),
        };
        Ok(Self { tenant, locker, receipt, has_staged_receipt: false.into(), lost_race: false.into() })
    }

    /// Returns the stored response of another attempt with this key, or `None` if there was no other attempt.
    /// Waits briefly for one that is still running.
    async fn earlier_response(&self, ctx: &RequestContext) -> Result<Option<Reply>> {
        for _ in 0..MAX_POLLS {
            let found = Receipt::find(&mut ctx.read().await?, &self.receipt.id).await?;
            let Some(first) = found.filter(|found| found.attempt != self.receipt.attempt) else {
                return Ok(None);
            };
            if !first.request.is_empty() && first.request != self.receipt.request {
                return Err(Error::in_field(
                    Code::IdempotencyKeyReused,
                    IDEMPOTENCY_KEY,
                    "was used for another request; send a new one",
                ));
            }
            if let Some(answer) = first.sealed.and_then(|sealed| self.locker.open::<Object>(sealed)) {
                return Ok(Some(Reply { is_replayed: true, ..Reply::from_json(answer.into()) }));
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
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Err(in_progress())
    }

    async fn save_response(&self, ctx: &RequestContext, op: &Op, outcome: &Result<Reply>) -> Result<()> {
        let mut quoted = BTreeSet::new();
        let sealed = match outcome {
            // A response with a newly issued API key is never stored, not even encrypted.
            Ok(_) if op.issues_a_secret => None,
            Ok(reply) => {
                collect_quoted_ids(&reply.body, &mut quoted);
                Some(self.locker.seal(&reply.to_json())?)
            }
            Err(_) if self.has_written(ctx).await? => None,
            Err(_) => return Ok(()),
        };
        let answer_by = if outcome.is_ok() { FINISHED } else { Time::now() };
        let receipt = Receipt { sealed, answer_by, ..self.receipt.clone() };
        let writer = ctx.app.writer.clone();
        let tenant = self.tenant;
        let quoted = Vec::from_iter(quoted);
        // If this background write fails, retries are told that the request was interrupted.
        tokio::spawn(
            async move { writer.commit_unless_erased(tenant, CompleteReceipt { receipt, quoted }).await }
                .in_current_span(),
        );
        Ok(())
    }

    /// Whether this attempt's receipt is in the database. The flag alone is not enough, since the transaction
    /// may have been rolled back.
    async fn has_written(&self, ctx: &RequestContext) -> Result<bool> {
        Ok(self.has_staged_receipt.load(Ordering::SeqCst)
            && Receipt::find(&mut ctx.read().await?, &self.receipt.id).await?.is_some())
    }
}

fn in_progress() -> Error {
    Error::new(
        Code::IdempotencyInProgress,
        "the first request with this key is still running; try again shortly",
    )
}

/// Removes signatures and capability tokens from an input before it is hashed, since a retry may be signed
/// again.
fn strip_credentials(op: &Op, mut input: Object) -> Object {
    let strip = |write: &mut Object| {
        write.retain(|name, _| ![ATTESTATION, CAPABILITY].contains(&name.as_str()));
    };
    let rows = op.rows.and_then(|field| input.get_mut(field)?.as_array_mut());
    rows.into_iter().flatten().filter_map(Value::as_object_mut).for_each(strip);
    strip(&mut input);
    input
}

/// Collects the ids of the objects in a response that include text, so that erasing such a memory can also
/// erase the stored response.
fn collect_quoted_ids(value: &Value, ids: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_quoted_ids(item, ids)),
        Value::Object(members) => {
            if ["title", "content", "summary", "body", "text"].iter().any(|name| members.contains_key(*name))
            {
                let named = ["id", "memory_id"].into_iter().filter_map(|name| members.get(name)?.as_str());
                ids.extend(named.filter(|id| id.len() <= MAX_KEY_BYTES).map(Into::into));
            }
            for member in members.values() {
                collect_quoted_ids(member, ids);
            }
        }
        _ => {}
    }
}

/// Stores the receipt in the request's write transaction. If the operator writes in another tenant, no
/// receipt is stored there, and the receipt is created later together with the response.
impl CommitHook for Attempt {
    fn check<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let found = Receipt::find(txn.conn(), &self.receipt.id).await?;
            if found.is_some_and(|found| found.attempt != self.receipt.attempt) {
                self.lost_race.store(true, Ordering::SeqCst);
                return Err(in_progress());
            }
            Ok(())
        })
    }

    fn apply<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        if txn.tenant() == self.tenant {
            self.has_staged_receipt.store(true, Ordering::SeqCst);
            txn.stage(receipts::TABLE.upsert(vec![self.receipt.clone().row()]));
        }
        Box::pin(async { Ok(()) })
    }
}
