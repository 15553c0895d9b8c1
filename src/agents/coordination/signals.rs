//! Signals: signed messages between agents, grouped into threads.

use std::sync::Arc;

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Family, UnixTime, digest, into_object, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{AnyJson, App, Command, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::governance::hooks;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Caller};
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::coordination::{
    Body, CoordinationEvent, CoordinationKind, IndexedColumns, Record, VERSIONS_PER_EPOCH,
};
use ai_memory_store::tables::signed_payload::SEND;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::signing::{self, RecordSignature, Signed, Vouching};
use super::{
    EXAMPLE_ID, NamespaceListRequest, RecordIdRequest, check_json, empty_object, insert_records,
    readable_namespaces, secret_screen, with_agent_name,
};

const MAX_REFERENCES: usize = 100;
const MAX_IN_THREAD: usize = 1000;

pub const SIGNAL_READ: OpId<RecordIdRequest, SignalReadResponse> = OpId::new("signal_read");
pub const SIGNAL_INBOX: OpId<With<NamespaceListRequest, SignalInboxRequest>, SignalListResponse> =
    OpId::new("signal_inbox");
pub const SIGNAL_THREAD: OpId<SignalThreadRequest, SignalListResponse> = OpId::new("signal_thread");
pub const SIGNAL_ACK: OpId<RecordIdRequest, SignalAckResponse> = OpId::new("signal_ack");
pub const SIGNAL_SEND: OpId<With<SignalContent, SignalSendRequest>, SignalSendResponse> = OpId::new(SEND);

pub fn ops() -> Vec<Op> {
    let which = json!({ "id": EXAMPLE_ID });
    vec![
        Op::new(SIGNAL_SEND, Access::Write, "Send a signed signal to one agent, or to a whole namespace", send)
            .route(Method::Post, "/signals")
            .authoring(Authoring::Attests)
            .tool(Family::Power)
            .command("signals send", &[])
            .prints("sent {id} ({attest_level})")
            .example(json!({ "namespace": "fleet", "subject": "The suite is green", "to_agent": "ana", "body": { "commit": "4f2a" } })),
        Op::new(SIGNAL_READ, Access::Read, "Read a signal, check its signature, and note that you have", read)
            .route(Method::Post, "/signals/{id}/read")
            .tool(Family::Power)
            .command("signals read", &["id"])
            .example(which.clone()),
        Op::new(SIGNAL_INBOX, Access::Read, "List the signals for you or for all, newest first", inbox)
            .route(Method::Get, "/signals")
            .tool(Family::Power)
            .command("signals inbox", &[])
            .example(json!({ "namespace": "fleet" })),
        Op::new(SIGNAL_THREAD, Access::Read, "List the signals of one conversation, oldest first", thread)
            .route(Method::Get, "/signals/thread")
            .tool(Family::Power)
            .command("signals thread", &["correlation_id"])
            .example(json!({ "correlation_id": "release-7" })),
        Op::new(SIGNAL_ACK, Access::Write, "Tell a signal's sender that you have dealt with it", acknowledge)
            .route(Method::Post, "/signals/{id}/ack")
            .tool(Family::Power)
            .command("signals ack", &["id"])
            .example(which),
    ]
}

string_enum! {
    /// The kind of signal. The default is `notify`.
    #[derive(Default)]
    SignalType { Authorize, #[default] Notify, Request, Response, Broadcast }
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct SignalContent {
    /// The signal's namespace.
    pub namespace: String,
    /// A one-line summary of the signal.
    pub subject: String,
    /// The only principal that may read the signal. By default, everyone in the namespace may.
    pub to_agent: Option<String>,
    /// The signal's content, as any JSON.
    #[serde(default = "empty_object")]
    #[schema(value_type = AnyJson)]
    pub body: Value,
    #[serde(default)]
    pub signal_type: SignalType,
    /// The id of the signal that this one answers.
    pub in_reply_to: Option<String>,
    /// The thread's id. The default is the answered signal's thread, or else this signal's id.
    pub correlation_id: Option<String>,
    /// Ids of related memories, actions or anything else.
    #[serde(default)]
    pub reference_ids: Vec<String>,
}

impl SignalContent {
    /// Validates the signal and screens it for secrets. Returns whether anything was redacted.
    fn validate(&mut self, ctx: &RequestContext) -> Result<bool> {
        rules::namespace("namespace", &self.namespace)?;
        rules::text("subject", &self.subject, 4096)?;
        self.to_agent.iter().try_for_each(|name| rules::identity("to_agent", name))?;
        self.correlation_id.iter().try_for_each(|id| rules::short_text("correlation_id", id))?;
        rules::at_most("reference_ids", self.reference_ids.len(), MAX_REFERENCES)?;
        self.reference_ids.iter().try_for_each(|id| rules::short_text("reference_ids", id))?;
        let mut screen = secret_screen(ctx);
        screen.text("subject", &mut self.subject)?;
        self.correlation_id.iter_mut().try_for_each(|id| screen.text("correlation_id", id))?;
        self.reference_ids.iter_mut().try_for_each(|id| screen.text("reference_ids", id))?;
        check_json(&mut screen, "body", &mut self.body)?;
        Ok(screen.redacted)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Signal {
    content: SignalContent,
    /// The name of the sending principal's agent.
    agent: String,
    thread: String,
    #[serde(rename = "testimony")]
    record_signature: RecordSignature,
}

impl Body for Signal {
    const KIND: CoordinationKind = CoordinationKind::Signal;

    fn indexed_columns(&self) -> IndexedColumns {
        IndexedColumns {
            label: Some(self.content.signal_type.into()),
            parent: Some(self.thread.clone()),
            target: self.content.to_agent.clone(),
            ..IndexedColumns::default()
        }
    }
}

/// The JSON that is signed when a signal is sent.
fn signed_statement(Record { id, owner, created_at, body, .. }: &Record<Signal>) -> Value {
    json!({ "signal": id, "from_agent": owner, "created_at": UnixTime::from(*created_at), "thread": body.thread, "content": body.content })
}

/// One reader's receipt for a signal. It only changes from read to acknowledged, so sites can merge it and it
/// needs no home site.
#[derive(Clone, Serialize, Deserialize)]
struct Receipt {
    signal_id: String,
    sender: String,
    read_at: UnixTime,
    acknowledged_at: Option<UnixTime>,
}

impl Body for Receipt {
    const KIND: CoordinationKind = CoordinationKind::Receipt;

    fn indexed_columns(&self) -> IndexedColumns {
        let state = self.acknowledged_at.map(|_| "acknowledged");
        IndexedColumns {
            state,
            parent: Some(self.signal_id.clone()),
            target: Some(self.sender.clone()),
            ..IndexedColumns::default()
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Signal)]
pub struct SignalView {
    pub id: String,
    /// The principal that sent the signal.
    pub from_agent: String,
    /// Which of the sender's agents sent the signal, as stated by the sender.
    pub agent: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub content: SignalContent,
    pub created_at: UnixTime,
    /// When the signal was stored, in Unix seconds.
    pub delivered_at: UnixTime,
    /// Always null, as in ai-memory 0.10.
    pub expires_at: Option<UnixTime>,
    /// When the recipient read the signal, in Unix seconds. For a signal to everyone, this and
    /// `acknowledged_at` refer to you.
    pub read_at: Option<UnixTime>,
    pub acknowledged_at: Option<UnixTime>,
    /// The principals that have acknowledged the signal. The sender sees them all, and others see only
    /// themselves.
    pub acknowledged_by: Vec<String>,
    #[serde(flatten)]
    pub signed: Signed,
    #[schema(value_type = Vec<i32>)]
    pub sender_pubkey: Vec<u8>,
}

/// Converts signals to their API form, with the receipts that the caller may see.
async fn load_views(
    conn: &mut Conn,
    caller: &Caller,
    signals: Vec<Record<Signal>>,
) -> Result<Vec<SignalView>> {
    let mut receipts = Vec::new();
    for signals in signals.chunks(IDS_PER_QUERY) {
        let query = Record::<Receipt>::select()
            .push(" AND parent IS NOT NULL AND parent")
            .in_list(signals.iter().map(|signal| &signal.id));
        receipts.extend(
            Record::<Receipt>::all(conn, query)
                .await?
                .into_iter()
                .filter(|receipt| receipt.is_visible_to(caller)),
        );
    }
    let show = |Record { id, owner, created_at, body, .. }: Record<Signal>| {
        let own = || receipts.iter().filter(|receipt| receipt.body.signal_id == id);
        let receipt = own()
            .find(|receipt| receipt.owner == *body.content.to_agent.as_ref().unwrap_or(&caller.principal));
        let mut acknowledged_by: Vec<String> =
            own().filter(|it| it.body.acknowledged_at.is_some()).map(|it| it.owner.clone()).collect();
        acknowledged_by.sort();
        let (signed, sender_pubkey) = body.record_signature.into_view();
        SignalView {
            read_at: receipt.map(|receipt| receipt.body.read_at),
            acknowledged_at: receipt.and_then(|receipt| receipt.body.acknowledged_at),
            acknowledged_by,
            id,
            from_agent: owner,
            agent: body.agent,
            content: SignalContent { correlation_id: Some(body.thread), ..body.content },
            created_at: created_at.into(),
            delivered_at: created_at.into(),
            expires_at: None,
            signed,
            sender_pubkey,
        }
    };
    Ok(signals.into_iter().map(show).collect())
}

#[derive(Deserialize, ToSchema)]
pub struct SignalSendRequest {
    /// Which of your agents is sending. The sender is always your principal.
    from_agent: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct SignalSendResponse {
    id: String,
    namespace: String,
    from_agent: String,
    signal_type: SignalType,
    created_at: UnixTime,
    attest_level: Vouching,
    signal: SignalView,
}

async fn send(
    ctx: RequestContext,
    With(mut content, sender): With<SignalContent, SignalSendRequest>,
) -> Result<SignalSendResponse> {
    let ctx = with_agent_name(ctx, "from_agent", sender.from_agent.as_deref())?;
    let mut authorship = signing::verify_request(&ctx, SEND).await?.with_altered(content.validate(&ctx)?);
    ctx.caller.require_can_contribute(&content.namespace)?;
    let delta =
        hooks::run_pre_hooks(&ctx.app, &ctx.caller, HookEvent::PreSignalSend, &["subject", "body"], || {
            json!(content)
        })
        .await?;
    if !delta.is_empty() {
        content = hooks::decode_delta(&into_object(json!(content)).into_iter().chain(delta).collect())?;
        content.validate(&ctx).map_err(hooks::invalid_delta_error)?;
        authorship.mark_altered(true);
    }
    let sent = ctx.execute(SendSignal { app: ctx.app.clone(), content, authorship }).await?;
    let signal = load_views(&mut ctx.read().await?, &ctx.caller, vec![sent]).await?.remove(0);
    let SignalView { id, from_agent, content, created_at, signed, .. } = &signal;
    let id = id.clone();
    let namespace = content.namespace.clone();
    let from_agent = from_agent.clone();
    Ok(SignalSendResponse {
        id,
        namespace,
        from_agent,
        signal_type: content.signal_type,
        created_at: *created_at,
        attest_level: signed.attest_level,
        signal,
    })
}

struct SendSignal {
    app: Arc<App>,
    content: SignalContent,
    authorship: Authorship,
}

impl Command for SendSignal {
    type Outcome = Record<Signal>;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Record<Signal>> {
        let Self { app, content, authorship } = self;
        let answered = match &content.in_reply_to {
            Some(id) => Some(Record::<Signal>::get(txn.conn(), caller, "in_reply_to", id).await?.body.thread),
            None => None,
        };
        let signal = Signal {
            content: content.clone(),
            agent: caller.agent.clone(),
            thread: String::new(),
            record_signature: RecordSignature::default(),
        };
        let mut signal = Record::new(txn, &caller.principal, &content.namespace, signal);
        // A signed signal's id is derived from its signature, so that replaying the request at another site
        // cannot create a second signal.
        signal.id = authorship.proof().map_or(signal.id, |proof| proof.memory_id(caller.tenant));
        signal.body.thread = content.correlation_id.clone().or(answered).unwrap_or_else(|| signal.id.clone());
        signal.body.record_signature = RecordSignature::sign_for_caller(
            app,
            caller,
            authorship,
            txn.conn(),
            &content.namespace,
            &signed_statement(&signal),
        )
        .await?;
        insert_records(txn, caller, std::slice::from_ref(&signal), CoordinationEvent::SignalSend).await?;
        Ok(signal)
    }
}

/// Records that the caller has read or acknowledged a signal. The outcome is whether the receipt changed.
struct RecordReceipt(String, CoordinationEvent);

impl Command for RecordReceipt {
    type Outcome = bool;

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<bool> {
        let Self(signal_id, happening) = self;
        let Record { namespace, owner: sender, body, .. } =
            Record::<Signal>::get(txn.conn(), caller, "id", signal_id).await?;
        let acknowledges = *happening == CoordinationEvent::SignalAck;
        let reader = match body.content.to_agent {
            // A caller that sees everything acts for the recipient, because clients of ai-memory 0.10 cannot
            // say who is reading.
            Some(recipient) if recipient == caller.principal || caller.sees_all() => recipient,
            Some(recipient) if acknowledges => {
                return Err(Error::forbidden(format!("only `{recipient}` can acknowledge this signal")));
            }
            Some(_) => return Ok(false),
            None => caller.principal.clone(),
        };
        let id = digest("ai-memory/receipt/v1", &[signal_id.as_bytes(), reader.as_bytes()]).to_hex()[..32]
            .to_owned();
        let known = Record::<Receipt>::find(txn.conn(), caller, "id", &id).await?.map(|receipt| receipt.body);
        if known.as_ref().is_some_and(|known| !acknowledges || known.acknowledged_at.is_some()) {
            return Ok(false);
        }
        let now = UnixTime::from(txn.stamp());
        let receipt = Receipt {
            signal_id: signal_id.clone(),
            sender,
            read_at: known.map_or(now, |it| it.read_at),
            acknowledged_at: acknowledges.then_some(now),
        };
        let receipt = Record {
            id,
            version: VERSIONS_PER_EPOCH + i64::from(acknowledges),
            ..Record::new(txn, &reader, &namespace, receipt)
        };
        receipt.put(txn, &caller.principal, *happening).map(|_| true)
    }
}

#[derive(Serialize, ToSchema)]
pub struct SignalReadResponse {
    /// The signal, or null if it was not found.
    signal: Option<SignalView>,
    /// Whether the signal has a valid signature from its sender, or else from a trusted site.
    verified: bool,
}

async fn read(ctx: RequestContext, RecordIdRequest { id }: RecordIdRequest) -> Result<SignalReadResponse> {
    let found = Record::<Signal>::find(&mut ctx.read().await?, &ctx.caller, "id", &id).await?;
    let Some(signal) = found else { return Ok(SignalReadResponse { signal: None, verified: false }) };
    if ctx.caller.require(Access::Write).is_ok() {
        ctx.execute(RecordReceipt(id.clone(), CoordinationEvent::SignalRead)).await?;
    }
    let verified = signal
        .body
        .record_signature
        .verify(&ctx, signal.signed_payload()?, &signed_statement(&signal))
        .await?;
    Ok(SignalReadResponse {
        signal: load_views(&mut ctx.read().await?, &ctx.caller, vec![signal]).await?.pop(),
        verified,
    })
}

#[derive(Serialize, ToSchema)]
pub struct SignalAckResponse {
    /// True if this call acknowledged the signal for the first time.
    acknowledged: bool,
}

async fn acknowledge(
    ctx: RequestContext,
    RecordIdRequest { id }: RecordIdRequest,
) -> Result<SignalAckResponse> {
    let signal = Record::<Signal>::get(&mut ctx.read().await?, &ctx.caller, "id", &id).await?;
    let acknowledged = ctx.execute(RecordReceipt(id, CoordinationEvent::SignalAck)).await?;
    if acknowledged {
        let payload = || json!({ "id": signal.id, "namespace": signal.namespace, "from_agent": signal.owner, "subject": signal.body.content.subject });
        hooks::run_post_hooks(&ctx.app, &ctx.caller, HookEvent::PostSignalAck, payload).await;
    }
    Ok(SignalAckResponse { acknowledged })
}

#[derive(Deserialize, ToSchema)]
pub struct SignalInboxRequest {
    /// The principal whose inbox to read. Only the operator may name another principal.
    to_agent: Option<String>,
    /// Return only signals that you have not acknowledged.
    #[serde(default)]
    unacknowledged: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SignalListResponse {
    pub signals: Vec<SignalView>,
}

async fn inbox(
    mut ctx: RequestContext,
    With(listing, SignalInboxRequest { to_agent, unacknowledged }): With<
        NamespaceListRequest,
        SignalInboxRequest,
    >,
) -> Result<SignalListResponse> {
    ctx.caller = ctx.caller.reading_as(&ctx.app.config, "to_agent", to_agent.as_deref())?;
    let reader = &ctx.caller.principal;
    let sees_broadcasts = ctx.caller.can_read_namespace(&listing.namespace);
    let narrow = |query: Sql| {
        let query = query
            .push(if sees_broadcasts { " AND (target IS NULL OR target = ?)" } else { " AND target = ?" })
            .bind(reader);
        let is_open = "(SELECT 1 FROM coordination AS receipt WHERE receipt.tenant_id = @tenant AND receipt.parent = coordination.id \
            AND receipt.state = 'acknowledged' AND receipt.owner = ? LIMIT 1) IS NULL";
        query.and_if(is_open, unacknowledged.then_some(reader))
    };
    let signals = listing.load(&ctx, narrow).await?;
    Ok(SignalListResponse { signals: load_views(&mut ctx.read().await?, &ctx.caller, signals).await? })
}

#[derive(Deserialize, ToSchema)]
pub struct SignalThreadRequest {
    /// The thread's id.
    correlation_id: String,
}

async fn thread(
    ctx: RequestContext,
    SignalThreadRequest { correlation_id }: SignalThreadRequest,
) -> Result<SignalListResponse> {
    rules::short_text("correlation_id", &correlation_id)?;
    let conn = &mut ctx.read().await?;
    let caller = &ctx.caller;
    let in_thread = |query: Sql| query.push(" AND parent = ?").bind(&correlation_id);
    // So that signals which the caller cannot read take up none of the limit.
    let namespaces = readable_namespaces(conn, caller, in_thread).await?;
    let query = in_thread(Record::<Signal>::select())
        .push(" AND (target IS NOT NULL OR (born_in || '')")
        .in_list(namespaces)
        .push(")");
    let query = query.and_if(
        "(target IS NULL OR ? IN (target, owner))",
        (!caller.sees_all()).then_some(&caller.principal),
    );
    let mut signals =
        Record::<Signal>::all(conn, query.push(" ORDER BY created_at, id LIMIT ?").bind(MAX_IN_THREAD))
            .await?;
    signals.retain(|signal| signal.is_visible_to(caller));
    Ok(SignalListResponse { signals: load_views(conn, caller, signals).await? })
}
